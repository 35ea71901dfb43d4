# Correct digits on NIST's Statistical Reference Datasets, with default settings.

source("bench/harness.R")
root <- file.path(Sys.getenv("THETAHAT_REFERENCE", "../shared/reference"), "nist")
certified <- function(kind) jsonlite::fromJSON(file.path(root, kind, "certified.json"))
data_of <- function(kind, name) utils::read.csv(file.path(root, kind, paste0(name, ".csv")))
formula_of <- function(set) stats::as.formula(set$formula, env = baseenv())

digits <- function(actual, truth) {
  truth <- as.numeric(truth)
  error <- max(abs(actual - truth) / ifelse(truth == 0, 1, abs(truth)))
  if (is.na(error)) 0 else floor(10 * min(15, -log10(error))) / 10
}

by_set <- function(kind, measure) {
  sets <- certified(kind)
  rows <- Map(function(set, name) measure(set, data_of(kind, name)), sets, names(sets))
  do.call(rbind, rows)
}

print(by_set("linear", function(set, d) {
  fit <- suppressWarnings(fit_ls(formula_of(set), d))
  c(
    estimates = digits(coef(fit), set$estimate), ceiling = set$ceiling_lre$exact_powers$estimate,
    lm = digits(coef(lm(formula_of(set), d)), set$estimate),
    errors = digits(sqrt(diag(vcov(fit))), set$sd), ceiling = set$ceiling_lre$exact_powers$sd
  )
}))

print(by_set("anova", function(set, d) {
  statistic <- anova(fit_ls(formula_of(set), d))$`F value`[1L]
  c(F = digits(statistic, set$f), ceiling = set$ceiling_lre$double_data$f)
}))

curves <- by_set("nonlinear", function(set, d) {
  from <- function(start) {
    start <- stats::setNames(as.numeric(start), set$parameters)
    fit <- fit_nls(formula_of(set), d, start = start)
    c(digits(coef(fit), set$estimate), digits(sqrt(diag(vcov(fit))), set$sd))
  }
  worse <- pmin(from(set$start1), from(set$start2))
  found <- deviance(fit_nls(formula_of(set), d))
  c(estimates = worse[1L], errors = worse[2L], rss_with_no_start = digits(found, set$residual_ss))
})
print(curves)
