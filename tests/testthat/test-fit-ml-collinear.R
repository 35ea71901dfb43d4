# Times are whole numbers from a remote origin, so subtracting it is exact.
remote_data <- function(n = 300, levels = 3, origin = 1.7e9) {
  set.seed(1)
  d <- data.frame(
    u = sample(600, n, TRUE), early = sample(3e7, n), wait = sample(10, n, TRUE),
    g = gl(levels, 1, n), x = rnorm(n)
  )
  d$y <- rpois(n, exp(1 + d$u / 600 + d$wait / 10))
  transform(d, t = origin + d$u, start = origin + d$early, end = origin + d$early + d$wait)
}

test_that("a timestamp is fitted in any coding of its factor", {
  for (levels in c(3, 8)) {
    d <- remote_data(levels = levels)
    for (pair in list(c(y ~ 0 + g + t, y ~ 0 + g + u), c(y ~ g / t, y ~ g / u))) {
      fit <- expect_silent(fit_ml(pair[[1]], d, poisson()))
      truth <- exact_glm(pair[[2]], poisson, d)
      slopes <- -seq_len(levels)
      expect_digits(coef(fit)[slopes], coef(truth)[slopes], 6)
      expect_digits(errors_of(fit)[slopes], errors_of(truth)[slopes], 7)
      expect_digits(fitted(fit), fitted(truth), 7)
      expect_digits(hatvalues(fit), hatvalues(truth), 5)
    }
  }
})

test_that("chunks fit a timestamp's slope in each of many levels", {
  d <- remote_data(3000, levels = 40)
  fit <- expect_silent(fit_ml(y ~ g / t, chunks(list(d[1:1500, ], d[-(1:1500), ])), poisson()))
  expect_digits(deviance(fit), deviance(exact_glm(y ~ g / u, poisson, d)), 8)
})

test_that("an end time is fitted beside its start time, with a warning", {
  d <- remote_data(4000)
  truth <- exact_glm(y ~ early + wait, poisson, d)
  for (data in list(d, chunks(unname(split(d, d$g))))) {
    expect_warning(
      fit <- fit_ml(y ~ start + end, data, poisson()), class = "thetahat_nearly_collinear"
    )
    expect_digits(coef(fit)[["end"]], coef(truth)[["wait"]], 7)
    expect_digits(errors_of(fit)[["end"]], errors_of(truth)[["wait"]], 6)
    expect_digits(deviance(fit), deviance(truth), 8)
  }
})

test_that("each group's timestamps are centred, however far apart the groups lie", {
  d <- transform(remote_data(), t = u + 3e9 * as.integer(g))
  fits <- expect_silent(fit_ml(y ~ t, d, poisson(), by = ~g))
  expect_digits(coef(fits)[, "t"], coef(exact_glm(y ~ g / u, poisson, d))[4:6], 7)
})

test_that("a line for each level has errors in a density too", {
  d <- remote_data()
  fit <- expect_silent(fit_ml(y ~ dpois(exp(a[g] + b[g] * t)), d))
  expect_digits(errors_of(fit)[4:6], errors_of(exact_glm(y ~ g / u, poisson, d))[4:6], 7)
})

test_that("the other coefficients are those with an aliased one left out", {
  d <- transform(remote_data(levels = 6), half = as.integer(g) > 3, x = x + 5)
  expect_warning(fit <- fit_ml(y ~ half + g * x, d, poisson()), class = "thetahat_collinear")
  truth <- glm(y ~ half + g * x, poisson, d)
  truth <- update(truth, start = replace(coef(truth), "g6", 0))
  kept <- !is.na(coef(truth))
  expect_identical(is.na(coef(fit)), !kept)
  expect_digits(coef(fit)[kept], coef(truth)[kept], 7)
  expect_digits(errors_of(fit)[kept], errors_of(truth)[kept], 6)
})

test_that("a coefficient that is held far from zero does not spoil the start", {
  d <- transform(remote_data(), year = 2000 + u / 600)
  for (formula in c(y ~ g + year, y ~ 0 + g * year + x, y ~ 0 + g:year + x + I(wait > 5))) {
    free <- fit_ml(formula, d, poisson())
    for (name in names(coef(free))) {
      held <- update(free, fixed = coef(free)[name])
      expect_digits(deviance(held), deviance(free), 8)
    }
    limit <- setNames(confint(free, 1)[1], names(coef(free))[1])
    expect_digits(deviance(update(free, upper = limit)) - deviance(free), qchisq(0.95, 1), 4)
  }
})

test_that("random awkward designs give glm's coefficients, and Firth's are finite", {
  terms <- c("a", "b", "g", "x", "twice", "t", "b:t", "a:t", "b * t", "g / t", "x:t", "a * x")
  for (seed in 1:40) {
    set.seed(seed)
    d <- data.frame(b = gl(6, 25), g = gl(3, 1, 150), x = rnorm(150), u = runif(150))
    d <- transform(d, a = as.integer(b) > 2, twice = 2 * x, t = u + sample(c(0, 200, 2000), 1))
    d$y <- rpois(150, exp(2 + d$u + d$x / 4))
    formula <- reformulate(sample(terms, 3), "y", intercept = seed %% 3 > 0)
    truth <- glm(formula, poisson, d)
    kept <- !is.na(coef(truth))
    fit <- suppressWarnings(fit_ml(formula, d, poisson()))
    expect_identical(is.na(coef(fit)), !kept)
    expect_lt(max(abs((coef(fit) - coef(truth)) / errors_of(truth))[kept]), 1e-5)
    firth <- suppressWarnings(update(fit, penalty = "firth"))
    expect_true(all(is.finite(coef(firth)[kept])))
  }
})

test_that("chunks tell apart two indices that differ in a single row", {
  d <- transform(remote_data(20000), year = 2000 + u / 60, h = g)
  d$h[12345] <- if (d$g[12345] == 1) 2 else 1
  d$y <- d$u / 600 + d$x
  fit <- fit_ml(y ~ dnorm(a[g] + b[h] * year, 1), chunks(list(d[1:9000, ], d[-(1:9000), ])))
  truth <- lm(y ~ 0 + g + h:year, d)
  expect_digits(logLik(fit), sum(dnorm(residuals(truth), log = TRUE)), 10)
  expect_digits(coef(fit), coef(truth), 6)
})
