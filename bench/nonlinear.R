# Nonlinear least squares beside its peers. Arguments pick rows: large, search, memory.

source(file.path("bench", "harness.R"))
is_requested <- function(row) !length(commandArgs(TRUE)) || row %in% commandArgs(TRUE)
set.seed(1)

with_errors <- function(fit) c(stats::coef(fit), sqrt(diag(stats::vcov(fit))))

compare_curve <- function(work, formula, data, start, target, slow_peers = TRUE) {
  peers <- list(
    `minpack.lm::nlsLM` = function() with_errors(minpack.lm::nlsLM(formula, data, start)),
    `stats::nls` = function() with_errors(stats::nls(formula, data, start)),
    `gslnls::gsl_nls` = function() with_errors(gslnls::gsl_nls(formula, data, start))
  )
  ours <- function() with_errors(fit_nls(formula, data, start))
  compare_speed(work, ours, peers[c(TRUE, slow_peers, slow_peers)], target, tolerance = 1e-5)
}

if (is_requested("large") || is_requested("memory")) {
  peaks <- y ~ b1 * exp(-b2 * x) + b3 * exp(-(x - b4)^2 / b5^2) + b6 * exp(-(x - b7)^2 / b8^2)
  truth <- c(b1 = 98.8, b2 = 0.0105, b3 = 100.5, b4 = 67.5, b5 = 23.1, b6 = 72, b7 = 179, b8 = 18.4)
  start <- c(b1 = 97, b2 = 0.009, b3 = 100, b4 = 65, b5 = 20, b6 = 70, b7 = 178, b8 = 16.5)
  large <- data.frame(x = seq(1, 250, length.out = 1e6))
  large$y <- eval(peaks[[3L]], c(as.list(truth), large)) + stats::rnorm(1e6, sd = 2.5)
}
if (is_requested("memory")) {
  cat(
    "Memory beyond 16 MB of data:", round(peak_megabytes(function() fit_nls(peaks, large)), 1),
    "MB\n"
  )
}
if (is_requested("large")) {
  compare_curve(
    "1e6 rows, 8 parameters, same start", peaks, large, start, 20, !length(commandArgs(TRUE))
  )
  cat(
    "The same with no start:", signif(1000 * seconds_per_call(function() fit_nls(peaks, large)), 3),
    "ms\n"
  )
}

root <- file.path(Sys.getenv("THETAHAT_REFERENCE", "../shared/reference"), "nist", "nonlinear")
if (is_requested("search") && dir.exists(root) && requireNamespace("gslnls", quietly = TRUE)) {
  sets <- jsonlite::fromJSON(file.path(root, "certified.json"))
  data <- lapply(file.path(root, paste0(names(sets), ".csv")), utils::read.csv)
  solved <- list()
  time_all <- function(name, fit) {
    seconds_per_call(function() {
      solved[[name]] <<- sum(unlist(Map(function(set, d) {
        found <- tryCatch(stats::deviance(suppressWarnings(fit(set, d))), error = function(e) Inf)
        isTRUE(found <= as.numeric(set$residual_ss) * (1 + 1e-6) + 1e-24)
      }, sets, data)))
    })
  }
  ours <- time_all("ours", function(set, d) fit_nls(stats::as.formula(set$formula), d))
  peer <- time_all("peer", function(set, d) {
    unknown <- stats::setNames(as.list(rep(NA_real_, length(set$parameters))), set$parameters)
    gslnls::gsl_nls(stats::as.formula(set$formula), d, unknown)
  })
  report_ratio("NIST's 27 sets, no start", ours, c(`gslnls::gsl_nls` = peer), 10)
  cat("Certified sums reached:", solved$ours, "against", solved$peer, "\n")
}
