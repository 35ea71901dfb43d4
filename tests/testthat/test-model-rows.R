test_that("weights pass through a wrapper whatever its argument is called", {
  d <- read_case(7)
  formula <- y ~ x
  by_other_name <- function(wt) fit_ls(formula, d, weights = wt)
  by_same_name <- function(w) fit_ls(formula, d, weights = w)
  by_dots <- function(...) fit_ls(formula, d, ...)
  truth <- c(1.9535799, 0.70220334)
  expect_digits(coef(by_other_name(1 / d$sd^2)), truth, 7.4)
  expect_message(fit <- by_same_name(1 / d$sd^2), class = "thetahat_name_clash")
  expect_digits(coef(fit), truth, 7.4)
  expect_digits(coef(by_dots(weights = 1 / sd^2)), truth, 7.4)
  expect_digits(coef(by_dots(sd = sd)), truth, 7.4)
})

test_that("every kind of subset picks the rows that lm picks", {
  for (rows in list(
    mtcars$am == 1, c(1:9, 3, 3), -(1:5), rownames(mtcars)[4:12], c(NA, mtcars$hp[-1] > 99)
  )) {
    expect_equal(coef(fit_ls(mpg ~ wt, mtcars, subset = rows)), coef(lm(mpg ~ wt, mtcars, rows)))
  }
  expect_equal(nobs(fit_ls(mpg ~ wt, mtcars, subset = ~ am == 1)), 13)
  expect_error(fit_ls(mpg ~ wt, mtcars, subset = 30:40), class = "thetahat_bad_argument")
  expect_error(
    fit_ls(mpg ~ wt, mtcars, subset = gears > 3), "`gear`", class = "thetahat_missing_column"
  )
})

test_that("bad values matter only in the rows used, and levels only if they are left", {
  d <- data.frame(x = c(-1, 0, 1:8), g = c("a", "a", rep(c("b", "c"), 4)), y = sin(1:10))
  expect_named(
    coef(expect_silent(fit_ls(y ~ log(x) + g, d, subset = x > 0))), c("(Intercept)", "log(x)", "gc")
  )
  large <- d[c(1:2, rep(3:10, 4000)), ]
  large$y[1:2] <- c(NA, NaN)
  expect_equal(coef(fit_ls(y ~ x + g, large)), coef(lm(y ~ x + g, large)))
  expect_error(fit_ls(y ~ x, large, na.action = na.fail), "`y`", class = "thetahat_missing_values")
})
