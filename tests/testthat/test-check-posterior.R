test_that("chains that drift under a flat prior are named in a warning", {
  set.seed(1)
  fit <- function(...) fit_bayes(y ~ group, read_case(9), family = binomial(), ...)
  expect_warning(
    fit(draws = 50, warmup = 50, chains = 2), "`groupc`", class = "thetahat_improper_posterior"
  )
  expect_error(fit(method = "map"), "`groupc`", class = "thetahat_no_mode")
  expect_warning(fit(prior = . ~ dnorm(0, 2.5)), NA)
})

test_that("an improper posterior has no closed form and no integral", {
  expect_error(
    fit_bayes(dist ~ speed + I(2 * speed), cars), "I\\(2", class = "thetahat_improper_posterior"
  )
  expect_error(
    fit_bayes(I(speed / 10) ~ speed, cars), "`sigma`", class = "thetahat_improper_posterior"
  )
  expect_error(
    fit_bayes(dist ~ speed, cars[1:3, ]), "`sigma`", class = "thetahat_improper_posterior"
  )
  expect_error(
    fit_bayes(y ~ dbern(plogis(a)), data.frame(y = c(1, 1)), method = "quadrature"), "`a`",
    class = "thetahat_improper_posterior"
  )
})

test_that("a flat prior on a rate is improper, and yet leaves the mode where it was", {
  set.seed(5)
  curve <- fit_nls(demand ~ a * (1 - exp(-k * Time)), BOD, lower = c(k = 0))
  expect_digits(coef(fit_bayes(curve, method = "map"))[1:2], coef(curve), 7)
  insist <- function() fit_bayes(curve, prior = k ~ dflat(), draws = 100)
  expect_warning(insist(), "`k`", class = "thetahat_improper_posterior")
})

test_that("a prior can settle what collinear columns leave open", {
  fit <- fit_bayes(dist ~ speed + I(2 * speed), cars, . ~ dnorm(0, 3), sd = 15)
  x <- cbind(1, cars$speed, 2 * cars$speed) / 15
  expect_digits(vcov(fit), solve(crossprod(x) + diag(3) / 9), 10)
})

test_that("too few draws are reported", {
  set.seed(2)
  fit <- function() fit_bayes(dist ~ speed, cars, method = "nuts", draws = 40)
  expect_warning(
    suppressWarnings(fit(), classes = "thetahat_not_mixed"), class = "thetahat_few_draws"
  )
})

test_that("divergences are reported", {
  set.seed(3)
  cliff <- ~ -(1e6 * pmax(a - y, 0))^2
  fit <- function() {
    fit_bayes(cliff, data.frame(y = 2), a ~ dnorm(0, 1), method = "nuts", draws = 400)
  }
  others <- c("thetahat_not_mixed", "thetahat_few_draws")
  expect_warning(
    suppressWarnings(fit(), classes = others), "diverged.*`a`", class = "thetahat_divergences"
  )
})

test_that("the two labellings of a mixture are reported, and a constraint chooses one", {
  set.seed(4)
  d <- data.frame(y = c(rnorm(40, -2), rnorm(60, 3)))
  fit <- function(...) {
    fit_bayes(~ log(w * dnorm(y, m1, 1) + (1 - w) * dnorm(y, m2, 1)), d, m1 + m2 ~ dnorm(0, 5), ...)
  }
  expect_warning(fit(), "2 modes", class = "thetahat_several_modes")
  expect_warning(ordered <- fit(constraints = ~ m1 > m2), NA)
  expect_equal(
    coef(ordered), c(w = 0.6, m1 = mean(d$y[41:100]), m2 = mean(d$y[1:40])), tolerance = 0.05
  )
})

test_that("moments that do not exist are not reported as numbers", {
  fit <- function(n, method) {
    fit_bayes(y ~ 1, data.frame(y = seq_len(n)^2), sigma ~ dreciprocal(), method = method)
  }
  for (method in c("exact", "quadrature")) {
    expect_identical(unname(diag(vcov(fit(3, method)))), c(Inf, Inf))
    expect_output(print(fit(3, method)), "too heavy")
  }
  expect_identical(unname(coef(fit(2, "exact"))), c(NA, Inf))
  expect_true(is.na(coef(fit_bayes(y ~ dcauchy(m, 1), data.frame(y = 2)))))
})
