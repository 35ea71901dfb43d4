test_that("criteria and weights are those of the definitions, for any mix of fits", {
  line <- fit_ls(dist ~ speed, cars)
  curve <- fit_nls(dist ~ size * speed^power, cars)
  table <- compare_fits(line, curve, skewed = fit_ml(dist ~ log(speed), cars, Gamma("log")))
  expect_identical(table$model, c("skewed", "curve", "line"))
  truth <- lm(dist ~ speed, cars)
  expect_digits(
    unlist(table[3, c("AIC", "AICc", "BIC")]), c(AIC(truth), AIC(truth) + 24 / 46, BIC(truth)), 11
  )
  expect_digits(table$weight, exp(-table$AIC / 2) / sum(exp(-table$AIC / 2)), 10)
  expect_digits(
    compare_fits(list(line, curve), criterion = "BIC")$delta[2], BIC(line) - BIC(curve), 9
  )
  expect_output(print(table), "50 observations ranked by AIC")
})

test_that("fits to different rows are refused, with the cause named", {
  d <- read_case(12)
  expect_error(
    compare_fits(fit_ls(y ~ x, d), fit_ls(y ~ x + z, d)), "`z`", class = "thetahat_different_rows"
  )
  d <- na.omit(d)
  expect_digits(
    compare_fits(fit_ls(y ~ x, d), fit_ls(y ~ x + z, d))$AIC, c(190.80794, 192.35148), 7
  )
  expect_error(
    compare_fits(fit_ls(y ~ x, d[1:17, ]), fit_ls(y ~ x, d[18:34, ])),
    class = "thetahat_not_comparable"
  )
})

test_that("transformed responses are put on one scale", {
  d <- read_case(12)
  expect_digits(
    compare_fits(fit_ls(y ~ x, d), fit_ls(log(y) ~ x, d))$AIC, c(222.42115, 231.55813), 7
  )
  table <- compare_fits(
    fit_ls(log10(y) ~ x, d), fit_ml(y ~ dlnorm(b0 + b1 * x, s), d), fit_ls(I(-3 * log(y)) ~ x, d)
  )
  expect_lt(max(table$delta), 1e-7)
})

test_that("what cannot be put on one scale is refused", {
  refused <- function(...) expect_error(compare_fits(...), class = "thetahat_not_comparable")
  line <- fit_ls(dist ~ speed, cars)
  refused(line, fit_ls(speed ~ dist, cars))
  refused(line, fit_ls(I((dist - 40)^2) ~ speed, cars))
  refused(line, fit_ls(round(dist, -1) ~ speed, cars))
  refused(line, fit_ml(dist ~ speed, cars, poisson()))
  refused(
    fit_ml(carb ~ wt, mtcars, poisson()), fit_ml(carb ~ wt, mtcars, poisson(), weights = ~gear)
  )
  skip_if_not_installed("survival")
  refused(fit_ml(dist ~ dexp(), cars), fit_ml(survival::Surv(dist, speed < 20) ~ dexp(), cars))
})
