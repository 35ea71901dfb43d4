# Linear least squares beside its peers. Arguments, if any, are the numbers of the parts to run.

source("bench/harness.R")
if (requireNamespace("fixest", quietly = TRUE)) fixest::setFixest_nthreads(2L)
parts <- as.integer(commandArgs(trailingOnly = TRUE))
is_requested <- function(part) !length(parts) || part %in% parts

simulate_rows <- function(n, p) {
  set.seed(1)
  d <- list2DF(stats::setNames(replicate(p, rnorm(n), simplify = FALSE), paste0("x", seq_len(p))))
  d$y <- Reduce(`+`, d) / sqrt(p) + rnorm(n)
  d
}

# Estimates and standard errors, through each package's own interface.
ours <- function(formula, d, ...) function() coef(summary(fit_ls(formula, d, ...)))[, 1:2]
peers <- function(formula, d) {
  list(
    `stats::lm` = function() coef(summary(lm(formula, d)))[, 1:2],
    `fixest::feols` = function() {
      fit <- fixest::feols(formula, d, vcov = "iid", notes = FALSE)
      cbind(coef(fit), fixest::se(fit))
    },
    `speedglm::speedlm` = function() {
      fit <- speedglm::speedlm(formula, d)
      cbind(coef(fit), sqrt(diag(vcov(fit))))
    }
  )
}

plain_columns <- function(n, p, target, matrix_target) {
  d <- simulate_rows(n, p)
  formula <- reformulate(setdiff(names(d), "y"), "y")
  work <- sprintf("%g rows, %d predictors", n, p)
  compare_speed(work, ours(formula, d), peers(formula, d), target)
  x <- cbind(1, as.matrix(d[seq_len(p)]))
  compare_speed(
    "  the peer given a matrix, coefficients only", function() coef(fit_ls(formula, d)),
    list(`collapse::flm` = function() collapse::flm(d$y, x, method = "chol")), matrix_target
  )
}

if (is_requested(1)) plain_columns(1e6, 20, 12, 2)
if (is_requested(2)) plain_columns(1e7, 3, 12, 2)
if (is_requested(3)) plain_columns(1e5, 200, 5, 1.5)

if (is_requested(4)) {
  d <- simulate_rows(1e6, 5)
  d$g <- factor(sample(100, 1e6, replace = TRUE))
  slopes <- ours(y ~ x1 + x2 + x3 + x4 + x5 + g, d)
  compare_speed(
    "1e+06 rows, 5 predictors, 100 levels", function() slopes()[2:6, ],
    peers(y ~ x1 + x2 + x3 + x4 + x5 | g, d)["fixest::feols"], 2
  )

  d <- simulate_rows(1e7, 3)
  extra <- peak_megabytes(function() fit_ls(y ~ ., d))
  size <- as.numeric(utils::object.size(d)) / 2^20
  cat(sprintf("Memory at 1e+07 rows: %.1f MB beyond %.0f MB of data (target 10%%)\n", extra, size))
}

if (is_requested(5)) {
  n <- 3e5
  d <- simulate_rows(n, 5)
  d$text <- sample(month.name, n, replace = TRUE)
  d$count <- rpois(n, 20)
  d$gaps <- replace(d$x5, sample(n, n / 20), NA)
  shapes <- list(
    "text and an interaction" = y ~ x1 * text + x2,
    "integers and transformations" = y ~ count + log(count) + x1 + I(x1^2) + I(x1^3),
    "missing values" = y ~ x1 + x2 + x3 + x4 + gaps,
    "a spline" = y ~ splines::ns(x1, 5) + x2
  )
  for (name in names(shapes)) {
    formula <- shapes[[name]]
    compare_speed(paste("3e+05 rows,", name), ours(formula, d), peers(formula, d)["stats::lm"])
  }
}
