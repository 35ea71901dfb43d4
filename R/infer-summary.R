#' Summarise a fit
#'
#' Estimates with their standard errors and tests, and measures of the whole fit. The tests are t
#' and F where a scale was estimated, and z and chi-square otherwise.
#'
#' @param object,x A fit, or its summary.
#' @param vcov `NULL` for the fit's own covariance; a `type` of [vcov.thetahat_fit()] such as
#'   `"HC3"`; a formula of clusters such as `~ id`; or a matrix, or a function of the fit that gives
#'   one.
#' @param digits Whole number: significant digits to print.
#' @param row.names,optional,... Not used.
#' @return A list of class `summary.thetahat_fit`. `coefficients` is a matrix with R's usual
#'   columns. A fit with normal errors adds `sigma`, and one with error bars adds `goodness`: the
#'   chi-square, its degrees of freedom and its upper tail. A linear fit adds `r.squared`,
#'   `adj.r.squared` and `fstatistic` (or `chisq.statistic`). A clustered `vcov` adds the counts of
#'   `clusters`, and each test's `cluster_df`. `as.data.frame()` of a fit or its summary gives the
#'   table of coefficients.
#' @examples
#' fit <- fit_ls(len ~ supp * dose, ToothGrowth)
#' summary(fit)
#' summary(fit)$r.squared
#' as.data.frame(fit)
#' @export
summary.thetahat_fit <- function(object, vcov = NULL, ...) {
  check_dots_empty(...)
  check_fit_object(object, "object")
  vcov <- suppressMessages(given_covariance(object, vcov), "thetahat_cluster_not_estimable")
  df <- get_test_df(object, vcov, diag(length(object$coefficients)))
  table <- coefficient_table(object, vcov, df)
  aliased <- object$aliased
  if (any(aliased)) table <- table[!aliased, , drop = FALSE]
  statistics <- fit_statistics(object)
  if (!is.null(vcov)) {
    # The overall test rests on the fit's own covariance.
    statistics$fstatistic <- statistics$chisq.statistic <- NULL
    object$given_covariance <- TRUE
    clusters <- get_clusters(vcov)
    object$notes <- c(object$notes, if (is.null(clusters)) {
      "Standard errors are from the covariance given as `vcov`."
    } else {
      c(describe_clusters(clusters), clusters$notes)
    })
    if (!is.null(clusters)) {
      statistics$clusters <- clusters$counts
      statistics$cluster_df <- replace(
        setNames(rep_len(df, nrow(vcov)), rownames(vcov)), is.na(diagonal_of(vcov)), NA
      )
      statistics$satterthwaite <- !is.null(clusters$codes)
    }
  }
  shown <- list(call = object$call, coefficients = table, aliased = aliased, fit = object)
  `class<-`(c(shown, statistics), "summary.thetahat_fit")
}

coefficient_table <- function(fit, vcov = NULL,
                              df = get_test_df(fit, vcov, diag(length(fit$coefficients)))) {
  errors <- standard_errors(fit, vcov)
  estimates <- fit$coefficients
  statistic <- estimates / errors
  p <- if (all(df > 0)) 2 * pt(-abs(statistic), df) else statistic * NaN
  table <- cbind(Estimate = estimates, `Std. Error` = errors, `t value` = statistic, `Pr(>|t|)` = p)
  if (is.infinite(df[1L])) dimnames(table)[[2L]][3:4] <- c("z value", "Pr(>|z|)")
  table
}

#' @export
fit_statistics.thetahat_fit <- function(fit) {
  fit <- unclass(fit)
  statistics <- list(n = fit$n, df.residual = fit$df_residual, deviance = fit$deviance)
  statistics$sigma <- fit$sigma
  if (any(fit$errors == c("known", "scaled"))) {
    p <- if (fit$df_residual > 0) pchisq(fit$deviance, fit$df_residual, lower.tail = FALSE) else NA
    statistics$goodness <- c(chisq = fit$deviance, df = fit$df_residual, p.value = p)
  }
  statistics
}

#' @rdname summary.thetahat_fit
#' @export
as.data.frame.summary.thetahat_fit <- function(x, row.names = NULL, optional = FALSE, ...) {
  table <- x$coefficients
  data.frame(term = as.character(rownames(table)), table, row.names = NULL, check.names = FALSE)
}

#' @rdname summary.thetahat_fit
#' @export
as.data.frame.thetahat_fit <- function(x, row.names = NULL, optional = FALSE, ...) {
  as.data.frame(summary(x))
}

#' Confidence intervals for coefficients
#'
#' Exact intervals for a linear fit. For a curve or a likelihood, an interval holds the values that
#' the likelihood-ratio test does not reject, so it need not be symmetric, and a limit that the data
#' do not set is infinite. For a posterior, see [summary.thetahat_bayes()].
#'
#' @param object A fit.
#' @param parm Character or numeric vector: the coefficients, by name or position. All by default.
#' @param level Number between 0 and 1.
#' @param method String. `"wald"` gives the estimate plus and minus a multiple of its standard
#'   error, which is exact for a linear fit. `"profile"` follows the likelihood of other fits, and
#'   is the default unless `vcov` is given or the fit was made from [chunks()].
#' @inheritParams summary.thetahat_fit
#' @param ... Not used.
#' @return A matrix with a row for each coefficient, and its lower and upper limits.
#' @examples
#' confint(fit_ls(dist ~ speed, cars), level = 0.9)
#' @export
confint.thetahat_fit <- function(object, parm = NULL, level = 0.95, method = c("profile", "wald"),
                                 vcov = NULL, ...) {
  check_dots_empty(...)
  check_level(level)
  parm <- pick_coefficients(object, parm)
  if (missing(method) && !is.null(object$source)) method <- "wald"
  if (!missing(method) && !is.null(vcov) && identical(method, "profile")) {
    abort("bad_argument", "Only `method = \"wald\"` uses `vcov`.")
  }
  profile <- check_choice(method, "method", c("profile", "wald")) == "profile" && is.null(vcov)
  limits <- if (profile) profile_limits(object, parm, level)
  if (is.null(limits)) {
    vcov <- given_covariance(object, vcov)
    names <- names(object$coefficients)
    df <- get_test_df(object, vcov, outer(parm, names, "==") + 0)
    margin <- critical_value(object, level, df) * standard_errors(object, vcov)[parm]
    limits <- object$coefficients[parm] + cbind(-margin, margin)
  }
  dimnames(limits) <- list(parm, limit_labels(level))
  limits
}

# The multiple of a standard error that gives a two-sided interval. predict() sets the fit's
# `test_df` to those of each row.
critical_value <- function(fit, level, df = fit[["test_df"]] %||% reference_df(fit)) {
  qt((1 - level) / 2, replace(df, df <= 0, NaN), lower.tail = FALSE)
}

# Two columns: minus and plus `quantile` times `se`.
get_margins <- function(se, quantile) cbind(-quantile * se, quantile * se, deparse.level = 0L)

limit_labels <- function(level) {
  paste(format(50 * (1 + c(-level, level)), trim = TRUE, scientific = FALSE, digits = 3L), "%")
}

# The names of the coefficients that `parm` picks by name or position.
pick_coefficients <- function(fit, parm) {
  names <- as.character(names(fit$coefficients))
  if (is.character(parm)) {
    unknown <- setdiff(parm, names)
    if (length(unknown)) abort_unknown_coefficient(unknown, names)
    return(parm)
  }
  if (is.numeric(parm) && any(parm != round(parm), na.rm = TRUE)) {
    abort(
      "bad_argument", "`parm` must be names or positions of coefficients.",
      paste0("For a confidence level, write `level = ", parm[1L], "`.")
    )
  }
  picked <- if (is.null(parm)) {
    names
  } else if (is.numeric(parm) || is.logical(parm)) {
    names[parm]
  } else {
    NA
  }
  if (anyNA(picked)) abort_argument("parm", "names or positions of coefficients", parm)
  picked
}

abort_unknown_coefficient <- function(unknown, names) {
  abort(
    "unknown_coefficient",
    paste0("The fit has no coefficient ", backticked(unknown, last = "or"), "."),
    suggest_name(unknown[1L], names) %||% paste0("It has ", backticked(names, 12L), ".")
  )
}
