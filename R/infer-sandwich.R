#' Covariance of the estimates
#'
#' By default, the covariance that the model implies. `type` gives a sandwich estimate, which stays
#' valid when the errors have unequal spread, and `cluster` one that also allows any correlation
#' within groups of rows. [summary()][summary.thetahat_fit], [confint()][confint.thetahat_fit],
#' [predict()][predict.thetahat_fit] and [test_coef()] take either as `vcov`, where `"HC3"` and
#' `~ id` are short for them.
#'
#' `"HC0"` is White's estimate, and `"HC1"` corrects it for the degrees of freedom. `"HC2"` and
#' `"HC3"` correct each residual for its leverage; prefer `"HC3"` in small samples. `"HC4"`,
#' `"HC4m"` and `"HC5"` correct high leverages more. The conventions are those of the sandwich
#' package.
#'
#' # Clusters
#'
#' With G clusters, `"HC0"` and `"HC1"` are multiplied by G / (G - 1). `"HC2"` and `"HC3"`, also
#' called `"CR2"` and `"CR3"`, are those of Bell and McCaffrey.
#'
#' Tests and intervals are t and F on G - 1 degrees of freedom, where G is the least count if there
#' are several ways of clustering. One-way `"CR2"` uses Satterthwaite's degrees of freedom instead,
#' and for several equations Hotelling's approximation; prefer it with few or unequal clusters. They
#' apply where `vcov` is a formula or the matrix as `vcov()` returned it. A matrix that was changed,
#' saved or made elsewhere is like any other, and tests then have the fit's own degrees of freedom.
#'
#' The residuals of a cluster cannot show the error of a coefficient that this cluster determines by
#' itself, such as its own dummy or the effect of a treatment that it alone had. That variance is
#' `NA`, with a message, or a warning if none is left. Clustering in several ways can give negative
#' variances: negative eigenvalues are then set to zero, with a warning.
#'
#' @param object A fit.
#' @param type String: `"model"`, `"HC0"` (also called `"sandwich"`), or one of the others above.
#'   With `cluster`, the default is `"HC1"` for least squares and `"HC0"` for a likelihood.
#' @param cluster One-sided formula such as `~ id`, or a vector with a value for each row.
#'   `~ firm + year` clusters in two ways at once, and `~ firm:year` on the combinations.
#' @param data Data frame: the data that were fitted, for a [reloaded fit][saved_fits] that lacks
#'   the columns needed.
#' @inheritParams thetahat_fit
#' @return A matrix with a row and a column for each coefficient.
#' @references Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in standard errors for linear
#'   regression with multi-stage samples. *Survey Methodology* 28, 169-181.
#'
#' Pustejovsky, J. E. and Tipton, E. (2018). Small-sample methods for cluster-robust variance
#' estimation and hypothesis testing in fixed effects models. *Journal of Business and Economic
#' Statistics* 36, 672-683.
#' @examples
#' fit <- fit_ls(weight ~ Time + Diet, ChickWeight)
#' sqrt(diag(vcov(fit, type = "HC3")))
#' summary(fit, vcov = ~Chick)
#' summary(fit, vcov = vcov(fit, type = "CR2", cluster = ~Chick))
#' @export
vcov.thetahat_fit <- function(object, complete = TRUE, type = NULL, cluster = NULL, data = NULL,
                              ...) {
  check_dots_empty(...)
  object <- attach_data(object, data)
  if (is.character(complete) && is.null(type)) {
    return(vcov(object, type = complete, cluster = cluster))
  }
  covariance <- NULL
  if (!is.null(type) || !is.null(cluster)) {
    type <- type %||% if (is.null(object$errors)) "HC0" else "HC1"
    types <- if (is.null(cluster)) c("model", "HC4", "HC4m", "HC5") else c("CR2", "CR3")
    type <- check_choice(type, "type", c("sandwich", paste0("HC", 0:3), types))
    if (type != "model") {
      type <- if (type == "sandwich") "HC0" else sub("CR", "HC", type, fixed = TRUE)
      covariance <- sandwich_covariance(object, type, cluster)
    }
  }
  covariance <- covariance %||% get_covariance_matrix(object)
  if (check_flag(complete, "complete") || !any(object$aliased)) {
    return(covariance)
  }
  kept <- covariance[!object$aliased, !object$aliased, drop = FALSE]
  set_clusters(kept, get_clusters(covariance))
}

sandwich_covariance <- function(fit, type, cluster) {
  uses_leverages <- !type %in% c("HC0", "HC1")
  tangent <- if (uses_leverages) {
    mean_tangent(fit, paste0("Covariances of type \"", type, "\""))
  } else {
    tangent(fit, "residuals")
  }
  fit <- unclass(fit)
  ways <- if (!is.null(cluster)) cluster_codes(fit, cluster, tangent)
  covariance <- compute_sandwich(fit, tangent, type, ways)
  if (is.null(ways)) covariance else finish_clustered(covariance, type, ways)
}

# The matrix that takes a sum of scores, in the tangent's orthonormal coordinates, to coefficients.
compute_bread <- function(tangent) {
  bread <- tangent$user_root
  if (is.null(tangent$slopes)) bread else bread %*% solve(orthonormal_gram(tangent, tangent$slopes))
}

# `ways` is NULL, or from cluster_codes(). The attribute "undetermined" then names the coefficients
# whose variance the clusters cannot estimate.
compute_sandwich <- function(fit, tangent, type, ways) {
  tangent <- expand_tangent(tangent)
  tangent$scores <- tangent$scores %||% product_of(tangent$weights, tangent$residuals)
  bread <- compute_bread(tangent)
  unknown <- is.na(diagonal_of(fit$covariance))
  df <- fit$df_residual + sum(tangent$others)
  undetermined <- NULL
  if (is.null(ways)) {
    if (!type %in% c("HC0", "HC1")) tangent$leverages <- leverages(tangent)
    meat <- independent_meat(tangent, type)
    if (max(0, tangent$leverages) == 1) unknown <- unknown | rests_on_one_row(fit, tangent)
    if (type == "HC1") meat <- meat * fit$n / df
  } else {
    df <- df + count_nested_levels(fit, ways, type %in% c("HC2", "HC3"))
    meat <- clustered_meat(tangent, ways, c(HC0 = 0, HC1 = 0, HC2 = 0.5, HC3 = 1)[[type]])
    undetermined <- !unknown & rests_on_one_cluster(tangent, bread, ways, attr(meat, "ways"))
    unknown <- unknown | undetermined
    if (type == "HC1") meat <- meat * (fit$n - 1) / df
  }
  covariance <- bread %*% tcrossprod(meat, bread)
  covariance <- (covariance + t.default(covariance)) / 2
  if (any(tangent$others)) {
    covariance <- add_dispersion_variance(covariance, fit, tangent, type, ways)
  }
  if (any(unknown)) covariance[unknown, ] <- covariance[, unknown] <- NA_real_
  dimnames(covariance) <- dimnames(fit$covariance)
  `attr<-`(covariance, "undetermined", if (any(undetermined)) names(fit$coefficients)[undetermined])
}

# The variance of a family's sigma or shape, and its correlation with the other estimates, come from
# the scores of the whole likelihood.
add_dispersion_variance <- function(covariance, fit, tangent, type, ways) {
  others <- tangent$others
  scores <- compute_sandwich(fit, score_tangent(fit), if (type == "HC0") type else "HC1", ways)
  scale <- replace(sqrt(abs(diag(covariance) / diag(scores))), others, 1)
  scale[!is.finite(scale)] <- 0
  covariance[, others] <- scale * scores[, others]
  covariance[others, ] <- t(covariance[, others])
  covariance
}

# J' diag(weights * counts) J, in the coordinates where the fit's own weights give the identity.
orthonormal_gram <- function(tangent, weights) {
  gram <- cpp_jacobian_gram(
    tangent$jacobian, product_of(weights, tangent$counts), list(), tangent$threads
  )
  crossprod(tangent$root, gram %*% tangent$root)
}

independent_meat <- function(tangent, type) {
  if (type %in% c("HC0", "HC1")) {
    return(orthonormal_gram(tangent, tangent$scores^2))
  }
  leverages <- tangent$leverages
  ratios <- if (!type %in% c("HC2", "HC3")) {
    leverages * sum(tangent$counts %||% length(leverages)) / get_tangent_rank(tangent)
  }
  exponents <- switch(type,
    HC2 = 1,
    HC3 = 2,
    HC4 = pmin(4, ratios),
    HC4m = pmin(1, ratios) + pmin(1.5, ratios),
    HC5 = pmin(ratios, max(4, 0.7 * max(ratios))) / 2
  )
  # The shift is score / (1 - leverage), and 0 at a leverage of 1.
  squares <- cpp_influence("shift", tangent$scores, NULL, leverages, 1, Inf, 1L)^2
  if (type != "HC3") squares <- squares * pmax(1 - leverages, 1e-20)^(2 - exponents)
  orthonormal_gram(tangent, squares)
}

# A row that the fit passes through has no residual to tell how large its error is.
rests_on_one_row <- function(fit, tangent) {
  alone <- tangent$leverages == 1
  rows <- tangent$user_root
  share <- rowSums(
    (rows %*% orthonormal_gram(tangent, product_of(tangent$weights, alone + 0))) * rows
  )
  affected <- share > 1e-8 * rowSums(rows^2)
  if (!any(affected)) {
    return(affected)
  }
  warn(
    "unit_leverage",
    paste0(
      "The fit passes through ", describe_rows(tangent_row_labels(fit, tangent, which(alone))),
      " whatever the response, so ", backticked(names(fit$coefficients)[affected]),
      " can have no sandwich variance."
    )
  )
  affected
}

tangent_row_labels <- function(fit, tangent, rows) {
  rows <- tangent$order[rows] %||% rows
  row_labels(fit$scope, fit$rows$index[rows] %||% rows)
}
