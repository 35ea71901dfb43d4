#' Leverage and influence
#'
#' How far each row stands out, and how much the fit depends on it. They come from one or two passes
#' over the data, with no model matrix and no refitting.
#'
#' For a linear fit they are exact, and for a curve they are those of its tangent at the estimates.
#' A fit with a `family` follows [glm()]. Other likelihoods have no leverages: their Cook's
#' distances and coefficient changes come from each row's score and the observed information.
#'
#' With known error bars, nothing is divided by an estimated sigma. With `counts`, each value is
#' that of one observation in the row. With correlated errors, each is that of the row's innovation:
#' the part of its error that earlier rows do not predict. A robust fit uses its robust scale.
#'
#' @param model A fit.
#' @param type String. `"deviance"` or `"pearson"` picks the residual of a fit with a `family`.
#'   `"predictive"` gives the error in predicting each row from the others.
#' @param ... Not used.
#' @return A vector with a value for each row. `dfbeta()` gives a matrix of the changes that each
#'   row makes in the coefficients, and `dfbetas()` gives them in standard errors.
#' @seealso [check_fit()], [plot.thetahat_fit()]
#' @examples
#' fit <- fit_ls(stack.loss ~ ., stackloss)
#' which.max(cooks.distance(fit))
#' cbind(leverage = hatvalues(fit), t = rstudent(fit), dfbetas(fit))[19:21, ]
#' @name thetahat_influence
NULL

#' @rdname thetahat_influence
#' @export
hatvalues.thetahat_fit <- function(model, ...) {
  check_dots_empty(...)
  if (is_plain_linear(model)) {
    return(linear_influence(model, "leverages"))
  }
  tangent <- mean_tangent(model, "Leverages", "leverages")
  label_tangent_rows(leverages(tangent), tangent, model)
}

#' @rdname thetahat_influence
#' @export
rstandard.thetahat_fit <- function(model, type = c("deviance", "pearson", "predictive"), ...) {
  check_dots_empty(...)
  type <- check_choice(type, "type", c("deviance", "pearson", "predictive"))
  if (type != "predictive" && is_plain_linear(model)) {
    return(linear_influence(model, "standardized"))
  }
  tangent <- mean_tangent(model, "Standardised residuals", "deviances")
  values <- switch(type,
    predictive = influence_measure(tangent, "shift") / sqrt(tangent$weights %||% 1),
    pearson = influence_measure(tangent, "standardized"),
    influence_measure(tangent, "standardized", tangent$deviances %||% tangent$residuals)
  )
  label_tangent_rows(product_of(values, tangent$signs), tangent, model)
}

#' @rdname thetahat_influence
#' @export
rstudent.thetahat_fit <- function(model, ...) {
  check_dots_empty(...)
  if (is_plain_linear(model)) {
    return(linear_influence(model, "studentized"))
  }
  tangent <- mean_tangent(model, "Studentised residuals", "deviances")
  label_tangent_rows(product_of(studentized_residuals(tangent), tangent$signs), tangent, model)
}

# With a family, Williams's (1987) blend of the deviance and Pearson residuals.
studentized_residuals <- function(tangent) {
  if (is.null(tangent$deviances)) {
    return(influence_measure(tangent, "studentized"))
  }
  h <- tangent$leverages <- leverages(tangent)
  tangent <- deviance_tangent(tangent)
  ratio <- sqrt(((tangent$residuals / tangent$deviances)^2 - 1) * h + 1)
  if (!is.finite(sum(ratio))) ratio[tangent$deviances == 0] <- 1
  influence_measure(tangent, "studentized", tangent$deviances) * ratio
}

# The scale without a row comes from the deviance, where a family's dispersion is estimated.
deviance_tangent <- function(tangent) {
  if (!is.null(tangent$deviances) && is.finite(tangent$df)) {
    squares <- product_of(product_of(tangent$weights, tangent$counts), tangent$deviances^2)
    tangent$sigma <- sqrt(sum(squares) / tangent$df)
  }
  tangent
}

#' @rdname thetahat_influence
#' @export
cooks.distance.thetahat_fit <- function(model, ...) {
  check_dots_empty(...)
  if (is_plain_linear(model)) {
    return(linear_influence(model, "cook"))
  }
  tangent <- tangent(model, "residuals")
  label_tangent_rows(cook_distances(tangent), tangent, model)
}

cook_distances <- function(tangent) {
  if (is.null(tangent$residuals)) {
    leverages(tangent) / get_tangent_rank(tangent)
  } else {
    influence_measure(tangent, "cook")
  }
}

#' @rdname thetahat_influence
#' @export
dfbeta.thetahat_fit <- function(model, ...) {
  check_dots_empty(...)
  coefficient_shifts(model, scaled = FALSE)
}

#' @rdname thetahat_influence
#' @export
dfbetas.thetahat_fit <- function(model, ...) {
  check_dots_empty(...)
  coefficient_shifts(model, scaled = TRUE)
}

coefficient_shifts <- function(fit, scaled) {
  tangent <- deviance_tangent(expand_tangent(tangent(fit, "deviances")))
  fit <- unclass(fit)
  rows <- tangent$user_root
  sizes <- sqrt(.rowSums(rows * rows, dim(rows)[1L], dim(rows)[2L]))
  kept <- !(fit$aliased %||% FALSE) & sizes > 0
  rows <- (if (scaled) rows / sizes else rows)[kept, , drop = FALSE]
  factors <- if (!is.null(tangent$residuals)) {
    influence_measure(
      tangent, if (scaled) "scaled_shift" else "shift", tangent$deviances %||% tangent$residuals
    )
  }
  shifts <- cpp_jacobian_product(
    tangent$jacobian, tcrossprod(tangent$root, rows), factors, tangent$threads
  )
  dimnames(shifts) <- list(NULL, names(fit$coefficients)[kept])
  label_tangent_rows(shifts, tangent, fit)
}

is_plain_linear <- function(fit) {
  own <- unclass(fit)
  inherits(fit, "thetahat_ls") && is.null(own$correlation) && is.null(own$robust) &&
    !is_ill_conditioned(own$solution)
}

# influence_measure() in a single pass over the data.
linear_influence <- function(fit, measure) {
  fit <- unclass(fit)
  label_rows(linear_measures(fit, measure)[[1L]], fit$rows, fit$scope)
}

# The tangent of a fit that models a mean, and so has residuals and leverages.
mean_tangent <- function(fit, what, requested = "residuals") {
  tangent <- tangent(fit, requested)
  if (!is.null(tangent$of_likelihood)) {
    abort(
      "not_supported", paste(what, "need a fit by least squares or with a `family`."),
      "For other likelihoods, use `residuals(fit, type = \"quantile\")` and `cooks.distance()`."
    )
  }
  tangent
}

label_tangent_rows <- function(values, tangent, fit) {
  label_own_rows(in_row_order(values, tangent), fit)
}
