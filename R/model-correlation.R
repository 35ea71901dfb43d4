#' Correlated errors
#'
#' The `cov` argument of [fit_ls()], [fit_nls()], and of [fit_ml()] and [fit_bayes()] for normal
#' models, is `ar1()` or a known covariance matrix.
#'
#' # Autoregressive errors
#'
#' Errors that lie `k` steps apart have correlation `rho^k`. Time and memory grow in proportion to
#' the rows. [fit_ls()] estimates `rho` by REML, as `nlme::gls()` does, and [fit_nls()] by maximum
#' likelihood. Both keep it in `fit$correlation$rho`, and their standard errors and tests take it as
#' given. In [fit_ml()] and [fit_bayes()] it is a coefficient, `rho`, like any other. `weights` and
#' `sd` still set each row's spread.
#'
#' Without a time, the rows are taken in their order, and one that is dropped for a missing value
#' leaves a gap. Times need not be sorted or evenly spaced. If all gaps are multiples of the
#' shortest, that is the step. Otherwise the step is the median gap, and `rho` is not negative.
#'
#' # A known matrix
#'
#' The matrix has a row and a column for each row of the data, and replaces `sd`. As with error
#' bars, nothing is rescaled unless `scaled = TRUE`. With a density such as `dnorm(mean, s)`, the
#' covariance is `s^2` times the matrix.
#'
#' In both cases `logLik()` is the full likelihood, and predictions are of the mean: they do not
#' borrow from the errors of nearby rows.
#'
#' @param form One-sided formula: `~ time`, `~ time | series` or `~ 1 | series`. Different series
#'   are independent.
#' @param rho Number between -1 and 1: the correlation, if it is known.
#' @param method String: `"REML"` or `"ML"`, for least squares. `NULL` lets the fitter choose.
#' @return A list of class `thetahat_ar1`, for the argument `cov`.
#' @examples
#' lake <- data.frame(year = as.numeric(time(LakeHuron)), level = as.numeric(LakeHuron))
#' fit_ls(level ~ year, lake, cov = ar1(~year))
#' fit_ls(weight ~ Time, ChickWeight, cov = ar1(~ Time | Chick))
#'
#' # Error bars of 10 feet, and a calibration error of 5 that all rows share
#' fit_ls(dist ~ speed, cars, cov = diag(10^2, 50) + 5^2)
#' @export
ar1 <- function(form = NULL, rho = NULL, method = NULL) {
  if (!is.null(form) && !(inherits(form, "formula") && length(form) == 2L)) {
    abort_argument("form", "a one-sided formula such as `~ time | series`", form)
  }
  if (!is.null(rho) && !(is_number(rho) && abs(rho) < 1)) {
    abort_argument("rho", "a number between -1 and 1", rho)
  }
  if (!is.null(method)) method <- check_choice(method, "method", c("REML", "ML"))
  structure(list(form = form, rho = rho, method = method), class = "thetahat_ar1")
}

# Checks `cov` and `robust` against a fitter's other `arguments`, and adds them to those.
add_error_model <- function(arguments, cov, robust, columns) {
  given <- c(cov = !is.null(cov), robust = !is.null(robust) && !isFALSE(robust))
  if (!any(given)) {
    return(arguments)
  }
  refuse <- function(what, ...) {
    abort(
      "not_supported",
      paste0("`", names(which(given))[1L], "` cannot be used with ", what, "."),
      ...
    )
  }
  if (all(given)) refuse("`robust`")
  if (is_chunks(columns)) {
    abort("needs_rows", "`cov` and `robust` need all the rows in memory, not `chunks()`.")
  }
  if (given[["robust"]]) {
    arguments$robust <- check_choice(
      if (isTRUE(robust)) "huber" else robust, "robust", c("huber", "bisquare")
    )
    return(arguments)
  }
  if (is.list(arguments$formula) && length(arguments$formula) > 1L) refuse("several responses")
  if (!is.null(arguments$counts)) refuse("`counts`")
  if (identical(cov, ar1)) cov <- ar1()
  if (!inherits(cov, "thetahat_ar1")) {
    if (!is.null(arguments$weights) || !is.null(arguments$sd)) {
      refuse("`weights` or `sd` when it is a matrix", "Its diagonal holds the variances.")
    }
    cov <- check_covariance(cov)
  } else if (!is.null(cov$form)) {
    cov$form <- slim_formula(cov$form, names(columns))
  }
  arguments$cov <- cov
  arguments
}

check_covariance <- function(cov) {
  if (is.data.frame(cov) || isS4(cov)) cov <- as.matrix(cov)
  if (!is.matrix(cov) || !is.numeric(cov) || nrow(cov) != ncol(cov)) {
    abort_argument("cov", "`ar1()` or a square matrix", cov)
  }
  if (!all(is.finite(cov))) abort("bad_covariance", "`cov` has missing or infinite values.")
  if (any(diag(cov) <= 0)) {
    bad <- which(diag(cov) <= 0)
    abort(
      "bad_covariance",
      paste0(
        "The variances in `cov` must be positive, unlike ", describe_rows(bad, diag(cov)[bad]), "."
      )
    )
  }
  if (max(abs(cov - t(cov)) / tcrossprod(sqrt(diag(cov)))) > 1e-6) {
    abort("bad_covariance", "`cov` is not symmetric.")
  }
  cov
}

# `arguments` with a covariance matrix's diagonal as `sd`.
with_stated_errors <- function(arguments, columns = NULL) {
  if (is.matrix(arguments$cov)) {
    n <- attr(columns, "n", TRUE)
    if (!is.null(n) && n != nrow(arguments$cov)) abort_length("cov", arguments$cov, n)
    arguments$sd <- sqrt(unname(diag(arguments$cov)))
  }
  arguments
}

# The correlation of the errors in the `rows` of a scope. For a matrix, a list with its upper
# triangular `factor` and `log_determinant`. For ar1(), that object with:
#   order      NULL, or the places of the rows in the order of series and time
#   gaps       in that order, the steps since the row before; Inf where a series starts
#   step       in the units of the time, and `whole`, whether all gaps are whole numbers of it
#   typical    the median gap
#   estimated  whether `rho` is
bind_correlation <- function(cov, scope, rows) {
  index <- rows$index
  if (is.matrix(cov)) {
    if (!is.null(index)) cov <- cov[index, index, drop = FALSE]
    factor <- catch_error(chol(cov2cor(unname(cov))))
    if (is.null(factor) || min(diag(factor)) < 1e-7) {
      abort(
        "bad_covariance",
        "`cov` is not positive definite: some combination of the rows would have no error."
      )
    }
    return(list(factor = factor, log_determinant = 2 * sum(log(diag(factor)))))
  }
  rows$missing <- c(rows$missing, cov[["dropped"]]) # See refit_on_same_rows().
  places <- series_places(cov$form, scope, rows)
  order <- order(places$series, places$time, method = "radix")
  gaps <- c(Inf, diff(places$time[order]))
  gaps[which(diff(places$series[order]) != 0L) + 1L] <- Inf
  if (min(gaps) == 0) {
    same <- order[which.min(gaps) - 1:0]
    abort(
      "repeated_time",
      paste0("`ar1()` finds the same time in ", describe_rows(index[same] %||% same), "."),
      "If they belong to different series, say so, as in `ar1(~ time | series)`."
    )
  }
  if (all(is.infinite(gaps))) {
    abort("bad_covariance", "No series has two rows, so there is no correlation to estimate.")
  }
  correlation <- c(
    unclass(cov), cpp_convert_to_steps(gaps, is.null(places$column)),
    list(order = if (is.unsorted(order)) order, estimated = is.null(cov$rho))
  )
  correlation$unit <- places$unit
  if (!correlation$whole && isTRUE(cov$rho < 0)) {
    abort_argument("rho", "positive where the times are uneven", cov$rho)
  }
  correlation
}

series_places <- function(form, scope, rows, owners = NULL) {
  time <- if (!is.null(form)) form[[2L]] else 1
  series <- rep.int(1L, rows$n)
  if (call_name(time) == "|") {
    series <- group_codes(term_groups(time[[3L]], environment(form), scope, rows$index, "ar1()"))
    time <- time[[2L]]
  }
  if (!is.language(time)) {
    # A row that was dropped still counts as a step of its series.
    all <- sort(c(rows$index %||% seq_len(scope$n), rows$missing, rows$zero), method = "radix")
    if (!is.null(rows$subset) && is.unsorted(rows$subset)) all <- rows$subset
    keys <- c(
      if (max(series) > 1L) term_groups(form[[2L]][[3L]], environment(form), scope, all, NULL),
      if (!is.null(owners)) list(owners[all])
    )
    own <- if (length(keys)) group_codes(keys)
    steps <- if (is.null(own)) {
      seq_along(all)
    } else {
      replace(all, order(own, method = "radix"), seq_along(all))
    }
    return(list(series = series, time = as.double(steps[match(rows$index %||% all, all)])))
  }
  column <- column_in_rows(time, environment(form), scope, rows$index, "ar1()")
  values <- as_numbers(by_value(column), expression_label(time), rows$n)
  if (!all(is.finite(values))) {
    abort("infinite_value", paste(backticked(expression_label(time)), "is infinite in some rows."))
  }
  unit <- if (inherits(column, "Date")) "days" else if (inherits(column, "POSIXt")) "seconds"
  list(series = series, time = values, column = TRUE, unit = unit)
}

# The series and time of each row of the scope, for fits of many samples of its `rows`. `owners` is
# NULL, or the group of each row, within which row numbers count.
bind_series <- function(cov, scope, rows, owners = NULL) {
  places <- series_places(cov$form, scope, rows, owners)
  c(unclass(cov), list(
    series = spread_rows(as.double(places$series), rows$index, scope$n),
    times = spread_rows(places$time, rows$index, scope$n), counts_rows = is.null(places$column)
  ))
}

describe_correlation <- function(fit) {
  correlation <- fit$correlation %||% fit$model$correlation
  if (is.null(correlation$gaps)) {
    return(if (!is.null(correlation)) "Errors are correlated as given in cov")
  }
  form <- correlation$form[[2L]]
  series <- if (call_name(form) == "|") paste(" within", deparse1(form[[3L]]))
  if (!is.null(series)) form <- form[[2L]]
  step <- if (is.language(form)) {
    paste(
      c(
        "at a step of", format(correlation$step, digits = 4L), correlation$unit, "in",
        deparse1(form)
      ),
      collapse = " "
    )
  } else {
    "between successive rows"
  }
  value <- if (is.null(correlation$rho)) {
    correlation$parameter
  } else {
    format(correlation$rho, digits = if (correlation$rho > 0.999) 7L else 4L)
  }
  source <- if (!correlation$estimated) {
    " (given)"
  } else if (!is.null(correlation$rho)) {
    paste0(" (", correlation$method, ")")
  }
  paste0("AR(1) errors", series, ": correlation ", value, source, " ", step)
}
