#' Bayes estimates and their risk
#'
#' The Bayes estimate is the value whose loss, averaged over the posterior, is least.
#'
#' | `loss` | Estimate |
#' | --- | --- |
#' | `"quadratic"` | The posterior mean |
#' | `"absolute"` | The posterior median |
#' | `"zero_one"` | The joint mode, on the parameters' own scale and with no Jacobian |
#' | A function | Its minimiser, for each coefficient in turn |
#'
#' A hierarchical model usually has no joint mode, since its density grows without limit as a scale
#' shrinks. Asking for it is then an error.
#'
#' @param object,fit A fit made by [fit_bayes()].
#' @param loss String, or a function of `estimate` (one number) and `truth` (possible values of one
#'   coefficient) that gives the loss at each of them.
#' @param estimate Numeric vector: a value for each coefficient, or for some of them by name. `NULL`
#'   means the Bayes estimate under `loss`.
#' @param ... Not used.
#' @return A named numeric vector: the estimates, or the expected loss for each coefficient. The
#'   expected zero-one loss of a continuous parameter is 1, whatever the estimate.
#' @examples
#' trials <- data.frame(y = c(1, 0, 0, 0, 1, 0, 0, 0))
#' fit <- fit_bayes(y ~ dbern(p), trials, prior = list(p ~ dbeta(1, 1)))
#' coef(fit)
#' coef(fit, loss = "zero_one")
#'
#' # Too low costs nine times as much as too high
#' cautious <- function(estimate, truth) ifelse(estimate < truth, 9, 1) * abs(estimate - truth)
#' coef(fit, loss = cautious)
#' expected_loss(fit, c(p = 0.3), cautious)
#' @export
coef.thetahat_bayes <- function(object, loss = "quadratic", ...) {
  if (!identical(...names(), "complete")) check_dots_empty(...)
  loss <- check_loss(loss)
  estimates <- object$coefficients
  if (is.function(loss)) {
    for (j in which(object$free)) {
      estimates[j] <- minimise_risk(coefficient_marginal(object, j), loss)
    }
    return(estimates)
  }
  if (loss == "zero_one" && anyNA(object$estimates[, "mode"])) {
    abort(
      "no_mode", "This posterior has no single joint mode, so the zero-one loss gives no estimate.",
      "Its density is flat or grows without limit. Use the mean or the median."
    )
  }
  replace(estimates, object$free, object$estimates[, loss_estimates[[loss]]])
}

loss_estimates <- c(quadratic = "mean", absolute = "median", zero_one = "mode")

check_loss <- function(loss) {
  if (is.function(loss)) {
    return(vectorise_loss(loss))
  }
  check_choice(
    if (is.character(loss)) sub("[- ]", "_", loss) else loss, "loss", names(loss_estimates)
  )
}

# A loss written for one value, with if() or max(), is called on each value in turn.
vectorise_loss <- function(loss) {
  force(loss)
  one_by_one <- FALSE
  function(estimate, truth) {
    values <- if (!one_by_one) catch_error(loss(estimate, truth))
    if (length(values) != length(truth)) {
      one_by_one <<- TRUE
      values <- unlist(lapply(truth, function(value) loss(estimate, value)))
    }
    if (
      !(is.numeric(values) || is.logical(values)) ||
        length(values) != length(truth) ||
        anyNA(values)
    ) {
      abort(
        "bad_loss",
        paste0(
          "`loss` must give one number for each value of `truth`, but does not at the estimate ",
          format(estimate), "."
        )
      )
    }
    as.double(values)
  }
}

posterior_risk <- function(marginal, estimate, loss) {
  marginal_mean(marginal, function(truth) loss(estimate, truth), estimate)
}

# Scans the posterior's quantiles, and beyond them while the risk still falls, before refining. The
# scan takes evenly spaced quantiles in place of many draws; later steps take them all.
minimise_risk <- function(marginal, loss) {
  risk <- function(estimate, over = marginal) {
    min(posterior_risk(over, estimate, loss), .Machine$double.xmax)
  }
  count <- length(marginal$draws)
  scanned <- pnorm(seq.int(-4, 4, 0.25))
  grid <- marginal$quantile(c(scanned, if (count > 1000L) (1:250 - 0.5) / 250))
  rough <- if (count > 1000L) list(draws = grid[-seq_along(scanned)])
  grid <- unique(grid[seq_along(scanned)])
  if (length(grid) < 3L) {
    return(grid[1L])
  }
  risks <- vapply(grid, risk, 0, rough %||% marginal)
  best <- which.min(risks)
  if (!is.null(rough)) risks[] <- NA
  repeat {
    unknown <- which(is.na(risks) & abs(seq_along(grid) - best) <= 1L)
    if (!length(unknown)) break
    risks[unknown] <- vapply(grid[unknown], risk, 0)
    best <- which.min(risks)
  }
  for (widening in 1:30) {
    best <- which.min(risks)
    if (best > 1L && best < length(grid)) break
    beyond <- grid[best] + 2 * (grid[best] - grid[if (best == 1L) 2L else best - 1L])
    value <- tryCatch(suppressWarnings(risk(beyond)), thetahat_bad_loss = function(e) Inf)
    risks <- c(risks, value)[order(c(grid, beyond))]
    grid <- sort(c(grid, beyond))
  }
  if (best == 1L || best == length(grid) || widening == 30L) {
    abort(
      "bad_loss",
      "The expected loss has no minimum: it is flat, infinite or falls without end."
    )
  }
  # Measured from the best point, so that a large offset does not set the precision.
  around <- grid[best + c(-1L, 1L)] - grid[best]
  # Draws fix the minimum to about a hundredth of this stretch.
  tolerance <- diff(around) * if (count) 1e-6 else 1e-9
  found <- optimize(function(step) risk(grid[best] + step), around, tol = tolerance)
  grid[best] + if (found$objective <= risks[best]) found$minimum else 0
}

#' @rdname coef.thetahat_bayes
#' @export
expected_loss <- function(fit, estimate = NULL, loss = "quadratic") {
  check_bayes_fit(fit)
  estimate <- estimate %||% coef(fit, loss = loss)
  loss <- check_loss(loss)
  names <- names(fit$coefficients)
  if (
    !is.numeric(estimate) ||
      anyNA(estimate) ||
      (is.null(names(estimate)) && length(estimate) != length(names))
  ) {
    abort_argument("estimate", "a number for each coefficient, or named numbers for some", estimate)
  }
  positions <- match(pick_coefficients(fit, names(estimate)), names)
  risks <- vapply(seq_along(positions), function(i) {
    j <- positions[i]
    marginal <- coefficient_marginal(fit, j) %||% sample_marginal(fit$coefficients[[j]])
    switch(
      if (is.function(loss)) "own" else loss,
      quadratic = (if (fit$free[j]) fit$covariance[j, j] else 0) +
        (estimate[[i]] - fit$coefficients[[j]])^2,
      absolute = posterior_risk(marginal, estimate[[i]], function(a, b) abs(a - b)),
      zero_one = as.double(fit$free[j] || estimate[[i]] != fit$coefficients[[j]]),
      own = posterior_risk(marginal, estimate[[i]], loss)
    )
  }, 0)
  setNames(risks, names[positions])
}

check_bayes_fit <- function(fit, name = "fit") {
  if (!inherits(check_fit_object(fit, name), "thetahat_bayes")) {
    abort(
      "bad_argument", paste0("`", name, "` must be a fit made by `fit_bayes()`."),
      "`fit_bayes(fit, prior = )` turns another fit into one."
    )
  }
  fit
}
