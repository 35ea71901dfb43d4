#' Drop or add one term at a time
#'
#' Tests each term that could be dropped from, or added to, a fit with a linear formula. The test is
#' F where a scale is estimated, and chi-square otherwise. All models use the same rows.
#'
#' Least squares drops a term's columns, as for [lm()]. A likelihood drops it from the formula. The
#' two differ where R then codes another factor in full, as in `y ~ 0 + f + g`.
#'
#' As in [drop1()], the AIC of a least-squares fit leaves out a constant. `extractAIC()` gives the
#' same number, so [step()] and `MASS::stepAIC()` work too, though [select_terms()] is far faster.
#'
#' @param object,fit A fit by [fit_ls()], or by [fit_ml()] with a `family`. `drop1()` also takes a
#'   fit with `submodels`, whose terms are named as in `log_mu.group`.
#' @param scope Formula or character vector: the terms to try. For `drop1()`, the default is all
#'   that no other term contains. `add1()` tries those of a formula whose own parts are in the fit.
#' @param k Number: the penalty for each parameter in the AIC.
#' @param scale Number: a known error variance, which makes the AIC of a least-squares fit Mallows's
#'   Cp. Zero means that it is estimated.
#' @inheritParams vcov.thetahat_fit
#' @inheritParams anova.thetahat_fit
#' @param trace Not used: [step()] passes it.
#' @param ... Not used.
#' @return A data frame of class `anova`, with R's usual columns.
#' @examples
#' fit <- fit_ls(mpg ~ wt + qsec + drat, mtcars)
#' drop1(fit)
#' add1(fit, ~ . + hp + wt:qsec)
#' @export
drop1.thetahat_fit <- function(object, scope = NULL, k = 2, test = NULL, scale = 0, trace = FALSE,
                               ...) {
  check_dots_empty(...)
  check_fit_object(object, "object")
  if (is.null(get_design(object)) && object$fitter %in% c("fit_nls", "fit_ml")) {
    return(apply_test_choice(drop_submodel_terms(object, scope, k, scale), test))
  }
  scorer <- term_scorer(object)
  tried <- if (is.null(scope)) {
    which(lengths(containing_terms(get_design(object))) == 0L)
  } else {
    match_terms(object, scope, "scope")
  }
  kept <- rep(TRUE, length(term_labels(object)))
  apply_test_choice(single_term_table(object, scorer, kept, tried, k, scale, "deletions"), test)
}

#' @rdname drop1.thetahat_fit
#' @export
add1.thetahat_fit <- function(object, scope, k = 2, test = NULL, scale = 0, data = NULL,
                              trace = FALSE, ...) {
  check_dots_empty(...)
  if (is.null(check_fit_object(object, "object")$design)) abort_no_terms(object)
  object <- attach_data(object, data)
  if (missing(scope)) abort("bad_argument", "Give the terms to try as `scope`, such as `~ . + z`.")
  full <- widen_fit(object, scope)
  kept <- term_keys(terms(full)) %in% term_keys(terms(object))
  waiting <- if (!is.character(scope)) unlist(containing_terms(full$design)[!kept])
  tried <- setdiff(which(!kept), waiting)
  if (!length(tried)) abort("bad_argument", "`scope` has no term that the fit lacks.")
  table <- single_term_table(full, term_scorer(full), kept, tried, k, scale, "additions")
  apply_test_choice(table, test)
}

#' @rdname drop1.thetahat_fit
#' @export
extractAIC.thetahat_fit <- function(fit, scale = 0, k = 2, ...) {
  if (is.na(fit$log_likelihood)) {
    abort(
      "not_supported", "This fit has no likelihood, and so no AIC.",
      "`select_terms()` chooses terms by tests."
    )
  }
  c(fit$n - fit$df_residual, customary_aic(fit, fit_score(fit), k, scale))
}

customary_aic <- function(full, scores, k, scale) {
  scores <- cbind(scores)
  if (!is_number(scale) || scale < 0) abort_argument("scale", "a variance, or 0", scale)
  if (scale > 0) {
    if (is.null(full$errors)) abort("bad_argument", "`scale` is for least squares.")
    return(unname(scores["deviance", ] / scale - full$n + k * scores["rank", ]))
  }
  if (is.null(full$errors) || full$errors == "known") {
    return(unname(information_criterion(full, scores, k)))
  }
  unname(full$n * log(scores["deviance", ] / full$n) + k * scores["rank", ])
}

# Each term of a submodel is dropped by holding its coefficients at 0.
drop_submodel_terms <- function(fit, scope, k, scale) {
  slots <- Filter(function(slot) slot$kind == "linear", fit$model$slots)
  terms <- do.call(c, lapply(slots, slot_terms, "2"))
  if (!length(terms)) abort_no_terms()
  unknown <- if (is.character(scope)) setdiff(scope, names(terms)) else scope
  if (length(unknown)) abort_argument("scope", paste("among", backticked(names(terms))), unknown)
  terms <- if (is.null(scope)) Filter(function(term) !length(term$absent), terms) else terms[scope]
  optimum <- restricted_optimum(fit, "if_needed")
  now <- fit_score(fit)
  is_free <- fit$states == "estimated"
  others <- vapply(terms, function(term) {
    held <- term$own[!is_fixed(fit)[term$own]]
    found <- optimum(held, replace(fit$coefficients, held, 0))
    loss <- found$deviance - fit$deviance
    misfit <- if (is.finite(reference_df(fit))) fit$n * log1p(loss / fit$deviance) else loss
    now + c((found$rank %||% (now[["rank"]] - sum(is_free[held]))) - now[["rank"]], loss, misfit)
  }, now)
  tabulate_single_terms(
    fit, now, others, names(terms), formula_text(fit$formula), k, scale, "deletions"
  )
}

single_term_table <- function(full, scorer, kept, tried, k, scale, what) {
  now <- scorer$score(kept)
  others <- if (length(tried)) scorer$try(kept, tried) else cbind(now)[, 0L]
  model <- format_formula(formula_of_terms(full, kept))
  tabulate_single_terms(full, now, others, term_labels(full)[tried], model, k, scale, what)
}

# `now` is the score of the `model`, and `others` has a column for each of `terms`.
tabulate_single_terms <- function(full, now, others, terms, model, k, scale, what) {
  tests <- lapply(nested_tests(full, now, others), function(values) c(NA, unname(values)))
  scores <- cbind(now, others)
  deviance <- unname(scores["deviance", ])
  columns <- if (is.null(full$errors)) {
    setNames(list(tests$df, deviance), c("Df", get_deviance_heading(full)))
  } else {
    list(Df = tests$df, `Sum of Sq` = c(NA, abs(deviance[-1L] - deviance[1L])), RSS = deviance)
  }
  if (!is.na(full$log_likelihood)) {
    columns$AIC <- customary_aic(full, scores, check_positive(k, "k"), scale)
  }
  labels <- if (is.finite(reference_df(full))) c("F value", "Pr(>F)") else c("LRT", "Pr(>Chi)")
  columns[labels] <- tests[c("statistic", "p")]
  new_anova(columns, c("<none>", terms), c(paste("Single term", what), "\nModel:", model))
}
