test_that("data outside the support are named by row and value", {
  d <- data.frame(time = c(3, NA, 0, 2, -2.5), n = 3, e = c(1, 1, 1, 0, 1))
  expect_error(
    fit_ml(time ~ dweibull(), d), "rows 3 (0) and 5 (-2.5)", fixed = TRUE,
    class = "thetahat_outside_support"
  )
  expect_error(
    fit_ml(time ~ dexp(), d), "row 5 (-2.5)", fixed = TRUE, class = "thetahat_outside_support"
  )
  expect_error(
    fit_ml(abs(time) ~ dpois(), d), "row 5 (2.5)", fixed = TRUE, class = "thetahat_outside_support"
  )
  expect_error(
    fit_ml(time ~ dnorm(mu, e), d), "row 4 (0)", fixed = TRUE, class = "thetahat_outside_support"
  )
  expect_error(fit_ml(cyl ~ wt, mtcars, binomial()), class = "thetahat_outside_support")
  expect_error(fit_ml(carb ~ dbinom(gear, p), mtcars), class = "thetahat_outside_support")
  expect_error(
    fit_ml(cbind(am - 1, 3) ~ wt, mtcars, binomial()), class = "thetahat_outside_support"
  )
  expect_error(fit_ml(am ~ dbeta(), mtcars), class = "thetahat_outside_support")
  expect_error(fit_ml(mpg ~ dunif(15, top), mtcars), class = "thetahat_outside_support")
  expect_error(fit_ml(Species ~ dnorm(), iris), class = "thetahat_wrong_type")
})

test_that("an unknown density or argument lists the known ones", {
  expect_error(
    fit_ml(dist ~ dweibul(k, s), cars), "`dweibull`.*`dgumbel`", class = "thetahat_unknown_density"
  )
  expect_error(
    fit_ml(dist ~ dnorm(mu = m, sd = s), cars), "`mean` and `sd`",
    class = "thetahat_unknown_argument"
  )
  expect_error(fit_ml(dist ~ speed, cars), "family", class = "thetahat_no_density")
  expect_error(fit_ml(dist ~ dnorm(dist, m, s), cars), class = "thetahat_bad_density")
  expect_error(fit_ml(dist ~ dgamma(k, rate = r, scale = s), cars), class = "thetahat_bad_density")
  expect_error(fit_ml(dist ~ dbeta(k), cars), class = "thetahat_bad_density")
  expect_error(fit_ml(dist ~ dnorm(40, 20), cars), class = "thetahat_no_parameters")
})

test_that("the traps of the interface are errors", {
  expect_error(fit_ml(dist ~ dgamma(shape, scale), cars), class = "thetahat_misplaced_argument")
  expect_error(fit_ml(dist ~ dnbinom(size, mu), cars), class = "thetahat_misplaced_argument")
  expect_error(fit_ml(~ dexp(dist, rate), cars), class = "thetahat_not_log_density")
  expect_error(
    fit_ml(~ p * dexp(dist, r1) + (1 - p) * dexp(dist, r2), cars),
    class = "thetahat_not_log_density"
  )
  expect_error(fit_ml(~ -sum(dexp(dist, rate, log = TRUE)), cars), class = "thetahat_not_per_row")
  total <- function(x, rate) sum(dexp(x, rate, log = TRUE))
  expect_error(fit_ml(~ total(dist, rate), cars), class = "thetahat_not_per_row")
  expect_error(fit_ml(dist ~ dexp(), cars, weights = ~speed), class = "thetahat_ambiguous_weights")
})

test_that("densities, CDFs and quantiles can be called inside any formula", {
  d <- data.frame(x = c(0.5, 2, 4))
  fit <- fit_ml(dist ~ dgamma(shape, scale = scale), cars)
  value <- function(formula) derive(fit, formula, d)$estimate
  theta <- as.list(coef(fit))
  for (formula in c(
    ~ dgamma(x, shape, scale = scale), ~ dweibull(x, sh = shape, log = TRUE), ~ dt(x, shape),
    ~ pgamma(x, shape, lower.tail = FALSE), ~ ppois(x, shape, log.p = TRUE), ~ pchisq(x, shape),
    ~ qgamma(x / 5, shape, 2), ~ qweibull(-x, shape, scale, FALSE, TRUE)
  )) {
    expect_digits(value(formula), eval(formula[[2]], c(theta, d)), 11, deparse1(formula))
  }
})

test_that("a distribution that stats lacks can be a known part of a mixture", {
  own <- fit_ml(~ log(p * dlaplace(dist, 30, 9) + (1 - p) * dexp(dist, 0.02)), cars)
  plain <- fit_ml(~ log(p * exp(-abs(dist - 30) / 9) / 18 + (1 - p) * dexp(dist, 0.02)), cars)
  expect_digits(coef(own), coef(plain), 8)
  expect_error(fit_ml(dist ~ dbinom(size, p), cars), class = "thetahat_bad_density")
})
