# Generalised least squares. `correlation` comes from bind_correlation(), and the `weights` here run
# over the rows used.

# The filter of a series, or a matrix's factor with the `scale` of each row.
whitener_of <- function(correlation, weights = NULL) {
  if (is.null(correlation$gaps)) {
    return(c(correlation, list(scale = sqrt(weights %||% 1))))
  }
  filter <- cpp_ar1_filter(correlation$gaps, take_rows(weights, correlation$order), correlation$rho)
  list(filter = filter, order = correlation$order, log_determinant = filter$log_determinant)
}

# From values in the order of the fit's rows to independent ones, in the whitener's order.
whiten <- function(values, whitener) {
  if (is.null(whitener$filter)) {
    return(backsolve(whitener$factor, values * whitener$scale, transpose = TRUE))
  }
  cpp_filter(take_rows(values, whitener$order), whitener$filter)
}

# The inverse of whiten().
colour_errors <- function(values, whitener) {
  if (is.null(whitener$filter)) {
    return(drop(crossprod(whitener$factor, values)) / whitener$scale)
  }
  in_row_order(cpp_unfilter(values, whitener$filter), whitener)
}

reorder_jacobian <- function(jacobian, order) {
  if (!is.null(order) && is.null(jacobian$model)) {
    jacobian$index <- jacobian$index[order] %||% order
  } else if (!is.null(order)) {
    jacobian$model$parts[[1L]]$index <- jacobian$model$parts[[1L]]$index[order] %||% order
  }
  jacobian
}

whiten_jacobian <- function(jacobian, whitener, width, threads) {
  if (is.null(whitener$filter)) {
    return(list(
      cells = whiten(cpp_jacobian_product(jacobian, diag(width), NULL, threads), whitener)
    ))
  }
  c(reorder_jacobian(jacobian, whitener$order), whitener["filter"])
}

whiten_tangent <- function(tangent, correlation) {
  whitener <- whitener_of(correlation, tangent$weights)
  tangent$unwhitened <- reorder_jacobian(tangent$jacobian, whitener$order)
  tangent$jacobian <- whiten_jacobian(
    tangent$jacobian, whitener, nrow(tangent$root), tangent$threads
  )
  if (!is.null(tangent$residuals)) tangent$residuals <- whiten(tangent$residuals, whitener)
  tangent$whitener <- whitener
  tangent$order <- whitener$order
  tangent$weights <- NULL
  tangent
}

check_room_for_rho <- function(correlation, df) {
  if (isTRUE(correlation$estimated) && df < 2) {
    abort(
      "too_few_rows",
      "There are too few rows to estimate a correlation as well as the coefficients."
    )
  }
}

#' @export
finish_variant.thetahat_correlated <- function(variant, fit) with_correlation(fit, unclass(variant))

# Completes a fit whose sum of squares is that of the whitened residuals.
with_correlation <- function(fit, correlation) {
  fit$correlation <- correlation
  fit$log_likelihood <- fit$log_likelihood - correlation$log_determinant / 2
  fit$n_parameters <- fit$n_parameters + isTRUE(correlation$estimated)
  if (is.null(correlation$gaps)) fit$arguments["sd"] <- list(NULL)
  if (isTRUE(correlation$estimated) && abs(correlation$rho)^correlation$typical > 1 - 1e-5) {
    note <- paste(
      "The correlation is at its limit: the errors wander like a random walk, so the level cannot",
      "be estimated. Model the differences instead."
    )
    warn("unit_correlation", note)
    fit$notes <- c(fit$notes, note)
  }
  fit
}
