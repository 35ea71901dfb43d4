# Functions of a fit's distribution on rows: the engine's own, or the user's through R.

# Gives a bound part a further column with `values` on its rows, and returns it with that column's
# code as `added`.
add_column <- function(bound, values) {
  index <- bound$parts[[1L]]$index
  column <- if (is.null(index) || length(values) %in% c(1L, bound$n)) {
    rep_len(values, bound$n)
  } else {
    replace(numeric(bound$n), index, values)
  }
  bound$columns <- c(bound$columns, list(column))
  bound$added <- code_symbol("c", length(bound$columns))
  bound
}

# The `value` and perhaps the `se` of a type of prediction (or "log_cdf" or "log_survival"), at the
# points or probabilities `at`. The rows are those used, or all those of `scope`, which may have
# `weights`.
distribution_values <- function(
  fit, type, scope = NULL, at = NULL, se = FALSE, vcov = NULL, weights = NULL
) {
  model <- .subset2(fit, "model")
  part <- model$parts[[part_number(fit)]]
  likelihood <- part$likelihood
  codes <- part$expressions
  code <- plain_prediction_code(fit, type, codes)
  distribution <- if (is.null(code)) needs_distribution(fit, paste0("The ", sub("log_", "", type)))
  is_own <- is.null(code) && is.null(distribution$key)
  if (is.null(code) && type != "mean" && is.null(at) && !is.null(scope)) {
    abort("bad_argument", paste0("With `newdata`, `type = \"", type, "\"` needs the points `at`."))
  }
  if (identical(likelihood$weighting, "trials") && !is.null(weights)) {
    codes$argument1 <- 1
  }
  bound <- if (is.null(scope)) {
    bind_own_rows(fit, FALSE)
  } else {
    needed <- if (is_own) {
      model$context$code
    } else if (is.null(code)) {
      argument_codes(distribution, codes)
    } else {
      list(code)
    }
    bind_model_rows(model, fit$scope, needed, new = scope)
  }
  if (is.null(scope)) {
    codes <- bound$parts[[1L]]$expressions
  }
  if (!is.null(weights)) {
    bound <- add_column(bound, weights)
    codes <- apply_weights(likelihood, c(codes, weights = bound$added))
  }
  if (!is.null(at)) {
    bound <- add_column(bound, at)
  }
  point <- if (is.null(at)) codes$response else bound$added
  if (is_own) {
    fit$coefficients[] <- finite_coefficients(fit)
    result <- own_values(
      fit, type, bound, scope %||% fit$scope, if (type != "mean") code_values(fit, bound, point),
      se, vcov
    )
  } else {
    code <- code %||% value_code(type, distribution, point, argument_codes(distribution, codes))
    bound$parts[[1L]]$expressions <- list(value = code)
    result <- evaluate_with_errors(fit, bound, "value", se, vcov, finite_coefficients(fit))
  }
  if (!is.null(scope)) {
    checked <- if (is_own) needed else list(code)
    result <- drop_non_estimable(result, fit, bound, checked, finite_coefficients(fit))
  }
  spread_each(result, bound$parts[[1L]]$index, scope)
}

value_code <- function(type, distribution, point, arguments) {
  of <- function(what, ...) distribution_code(what, distribution$key, c(..., arguments))
  # A count that has not yet occurred is at least `point`.
  before <- if (distribution$values == "whole") call("-", point, 1) else point
  switch(type,
    quantile = of("quantile", point, call("-", 1, point)),
    survival = call("exp", of("log_survival", point)),
    cdf = call("exp", of("log_cdf", point)),
    density = call("exp", of("log_density", point)),
    hazard = call("exp", call("-", of("log_density", point), of("log_survival", before))),
    of(type, point)
  )
}

# Evaluates `call`, made by own_call(), on the one part of `bound`, with `.at` for its first
# argument.
evaluate_own <- function(fit, call, bound, scope, at, theta = finite_coefficients(fit)) {
  model <- fit$model
  index <- bound$parts[[1L]]$index
  input_rows <- lapply(model$external_needs[find_cross_row_terms(model)], `[[`, "rows")
  if (!is.null(scope$new) || any(lengths(input_rows) != fit$rows$n)) {
    check_rows_separable(fit, "its distribution cannot be evaluated on these rows")
  }
  values <- slot_values(model, bound, index, theta, seq_along(model$slots))
  env <- evaluation_environment(model, scope, index, values)
  list2env(as.list(fit_likelihood(fit)$distribution$functions), env)
  env$.at <- at
  eval(name_indexed(spell_out_flags(call), vapply(model$slots, `[[`, "", "name")), env)
}

own_values <- function(fit, type, bound, scope, at, se, vcov) {
  distribution <- fit_likelihood(fit)$distribution
  log_tail <- function(what) own_log_tail(distribution, what, quote(.at))
  call <- switch(
    type,
    mean = abort(
      "no_mean",
      paste0("The mean of ", distribution$title, " is not known."),
      "Predict a parameter or a quantile instead, and use quantile residuals."
    ),
    quantile = own_call(distribution, "q", quote(.at)),
    survival = call("exp", log_tail("log_survival")),
    cdf = call("exp", log_tail("log_cdf")),
    density = call("exp", own_log_density(distribution, quote(.at))),
    hazard = call(
      "exp", call("-", own_log_density(distribution, quote(.at)), log_tail("log_survival"))
    ),
    log_tail(type)
  )
  theta <- unname(fit$coefficients)
  value <- function(theta) evaluate_own(fit, call, bound, scope, at, theta)
  result <- list(value = value(theta))
  if (se) {
    # Central differences of a thousandth of a standard error.
    root <- covariance_root(fit, seq_along(theta), vcov)
    root[is.na(root)] <- 0
    squares <- lapply(seq_len(ncol(root)), function(k) {
      (500 * (value(theta + root[, k] / 1000) - value(theta - root[, k] / 1000)))^2
    })
    result$se <- sqrt(Reduce(`+`, squares))
  }
  result
}

draw_own <- function(fit, bound) {
  distribution <- fit_likelihood(fit)$distribution
  n <- fit$rows$n
  codes <- bound$parts[[1L]]$expressions
  if (!is_truncated(codes)) {
    return(evaluate_own(fit, own_call(distribution, "r", quote(.at)), bound, fit$scope, n))
  }
  cdf <- function(code) distribution_values(fit, "cdf", at = code_values(fit, bound, code))$value
  p <- runif(n, cdf(codes$truncate_lower %||% -Inf), cdf(codes$truncate_upper %||% Inf))
  distribution_values(fit, "quantile", at = p)$value
}
