#' Which options go together
#'
#' Each estimator takes the options below. Any two of its options combine, unless the second table
#' says why not. A combination that is refused gives an error, and never drops an option.
#'
#' | Option | `fit_ls()` | `fit_nls()` | `fit_ml()` | `fit_bayes()` | `fit_xy()` |
#' | --- | --- | --- | --- | --- | --- |
#' | `robust` | yes | yes | | | |
#' | `cov` | yes | yes | normal errors | normal errors | |
#' | Weights or `sd` from `.fitted` | yes | yes | | yes | |
#' | `counts` | yes | yes | yes | yes | yes |
#' | `constraints` | | yes | a density | yes | |
#' | Several responses | yes | yes | yes | yes | |
#' | Factors after the bar: see [fixed_effects()] | yes | | a `family` | | |
#' | `by` | yes | yes | yes | yes | yes |
#' | [chunks()] | yes | yes | yes | exact, or the mode | |
#'
#' A likelihood or a posterior is made robust by a density with heavy tails, and its spread follows
#' the mean if the density says so. A linear model has one minimum, so `constraints` have nothing
#' to choose between.
#'
#' | Option | Not with | Why |
#' | --- | --- | --- |
#' | `cov` | `robust` | Whitening spreads one outlier over its neighbours |
#' | `cov` | `counts` | Repeats of a row would be perfectly correlated |
#' | `cov` | Case, residual and wild bootstraps; cross-validation | They need independent rows |
#' | A matrix `cov` | `weights`, `sd` | Its diagonal holds the variances |
#' | `cov` | Several formulas | Not implemented |
#' | `cov`, `robust` | [chunks()] | They need the order, or the median, of all residuals |
#' | `by` | [chunks()] | Not implemented |
#' | A matrix response | `by`, [chunks()] | Not implemented |
#' | Factors after the bar | `robust` | Levels with few rows would shrink the robust scale |
#' | Factors after the bar | `cov`, [chunks()], a matrix response | Not implemented |
#'
#' [bootstrap_fit()] and [study_estimators()] take any single fit to data in memory. They, and `by`,
#' run all their fits in C++ on several threads, except with a matrix `cov`, `cov` in a likelihood,
#' factors after the bar, [fit_xy()], or a function that only R can evaluate.
#'
#' @examples
#' fit_nls(
#'   uptake ~ top * conc / (half + conc), CO2,
#'   robust = "huber", weights = ~ 1 / .fitted, by = ~Plant
#' )
#' @name thetahat_combinations
NULL
