# Which names of an arithmetic formula are parameters, and which are data or constants.

formula_limits <- c(size = 20000L, depth = 300L)

check_formula_size <- function(expression) {
  passed <- cpp_passed_limit(expression, formula_limits[["size"]], formula_limits[["depth"]])
  if (passed == "size") {
    abort("too_large", paste("A formula may have at most", formula_limits[["size"]], "terms."))
  }
  if (passed == "depth") {
    abort(
      "too_large", paste("A formula may nest at most", formula_limits[["depth"]], "operations."),
      "Group a long sum with parentheses, or write it as a linear model in `submodels`."
    )
  }
}

# `top[treated]` belongs to `top`.
base_name <- function(names) {
  if (any(grepl("[", names, fixed = TRUE))) sub("\\[.*\\]$", "", names) else names
}

# What `name` is in the user's workspace. The attached packages' data sets and functions do not
# count.
workspace_value <- function(name, env) {
  if (!exists(name, env)) {
    return(NULL)
  }
  value <- catch_error(get(name, env)) # An argument may be missing.
  if (!identical(value, get0(name, parent.env(globalenv())))) value
}

# The roles of the names in `expressions`, an expression vector:
#   declared    a named list of the names that each argument (`start`, `lower`, ...) declares
#   parameters  NULL, or all the parameters
#   defined     names that `where` defines
#   reserved    columns that the model uses elsewhere, as in its response or its weights
# Gives the `parameters`, in order, and `notes` for print().
assign_roles <- function(expressions, data, env, declared, parameters, defined, reserved) {
  names <- expression_variables(expressions)
  if (length(defined)) names <- names[!names %in% defined]
  check_declared(declared, names, parameters)
  listed <- parameters
  for (given in declared) listed <- c(listed, given)
  if (anyNA(match(listed, names))) listed <- base_name(listed)
  listed <- names[names %in% listed]
  free <- names[!names %in% c(listed, names(data), "pi")]
  check_saved_columns(free, data)
  notes <- NULL
  if (!is.null(parameters)) {
    check_constants(free, env, names(data))
    free <- NULL
  } else if (length(free)) {
    values <- lapply(free, workspace_value, env)
    if (any(lengths(values) > 0L)) {
      n <- attr(data, "n", TRUE) %||% count_rows_of(c(reserved, names), data, env)
      given <- vapply(
        seq_along(free), function(i) is_given(free[i], values[[i]], expressions, n), NA
      )
      notes <- check_shadowed(free[!given & vapply(values, is.numeric, NA)], declared)
      free <- free[!given]
    }
    unused <- names(data)[!names(data) %in% c(names, reserved)]
    if (length(unused)) check_spelling(free, unused, !any(names %in% names(data)))
  }
  hidden <- listed[listed %in% names(data)]
  if (length(hidden)) {
    notes <- c(
      notes, paste0(backticked(hidden), ": a parameter, which hides a column of that name.")
    )
  }
  found <- if (length(free)) names[names %in% c(listed, free)] else listed
  leading <- parameters %||% declared$start
  position <- match(found, leading)
  if (anyNA(position) && length(leading)) position <- match(found, base_name(leading))
  if (!anyNA(position) && is.unsorted(position)) {
    found <- found[sort.list(position, method = "radix")]
  }
  list(parameters = found, notes = notes)
}

# The length of the first of `names` that is a vector, for data that are not a data frame.
count_rows_of <- function(names, data, env) {
  for (name in names) {
    value <- data[[name]] %||% workspace_value(name, env)
    if (is.atomic(value) && NROW(value) > 1L) {
      return(NROW(value))
    }
  }
  0L
}

# Whether a workspace value is meant where its name appears: a vector with a value for each row, or
# something that is no number and is handed to a function as it is, or is a table to look up.
is_given <- function(name, value, expressions, n) {
  if (is.null(value)) {
    return(FALSE)
  }
  if (n > 1L && is_column(value, n)) {
    return(TRUE)
  }
  is_no_table <- is.function(value) || is.data.frame(value)
  if (is_no_table && length(find_indexed(expressions, name))) {
    return(FALSE)
  }
  !is.numeric(value) && is_passed_whole(as.name(name), expressions)
}

is_passed_whole <- function(symbol, expression) {
  if (!is.call(expression) && !is.expression(expression)) {
    return(FALSE)
  }
  parts <- as.list(expression)
  takes_numbers <- is.expression(expression) || call_name(expression) %in% numeric_functions()
  (!takes_numbers && any(vapply(parts[-1L], identical, NA, symbol))) ||
    any(vapply(parts, is_passed_whole, NA, symbol = symbol))
}

numeric_functions <- function() {
  names <- c(
    names(engine_functions()), names(function_templates), "c", "list", "min", "max",
    outer(c("d", "p", "q"), names(distribution_forms()), paste0)
  )
  names[!names %in% c("==", "!=")]
}

# Names with a dot may be a submodel's coefficients, and any may be a linear formula's. They are
# checked once those are known.
check_declared <- function(declared, names, parameters) {
  if (!is.null(parameters)) {
    if (!is.character(parameters) || anyNA(parameters) || anyDuplicated(parameters)) {
      abort_argument("parameters", "the names of the parameters, each once", parameters)
    }
    declared$parameters <- parameters
  }
  for (argument in names(declared)) {
    given <- declared[[argument]]
    unknown <- given[!given %in% names]
    if (!length(unknown)) next
    unknown <- unknown[!base_name(unknown) %in% names]
    if (length(declared$submodels) && !argument %in% c("submodels", "parameters")) {
      unknown <- unknown[!grepl(".", unknown, fixed = TRUE) & !".eta" %in% declared$submodels]
    }
    if (length(unknown)) abort_unknown_parameter(unknown, argument, names)
  }
}

abort_unknown_parameter <- function(unknown, argument, known) {
  abort(
    "unknown_parameter",
    paste0("`", argument, "` names ", backticked(unknown), ", which the model does not have."),
    suggest_name(unknown[1L], known) %||% paste0("Its names are ", backticked(known, 12L), ".")
  )
}

check_constants <- function(names, env, columns) {
  absent <- names[vapply(names, function(name) {
    is.null(workspace_value(name, env)) && !is.atomic(get0(name, env, ifnotfound = list()))
  }, NA)]
  if (length(absent)) {
    abort(
      "missing_column",
      paste0("Cannot find ", backticked(absent), " in `parameters`, the data or the workspace."),
      suggest_name(absent[1L], columns)
    )
  }
}

# `names` are undeclared, and numbers in the workspace. Gives a note, if there are any.
check_shadowed <- function(names, declared) {
  if (!length(names)) {
    return(NULL)
  }
  if (length(declared$start)) {
    started <- unique(base_name(declared$start))
    abort(
      "ambiguous_name",
      paste0(backticked(names), ": a number in the workspace, and not named in `start`."),
      paste0("To estimate it, add it to `start`, or list it in `parameters`."),
      paste0(
        "To use the workspace's value, list the parameters without it: `parameters = ",
        deparse1(started), "`."
      )
    )
  }
  note <- paste0(
    "Estimating ", backticked(names), ", though the workspace has a number of that name. ",
    "To use a known value, give it in `fixed`."
  )
  inform("workspace_parameter", note)
  note
}

# One letter tells `size` from `site` and `rate` from `date`, but these are words in their own
# right.
usual_parameters <- c(
  "size", "rate", "scale", "shape", "mean", "prob", "loc", "beta", "base", "top", "max", "min",
  "lag", "tau", "phi", "rho", "mode", "phase", "slope"
)

# A model that uses no column at all has probably got the case of one wrong.
check_spelling <- function(names, unused, uses_no_column) {
  for (name in names) {
    is_other_word <- name %in% usual_parameters & nchar(unused) == nchar(name) &
      tolower(unused) != name
    nearest <- if (nchar(name) >= 3L || uses_no_column) nearest_name(name, unused[!is_other_word])
    if (!is.null(nearest)) {
      abort(
        "misspelt_column",
        paste0(backticked(name), " is not a column. Did you mean ", backticked(nearest), "?"),
        "If it is a parameter, name it in `start` or `parameters`."
      )
    }
  }
}
