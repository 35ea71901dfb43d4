# What a fit retains of its inputs. Serialised, it holds the columns that the model used, with NA in
# the rows that it did not use. The originals are transient: see transient.R and fit-restore.R.

#' Saving a fit
#'
#' [saveRDS()] and [save()] write a fit whole, and later versions of the package open it. What is
#' written is what the model used:
#'
#' * the columns in its formulas, and not those that only `subset` names;
#' * their values in the rows that were fitted. Other rows are `NA`, and the labels of levels that
#'   occur only there are replaced. A weight or a function of parameters that reads other rows keeps
#'   them, and so does a fit by group with terms such as `poly()`;
#' * the constants and functions of the workspace that it names, without their source files or other
#'   variables. Of `d$x` it is the column `x` alone;
#' * the call as it was typed, but for a call of [chunks()];
#' * from chunks, a sample of the rows used, and the file names if the default reader read them.
#'   Tables, functions, queries and connections are not written.
#'
#' The same holds for a summary, a bootstrap and anything else that contains a fit.
#'
#' In the R process that made it, a fit still reaches all its data, so [update()], [add1()] and
#' `cluster = ~ id` can use any row or column. After a reload, they stop with an error of class
#' `thetahat_needs_data` if they need what was not written. Give them `data`.
#'
#' @examples
#' file <- tempfile(fileext = ".rds")
#' saveRDS(fit_ls(mpg ~ wt, mtcars), file)
#' fit <- readRDS(file)
#' try(update(fit, . ~ . + hp))
#' update(fit, . ~ . + hp, data = mtcars)
#' @name saved_fits
NULL

# The arguments of a fitter that may have a value for each row.
per_row_arguments <- c("weights", "sd", "counts", "sd_x", "cor", "truncate")

# Applies retain_scope() to the fields of a fit, and masks all else that has a value for each row.
retain_fit <- function(fit) {
  scope <- fit$scope
  index <- if (has_rows(fit)) get_used_rows(fit$rows$index, scope$n)
  variant <- fit$problem$variant
  arguments <- c(fit$arguments, variant$arguments)
  if (is.null(scope$pieces)) {
    fit$scope <- retain_scope(scope, arguments, index, fit$rows, fit$model, fit$design)
  }
  if (!is.null(variant$scope)) variant$scope <- fit$scope
  if (!is.null(index)) {
    fit <- mask_fit_rows(fit, index, scope$n)
    if (!is.null(variant$scope)) variant <- mask_fit_rows(variant, index, scope$n)
  }
  if (!is.null(variant)) fit$problem$variant <- variant
  if (length(fit$arguments$contrasts)) {
    fit$arguments$contrasts <- slim_value(fit$arguments$contrasts, new.env())
  }
  fit
}

# `index`, or NULL if it holds all `n` rows.
get_used_rows <- function(index, n) {
  if (!is.null(index) && (length(index) < n || !all(tabulate(index, n) > 0L))) index
}

# A scope with only the columns that a model and its `arguments` use, masked outside the rows in
# `index`. `rows` is from select_rows(). The scope gains:
#   original      a transient list of its `data` and `row_names`
#   saved_rows    `index`, which the checksum is then limited to
#   idle_columns  those that a formula takes out again, as in `. - id`: only their gaps are kept
# The attribute "saved" of its `data` holds the hashed names of the `omitted` columns, and whether
# the rows are `masked`.
retain_scope <- function(scope, arguments, index, rows, model = NULL, design = NULL) {
  scope <- restore_scope(scope)
  data <- scope$data
  formulas <- find_formulas(arguments[names(arguments) != "subset"])
  used <- c(scope$columns, find_data_variables(formulas, model$parameters))
  is_used <- names(data) %in% used | "." %in% find_data_variables(formulas[!length(design)])
  idle <- find_idle_columns(formulas, model, design, names(data))
  if (all(is_used) && is.null(index) && !length(idle)) {
    return(scope)
  }
  original <- scope[c("data", "row_names")]
  before <- attr(data, "saved")
  omitted <- c(before$omitted, cpp_hash_strings(c(character(), names(data)[!is_used], idle)))
  scope$data <- data[is_used]
  scope$data[idle] <- lapply(data[idle], mark_gaps)
  if (!is.null(index)) scope <- mask_scope_rows(scope, arguments, index, rows, model)
  attributes(scope$data) <- list(
    names = names(scope$data), n = attr(data, "n", TRUE), watched = attr(data, "watched"),
    row_names = scope$row_names,
    saved = list(omitted = omitted, masked = !is.null(index) || isTRUE(before$masked))
  )
  scope$original <- new_transient(original)
  if (!is.null(index) || length(idle) || !is.null(scope$saved_rows)) {
    scope[c("saved_rows", "idle_columns")] <- list(index, idle)
    scope$checksum <- scope_checksum(replace(scope, "data", list(data)))
  }
  scope
}

# The formulas among `arguments`, at any depth.
find_formulas <- function(arguments) {
  formulas <- list()
  for (value in arguments) {
    if (is.call(value)) formulas <- c(formulas, list(value))
    if (is.list(value)) formulas <- c(formulas, find_formulas(value))
  }
  formulas
}

# A parameter hides a column of its name, except on the left of a formula.
find_data_variables <- function(formulas, parameters = NULL) {
  variables <- expression_variables(as.vector(formulas, "expression"))
  if (!length(parameters)) {
    return(variables)
  }
  left_sides <- lapply(formulas[lengths(formulas) == 3L], `[[`, 2L)
  c(variables[!variables %in% parameters], find_data_variables(left_sides))
}

find_idle_columns <- function(formulas, model, design, columns) {
  designs <- c(list(design), lapply(model$slots, `[[`, "design"))
  idle <- unlist(lapply(designs, `[[`, "idle"))
  if (!length(idle)) {
    return(NULL)
  }
  terms <- c(model$terms, lapply(model$slots, `[[`, "index"))
  for (each in designs) terms <- c(terms, each$inputs, each$offsets)
  # A weight is a one-sided formula, and a response is the left of another.
  others <- find_data_variables(lapply(formulas, `[[`, 2L))
  setdiff(
    intersect(as.character(Filter(is.symbol, idle)), columns), c(cpp_term_variables(terms), others)
  )
}

# NA in the rows where `column` is missing, and FALSE in the others.
mark_gaps <- function(column) {
  marks <- logical(NROW(column))
  column <- by_value(column)
  if (is.atomic(column) && anyNA(column)) marks[!complete.cases(column)] <- NA
  marks
}

mask_scope_rows <- function(scope, arguments, index, rows, model) {
  formulas <- find_formulas(arguments)
  labels <- find_strings(formulas)
  inputs <- find_input_rows(scope, arguments, rows, model)
  for (name in names(scope$data)) {
    own <- if (is.null(inputs[[name]])) index else get_used_rows(c(index, inputs[[name]]), scope$n)
    if (!is.null(own) && NROW(scope$data[[name]]) == scope$n) {
      scope$data[[name]] <- mask_rows(scope$data[[name]], own, labels)
    }
  }
  if (!is.null(scope$row_names)) {
    labelled <- if (identical(rows$policy, "exclude")) c(index, rows$missing, rows$zero) else index
    scope$row_names <- mask_rows(scope$row_names, labelled)
  }
  for (formula in formulas) mask_workspace_rows(formula, index, scope$n)
  model_formulas <- find_formulas(arguments[formula_arguments])
  mask_workspace_rows(as.vector(model_formulas, "expression"), index, scope$n, scope$env)
  scope
}

# By column, the further rows that a fit reads: those that a weight such as `~ x / mean(x)`, a
# function of whole columns, or the steps of an `ar1()` series depend on.
find_input_rows <- function(scope, arguments, rows, model) {
  inputs <- list()
  for (formula in find_formulas(arguments[names(arguments) %in% per_row_arguments])) {
    reads_other_rows <- !is_rowwise_argument(formula) &&
      (uses_fitted(formula) || noise_learns(formula, scope))
    if (reads_other_rows) inputs[expression_variables(formula)] <- list(seq_len(scope$n))
  }
  add <- function(columns, index) {
    for (name in columns) inputs[[name]] <<- c(inputs[[name]], index)
  }
  form <- if (is.list(arguments$cov)) arguments$cov$form[[2L]]
  if (call_name(form) == "|" && !is.language(form[[2L]])) {
    add(expression_variables(form), c(rows$missing, rows$zero))
  }
  for (needs in model$external_needs) add(needed_columns(model, needs), needs$rows)
  inputs
}

# Masks the values in `env` with `n` rows, such as the `d` of `d$x`, if `code` reads them by row.
mask_workspace_rows <- function(code, index, n, env = environment(code)) {
  is_slim <- is.environment(env) && !identical(env, topenv(env))
  by_row <- c(rowwise_functions, "$", "[[", "factor", "as.factor", "Surv")
  if (!is_slim || !all(called_functions(code) %in% by_row) || "[" %in% all.names(code)) {
    return(invisible())
  }
  for (name in intersect(expression_variables(code), names(env))) {
    value <- get_saved_value(name, env)
    if ((is.atomic(value) || is.data.frame(value)) && NROW(value) == n) {
      bind_transient(name, env[[name]], mask_rows(value, index, find_strings(code)), env)
    }
  }
}

mask_fit_rows <- function(fit, index, n) {
  fit <- mask_row_values(fit, index, n)
  for (k in seq_along(fit$parts)) fit$parts[[k]] <- mask_row_values(fit$parts[[k]], index, n)
  for (k in seq_along(fit$model$parts)) {
    fit$model$parts[[k]]$noise <- mask_row_values(fit$model$parts[[k]]$noise, index, n)
  }
  fit$arguments <- mask_row_values(fit$arguments, index, n)
  map_terms(fit, function(term) {
    if (NROW(term$value) == n) term$value <- mask_rows(term$value, index)
    term
  })
}

# Masks the elements of the list `values` that are named in `per_row_arguments`, and a matrix `cov`.
mask_row_values <- function(values, index, n) {
  mask <- function(value) {
    if (is.list(value)) {
      return(lapply(value, mask))
    }
    if (is.atomic(value) && NROW(value) == n) mask_rows(value, index) else value
  }
  for (k in which(names(values) %in% per_row_arguments & lengths(values) > 0L)) {
    values[[k]] <- mask(values[[k]])
  }
  if (is.matrix(values[["cov"]])) {
    # Independent rows of variance 1 take the place of the others, so that it stays a covariance.
    original <- unmask_rows(values$cov)
    masked <- diag(n)
    masked[index, index] <- original[index, index]
    values$cov <- cpp_new_view(masked, seq_len(n), original)
  }
  values
}

# Replaces each frozen term in the fields of a fit by change(term).
map_terms <- function(fit, change) {
  visit <- function(value) {
    if (is.logical(value[["portable"]])) {
      return(change(value))
    }
    for (k in seq_along(value)) {
      if (is.list(value[[k]]) && length(value[[k]])) value[[k]] <- visit(value[[k]])
    }
    value
  }
  fields <- intersect(c("response", "design", "model", "parts"), names(fit))
  fit[fields] <- visit(.subset(fit, fields))
  fit
}

# A source of chunks in which all but plain files are transient, since tables hold every row and
# column, and a function or a reader's arguments may hold a connection or a password.
retain_source <- function(source) {
  source$.parts <- lapply(source$.parts, function(part) {
    is_safe <- part$kind == "transient" || (part$kind == "files" && is.null(part$read))
    if (is_safe) part else list(kind = "transient", handle = new_transient(part))
  })
  source
}
