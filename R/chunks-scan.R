# Curves and likelihoods on chunks. A first pass makes a subsample, from which the model is
# described and a start is found. In each later pass a chunk is joined by the subsample's level
# rows, so that the same description gives it the same coefficients, and its own rows are then
# evaluated.

model_subsample_size <- 20000L

formula_arguments <- c("formula", "where", "submodels")

# `arguments` are those of a fit_*() function, as captured. Gives the `source`, the `subsample` as a
# data frame with a column for each of the chunks', whether that `is_whole` or lacks some rows, and
# the `plan` and `marks` for later passes.
scan_chunks <- function(source, arguments) {
  per_row <- names(arguments)[names(arguments) %in% c(row_arguments, "truncate")]
  check_chunk_arguments(arguments[per_row])
  slim <- function(value) if (is.list(value)) lapply(value, slim) else slim_formula(value, NULL)
  for (name in formula_arguments) {
    if (length(arguments[[name]])) {
      as_formula_list(arguments[[name]], name, "y ~ x")
      arguments[[name]] <- slim(arguments[[name]])
    }
  }
  plan <- list(arguments = arguments, per_row = per_row, refine = refine_column_plan)
  pass <- fold_chunks(source, scan_chunk, merge_scanned_chunks, plan, title = "Sampling chunks")
  check_some_rows(pass$total)
  subsample <- drop_unused_rows(pass$total$subsample, arguments)
  plan <- pass$plan
  priority <- subsample$priority
  # A slope for each level can be centred only on several of its rows.
  count <- min(100L + 10L * length(subsample$level_rows), 2000L)
  shown <- if (length(priority) > count) order(priority)[seq_len(count)] else TRUE
  shown <- replace(logical(length(priority)), shown, TRUE)
  plan$sample <- data_on_rows(subsample$data, which(replace(shown, subsample$level_rows, TRUE)))
  list(
    source = source, subsample = with_header(subsample$data, plan), plan = plan, marks = pass$marks,
    is_whole = length(priority) == sum(unlist(lapply(pass$marks, `[[`, "n")))
  )
}

# The subsample without the rows that no formula can use, unless there are no others, and without
# the labels of the levels that it lacks.
drop_unused_rows <- function(subsample, arguments) {
  rows <- which(rep_len(
    completeness(subsample$data, unlist(list(arguments$formula)), NULL) > 0,
    length(subsample$priority)
  ))
  if (length(rows)) {
    level_rows <- subsample$level_rows[subsample$level_rows %in% rows]
    subsample[c("data", "priority", "level_rows")] <- list(
      data_on_rows(subsample$data, rows), subsample$priority[rows], match(level_rows, rows)
    )
  }
  subsample$data <- mask_unused_levels(subsample$data, arguments)
  subsample
}

mask_unused_levels <- function(data, arguments) {
  labels <- find_strings(find_formulas(arguments))
  is_factor <- vapply(data, is.factor, NA)
  data[is_factor] <- lapply(data[is_factor], mask_levels, NULL, labels)
  data
}

merge_scanned_chunks <- function(first, second) {
  list(subsample = merge_totals(first$subsample, second$subsample, merge_subsamples))
}

# The unused columns come back empty, since a parameter must not be a misspelling of one.
with_header <- function(data, plan) {
  n <- .row_names_info(data, 2L)
  data <- unclass(data)
  data[plan$header[!plan$header %in% c(names(data), "")]] <- list(rep.int(NA, n))
  as_frame(data, n)
}

refine_column_plan <- function(data, plan) {
  written <- unlist(plan$arguments[c(formula_arguments, plan$per_row)])
  used <- expression_variables(as.expression(written[vapply(written, is.call, NA)]))
  plan$refine <- NULL
  plan$header <- header <- names(data)
  plan$columns <- if ("." %in% used) header else unique(header[header %in% used])
  if (!length(plan$columns)) abort_missing_column(used[1L], header)
  plan
}

scan_chunk <- function(data, plan) {
  arguments <- plan$arguments
  columns <- as_columns(data)
  scope <- list(data = columns, n = attr(columns, "n", TRUE))
  index <- subset_rows(arguments$subset, scope)
  for (name in c("weights", "counts")) {
    if (is.list(arguments[[name]]) || uses_fitted(arguments[[name]])) next
    value <- row_values(arguments[[name]], name, scope)
    if (!is.null(value)) index <- rows_where(take_rows(value, index) != 0, index)
  }
  if (identical(index, integer())) {
    return(list())
  }
  values <- list()
  for (formula in unlist(arguments[formula_arguments])) {
    scope$env <- environment(formula)
    values <- c(values, grouping_values(formula, scope))
  }
  values <- values[!duplicated(names(values))]
  # A level row must be a row that is used, and each formula uses those that are complete for it.
  patterns <- completeness(columns, unlist(list(arguments$formula)), index)
  level_rows <- integer()
  for (pattern in unique(patterns)) {
    own <- rows_where(patterns == pattern, index)
    first <- `names<-`(own[1L] %||% 1L, paste("pattern", pattern))
    level_rows <- c(level_rows, first, find_level_rows(values, own, pattern))
  }
  if (any(patterns > 0)) {
    index <- rows_where(patterns > 0, index)
    level_rows <- c(level_rows, find_extreme_rows(columns, index))
  }
  list(subsample = subsample_chunk(data, index, level_rows, model_subsample_size))
}

# Those of the rows in `index` for which `condition`, which runs over them, is true.
rows_where <- function(condition, index) {
  if (isTRUE(all(condition))) index else index[which(condition)] %||% which(condition)
}

# For each row in `index`, or for all if they agree, a bit for each formula that has all it needs.
completeness <- function(columns, formulas, index) {
  own <- lapply(formulas, expression_variables)
  columns <- lapply(columns, by_value)
  gaps <- names(columns)[vapply(columns, anyNA, NA)]
  bits <- 0
  for (k in seq_along(own)) {
    needed <- columns[gaps[gaps %in% own[[k]] | !gaps %in% unlist(own)]]
    complete <- if (length(needed)) take_rows(do.call(complete.cases, unname(needed)), index) else 1
    bits <- bits + 2^(k - 1) * complete
  }
  bits
}

# The values, by label, of those parts of an expression that put the rows into groups.
grouping_values <- function(expression, scope, is_index = FALSE) {
  if (identical(expression, quote(.))) {
    return(Filter(is_text, scope$data))
  }
  used <- if (is.language(expression)) expression_variables(expression)
  columns <- scope$data[used[used %in% names(scope$data)]]
  joining <- c("~", "+", "-", "*", "/", "^", "(")
  is_arithmetic <- !is_index && are_bare_numbers(columns) &&
    all(all.names(expression) %in% c(used, joining))
  if (!"." %in% used && (!length(columns) || is_arithmetic)) {
    return(NULL)
  }
  joins <- call_name(expression) %in% c(joining, ":", "%in%")
  if (is_index || !(joins || "[" %in% all.names(expression))) {
    value <- catch_error(suppressWarnings(evaluate_data(expression, scope)))
    if (is_index && is.symbol(expression)) value <- as_identifiers(columns[[1L]])
    if (!is.null(value)) {
      groups <- (is_index || is_text(value) || is.logical(value)) && length(value) == scope$n
      if (groups && is.symbol(expression) && is.character(value) && !is_index) {
        suppressWarnings(check_text_levels(as.character(expression), value, unique(value), scope$n))
      }
      return(if (groups) setNames(list(value), expression_label(expression)))
    }
  }
  if (is_index_call(expression)) {
    return(grouping_values(expression[[3L]], scope, TRUE))
  }
  if (is.call(expression)) {
    do.call(c, lapply(unname(as.list(expression))[-1L], grouping_values, scope))
  }
}

# The code for the fitter whose `arguments` these are, which a saved fit must not hold.
# describe(arguments, columns) gives a result of arithmetic_model(), perhaps extended;
# evaluate(problem, plan) a chunk's share of something; and merge(first, second) two shares' sum.
chunk_methods <- function(arguments) {
  if ("prior" %in% names(arguments)) {
    list(describe = bayes_model, evaluate = posterior_share, merge = merge_posterior_shares)
  } else if ("penalty" %in% names(arguments)) {
    list(describe = likelihood_problem, evaluate = likelihood_share, merge = merge_likelihoods)
  } else {
    list(describe = curve_model, evaluate = linearize_chunk, merge = merge_linearized)
  }
}

describe_subsample <- function(scanned) {
  arguments <- scanned$plan$arguments
  problem <- chunk_methods(arguments)$describe(arguments, as_columns(scanned$subsample))
  model <- problem$model
  check_dense_model(model, "a fit from chunks")
  scope <- problem$scope
  borrowed <- scope$columns[!scope$columns %in% names(scanned$subsample)]
  if (length(borrowed)) abort_missing_column(borrowed, scanned$plan$header)
  terms <- list()
  for (k in which(vapply(model$terms, `[[`, NA, "learnt"))) {
    # Other terms are constants, or columns that the description computes for itself.
    source <- model$term_sources[[k]]
    if (!length(used_columns(source, scope))) next
    terms <- c(terms, list(replace(model$terms[[k]], "label", expression_label(source))))
  }
  for (slot in model$slots) {
    terms <- c(terms, slot$design$inputs, if (!is.null(slot$index)) list(slot$index))
  }
  check_chunk_terms(terms, arguments[scanned$plan$per_row], scope)
  problem
}

# Turns a fit that was assembled on the subsample into one of all the chunks.
replace_subsample_rows <- function(fit, source, tally) {
  fit[c("weights", "counts", "stacked", "na.action")] <- NULL
  fit$rows <- tally
  fit$source <- retain_source(source)
  if (!is.null(fit$problem$chunks)) fit$problem$chunks$source <- fit$source
  fit$scope$sketch <- TRUE
  fit
}

# For a caller that builds a problem from the fit's rows only to run it on the chunks.
use_subsample <- function(fit) {
  fit$scope$sketch <- NULL
  fit
}
