# Plans, which run many fits of one model in one C++ loop. See study-batch.R for what they give.

# A plan, or NULL where the fits must be made in R. It has the coefficients' `names`; the `total`
# number of rows and the usable `rows` of each part; the `errors` of least squares; the `response`
# of the first part; `learnt`, which says whether a term depends on more than its own row; and,
# where estimates are enough to predict from, the `outline` of a fit: see typical_fit().
# `owners` is the group of each row, if the samples are groups.
native_plan <- function(fitter, arguments, columns, owners = NULL) {
  cov <- arguments[["cov"]]
  is_squares <- fitter %in% c("fit_ls", "fit_nls")
  is_ar1 <- is_squares && inherits(cov, "thetahat_ar1") && is.null(cov$dropped)
  if (has_absorbed_factors(arguments$formula) || (length(cov) && !is_ar1)) {
    return(NULL)
  }
  plan <- switch(fitter,
    fit_ls = linear_batch_plan(arguments, columns, owners),
    fit_nls = curve_batch_plan(arguments, columns, owners),
    fit_ml = likelihood_batch_plan(arguments, columns),
    fit_bayes = posterior_batch_plan(arguments, columns)
  )
  # A fit in R can say what is wrong with numbers that are too small to square.
  if (!is.null(plan$errors) && is_too_small(plan$response)) {
    return(NULL)
  }
  if (!is.null(plan)) c(plan, list(fitter = fitter, control = arguments$control))
}

any_learnt <- function(terms) any(unlist(lapply(terms, `[[`, "learnt")))

linear_batch_plan <- function(arguments, columns, owners) {
  model <- linear_variables(
    arguments$formula, columns, arguments$subset, arguments[noise_arguments]
  )
  noises <- list(bind_precision_function(arguments, model$scope))
  if (isFALSE(noises[[1L]]) || NCOL(model$response$value) > 1L) {
    return(NULL)
  }
  model <- code_linear_model(model, arguments$na.action, arguments$contrasts)
  design <- model$design
  errors <- error_kind(arguments$weights, arguments$sd, arguments$scaled)
  list(
    names = design$names, total = model$scope$n, rows = list(model$rows$index),
    errors = robust_errors(errors, arguments), response = model$response$value,
    problem = linear_problem(model),
    error_model = if (has_error_model(arguments)) {
      series <- if (!is.null(arguments$cov)) {
        bind_series(arguments$cov, model$scope, model$rows, owners)
      }
      describe_error_model(arguments, errors, noises, series, "REML")
    },
    learnt = any_learnt(c(list(model$response), design$inputs, design$offsets)),
    has_levels = any(design$layout$levels > 0L),
    outline = list(
      design = design, response = forget_value(model$response), predictors = design_columns(design),
      aliased = logical(length(design$names)), scope = model$scope[c("env", "columns")]
    )
  )
}

# What the plans of arithmetic models share.
arithmetic_batch_plan <- function(problem) {
  model <- problem$model
  inputs <- unlist(
    lapply(model$slots, function(slot) c(list(slot$index), slot$design$inputs)), FALSE
  )
  response <- problem$bound$parts[[1L]]$expressions["response"]
  list(
    names = model$names, total = problem$scope$n, rows = lapply(problem$rows, `[[`, "index"),
    response = if (!is.null(response[[1L]])) problem$bound$columns[[term_numbers(response)]],
    learnt = any_learnt(c(model$terms, inputs)), start = model$start,
    has_levels = any(vapply(model$slots, function(slot) {
      slot$kind == "indexed" || (slot$kind == "linear" && length(design_levels(slot$design)) > 0L)
    }, NA))
  )
}

curve_batch_plan <- function(arguments, columns, owners) {
  problem <- curve_model(arguments, columns)
  noises <- lapply(
    problem$model$parts, function(part) bind_precision_function(part$noise, problem$scope)
  )
  if (any(vapply(noises, isFALSE, NA)) || length(problem$model$externals)) {
    return(NULL)
  }
  series <- if (!is.null(arguments$cov)) {
    bind_series(arguments$cov, problem$scope, problem$rows[[1L]], owners)
  }
  model <- problem$model
  model$parts[[1L]]$noise <- NULL
  # Whether the terms of a submodel cancel depends on the rows.
  cancels <- function(slot) slot$kind == "linear" && !is_additive(slot$design$layout)
  c(arithmetic_batch_plan(problem), list(
    error_model = if (problem$reweights || !is.null(arguments$cov %||% arguments$robust)) {
      describe_curve_errors(problem, noises, series)
    },
    errors = robust_errors(problem$errors, arguments), bound = weigh_parts(problem$bound),
    request = problem$request,
    searching = "if_needed",
    outline = if (length(model$parts) == 1L && !any(vapply(model$slots, cancels, NA))) {
      list(
        model = model, predictors = model$predictors[[1L]],
        response = model$terms[[term_numbers(model$parts[[1L]]$expressions["response"])]],
        scope = problem$scope[c("env", "columns")]
      )
    }
  ))
}

likelihood_batch_plan <- function(arguments, columns) {
  problem <- likelihood_problem(arguments, columns)
  if (length(problem$model$externals)) {
    return(NULL)
  }
  problem$request$trace <- FALSE
  plan <- c(
    likelihood_plan_fields(problem), problem[c("bound", "request")], searching = "if_needed"
  )
  likelihood <- problem$model$parts[[1L]]$likelihood
  if (has_glm_deviance(problem$model) && likelihood$distribution$key %in% c("binom", "pois")) {
    codes <- problem$bound$parts[[1L]]$expressions
    plan$bound$parts[[1L]]$expressions$saturated <- call(
      "*", codes$counts %||% 1, saturated_code(likelihood, codes)
    )
  }
  plan
}

# The caller may add the `loss`, as a string, and the `level` of intervals.
posterior_batch_plan <- function(arguments, columns) {
  problem <- bayes_model(arguments, columns)
  if (!length(problem$model$externals)) {
    c(
      likelihood_plan_fields(problem),
      list(problem = problem, method = bayes_methods[problem$request$method])
    )
  }
}

# `trials` turns proportions into the successes that the engine holds.
likelihood_plan_fields <- function(problem) {
  plan <- arithmetic_batch_plan(problem)
  part <- problem$model$parts[[1L]]
  if (!is.null(part$likelihood$censoring)) plan$response <- NULL
  if (identical(part$likelihood$weighting, "trials")) {
    plan$trials <- part_noise(problem$bound, 1L)$weights
  }
  plan
}

# Twice the saturated log likelihood of each sample of rows, for a deviance like glm()'s.
saturated_deviances <- function(plan, samples) {
  part <- samples$parts[[1L]]
  if (is.null(plan$bound$parts[[1L]]$expressions$saturated) || is.null(part$ends)) {
    return(0)
  }
  plan$bound$parts[[1L]]$index <- part$index
  terms <- evaluate_model(plan$bound, numeric(length(plan$names)), "saturated")$value
  2 * diff(c(0, cumsum(c(0, terms))[part$ends + 1L]))
}

# The plan for refitting a fit to samples like its own, which start from its estimates.
refit_plan <- function(fit) {
  columns <- as_columns(fit_data(fit))
  plan <- native_plan(fit$fitter, restore_arguments(fit, columns), columns)
  if (!identical(plan$names, names(fit$coefficients))) {
    return(NULL)
  }
  plan[c("start", "searching")] <- list(
    unname(replace(fit$coefficients, !is.finite(fit$coefficients), NA)), "if_failed"
  )
  plan
}

# Samples are a list: their `count`; perhaps `index`, the rows of one after another, and `sizes`;
# and perhaps `responses`, with a column for each, over the usable rows of one part after another.
part_samples <- function(plan, samples) {
  before <- 0L
  lapply(plan$rows, function(rows) {
    part <- list(rows = rows, index = samples$index)
    sizes <- samples$sizes
    if (!is.null(sizes) && !is.null(rows)) {
      kept <- replace(logical(plan$total), rows, TRUE)[part$index]
      sizes <- tabulate(rep.int(seq_along(sizes), sizes)[kept], length(sizes))
      part$index <- part$index[kept]
    }
    if (!is.null(sizes)) part$ends <- cumsum(as.integer(sizes))
    own <- before + seq_len(if (is.null(rows)) plan$total else length(rows))
    before <<- before + length(own)
    part$responses <- if (length(plan$rows) > 1L) samples$responses[own, ] else samples$responses
    part
  })
}

fit_natively <- function(plan, samples, errors = FALSE, progress = NULL) {
  samples <- list(
    count = samples$count, total = plan$total, errors = errors, parts = part_samples(plan, samples)
  )
  threads <- thread_count(plan$control)
  result <- switch(
    plan$fitter,
    fit_ls = cpp_fit_linear_samples(
      plan$problem, plan[["error_model"]], samples, threads, progress
    ),
    fit_ml = cpp_fit_likelihood_samples(
      plan$bound, plan$request, plan$start, searching_codes[[plan$searching]], samples, threads,
      progress
    ),
    fit_bayes = cpp_fit_posterior_samples(
      plan$problem, match(check_loss(plan$loss %||% "quadratic"), names(loss_estimates)) - 1L,
      plan$level %||% NA_real_, -remote_plateau, stream_seed(), samples, threads, NULL
    ),
    fit_nls = cpp_fit_curve_samples(
      plan$bound, plan$request, plan[["error_model"]], plan$start,
      searching_codes[[plan$searching]], samples, threads,
      progress
    )
  )
  facts <- result$facts
  rownames(result$points) <- plan$names
  estimates <- list(
    points = result$points, status = outcomes[facts[1L, ]], usable = facts[1L, ] <= 2,
    n = facts[2L, ], df_residual = facts[2L, ] - facts[3L, ], df = rep.int(Inf, samples$count),
    sigma = rep.int(NA_real_, samples$count), deviance = facts[4L, ]
  )
  if (errors) estimates$deviance <- estimates$deviance + saturated_deviances(plan, samples)
  if (errors) estimates[c("covariances", "limits")] <- result[c("covariances", "limits")]
  if (errors) estimates$inflation <- facts[5L, ]
  if (!is.null(plan$errors) && plan$errors != "known") {
    estimates$df <- estimates$df_residual
    estimates$sigma <- sqrt(estimates$deviance / replace(estimates$df, estimates$df <= 0, NA))
    if (errors) {
      estimates$covariances <- result$covariances *
        rep(estimates$sigma^2, each = nrow(result$covariances))
    }
  }
  estimates
}
