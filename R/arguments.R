# Checks of scalar arguments. Each returns the value, or stops naming the argument.

# The arguments of a fit that say which rows count, and how much.
row_arguments <- c("weights", "sd", "counts", "subset")

describe_value <- function(value) {
  if (is.atomic(value) && length(value) == 1L) {
    return(deparse1(value))
  }
  if (is.null(value)) {
    return("NULL")
  }
  kind <- class(value)[1L]
  if (is.function(value) || is.language(value) || (is.object(value) && !is.atomic(value))) {
    return(paste0("an object of class `", kind, "`"))
  }
  kind <- if (kind %in% c("list", "factor", "matrix", "array")) kind else paste(kind, "vector")
  paste(if (grepl("^[aeiou]", kind)) "an" else "a", kind, "of length", length(value))
}

abort_argument <- function(name, requested, value) {
  abort(
    "bad_argument",
    paste0("`", name, "` must be ", requested, ", not ", describe_value(value), ".")
  )
}

# An argument that should hold formulas. Without its `~`, it fails as it is evaluated.
with_tilde <- function(value, example) {
  withCallingHandlers(value, simpleError = function(e) {
    abort("bad_argument", conditionMessage(e), paste0("Write a formula, as in `", example, "`."))
  })
}

is_number <- function(value) is.numeric(value) && length(value) == 1L && !is.na(value)

check_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) abort_argument(name, "TRUE or FALSE", value)
  value
}

check_count <- function(value, name, least = 1L, most = .Machine$integer.max) {
  is_valid <- is.numeric(value) && length(value) == 1L && !is.na(value) && value >= least &&
    value <= most && value == floor(value)
  if (!is_valid) {
    abort_argument(name, paste("a whole number from", least, "to", most), value)
  }
  as.integer(value)
}

check_positive <- function(value, name) {
  if (!is_number(value) || !is.finite(value) || value <= 0) {
    abort_argument(name, "a positive number", value)
  }
  as.double(value)
}

check_level <- function(value, name = "level") {
  if (!is_number(value) || value <= 0 || value >= 1) {
    abort_argument(name, "a number between 0 and 1", value)
  }
  value
}

# One of `choices`, which may be abbreviated. The whole vector, as a default, means the first.
check_choice <- function(value, name, choices) {
  if (identical(value, choices)) {
    return(choices[1L])
  }
  found <- if (is.character(value) && length(value) == 1L) match(value, choices)
  if (anyNA(found)) found <- pmatch(tolower(value), tolower(choices))
  if (is.null(found) || is.na(found)) {
    abort_argument(name, enumerate(dQuote(choices, FALSE), 20L, "or"), value)
  }
  choices[found]
}

# A misspelt argument must not vanish into the `...` of a method.
check_dots_empty <- function(...) {
  if (...length()) {
    names <- setdiff(...names(), c("", NA))
    known <- setdiff(names(formals(sys.function(sys.parent()))), "...")
    abort(
      "bad_argument",
      if (length(names)) {
        paste0("Unknown argument ", backticked(names), ".")
      } else {
        "Too many arguments."
      },
      if (length(names)) suggest_name(names[1L], known)
    )
  }
}
