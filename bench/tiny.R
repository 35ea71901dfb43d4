# Tiny fits beside their peers, with another formula on each call.
# Usage: Rscript bench/tiny.R

source("bench/harness.R")
set.seed(1)

# Copies of one column under many names give many formulas with one answer.
columns <- paste0("x", 1:200)
d <- data.frame(x = seq(0.2, 6, length.out = 50), z = stats::rnorm(50))
d[columns] <- d$x
d$y <- 5 * exp(-0.5 * d$x) + stats::rnorm(50, sd = 0.1)
d$event <- stats::rbinom(50, 1, stats::plogis(d$z))

# A function that gives the estimates and errors of fit(formula, data), for each formula in turn.
cycle_formulas <- function(template, fit) {
  formulas <- lapply(columns, function(name) {
    stats::as.formula(do.call(substitute, list(template, list(x = as.name(name)))))
  })
  frames <- lapply(columns, function(name) d[c(name, "z", "y", "event")])
  index <- 0L
  function() {
    index <<- index %% length(formulas) + 1L
    result <- fit(formulas[[index]], frames[[index]])
    c(stats::coef(result), sqrt(diag(stats::vcov(result))))
  }
}

compare_tiny <- function(work, template, ours, peers) {
  compare_speed(
    work, cycle_formulas(template, ours), lapply(peers, cycle_formulas, template = template), 1,
    1e-3
  )
}

start <- c(a = 4, k = 0.3)
compare_tiny("linear, 50 rows", y ~ x + z, fit_ls, list(`stats::lm` = stats::lm))
compare_tiny(
  "curve, 50 rows, same start", y ~ a * exp(-k * x), function(f, d) fit_nls(f, d, start),
  list(`minpack.lm::nlsLM` = function(f, d) minpack.lm::nlsLM(f, d, start))
)
compare_tiny(
  "logistic, 50 rows", event ~ x + z, function(f, d) fit_ml(f, d, stats::binomial()),
  list(`stats::glm` = function(f, d) stats::glm(f, stats::binomial(), d))
)
