# Plots of studies, of capacity, of bootstraps and of groups.

# Calls draw(k) for each of `count` panels of one page, above a strip for the legend if `key` holds
# arguments for it.
draw_page <- function(count, draw, key = NULL) {
  before <- graphics::par(c("mfrow", "mar", "oma", "mgp", "cex"))
  on.exit(graphics::par(before))
  graphics::par(
    mfrow = panel_grid(count), mar = c(3.5, 3.5, 2, 1), mgp = c(2.2, 0.7, 0),
    oma = c(if (is.null(key)) 0 else 2.5, 0, 0, 0)
  )
  for (k in seq_len(count)) draw(k)
  if (!is.null(key)) {
    columns <- min(length(key$legend), 5L)
    each <- max(graphics::strwidth(key$legend, "inches", cex = 1 / graphics::par("cex"))) +
      4 * graphics::par("cin")[1L]
    size <- min(0.85, graphics::par("din")[1L] / (columns * each))
    do.call(
      graphics::legend,
      c(
        key,
        list(
          x = graphics::grconvertX(0.5, "ndc"), y = graphics::grconvertY(0, "ndc"), xjust = 0.5,
          yjust = 0, ncol = columns, bty = "n", xpd = NA, cex = size / graphics::par("cex")
        )
      )
    )
  }
}

# open_panel() with its own settings in a list.
start_panel <- function(own, ...) {
  settings <- c(own[!names(own) %in% c("x", "y", "xlab", "ylab")], font.main = 1L, cex.main = 1)
  open_panel(own$x, own$y, own$xlab, own$ylab, ..., .settings = settings)
}

#' @rdname study_estimators
#' @export
plot.thetahat_study <- function(x, which = NULL, terms = NULL, ...) {
  table <- x$table
  varying <- varying_truths(x)
  possible <- c(
    "distribution", if (length(unique(table$n)) > 1L) "mse", if (length(varying)) "risk"
  )
  which <- check_choice(which %||% possible[length(possible)], "which", possible)
  unknown <- setdiff(terms, table$term)
  if (length(unknown)) abort_unknown_coefficient(unknown, unique(table$term))
  terms <- terms %||% utils::head(unique(table$term), 9L)
  along <- switch(which, mse = "n", risk = varying[1L])
  shown <- which == "mse" | table$n == max(table$n)
  for (name in setdiff(varying, along)) shown <- shown & table[[name]] == table[[name]][1L]
  held <- setdiff(c("n", varying), along)
  setting <- paste(
    held, "=", vapply(table[match(TRUE, shown), held], format, ""), collapse = ", ", recycle0 = TRUE
  )
  labels <- unique(table$estimator[table$term %in% terms])
  colours <- setNames(rep_len(plot_colours, length(labels)), labels)
  guide <- if (which == "distribution") {
    "truth"
  } else if (x$loss == "quadratic" || which == "mse") {
    "Cramer-Rao"
  }
  if (which != "distribution" && all(is.na(table$cramer_rao))) guide <- NULL
  key <- list(
    legend = c(labels, guide), col = c(colours, "grey40"), lty = c(rep(1L, length(labels)), 2L),
    lwd = 2
  )
  draw_page(length(terms), key = key, function(k) {
    rows <- which(shown & table$term == terms[k])
    title <- paste0(terms[k], if (nzchar(setting)) paste0(" (", setting, ")"))
    if (is.null(along)) {
      draw_distributions(x, rows, colours, title, ...)
    } else {
      draw_risks(table[rows, ], along, which, !is.null(guide), colours, title, ...)
    }
  })
  invisible(x)
}

draw_distributions <- function(study, rows, colours, title, ...) {
  truth <- study$table$truth[rows[1L]]
  values <- lapply(rows, function(row) {
    na.omit(study$estimates[[row]] - if (is.na(truth)) study$truths[[row]] else 0)
  })
  ends <- range(quantile(unlist(values), c(0.005, 0.995)), if (is.na(truth)) 0 else truth)
  curves <- lapply(values, function(each) {
    if (length(each) > 1L) density(each, from = ends[1L], to = ends[2L])
  })
  start_panel(list(
    x = ends, y = c(0, max(unlist(lapply(curves, `[[`, "y")))), main = title, ylab = "density",
    xlab = if (is.na(truth)) "estimate less truth" else "estimate"
  ), ...)
  graphics::abline(v = if (is.na(truth)) 0 else truth, lty = 2L, col = "grey40")
  for (k in seq_along(rows)) {
    graphics::lines(curves[[k]], col = colours[[study$table$estimator[rows[k]]]], lwd = 2)
  }
}

# With bars of two Monte Carlo errors.
draw_risks <- function(rows, along, figure, has_bound, colours, title, ...) {
  rows <- rows[order(rows[[along]]), ]
  values <- rows[[figure]]
  margins <- 2 * rows[[paste0(figure, "_mcse")]]
  heights <- c(values, values + margins, if (has_bound) rows$cramer_rao)
  logs <- along == "n" && all(heights > 0, na.rm = TRUE)
  start_panel(
    list(
      x = range(rows[[along]]), y = range(heights, if (!logs) 0, finite = TRUE),
      log = if (logs) "xy" else "", main = title,
      xlab = if (along == "n") "n" else paste("true", along),
      ylab = if (figure == "mse") "mean squared error" else "risk"
    ),
    ...
  )
  first <- !duplicated(rows[[along]])
  if (has_bound) {
    graphics::lines(rows[[along]][first], rows$cramer_rao[first], lty = 2L, col = "grey40")
  }
  for (label in unique(rows$estimator)) {
    own <- rows$estimator == label
    graphics::lines(
      rows[[along]][own], values[own], type = "o", pch = 16L, col = colours[[label]], lwd = 2
    )
    graphics::segments(
      rows[[along]][own], pmax(values - margins, values / 10)[own], y1 = (values + margins)[own],
      col = colours[[label]]
    )
  }
}

#' @rdname bias_variance
#' @export
plot.thetahat_capacity <- function(x, ...) {
  columns <- c("squared_bias", "variance", "noise", "test_error", "training_error")
  key <- list(
    legend = sub("_", " ", columns), col = c(plot_colours[1:2], "grey40", "black", "black"),
    lty = c(1L, 1L, 3L, 1L, 2L), lwd = c(2, 2, 1, 3, 1)
  )
  kind <- names(x)[1L]
  at <- if (kind == "model") seq_len(nrow(x)) else x[[1L]]
  settings <- list(
    x = range(at), y = c(0, min(max(x$test_error), 8 * min(x$test_error))),
    ylab = "mean squared error",
    xlab = if (kind == "strength") "strength of the prior (capacity grows to the right)" else kind
  )
  if (kind == "strength") settings[c("log", "xlim")] <- list("x", rev(range(at)))
  if (kind == "model") settings$xaxt <- "n"
  draw_page(1L, key = key, function(k) {
    start_panel(settings, ...)
    if (kind == "model") graphics::axis(1L, at, strtrim(x$model, 20L))
    graphics::matlines(
      sort(at), as.matrix(x[columns])[order(at), , drop = FALSE], col = key$col, lty = key$lty,
      lwd = key$lwd
    )
    graphics::points(at[which.min(x$test_error)], min(x$test_error), pch = 16L, cex = 1.5)
  })
  invisible(x)
}

#' @rdname bootstrap_fit
#' @export
plot.thetahat_bootstrap <- function(x, parm = NULL, level = 0.95, ...) {
  limits <- confint(x, parm, level)
  names <- utils::head(rownames(limits)[!is.na(limits[, 1L])], 12L)
  key <- list(legend = c("estimate", paste0(100 * level, "% limits")), lty = 1:2, lwd = 2:1)
  draw_page(length(names), key = key, function(k) {
    values <- x$points[names[k], x$usable]
    ends <- quantile(values, c(0.002, 0.998))
    bars <- graphics::hist(values[values >= ends[1L] & values <= ends[2L]], 30L, plot = FALSE)
    start_panel(
      list(
        x = range(bars$breaks), y = c(0, max(bars$counts)), xlab = names[k], ylab = "replicates"
      ),
      ...
    )
    graphics::plot(bars, add = TRUE, col = "grey80", border = "white")
    graphics::abline(
      v = c(x$fit$coefficients[names[k]], limits[names[k], ]), lty = c(1L, 2L, 2L), lwd = c(2, 1, 1)
    )
  })
  invisible(x)
}

#' @rdname thetahat_groups
#' @param which String: `"fit"` draws each group's data and fit, and `"coefficients"` the estimates
#'   of all groups in order, with Wald intervals.
#' @param groups Positions or labels: the groups whose fits to draw, 25 at most. `NULL` means the
#'   first 16.
#' @export
plot.thetahat_groups <- function(x, which = c("fit", "coefficients"), groups = NULL, ...) {
  if (check_choice(which, "which", c("fit", "coefficients")) == "coefficients") {
    draw_group_coefficients(x, ...)
    return(invisible(x))
  }
  numbers <- pick_groups(x, groups %||% seq_len(min(length(x$labels), 16L)), "groups")
  if (length(numbers) > 25L) abort_argument("groups", "25 groups at most", groups)
  draw_page(length(numbers), function(k) {
    fit <- attempt(x[[numbers[k]]])$value
    title <- x$labels[numbers[k]]
    if (is.null(fit)) {
      graphics::plot.new()
      graphics::title(title)
      graphics::text(0.5, 0.5, paste(strwrap(x$estimates$status[numbers[k]], 25L), collapse = "\n"))
    } else {
      plot(one_response(fit, if (!is.null(fit$parts)) 1L), main = title, ...)
    }
  })
  invisible(x)
}

draw_group_coefficients <- function(groups, ...) {
  estimates <- groups$estimates
  names <- utils::head(rownames(estimates$points), 9L)
  margins <- estimate_errors(estimates) *
    rep(estimate_quantiles(estimates, 0.95), each = nrow(estimates$points))
  draw_page(length(names), function(k) {
    values <- replace(estimates$points[k, ], !estimates$usable, NA)
    sorted <- order(values, na.last = NA)
    at <- seq_along(sorted)
    few <- length(at) <= 30L
    reach <- c(-1, 1) * median(c(margins[k, sorted], 0), na.rm = TRUE) * 1.5
    ends <- if (length(at)) {
      quantile(values, if (few) 0:1 else c(0.002, 0.998), na.rm = TRUE) + reach
    } else {
      0:1
    }
    start_panel(
      list(
        x = ends, y = c(1, max(at, 1)), xlab = names[k], ylab = if (few) "" else "rank",
        yaxt = if (few) "n" else "s"
      ),
      ...
    )
    if (few) graphics::axis(2L, at, strtrim(groups$labels[sorted], 8L), las = 1L, cex.axis = 0.8)
    graphics::segments(
      (values - margins[k, ])[sorted], at, (values + margins[k, ])[sorted], col = "grey65"
    )
    graphics::points(values[sorted], at, pch = 16L, cex = if (few) 1 else 0.4)
  })
}
