test_that("a workspace vector is used with a message, and new data must bring their own", {
  extra <- sin(1:50)
  expect_message(fit <- fit_ls(dist ~ speed + extra, cars), class = "thetahat_workspace_variable")
  expect_equal(coef(fit), coef(lm(dist ~ speed + extra, cars)))
  expect_error(predict(fit, cars), "`extra`", class = "thetahat_missing_column")
  expect_equal(
    coef(expect_silent(fit_ls(extra[-1] ~ extra[-50]))), coef(lm(extra[-1] ~ extra[-50]))
  )
})

test_that("later changes to the workspace do not reach a fit", {
  origin <- 3
  moved <- function(v) log(v - origin)
  fit <- fit_ls(dist ~ moved(speed) + I(speed / origin), cars)
  before <- predict(fit, cars)
  origin <- 0
  moved <- identity
  expect_identical(predict(fit, cars), before)
})

test_that("a table changed in place gives right answers or an error", {
  skip_if_not_installed("data.table")
  small <- data.table::as.data.table(cars)
  fit <- fit_ls(dist ~ speed, small)
  data.table::setorder(small, -dist)
  expect_equal(residuals(fit), residuals(lm(dist ~ speed, cars)))

  large <- data.table::data.table(x = sin(1:1e5), y = cos(1:1e5), w = 1)
  fit <- fit_ls(y ~ x, large, weights = ~w)
  expect_length(fitted(unserialize(serialize(fit, NULL))), 1e5)
  data.table::set(large, 777L, "w", 2)
  expect_error(residuals(fit), class = "thetahat_data_changed")

  frame <- data.frame(x = sin(1:1e4), y = cos(1:1e4))
  fit <- fit_ls(y ~ x, frame)
  data.table::setorder(frame, x)
  expect_error(fitted(fit), class = "thetahat_data_changed")
})

test_that("integer arithmetic does not overflow", {
  d <- data.frame(
    a = 1:9 * 20000L, b = c(5L, 1L, 9L, 2L, 7L, 3L, 8L, 6L, 4L) * 30000L, y = sin(1:9)
  )
  square <- function(v) v * v
  formula <- y ~ I(a * b) + square(a) + cumsum(b * 1000L)
  expect_equal(coef(expect_silent(fit_ls(formula, d))), coef(lm(formula, lapply(d, as.double))))
})

test_that("text that holds numbers is not taken for groups", {
  d <- data.frame(y = sin(1:60), x = sprintf("%.2f", 1:60 / 7))
  spoilt <- list(sub(".", ",", d$x, fixed = TRUE), paste0(1:60, " "), replace(d$x, 7, "n/a"))
  for (text in c(spoilt, list(factor(spoilt[[3]])))) {
    d$x <- text
    for (formula in c(y ~ x, y ~ log(x), x ~ y)) {
      expect_error(fit_ls(formula, d), class = "thetahat_text_numbers")
    }
  }
  expect_error(fit_ls(y ~ x, d), "row 7 \\(\"n/a\"\\)")
  expect_length(coef(expect_silent(fit_ls(y ~ x, transform(d, x = c("0.5", "1", "2"))))), 3)
  expect_warning(
    fit_ls(y ~ x, transform(d, x = as.character(1:30))), class = "thetahat_text_levels"
  )
})

test_that("a column name is never taken for code, and a repeated one is refused", {
  d <- setNames(cars, c("stop('x') {a}", "y"))
  expect_equal(coef(fit_ls(y ~ ., d)), coef(lm(y ~ ., d)))
  expect_error(fit_ls(dist ~ speed, cbind(cars, speed = 1)), class = "thetahat_duplicate_column")
})
