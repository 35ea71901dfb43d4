# Inlines a function whose body is plain arithmetic, so that it gets exact derivatives and runs on
# the vector kernels. See model-translate.R for `context` and `state`.

max_inlined_depth <- 20L

give_up_inlining <- function() abort("not_inlinable", "The function is not plain arithmetic.")

# The code for a call, or NULL with `state` as it was.
try_inline <- function(definition, expression, context, state) {
  if (!is.function(definition) || is.primitive(definition)) {
    return(NULL)
  }
  expression <- match_arguments(definition, expression)
  before <- as.list(state)
  tryCatch(inline(definition, expression, context, state), thetahat_error = function(e) {
    if (inherits(e, "thetahat_too_large")) stop(e)
    list2env(before, state)
    NULL
  })
}

inline <- function(definition, expression, context, state) {
  if (!is.function(definition) || is.primitive(definition) || state$depth >= max_inlined_depth) {
    give_up_inlining()
  }
  state$inlined <- (state$inlined %||% 0L) + 1L
  if (state$inlined > formula_limits[["size"]]) give_up_inlining()
  if (nzchar(cpp_passed_limit(body(definition), formula_limits[["size"]], 50L))) give_up_inlining()
  supplied <- as.list(match_arguments(definition, expression))[-1L]
  defaults <- as.list(formals(definition))
  if (!all(names(supplied) %in% setdiff(names(defaults), "..."))) give_up_inlining()
  defaults <- defaults[!names(defaults) %in% names(supplied)]

  # `unset` arguments must not be mistaken for variables of the function's environment.
  inner <- list(
    code = list(), data = list(), env = environment(definition), unset = names(defaults)
  )
  for (name in names(supplied)) inner <- define(inner, name, supplied[[name]], context, state)
  for (name in names(defaults)) {
    if (identical(defaults[[name]], quote(expr = ))) next # nolint: spaces_inside_linter.
    inner <- define(inner, name, defaults[[name]], inner, state)
  }
  state$depth <- state$depth + 1L
  code <- inline_statements(list(body(definition)), inner, state, TRUE)
  state$depth <- state$depth - 1L
  code
}

# `{` or `if` in the middle of an expression. Outside a function, R is left to evaluate it.
inline_block <- function(expression, context, state) {
  if (!is.null(context$env)) inline_statements(list(expression), context, state, FALSE)
}

# The code for the value of `statements`. Only a function's `whole_body` may assign or return.
inline_statements <- function(statements, context, state, whole_body) {
  while (length(statements)) {
    statement <- statements[[1L]]
    statements <- statements[-1L]
    name <- call_name(statement)
    if (name == "{") {
      statements <- c(as.list(statement)[-1L], statements)
    } else if (name == "if") {
      branches <- list(list(statement[[3L]]), as.list(statement)[-(1:3)])
      test <- translate(statement[[2L]], context, state)
      if (is.language(test)) {
        state$inlined <- state$inlined + 100L # Each such `if` may double the work.
        if (state$inlined > formula_limits[["size"]]) give_up_inlining()
        codes <- lapply(branches, function(branch) {
          inline_statements(c(branch, statements), context, state, whole_body)
        })
        return(as.call(c(quote(ifelse), test, codes)))
      }
      if (is.na(test)) give_up_inlining()
      statements <- c(branches[[if (test != 0) 1L else 2L]], statements)
    } else if (name %in% c("<-", "=") && whole_body && is.symbol(statement[[2L]])) {
      context <- define(context, as.character(statement[[2L]]), statement[[3L]], context, state)
      if (!length(statements)) statements <- list(statement[[2L]])
    } else if (name == "return" && whole_body && length(statement) == 2L) {
      return(translate(statement[[2L]], context, state))
    } else if (length(statements) || name %in% c("<-", "=", "<<-", "return")) {
      give_up_inlining()
    } else {
      return(translate(statement, context, state))
    }
  }
  give_up_inlining()
}

# Functions that look at their caller, and so would mean something else outside it.
reflective_functions <- c(
  "missing", "nargs", "sys.call", "sys.function", "match.call", "match.arg", "environment",
  "parent.frame", "substitute", "eval", "get", "exists", "UseMethod", "standardGeneric", "Recall",
  "function", "with", "$", "<-", "=", "<<-", "for", "while", "repeat", "return"
)

# The values that a data expression inside a function takes from that function's environment.
free_values <- function(expression, context, state) {
  for (name in called_functions(expression)) {
    inside <- get0(name, context$env, mode = "function")
    same <- identical(inside, get0(name, state$scope$env, mode = "function"))
    if (!same || name %in% c(reflective_functions, names(context$data))) give_up_inlining()
  }
  free <- setdiff(all.vars(expression), names(context$data))
  values <- mget(free, context$env, inherits = TRUE, ifnotfound = list(NULL))
  is_plain <- vapply(values, function(value) is.atomic(value) && !is.null(value), NA)
  if (!all(is_plain) || any(free %in% context$unset)) give_up_inlining()
  values
}
