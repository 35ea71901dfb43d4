# The likelihood of a fit made by fit_ml(), and the optimiser's way up it.

plot_likelihood <- function(fit, parm = NULL, ...) {
  fit <- with_implied_bounds(fit)
  free <- names(fit$states)[!is_fixed(fit) & is.finite(fit$coefficients)]
  parm <- if (is.null(parm)) utils::head(free, 2L) else pick_coefficients(fit, parm)
  if (!length(free)) {
    abort("no_profile", "There is no likelihood to draw, as no coefficient is free and finite.")
  }
  if (!length(parm) %in% 1:2 || !all(parm %in% free)) {
    abort_argument("parm", "one or two coefficients that are free and finite", parm)
  }
  if (length(parm) == 1L) plot_profile_likelihood(fit, parm, ...) else plot_regions(fit, parm, ...)
}

# The ends of an interval, with stand-ins for those that are not finite.
finite_limits <- function(fit, name, level) {
  limits <- suppressWarnings(profile_limits(fit, name, level))[1L, ]
  estimate <- fit$coefficients[[name]]
  reach <- max(0, abs(limits - estimate)[is.finite(limits)])
  if (reach == 0) reach <- max(abs(estimate), 1)
  ifelse(is.finite(limits), limits, estimate + c(-4, 4) * reach)
}

plot_profile_likelihood <- function(fit, name, ...) {
  position <- match(name, names(fit$coefficients))
  estimate <- fit$coefficients[[position]]
  limits <- finite_limits(fit, name, 0.999)
  grid <- sort(unique(c(estimate, seq(limits[1L], limits[2L], length.out = 80L))))
  optimum <- restricted_optimum(fit)
  loss <- vapply(
    grid, function(value) optimum(position, replace(fit$coefficients, position, value))$deviance, 0
  ) -
    fit$deviance
  top <- fit$problem$solution$objective
  label <- if (fit$n_parameters > 1L) "Profile log likelihood" else "Log likelihood"
  open_panel(grid, top - loss / 2, name, label, ...)
  cut <- top - qchisq(0.95, 1) / 2
  graphics::abline(h = cut, lty = 3L, col = "grey45")
  graphics::text(
    graphics::par("usr")[2L], cut, "95%", adj = c(1.1, -0.4), cex = 0.75, col = "grey45"
  )
  graphics::lines(grid, top - loss / 2, col = plot_colours[1L], lwd = 2)
  graphics::points(estimate, top, pch = 16L)
}

# Contours of the root of the deviance, which is nearly conical and so interpolates well. They are
# traced on a grid that is sheared to follow the correlation of the two estimates.
plot_regions <- function(fit, parm, ...) {
  positions <- match(parm, names(fit$coefficients))
  estimates <- unname(fit$coefficients[positions])
  covariance <- fit$covariance[positions, positions]
  limits <- lapply(parm, finite_limits, fit = fit, level = 0.9995)
  shear <- if (anyNA(covariance) || abs(cov2cor(covariance)[1L, 2L]) < 0.8) {
    0
  } else {
    covariance[1L, 2L] / covariance[1L, 1L]
  }
  if (shear != 0) {
    root <- expand_root(fit$problem$solution$root, positions)
    across <- sqrt(sum((root[positions[2L], ] - shear * root[positions[1L], ])^2))
    limits[[2L]] <- estimates[2L] + c(-9, 9) * across
  }
  # A family's regions are convex, and need few points.
  size <- if (fit$rows$n * length(fit$states) > 1e5 || !is.null(fit$model$family)) 17L else 41L
  x <- seq(limits[[1L]][1L], limits[[1L]][2L], length.out = size)
  y <- seq(limits[[2L]][1L], limits[[2L]][2L], length.out = size)
  unshear <- function(x, y) y + shear * (x - estimates[1L])
  optimum <- restricted_optimum(fit)
  height <- function(x, y) {
    optimum(positions, replace(fit$coefficients, positions, c(x, unshear(x, y))))$deviance
  }
  heights <- pmin(sqrt(pmax(outer(x, y, Vectorize(height)) - fit$deviance, 0)), 1e3)
  levels <- c(0.5, 0.95, 0.99)
  cuts <- sqrt(qchisq(levels, 2))
  contours <- lapply(grDevices::contourLines(x, y, heights, levels = cuts), function(line) {
    replace(line, "y", list(unshear(line$x, line$y)))
  })
  path <- fit$trace[, positions, drop = FALSE]
  all_of <- function(k, name) c(estimates[k], path[, k], unlist(lapply(contours, `[[`, name)))
  open_panel(all_of(1L, "x"), all_of(2L, "y"), parm[1L], parm[2L], ...)
  for (line in contours) {
    graphics::lines(line, col = plot_colours[1L], lty = match(line$level, cuts), lwd = 1.5)
  }
  if (!is.null(path)) {
    graphics::lines(path, type = "o", pch = 16L, cex = 0.5, col = plot_colours[2L])
  }
  graphics::points(estimates[1L], estimates[2L], pch = 3L, lwd = 2)
  draw_legend(
    all_of(1L, "x"), all_of(2L, "y"), paste0(100 * levels, "%"), lty = 1:3, col = plot_colours[1L],
    lwd = 1.5
  )
}

plot_trace <- function(fit, parm = NULL, ...) {
  heights <- fit$trace[, "log_likelihood"]
  gap <- pmax(max(heights) - heights, .Machine$double.eps * max(abs(heights[length(heights)]), 1))
  steps <- seq_along(gap) - 1L
  open_panel(
    steps, gap, "Iteration", "Log likelihood below the best", ..., .settings = list(log = "y")
  )
  graphics::lines(
    steps, gap, type = if (length(gap) > 100L) "l" else "o", pch = 16L, col = plot_colours[2L],
    lwd = 1.5
  )
}
