#' Linear least squares
#'
#' Fits a linear model. The formula means what it means to [lm()], and the coefficients have the
#' same names.
#'
#' No model matrix is stored: the rows stream through the processor's cache, on several threads.
#' Variables are centred before they are raised or multiplied, and sums are formed with 32 digits
#' wherever 16 would not do, so polynomials and timestamps need no rescaling. Dates count in days,
#' times in seconds, and `integer64` columns by their value.
#'
#' A column that is a combination of earlier ones is named in a warning, and its coefficient is
#' `NA`. A column that is merely close to one is fitted.
#'
#' # Weights or error bars
#'
#' `weights` say how precise the rows are relative to each other. The scale, sigma, is estimated
#' from the scatter, and tests are t and F. `sd` gives known error bars. Standard errors then follow
#' from them alone, tests are z and chi-square, and the summary says whether the scatter agrees with
#' them. Rows with zero weight are left out altogether.
#'
#' @param formula Formula or its text, as for [lm()]. See also [fourier()]. A matrix response gives
#'   [a fit for each column][thetahat_responses]. Factors with many levels go after `|`, as in
#'   `y ~ x | worker + year`: see [fixed_effects()].
#' @param data Data frame, tibble, data.table, named list or [chunks()]. Without it, the variables
#'   come from the formula's environment.
#' @param weights,sd One-sided formula of columns, or numeric vector: relative weights, or the known
#'   standard deviation of each response. The formula may use `.fitted`, as in `~ 1 / .fitted^2`,
#'   and the fit is then repeated until the weights converge.
#' @param counts One-sided formula or numeric vector: how many times each row was observed.
#' @param scaled Logical: whether to multiply `sd` by a factor estimated from the scatter.
#' @param subset Condition on the columns, or vector of row numbers or names: the rows to use.
#' @param na.action One of `na.omit`, `na.exclude` and `na.fail`. `NULL` means
#'   `getOption("na.action")`.
#' @param contrasts Named list, as for [lm()]: how to code some of the factors.
#' @param offset One-sided formula or numeric vector: the same as an `offset()` term in `formula`.
#' @param by One-sided formula such as `~ plate + compound`, or column names: fit each group of rows
#'   on its own. See [thetahat_groups] for the result.
#' @param cov [ar1()], or a matrix: the known covariance of the errors in all rows of `data`.
#' @param robust String: `"huber"` or `"bisquare"`, for a fit that outliers cannot drag. See
#'   [thetahat_robust].
#' @param control List made by [fit_control()].
#' @return A fit of class `c("thetahat_ls", "thetahat_fit")`. See [summary.thetahat_fit()],
#'   [anova.thetahat_fit()], [predict.thetahat_fit()], [test_coef()], [update.thetahat_fit()] and
#'   [the accessors][thetahat_fit].
#' @examples
#' fit <- fit_ls(mpg ~ wt + factor(cyl), mtcars)
#' summary(fit)
#' predict(fit, data.frame(wt = 3, cyl = 6), interval = "prediction")
#'
#' # Known error bars, here a fifth of each reading plus 5 feet
#' summary(fit_ls(dist ~ speed, cars, sd = ~ 5 + .fitted / 5))
#' @export
fit_ls <- function(
  formula, data = NULL, weights = NULL, sd = NULL, counts = NULL, scaled = FALSE, subset = NULL,
  na.action = NULL, contrasts = NULL, offset = NULL, cov = NULL, robust = NULL, by = NULL,
  control = fit_control()
) {
  caller <- parent.frame()
  if (!is.call(formula) || !is.object(formula)) {
    formula <- read_formula(formula, caller, "fit_ls")
  }
  columns <- if (is_chunks(data)) data else as_columns(data)
  if (!missing(offset)) {
    offset <- row_argument(substitute(offset), offset, "offset", columns, caller)
    formula <- add_offset(formula, offset)
    columns <- add_offset_column(columns, offset)
  }
  arguments <- list(
    formula = formula,
    weights = if (!missing(weights)) {
      row_argument(substitute(weights), weights, "weights", columns, caller)
    },
    sd = if (!missing(sd)) row_argument(substitute(sd), sd, "sd", columns, caller),
    counts = if (!missing(counts)) {
      row_argument(substitute(counts), counts, "counts", columns, caller)
    },
    scaled = scaled,
    subset = if (!missing(subset)) subset_argument(substitute(subset), subset, columns, caller),
    na.action = paste0("na.", missing_policy(na.action)), contrasts = contrasts,
    control = if (missing(control)) default_control else check_control(control)
  )
  stated <- arguments
  if (!is.null(cov) || !is.null(robust)) {
    arguments <- add_error_model(arguments, cov, robust, columns)
    stated <- with_stated_errors(arguments, columns)
  }
  errors <- error_kind(stated$weights, stated$sd, scaled)
  call <- match.call()
  if (!missing(by) && !is.null(with_tilde(by, "by = ~ group"))) {
    return(fit_groups("fit_ls", arguments, columns, by, call, caller))
  }
  if (has_absorbed_factors(formula)) {
    return(fit_absorbed("fit_ls", arguments, columns, call))
  }
  if (is_chunks(data)) {
    return(fit_ls_chunks(data, arguments, errors, call))
  }
  model <- linear_variables(formula, columns, arguments$subset, stated[noise_arguments])
  if (NCOL(model$response$value) > 1L) {
    return(fit_each_response(model, arguments, errors, call))
  }
  warn_dependencies(fit_linear_model(model, arguments, errors, call))
}

# From a result of linear_variables() to a fit.
fit_linear_model <- function(model, arguments, errors, call) {
  model <- solve_linear_model(model, arguments)
  if (has_error_model(arguments)) {
    return(fit_linear_errors(model, arguments, errors, call))
  }
  new_ls_fit(model, arguments, errors, call)
}

noise_arguments <- c("weights", "sd", "counts")

abort_data_first <- function(name) {
  abort(
    "bad_argument", "The formula comes first, and the data second.",
    paste0("In a pipe, write `d |> ", name, "(y ~ x, data = _)`.")
  )
}

# Adds the `problem`, its `sums` and their `solution` to a result of linear_variables(). Large data
# are first taken to be complete, which the pass that sums them puts to the test.
solve_linear_model <- function(model, arguments, scan = model$scan %||% (model$scope$n < 20000L)) {
  coded <- model
  if (is.null(model[["rows"]])) {
    coded <- code_linear_model(model, arguments$na.action, arguments$contrasts, scan)
  }
  coded$problem <- linear_problem(coded)
  result <- cpp_fit_linear(coded$problem, coded$rows$index, thread_count(arguments$control))
  if (!scan && !result$sums$finite) {
    return(solve_linear_model(model, arguments, scan = TRUE))
  }
  check_magnitudes(
    result$sums, c(coded$design$names, coded$response$label),
    take_rows(coded$problem$response, coded$rows$index)
  )
  c(coded, result)
}

# A bound design with what linear_problem_from_r() in C++ reads.
linear_problem <- function(model) {
  problem <- model$bound
  problem$response <- linear_response(model$response)
  problem$weights <- row_precisions(model$noise)
  problem$counts <- model$noise$counts
  problem
}

linear_response <- function(response) {
  value <- response$value
  if (!is.double(value)) check_numbers(value, response$label)
  if (NCOL(value) != 1L) {
    abort("wrong_type", paste0(
      "The response ", backticked(response$label), " has ", NCOL(value), " columns, not one."
    ))
  }
  value
}

row_precisions <- function(noise) if (is.null(noise$sd)) noise$weights else 1 / noise$sd^2

# Squares must neither overflow nor lose digits to underflow. The last label is the response's. Its
# `values` are read only if it has no scatter; where they are not at hand, its products tell.
check_magnitudes <- function(sums, labels, values = sums$high[count * (count - 1L) + 1:count]) {
  count <- length(labels)
  squares <- sums$high[seq.int(1L, by = count + 1L, length.out = count)]
  extreme <- !is.finite(squares) | squares > 1e290 | (squares > 0 & squares < 1e-270)
  spread <- c(sums$ranges[2L, ] - sums$ranges[1L, ], if (squares[count] %in% 0) diff(range(values)))
  if (!any(extreme) && any(spread > 0 & spread < 1e-140)) extreme <- squares == 0
  if (any(extreme)) {
    abort(
      "extreme_values",
      paste0(
        "The values of ", backticked(labels[extreme]), " are too large or too small to square."
      ),
      "Change their units, or those of the weights."
    )
  }
}

is_too_small <- function(values) {
  size <- max(abs(cpp_column_ranges(list(values), NULL, 1L)))
  size > 0 && size < 1e-140
}
