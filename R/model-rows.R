# Which rows a fit uses, and their weights. Rows are chosen by an index: no column is copied.

# Captures `weights`, `sd` or `counts`: row_argument(substitute(sd), sd, "sd", data,
# parent.frame()). Gives NULL, a vector, or a one-sided formula with a slim environment. The
# argument is evaluated in the ordinary way; only if that fails are its names taken for columns, as
# lm() would take them.
row_argument <- function(expression, value, name, data, caller) {
  if (is.null(expression)) {
    return(NULL)
  }
  bare <- is.language(expression) && call_name(expression) != "~"
  columns <- if (bare) named_columns(expression, data)
  if (length(columns)) {
    value <- catch_error(value, identity)
    if (is.function(value)) {
      value <- eval(call("~", expression), caller)
    } else if (
      is.symbol(expression) && (is.numeric(value) || is.null(value)) && !is_chunks(data) &&
        !identical(value, data[[columns]])
    ) {
      inform(
        "name_clash",
        paste0(
          "`", name, "` is the ", if (is.null(value)) "empty variable " else "vector ",
          backticked(columns), ", not the column of that name. ",
          "For the column, write `", name, " = ~ ", columns, "`."
        )
      )
    }
  }
  if (bare && !length(columns)) {
    value <- withCallingHandlers(value, error = function(e) {
      abort_evaluation(e, expression, list(data = data, env = caller), name)
    })
  }
  if (!inherits(value, "formula")) {
    if (is.character(value) && length(value) == 1L || is.function(value)) {
      abort_argument(name, "numbers or a one-sided formula such as `~ column`", value)
    }
    return(value)
  }
  if (length(value) != 2L) abort_argument(name, "a one-sided formula such as `~ column`", value)
  slim_formula(value, c(names(data), ".fitted"))
}

# The names in `expression` that are columns of `data`. Of chunks, any name may be.
named_columns <- function(expression, data) {
  names <- expression_variables(expression)
  if (is_chunks(data)) names else names[names %in% names(data)]
}

uses_fitted <- function(argument) is.call(argument) && ".fitted" %in% all.vars(argument)

# The numbers that a result of row_argument() stands for, one for each row of `scope`, or NULL.
# `fitted`, also one for each row, is the value of `.fitted`.
row_values <- function(argument, name, scope, fitted = NULL) {
  if (is.null(argument)) {
    return(NULL)
  }
  if (is.call(argument)) {
    scope$env <- environment(argument)
    scope$data$.fitted <- fitted
    argument <- evaluate_data(argument[[2L]], scope)
  }
  as_numbers(by_value(argument), name, scope$n)
}

# Captures `subset`: subset_argument(substitute(subset), subset, data, parent.frame()). Gives NULL,
# a vector, or a one-sided formula with a slim environment. Names are columns first, as in lm().
subset_argument <- function(expression, value, data, caller) {
  if (is.null(expression)) {
    return(NULL)
  }
  if (call_name(expression) != "~" && length(named_columns(expression, data))) {
    value <- eval(call("~", expression), caller)
  } else {
    value <- withCallingHandlers(value, error = function(e) {
      abort_evaluation(e, expression, list(data = data, env = caller), "subset")
    })
  }
  if (inherits(value, "formula")) slim_formula(value, names(data)) else value
}

# The row numbers that a result of subset_argument() picks, or NULL for all.
subset_rows <- function(value, scope) {
  if (is.call(value)) {
    scope$env <- environment(value)
    value <- evaluate_data(value[[length(value)]], scope)
  }
  if (is.null(value)) {
    return(NULL)
  }
  if (is.logical(value)) {
    if (length(value) != scope$n && length(value) != 1L) abort_length("subset", value, scope$n)
    return(which(rep_len(value, scope$n)))
  }
  if (is.character(value)) value <- match(value, row_labels(scope))
  valid <- is.numeric(value) && !anyNA(value) && all(abs(value) <= scope$n & value == round(value))
  if (!valid || (any(value < 0) && any(value > 0))) {
    abort_argument("subset", "a condition, or the numbers or names of rows in the data", value)
  }
  seq_len(scope$n)[value]
}

# "omit", "exclude" or "fail".
missing_policy <- function(na.action) {
  na.action <- na.action %||% getOption("na.action") %||% "na.omit"
  if (identical(na.action, "na.omit")) {
    return("omit")
  }
  policies <- c(na.omit = "omit", na.exclude = "exclude", na.fail = "fail", na.pass = "fail")
  for (name in names(policies)) {
    if (identical(na.action, name) || identical(na.action, getExportedValue("stats", name))) {
      return(policies[[name]])
    }
  }
  abort_argument("na.action", "`na.omit`, `na.exclude` or `na.fail`", na.action)
}

# The rows to fit. `values` is a named list of results of evaluate_data(), and `noise` one of
# results of row_values(), whose names are "weights", "sd" or "counts". `scan = FALSE` takes it on
# trust that the doubles in `values` are finite, for a caller that would find out anyway. The result
# is a list:
#   index       the row numbers, or NULL for all rows
#   n           how many there are, which may be zero only if `empty`
#   subset      as given
#   missing     the rows dropped for missing values, and `missing_in` the names of those values
#   zero        the rows dropped for a weight or count of zero
#   policy      from missing_policy()
select_rows <- function(
  values, n, subset = NULL, na.action = NULL, noise = NULL, scan = TRUE, empty = FALSE
) {
  if (length(noise)) {
    noise <- noise[lengths(noise) > 0L]
  }
  rows <- list(index = subset, n = n, subset = subset, policy = missing_policy(na.action))
  if (!scan) {
    values <- values[!vapply(values, is.double, NA)]
  }
  values <- c(values, noise)
  suspect <- cpp_nonfinite_rows(values, n, thread_count())
  if (length(suspect)) {
    rows <- drop_missing(rows, values, suspect)
  }
  for (i in seq_along(noise)) {
    zero <- check_noise(noise[[i]], names(noise)[i], rows$index)
    rows$zero <- c(rows$zero, zero)
    rows <- drop_rows(rows, zero)
  }
  if (length(suspect)) {
    check_finite(values, suspect, rows$index)
  }
  if (!is.null(rows$index)) {
    rows$n <- length(rows$index)
  }
  if (rows$n == 0L && !empty) {
    abort_no_rows(rows, n)
  }
  rows
}

drop_rows <- function(rows, dropped) {
  if (length(dropped)) rows$index <- cpp_drop_rows(rows$index, rows$n, dropped)
  rows
}

among <- function(found, index) {
  if (is.null(index) || !length(found)) found else found[cpp_are_among(found, index)]
}

drop_missing <- function(rows, values, suspect) {
  missing <- NULL
  for (i in seq_along(values)[lengths(suspect) > 0L]) {
    found <- suspect[[i]]
    absent <- is.na(unclass(take_rows(values[[i]], found)))
    if (is.matrix(absent)) absent <- rowSums(absent) > 0
    found <- among(found[absent & !match(found, attr(values[[i]], "undefined"), 0L)], rows$index)
    if (!length(found)) next
    label <- names(values)[i]
    if (rows$policy == "fail") {
      abort("missing_values", paste0(
        backticked(label), " is missing in ", describe_rows(found),
        ", which `na.action` does not allow."
      ))
    }
    missing <- if (is.null(missing)) found else sort.int(union(missing, found), method = "radix")
    rows$missing <- missing
    if (!any(label == rows$missing_in)) rows$missing_in <- c(rows$missing_in, label)
  }
  drop_rows(rows, missing)
}

check_finite <- function(values, suspect, index) {
  for (i in seq_along(values)[lengths(suspect) > 0L]) {
    found <- among(suspect[[i]], index)
    if (!length(found)) next
    label <- backticked(names(values)[i])
    remedy <- "Correct those rows, or leave them out with `subset`."
    undefined <- found[found %in% attr(values[[i]], "undefined")]
    if (length(undefined)) {
      abort(
        "undefined_value",
        paste0(label, " is not a number (NaN) in ", describe_rows(undefined), "."),
        remedy
      )
    }
    abort("infinite_value", paste0(label, " is infinite in ", describe_rows(found), "."), remedy)
  }
}

# Stops at an invalid weight, sd or count among the rows in `index`. Returns those where it is zero.
check_noise <- function(value, name, index = NULL) {
  found <- NULL
  if (!isTRUE(cpp_column_ranges(list(value), index, 1L)[1L] > 0)) {
    found <- among(which(value <= 0), index)
  }
  bad <- if (name == "sd") found else found[value[found] < 0]
  requested <- if (name == "sd") "positive" else "zero or positive"
  if (name == "counts" && !length(bad)) {
    bad <- among(which(value != round(value)), index)
    requested <- "whole numbers"
  }
  if (length(bad)) {
    abort(
      paste0("bad_", name),
      paste0("`", name, "` must be ", requested, ", unlike ", describe_rows(bad, value[bad]), "."),
      if (name == "sd" && any(value[bad] == 0)) "An error of zero would give a row infinite weight."
    )
  }
  found
}

abort_no_rows <- function(rows, n) {
  abort(
    "no_rows",
    "There are no rows to fit.",
    if (n > 0L && identical(length(rows$subset), 0L) && !is.null(rows$subset)) {
      "`subset` keeps none."
    },
    if (length(rows$missing)) {
      paste0(length(rows$missing), " have missing values in ", backticked(rows$missing_in), ".")
    },
    if (length(rows$zero)) paste(length(rows$zero), "have zero weight.")
  )
}

# Names a per-row result (a vector or matrix over the rows used) and, under `na.exclude`, pads it
# with NA for the rows that were dropped.
label_rows <- function(result, rows, scope) {
  index <- rows$index
  if (rows$policy == "exclude" && !is.null(index)) {
    index <- rows$subset %||% seq_len(scope$n)
    used <- !index %in% c(rows$missing, rows$zero)
    result <- take_rows(result, ifelse(used, cumsum(used), NA_integer_))
  }
  labels <- row_labels(scope, index)
  if (!is.matrix(result)) {
    return(`names<-`(result, labels))
  }
  `dimnames<-`(result, list(labels, dimnames(result)[[2L]]))
}

# The least and greatest value, over the rows in `index`, of each of `columns` that holds numbers,
# dates or times: a matrix with two rows.
column_ranges <- function(columns, scope, index = NULL) {
  values <- scope$data[columns]
  has_range <- logical(length(values))
  for (i in seq_along(values)) {
    value <- values[[i]]
    if (is.object(value)) value <- values[[i]] <- by_value(value)
    has_range[i] <- !inherits(value, "factor") && is.numeric(value) && is.null(dim(value))
  }
  values <- values[has_range]
  ranges <- cpp_column_ranges(values, index, thread_count())
  dimnames(ranges) <- list(NULL, names(values))
  ranges
}
