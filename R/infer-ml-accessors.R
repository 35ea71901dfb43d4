#' Parts of a maximum-likelihood fit
#'
#' A quantile residual is the normal score of the response under its fitted distribution, so all are
#' standard normal when the model is right, whatever the distribution (Dunn and Smyth 1996). For a
#' count or a censored value it is drawn at random from the scores that the value leaves possible.
#'
#' @param object A fit made by [fit_ml()].
#' @param at `NULL`, or a named numeric vector or list: the coefficients at which to evaluate the
#'   log likelihood. Any that it leaves out stay at their estimates.
#' @param type String: `"response"` for observed less fitted values, `"pearson"` for those over
#'   their standard deviations, `"quantile"`, or, with a `family`, `"deviance"`, `"working"` or
#'   `"partial"`. The default is not the deviance residual, as it is for [glm()].
#' @param response String or number: which of several formulas. `NULL` stacks them all.
#' @param ... Not used.
#' @return `logLik()` gives an object of class `logLik`, and `residuals()` and `fitted()` a vector.
#'   `deviance()` is that of [glm()] with a `family`, and otherwise minus twice the log likelihood.
#'   `sigma()` is the standard deviation of a normal likelihood that has just one, and otherwise
#'   `NA`.
#' @references Dunn, P. K. and Smyth, G. K. (1996). Randomized quantile residuals. *Journal of
#'   Computational and Graphical Statistics*, 5, 236-244.
#' @examples
#' fit <- fit_ml(Wind ~ dgamma(shape, rate), airquality)
#' logLik(fit, at = c(shape = 7, rate = 0.7))
#' qqnorm(residuals(fit, type = "quantile"))
#' @name thetahat_ml
NULL

#' @rdname thetahat_ml
#' @export
logLik.thetahat_ml <- function(object, at = NULL, ...) {
  result <- logLik.thetahat_fit(object, ...)
  if (is.null(at)) {
    return(result)
  }
  if (is.numeric(at) && is.null(names(at)) && length(at) == length(object$coefficients)) {
    names(at) <- names(object$coefficients)
  }
  if (is.numeric(at) && identical(at, object$coefficients)) {
    return(result)
  }
  setting_names(at, "at")
  given <- match_setting(at, object$model, "at")
  theta <- ifelse(is.na(given), finite_coefficients(object), given)
  if (!is.null(object$source)) {
    result[] <- sum_over_chunks(object$problem$chunks, requested = "height", theta = theta)$value
    return(result)
  }
  result[] <- cpp_sum_rows(
    ml_problem(object)$bound, "log_likelihood", theta, 0L, thread_count(object$control)
  )$value
  result
}

#' @rdname thetahat_ml
#' @export
deviance.thetahat_ml <- function(object, ...) {
  if (!has_glm_deviance(object$model) || object$model$family$family %in% c("binomial", "poisson")) {
    return(object$deviance)
  }
  object$summed_deviance %||%
    sum((row_weights(object)$counts %||% 1) * deviance_residuals(object)^2)
}

#' @rdname thetahat_ml
#' @export
sigma.thetahat_ml <- function(object, ...) {
  part <- object$model$parts[[1L]]
  is_normal <- !is_joint(object) && isTRUE(part$likelihood$distribution$key == "norm")
  spread <- if (is_normal && is.symbol(part$sources$argument2)) as.character(part$sources$argument2)
  unname(object$coefficients[spread %||% NA_character_])
}

#' @rdname thetahat_ml
#' @export
fitted.thetahat_ml <- function(object, ..., response = NULL) {
  fitted.thetahat_fit(one_likelihood(object, response), ...)
}

#' @export
optima.thetahat_ml <- function(fit) {
  problem <- ml_problem(fit)
  found <- run_likelihood(problem, fit$coefficients, "always")
  starts <- cbind(found$values, found$rivals[seq_along(found$values), , drop = FALSE])
  new_optima(lapply(seq_len(ncol(starts)), function(k) {
    problem$solution <- run_likelihood(problem, starts[, k], "never")
    new_ml_fit(problem, fit$call)
  }))
}
