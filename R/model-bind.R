# Joins an arithmetic model to rows. One step serves fitting, prediction and chunks.

# The values that some of a model's terms take on the rows of `scope`, with NULL for the others.
term_values <- function(model, scope, requested = seq_along(model$terms)) {
  columns <- vector("list", length(model$terms))
  columns[requested] <- found <- cpp_term_columns(model$terms[requested], scope, TRUE)
  for (k in requested[!lengths(found, FALSE)]) {
    term <- model$terms[[k]]
    value <- if (term$portable && !is.null(term$value)) term$value else term_value(term, scope)
    is_ready <- is.double(value) && is.null(attributes(value)) && length(value) == scope$n
    columns[[k]] <- if (is_ready) value else as_numbers(value, term$label, scope$n)
  }
  list(columns = columns)
}

# The values that `needs`, from code_needs(), asks for.
needed_values <- function(model, scope, needs) {
  values <- term_values(model, scope, needs$terms)
  values$slots <- vector("list", length(model$slots))
  for (k in needs$slots) {
    slot <- model$slots[[k]]
    if (slot$kind != "scalar") values$slots[[k]] <- list(values = slot_values_on(slot, scope))
  }
  values
}

# The same as a named list for select_rows(). A term computed inside an expression may be infinite,
# as log(dose) is at dose 0, since the model may still be finite; those in `finite` may not.
values_by_label <- function(
  model, scope, values, needs, finite = integer(), unbounded = integer()
) {
  found <- values$columns[needs$terms]
  labels <- character(length(found))
  for (i in seq_along(found)) {
    k <- needs$terms[i]
    term <- model$terms[[k]]
    labels[i] <- term$label
    if (any(k == unbounded) || (is.call(term$expression) && !k %in% finite)) {
      infinite <- is.infinite(found[[i]])
      if (any(infinite)) found[[i]][infinite] <- 0
    }
  }
  names(found) <- labels
  for (slot in values$slots[needs$slots]) {
    found <- c(found, slot$values)
  }
  if (length(needs$columns)) {
    found <- c(found, lapply(scope$data[needs$columns], by_value))
  }
  found
}

term_numbers <- function(codes) if (length(codes)) as.integer(substr(as.character(codes), 3L, 20L))

# A value for each row for each of a part's `weights`, `sd` and `counts`. Those that use `.fitted`
# are 1 until there are `fitted` values.
noise_values <- function(noise, scope, fitted = NULL) {
  for (name in names(noise)) {
    waiting <- is.null(fitted) && uses_fitted(noise[[name]])
    noise[[name]] <- if (waiting) {
      rep.int(1, scope$n)
    } else {
      row_values(noise[[name]], name, scope, fitted)
    }
  }
  noise
}

# The usable rows of each part: see select_rows(). `values` is from needed_values().
select_part_rows <- function(model, scope, values, subset, na.action) {
  lapply(model$parts, function(part) {
    is_alone <- length(model$parts) == 1L && !length(model$externals) && !length(model$where)
    found <- values_by_label(
      model, scope, values, if (is_alone) all_needs(model) else code_needs(model, part$expressions),
      term_numbers(part$expressions[part$data]), term_numbers(part$expressions[part$unbounded])
    )
    select_rows(found, scope$n, subset, na.action, noise_values(part$noise, scope))
  })
}

all_needs <- function(model) list(terms = seq_along(model$terms), slots = seq_along(model$slots))

model_values <- function(model, scope) needed_values(model, scope, all_needs(model))

# What ModelFromR reads in C++. `rows` has an element with an `index` for each part, and `fitted`
# one with the values of `.fitted` on all rows of the scope.
bind_model <- function(model, scope, rows, fitted = NULL, values = model_values(model, scope)) {
  bound <- list(
    n = scope$n, dimension = length(model$names), slots = model$slots, columns = values$columns,
    shared = model$shared, externals = model$external_needs
  )
  for (k in seq_along(model$slots)) {
    if (is.null(values$slots[[k]])) next
    given <- values$slots[[k]]$values
    bound$slots[[k]] <- bind_slot(model$slots[[k]], scope, slot_rows(model, k, rows), given)
  }
  parts <- vector("list", length(model$parts))
  for (k in seq_along(parts)) {
    part <- model$parts[[k]]
    parts[[k]] <- list(expressions = part$expressions, index = rows[[k]]$index)
    noise <- if (length(part$noise)) noise_values(part$noise, scope, fitted[[k]])
    for (name in names(noise)) {
      bound$columns <- c(bound$columns, noise[name])
      code <- parts[[k]]$expressions[[name]] <- code_symbol("c", length(bound$columns))
      if (name == "sd") parts[[k]]$expressions$scale <- call("/", 1, code)
      if (name == "weights") parts[[k]]$expressions$scale <- call("sqrt", code)
    }
    if (length(model$externals)) {
      parts[[k]]$callback <- external_callback(model, scope, bound, rows[[k]]$index)
    }
  }
  bound$parts <- parts
  bound
}

# Binds some `expressions` (named code) of a model to new data, or to all the rows of its own
# `scope` where `newdata` is NULL. Rows with missing values are left out of the one part's `index`.
# The result also holds the `scope` that it used. `new` is `newdata` as read by new_scope(),
# and `needed` the columns that it must have.
bind_model_rows <- function(model, scope, expressions, newdata = NULL, new = NULL,
                            needed = needed_columns(model, needs)) {
  needs <- code_needs(model, expressions)
  fitted <- scope
  if (is.null(newdata) && is.null(new)) {
    scope <- check_scope(scope)
  } else {
    if (is.null(new) || !all(needed %in% names(new$data))) {
      new <- new_scope(scope, newdata %||% as_frame(new$data, new$n), needed)
    }
    scope <- new
  }
  values <- needed_values(model, scope, needs)
  index <- NULL
  if (anyNA(values, TRUE) || length(needs$columns)) {
    found <- values_by_label(model, scope, values, needs)
    found <- found[vapply(found, function(value) is.atomic(value) && anyNA(value), NA)]
    if (length(found)) index <- which(do.call(complete.cases, unname(found)))
  }
  if (length(model$externals) && !is.null(scope$new)) {
    check_cross_row_inputs(model, expressions, fitted, scope, index)
  }
  model$parts <- list(list(expressions = expressions))
  bound <- bind_model(model, scope, list(list(index = index)), values = values)
  bound$scope <- scope
  bound
}

# A list of results for the complete rows of a new `scope`, with NA for its others.
spread_each <- function(results, index, scope) {
  if (is.null(scope) || is.null(index)) results else lapply(results, spread_rows, index, scope$n)
}

# The columns of the data behind `needs`, from code_needs().
needed_columns <- function(model, needs) {
  terms <- model$terms[needs$terms]
  inputs <- NULL
  for (slot in model$slots[needs$slots]) {
    if (slot$kind == "indexed") terms <- c(terms, list(slot$index))
    if (slot$kind == "linear") inputs <- c(inputs, slot$design$inputs, slot$design$offsets)
  }
  for (name in needs$columns) terms <- c(terms, list(list(expression = as.name(name))))
  cpp_term_variables(c(terms, inputs))
}

# The expression `name` of a part on that part's rows: its `value`, and if asked its `gradient` in
# the coefficients (a row for each row) and its `variance` under their `covariance`.
evaluate_model <- function(bound, theta, name, part = 1L, gradient = FALSE, covariance = NULL,
                           control = NULL) {
  cpp_evaluate_rows(bound, part, name, theta, gradient, covariance, thread_count(control))
}
