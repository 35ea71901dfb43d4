influence_data <- function(n = 60) {
  set.seed(3)
  d <- data.frame(x = rnorm(n), z = runif(n), g = gl(3, 1, n), w = runif(n, 0.5, 2))
  d$y <- 1 + d$x - d$z + as.integer(d$g) + rnorm(n) / sqrt(d$w)
  d
}

measures <- list(
  hatvalues, rstandard, rstudent, cooks.distance, dfbeta, dfbetas,
  function(fit) rstandard(fit, type = "predictive")
)

test_that("influence measures are those of lm()", {
  for (n in c(60, 3000)) {
    d <- influence_data(n)
    d$many <- gl(20, 1, n)
    for (formula in c(
      y ~ x * g + z, y ~ 0 + x + offset(z), y ~ x + many, y ~ poly(z, 4, raw = TRUE)
    )) {
      ours <- fit_ls(formula, d, weights = ~w)
      theirs <- lm(formula, d, weights = w)
      for (measure in measures) {
        expect_equal(measure(ours), measure(theirs), tolerance = 1e-9)
      }
    }
  }
})

test_that("dropped rows, aliased columns and rows of leverage one are as in lm()", {
  d <- influence_data()
  d$x[4] <- NA
  d$twice <- 2 * d$z
  d$alone <- seq_len(60) == 9
  ours <- suppressWarnings(fit_ls(y ~ x + z + twice + alone, d))
  theirs <- lm(y ~ x + z + twice + alone, d)
  for (measure in measures[1:4]) expect_equal(measure(ours), measure(theirs), tolerance = 1e-9)
  expect_equal(dfbetas(ours)[-8, ], dfbetas(theirs)[-8, ], tolerance = 1e-9)
  padded <- rstudent(fit_ls(y ~ x, d, na.action = na.exclude))
  expect_identical(which(is.na(padded)), c(`4` = 4L))
})

test_that("a timestamp's origin does not matter", {
  d <- influence_data()
  d$t <- seq_len(60)
  near <- fit_ls(y ~ t + I(t^2), d)
  d$t <- d$t + 1.7e9
  expect_digits(cooks.distance(fit_ls(y ~ t + I(t^2), d)), cooks.distance(near), 9)
})

test_that("counts give the measures of the expanded data", {
  d <- influence_data(20)
  d$k <- rep(1:4, 5)
  long <- lm(y ~ x, d[rep(1:20, d$k), ])
  for (measure in measures[1:4]) {
    expect_digits(measure(fit_ls(y ~ x, d, counts = ~k)), measure(long)[cumsum(d$k)], 9)
  }
})

test_that("known errors are not rescaled", {
  d <- influence_data()
  fit <- fit_ls(y ~ x, d, sd = ~w)
  expect_digits(rstudent(fit), residuals(fit) / d$w / sqrt(1 - hatvalues(fit)), 12)
})

test_that("a curve's measures are those of its tangent", {
  fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
  peer <- nls(
    rate ~ top[state] * conc / (half + conc), Puromycin,
    list(top = coef(fit)[1:2], half = coef(fit)[[3]])
  )
  tangent <- lm(residuals(peer) ~ 0 + peer$m$gradient())
  for (measure in measures) {
    expect_equal(c(unname(measure(fit))), c(unname(measure(tangent))), tolerance = 1e-5)
  }
})

test_that("variance inflation is that of car, and the condition number that of the matrix", {
  skip_if_not_installed("car")
  formula <- mpg ~ wt + disp + factor(cyl) + poly(hp, 2)
  fit <- fit_ls(formula, mtcars, weights = ~gear)
  theirs <- car::vif(lm(formula, mtcars, weights = gear))
  expect_digits(as.matrix(variance_inflation(fit)[c("vif", "df", "se_factor")]), theirs, 9)
  x <- model.matrix(fit) * sqrt(mtcars$gear)
  expect_digits(kappa(fit), kappa(x, exact = TRUE), 9)
  expect_digits(kappa(fit, scaled = TRUE), kappa(scale(x, FALSE), exact = TRUE), 9)
  twice <- suppressWarnings(fit_ls(mpg ~ wt + hp + I(2 * wt), mtcars))
  expect_identical(is.infinite(variance_inflation(twice)$vif), c(TRUE, FALSE, TRUE))
})

test_that("a curve with many coefficients has the leverages of its gradient", {
  set.seed(4)
  d <- data.frame(x = runif(300, 1, 9), g = gl(60, 5))
  d$y <- (5 + sin(as.integer(d$g))) * d$x / (2 + d$x) + rnorm(300, sd = 0.05)
  fit <- fit_nls(y ~ top[g] * x / (half + x), d, fixed = c(`top[1]` = 5.8))
  share <- d$x / (coef(fit)[["half"]] + d$x)
  gradient <- cbind(model.matrix(~g, d)[, -1] * share, fitted(fit) * share / d$x)
  expect_equal(unname(hatvalues(fit)), hat(gradient, intercept = FALSE))
})
