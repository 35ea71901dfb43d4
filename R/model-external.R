# Functions of parameters that the engine does not know are called in R, with numerical derivatives.

# An environment in which the user's own expressions can be evaluated on the rows in `index`.
# `values` holds what each slot gives those rows.
evaluation_environment <- function(model, scope, index, values, columns = NULL) {
  env <- list2env(columns %||% model_columns(model, scope, index), parent = scope$env)
  for (k in seq_along(values)) {
    slot <- model$slots[[k]]
    value <- values[[k]]
    if (!is.null(value)) {
      env[[slot$name]] <- if (is.null(slot$link)) value else inverse_link(slot$link, value)
    }
  }
  for (name in names(model$where)) do.call(delayedAssign, list(name, model$where[[name]], env, env))
  env
}

model_columns <- function(model, scope, index) {
  lapply(scope$data[intersect(scope$columns, names(scope$data))], function(column) {
    take_rows(if (inherits(column, "integer64")) by_value(column) else column, index)
  })
}

# What the slots numbered `requested` give the rows in `index`; NULL for the others.
slot_values <- function(model, bound, index, theta, requested) {
  values <- vector("list", length(model$slots))
  for (k in requested) {
    slot <- model$slots[[k]]
    values[[k]] <- if (slot$kind == "scalar") {
      theta[[slot$offset + 1L]]
    } else {
      bound$parts <- list(list(expressions = list(value = code_symbol("p", k)), index = index))
      evaluate_model(bound, theta, "value")$value
    }
  }
  values
}

# The callback of a part: function(number, derivative, theta) gives an external, or its derivative
# in the slots `derivative`, on every row of the data.
external_callback <- function(model, scope, bound, index) {
  externals <- vector("list", length(model$externals))
  function(number, derivative, theta) {
    external <- externals[[number]] %||% bind_external(model, number, scope, bound, index)
    if (!identical(external$theta, theta)) {
      external$theta <- theta
      external$at <- differences_at(external$evaluate, external$get_values(theta))
      externals[[number]] <<- external
    }
    result <- external$at(derivative)
    if (is.null(external$rows)) result else replace(rep(NaN, scope$n), external$rows, result)
  }
}

# An external on its `rows`: those in `index`, or on the fit's own data those of add_input_rows().
# get_values(theta) gives the values of its slots, and evaluate(values) its own.
bind_external <- function(model, number, scope, bound, index) {
  needs <- model$external_needs[[number]]
  rows <- (if (is.null(scope$new)) needs$rows) %||% index
  columns <- model_columns(model, scope, rows)
  list(
    rows = rows,
    get_values = function(theta) slot_values(model, bound, rows, theta, needs$slots),
    evaluate = function(values) {
      env <- evaluation_environment(model, scope, rows, values, columns)
      evaluate_external(model$externals[[number]], env, length(rows %||% seq_len(scope$n)))
    }
  )
}

# An error at a trial point only rejects that point.
evaluate_external <- function(expression, env, n) {
  value <- catch_error(suppressWarnings(eval(expression, env)), NaN)
  if (!(is.numeric(value) || is.logical(value)) || !length(value) %in% c(1L, n)) {
    abort("bad_term", paste0(
      "`", deparse1(expression), "` must give one number for each of the ", n, " rows, but gives ",
      describe_value(value), "."
    ))
  }
  rep_len(as.double(value), n)
}

# A function of no, one or two slot numbers: the value of `evaluate` at `values`, or its central
# difference in those slots. Each evaluation is made once.
differences_at <- function(evaluate, values) {
  centre <- evaluate(values)
  moved <- function(slots, steps) {
    values[slots] <- Map(`+`, values[slots], steps)
    evaluate(values)
  }
  probes <- vector("list", length(values))
  probe <- function(slot) {
    if (is.null(probes[[slot]])) {
      probes[[slot]] <<- choose_step(function(step) moved(slot, step), centre, values[[slot]])
    }
    probes[[slot]]
  }
  function(slots) {
    if (!length(slots) || !any(is.finite(centre))) {
      return(centre)
    }
    a <- probe(slots[1L])
    if (length(slots) == 1L) {
      return(first_difference(a, centre))
    }
    bend <- function(p) p$above - 2 * centre + p$below
    if (slots[1L] == slots[2L]) {
      return(bend(a) / a$step^2)
    }
    b <- probe(slots[2L])
    steps <- c(a$step, b$step)
    both <- list(above = moved(slots, steps), below = moved(slots, -steps))
    (bend(both) - bend(a) - bend(b)) / (2 * a$step * b$step)
  }
}

# One-sided at the edge of the function's domain.
first_difference <- function(probe, centre) {
  slope <- (probe$above - probe$below) / (2 * probe$step)
  edge <- which(!is.finite(slope))
  one_side <- ifelse(is.finite(probe$above), probe$above - centre, centre - probe$below)
  replace(slope, edge, one_side[edge] / probe$step)
}

# A step that moves the function by about 3e-5 of its range, whatever the parameter's units or
# offset: well above an ODE solver's noise, with a truncation error near 1e-10. A power of two, so
# that adding it is exact.
choose_step <- function(moved, centre, value) {
  finite <- centre[is.finite(centre)]
  spread <- diff(range(finite))
  requested <- max(3e-5 * if (spread > 0) spread else abs(finite[1L]), 1e-9 * max(abs(finite)))
  size <- max(abs(value))
  step <- 3e-5 * if (size > 0) size else 1
  for (attempt in 1:5) {
    step <- 2^round(log2(step))
    probe <- list(step = step, above = moved(step), below = moved(-step))
    changes <- abs(c(probe$above, probe$below) - centre)
    change <- max(0, changes[is.finite(changes)])
    ratio <- if (requested > 0) requested / change else 1
    if (ratio > 0.05 && ratio < 300) break
    # A parameter with little effect must not be stepped far; one near zero has no size to go by.
    largest <- if (change > 1e-11 * max(abs(finite))) 1e-3 * size else max(1e-3 * size, 1e-4)
    following <- max(
      min(step * min(ratio, 1e6), max(step, largest)), 8 * .Machine$double.eps * size
    )
    if (abs(log2(following / step)) < 1) break
    step <- following
  }
  probe
}
