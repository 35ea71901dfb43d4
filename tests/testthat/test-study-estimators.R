# Within four Monte Carlo errors.
expect_figure <- function(rows, name, truth) {
  expect_gt(nrow(rows), 0)
  expect_lt(max(abs(rows[[name]] - truth) / rows[[paste0(name, "_mcse")]]), 4, label = name)
}

run_study <- function(...) as.data.frame(withr::with_seed(1, study_estimators(...)))

test_that("the ML variance has bias -sigma^2 / n, and MSE is variance plus squared bias", {
  table <- run_study(
    y ~ dnorm(mu, s), list(mu = 1, s = 2), c(5, 20), 3000,
    list(ml = estimator(fit_ml), ls = estimator(fit_ls, y ~ 1), own = function(d) c(v = var(d$y))),
    list(v = ~ s^2)
  )
  rows <- function(name, what) table[table$estimator == name & table$term == what, ]
  expect_figure(rows("ml", "v"), "bias", -4 / c(5, 20))
  expect_figure(rows("own", "v"), "variance", 32 / c(4, 19))
  expect_figure(rows("ls", "mu"), "coverage", 0.95)
  expect_figure(rows("ls", "s"), "coverage", 0.95)
  expect_digits(rows("ml", "v")$cramer_rao, 32 / c(5, 20), 8)
  expect_digits(table$mse, table$variance + table$bias^2, 12)

  # All three saw the same replicates.
  expect_digits(rows("ls", "v")$mse, rows("own", "v")$mse, 10)
  expect_digits(rows("ml", "v")$mean, rows("own", "v")$mean * c(4 / 5, 19 / 20), 8)
})

test_that("the Bernoulli MLE has MSE p(1 - p) / n, and a beta prior wins where theory says", {
  p <- c(0.05, 0.5)
  table <- run_study(y ~ dbinom(1, p), list(p = p), 10, 3000, list(
    ml = fit_ml, bayes = estimator(fit_bayes, prior = list(p ~ dbeta(2, 2)))
  ))
  ml <- table[table$estimator == "ml", ]
  bayes <- table[table$estimator == "bayes", ]
  expect_identical(ml$failed, c(0L, 0L))
  expect_figure(ml, "mse", p * (1 - p) / 10)
  expect_digits(ml$cramer_rao, p * (1 - p) / 10, 10)
  expect_figure(bayes, "mse", (10 * p * (1 - p) + (2 - 4 * p)^2) / 14^2)
  expect_identical(bayes$mse < ml$mse, c(FALSE, TRUE))
})

test_that("the normal MAP has its closed-form risk, and its Bayes risk under the prior", {
  map <- list(map = estimator(fit_bayes, prior = list(mu ~ dnorm(0, 1)), loss = "zero_one"))
  shrink <- 8 / (8 + 4)
  table <- run_study(y ~ dnorm(mu, 2), list(mu = 0:2), 8, 2000, map)
  expect_figure(table, "mse", shrink^2 * 4 / 8 + ((1 - shrink) * 0:2)^2)
  table <- run_study(y ~ dnorm(mu, 2), list(mu ~ dnorm(0, 1)), 8, 2000, map, loss = "absolute")
  expect_figure(table, "mse", 1 - shrink)
  expect_figure(table, "risk", sqrt((1 - shrink) * 2 / pi))
  expect_figure(table, "coverage", 0.95)
})

test_that("weighted least squares beats ordinary under unequal errors, and meets the bound", {
  x <- 1:15
  table <- run_study(
    y ~ a + b * x, list(a = 1, b = 2), reps = 3000, design = data.frame(x = x), sd = ~ x / 2,
    estimators = list(
      ols = estimator(fit_ls, y ~ x), wls = estimator(fit_ls, y ~ x, sd = ~ x / 2), nls = fit_nls
    )
  )
  design <- cbind(1, x)
  best <- diag(solve(crossprod(design / (x / 2))))
  expect_figure(table[table$estimator == "wls", ], "variance", best)
  expect_digits(table$cramer_rao[1:2], best, 8)
  expect_figure(
    table[table$estimator == "ols", ], "variance",
    rowSums(solve(crossprod(design), t(design * x / 2))^2)
  )
  expect_digits(table$mse[5:6], table$mse[1:2], 8)
})

test_that("the Cramer-Rao bound is the inverse information, unless the support moves", {
  own <- function(d) c(k = 1, s = 1)
  bound <- function(model, truth) run_study(model, truth, 10, 2, own)$cramer_rao
  expect_digits(
    bound(y ~ dgamma(k, s), list(k = 3, s = 2)),
    diag(solve(10 * rbind(c(trigamma(3), -1 / 2), c(-1 / 2, 3 / 4)))), 7
  )
  expect_digits(bound(y ~ dpois(k), list(k = 40)), 4, 9)
  expect_digits(bound(y ~ dcauchy(k, s), list(k = 0, s = 1)), c(0.2, 0.2), 7)
  table <- run_study(y ~ dunif(0, top), list(top = 2), 9, 2000)
  expect_identical(table$cramer_rao, NA_real_)
  expect_figure(table, "bias", -2 / 10)
})

test_that("a fit can be the model", {
  fit <- fit_ls(log(dist) ~ speed, cars)
  table <- run_study(fit, n = c(50, 100), reps = 2000)
  expect_figure(table[table$term == "speed", ], "variance", vcov(fit)[2, 2] / 1:2)
  expect_digits(table$cramer_rao[table$term == "speed"], vcov(fit)[2, 2] / 1:2, 9)
  counts <- fit_ml(carb ~ wt, mtcars, family = poisson())
  table <- run_study(counts, reps = 1000)
  expect_digits(table$cramer_rao, diag(vcov(counts)), 7)
  expect_figure(table, "coverage", 0.95)
})

test_that("failed replicates are counted and shown", {
  fussy <- function(d) if (d$y[1] > 0) stop("It is positive.") else c(mu = mean(d$y))
  set.seed(1)
  expect_warning(
    study <- study_estimators(y ~ dnorm(mu, 1), list(mu = 0), 4, 400, list(fussy = fussy)),
    class = "thetahat_failed_replicates"
  )
  table <- as.data.frame(study)
  expect_identical(table$reps + table$failed, 400L)
  expect_lt(abs(table$failed - 200), 40)
  expect_output(print(study), "It is\\s+positive")
})

test_that("the seed fixes a study, whatever the threads, and it plots", {
  run <- function(threads) {
    withr::local_options(thetahat.threads = threads)
    withr::with_seed(1, study_estimators(y ~ dexp(rate), list(rate = 1:2), c(5, 10), 1200))
  }
  study <- run(1)
  expect_identical(run(2)$table, study$table)
  withr::local_pdf(NULL)
  for (which in c("distribution", "mse", "risk")) expect_identical(plot(study, which), study)
})

test_that("a study that is stated wrongly is refused with its cause", {
  normal <- y ~ dnorm(mu, s)
  expect_error(run_study(normal, list(mu = 0), 5), class = "thetahat_missing_truth")
  expect_error(
    run_study(normal, list(mu = 0, s = 1, z = 1), 5), class = "thetahat_unknown_parameter"
  )
  expect_error(run_study(normal, list(mu = 0, s = -1), 5), class = "thetahat_bad_truth")
  expect_error(run_study(normal, list(mu = 0, s = 1)), class = "thetahat_bad_argument")
  expect_error(run_study(y ~ mu, list(mu = 0), 5), class = "thetahat_bad_argument")
  expect_error(
    run_study(normal, list(mu = 0, s = 1), 5, 5, function(d) c(m = 1)),
    class = "thetahat_bad_estimator"
  )
  expect_error(
    run_study(normal, list(mu = 0, s = 1), 5, 5, function(d) 1), class = "thetahat_bad_estimator"
  )
})

design <- data.frame(x = seq(0, 1, length.out = 20))
wave <- y ~ sin(2 * pi * x)

test_that("the exact split into bias and variance is that of theory and of simulation", {
  exact <- bias_variance(wave, design, 0.3, 0:9)
  expect_digits(exact$variance, 0.09 * (1:10) / 20, 12)
  expect_digits(
    exact$squared_bias[4], mean(residuals(lm(sin(2 * pi * x) ~ poly(x, 3), design))^2), 9
  )
  expect_digits(exact$training_error, exact$test_error - 2 * exact$variance, 12)
  expect_identical(exact$degree[which.min(exact$test_error)], 3L)

  new <- data.frame(x = c(0.1, 0.55, 1.1))
  set.seed(1)
  simulated <- bias_variance(
    wave, design, ~ 0.1 + x, models = list(y ~ x, y ~ poly(x, 4)), newdata = new, reps = 4000
  )
  exact <- bias_variance(wave, design, ~ 0.1 + x, c(1, 4), newdata = new)
  expect_figure(simulated, "mse", exact$mse)
  expect_digits(simulated$training_error, exact$training_error, 1.5)
  withr::local_pdf(NULL)
  expect_identical(plot(simulated), simulated)
})

test_that("Fourier order and prior strength are capacities too", {
  expect_lt(bias_variance(wave, design, 0.3, 1:2, "fourier", period = 1)$squared_bias[1], 1e-25)
  ridge <- bias_variance(wave, design, 0.3, 5, strength = c(0.01, 10))
  powers <- outer(2 * design$x - 1, 0:5, "^")
  smoother <- powers %*% solve(crossprod(powers) + diag(c(0, rep(10, 5))), t(powers))
  expect_digits(ridge$variance[2], 0.09 * sum(smoother^2) / 20, 10)
  expect_true(diff(ridge$squared_bias) > 0 && diff(ridge$variance) < 0)
  expect_error(bias_variance(wave, design, 0.3, 20), class = "thetahat_too_few_rows")
})

test_that("simulated bias and variance do not depend on the origin of a polynomial", {
  figures <- function(origin) {
    design <- data.frame(t = origin + seq(0, 3600, length.out = 40))
    design$hours <- (design$t - origin) / 3600
    withr::local_seed(1)
    as.data.frame(bias_variance(
      y ~ sin(3 * hours), design,
      sd = 0.3, models = y ~ t + I(t^2) + I(t^3), reps = 200
    ))
  }
  expect_equal(figures(1.7e9), figures(0), tolerance = 1e-6)
})

test_that("a smaller study keeps the proportions of the design, in any row order", {
  set.seed(1)
  design <- expand.grid(dose = 2^(1:6), arm = c("a", "b"), replicate = 1:5)
  for (rows in list(1:60, order(design$dose), sample(60))) {
    for (n in c(6, 12, 30, 45, 90)) {
      kept <- design_rows(design[rows, ], n, c("dose", "arm"))
      expect_equal(nrow(kept), n)
      expect_lt(max(abs(table(factor(kept$dose, 2^(1:6))) - n / 6)), 1)
      expect_lt(max(abs(table(kept$arm) - n / 2)), 1)
      expect_lt(max(abs(table(kept$dose, kept$arm) - n / 12)), 1)
    }
  }
  design$y <- log(design$dose) + rnorm(60)
  study <- study_estimators(fit_ls(y ~ log(dose), design), n = c(6, 30, 60), reps = 5)
  bounds <- with(as.data.frame(study), (n * cramer_rao)[term == "log(dose)"])
  expect_digits(bounds, rep(bounds[3], 3), 8)
})
