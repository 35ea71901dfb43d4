# Externals whose value in one row depends on other rows, such as `sum(x^b)` or a superposition of
# doses. An element of a model's `external_needs` may have:
#
#   rows          the rows that it is evaluated on, where those are more than the rows fitted
#   incomplete    until the fit, the rows that it cannot be given because an input is missing
#   is_cross_row  after the fit, TRUE if it was found to depend on other rows

# Lets each external see the rows that were dropped for reasons other than its own inputs, such as
# a missing response. `values` comes from needed_values(), and `rows` from select_part_rows().
add_input_rows <- function(model, scope, values, rows) {
  if (!any(vapply(rows, function(part) length(part$missing) + length(part$zero) > 0L, NA))) {
    return(model)
  }
  candidates <- rows[[1L]]$subset %||% seq_len(scope$n)
  for (k in seq_along(model$externals)) {
    needs <- model$external_needs[[k]]
    inputs <- lapply(scope$data[needs$columns], by_value)
    for (j in needs$slots) {
      slot <- model$slots[[j]]
      levels <- c(
        list(slot$levels)[slot$kind == "indexed"], lapply(slot$design$inputs, `[[`, "levels")
      )
      # A level that no fitted row has is missing too, since it has no coefficient.
      inputs <- c(inputs, Map(function(value, known) {
        if (is.null(known)) value else match(as.character(value), known)
      }, values$slots[[j]]$values[seq_along(levels)], levels))
    }
    is_complete <- !Reduce(`|`, lapply(inputs, function(x) is.na(mark_gaps(x))), logical(scope$n))
    model$external_needs[[k]]$rows <- candidates[is_complete[candidates]]
    model$external_needs[[k]]$incomplete <- candidates[!is_complete[candidates]]
  }
  model
}

# The model of a solved problem, with its externals classified at the estimates `theta`.
mark_cross_row_terms <- function(problem, theta) {
  model <- problem$model
  for (k in seq_along(model$externals)) {
    part <- Position(function(part) k %in% list_externals(model, part$expressions), model$parts)
    needs <- model$external_needs[[k]]
    if (!is.na(part) && reads_other_rows(problem, k, problem$rows[[part]]$index, theta)) {
      needs$is_cross_row <- TRUE
      needs$rows <- needs$rows %||% problem$rows[[part]]$index %||% seq_len(problem$scope$n)
      check_incomplete_inputs(model, k, part)
    } else {
      needs$rows <- NULL
    }
    needs$incomplete <- NULL
    model$external_needs[[k]] <- needs
  }
  model
}

list_externals <- function(model, codes) cpp_code_numbers(codes, model$shared)$externals

# Whether external `number` gives some rows other values when it sees them apart from the rest. The
# rows keep their order and are not repeated, as a solver of differential equations requires, and
# the tolerance is above such a solver's error.
reads_other_rows <- function(problem, number, index, theta) {
  model <- problem$model
  external <- bind_external(model, number, problem$scope, problem$bound, index)
  rows <- external$rows %||% seq_len(problem$scope$n)
  whole <- external$evaluate(external$get_values(theta))
  model$external_needs[[number]]$rows <- NULL
  tolerance <- 1e-4 * abs(whole) + 1e-6 * max(0, abs(whole[is.finite(whole)]))
  # NA if the function fails on these rows.
  differs <- function(chosen) {
    part <- bind_external(model, number, problem$scope, problem$bound, rows[chosen])
    values <- catch_error(part$evaluate(part$get_values(theta)), NA_real_)
    is_known <- is.finite(whole[chosen])
    any((abs(values - whole[chosen]) > tolerance[chosen])[is_known])
  }
  count <- length(rows)
  halves <- if (count >= 6L) {
    list(seq_len(count %/% 2L), (count %/% 2L + 1L):count, seq.int(2L, count, 2L))
  }
  for (chosen in halves) {
    if (!isFALSE(differs(chosen))) {
      return(TRUE)
    }
  }
  # A function may need two rows, so its failure on one proves nothing.
  singles <- unique(c(which.min(whole), which.max(whole), count))
  count > 1L && any(vapply(singles, differs, NA), na.rm = TRUE)
}

check_incomplete_inputs <- function(model, number, part) {
  needs <- model$external_needs[[number]]
  if (!length(needs$incomplete)) {
    return(invisible())
  }
  lines <- c(
    paste0(
      describe_cross_row_term(model, number), ", but one of its inputs is missing in ",
      describe_rows(needs$incomplete), "."
    ),
    "Fill in the values, or leave those rows out with `subset`."
  )
  if (any(expression_variables(model$parts[[part]]$sources$response) %in% needs$columns)) {
    abort("cross_row_term", lines)
  }
  warn("cross_row_term", lines[1L], "It is computed without those rows.", lines[2L])
}

describe_cross_row_term <- function(model, number) {
  paste(
    backticked(expression_label(model$externals[[number]])), "depends on other rows than its own"
  )
}

# The numbers of the externals, among `numbers`, that depend on other rows.
find_cross_row_terms <- function(model, numbers = seq_along(model$externals)) {
  Filter(function(k) isTRUE(model$external_needs[[k]]$is_cross_row), numbers)
}

# Stops if a fit has such a term, for a request that would give it other rows.
check_rows_separable <- function(fit, request, remedy = NULL) {
  for (k in find_cross_row_terms(fit$model)) {
    abort(
      c("cross_row_term", "unsafe_term"),
      paste0(describe_cross_row_term(fit$model, k), ", so ", request, "."), remedy
    )
  }
}

# Stops if the code needs such a term on the rows `index` of a `new` scope, unless they hold just
# the inputs that it had in the `fitted` scope.
check_cross_row_inputs <- function(model, codes, fitted, new, index) {
  for (k in find_cross_row_terms(model, list_externals(model, codes))) {
    needs <- model$external_needs[[k]]
    get_inputs <- function(scope, rows) {
      lapply(scope$data[needed_columns(model, needs)], function(column) {
        as.vector(without_integers(by_value(take_rows(column, rows))))
      })
    }
    if (!identical(get_inputs(fitted, needs$rows), get_inputs(new, index))) {
      abort(
        c("cross_row_term", "unsafe_term"),
        paste0(describe_cross_row_term(model, k), ", so it cannot be computed for new rows."),
        "Use `fitted()`, or evaluate the formula yourself at `coef()` on a complete set of rows."
      )
    }
  }
}
