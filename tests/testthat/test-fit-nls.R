errors_of <- function(fit) sqrt(diag(vcov(fit)))

decay_data <- function(n = 40, seed = 1) {
  set.seed(seed)
  d <- data.frame(x = seq(0.25, 10, length.out = n), w = rep_len(1:4, n))
  d$y <- 1 + 5 * exp(-0.4 * d$x) + rnorm(n, sd = 0.1)
  d
}
decay <- y ~ c + a * exp(-k * x)
decay_start <- list(c = 1, a = 5, k = 0.4)
strict_nls <- function(...) do.call(nls, list(..., control = nls.control(tol = 1e-7)))

test_that("NIST's 27 sets are solved from both starts, and from none", {
  sets <- read_reference_json("nist", "nonlinear", "certified.json")
  expect_length(sets, 27)
  for (name in names(sets)) {
    set <- sets[[name]]
    d <- read_reference("nist", "nonlinear", paste0(name, ".csv"))
    for (start in set[c("start1", "start2")]) {
      fit <- fit_nls(as.formula(set$formula), d, setNames(as.numeric(start), set$parameters))
      expect_true(fit$converged, label = name)
      expect_digits(coef(fit)[set$parameters], set$estimate, 9, name)
      # Lanczos1's residuals are the rounding error of its data.
      if (name != "Lanczos1") expect_digits(errors_of(fit)[set$parameters], set$sd, 9, name)
    }
    fit <- fit_nls(as.formula(set$formula), d)
    expect_digits(deviance(fit), set$residual_ss, if (name == "Lanczos1") 2 else 9, name)
  }
})

test_that("a start of all ones, or none, gives the right fit", {
  for (start in list(c(base = 1, amp = 1, k = 1), NULL, c(amp = 50))) {
    fit <- fit_nls(temp ~ base + amp * exp(-k * time), read_case(1), start)
    expect_digits(coef(fit)[c("base", "amp", "k")], c(20.813029, 68.171391, 0.0044668858), 7)
    expect_digits(
      errors_of(fit)[c("base", "amp", "k")], c(0.15328182, 0.28443887, 4.4566260e-05), 7
    )
    expect_equal(df.residual(fit), 27)
  }
})

test_that("exact data converge, and their intervals collapse", {
  for (start in list(c(Vm = 10, K = 3), NULL)) {
    fit <- fit_nls(v ~ Vm * s / (K + s), read_case(2), start)
    expect_digits(coef(fit), c(12, 4), 12)
    expect_lt(deviance(fit), 1e-24)
    expect_true(fit$converged)
    expect_match(fit$notes, "exact")
    expect_digits(confint(fit), c(12, 4, 12, 4), 12)
  }
})

test_that("parameters that the data cannot tell apart are named, and the others are right", {
  for (start in list(c(base = 1, a = 2, b = 0.5, c = 0.1), NULL)) {
    expect_warning(
      fit <- fit_nls(y ~ base + a * exp(b * x + c), read_case(3), start),
      "`a` and `c`", class = "thetahat_not_identifiable"
    )
    expect_equal(df.residual(fit), 18)
    expect_digits(errors_of(fit)[c("base", "b")], c(0.29787933, 0.015540405), 7)
    expect_true(all(is.na(errors_of(fit)[c("a", "c")])))
    expect_warning(product <- derive(fit, c(~ a * exp(c), ~a)), class = "thetahat_not_estimable")
    expect_digits(unlist(product[1, c("estimate", "std.error")]), c(2.3216055, 0.20012055), 7)
    expect_true(all(is.na(product[2, c("estimate", "std.error")])))
  }
})

test_that("a dose of zero does not spoil the fit or its bands", {
  fit <- suppressMessages(fit_nls(
    resp ~ e0 + emax * dose^gamma / (ec50^gamma + dose^gamma), read_case(4),
    c(e0 = 0, emax = 100, ec50 = 2, gamma = 1)
  ))
  names <- c("e0", "emax", "ec50", "gamma")
  expect_digits(coef(fit)[names], c(5.1418903, 88.803169, 2.4402623, 1.3275451), 7)
  expect_digits(errors_of(fit)[names], c(0.74203776, 1.2910857, 0.090394409, 0.060180029), 7)
  new <- data.frame(dose = c(0, 2))
  expect_digits(
    predict(fit, new, "confidence")[, -1], c(3.5940266, 42.009881, 6.6897539, 45.417154), 7
  )
  expect_digits(
    predict(fit, new, "prediction")[, -1], c(1.0990020, 39.608467, 9.1847785, 47.818568), 6.5
  )
  expect_output(print(fit), "ec50.*column")
})

test_that("a parameter on its bound is named, however the bounds are written", {
  for (lower in list(c(a = 0, k = 0, c = 0), c(c = 0, a = -Inf, k = -Inf), c(c = 0))) {
    for (start in list(c(a = 8, k = 0.2, c = 0.5), NULL)) {
      fit <- fit_nls(y ~ a * exp(-k * x) + c, read_case(5), start, lower)
      expect_digits(coef(fit), c(9.4394729, 0.37589214, 0), 7)
      expect_digits(errors_of(fit)[1:2], c(0.24837564, 0.015496276), 7)
      expect_true(is.na(errors_of(fit)[["c"]]))
      expect_match(fit$notes, "`c` is on its bound")
    }
  }
})

test_that("bounded fits agree with the port algorithm", {
  for (seed in 1:12) {
    d <- decay_data(seed = seed)
    lower <- c(c = runif(1, 0.7, 1.3), a = 0, k = runif(1, 0.2, 0.45))
    upper <- c(c = 2, a = runif(1, 4.5, 5.5), k = lower[["k"]] + 0.1)
    peer <- nls(decay, d, (lower + upper) / 2, algorithm = "port", lower = lower, upper = upper)
    expect_digits(coef(fit_nls(decay, d, lower = lower, upper = upper)), coef(peer), 4.5)
  }
})

test_that("weights, error bars, counts and fixed values mean what they should", {
  d <- decay_data()
  peer <- strict_nls(decay, d, decay_start, weights = d$w)
  fit <- fit_nls(decay, d, weights = ~w)
  expect_digits(vcov(fit), vcov(peer), 5)
  expect_digits(logLik(fit), logLik(peer), 9)
  expect_digits(vcov(fit_nls(decay, d, sd = ~ 1 / sqrt(w))), vcov(peer) / sigma(peer)^2, 5)
  counted <- fit_nls(decay, d, counts = ~w)
  repeated <- fit_nls(decay, d[rep(seq_along(d$w), d$w), ])
  expect_digits(c(vcov(counted), logLik(counted)), c(vcov(repeated), logLik(repeated)), 8)
  held <- fit_nls(decay, d, fixed = c(c = 1))
  expect_digits(
    vcov(held)[-1, -1], vcov(strict_nls(y ~ 1 + a * exp(-k * x), d, decay_start[-1])), 5
  )
  expect_digits(
    anova(held, fit_nls(decay, d))$F[2],
    test_coef(fit_nls(decay, d), ~ c == 1, method = "lr")$statistic, 7
  )
})

test_that("weights from the fitted values converge to a fixed point", {
  d <- decay_data()
  fit <- fit_nls(decay, d, weights = ~ 1 / .fitted^2)
  d$converged <- 1 / fitted(fit)^2
  expect_digits(coef(fit), coef(strict_nls(decay, d, decay_start, weights = d$converged)), 6)
})

test_that("the estimates follow a change of units and of origin", {
  d <- decay_data()
  model <- y ~ c + a * plogis((x - m) / s)
  d$y <- d$y + 20 * plogis(d$x - 5)
  plain <- coef(fit_nls(model, d))
  moved <- coef(fit_nls(model, transform(d, x = 1.7e9 + 3600 * x, y = 1e-7 * (y + 1000))))
  expect_digits((moved - c(1e-4, 0, 1.7e9, 0)) / c(1e-7, 1e-7, 3600, 3600), plain, 7)
})

test_that("an amplitude that cannot be represented is an error that names the column", {
  d <- transform(decay_data(), x = as.POSIXct("2024-01-01", tz = "UTC") + 60 * x)
  expect_error(fit_nls(decay, d), "`x`", class = "thetahat_extreme_values")
})

test_that("a break point is found, even when it lies on a data point", {
  kinks <- 0
  for (seed in 1:25) {
    set.seed(seed)
    d <- data.frame(x = 1:15)
    d$y <- 2 * pmax(d$x - 8, 0) + rnorm(15)
    fit <- fit_nls(y ~ a + b * x + c * pmax(x - knot, 0), d)
    sum_at <- function(knot) sum(.lm.fit(cbind(1, d$x, pmax(d$x - knot, 0)), d$y)$residuals^2)
    expect_true(fit$converged)
    expect_lte(deviance(fit), min(vapply(seq(2, 14, 0.05), sum_at, 0)) * (1 + 1e-7))
    kinks <- kinks + any(grepl("kink", fit$notes))
  }
  expect_gt(kinks, 0)
})

test_that("a fit that has not converged says so", {
  expect_warning(
    fit <- fit_nls(decay, decay_data(), control = fit_control(iterations = 1, tolerance = 1e-14)),
    class = "thetahat_not_converged"
  )
  expect_false(fit$converged)
  expect_output(print(fit), "did not converge")
})

test_that("indexed parameters and submodels need no start", {
  peer <- strict_nls(
    rate ~ top[state] * conc / (half + conc), Puromycin, list(top = c(200, 160), half = 0.05)
  )
  fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
  expect_named(coef(fit), c("top[treated]", "top[untreated]", "half"))
  expect_digits(vcov(fit), vcov(peer), 5)
  curve <- density ~ Asym / (1 + exp((xmid - log(conc)) / scal))
  expect_digits(
    deviance(fit_nls(curve, DNase, submodels = Asym ~ Run)),
    deviance(fit_nls(density ~ Asym[Run] / (1 + exp((xmid - log(conc)) / scal)), DNase)), 9
  )
})

test_that("a function that is evaluated in R needs no start", {
  d <- decay_data()
  opaque <- function(time, rate) vapply(time, function(one) exp(-rate[1] * one), 0)
  fit <- fit_nls(y ~ c + a * opaque(x, k), d)
  expect_digits(
    c(coef(fit), errors_of(fit)), c(coef(fit_nls(decay, d)), errors_of(fit_nls(decay, d))), 6
  )
  expect_match(fit$notes, "evaluated in R")
})

test_that("no result depends on the threads, and R's random numbers are left alone", {
  d <- decay_data(50000)
  state <- .Random.seed
  one <- fit_nls(decay, d, control = fit_control(threads = 1))
  expect_identical(coef(fit_nls(decay, d, control = fit_control(threads = 2))), coef(one))
  expect_identical(.Random.seed, state)
  expect_digits(coef(one), coef(strict_nls(decay, d, decay_start)), 8)
})

test_that("responses without error bars each get a sigma, so their units do not matter", {
  d <- decay_data()
  d$z <- 3 * exp(-0.4 * d$x) + rnorm(40, sd = 0.02)
  d$z[c(3, 9)] <- NA
  formulas <- list(decay, z ~ b * exp(-k * x))
  fit <- fit_nls(formulas, d)
  expect_equal(nobs(fit), 78)
  expect_digits(coef(fit_nls(formulas, transform(d, z = z * 1e6)))[1:3], coef(fit)[1:3], 7)
  sds <- c(
    sqrt(mean(residuals(fit, response = "y")^2)), sqrt(mean(residuals(fit, response = "z")^2))
  )
  expect_digits(logLik(fit), sum(dnorm(residuals(fit), 0, rep(sds, c(40, 38)), log = TRUE)), 8)
  expect_equal(attr(logLik(fit), "df"), 6)
  band <- predict(fit, d[1, ], "prediction", se.fit = TRUE, response = "z")
  expect_digits(
    diff(band$fit[2:3]), 2 * qt(0.975, 74) * sqrt(band$se.fit^2 + sigma(fit)[["z"]]^2), 9
  )
  expect_error(predict(fit, d), class = "thetahat_bad_argument")
})

test_that("the Galactic rotation curve is reproduced", {
  d <- read_reference("astro", "masers_reid2019.csv")
  d <- within(d, {
    l <- l * pi / 180
    b <- b * pi / 180
    D <- cos(b) / plx
    vr <- vlsr - (10.3 * cos(l) * cos(b) + 15.3 * sin(l) * cos(b) + 7.7 * sin(b))
    vl <- 4.74047 / plx * pml
  })
  d <- d[sqrt(8.15^2 + d$D^2 - 2 * 8.15 * d$D * cos(d$l)) > 4 & d$e_plx / d$plx < 0.1999, ]
  check <- function(fixed, truth, df) {
    fit <- fit_nls(
      list(
        vr ~ (R0 * W * sin(l) - U * cos(l) - V * sin(l)) * cos(b),
        vl ~ U * sin(l) - V * cos(l) + W * (R0 * cos(l) - D) - w0 * D
      ),
      d, fixed = fixed,
      where = list(
        x ~ sqrt(R0^2 + D^2 - 2 * R0 * D * cos(l)) - R0, W ~ w1 * x + w2 * x^2 / 2 + w3 * x^3 / 6
      ),
      sd = list(
        vr = ~ sqrt(e_vlsr^2 + 100),
        vl = ~ sqrt((4.74047 / plx)^2 * (e_pmra^2 + e_pmdec^2) / 2 + 100)
      )
    )
    sun <- derive(fit, ~ w0 + V / R0)
    expect_digits(c(sun$estimate, sun$std.error, deviance(fit)), truth, 4.5)
    expect_equal(df.residual(fit), df)
  }
  check(c(R0 = 8.15, w3 = 0), c(30.46280, 0.26780, 451.3827), 307)
  check(c(R0 = 8.15), c(30.51865, 0.26822, 437.4137), 306)
  check(NULL, c(30.55845, 0.27315, 436.8971), 305)
})

test_that("bad input is refused with its cause", {
  d <- decay_data()
  expect_error(fit_nls(decay, d, start = c(kk = 1)), class = "thetahat_error")
  expect_error(fit_nls(decay, d, lower = c(kk = 1)), class = "thetahat_error")
  expect_error(fit_nls(decay, d[1:2, ]), class = "thetahat_too_few_rows")
  expect_error(fit_nls(~ a * x, d), class = "thetahat_bad_argument")
  expect_error(fit_nls(y ~ x, d), class = "thetahat_no_parameters")
  expect_error(
    fit_nls(y ~ a * log(-k^2 - x), d, c(a = 1, k = 1)), "rows 1, .*log",
    class = "thetahat_not_finite"
  )
  expect_error(fit_nls(decay, d, constraints = ~ kk > 0), class = "thetahat_unknown_parameter")
  expect_error(fit_nls(decay, d, constraints = ~ k == 1), class = "thetahat_bad_argument")
  expect_error(fit_nls(decay, d, sd = list(z = ~w)), class = "thetahat_bad_argument")
})

test_that("a flat response determines no shape", {
  d <- data.frame(x = 10^seq(-2, 2, length.out = 12), y = 3)
  for (start in list(NULL, c(e = 1, h = 1))) {
    expect_warning(
      fit <- fit_nls(y ~ lo + (hi - lo) / (1 + (e / x)^h), d, start),
      class = "thetahat_not_identifiable"
    )
    expect_true(all(is.na(errors_of(fit)[c("e", "h")])))
  }
  d$y <- 2 * sin(3 * log(d$x))
  expect_false(anyNA(errors_of(fit_nls(y ~ a * sin(w * log(x) + phase), d))))
})

many_levels <- function(levels) {
  withr::local_seed(11)
  d <- data.frame(x = runif(8 * levels, 0, 10), g = factor(rep_len(seq_len(levels), 8 * levels)))
  d$h <- factor(sample(3, nrow(d), TRUE))
  d$y <- as.integer(d$h) + rnorm(nrow(d)) +
    (100 + 10 * sin(seq_len(levels)))[d$g] * d$x / ((2 + cos(seq_len(levels)) / 2)[d$g] + d$x)
  d
}

test_that("a curve with many levels has the estimates and covariance that nls() gives", {
  d <- many_levels(30)
  formula <- y ~ b[h] + top[g] * x / (half[g] + x)
  start <- list(b = rep(0, 3), top = rep(90, 30), half = rep(1.5, 30))
  fit <- fit_nls(formula, d, start)
  peer <- nls(formula, d, start, control = list(tol = 1e-6))
  expect_equal(unname(coef(fit)), unname(coef(peer)), tolerance = 1e-6)
  expect_equal(unname(vcov(fit)), unname(vcov(peer)), tolerance = 1e-5)

  bounded <- suppressWarnings(fit_nls(formula, d, start, upper = list(top = 105, half = 2.3)))
  peer <- nls(formula, d, start, algorithm = "port", upper = rep(c(Inf, 105, 2.3), c(3, 30, 30)))
  expect_gt(sum(bounded$states == "on bound"), 10)
  expect_equal(unname(coef(bounded)), unname(coef(peer)), tolerance = 1e-5)
})

test_that("levels with too few rows are undetermined, and leave the many others as they were", {
  d <- many_levels(30)
  formula <- y ~ base + top[g] * x / (half[g] + x)
  start <- list(base = 0, top = 90, half = 1.5)
  lone <- d$g %in% c(3, 17)
  thin <- suppressWarnings(fit_nls(formula, d[!(lone & duplicated(d$g)), ], start))
  rest <- fit_nls(formula, d[!lone, ], start)
  expect_setequal(
    names(which(thin$states == "undetermined")), c("top[3]", "top[17]", "half[3]", "half[17]")
  )
  kept <- names(coef(rest))
  expect_equal(coef(thin)[kept], coef(rest), tolerance = 1e-8)
  expect_equal(vcov(thin)[kept, kept], vcov(rest), tolerance = 1e-7)
})

test_that("a response whose squares underflow is refused, alone or by group", {
  tiny <- transform(cars, dist = dist * 1e-170, half = 1:2)
  expect_error(fit_nls(dist ~ a * speed + b, tiny), class = "thetahat_extreme_values")
  expect_error(fit_nls(dist ~ a * speed^b, tiny, by = ~half), class = "thetahat_extreme_values")
  expect_error(fit_ls(dist ~ speed, tiny, by = ~half), class = "thetahat_extreme_values")
})
