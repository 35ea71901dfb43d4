# Further expressions of a model's coefficients: derived quantities, constraints and priors.

# The model of a fit that has only coefficients, as a linear one does.
coefficient_model <- function(names) {
  slots <- lapply(seq_along(names), function(k) coefficient_slot(names[k], k))
  code <- setNames(lapply(seq_along(names), code_symbol, kind = "p"), names)
  list(parameters = names, names = names, owner = names, slots = slots, context = list(code = code))
}

coefficient_slot <- function(name, position) {
  list(name = name, parameter = name, kind = "scalar", offset = position - 1L, size = 1L)
}

# Binds named `expressions` as the one part of a model. They may use its parameters, its `where`,
# single coefficients (`top[treated]`, or any name in backticks), columns of `newdata`, and
# constants and functions of `env`. `scope` is the model's own, or NULL if it has none. Expressions
# that need no data are bound to one row. See bind_model_rows() for the result, whose `model` is the
# extended one.
bind_expressions <- function(model, scope, expressions, env, newdata = NULL) {
  known <- c(vapply(model$slots, `[[`, "", "name"), model$names)
  expressions <- lapply(expressions, function(e) {
    name_indexed(unquote_levels(read_source(e), known), known)
  })
  used <- expression_variables(as.expression(expressions))
  for (name in setdiff(intersect(used, model$names), names(model$context$code))) {
    model$slots <- c(model$slots, list(coefficient_slot(name, match(name, model$names))))
    model$context$code[[name]] <- code_symbol("p", length(model$slots))
  }
  meaningful <- c(names(model$context$code), names(model$context$data))
  data <- as_columns(newdata, "newdata")
  check_derived_names(setdiff(used, c(meaningful, names(data))), model, scope, env)

  constants <- slim_environment(
    setdiff(used, c(meaningful, names(data))), called_functions(as.expression(expressions)), env
  )
  own <- list(data = data, n = attr(data, "n", TRUE) %||% max(1L, lengths(data)), env = constants)
  own$columns <- setdiff(intersect(used, names(data)), meaningful)
  kept <- as.list(scope$env %||% emptyenv(), all.names = TRUE)
  list2env(kept[!names(kept) %in% names(own$env)], own$env)
  own$data[setdiff(model$columns, names(own$data))] <- list(logical(own$n))
  state <- new_translation(own, model)
  codes <- lapply(expressions, translate, model$context, state)
  model <- finish_translation(model, state, if (length(scope$data)) scope)
  model$terms <- lapply(model$terms, forget_value)

  needed <- needed_columns(model, code_needs(model, codes))
  needed <- intersect(needed, c(model$columns, own$columns))
  if (is.null(newdata) && length(needed)) abort_needs_newdata(needed)
  own$columns <- needed
  own$data[intersect(needed, scope$columns)] <- scope$data[intersect(needed, scope$columns)]
  bound <- bind_model_rows(model, own, codes, newdata %||% list2DF(nrow = 1L))
  bound$model <- model
  bound
}

# `top["treated"]` is the coefficient `top[treated]`.
unquote_levels <- function(expression, known) {
  if (!is.call(expression) || !"[" %in% all.names(expression)) {
    return(expression)
  }
  if (is_index_call(expression) && is.character(expression[[3L]])) {
    name <- paste0(as.character(expression[[2L]]), "[", expression[[3L]], "]")
    if (name %in% known) {
      return(as.name(name))
    }
  }
  for (i in seq_along(expression)) {
    if (is.call(expression[[i]])) expression[[i]] <- unquote_levels(expression[[i]], known)
  }
  expression
}

check_derived_names <- function(names, model, scope, env) {
  columns <- intersect(names, scope$columns)
  if (length(columns)) abort_needs_newdata(columns)
  unknown <- names[vapply(names, function(name) {
    name != "pi" &&
      (name %in% model$parameters || is.null(workspace_value(name, env) %||% scope$env[[name]]))
  }, NA)]
  if (length(unknown)) {
    abort(
      "unknown_parameter",
      paste0("The fit has no coefficient ", backticked(unknown, last = "or"), "."),
      suggest_name(unknown[1L], model$names) %||%
        paste0("It has ", backticked(model$names, 12L), ".")
    )
  }
}

abort_needs_newdata <- function(columns) {
  abort("missing_column", paste0(
    "The expression depends on ", backticked(columns), ": give the values in `newdata`."
  ))
}
