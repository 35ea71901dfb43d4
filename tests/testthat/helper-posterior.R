# The reference posteriors, as a user would write them. Each gives its coefficients in the order of
# the reference.
reference_posteriors <- list(
  "kilpisjarvi_mod-kilpisjarvi" = function(d, ...) {
    fit_bayes(y ~ x, d, list((Intercept) ~ dnorm(9.31290322580645, 100), x ~ dnorm(0, 1 / 30)), ...)
  },
  "eight_schools-eight_schools_noncentered" = function(d, ...) {
    priors <- list(theta[school] ~ dnorm(mu, tau), mu ~ dnorm(0, 5), tau ~ dcauchy(0, 5))
    fit_bayes(y ~ dnorm(theta[school], sigma), d, priors, ...)
  },
  "kidiq-kidscore_momhsiq" = function(d, ...) {
    fit_bayes(kid_score ~ mom_hs + mom_iq, d, list(sigma ~ dcauchy(0, 2.5)), ...)
  },
  "earnings-logearn_height_male" = function(d, ...) fit_bayes(log(earn) ~ height + male, d, ...),
  "mesquite-logmesquite_logvolume" = function(d, ...) {
    fit_bayes(log(weight) ~ log(diam1 * diam2 * canopy_height), d, ...)
  },
  "sblrc-blr" = function(d, ...) {
    fit_bayes(y ~ 0 + ., d, list(. ~ dnorm(0, 10), sigma ~ dnorm(0, 10)), ...)
  },
  "low_dim_gauss_mix-low_dim_gauss_mix" = function(d, ...) {
    fit_bayes(
      ~ log(theta * dnorm(y, mu1, s1) + (1 - theta) * dnorm(y, mu2, s2)), d,
      list(mu1 + mu2 + s1 + s2 ~ dnorm(0, 2), theta ~ dbeta(5, 5)),
      parameters = c("mu1", "mu2", "s1", "s2", "theta"), upper = c(mu1 = 0), lower = c(mu2 = 0), ...
    )
  }
)

# Means and sds within four Monte Carlo errors, combined with those of the truth.
expect_posterior <- function(fit, mean, sd, mcse_mean = 0, mcse_sd = 0) {
  table <- fit$estimates
  own <- function(name) if (name %in% colnames(table)) table[, name] else 0
  expect_lt(max(abs(table[, "mean"] - mean) / sqrt(own("mcse_mean")^2 + mcse_mean^2)), 4)
  expect_lt(max(abs(table[, "sd"] - sd) / sqrt(own("mcse_sd")^2 + mcse_sd^2)), 4)
}

# The log evidence, means and sds of a density of two parameters, by the midpoint rule.
grid_posterior <- function(log_density, first, second, size = 400) {
  axis <- function(ends) ends[1] + diff(ends) * (seq_len(size) - 0.5) / size
  grid <- expand.grid(axis(first), axis(second))
  logs <- log_density(grid[[1]], grid[[2]])
  moments <- stats::cov.wt(grid, exp(logs - max(logs)), method = "ML")
  list(
    log_evidence = max(logs) + log(mean(exp(logs - max(logs))) * diff(first) * diff(second)),
    mean = unname(moments$center), covariance = unname(moments$cov)
  )
}

eight_trials <- data.frame(y = c(1, 0, 0, 0, 1, 0, 0, 0))
