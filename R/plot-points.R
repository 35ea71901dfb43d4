# What all panels share. They stay readable, and quick, at any number of rows.

# Okabe and Ito's colours, which people with colour blindness can tell apart.
plot_colours <- c(
  "#0072B2",
  "#D55E00",
  "#009E73",
  "#CC79A7",
  "#E69F00",
  "#56B4E9",
  "#000000",
  "#999999"
)

max_plain_points <- 4000L

# Axes that take in `x` and `y`. The user's settings in `...` win.
open_panel <- function(x, y, .xlab, .ylab, ..., .settings = NULL) {
  ends <- function(values) {
    finite <- is.finite(values)
    if (any(finite)) range(if (all(finite)) values else values[finite]) else c(0, 1)
  }
  settings <- c(list(x = ends(x), y = ends(y), type = "n", xlab = .xlab, ylab = .ylab), .settings)
  if (...length()) settings <- utils::modifyList(settings, list(...))
  do.call(graphics::plot, settings, quote = TRUE)
}

# Many points are shaded by their number in each small cell, and those that stand alone stay points.
draw_points <- function(x, y, col = "grey25") {
  x <- as.double(x)
  y <- as.double(y)
  n <- length(x)
  if (n <= max_plain_points) {
    faded <- grDevices::adjustcolor(col, if (n > 300L) 0.4 else 0.8)
    return(graphics::points(x, y, pch = 16L, cex = if (n > 300L) 0.55 else 0.9, col = faded))
  }
  usr <- graphics::par("usr")
  logs <- c(graphics::par("xlog"), graphics::par("ylog"))
  size <- as.integer(pmax(20, pmin(graphics::par("pin") * 30, 250)))
  on_axis <- function(values, k) if (logs[k]) suppressWarnings(log10(values)) else values
  cells <- cpp_find_cells(on_axis(x, 1L), on_axis(y, 2L), usr, size[1L], size[2L])
  counts <- tabulate(cells, prod(size))
  full <- which(counts > 2L)
  edge <- function(k, steps) {
    at <- usr[2L * k - 1L] + steps * diff(usr[2L * k - 1:0]) / size[k]
    if (logs[k]) 10^at else at
  }
  across <- (full - 1L) %% size[1L]
  up <- (full - 1L) %/% size[1L]
  shades <- grDevices::colorRampPalette(c("white", col[1L]))(80L)[17:80]
  shade <- shades[ceiling(64 * log(counts[full] / 2) / log(max(counts, 20L) / 2) - 1e-9)]
  graphics::rect(
    edge(1L, across), edge(2L, up), edge(1L, across + 1L), edge(2L, up + 1L), col = shade,
    border = shade, lwd = 0.3
  )
  alone <- which(c(FALSE, counts <= 2L)[cells + 1L])
  graphics::points(x[alone], y[alone], pch = 16L, cex = 0.35, col = shades[20L])
}

# The running mean of `y`.
draw_trend <- function(x, y) {
  known <- is.finite(x) & is.finite(y)
  if (!all(known)) {
    return(draw_trend(x[known], y[known]))
  }
  if (length(x) < 8L || min(x) == max(x)) {
    return(invisible())
  }
  if (length(x) <= max_plain_points) {
    trend <- lowess(x, y, f = if (length(x) > 200L) 0.4 else 0.75, iter = 0L)
  } else {
    sample <- x[seq.int(1L, length(x), length.out = max_plain_points)]
    codes <- findInterval(x, quantiles_of(sample, c(0.005, 1:19 / 20, 0.995))) + 1L
    means <- lapply(list(x = x, y = y), cpp_group_moments, NULL, codes, 22L)
    trend <- lapply(means, function(moments) moments[moments[, 1L] > 0, 2L])
  }
  graphics::lines(trend, col = plot_colours[2L], lwd = 2)
}

# Names the few rows with the greatest `size`, among those where it passes `least`.
name_extremes <- function(x, y, size, least, labels) {
  rows <- which(size > least)
  rows <- utils::head(rows[order(-size[rows])], 3L)
  if (length(rows)) {
    left <- x[rows] > mean(graphics::par("usr")[1:2])
    graphics::text(x[rows], y[rows], labels(rows), pos = ifelse(left, 2L, 4L), cex = 0.75)
  }
}

# In the corner that hides the fewest points.
draw_legend <- function(x, y, legend, ...) {
  shown <- seq.int(1L, length(x), length.out = min(length(x), max_plain_points))
  across <- graphics::grconvertX(as.double(x[shown]), to = "npc")
  up <- graphics::grconvertY(y[shown], to = "npc")
  size <- graphics::legend("topleft", legend = legend, cex = 0.85, plot = FALSE, ...)$rect
  limits <- graphics::par("usr")
  width <- size$w / diff(limits[1:2]) + 0.1
  height <- size$h / diff(limits[3:4]) + 0.1
  hidden <- function(side, end) sum(side < width & end < height, na.rm = TRUE)
  corners <- c(
    topleft = hidden(across, 1 - up), topright = hidden(1 - across, 1 - up),
    bottomright = hidden(1 - across, up), bottomleft = hidden(across, up)
  )
  graphics::legend(names(which.min(corners)), legend = legend, bty = "n", cex = 0.85, ...)
}

draw_band <- function(x, limits, col, opacity) {
  known <- is.finite(limits[, 1L]) & is.finite(limits[, 2L])
  graphics::polygon(
    c(x[known], rev(x[known])), c(limits[known, 1L], rev(limits[known, 2L])),
    col = grDevices::adjustcolor(col, opacity), border = NA
  )
}

# Calls each of a list of functions in a panel of its own, and leaves the device as it was.
draw_panels <- function(panels) {
  if (length(panels) > 1L) {
    before <- graphics::par(
      mfrow = panel_grid(min(length(panels), 9L)), mar = c(4.1, 4.1, 1.6, 1.1)
    )
    on.exit(graphics::par(before))
  }
  for (panel in panels) panel()
}

# The rows and columns that keep `count` panels nearest to square on this device.
panel_grid <- function(count) {
  size <- graphics::par("din")
  rows <- ceiling(count / ceiling(sqrt(count * size[1L] / size[2L] / 1.2)))
  c(rows, ceiling(count / rows))
}
