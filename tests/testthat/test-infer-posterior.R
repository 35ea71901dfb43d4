test_that("R-hat, effective sizes and Monte Carlo errors are those of the posterior package", {
  skip_if_not_installed("posterior")
  set.seed(1)
  chains <- function(length, memory, shift = 0) {
    vapply(
      1:4, function(k) as.numeric(stats::filter(rnorm(length), memory, "recursive")) + shift * k,
      numeric(length)
    )
  }
  cases <- list(
    chains(500, 0.5), chains(301, -0.3), exp(chains(400, 0.9)), chains(1200, 0.99, 9),
    round(chains(200, 0))
  )
  for (x in cases) {
    ours <- cpp_summarise_draws(matrix(x), 4L, 2L)[1, ]
    peers <- list(
      mean, sd, median, posterior::mcse_mean, posterior::mcse_sd, posterior::rhat,
      posterior::ess_bulk, posterior::ess_tail
    )
    expect_digits(ours, vapply(peers, function(f) f(x), 0), 8)
  }
})

test_that("quadrature follows a posterior with many narrow modes", {
  d <- data.frame(t = c(1, 2, 3.1), y = sin(2 * c(1, 2, 3.1)))
  expect_warning(
    fit <- fit_bayes(y ~ dnorm(sin(w * t), 0.1), d, w ~ dunif(0, 30)),
    class = "thetahat_several_modes"
  )
  w <- 30 * ppoints(2e5, 0.5)
  density <- Reduce(`*`, Map(function(t, y) dnorm(y, sin(w * t), 0.1), d$t, d$y))
  expect_digits(coef(fit), weighted.mean(w, density), 7)
  expect_digits(as.numeric(marginal_likelihood(fit)), log(mean(density)), 7)
  expect_warning(confint(fit, type = "hdi"), class = "thetahat_split_interval")
})

test_that("quadrature follows a curved ridge, and its points lie on it", {
  d <- data.frame(y = c(1.9, 2.1))
  fit <- fit_bayes(y ~ dnorm(a * b, 0.1), d, list(a ~ dlnorm(0, 0.5), b ~ dexp(1)))
  truth <- grid_posterior(function(a, b) {
    dnorm(1.9, a * b, 0.1, TRUE) + dnorm(2.1, a * b, 0.1, TRUE) + dlnorm(a, 0, 0.5, TRUE) - b
  }, c(0, 16), c(0, 12), 1200)
  expect_identical(fit$method, "quadrature")
  expect_digits(c(coef(fit), vcov(fit)), c(truth$mean, truth$covariance), 3.5)
  expect_digits(derive(fit, ~ a * b)$estimate, truth$covariance[1, 2] + prod(truth$mean), 3)
})

test_that("a support that ends at the parameter gives the Pareto posterior", {
  fit <- fit_bayes(y ~ dunif(0, top), data.frame(y = c(1, 2, 3.5, 0.4)), top ~ dreciprocal())
  expect_digits(coef(summary(fit))[, c("mean", "median", "mode")], 3.5 * c(4 / 3, 2^0.25, 1), 8)
  expect_digits(confint(fit, type = "hdi"), 3.5 * c(1, 20^0.25), 8)
})

test_that("a highest-density interval has its probability, and equal densities at its ends", {
  set.seed(2)
  fit <- function(method) fit_bayes(y ~ dbern(p), eight_trials, method = method)
  limits <- confint(fit("exact"), level = 0.9, type = "hdi")[1, ]
  expect_digits(diff(pbeta(limits, 3, 7)), 0.9, 10)
  expect_digits(dbeta(limits[1], 3, 7), dbeta(limits[2], 3, 7), 6)
  expect_digits(confint(fit("quadrature"), level = 0.9, type = "hdi"), limits, 6)
  expect_lt(max(abs(confint(fit("nuts"), level = 0.9, type = "hdi") - limits)), 0.03)
})

test_that("each loss gives its own estimate and risk", {
  pinball <- function(estimate, truth) ifelse(estimate < truth, 9, 1) * abs(estimate - truth)
  for (method in c("exact", "quadrature")) {
    fit <- fit_bayes(y ~ dbern(p), eight_trials, method = method)
    estimates <- vapply(
      c("quadratic", "absolute", "zero_one"), function(loss) coef(fit, loss = loss), 0
    )
    expect_digits(estimates, c(0.3, qbeta(0.5, 3, 7), 0.25), 9)
    expect_digits(coef(fit, loss = pinball), qbeta(0.9, 3, 7), 6)
    expect_digits(
      coef(fit, loss = function(estimate, truth) (estimate - truth)^2 / truth), 2 / 9, 6
    )
    expect_digits(expected_loss(fit, 0.5), 0.21 / 11 + 0.04, 9)
    expect_digits(expected_loss(fit, c(p = 0), "absolute"), 0.3, 8)
    expect_digits(
      expected_loss(fit, 0.4, function(e, t) t > e), pbeta(0.4, 3, 7, lower.tail = FALSE), 8
    )
  }
  set.seed(3)
  fit <- fit_bayes(y ~ dbern(p), eight_trials, method = "nuts")
  scalar <- function(estimate, truth) {
    if (estimate < truth) 9 * (truth - estimate) else estimate - truth
  }
  expect_equal(
    unname(coef(fit, loss = scalar)), unname(quantile(as.matrix(fit), 0.9)), tolerance = 0.005
  )
  expect_error(coef(fit, loss = function(estimate, truth) estimate), class = "thetahat_bad_loss")
  expect_error(coef(fit, loss = "squared"), class = "thetahat_bad_argument")
  expect_error(expected_loss(fit_ls(dist ~ speed, cars)), class = "thetahat_bad_argument")
})

test_that("functions of the coefficients and inequalities follow from the posterior", {
  fit <- fit_bayes(y ~ dbern(p), eight_trials)
  odds <- derive(fit, c(odds = ~ p / (1 - p)))
  limits <- qbeta(c(0.025, 0.975), 3, 7)
  expect_digits(
    unlist(odds[c("estimate", "std.error", "lower", "upper")]),
    c(0.5, sqrt(0.15), limits / (1 - limits)), 7
  )
  expect_digits(test_coef(fit, ~ p > 0.2, ~ p < 0.5)$probability, diff(pbeta(c(0.2, 0.5), 3, 7)), 9)
  expect_identical(derive(fit, ~ p^-2)$std.error, Inf)
  expect_error(test_coef(fit, ~ p == 0.5), class = "thetahat_bad_hypothesis")

  set.seed(4)
  line <- function(method) fit_bayes(dist ~ speed, cars, sigma ~ dreciprocal(), method = method)
  peer <- predict(lm(dist ~ speed, cars), data.frame(speed = 10), se.fit = TRUE)
  truth <- pt((peer$fit - 20) / peer$se.fit, 48)
  expect_digits(test_coef(line("exact"), ~ (Intercept) + 10 * speed > 20)$probability, truth, 10)
  sampled <- test_coef(line("nuts"), ~ (Intercept) + 10 * speed > 20)
  expect_lt(abs(sampled$probability - truth), 4 * sampled$mcse)
  expect_output(print(sampled), "Monte Carlo error")
})

test_that("bands from draws and points match the exact ones", {
  set.seed(5)
  new <- data.frame(speed = c(5, NA, 24))
  exact <- fit_bayes(dist ~ speed, cars, weights = ~ 1 / speed)
  sampled <- update(exact, method = "nuts")
  for (interval in c("credible", "predictive")) {
    truth <- predict(exact, new, interval)
    width <- truth[, "upr"] - truth[, "lwr"]
    # A 2.5% quantile of 3000 independent draws has a standard error of 0.012 widths.
    expect_lt(max((abs(predict(sampled, new, interval) - truth) / width)[-2, ]), 0.05)
    expect_true(all(is.na(truth[2, ])))
  }
  counts <- fit_bayes(y ~ dpois(rate * t), data.frame(y = c(3, 9), t = 1:2), rate ~ dgamma(2, 1))
  expect_equal(
    unname(predict(counts, data.frame(t = 2), "predictive", level = 0.9)[1, ]),
    c(7, qnbinom(c(0.05, 0.95), 14, 4 / 6))
  )
  shares <- fit_bayes(cbind(k, n - k) ~ 1, data.frame(k = 30, n = 100), family = binomial())
  below <- cumsum(choose(100, 0:100) * beta(30 + 0:100, 170 - 0:100) / beta(30, 70))
  ends <- findInterval(c(0.1, 0.9), below) / 100
  expect_equal(unname(predict(shares, interval = "predictive", level = 0.8)[1, -1]), ends)
  lives <- fit_bayes(t ~ dexp(rate), data.frame(t = c(2, 5, 1)), rate ~ dgamma(2, 4))
  expect_digits(predict(lives, type = "survival", at = 3)[1], (12 / 15)^5, 4)
})

test_that("simulated responses carry the uncertainty of the coefficients", {
  set.seed(6)
  fit <- fit_bayes(y ~ dnorm(m, 1), data.frame(y = c(0, 1)))
  expect_equal(cor(t(as.matrix(simulate(fit, 600))))[1, 2], 1 / 3, tolerance = 0.3)
})

test_that("Bayes factors compare fits of the same data, under proper priors only", {
  fit <- function(prior, d = eight_trials) fit_bayes(y ~ dbern(p), d, prior)
  table <- anova(fit(p ~ dbeta(1, 1)), fit(p ~ dbeta(20, 20)))
  factor <- beta(22, 26) / beta(20, 20) / beta(3, 7)
  expect_digits(table[2, c("Bayes factor", "Probability")], c(factor, factor / (1 + factor)), 10)
  expect_output(print(table), "Bayes factors")
  ranked <- compare_fits(open = fit(NULL), fair = fit(p ~ dbeta(20, 20)))
  expect_identical(ranked$model, c("fair", "open"))
  expect_digits(ranked$bayes_factor, c(1, 1 / factor), 10)
  expect_error(anova(fit(NULL), fit(NULL, 1 - eight_trials)), class = "thetahat_not_comparable")
  expect_error(
    marginal_likelihood(fit_bayes(dist ~ speed, cars)), "`speed`", class = "thetahat_improper_prior"
  )
})

test_that("bridge sampling agrees with the bridgesampling package", {
  skip_if_not_installed("bridgesampling")
  set.seed(7)
  fit <- fit_bayes(am ~ wt + qsec, mtcars, . ~ dnorm(0, 3), binomial())
  x <- cbind(1, mtcars$wt, mtcars$qsec)
  log_posterior <- function(b, data) {
    sum(dbinom(mtcars$am, 1, plogis(x %*% b), log = TRUE), dnorm(b, 0, 3, log = TRUE))
  }
  ends <- setNames(rep(Inf, 3), names(coef(fit)))
  peer <- bridgesampling::bridge_sampler(
    as.matrix(fit), log_posterior, data = NULL, lb = -ends, ub = ends, silent = TRUE
  )
  ours <- marginal_likelihood(fit)
  expect_lt(abs(ours$log_value - peer$logml), 4 * sqrt(2) * ours$error)
  expect_lt(abs(as.numeric(marginal_likelihood(update(fit, method = "map"))) - peer$logml), 0.2)
})

test_that("posterior and loo take the fits", {
  skip_if_not_installed("posterior")
  skip_if_not_installed("loo")
  set.seed(8)
  sampled <- fit_bayes(dist ~ speed, cars, sigma ~ dreciprocal(), method = "nuts", chains = 3)
  expect_identical(dim(posterior::as_draws(sampled)), c(1000L, 3L, 3L))
  expect_equal(
    as.numeric(posterior::summarise_draws(sampled)$rhat), unname(sampled$estimates[, "rhat"])
  )
  peer <- lm(dist ~ speed, cars)
  spread <- lm.influence(peer)$sigma / sqrt(1 - hatvalues(peer))
  truth <- sum(dt(rstudent(peer), 47, log = TRUE) - log(spread))
  for (fit in list(sampled, update(sampled, method = "exact"))) {
    # Older versions of loo warn from a Pareto shape of 0.5, which the outlier in row 49 reaches.
    expect_lt(abs(suppressWarnings(loo::loo(fit))$estimates["elpd_loo", "Estimate"] - truth), 0.3)
  }
  ranked <- suppressWarnings(compare_fits(flat = fit_bayes(dist ~ 1, cars), line = sampled))
  expect_identical(ranked$model, c("line", "flat"))
  expect_output(print(ranked), "leave-one-out")
})

test_that("two exact posteriors give draws that are independent of each other", {
  set.seed(9)
  draws <- replicate(2, as.matrix(fit_bayes(y ~ dbern(p), eight_trials))[, 1])
  expect_lt(abs(cor(draws)[1, 2]), 0.06)
  expect_gt(ks.test(draws[, 1], pbeta, 3, 7)$p.value, 0.001)
})

test_that("every panel draws for every method", {
  set.seed(10)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (method in c("exact", "quadrature", "nuts", "map")) {
    fit <- fit_bayes(dist ~ 0 + speed, cars, method = method)
    for (which in c(
      "posterior", "pairs", "predictive", "fit", "qq", if (method == "nuts") "trace"
    )) {
      expect_silent(plot(fit, which = which))
    }
  }
  expect_error(plot(fit, which = "trace"), class = "thetahat_bad_argument")
})

test_that("the evidence of a model that calls R is found on R's own thread", {
  withr::local_options(thetahat.threads = 2)
  d <- data.frame(y = c(1.2, 0.4, 2.2, 1.7))
  opaque <- function(m) sum(m)
  evidence <- function(formula, ...) {
    set.seed(1)
    marginal_likelihood(fit_bayes(formula, d, prior = list(m ~ dnorm(0, 2)), ...))
  }
  sampled <- evidence(y ~ dnorm(opaque(m), 1), method = "nuts", draws = 400)
  expect_equal(as.numeric(sampled)[1], as.numeric(evidence(y ~ dnorm(m, 1)))[1], tolerance = 0.01)
})

test_that("summaries by row are those of the draws, through the engine or a function in R", {
  set.seed(8)
  d <- data.frame(x = runif(301))
  d$y <- rpois(301, exp(1 + d$x))
  rate <- function(eta) vapply(eta, exp, 0)
  prior <- list(a ~ dnorm(0, 3), b ~ dnorm(0, 3))
  for (formula in c(y ~ dpois(exp(a + b * x)), y ~ dpois(rate(a + b * x)))) {
    fit <- suppressMessages(suppressWarnings(
      fit_bayes(formula, d, prior, method = "nuts", draws = 150, chains = 2)
    ))
    means <- exp(tcrossprod(cbind(1, d$x), as.matrix(fit)))
    found <- predict(fit, d, "confidence", se.fit = TRUE)
    expect_digits(found$fit[, 1], rowMeans(means), 12)
    expect_digits(found$se.fit, apply(means, 1, sd), 11)
    expect_digits(found$fit[, 2:3], t(apply(means, 1, quantile, c(0.025, 0.975))), 12)
  }
})

test_that("each simulation from a posterior has a draw of its own", {
  set.seed(9)
  fit <- fit_bayes(y ~ dpois(rate), data.frame(y = rpois(50, 40)), list(rate ~ dgamma(1, 0.01)))
  # The uncertainty of the rate is as large as the scatter of a new sample's mean.
  expect_equal(var(colMeans(simulate(fit, 2000))), 2 * vcov(fit)[[1]], tolerance = 0.1)
})

test_that("a posterior's Pearson and deviance residuals use its distribution", {
  fit <- fit_bayes(carb ~ wt, mtcars, family = poisson())
  mean <- exp(coef(fit)[[1]] + coef(fit)[[2]] * mtcars$wt)
  expect_digits(unname(residuals(fit, "pearson")), (mtcars$carb - mean) / sqrt(mean), 10)
  expect_digits(unname(residuals(fit, "deviance"))^2, poisson()$dev.resids(mtcars$carb, mean, 1), 9)
  expect_equal(unname(residuals(fit) + fitted(fit)), mtcars$carb)
})

test_that("the estimate under a loss that the tails govern uses all of the draws", {
  set.seed(1)
  draws <- rt(4000, 4)
  for (a in c(-3, 0.5, 3)) {
    linex <- function(estimate, truth) exp(a * (truth - estimate)) - a * (truth - estimate)
    expect_digits(minimise_risk(sample_marginal(draws), linex), log(mean(exp(a * draws))) / a, 5)
  }
})

test_that("quantiles of draws are those of quantile(), with ties and infinite values", {
  set.seed(1)
  for (values in list(rnorm(101), c(-Inf, rpois(30, 2), Inf, Inf), 7)) {
    for (p in list(c(0.975, 0, 0.5, 1), runif(40))) {
      expect_equal(quantiles_of(values, p), quantile(values, p, names = FALSE), tolerance = 1e-14)
    }
  }
  expect_identical(quantiles_of(c(1, NaN, 2), 0.5), NA_real_)
})
