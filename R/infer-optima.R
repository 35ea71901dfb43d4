#' List the minima of a fit
#'
#' A sum of squares may have several minima, and a likelihood several maxima, which are minima of
#' its deviance. This lists those that the search found, and runs the search if the fit came
#' straight from its start. Minima that differ only in signs, in the order of like terms or in whole
#' turns of a phase count as one. No search can promise to find them all.
#'
#' @param fit A fit made by [fit_nls()], [fit_xy()] or [fit_ml()].
#' @param x A result of `optima()`.
#' @param digits Whole number: significant digits.
#' @param row.names,optional,... Not used.
#' @return A list of fits of class `thetahat_optima`, best first; those that break `constraints`
#'   come last. `as.data.frame()` gives a row for each, with its `deviance`, its `excess` over the
#'   least (in units of a squared t or z value), and its coefficients.
#' @examples
#' fit <- fit_nls(conc ~ Dose * ka / (V * (ka - ke)) * (exp(-ke * Time) - exp(-ka * Time)),
#'   Theoph,
#'   subset = Subject == 1
#' )
#' optima(fit)
#' optima(fit)[[2]]
#' @export
optima <- function(fit) UseMethod("optima")

#' @export
optima.default <- function(fit) {
  check_fit_object(fit)
  new_optima(list(fit))
}

#' @export
optima.thetahat_nls <- function(fit) {
  problem <- fit_problem(fit)
  found <- problem$solution
  if (!found$searched) found <- run_curve(problem, fit$coefficients, "always")
  new_optima(lapply(seq_along(found$sums), function(k) {
    problem$solution <- run_curve(problem, found$points[, k], "never")
    problem$arguments$start <- setNames(found$points[, k], names(fit$coefficients))[!is_fixed(fit)]
    each <- new_nls_fit(problem, fit$call)
    if (!found$allowed[k]) each$notes <- c(each$notes, "This minimum does not meet `constraints`.")
    each
  }))
}

new_optima <- function(fits) structure(fits, class = "thetahat_optima")

#' @rdname optima
#' @export
as.data.frame.thetahat_optima <- function(x, row.names = NULL, optional = FALSE, ...) {
  deviances <- vapply(x, deviance, 0)
  best <- x[[which.min(deviances)]]
  excess <- if (has_no_scatter(best)) {
    NA_real_
  } else {
    (deviances - best$deviance) / deviance_scale(best)
  }
  data.frame(
    deviance = deviances, excess = excess, do.call(rbind, lapply(x, coef)), check.names = FALSE
  )
}

#' @rdname optima
#' @export
print.thetahat_optima <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  writeLines(c(paste(length(x), if (length(x) == 1L) "minimum found" else "minima found"), ""))
  table <- as.data.frame(x)
  table[[2L]] <- round(table[[2L]], 2L)
  print(table, digits = digits)
  if (length(x) > 1L) writeLines(c("", "An excess below about 4 fits about as well as the best."))
  invisible(x)
}
