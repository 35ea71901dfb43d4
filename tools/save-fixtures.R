# Saves a small fit of every class with the installed thetahat, together with the results that the
# fit gives there. Run it once for each released format, with that release installed.
# Usage: Rscript tools/save-fixtures.R

library(thetahat)
library(survival)
source("tests/testthat/helper-saved-fits.R")

set.seed(1)
d <- data.frame(x = seq(0.5, 8, length.out = 36), g = gl(3, 1, 36, c("a", "b", "c")), w = 1:2)
d$y <- (4 + as.integer(d$g)) * exp(-0.3 * d$x) + rnorm(36, sd = 0.1)
d$y2 <- 2 * exp(-0.3 * d$x) + rnorm(36, sd = 0.1)
d$count <- rpois(36, exp(2 - 0.2 * d$x))
d$success <- rbinom(36, 1, plogis(2 - 0.5 * d$x))
d$time <- rweibull(36, 2, exp(1 + 0.1 * d$x))
d$event <- rbinom(36, 1, 0.8)
d$id <- rep(1:9, each = 4)
d$y[7] <- NA
pieces <- chunks(unname(split(d, rep(1:3, each = 12))))
decay <- function(x, k) exp(-k * x)
opaque_decay <- function(x, k) vapply(x, function(value) exp(-k * value), 0)
curve <- y ~ a[g] * exp(-k * x)
rate_prior <- list(k ~ dlnorm(-1, 1))

fits <- list(
  ls = fit_ls(y ~ poly(x, 2) + g, d, subset = x > 1, na.action = na.exclude),
  ls_weighted = fit_ls(y ~ x, d, sd = ~ 0.2 + .fitted^2 / 50, counts = ~w),
  ls_collinear = suppressWarnings(fit_ls(y ~ x + I(2 * x), d)),
  ls_added = update(fit_ls(y ~ x, d[1:20, ]), add = d[21:36, ]),
  ls_robust = fit_ls(y ~ log(x), d, robust = "huber"),
  ls_ar1 = fit_ls(y ~ log(x), d, cov = ar1(~ x | g)),
  ls_matrix = fit_ls(y ~ log(x), d, cov = 0.5^abs(outer(1:36, 1:36, "-"))),
  ls_responses = fit_ls(cbind(y, y2) ~ x, d),
  ls_reverse = reverse_regression(fit_ls(y ~ x, d)),
  ls_groups = fit_ls(y ~ x, d, by = ~g),
  ls_chunks = fit_ls(y ~ x + g, pieces),
  nls = fit_nls(curve, d),
  nls_function = fit_nls(y ~ a * decay(x, k), d, weights = d$w),
  nls_callback = fit_nls(y ~ a * opaque_decay(x, k), d, start = list(a = 5, k = 0.3)),
  nls_responses = fit_nls(list(curve, y2 ~ b * exp(-k * x)), d),
  nls_robust = fit_nls(curve, d, robust = "bisquare"),
  nls_ar1 = fit_nls(curve, d, cov = ar1()),
  nls_groups = fit_nls(y ~ a * exp(-k * x), d, by = ~g),
  nls_chunks = fit_nls(curve, pieces),
  xy_line = fit_xy(y ~ x, d, sd_x = 0.1, sd = 0.5),
  xy_curve = fit_xy(y ~ a * exp(-k * x), d, sd_x = 0.05, sd = 0.3),
  ml_family = fit_ml(count ~ x + offset(log(w)), d, family = poisson()),
  ml_firth = fit_ml(success ~ x, d, family = binomial(), penalty = "firth"),
  ml_density = fit_ml(y ~ dlogis(a[g] * exp(-k * x), s), d),
  ml_censored = fit_ml(Surv(time, event) ~ dweibull(shape, scale), d, submodels = log(scale) ~ x),
  ml_ar1 = fit_ml(y ~ log(x), d, family = gaussian(), cov = ar1()),
  ml_groups = fit_ml(count ~ x, d, family = poisson(), by = ~g),
  ml_chunks = fit_ml(count ~ x, pieces, family = poisson()),
  bayes_exact = fit_bayes(y ~ x, d, method = "exact", draws = 100),
  bayes_quadrature = fit_bayes(success ~ x, d, family = binomial(), draws = 100),
  bayes_nuts = fit_bayes(curve, d, prior = rate_prior, method = "nuts", draws = 250),
  bayes_map = fit_bayes(curve, d, prior = rate_prior, method = "map", draws = 100),
  bayes_groups = fit_bayes(y ~ x, d, by = ~g, draws = 100),
  bayes_chunks = fit_bayes(y ~ x, pieces, draws = 100)
)
fits$summary <- summary(fits$ls)
fits$bootstrap <- bootstrap_fit(fits$nls, reps = 50)
fits$study <- study_estimators(fits$nls, reps = 20)

format <- fits$ls$format
saveRDS(
  list(fits = fits, results = lapply(fits, collect_saved_results)),
  sprintf("tests/testthat/fixtures/format-%d.rds", format),
  compress = "xz"
)
