# The model of fit_ls() or fit_nls() as a likelihood, in which the noise is a parameter too.

# "linear" or "curve" for a mean with normal errors, else "likelihood".
formula_kind <- function(arguments, columns, priors) {
  formulas <- as_formula_list(arguments$formula, "formula", "y ~ dnorm(mu, sigma)")
  if (!is.null(arguments$family)) {
    family <- arguments$family
    plain <- family$family == "gaussian" && family$link == "identity"
    return(if (plain) "linear" else "likelihood")
  }
  if (!length(formulas) || any(vapply(formulas, states_density, NA, names(columns)))) {
    return("likelihood")
  }
  if (
    length(formulas) > 1L || length(c(arguments$parameters, arguments$where, arguments$submodels))
  ) {
    return("curve")
  }
  right <- formulas[[1L]][[3L]]
  others <- setdiff(expression_variables(right), c(names(columns), ".", "pi"))
  # In `y ~ x + z`, a `z` that is not found is a missing column rather than a parameter.
  bare <- as.character(Filter(is.symbol, summands(right)))
  if (any(bare %in% names(columns)) && all(others %in% setdiff(bare, names(arguments$start)))) {
    return("linear")
  }
  values <- lapply(others, workspace_value, environment(formulas[[1L]]))
  builds_terms <- any(all.names(right) %in% c("I", "poly", "ns", "bs", "fourier", "cut", "offset"))
  is_data <- vapply(
    values, function(value) !is.function(value) && length(value) > !builds_terms, NA
  )
  if (all(is_data) && !any(others %in% vapply(priors, prior_owner, "") & lengths(values) == 1L)) {
    "linear"
  } else {
    "curve"
  }
}

# A function of the user's own is a density if it is called dfoo() and takes `log`, or has a
# companion such as pfoo(), or leaves its first argument for the response.
states_density <- function(formula, columns) {
  right <- formula[[length(formula)]]
  while (call_name(right) == "(") right <- right[[2L]]
  name <- if (is.call(right)) function_label(right) else setdiff(as.character(right), columns)
  if (length(formula) == 2L || any(name %in% known_densities())) {
    return(TRUE)
  }
  if (!is.call(right) || !startsWith(name, "d")) {
    return(FALSE)
  }
  definition <- catch_error(eval(right[[1L]], environment(formula)))
  if (!is.function(definition)) {
    return(TRUE)
  }
  formals <- formals(args(definition))
  required <- !nzchar(vapply(formals, deparse1, "")) & names(formals) != "..."
  "log" %in% names(formals) || sum(required) == length(right)
}

# `build` is likelihood_model() with all its other arguments given. The model gains the names of
# its `noise` parameters, and the kind of its `errors`.
normal_error_model <- function(arguments, columns, linear, build) {
  formulas <- curve_formulas(arguments$formula)
  responses <- vapply(formulas, function(formula) expression_label(formula[[2L]]), "")
  weights <- noise_by_response(arguments$weights, "weights", responses)
  sd <- noise_by_response(arguments$sd, "sd", responses)
  kinds <- unlist(Map(error_kind, weights, sd, list(arguments$scaled)))
  sigmas <- if (length(formulas) > 1L && !all(kinds == "scaled")) {
    paste0("sigma.", responses)
  } else {
    rep("sigma", length(formulas))
  }
  sources <- c(formulas, arguments$where, Filter(uses_fitted, c(weights, sd)))
  taken <- c(
    unlist(lapply(sources, all.vars)),
    if (linear && "." %in% all.vars(formulas[[1L]])) names(columns)
  )
  sigmas <- ifelse(sigmas %in% taken, paste0("(", sigmas, ")"), sigmas)
  noise <- unique(sigmas[kinds != "known"])
  adjust <- function(parts) {
    for (k in seq_along(parts)) {
      sigma <- if (kinds[k] == "known") 1 else as.name(sigmas[k])
      parts[[k]] <- set_normal_errors(
        parts[[k]], sigma, list(weights = weights[[k]], sd = sd[[k]]), names(columns)
      )
    }
    parts[[1L]]$parameters <- c(if (linear) ".eta", noise)
    parts
  }
  if (linear) {
    made <- build(formulas[[1L]], gaussian(), adjust = adjust)
  } else {
    made <- build(lapply(formulas, function(formula) {
      replace(formula, 3L, list(as.call(list(quote(stats::dnorm), mean = formula[[3L]], sd = 1))))
    }), adjust = adjust)
    made$formula <- lapply(made$formula, function(formula) {
      replace(formula, 3L, list(formula[[3L]]$mean))
    })
    if (!is.list(arguments$formula)) made$formula <- made$formula[[1L]]
  }
  made$model$noise <- noise
  made$model$errors <- if (length(unique(kinds)) == 1L) kinds[1L] else "weighted"
  made
}

# Noise that uses `.fitted` becomes a part of the model, so nothing is reweighted.
set_normal_errors <- function(part, sigma, noise, columns) {
  for (name in names(Filter(uses_fitted, noise))) {
    source <- noise[[name]][[2L]]
    others <- setdiff(expression_variables(source), c(columns, ".fitted"))
    values <- mget(others, environment(noise[[name]]), ifnotfound = list(NULL), inherits = TRUE)
    if (!all(lengths(values))) abort_missing_column(others[!lengths(values)], columns)
    source <- do.call(substitute, list(source, c(values, .fitted = part$expressions$argument1)))
    sigma <- if (name == "sd") call("*", sigma, source) else call("/", sigma, call("sqrt", source))
    noise[name] <- list(NULL)
  }
  part$expressions$argument2 <- part$likelihood$distribution$arguments[[2L]] <- sigma
  part$noise[c("weights", "sd")] <- noise
  part$likelihood$weighting <- "precision"
  part
}
