# Profiles of the deviance, for any class of fit. A class may add a restricted_optimum() method,
# which makes them quick, and a profile_limits() method that calls profile_coefficients().

# A function(held, start). It keeps the coefficients at the positions `held` at their values in
# `start`, minimises over the others from there, and returns the `deviance` (Inf where the model is
# undefined) and all the `coefficients`.
restricted_optimum <- function(fit, ...) UseMethod("restricted_optimum")

#' @export
restricted_optimum.thetahat_fit <- function(fit, ...) {
  function(held, start) {
    fit$coefficients[] <- start
    deviance <- tryCatch(
      restricted_deviance(fit, fit$coefficients[held]), thetahat_error = function(e) Inf
    )
    list(deviance = deviance, coefficients = start)
  }
}

#' @export
restricted_optimum.thetahat_ls <- function(fit, ...) {
  function(held, start) {
    values <- setNames(start[held], names(fit$coefficients)[held])
    list(deviance = restricted_deviance(fit, values), coefficients = start)
  }
}

# restricted_deviance() for a class that has its own restricted_optimum().
deviance_at_optimum <- function(fit, held) {
  positions <- match(names(held), names(fit$coefficients))
  optimum <- restricted_optimum(fit, "if_needed")
  optimum(positions, replace(fit$coefficients, positions, held))$deviance
}

# What a rise in deviance is divided by, to give the square of a t or z value.
deviance_scale <- function(fit) if (is.finite(reference_df(fit))) fit$sigma^2 else 1

coefficient_bounds <- function(fit) {
  count <- length(fit$coefficients)
  cbind(fit$model$lower %||% rep(-Inf, count), fit$model$upper %||% rep(Inf, count))
}

# A path is a quantity to profile: its `name`, `estimate`, `step` (a standard error, or NA) and
# `bounds`, and at(target, start), which gives the `value` reached, the `deviance` and the
# `coefficients` there.
coefficient_path <- function(fit, position, optimum) {
  list(
    name = names(fit$coefficients)[position], estimate = fit$coefficients[[position]],
    step = sqrt(fit$covariance[position, position]), bounds = coefficient_bounds(fit)[position, ],
    at = function(target, start) {
      c(optimum(position, replace(start, position, target)), value = target)
    }
  )
}

# The point of a path at `target`, reached from the point `from`. Its `tau` is the root of the
# scaled rise in deviance.
profile_point <- function(fit, path, target, from) {
  point <- path$at(target, from$coefficients)
  excess <- (point$deviance - fit$deviance) / deviance_scale(fit)
  c(point, target = target, excess = excess, tau = if (is.na(excess)) Inf else sqrt(max(excess, 0)))
}

# The points on one `side` (-1 or 1) of a path, from the estimate outwards in steps of about `pace`
# in tau, up to the first beyond `reach`. Short of that, it ends at a bound or where the profile
# has levelled off.
walk_profile <- function(fit, path, side, reach, pace) {
  bound <- path$bounds[[(3 + side) / 2]]
  last <- list(
    target = path$estimate, value = path$estimate, tau = 0, excess = 0,
    coefficients = unname(fit$coefficients)
  )
  points <- list(last)
  step <- if (isTRUE(path$step > 0 && path$step < Inf)) {
    pace * path$step
  } else {
    1e-6 * max(abs(path$estimate), 1e-20)
  }
  level <- 0L
  while (last$tau < reach && last$target != bound && length(points) < 150L && level < 12L) {
    target <- last$target + side * step
    point <- profile_point(fit, path, if (side * (target - bound) > 0) bound else target, last)
    rise <- point$tau - last$tau
    if (
      rise > 3 * pace &&
        step > 1e-3 * abs(last$target - path$estimate) &&
        step > 1e-12 * abs(last$target) + 1e-290
    ) {
      step <- step / 4
      next
    }
    level <- if (abs(rise) < 1e-5 && (point$tau > 1e-3 || length(points) > 40L)) level + 1L else 0L
    step <- step * min(max(pace / max(rise, 0), 0.5), if (point$tau < 0.01) 10 else 2.5)
    points[[length(points) + 1L]] <- last <- point
  }
  points
}

# The limit on one side of a profile that is nearly a parabola, or else NULL. The distance from the
# estimate per unit of tau then changes slowly, and is interpolated through the points so far.
regular_limit <- function(fit, path, side, critical) {
  taus <- 0
  targets <- values <- path$step
  point <- list(coefficients = unname(fit$coefficients))
  weights <- 1
  for (round in 1:5) {
    target <- path$estimate + side * critical * sum(weights * targets)
    if (!isTRUE(target > path$bounds[[1L]] && target < path$bounds[[2L]])) break
    point <- profile_point(fit, path, target, point)
    miss <- abs(point$tau / critical - 1)
    if (!(miss < 0.3 / round^2) || point$tau %in% taus) break
    taus <- c(taus, point$tau)
    targets <- c(targets, abs(target - path$estimate) / point$tau)
    values <- c(values, abs(point$value - path$estimate) / point$tau)
    weights <- vapply(seq_along(taus), function(k) {
      prod((critical - taus[-k]) / (taus[k] - taus[-k]))
    }, 0)
    if (miss < 1e-5) {
      return(path$estimate + side * critical * sum(weights * values))
    }
  }
}

# Where the profile reaches `critical` on one side: else the bound, which may be infinite.
profile_limit <- function(fit, path, side, critical) {
  points <- walk_profile(fit, path, side, critical, critical / 2.9)
  check_profile(path, points)
  beyond <- points[[length(points)]]
  if (beyond$tau < critical) {
    has_stopped <- abs(beyond$value - path$estimate) < 1e-3 * abs(beyond$target - path$estimate)
    return(if (has_stopped) beyond$value else path$bounds[[(3 + side) / 2]])
  }
  inside <- points[[length(points) - 1L]]
  nearest <- inside
  gap <- function(point) min(point$tau, 10 * critical) - critical
  miss <- function(share) {
    point <- profile_point(
      fit, path, inside$target + share * (beyond$target - inside$target), inside
    )
    # At a jump or the edge of the domain, the limit is the last point inside.
    if (gap(point) < 1e-7 && side * (point$value - nearest$value) > 0) nearest <<- point
    if (abs(gap(point)) < 1e-7) 0 else gap(point)
  }
  uniroot(miss, 0:1, f.lower = gap(inside), f.upper = gap(beyond), tol = 1e-10)
  if (gap(beyond) < 1e-7) {
    return(beyond$value)
  }

  # Far along a level profile, a jump is only the arithmetic giving out.
  errors <- abs(nearest$value - path$estimate) / path$step
  gave_out <- errors > 1e10 || (errors > 50 && gap(nearest) < -1e-3)
  if (isTRUE(gave_out)) path$bounds[[(3 + side) / 2]] else nearest$value
}

check_profile <- function(path, points) {
  excess <- vapply(points, `[[`, 0, "excess")
  if (any(excess < -1e-3, na.rm = TRUE)) {
    warn("better_optimum", paste0(
      "The profile found a better fit near ", path$name, " = ",
      format(points[[which.min(excess)]]$value, digits = 6L), ". Fit again from there."
    ))
  }
}

# An exact fit has no scatter to measure a profile by.
has_no_scatter <- function(fit) {
  is.finite(reference_df(fit)) &&
    (!isTRUE(fit$sigma > 0) || identical(descent_statuses[fit$problem$solution$status], "exact"))
}

path_limits <- function(fit, path, level) {
  critical <- critical_value(fit, level)
  if (is.nan(critical) || !is.finite(path$estimate)) {
    return(c(NA_real_, NA_real_))
  }
  if (has_no_scatter(fit)) {
    return(if (is.na(path$step)) path$bounds else rep(path$estimate, 2L))
  }
  vapply(c(-1, 1), function(side) {
    regular_limit(fit, path, side, critical) %||% profile_limit(fit, path, side, critical)
  }, 0)
}

is_fixed <- function(fit) !is.na(fit$model$fixed %||% rep(NA, length(fit$coefficients)))

# For a profile_limits() method.
profile_coefficients <- function(fit, parm, level) {
  optimum <- restricted_optimum(fit)
  limits <- vapply(match(parm, names(fit$coefficients)), function(position) {
    if (is_fixed(fit)[position]) {
      return(c(NA_real_, NA_real_))
    }
    path_limits(fit, coefficient_path(fit, position, optimum), level)
  }, numeric(2L))
  t(limits)
}

#' Profile the deviance
#'
#' Holds each coefficient at values on both sides of its estimate, and fits the others again. The
#' result is `tau`, the signed square root of the rise in deviance, in the units of a t or z value.
#' Where `tau` is a straight line, standard errors tell the whole story. Where it bends or levels
#' off, trust the profile intervals of [confint()] instead.
#'
#' The plot shows `|tau|`, with the straight lines that the standard error implies dashed, and the
#' cut-off of each confidence level dotted.
#'
#' @param fitted A fit made by thetahat.
#' @param which Names or positions of coefficients. `NULL` means all that are not fixed.
#' @param level Number: the profile goes on until it passes this confidence level. For `plot()`,
#'   a numeric vector of levels to mark.
#' @param x A result of `profile()`.
#' @param ... Graphical parameters, for `plot()`.
#' @return A data frame of class `thetahat_profile`, with a row for each point: the `term` that was
#'   held, its `value`, `tau`, the `deviance`, and a matrix of all the `coefficients`.
#' @references Bates, D. M. and Watts, D. G. (1988). *Nonlinear Regression Analysis and Its
#'   Applications*, chapter 6. Wiley.
#' @examples
#' plot(profile(fit_nls(demand ~ a * (1 - exp(-k * Time)), BOD)))
#' @export
profile.thetahat_fit <- function(fitted, which = NULL, level = 0.99, ...) {
  check_dots_empty(...)
  fit <- check_fit_object(fitted, "fitted")
  if (inherits(fit, "thetahat_bayes")) {
    abort("bad_argument", "A posterior has no profile: plot the fit instead.")
  }
  positions <- match(pick_coefficients(fit, which), names(fit$coefficients))
  positions <- positions[!is_fixed(fit)[positions] & is.finite(fit$coefficients[positions])]
  if (has_no_scatter(fit) || !length(positions)) {
    abort("no_profile", "There is nothing to profile: the fit is exact, or no coefficient is free.")
  }
  reach <- critical_value(fit, check_level(level))
  optimum <- restricted_optimum(fit)
  tables <- lapply(positions, function(position) {
    path <- coefficient_path(fit, position, optimum)
    sides <- lapply(c(-1, 1), function(side) walk_profile(fit, path, side, reach, reach / 8))
    points <- c(rev(sides[[1L]]), sides[[2L]][-1L])
    check_profile(path, points)
    column <- function(name) vapply(points, `[[`, 0, name)
    table <- list2DF(list(
      term = rep(path$name, length(points)), value = column("value"),
      tau = sign(column("value") - path$estimate) * column("tau"),
      deviance = fit$deviance + column("excess") * deviance_scale(fit)
    ))
    table$coefficients <- do.call(
      rbind, lapply(points, function(point) setNames(point$coefficients, names(fit$coefficients)))
    )
    table[is.finite(table$tau), ]
  })
  structure(
    do.call(rbind, c(tables, make.row.names = FALSE)),
    class = c("thetahat_profile", "data.frame"), df = reference_df(fit),
    estimates = coefficient_table(fit)[positions, 1:2, drop = FALSE]
  )
}
