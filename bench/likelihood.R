# Maximum likelihood beside its peers. With "targets" as an argument, only the first two rows are
# run.

source("bench/harness.R")
everything <- !"targets" %in% commandArgs(TRUE)
set.seed(1)

with_errors <- function(fit) c(coef(fit), sqrt(diag(vcov(fit))))

binary_data <- function(n, p) {
  x <- matrix(rnorm(n * p), n, dimnames = list(NULL, paste0("x", seq_len(p))))
  data.frame(y = rbinom(n, 1, plogis(x %*% (seq(-1, 1, length.out = p) / sqrt(p)) - 0.5)), x)
}

d <- binary_data(1e6, 10)
x <- cbind(1, as.matrix(d[-1]))
compare_speed(
  "logistic, 1e6 rows, 10 predictors", function() coef(fit_ml(y ~ ., d, binomial())),
  list(
    "fastglm::fastglm" = function() coef(fastglm::fastglm(x, d$y, binomial(), method = 2)),
    "speedglm::speedglm" = function() coef(speedglm::speedglm(y ~ ., d, family = binomial())),
    "stats::glm" = function() coef(glm(y ~ ., binomial(), d))
  ),
  target = 5
)
rm(x)
cat(
  "Memory beyond the data:", round(peak_megabytes(function() fit_ml(y ~ ., d, binomial()))),
  "MB of", round(object.size(d) / 2^20), "MB\n"
)

d <- data.frame(y = rweibull(1e6, 1.7, 40))
compare_speed("Weibull, 1e6 values", function() coef(fit_ml(y ~ dweibull(shape, scale), d)), list(
  "fitdistrplus::fitdist" = function() coef(fitdistrplus::fitdist(d$y, "weibull")),
  "survival::survreg" = function() {
    fit <- survival::survreg(survival::Surv(y) ~ 1, d)
    c(1 / fit$scale, exp(coef(fit)))
  },
  "bbmle::mle2" = function() {
    bbmle::coef(suppressWarnings(bbmle::mle2(
      y ~ dweibull(shape, scale), list(shape = 1, scale = 35), data = d
    )))
  }
), target = 30, tolerance = 1e-3)

beside_glm <- function(work, formula, d, family, ...) {
  size <- length(coef(glm(formula, family, d[seq_len(min(nrow(d), 2e4)), ])))
  compare_speed(work, function() coef(fit_ml(formula, d, family, ...))[seq_len(size)], list(
    "stats::glm" = function() coef(glm(formula, family, d))
  ), tolerance = 1e-5)
}

if (everything) {
  beside_glm("logistic, 5000 rows, 10 predictors", y ~ ., binary_data(5000, 10), binomial())
  beside_glm("logistic, 2e4 rows, 200 predictors", y ~ ., binary_data(2e4, 200), binomial())
  d <- binary_data(1e5, 3)
  beside_glm("probit, 1e5 rows", y ~ ., d, binomial("probit"))
  d$g <- factor(sample(60, nrow(d), TRUE))
  d$k <- sample(20L, nrow(d), TRUE)
  d$x2[sample(nrow(d), 1000)] <- NA
  d$count <- rnbinom(nrow(d), 2, mu = exp(0.3 * d$x1 + d$k / 10))
  d$time <- rgamma(nrow(d), 3, exp(-0.3 * d$x1))
  beside_glm("Poisson, 1e5 rows, 60 levels, NAs, integers", count ~ x1 * k + x2 + g, d, poisson())
  beside_glm("gamma, 1e5 rows", time ~ x1 + x3 + k, d, Gamma("log"))
  compare_speed("negative binomial, 1e5 rows", function() {
    coef(fit_ml(count ~ dnbinom(size, mu = mu), d, submodels = log(mu) ~ x1 + k))[-1]
  }, list("MASS::glm.nb" = function() coef(MASS::glm.nb(count ~ x1 + k, d))))

  d$seen <- runif(nrow(d)) < 0.7
  for (n in c(40, 1e5)) {
    part <- d[seq_len(n), ]
    compare_speed(
      paste("censored Weibull regression,", n, "rows"),
      function() {
        coef(fit_ml(survival::Surv(time, seen) ~ dweibull(k0, s), part, submodels = log(s) ~ x1))[
          -1
        ]
      },
      list("survival::survreg" = function() {
        coef(survival::survreg(survival::Surv(time, seen) ~ x1, part))
      })
    )
    compare_speed(
      paste("gamma distribution,", n, "values"), function() coef(fit_ml(time ~ dgamma(), part)),
      list(
        "MASS::fitdistr" = function() coef(suppressWarnings(MASS::fitdistr(part$time, "gamma")))
      ),
      tolerance = 1e-2
    )
  }
}
