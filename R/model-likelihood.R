# The model of a likelihood, for fit_ml() and fit_bayes(): an arithmetic model (see
# model-arithmetic.R) whose parts each have a `likelihood`, a list of:
#
#   distribution  from distribution_call(); or with no `key` but a `call`, for the user's own; or
#                 NULL for a one-sided formula
#   label         of the response
#   censoring     NULL, "right", "left" or "interval"
#   weighting     what `weights` do: "multiply" the log density, or set its "precision" or "trials"
#
# A bound part has these expressions, where they apply:
#
#   log_likelihood   what a row adds to the total, and `log_density` what one observation of it does
#   response         a column. If it is censored, `exact` is 1 where it was observed, and the others
#                    lie between `censor_lower` and `censor_upper`
#   argument1, ...   of the distribution
#   truncate_lower, truncate_upper, counts, weights, and `sd`, which multiplies a normal's sd
#   link             a family's linear predictor

# `data` comes from as_columns(), `weights` and `counts` from row_argument(), `truncate` from
# truncate_argument(), and `subset` from subset_argument(). `...` are further arguments of
# arithmetic_model(), whose result this extends with the `formula`, its environment made slim. With
# a family, the model has its `family` (the names of it and of its link) and its `design`. `adjust`
# may change the list of parts before they are translated.
likelihood_model <- function(
  formula, data, family = NULL, weights = NULL, counts = NULL, truncate = NULL, start = NULL,
  lower = NULL, upper = NULL, fixed = NULL, submodels = NULL, adjust = NULL, cov = NULL,
  declared = NULL, ...
) {
  formulas <- as_formula_list(formula, "formula", "y ~ dnorm(mu, sigma)")
  if (!length(formulas)) {
    abort_argument("formula", "a formula such as `y ~ dnorm(mu, sigma)`", formula)
  }
  settings <- list(start = start, lower = lower, upper = upper, fixed = fixed)
  env <- environment(formulas[[1L]]) %||% globalenv()
  if (is.null(family)) {
    # Weights of 1, which ggplot2 always passes, can mean only one thing.
    if (!is.null(weights) && !are_ones(weights, data)) abort_density_weights()
    weights <- NULL
    parts <- lapply(formulas, density_part, data)
  } else {
    parts <- list(family_part(formulas, data, family, weights))
    env <- parts[[1L]]$env
  }
  for (k in seq_along(parts)) {
    parts[[k]]$noise <- list(weights = weights, counts = counts)
    if (!is.null(truncate)) parts[[k]] <- add_truncation(parts[[k]], truncate, data)
    if (!is.null(parts[[k]]$likelihood$distribution$call)) parts[[k]] <- add_tails(parts[[k]])
  }
  if (!is.null(cov)) parts <- correlate_parts(parts, cov, data)
  if (!is.null(adjust)) parts <- adjust(parts)
  columns <- data
  computed <- reserved <- NULL
  for (part in parts) {
    computed <- c(computed, names(part$computed))
    columns[names(part$computed)] <- part$computed
    reserved <- c(reserved, part$reserved)
  }
  declared$family <- parts[[1L]]$parameters
  declared$cov <- parts[[1L]]$rho
  # A family's coefficients have their names only once the design is known.
  early <- if (is.null(family)) settings
  made <- arithmetic_model(
    parts, columns, env, early$start, early$lower, early$upper, early$fixed,
    submodels = submodels, declared = declared, reserved = reserved, ...
  )
  if (!is.null(family)) {
    made <- finish_family(made, parts[[1L]], settings)
  }
  for (k in seq_along(parts)) {
    made$model$parts[[k]]$likelihood <- parts[[k]]$likelihood
  }
  if (length(computed)) made <- keep_computed(made, computed)
  if (is.null(family)) made <- stabilise_logs(made)
  if (!is.null(cov)) made <- correlate_model(made, cov, parts[[1L]]$rho)
  made$bound <- add_likelihoods(made$model, made$bound)
  for (k in seq_along(parts)) {
    check_support(made$model, made$bound, k)
  }
  slim <- formulas
  for (k in seq_along(slim)) {
    slim[[k]] <- slim_formula(slim[[k]], c(names(data), made$model$parameters))
    own <- parts[[k]]$likelihood$distribution$functions
    if (!is.null(own)) copy_bindings(own, environment(slim[[k]]))
  }
  made$formula <- if (is.list(formula)) slim else parts[[1L]]$expand(slim[[1L]])
  made
}

are_ones <- function(weights, data) {
  if (is.call(weights)) weights <- if (is.symbol(weights[[2L]])) data[[as.character(weights[[2L]])]]
  is.numeric(weights) && isTRUE(all(weights == 1))
}

abort_density_weights <- function() {
  abort(
    "ambiguous_weights", "`weights` could mean several things for a density.",
    "If rows were observed several times, give `counts`.",
    "If they differ in precision, write that in the density, as in `dnorm(mu, sigma / sqrt(w))`."
  )
}

# bind_model() for a likelihood. Without `densities`, it may lack the codes of those.
bind_likelihood <- function(model, scope, rows, densities = TRUE) {
  add_likelihoods(model, bind_model(model, scope, rows), densities || !is.null(model$correlation))
}

# Columns that were computed beforehand stay with the model, rather than among the user's data.
keep_computed <- function(made, names) {
  if (length(made$model$externals)) {
    return(made)
  }
  for (k in seq_along(made$model$terms)) {
    term <- made$model$terms[[k]]
    if (is.symbol(term$expression) && term$label %in% names) {
      made$model$terms[[k]][c("portable", "value")] <- list(FALSE, made$bound$columns[[k]])
    }
  }
  made$scope$data[names] <- NULL
  made$model$columns <- made$scope$columns <- made$scope$columns[!made$scope$columns %in% names]
  made$scope$checksum <- scope_checksum(made$scope)
  made
}

# A log density that the user wrote may be the log of a sum of exponentials.
stabilise_logs <- function(made) {
  stable <- function(code) do.call(substitute, list(code, list(log = quote(.stable_log))))
  is_written <- FALSE
  for (k in seq_along(made$model$parts)) {
    if (!is.null(made$model$parts[[k]]$likelihood$distribution$key)) next
    is_written <- TRUE
    code <- stable(made$model$parts[[k]]$expressions$written)
    made$model$parts[[k]]$expressions$written <- made$bound$parts[[k]]$expressions$written <- code
  }
  if (is_written) made$model$shared <- made$bound$shared <- lapply(made$model$shared, stable)
  made
}

add_likelihoods <- function(model, bound, densities = TRUE) {
  for (k in seq_along(model$parts)) {
    likelihood <- model$parts[[k]]$likelihood
    codes <- apply_weights(likelihood, bound$parts[[k]]$expressions)
    if (densities) {
      total <- log_density_code(likelihood, codes)
      if (!is.null(codes$weights) && likelihood$weighting == "multiply") {
        total <- call("*", codes$weights, total)
      }
      codes$log_density <- total
      codes$log_likelihood <- if (is.null(codes$counts)) total else call("*", codes$counts, total)
    }
    bound$parts[[k]]$expressions <- codes
    bound$parts[[k]]$distribution <- likelihood$distribution$key
  }
  if (is.null(model$correlation)) bound else correlate_likelihood(model, bound)
}

apply_weights <- function(likelihood, codes) {
  if (!is.null(codes$sd)) codes$argument2 <- call("*", codes$argument2, codes$sd)
  if (is.null(codes$weights) || likelihood$weighting == "multiply") {
    return(codes)
  }
  switch(likelihood$distribution$key,
    binom = codes$argument1 <- codes$weights,
    norm = codes$argument2 <- call("/", codes$argument2, call("sqrt", codes$weights)),
    codes$argument1 <- call("*", codes$argument1, codes$weights)
  )
  codes
}

argument_codes <- function(distribution, codes) {
  codes[argument_names[seq_along(distribution$names)]]
}

# A function of `what` ("log_cdf" or "log_survival") and `at`, the name of an expression, that gives
# the code of that tail.
tail_coder <- function(distribution, codes) {
  if (is.null(distribution$key)) {
    return(function(what, at) codes[[paste(what, at)]])
  }
  arguments <- argument_codes(distribution, codes)
  function(what, at) {
    # The lower limit of truncation can itself be observed.
    point <- if (at == "truncate_lower" && distribution$values == "whole") {
      call("-", call("-", call("floor", call("-", codes[[at]]))), 1)
    }
    distribution_code(what, distribution$key, c(point %||% codes[[at]], arguments))
  }
}

# The log of the probability between two expressions, either of which may be absent.
log_between_code <- function(tail, codes, lower, upper) {
  if (is.null(codes[[lower]]) || is.null(codes[[upper]])) {
    return(if (is.null(codes[[upper]])) tail("log_survival", lower) else tail("log_cdf", upper))
  }
  call(
    ".log_between", tail("log_cdf", lower), tail("log_cdf", upper),
    tail("log_survival", lower), tail("log_survival", upper)
  )
}

is_truncated <- function(codes) !is.null(codes$truncate_lower) || !is.null(codes$truncate_upper)

log_density_code <- function(likelihood, codes) {
  distribution <- likelihood$distribution
  code <- codes$written %||% distribution_code(
    "log_density_of_valid", distribution$key, c(codes$response, argument_codes(distribution, codes))
  )
  if (is.null(likelihood$censoring) && !is_truncated(codes)) {
    return(code)
  }
  tail <- tail_coder(distribution, codes)
  if (!is.null(likelihood$censoring)) {
    code <- call(
      "ifelse", codes$exact, code, log_between_code(tail, codes, "censor_lower", "censor_upper")
    )
  }
  if (is_truncated(codes)) {
    code <- call("-", code, log_between_code(tail, codes, "truncate_lower", "truncate_upper"))
  }
  code
}
