# The passes after scan_chunks(), which add up each chunk's share of a curve's or a likelihood's
# sums.

# What later passes need.
chunked_objective <- function(scanned, problem) {
  plan <- scanned$plan
  plan$names <- problem$model$names
  for (name in formula_arguments[lengths(plan$arguments[formula_arguments]) > 0L]) {
    plan$arguments[[name]] <-
      drop_columns(plan$arguments[[name]], c(plan$columns, problem$model$parameters))
  }
  plan$idle_columns <- find_idle_columns(
    find_formulas(plan$arguments), problem$model, NULL, plan$columns
  )
  plan$sample <- mark_idle_columns(plan$sample, plan)
  plan$costly <- length(problem$model$externals) > 0L
  list(source = scanned$source, plan = plan, marks = scanned$marks)
}

mark_idle_columns <- function(data, plan) {
  if (length(plan$idle_columns)) {
    data[plan$idle_columns] <- lapply(data[plan$idle_columns], mark_gaps)
  }
  data
}

drop_columns <- function(formulas, names) {
  if (is.list(formulas)) {
    lapply(formulas, drop_columns, names)
  } else if (!is.null(formulas)) {
    slim_formula(formulas, names)
  }
}

# The total over all chunks, with `...` added to the plan.
sum_over_chunks <- function(objective, ...) {
  plan <- c(objective$plan, list(...))
  merge <- chunk_methods(plan$arguments)$merge
  fold_chunks(objective$source, evaluate_chunk, merge, plan, objective$marks)$total
}

# sum(...) is sum_over_chunks() with these `...` and its own, but does not repeat one of its last
# few passes. last() gives the latest result.
remembered_passes <- function(objective, ...) {
  objective$plan <- c(objective$plan, list(...))
  seen <- list()
  sum <- function(...) {
    asked <- list(...)
    for (pass in seen) {
      if (identical(pass$asked, asked)) {
        return(pass$total)
      }
    }
    total <- sum_over_chunks(objective, ...)
    seen <<- c(list(list(asked = asked, total = total)), utils::head(seen, 7L))
    total
  }
  list(sum = sum, last = function() if (length(seen)) seen[[1L]]$total)
}

evaluate_chunk <- function(data, plan) {
  problem <- describe_chunk(data, plan)
  share <- chunk_methods(plan$arguments)$evaluate(problem, plan)
  share$tally <- tally_parts(problem)
  share
}

tally_parts <- function(problem) Reduce(merge_tallies, lapply(problem$rows, tally_rows))

# The problem of a chunk's rows. For each part, `anchors` are the rows that every chunk is joined
# by.
describe_chunk <- function(data, plan) {
  n <- nrow(data)
  data <- mark_idle_columns(data, plan)
  for (name in names(plan$sample)[vapply(plan$sample, is.factor, NA)]) {
    value <- quick_factor(data[[name]])
    levels <- union(levels(plan$sample[[name]]), levels(value))
    data[[name]] <- structure(
      match(levels(value), levels)[value], levels = levels, class = oldClass(plan$sample[[name]])
    )
  }
  columns <- as_columns(stack_tables(list(data, plan$sample)))
  problem <- suppressMessages(suppressWarnings(
    chunk_methods(plan$arguments)$describe(plan$arguments, columns), "thetahat_warning"
  ))
  if (!identical(problem$model$names, plan$names)) {
    abort(
      "new_level",
      paste0(
        "The sample of the chunks did not lead to the coefficients ",
        backticked(setdiff(problem$model$names, plan$names)), "."
      ),
      "Store the groups that they belong to as a column of the chunks."
    )
  }
  own <- function(rows) rows[rows <= n]
  problem$anchors <- list()
  for (k in seq_along(problem$rows)) {
    rows <- problem$rows[[k]]
    problem$anchors[[k]] <- if (is.null(rows$index)) {
      n + seq_len(nrow(plan$sample))
    } else {
      rows$index[rows$index > n]
    }
    rows$index <- problem$bound$parts[[k]]$index <- if (is.null(rows$index)) {
      seq_len(n)
    } else {
      own(rows$index)
    }
    rows[c("n", "missing", "zero")] <- list(
      length(rows$index), own(rows[["missing"]]), own(rows$zero)
    )
    problem$rows[[k]] <- rows
  }
  problem
}

# Stops unless the subsample's `value`, as get(share) reads it, is the sum of those of its pieces.
# That fails where a function that is called in R looks across rows.
check_additive <- function(objective, subsample, get, ...) {
  plan <- c(objective$plan, list(...))
  value <- function(rows) get(evaluate_chunk(data_on_rows(subsample[plan$columns], rows), plan))
  n <- nrow(subsample)
  first <- seq_len(n) <= n / 3 | seq_len(n) %% 4L == 0L
  if (all(first) || !any(first)) {
    return(invisible())
  }
  pieces <- c(value(which(first)), value(which(!first)))
  if (!isTRUE(abs(value(seq_len(n)) - sum(pieces)) <= 1e-9 * sum(abs(pieces)) + 1e-300)) {
    abort(
      "whole_data_term",
      paste0(
        backticked(format_formula(plan$arguments$formula)),
        " gives a row a value that depends on other rows, so it cannot be fitted a chunk at a time."
      ),
      "Use only functions that act on each row by itself."
    )
  }
}
