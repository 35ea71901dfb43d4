test_that("update keeps what is not changed, though the call's variables are gone", {
  make <- function(table, precision) fit_ls(mpg ~ wt, table, weights = precision, subset = cyl > 4)
  fit <- make(mtcars, mtcars$qsec)
  degree <- 2
  bigger <- update(fit, . ~ . + poly(hp, degree))
  expect_equal(coef(bigger), coef(lm(mpg ~ wt + poly(hp, degree), mtcars, cyl > 4, qsec)))
  degree <- 3
  expect_length(coef(update(bigger, log(.) ~ .)), 4)
  expect_length(coef(update(bigger, . ~ poly(hp, degree))), 4)
  expect_equal(coef(update(fit, weights = NULL, subset = NULL)), coef(lm(mpg ~ wt, mtcars)))
  expect_equal(coef(eval(update(fit, . ~ 1, evaluate = FALSE))), coef(update(fit, . ~ 1)))
  expect_error(update(fit, wieghts = 1), "`weights`", class = "thetahat_bad_argument")
})

test_that("new data reach update through lapply, and meet the old subset", {
  inside <- function(other) {
    lapply(list(fit_ls(mpg ~ wt, mtcars, subset = cyl > 4)), update, data = other)
  }
  expect_equal(coef(inside(mtcars[1:20, ])[[1]]), coef(lm(mpg ~ wt, mtcars[1:20, ], cyl > 4)))
})
