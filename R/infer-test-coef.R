#' Test whether coefficients equal given values
#'
#' Tests one or more equations in the coefficients, all together. For a fit made by [fit_bayes()],
#' gives the posterior probability of inequalities instead: see [derive.thetahat_bayes()].
#'
#' Write a coefficient as the fit prints it: `(Intercept)`, `I(x^2)`, `top[treated]`. Put backticks
#' around a name that is not valid R. The name of a term with several coefficients, such as a
#' factor, stands for each of them. Other names are numbers from the workspace.
#'
#' @param fit A fit.
#' @param ... One-sided formulas such as `~ distance == 500` or `~ a == b`. Without `==`, the
#'   expression is tested against zero.
#' @param method String. `"wald"` uses the covariance of the estimates. `"lr"` fits the model again
#'   under the hypothesis, and compares the likelihoods. For equations that are linear in the
#'   coefficients of a linear fit, they are the same.
#' @inheritParams summary.thetahat_fit
#' @return A list of class `thetahat_test`, with `statistic` (F where a scale was estimated, else
#'   chi-square), `df`, `df.residual` and `p.value`. For each equation, `estimate` is its left side
#'   less its right, and `std.error` the standard error of that. `as.data.frame()` gives one row.
#' @examples
#' fit <- fit_ls(dist ~ speed, cars)
#' test_coef(fit, ~ speed == 3)
#' test_coef(fit, ~ (Intercept) == 0, ~ speed == 3)
#' @export
test_coef <- function(fit, ..., method = c("wald", "lr"), vcov = NULL) {
  hypotheses <- unlist(with_tilde(list(...), "~ x == 0"))
  if (inherits(check_fit_object(fit), "thetahat_bayes")) {
    return(posterior_test(fit, hypotheses))
  }
  method <- check_choice(method, "method", c("wald", "lr"))
  if (method == "lr" && !is.null(vcov)) abort("bad_argument", "Only the Wald test uses `vcov`.")
  equations <- do.call(c, lapply(hypotheses, read_equations, fit))
  if (!length(equations)) abort("bad_hypothesis", "Give a hypothesis, such as `~ x == 0`.")
  labels <- vapply(equations, `[[`, "", "label")
  used <- sort(unique(unlist(lapply(equations, `[[`, "used"))))
  at <- evaluate_equations(equations, fit$coefficients, used)
  vcov <- given_covariance(fit, vcov)
  root <- covariance_root(fit, used, vcov)
  unknown <- is.na(fit$coefficients[used]) | (method == "wald" & is.na(root[, 1L]))
  if (any(unknown) || (method == "wald" && !all(is.finite(c(at$value, at$gradient))))) {
    abort_untestable(fit, used[unknown], labels)
  }
  spread <- at$gradient %*% root
  count <- if (!is.null(get_clusters(vcov))) qr(at$gradient)$rank
  if (isTRUE(count >= min(Inf, get_clusters(vcov)$counts))) abort_too_few_clusters(vcov, count)
  test <- if (method == "wald") {
    quadratic_test(at$value, spread)
  } else {
    likelihood_ratio_test(fit, equations, used, root)
  }
  scaled <- scale_wald_test(
    fit, vcov, test$value, test$df, at$gradient %*% outer(used, seq_along(fit$coefficients), "==")
  )
  statistic <- scaled$statistic
  reference <- scaled$df
  structure(class = "thetahat_test", list(
    hypothesis = labels, method = method, estimate = setNames(at$value, labels),
    std.error = setNames(sqrt(rowSums(spread^2)), labels), statistic = statistic, df = test$df,
    df.residual = reference, p.value = test_p_value(statistic, test$df, reference)
  ))
}

abort_untestable <- function(fit, positions, labels) {
  if (!length(positions)) {
    abort("bad_hypothesis", paste(backticked(labels), "cannot be evaluated at the estimates."))
  }
  estimated <- !anyNA(fit$coefficients[positions])
  abort(
    "not_estimable",
    paste0(
      "The hypothesis involves ", backticked(names(fit$coefficients)[positions]), ", which has no ",
      if (estimated) "standard error." else "estimate."
    ),
    if (estimated) "Try `method = \"lr\"`."
  )
}

# A matrix A with A A' the covariance of the coefficients in `used`. Rows are NA where that is.
covariance_root <- function(fit, used, vcov = NULL) {
  if (is.null(vcov) && !is.null(fit$root)) {
    return(fit$root[used, , drop = FALSE])
  }
  covariance <- (vcov %||% fit$covariance)[used, used, drop = FALSE]
  errors <- sqrt(diagonal_of(covariance))
  root <- matrix(errors * 0, length(used), length(used))
  kept <- which(is.finite(errors) & errors > 0)
  if (length(kept)) {
    parts <- eigen(cov2cor(covariance[kept, kept, drop = FALSE]), symmetric = TRUE)
    values <- ifelse(parts$values > 1e-15 * parts$values[1L], parts$values, 0)
    root[kept, kept] <- errors[kept] * parts$vectors * rep(sqrt(values), each = length(kept))
  }
  root
}

# For departures with covariance spread spread': the chi-square `value`, and its `df` once
# equations that follow from the others are set aside.
quadratic_test <- function(departures, spread, tolerance = 1e-11) {
  decomposition <- qr(t(spread), tol = tolerance)
  kept <- seq_len(decomposition$rank)
  if (!length(kept)) {
    if (any(departures != 0)) {
      return(list(value = Inf, df = length(departures)))
    }
    abort("bad_hypothesis", "The hypothesis holds whatever the data, so there is nothing to test.")
  }
  factor <- qr.R(decomposition)[kept, , drop = FALSE]
  departures <- departures[decomposition$pivot]
  scores <- backsolve(factor, departures[kept], length(kept), transpose = TRUE)
  implied <- drop(crossprod(factor, scores))
  size <- drop(crossprod(abs(factor), abs(scores) + 1))
  if (any(abs(implied - departures) > 1e-6 * size)) {
    abort("bad_hypothesis", "The equations contradict each other.")
  }
  list(value = sum(scores^2), df = length(kept))
}

# The least deviance over the coefficients in `used` that satisfy the equations. The search moves in
# the plane that the Wald test would use, in standard errors, and returns from it to the equations.
likelihood_ratio_test <- function(fit, equations, used, root) {
  estimates <- replace(fit$coefficients, !is.finite(fit$coefficients), 0)
  if (anyNA(root) || qr(t(root), tol = 1e-14)$rank < length(used)) {
    root <- diag(pmax(abs(estimates[used]), 1) / 10, length(used))
  }
  root <- t(qr.R(qr(t(root), tol = 0)))
  satisfy <- function(values) {
    for (iteration in 1:100) {
      at <- evaluate_equations(equations, replace(estimates, used, values), used)
      spread <- at$gradient %*% root
      if (!all(is.finite(c(at$value, spread)))) break
      parts <- svd(spread, nv = length(used))
      kept <- which(parts$d > 1e-11 * parts$d[1L])
      step <- parts$v[, kept, drop = FALSE] %*%
        (crossprod(parts$u[, kept, drop = FALSE], at$value) / parts$d[kept])
      moved <- values - drop(root %*% step)
      if (
        iteration > 1L && (sum(step^2) < 1e-20 || all(abs(moved - values) <= 4e-16 * abs(values)))
      ) {
        df <- quadratic_test(at$value, spread)$df
        return(list(values = moved, df = df, free = root %*% parts$v[, -kept, drop = FALSE]))
      }
      values <- moved
    }
  }
  nearest <- satisfy(estimates[used])
  if (is.null(nearest)) {
    abort("bad_hypothesis", "No coefficients were found that satisfy the hypothesis.")
  }
  scale <- if (is.finite(reference_df(fit))) fit$sigma^2 else 1
  excess <- function(values) (restricted_deviance(fit, values) - fit$deviance) / scale
  value <- excess(nearest$values)
  if (ncol(nearest$free)) {
    value <- min(value, nlminb(numeric(ncol(nearest$free)), function(move) {
      point <- satisfy(nearest$values + drop(nearest$free %*% move))
      if (is.null(point)) Inf else tryCatch(excess(point$values), thetahat_error = function(e) Inf)
    })$objective)
  }
  list(value = max(value, 0), df = nearest$df)
}

#' @export
print.thetahat_test <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  title <- c(wald = "Wald", lr = "Likelihood-ratio")[[x$method]]
  writeLines(c(paste0(title, " test", if (length(x$hypothesis) > 1L) " of all together"), ""))
  print(cbind(`Left - right` = x$estimate, `Std. Error` = x$std.error), digits = digits)
  writeLines(c("", describe_test(x$statistic, x$df, x$df.residual, digits)))
  invisible(x)
}

#' @export
as.data.frame.thetahat_test <- function(x, row.names = NULL, optional = FALSE, ...) {
  single <- function(value) if (length(value) == 1L) unname(value) else NA_real_
  new_table(c(
    list(
      hypothesis = paste(x$hypothesis, collapse = ", "), estimate = single(x$estimate),
      std.error = single(x$std.error)
    ),
    lapply(x[c("statistic", "df", "df.residual", "p.value")], unname)
  ))
}
