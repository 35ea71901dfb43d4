#' Robust fits
#'
#' With `robust = "huber"` or `"bisquare"`, [fit_ls()] and [fit_nls()] give less weight to rows with
#' large residuals. Both are 95% as efficient as least squares when the errors are normal.
#'
#' Huber's weights fall off beyond 1.345 standard deviations, and a linear fit is unique. Tukey's
#' bisquare gives no weight at all beyond 4.685, and starts from Huber's fit. The standard deviation
#' is the median absolute residual over 0.6745, which `sigma()` gives. It is estimated even with
#' `sd`, whose error bars then serve as relative weights. Neither method withstands a wild value of
#' a predictor: look at [hatvalues()][thetahat_influence]. Each of several responses has its own
#' standard deviation.
#'
#' Standard errors are those of `MASS::rlm()`. Tests, [anova()][anova.thetahat_fit] of one fit,
#' [select_terms()] and `deviance()` are those of least squares on Huber's pseudo-observations.
#' There is no likelihood. `fit$robust$weights` holds the weight of each row used.
#'
#' @references Huber, P. J. (1981). *Robust Statistics*, sections 7.6 and 7.10. Wiley.
#' @examples
#' fit <- fit_ls(stack.loss ~ ., stackloss, robust = "bisquare")
#' summary(fit)
#' round(fit$robust$weights, 2)
#' @name thetahat_robust
NULL

# The problem of the ordinary curve whose response is a robust fit's pseudo-observations.
with_pseudo_observations <- function(problem) {
  pseudo <- split(problem$variant$pseudo, get_part_numbers(problem$rows))
  problem$variant <- NULL
  for (k in seq_along(pseudo)) {
    values <- spread_rows(pseudo[[k]], problem$rows[[k]]$index, problem$scope$n)
    problem$bound <- add_column(problem$bound, values)
    problem$bound$parts[[k]]$expressions$response <- problem$bound$added
  }
  problem
}

# The response that each observation belongs to, given the `rows` of each response.
get_part_numbers <- function(rows) rep(seq_along(rows), vapply(rows, `[[`, 0L, "n"))

# The rank of each row of a curve's data by its factors and then its first numeric predictor, or
# NULL if it has none.
rank_along_predictors <- function(problem) {
  outline <- curve_outline(problem)
  if (length(outline$numeric)) {
    keys <- problem$scope$data[c(setdiff(outline$predictors, outline$numeric), outline$numeric[1L])]
    keys <- unname(lapply(keys, function(key) xtfrm(by_value(key))))
    as.double(order(do.call(order, keys)))
  }
}

#' @export
finish_variant.thetahat_robust <- function(variant, fit) with_robust(fit, unclass(variant))

# Completes a fit to the pseudo-observations.
with_robust <- function(fit, robust) {
  fit$robust <- robust[c("method", "scale", "weights", "slopes")]
  fit$log_likelihood <- NA_real_
  if (!robust$converged) {
    note <- "The iteration for the robust weights did not converge."
    warn("not_converged", note)
    fit$notes <- c(fit$notes, note)
  }
  fit
}

robust_tangent <- function(tangent, robust) {
  tangent[c("sigma", "df")] <- list(robust$scale, Inf)
  tangent$scores <- product_of(tangent$weights, robust$weights * tangent$residuals)
  tangent$slopes <- product_of(tangent$weights, robust$slopes)
  tangent
}

describe_robust <- function(fit) {
  robust <- fit$robust
  if (!is.null(robust)) {
    low <- which(robust$weights < 0.5)
    low <- low[order(robust$weights[low])]
    rows <- row_labels(fit$scope, fit$rows$index[low] %||% low)
    paste0(
      "Robust fit with ", c(huber = "Huber's", bisquare = "bisquare")[[robust$method]], " weights",
      if (length(low)) {
        paste(", below a half in", describe_rows(rows, round(robust$weights[low], 2L), 4L))
      }
    )
  }
}
