#' Cross-validate a fit
#'
#' Leaves each fold of rows out in turn, fits the model to the others, and predicts the fold.
#' `set.seed()` fixes the folds, so use the same seed to compare two models.
#'
#' Leaving out one row at a time needs no refitting for a linear fit: its errors follow from the
#' leverages. Terms such as `poly()` and `ns()` keep the basis that they had in the fit. With
#' `weights` or `sd`, the mean squared error is weighted, with weights that average 1. A posterior
#' predicts from its mean.
#'
#' @param fit A fit made by thetahat.
#' @param folds Whole number of random folds; `"loo"`, for one row at a time; or a one-sided formula
#'   or a vector over the rows of the data, whose values are the folds.
#' @param group One-sided formula or vector: rows of one group stay in one fold. With no more groups
#'   than `folds`, each group is a fold.
#' @param x A result of `cross_validate()`.
#' @param digits Whole number: significant digits.
#' @param row.names,optional,... Not used.
#' @return A list of class `thetahat_cross_validation`: `mse`, its `std.error` from the spread
#'   between folds, `rmse`, the `training_mse`, the number of `folds`, and how many rows `failed` to
#'   get a prediction. For a likelihood, `log_loss` is the mean of minus the log density of the rows
#'   left out. `as.data.frame()` gives each `row` with its `fold`, and its `observed`, `predicted`
#'   and `residual` values.
#' @examples
#' cross_validate(fit_ls(mpg ~ wt + hp, mtcars), "loo")
#'
#' fit <- fit_nls(uptake ~ top * (1 - exp(-k * conc)), CO2)
#' cross_validate(fit, group = ~Plant, folds = 12)
#' @export
cross_validate <- function(fit, folds = 10L, group = NULL) {
  own <- unclass(check_fit_object(fit))
  fit_scope(own)
  check_independent(own)
  check_rows_separable(own, "rows cannot be left out")
  if (!is.null(own$parts) || length(own$model$parts) > 1L) {
    abort("several_responses", "Cross-validation needs a fit with one response.")
  }
  units <- resampling_units(own)
  n <- length(units)
  folds <- assign_folds(own, units, if (missing(folds)) min(folds, n) else folds, group)
  count <- max(folds)
  if (count == n && inherits(fit, "thetahat_ls") && has_closed_form(own$arguments)) {
    terms <- leave_one_out_terms(fit)
  } else {
    # A censored value is no measure of a prediction.
    terms <- if (is.null(own$model$parts[[1L]]$likelihood$censoring)) attempt(row_terms(fit))$value
    held_out <- refitted_predictions(fit, units, folds, !is.null(terms))
    terms <- c(terms %||% row_weights(own), held_out)
  }
  observed <- terms$response %||% rep.int(NA_real_, n)
  rows <- list(
    row = row_labels(own$scope, units), fold = folds, observed = observed,
    predicted = terms$predicted, residual = observed - terms$predicted
  )
  rows$log_density <- terms$log_density
  weights <- product_of(terms$counts, if (!is.null(own$errors)) terms$weights)
  error <- fold_mean(rows$residual^2, weights, if (count < n) folds)
  judged <- rows$log_density %||% rows$predicted
  result <- list(
    mse = error[1L], std.error = error[2L], rmse = sqrt(error[1L]),
    training_mse = fold_mean((terms$residuals %||% NA)^2, weights)[1L], folds = count,
    failed = if (anyNA(judged)) sum(is.na(judged)) else 0L, rows = as_frame(rows, n),
    title = own$title, formula = `attributes<-`(own$formula, NULL)
  )
  if (!is.null(rows$log_density)) {
    result[c("log_loss", "log_loss_error")] <- fold_mean(-rows$log_density, terms$counts, folds)
  }
  if (result$failed) warn("failed_folds", describe_unpredicted(result))
  class(result) <- "thetahat_cross_validation"
  result
}

# The fold of each of `units`, numbered from 1.
assign_folds <- function(fit, units, folds, group) {
  codes <- function(value, name) {
    if (inherits(value, "formula")) {
      scope <- model_scope(value, fit_scope(fit)$data, environment(value))
      value <- interaction(group_values(read_by(value), scope), drop = TRUE, lex.order = TRUE)
    }
    if (length(value) != fit$scope$n) abort_length(name, value, fit$scope$n)
    value <- by_value(as_identifiers(value))
    if (anyNA(value[units])) {
      abort(
        "missing_values",
        paste0("`", name, "` is missing in ", describe_rows(units[is.na(value[units])]), ".")
      )
    }
    value <- quick_factor(value[units])
    check_similar_labels(name, levels(value))
    as.integer(value)
  }
  if (inherits(folds, "formula") || length(folds) > 1L) {
    if (!is.null(group)) abort("bad_argument", "Give the folds themselves, or `group`, not both.")
    result <- codes(folds, "folds")
  } else {
    blocks <- if (is.null(group)) seq_along(units) else codes(group, "group")
    is_loo <- is.character(folds) && check_choice(folds, "folds", "loo") == "loo"
    count <- if (is_loo) {
      max(blocks)
    } else {
      check_count(
        folds, "folds", 2L, max(2L, length(units), if (!is.null(group)) .Machine$integer.max)
      )
    }
    result <- if (count >= max(blocks)) {
      blocks
    } else {
      sample(rep_len(seq_len(count), max(blocks)))[blocks]
    }
  }
  if (max(result) < 2L) abort("bad_argument", "Cross-validation needs at least two folds.")
  result
}

has_closed_form <- function(arguments) {
  !uses_fitted(arguments$weights %||% arguments$sd) &&
    (is.null(arguments$robust) || isFALSE(arguments$robust))
}

# row_terms() with each row `predicted`. One of leverage 1 cannot be predicted from the others.
leave_one_out_terms <- function(fit) {
  is_plain <- is_plain_linear(fit)
  terms <- if (is_plain) linear_terms(unclass(fit), measures = "leverages") else tangent(fit)
  room <- 1 - product_of(leverages(terms), terms$counts)
  if (min(room) < 1e-10) room[room < 1e-10] <- NA_real_
  terms$predicted <- terms$response - terms$residuals / room
  terms
}

refitted_predictions <- function(fit, units, folds, has_mean) {
  twin <- centred_twin(fit)
  fit$centred <- !is.null(twin)
  points <- usable_points(fit_without_folds(twin %||% fit, units, folds, "Folds"), twin %||% fit)
  predicted <- if (has_mean) predict_points(fit, points, NULL, folds) else NA_real_
  result <- list(predicted = rep_len(predicted, length(units)))
  if (!is.null(fit$model$parts[[1L]]$likelihood)) {
    bound <- bind_likelihood(fit$model, fit$scope, list(fit$rows))
    result$log_density <- evaluate_by_owner(
      bound, "log_density", replace(points, fit$aliased, 0), folds, TRUE
    )
  }
  result
}

# A weighted mean, and its standard error with the folds as clusters. Either may be NULL.
fold_mean <- function(values, weights, folds = NULL) {
  if (anyNA(values)) {
    kept <- which(!is.na(values))
    if (!length(kept)) {
      return(c(NA_real_, NA_real_))
    }
    return(fold_mean(values[kept], weights[kept], folds[kept]))
  }
  total <- if (is.null(weights)) length(values) else sum(weights)
  mean <- sum(product_of(weights, values)) / total
  totals <- product_of(weights, values - mean)
  if (!is.null(folds)) totals <- rowsum(totals, folds, reorder = FALSE)
  c(mean, sqrt(crossprod(totals) * length(totals) / (length(totals) - 1L)) / total)
}

describe_unpredicted <- function(x) {
  paste0(
    counted(x$failed, "row"), " could not be predicted, as the other rows gave no full fit. ",
    "The figures leave them out."
  )
}

#' @rdname cross_validate
#' @export
as.data.frame.thetahat_cross_validation <- function(x, row.names = NULL, optional = FALSE, ...) {
  x$rows
}

#' @rdname cross_validate
#' @export
print.thetahat_cross_validation <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  number <- function(value) format(value, digits = digits)
  with_error <- function(value, error) {
    paste0(number(value), " (standard error ", format(error, digits = 2L), ")")
  }
  kind <- if (x$folds == nrow(x$rows)) "Leave-one-out" else paste0(x$folds, "-fold")
  writeLines(c(
    paste(kind, "cross-validation of", counted(nrow(x$rows), "row")),
    wrap_text(paste(c(x$title, format_formula(x$formula)), collapse = ": ")), "",
    if (!is.na(x$mse)) {
      c(
        paste0(
          "Mean squared error ", with_error(x$mse, x$std.error), "; its root is ", number(x$rmse)
        ),
        paste("On the training rows it is", number(x$training_mse))
      )
    },
    if (!is.null(x$log_loss)) paste("Log loss", with_error(x$log_loss, x$log_loss_error))
  ))
  if (x$failed) print_notes(describe_unpredicted(x))
  invisible(x)
}
