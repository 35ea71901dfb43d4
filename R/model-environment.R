# What a model keeps of its formula's environment, so that a saved fit is small and complete, and
# later changes to the workspace do not reach it.

# Like all.vars(), but without the `x` of `d$x` or the arguments of an inline function.
expression_variables <- function(expression) cpp_expression_names(expression, FALSE)

# The names of the functions that are called, arithmetic apart.
called_functions <- function(expression) cpp_expression_names(expression, TRUE)

# The name of the function that is called, or "" where it is not a plain name.
call_name <- function(expression) {
  if (is.call(expression) && is.symbol(expression[[1L]])) as.character(expression[[1L]]) else ""
}

# Fills `kept` with those `variables` and `functions` of `env` that exist. `code` holds the
# expressions that use them. The user's own functions are slimmed in turn; `done` holds those
# already met, which ends recursion.
slim_environment <- function(variables, functions, env, code = NULL, done = new.env(),
                             kept = new.env(parent = topenv(env), size = 5L)) {
  env <- env %||% globalenv()
  for (name in functions) {
    value <- get0(name, env, mode = "function")
    if (is.null(value) && name == "fourier") value <- fourier
    if (!is.null(value) && !identical(value, baseenv()[[name]])) {
      keep_value(name, value, code, done, kept)
    }
  }
  for (name in variables) {
    value <- catch_error(get0(name, env)) # An argument may be missing.
    if (!is.null(value)) keep_value(name, value, code, done, kept)
  }
  kept
}

# Where the slim value may not serve as the original does, it takes over only after a reload.
keep_value <- function(name, value, code, done, kept) {
  fields <- if (is.list(value) || is.environment(value)) find_used_fields(as.name(name), code)
  if (!is.null(fields)) {
    bind_transient(name, value, select_fields(value, fields, done), kept)
  } else if (is_reflective(value)) {
    bind_transient(name, value, slim_function(value, done), kept)
  } else {
    if (exists(name, kept, inherits = FALSE)) rm(list = name, envir = kept)
    kept[[name]] <- slim_value(value, done)
  }
}

slim_value <- function(value, done) {
  if (is.function(value)) {
    return(slim_function(value, done))
  }
  if (is.list(value) && !is.object(value)) {
    for (k in which(vapply(value, is.recursive, NA))) value[[k]] <- slim_value(value[[k]], done)
  }
  value
}

# The names and numbers by which `code` takes elements of `symbol`, as in `d$x`, `d[["x"]]` and
# `d[rows, 2]`: a list, or NULL if it uses `symbol` in any other way.
find_used_fields <- function(symbol, code) {
  fields <- list()
  visit <- function(part) {
    if (!is.call(part) && !is.expression(part)) {
      return(!identical(part, symbol))
    }
    name <- call_name(part)
    is_selection <- length(part) == switch(name, "$" = , "[[" = 3L, "[" = 4L, -1L) &&
      identical(part[[2L]], symbol)
    if (!is_selection) {
      return(all(vapply(as.list(part), visit, NA)))
    }
    field <- as.list(part)[length(part)]
    if (name == "$") field <- list(as.character(field[[1L]]))
    fields <<- c(fields, field)
    (is.character(field[[1L]]) || is.numeric(field[[1L]])) && (name != "[" || visit(part[[3L]]))
  }
  if (visit(code) && length(fields)) fields
}

# A list or data frame with only the `fields` of `value`. Where some go by number, the elements
# before them become NA.
select_fields <- function(value, fields, done) {
  is_name <- vapply(fields, is.character, NA)
  if (is.environment(value)) {
    return(slim_value(mget(intersect(unlist(fields), names(value)), value), done))
  }
  if (is.object(value) && !is.data.frame(value)) {
    return(value)
  }
  numbers <- as.integer(unlist(fields[!is_name]))
  used <- c(numbers, pmatch(unlist(fields[is_name]), names(value), 0L, duplicates.ok = TRUE))
  kept <- which(seq_along(value) %in% used | seq_along(value) < max(numbers, 0L))
  selected <- slim_value(.subset(value, kept), done)
  selected[!kept %in% used] <- list(rep.int(NA, if (is.data.frame(value)) nrow(value) else 1L))
  if (is.data.frame(value)) as_frame(selected, nrow(value)) else selected
}

get_function_code <- function(value) as.expression(c(body(value), as.list(formals(value))))

is_user_function <- function(value) {
  home <- if (is.function(value)) environment(value)
  !is.null(home) && !isNamespace(home) && !(is.object(value) && isNamespace(topenv(home)))
}

# Whether a function may use or change variables that its code does not name.
is_reflective <- function(value) {
  lookups <- c("get", "get0", "mget", "do.call", "match.fun", "eval", "<<-")
  is_user_function(value) &&
    (is.object(value) || any(all.names(get_function_code(value)) %in% lookups))
}

slim_function <- function(value, done = new.env()) {
  if (!is_user_function(value)) {
    return(value)
  }
  for (pair in done$pairs) {
    if (identical(pair$original, value)) {
      return(pair$slim)
    }
  }
  home <- environment(value)
  code <- get_function_code(value)
  slim <- if (is.null(attr(value, "srcref"))) value else utils::removeSource(value)
  environment(slim) <- new.env(parent = topenv(home))
  done$pairs <- c(done$pairs, list(list(original = value, slim = slim)))
  free <- unlist(lapply(code, find_free_variables, c(names(formals(value)), "")))
  if (is_reflective(value)) free <- c(free, find_strings(code))
  slim_environment(unique(free), called_functions(code), home, code, done, environment(slim))
  slim
}

# The variables that `code` may read before it assigns them, apart from those that are `bound`.
find_free_variables <- function(code, bound) {
  is_assignment <- function(part) call_name(part) %in% c("<-", "=") && is.symbol(part[[2L]])
  name <- call_name(code)
  if (is_assignment(code)) {
    return(find_free_variables(code[[3L]], bound))
  }
  if (!name %in% c("{", "if", "for", "while", "repeat")) {
    return(setdiff(expression_variables(code), bound))
  }
  if (name == "for") {
    inner <- c(bound, as.character(code[[2L]]))
    return(c(find_free_variables(code[[3L]], bound), find_free_variables(code[[4L]], inner)))
  }
  free <- character()
  for (part in as.list(code)[-1L]) {
    free <- c(free, find_free_variables(part, bound))
    if (name == "{" && is_assignment(part)) bound <- c(bound, as.character(part[[2L]]))
  }
  free
}

# The non-empty string constants in `code`, which may be a list of expressions.
find_strings <- function(code) {
  if (is.character(code)) {
    return(code[nzchar(code) & !is.na(code)])
  }
  if (is.call(code) || is.expression(code) || is.list(code)) {
    unlist(lapply(as.list(code), find_strings), use.names = FALSE)
  }
}

# A source reference holds the text of the whole script that `code` was read from.
remove_source <- function(code) {
  if (!is.call(code) || !any(match(c("function", "{"), all.names(code), 0L))) {
    return(code)
  }
  for (name in c("srcref", "srcfile", "wholeSrcref")) attr(code, name) <- NULL
  if (call_name(code) == "function" && length(code) == 4L) code[4L] <- list(NULL)
  for (i in seq_along(code)) if (is.call(code[[i]])) code[[i]] <- remove_source(code[[i]])
  code
}

# `formula` with an environment that holds only what it uses besides `columns`.
slim_formula <- function(formula, columns) {
  used <- expression_variables(formula)
  formula <- remove_source(formula)
  environment(formula) <- slim_environment(
    used[!used %in% columns], called_functions(formula), environment(formula), formula
  )
  formula
}
