scale_data <- function(n = 60) {
  set.seed(1)
  d <- data.frame(x = rnorm(n), z = rnorm(n), g = gl(2, 1, n), w = rgamma(n, 3))
  transform(d, y = 1 + 2 * x + rnorm(n), b = rbinom(n, 1, plogis(x - z)))
}

test_that("data in extreme units give the right answer or an error that names the scale", {
  d <- scale_data()
  # Each fit, and the power of the units in each of its coefficients.
  cases <- list(
    list(function(d) fit_ml(y ~ dnorm(m, s), d), c(1, 1)),
    list(function(d) fit_ml(y ~ z, d, gaussian()), c(1, 1, 1)),
    list(function(d) fit_ml(y ~ dcauchy(m, s), d), c(1, 1)),
    list(function(d) fit_ml(w ~ dgamma(shape, rate), d), c(0, -1)),
    list(function(d) fit_ml(w ~ dweibull(shape, scale), d), c(0, 1)),
    list(function(d) fit_ml(w ~ dexp(rate), d), -1),
    list(function(d) fit_ml(b ~ x, d, binomial()), c(0, -1)),
    list(function(d) fit_bayes(y ~ dnorm(m, s), d), c(1, 1))
  )
  in_units <- function(unit) transform(d, x = x * unit, y = y * unit, w = w * unit)
  for (case in cases) {
    plain <- case[[1]](d)
    for (unit in c(1e-145, 1e145)) {
      fit <- case[[1]](in_units(unit))
      expect_digits(coef(fit) / unit^case[[2]], coef(plain), 7)
      expect_digits(errors_of(fit) / unit^case[[2]], errors_of(plain), 6)
    }
    for (unit in c(1e-300, 1e-170, 1e170)) {
      expect_error(case[[1]](in_units(unit)), class = "thetahat_extreme_values")
    }
  }
  growth <- data.frame(year = 1990:2020, y = exp(0.2 * (-10:20)) + d$z[1:31])
  expect_error(fit_ml(y ~ dnorm(a * exp(k * year), s), growth), class = "thetahat_extreme_values")
  logs <- fit_ml(w ~ dlnorm(), in_units(1e-170))
  expect_digits(coef(logs)[[1]], mean(log(d$w)) + log(1e-170), 12)
  expect_warning(
    fit_ml(w ~ dexp(rate), in_units(1e-170), by = ~g), class = "thetahat_failed_groups"
  )
})

test_that("a bound or a fixed value on an intercept costs a timestamp no digits", {
  origin <- 1.7e9
  d <- transform(scale_data(), u = origin + round(100 * x), v = origin + round(100 * z))
  for (formula in c(b ~ u, b ~ u + v, b ~ u * g)) {
    free <- fit_ml(formula, d, binomial())
    loose <- fit_ml(formula, d, binomial(), lower = list(`(Intercept)` = -1e12, u = -1))
    expect_digits(coef(loose), coef(free), 8)
    expect_digits(errors_of(loose), errors_of(free), 7)
  }
  free <- fit_ml(y ~ dnorm(a + k * u, s), d)
  expect_digits(errors_of(fit_ml(y ~ dnorm(a + k * u, s), d, upper = c(a = 0))), errors_of(free), 7)

  # With the intercept at -1000, the same model in columns that are well conditioned.
  same <- b ~ 0 + I(u / origin) + I(v - u) + offset(1000 * (u / origin - 1))
  truth <- exact_glm(same, binomial, d)
  slopes <- c((coef(truth)[[1]] + 1000) / origin - coef(truth)[[2]], coef(truth)[[2]])
  held <- list(`(Intercept)` = -1000)
  side <- if (coef(fit_ml(b ~ u + v, d, binomial()))[[1]] < -1000) "lower" else "upper"
  for (setting in c("fixed", side)) {
    fit <- do.call(fit_ml, c(list(b ~ u + v, d, binomial()), setNames(list(held), setting)))
    expect_digits(coef(fit), c(-1000, slopes), 7)
    expect_digits(errors_of(fit)[[3]], sqrt(vcov(truth)[2, 2]), 6)
    expect_digits(c(logLik(fit)), c(logLik(truth)), 8)
    expect_identical(fit$states[[1]], if (setting == "fixed") "fixed" else "on bound")
    expect_equal(attr(logLik(fit), "df"), 3 - (setting == "fixed"))
  }
})

test_that("a posterior's mode is found along a timestamp's ridge, with a bound on the intercept", {
  bounds <- list(list(upper = c(`(Intercept)` = 0)), list(lower = c(`(Intercept)` = -10)))
  for (case in 0:7) {
    d <- transform(scale_data(), u = 1.7e9 + 10^(3 + case %/% 2) * x)
    arguments <- c(list(b ~ u, d, family = binomial()), bounds[[1 + case %% 2]])
    top <- do.call(fit_ml, arguments)
    mode <- suppressWarnings(do.call(fit_bayes, c(arguments, method = "map")))
    expect_digits(coef(mode), coef(top), 6)
    expect_digits(errors_of(mode)[[2]], errors_of(top)[[2]], 4)
  }
})

test_that("chains follow that ridge, whether or not the bound cuts it", {
  d <- scale_data(200)
  for (origin in c(2000, 1e6)) {
    d$u <- origin + d$x
    free <- fit_bayes(b ~ u + z, d, family = binomial(), draws = 5000)
    for (end in c(0, coef(free)[[1]])) {
      fit <- expect_no_warning(
        fit_bayes(b ~ u + z, d, family = binomial(), upper = c(`(Intercept)` = end))
      )
      kept <- as.matrix(free)[as.matrix(free)[, 1] < end, ]
      expect_lt(max(abs(coef(fit) - colMeans(kept)) / apply(kept, 2, sd)), 0.12)
      expect_lt(max(abs(errors_of(fit) / apply(kept, 2, sd) - 1)), 0.12)
    }
  }
})

test_that("of two bounds near a timestamp, only the one that binds is held", {
  d <- transform(scale_data(), u = 1.7e9 + round(100 * x))
  free <- coef(fit_ml(y ~ dnorm(a + k * u, s), d))
  for (shares in list(c(0.5, 0.8), c(0.8, 0.5))) {
    fit <- fit_ml(
      y ~ dnorm(a + k * u, s), d,
      lower = c(a = shares[1] * free[["a"]]), upper = c(k = shares[2] * free[["k"]])
    )
    expect_digits(coef(fit)[1:2], 0.5 * free[1:2], 5)
    expect_identical(unname(fit$states[1:2] == "on bound"), shares == 0.5)
  }
})

test_that("profiles keep their digits where holding a coefficient would undo the centring", {
  d <- transform(scale_data(200), x = round(100 * x))
  d$u <- 1.7e9 + d$x
  near <- confint(fit_ml(b ~ x * g, d, binomial()))
  far <- confint(fit_ml(b ~ u * g, d, binomial()))
  # So far out, an intercept is its slope times the distance.
  expect_digits(far[c(1, 3), 2:1], -1.7e9 * near[c(2, 4), ], 4)
  expect_digits(far[c(2, 4), ], near[c(2, 4), ], 6)
})

test_that("powers of a timestamp predict rightly, or are refused", {
  withr::local_seed(5)
  d <- data.frame(seconds = seq(0, 3600, length.out = 41))
  d$k <- rpois(41, exp(1 + sin(d$seconds / 1200)))
  d$t <- 1.7e9 + d$seconds
  expect_equal(
    fitted(fit_ml(k ~ t + I(t^2), d, family = poisson())),
    fitted(glm(k ~ poly(seconds, 2), poisson(), d)),
    tolerance = 1e-3
  )
  cubic <- k ~ t + I(t^2) + I(t^3)
  for (i in 1:2) fit_ml(cubic, transform(d, t = seconds), family = poisson())
  fit <- fit_ml(cubic, d, family = poisson())
  near <- fit_ml(cubic, transform(d, t = seconds), family = poisson())
  expect_digits(confint(fit)[4L, ], confint(near)[4L, ], 6)
  expect_output(print(summary(fit)), "t^3", fixed = TRUE)
  for (ask in list(fitted, residuals, hatvalues, simulate, function(fit) predict(fit, d))) {
    expect_error(ask(fit), "`t`", class = "thetahat_extreme_values")
  }
  posterior <- fit_bayes(k ~ poly(t, 3, raw = TRUE), d, family = gaussian())
  expect_error(predict(posterior, d), class = "thetahat_extreme_values")
  expect_length(fitted(fit_ml(k ~ I(t^3), d, family = poisson())), 41L)
})
