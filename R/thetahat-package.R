#' @section Fit a model:
#' | The model | Function |
#' | --- | --- |
#' | A linear formula, as for `lm()` | [fit_ls()] |
#' | A curve, as for `nls()` | [fit_nls()] |
#' | A line or a curve with errors in x too | [fit_xy()] |
#' | A family as for `glm()`, a density, or lifetimes | [fit_ml()], [distributions] |
#' | Any of those but `fit_xy()`, with priors | [fit_bayes()] |
#'
#' They share their arguments: `sd` for known error bars, `weights` for relative ones, `counts` for
#' repeated rows, [`cov`][ar1] for correlated errors, [`robust`][thetahat_robust] against outliers,
#' and [`by`][thetahat_groups] for one fit to each group. [chunks()] stands for data too large for
#' memory, and [fit_control()] sets threads and tolerances. [thetahat_combinations] says which
#' options go together. Factors with many levels go after `|`: see [fixed_effects()].
#'
#' @section Ask a question:
#' | Question | Function |
#' | --- | --- |
#' | How precise are the estimates? | [summary.thetahat_fit()], [confint.thetahat_fit()] |
#' | And with unequal or clustered errors? | [vcov.thetahat_fit()] |
#' | What do they predict? | [predict.thetahat_fit()], [predict.thetahat_ml()] |
#' | Do coefficients equal given values? | [test_coef()] |
#' | What is a function of them? | [derive()] |
#' | Which terms matter? | [anova.thetahat_fit()], [select_terms()], [select_degree()] |
#' | Which model is best? | [compare_fits()], [cross_validate()] |
#' | Is anything wrong? | [check_fit()], [plot.thetahat_fit()], [thetahat_influence] |
#' | Are there other minima? | [optima()], [profile.thetahat_fit()] |
#' | What x gave this reading? | [invert()] |
#' | What x goes with this y? | [reverse_regression()] |
#' | What does the posterior say? | [summary.thetahat_bayes()], [coef.thetahat_bayes()] |
#' | What is the evidence for a model? | [marginal_likelihood()] |
#' | How good is the estimator? | [bootstrap_fit()], [study_estimators()], [bias_variance()] |
#' | What does a saved fit hold? | [saved_fits] |
#' | Does my usual tool work? | [thetahat_fit], [like_lm], [other_packages] |
#'
#' `vignette("thetahat")` is a first tour, and `vignette(package = "thetahat")` lists the others.
#'
#' @section Errors and warnings:
#' Each has the class `thetahat_error` or `thetahat_warning`, and one for its cause, such as
#' `thetahat_extrapolation`. So one kind can be caught by [tryCatch()], or silenced by
#' `suppressWarnings(classes = )`.
#'
#' @examples
#' curve <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
#' confint(curve)
#' derive(curve, c(gain = ~ top[treated] / top[untreated]))
#' check_fit(curve)
#' @import stats
#' @importFrom Rcpp sourceCpp
#' @useDynLib thetahat, .registration = TRUE
"_PACKAGE"
