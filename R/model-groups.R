# Numbers the distinct rows of a list of equally long vectors or matrices, in the order met.
group_codes <- function(columns) {
  columns <- unlist(lapply(unname(columns), function(column) {
    if (is.matrix(column)) asplit(column, 2L) else list(unclass(by_value(as_identifiers(column))))
  }), FALSE)
  value <- as.vector(columns[[1L]])
  if (length(columns) <= 1L) {
    return(if (length(columns)) match(value, unique(value)))
  }
  # The first row that is like each. A row that is like no other needs no more columns.
  first <- match(value, value)
  for (column in columns[-1L]) {
    shared <- which(tabulate(first, length(first))[first] > 1L)
    value <- column[shared]
    pairs <- first[shared] + (match(value, value) - 1) * length(first)
    first[shared] <- shared[match(pairs, pairs)]
  }
  cumsum(first == seq_along(first))[first]
}

# The values, in the rows that `index` picks from `scope`, of each term of `a + b`, by label.
term_groups <- function(expression, env, scope, index, name) {
  if (call_name(expression) %in% c("+", "(")) {
    return(unlist(lapply(as.list(expression)[-1L], term_groups, env, scope, index, name), FALSE))
  }
  label <- expression_label(expression)
  if (call_name(expression) %in% c(":", "/")) {
    parts <- lapply(as.list(expression)[-1L], term_groups, env, scope, index, name)
    return(setNames(list(group_codes(unlist(parts, FALSE))), label))
  }
  value <- column_in_rows(expression, env, scope, index, name)
  if (is_text(value)) check_similar_labels(label, list_labels(value))
  setNames(list(value), label)
}

# The value of an expression of the columns, which the argument `name` needs in every row of
# `index`. Without a name, it may be missing.
column_in_rows <- function(expression, env, scope, index, name) {
  label <- expression_label(expression)
  scope$env <- env
  is_known <- !is.symbol(expression) || as.character(expression) %in% names(scope$data) ||
    is.atomic(get0(as.character(expression), env, ifnotfound = identity))
  check_saved_columns(expression_variables(expression), scope$data)
  if (!is_known) abort_missing_column(as.character(expression), names(scope$data))
  column <- if (is.symbol(expression)) scope$data[[label]]
  value <- if (inherits(column, "integer64")) column else evaluate_call(expression, scope, label)
  complete_rows(value, scope, index, label, name)
}

complete_rows <- function(value, scope, index, label, name) {
  if (NROW(value) != scope$n) abort_length(label, value, scope$n)
  value <- take_rows(value, index)
  if (!is.null(name) && anyNA(by_value(value))) {
    rows <- which(!complete.cases(by_value(value)))
    abort(
      "missing_values",
      paste0(
        backticked(label), " is missing in ", describe_rows(index[rows] %||% rows), ", where `",
        name, "` needs it."
      ),
      "Leave those rows out with `subset`."
    )
  }
  value
}
