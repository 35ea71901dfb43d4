test_that("the search reaches the true basin of everyday curves in any units", {
  reached <- vapply(names(curve_families), function(family) {
    vapply(1:8, function(seed) reaches_true_basin(draw_curve(family, seed)), NA)
  }, logical(8))
  expect_gte(mean(reached), 0.98)
  expect_gte(min(colSums(reached)), 7)
})

test_that("the judge of basins can tell a wrong one", {
  curve <- draw_curve("sinusoid", 1)
  expect_false(reaches_true_basin(curve, upper = c(w = curve$truth$w / 3), lower = c(w = 0)))
})

test_that("signs, labels and phases follow the convention, or else the start", {
  for (seed in 1:5) {
    wave <- draw_curve("damped", seed)
    found <- coef(fit_nls(wave$formula, wave$data))
    expect_true(all(found[c("a", "period")] > 0) && abs(found[["phase"]]) <= pi)
    peaks <- draw_curve("lorentzians", seed)
    expect_true(all(coef(fit_nls(peaks$formula, peaks$data))[c("w1", "w2")] > 0))
    decays <- draw_curve("two_exponentials", seed)
    found <- coef(fit_nls(decays$formula, decays$data))
    expect_lt(found[["k1"]], found[["k2"]])
    swapped <- fit_nls(
      decays$formula, decays$data, list(k1 = decays$truth$k2, k2 = decays$truth$k1)
    )
    expect_digits(coef(swapped), found[c(3, 4, 1, 2)], 7)
    expect_digits(
      coef(fit_nls(decays$formula, decays$data, constraints = ~ k1 > k2)), coef(swapped), 7
    )
  }
})

test_that("a start in the wrong basin gives way to the search, with a note", {
  wave <- draw_curve("sinusoid", 3)
  fit <- fit_nls(wave$formula, wave$data, list(w = wave$truth$w * 3.3, phase = 0))
  expect_digits(deviance(fit), deviance(fit_nls(wave$formula, wave$data)), 9)
  expect_match(fit$notes, "found by a search")
})

test_that("a search range finds what the form of the model hides", {
  set.seed(1)
  hidden <- function(x, at) vapply(x, function(one) exp(-(one - log(at[1]))^2), 0)
  d <- data.frame(x = seq(40, 70, 0.5))
  d$y <- 2 * hidden(d$x, 1e25) + rnorm(61, sd = 0.02)
  fit <- fit_nls(y ~ a * hidden(x, at), d, list(at = search_range(1e20, 1e30)))
  expect_digits(log(coef(fit)[["at"]]), log(1e25), 3)
})

test_that("levels that differ widely are searched one by one", {
  set.seed(1)
  d <- expand.grid(x = seq(0, 100, 2), g = factor(1:20))
  places <- runif(20, 10, 90)
  d$y <- 1 +
    (2 * (1:20 %% 2) - 1)[d$g] * exp(-((d$x - places[d$g]) / 4)^2) +
    rnorm(nrow(d), sd = 0.03)
  fit <- fit_nls(y ~ b + a[g] * exp(-((x - m[g]) / s)^2), d)
  expect_lt(max(abs(coef(fit)[paste0("m[", 1:20, "]")] - places)), 0.5)
})

test_that("a narrow peak and a fast wave are found in many rows", {
  set.seed(1)
  d <- data.frame(x = 1:20000)
  d$y <- exp(-((d$x - 13579) / 6)^2) + rnorm(20000, sd = 0.02)
  expect_digits(coef(fit_nls(y ~ a * exp(-((x - m) / s)^2), d))[["m"]], 13579, 4)
  d$y <- sin(2 * pi * d$x / 7.3 + 1) + rnorm(20000)
  expect_digits(coef(fit_nls(y ~ a * sin(2 * pi * x / period + phase), d))[["period"]], 7.3, 4)
})

test_that("a narrow peak is found beside a broad one that the curve leaves out", {
  set.seed(2)
  d <- data.frame(x = runif(20000, 0, 100))
  for (place in c(13, 71, 88)) {
    d$y <- 30 * exp(-((d$x - place) / 0.03)^2) + exp(-((d$x - 50) / 20)^2) + rnorm(20000, sd = 0.1)
    expect_digits(coef(fit_nls(y ~ base + a * exp(-((x - m) / s)^2), d))[["m"]], place, 4)
  }
})

absorption <- conc ~ Dose * ka * ke / (Cl * (ka - ke)) * (exp(-ke * Time) - exp(-ka * Time))
subject <- Theoph[Theoph$Subject == 1, ]

test_that("rates that can change places give two minima, and a constraint picks one", {
  peer <- exp(coef(nls(conc ~ SSfol(Dose, Time, lKe, lKa, lCl), subject)))
  fit <- fit_nls(absorption, subject)
  expect_digits(coef(fit), peer[c("lKa", "lKe", "lCl")], 4)
  expect_output(print(fit), "optima")
  found <- optima(fit)
  expect_length(found, 2)
  expect_digits(coef(found[[2]]), coef(fit)[c(2, 1, 3)], 7)
  expect_digits(as.data.frame(found)$deviance, rep(deviance(fit), 2), 9)
  slow <- fit_nls(absorption, subject, constraints = ~ ka < ke)
  expect_digits(coef(slow), coef(found[[2]]), 7)
  expect_length(slow$notes, 0)
  expect_length(optima(fit_nls(absorption, subject, coef(fit))), 2)
  expect_error(
    fit_nls(y ~ a * x, data.frame(x = 1:3, y = 2:4), constraints = ~ a < 0),
    class = "thetahat_no_optimum"
  )
})
