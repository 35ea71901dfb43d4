#' One fit for each group
#'
#' With `by = ~ group`, a `fit_*()` function fits its model to each group of rows, as if to a data
#' frame of those rows alone. The fits run side by side on several threads, each with its own
#' starting values. A group that fails does not stop the others: its status says why.
#'
#' The result keeps the estimates, and makes a whole fit when one is asked for. So `coef()`,
#' `as.data.frame()`, Wald limits, the delta method and plain predictions are quick for any number
#' of groups. So are the intervals of `predict()` for least squares, and those of `invert()` where
#' the groups cover the same range. Other questions take a few milliseconds a group.
#'
#' Take one fit with `fits[["label"]]`, and ask all of them any other question with `lapply()`, as
#' in `sapply(fits, AIC)`. `$` and `for` do not reach the fits.
#'
#' Fits are made one at a time in R, which is slower, for Markov chains, for functions that are
#' evaluated in R, for weights that use other rows, and, except by [fit_ls()], for terms such as
#' `x / max(x)`. See also [thetahat_combinations].
#'
#' @param object,x,fit A result of class `thetahat_groups`.
#' @param i Number or string: a group's position or its label. The label of a combination is its
#'   values joined by `:`.
#' @param newdata Data frame. If it has the grouping columns, each row goes to its own group.
#'   Otherwise each group is given every row.
#' @param parm,level,method As for [confint.thetahat_fit()] and [derive()].
#' @param quantities As for [derive()].
#' @param digits Whole number: significant digits.
#' @param row.names,optional Not used.
#' @param ... Passed to the method for one fit.
#' @return `coef()` gives a matrix with a row for each group, and `[[` an ordinary fit.
#'   `as.data.frame()` gives a row for each coefficient of each group, with the group's `status`;
#'   `summary()` gives one row for each group. `confint()` and `derive()` give data frames that
#'   start with the grouping columns. So does `predict()`, unless each row has its own group; then
#'   it gives what it would for one fit.
#' @examples
#' fits <- fit_nls(uptake ~ top * (1 - exp(-k * (conc - least))), CO2, by = ~ Plant)
#' fits
#' fits[["Qn1"]]
#' derive(fits, c(half = ~ least + log(2) / k))
#' plot(fits)
#' @name thetahat_groups
NULL

#' @rdname thetahat_groups
#' @export
`[[.thetahat_groups` <- function(x, i) {
  number <- pick_groups(x, i, "i")
  if (length(number) != 1L) abort_argument("i", "one group", i)
  check_scope(x$scope)
  fit_group(unclass(x), number)
}

pick_groups <- function(groups, which, name) {
  if (is.factor(which)) which <- as.character(which)
  found <- match(which, if (is.character(which)) groups$labels else seq_along(groups$labels))
  if (anyNA(found)) {
    abort(
      "unknown_group",
      paste0("There is no group ", backticked(which[is.na(found)], last = "or"), "."),
      paste0(
        "`", name, "` takes a position, or a label such as ", dQuote(groups$labels[1L], FALSE), "."
      )
    )
  }
  found
}

#' @export
length.thetahat_groups <- function(x) length(x$labels)

#' @export
names.thetahat_groups <- function(x) x$labels

#' @export
as.list.thetahat_groups <- function(x, ...) {
  `names<-`(ask_groups(x, function(fit, k) fit), x$labels)
}

#' @export
`[.thetahat_groups` <- function(x, i) {
  lapply(
    setNames(
      nm = x$labels[pick_groups(x, if (is.character(i)) i else seq_along(x$labels)[i], "i")]
    ),
    function(k) x[[k]]
  )
}

#' @rdname thetahat_groups
#' @export
coef.thetahat_groups <- function(object, ...) {
  if (...length()) {
    each <- ask_groups(object, function(fit, k) coef(fit, ...))
    names <- rownames(object$estimates$points)
    values <- vapply(
      each, function(point) unname(c(point, NA_real_)[names]), numeric(length(names))
    )
    return(matrix(
      values, ncol = length(names), byrow = TRUE, dimnames = list(object$labels, names)
    ))
  }
  `rownames<-`(t(object$estimates$points), object$labels)
}

#' @rdname thetahat_groups
#' @export
vcov.thetahat_groups <- function(object, ...) {
  check_dots_empty(...)
  names <- rownames(object$estimates$points)
  sizes <- c(length(names), length(names), length(object$labels))
  array(object$estimates$covariances, sizes, list(names, names, object$labels))
}

#' @rdname thetahat_groups
#' @export
sigma.thetahat_groups <- function(object, ...) setNames(object$estimates$sigma, object$labels)

#' @rdname thetahat_groups
#' @export
deviance.thetahat_groups <- function(object, ...) setNames(object$estimates$deviance, object$labels)

#' @rdname thetahat_groups
#' @export
df.residual.thetahat_groups <- function(object, ...) {
  setNames(object$estimates$df_residual, object$labels)
}

#' @rdname thetahat_groups
#' @export
nobs.thetahat_groups <- function(object, ...) setNames(object$estimates$n, object$labels)

# The keys of the groups `numbers`, and then `columns`.
keyed_table <- function(groups, numbers, columns) {
  table <- c(data_on_rows(groups$keys, numbers), columns)
  if (anyDuplicated(names(table))) names(table) <- rev(make.unique(rev(names(table))))
  as_frame(table, length(numbers))
}

#' @rdname thetahat_groups
#' @export
as.data.frame.thetahat_groups <- function(x, row.names = NULL, optional = FALSE, ...) {
  estimates <- x$estimates
  numbers <- c(col(estimates$points))
  keyed_table(x, numbers, list(
    term = rownames(estimates$points)[row(estimates$points)], estimate = c(estimates$points),
    std.error = c(estimate_errors(estimates)), status = estimates$status[numbers]
  ))
}

#' @rdname thetahat_groups
#' @export
summary.thetahat_groups <- function(object, ...) {
  estimates <- object$estimates
  facts <- list(n = estimates$n, df.residual = estimates$df_residual, deviance = estimates$deviance)
  if (!all(is.na(estimates$sigma))) facts$sigma <- estimates$sigma
  columns <- c(as.data.frame(t(estimates$points)), facts, list(status = estimates$status))
  keyed_table(object, seq_along(object$labels), columns)
}

#' @rdname thetahat_groups
#' @export
print.thetahat_groups <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  count <- length(x$labels)
  writeLines(c(
    wrap_text(c(
      paste0(
        counted(count, "fit"), " by ", enumerate(names(x$by)), ": ",
        enumerate(format_formula(x$arguments$formula))
      ),
      paste0(
        counted(length(x$index), "row"),
        if (x$n_missing) paste0(" (dropped: ", counted(x$n_missing, "row"), " with no group)")
      )
    )),
    ""
  ))
  shown <- seq_len(if (count > 12L) 8L else count)
  table <- format_each(coef(x)[shown, , drop = FALSE], digits)
  status <- x$estimates$status
  brief <- ifelse(status %in% outcomes, status, ifelse(x$estimates$usable, "warning", "failed"))
  if (any(status[shown] != "ok")) table <- cbind(table, status = brief[shown])
  print(table, quote = FALSE, right = TRUE)
  if (count > length(shown)) {
    writeLines(paste(
      "and", format_count(count - length(shown)), "more: see coef() or as.data.frame()"
    ))
  }
  if (any(status != "ok")) {
    writeLines(c("", strwrap(paste("Status:", describe_statuses(status)), exdent = 2L)))
  }
  invisible(x)
}
