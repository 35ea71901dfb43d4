# The panels of residuals.

# A list: residuals `z` that are standard normal if the model holds, their `label`, the `fitted`
# values, the `tangent`, and name(rows), all in the order of the fit's rows.
plotted_residuals <- function(fit) {
  cache <- fit$plot_cache %||% new.env()
  if (is.null(cache$z)) {
    fit <- at_posterior_mean(fit)
    tangent <- tangent(fit)
    tangent$leverages <- leverages(tangent)
    cache$tangent <- tangent
    cache$fitted <- tangent$predictor %||% tangent$fitted %||% fitted_centres(fit)
    cache$name <- function(rows) row_labels(fit$scope, fit$rows$index[rows] %||% rows)
    list2env(normal_residuals(fit, tangent), cache)
    # So many would lie beyond this by chance in one data set out of four.
    cache$far <- max(2, qnorm(0.125 / length(cache$z), lower.tail = FALSE))
  }
  cache
}

# A distribution need not have a mean.
fitted_centres <- function(fit) {
  if (is.null(needs_distribution(fit, "A residual")$key)) {
    numeric(fit$rows$n)
  } else {
    distribution_values(fit, "quantile", at = 0.5)$value
  }
}

normal_residuals <- function(fit, tangent) UseMethod("normal_residuals")

#' @export
normal_residuals.thetahat_fit <- function(fit, tangent) {
  z <- in_row_order(influence_measure(tangent, "standardized"), tangent)
  list(
    z = z,
    label = if (is.null(fit$correlation)) "Standardised residual" else "Standardised innovation"
  )
}

# Any column of the data may be tried, not only those in the model.
residual_abscissa <- function(fit, residuals, along) {
  if (identical(along, "fitted") || (is.null(along) && isTRUE(diff(range(residuals$fitted)) > 0))) {
    return(list(
      x = residuals$fitted,
      label = if (is.null(residuals$tangent$predictor)) "Fitted value" else "Linear predictor"
    ))
  }
  columns <- fit_scope(fit)$data
  if (is.null(along) || (identical(along, "row") && is.null(columns[["row"]]))) {
    return(list(x = as.double(fit$rows$index %||% seq_along(residuals$z)), label = "Row"))
  }
  if (!is.character(along) || length(along) != 1L) {
    abort_argument("along", "the name of a column", along)
  }
  check_saved_columns(along, columns)
  column <- columns[[along]] %||% abort_missing_column(along, names(columns))
  list(
    x = take_rows(as_numbers(by_value(column), along, fit$scope$n), fit$rows$index), label = along,
    column = column
  )
}

plot_residual_trend <- function(fit, along, transform, label, level_line, ...) {
  residuals <- plotted_residuals(fit)
  across <- residual_abscissa(fit, residuals, along)
  y <- transform(residuals$z)
  open_panel(
    like_column(across$x, across$column), c(y, transform(c(-2, 0, 2))), across$label,
    sub("_", tolower(residuals$label), label %||% residuals$label), ...
  )
  draw_points(across$x, y)
  graphics::abline(h = level_line, lty = 3L)
  draw_trend(across$x, y)
  name_extremes(across$x, y, abs(residuals$z), residuals$far, residuals$name)
}

plot_residuals <- function(fit, along = NULL, level = NULL, ...) {
  plot_residual_trend(fit, along, identity, NULL, 0, ...)
}

plot_scale <- function(fit, along = NULL, level = NULL, ...) {
  expected <- 2^0.25 * gamma(0.75) / sqrt(pi)
  plot_residual_trend(fit, along, function(z) sqrt(abs(z)), "Root of |_|", expected, ...)
}

plot_qq <- function(fit, along = NULL, level = 0.95, ...) {
  residuals <- plotted_residuals(fit)
  rows <- order(residuals$z, na.last = NA)
  n <- length(rows)
  ranks <- seq_len(n)
  if (n > max_plain_points) {
    ranks <- unique(sort(c(1:300, n - 0:299, ceiling(n * pnorm(seq.int(-4, 4, by = 0.005))))))
  }
  x <- qnorm((ranks - 0.375) / (n + 0.25))
  y <- residuals$z[rows[ranks]]
  open_panel(x, c(x, y), "Normal quantile", residuals$label, ...)
  tail <- (1 - check_level(level)) / 2
  edge <- qnorm(qbeta(tail, ranks, n + 1 - ranks))
  draw_band(x, cbind(edge, -qnorm(qbeta(tail, n + 1 - ranks, ranks))), plot_colours[1L], 0.15)
  graphics::abline(0, 1, col = plot_colours[1L], lwd = 2)
  draw_points(x, y)
  name_extremes(x, y, abs(y), residuals$far, function(shown) residuals$name(rows[ranks[shown]]))
}

plot_influence <- function(fit, along = NULL, level = NULL, ...) {
  residuals <- plotted_residuals(fit)
  tangent <- residuals$tangent
  distances <- in_row_order(cook_distances(tangent), tangent)
  if (isTRUE(tangent$of_likelihood)) {
    rows <- as.double(fit$rows$index %||% seq_along(distances))
    open_panel(rows, c(0, distances), "Row", "Cook's distance", ...)
    draw_points(rows, distances)
    return(name_extremes(rows, distances, distances, 4 / fit$n, residuals$name))
  }
  x <- in_row_order(tangent$leverages, tangent)
  y <- in_row_order(product_of(influence_measure(tangent, "standardized"), tangent$signs), tangent)
  open_panel(c(0, 1.05 * max(x)), c(-2, 2, y), "Leverage", "Standardised residual", ...)
  draw_points(x, y)
  graphics::abline(h = 0, lty = 3L)
  right <- min(graphics::par("usr")[2L], 0.999)
  h <- seq.int(right / 200, right, length.out = 200L)
  for (distance in c(0.5, 1)) {
    z <- sqrt(distance * get_tangent_rank(tangent) * (1 - h) / h)
    graphics::matlines(h, cbind(z, -z), lty = 2L, col = plot_colours[2L])
    graphics::text(
      right, c(1, -1) * z[200L], paste("Cook", distance), adj = c(1.1, -0.6), cex = 0.7,
      col = plot_colours[2L]
    )
  }
  name_extremes(x, y, distances, 4 / fit$n, residuals$name)
}
