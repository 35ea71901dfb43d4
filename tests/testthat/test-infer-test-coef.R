fit <- fit_ls(mpg ~ wt + I(wt^2) + hp * factor(cyl), mtcars)

test_that("a linear hypothesis is the F test against the restricted fit", {
  full <- lm(formula(fit), mtcars)
  restricted <- lm(
    mpg ~ 0 +
      offset(40 + 0 * wt) +
      I(wt - wt^2 / 10) +
      hp +
      hp:factor(cyl) +
      I(1 * (cyl == 6)) +
      I(1 * (cyl == 8)),
    mtcars
  )
  start <- 40
  for (method in c("wald", "lr")) {
    test <- test_coef(fit, ~ (Intercept) == start, ~ wt == -10 * I(wt^2), method = method)
    expect_equal(test$statistic, anova(restricted, full)$F[2])
    expect_equal(as.data.frame(test)$p.value, anova(restricted, full)$`Pr(>F)`[2])
  }
})

test_that("a term stands for its coefficients, and a repeated equation counts once", {
  test <- test_coef(fit, ~ hp:factor(cyl), ~ `hp:factor(cyl)6` == 0)
  expect_equal(test$df, 2)
  expect_equal(test$statistic, anova(fit)["hp:factor(cyl)", "F value"])
  expect_output(print(test), "F = .* on 2 and 24")
})

test_that("the likelihood ratio does not depend on how the hypothesis is written", {
  linear <- test_coef(fit, ~ wt == 20 * hp)$statistic
  expect_equal(test_coef(fit, ~ wt / hp == 20, method = "lr")$statistic, linear, tolerance = 1e-6)
})

test_that("a given covariance is used, and known errors give chi-square", {
  expect_equal(
    test_coef(fit, ~hp, vcov = function(x) 4 * vcov(x))$statistic, coef(summary(fit))["hp", 3]^2 / 4
  )
  known <- update(fit, sd = 2)
  expect_equal(test_coef(known, ~hp)$p.value, coef(summary(known))["hp", "Pr(>|z|)"])
})

test_that("a hypothesis that cannot be tested is refused", {
  expect_error(test_coef(fit, ~ weight == 0), class = "thetahat_unknown_coefficient")
  expect_error(test_coef(fit, ~ wt > 0), class = "thetahat_bad_hypothesis")
  expect_error(
    test_coef(fit, ~ wt == 0, ~ wt == 1), "contradict", class = "thetahat_bad_hypothesis"
  )
  expect_error(test_coef(fit), class = "thetahat_bad_hypothesis")
  aliased <- suppressWarnings(fit_ls(mpg ~ wt + I(2 * wt), mtcars))
  expect_error(test_coef(aliased, ~ I(2 * wt)), class = "thetahat_not_estimable")
})
