# The axes that a plot leaves, having drawn it without a warning.
axes_of <- function(...) {
  withr::local_pdf(NULL)
  expect_silent(plot(...))
  expect_identical(graphics::par("mfrow"), c(1L, 1L))
  graphics::par("usr")
}

test_that("every panel draws for every kind of design", {
  skip_if_not_installed("withr")
  d <- transform(
    mtcars, day = as.Date("2024-01-01") + seq_len(32), make = ifelse(am == 1, "a", "b")
  )
  d$wt[3] <- NA
  fits <- list(
    fit_ls(mpg ~ wt, d, sd = ~gear), fit_ls(mpg ~ wt * factor(cyl), d), fit_ls(mpg ~ wt + hp, d),
    fit_ls(mpg ~ make, d), fit_ls(mpg ~ 1, d), fit_ls(mpg ~ day, d), fit_ls(mpg ~ rank(hp), d),
    fit_nls(mpg ~ a[make] * wt^b, d), fit_nls(list(mpg ~ a * wt^b, qsec ~ c * wt^b), d),
    reverse_regression(fit_ls(mpg ~ wt + hp, d), "wt")
  )
  for (fit in fits) axes_of(fit, which = "all")
  axes_of(select_degree(mpg ~ hp, d))
  expect_error(plot(fits[[1]], which = "pie"), class = "thetahat_bad_argument")
})

test_that("the axes take in the data and their error bars, and follow the user's settings", {
  skip_if_not_installed("withr")
  fit <- fit_ls(dist ~ speed, cars, sd = 30)
  usr <- axes_of(fit)
  expect_true(usr[1] < 4 && usr[2] > 25 && usr[3] < 2 - 30 && usr[4] > 120 + 30)
  expect_equal(axes_of(fit, xlim = c(0, 50), xaxs = "i", xlab = "mph")[1:2], c(0, 50))
  expect_gt(axes_of(fit_ls(mpg ~ wt + hp, mtcars), along = "hp")[2], 335)
  expect_gt(axes_of(fit_ls(mpg ~ wt, mtcars), which = "residuals", along = "disp")[2], 472)
})

test_that("a picture of many rows is no larger than one of a few thousand", {
  skip_if_not_installed("withr")
  set.seed(1)
  size <- function(n) {
    file <- withr::local_tempfile(fileext = ".pdf")
    withr::with_pdf(file, plot(fit_ls(y ~ x, list(x = rnorm(n), y = rnorm(n))), which = "all"))
    file.size(file)
  }
  expect_lt(size(2e5), 2 * size(4000))
})

test_that("a model of factors alone has a place on the axis for each level", {
  skip_if_not_installed("withr")
  usr <- axes_of(fit_ls(breaks ~ wool * tension, warpbreaks), xaxs = "i")
  expect_equal(usr[1:2], c(0.5, 6.5))
})
