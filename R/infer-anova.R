#' Analysis of variance
#'
#' With one linear fit, tests its terms. With several nested fits of any one kind, tests each
#' against the one before. The tests are F where a scale was estimated, and chi-square otherwise.
#'
#' Fits are compared only if they have the same response, rows and weights.
#'
#' A pooled fit and a fit with `by` test whether one model serves all groups. Least squares then
#' assumes one error variance. A likelihood gives each group all its parameters, the spread too.
#'
#' @param object A fit.
#' @param ... More fits, each a special case of the next or the other way round.
#' @param type For one fit. `1` tests each term after those before it. `2` tests it after all terms
#'   that do not contain it. `3` tests it after all others, with the levels of each factor counting
#'   equally whatever the contrasts. `"overall"` gives the regression, residual and total rows.
#' @param test `NULL`, `"none"`, or the name of the test that the fit gives: `"F"`, or `"Chisq"`
#'   (also `"LRT"`). Any other is an error.
#' @return A data frame of class `anova`, with R's usual columns. `Resid. Dev` is the deviance of
#'   [glm()]. Likelihoods that have none, or not the same one, show `-2*LL` instead: minus twice the
#'   log likelihood. Where the test's statistic is not the change in deviance, it is `LRT`.
#' @examples
#' fit <- fit_ls(mpg ~ factor(cyl) * factor(am), mtcars)
#' anova(fit, type = 2)
#' anova(fit, type = "overall")
#' anova(fit_ls(mpg ~ factor(cyl), mtcars), fit)
#'
#' pooled <- fit_nls(rate ~ top * conc / (half + conc), Puromycin)
#' anova(pooled, update(pooled, by = ~state))
#' @export
anova.thetahat_fit <- function(object, ..., type = 1, test = NULL) {
  fits <- list(object, ...)
  is_grouped <- vapply(fits, inherits, NA, "thetahat_groups") & length(fits) > 1L
  lapply(fits[!is_grouped], check_fit_object, "...")
  if (length(fits) > 1L) {
    if (!missing(type)) abort("bad_argument", "`type` is for the terms of one fit.")
    table <- if (any(is_grouped)) compare_with_groups(fits, is_grouped) else anova_of_fits(fits)
    return(apply_test_choice(table, test))
  }
  types <- c("1", "2", "3", "overall", "I", "II", "III")
  found <- if (length(type) == 1L) match(tolower(type), tolower(types))
  if (!isTRUE(found > 0L)) abort_argument("type", "1, 2, 3 or \"overall\"", type)
  apply_test_choice(anova_of_terms(object, types[(found - 1L) %% 4L + 1L]), test)
}

#' @export
anova.thetahat_groups <- anova.thetahat_fit

#' @export
anova.thetahat_responses <- anova.thetahat_fit

# Stops unless `test` names the test in the table. "none" removes that.
apply_test_choice <- function(table, test) {
  if (is.null(test)) {
    return(table)
  }
  own <- if ("Pr(>F)" %in% names(table)) "F" else c("Chisq", "LRT")
  if (isFALSE(test) || check_choice(test, "test", c(own, "none")) == "none") {
    table[intersect(c("F", "F value", "LRT", "Pr(>F)", "Pr(>Chi)"), names(table))] <- NULL
  }
  table
}

# The table of one fit. `type` is "1", "2", "3" or "overall".
anova_of_terms <- function(fit, type) UseMethod("anova_of_terms")

#' @export
anova_of_terms.thetahat_fit <- function(fit, type) {
  abort(
    "not_linear", "This fit has no terms to test one by one.",
    "Compare it with a simpler fit, as in `anova(simpler, fit)`, or use `test_coef()`."
  )
}

new_anova <- function(columns, rows, heading) {
  new_table(columns, "anova", heading = heading, rows = rows)
}

fit_numbers <- function(fits, field) vapply(fits, .subset2, 0, field, USE.NAMES = FALSE)

anova_of_fits <- function(fits) {
  check_comparable(fits)
  tabulate_nested_models(lapply(fits, list), describe_models(fits), function(pair, gain) {
    check_nested(pair, fits[[pair[1L]]]$deviance, gain, nests(fits[[pair[2L]]], fits[[pair[1L]]]))
  })
}

# Each of `models` is a list of independent fits, whose deviances add up. check_pair(pair, gain)
# takes the indices of a smaller and a larger model, and the decrease in deviance between them.
tabulate_nested_models <- function(models, description, check_pair) {
  sum_field <- function(field) vapply(models, function(fits) sum(fit_numbers(fits, field)), 0)
  df_residual <- sum_field("df_residual")
  squares <- !is.null(models[[1L]][[1L]]$errors)
  deviance <- sum_field("deviance")
  minus_twice <- -2 * sum_field("log_likelihood")
  fall <- function(values) c(NA, values[-length(values)]) - values
  df <- fall(df_residual)
  gain <- fall(deviance)
  members <- models[[which.min(df_residual)]]
  largest <- members[[1L]]
  reference <- if (is.finite(reference_df(largest))) min(df_residual) else Inf
  if (!squares && is.infinite(reference)) gain <- fall(minus_twice)
  for (i in seq_along(models)[-1L]) {
    check_pair(if (df[i] >= 0) i - 1:0 else i - 0:1, gain[i] * sign(df[i]))
  }
  variance <- if (length(members) > 1L) min(deviance) / reference else largest$sigma^2
  size <- replace(abs(df), df == 0, NA)
  statistic <- pmax(gain * sign(df), 0) / if (is.finite(reference)) size * variance else 1
  columns <- if (squares) {
    list(Res.Df = df_residual, RSS = deviance, Df = df, `Sum of Sq` = gain)
  } else {
    deviances <- lapply(models, function(fits) unlist(lapply(fits, get_glm_deviance)))
    keys <- vapply(models, function(fits) c(get_distribution_key(fits[[1L]]), "")[1L], "")
    are_alike <- all(lengths(deviances) > 0L) && length(unique(sub("bern", "binom", keys))) == 1L
    own <- list_deviance_columns(
      largest, if (are_alike) vapply(deviances, sum, 0), minus_twice, gain
    )
    c(list(`Resid. Df` = df_residual), own[1L], list(Df = df), own[-1L])
  }
  if (is.finite(reference)) columns$F <- statistic
  columns[[if (is.finite(reference)) "Pr(>F)" else "Pr(>Chi)"]] <- test_p_value(
    statistic, size, reference
  )
  new_anova(columns, seq_along(models), c(
    paste0("Analysis of ", if (squares) "Variance" else "Deviance", " Table\n"),
    description
  ))
}

# The columns of a sequence of likelihoods: their `deviances` or, if that is NULL, their
# `minus_twice` log likelihoods; and the changes between them, where the likelihood-ratio statistic
# is `gain`.
list_deviance_columns <- function(fit, deviances, minus_twice, gain) {
  if (is.null(deviances)) {
    return(
      setNames(list(minus_twice, gain), c("-2*LL", if (has_dispersion(fit)) "LRT" else "Deviance"))
    )
  }
  if (!has_dispersion(fit)) {
    return(list(`Resid. Dev` = deviances, Deviance = gain))
  }
  list(`Resid. Dev` = deviances, Deviance = c(NA, -diff(deviances)), LRT = gain)
}

# `pair` indexes the smaller model, which has this `deviance`, and then the larger, whose deviance
# is less by `gain`. `is_nested` is the verdict on their terms.
check_nested <- function(pair, deviance, gain, is_nested) {
  worse <- isTRUE(gain < -1e-6 * abs(deviance) - 1e-12)
  if (worse || !is_nested) {
    abort(
      "not_nested", paste0("Model ", pair[1L], " is not a special case of model ", pair[2L], "."),
      if (worse) "It has fewer parameters, and yet fits better.",
      "`compare_fits()` ranks models that are not nested."
    )
  }
}

# Stops unless the fits explain the same numbers with the same weights.
check_comparable <- function(fits) {
  refuse <- function(...) abort("not_comparable", ...)
  first <- fits[[1L]]
  for (fit in fits[-1L]) {
    check_same_rows(first, fit)
    if (!is.null(fit$errors)) check_same_error_model(first, fit)
    if (!identical(is.finite(reference_df(fit)), is.finite(reference_df(first))) ||
      !identical(is.null(fit$errors), is.null(first$errors))) {
      refuse("The fits treat their errors differently, so their deviances cannot be compared.")
    }
    labels <- c(first$response$label, fit$response$label)
    rows <- has_rows(first) && has_rows(fit)
    same <- if (rows) {
      identical(
        as.vector(without_integers(fit_response(first))),
        as.vector(without_integers(fit_response(fit)))
      )
    } else {
      identical(first$response$label, fit$response$label)
    }
    if (!same) {
      refuse(if (length(unique(labels)) == 2L) {
        paste0("The fits have different responses, ", backticked(labels), ".")
      } else {
        "The fits were made from different data."
      })
    }
    same <- if (rows) {
      are_equal(row_weights(first), row_weights(fit), 1e-12)
    } else {
      isTRUE(all.equal(first$sums$log_weights, fit$sums$log_weights))
    }
    if (!same) {
      refuse(
        "The fits have different weights, so their sums of squares cannot be compared.",
        if (uses_fitted(fit$arguments$weights) || uses_fitted(fit$arguments$sd)) {
          "Weights from `.fitted` change with the model: use `test_coef()` on the larger fit."
        }
      )
    }
  }
}

check_same_rows <- function(first, second) {
  differ <- !identical(first$rows$missing, second$rows$missing) && first$scope$n == second$scope$n
  if (first$n == second$n && !(differ && identical(first$rows$subset, second$rows$subset))) {
    return(invisible())
  }
  causes <- union(first$rows$missing_in, second$rows$missing_in)
  causes <- setdiff(causes, intersect(first$rows$missing_in, second$rows$missing_in))
  abort(
    "different_rows",
    paste0(
      "The fits use different rows: ", format_count(first$n), " and ", format_count(second$n), "."
    ),
    if (length(causes)) {
      paste0(
        backticked(causes), " is missing in some. Fit both models to the rows where it is not."
      )
    }
  )
}
