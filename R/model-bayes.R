# A likelihood with its priors, as a problem for src/bayes. To a result of likelihood_model() it
# adds:
#
#   arguments     those of fit_bayes(), with slim environments
#   priors        see model-prior.R. The model's `lower` and `upper` become the priors' ranges
#   request       what BayesFromR reads in C++
#   log_constant  what the request's priors lack to be normalised, if none is improper

bayes_model <- function(arguments, columns, hint = NULL) {
  priors <- read_priors(arguments$prior)
  formulas <- c(
    as_formula_list(arguments$formula, "formula", "y ~ dnorm(mu, sigma)"), arguments$where
  )
  kind <- arguments$kind %||% formula_kind(arguments, columns, priors)
  own <- NULL
  for (formula in formulas) own <- c(own, expression_variables(formula[[length(formula)]]))

  # What concerns the parameters of priors must wait until the model has them.
  settings <- arguments[c("start", "lower", "upper", "fixed")]
  later <- if (length(priors)) setdiff(prior_variables(priors), own)
  early <- settings
  for (name in names(early)[lengths(lapply(early, names)) > 0L]) {
    early[[name]] <- early[[name]][!base_name(names(early[[name]])) %in% later]
  }
  parameters <- arguments$parameters[!arguments$parameters %in% later]
  declared <- if (kind != "linear" && is.null(arguments$family) && is.null(arguments$parameters)) {
    list(
      prior = setdiff(
        intersect(vapply(priors, prior_owner, ""), own), names(read_where(arguments$where))
      )
    )
  }
  build <- function(formula, family = NULL, ...) {
    likelihood_model(
      formula, columns, family, ..., counts = arguments$counts, truncate = arguments$truncate,
      start = early$start, lower = early$lower, upper = early$upper, fixed = early$fixed,
      submodels = arguments$submodels, parameters = parameters,
      where = arguments$where, subset = arguments$subset, na.action = arguments$na.action,
      contrasts = arguments$contrasts, declared = declared, cov = arguments$cov,
      codes_in_full = if (length(priors)) find_hierarchical_terms(priors, columns)
    )
  }
  problem <- if (kind != "likelihood") {
    normal_error_model(with_stated_errors(arguments, columns), columns, kind == "linear", build)
  } else if (is.null(arguments$sd)) {
    build(arguments$formula, arguments$family, weights = arguments$weights)
  } else {
    abort(
      "bad_argument",
      "`sd` is for a mean with normal errors. Write it into the density instead."
    )
  }
  check_dense_model(problem$model, "a posterior")
  of_errors <- c(
    problem$model$correlation$parameter, problem$model$noise,
    if (!is.null(problem$model$family)) c("sigma", "shape")
  )
  ordinary <- !problem$model$names %in% of_errors
  if (length(priors)) problem <- add_hyperparameters(problem, priors)
  if (!identical(early, settings)) problem <- reapply_settings(problem, settings)
  if (!anyNA(problem$model$fixed)) {
    abort(
      "no_parameters",
      "The model has no free parameters: every name in it is data or is fixed."
    )
  }
  if (length(priors)) {
    priors <- lapply(place_priors(priors, problem$model, ordinary), bind_prior_arguments, problem)
    priors <- order_priors(priors)
  }
  problem$arguments <- slim_bayes_arguments(arguments, problem, columns, kind)
  add_priors(problem, priors, hint)
}

reapply_settings <- function(problem, settings) {
  problem$model <- apply_settings(problem$model, settings[lengths(settings) > 0L])
  for (k in seq_along(problem$model$slots)) {
    problem$bound$slots[[k]]$held <- problem$model$slots[[k]]$held
  }
  problem
}

slim_bayes_arguments <- function(arguments, problem, columns, kind) {
  arguments$formula <- problem$formula
  known <- c(
    names(columns), problem$model$parameters, problem$model$names, names(problem$model$where)
  )
  for (name in c("where", "submodels", "prior")) {
    if (length(arguments[[name]])) {
      arguments[[name]] <- lapply(c(arguments[[name]]), slim_formula, known)
    }
  }
  if (kind == "linear") arguments$family <- gaussian()
  if (!is.null(arguments$family)) arguments$family <- slim_family(arguments$family)
  arguments$kind <- NULL
  arguments
}

add_priors <- function(problem, priors, hint) {
  model <- problem$model
  arguments <- problem$arguments
  dimension <- length(model$names)
  form <- cpp_bayes_form(problem$bound)
  for (k in seq_along(priors)) priors[[k]]$support <- prior_support(priors[[k]])
  model[c("lower", "upper")] <- prior_ranges(model, form, priors)
  priors <- c(priors, default_priors(problem, model, form, priors))
  table <- prior_table(priors, dimension)
  free <- is.na(model$fixed)
  constants <- improper_constants(table, model$lower, model$upper)
  for (prior in priors) check_prior_location(prior, model, free & is.na(constants))
  problem$model <- model
  conjugate <- if (is.null(arguments$constraints)) conjugate_priors(model, form, table, priors)
  method <- choose_bayes_method(arguments$method, sum(free), conjugate)
  bound_priors <- if (method != "exact") {
    bounds <- list(bind_prior_table(table, model$lower, model$upper))
    if (!length(bounds[[1L]]$parts)) bounds <- list()
    for (prior in priors) {
      if (!length(prior$uses)) next
      bounds <- c(bounds, list(bind_dependent_prior(prior, model$lower, model$upper)))
    }
    c(bounds, bind_constraints(problem))
  }
  problem$request <- list(
    method = match(method, bayes_methods), may_sample = arguments$method == "auto",
    search = likelihood_request(problem, arguments$control), priors = as.list(bound_priors),
    table = list(key = replace(table$key, is.na(table$key), ""), arguments = table$arguments),
    conjugate = if (method == "exact") conjugate, improper = free & is.na(constants),
    start = replace(model$fixed, free, model$start[free]),
    hint = if (length(hint)) unname(hint[model$names]), chains = arguments$chains,
    draws = arguments$draws, warmup = arguments$warmup %||% -1L
  )
  problem$log_constant <- sum(constants[free])
  problem$priors <- lapply(
    priors, `[`,
    c("label", "text", "distribution", "positions", "whole", "uses", "arguments", "support")
  )
  problem
}

# In `g ~ dnorm(mu, tau)` beside an intercept, the data determine only the sum of `mu` and the
# intercept. `is_improper` says which coefficients have improper priors.
check_prior_location <- function(prior, model, is_improper) {
  design <- model$design
  role <- location_scale[[prior$distribution$key]][1L]
  location <- if (length(role) && length(prior$uses)) prior$distribution$arguments[[role]]
  if (!is.symbol(location) || !isTRUE(design$layout$intercept) || !is_improper[1L]) {
    return(invisible())
  }
  term <- unique(design$assign[prior$positions])
  is_factor <- design$layout$levels[design$layout$inputs] > 0L
  covers_levels <- prior$whole && length(term) == 1L && isTRUE(term > 0L) &&
    all(is_factor[design$layout$pattern[, term] > 0L])
  if (covers_levels && isTRUE(is_improper[match(as.character(location), model$names)])) {
    abort(
      "needs_prior",
      paste0(
        backticked(as.character(location)),
        " and the intercept are both the mean of the levels of ",
        backticked(prior$label), ", so flat priors on both leave the posterior improper."
      ),
      "Centre the prior on 0, or leave the intercept out with `0 +`."
    )
  }
}

# Each coefficient's `lower` and `upper`: what its bounds, its place in the model and its prior
# allow.
prior_ranges <- function(model, form, priors) {
  natural <- cbind(form$lower, form$upper)
  for (prior in priors) {
    positive <- argument_factors(prior, prior$distribution$domains == "positive")
    natural[positive, 1L] <- pmax(natural[positive, 1L], 0)
  }
  lower <- pmax.int(model$lower, natural[, 1L])
  upper <- pmin.int(model$upper, natural[, 2L])
  free <- is.na(model$fixed)
  is_outside <- model$fixed < natural[, 1L] | model$fixed > natural[, 2L]
  empty <- match(TRUE, (free & lower >= upper) | is_outside)
  if (!is.na(empty)) {
    abort(
      "bad_bounds",
      paste0(
        "The model needs ", backticked(model$names[empty]), " to lie ",
        describe_range(natural[empty, ]), ", which ",
        if (free[empty]) "its bounds do" else "`fixed` does", " not allow."
      )
    )
  }
  for (prior in priors) {
    j <- prior$positions
    empty <- j[pmax(lower[j], prior$support[, 1L]) >= pmin(upper[j], prior$support[, 2L])][1L]
    if (!is.na(empty)) {
      abort(
        "prior_excludes_data",
        paste0(
          "The prior `", prior$label, " ~ ", prior$text,
          "` gives no probability to the values that ", backticked(model$names[empty]),
          " can take, which lie ", describe_range(c(lower[empty], upper[empty])), "."
        )
      )
    }
    lower[j] <- pmax(lower[j], prior$support[, 1L])
    upper[j] <- pmin(upper[j], prior$support[, 2L])
  }
  list(lower, upper)
}

# Flat priors for the coefficients that have none, or an error where that is not safe.
default_priors <- function(problem, model, form, priors) {
  open <- is.na(model$fixed)
  open[unlist(lapply(priors, `[[`, "positions"))] <- FALSE
  safe <- form$safe | is.finite(model$upper - model$lower) | safe_in_priors(priors, length(open))
  if (any(open & !safe) && problem$arguments$method != "map") {
    abort_needs_prior(problem, model, open & !safe)
  }
  ranges <- complex(real = model$lower, imaginary = model$upper)
  first <- match(ranges, ranges)
  lapply(seq_along(first)[match(seq_along(first), first[open], 0L) > 0L], function(group) {
    positions <- seq_along(first)[open & first == group]
    list(
      label = ".", text = "dflat()", distribution = list(key = "flat"), positions = positions,
      whole = FALSE, uses = integer(), arguments = matrix(0, length(positions), 0L),
      support = matrix(c(-Inf, Inf), length(positions), 2L, byrow = TRUE)
    )
  })
}

# Proposes priors that are wide around the maximum of the likelihood, to show their form and units.
abort_needs_prior <- function(problem, model, lacking) {
  problem$request <- likelihood_request(problem, problem$arguments$control)
  best <- if (length(lacking) <= 200L) run_likelihood(problem, problem$model$start)
  sizes <- best$values
  positive <- model$lower >= 0
  if (length(best$root)) {
    positive[which(sizes > 3 * sqrt(compute_root_variances(best$root)))] <- TRUE
  }
  first <- which(lacking)[!duplicated(model$owner[lacking]) | model$owner[lacking] == ".eta"]
  names <- ifelse(model$owner[first] == ".eta", model$names[first], model$owner[first])
  proposals <- vapply(first, function(j) {
    size <- abs(sizes[j] %||% 1)
    size <- if (isTRUE(size > 1e-100 && size < 1e100)) size else 1
    if (positive[j]) {
      paste0("dlnorm(", round(log(size)), ", 2)")
    } else {
      paste0("dnorm(0, ", format(10^ceiling(log10(2 * size))), ")")
    }
  }, "")
  proposals <- paste(
    ifelse(make.names(names) == names, names, paste0("`", names, "`")), "~", proposals
  )
  abort(
    "needs_prior",
    paste0(
      backticked(names), if (length(names) == 1L) " needs" else " each need",
      " a prior: a flat one would probably leave the posterior improper."
    ),
    paste0(
      "State what is plausible, as in `prior = list(",
      paste(utils::head(proposals, 6L), collapse = ", "), ")`."
    ),
    "Or give finite `lower` and `upper`, or insist with `dflat()`."
  )
}

# The logarithm of what normalises each flat or reciprocal prior: NA where nothing does, and 0 for
# any other prior.
improper_constants <- function(table, lower, upper) {
  mass <- rep(1, length(lower))
  flat <- table$key %in% "flat"
  reciprocal <- table$key %in% "reciprocal"
  mass[flat] <- upper[flat] - lower[flat]
  mass[reciprocal] <- log(upper[reciprocal] / lower[reciprocal])
  mass[!is.finite(mass)] <- NA_real_
  -log(mass)
}

# A list with the prior that is zero where the constraints fail, or an empty one.
bind_constraints <- function(problem) {
  constraints <- problem$arguments$constraints
  if (!is.null(constraints)) {
    test <- list(log_prior = call("ifelse", constraints[[2L]], 0, -Inf))
    bound <- bind_expressions(problem$model, problem$scope, test, baseenv())
    list(bound[!names(bound) %in% c("model", "scope")])
  }
}
