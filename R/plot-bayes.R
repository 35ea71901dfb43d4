#' Plot a posterior
#'
#' `plot(fit, which = )` draws one of these for a fit made by [fit_bayes()].
#'
#' * `"posterior"`, the default: each coefficient's prior, likelihood and posterior, with its mean,
#'   median and mode.
#' * `"trace"`: the chains, where there are any.
#' * `"pairs"`: the draws of each pair of coefficients, with divergent ones in red.
#' * `"predictive"`: the distribution of the response, beside those of data simulated from the
#'   posterior.
#' * `"fit"`: the data and the fitted mean.
#' * `"residuals"`, `"qq"` and `"scale"`: those of [plot.thetahat_fit()], at the posterior mean.
#'
#' With several coefficients the likelihood is its profile. It is scaled to the height of the
#' posterior, and so is a prior that would be too low to see. `parm` picks coefficients by name or
#' position: by default the first nine, or for pairs the first five.
#'
#' @return The fit, invisibly.
#' @examples
#' trials <- data.frame(y = c(1, 0, 0, 0, 1, 0, 0, 0))
#' plot(fit_bayes(y ~ dbern(p), trials, prior = list(p ~ dbeta(4, 4))))
#'
#' fit <- fit_bayes(dist ~ speed, cars, prior = list(speed ~ dnorm(3, 0.5)))
#' plot(fit, which = "trace")
#' plot(fit, which = "pairs")
#' plot(fit, which = "predictive")
#' @name plot_posterior
NULL

#' @export
plot_panels.thetahat_bayes <- function(fit) {
  own <- list(
    posterior = plot_marginals, trace = plot_traces, pairs = plot_pairs,
    predictive = plot_predictive
  )
  described <- !is.null(fit_likelihood(fit)$distribution)
  shared <- if (described) NextMethod()[c("fit", "residuals", "qq", "scale")]
  c(own[c(TRUE, is_sampled(fit), sum(fit$free) > 1L, described)], shared)
}

bayes_colours <- c(prior = "#E69F00", likelihood = "#009E73", posterior = "#0072B2")

# The positions of free coefficients. By default those that are not one level among many come first.
plotted_coefficients <- function(fit, parm, most) {
  if (is.null(parm)) {
    owner <- fit$model$owner[fit$free]
    crowded <- sum(fit$free) > most & owner %in% owner[duplicated(owner)] & owner != ".eta"
    return(sort(utils::head(which(fit$free)[order(crowded)], most)))
  }
  positions <- match(pick_coefficients(fit, parm), names(fit$coefficients))
  if (!all(fit$free[positions])) abort("bad_argument", "`parm` names a coefficient that is fixed.")
  positions
}

# Calls draw(j) for each position, in a grid of panels.
in_panels <- function(positions, draw, top = 0) {
  if (length(positions) > 1L || top > 0) {
    before <- graphics::par(
      mfrow = panel_grid(min(length(positions), 9L)), mar = c(4, 4, 1, 1),
      oma = c(0, 0, top, 0)
    )
    on.exit(graphics::par(before))
  }
  for (j in positions) draw(j)
}

plot_marginals <- function(fit, parm = NULL, ...) {
  positions <- plotted_coefficients(fit, parm, 9L)
  problem <- bayes_problem(fit)
  in_panels(positions, top = 2, function(j) {
    plot_marginal(fit, problem, j, ...)
    if (j == positions[1L]) {
      graphics::legend(
        graphics::grconvertX(0.5, "ndc"), graphics::grconvertY(1, "ndc"),
        paste0(c("Prior", "Likelihood", "Posterior", "Mean", "Median", "Mode"), "  "),
        col = c(bayes_colours, rep("black", 3L)), lty = c(2L, 4L, 1L, NA, NA, NA),
        lwd = c(2, 2, 2, 1, 1, 1), pch = c(NA, NA, NA, 16L, 0L, 2L), horiz = TRUE, xjust = 0.5,
        bty = "n", xpd = NA, text.width = NA, seg.len = 1.6, x.intersp = 0.5
      )
    }
  })
}

plot_marginal <- function(fit, problem, j, ...) {
  marginal <- coefficient_marginal(fit, j)
  range <- c(fit$lower[j], fit$upper[j])
  inside <- function(ends) pmin.int(pmax.int(ends, range[1L]), range[2L])
  middle <- marginal$quantile(c(0.005, 0.995))
  if (!isTRUE(middle[2L] > middle[1L])) {
    middle <- middle[1L] + c(-1, 1) * max(abs(middle[1L]), 1) / 10
  }
  ends <- inside(middle + c(-0.2, 0.2) * diff(middle))
  for (widening in 1:4) {
    x <- ends[1L] + diff(ends) * c(1e-6, seq_len(199L) / 200, 1 - 1e-6)
    likelihood <- likelihood_curve(fit, problem, j, x)
    open <- if (length(likelihood)) likelihood[c(1L, length(x))] > 0.1 else FALSE
    if (!any(open) || widening == 4L) break
    ends <- inside(ends + c(-0.4, 0.4) * diff(ends) * open)
  }
  posterior <- if (is.null(marginal$draws)) {
    marginal$density(x)
  } else {
    bounded_density(marginal$draws, x, range)
  }
  posterior[!is.finite(posterior)] <- 0
  top <- max(posterior[-c(1L, length(x))], 1e-300)
  name <- names(fit$coefficients)[j]
  open_panel(ends, c(0, 1.08 * top), name, "Density", ...)
  graphics::polygon(c(x[1L], x, x[length(x)]), c(0, posterior, 0), col = "#DCEBF5", border = NA)
  prior <- prior_curve(fit, j, x)
  if (length(prior)) {
    graphics::lines(
      x, prior * max(1, 0.1 * top / max(prior[-c(1L, length(x))])), col = bayes_colours[["prior"]],
      lty = 2L, lwd = 2
    )
  }
  graphics::lines(x, posterior, col = bayes_colours[["posterior"]], lwd = 2)
  if (length(likelihood)) {
    graphics::lines(x, top * likelihood, col = bayes_colours[["likelihood"]], lty = 4L, lwd = 2)
  }
  estimates <- fit$estimates[name, c("mean", "median", "mode")]
  heights <- top * c(0.05, 0.13, 0.21)
  graphics::segments(estimates, 0, estimates, heights, col = "grey40")
  graphics::points(estimates, heights, pch = c(16L, 22L, 24L), bg = "white")
}

# A kernel estimate, reflected at the ends of the range.
bounded_density <- function(draws, x, range) {
  if (length(unique(draws)) < 2L) {
    return(0 * x)
  }
  mirrored <- c(draws, outer(-draws, 2 * range[is.finite(range)], "+"))
  estimate <- density(mirrored - x[1L], bw.nrd0(draws) * 1.2, from = 0, to = diff(range(x)))
  approx(estimate$x, estimate$y, x - x[1L], rule = 2L)$y * length(mirrored) / length(draws)
}

# NULL for a prior that depends on other parameters. An improper one has an arbitrary, tiny height.
prior_curve <- function(fit, j, x) {
  table <- prior_table(fit$priors, length(fit$free))
  if (is.na(table$key[j])) {
    return(NULL)
  }
  if (table$key[j] %in% improper_keys) {
    shape <- if (table$key[j] == "flat") rep(1, length(x)) else 1 / x
    return(
      shape *
        max(
          exp(improper_constants(table, fit$model$lower, fit$model$upper)[j]), 1e-200, na.rm = TRUE
        )
    )
  }
  points <- matrix(0, length(x), length(fit$free))
  points[, j] <- x
  exp(drop(evaluate_draws(
    bind_prior_table(table, fit$model$lower, fit$model$upper, j), "log_prior", points
  )))
}

# The profile likelihood over its greatest value. NULL for a coefficient that only priors use, and
# where the profile would be slow.
likelihood_curve <- function(fit, problem, j, x) {
  used <- max(0L, vapply(fit$model$slots, function(slot) slot$offset + slot$size, 0))
  if (j > used || sum(fit$free) > 50L) {
    return(NULL)
  }
  knots <- if (sum(fit$free) == 1L && fit$n < 1e5) {
    x
  } else {
    x[seq.int(1L, length(x), if (fit$n < 1e4) 8L else 20L)]
  }
  centre <- replace(fit$coefficients, fit$free, fit$estimates[, "median"])
  logs <- cpp_profile_likelihood(problem, centre, j, knots, thread_count(fit$control))
  finite <- is.finite(logs)
  if (sum(finite) < 3L) {
    return(NULL)
  }
  logs <- pmax.int(logs - max(logs[finite]), -30)
  heights <- if (length(knots) > 20L) {
    pmax.int(spline(knots[finite], exp(logs[finite]), xout = x)$y, 0)
  } else {
    exp(pmin(spline(knots[finite], logs[finite], xout = x)$y, 1))
  }
  replace(heights, x < min(knots[finite]) | x > max(knots[finite]), 0) / max(heights)
}

plot_traces <- function(fit, parm = NULL, ...) {
  draws <- posterior_points(fit)
  colours <- grDevices::hcl.colors(fit$posterior$chains, "Dark 3", alpha = 0.6)
  in_panels(plotted_coefficients(fit, parm, 9L), function(j) {
    chains <- matrix(draws[, j], ncol = fit$posterior$chains)
    open_panel(c(1, nrow(chains)), chains, "Draw", colnames(draws)[j], ...)
    graphics::matlines(chains, lty = 1L, lwd = 0.7, col = colours)
  })
}

plot_pairs <- function(fit, parm = NULL, ...) {
  positions <- plotted_coefficients(fit, parm, 5L)
  if (length(positions) < 2L) {
    abort("bad_argument", "A plot of pairs needs two coefficients or more.")
  }
  draws <- posterior_points(fit)[, positions]
  divergent <- if (is_sampled(fit)) which(fit$posterior$sampler[, "divergent"] > 0)
  shown <- c(unique(round(seq(1, nrow(draws), length.out = 2000L))), divergent)
  colours <- rep(c("#0072B240", "red"), c(length(shown) - length(divergent), length(divergent)))
  defaults <- list(
    x = draws[shown, ], col = colours, pch = 16L, cex = 0.6, gap = 0.5, upper.panel = NULL
  )
  do.call(graphics::pairs, utils::modifyList(defaults, list(...), keep.null = TRUE))
}

# Distribution functions need no bandwidth, and suit counts as well as measurements.
plot_predictive <- function(fit, ...) {
  if (is_joint(fit)) fit <- one_likelihood(fit, 1L)
  likelihood <- fit_likelihood(fit)
  if (!is.null(likelihood$censoring)) {
    abort(
      "censored",
      "A censored response cannot be set beside simulated values, which are not censored."
    )
  }
  replicates <- lapply(draw_responses(fit, 50L), function(draw) {
    if (is.factor(draw)) {
      as.integer(draw) - 1
    } else if (is.matrix(draw)) {
      draw[, 1L] / pmax(rowSums(draw), 1)
    } else {
      draw
    }
  })
  counts <- row_weights(fit)$counts %||% 1
  steps <- function(values, ...) {
    sorted <- order(values)
    below <- cumsum(rep_len(counts, length(values))[sorted])
    kept <- unique(round(seq(1, length(values), length.out = 1000L)))
    graphics::lines(
      values[sorted][c(1L, kept)], c(0, below[kept] / below[length(below)]), type = "s", ...
    )
  }
  observed <- fit_response(fit)
  ends <- range(observed, quantile(unlist(replicates), c(0.002, 0.998), na.rm = TRUE))
  open_panel(ends, 0:1, likelihood$label, "Share at or below", ...)
  for (values in replicates) steps(as.double(values), col = "#0072B230")
  steps(observed, lwd = 2)
  graphics::legend(
    "bottomright", c("Observed", "Simulated"),
    col = c("black", "#0072B280"), lwd = 2:1, bty = "n"
  )
}
