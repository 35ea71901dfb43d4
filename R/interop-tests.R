# Methods for sandwich, lmtest and multcomp. See ?other_packages.

# The coefficients that have a sampling variance.
varying_coefficients <- function(fit) {
  if (inherits(fit, "thetahat_bayes")) {
    abort("not_supported", "A posterior has no estimating equations.")
  }
  !is.na(diagonal_of(fit$covariance))
}

# A row for each observation, so a row that has a count of 3 appears three times.
#' @exportS3Method sandwich::estfun
estfun.thetahat_fit <- function(x, ...) {
  kept <- varying_coefficients(x)
  if (inherits(x, "thetahat_ml")) {
    bound <- ml_problem(x)$bound
    scores <- do.call(rbind, lapply(seq_along(bound$parts), function(part) {
      evaluate_model(
        bound, finite_coefficients(x), "log_density", part, TRUE, control = x$control
      )$gradient
    }))[, kept, drop = FALSE]
  } else {
    tangent <- expand_tangent(tangent(x))
    factors <- tangent$scores %||% product_of(tangent$weights, tangent$residuals)
    scores <- if (inherits(x, "thetahat_ls") && is.null(x$correlation)) {
      # vcovHC() divides these by the model matrix, so its zeros must be exact.
      design <- replace(tangent$jacobian$design, "basis", NULL)
      cells <- design_matrix(design, x$rows$index, factors)
      if (all(kept)) cells else cells[, kept, drop = FALSE]
    } else {
      spanned <- cpp_jacobian_product(tangent$jacobian, tangent$root, factors, tangent$threads)
      in_row_order(spanned, tangent) %*% solve(square_root_of(tangent, kept), tol = 0)
    }
  }
  x <- unclass(x)
  labels <- list(row_labels(x$scope, x$rows$index), names(x$coefficients)[kept])
  scores <- `dimnames<-`(scores, labels)
  counts <- row_weights(x)$counts
  if (is.null(counts)) scores else scores[rep.int(seq_along(counts), counts), , drop = FALSE]
}

square_root_of <- function(tangent, kept) {
  root <- tangent$user_root[kept, , drop = FALSE]
  if (nrow(root) != ncol(root)) {
    abort(
      "not_estimable",
      "Some parameters are not identifiable. Use `vcov(fit, type = \"sandwich\")` for the others."
    )
  }
  root
}

#' @exportS3Method sandwich::bread
bread.thetahat_fit <- function(x, ...) {
  kept <- varying_coefficients(x)
  inverse <- x$covariance[kept, kept, drop = FALSE]
  if (!inherits(x, "thetahat_ml")) {
    tangent <- expand_tangent(tangent(x))
    root <- square_root_of(tangent, kept)
    slopes <- if (is.null(tangent$slopes)) {
      diag(ncol(root))
    } else {
      orthonormal_gram(tangent, tangent$slopes)
    }
    inverse[] <- root %*% solve(slopes, t(root))
  }
  inverse * sum(row_weights(x)$counts %||% x$rows$n)
}

# The default method takes each score to be a residual times a row of the model matrix.
#' @exportS3Method sandwich::vcovHC
vcovHC.thetahat_fit <- function(x, type = NULL, omega = NULL, sandwich = TRUE, ...) {
  check_dots_empty(...)
  kept <- varying_coefficients(x)
  has_leverages <- !inherits(x, "thetahat_ml") ||
    (has_glm_deviance(x$model) && is.null(x$model$correlation))
  type <- type %||% if (has_leverages) "HC3" else "HC0"
  if (!is.null(omega) || identical(type, "const")) {
    if (!inherits(x, "thetahat_ls") || length(c(x$correlation, x$robust, x$arguments$counts))) {
      abort("not_supported", "`omega` and `type = \"const\"` need a plain fit by `fit_ls()`.")
    }
    x$rows$policy <- "omit" # The leverages must not be padded.
    meat <- sandwich::meatHC(x, type, omega)
    return(if (check_flag(sandwich, "sandwich")) sandwich::sandwich(x, meat. = meat) else meat)
  }
  covariance <- vcov(x, type = if (identical(type, "HC")) "HC0" else type)[kept, kept, drop = FALSE]
  if (check_flag(sandwich, "sandwich")) {
    return(covariance)
  }
  inverse <- solve(bread.thetahat_fit(x), tol = 0)
  sum(row_weights(x)$counts %||% x$rows$n) * inverse %*% covariance %*% inverse
}

# The default method resamples by `subset`, so it takes the observations to be the rows of the data.
#' @exportS3Method sandwich::vcovBS
vcovBS.thetahat_fit <- function(x, ...) {
  if (is_absorbed(x)) refuse_with_absorbed("`vcovBS()`", "Use `vcov(bootstrap_fit(fit))`.")
  if (!is.null(x$rows$index %||% x$arguments$counts %||% x$source %||% x$correlation)) {
    abort(
      "not_supported",
      "`vcovBS()` needs a fit to every row of its data, each once and independent.",
      "Use `vcov(bootstrap_fit(fit))`."
    )
  }
  NextMethod()
}

# The covariance that lmtest's `vcov.` and `...` stand for, and the `df` of each coefficient's test.
read_lmtest_covariance <- function(fit, vcov., df, ...) {
  if (is.function(vcov.)) vcov. <- vcov.(fit, ...) else check_dots_empty(...)
  contrasts <- function() outer(rownames(vcov.), names(fit$coefficients), "==") + 0
  list(vcov = vcov., df = df %||% get_test_df(fit, vcov., contrasts()))
}

#' @exportS3Method lmtest::coeftest
coeftest.thetahat_fit <- function(x, vcov. = NULL, df = NULL, ..., save = FALSE) {
  given <- read_lmtest_covariance(x, vcov., df, ...)
  lmtest::coeftest.default(x, given$vcov, given$df, save = save)
}

#' @exportS3Method lmtest::coefci
coefci.thetahat_fit <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  given <- read_lmtest_covariance(x, vcov., df, ...)
  if (length(given$df) > 1L) {
    return(confint(x, parm %||% rownames(given$vcov), level, vcov = given$vcov))
  }
  lmtest::coefci.default(x, parm, level, given$vcov, given$df)
}

customary_test <- function(fit, vcov = NULL) if (is.finite(get_test_df(fit, vcov))) "F" else "Chisq"

#' @exportS3Method lmtest::waldtest
waldtest.thetahat_fit <- function(object, ..., vcov = NULL, test = customary_test(object)) {
  NextMethod(vcov = vcov %||% function(fit) stats::vcov(fit, complete = FALSE), test = test)
}

#' @exportS3Method multcomp::modelparm
modelparm.thetahat_fit <- function(model, coef. = coef, vcov. = NULL, df = NULL, ...) {
  if (is.function(vcov.)) vcov. <- vcov.(model, ...) else check_dots_empty(...)
  if (is.function(coef.)) coef. <- coef.(model)
  vcov. <- given_covariance(model, vcov.) %||% get_covariance_matrix(model)
  estimable <- !is.na(coef.) & !is.na(diagonal_of(vcov.))
  # multcomp needs one whole number, and takes 0 for a normal distribution.
  df <- df %||% min(get_test_df(model, vcov., diag(length(coef.))[estimable, , drop = FALSE]))
  # With a linear formula, its contrasts run over the columns of the model matrix alone.
  own <- seq_along(model$design$names %||% coef.)
  kept <- own[estimable[own]]
  structure(class = "modelparm", list(
    coef = coef.[kept], vcov = vcov.[kept, kept, drop = FALSE],
    df = if (is.finite(df)) max(1, floor(df + 1e-8)) else 0, estimable = estimable[own]
  ))
}

#' @export
model.matrix.thetahat_fit <- function(object, ...) {
  if (is.null(object$design)) {
    abort("not_linear", "Only a fit with a linear formula has a model matrix.")
  }
  model.matrix.thetahat_ls(object)
}
