# The model of a least-squares curve with one response or several. To a result of arithmetic_model()
# it adds:
#
#   arguments  those of fit_nls(), with slim environments
#   responses  their labels, and `errors` from error_kind()
#   request    see curve_request()
#   own_sigma  for several responses, whether each has a sigma to estimate; `scales` then holds what
#              each one's residuals are multiplied by
#   reweights  whether the weights depend on the fit
#
# The model gains its `predictors`: for each part, the columns that its mean needs.

curve_model <- function(arguments, columns) {
  formulas <- curve_formulas(arguments$formula)
  responses <- character()
  for (formula in formulas) responses <- c(responses, expression_label(formula[[2L]]))
  if (length(responses) > 1L && anyDuplicated(responses)) {
    abort(
      "bad_formula",
      paste0("There are two formulas for ", backticked(responses[duplicated(responses)]), ".")
    )
  }
  weights <- noise_by_response(arguments$weights, "weights", responses)
  sd <- noise_by_response(arguments$sd, "sd", responses)
  parts <- lapply(seq_along(formulas), function(k) {
    error_kind(weights[[k]], sd[[k]], FALSE)
    list(
      expressions = list(mean = formulas[[k]][[3L]]), data = list(response = formulas[[k]][[2L]]),
      noise = list(weights = weights[[k]], sd = sd[[k]], counts = arguments$counts)
    )
  })
  if (length(arguments$constraints)) {
    arguments$constraints <- read_constraints(arguments$constraints, formulas, arguments$where)
    parts[[1L]]$expressions$constraint <- arguments$constraints[[2L]]
  }
  problem <- arithmetic_model(
    parts, columns, environment(formulas[[1L]]), arguments$start, arguments$lower, arguments$upper,
    arguments$fixed, arguments$parameters, arguments$where, arguments$submodels, arguments$subset,
    arguments$na.action,
    contrasts = arguments$contrasts
  )
  if (!length(problem$model$names)) {
    abort(
      "no_parameters", "The formula has no parameters: every name in it is data.",
      "Write them out, as in `y ~ a + b * x`, or use `fit_ls()`."
    )
  }
  problem$model$predictors <- lapply(problem$model$parts, part_predictors, problem$model)
  problem$arguments <- rehome_formulas(arguments, problem$scope$env)
  problem$responses <- responses
  known <- lengths(sd) > 0L
  problem$errors <- error_kind(if (!any(known)) arguments$weights, arguments$sd, arguments$scaled)
  problem$request <- curve_request(problem, arguments$control)
  own_sigma <- !known | !is.null(arguments$robust)
  if (length(formulas) > 1L && any(own_sigma)) problem <- start_own_sigmas(problem, own_sigma)
  problem$reweights <- !is.null(problem$own_sigma)
  for (noise in c(weights, sd)) problem$reweights <- problem$reweights || uses_fitted(noise)
  problem
}

part_predictors <- function(part, model) {
  columns <- needed_columns(model, code_needs(model, part$expressions[1L]))
  columns[columns %in% model$columns]
}

curve_formulas <- function(formula) {
  formulas <- if (is.list(formula)) unname(formula) else list(formula)
  if (!length(formulas)) {
    abort_argument("formula", "a formula such as `y ~ a * exp(-k * t)`", formula)
  }
  for (each in formulas) {
    if (!inherits(each, "formula") || length(each) != 3L) {
      abort_argument("formula", "a formula with a response, such as `y ~ a * exp(-k * t)`", each)
    }
  }
  formulas
}

# row_argument(), which also takes a list with an element for each response.
response_argument <- function(expression, value, name, data, caller) {
  if (call_name(expression) == "list") {
    return(lapply(as.list(expression)[-1L], function(each) {
      row_argument(each, eval(each, caller), name, data, caller)
    }))
  }
  value <- row_argument(expression, value, name, data, caller)
  if (is.list(value)) {
    lapply(value, function(each) row_argument(each, each, name, data, caller))
  } else {
    value
  }
}

noise_by_response <- function(value, name, responses) {
  if (!is.list(value)) {
    return(rep.int(list(value), length(responses)))
  }
  if (is.null(names(value)) && length(value) == length(responses)) {
    return(value)
  }
  if (is.null(names(value)) || !all(names(value) %in% responses) || anyDuplicated(names(value))) {
    abort("bad_argument", paste0(
      "The names in `", name, "` must be among the responses, ", backticked(responses), "."
    ))
  }
  unname(value[responses])
}

# One formula, in which names that the model does not use have become their values.
read_constraints <- function(constraints, formulas, where) {
  constraints <- as_formula_list(constraints, "constraints", "~ ka > ke")
  known <- c(unlist(lapply(c(formulas, where), all.vars)), names(where))
  conditions <- lapply(constraints, function(formula) {
    tests <- c("<", ">", "<=", ">=")
    if (length(formula) != 2L || !any(all.names(formula) %in% tests)) {
      abort(
        "bad_argument", "`constraints` must be inequalities, such as `~ ka > ke`.",
        "To give a parameter a value, use `fixed`."
      )
    }
    others <- setdiff(expression_variables(formula[[2L]]), c(known, "pi"))
    values <- lapply(setNames(nm = others), workspace_value, environment(formula))
    unknown <- others[!vapply(values, is_number, NA)]
    if (length(unknown)) {
      abort(
        "unknown_parameter",
        paste0("`constraints` uses ", backticked(unknown), ", which the model does not."),
        suggest_name(unknown[1L], known)
      )
    }
    eval(call("substitute", formula[[2L]], c(values, list(`&&` = quote(`&`), `||` = quote(`|`)))))
  })
  eval(call("~", Reduce(function(a, b) call("&", a, b), conditions)), baseenv())
}

# The scope's environment holds all that the formulas use, and nothing else.
rehome_formulas <- function(arguments, env) {
  rehome <- function(value) {
    if (is.list(value)) lapply(value, rehome) else `environment<-`(remove_source(value), env)
  }
  for (name in c("formula", "where", "submodels")) {
    if (length(arguments[[name]])) arguments[[name]] <- rehome(arguments[[name]])
  }
  arguments
}

# What curve_request_from_r() reads in C++.
curve_request <- function(problem, control) {
  model <- problem$model
  held <- !is.na(model$fixed)
  if (any(held)) model$lower[held] <- model$upper[held] <- model$fixed[held]
  request <- list(
    lower = model$lower, upper = model$upper,
    from = model$search[1L, ], to = model$search[2L, ], magnitudes = numeric(),
    tolerance = control$tolerance, iterations = control$iterations %||% 1000L
  )
  if (length(model$externals)) {
    # Of a function that it cannot see into, the search knows only the sizes of the data.
    ranges <- column_ranges(model$columns, problem$scope, problem$rows[[1L]]$index)
    sizes <- pmax(abs(ranges[1L, ]), abs(ranges[2L, ]))
    sizes <- sizes[is.finite(sizes) & sizes > 0]
    request$magnitudes <- unname(c(sizes / 2, 3 / sizes))
  }
  request
}

# The `weights`, `sd` and `counts` of a bound part, on all rows.
part_noise <- function(bound, part) {
  if (is.null(names(bound$columns))) {
    return(NULL) # Only these columns have names.
  }
  codes <- bound$parts[[part]]$expressions
  codes <- codes[names(codes) %in% noise_arguments]
  if (length(codes)) setNames(bound$columns[term_numbers(codes)], names(codes))
}

# The relative precision of each of the scope's rows in a part, or NULL.
part_precisions <- function(problem, part) {
  precisions <- row_precisions(part_noise(problem$bound, part))
  if (is.null(problem$scales)) {
    return(precisions)
  }
  (precisions %||% rep.int(1, problem$scope$n)) * problem$scales[part]^2
}

# Brings counts, and the `scales` of the responses, into each part's "scale".
weigh_parts <- function(bound, scales = NULL) {
  if (is.null(scales) && is.null(bound$columns$counts)) {
    return(bound)
  }
  for (k in seq_along(bound$parts)) {
    codes <- bound$parts[[k]]$expressions
    factors <- c(
      codes[["scale"]], if (!is.null(codes$counts)) call("sqrt", codes$counts), scales[k]
    )
    if (length(factors)) {
      bound$parts[[k]]$expressions$scale <- Reduce(function(a, b) call("*", a, b), factors)
    }
  }
  bound
}

# The first fit weighs each response by its own spread, so that its units do not matter.
start_own_sigmas <- function(problem, own) {
  problem$own_sigma <- own
  problem$scales <- rep.int(1, length(own))
  if (problem$errors == "estimated") problem$errors <- "weighted"
  for (k in which(own)) {
    response <- evaluate_model(
      problem$bound, numeric(length(problem$model$names)), "response", k
    )$value
    problem$scales[k] <- own_scale(problem, k, response - mean(response))
  }
  problem
}

# The reciprocal of a part's root mean square misfit. An exact part cannot be given infinite weight.
own_scale <- function(problem, part, misfit) {
  noise <- lapply(part_noise(problem$bound, part), take_rows, problem$rows[[part]]$index)
  counts <- noise$counts %||% rep.int(1, length(misfit))
  weights <- counts * (noise$weights %||% 1)
  response <- evaluate_model(
    problem$bound, numeric(length(problem$model$names)), "response", part
  )$value
  squares <- max(sum(weights * misfit^2), 1e-20 * sum(weights * response^2))
  if (squares > 0) sqrt(sum(counts) / squares) else 1
}
