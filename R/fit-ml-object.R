# A maximum-likelihood fit, and its methods for the generics of fit-object.R. Besides the common
# fields it has `model`; `problem`, with the `rows` of each part, the `request` and the `solution`;
# `states`, from `estimate_states`; and `converged`.

new_ml_fit <- function(problem, call) {
  solution <- problem$solution
  model <- mark_cross_row_terms(problem, solution$theta)
  arguments <- problem$arguments
  names <- model$names
  states <- estimate_states[solution$states]
  unknown <- states != "estimated"
  root <- if (!is.list(solution$root)) solution$root
  if (length(root)) root[unknown, ] <- NA_real_
  covariance <- label_covariance(form_covariance(solution$root), names, unknown)
  own <- describe_likelihood_parts(problem)
  predictors <- own$predictors
  n <- own$n
  aliased <- states == "aliased"
  coefficients <- solution$values
  coefficients[aliased] <- NA_real_
  names(coefficients) <- names(states) <- names(aliased) <- names

  fit <- new_fit(
    "thetahat_ml",
    list(
      call = call, formula = arguments$formula, fitter = "fit_ml", arguments = arguments,
      title = if (problem$request$firth) {
        "Penalised maximum likelihood (Firth)"
      } else {
        "Maximum likelihood"
      },
      coefficients = coefficients, covariance = covariance, aliased = if (any(aliased)) aliased,
      root = if (!length(solution$null_space) && length(root)) root, n = n,
      df_residual = n - solution$rank,
      deviance = 2 * (saturated_log_likelihood(problem) - solution$log_likelihood),
      log_likelihood = solution$log_likelihood, n_parameters = solution$rank, scope = problem$scope,
      rows = own$rows, response = own$response, predictors = predictors,
      ranges = column_ranges(predictors, problem$scope, own$rows$index), weights = own[["weights"]],
      counts = own[["counts"]], stacked = own$stacked, design = model$design,
      control = arguments$control, model = model, states = states,
      converged = solution$status == 1L, problem = problem[c("rows", "request", "solution")]
    )
  )
  if (length(solution$trace)) {
    fit$trace <- t(solution$trace)
    colnames(fit$trace) <- c(names, "log_likelihood")
  }
  fit$notes <- likelihood_notes(fit)
  fit
}

describe_likelihood_parts <- function(problem) {
  if (length(problem$rows) == 1L) {
    return(describe_likelihood_part(1L, problem))
  }
  parts <- lapply(seq_along(problem$rows), describe_likelihood_part, problem)
  c(stack_parts(parts, problem$scope$n), n = sum(vapply(parts, `[[`, 0, "n")))
}

describe_likelihood_part <- function(part, problem) {
  model <- problem$model
  codes <- model$parts[[part]]$expressions
  rows <- problem$rows[[part]]
  noise <- part_noise(problem$bound, part)
  n <- if (is.null(noise$counts)) rows$n else sum(take_rows(noise$counts, rows$index))
  if (!is.null(codes$trials)) {
    # As in glm(), a row without trials is no observation.
    empty <- among(which(problem$bound$columns[[term_numbers(codes["trials"])]] == 0), rows$index)
    n <- n - sum(noise$counts[empty] %||% length(empty))
  }
  response <- if (!is.null(codes$response)) model$terms[[term_numbers(codes$response)]]
  if (!is.null(response)) response$label <- model$parts[[part]]$likelihood$label
  predictors <- needed_columns(
    model, code_needs(model, codes[!names(codes) %in% model$parts[[part]]$data])
  )
  # The code of the user's own density takes in the response too.
  distribution <- model$parts[[part]]$likelihood$distribution
  if (is.null(distribution$key) && !is.null(response)) {
    own <- c(all.vars(distribution$call), needed_columns(model, all_needs(model)["slots"]))
    predictors <- predictors[predictors %in% own | !predictors %in% all.vars(response$expression)]
  }
  list(
    rows = rows, n = as.double(n), response = response, weights = noise$weights,
    counts = noise$counts, predictors = predictors[predictors %in% problem$scope$columns]
  )
}

# The code of a row's log density if its mean were its response, for a family.
saturated_code <- function(likelihood, codes) {
  distribution <- likelihood$distribution
  y <- codes$response
  codes[[argument_names[distribution$centre]]] <- switch(distribution$key,
    binom = call("/", y, call("pmax", codes$argument1, 1e-300)),
    y
  )
  code <- if (distribution$key == "bern") 0 else log_density_code(likelihood, codes)
  if (is.null(codes$weights) || likelihood$weighting != "multiply") {
    code
  } else {
    call("*", codes$weights, code)
  }
}

has_glm_deviance <- function(model) {
  part <- model$parts[[1L]]
  !is.null(model$family) && is.null(part$likelihood$censoring) && !is_truncated(part$expressions)
}

has_dispersion <- function(fit) isTRUE(fit$model$family$family %in% c("gaussian", "Gamma"))

# The deviance that glm() would give for a family, or for a binomial or Poisson density; else NULL.
get_glm_deviance <- function(fit) {
  if (has_glm_deviance(fit$model) || is_absorbed(fit)) {
    return(deviance(fit))
  }
  part <- fit$model$parts[[1L]]
  is_count <- any(part$likelihood$distribution$key == c("bern", "binom", "pois")) &&
    !is_joint(fit) &&
    is.null(part$likelihood$censoring) && !is_truncated(part$expressions)
  if (is_count && has_rows(fit)) sum_saturated(ml_problem(fit)) * 2 - 2 * fit$log_likelihood
}

# The heading of a column of a fit's deviance().
get_deviance_heading <- function(fit) {
  is_deviance <- has_glm_deviance(fit$model) || is_absorbed(fit)
  if (!is.null(fit$errors)) "RSS" else if (is_deviance) "Deviance" else "-2*LL"
}

sum_saturated <- function(problem) {
  codes <- problem$bound$parts[[1L]]$expressions
  code <- saturated_code(problem$model$parts[[1L]]$likelihood, codes)
  sum_known(problem$bound, call("*", codes$counts %||% 1, code), problem$arguments$control)
}

# The deviance of counts is glm()'s. Any other is minus twice the log likelihood.
saturated_log_likelihood <- function(problem) {
  likelihood <- problem$model$parts[[1L]]$likelihood
  if (!any(likelihood$distribution$key == c("binom", "pois")) || !has_glm_deviance(problem$model)) {
    return(0)
  }
  sum_saturated(problem)
}

# The result of solve_likelihood() again.
ml_problem <- function(fit) {
  problem <- c(
    fit$problem, list(model = fit$model, scope = fit_scope(fit), arguments = fit$arguments)
  )
  problem$bound <- bind_likelihood(fit$model, problem$scope, problem$rows)
  if (problem$request$firth) problem$bound <- add_moments(fit$model, problem$bound)
  problem
}

# The same for the optimiser alone: see mark_cancellation().
refit_problem <- function(fit) {
  fit$model <- unmark_cancellation(fit$model)
  ml_problem(fit)
}

# The coefficients, with finite stand-ins that give the same likelihood for those that are not.
finite_coefficients <- function(fit) {
  fit <- unclass(fit)
  coefficients <- as.double(fit$coefficients)
  limits <- fit$states == "at limit"
  odd <- !is.finite(coefficients)
  # Limits that are reached together may mean nothing apart.
  odd[limits] <- sum(limits) != 1L
  if (any(odd)) coefficients[odd] <- fit$problem$solution$theta[odd]
  coefficients
}

part_labels <- function(fit) {
  vapply(
    seq_along(fit$model$parts),
    function(k) fit$model$parts[[k]]$likelihood$label %||% as.character(k), ""
  )
}

# The fit as it looks from one of its formulas, which it then holds in `only`.
one_likelihood <- function(fit, response) {
  if (is.null(response)) {
    return(fit)
  }
  labels <- part_labels(fit)
  part <- if (length(response) == 1L) {
    match(response, if (is.numeric(response)) seq_along(labels) else labels)
  }
  if (!isTRUE(part > 0L)) {
    abort_argument("response", enumerate(dQuote(labels, FALSE), last = "or"), response)
  }
  if (length(labels) > 1L) {
    fields <- c("rows", "response", "predictors", "weights", "counts")
    fit[fields] <- describe_likelihood_part(part, ml_problem(use_subsample(fit)))[fields]
    fit[c("stacked", "only")] <- list(NULL, part)
    fit$ranges <- column_ranges(fit$predictors, fit$scope, fit$rows$index)
  }
  fit
}

is_joint <- function(fit) length(.subset2(fit, "model")$parts) > 1L && is.null(fit$only)

part_number <- function(fit) .subset2(fit, "only") %||% 1L

fit_likelihood <- function(fit) .subset2(fit, "model")$parts[[part_number(fit)]]$likelihood

get_distribution_key <- function(fit) {
  fit[["absorbed"]]$likelihood$key %||% fit_likelihood(fit)$distribution$key
}

# get(fit) for each formula in turn, as one vector.
each_likelihood <- function(fit, get) {
  if (!is_joint(fit)) {
    return(get(fit))
  }
  unlist(
    lapply(seq_along(fit$model$parts), function(part) get(one_likelihood(fit, part))),
    use.names = FALSE
  )
}

# The fit's one formula as the one part of a bound model, on the rows used.
bind_own_rows <- function(fit, densities = TRUE) {
  fit <- unclass(fit)
  bound <- bind_likelihood(fit$model, fit_scope(fit), fit$problem$rows, densities)
  if (length(bound$parts) > 1L) bound$parts <- bound$parts[part_number(fit)]
  bound
}

# The values of some code on the one part of `bound`, at the estimates.
code_values <- function(fit, bound, code) each_code_values(fit, bound, list(value = code))$value

# The same for a named list of code.
each_code_values <- function(fit, bound, codes) {
  bound$parts[[1L]]$expressions <- codes
  cpp_evaluate_all(bound, finite_coefficients(fit), thread_count(.subset2(fit, "control")))
}

#' @export
fit_response.thetahat_ml <- function(fit) {
  each_likelihood(fit, function(fit) {
    fit <- unclass(fit)
    if (is.null(fit$response)) {
      return(NULL)
    }
    model <- fit$model
    codes <- model$parts[[part_number(fit)]]$expressions
    value <- function(code) {
      term <- model$terms[[term_numbers(code)]]
      as.double(take_rows(by_value(term_value(term, fit_scope(fit))), fit$rows$index))
    }
    # As in glm(), the response of a binomial family is the proportion.
    response <- value(codes$response)
    if (is.null(codes$trials)) response else response / pmax(value(codes$trials), 1e-300)
  })
}

#' @export
error_basis.thetahat_ml <- function(fit) {
  fit <- unclass(fit)
  solution <- fit$problem$solution
  null_space <- solution$null_space
  # What depends on an infinite limit no longer changes with it.
  pinned <- fit$states %in% c("at edge", "at limit") & is.finite(fit$coefficients)
  if (any(pinned)) null_space <- cbind(null_space, outer(seq_along(pinned), which(pinned), "=="))
  list(covariance = form_covariance(solution$root), null_space = null_space)
}

#' @export
draw_responses.thetahat_ml <- function(fit, nsim) {
  if (is_joint(fit)) {
    return(do.call(
      Map,
      c(
        c,
        lapply(seq_along(fit$model$parts), function(part) {
          draw_responses(one_likelihood(fit, part), nsim)
        })
      )
    ))
  }
  if (!is.null(.subset2(fit, "model")$correlation)) {
    return(draw_correlated_responses(fit, nsim))
  }
  bound <- bind_own_rows(fit, FALSE)
  if (is.null(needs_distribution(fit, "Simulation")$key)) {
    return(lapply(seq_len(nsim), function(i) draw_own(fit, bound)))
  }
  draw_built_in(fit, nsim, finite_coefficients(fit), bound)
}

# `theta` has one column of coefficients for all the simulations, or one for each.
draw_built_in <- function(fit, nsim, theta, bound = bind_own_rows(fit)) {
  likelihood <- fit_likelihood(fit)
  draws <- cpp_simulate_likelihood(
    bound, 1L, likelihood$distribution$key, theta, nsim, stream_seed(),
    thread_count(.subset2(fit, "control"))
  )
  if (length(likelihood$levels) == 2L) {
    return(lapply(draws, function(draw) factor(likelihood$levels[draw + 1], likelihood$levels)))
  }
  code <- bound$parts[[1L]]$expressions$trials
  if (is.null(code)) {
    return(draws)
  }
  trials <- code_values(fit, bound, code)
  if (likelihood$weighting == "trials") {
    return(lapply(draws, `/`, trials))
  }
  lapply(draws, function(draw) cbind(draw, trials - draw, deparse.level = 0L))
}

needs_distribution <- function(fit, what) {
  fit_likelihood(fit)$distribution %||%
    abort(
      "no_distribution",
      paste(what, "needs a formula with a response and a density, but this one is one-sided.")
    )
}
