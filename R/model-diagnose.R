# Says where and why a model is not finite, in the user's own terms.

# Stops if an expression called one of `names`, or its gradient, is not finite at `theta`. `at`
# describes that point. Returns nothing if all is finite.
check_model_finite <- function(model, scope, bound, theta, names = "mean", at = "the start") {
  for (k in seq_along(model$parts)) {
    for (name in intersect(names, names(model$parts[[k]]$sources))) {
      index <- bound$parts[[k]]$index
      bad <- which(!is.finite(evaluate_model(bound, theta, name, k)$value))
      if (length(bad)) {
        values <- slot_values(model, bound, index, theta, seq_along(model$slots))
        env <- evaluation_environment(model, scope, index, values)
        culprit <- find_culprit(model$parts[[k]]$sources[[name]], env, bad[1L], model$where)
        abort(
          "not_finite",
          paste0(
            "The model is not finite at ", at, " in ", describe_rows(index[bad] %||% bad), "."
          ),
          describe_culprit(culprit),
          paste0("The parameters there are ", describe_point(model, theta), ".")
        )
      }
    }
  }
}

describe_point <- function(model, theta) {
  enumerate(paste(model$names, "=", format_each(theta, 6L)))
}

describe_culprit <- function(culprit) {
  if (is.null(culprit)) {
    return(NULL)
  }
  text <- backticked(expression_label(culprit$expression))
  if (is.character(culprit$value)) {
    paste0(text, " fails: ", culprit$value)
  } else {
    paste0(text, " is ", culprit$value, ".")
  }
}

# The innermost subexpression that is not finite on `row`, with its `value` there or its error.
find_culprit <- function(expression, env, row, where) {
  if (is.symbol(expression) && as.character(expression) %in% names(where)) {
    return(find_culprit(where[[as.character(expression)]], env, row, where))
  }
  value <- value_on_row(expression, env, row)
  if (is.numeric(value) && is.finite(value)) {
    return(NULL)
  }
  inner <- if (is.call(expression) && call_name(expression) != "function") as.list(expression)[-1L]
  if (call_name(expression) == "ifelse" && length(inner) == 3L) {
    test <- value_on_row(inner[[1L]], env, row)
    if (is.numeric(test) && !is.na(test)) inner <- inner[if (test != 0) 2L else 3L]
  }
  for (part in inner[vapply(inner, is.language, NA) & nzchar(as.character(inner))]) {
    culprit <- find_culprit(part, env, row, where)
    if (!is.null(culprit)) {
      return(culprit)
    }
  }
  list(expression = expression, value = value)
}

# A number, or an error's message. Anything that is no number counts as 0.
value_on_row <- function(expression, env, row) {
  tryCatch(
    {
      value <- by_value(suppressWarnings(eval(expression, list2env(data_functions, parent = env))))
      if (!is.numeric(value) && !is.logical(value)) {
        0
      } else {
        as.double(value[min(row, length(value))])[1L]
      }
    },
    error = conditionMessage
  )
}

# One line for print(): the names that are parameters, and those that are data.
describe_roles <- function(model) {
  data <- if (length(model$columns)) paste0("; data: ", paste(model$columns, collapse = ", "))
  named <- if (length(model$where)) model$where[!startsWith(names(model$where), ".")]
  c(
    if (length(named)) sprintf("Where %s = %s", names(named), vapply(named, deparse1, "")),
    paste0("Parameters: ", paste(model$parameters, collapse = ", "), data)
  )
}

# Notes on the roles of names, and on functions that are evaluated in R.
model_notes <- function(model) {
  if (!length(model$externals)) {
    return(model$notes)
  }
  called <- unique(vapply(model$externals, function(call) expression_label(call[[1L]]), ""))
  note <- paste0(backticked(paste0(called, "()")), ": evaluated in R, with numerical derivatives.")
  c(model$notes, note)
}
