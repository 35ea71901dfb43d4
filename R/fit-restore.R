# The inputs of a fit, for fitting it again: the originals in the process that made the fit, and
# otherwise what was saved of them. See fit-retain.R.

restore_scope <- function(scope) {
  original <- get_transient(scope$original)
  if (!is.null(original)) {
    scope[names(original)] <- original
    scope$original <- NULL
  }
  scope
}

# The columns of a fit's data that are at hand, unchecked.
get_fit_columns <- function(fit) restore_scope(fit$scope)$data

abort_needs_data <- function(reason) {
  abort(
    "needs_data", reason,
    "Give the original `data` again, as in `fit <- update(fit, data = d)`."
  )
}

# Stops if one of the variables `names` was a column of the data that a saved fit left out. A
# variable of that name in the workspace must not be taken in its place.
check_saved_columns <- function(names, data) {
  omitted <- attr(data, "saved")$omitted
  if (length(omitted) && length(names)) {
    absent <- names[cpp_hash_strings(names) %in% omitted]
    if (length(absent)) {
      abort_needs_data(paste0(
        "The fit was saved without ", backticked(absent), ", which its model did not use."
      ))
    }
  }
}

# The fit with `data`, which must be those that it was made from, as its original data.
attach_data <- function(fit, data) {
  if (is.null(data)) {
    return(fit)
  }
  scope <- fit_scope(fit)
  columns <- as_columns(data)
  index <- fit$rows$index
  get_values <- function(column) as.vector(take_rows(by_value(column), index))
  for (name in setdiff(scope$columns, c(scope$idle_columns, offset_column))) {
    is_same <- NROW(columns[[name]]) == scope$n &&
      isTRUE(all.equal(get_values(columns[[name]]), get_values(scope$data[[name]]), tolerance = 0))
    if (!is_same) {
      abort("data_changed", paste0(
        "`data` must be the data that were fitted, but its ", backticked(name), " differs."
      ))
    }
  }
  columns[[offset_column]] <- scope$data[[offset_column]]
  fit$scope <- scope_of(columns, scope$n, scope$env, scope$columns)
  fit
}

# The arguments with which a fit, or a fit by group, selects the same rows of `data` again.
restore_arguments <- function(fit, data) {
  unmask <- function(value) if (is.list(value)) lapply(value, unmask) else unmask_rows(value)
  arguments <- fit$arguments
  is_masked <- vapply(arguments, function(value) is.numeric(value) || is.list(value), NA) &
    names(arguments) %in% c(per_row_arguments, "cov") & !vapply(arguments, is.object, NA)
  arguments[is_masked] <- lapply(arguments[is_masked], unmask)
  saved <- attr(data, "saved")
  if (!is.null(saved) && is.call(arguments$subset)) arguments$subset <- fit$rows$subset
  if (isTRUE(saved$masked) && identical(arguments$na.action, "na.fail")) {
    arguments$na.action <- "na.omit"
  }
  arguments
}

# The terms of a fit that depend on all the rows, by label, for make_prediction_term() to use on
# masked data. relevel() and C() only change a coding, which a frozen term does not hold.
list_learnt_terms <- function(fit) {
  terms <- list()
  map_terms(unclass(fit), function(term) {
    if (term$learnt && !grepl("^(relevel|C)\\(", term$label)) terms[[term$label]] <<- term
    term
  })
  terms
}

# Stops if update() with these `changes` could need rows that a saved fit does not hold.
check_saved_rows <- function(fit, changes) {
  if (!isTRUE(attr(get_fit_columns(fit), "saved")$masked)) {
    return(invisible())
  }
  changed <- names(changes)
  old <- as.vector(find_formulas(fit$arguments[changed]), "expression")
  new <- as.vector(find_formulas(changes), "expression")
  removed <- setdiff(expression_variables(old), expression_variables(new))
  had_gaps <- vapply(
    removed, function(name) any(grepl(name, fit$rows$missing_in, fixed = TRUE)), NA
  )
  may_add_rows <- any(had_gaps) || ("subset" %in% changed && !is.null(fit$rows$subset)) ||
    any(changed %in% fit$rows$missing_in) ||
    (any(changed %in% c("weights", "counts")) && length(fit$rows$zero) > 0L)
  if ("data" %in% changed) {
    kept <- fit$arguments[setdiff(c(per_row_arguments, "cov"), changed)]
    is_vector <- vapply(kept, function(value) {
      is.numeric(value) && NROW(value) > 1L || is.list(value) && is.numeric(unlist(value))
    }, NA) & !vapply(kept, is.object, NA)
    if (may_add_rows && any(is_vector)) {
      abort("needs_data", paste0(
        "The fit was saved with ", backticked(names(kept)[is_vector]),
        " for the rows that it used alone. Give that argument again."
      ))
    }
    return(invisible())
  }
  by_row <- c(rowwise_functions, "factor", "%in%", "c", called_functions(old))
  if (may_add_rows || (!is.null(fit$design) || "subset" %in% changed) &&
    !all(called_functions(new) %in% by_row)) {
    abort_needs_data("The fit was saved without the rows that it did not use, which this may need.")
  }
}

# The parts of a source of chunks, as retain_source() was given them.
restore_parts <- function(source) {
  lapply(source$.parts, function(part) {
    if (part$kind != "transient") {
      return(part)
    }
    get_transient(part$handle) %||% abort(
      "needs_data", "This needs the chunks again, and the fit was saved without their source.",
      "Give them as `data`, as in `fit <- update(fit, data = chunks(connection, query))`."
    )
  })
}
