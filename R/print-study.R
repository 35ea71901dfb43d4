#' @rdname study_estimators
#' @export
as.data.frame.thetahat_study <- function(x, row.names = NULL, optional = FALSE, ...) x$table

# The true values that differ between rows.
varying_truths <- function(study) {
  Filter(function(name) length(unique(study$table[[name]])) > 1L, study$grid)
}

describe_failures <- function(study) {
  table <- study$table
  # Each estimator counts once in a setting, at the term on which it failed most.
  worst <- order(-table$failed)
  worst <- worst[!duplicated(table[worst, c("estimator", "n", study$grid)])]
  unlist(lapply(unique(table$estimator[table$failed > 0L]), function(label) {
    rows <- worst[table$estimator[worst] == label]
    paste0(
      backticked(label), " failed on ", format_count(sum(table$failed[rows])), " of ",
      counted(study$reps * length(rows), "replicate"), ", which its figures leave out: ",
      describe_statuses(unlist(study$failures[rows])), "."
    )
  }))
}

# "0.402 (0.006)": a figure to the place of its Monte Carlo error.
format_with_error <- function(values, errors, digits) {
  vapply(seq_along(values), function(k) {
    if (is.na(values[k])) {
      return("")
    }
    if (!isTRUE(errors[k] > 1e-12 * abs(values[k]))) {
      return(format(values[k], digits = digits))
    }
    places <- -floor(log10(errors[k] / 0.3) + 1e-9) + 1
    places <- places - (errors[k] * 10^places >= 29.5)
    text <- if (places > 6 || places < -5) {
      c(format(round(values[k], places), digits = 15L), format(errors[k], digits = 1L))
    } else {
      formatC(round(c(values[k], errors[k]), places) + 0, digits = max(places, 0), format = "f")
    }
    paste0(text[1L], " (", text[2L], ")")
  }, "")
}

#' @rdname study_estimators
#' @export
print.thetahat_study <- function(x, digits = 3L, ...) {
  table <- x$table
  constant <- setdiff(x$grid, varying_truths(x))
  truths <- c(
    paste(constant, "=", vapply(table[1L, constant], format, ""), recycle0 = TRUE), x$priors
  )
  writeLines(wrap_text(c(
    paste0("Study of ", x$formula, ", ", counted(x$reps, "replicate")),
    if (length(truths)) paste("Truth:", enumerate(truths))
  )))
  for (term in unique(table$term)) {
    rows <- table[table$term == term, ]
    plain <- function(values) {
      if (!all(is.na(values))) replace(format_each(values, digits), is.na(values), "")
    }
    shown <- rows[c("n", varying_truths(x), "estimator")]
    shown$bias <- format_with_error(rows$bias, rows$bias_mcse, digits)
    shown$variance <- plain(rows$variance)
    shown$bound <- plain(rows$cramer_rao)
    shown$MSE <- format_with_error(rows$mse, rows$mse_mcse, digits)
    if (x$loss != "quadratic") shown$risk <- format_with_error(rows$risk, rows$risk_mcse, digits)
    shown$coverage <- plain(rows$coverage)
    if (any(rows$failed > 0L)) shown$failed <- rows$failed
    writeLines(c("", paste("Estimates of", term)))
    print(utils::head(shown, 30L), row.names = FALSE)
    if (nrow(shown) > 30L) {
      writeLines(paste("and", nrow(shown) - 30L, "more rows: see as.data.frame()"))
    }
  }
  writeLines(c(
    "",
    strwrap(paste0(
      "Monte Carlo errors are in brackets.",
      if (!all(is.na(table$coverage))) {
        paste0(" Coverage is that of ", 100 * x$level, "% intervals.")
      },
      if (!all(is.na(table$cramer_rao))) {
        " The bound is the least variance of an unbiased estimator."
      },
      if (length(x$priors)) {
        paste0(" The ", if (x$loss == "quadratic") "MSE" else "risk", " is the Bayes risk.")
      }
    ))
  ))
  print_notes(describe_failures(x))
  invisible(x)
}
