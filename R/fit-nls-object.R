# A nonlinear least-squares fit, and its methods for the generics of fit-object.R. Besides the
# common fields it has `model`; `problem`, the result of solve_curve() less its model and data;
# `parts`, the fields that differ between responses; `states`, from `parameter_states`; and
# `converged`.

new_nls_fit <- function(problem, call) {
  solution <- problem$solution
  model <- mark_cross_row_terms(problem, solution$points[, 1L])
  arguments <- problem$arguments
  names <- model$names
  states <- parameter_states[solution$states]
  parts <- lapply(seq_along(problem$rows), describe_part, problem)
  own <- if (length(parts) == 1L) parts[[1L]] else stack_parts(parts, problem$scope$n)
  noise <- normal_error_fields(
    problem$errors, solution$sums[1L], problem$n, solution$rank + sum(states == "at jump"),
    own$log_weights
  )
  if (!is.null(problem$own_sigma)) {
    noise$n_parameters <- noise$n_parameters +
      sum(problem$own_sigma) -
      (problem$errors == "weighted")
  }
  unknown <- states != "estimated"
  covariance <- label_covariance(scale_covariance(solution$unscaled, noise$sigma), names, unknown)
  predictors <- own$predictors
  coefficients <- solution$points[, 1L]
  names(coefficients) <- names(states) <- names
  scope <- problem$scope
  problem[c("model", "scope", "bound", "arguments")] <- NULL

  fit <- new_fit("thetahat_nls", c(noise, list(
    call = call, formula = arguments$formula, fitter = "fit_nls", arguments = arguments,
    title = "Nonlinear least squares", coefficients = coefficients,
    covariance = covariance, scope = scope, rows = own$rows, response = own$response,
    predictors = predictors, ranges = column_ranges(predictors, scope, own$rows$index),
    weights = own[["weights"]], counts = own[["counts"]], stacked = own$stacked,
    control = arguments$control, model = model, states = states,
    converged = solution$status <= 3L && is.null(problem$reweighting_note),
    parts = if (length(parts) > 1L) setNames(parts, problem$responses),
    problem = problem
  )))
  if (!is.null(solution$path)) {
    fit$trace <- matrix(
      as.double(unlist(solution$path)),
      ncol = length(names) + 1L, byrow = TRUE, dimnames = list(NULL, c(names, "deviance"))
    )
  }
  is_remarkable <- any(
    unknown, solution$status > 1L, solution$left_start, length(solution$sums) > 1L,
    noise$df_residual == 0, length(c(problem$reweighting_note, model$notes, model$externals)) > 0L
  )
  if (is_remarkable) fit$notes <- curve_notes(fit)
  if (is.null(problem$variant)) fit else finish_variant(fit$problem$variant, fit)
}

describe_part <- function(part, problem) {
  model <- problem$model
  codes <- model$parts[[part]]$expressions
  rows <- problem$rows[[part]]
  weights <- part_precisions(problem, part)
  counts <- part_noise(problem$bound, part)$counts
  list(
    rows = rows, response = model$terms[[term_numbers(codes$response)]],
    predictors = model$predictors[[part]], weights = weights,
    counts = counts,
    log_weights = if (is.null(weights)) {
      0
    } else {
      sum((take_rows(counts, rows$index) %||% 1) * log(take_rows(weights, rows$index)))
    }
  )
}

# Several responses as one long one.
stack_parts <- function(parts, n) {
  each <- function(get) unlist(lapply(parts, get))
  used <- function(name) each(function(part) take_rows(part[[name]], part$rows$index))
  index <- each(function(part) part$rows$index %||% seq_len(n))
  rows <- list(
    index = index, n = length(index), policy = "omit", subset = parts[[1L]]$rows$subset,
    missing = each(function(part) part$rows$missing), zero = each(function(part) part$rows$zero),
    missing_in = unique(each(function(part) part$rows$missing_in))
  )
  list(
    rows = rows, stacked = list(weights = used("weights"), counts = used("counts")),
    predictors = unique(each(function(part) part$predictors)),
    log_weights = sum(each(function(part) part$log_weights))
  )
}

# The result of solve_curve() again.
fit_problem <- function(fit) {
  problem <- c(
    fit$problem, list(model = fit$model, scope = fit_scope(fit), arguments = fit$arguments)
  )
  problem$bound <- bind_model(fit$model, problem$scope, problem$rows)
  problem
}

# The fit as it looks from one of its responses.
one_response <- function(fit, response) {
  if (is.null(response)) {
    return(fit)
  }
  responses <- fit$problem$responses
  part <- if (length(response) == 1L) {
    match(response, if (is.numeric(response)) seq_along(responses) else responses)
  }
  if (!isTRUE(part > 0L)) {
    abort_argument("response", enumerate(dQuote(responses, FALSE), last = "or"), response)
  }
  if (is.null(fit$parts)) {
    return(fit)
  }
  fields <- c("rows", "response", "predictors", "weights", "counts")
  fit[fields] <- fit$parts[[part]][fields]
  fit[c("parts", "stacked", "part")] <- list(NULL, NULL, part)
  fit$ranges <- column_ranges(fit$predictors, fit$scope, fit$rows$index)
  for (name in c("weights", "sd")) {
    fit$arguments[name] <- noise_by_response(fit$arguments[[name]], name, responses)[part]
  }
  if (isTRUE(fit$problem$own_sigma[part])) {
    scale <- fit$problem$scales[part]
    fit$spread_scale <- fit$sigma
    fit$errors <- if (is.null(fit$arguments$weights)) "estimated" else "weighted"
    fit$sigma <- fit$sigma / scale
    if (!is.null(fit$robust)) {
      is_own <- get_part_numbers(fit$problem$rows) == part
      fit$robust[c("weights", "slopes")] <- lapply(fit$robust[c("weights", "slopes")], `[`, is_own)
      fit$robust$scale <- fit$robust$scale / scale
    }
    fit$weights <- if (fit$errors == "weighted") fit$weights / scale^2
  }
  fit
}

each_response <- function(fit, get) {
  unlist(
    lapply(seq_along(fit$parts), function(part) get(one_response(fit, part))), use.names = FALSE
  )
}

#' @rdname fit_nls
#' @param object A fit made by `fit_nls()`.
#' @param response String or number: which of several responses.
#' @param newdata,... As for [predict.thetahat_fit()] and [the accessors][thetahat_fit].
#' @export
predict.thetahat_nls <- function(object, newdata = NULL, ..., response = NULL) {
  if (is.null(response) && !is.null(object$parts) && !is.null(newdata)) {
    abort(
      "bad_argument",
      paste0(
        "Say which to predict, with `response = ` ",
        enumerate(dQuote(names(object$parts), FALSE), last = "or"), "."
      )
    )
  }
  predict.thetahat_fit(one_response(object, response), newdata, ...)
}

#' @rdname fit_nls
#' @export
fitted.thetahat_nls <- function(object, ..., response = NULL) {
  fitted.thetahat_fit(one_response(object, response), ...)
}

#' @rdname fit_nls
#' @export
residuals.thetahat_nls <- function(object, ..., response = NULL) {
  residuals.thetahat_fit(one_response(object, response), ...)
}

#' @rdname fit_nls
#' @export
sigma.thetahat_nls <- function(object, ...) {
  if (is.null(object$problem$own_sigma)) {
    return(NextMethod())
  }
  setNames(sigma.thetahat_fit(object) / object$problem$scales, object$problem$responses)
}

#' @export
fit_response.thetahat_nls <- function(fit) {
  if (!is.null(.subset2(fit, "parts"))) {
    return(each_response(fit, fit_response))
  }
  by_value(fit_response.thetahat_fit(fit))
}

#' @export
predict_mean.thetahat_nls <- function(fit, scope = NULL, se = FALSE, vcov = NULL,
                                      type = "response", ...) {
  check_dots_empty(...)
  if (!missing(type)) check_choice(type, "type", c("response", "link"))
  if (!is.null(.subset2(fit, "parts"))) {
    each <- lapply(seq_along(fit$parts), function(part) {
      predict_mean(one_response(fit, part), scope, se, vcov)
    })
    return(do.call(Map, c(c, each)))
  }
  bound <- bind_mean(fit, scope)
  result <- evaluate_with_errors(fit, bound, "mean", se, vcov)
  if (!is.null(scope)) {
    result <- drop_non_estimable(result, fit, bound, bound$parts[[1L]]$expressions)
  }
  names(result)[1L] <- "fit"
  spread_each(result, bound$parts[[1L]]$index, scope)
}

# The curve as the one part of a bound model: on the rows used, or on the complete rows of `scope`.
bind_mean <- function(fit, scope = NULL, names = "mean") {
  fit <- unclass(fit)
  model <- fit$model
  codes <- model$parts[[fit[["part"]] %||% 1L]]$expressions[names]
  if (!is.null(scope)) {
    return(bind_model_rows(model, fit$scope, codes, new = scope, needed = fit$predictors))
  }
  scope <- fit_scope(fit)
  model$parts <- list(list(expressions = codes))
  bind_model(
    model, scope, list(fit$rows), values = needed_values(model, scope, code_needs(model, codes))
  )
}

# Each response with its curve, on the rows used.
bind_curve <- function(fit) {
  if (is.null(fit$parts)) bind_mean(fit, NULL, c("mean", "response")) else fit_problem(fit)$bound
}

#' @export
row_terms.thetahat_nls <- function(fit) curve_terms(unclass(fit))

curve_terms <- function(fit, bound = bind_curve(fit)) {
  threads <- thread_count(fit$control)
  fitted <- response <- NULL
  for (part in bound$parts) {
    part$expressions <- part$expressions[c("mean", "response")]
    bound$parts <- list(part)
    values <- cpp_evaluate_all(bound, fit$coefficients, threads)
    fitted <- if (is.null(fitted)) values$mean else c(fitted, values$mean)
    response <- if (is.null(response)) values$response else c(response, values$response)
  }
  terms_about(fit, fitted, response)
}

#' @export
error_basis.thetahat_nls <- function(fit) {
  fit <- unclass(fit)
  solution <- fit$problem$solution
  null_space <- solution$null_space
  if (length(null_space)) {
    moves <- colSums(null_space[fit$states != "at jump", , drop = FALSE] != 0) > 0
    null_space <- null_space[, moves, drop = FALSE]
  }
  scale <- fit$spread_scale %||% fit$sigma
  list(covariance = scale_covariance(solution$unscaled, scale), null_space = null_space)
}

#' @export
restricted_optimum.thetahat_nls <- function(fit, searching = "never", ...) {
  problem <- fit_problem(use_subsample(fit))
  problem$arguments$control$trace <- FALSE
  problem$request$tolerance <- max(problem$request$tolerance, 1e-6)
  for (k in seq_along(problem$bound$parts)) problem$bound$parts[[k]]$expressions$constraint <- NULL
  scalars <- vapply(
    problem$bound$slots, function(slot) if (slot$size == 1L) slot$offset + 1 else NA, 0
  )
  function(held, start) {
    if (
      any(start[held] < problem$request$lower[held] | start[held] > problem$request$upper[held])
    ) {
      return(list(deviance = Inf, coefficients = start))
    }
    problem$request$lower[held] <- problem$request$upper[held] <- start[held]
    for (k in which(scalars %in% held)) problem$bound$slots[[k]]$held <- TRUE
    solution <- run_curve(problem, start, searching, bare = TRUE)
    list(deviance = solution$sums[1L] %||% Inf, coefficients = solution$points[, 1L] %||% start)
  }
}

#' @export
restricted_deviance.thetahat_nls <- function(fit, held) deviance_at_optimum(fit, held)

#' @export
profile_limits.thetahat_nls <- function(fit, parm, level) profile_coefficients(fit, parm, level)

#' @export
describe_model.thetahat_nls <- function(fit) {
  fit <- unclass(fit)
  constraint <- fit$arguments$constraints
  lines <- c(
    describe_roles(fit$model),
    if (!is.null(constraint)) paste("Subject to", deparse1(constraint[[2L]]))
  )
  if (!is.null(fit$problem$own_sigma)) fit$errors <- NULL
  c(describe_model.thetahat_fit(fit), wrap_text(lines))
}

#' @export
describe_statistics.thetahat_nls <- function(fit, digits, brief) {
  own <- fit$problem$own_sigma
  sigmas <- if (!is.null(own)) sigma(fit)[own]
  c(
    if (is.null(own) || !all(own)) describe_statistics.thetahat_fit(fit, digits, brief),
    if (!is.null(own)) {
      label <- if (is.null(fit$robust)) "Residual standard error" else "Robust residual scale"
      paste0(label, " of ", names(sigmas), ": ", format_each(sigmas, digits))
    }
  )
}
