series_data <- function() {
  set.seed(12)
  d <- data.frame(id = rep(letters[1:4], each = 25), t = 1:25, x = runif(100), w = runif(100, 1, 3))
  d$y <- 3 * exp(-d$x) + 0.02 * d$t + as.numeric(arima.sim(list(ar = 0.6), 100)) / 5
  d
}

gls_rho <- function(fit) unname(coef(fit$modelStruct$corStruct, unconstrained = FALSE))

expect_gls <- function(ours, theirs, digits = 4.5) {
  expect_digits(coef(ours), coef(theirs), digits)
  expect_digits(sqrt(diag(vcov(ours))), sqrt(diag(vcov(theirs))), digits)
}

test_that("autoregressive fits are those of gls()", {
  skip_if_not_installed("nlme")
  d <- series_data()
  ours <- fit_ls(y ~ x + t, d, cov = ar1())
  theirs <- nlme::gls(y ~ x + t, d, nlme::corAR1())
  expect_gls(ours, theirs)
  expect_digits(c(ours$correlation$rho, sigma(ours)), c(gls_rho(theirs), sigma(theirs)), 5)
  expect_digits(anova(ours)$`F value`[1:2], anova(theirs)$`F-value`[2:3], 4.5)

  shuffled <- d[sample(100, 85), ]
  sorted <- shuffled[order(shuffled$id, shuffled$t), ]
  ours <- fit_ls(y ~ x + id, shuffled, weights = ~w, cov = ar1(~ t | id))
  expect_gls(
    ours,
    nlme::gls(y ~ x + id, sorted, nlme::corAR1(0.5, form = ~ t | id), nlme::varFixed(~ I(1 / w)))
  )
  ours <- fit_ls(y ~ x, d, cov = ar1(~ 1 | id, method = "ML"))
  expect_digits(
    AIC(ours), AIC(nlme::gls(y ~ x, d, nlme::corAR1(form = ~ 1 | id), method = "ML")), 8
  )

  d$t <- d$t + runif(100, 0, 0.8)
  expect_gls(
    fit_ls(y ~ x, d, cov = ar1(~ t | id)), nlme::gls(y ~ x, d, nlme::corCAR1(form = ~ t | id))
  )
})

test_that("a dropped row leaves a gap, and units of time do not matter", {
  d <- series_data()
  d$y[c(7, 8, 60)] <- NA
  by_time <- fit_ls(y ~ x, d, cov = ar1(~ t | id))
  expect_digits(vcov(fit_ls(y ~ x, d, cov = ar1(~ 1 | id))), vcov(by_time), 10)
  wide <- fit_ls(y ~ x + w, d, cov = ar1(~ 1 | id))
  expect_digits(vcov(select_terms(wide, alpha = 1e-6, trace = FALSE)), vcov(by_time), 10)
  d$stamp <- as.POSIXct("2024-01-01", tz = "UTC") + 3600 * d$t
  expect_digits(vcov(fit_ls(y ~ x, d, cov = ar1(~ stamp | id))), vcov(by_time), 10)
  expect_digits(vcov(fit_ls(y ~ x, d, cov = ar1(~ round(t / 12, 5) | id))), vcov(by_time), 10)
})

test_that("a long series with many levels and negative correlation agrees with arima()", {
  set.seed(2)
  d <- data.frame(g = factor(sample(15, 2500, TRUE)), x = rnorm(2500))
  d$y <- d$x + as.numeric(arima.sim(list(ar = -0.4), 2500))
  ours <- fit_ls(y ~ x + g, d, cov = ar1(method = "ML"))
  at <- function(rho) {
    arima(
      d$y, c(1, 0, 0), xreg = model.matrix(ours)[, -1], fixed = c(rho, coef(ours)),
      transform.pars = FALSE
    )$loglik
  }
  rho <- ours$correlation$rho
  expect_digits(logLik(ours), at(rho), 10)
  expect_gt(at(rho), max(at(rho - 1e-5), at(rho + 1e-5)))
})

test_that("a known matrix gives generalised least squares, for lines and curves", {
  d <- series_data()[1:40, ]
  v <- 0.04 * (0.5^abs(outer(1:40, 1:40, "-")) + 0.3) / sqrt(tcrossprod(d$w))
  d$x[3] <- NA
  u <- chol(v[-3, -3])
  white <- lm(
    backsolve(u, d$y[-3], transpose = TRUE) ~ 0 + backsolve(u, cbind(1, d$x[-3]), transpose = TRUE)
  )
  for (fit in list(fit_ls(y ~ x, d, cov = v), fit_nls(y ~ a + b * x, d, cov = v))) {
    expect_digits(coef(fit), coef(white), 10)
    expect_digits(vcov(fit), summary(white)$cov.unscaled, 10)
    expect_digits(logLik(fit), -deviance(white) / 2 - sum(log(diag(u))) - 39 * log(2 * pi) / 2, 10)
    expect_digits(hatvalues(fit), hatvalues(white), 9)
    expect_digits(vcov(update(fit, scaled = TRUE)), vcov(white), 10)
    expect_digits(confint(fit), confint(fit, method = "wald"), 6)
  }
  stamps <- fit_ls(y ~ s + I(s^2), transform(d, s = 1.7e9 + seq_len(40)), cov = v)
  expect_digits(fitted(stamps), fitted(fit_ls(y ~ poly(seq_len(40), 2), d, cov = v)), 10)
})

test_that("a curve with autoregressive errors is that of gnls()", {
  skip_if_not_installed("nlme")
  d <- series_data()
  ours <- fit_nls(y ~ a * exp(-k * x) + b * t, d[100:1, ], cov = ar1(~ t | id))
  theirs <- nlme::gnls(
    y ~ a * exp(-k * x) + b * t, d, start = c(a = 3, k = 1, b = 0),
    correlation = nlme::corAR1(form = ~ t | id)
  )
  expect_gls(ours, theirs, 4)
  expect_digits(AIC(ours), AIC(theirs), 7)
  line <- fit_nls(y ~ a + b * x, d, cov = ar1(method = "REML"))
  expect_digits(vcov(line), vcov(fit_ls(y ~ x, d, cov = ar1())), 7)
  expect_digits(rstudent(line), rstudent(fit_ls(y ~ x, d, cov = ar1())), 5)
})

test_that("intervals cover, and simulated responses are correlated", {
  set.seed(3)
  d <- data.frame(t = 1:120)
  truth <- fit_ls(y ~ t, transform(d, y = rnorm(120)), cov = ar1(rho = 0.6))
  covered <- vapply(simulate(truth, 300), function(y) {
    fits <- list(fit_ls(y ~ t, cbind(d, y), cov = ar1()), fit_ls(y ~ t, cbind(d, y)))
    vapply(fits, function(fit) prod(confint(fit)[2, ] - coef(truth)[[2]]) < 0, NA)
  }, logical(2))
  # Three standard errors.
  expect_lt(abs(mean(covered[1, ]) - 0.95), 0.038)
  expect_lt(mean(covered[2, ]), 0.8)
})

test_that("impossible correlations are refused", {
  d <- series_data()
  expect_error(fit_ls(y ~ x, d, cov = ar1(~t)), class = "thetahat_repeated_time")
  expect_error(fit_ls(y ~ x, d, cov = diag(7)), class = "thetahat_wrong_length")
  expect_error(fit_ls(y ~ x, d, cov = matrix(1, 100, 100)), class = "thetahat_bad_covariance")
  expect_error(
    fit_ls(y ~ x, d, cov = diag(100) + upper.tri(diag(100))), class = "thetahat_bad_covariance"
  )
  expect_error(fit_ls(y ~ x, d, cov = diag(100), sd = 1), class = "thetahat_not_supported")
  expect_error(fit_ls(y ~ x, d, cov = ar1(), robust = "huber"), class = "thetahat_not_supported")
  expect_error(ar1(rho = 1), class = "thetahat_bad_argument")
  expect_error(
    anova(fit_ls(y ~ 1, d, cov = ar1()), fit_ls(y ~ x, d, cov = ar1())),
    class = "thetahat_not_comparable"
  )
  expect_warning(fit_ls(I(seq_len(100)^2) ~ 1, d, cov = ar1()), class = "thetahat_unit_correlation")
})

test_that("a normal likelihood with correlated errors agrees with least squares", {
  d <- series_data()[c(51:100, 1:50), ]
  d$y[c(7, 60)] <- NA
  d$far <- d$x + 1e6
  cov <- ar1(~ t | id, method = "ML")
  same <- function(ml, ls) {
    expect_digits(coef(ml)[names(coef(ls))], coef(ls), 6)
    expect_digits(AIC(ml), AIC(ls), 9)
  }
  line <- fit_ls(y ~ far + id, d, cov = cov)
  fit <- fit_ml(y ~ far + id, d, gaussian(), cov = cov)
  same(fit, line)
  expect_digits(coef(fit)[["rho"]], line$correlation$rho, 7)
  curve <- fit_nls(y ~ a[id] * exp(-k * x), d, cov = cov)
  same(fit_ml(y ~ dnorm(a[id] * exp(-k * x), s), d, cov = cov), curve)
  outside <- function(x, k) vapply(k * x, function(u) exp(-u), 0)
  same(fit_ml(y ~ dnorm(a[id] * outside(x, k), s), d, start = c(k = 1, a = 3), cov = cov), curve)
  expect_gt(acf(simulate(fit, seed = 1)[[1]] - fitted(fit), plot = FALSE)$acf[2], 0.3)

  v <- 0.04 * (0.5^abs(outer(1:100, 1:100, "-")) + 0.3) / sqrt(tcrossprod(d$w))
  known <- fit_ls(y ~ x + id, d, cov = v)
  fit <- fit_ml(y ~ x + id, d, gaussian(), cov = v)
  same(fit, known)
  expect_digits(diag(vcov(fit)), diag(vcov(known)), 8)
  same(
    fit_ml(y ~ dnorm(a[id] * exp(-k * x), s), d, cov = v),
    fit_nls(y ~ a[id] * exp(-k * x), d, cov = v, scaled = TRUE)
  )
  expect_error(fit_ml(y ~ dlnorm(m, s), d, cov = ar1()), class = "thetahat_not_supported")
})

test_that("a posterior with correlated errors is the known one", {
  set.seed(1)
  d <- series_data()[1:50, ]
  v <- 0.04 * 0.6^abs(outer(1:50, 1:50, "-"))
  known <- fit_ls(y ~ x, d, cov = v)
  for (fit in list(fit_bayes(known), fit_bayes(y ~ x, d, sd = 0.2, cov = ar1(rho = 0.6)))) {
    expect_digits(coef(fit), coef(known), 5)
    expect_digits(vcov(fit), vcov(known), 4)
  }
  # With flat priors, the marginal posterior of rho is its restricted likelihood with sigma summed
  # out.
  fit <- fit_bayes(y ~ x, d, cov = ar1())
  rho <- seq(-0.995, 0.995, by = 0.01)
  log_density <- vapply(
    rho,
    function(r) {
      given <- fit_ls(y ~ x, d, cov = ar1(rho = r))
      (determinant(vcov(given) / sigma(given)^2)$modulus -
        49 * log(1 - r^2) -
        47 * log(deviance(given))) /
        2
    },
    0
  )
  mean <- weighted.mean(rho, exp(log_density - max(log_density)))
  expect_lt(abs(coef(fit)[["rho"]] - mean), 4 * sqrt(vcov(fit)["rho", "rho"] / 1000))
})

test_that("a posterior under a known covariance is the same on any threads", {
  d <- series_data()[1:50, ]
  known <- fit_ls(y ~ x, d, cov = 0.04 * 0.6^abs(outer(1:50, 1:50, "-")))
  answers <- lapply(1:2, function(threads) {
    withr::local_options(thetahat.threads = threads)
    set.seed(1)
    fit <- fit_bayes(known, prior = list(. ~ dnorm(0, 10)), method = "nuts")
    list(coef(fit), marginal_likelihood(fit))
  })
  expect_identical(answers[[1]], answers[[2]])
})
