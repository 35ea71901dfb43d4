# The "fit" panel of a model whose predictors are all factors. See plot-fit.R.

level_labels <- function(columns) {
  do.call(paste, c(unname(lapply(columns, as.character)), sep = ", "))
}

plot_levels <- function(fit, level, ...) {
  data <- lapply(fit_scope(fit)$data[fit$predictors], take_rows, fit$rows$index)
  groups <- group_codes(data)
  first <- which(!duplicated(groups))
  if (length(first) > 30L) {
    return(plot_against_fitted(fit, ...))
  }
  first <- first[do.call(order, unname(lapply(data, take_rows, first)))]
  cells <- lapply(data, take_rows, first)
  prediction <- predict_mean(fit, new_scope(fit$scope, cells, fit$predictors), TRUE)
  limits <- confidence_limits(fit, prediction, level)
  y <- plotted_response(fit)
  at <- seq_along(first)
  open_panel(
    c(0.5, length(at) + 0.5), c(range(y), limits), paste(fit$predictors, collapse = ", "),
    fit$response$label %||% "Response", ..., .settings = list(xaxt = "n")
  )
  graphics::axis(1L, at, level_labels(cells), gap.axis = 0.25, cex.axis = 0.9)
  # The golden ratio spreads the points evenly, and draws no random numbers.
  spread <- 0.25 * (seq_along(y) * 0.618034) %% 1
  draw_points(match(groups, groups[first]) - 0.3 + spread, y)
  graphics::segments(at + 0.1, limits[, 1L], y1 = limits[, 2L], col = plot_colours[1L], lwd = 2)
  graphics::points(at + 0.1, prediction$fit, pch = 16L, cex = 1.3, col = plot_colours[1L])
}
