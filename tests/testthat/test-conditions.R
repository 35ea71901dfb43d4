test_that("users' text reaches a message unchanged", {
  d <- data.frame(y = 1:3)
  expect_error(
    fit_ls(y ~ `{stop('x')} %s`, d), "`{stop('x')} %s`", fixed = TRUE, class = "thetahat_error"
  )
})

test_that("a misspelling is matched only when it is close", {
  columns <- c("time", "concentration", "dose")
  expect_identical(nearest_name("tmie", columns), "time")
  expect_identical(nearest_name("Concentraton", columns), "concentration")
  expect_null(nearest_name("base", columns))
})

test_that("long lists of rows are cut", {
  expect_identical(describe_rows(c(7, 1e5), c(0, -2.5)), "rows 7 (0) and 100000 (-2.5)")
  expect_identical(describe_rows(1:9), "rows 1, 2, 3, 4, 5 and 4 more")
})

test_that("slips that would give a misleading answer are named", {
  line <- fit_ls(mpg ~ wt, mtcars)
  expect_error(confint(line, 0.9), class = "thetahat_bad_argument")
  expect_error(fitted(line, newdata = mtcars[1:2, ]), class = "thetahat_bad_argument")
  expect_error(residuals(line, newdata = mtcars[1:2, ]), class = "thetahat_bad_argument")
  expect_error(test_coef(line, wt == 0), class = "thetahat_bad_argument")
  expect_error(fit_ml(mpg ~ dnorm(), mtcars, by = cyl), class = "thetahat_bad_argument")
  expect_error(derive(line, 1 / wt), class = "thetahat_bad_argument")
  expect_error(check_fit(fit_ls(mpg ~ wt, mtcars, by = ~am)), class = "thetahat_several_fits")
  expect_message(fit_ls(mpg ~ wt^2 + hp, mtcars), class = "thetahat_idle_power")
  expect_silent(fit_ls(mpg ~ (wt + hp)^2 + I(wt^2), mtcars))
  expect_silent(fit_ls(mpg ~ .^2, mtcars[1:3]))
  skip_if_not_installed("survival")
  expect_error(fit_ls(survival::Surv(mpg, am) ~ wt, mtcars), class = "thetahat_bad_formula")
})
