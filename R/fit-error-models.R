# Least squares with `cov`, `robust`, weights from `.fitted`, or a sigma for each response. The
# iteration is that of src/errors/error_model.h.

has_error_model <- function(arguments) {
  !is.null(arguments$cov %||% arguments$robust) || uses_fitted(arguments$weights %||% arguments$sd)
}

# A robust fit always estimates its scale.
robust_errors <- function(errors, arguments) {
  if (errors == "known" && !is.null(arguments$robust)) "scaled" else errors
}

# What ErrorModelFromR reads in C++. `noises` has an element for each response: NULL, or its weights
# as a function of the fitted values. `correlation` is from bind_correlation() or bind_series(), and
# its `method` is `default_method` unless the user chose one.
describe_error_model <- function(arguments, errors, noises, correlation = NULL,
                                 default_method = NULL, own_sigma = FALSE, has_callbacks = FALSE) {
  control <- arguments$control
  description <- list(
    responses = Map(
      function(noise, own) list(noise = noise, has_own_sigma = own), noises, own_sigma
    ),
    tolerance = max(control$tolerance, if (has_callbacks) 1e-5 else 1e-13),
    noise_floor = if (has_callbacks) 1e-4 else 1e-6, max_iterations = control$iterations %||% 200L,
    factor = correlation$factor
  )
  if (!is.null(arguments$robust)) {
    description$robust <- list(
      huber = arguments$robust == "huber", tolerance = control$tolerance,
      iterations = control$iterations %||% 1000L
    )
  }
  if (!is.null(correlation) && is.null(correlation$factor)) {
    description$ar1 <- c(correlation[!names(correlation) %in% c("rho", "form")], list(
      rho = correlation$rho %||% NA_real_, known_scale = errors == "known",
      restricted = (correlation$method %||% default_method) == "REML"
    ))
  }
  description
}

# The name of the one among a response's `noise` arguments that uses `.fitted`, or NULL.
find_fitted_noise <- function(noise) {
  if (uses_fitted(noise$sd)) "sd" else if (uses_fitted(noise$weights)) "weights"
}

# NULL, or a function from the fitted values of the rows in `index` to their precisions.
make_precision_function <- function(noise, scope, index) {
  name <- find_fitted_noise(noise)
  if (is.null(name)) {
    return(NULL)
  }
  model <- list(scope = scope, rows = list(index = index))
  function(fitted) {
    values <- fitted_noise(noise[[name]], name, model, spread_rows(fitted, index, scope$n))
    take_rows(if (name == "sd") 1 / values^2 else values, index)
  }
}

# The same for many fits, as a bound model that threads can evaluate. FALSE if only R can.
bind_precision_function <- function(noise, scope) {
  name <- find_fitted_noise(noise)
  if (is.null(name)) {
    return(NULL)
  }
  formula <- noise[[name]]
  columns <- used_columns(formula, scope)
  own_functions <- intersect(called_functions(formula), names(environment(formula)))
  if (!all(called_functions(formula[[2L]]) %in% rowwise_functions) || length(own_functions)) {
    return(FALSE)
  }
  bound <- catch_error(bind_expressions(
    coefficient_model(".fitted"), NULL, list(value = formula[[2L]]), environment(formula),
    as_frame(columns, scope$n)
  ))
  if (is.null(bound) || length(bound$externals)) {
    return(FALSE)
  }
  value <- bound$parts[[1L]]$expressions$value
  precision <- if (name == "sd") bquote(sign(.(value)) / (.(value) * .(value))) else value
  bound$parts[[1L]]$expressions <- list(precision = precision)
  bound$slots <- list(list(kind = "indexed", offset = 0L, size = scope$n, codes = seq_len(scope$n)))
  replace(bound, "dimension", scope$n)
}

# Replaces the weights or error bars of a curve's response `k` that use `.fitted` by those that give
# the rows in `index` these `precisions`.
set_fitted_noise <- function(problem, k, precisions, index) {
  name <- find_fitted_noise(problem$model$parts[[k]]$noise)
  if (!is.null(name)) {
    values <- spread_rows(
      if (name == "sd") 1 / sqrt(precisions) else precisions, index, problem$scope$n
    )
    problem$model$parts[[k]]$noise[[name]] <- values
    problem$bound$columns[[term_numbers(problem$bound$parts[[k]]$expressions[name])]] <- values
  }
  problem
}

# Weights or error bars from `fitted`, which must be positive and finite in every row used.
fitted_noise <- function(argument, name, model, fitted) {
  value <- row_values(argument, name, model$scope, fitted)
  used <- take_rows(value, model$rows$index)
  if (!isTRUE(min(used, 1) > 0 && max(used, 1) < Inf)) {
    bad <- among(which(!(is.finite(value) & value > 0)), model$rows$index)
    abort(paste0("bad_", name), paste0(
      "`", name, "` must be positive and finite at the fitted values, unlike ",
      describe_rows(bad, value[bad]), "."
    ))
  }
  value
}

# A sentence if an iteration that reports its `change` has not `converged`, and otherwise NULL.
describe_reweighting <- function(found, control) {
  if (!found$converged) {
    paste0(
      "Reweighting did not converge in ", counted(found$iterations, "iteration"),
      ": the last relative change, ", format(found$change, digits = 2L), ", exceeds `tolerance` = ",
      format(control$tolerance), "."
    )
  }
}

# The rows of `index` among `n`, in the order in which a correlation takes them.
order_by_time <- function(index, correlation) {
  if (is.null(correlation$order)) index else index[correlation$order] %||% correlation$order
}

# `correlation` with what was `found` of it.
record_correlation <- function(correlation, found, default_method) {
  if (!is.null(correlation$gaps)) {
    if (correlation$estimated) correlation$method <- correlation$method %||% default_method
    correlation[c("rho", "log_determinant")] <- found[c("rho", "log_determinant")]
  }
  correlation
}

# From a result of solve_linear_model() to a fit.
fit_linear_errors <- function(model, arguments, errors, call) {
  correlation <- if (!is.null(arguments$cov)) {
    bind_correlation(arguments$cov, model$scope, model$rows)
  }
  check_room_for_rho(correlation, model$rows$n - model$solution$rank)
  index <- order_by_time(model$rows$index, correlation)
  noises <- list(make_precision_function(arguments, model$scope, index))
  result <- cpp_fit_linear_errors(
    model$problem, index, describe_error_model(arguments, errors, noises, correlation, "REML"),
    thread_count(arguments$control)
  )
  found <- result$errors
  if (!found$is_finite) result$sums$high[] <- Inf
  check_magnitudes(result$sums, c(model$design$names, model$response$label))
  model[c("sums", "solution")] <- result[c("sums", "solution")]
  if (!is.null(noises[[1L]])) {
    model$problem$weights <- spread_rows(found$precisions, index, model$scope$n)
  }
  model$notes <- describe_reweighting(found, arguments$control)
  if (!found$converged) warn("not_converged", model$notes)
  fit <- new_ls_fit(model, arguments, robust_errors(errors, arguments), call)
  if (!is.null(arguments$robust)) {
    fit <- with_robust(fit, c(found$robust, method = arguments$robust))
  }
  if (is.null(correlation)) {
    fit
  } else {
    with_correlation(fit, record_correlation(correlation, found, "REML"))
  }
}

# A curve's `variant` is a classed list that stands in for its plain sum of squares. What it has
# estimated besides the coefficients is then held, so that a profile compares like with like.
add_curve_variant <- function(problem) {
  arguments <- problem$arguments
  problem$errors <- robust_errors(problem$errors, arguments)
  if (!is.null(arguments$robust)) {
    problem$variant <- structure(list(method = arguments$robust), class = "thetahat_robust")
  } else if (!is.null(arguments$cov)) {
    check_dense_model(problem$model, "a curve with `cov`")
    correlation <- bind_correlation(arguments$cov, problem$scope, problem$rows[[1L]])
    problem$variant <- structure(correlation, class = "thetahat_correlated")
  }
  problem
}

# run_curve() under the problem's variant and, if it `reweights`, with the weights estimated too.
run_curve_errors <- function(problem, start, searching, reweights = FALSE) {
  variant <- problem$variant
  if (!is.null(variant$pseudo)) {
    return(run_curve(with_pseudo_observations(problem), start, searching))
  }
  correlation <- if (inherits(variant, "thetahat_correlated")) unclass(variant)
  if (is.null(variant$rho)) {
    check_room_for_rho(correlation, problem$n - sum(problem$request$lower < problem$request$upper))
  }
  bound <- weigh_parts(problem$bound, if (!reweights) problem$scales)
  bound$parts[[1L]]$index <- order_by_time(problem$rows[[1L]]$index, correlation)
  noises <- lapply(seq_along(bound$parts), function(k) {
    noise <- if (reweights) problem$model$parts[[k]]$noise
    make_precision_function(noise, problem$scope, bound$parts[[k]]$index)
  })
  description <- describe_curve_errors(problem, noises, correlation, reweights)
  control <- problem$arguments$control
  cpp_fit_curve_errors(
    bound, problem$request, description, start, searching_codes[[searching]], control$trace,
    thread_count(control)
  )
}

describe_curve_errors <- function(problem, noises, correlation, reweights = TRUE) {
  description <- describe_error_model(
    problem$arguments, problem$errors, noises, correlation, "ML",
    reweights & (problem$own_sigma %||% FALSE), length(problem$model$externals) > 0L
  )
  if (!is.null(description$robust)) description$sort_keys <- rank_along_predictors(problem)
  description
}

# Moves what the `solution` says of the errors into the problem, where it is held from then on.
record_curve_errors <- function(problem) {
  found <- problem$solution$errors
  if (inherits(problem$variant, "thetahat_robust")) {
    problem$variant[c(names(found$robust), "pseudo")] <- c(found$robust, problem$solution["pseudo"])
  } else if (!is.null(problem$variant)) {
    problem$variant <- record_correlation(problem$variant, found, "ML")
  }
  owners <- get_part_numbers(problem$rows)
  for (k in seq_along(problem$rows)) {
    index <- order_by_time(problem$rows[[k]]$index, problem$variant)
    problem <- set_fitted_noise(problem, k, found$precisions[owners == k], index)
  }
  if (!is.null(problem$own_sigma)) problem$scales <- found$scales
  problem$reweighting_note <- describe_reweighting(found, problem$arguments$control)
  problem$solution[c("errors", "pseudo")] <- NULL
  problem
}

finish_variant <- function(variant, fit) UseMethod("finish_variant")

# The `predictors` of a curve's problem, and those of them that are `numeric`.
curve_outline <- function(problem) {
  predictors <- describe_part(1L, problem)$predictors
  ranges <- column_ranges(predictors, problem$scope, integer())
  levelled <- categorical_predictors(
    list(model = problem$model, predictors = predictors, ranges = ranges)
  )
  list(predictors = predictors, numeric = predictors[!predictors %in% levelled])
}

# Stops unless the sums of squares of two fits are in the same metric.
check_same_error_model <- function(first, second) {
  metric <- function(fit) {
    list(
      fit$correlation[c("factor", "gaps", "order", "rho")], fit$robust$weights, fit$sd_x,
      fit[["cor"]]
    )
  }
  if (!identical(metric(first), metric(second))) {
    abort(
      "not_comparable",
      "The fits have different error models, so their sums of squares cannot be compared.",
      "Robust weights and an estimated correlation change with the model.",
      "Use `test_coef()` or `drop1()` on the larger fit."
    )
  }
}
