#' Plot a maximum-likelihood fit
#'
#' Besides the panels of [plot.thetahat_fit()], `plot(fit, which = )` draws these for a fit made by
#' [fit_ml()].
#'
#' * `"fit"`, the default: the fitted curve over the data or, where there are no predictors, the
#'   fitted density over a histogram. For censored or truncated data it is the survival function
#'   over the product-limit estimate. If there is nothing of the kind to draw, it is `"likelihood"`.
#' * `"probability"`: the empirical distribution on normal probability paper, where the points
#'   follow the line if the distribution is right. With predictors, it is that of the quantile
#'   residuals.
#' * `"likelihood"`: the profile log likelihood of one coefficient, or the joint confidence regions
#'   of two. `parm` names them, and by default they are the first two that are free.
#' * `"trace"`: how far the optimiser was below the maximum at each iteration, if it ran with
#'   `fit_control(trace = TRUE)`. Its path is then also drawn over the confidence regions.
#'
#' @param x A fit made by [fit_ml()].
#' @param which Character or numeric vector: the panels.
#' @param ... `parm`, and the arguments of [plot.thetahat_fit()].
#' @param response String or number: which of several formulas. `NULL` draws each.
#' @return `x`, invisibly.
#' @examples
#' fit <- fit_ml(Wind ~ dweibull(shape, scale), airquality)
#' plot(fit, c("fit", "probability", "likelihood"))
#'
#' slow <- fit_control(method = "gradient", trace = TRUE)
#' plot(fit_ml(am ~ wt, mtcars, family = binomial(), control = slow), c("likelihood", "trace"))
#' @export
plot.thetahat_ml <- function(x, which = NULL, ..., response = NULL) {
  fits <- lapply(response %||% seq_along(x$model$parts), one_likelihood, fit = x)
  draw_panels(unlist(lapply(fits, function(fit) {
    fit$plot_cache <- new.env(parent = emptyenv())
    panels <- plot_panels(fit)
    panels <- panels[!duplicated(names(panels))]
    lapply(panels[pick_panels(which, names(panels))], function(panel) function() panel(fit, ...))
  })))
  invisible(x)
}

#' @export
plot_panels.thetahat_ml <- function(fit) {
  of_likelihood <- list(likelihood = plot_likelihood, trace = if (!is.null(fit$trace)) plot_trace)
  of_likelihood <- of_likelihood[lengths(of_likelihood) > 0L]
  distribution <- fit_likelihood(fit)$distribution
  if (is.null(distribution)) {
    return(c(list(fit = plot_written_density), of_likelihood))
  }
  has_mean <- !is.null(distribution$key) && distribution$key != "cauchy"
  first <- if (!length(fit$predictors)) {
    plot_distribution
  } else if (has_mean && !is_incomplete(fit)) {
    plot_curve
  } else {
    plot_quantile_curves
  }
  c(list(fit = first, probability = plot_probability), of_likelihood, if (has_mean) NextMethod())
}

is_incomplete <- function(fit) {
  !is.null(fit_likelihood(fit)$censoring) ||
    is_truncated(fit$model$parts[[part_number(fit)]]$expressions)
}

# A function of the distribution at `at`, for a fit without predictors.
values_at <- function(fit, type, at) {
  distribution_values(
    fit, type, new_scope(fit$scope, list2DF(nrow = length(at)), character()), at
  )$value
}

plot_distribution <- function(fit, ...) {
  if (!is.null(fit$model$parts[[1L]]$expressions$trials)) {
    return(plot_against_fitted(fit, ...))
  }
  ends <- response_intervals(fit)
  counts <- row_weights(fit)$counts
  label <- fit$response$label
  is_fixed_window <- length(unique(ends$least)) <= 1L && length(unique(ends$greatest)) <= 1L
  if (!is.null(fit_likelihood(fit)$censoring) || !is_fixed_window) {
    return(
      if (has_product_limit(fit, ends)) {
        plot_survival(fit, ends, counts, ...)
      } else {
        plot_probability(fit, ...)
      }
    )
  }
  window <- c(ends$least[1L] %||% -Inf, ends$greatest[1L] %||% Inf)
  mass <- if (is.null(ends$least)) 1 else diff(values_at(fit, "cdf", window))
  density <- function(at) {
    values_at(fit, "density", at) * (at > window[1L] & at <= window[2L]) / mass
  }
  draw_density(
    ends$response, counts, density, identical(fit_likelihood(fit)$distribution$values, "whole"),
    label, ...
  )
}

draw_density <- function(y, counts, density, whole, label, ...) {
  by_count <- whole && diff(range(y)) <= 80
  breaks <- if (by_count) {
    seq(min(y) - 0.5, max(y) + 0.5)
  } else {
    pretty(y, min(60, max(8, 2 * length(y)^0.4)))
  }
  if (length(breaks) < 2L) breaks <- breaks + c(-0.5, 0.5)
  bins <- findInterval(y, breaks, all.inside = TRUE)
  totals <- if (is.null(counts)) {
    tabulate(bins, length(breaks) - 1L)
  } else {
    vapply(split(counts, factor(bins, seq_along(breaks[-1L]))), sum, 0)
  }
  heights <- totals / sum(totals) / diff(breaks)
  grid <- if (by_count) seq(min(y), max(y)) else seq(min(breaks), max(breaks), length.out = 400L)
  if (whole) grid <- unique(round(grid))
  curve <- density(grid)
  top <- min(max(heights, curve[is.finite(curve)]), 2 * max(heights))
  open_panel(breaks, c(0, top), label, if (whole) "Probability" else "Density", ...)
  graphics::rect(breaks[-length(breaks)], 0, breaks[-1L], heights, col = "grey85", border = "white")
  graphics::lines(
    grid, curve, type = if (by_count) "b" else "l", pch = 16L, col = plot_colours[1L], lwd = 2
  )
}

# A one-sided formula in one column may well be the log of that column's density.
plot_written_density <- function(fit, ...) {
  column <- fit$predictors
  y <- if (length(column) == 1L) by_value(take_rows(fit_scope(fit)$data[[column]], fit$rows$index))
  if (!is.numeric(y) || !all(vapply(fit$model$terms, `[[`, NA, "portable")) || min(y) == max(y)) {
    return(plot_likelihood(fit, ...))
  }
  density <- function(at) {
    codes <- fit$model$parts[[part_number(fit)]]$expressions["written"]
    bound <- suppressWarnings(bind_model_rows(
      fit$model, fit$scope, codes, setNames(list(at), column)
    ))
    spread_rows(exp(code_values(fit, bound, codes$written)), bound$parts[[1L]]$index, length(at))
  }
  whole <- all(y == round(y)) && isTRUE(density(min(y) + 0.5) == 0)
  grid <- seq(min(y), max(y), length.out = 2000L)
  if (whole) grid <- unique(round(grid))
  mass <- mean(density(grid), na.rm = TRUE) * (diff(range(y)) + whole)
  if (!isTRUE(mass > 0.5 && mass < 1.1)) {
    return(plot_likelihood(fit, ...))
  }
  draw_density(y, row_weights(fit)$counts, density, whole, column, ...)
}

has_product_limit <- function(fit, ends) {
  !isTRUE(fit_likelihood(fit)$censoring != "right") && all(ends$greatest == Inf)
}

# Kaplan and Meier's estimate: the distinct `time`s of events, and the `survival` after each.
product_limit <- function(time, observed, entry = NULL, counts = NULL) {
  counts <- counts %||% rep.int(1, length(time))
  events <- sort(unique(time[observed]))
  before <- function(values) {
    order <- order(values)
    c(0, cumsum(counts[order]))[findInterval(events, values[order], left.open = TRUE) + 1L]
  }
  # An event at the very time of entry was at risk.
  entered <- if (is.null(entry)) {
    sum(counts)
  } else {
    before(ifelse(observed & entry == time, -Inf, entry))
  }
  deaths <- rowsum(counts[observed], match(time[observed], events))[, 1L]
  list(time = events, survival = cumprod(1 - deaths / (entered - before(time))))
}

plot_survival <- function(fit, ends, counts, ...) {
  observed <- is.finite(ends$upper)
  steps <- product_limit(ends$response, observed, ends$least, counts)
  first <- max(
    min(ends$least %||% -Inf), fit_likelihood(fit)$distribution$support[1L], na.rm = TRUE
  )
  if (!is.finite(first)) first <- min(ends$response)
  grid <- seq(first, max(ends$response), length.out = 400L)
  curve <- values_at(fit, "survival", grid)
  is_late <- isTRUE(min(ends$least %||% -Inf) == first) && curve[1L] < 1
  open_panel(
    grid, 0:1, fit$response$label, if (is_late) "Survival from the first entry" else "Survival", ...
  )
  graphics::lines(
    c(first, steps$time, max(grid)), c(1, steps$survival, min(1, steps$survival)), type = "s",
    col = "grey25"
  )
  graphics::lines(grid, curve / if (is_late) curve[1L] else 1, col = plot_colours[1L], lwd = 2)
  graphics::legend(
    "topright", c("Fitted", "Product-limit"), col = c(plot_colours[1L], "grey25"), lwd = 2:1,
    bty = "n", cex = 0.85
  )
}

# The median and the outer deciles along one predictor, with censored rows as open triangles.
plot_quantile_curves <- function(fit, ...) {
  along <- fit$predictors
  column <- if (length(along) == 1L) take_rows(fit_scope(fit)$data[[along]], fit$rows$index)
  has_quantile <- !is.null(fit_likelihood(fit)$distribution$key)
  if (!has_quantile || !is.null(fit$model$parts[[1L]]$expressions$trials)) {
    return(plot_probability(fit, ...))
  }
  ends <- response_intervals(fit)
  is_line <- !is.null(column) &&
    !length(categorical_predictors(fit)) &&
    all(vapply(fit$model$slots, function(slot) slot$kind != "indexed", NA))
  quantiles <- function(scope) {
    do.call(
      cbind,
      lapply(c(0.1, 0.5, 0.9), function(p) distribution_values(fit, "quantile", scope, p)$value)
    )
  }
  if (is_line) {
    x <- as.double(by_value(column))
    grid <- seq(min(x), max(x), length.out = 200L)
    curves <- quantiles(new_scope(
      fit$scope, setNames(list(like_column(grid, column)), along), along
    ))
  } else {
    curves <- quantiles(NULL)
    x <- curves[, 2L]
    shown <- order(x)[unique(round(seq(1, length(x), length.out = 200L)))]
    grid <- x[shown]
    curves <- curves[shown, , drop = FALSE]
  }
  y <- ends$response
  positive <- identical(fit_likelihood(fit)$distribution$support, c(0, Inf)) && min(y, curves) > 0
  axes <- list(log = if (!positive) "" else if (is_line) "y" else "xy")
  open_panel(
    x, c(y, curves), if (is_line) along else "Fitted median", fit$response$label, ...,
    .settings = axes
  )
  open <- is.infinite(ends$upper) | is.infinite(ends$lower)
  draw_points(x[!open], y[!open])
  marked <- utils::head(which(open), max_plain_points)
  graphics::points(
    x[marked], y[marked], pch = ifelse(is.finite(ends$lower[marked]), 2L, 6L),
    col = plot_colours[2L]
  )
  graphics::matlines(grid, curves, col = plot_colours[1L], lty = c(2L, 1L, 2L), lwd = c(1, 2, 1))
  keys <- seq_len(2L + any(open))
  draw_legend(
    x, y, c("Median", "10% and 90%", "Censored")[keys],
    lty = c(1L, 2L, NA)[keys], pch = c(NA, NA, 2L)[keys], col = plot_colours[c(1L, 1L, 2L)][keys]
  )
}

plot_probability <- function(fit, ...) {
  distribution <- fit_likelihood(fit)$distribution
  ends <- response_intervals(fit)
  counts <- row_weights(fit)$counts
  is_direct <- has_product_limit(fit, ends) &&
    is.null(ends$least) &&
    !identical(distribution$values, "whole")
  on_own_scale <- is_direct && !length(fit$predictors)
  x <- if (on_own_scale) {
    ends$response
  } else if (is_direct) {
    -qnorm(distribution_values(fit, "log_survival")$value, log.p = TRUE)
  } else {
    quantile_residuals(fit)
  }
  steps <- product_limit(x, !is_direct | is.finite(ends$upper), counts = counts)
  scores <- -qnorm((steps$survival + c(1, steps$survival[-length(steps$time)])) / 2)
  logarithmic <- on_own_scale && identical(distribution$support, c(0, Inf)) && min(steps$time) > 0
  label <- if (on_own_scale) fit$response$label else "Quantile residual"
  open_panel(
    steps$time, scores, label, "Percent at or below", ...,
    .settings = list(log = if (logarithmic) "x" else "", yaxt = "n")
  )
  marks <- c(0.001, 0.1, 1, 10, 25, 50, 75, 90, 99, 99.9, 99.999)
  graphics::axis(2L, qnorm(marks / 100), marks, las = 1L)
  draw_points(steps$time, scores)
  grid <- graphics::grconvertX(seq(0, 1, length.out = 300L), "npc")
  line <- if (on_own_scale) -qnorm(values_at(fit, "log_survival", grid), log.p = TRUE) else grid
  graphics::lines(grid, line, col = plot_colours[1L], lwd = 2)
}
