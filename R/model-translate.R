# Translates a user's expression to the engine's code: calls of the functions in
# src/expr/function_table.cpp with positional arguments, on numbers and these symbols:
#
#   .c1, .c2, ...  columns, which R computes from the data
#   .p1, .p2, ...  slots, the values that the parameters give each row
#   .s1, .s2, ...  shared code, from `where` or from a function's local variables
#   .e1, .e2, ...  externals, functions of parameters that only R can evaluate
#
# `state` is an environment with the `scope`, and the lists `terms`, `shared` and `externals` that
# those symbols number. `context` says what names mean: `code` for those that depend on parameters,
# `data` for those that stand for expressions of the data, and, inside a function, its `env`.

new_translation <- function(scope, model = NULL) {
  state <- new.env(FALSE, emptyenv())
  state$scope <- scope
  state$terms <- model$term_sources
  state$shared <- model$shared
  state$externals <- model$externals
  state$depth <- 0L
  state
}

new_code_symbol <- function(kind, number) as.name(paste0(".", kind, number))

first_symbols <- sapply(c("c", "p", "s", "e"), simplify = FALSE, function(kind) {
  lapply(1:32, new_code_symbol, kind = kind)
})

code_symbol <- function(kind, number) {
  if (number <= 32L) first_symbols[[kind]][[number]] else new_code_symbol(kind, number)
}

# The numbers of arguments that each of the engine's functions takes.
engine_functions <- function() {
  if (is.null(machine$functions)) {
    table <- cpp_function_table()
    machine$functions <- split(table$arity, table$name)
  }
  machine$functions
}

operators <- c("+", "-", "*", "/", "^", "(")

# The engine does these on plain numeric columns too, which saves a vector and lets log(0) cancel.
# R has no function for the distributions at the end.
data_operations <- c(
  operators, "exp", "log", "log2", "log10", "sqrt", "abs", "sin", "cos",
  outer(c("d", "p", "q"), c("bern", "student", "laplace", "gumbel", "llogis"), paste0)
)

# translate() for a whole formula. Most are the engine's own functions of parameters and plain
# columns, and need only renaming.
translate_formula <- function(expression, context, state) {
  scope <- state$scope
  code <- context$code
  terms <- state$terms
  if (!length(context$data) && !length(scope$env)) {
    for (name in all.vars(expression)) {
      column <- scope$data[[name]]
      if (is.null(code[[name]]) && is.numeric(column) && !is.object(column)) {
        code[[name]] <- add_term(as.name(name), state)
      }
    }
    renamed <- cpp_rename_code(expression, code)
    if (!is.null(renamed)) {
      return(renamed)
    }
    state$terms <- terms
  }
  translate(expression, context, state)
}

translate <- function(expression, context, state) {
  if (is.symbol(expression)) {
    return(context$code[[as.character(expression)]] %||% translate_data(expression, context, state))
  }
  if (!is.call(expression)) {
    return(translate_data(expression, context, state))
  }
  name <- function_name(expression)
  if (!name %in% operators && !is_original(name, expression, context, state)) name <- ""
  variables <- expression_variables(expression)
  if (!any(variables %in% names(context$code))) {
    if (!nzchar(name) || !suits_engine(expression, variables, context, state)) {
      return(translate_data(expression, context, state))
    }
  }
  arity <- length(expression) - 1L
  if (!nzchar(name) || !is.null(names(expression)) || !arity %in% engine_functions()[[name]]) {
    return(translate_other(expression, name, context, state))
  }
  expression[[1L]] <- as.name(name)
  for (i in seq_len(arity) + 1L) expression[[i]] <- translate(expression[[i]], context, state)
  expression
}

# The name of a function, called plainly or from base or stats; else "".
function_name <- function(expression) {
  head <- expression[[1L]]
  if (is.symbol(head)) {
    return(as.character(head))
  }
  is_qualified <- call_name(head) == "::" && as.character(head[[2L]]) %in% c("base", "stats")
  if (is_qualified) as.character(head[[3L]]) else ""
}

# Whether `name` means what the engine takes it to mean, rather than a function of the user's own.
is_original <- function(name, expression, context, state) {
  if (!nzchar(name) || !is.symbol(expression[[1L]])) {
    return(nzchar(name))
  }
  found <- get0(name, context$env %||% state$scope$env, mode = "function")
  is.null(found) || is.primitive(found) || identical(found, get0(name, topenv(), mode = "function"))
}

# Whether the engine, rather than R, should compute an expression that is free of parameters.
suits_engine <- function(expression, variables, context, state) {
  called <- all.names(expression)
  called <- called[!called %in% variables]
  if (all(called %in% data_operations)) {
    return(are_plain_numbers(variables, context, state))
  }
  any(startsWith(called, ".") & called %in% names(engine_functions()))
}

are_plain_numbers <- function(variables, context, state) {
  for (name in variables) {
    if (!is.null(context$data[[name]])) {
      inner <- expression_variables(context$data[[name]])
      if (!are_plain_numbers(inner, NULL, state)) {
        return(FALSE)
      }
    } else if (is.null(context$env) && is.object(state$scope$data[[name]])) {
      return(FALSE)
    }
  }
  TRUE
}

# An expression free of parameters becomes a number or a column.
translate_data <- function(expression, context, state) {
  if (is.double(expression) && length(expression) == 1L) {
    return(expression)
  }
  scope <- state$scope
  resolved <- resolve_data(expression, context, state)
  if (is.symbol(expression) && is.call(resolved)) {
    return(translate(resolved, NULL, state))
  }
  if (is.symbol(resolved) && !is.null(scope$data[[as.character(resolved)]])) {
    return(add_term(resolved, state))
  }
  if (!any(expression_variables(resolved) %in% names(scope$data))) {
    value <- constant_value(resolved, scope)
    if (length(value) == 1L) {
      return(as_numbers(value, expression_label(expression), 1L))
    }
  }
  add_term(resolved, state)
}

constant_value <- function(expression, scope) {
  if (is.call(expression)) {
    return(evaluate_data(expression, scope))
  }
  if (!is.symbol(expression)) {
    return(by_value(expression))
  }
  by_value(get0(as.character(expression), scope$env)) %||%
    abort_missing_column(as.character(expression), names(scope$data))
}

# The same expression in the formula's own names.
resolve_data <- function(expression, context, state) {
  values <- context$data
  if (!is.null(context$env)) values <- c(values, free_values(expression, context, state))
  if (length(values)) do.call(substitute, list(expression, values)) else expression
}

add_term <- function(expression, state) {
  for (k in seq_along(state$terms)) {
    if (identical(state$terms[[k]], expression)) {
      return(code_symbol("c", k))
    }
  }
  state$terms <- c(state$terms, list(expression))
  code_symbol("c", length(state$terms))
}

# Gives `name` the value of `expression`, which is read in the context `from`.
define <- function(context, name, expression, from, state) {
  if (!any(expression_variables(expression) %in% names(from$code))) {
    context$data[name] <- list(resolve_data(expression, from, state))
    context$code[[name]] <- NULL
    return(context)
  }
  context$code[[name]] <- share(translate(expression, from, state), state)
  context$data[[name]] <- NULL
  context
}

share <- function(code, state) {
  if (!is.call(code)) {
    return(code)
  }
  state$shared <- c(state$shared, list(code))
  code_symbol("s", length(state$shared))
}

# A call that is not simply one of the engine's functions.
translate_other <- function(expression, name, context, state) {
  translator <- if (nzchar(name)) call_translators[[name]] %||% distribution_translator(name)
  code <- if (!is.null(translator)) translator(expression, context, state)
  if (!is.null(code)) {
    return(code)
  }
  definition <- if (nzchar(name)) function_templates[[name]]
  if (is.null(definition) && name %in% names(engine_functions())) {
    formal <- args(get(name, baseenv()))
    if (!is.null(formal)) {
      expression <- unname(match_arguments(formal, expression))
      if ((length(expression) - 1L) %in% engine_functions()[[name]]) {
        return(translate(expression, context, state))
      }
    }
  }
  definition <- definition %||% find_called_function(expression, context, state)
  if (is.null(context$env)) {
    return(
      try_inline(definition, expression, context, state) %||%
        add_external(expression, context, state)
    )
  }
  inline(definition, expression, context, state)
}

match_arguments <- function(definition, expression) {
  withCallingHandlers(match.call(definition, expression, envir = emptyenv()), error = function(e) {
    abort("bad_term", paste0("Cannot compute `", deparse1(expression), "`."), conditionMessage(e))
  })
}

find_called_function <- function(expression, context, state) {
  env <- context$env %||% state$scope$env
  head <- expression[[1L]]
  if (!is.symbol(head)) {
    is_known <- !any(expression_variables(head) %in% c(names(context$code), names(context$data)))
    return(if (is_known) eval(head, env))
  }
  name <- as.character(head)
  if (!is.null(context$env) && name %in% c(names(context$code), names(context$data))) {
    return(NULL)
  }
  get0(name, env, mode = "function") %||% abort(
    "unknown_function", paste0("Cannot find the function ", backticked(name), "."),
    suggest_name(name, c(names(engine_functions()), names(function_templates))),
    if (name %in% c(names(context$code), names(state$scope$data))) "Is a `*` missing after it?"
  )
}

add_external <- function(expression, context, state) {
  state$externals <- c(state$externals, list(expression))
  code_symbol("e", length(state$externals))
}

# pmin() and pmax() of any number of arguments.
translate_extreme <- function(expression, context, state) {
  arguments <- as.list(expression)[-1L]
  if ("na.rm" %in% names(arguments)) {
    return(NULL)
  }
  codes <- lapply(unname(arguments), translate, context, state)
  Reduce(function(a, b) call(function_name(expression), a, b), codes)
}

# Functions of (expression, context, state) that give the code for a call, or NULL to decline.
call_translators <- list(
  pmin = translate_extreme,
  pmax = translate_extreme,
  "{" = function(...) inline_block(...),
  "if" = function(...) inline_block(...)
)
