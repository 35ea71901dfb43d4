#' What x gave this reading?
#'
#' Calibration: solves a fitted line, curve or dose-response model for one predictor, with an
#' interval that allows for the error of the fit and of the reading.
#'
#' # `invert()` or `reverse_regression()`?
#'
#' Use `invert()` when x was set and y responded: standards of known concentration, chosen doses.
#' It assumes nothing about which x are common, and its interval holds for each true x.
#'
#' Use [reverse_regression()] when x and y were observed together on members of a population, and
#' the question is which x goes with a given y in another member. That answer lies nearer the mean
#' of x, and the two agree only if the correlation is perfect. Neither holds outside the data.
#'
#' # What is reported
#'
#' The `"inversion"` (or `"fieller"`) set holds each x whose prediction band contains the reading.
#' It is exact for a linear fit. When the slope is not clearly different from zero, it is the whole
#' line or two rays, and near an asymptote it is a half line. `lower` and `upper` then enclose it
#' all, `shape` says what it is, and `gap_lower` and `gap_upper` give the stretch that it leaves
#' out. `"wald"` is the estimate plus and minus a multiple of its standard error, and is good only
#' where the curve is steep. `"bootstrap"` takes percentiles over refits and redrawn readings.
#'
#' A curve is searched across the range of the data. If it does not meet the reading there, it is
#' followed outwards until it turns, and the estimate is marked as `extrapolated`. If it meets the
#' reading more than once, `estimate` is the lowest root, a warning gives the others, and `range`
#' picks one. If it never does, `estimate` is `NA`.
#'
#' @param fit A fit.
#' @param y Numeric vector: the readings, on the scale of the formula's left side. For a binomial
#'   fit they are probabilities, so `0.5` gives the ED50. In a list, each element holds the
#'   replicates of one reading.
#' @param x String: the column to solve for. It may be left out if only one is unknown.
#' @param newdata Data frame with the other predictors: one row, or one for each reading.
#' @param replicates Numeric vector: how many observations each reading is the mean of. `Inf` takes
#'   it as an exact mean response, which is the default for counts and proportions. The noise is
#'   always the fit's own.
#' @param interval String: `"inversion"`, `"wald"`, `"bootstrap"` or `"none"`.
#' @param level Number between 0 and 1.
#' @param weights,sd One-sided formula or numeric vector: the weight or error bar of one
#'   observation. By default, the fit's own formula for them is used at each x.
#' @param range Two numbers: where x is known to lie.
#' @param reps Whole number: how many bootstrap replicates.
#' @param ... Arguments that only some kinds of fit take, such as `response`.
#' @return A data frame of class `thetahat_inverse` with a row for each reading: `y`, `estimate`,
#'   `std.error`, `lower`, `upper`, `shape`, `gap_lower`, `gap_upper`, the number of `roots`, and
#'   `extrapolated`. The attributes `roots` and `pieces` list every root and every piece of a set.
#' @references Fieller, E. C. (1954). Some problems in interval estimation. *Journal of the Royal
#'   Statistical Society B* 16, 175-185.
#' @examples
#' line <- fit_ls(optden ~ carb, Formaldehyde)
#' invert(line, y = c(0.2, 0.5), replicates = 3)
#'
#' curve <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
#' invert(curve, y = c(100, 150), newdata = data.frame(state = "treated"))
#' @export
invert <- function(fit, y, ...) UseMethod("invert")

#' @export
invert.default <- function(fit, y, ...) check_fit_object(fit)

#' @rdname invert
#' @export
invert.thetahat_fit <- function(fit, y, x = NULL, newdata = NULL, replicates = NULL,
                                interval = c("inversion", "wald", "bootstrap", "none"),
                                level = 0.95, weights = NULL, sd = NULL, range = NULL,
                                reps = 2000L, ...) {
  fit <- with_probability_response(single_response(check_fit_object(fit), ...), replicates)
  if (is_absorbed(fit) && is.null(fit$errors)) refuse_with_absorbed("Inverting a family")
  if (identical(tolower(interval), "fieller")) interval <- "inversion"
  interval <- check_choice(interval, "interval", c("inversion", "wald", "bootstrap", "none"))
  others <- as_columns(newdata, "newdata")
  problem <- calibration_problem(fit, y, x, others, replicates, check_level(level), list(
    weights = row_argument(substitute(weights), weights, "weights", others, parent.frame()),
    sd = row_argument(substitute(sd), sd, "sd", others, parent.frame())
  ))
  problem$banded <- interval != "none"
  found <- cpp_calibrate(
    problem$y, function(readings, x) calibration_band(problem, readings, x), problem$shared,
    function() calibration_grid(problem, range), if (is.null(range)) problem$covered
  )
  table <- describe_roots(problem, found$roots, found$margins)
  found$pieces <- switch(interval,
    inversion = found$pieces,
    wald = wald_pieces(problem, table),
    bootstrap = bootstrap_pieces(
      problem, table, calibration_grid(problem, range)$x, check_count(reps, "reps", 20L)
    ),
    none = lapply(found$pieces, `[`, 0L)
  )
  table <- c(
    table[1:3], describe_pieces(found$pieces, length(problem$y), interval == "inversion"),
    table[4:5]
  )
  warn_calibration(problem, table, found)
  places <- c("estimate", "lower", "upper", "gap_lower", "gap_upper")
  if (is.object(problem$column)) table[places] <- lapply(table[places], like_column, problem$column)
  new_table(
    table, "thetahat_inverse", roots = new_table(found$roots), pieces = new_table(found$pieces),
    heading = paste0(
      "Estimates of ", problem$x, " from ", fit$response$label %||% "the response",
      if (interval != "none") {
        kind <- if (interval == "wald") "Wald" else interval
        paste0(", with ", 100 * level, "% ", kind, " intervals")
      }
    )
  )
}

# The fit as it looks from its only response, or from the one that is named.
single_response <- function(fit, response = NULL, ...) {
  check_dots_empty(...)
  if (is.list(fit$formula) && length(fit$formula) > 1L && is.null(response)) {
    abort("bad_argument", "The fit has several responses: say which, with `response`.")
  }
  if (is_likelihood(fit)) {
    return(one_likelihood(fit, response))
  }
  if (is.null(response)) fit else one_response(fit, response)
}

# A `dbinom()` fit whose mean is the probability of success, as that of a binomial family is. Its
# size is a predictor only where readings have noise.
with_probability_response <- function(fit, replicates) {
  if (!is_likelihood(fit) || !identical(fit_likelihood(fit)$distribution$key, "binom")) {
    return(fit)
  }
  part <- part_number(fit)
  codes <- fit$model$parts[[part]]$expressions
  if (is.null(codes$mean)) {
    fit$model$parts[[part]]$expressions$mean <- codes$argument2
    fit$sizes <- setdiff(fit$predictors, predictors_of(fit, "mean"))
    if (all(is.infinite(replicates))) fit$predictors <- predictors_of(fit, "mean")
  }
  fit
}

# `margins` are negative unless the curve proved to be a line.
describe_roots <- function(problem, roots, margins) {
  count <- length(problem$y)
  lowest <- match(seq_len(count), roots$reading)
  estimate <- roots$estimate[lowest]
  errors <- if (problem$banded && !any(margins < 0, na.rm = TRUE)) {
    margins[lowest] / problem$quantile
  } else {
    calibration_errors(problem, estimate)
  }
  ends <- problem$covered + c(-1e-10, 1e-10) * problem$span
  list(
    y = problem$y, estimate = estimate, std.error = errors, roots = tabulate(roots$reading, count),
    extrapolated = estimate < ends[1L] | estimate > ends[2L] | problem$outside
  )
}

wald_pieces <- function(problem, table) {
  known <- which(!is.na(table$std.error))
  margin <- problem$quantile * table$std.error[known]
  list(
    reading = known, lower = table$estimate[known] - margin, upper = table$estimate[known] + margin
  )
}

describe_pieces <- function(pieces, count, complete) {
  upper <- gap_lower <- gap_upper <- rep(NA_real_, count)
  lower <- pieces$lower[match(seq_len(count), pieces$reading)]
  upper[pieces$reading] <- pieces$upper
  number <- tabulate(pieces$reading, count)
  open <- is.infinite(lower) + is.infinite(upper)
  shape <- c("interval", "half line", "whole line")[open + 1L]
  shape[number == 0L] <- if (complete) "empty" else NA
  split <- which(number > 1L)
  first <- match(split, pieces$reading)
  gap_lower[split] <- pieces$upper[first]
  gap_upper[split] <- pieces$lower[first + 1L]
  shape[split] <- paste(number[split], "pieces")
  shape[number == 2L & open == 2L] <- "two rays"
  list(lower = lower, upper = upper, shape = shape, gap_lower = gap_lower, gap_upper = gap_upper)
}

warn_calibration <- function(problem, table, found) {
  x <- backticked(problem$x)
  readings <- function(which) sub("^row", "reading", describe_rows(which, problem$y[which]))
  shown <- function(values) {
    format_like(signif(values, if (is.object(problem$column)) 15L else 5L), problem$column)
  }
  several <- which(table$roots > 1L)
  if (length(several)) {
    warn(
      "several_roots",
      paste0("More than one ", x, " gives ", readings(several), "."),
      paste0(
        "For the first, they are ",
        enumerate(shown(found$roots$estimate[found$roots$reading == several[1L]])), "."
      ),
      "`estimate` is the lowest. Choose one with `range`."
    )
  }
  none <- which(table$roots == 0L & problem$usable)
  if (length(none)) warn("no_root", paste0("The fitted curve does not reach ", readings(none), "."))
  unbounded <- which(is.infinite(table$lower) | is.infinite(table$upper))
  if (length(unbounded)) {
    warn(
      "unbounded_set",
      paste0("The data do not bound ", x, " for ", readings(unbounded), "."),
      paste0(
        "The slope is not significant at the ", 100 * (1 - problem$level),
        "% level, or the curve levels off."
      )
    )
  }
  outside <- which(table$extrapolated)
  if (length(outside)) {
    warn(
      "extrapolation",
      paste0("The estimate lies outside the data for ", readings(outside), "."),
      paste0(x, " ran from ", paste(shown(problem$covered), collapse = " to "), "."),
      problem$outside_lines
    )
  }
}

#' @export
print.thetahat_inverse <- function(x, digits = max(3L, getOption("digits") - 2L), ...) {
  table <- as.data.frame(x)
  idle <- c(
    shape = all(table$shape %in% c("interval", NA)), roots = all(table$roots == 1L),
    extrapolated = !any(table$extrapolated, na.rm = TRUE),
    vapply(table[names(table) != "estimate"], function(column) all(is.na(column)), NA)
  )
  writeLines(as.character(attr(x, "heading")))
  print(table[!names(table) %in% names(idle)[idle]], digits = digits, ...)
  if (any(!is.na(table$gap_lower))) {
    writeLines("A set with a gap excludes the stretch from gap_lower to gap_upper.")
  }
  invisible(x)
}
