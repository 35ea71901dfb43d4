# Columns whose stored values are not what they mean: SPSS codes for missing values, 64-bit
# integers, and factors whose codes have no level.

# A list of columns in which SPSS user-missing codes are NA.
normalize_columns <- function(columns) {
  for (j in seq_along(columns)) {
    column <- columns[[j]]
    if (!is.object(column)) next
    if (inherits(column, "haven_labelled_spss")) {
      columns[[j]] <- `oldClass<-`(clear_user_missing(column), oldClass(column))
    } else if (inherits(column, "integer64")) {
      requireNamespace("bit64", quietly = TRUE) # Its methods subset and compare the column.
    }
  }
  columns
}

# The codes of a labelled column, without its class, and with NA for those declared missing.
clear_user_missing <- function(column) {
  codes <- unclass(column)
  range <- attr(column, "na_range")
  is_missing <- codes %in% attr(column, "na_values")
  if (length(range) == 2L) is_missing <- is_missing | (codes >= range[1L] & codes <= range[2L])
  if (any(is_missing, na.rm = TRUE)) codes[which(is_missing)] <- NA
  codes
}

# Stops at a factor, among a named list of `columns`, that has a code with no level.
check_factors <- function(columns) {
  for (j in seq_along(columns)) {
    column <- columns[[j]]
    if (!is.object(column) || !inherits(column, "factor")) next
    count <- length(attr(column, "levels"))
    row <- if (typeof(column) == "integer") cpp_find_invalid_code(column, count) else 1
    if (row > 0) {
      abort(
        "malformed_factor",
        paste0(
          backticked(names(columns)[j]), " is a malformed factor: it has ", counted(count, "level"),
          ", but the code in ", describe_rows(row, unclass(column)[row]), " is not one of them."
        ),
        "Make it again with `factor()`."
      )
    }
  }
}

# The least magnitude at which as.character(), with its 15 digits, can merge whole numbers.
min_long_integer <- 1e15

# A column that names groups, as a factor if its values are 64-bit integers.
as_identifiers <- function(column) {
  if (inherits(column, "integer64")) cpp_integer64_factor(column) else column
}

# factor() that turns only the distinct values into text, and keeps long identifiers apart.
quick_factor <- function(x, ...) {
  if (!...length() && is.character(x) && is.null(attributes(x))) {
    levels <- sort.int(unique.default(x), method = "shell")
    return(`attributes<-`(match(x, levels), list(levels = levels, class = "factor")))
  }
  x <- as_identifiers(x)
  if (...length() || is.object(x) || !is.null(dim(x))) {
    return(factor(x, ...))
  }
  distinct <- unique(x)
  if (
    is.double(x) && any(abs(distinct) >= min_long_integer & abs(distinct) < 1e20, na.rm = TRUE)
  ) {
    distinct <- sort(distinct)
    labels <- ifelse(distinct == round(distinct), sprintf("%.0f", distinct), as.character(distinct))
    return(factor(match(x, distinct), seq_along(distinct), labels))
  }
  if (length(x) < 1000L) factor(x) else factor(distinct)[match(x, distinct)]
}

# Functions that take their arguments for labels, and operators that compare them exactly.
labelling_functions <- c(
  "factor", "as.factor", "ordered", "as.ordered", "interaction", "as.character", "paste", "paste0",
  "ave", "reorder", "duplicated"
)
comparing_functions <- c("==", "!=", "<", ">", "<=", ">=", "%in%", "match")

# `expression` in which each integer64 column among `columns` that is used as a label, or compared
# with other 64-bit integers or text, is replaced by its exact values. Elsewhere it is a number.
inline_identifiers <- function(expression, columns) {
  if (!is.call(expression)) {
    return(expression)
  }
  name <- function_name(expression)
  is_exact <- function(part) is.symbol(part) && as.character(part) %in% names(columns)
  arguments <- as.list(expression)[-1L]
  # bit64 would round a number with a fraction before comparing it.
  compares <- name %in% comparing_functions && !any(vapply(arguments, is.numeric, NA))
  for (i in seq_along(arguments)) {
    if (is.call(arguments[[i]])) {
      expression[[i + 1L]] <- inline_identifiers(arguments[[i]], columns)
    } else if (is_exact(arguments[[i]])) {
      column <- columns[[as.character(arguments[[i]])]]
      is_label <- name %in% labelling_functions && (i > 1L || name != "ave")
      if (is_label) expression[[i + 1L]] <- cpp_integer64_factor(column)
      if (compares && has_long_integers(column)) expression[[i + 1L]] <- column
    }
  }
  expression
}

has_long_integers <- function(column) any(abs(by_value(column)) >= min_long_integer, na.rm = TRUE)
