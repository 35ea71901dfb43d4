# The value of one expression of the data.

time_classes <- c("Date", "POSIXt", "difftime")

# Dates, times, integer64 and labelled codes as plain values. Anything else is returned as it is.
by_value <- function(value) {
  if (!is.object(value)) {
    return(value)
  }
  if (inherits(value, "integer64")) {
    return(cpp_integer64_values(value))
  }
  if (inherits(value, "haven_labelled")) {
    return(as.vector(clear_user_missing(value)))
  }
  if (inherits(value, time_classes)) as.double(value) else value
}

without_integers <- function(value) {
  if (is.integer(value) && !is.object(value)) storage.mode(value) <- "double"
  value
}

# Stand-ins for base functions: integers cannot overflow, and dates and times can be multiplied.
data_functions <- local({
  additive <- function(operator) {
    function(e1, e2) if (missing(e2)) operator(e1) else operator(without_integers(e1), e2)
  }
  multiplicative <- function(operator) {
    function(e1, e2) {
      if (is.double(e1) && !is.object(e1) && !is.object(e2)) {
        return(operator(e1, e2))
      }
      if (inherits(e1, "difftime") && inherits(e2, "difftime")) units(e2) <- units(e1)
      operator(without_integers(by_value(e1)), by_value(e2))
    }
  }
  mathematical <- function(f) function(x, ...) f(by_value(x), ...)
  from_base <- function(names, wrap) lapply(mget(names, baseenv()), wrap)
  c(
    from_base(c("+", "-"), additive), from_base(c("*", "/", "^", "%%", "%/%"), multiplicative),
    from_base(c("log", "log2", "log10", "log1p", "sqrt", "exp", "sin", "cos"), mathematical),
    list(
      poly = function(...) quick_poly(...), factor = quick_factor,
      .known_levels = function(x, levels, label) {
        new <- setdiff(as.character(unique(x)), c(levels, NA))
        if (length(new)) abort_new_level(label, new, levels) else x
      }
    )
  )
})

expression_label <- function(expression) {
  if (is.symbol(expression)) {
    return(as.character(expression))
  }
  paste(deparse(expression, 500L, backtick = TRUE, control = NULL), collapse = " ")
}

# The value of `expression`, with dates, times and integer64 as numbers. A plain column is not
# copied. Rows in which a transformation made NaN are listed in the attribute "undefined", for
# select_rows() to refuse if they are used. The length is not checked.
evaluate_data <- function(expression, scope, label = expression_label(expression)) {
  if (is.symbol(expression)) {
    value <- scope$data[[as.character(expression)]]
    if (!is.null(value)) {
      return(if (is.object(value)) by_value(value) else value)
    }
  }
  finish_value(evaluate_call(expression, scope, label), expression, scope)
}

finish_value <- function(value, expression, scope) {
  value <- by_value(value)
  if (is.double(value) && anyNA(unclass(value)) && NROW(value) == scope$n) {
    undefined <- unique((which(is.nan(value)) - 1L) %% scope$n + 1L)
    for (column in used_columns(expression, scope)) {
      undefined <- undefined[complete.cases(by_value(take_rows(column, undefined)))]
    }
    if (length(undefined)) attr(value, "undefined") <- undefined
  }
  value
}

used_columns <- function(expression, scope) {
  used <- expression_variables(expression)
  scope$data[match(used, names(scope$data), 0L)]
}

# Evaluates with classes kept, so that the result can stand in a larger expression.
evaluate_call <- function(expression, scope, label) {
  columns <- used_columns(expression, scope)
  if (!is.null(attr(scope$data, "saved"))) {
    check_saved_columns(setdiff(expression_variables(expression), names(columns)), scope$data)
  }
  check_factors(columns)
  check_basis_size(expression, scope, label)
  is_integer64 <- vapply(columns, inherits, NA, "integer64")
  code <- if (any(is_integer64)) {
    inline_identifiers(expression, columns[is_integer64])
  } else {
    expression
  }
  columns[is_integer64] <- lapply(columns[is_integer64], by_value)
  stand_ins <- data_functions[match(all.names(expression), names(data_functions), 0L)]
  own <- names(scope$env)
  if (length(own)) {
    if (identical(scope$env$poly, stats::poly)) own <- own[own != "poly"]
    stand_ins <- stand_ins[!names(stand_ins) %in% own]
  }
  warnings <- list()
  run <- function(columns) {
    warnings <<- list()
    withCallingHandlers(
      eval(code, c(columns, stand_ins), scope$env),
      warning = function(w) {
        warnings[[length(warnings) + 1L]] <<- w
        invokeRestart("muffleWarning")
      },
      error = function(e) abort_evaluation(e, expression, scope, label)
    )
  }
  value <- run(columns)
  if (is.function(value)) abort_missing_column(label, names(scope$data))
  if (is.object(value)) check_factors(`names<-`(list(value), label))
  if (length(warnings)) {
    # An integer may have overflowed inside one of the user's functions.
    if (any(vapply(columns, is.integer, NA))) value <- run(lapply(columns, without_integers))
    if (any(vapply(columns, is.factor, NA)) && length(warnings) && all(is.na(value))) {
      abort_evaluation(warnings[[1L]], expression, scope, label)
    }
    if (!is.double(value) || !any(is.nan(value))) for (w in warnings) warning(w)
  }
  value
}

abort_evaluation <- function(condition, expression, scope, label) {
  if (inherits(condition, "thetahat_error") || is_timeout(condition)) stop(condition)
  others <- setdiff(expression_variables(expression), names(scope$data))
  check_saved_columns(others, scope$data)
  absent <- others[vapply(others, function(name) {
    value <- get0(name, scope$env)
    is.null(value) || (is.function(value) && isNamespace(environment(value) %||% .BaseNamespaceEnv))
  }, NA)]
  if (length(absent)) abort_missing_column(absent, names(scope$data))
  columns <- used_columns(expression, scope)
  unknown <- !vapply(called_functions(expression), exists, NA, scope$env, mode = "function")
  for (name in if (!any(unknown)) names(columns)) {
    if (is_text(columns[[name]]) && holds_numbers(unique(as.character(columns[[name]])))) {
      abort_text_numbers(name, columns[[name]])
    }
  }
  abort("bad_term", paste0("Cannot compute ", backticked(label), "."), conditionMessage(condition))
}

# A plain double vector with a value for each row, from a result of evaluate_data().
as_numbers <- function(value, label, n) {
  if (!is.double(value)) check_numbers(value, label)
  if (length(value) != n && length(value) != 1L) abort_length(label, as.vector(value), n)
  if (length(value) != n) value <- rep_len(value, n)
  if (is.double(value) && is.null(attributes(value))) {
    return(value)
  }
  undefined <- attr(value, "undefined")
  value <- as.double(value)
  if (!is.null(undefined)) attr(value, "undefined") <- undefined
  value
}

check_numbers <- function(value, label) {
  if (is_text(value) && holds_numbers(unique(as.character(value)))) abort_text_numbers(label, value)
  if (is.factor(value) || !(is.double(value) || is.integer(value) || is.logical(value))) {
    found <- if (is.character(value)) "text" else paste("a", setdiff(class(value), "AsIs")[1L])
    abort("wrong_type", paste0(backticked(label), " must hold numbers, but is ", found, "."))
  }
}
