# Near its estimates every fit is a linear one, whose design J is the derivative of its fitted
# values. Diagnostics are written once, over this tangent. It is a list:
#
#   jacobian   for JacobianFromR in C++. Either `design` (bound) and `index`; or `model` (bound),
#              the `name` of an expression and `theta`; or the `cells` of a matrix. A `map`
#              multiplies it on the right, and a `filter` mixes each row with the one before
#   root       with root root' the inverse of J'WJ, and a column for each degree of freedom used
#   user_root  the same with a row for each coefficient. Leverages need only the `inverse` itself.
#              Both roots may be in blocks, and the `rank` is then given: see expand_tangent()
#   fitted, residuals, weights, counts    as from row_terms()
#   sigma, df  the scale, and its degrees of freedom (Inf if leaving out a row does not change it)
#   order      NULL, or the place among the fit's rows of each row of the tangent
#   scores     NULL, or what multiplies a row of J in the estimating equations, where that is not
#              weights * residuals; and `slopes`, where their derivative is not the weights
#   deviances  with a family, the deviance residuals, scaled as the working ones. With them
#              come the `predictor`, the `signs` of the link's slope, and the `others` coefficients
#
# Correlated errors are made independent first. `requested` is "leverages", "residuals", "deviances"
# or "all". Each needs more than the one before, and what it does not need may be left out.
tangent <- function(fit, requested = "all") UseMethod("tangent")

#' @export
tangent.thetahat_fit <- function(fit, requested = "all") {
  abort("not_supported", paste0("This is not defined for a fit made by `", fit$fitter, "()`."))
}

#' @export
tangent.thetahat_ls <- function(fit, requested = "all") {
  fit <- unclass(fit)
  problem <- fit_linear_problem(fit)
  solution <- fit$solution
  tangent <- list(
    jacobian = list(design = problem, index = fit$rows$index),
    root = solution$basis_root[, !fit$aliased, drop = FALSE],
    user_root = solution$root[, !fit$aliased, drop = FALSE]
  )
  if (is_ill_conditioned(solution)) tangent <- orthonormal_tangent(tangent)
  finish_tangent(tangent, fit, if (requested != "leverages") linear_terms(fit, problem))
}

# Whether products of a linear solution's columns would lose digits that matter.
is_ill_conditioned <- function(solution) solution$inflation > 1e3 + 10 * length(solution$effects)

#' @export
tangent.thetahat_nls <- function(fit, requested = "all") {
  fit <- unclass(fit)
  bound <- bind_curve(fit)
  solution <- fit$problem$solution
  tangent <- list(jacobian = list(model = bound, name = "mean", theta = fit$coefficients))
  is_wide <- length(fit$coefficients) > 50L
  is_plain <- is.null(fit$spread_scale %||% fit$correlation)
  if (is.list(solution$unscaled)) {
    tangent$root <- tangent$user_root <- solution$unscaled
    if (!is.null(fit$spread_scale)) {
      tangent$root <- scale_covariance(tangent$root, fit$spread_scale / fit$sigma)
    }
    tangent$rank <- solution$rank
    if (!is.null(fit$correlation)) tangent <- expand_tangent(tangent)
  } else if (is_wide && requested == "leverages" && is_plain) {
    tangent$inverse <- replace(solution$unscaled, is.na(solution$unscaled), 0)
  } else {
    tangent$root <- tangent$user_root <- semidefinite_root(solution$unscaled, solution$rank)
    if (!is.null(fit$spread_scale)) tangent$root <- tangent$root * fit$spread_scale / fit$sigma
    if (!is_wide) tangent <- orthonormal_tangent(tangent)
  }
  finish_tangent(tangent, fit, if (requested != "leverages") curve_terms(fit, bound))
}

# A matrix of `rank` columns whose product with its transpose is `covariance`.
semidefinite_root <- function(covariance, rank = nrow(covariance)) {
  upper <- if (rank == nrow(covariance)) tryCatch(chol.default(covariance), error = identity)
  if (is.double(upper) && !anyNA(upper)) {
    dimnames(upper) <- NULL
    return(t.default(upper))
  }
  root <- covariance_root(
    list(covariance = replace(covariance, is.na(covariance), 0)), seq_len(nrow(covariance))
  )
  root[, utils::head(which(colSums(root != 0) > 0L), rank), drop = FALSE]
}

# A tangent whose roots are matrices, though they were in blocks.
expand_tangent <- function(tangent) {
  if (is.list(tangent$root)) {
    tangent[c("root", "user_root")] <- lapply(tangent[c("root", "user_root")], expand_root)
  }
  tangent
}

orthonormal_tangent <- function(tangent) {
  jacobian <- tangent$jacobian
  tangent$jacobian$map <- if (is.null(jacobian$map)) tangent$root else jacobian$map %*% tangent$root
  tangent$root <- diag(1, dim(tangent$root)[2L], names = FALSE)
  tangent
}

# Adds the `terms` of the rows, or only their weights, and the scale of a fit with normal errors.
finish_tangent <- function(tangent, fit, terms) {
  tangent <- c(tangent, terms %||% row_weights(fit), list(
    sigma = fit$sigma, df = reference_df.thetahat_fit(fit), threads = thread_count(fit$control)
  ))
  if (!is.null(fit$robust)) tangent <- robust_tangent(tangent, fit$robust)
  if (!is.null(fit$correlation)) tangent <- whiten_tangent(tangent, fit$correlation)
  tangent
}

# The product of those factors that are not NULL, or NULL.
product_of <- function(a, b) if (is.null(a)) b else if (is.null(b)) a else a * b

# Values for the rows of a tangent, in the order of the fit's rows.
in_row_order <- function(values, tangent) {
  if (is.null(tangent$order)) values else take_rows(values, order(tangent$order))
}

# The leverage of one observation in each row.
leverages <- function(tangent) {
  if (!is.null(tangent$leverages)) {
    return(tangent$leverages)
  }
  values <- cpp_leverages(
    tangent$jacobian, tangent$inverse %||% form_covariance(tangent$root), tangent$weights,
    tangent$threads
  )
  if (is.null(tangent$compute_absorbed_variances)) {
    return(values)
  }
  values <- values + product_of(tangent$weights, tangent$compute_absorbed_variances())
  replace(values, values > 1 - 1e-10, 1)
}

get_tangent_rank <- function(tangent) tangent[["rank"]] %||% dim(tangent$root)[2L]

# See Measure in src/diagnose/influence.h.
influence_measure <- function(tangent, measure, residuals = tangent$residuals) {
  cpp_influence(
    measure, residuals, tangent$weights, leverages(tangent), tangent$sigma, tangent$df,
    get_tangent_rank(tangent)
  )
}
