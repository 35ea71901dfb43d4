# Terms such as `scale(x)` and `I(x - mean(x))` depend on the rows that they are computed from.
# Freezing writes what they learnt from those rows into the expression, so that it means the same
# on any others.

rowwise_functions <- c(
  "(", "I", "+", "-", "*", "/", "^", "%%", "%/%", "<", ">", "<=", ">=", "==", "!=", "!", "&", "|",
  "abs", "sign", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan",
  "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "floor", "ceiling", "round", "pmin",
  "pmax", "ifelse", "is.na", "as.numeric", "as.double", "as.integer", "offset", "cbind"
)

# These give one answer for all rows, even where it happens to have as many values as there are
# rows.
summary_functions <- c(
  "mean", "median", "min", "max", "sum", "sd", "var", "mad", "range", "quantile", "length",
  "unique", "levels"
)

# A frozen term is a list:
#   label       for messages
#   expression  with summaries of the data replaced by their values
#   learnt      whether anything was replaced, or the term is not portable
#   source      if learnt: what to probe to see whether other rows would have taught it the same, or
#               NULL where they surely would not
#   portable    FALSE if a row's value still depends on other rows or on chance, as in `rank(x)`
#   value       as from evaluate_data(). forget_value() drops it where it can be computed again
make_prediction_term <- function(expression, scope, label = expression_label(expression)) {
  column <- if (is.symbol(expression)) scope$data[[as.character(expression)]]
  if (!is.null(column) || is_plainly_rowwise(expression, scope)) {
    return(list(
      label = label, expression = expression, learnt = FALSE, portable = TRUE,
      value = if (is.null(column)) evaluate_data(expression, scope, label) else by_value(column)
    ))
  }
  known <- attr(scope$data, "saved")$terms[[label]]
  if (!is.null(known)) {
    known$value <- term_value(known, scope)
    return(known)
  }
  frozen <- freeze_call(expression, scope, label, top = TRUE)
  value <- frozen$value %||% evaluate_call(frozen$expression, scope, label)
  value <- finish_value(value, expression, scope)
  portable <- if (length(used_columns(frozen$expression, scope))) {
    frozen$rowwise || acts_by_row(frozen$expression, value, scope)
  } else {
    length(value) == 1L
  }
  learnt <- !portable || !identical(frozen$expression, expression)
  list(
    label = label, expression = frozen$expression, portable = portable, value = value,
    learnt = learnt,
    source = if (learnt && !isTRUE(frozen$summarised)) frozen$source %||% expression
  )
}

# Whether it only applies base functions, row by row, to columns that have no class.
is_plainly_rowwise <- function(expression, scope) {
  columns <- scope$data[expression_variables(expression)]
  for (column in columns) {
    if (is.null(column) || is.object(column)) {
      return(FALSE)
    }
  }
  calls <- all.names(expression)
  length(columns) > 0L && all(calls %in% c(rowwise_functions, names(columns))) &&
    all(called_functions(expression) %in% rowwise_functions) && !any(calls %in% names(scope$env))
}

# Whether a result of row_argument() or subset_argument() plainly looks at one row at a time.
is_rowwise_argument <- function(argument) {
  !is.call(argument) ||
    all(all.names(argument) %in% c("~", "%in%", "c", all.vars(argument), rowwise_functions))
}

forget_value <- function(term) {
  if (term$portable) term$value <- NULL
  term
}

# The value of a frozen term on the rows of `scope`: the fit's own, or one from new_scope().
term_value <- function(term, scope) {
  if (!term$portable) {
    if (is.null(scope$new)) {
      return(term$value)
    }
    abort(
      "unsafe_term",
      paste0(backticked(term$label), " cannot be computed for new rows."),
      "Its value in one row depends on other rows, or on more than the columns of the data.",
      "Compute it as a column of the data, and fit again."
    )
  }
  if (scope$n != 1L || is.symbol(term$expression)) {
    return(evaluate_data(term$expression, scope, term$label))
  }
  # Some functions, such as poly(), take a single value for an option.
  twice <- evaluate_data(term$expression, scope_rows(scope, term$expression, c(1L, 1L)), term$label)
  finish_value(take_rows(twice, 1L), term$expression, scope)
}

scope_rows <- function(scope, expression, index) {
  scope$data <- lapply(used_columns(expression, scope), take_rows, index)
  scope$n <- length(index)
  scope
}

# Returns the frozen `expression`, its `value` if that had to be computed, and whether it is known
# to act `rowwise` or to have `summarised` the data.
freeze_call <- function(expression, scope, label, top = FALSE) {
  if (!is.call(expression)) {
    name <- if (is.symbol(expression)) as.character(expression)
    single <- is.null(name) || any(name == names(scope$data)) || length(get0(name, scope$env)) == 1L
    return(list(expression = expression, rowwise = single))
  }
  columns <- used_columns(expression, scope)
  if (!length(columns)) {
    return(list(expression = expression, rowwise = FALSE))
  }
  head <- call_name(expression)
  if (head %in% c("function", "~")) {
    return(list(expression = expression, rowwise = FALSE))
  }
  if (
    top &&
      head %in% c("relevel", "reorder", "C") &&
      length(expression) > 1L &&
      !nzchar(names(expression)[2L] %||% "")
  ) {
    # These change the order or the coding of the levels, which the design keeps.
    inner <- freeze_call(expression[[2L]], scope, label, top = TRUE)
    inner$source <- inner$source %||% expression[[2L]]
    inner$value <- tryCatch(
      evaluate_call(expression, scope, label),
      thetahat_bad_term = function(e) {
        # One chunk may lack the levels named.
        if (is.null(attr(scope$data, "partial"))) stop(e)
        factor(evaluate_call(expression[[2L]], scope, label))
      }
    )
    inner$summarised <- head == "reorder" || isTRUE(inner$summarised)
    return(inner)
  }
  summarised <- FALSE
  known <- is.null(if (nzchar(head)) get0(head, scope$env, inherits = FALSE)) || head == "offset"
  rowwise <- known && head %in% rowwise_functions
  for (i in seq_along(expression)[-1L]) {
    if (identical(expression[[i]], quote(expr = )) || (head == "$" && i == 3L)) next # nolint
    part <- freeze_call(expression[[i]], scope, label)
    expression[i] <- list(part$expression)
    if (i == 2L) first <- part
    rowwise <- rowwise && part$rowwise
    summarised <- summarised || isTRUE(part$summarised)
  }
  # The difference of two times picks its unit from their values.
  if (rowwise && !(head == "-" && any(vapply(columns, inherits, NA, "POSIXt")))) {
    return(list(expression = expression, rowwise = TRUE, summarised = summarised))
  }
  value <- evaluate_call(expression, scope, label)
  if (!top && (NROW(value) != scope$n || head %in% summary_functions)) {
    return(list(expression = value, rowwise = length(value) == 1L, summarised = TRUE))
  }
  frozen <- list(expression = expression, value = value, rowwise = rowwise, summarised = summarised)
  if (!known || !head %in% c("factor", "as.factor", "ordered")) {
    name <- expression[[1L]]
    name <- expression_label(if (call_name(name) == "::") name[[3L]] else name)
    frozen$expression <- fix_arguments(expression, name, value, scope)
    frozen$rowwise <- rowwise || (is_fixed_basis(frozen$expression, name, scope) && first$rowwise)
  } else if (top && length(expression) == 2L) {
    frozen$rowwise <- part$rowwise
  } else {
    call <- match.call(factor, expression)
    if (is.null(call$levels) && (!top || !is.null(call$labels))) {
      frozen[c("expression", "summarised")] <- list(fix_levels(call, value, scope, label), TRUE)
    }
  }
  frozen
}

# Whether a call is to one of the usual bases, with all that it learns written in, so that it acts
# by row on its first argument.
is_fixed_basis <- function(call, name, scope) {
  knots <- c("knots", "Boundary.knots")
  learnt <- switch(name, poly = "coefs", ns = knots, bs = knots, fourier = NULL, NA)
  all(learnt %in% names(call)) && (names(call)[2L] %||% "") %in% c("", "x") &&
    !length(used_columns(call[-2L], scope)) &&
    environmentName(environment(eval(call[[1L]], scope$env))) %in% c("stats", "splines", "thetahat")
}

# A call to factor() whose codes or labels depend on which levels there are.
fix_levels <- function(call, value, scope, label) {
  call[[1L]] <- quote(factor)
  call$levels <- levels(factor(evaluate_call(call$x, scope, label)))
  call$x <- call(".known_levels", call$x, call$levels, label)
  call$ordered <- is.ordered(value)
  call
}

# The call with the centre, knots, breaks or unit that it chose written in.
fix_arguments <- function(expression, name, value, scope) {
  if (inherits(value, "difftime") && name %in% c("-", "difftime")) {
    return(call("units<-", expression, units(value)))
  }
  if (name == "scale") {
    expression <- match.call(scale, expression)
    expression$center <- attr(value, "scaled:center") %||% FALSE
    expression$scale <- attr(value, "scaled:scale") %||% FALSE
    return(expression)
  }
  if (name == "cut") expression <- fix_breaks(match.call(cut.default, expression), value, scope)
  # Methods of makepredictcall() read what a value has learnt from its class or its attributes.
  is_bare <- all(names(attributes(value)) %in% c("dim", "dimnames", "names"))
  if (!is_bare && (name %in% c("poly", "ns", "bs") || !inherits(value, c("poly", "basis")))) {
    expression <- makepredictcall(value, expression)
  }
  expression
}

# A number of breaks means equal intervals, the outer ones wider by a thousandth of the range.
fix_breaks <- function(expression, value, scope) {
  x <- evaluate_call(expression$x, scope, "x")
  if (is.numeric(x) && length(evaluate_call(expression$breaks, scope, "breaks")) == 1L) {
    ends <- range(x, na.rm = TRUE)
    count <- as.integer(evaluate_call(expression$breaks, scope, "breaks")) + 1L
    breaks <- seq.int(ends[1L], ends[2L], length.out = count)
    breaks[c(1L, count)] <- ends + c(-1, 1) * diff(ends) / 1000
    expression$breaks <- breaks
  }
  expression
}

# Whether some rows, the extremes among them, keep their values when taken apart from the rest.
acts_by_row <- function(expression, value, scope) {
  if (NROW(value) != scope$n || scope$n == 0L || !is.atomic(value)) {
    return(FALSE)
  }
  extremes <- lapply(used_columns(expression, scope), function(column) {
    if (is.numeric(column) && is.null(dim(column))) c(which.min(column), which.max(column))
  })
  spread <- as.integer(round(seq.int(scope$n, 1L, length.out = min(scope$n, 40L))))
  alone <- unique(c(scope$n, unlist(extremes, use.names = FALSE)))
  agrees <- function(index) {
    part <- suppressWarnings(evaluate_data(expression, scope_rows(scope, expression, index), ""))
    whole <- as.vector(take_rows(value, index))
    part <- as.vector(part)
    if (!is.numeric(whole) || length(part) != length(whole)) {
      return(identical(part, whole))
    }
    size <- max(0, abs(whole[is.finite(whole)]))
    close <- part == whole | abs(part - whole) <= 1e-7 * size
    identical(is.na(part), is.na(whole)) && all(close, na.rm = TRUE)
  }
  probes <- c(list(spread), lapply(alone, rep, 2L))
  catch_error(all(vapply(probes, agrees, NA)), FALSE)
}
