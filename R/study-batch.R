# Many fits of one model. Where it can, a `plan` runs them in one C++ loop; otherwise they are made
# one by one in R. Either way the result is a list of `estimates`, with an element or a column for
# each fit:
#
#   points       the coefficients, with a named row for each
#   covariances  flattened, and `limits`, the lower ends and then the upper, if not Wald's;
#                both only if `errors` were asked for
#   status       one of `outcomes`, or a message; `usable` says whether the point counts
#   n, df_residual, df (of tests), sigma, deviance

# Keep in step with Outcome in C++.
outcomes <- c(
  "ok", "on a bound", "undetermined", "not converged", "no maximum", "too few rows", "not finite",
  "constraints not met", "unbounded likelihood", "improper posterior"
)

# The warnings after which an estimate does not count.
failing_warnings <- c(
  thetahat_not_converged = "not converged", thetahat_not_identifiable = "undetermined",
  thetahat_collinear = "undetermined", thetahat_separation = "no maximum",
  thetahat_improper_posterior = "improper posterior"
)

# The `value` of an expression or its `error`, with a `status` from its conditions, which are kept
# quiet.
attempt <- function(expression) {
  result <- list(status = "ok")
  first_line <- function(condition) sub("\n.*", "", conditionMessage(condition))
  tryCatch(
    withCallingHandlers(
      value <- expression,
      message = function(m) tryInvokeRestart("muffleMessage"),
      warning = function(w) {
        failure <- unname(failing_warnings[intersect(class(w), names(failing_warnings))])
        # The coefficients are finite: they rest on the other rows.
        if (inherits(w, "thetahat_separated_rows")) failure <- "ok"
        if (!result$status %in% failing_warnings) result$status <<- c(failure, first_line(w))[1L]
        tryInvokeRestart("muffleWarning")
      }
    ),
    error = function(e) {
      if (is_timeout(e)) stop(e)
      value <<- NULL
      result <<- list(status = first_line(e), error = e)
    }
  )
  c(result, list(value = value))
}

# fit_one(k) gives a fit, or named numbers. read(fit) gives its `point` and perhaps its `limits`.
fit_one_by_one <- function(count, fit_one, errors = FALSE, progress = NULL,
                           read = function(fit) list(point = coef(fit))) {
  bind_estimates(lapply(seq_len(count), function(k) {
    tried <- attempt(one_estimate(fit_one(k), read, errors))
    if (!is.null(progress)) progress(k)
    estimate <- tried$value %||% one_estimate(NULL, read, errors)
    if (tried$status != "ok") estimate$status <- tried$status
    estimate$usable <- is.null(tried$error) && !tried$status %in% failing_warnings
    estimate$error <- tried$error
    estimate
  }))
}

one_estimate <- function(fit, read, errors) {
  is_fit <- inherits(fit, "thetahat_fit")
  own <- if (is.list(fit) && is.object(fit) && !is.data.frame(fit)) {
    read(fit)
  } else {
    list(point = unlist(fit))
  }
  point <- own$point
  if (!is.null(fit) && (!(is.numeric(point) || is.logical(point)) || is.null(names(point)))) {
    abort("bad_estimator", "An estimator must give a fit, or numbers with names.")
  }
  df <- if (is_fit) reference_df(fit) else Inf
  fit <- if (is_fit) unclass(fit)
  fact <- function(name) as.double(c(fit[[name]], NA)[1L])
  is_held <- any(fit[["states"]] %in% c("on bound", "at edge", "at limit"))
  estimate <- list(
    points = matrix(as.double(point), ncol = 1L, dimnames = list(names(point), NULL)),
    status = if (is_held) "on a bound" else "ok", n = fact("n"), df_residual = fact("df_residual"),
    df = df, sigma = if (is.finite(df)) fact("sigma") else NA_real_, deviance = fact("deviance")
  )
  if (errors) {
    covariance <- if (is_fit) get_covariance_matrix(fit)
    known <- is_fit && length(covariance) == length(point)^2
    estimate$covariances <- matrix(if (known) covariance else NA_real_, length(point)^2, 1L)
    estimate$limits <- matrix(own$limits %||% NA_real_, 2L * length(point), 1L)
  }
  estimate
}

# Joins lists of estimates, whose coefficients may differ. Keeps the first `error` of a fit in R.
bind_estimates <- function(all) {
  joined <- all[[1L]]
  if (length(all) == 1L) {
    return(joined)
  }
  names <- unique(unlist(lapply(all, function(each) dimnames(each$points)[[1L]])))
  all <- lapply(all, align_estimates, as.character(names))
  for (field in names(joined)[names(joined) != "error"]) {
    join <- if (is.matrix(joined[[field]])) cbind else c
    joined[[field]] <- do.call(join, lapply(all, `[[`, field))
  }
  for (each in all) joined$error <- joined$error %||% each$error
  joined
}

align_estimates <- function(estimates, names) {
  if (identical(dimnames(estimates$points)[[1L]], names)) {
    return(estimates)
  }
  size <- nrow(estimates$points)
  found <- match(names, rownames(estimates$points))
  estimates$points <- estimates$points[found, , drop = FALSE]
  rownames(estimates$points) <- names
  if (!is.null(estimates$covariances)) {
    cells <- c(outer(found, size * (found - 1L), "+"))
    estimates$covariances <- estimates$covariances[cells, , drop = FALSE]
    estimates$limits <- estimates$limits[c(found, size + found), , drop = FALSE]
  }
  estimates
}

take_estimates <- function(estimates, which) {
  for (name in names(estimates)[names(estimates) != "error"]) {
    field <- estimates[[name]]
    estimates[[name]] <- if (is.matrix(field)) field[, which, drop = FALSE] else field[which]
  }
  estimates
}

# Shaped as `points`.
estimate_errors <- function(estimates) {
  size <- nrow(estimates$points)
  sqrt(estimates$covariances[seq.int(1L, by = size + 1L, length.out = size), , drop = FALSE])
}

# quantile(df) for each fit, of which most share their degrees of freedom.
at_each_df <- function(estimates, quantile) {
  distinct <- unique(estimates$df[which(estimates$df > 0)])
  quantile(distinct)[match(estimates$df, distinct)]
}

estimate_quantiles <- function(estimates, level) {
  at_each_df(estimates, function(df) qt((1 + level) / 2, df))
}

# "not converged (3), too few rows (1)"
describe_statuses <- function(status) {
  counts <- sort(table(status), decreasing = TRUE)
  enumerate(paste0(sub("\\.$", "", names(counts)), " (", format_count(c(counts)), ")"), 4L)
}
