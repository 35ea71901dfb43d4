test_that("the accessors and the summary are those of lm", {
  formula <- log(Ozone) ~ Wind * factor(Month) + poly(Temp, 2)
  fit <- fit_ls(formula, airquality, weights = ~Day, subset = Day > 2, na.action = na.exclude)
  peer <- lm(formula, airquality, weights = Day, subset = Day > 2, na.action = na.exclude)
  for (ask in c(
    coef, vcov, confint, fitted, residuals, sigma, nobs, deviance, df.residual, AIC, BIC
  )) {
    expect_equal(ask(fit), ask(peer))
  }
  expect_equal(weights(fit), unname(weights(peer)))
  expect_equal(residuals(fit, "pearson"), residuals(peer, "pearson"))
  expect_equal(model.matrix(fit), model.matrix(peer))
  expect_equal(model.frame(fit), model.frame(peer), ignore_attr = TRUE)
  expect_equal(confint(fit, "Wind", 0.5), confint(peer, "Wind", 0.5))
  parts <- c("coefficients", "sigma", "r.squared", "adj.r.squared", "fstatistic", "df")
  expect_equal(unclass(summary(fit))[parts], unclass(summary(peer))[parts])
  expect_error(confint(fit, "wind"), "`Wind`", class = "thetahat_unknown_coefficient")
})

test_that("simulate draws what lm draws, and leaves the generator as it was", {
  set.seed(1)
  before <- .Random.seed
  ours <- simulate(fit_ls(dist ~ speed, cars, weights = ~speed), 2, seed = 5)
  expect_identical(.Random.seed, before)
  expect_equal(ours, simulate(lm(dist ~ speed, cars, weights = speed), 2, seed = 5))
})
