# Groups, the bootstrap and simulation beside their peers. Arguments pick rows: groups, bootstrap,
# study.

source(file.path("bench", "harness.R"))
is_requested <- function(row) !length(commandArgs(TRUE)) || row %in% commandArgs(TRUE)
set.seed(1)

curve <- y ~ top * x / (half + x)
start <- c(top = 80, half = 2)

if (is_requested("groups")) {
  many <- expand.grid(x = 10^seq(-1, 1.5, length.out = 30), well = 1:10000)
  halves <- stats::runif(10000, 1, 4)[many$well]
  many$y <- 100 * many$x / (halves + many$x) + stats::rnorm(nrow(many), sd = 3)
  pieces <- split(many, many$well)
  compare_speed(
    "10,000 curves of 30 rows, same start",
    function() coef(fit_nls(curve, many, start, by = ~well)),
    list(`minpack.lm::nlsLM` = function() {
      t(vapply(pieces, function(piece) coef(minpack.lm::nlsLM(curve, piece, start)), start))
    }),
    30, tolerance = 1e-5
  )
  hill <- y ~ low + span / (1 + (half / x)^h)
  for (formula in c(curve, hill)) {
    seconds <- system.time(fit_nls(formula, many, by = ~well))[["elapsed"]]
    cat("With no start,", deparse(formula), "takes", 1000 * seconds, "ms\n")
  }
}

one <- data.frame(
  x = 10^seq(-1, 1.5, length.out = 100), z = stats::rnorm(100), u = stats::rnorm(100)
)
one$y <- 100 * one$x / (2.5 + one$x) + stats::rnorm(100, sd = 3)
one$hit <- stats::rbinom(100, 1, stats::plogis(one$z - one$u / 2))
saturation <- fit_nls(curve, one)
logistic <- fit_ml(hit ~ z + u, one, family = binomial())
refit_curve <- function(d) coef(minpack.lm::nlsLM(curve, d, coef(saturation)))
refit_logistic <- function(d) coef(stats::glm(hit ~ z + u, binomial(), d, start = coef(logistic)))

# The answers are standard deviations of 2000 replicates, so they agree to a few percent.
compare_spread <- function(work, ours, peer, name) {
  peers <- stats::setNames(list(function() apply(peer(), 2L, stats::sd)), name)
  compare_speed(
    work, function() ours()$std.error[1:2], lapply(peers, function(f) function() f()[1:2]), 30, 0.1
  )
}

if (is_requested("bootstrap")) {
  for (case in list(
    list("curve", saturation, refit_curve), list("logistic model", logistic, refit_logistic)
  )) {
    compare_spread(
      paste("2000 resamples of a 100-row", case[[1L]]),
      function() as.data.frame(bootstrap_fit(case[[2L]], 2000)),
      function() {
        boot::boot(
          one, function(d, i) case[[3L]](d[i, ]), 2000, parallel = "multicore", ncpus = 2L
        )$t
      },
      "boot::boot"
    )
  }
}

# The peer is the loop that a simulation framework would run, without the framework's own costs.
if (is_requested("study")) {
  simulate_loop <- function(fit, response, refit) {
    function() {
      draws <- stats::simulate(fit, 2000)
      do.call(
        rbind,
        parallel::mclapply(draws, function(y) refit(replace(one, response, y)), mc.cores = 2L)
      )
    }
  }
  started <- list(same_start = estimator(fit_nls, start = coef(saturation)))
  compare_spread(
    "2000 simulated refits of the curve",
    function() as.data.frame(study_estimators(saturation, reps = 2000, estimators = started)),
    simulate_loop(saturation, "y", refit_curve), "minpack.lm::nlsLM"
  )
  compare_spread(
    "2000 simulated refits of the logistic model",
    function() as.data.frame(study_estimators(logistic, reps = 2000)),
    simulate_loop(logistic, "hit", refit_logistic), "stats::glm"
  )
}
