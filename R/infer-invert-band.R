# What invert() solves: the readings, and the fit's prediction band as a function of one predictor.

# `others` comes from as_columns(), and `noise` holds results of row_argument().
calibration_problem <- function(fit, y, x, others, replicates, level, noise) {
  if (is.list(y)) {
    if (!is.null(replicates)) {
      abort("bad_argument", "A list of readings gives its own `replicates`.")
    }
    y <- lapply(y, function(values) as_numbers(by_value(values), "y", length(values)))
    replicates <- pmax(1L, vapply(y, function(values) sum(!is.na(values)), 0L))
    y <- vapply(y, mean, 0, na.rm = TRUE)
  }
  if (!length(y)) abort_argument("y", "one reading or more", y)
  y <- as.vector(as_numbers(by_value(y), "y", length(y)))
  if (any(is.infinite(y))) abort_argument("y", "finite", y[is.infinite(y)][1L])
  is_binomial <- is_likelihood(fit) &&
    any(fit_likelihood(fit)$distribution$key == c("binom", "bern"))
  if (is_binomial && any(y < 0 | y > 1, na.rm = TRUE)) {
    abort_argument("y", "a probability, as the model is binomial", y[which(y < 0 | y > 1)[1L]])
  }
  replicates <- replicates %||% if (has_discrete_response(fit)) Inf else 1
  if (!is.numeric(replicates) || !isTRUE(all(replicates >= 1))) {
    abort_argument("replicates", "numbers of at least 1", replicates)
  }
  x <- unknown_predictor(fit, x, names(others))
  requested <- fit$predictors[fit$predictors != x]
  if (length(requested) && !length(others)) {
    abort("missing_column", paste0("Give the value of ", backticked(requested), " in `newdata`."))
  }
  rows <- attr(others, "n", TRUE) %||% max(1L, lengths(others))
  others <- others[names(others) != x]
  sizes <- c(
    y = length(y), newdata = rows, replicates = length(replicates),
    weights = if (is.numeric(noise$weights)) length(noise$weights),
    sd = if (is.numeric(noise$sd)) length(noise$sd)
  )
  if (!all(sizes %in% c(1L, max(sizes)))) {
    sizes <- sizes[sizes != 1L]
    abort(
      "wrong_length",
      paste0(
        "There must be one value, or one for each reading: ",
        enumerate(paste0("`", names(sizes), "` has ", sizes)), "."
      )
    )
  }
  covered <- fit$ranges[, x]
  problem <- list(
    fit = fit, y = rep_len(y, max(sizes)), x = x, column = fit$scope$data[[x]], covered = covered,
    span = covered[[2L]] - covered[[1L]], others = others, replicates = replicates, noise = noise,
    level = level, quantile = critical_value(fit, level), shared = all(sizes[-1L] == 1L),
    outside = FALSE
  )
  problem$usable <- !is.na(problem$y)
  if (!length(requested)) {
    return(problem)
  }
  given <- calibration_scope(problem, seq_len(rows), rep(mean(covered), rows))
  outside <- withCallingHandlers(
    flag_extrapolation(fit, given),
    thetahat_extrapolation = function(w) {
      problem$outside_lines <<- strsplit(conditionMessage(w), "\n  ", fixed = TRUE)[[1L]][-1L]
      invokeRestart("muffleWarning")
    }
  )
  problem$outside <- outside %||% FALSE
  problem$usable <- problem$usable & do.call(complete.cases, unname(given$data[fit$predictors]))
  problem
}

unknown_predictor <- function(fit, x, given) {
  numeric <- fit$predictors[!fit$predictors %in% c(categorical_predictors(fit), fit[["sizes"]])]
  if (is.null(x)) {
    x <- if (length(numeric) == 1L) numeric else setdiff(numeric, given)
    if (length(x) != 1L) {
      abort("bad_argument", if (length(numeric)) {
        paste0(
          "Say with `x` which of ", backticked(numeric),
          " to solve for, and give the others in `newdata`."
        )
      } else {
        "The fit has no numeric predictor to solve for."
      })
    }
  }
  if (!is.character(x) || length(x) != 1L || !x %in% numeric) {
    abort_argument(
      "x", paste("the name of a numeric predictor:", backticked(numeric, last = "or")), x
    )
  }
  if (fit$ranges[1L, x] == fit$ranges[2L, x]) {
    abort("constant_predictor", paste(backticked(x), "has only one value in the data."))
  }
  x
}

# The columns that enter as factors, whatever they hold.
categorical_predictors <- function(fit) {
  fit <- unclass(fit)
  factors <- expression()
  for (slot in c(list(fit), fit$model$slots)) {
    for (input in slot$design$inputs) {
      if (!is.null(input$levels)) factors <- c(factors, input$expression)
    }
    factors <- c(factors, slot[["index"]]$expression)
  }
  names <- fit$predictors
  names[names %in% expression_variables(factors) | !names %in% dimnames(fit$ranges)[[2L]]]
}

# Numbers as dates or times, if `column` holds those.
like_column <- function(values, column) {
  if (inherits(column, "POSIXt")) {
    return(.POSIXct(values, attr(column, "tzone")[1L]))
  }
  if (inherits(column, "difftime")) {
    .difftime(values, units(column))
  } else if (inherits(column, "Date")) {
    .Date(values)
  } else {
    values
  }
}

for_readings <- function(value, readings) {
  take_rows(value, if (NROW(value) == 1L) rep.int(1L, length(readings)) else readings)
}

# A scope with a row for each pair of a reading and an x. It keeps the columns that the noise uses.
calibration_scope <- function(problem, readings, x) {
  data <- lapply(problem$others, for_readings, readings)
  data[[problem$x]] <- like_column(x, problem$column)
  fit <- unclass(problem$fit)
  scope <- new_scope(fit$scope, data, fit$predictors)
  scope$data <- c(scope$data, data[!names(data) %in% names(scope$data)])
  scope
}

# The mean, and how far the band for a reading reaches below and above it.
calibration_band <- function(problem, readings, x) {
  fit <- problem$fit
  scope <- calibration_scope(problem, readings, x)
  prediction <- suppressWarnings(predict_mean(fit, scope, problem$banded))
  mean <- prediction$fit
  if (!is.null(fit$members)) fit$sigma <- prediction$sigma %||% 1
  if (!problem$banded) {
    return(cbind(mean, NaN, NaN))
  }
  from_mean <- function(limits) cbind(mean - limits[, 1L], limits[, 2L] - mean)
  reach <- if (is.null(prediction$limits)) {
    matrix(problem$quantile * prediction$se, length(mean), 2L)
  } else {
    from_mean(prediction$limits(problem$quantile))
  }
  if (any(is.finite(problem$replicates))) {
    noise <- problem$noise
    if (is.numeric(noise$weights)) noise$weights <- for_readings(noise$weights, readings)
    if (is.numeric(noise$sd)) noise$sd <- for_readings(noise$sd, readings)
    squares <- if (is_likelihood(fit)) {
      from_mean(suppressWarnings(prediction_limits(
        fit, prediction, scope, problem$level, noise
      )))^2 -
        reach^2
    } else {
      (problem$quantile * suppressWarnings(new_error_sd(fit, mean, scope, noise, strict = FALSE)))^2
    }
    reach <- sqrt(reach^2 + pmax.int(squares, 0) / for_readings(problem$replicates, readings))
  }
  cbind(mean, reach)
}

# Fine among the data, evenly and in ratio, and then ever coarser: outwards, and in towards zero.
calibration_grid <- function(problem, range) {
  ends <- problem$covered
  if (!is.null(range)) {
    range <- by_value(range)
    if (!is.numeric(range) || length(range) != 2L || !isTRUE(range[1L] < range[2L])) {
      abort_argument("range", "two numbers in rising order", range)
    }
  }
  span <- problem$span
  outwards <- span * 2^seq.int(-8, 40, by = 0.5)
  largest <- max(abs(ends))
  small <- if (min(abs(ends)) < span || prod(ends) < 0) {
    largest * 2^-c(seq.int(0.25, 30, by = 0.25), 31:80)
  }
  x <- c(
    seq.int(ends[1L], ends[2L], length.out = 301L), ends[1L] - outwards, ends[2L] + outwards,
    small * sign(sum(ends) + 1e-300), 0
  )
  if (!is.null(range)) {
    ends <- pmin(pmax(range, min(x)), max(x))
    x <- c(x[x > ends[1L] & x < ends[2L]], seq.int(ends[1L], ends[2L], length.out = 301L))
  }
  x <- sort(unique(c(x, ends)))
  list(x = x, first = match(ends[1L], x), last = match(ends[2L], x))
}

# The delta method: the band's reach over the curve's slope.
calibration_errors <- function(problem, estimate) {
  known <- which(!is.na(estimate))
  if (!problem$banded || !length(known)) {
    return(estimate * NA)
  }
  x <- estimate[known]
  band <- calibration_band(problem, known, x)
  reach <- (band[, 2L] + band[, 3L]) / problem$quantile
  # The narrowest band is symmetric, whatever the link.
  if (all(is.infinite(problem$replicates)) && any(band[, 2L] != band[, 3L], na.rm = TRUE)) {
    reach <- 2 * predict_mean(problem$fit, calibration_scope(problem, known, x), TRUE)$se
  }
  span <- problem$span
  step <- 1e-5 * if (problem$covered[1L] >= 0) replace(x, x <= 0 | x > span, span) else span
  step <- (x + pmax.int(step, 1e-13 * abs(x))) - x
  around <- calibration_scope(problem, c(known, known), c(x + step, x - step))
  means <- suppressWarnings(predict_mean(problem$fit, around, FALSE))$fit
  rise <- means[seq_along(x)] - means[length(x) + seq_along(x)]
  replace(estimate, known, reach * step / abs(rise))
}

# Each replicate's errors are widened by its own estimate of sigma, as in a studentised bootstrap.
bootstrap_pieces <- function(problem, table, grid, reps) {
  fit <- problem$fit
  type <- if (!is.null(fit$sd_x)) {
    "case"
  } else if (is.null(fit$errors) || !is.null(fit$correlation) || fit$errors == "known") {
    "parametric"
  } else {
    "residual"
  }
  if (inherits(fit, "thetahat_bayes")) {
    abort(
      "not_supported",
      "A posterior needs no bootstrap: its inversion interval is a credible one."
    )
  }
  replicates <- bootstrap_fit(fit, reps, type)
  fit$centred <- !is.null(replicates$centred)
  replicates <- replicates$centred %||% replicates
  points <- replicates$points[, replicates$usable, drop = FALSE]
  reps <- ncol(points)
  df <- reference_df(fit)
  widen <- if (is.finite(df)) sqrt(df / rchisq(reps, df)) else rep(1, reps)
  points <- coef(replicates) + (points - coef(replicates)) * rep(widen, each = nrow(points))
  known <- which(!is.na(table$estimate))
  with_noise <- calibration_band(problem, known, table$estimate[known])
  exact <- calibration_band(replace(problem, "replicates", Inf), known, table$estimate[known])
  noise <- sqrt(pmax(
    rowMeans(with_noise[, 2:3, drop = FALSE]^2 - exact[, 2:3, drop = FALSE]^2), 0
  )) /
    problem$quantile
  curves <- NULL
  limits <- vapply(seq_along(known), function(k) {
    if (is.null(curves) || max(1L, vapply(problem$others, NROW, 0L)) > 1L) {
      scope <- calibration_scope(problem, rep(known[k], length(grid)), grid)
      curves <<- suppressWarnings(predict_points(fit, points, scope))
    }
    y <- problem$y[known[k]] + noise[k] * widen * rnorm(reps)
    crossings <- cpp_nearest_crossings(grid, curves, y, table$estimate[known[k]])
    quantile(crossings, (1 + c(-1, 1) * problem$level) / 2, names = FALSE, type = 1L)
  }, numeric(2L))
  list(reading = known, lower = limits[1L, ], upper = limits[2L, ])
}
