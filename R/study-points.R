# Expressions and predictions at many values of the coefficients. `points` has a row for each
# coefficient and a column for each point, and `covariances` is NULL or has a column for each point.

# The expression `name` of a bound model's first part at each row of the matrix `draws`: a matrix
# with a row for each draw and a column for each of the part's rows.
evaluate_draws <- function(bound, name, draws) {
  t(matrix(evaluate_points(bound, name, t(draws))$value, ncol = nrow(draws)))
}

# The `value` and standard error `se` for one point after another: on all the part's rows or, given
# `ends`, on a run of them for each point.
evaluate_points <- function(bound, name, points, covariances = NULL, ends = NULL) {
  result <- cpp_evaluate_points(bound, name, points, covariances, ends, thread_count())
  list(value = result$value, se = if (!is.null(covariances)) sqrt(pmax(result$variance, 0)))
}

# Predictions at each of `points`, for the fit's own rows or those of a `scope` from new_scope().
# Without `owners` the result is a matrix with a column for each point. With them, row i is
# predicted at the point owners[i] alone.
predict_points <- function(fit, points, scope = NULL, owners = NULL, ...) {
  UseMethod("predict_points")
}

#' @export
predict_points.thetahat_fit <- function(fit, points, scope = NULL, owners = NULL, ...) {
  at <- function(k) {
    failed <- anyNA(points[!is.na(fit$coefficients), k])
    if (!failed) fit$coefficients[] <- points[, k]
    predict_mean(fit, scope, ...)$fit + if (failed) NA_real_ else 0
  }
  if (is.null(owners)) {
    return(do.call(cbind, lapply(seq_len(ncol(points)), at)))
  }
  result <- rep(NA_real_, length(owners))
  for (rows in split(seq_along(owners), owners)) result[rows] <- at(owners[rows[1L]])[rows]
  result
}

#' @export
predict_points.thetahat_ls <- function(fit, points, scope = NULL, owners = NULL, ...) {
  check_dots_empty(...)
  bound <- bind_linear_mean(fit, scope)
  at <- function(points) evaluate_by_owner(bound, "mean", points, owners, is.null(scope))
  aliased <- .subset2(fit, "aliased")
  unknown <- is.na(points) & !aliased
  points[unknown | aliased] <- 0
  values <- at(points)
  # A row can do without a coefficient whose column is zero there. Irregular weights cannot cancel.
  if (any(unknown)) {
    bound$parts[[1L]]$expressions$mean <- quote(.p1)
    values[which(at(unknown * (2 + sin(seq_len(nrow(points))))) != 0)] <- NA_real_
  }
  values
}

# As bind_mean(), for a linear fit.
bind_linear_mean <- function(fit, scope) {
  fit <- unclass(fit)
  design <- if (is.null(scope)) fit_bound(fit) else bind_new_rows(fit$design, scope)
  if (isTRUE(fit[["centred"]])) design$basis <- fit$sums$basis
  mean <- if (is.null(design$offset)) quote(.p1) else quote(.p1 + .c1)
  index <- if (is.null(scope)) fit$rows$index else design$index
  list(
    n = design$n, dimension = design$width, columns = list(design$offset),
    slots = list(list(kind = "linear", offset = 0L, size = design$width, bound = design)),
    parts = list(list(expressions = list(mean = mean), index = index))
  )
}

#' @export
predict_points.thetahat_nls <- function(fit, points, scope = NULL, owners = NULL, response = NULL,
                                        ...) {
  check_dots_empty(...)
  fit <- one_response(fit, response)
  if (!is.null(fit$parts)) {
    return(predict_points.thetahat_fit(fit, points, scope, owners))
  }
  evaluate_by_owner(bind_mean(fit, scope), "mean", points, owners, is.null(scope))
}

#' @export
predict_points.thetahat_ml <- function(fit, points, scope = NULL, owners = NULL, ...) {
  bound <- if (!...length()) bind_likelihood_mean(fit, scope)
  if (is.null(bound)) {
    return(NextMethod())
  }
  evaluate_by_owner(bound, "mean", replace(points, fit$aliased, 0), owners, is.null(scope))
}

#' @export
predict_points.thetahat_bayes <- function(fit, points, scope = NULL, owners = NULL, ...) {
  check_dots_empty(...)
  bound <- bind_likelihood_mean(fit, scope) %||%
    abort("no_distribution", "This needs a posterior with one formula and a built-in density.")
  evaluate_by_owner(bound, "mean", points, owners, is.null(scope))
}

# As bind_mean(), for a likelihood with one built-in density; else NULL.
bind_likelihood_mean <- function(fit, scope) {
  if (is_joint(fit) || is.null(fit_likelihood(fit)$distribution$key)) {
    return(NULL)
  }
  mean_of <- function(codes) list(mean = plain_prediction_code(fit, "mean", codes))
  if (!is.null(scope)) {
    codes <- mean_of(fit$model$parts[[part_number(fit)]]$expressions)
    return(bind_model_rows(fit$model, fit$scope, codes, new = scope))
  }
  bound <- bind_own_rows(fit)
  bound$parts[[1L]]$expressions <- mean_of(bound$parts[[1L]]$expressions)
  bound
}

# As predict_points(), for any expression. The result covers only the part's `own_rows`, or else all
# rows of the bound data.
evaluate_by_owner <- function(bound, name, points, owners, own_rows) {
  if (!is.null(owners)) {
    return(evaluate_owned(bound, name, points, owners, own_rows)$value)
  }
  index <- bound$parts[[1L]]$index
  values <- matrix(evaluate_points(bound, name, points)$value, ncol = ncol(points))
  take_rows(values, if (!own_rows && !is.null(index)) match(seq_len(bound$n), index))
}

# The `value` and `se` of evaluate_points(), with each row at the point of its owner.
evaluate_owned <- function(bound, name, points, owners, own_rows, covariances = NULL) {
  index <- bound$parts[[1L]]$index
  places <- if (!own_rows) index
  own <- take_rows(owners, places)
  if (anyNA(own) || is.unsorted(own)) {
    sorted <- order(own, na.last = NA, method = "radix")
    bound$parts[[1L]]$index <- index[sorted] %||% sorted
    places <- places[sorted] %||% sorted
  }
  ends <- cumsum(tabulate(own, dim(points)[2L]))
  found <- evaluate_points(bound, name, points, covariances, ends)
  if (is.null(places)) {
    return(found)
  }
  lapply(found, function(values) if (!is.null(values)) spread_rows(values, places, length(owners)))
}
