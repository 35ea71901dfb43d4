#' Plot a fit
#'
#' The data with the fitted curve, or pictures of the residuals.
#'
#' * `"fit"`: the data, with error bars if they are known, the curve, its confidence band (darker)
#'   and its prediction band. The levels of a factor get a curve and a confidence band each. With
#'   factors alone, each level has its mean and confidence interval. With several numeric predictors
#'   it shows the response against the fitted values, unless `along` names one. The others are then
#'   held at their medians, and the points are moved accordingly. With `log = "x"`, controls at zero
#'   stand to the left of a break in the axis.
#' * `"residuals"`: standardised residuals against the fitted values, or against `along`, with their
#'   running mean, which should be flat.
#' * `"qq"`: their quantiles against the normal's, with a pointwise band.
#' * `"scale"`: the square root of their size, whose running mean should be flat too.
#' * `"influence"`: against leverage, with contours of Cook's distance.
#'
#' Likelihoods use quantile residuals. They and Bayesian fits have further panels: see
#' [plot.thetahat_ml()] and [plot_posterior]. Beyond a few thousand rows, points give way to
#' shading, but isolated ones remain.
#'
#' @param x A fit.
#' @param which Character or numeric vector: the panels, by name or position. `"diagnostics"` means
#'   the four of residuals, and `"all"` every one. The default is the first.
#' @param ... For the panels: `along` (string: the column on the horizontal axis), `level` (number:
#'   that of the bands) and graphical settings such as `log`, `xlim` and `main`.
#' @param response String or number: which of several responses. By default, each in turn.
#' @return The fit, invisibly.
#' @seealso [check_fit()]
#' @examples
#' fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
#' plot(fit)
#' plot(fit, which = "diagnostics")
#' plot(fit_ls(mpg ~ log(hp) + wt, mtcars), along = "hp")
#' @export
plot.thetahat_fit <- function(x, which = NULL, ..., response = NULL) {
  panels <- plot_panels(check_fit_object(x, "x"))
  panels <- panels[!duplicated(names(panels))]
  panels <- panels[pick_panels(which, names(panels))]
  fits <- if (inherits(x, "thetahat_nls")) {
    lapply(response %||% seq_along(x$problem$responses), one_response, fit = x)
  } else {
    list(if (is_likelihood(x)) one_likelihood(x, response %||% 1L) else x)
  }
  draws <- lapply(fits, function(fit) {
    fit$plot_cache <- new.env(parent = emptyenv())
    lapply(panels, function(panel) function() panel(fit, ...))
  })
  draw_panels(unlist(draws))
  invisible(x)
}

pick_panels <- function(which, names) {
  if (is.numeric(which)) {
    if (!length(which) || !all(which %in% seq_along(names))) {
      abort_argument("which", paste("names, or numbers from 1 to", length(names)), which)
    }
    return(names[which])
  }
  diagnostics <- intersect(c("residuals", "qq", "scale", "influence"), names)
  if ("trace" %in% setdiff(which, names)) {
    abort(
      "bad_argument", "This fit has no trace to plot.",
      "Give `fit_bayes()` `method = \"nuts\"`, or `fit_ml()` `control = fit_control(trace = TRUE)`."
    )
  }
  unlist(lapply(which %||% names[1L], function(name) {
    name <- check_choice(name, "which", c(names, "diagnostics", "all"))
    switch(name,
      diagnostics = diagnostics,
      all = names,
      name
    )
  }))
}

# A named list of function(fit, ...), each of which draws a panel. The first is the default, and of
# two with one name the first is used.
plot_panels <- function(fit) UseMethod("plot_panels")

#' @export
plot_panels.thetahat_fit <- function(fit) {
  list(
    fit = plot_curve, residuals = plot_residuals, qq = plot_qq, scale = plot_scale,
    influence = plot_influence
  )
}

# The response as a number in each row, on the scale of predict_mean().
plotted_response <- function(fit) as.double(fit_response(fit))

plot_curve <- function(fit, along = NULL, level = 0.95, ...) {
  check_level(level)
  categorical <- categorical_predictors(fit)
  numeric <- setdiff(fit$predictors, categorical)
  if (!is.null(along)) along <- check_choice(along, "along", c(numeric, "fitted"))
  terms <- c(fit$design$inputs, fit$design$offsets, fit$model$terms)
  is_rowwise <- all(vapply(terms, `[[`, NA, "portable")) && !length(find_cross_row_terms(fit$model))
  drawable <- !is.null(along) || (length(fit$predictors) && length(numeric) <= 1L && is_rowwise)
  if (is_absorbed(fit) && is.null(along)) drawable <- FALSE
  if (!drawable || identical(along, "fitted")) {
    return(plot_against_fitted(fit, ...))
  }
  if (!length(numeric)) {
    return(plot_levels(fit, level, ...))
  }
  along <- along %||% numeric
  index <- fit$rows$index
  data <- lapply(fit_scope(fit)$data[fit$predictors], take_rows, index)
  groups <- if (length(categorical)) {
    group_codes(data[categorical])
  } else {
    rep.int(1L, NROW(data[[along]]))
  }
  coloured <- max(groups) <= length(plot_colours)
  held <- setdiff(if (coloured) numeric else fit$predictors, along)
  if (!coloured) groups[] <- 1L
  y <- plotted_response(fit)
  if (length(held)) {
    data[held] <- lapply(held, function(name) typical_rows(data[[name]], name %in% numeric))
    y <- y -
      predict_mean(fit)$fit +
      predict_mean(fit, new_scope(fit$scope, data, fit$predictors))$fit
  }
  x <- as.double(by_value(data[[along]]))
  logarithmic <- list(...)$log %||% if (needs_log_axis(x, data[[along]])) "x" else ""
  is_broken <- grepl("x", logarithmic) && min(x) <= 0 && is.null(list(...)$xlim)
  positive <- if (is_broken) get_positive_range(x, along)
  members <- split(seq_along(x), groups)
  curves <- lapply(members, function(rows) {
    curve_with_bands(
      fit, data, rows[1L], along, list(...)$xlim %||% positive %||% range(x[rows]),
      grepl("x", logarithmic), level
    )
  })
  if (is_broken) x[x == 0] <- positive[1L] * (positive[1L] / positive[2L])^0.15
  bars <- error_bars(fit, along)
  reach <- c(
    range(y - (bars$y %||% 0)), range(y + (bars$y %||% 0)),
    unlist(lapply(curves, `[[`, "confidence"))
  )
  if (length(curves) == 1L) reach <- c(reach, curves[[1L]]$prediction)
  reach <- pmin(pmax(reach, min(y) - diff(range(y))), max(y) + diff(range(y)))
  if (grepl("y", logarithmic)) reach <- reach[reach > 0]
  label <- paste0(
    fit$response$label %||% "Response", if (length(held)) " (other predictors held fixed)"
  )
  open_panel(
    like_column(range(x), data[[along]]), reach, along, label, ...,
    .settings = c(list(log = logarithmic), if (is_broken) list(xaxt = "n"))
  )
  if (is_broken) draw_broken_axis(min(x), positive[1L])
  draw_curves(x, y, members, curves, bars)
  if (length(members) > 1L) {
    first <- vapply(members, `[`, 0L, 1L)
    draw_legend(
      x, y, level_labels(lapply(data[categorical], take_rows, first)),
      title = paste(categorical, collapse = ", "), col = plot_colours[seq_along(members)], lwd = 2,
      pch = 16L
    )
  }
}

draw_curves <- function(x, y, members, curves, bars) {
  several <- length(members) > 1L
  shaded <- length(x) > max_plain_points
  if (shaded) draw_points(x, y)
  for (k in seq_along(members)) {
    curve <- curves[[k]]
    if (!several && !is.null(curve$prediction)) {
      if (!shaded) draw_band(curve$x, curve$prediction, plot_colours[k], 0.1)
      graphics::matlines(curve$x, curve$prediction, col = plot_colours[k], lty = 2L)
    }
    draw_band(curve$x, curve$confidence, plot_colours[k], 0.25)
  }
  for (k in seq_along(members)) {
    rows <- members[[k]]
    colour <- if (several) plot_colours[k] else "grey25"
    if (!shaded) {
      draw_error_bars(x[rows], y[rows], lapply(bars, `[`, rows), colour)
      draw_points(x[rows], y[rows], colour)
    }
    graphics::lines(curves[[k]]$x, curves[[k]]$fit, col = plot_colours[k], lwd = 2)
  }
}

# A column with its median, or its commonest value, in every row.
typical_rows <- function(column, numeric) {
  key <- if (numeric) as.double(by_value(column)) else group_codes(list(column))
  row <- if (numeric) which.min(abs(key - median(key))) else match(which.max(tabulate(key)), key)
  take_rows(column, rep.int(row, length(key)))
}

# Doses and the like are spread in ratio, and would pile up at one end of a plain axis.
needs_log_axis <- function(x, column) {
  !is.object(column) && min(x) > 0 && max(x) > 100 * min(x) && median(x) < max(x) / 10
}

# The range of the values of `x` that a logarithmic axis can show. Only zeros may be left over.
get_positive_range <- function(x, name) {
  if (min(x) < 0 || length(unique(x[x > 0])) < 2L) {
    abort("bad_argument", paste0(
      "A logarithmic axis needs two positive values of ", backticked(name), ", and no negative one."
    ))
  }
  range(x[x > 0])
}

# A logarithmic axis from `smallest`, and beyond a break the tick of zero, drawn at `zero`.
draw_broken_axis <- function(zero, smallest) {
  gap <- sqrt(zero * smallest)
  ticks <- graphics::axTicks(1L)
  graphics::axis(1L, ticks[ticks > gap])
  graphics::axis(1L, zero, "0")
  graphics::abline(v = gap, lty = 3L, col = "grey50")
}

curve_with_bands <- function(fit, data, row, along, ends, logarithmic, level) {
  ends <- as.double(ends)
  x <- if (logarithmic) {
    exp(seq.int(log(ends[1L]), log(ends[2L]), length.out = 400L))
  } else {
    seq.int(ends[1L], ends[2L], length.out = 400L)
  }
  grid <- lapply(data, take_rows, rep.int(row, length(x)))
  grid[[along]] <- like_column(x, data[[along]])
  scope <- new_scope(fit$scope, grid, fit$predictors)
  prediction <- suppressWarnings(predict_mean(fit, scope, TRUE))
  list(
    x = x, fit = prediction$fit, confidence = confidence_limits(fit, prediction, level),
    # There is none where each observation has an error bar of its own.
    prediction = if (!has_discrete_response(fit) && is.null(fit$sd_x)) {
      tryCatch(
        suppressWarnings(prediction_limits(fit, prediction, scope, level, list())),
        thetahat_error = function(e) NULL
      )
    }
  )
}

# The half lengths of the bars in `y` and `x`, where they are known and few enough to see.
error_bars <- function(fit, along = "") {
  if (!isTRUE(fit$errors %in% c("known", "scaled")) || fit$rows$n > 500L) {
    return(list())
  }
  list(
    y = fit$sigma / sqrt(row_weights(fit)$weights),
    x = fit$sigma * take_rows(fit$sd_x[[along]], fit$rows$index)
  )[c(TRUE, !is.null(fit$sd_x[[along]]))]
}

draw_error_bars <- function(x, y, bars, colour) {
  colour <- grDevices::adjustcolor(colour, 0.55)
  if (!is.null(bars$y)) graphics::segments(x, y - bars$y, x, y + bars$y, col = colour)
  if (!is.null(bars$x)) graphics::segments(x - bars$x, y, x + bars$x, y, col = colour)
}

plot_against_fitted <- function(fit, ...) {
  y <- plotted_response(fit)
  x <- predict_mean(fit)$fit
  bars <- error_bars(fit)
  reach <- c(range(y - (bars$y %||% 0)), range(y + (bars$y %||% 0)))
  open_panel(x, reach, "Fitted value", fit$response$label %||% "Response", ...)
  draw_error_bars(x, y, bars, "grey25")
  draw_points(x, y)
  graphics::abline(0, 1, col = plot_colours[1L], lwd = 2, untf = TRUE)
}

#' @rdname select_degree
#' @export
plot.thetahat_degree <- function(x, ...) {
  table <- x$table
  by_test <- x$rule$criterion == "test"
  values <- if (by_test) table$deviance / table$df.residual else table[[x$rule$criterion]]
  label <- switch(
    x$rule$criterion,
    test = paste(
      if (is.null(x$fit$errors)) "Deviance" else "Sum of squares", "per degree of freedom"
    ),
    cv = "Cross-validated error",
    paste(x$rule$criterion, "above the least, plus 1")
  )
  if (x$rule$criterion %in% c("AIC", "BIC")) values <- values - min(values) + 1
  criterion <- function() {
    settings <- list(log = if (all(values > 0)) "y" else "", xaxt = "n")
    open_panel(
      table$degree, values, if (x$basis == "fourier") "Order" else "Degree", label,
      .settings = settings
    )
    graphics::axis(1L, table$degree)
    graphics::lines(table$degree, values, type = "b", pch = 16L, col = "grey25")
    graphics::points(
      x$degree, values[table$degree == x$degree], cex = 2.2, lwd = 2, col = plot_colours[2L]
    )
  }
  draw_panels(list(criterion, function() {
    plot_curve(x$fit, along = if (x$degree > 0L) x$along, ...)
  }))
  invisible(x)
}
