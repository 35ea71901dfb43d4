# Factors with many levels, beside fixest. Arguments pick rows: squares, poisson, crossed, indexed.

source(file.path("bench", "harness.R"))
is_requested <- function(row) !length(commandArgs(TRUE)) || row %in% commandArgs(TRUE)
if (requireNamespace("fixest", quietly = TRUE)) fixest::setFixest_nthreads(2L)
set.seed(1)

with_errors <- function(fit) c(stats::coef(fit), sqrt(diag(stats::vcov(fit))))

n <- 1e6
d <- data.frame(matrix(stats::rnorm(n * 10), n))
d$worker <- rep(seq_len(n / 10), each = 10)
d$year <- rep_len(1:10, n)
d$random_firm <- sample(4347, n, TRUE)
d$cyclic_firm <- rep_len(1:4347, n)
predictor <- (d$X1 - d$X2 + stats::rnorm(n / 10)[d$worker] + sin(d$year)) / 3
d$y <- predictor + cos(d$random_firm) + cos(d$cyclic_firm) + stats::rnorm(n)
d$count <- stats::rpois(n, exp(1.5 + predictor))
write_formula <- function(response, factors) {
  stats::as.formula(paste(response, "~", paste0("X", 1:10, collapse = " + "), "|", factors))
}

# fixest stops its iteration at six digits, and its degrees of freedom are approximate.
compare_squares <- function(work, formula, data, target) {
  compare_speed(
    work, function() with_errors(fit_ls(formula, data)),
    list(`fixest::feols` = function() {
      with_errors(fixest::feols(formula, data, vcov = "iid", notes = FALSE))
    }),
    target, 1e-3
  )
}

if (is_requested("squares")) {
  compare_squares("1e6 rows, 1e5 workers, 10 years", write_formula("y", "worker + year"), d, 4)
  compare_squares(
    "  and 4347 firms at random", write_formula("y", "worker + year + random_firm"), d, 2
  )
  compare_squares(
    "  and 4347 firms in a cycle", write_formula("y", "worker + year + cyclic_firm"), d, 30
  )
}

if (is_requested("poisson")) {
  formula <- write_formula("count", "worker + year")
  compare_speed(
    "Poisson, 1e5 workers, 10 years", function() with_errors(fit_ml(formula, d, stats::poisson())),
    list(`fixest::fepois` = function() {
      with_errors(fixest::fepois(formula, d, vcov = "iid", notes = FALSE))
    }),
    4, 1e-2
  )
}

if (is_requested("crossed") && requireNamespace("lme4", quietly = TRUE)) {
  compare_squares("InstEval, students and lecturers", y ~ service | s + d, lme4::InstEval, 1)
}

if (is_requested("indexed")) {
  for (count in c(200, 2000, 2e4, 1e5)) {
    decay <- data.frame(g = rep(seq_len(count), each = 10), x = rep(0:9 / 3, count))
    decay$y <- stats::runif(count, 2, 6)[decay$g] * exp(-0.6 * decay$x) +
      stats::rnorm(10 * count, 0, 0.2)
    fit_decay <- function() fit_ml(y ~ dnorm(a[g] * exp(-k * x), s), decay)
    fit <- fit_decay()
    cat(sprintf(
      "%6d levels of a[g]: summary %7.1f ms, interval %7.1f ms, checks %7.1f ms, %4.0f MB\n",
      count,
      1000 * seconds_per_call(function() summary(fit_decay())),
      1000 * seconds_per_call(function() stats::confint(fit, "k")),
      1000 * seconds_per_call(function() check_fit(fit)), peak_megabytes(fit_decay)
    ))
  }
}
