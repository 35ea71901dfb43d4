#' @rdname summary.thetahat_fit
#' @export
print.thetahat_fit <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  fit <- unclass(check_fit_object(x, "x"))
  estimates <- fit$coefficients
  errors <- standard_errors(fit)
  length(estimates) <- length(errors) <- min(length(errors), max_printed_coefficients)
  # An estimate shows at least the first two digits of its error, unless that is only rounding.
  known <- ceiling(log10(abs(estimates / errors))) + 1
  known[is.na(known) | known < digits | known >= 15] <- digits
  table <- cbind(Estimate = estimates, `Std. Error` = errors)
  text <- format_each(table, c(known, rep.int(digits, length(known))))
  print_fit(x, digits, brief = TRUE, function() {
    print_cells(text)
    print_hidden(length(fit$coefficients))
  })
  invisible(x)
}

max_printed_coefficients <- 40L

print_hidden <- function(count) {
  hidden <- count - max_printed_coefficients
  if (hidden > 0L) cat("and", hidden, "more: see summary() or coef()\n")
}

#' @rdname summary.thetahat_fit
#' @export
print.summary.thetahat_fit <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  table <- x$coefficients
  if (any(x$aliased)) {
    table <- table[match(seq_along(x$aliased), which(!x$aliased)), , drop = FALSE]
    rownames(table) <- names(x$aliased)
  }
  columns <- list()
  if (isTRUE(x$satterthwaite)) {
    table <- cbind(
      table[, 1:2, drop = FALSE], df = round(x$cluster_df, 1L), table[, 3:4, drop = FALSE]
    )
    columns <- list(cs.ind = 1:2, tst.ind = 4L)
  }
  print_fit(x$fit, digits, brief = FALSE, function() {
    # printCoefmat() leaves the estimates blank if none is finite.
    if (any(is.finite(table[, 1L]))) {
      do.call(printCoefmat, c(list(table, digits = digits, ...), columns))
    } else {
      print(table)
    }
  })
  invisible(x)
}

print_fit <- function(fit, digits, brief, print_table) {
  writeLines(c(describe_model(fit), ""))
  if (length(fit$coefficients)) print_table() else writeLines("No coefficients")
  writeLines(c("", describe_statistics(fit, digits, brief)))
  print_notes(fit$notes)
}

#' @export
describe_model.thetahat_fit <- function(fit) {
  fit <- unclass(fit)
  formulas <- format_formula(fit$formula)
  wrap_text(c(
    if (length(formulas) == 1L) paste0(fit$title, ": ", formulas) else paste0(fit$title, ":"),
    if (length(formulas) > 1L) formulas, describe_rows_used(fit), describe_errors(fit),
    describe_correlation(fit), describe_robust(fit)
  ))
}

# A numbered line for each of several fits, with its formula and whatever else tells it apart.
describe_models <- function(fits) {
  lines <- vapply(fits, function(fit) formula_text(fit$formula), "")
  arguments <- lapply(fits, .subset2, "arguments")
  details <- NULL
  for (name in c("fixed", "where", "submodels", "prior")) {
    values <- lapply(arguments, `[[`, name)
    if (!any(lengths(values))) next
    values <- vapply(values, function(value) {
      if (!length(value)) {
        return("none")
      }
      if (name == "fixed") toString(paste(names(value), "=", value)) else formula_text(value)
    }, "")
    if (any(values != values[1L])) {
      details <- paste0(details, if (length(details)) "; ", name, " ", values)
    }
  }
  shared <- if (length(details) && all(lines == lines[1L])) paste("Formula:", lines[1L])
  lines <- if (is.null(shared)) paste0(lines, if (length(details)) "; ", details) else details
  paste(c(shared, paste0("Model ", seq_along(fits), ": ", lines)), collapse = "\n")
}

describe_rows_used <- function(fit) {
  rows <- fit$rows
  missing <- rows$n_missing %||% length(rows$missing)
  zero <- rows$n_zero %||% length(rows$zero)
  used <- counted(fit$n, "observation")
  if (!is.null(fit$arguments$counts)) used <- paste(used, "in", counted(rows$n, "row"))
  dropped <- c(
    if (missing) {
      paste(counted(missing, "row"), "with missing", backticked(rows$missing_in, 4L, "or"))
    },
    if (zero) paste(counted(zero, "row"), "with zero weight")
  )
  if (length(dropped)) sprintf("%s (dropped: %s)", used, paste(dropped, collapse = "; ")) else used
}

describe_errors <- function(fit) {
  source <- function(name) {
    argument <- fit$arguments[[name]]
    if (is.call(argument)) paste0(" (", deparse1(argument[[2L]]), ")")
  }
  switch(fit$errors %||% "",
    weighted = paste0("Relative weights", source("weights"), "; sigma is estimated"),
    known = paste0("Known error bars", source("sd"), "; standard errors are not rescaled"),
    scaled = paste0("Error bars", source("sd"), ", rescaled to match the scatter")
  )
}

#' @export
describe_statistics.thetahat_fit <- function(fit, digits, brief) {
  statistics <- fit_statistics(fit)
  fit <- unclass(fit)
  df <- fit$df_residual
  goodness <- if (is.null(fit$robust)) statistics$goodness[[3L]]
  c(
    if (!is.null(goodness)) {
      paste0(on_freedom("Chi-square", fit$deviance, digits, df), ", ", format_p(goodness, digits))
    },
    switch(
      if (is.null(fit$robust)) fit$errors %||% "none" else "robust",
      robust = on_freedom("Robust residual scale", fit$robust$scale, digits, df),
      known = NULL,
      scaled = paste("Error bars multiplied by", format_each(fit$sigma, digits)),
      none = paste0(
        "Log likelihood ", format_each(round(fit$log_likelihood, 10L), digits + 2L), ", AIC ",
        format_each(2 * (fit$n_parameters - fit$log_likelihood), digits + 2L)
      ),
      on_freedom("Residual standard error", fit$sigma, digits, df)
    ),
    if (!is.null(statistics$r.squared)) {
      paste0(
        "R-squared ", format_each(statistics$r.squared, digits),
        if (!brief) paste(", adjusted", format_each(statistics$adj.r.squared, digits)),
        if (isFALSE(fit$design$layout$intercept)) " (about zero, as there is no intercept)"
      )
    },
    if (!brief && is.null(fit$given_covariance)) describe_overall_test(statistics, digits)
  )
}

on_freedom <- function(name, value, digits, df) {
  ending <- if (df == 1) "degree of freedom" else "degrees of freedom"
  paste(name, format_each(value, digits), "on", format_count(df), ending)
}

describe_overall_test <- function(statistics, digits) {
  test <- c(statistics$fstatistic, statistics$chisq.statistic)
  if (length(test) && !is.nan(test[[1L]])) {
    df <- if (length(test) == 3L) test[[3L]] else Inf
    paste("All terms together:", describe_test(test[[1L]], test[[2L]], df, digits))
  }
}

# The upper tail of F, or of chi-square where `df_residual` is infinite.
test_p_value <- function(statistic, df, df_residual) {
  if (is.infinite(df_residual)) {
    return(pchisq(statistic, df, lower.tail = FALSE))
  }
  if (df_residual > 0) pf(statistic, df, df_residual, lower.tail = FALSE) else statistic * NaN
}

describe_test <- function(statistic, df, df_residual, digits) {
  paste0(
    if (is.finite(df_residual)) "F = " else "chi-square = ", format_each(statistic, digits),
    " on ", df, if (is.finite(df_residual)) paste(" and", format_count(df_residual)),
    if (df == 1 && is.infinite(df_residual)) " degree" else " degrees", " of freedom, ",
    format_p(test_p_value(statistic, df, df_residual), digits)
  )
}
