#' Nonlinear least squares
#'
#' Fits a curve, and needs no starting values. The formula is arithmetic: columns of `data` are
#' data, and the other names are parameters. `top[drug]` gives `top` one value for each level of
#' `drug`. Derivatives are exact. A function that the package cannot differentiate, such as an ODE
#' solver, is called in R with numerical derivatives, and the fit says so.
#'
#' Such a function may read whole columns, as `sum(x^b)` or a superposition of doses does. It is
#' given every row of `subset` in which its own inputs are known, those with a missing response
#' included. Prediction for other rows, the case bootstrap and cross-validation would change its
#' value, and are errors of class `thetahat_cross_row_term`.
#'
#' # The search
#'
#' Parameters that enter linearly are solved for exactly. The others are searched for, over scales,
#' places and frequencies read from the formula and the data, so units do not matter. A model that a
#' logarithm makes linear is also started from that fit. The search is deterministic and does not
#' use R's random numbers. Large data are searched on a sample of rows, and fitted on all of them.
#'
#' A full `start` is followed downhill. If that fails, or leaves residuals with a pattern, the
#' search runs too, and the better fit is kept, with a note. To ask for a particular minimum, use
#' `constraints`, bounds or [optima()].
#'
#' Parameters that differ only in signs, in the order of like terms or in whole turns of a phase can
#' give the same curve. The fit is then the one nearest `start`. Without a start, it is the one with
#' the lowest frequencies, then the fewest negative values, then like terms in rising order of their
#' first nonlinear parameter; phases lie between `-pi` and `pi`. `print()` mentions any other
#' minimum that fits about as well. That includes an exact tie, as when two rates can change places;
#' the fit is then the one in which differences such as `ka - ke` are positive.
#'
#' # What is reported
#'
#' The method is trust-region Levenberg-Marquardt. A fit has converged when the Gauss-Newton step
#' is shorter than the `tolerance` of [fit_control()], or is lost in rounding error. Otherwise
#' there is a warning, and `$converged` is `FALSE`. Standard errors come from linearising the
#' curve; [confint()] uses the profile. A parameter on a bound, or one that the data cannot
#' determine, is named and has no standard error.
#'
#' # Several responses
#'
#' The formulas of a list share their parameters. Each drops its own missing rows, and has its own
#' errors: those in `sd`, or else a sigma of its own. `predict()`, `fitted()` and `residuals()` take
#' `response = "name"`. Without it, the last two give the responses one after another.
#'
#' @inheritParams fit_ls
#' @param formula Formula, or a list of formulas with different responses.
#' @param start Named list or vector: starting values, or [search_range()]s, for any of the
#'   parameters. A bare `top` covers all its levels.
#' @param lower,upper,fixed Named lists or vectors: bounds on some of the parameters, and values at
#'   which to hold some.
#' @param weights,sd One-sided formula of columns, or numeric vector: relative weights, or the known
#'   standard deviation of each response. The formula may use `.fitted`, and the fit is then
#'   repeated until the weights converge. For several responses, a list named by response.
#' @param parameters Character vector: all the parameters. Other names are then constants from the
#'   formula's environment.
#' @param where List of formulas such as `radius ~ sqrt(x^2 + y^2)`: names for subexpressions.
#' @param submodels List of formulas such as `log(k) ~ temperature + batch`: linear models for
#'   parameters, with an optional link.
#' @param constraints One-sided formula such as `~ ka > ke`, or a list of them: the fit is the best
#'   minimum that meets the condition.
#' @return A fit of class `c("thetahat_nls", "thetahat_fit")`. See [summary.thetahat_fit()],
#'   [predict.thetahat_fit()], [profile.thetahat_fit()], [derive()], [optima()], [test_coef()],
#'   [anova.thetahat_fit()] and [the accessors][thetahat_fit].
#' @references More, J. J. (1978). The Levenberg-Marquardt algorithm: implementation and theory.
#'   *Lecture Notes in Mathematics* 630, 105-116.
#'
#' Golub, G. H. and Pereyra, V. (1973). The differentiation of pseudo-inverses and nonlinear least
#' squares problems whose variables separate. *SIAM Journal on Numerical Analysis* 10, 413-432.
#' @examples
#' fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
#' summary(fit)
#' confint(fit)
#'
#' # Absorption and elimination can change places: say which is the faster
#' fit_nls(conc ~ Dose * ka / (V * (ka - ke)) * (exp(-ke * Time) - exp(-ka * Time)),
#'   Theoph, subset = Subject == 1, constraints = ~ ka > ke
#' )
#' @order 1
#' @export
fit_nls <- function(
  formula, data = NULL, start = NULL, lower = NULL, upper = NULL, fixed = NULL, weights = NULL,
  sd = NULL, counts = NULL, scaled = FALSE, parameters = NULL, where = NULL, submodels = NULL,
  constraints = NULL, subset = NULL, na.action = NULL, contrasts = NULL, cov = NULL, robust = NULL,
  by = NULL, control = fit_control()
) {
  caller <- parent.frame()
  if (is.data.frame(formula) || is.character(formula)) {
    formula <- read_formula(formula, caller, "fit_nls")
  }
  columns <- if (is_chunks(data)) data else as_columns(data)
  arguments <- list(
    formula = formula, start = start, lower = lower, upper = upper, fixed = fixed,
    weights = if (!missing(weights)) {
      response_argument(substitute(weights), weights, "weights", columns, caller)
    },
    sd = if (!missing(sd)) {
      response_argument(substitute(sd), sd, "sd", columns, caller)
    },
    counts = if (!missing(counts)) {
      row_argument(substitute(counts), counts, "counts", columns, caller)
    },
    scaled = scaled,
    parameters = parameters, where = where, submodels = submodels, constraints = constraints,
    subset = if (!missing(subset)) subset_argument(substitute(subset), subset, columns, caller),
    na.action = paste0("na.", missing_policy(na.action)), contrasts = contrasts,
    control = if (missing(control)) default_control else check_control(control)
  )
  if (!is.null(cov) || !is.null(robust)) {
    arguments <- add_error_model(arguments, cov, robust, columns)
  }
  if (!missing(by) && !is.null(with_tilde(by, "by = ~ group"))) {
    return(fit_groups("fit_nls", arguments, columns, by, match.call(), caller))
  }
  if (is_chunks(data)) {
    return(warn_curve(fit_nls_chunks(data, arguments, match.call())))
  }
  problem <- if (is.null(arguments$cov %||% arguments$robust)) {
    curve_model(arguments, columns)
  } else {
    add_curve_variant(curve_model(with_stated_errors(arguments, columns), columns))
  }
  warn_curve(new_nls_fit(solve_curve(problem), match.call()))
}

# Keep in step with DescentStatus, ParameterState and Searching in C++.
descent_statuses <- c("converged", "exact", "kink", "stalled", "iterations", "not finite")
parameter_states <- c("estimated", "fixed", "on bound", "undetermined", "at jump")
searching_codes <- c(never = 0L, if_failed = 1L, if_needed = 2L, always = 3L)

# Adds the `solution` to a result of curve_model().
solve_curve <- function(problem, start = problem$model$start, searching = "if_needed") {
  free <- sum(is.na(problem$model$fixed))
  problem$n <- count_observations(problem)
  if (problem$n < free) {
    abort("too_few_rows", paste0(
      "The model has ", counted(free, "free parameter"), ", but there are only ",
      counted(problem$n, "observation"), "."
    ), describe_roles(problem$model))
  }
  estimates_errors <- is.null(problem$chunks) &&
    (problem$reweights || !is.null(problem$arguments$cov %||% problem$arguments$robust))
  problem$solution <- if (estimates_errors) {
    run_curve_errors(problem, start, searching, reweights = TRUE)
  } else {
    run_curve(problem, start, searching)
  }
  if (!length(problem$solution)) abort_nowhere_finite(problem, start)
  if (estimates_errors) problem <- record_curve_errors(problem)
  if (problem$solution$sums[1L] < 1e-270) check_response_size(problem)
  if (any(problem$solution$states > 1L) || problem$solution$status > 3L) {
    check_representable(problem)
  }
  if (!problem$solution$allowed[1L]) {
    abort_constraints_unmet(problem$model, problem$solution$points[, 1L])
  }
  problem
}

abort_constraints_unmet <- function(model, theta) {
  abort(
    "no_optimum", "No optimum was found that meets `constraints`.",
    paste0("The best fit has ", describe_point(model, theta), "."),
    "To hold a parameter back from its best value, use `lower` or `upper`."
  )
}

# A `bare` solution may lack the covariance and the states, which cost most where there are many.
run_curve <- function(problem, start, searching, bare = FALSE) {
  if (!is.null(problem$chunks)) {
    return(run_curve_on_chunks(problem, start))
  }
  if (inherits(problem$variant, "thetahat_orthogonal")) {
    return(run_orthogonal_curve(problem, start, searching))
  }
  if (!is.null(problem$variant)) {
    return(run_curve_errors(problem, start, searching))
  }
  control <- problem$arguments$control
  cpp_fit_curve(
    weigh_parts(problem$bound, problem$scales), c(problem$request, bare = bare), start,
    searching_codes[[searching]], control$trace, thread_count(control)
  )
}

count_observations <- function(problem) {
  n <- 0L
  for (k in seq_along(problem$rows)) {
    rows <- problem$rows[[k]]
    counts <- part_noise(problem$bound, k)$counts
    n <- n + if (is.null(counts)) rows$n else sum(take_rows(counts, rows$index))
  }
  n
}

abort_nowhere_finite <- function(problem, start) {
  model <- problem$model
  theta <- ifelse(is.na(model$fixed), start, model$fixed)
  at <- if (anyNA(theta)) "any values tried, such as these," else "the start"
  theta <- pmin(pmax(replace(theta, is.na(theta), 1), model$lower), model$upper)
  check_model_finite(model, problem$scope, problem$bound, theta, at = at)
  abort(
    "not_finite", "No parameters were found at which the model and its derivatives are finite.",
    "Look for a root or a logarithm of zero, or for values too large to square."
  )
}

# Where its squares underflow, any curve seems to fit exactly.
check_response_size <- function(problem) {
  term <- term_numbers(problem$bound$parts[[1L]]$expressions["response"])
  if (is_too_small(problem$bound$columns[[term]])) {
    label <- backticked(problem$model$terms[[term]]$label)
    abort(
      "extreme_values", paste("The values of", label, "are too small to square."),
      "Change their units."
    )
  }
}

# In a * exp(-k * t) with `t` far from zero, `a` can pass the largest number there is. That is taken
# for the cause of a failed fit if moving the origin cures it.
check_representable <- function(problem) {
  is_sound <- function(solution) {
    length(solution) &&
      solution$status <= 3L &&
      !"undetermined" %in% parameter_states[solution$states]
  }
  model <- problem$model
  if (
    is_sound(problem$solution) ||
      length(model$externals) ||
      !is.null(problem$chunks) ||
      !any(
        c("exp", "expm1", "^") %in%
          all.names(as.expression(c(model$shared, model$parts[[1L]]$expressions)))
      )
  ) {
    return(invisible())
  }
  used <- setdiff(
    seq_along(model$terms),
    term_numbers(lapply(model$parts, function(part) part$expressions$response))
  )
  ranges <- cpp_column_ranges(problem$bound$columns[used], problem$rows[[1L]]$index, 1L)
  spans <- ranges[2L, ] - ranges[1L, ]
  remote <- which(pmin(abs(ranges[1L, ]), abs(ranges[2L, ])) > 10 * spans & spans > 0)
  if (!length(remote)) {
    return(invisible())
  }
  moved <- problem
  moved$bound$columns[used[remote]] <- Map(
    `-`, problem$bound$columns[used[remote]], ranges[1L, remote]
  )
  cured <- run_curve(moved, model$start * NA, "always")
  if (is_sound(cured) && cured$sums[1L] < (1 - 1e-6) * (problem$solution$sums[1L] %||% Inf)) {
    names <- intersect(expression_variables(model$term_sources[[used[remote[1L]]]]), model$columns)
    abort(
      "extreme_values",
      paste0(
        "The best fit cannot be computed, because ", backticked(names), " is so far from zero."
      ),
      paste0(
        "Subtract an origin, as in `(", names[1L], " - min(", names[1L], "))`: the model then fits."
      )
    )
  }
}
