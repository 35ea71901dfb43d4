#' Variance inflation and the condition number
#'
#' How much each term's variance grows because its columns resemble those of the others.
#'
#' A term with several columns gets the generalised factor of Fox and Monette, which does not depend
#' on its contrasts. The factors are taken about the intercept, where there is one. Powers and
#' interactions are inflated by their own parts, which harms nothing. A curve or a likelihood with
#' no linear formula has a factor for each parameter.
#'
#' @param fit,z A fit.
#' @param scaled Logical: whether to scale each column to unit length first, as Belsley does. Above
#'   about 30, some combination of the coefficients is poorly determined.
#' @param ... Not used.
#' @return `variance_inflation()` gives a data frame with a row for each `term`: its `df`, its
#'   `vif`, and `se_factor`, the `vif` to the power `1 / (2 * df)`, by which its standard errors are
#'   multiplied. `kappa()` gives the ratio of the greatest to the least singular value of the
#'   weighted model matrix, or of a curve's Jacobian.
#' @references Fox, J. and Monette, G. (1992). Generalized collinearity diagnostics. *Journal of the
#'   American Statistical Association* 87, 178-183.
#' @examples
#' fit <- fit_ls(mpg ~ wt + disp + factor(cyl), mtcars)
#' variance_inflation(fit)
#' kappa(fit, scaled = TRUE)
#' @export
variance_inflation <- function(fit) {
  check_fit_object(fit)
  assign <- fit$design$assign
  linear <- !is.null(assign)
  labels <- if (linear) attr(fit$design$terms, "term.labels") else names(fit$coefficients)
  if (linear) {
    assign <- c(assign, integer(length(fit$coefficients) - length(assign)))
  } else {
    assign <- seq_along(labels)
  }
  used <- which(assign > 0L & diagonal_of(fit$covariance) != 0)
  roots <- information_roots(fit, used)
  terms <- split(seq_along(used), factor(assign[used], seq_along(labels)))
  vif <- vapply(terms, function(own) {
    if (!length(own)) {
      return(NA_real_)
    }
    exp(
      2 *
        (log_volume(roots$covariance[, own, drop = FALSE]) +
          log_volume(roots$information[, own, drop = FALSE]))
    )
  }, 0, USE.NAMES = FALSE)
  for (dependency in fit$solution$dependencies) {
    if (dependency$aliased) vif[assign[c(dependency$column, dependency$on)]] <- Inf
  }
  df <- tabulate(assign, length(labels))
  new_table(list(term = labels, df = df, vif = vif, se_factor = vif^(1 / (2 * df))))
}

# Matrices whose cross products are the covariance of the coefficients in `used`, and its inverse.
information_roots <- function(fit, used) {
  if (!length(used)) {
    return(NULL)
  }
  root <- fit$solution$root[used, , drop = FALSE] %||% covariance_root(fit, used)
  # Reversed, the root of a linear fit is triangular already, and loses nothing here.
  back <- rev(seq_along(used))
  triangle <- t(root)[rev(seq_len(ncol(root))), back, drop = FALSE]
  triangle <- if (!is.null(fit$solution$root) && used[1L] + length(used) == ncol(root) + 1L) {
    triangle[seq_along(used), , drop = FALSE]
  } else {
    qr.R(qr(triangle, tol = 0))
  }
  inverse <- backsolve(triangle, diag(length(used)), transpose = TRUE)
  list(covariance = triangle[, back, drop = FALSE], information = inverse[, back, drop = FALSE])
}

log_volume <- function(columns) {
  if (ncol(columns) == 1L) log(sum(columns^2)) / 2 else sum(log(abs(diag(qr(columns, tol = 0)$qr))))
}

#' @rdname variance_inflation
#' @export
kappa.thetahat_fit <- function(z, scaled = FALSE, ...) {
  used <- which(diagonal_of(z$covariance) != 0)
  if (any(z$aliased) || !length(used)) {
    return(if (any(z$aliased)) Inf else NA_real_)
  }
  root <- z$solution$root[used, , drop = FALSE] %||% covariance_root(z, used)
  if (check_flag(scaled, "scaled")) {
    lengths <- sqrt(colSums(information_roots(z, used)$information^2))
    root <- root * lengths
  }
  values <- La.svd(root, 0L, 0L)$d
  if (values[1L] < 1e4 * min(values)) {
    return(values[1L] / min(values))
  }
  # Each greatest singular value is accurate, which the least of either matrix is not.
  values[1L] * norm(t(information_roots(z, used)$information) / if (scaled) lengths else 1, "2")
}
