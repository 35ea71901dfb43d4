# A likelihood as a problem for the optimiser in src/likelihood, and why it may have no solution.

# The result of likelihood_model(), with the `arguments` as the fit keeps them, and the `request`.
likelihood_problem <- function(arguments, columns) {
  add_condition <- NULL
  if (length(arguments$constraints)) {
    if (!is.null(arguments$family)) {
      abort("not_supported", "`constraints` cannot go with a `family`.", "Use `lower` and `upper`.")
    }
    arguments$constraints <- read_constraints(
      arguments$constraints, c(arguments$formula), arguments$where
    )
    add_condition <- function(parts) {
      parts[[1L]]$expressions$condition <- arguments$constraints[[2L]]
      parts
    }
  }
  problem <- likelihood_model(
    arguments$formula, columns, arguments$family, arguments$weights, arguments$counts,
    arguments$truncate, arguments$start, arguments$lower, arguments$upper, arguments$fixed,
    arguments$submodels,
    parameters = arguments$parameters, where = arguments$where, subset = arguments$subset,
    na.action = arguments$na.action, contrasts = arguments$contrasts, cov = arguments$cov,
    adjust = add_condition
  )
  if (!length(problem$model$names)) {
    abort(
      "no_parameters",
      "The model has no parameters: every name in it is a column or a constant."
    )
  }
  for (part in problem$model$parts) check_known_trials(problem$model, part)
  arguments$formula <- problem$formula
  for (name in c("where", "submodels")) {
    if (!length(arguments[[name]])) next
    known <- c(names(columns), problem$model$parameters, names(problem$model$where))
    arguments[[name]] <- lapply(c(arguments[[name]]), slim_formula, known)
  }
  if (!is.null(arguments$family)) arguments$family <- slim_family(arguments$family)
  problem$arguments <- arguments
  problem$request <- likelihood_request(
    problem, arguments$control, identical(arguments$penalty, "firth")
  )
  if (problem$request$firth) problem$bound <- add_moments(problem$model, problem$bound)
  problem
}

check_known_trials <- function(model, part) {
  distribution <- part$likelihood$distribution
  if (identical(distribution$key, "binom")) {
    slots <- model$slots[code_needs(model, part$expressions["argument1"])$slots]
    if (!all(vapply(slots, function(slot) isTRUE(slot$held), NA))) {
      abort(
        "bad_density", "The `size` of `dbinom()` is a whole number, and cannot be estimated.",
        "Give a number or a column, or put it in `fixed`."
      )
    }
  }
}

# What likelihood_request_from_r() reads in C++.
likelihood_request <- function(problem, control, firth = FALSE) {
  model <- problem$model
  if (
    firth &&
      !(isTRUE(model$family$family %in% c("binomial", "poisson")) && !length(model$externals))
  ) {
    abort(
      "bad_argument",
      "`penalty = \"firth\"` needs the `binomial()` or `poisson()` family, with a usual link."
    )
  }
  control <- unclass(control)
  request <- curve_request(problem, control)
  request$rough <- find_rough(model)
  request$iterations <- control$iterations %||% 0L
  components <- NULL
  for (part in seq_along(model$parts)) components <- c(components, find_components(part, model))
  c(
    request,
    list(method = control$method, trace = control$trace, firth = firth, components = components)
  )
}

# The distributions in a part, from which starts are made. The response's own needs no `codes`.
find_components <- function(part, model) {
  key <- model$parts[[part]]$likelihood$distribution$key
  if (!is.null(key)) {
    return(list(list(part = part, key = key)))
  }
  calls <- calls_in(model, model$parts[[part]]$expressions["written"])
  names <- strsplit(vapply(calls, call_name, ""), ".", fixed = TRUE)
  found <- Map(function(code, name) {
    if (
      length(name) == 3L && name[2L] %in% c("density", "log_density", "log_cdf", "log_survival")
    ) {
      list(part = part, key = name[3L], codes = as.list(code)[-1L], mixed = name[2L] == "density")
    }
  }, calls, names)
  found <- found[lengths(found) > 0L]
  found[!duplicated(lapply(found, function(component) c(component$key, component$codes[-1L])))]
}

# Every call in a list of code and in the shared code that it uses, outermost first.
calls_in <- function(model, codes) {
  calls <- list()
  visited <- NULL
  visit <- function(code) {
    if (is.call(code)) {
      calls[[length(calls) + 1L]] <<- code
      for (argument in as.list(code)[-1L]) visit(argument)
    } else if (startsWith(as.character(code), ".s") && !as.character(code) %in% visited) {
      visited <<- c(visited, as.character(code))
      visit(model$shared[[term_numbers(code)]])
    }
  }
  for (code in codes) visit(code)
  calls
}

rough_functions <- c("<", "<=", ">", ">=", "pmin", "pmax", "abs", "sign", "floor")

# The positions, from 0, of the scalar parameters that alone place a kink or a jump among the rows.
find_rough <- function(model) {
  codes <- list()
  for (part in model$parts) codes <- c(codes, part$expressions)
  if (!any(match(all.names(c(expression(), codes, model$shared)), rough_functions, 0L))) {
    return(integer())
  }
  positions <- lapply(calls_in(model, codes), function(code) {
    needs <- if (call_name(code) %in% rough_functions) code_needs(model, list(code))
    slots <- Filter(function(slot) !isTRUE(slot$held), model$slots[needs$slots])
    if (length(needs$terms) && length(slots) == 1L && slots[[1L]]$kind == "scalar") {
      slots[[1L]]$offset
    }
  })
  as.integer(unique(unlist(positions)))
}

# What Firth's penalty is made from.
add_moments <- function(model, bound) {
  likelihood <- model$parts[[1L]]$likelihood
  codes <- bound$parts[[1L]]$expressions
  arguments <- argument_codes(likelihood$distribution, codes)
  weights <- if (likelihood$weighting == "multiply") codes$weights
  bound$parts[[1L]]$expressions <- c(codes, list(
    expectation = distribution_code("mean", likelihood$distribution$key, arguments),
    variance = distribution_code("variance", likelihood$distribution$key, arguments),
    multiplicity = call("*", weights %||% 1, codes$counts %||% 1)
  ))
  bound
}

# These two follow LikelihoodStatus and EstimateState in src/likelihood/local_optimizer.h.
likelihood_statuses <- c("converged", "iterations", "stalled", "unbounded", "not finite")

estimate_states <- c(
  "estimated", "fixed", "on bound", "at edge", "at limit", "infinite", "undetermined", "aliased",
  "at jump"
)

# Runs the optimiser. `start` has NA where it says nothing.
run_likelihood <- function(problem, start, searching = "if_needed") {
  if (!is.null(problem$chunks)) {
    return(run_likelihood_on_chunks(problem, start, searching))
  }
  cpp_fit_likelihood(
    problem$bound, problem$request, as.double(start), searching,
    thread_count(problem$arguments$control)
  )
}

# Adds the `solution` to a problem, or stops if there is none.
solve_likelihood <- function(problem) {
  model <- problem$model
  solution <- problem$solution <- run_likelihood(problem, model$start)
  status <- likelihood_statuses[solution$status]
  states <- estimate_states[solution$states]
  if (status != "converged" || any(match(c("infinite", "undetermined", "aliased"), states, 0L))) {
    check_scale(problem)
  }
  if (status != "not finite") check_variances(problem, states == "estimated", status == "converged")
  if (status == "not finite") abort_not_finite_likelihood(problem)
  if (length(model$externals)) check_per_row(problem)
  if (status != "unbounded" && !solution$allowed) abort_constraints_unmet(model, solution$values)
  if (status == "unbounded") {
    leaving <- estimate_states[solution$states] == "infinite"
    abort(
      "unbounded",
      paste0(
        "The likelihood has no maximum: it grows without limit",
        if (any(leaving)) {
          paste(" as", describe_limits(model$names[leaving], solution$values[leaving]))
        },
        "."
      ),
      "The model can fit some of the data exactly, as a mixture's component can fit one value.",
      "Set bounds, share or fix a parameter, or use a simpler model."
    )
  }
  problem
}

# For a fit that has gone wrong. Derivatives hold squares and cubes of the data's units, so beyond
# these magnitudes that is the cause, whatever the symptom.
check_scale <- function(problem) {
  ranges <- abs(column_ranges(problem$scope$columns, problem$scope, problem$rows[[1L]]$index))
  sizes <- pmax(ranges[1L, ], ranges[2L, ])
  extreme <- which(is.finite(log10(sizes)) & abs(log10(sizes)) > 95)[1L]
  if (!is.na(extreme)) {
    abort(
      "extreme_values",
      paste0(
        "The values of ", backticked(colnames(ranges)[extreme]), ", which reach ",
        format(sizes[[extreme]], digits = 2L), ", are too ",
        if (sizes[[extreme]] > 1) "large" else "small", " for this model in double precision."
      ),
      "Change their units."
    )
  }
}

# Stops if the variance of an estimate that is `requested` has overflowed or underflowed. An
# optimisation that has not `converged` has none, but may have stopped where the estimate's own
# square nearly does.
check_variances <- function(problem, requested, converged) {
  theta <- problem$solution$theta
  root <- problem$solution$root
  variances <- if (converged) compute_root_variances(root) else (theta + (theta == 0))^2
  lost <- requested & abs(log10(variances)) > if (converged) 307.6 else 280
  if (any(lost, na.rm = TRUE)) {
    lost <- which(lost)
    check_scale(problem)
    abort(
      "extreme_values",
      paste0(
        "The variance of ", backticked(problem$model$names[lost[1L]]), ", which is near ",
        format(theta[lost[1L]], digits = 2L), ", is too ",
        if (variances[lost[1L]] > 1) "large" else "small", " for double precision."
      ),
      "Change the units or the origin of the data, or estimate its logarithm."
    )
  }
}

# "`s` goes to 0 and `size` to Inf"
describe_limits <- function(names, values) {
  verbs <- c(" goes to ", rep(" to ", length(names) - 1L))
  enumerate(paste0("`", names, "`", verbs, vapply(values, format, "", digits = 6L)))
}

abort_not_finite_likelihood <- function(problem) {
  model <- problem$model
  theta <- problem$solution$theta
  ranges <- cpp_likelihood_ranges(problem$bound)
  ends <- cbind(
    pmax(ranges[, 1L], problem$request$lower), pmin(ranges[, 2L], problem$request$upper)
  )
  empty <- which(ends[, 1L] > ends[, 2L])[1L]
  if (!is.na(empty)) {
    abort(
      "bad_bounds",
      paste0(
        "The model and the data need ", backticked(model$names[empty]), " to lie from ",
        format(ranges[empty, 1L]), " to ", format(ranges[empty, 2L]), ", which ",
        if (is.na(model$fixed[empty])) "its bounds do" else "`fixed` does", " not allow."
      )
    )
  }
  at <- "the best start that was found"
  check_model_finite(
    model, problem$scope, problem$bound, theta, c("written", paste0("argument", 1:3)), at
  )
  bad <- lapply(seq_along(model$parts), function(part) {
    bad <- which(!is.finite(evaluate_model(problem$bound, theta, "log_density", part)$value))
    problem$rows[[part]]$index[bad] %||% bad
  })
  bad <- sort(unique(unlist(bad)))
  abort(
    "not_finite",
    paste0(
      if (length(bad)) {
        paste("The likelihood is zero or undefined in", describe_rows(bad))
      } else {
        "The likelihood has no finite derivative"
      },
      " at ", at, "."
    ),
    paste0("The parameters there are ", describe_point(model, theta), "."),
    "Give a `start` at which every row is possible, or keep arguments in range with a link."
  )
}

# A function that returns a total would be counted once for every row.
check_per_row <- function(problem) {
  for (part in seq_along(problem$rows)) {
    source <- problem$model$parts[[part]]$sources$written
    index <- problem$rows[[part]]$index
    if (is.null(source) || problem$rows[[part]]$n == 1L) next
    model <- problem$model
    values <- slot_values(
      model, problem$bound, index, problem$solution$theta, seq_along(model$slots)
    )
    env <- evaluation_environment(model, problem$scope, index, values)
    value <- catch_error(suppressWarnings(eval(source, env)))
    if (length(value) == 1L) abort_total(source)
  }
}
