# A scope is all that a model's expressions can see:
#
#   data       the columns, by reference, as a bare list
#   n          the number of rows
#   env        only those constants and functions of the formula's environment that the model uses
#   columns    the names of the columns that it uses
#   row_names  NULL where rows go by their numbers
#   pieces     after update(add =), the scopes that check_scope() joins; `data` is then the first's
#   sketch     TRUE where the rows are only a sample of chunks, which check_scope() refuses
#   checksum   of the columns used, since data.table changes them in place: see check_scope()
#
# The scope of a fit holds only what may be saved, and has further fields: see retain_scope().

# The most cells of a data.table that are copied rather than watched.
max_copied_cells <- 2e5

# `data` as a bare named list. The attribute "n" holds the number of rows, where it is known.
as_columns <- function(data, name = "data") {
  if (is.null(data)) {
    return(list())
  }
  if (!inherits(data, "data.frame")) {
    if (is_chunks(data)) {
      abort(
        "needs_rows",
        paste0("`", name, "` cannot be chunks here: this needs all rows in memory.")
      )
    }
    if (is.environment(data)) data <- as.list(data)
    if (is.list(data) && !is.null(names(data))) {
      return(normalize_columns(unclass(data)))
    }
    if (!is.matrix(data) || is.null(colnames(data))) abort_argument(name, "a data frame", data)
    data <- as.data.frame(data)
  }
  n <- .row_names_info(data)
  columns <- normalize_columns(.subset(data, seq_along(data)))
  if (inherits(data, "data.table")) {
    small <- abs(n) * as.double(length(columns)) <= max_copied_cells
    if (small) columns <- cpp_deep_copy(columns) else attr(columns, "watched") <- TRUE
  }
  if (!is.null(attr(data, "watched"))) attr(columns, "watched") <- TRUE
  attr(columns, "saved") <- attr(data, "saved")
  attr(columns, "n") <- abs(n)
  if (n > 0L) attr(columns, "row_names") <- attr(data, "row.names")
  columns
}

# The scope of `expression` (a formula, a call, or an expression vector of them). `data` comes from
# as_columns(). A workspace vector with a value for each row becomes a column. Names in `ignore`,
# such as parameters, are not looked up.
model_scope <- function(expression, data, env, ignore = NULL) {
  used <- expression_variables(expression)
  if (length(ignore)) used <- used[!used %in% ignore]
  in_data <- used %in% names(data)
  check_saved_columns(used[!in_data], data)
  kept <- slim_environment(used[!in_data], called_functions(expression), env, expression)
  columns <- used[in_data]
  if (anyDuplicated(names(data))) check_distinct_columns(columns, names(data))
  n <- attr(data, "n", TRUE)
  if (is.null(n) || !all(in_data)) {
    found <- mget(used[!in_data], kept, ifnotfound = list(NULL))
    n <- n %||% max(0L, vapply(c(data[columns], found), count_rows, 0L))
    borrowed <- names(found)[vapply(found, is_column, NA, n) & (n > 1L || !length(data))]
    if (length(borrowed) && length(data)) inform_borrowed(borrowed)
    data[borrowed] <- normalize_columns(found[borrowed])
    rm(list = borrowed, envir = kept)
    constant <- vapply(data[columns], count_rows, 0L) != n
    list2env(data[columns[constant]], kept)
    data[columns[constant]] <- NULL
    columns <- c(columns[!constant], borrowed)
  }
  check_factors(data[columns])
  scope_of(data, n, kept, columns)
}

scope_of <- function(data, n, env, columns) {
  scope <- list(
    data = data, n = n, env = env, columns = columns, row_names = attr(data, "row_names")
  )
  scope$checksum <- scope_checksum(scope)
  scope
}

count_rows <- function(value) if (is.function(value)) 0L else NROW(value)

is_column <- function(value, n) {
  !is.null(value) && (is.atomic(value) || inherits(value, "POSIXlt")) && NROW(value) == n
}

inform_borrowed <- function(names) {
  inform(
    "workspace_variable",
    paste0("Taking ", backticked(names), " from the workspace: `data` has no such column.")
  )
}

check_distinct_columns <- function(used, names) {
  repeated <- intersect(used, names[duplicated(names)])
  if (length(repeated)) {
    abort(
      "duplicate_column",
      paste0("The data have more than one column ", backticked(repeated), ".")
    )
  }
}

# The same constants and functions over other rows, which must have the columns in `needed`.
new_scope <- function(scope, newdata, needed = scope$columns, name = "newdata") {
  data <- as_columns(newdata, name)
  needed <- needed[needed %in% scope$columns]
  absent <- needed[!needed %in% names(data)]
  if (length(absent)) abort_missing_column(absent, names(data), name)
  if (anyDuplicated(names(data))) check_distinct_columns(needed, names(data))
  n <- attr(data, "n", TRUE) %||%
    max(0L, vapply(if (length(needed)) data[needed] else data, NROW, 0L))
  row_names <- attr(data, "row_names")
  data <- data[needed]
  check_factors(data)
  for (column in needed) {
    value <- data[[column]]
    if (NROW(value) != n) abort_length(column, value, n)
    if (inherits(value, time_classes)) {
      data[[column]] <- match_time_class(value, scope$data[[column]], column)
    }
  }
  list(data = data, n = n, env = scope$env, columns = needed, row_names = row_names, new = TRUE)
}

# A date counts days and a time counts seconds, so one must not pass for the other.
match_time_class <- function(value, fitted, name) {
  kind <- function(x) intersect(oldClass(x), time_classes)
  if (!length(kind(fitted))) {
    return(value)
  }
  if (!identical(kind(value), kind(fitted))) {
    abort("wrong_type", paste0(
      backticked(name), " was of class ", class(fitted)[1L], " in the fit, but is now of class ",
      class(value)[1L], "."
    ))
  }
  if (inherits(value, "difftime")) units(value) <- units(fitted)
  if (inherits(value, "POSIXct")) attr(value, "tzone") <- attr(fitted, "tzone")
  value
}

abort_missing_column <- function(absent, columns, name = "data") {
  if (!length(columns) && name == "data") {
    abort(
      "missing_column",
      paste0("Cannot find ", backticked(absent), ", and no `data` was given.")
    )
  }
  abort(
    "missing_column",
    paste0("`", name, "` has no column ", backticked(absent, last = "or"), "."),
    suggest_name(absent[1L], columns) %||%
      if (length(columns)) paste0("Its columns are ", backticked(columns, 12L), "."),
    if ("V2" %in% columns) "If the file has a title above its header, pass over it with `skip`."
  )
}

abort_length <- function(label, value, n) {
  abort("wrong_length", paste0(
    backticked(label), " has ", NROW(value), " values, but the data have ", n, " rows."
  ))
}

# A large data.table is read in full. Of other tables, which setorder() can still sort in place, a
# sample of rows is enough.
scope_checksum <- function(scope) {
  watched <- !is.null(attr(scope$data, "watched"))
  columns <- scope$data[scope$columns[!scope$columns %in% scope$idle_columns]]
  cpp_checksum(columns, scope$saved_rows, scope$n, watched, if (watched) thread_count() else 1L)
}

# Adds the columns that the formulas among `arguments` use to those that the checksum covers.
watch_columns <- function(scope, arguments) {
  used <- unlist(lapply(arguments, function(argument) if (is.call(argument)) all.vars(argument)))
  if (length(used)) {
    scope$columns <- union(scope$columns, used[used %in% names(scope$data)])
    scope$checksum <- scope_checksum(scope)
  }
  scope
}

# The scope with its original data, if this process has them. Stops if they have changed.
check_scope <- function(scope) {
  if (!is.null(scope$sketch)) {
    abort(
      "rows_not_kept",
      "This needs the rows of the data, which a fit made from chunks does not keep.",
      "For per-row results, call `predict()` with one chunk at a time as `newdata`."
    )
  }
  if (!is.null(scope$pieces)) {
    data <- as_columns(stack_scopes(lapply(scope$pieces, check_scope)))
    return(scope_of(data, scope$n, scope$env, scope$columns))
  }
  scope <- restore_scope(scope)
  if (!identical(scope$checksum, scope_checksum(scope))) {
    abort(
      "data_changed", "The data were sorted or changed in place after the fit.",
      "Fit again, or fit to `data.table::copy(data)`."
    )
  }
  scope
}

# The names of the rows in `index`, or of all rows.
row_labels <- function(scope, index = NULL) {
  if (is.null(scope$row_names)) {
    return(as.character(index %||% seq_len(scope$n)))
  }
  as.character(take_rows(scope$row_names, index))
}

# The rows of a vector or matrix that are in `index`, or all of them where it is NULL.
take_rows <- function(value, index) {
  if (is.null(index)) {
    return(value)
  }
  if (length(dim(value)) == 2L) value[index, , drop = FALSE] else value[index]
}

are_bare_numbers <- function(columns) {
  for (column in columns) {
    if (!is.numeric(column) || !is.null(attributes(column))) {
      return(FALSE)
    }
  }
  TRUE
}
