# update(fit, add =): the fit of a fit's rows together with more.

# `added` is a data frame, or made by chunks().
add_rows <- function(fit, added) UseMethod("add_rows")

#' @export
add_rows.thetahat_fit <- function(fit, added) {
  check_can_add(fit)
  data <- if (has_rows(fit) && !is_chunks(added)) {
    stack_scopes(list(fit_scope(fit), added_scope(fit, added)))
  } else {
    joined_source(fit, added)
  }
  refit(fit, list(data = data))
}

check_can_add <- function(fit) {
  arguments <- fit$arguments
  if (is.call(arguments$subset)) {
    check_saved_columns(expression_variables(arguments$subset), get_fit_columns(fit))
  }
  for (name in row_arguments) {
    value <- arguments[[name]]
    if (is.atomic(value) && length(value) > 1L) {
      abort(
        "bad_argument",
        paste0("The fit's `", name, "` is a vector, which says nothing of new rows."),
        "Fit with a formula of the columns instead."
      )
    }
  }
}

# The new rows with all the columns that they share with the fit's data.
added_scope <- function(fit, added) {
  if (!is.data.frame(added)) abort_argument("add", "a data frame, or made by `chunks()`", added)
  old <- restore_scope(fit$scope)
  needed <- unique(c(old$columns, argument_columns(fit$arguments[row_arguments], old$data)))
  absent <- needed[!needed %in% names(added)]
  if (length(absent)) abort_missing_column(absent, names(added), "add")
  data <- as_columns(added)
  merge_kinds(column_kinds(old$data[needed], "the fit"), column_kinds(data[needed], "`add`"))
  scope_of(data, attr(data, "n", TRUE), old$env, needed)
}

# A data frame of the columns that all the scopes have.
stack_scopes <- function(scopes) {
  columns <- Reduce(intersect, lapply(scopes, function(scope) names(scope$data)))
  saved <- do.call(c, lapply(scopes, function(scope) attr(scope$data, "saved")))
  omitted <- unlist(saved[names(saved) == "omitted"], use.names = FALSE)
  idle <- if (length(omitted)) columns[cpp_hash_strings(columns) %in% omitted]
  data <- stack_tables(lapply(scopes, function(scope) {
    scope$data[idle] <- lapply(scope$data[idle], mark_gaps)
    as_frame(tidy_chunk(scope$data[columns]), scope$n)
  }))
  if (length(saved)) {
    attr(data, "saved") <- list(
      omitted = omitted, masked = any(unlist(saved[names(saved) == "masked"]))
    )
  }
  data
}

joined_source <- function(fit, added) {
  source <- fit$source %||% chunks(fit_data(fit))
  if (!is_chunks(added)) {
    added_scope(fit, added)
    added <- chunks(added)
  }
  source$.parts <- c(source$.parts, added$.parts)
  source
}

# Merges the cross products, and reads the old rows again only if the new ones change what the
# columns mean or need more digits than were kept.
#' @export
add_rows.thetahat_ls <- function(fit, added) {
  check_can_add(fit)
  arguments <- fit$arguments
  in_memory <- has_rows(fit) && !is_chunks(added)
  is_mergeable <- all(names(arguments)[lengths(arguments) > 0L] %in% mergeable_arguments)
  if (!is_mergeable || uses_fitted(arguments$weights %||% arguments$sd) || !acts_on_any_rows(fit)) {
    return(NextMethod())
  }
  piece <- if (!is_chunks(added)) added_scope(fit, added)
  model <- list(
    scope = watch_columns(restore_scope(fit$scope), arguments[row_arguments]), design = fit$design,
    response = fit$response
  )
  plan <- c(linear_plan(model, arguments, fit$design), list(origin = origin_of(fit$sums)))
  if (!has_rows(fit)) {
    plan$kinds <- column_kinds(plan$sample[!vapply(plan$sample, is.logical, NA)], "the fit")
  }
  more <- if (!in_memory) {
    source <- if (is_chunks(added)) added else chunks(added)
    fold_chunks(source, sum_linear_chunk, merge_linear_chunks, plan)$total
  } else if (piece$n > 0L) {
    data <- fill_unknown(tidy_chunk(added, plan$columns), plan$sample)
    chunk <- linear_chunk_rows(data, plan)
    sum_linear_chunk(data, replace(plan, "sample_size", 0L), chunk)
  }
  if (is.null(more)) {
    return(fit)
  }
  sums <- merge_totals(fit$sums, more$sums, cpp_merge_linear_sums)
  model[c("sums", "solution")] <- solve_sums(model, sums)
  if (
    isTRUE(more$unsummed) ||
      model$solution$needs_precise_products ||
      model$solution$needs_residual_pass
  ) {
    return(NextMethod())
  }
  model$ranges <- merge_ranges(fit$ranges, more$ranges)
  if (in_memory) {
    model <- append_rows(model, fit, piece, chunk)
  } else {
    if (has_rows(fit)) model$scope <- make_subsample_scope(fit, plan)
    model$rows <- merge_tallies(if (has_rows(fit)) tally_rows(fit$rows) else fit$rows, more$rows)
  }
  result <- new_ls_fit(model, arguments, fit$errors, fit$call)
  if (!in_memory) result <- replace_subsample_rows(result, joined_source(fit, added), model$rows)
  warn_dependencies(result)
}

# A scope of the subsample of a fit's rows, which are in memory.
make_subsample_scope <- function(fit, plan) {
  data <- sum_linear_chunk(
    fit_data(fit)[plan$columns], plan[names(plan) != "design"]
  )$subsample$data
  scope_of(as_columns(data), nrow(data), plan$scope$env, plan$columns)
}

mergeable_arguments <- c("formula", row_arguments, "scaled", "na.action", "contrasts", "control")

acts_on_any_rows <- function(fit) {
  if (!has_rows(fit)) {
    return(TRUE)
  }
  terms <- c(list(fit$response), fit$design$inputs, fit$design$offsets)
  !any_learnt(terms) && all(vapply(fit$arguments[row_arguments], is_rowwise_argument, NA))
}

# Gives `model` the fit's rows and then those of the scope `piece`. The columns are not joined until
# they are needed: see check_scope().
append_rows <- function(model, fit, piece, chunk) {
  old <- fit$rows
  n <- fit$scope$n
  join <- function(name, all = FALSE) {
    first <- old[[name]]
    second <- chunk$rows[[name]]
    if (is.null(first) && is.null(second)) {
      return(NULL)
    }
    c(first %||% if (all) seq_len(n), n + (second %||% if (all) seq_len(piece$n)))
  }
  model$rows <- list(
    index = join("index", TRUE), n = old$n + chunk$rows$n, subset = join("subset", TRUE),
    policy = old$policy, missing = join("missing"), zero = join("zero"),
    missing_in = unique(c(old$missing_in, chunk$rows$missing_in))
  )
  piece <- retain_scope(
    piece, fit$arguments, get_used_rows(chunk$rows$index, piece$n), chunk$rows, design = fit$design
  )
  model$scope <- fit$scope
  model$scope$pieces <- c(fit$scope$pieces %||% list(fit$scope), list(piece))
  model$scope[c("n", "row_names")] <- list(n + piece$n, NULL)
  model$problem <- list(
    weights = c(fit[["weights"]], row_precisions(chunk$noise)),
    counts = c(fit[["counts"]], chunk$noise$counts)
  )
  model
}
