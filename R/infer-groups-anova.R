# The test of one pooled fit against a fit for each group.

compare_with_groups <- function(fits, is_grouped) {
  if (length(fits) != 2L || all(is_grouped)) {
    abort("bad_argument", "A fit with `by` is compared with one pooled fit: `anova(pooled, fits)`.")
  }
  pooled <- fits[[which(!is_grouped)]]
  groups <- fits[[which(is_grouped)]]
  if (!all(groups$estimates$usable)) {
    abort(
      "not_comparable",
      paste0("There is no full fit for ", backticked(groups$labels[!groups$estimates$usable]), "."),
      "Leave those groups out of both fits with `subset`."
    )
  }
  members <- unname(as.list(groups))
  check_pooled_observations(pooled, members)
  models <- list(list(pooled), members)[is_grouped + 1L]
  labels <- vapply(models, function(fits) formula_text(fits[[1L]]$formula), "")
  labels[is_grouped] <- paste0(labels[is_grouped], ", by ", enumerate(names(groups$by)))
  description <- paste0("Model ", 1:2, ": ", labels, collapse = "\n")
  tabulate_nested_models(models, description, function(pair, gain) {
    is_nested <- is_grouped[pair[2L]] && all(vapply(members, contains_pooled_terms, NA, pooled))
    check_nested(pair, pooled$deviance, gain, is_nested)
  })
}

# Stops unless the `members` together have the responses and the weights of the `pooled` fit.
check_pooled_observations <- function(pooled, members) {
  refuse <- function(...) abort("not_comparable", ...)
  first <- members[[1L]]
  if (!identical(class(pooled), class(first)) || !identical(pooled$errors, first$errors) ||
    !identical(is.finite(reference_df(pooled)), is.finite(reference_df(first)))) {
    refuse("The fits treat their errors differently, so their deviances cannot be compared.")
  }
  if (!has_rows(pooled) || inherits(pooled, "thetahat_bayes")) {
    refuse("Groups can be compared only with a fit to data in memory, and not with a posterior.")
  }
  if (!is.null(pooled$errors)) lapply(members, check_same_error_model, pooled)
  count <- sum(fit_numbers(members, "n"))
  if (count != pooled$n) {
    abort("different_rows", paste0(
      "The fits use different rows: ", format_count(pooled$n), " and ", format_count(count), "."
    ))
  }
  have_same <- function(get_values) {
    sort_values <- function(fits) sort(as.double(unlist(lapply(fits, get_values))))
    are_equal(sort_values(list(pooled)), sort_values(members), 1e-12)
  }
  if (!have_same(function(fit) unclass(fit_response(fit)))) {
    refuse("The fits have different responses, or were made from different data.")
  }
  if (!have_same(row_weights)) {
    refuse("The fits have different weights, so their sums of squares cannot be compared.")
  }
}

# A term that learns from the rows, such as a spline, spans other functions in each group.
contains_pooled_terms <- function(member, pooled) {
  labels <- vapply(list_learnt_terms(pooled), `[[`, "", "label")
  if (!all(startsWith(labels, "poly(") & isTRUE(member$design$layout$intercept))) {
    return(FALSE)
  }
  if (is.null(pooled$design) || is.null(member$design)) {
    return(TRUE)
  }
  list_offsets <- function(fit) vapply(fit$design$offsets, `[[`, "", "label")
  all(term_keys(terms(pooled)) %in% term_keys(terms(member))) &&
    pooled$design$layout$intercept <= member$design$layout$intercept &&
    setequal(list_offsets(pooled), list_offsets(member))
}
