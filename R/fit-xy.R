#' Errors in both variables
#'
#' Fits a line or a curve when the predictor is measured with error too. Ordinary least squares then
#' gives a slope that is too flat. This minimises each point's distance from the curve, measured in
#' its own error bars.
#'
#' * With `sd_x` and `sd`, and perhaps `cor`, it is York's line or an orthogonal-distance fit. The
#'   standard errors follow from the error bars alone, unless `scaled = TRUE`.
#' * With `ratio`, it is Deming regression, and the standard errors follow from the scatter.
#' * With neither, it is orthogonal regression: a `ratio` of 1.
#'
#' If every name in the formula is a column, it means what it means to [fit_ls()], and may have
#' powers, logarithms and other terms. Otherwise it is a curve as for [fit_nls()], and needs no
#' start. A line is the same whichever variable is called y, and is the best over all slopes.
#'
#' Standard errors are from the linearisation at the adjusted points (York et al. 2004). They, and a
#' curve's estimates, are good when the errors in x are small beside its spread and the bends of the
#' curve. Otherwise use [confint()][confint.thetahat_fit], which profiles, or [bootstrap_fit()].
#'
#' Fitted values and predictions are the curve at x taken as exact. Pearson residuals and all
#' diagnostics use the variance of each residual, `sd^2 + slope^2 * sd_x^2` for independent errors,
#' and so does `logLik()`.
#'
#' @inheritParams fit_nls
#' @param formula Formula of a line or a curve.
#' @param data Data frame, tibble, data.table or named list. Without it, the variables come from the
#'   formula's environment.
#' @param sd_x,sd One-sided formula of columns, or numeric vector: the standard deviations of the
#'   errors in x and in y. `sd_x` may be zero. For several predictors, it is a list named by them.
#' @param cor One-sided formula or numeric vector: the correlation of each point's two errors.
#' @param ratio Positive number: the variance of the errors in y over that of the errors in x, when
#'   neither is known.
#' @param x String: the column that `sd_x` belongs to, if the formula has several.
#' @param scaled Logical: whether to multiply all error bars by a factor estimated from the scatter.
#' @return A fit of class `thetahat_xy`, which answers the same questions as one by [fit_nls()].
#'   Its `adjusted` is a data frame of the points on the curve that are nearest to the data.
#' @references York, D., Evensen, N. M., Martinez, M. L. and De Basabe Delgado, J. (2004). Unified
#'   equations for the slope, intercept, and standard errors of the best straight line. *American
#'   Journal of Physics* 72, 367-375.
#'
#' Boggs, P. T., Byrd, R. H. and Schnabel, R. B. (1987). A stable and efficient algorithm for
#' nonlinear orthogonal distance regression. *SIAM Journal on Scientific and Statistical Computing*
#' 8, 1052-1078.
#' @examples
#' fit <- fit_xy(dist ~ speed, cars, sd_x = ~ 0.15 * speed, sd = 10)
#' fit
#' plot(fit)
#'
#' # Deming regression, and a curve
#' fit_xy(Petal.Width ~ Petal.Length, iris, ratio = 0.25)
#' fit_xy(rate ~ top[state] * conc / (half + conc), Puromycin, sd_x = ~ conc / 10, sd = 8)
#' @export
fit_xy <- function(formula, data = NULL, sd_x = NULL, sd = NULL, cor = NULL, ratio = NULL, x = NULL,
                   scaled = FALSE, start = NULL, lower = NULL, upper = NULL, fixed = NULL,
                   counts = NULL, parameters = NULL, where = NULL, subset = NULL, na.action = NULL,
                   control = fit_control(), by = NULL) {
  caller <- parent.frame()
  formula <- read_formula(formula, caller, "fit_xy")
  if (is_chunks(data)) abort("not_supported", "`fit_xy()` needs its data in memory.")
  columns <- as_columns(data)
  arguments <- list(
    formula = formula, sd_x = response_argument(substitute(sd_x), sd_x, "sd_x", columns, caller),
    sd = row_argument(substitute(sd), sd, "sd", columns, caller),
    cor = row_argument(substitute(cor), cor, "cor", columns, caller),
    ratio = if (!is.null(ratio)) check_positive(ratio, "ratio"), x = x, scaled = scaled,
    start = start, lower = lower, upper = upper, fixed = fixed,
    counts = row_argument(substitute(counts), counts, "counts", columns, caller),
    parameters = parameters, where = where,
    subset = subset_argument(substitute(subset), subset, columns, caller),
    na.action = paste0("na.", missing_policy(na.action)), control = check_control(control)
  )
  if (!missing(by) && !is.null(with_tilde(by, "by = ~ group"))) {
    return(fit_groups("fit_xy", arguments, columns, by, match.call(), caller))
  }
  warn_curve(new_nls_fit(solve_curve(xy_model(arguments, columns)), match.call()))
}

# run_curve() with errors in x: the best of the minima near the given start and find_xy_starts().
run_orthogonal_curve <- function(problem, start, searching) {
  held <- problem$request$lower == problem$request$upper
  start[held] <- problem$request$lower[held]
  starts <- if (!anyNA(start)) cbind(start)
  if (searching != "never" || anyNA(start)) {
    starts <- cbind(starts, find_xy_starts(problem, start, searching))
  }
  found <- lapply(seq_len(NCOL(starts) * !is.null(starts)), function(k) {
    solve_orthogonal_curve(problem, unname(starts[, k]))
  })
  found <- found[lengths(found) > 0L]
  if (!length(found)) {
    return(list())
  }
  # Of minima that are as good as each other, the first that converged is taken.
  sums <- vapply(found, `[[`, 0, "sums")
  is_worse <- !(sums <= min(sums) * (1 + 1e-7)) %in% TRUE
  found[[which.min(2L * is_worse + (vapply(found, `[[`, 0L, "status") > 3L))]]
}

# A matrix with a column for each start.
find_xy_starts <- function(problem, start, searching) {
  variant <- problem$variant
  line <- variant$line
  if (is.null(line) || any(is.finite(c(problem$request$lower, problem$request$upper)))) {
    points <- run_curve(replace(problem, "variant", list(NULL)), start, searching)$points
    return(if (!is.null(points)) points[, seq_len(min(3L, ncol(points))), drop = FALSE])
  }
  errors <- point_errors(variant, problem)
  index <- problem$rows[[1L]]$index
  x <- as.double(by_value(problem$scope$data[[names(variant$sd_x)]]))
  slope <- cpp_best_line_slope(x, errors, index, line == "free")
  weights <- take_rows(
    product_of(errors$counts, 1 / (errors$sd^2 + (slope * errors$sd_x[[1L]])^2)), index
  )
  cbind(c(
    if (line == "free") cpp_moments(take_rows(errors$y - slope * x, index), weights)[1L], slope
  ))
}

# The coefficients of a fit's `problem` on some of its rows, with no need to read the model again.
# NULL unless all went well.
xy_on_rows <- function(fit, problem, rows) {
  problem$rows[[1L]][c("index", "n")] <- list(rows, length(rows))
  problem$bound$parts[[1L]]$index <- rows
  start <- unname(fit$coefficients)
  # A line is found by a scan, and a curve is followed from the estimates.
  if (!is.null(problem$variant$line) && !any(is_fixed(fit))) start[] <- NA
  solution <- run_curve(problem, start, "never")
  if (length(solution) && solution$status <= 3L && all(solution$states <= 2L)) {
    setNames(solution$points[, 1L], names(fit$coefficients))
  }
}

# What PointErrors holds in C++.
point_errors <- function(variant, problem) {
  bound <- problem$bound
  y <- bound$columns[[term_numbers(bound$parts[[1L]]$expressions["response"])]]
  c(part_noise(bound, 1L), list(y = y, sd_x = variant$sd_x, cor = variant[["cor"]]))
}

# The solver works on the shifted model, whose coefficients at `places` are the user's.
solve_orthogonal_curve <- function(problem, start) {
  variant <- problem$variant
  places <- variant$places
  zeros <- numeric(length(variant$model$names))
  widen <- function(values) replace(zeros, places, values)
  request <- problem$request
  request[c("lower", "upper", "from", "to")] <- list(
    widen(request$lower), widen(request$upper), NULL, NULL
  )
  bound <- bind_model(variant$model, variant$scope, problem$rows)
  solution <- cpp_fit_orthogonal_curve(
    bound, request, widen(start), variant$shifts, point_errors(variant, problem),
    thread_count(problem$arguments$control)
  )
  if (length(solution)) {
    solution$points <- solution$points[places, , drop = FALSE]
    solution$states <- solution$states[places]
    solution$unscaled <- solution$unscaled[places, places, drop = FALSE]
    solution$null_space <- solution$null_space[places, , drop = FALSE]
    solution
  }
}

#' @export
finish_variant.thetahat_orthogonal <- function(variant, fit) {
  kind <- oldClass(fit)
  fit <- unclass(fit)
  variant <- unclass(variant)
  index <- fit$rows$index
  found <- lapply(fit$problem$solution$adjusted, take_rows, index)
  fit$problem$solution$adjusted <- NULL
  fit$effective <- list(residuals = found$residuals, weights = found$scales^2)
  log_weights <- sum(product_of(row_weights(fit)$counts, log(fit$effective$weights)))
  fit$log_likelihood <- normal_error_fields(
    fit$errors, fit$deviance, fit$n, 0, log_weights
  )$log_likelihood
  fit[c("fitter", "arguments", "formula", "title", "sd_x")] <- list(
    "fit_xy", variant$arguments, variant$arguments$formula, variant$title, variant$sd_x
  )
  fit[["cor"]] <- variant[["cor"]]
  # A constant error bar is known for new rows too.
  fit$stated_sd <- variant$stated_sd
  data <- lapply(fit$scope$data[fit$predictors], take_rows, index)
  for (k in seq_along(variant$sd_x)) {
    name <- names(variant$sd_x)[k]
    data[[name]] <- like_column(by_value(data[[name]]) + found$shifts[, k], data[[name]])
  }
  data[[fit$response$label]] <- found$responses - found$residuals
  fit$adjusted <- as_frame(data, fit$rows$n)
  class(fit) <- c("thetahat_xy", kind)
  fit
}

#' @export
row_terms.thetahat_xy <- function(fit) replace(NextMethod(), "weights", fit$effective["weights"])

#' @export
tangent.thetahat_xy <- function(fit, requested = "all") {
  tangent <- NextMethod()
  tangent$jacobian$model <- bind_mean(fit, new_scope(fit$scope, fit$adjusted, fit$predictors))
  tangent[c("residuals", "weights")] <- fit$effective
  tangent$fitted <- fit$adjusted[[fit$response$label]]
  tangent
}

#' @export
describe_model.thetahat_xy <- function(fit) {
  x <- enumerate(names(fit$sd_x))
  errors <- if (is.null(fit$arguments$sd)) {
    paste0(
      "The errors in ", fit$response$label, " have ", fit$arguments$ratio %||% 1,
      " times the variance of those in ", x
    )
  } else {
    paste0(
      if (fit$errors == "known") "Known error bars in " else "Error bars in ", x, " and ",
      fit$response$label, if (!is.null(fit[["cor"]])) ", correlated",
      if (fit$errors == "known") {
        "; standard errors are not rescaled"
      } else {
        ", rescaled to match the scatter"
      }
    )
  }
  lines <- c(errors, if (!fit$problem$variant$linear) describe_roles(fit$model))
  fit$errors <- NULL
  c(describe_model.thetahat_fit(fit), wrap_text(lines))
}

#' @export
describe_statistics.thetahat_xy <- function(fit, digits, brief) {
  if (!is.null(fit$arguments$sd)) {
    return(NextMethod())
  }
  sizes <- format(fit$sigma * c(1, fit$stated_sd), digits = digits)
  wrap_text(paste0(
    "Standard deviation of the errors ", sizes[1L], " in ", enumerate(names(fit$sd_x)), " and ",
    sizes[2L], " in ", fit$response$label, ", on ", format_count(fit$df_residual),
    " degrees of freedom"
  ))
}

#' @export
fit_statistics.thetahat_xy <- function(fit) {
  statistics <- NextMethod()
  if (is.null(fit$arguments$sd)) statistics$goodness <- NULL
  statistics
}
