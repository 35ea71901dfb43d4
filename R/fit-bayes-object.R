# A Bayesian fit, and its methods for the generics of fit-object.R. Its `model`, and the `rows` in
# its `problem`, are as those of a maximum-likelihood fit, so the two share their views of the rows.
# Besides the common fields it has:
#
#   method      the one that ran
#   free        whether each coefficient was estimated, and `lower` and `upper` its range
#   estimates   a row for each free one: mean, sd, median, mode, and what else summary() shows
#   posterior   see infer-posterior.R
#   priors      see model-prior.R, and `improper` the names of the coefficients with improper ones
#   faults      the lines of each warning, by its class

new_bayes_fit <- function(problem, call) {
  model <- problem$model
  solution <- problem$solution
  arguments <- problem$arguments
  names <- model$names
  free <- is.na(model$fixed)
  method <- bayes_methods[solution$method]
  covariance <- spread_covariance(solution$covariance, free, names)
  own <- describe_likelihood_parts(problem)
  predictors <- own$predictors
  n <- own$n
  has_mean <- is.finite(solution$mean)
  centre <- replace(model$fixed, free, replace(solution$median, has_mean, solution$mean[has_mean]))
  model <- mark_cross_row_terms(problem, centre)
  log_likelihood <- cpp_sum_rows(
    problem$bound, "log_likelihood", centre, 0L, thread_count(arguments$control)
  )$value
  kinds <- c(
    exact = "thetahat_laws", quadrature = "thetahat_integrated", nuts = "thetahat_sampled",
    map = "thetahat_laws"
  )

  fit <- new_fit(
    "thetahat_bayes",
    list(
      call = call, formula = arguments$formula, fitter = "fit_bayes", arguments = arguments,
      title = "Bayesian posterior",
      coefficients = setNames(replace(model$fixed, free, solution$mean), names),
      covariance = covariance, n = n, df_residual = n - sum(free), deviance = -2 * log_likelihood,
      log_likelihood = log_likelihood, n_parameters = sum(free), errors = model$errors,
      scope = problem$scope, rows = own$rows, response = own$response, predictors = predictors,
      ranges = column_ranges(predictors, problem$scope, own$rows$index),
      weights = if (length(problem$rows) == 1L) row_precisions(part_noise(problem$bound, 1L)),
      counts = own[["counts"]], stacked = own$stacked, design = model$design,
      control = arguments$control, model = model, method = method, free = free,
      lower = solution$ranges[, 1L], upper = solution$ranges[, 2L],
      estimates = posterior_estimates(solution, method, names[free]),
      posterior = `class<-`(solution$posterior, kinds[[method]]), priors = problem$priors,
      improper = names[problem$request$improper], seed = problem$seed,
      problem = list(
        rows = problem$rows, request = c(problem$request, firth = FALSE),
        log_constant = problem$log_constant
      )
    )
  )
  if (!is.null(model$errors)) {
    fit$sigma <- if (length(model$noise) == 1L) centre[match(model$noise, names)] else 1
  }
  fit$faults <- posterior_faults(fit, solution)
  fit$notes <- c(
    model_notes(model), posterior_notes(fit, solution),
    vapply(fit$faults, `[`, "", 1L, USE.NAMES = FALSE)
  )
  fit
}

posterior_estimates <- function(solution, method, names) {
  table <- cbind(
    mean = solution$mean, sd = sqrt(diagonal_of(solution$covariance)), median = solution$median,
    mode = solution$mode
  )
  weight <- solution$posterior$prior_weight
  if (method == "nuts") table <- cbind(table, solution$summaries[, -(1:3), drop = FALSE])
  if (any(weight > 0)) table <- cbind(table, prior_weight = weight, data_weight = 1 - weight)
  table[is.nan(table)] <- NA_real_
  rownames(table) <- names
  table
}

bind_fit <- function(fit) bind_likelihood(fit$model, fit_scope(fit), fit$problem$rows)

# What BayesFromR reads, again.
bayes_problem <- function(fit) list(bound = bind_fit(fit), request = fit$problem$request)

#' @export
reference_df.thetahat_bayes <- function(fit) Inf

#' @export
fit_response.thetahat_bayes <- function(fit) fit_response.thetahat_ml(fit)

# Each set of responses has its own draw of the coefficients.
#' @export
draw_responses.thetahat_bayes <- function(fit, nsim) {
  points <- posterior_points(fit)
  chosen <- sample.int(nrow(points), nsim, replace = nsim > nrow(points))
  is_plain <- !is_joint(fit) && is.null(fit$model$correlation)
  if (is_plain && !is.null(fit_likelihood(fit)$distribution$key)) {
    return(draw_built_in(at_posterior_mean(fit), nsim, t(points[chosen, , drop = FALSE])))
  }
  lapply(chosen, function(i) {
    fit$coefficients[] <- points[i, ]
    draw_responses.thetahat_ml(structure(fit, class = c("thetahat_ml", "thetahat_fit")), 1L)[[1L]]
  })
}

#' @export
optima.thetahat_bayes <- function(fit) {
  abort(
    "not_supported",
    "`optima()` is for fits that maximise.",
    "A posterior with several modes of comparable mass lists them in its notes."
  )
}

#' @export
restricted_deviance.thetahat_bayes <- function(fit, held) {
  abort("not_supported", "A posterior has no likelihood-ratio test. Compare fits by `anova()`.")
}
