# What check_fit() says after an alarm: a `finding`, and a `remedy` that is a call on the fit
# `name`.

takes_argument <- function(fit, argument) argument %in% names(formals(get(fit$fitter, topenv())))

# The numeric predictors, by name, in the rows used.
numeric_predictors <- function(fit) {
  names <- intersect(colnames(fit$ranges), fit$predictors)
  lapply(fit_scope(fit)$data[names], function(column) {
    as.double(take_rows(by_value(column), fit$rows$index))
  })
}

advise_error_bars <- function(fit, name) {
  ratio <- signif(sqrt(fit$deviance / fit$df_residual), 2L)
  rescale <- bquote(update(.(name), scaled = TRUE))
  if (fit$deviance < fit$df_residual) {
    return(list(
      finding = paste(
        "The scatter is only", ratio,
        "of the error bars. They are too large, or share a common part."
      ),
      remedy = rescale
    ))
  }
  excess <- excess_scatter_call(fit)
  list(
    finding = paste0(
      "The scatter is ", ratio,
      " times the error bars, so the standard errors are too small. If the model is right, ",
      if (is.null(excess)) "rescale them." else "estimate the excess scatter."
    ),
    remedy = excess %||% rescale
  )
}

# The fit_ml() call of the same model with a further error of unknown size.
excess_scatter_call <- function(fit) {
  if (
    is.null(fit$arguments$sd) || is.list(fit$formula) || !fit$fitter %in% c("fit_ls", "fit_nls")
  ) {
    return(NULL)
  }
  taken <- c(names(fit$scope$data), names(fit$coefficients), all.vars(fit$formula))
  fresh <- function(name) {
    as.symbol(make.unique(c(unique(taken), name), "_")[length(unique(taken)) + 1L])
  }
  excess <- fresh("excess")
  mean <- if (is.null(fit$design)) fit$formula[[3L]] else fresh("mu")
  sd <- fit$arguments$sd
  sd <- if (is.call(sd)) sd[[2L]] else if (length(sd) == 1L) sd else fit$call$sd
  sd <- eval(call("substitute", sd, list(.fitted = mean)))
  shared <- c("counts", "subset", "start", "upper", "fixed", "where", "submodels", "contrasts")
  arguments <- as.list(fit$call)[intersect(names(fit$call), shared)]
  if (!is.null(fit$design)) arguments$submodels <- call("list", call("~", mean, fit$formula[[3L]]))
  arguments$lower <- as.call(c(quote(c), fit$call$lower, setNames(0, as.character(excess))))
  formula <- bquote(.(fit$formula[[2L]]) ~ dnorm(.(mean), sqrt(.(sd)^2 + .(excess)^2)))
  as.call(c(quote(fit_ml), formula, fit$call$data, arguments))
}

advise_curvature <- function(fit, tangent, name) {
  best <- best_next_power(fit, tangent)
  if (is.null(best)) {
    return(list(
      finding = "The residuals bend with the fitted values, so the model has the wrong shape.",
      remedy = bquote(plot(.(name), which = "residuals"))
    ))
  }
  list(
    finding = paste0(
      "The residuals bend most along ", backticked(best$label), ". Its next power would remove ",
      signif(100 * best$share, 2L), "% of their sum of squares."
    ),
    remedy = bquote(update(.(name), . ~ . + I(.(best$expression)^.(best$power))))
  )
}

# Of the next powers of a linear formula's variables, the one that would help most, if any helps.
best_next_power <- function(fit, tangent) {
  design <- fit$design
  layout <- design$layout
  best <- NULL
  for (input in utils::head(which(layout$widths == 1L), 50L)) {
    term <- design$inputs[[input]]
    value <- term_value(term, fit$scope)
    z <- standardize(as.double(take_rows(value, fit$rows$index)), layout$intercept)
    if (is.null(z)) next
    power <- max(1, unlist(layout$powers[layout$inputs == input]))
    for (power in power + 1:2) {
      added <- added_squares(tangent, list(z^power))
      share <- added$gain / (added$gain + added$left)
      if (share * fit$df_residual > 4) break
    }
    if (share * fit$df_residual > 4 && share > (best$share %||% 0)) {
      best <- list(label = term$label, expression = term$expression, power = power, share = share)
    }
  }
  best
}

advise_lack_of_fit <- function(fit, tangent, codes, moments, name) {
  worst <- which.max(moments[, 1L] * moments[, 2L]^2)
  row <- match(worst, codes)
  row <- fit$rows$index[row] %||% row
  shown <- utils::head(fit$predictors, 4L)
  values <- vapply(
    fit$scope$data[shown], function(column) format(take_rows(column, row)[1L], digits = 4L), ""
  )
  list(
    finding = paste0(
      "Replicates agree better with each other than with the model, which misses most at ",
      paste(shown, "=", values, collapse = ", "), ", by ", signif(moments[worst, 2L], 2L), "."
    ),
    remedy = if (
      sum(attr(fit$design$terms, "order") == 1L) > 1L &&
        all(attr(fit$design$terms, "order") == 1L) &&
        any(fit$design$layout$levels > 0L)
    ) {
      bquote(update(.(name), . ~ .^2))
    } else {
      advise_curvature(fit, tangent, name)$remedy
    }
  )
}

advise_spread <- function(fit, tangent, squares, name) {
  squares <- in_row_order(squares, tangent)
  along <- c(numeric_predictors(fit), list(.fitted = tangent$fitted))
  along <- along[lengths(along) == length(squares)]
  strength <- abs(vapply(
    along, function(x) mean((standardize(x) %||% 0) * standardize(squares)), 0
  ))
  sandwich <- if (!is.null(fit$errors)) {
    bquote(summary(.(name), vcov = "HC3"))
  } else {
    bquote(plot(.(name), which = "scale"))
  }
  if (max(strength) * sqrt(length(squares)) < 2) {
    return(list(
      finding = "The scatter differs between groups of rows, so the standard errors are wrong.",
      remedy = sandwich
    ))
  }
  best <- names(along)[which.max(signif(strength, 8L))]
  x <- along[[best]]
  ends <- quantile(x, c(1, 2) / 3, names = FALSE)
  low <- x <= ends[1L] & x < max(x)
  high <- x >= ends[2L] & !low
  ratio <- sqrt(mean(squares[high]) / mean(squares[low]))
  power <- if (min(x) > 0) round(2 * log(ratio) / log(mean(x[high]) / mean(x[low]))) else 0
  reweigh <- identical(fit$errors, "estimated") && abs(power) %in% 1:4 && !is.list(fit$formula)
  list(
    finding = paste0(
      "The scatter is ", signif(max(ratio, 1 / ratio), 2L), " times as large at ",
      if (ratio > 1) "high " else "low ",
      if (best == ".fitted") "fitted values" else backticked(best), " as at ",
      if (ratio > 1) "low" else "high", ", so the standard errors are wrong."
    ),
    remedy = if (reweigh) {
      bquote(update(.(name), weights = ~ .(as.symbol(best))^.(-power)))
    } else {
      sandwich
    }
  )
}

advise_serial_correlation <- function(fit, statistic, name) {
  list(
    finding = paste0(
      "Successive rows have similar residuals (correlation about ", round(1 - statistic / 2, 2L),
      "). Either the shape is wrong, or the errors are correlated and the standard errors too ",
      "small."
    ),
    remedy = if (!is.null(fit$errors) && takes_argument(fit, "cov")) {
      bquote(update(.(name), cov = ar1()))
    }
  )
}

robust_call <- function(fit, name, method) {
  if (takes_argument(fit, "robust") && is.null(fit$correlation)) {
    bquote(update(.(name), robust = .(method)))
  } else {
    bquote(plot(.(name), which = "qq"))
  }
}

advise_normality <- function(fit, moments, name) {
  logs <- identical(fit$fitter, "fit_ls") &&
    fit$errors == "estimated" &&
    is.symbol(fit$formula[[2L]]) &&
    moments[3L] > 0.5 &&
    moments[4L] < 3 * moments[3L]^2 &&
    min(fit_response(fit)) > 0
  list(
    finding = paste0(
      if (is.null(fit$errors)) {
        "The data do not follow the fitted distribution"
      } else {
        "The residuals are not normal"
      },
      " (skewness ", round(moments[3L], 2L), ", excess kurtosis ", round(moments[4L], 2L),
      "). Prediction intervals suffer most."
    ),
    remedy = if (logs) {
      bquote(update(.(name), log(.) ~ .))
    } else if (moments[4L] > 0) {
      robust_call(fit, name, "huber")
    } else {
      bquote(plot(.(name), which = "qq"))
    }
  )
}

advise_outliers <- function(fit, tangent, rows, t, name) {
  list(
    finding = paste0(
      "In standard deviations, ",
      describe_rows(tangent_row_labels(fit, tangent, rows), signif(t[rows], 2L)),
      if (length(rows) == 1L) " lies" else " lie",
      " further from the fit than chance allows. Check the data there."
    ),
    remedy = robust_call(fit, name, "bisquare")
  )
}
