# One independent fit for each group: the `by` argument of every fitter. The result holds the
# estimates alone, and makes a group's whole fit when it is asked for:
#
#   keys       a data frame with a row for each group, and `labels`
#   index      the rows of one group after another, and their `sizes`
#   estimates  see study-batch.R; `uniform` says whether all come from one model of the whole data
#   used       then the rows that it could use, or NULL for all
#   refitted   with such a model, the groups that did not suit it, and `inflation` the most by which
#              the variances of the others cancel in a linear prediction
#   outline    if there is one, what the fits of all groups have in common: see typical_fit()
#   scope      the data, and `by` the expressions that group them

# Faults of single rows, which must fail their own groups alone.
row_faults <- paste0("thetahat_", c(
  "infinite_value", "undefined_value", "bad_sd", "bad_weights", "bad_counts", "missing_values",
  "outside_support"
))

fit_groups <- function(fitter, arguments, columns, by, call, caller) {
  if (is_chunks(columns)) abort("bad_argument", "`by` needs the data in memory, not in chunks.")
  groups <- find_groups(by, arguments, columns, caller)
  groups[c("fitter", "call", "format")] <- list(fitter, lighten_call(call), fit_format)
  count <- length(groups$sizes)
  if (fitter == "fit_bayes") groups$seeds <- draw_seeds(count)
  arguments <- groups$arguments
  arguments$subset <- if (length(groups$index) < groups$scope$n) sort(groups$index)
  owners <- if (!is.null(arguments$cov)) {
    replace(integer(groups$scope$n), groups$index, rep.int(seq_len(count), groups$sizes))
  }
  plan <- tryCatch(
    native_plan(fitter, arguments, groups$scope$data, owners),
    thetahat_error = function(e) if (!inherits(e, row_faults)) stop(e)
  )
  # Each group must have its own mean in `x - mean(x)`, and its own diagnostics of chains.
  learnt <- isTRUE(plan$learnt)
  noise <- arguments[c(noise_arguments, "truncate")]
  if (identical(plan$method, "nuts") || noise_learns(noise, groups$scope)) plan <- NULL
  if (learnt) plan <- if (!is.null(plan$outline$design)) learn_by_group(plan, groups)
  estimates <- bind_estimates(run_batches(
    count, if (is.null(plan)) 8L else 2500L, fit_some_groups, list(groups = groups, plan = plan),
    random = fitter == "fit_bayes"
  ))
  if (!is.null(estimates$error) && !nrow(estimates$points)) stop(estimates$error)
  if (learnt) plan <- NULL
  groups$uniform <- !is.null(plan) && !any(estimates$refitted) && fitter != "fit_bayes"
  groups$used <- plan$rows[[1L]]
  if (!is.null(plan$outline)) groups <- add_outline(groups, plan)
  if (!is.null(plan) && fitter != "fit_bayes") {
    groups[c("inflation", "refitted")] <- list(max(estimates$inflation), which(estimates$refitted))
  }
  internal <- c("error", "refitted", "inflation", "unused")
  groups$estimates <- estimates[!names(estimates) %in% internal]
  groups <- retain_groups(groups, plan, estimates$unused)
  if (!all(estimates$usable)) {
    warn(
      "failed_groups",
      paste0(
        format_count(sum(!estimates$usable)), " of ", counted(count, "group"),
        " did not give a full fit: ", describe_statuses(estimates$status[!estimates$usable]), "."
      ),
      "`as.data.frame()` gives each group's status."
    )
  }
  class(groups) <- "thetahat_groups"
  groups
}

# retain_fit() for groups. Without a `plan`, `unused` holds the rows that their fits had no use for.
retain_groups <- function(groups, plan, unused) {
  n <- groups$scope$n
  if (!is.null(plan) && !any(vapply(plan$rows, is.null, NA))) {
    unused <- cpp_drop_rows(NULL, n, unlist(plan$rows))
  }
  index <- get_used_rows(cpp_drop_rows(groups$index, n, as.integer(unused)), n)
  outline <- groups$outline
  groups$scope <- retain_scope(
    groups$scope, groups$arguments, index, list(policy = "exclude", missing = groups$index),
    design = outline$design
  )
  if (!is.null(index)) {
    groups$arguments <- mask_row_values(groups$arguments, index, n)
    groups$keys <- droplevels(groups$keys)
    mask_workspace_rows(as.vector(groups$by, "expression"), index, n, groups$scope$env)
    mask_workspace_rows(groups$arguments$formula, index, n, outline$scope$env)
    if (!is.null(outline$model)) {
      groups$outline <- mask_fit_rows(outline, index, n)
    }
  }
  groups
}

# The rows that a fit neither uses nor depends on.
find_unused_rows <- function(fit) {
  depends_on_all <- length(list_learnt_terms(fit)) || !is.null(fit$arguments$cov) ||
    length(find_input_rows(fit$scope, fit$arguments, fit$rows, fit$model))
  if (!is.null(fit$rows$index) && !depends_on_all) cpp_drop_rows(NULL, fit$scope$n, fit$rows$index)
}

# Whether a row's weight or error bar depends on other rows, as in `~ sd(y)`.
noise_learns <- function(argument, scope) {
  if (is.list(argument)) {
    return(any(vapply(argument[lengths(argument) > 0L], noise_learns, NA, scope)))
  }
  if (is_rowwise_argument(argument) || uses_fitted(argument)) {
    return(FALSE)
  }
  scope$env <- environment(argument)
  length(used_columns(argument, scope)) > 0L && make_prediction_term(argument[[2L]], scope)$learnt
}

# A linear plan in which the terms that learn from the rows are computed for each group by itself,
# or NULL. It marks as `unsuited` the groups in which they have other columns or gaps, or fail.
learn_by_group <- function(plan, groups) {
  design <- plan$outline$design
  written <- as.list(attr(design$terms, "variables"))[-1L]
  names(written) <- vapply(written, expression_label, "")
  terms <- c(design$inputs, list(plan$outline$response))
  values <- c(plan$problem$values, list(plan$problem$response))
  scope <- groups$scope
  scope$env <- plan$outline$scope$env
  plan$unsuited <- logical(length(groups$sizes))
  for (k in which(vapply(terms, `[[`, NA, "learnt"))) {
    expression <- written[[terms[[k]]$label]]
    if (is.null(expression) || !is.numeric(values[[k]]) || plan$total != scope$n) {
      return(NULL)
    }
    whole <- matrix(as.double(values[[k]]), scope$n)
    for (number in seq_along(groups$sizes)) {
      rows <- group_rows(groups, number)
      own <- attempt(evaluate_data(expression, scope_rows(scope, expression, rows)))
      suits <- own$status == "ok" && is.numeric(own$value) && !any(is.infinite(own$value)) &&
        identical(c(is.na(own$value), use.names = FALSE), c(is.na(whole[rows, ]))) &&
        identical(colnames(own$value), colnames(values[[k]]))
      if (suits) whole[rows, ] <- own$value else plan$unsuited[number] <- TRUE
    }
    values[[k]] <- whole
  }
  plan$problem[c("values", "response")] <- list(values[-length(values)], values[[length(values)]])
  if (!any_learnt(design$offsets)) plan
}

add_outline <- function(groups, plan) {
  outline <- plan$outline
  columns <- outline$scope$columns
  outline$predictors <- outline$predictors[outline$predictors %in% columns]
  groups$outline <- c(outline, list(
    coefficients = `names<-`(numeric(length(plan$names)), plan$names), errors = plan$errors,
    sigma = 1, ranges = column_ranges(outline$predictors, groups$scope, groups$used)
  ))
  if (!all(columns %in% groups$scope$columns)) {
    groups$scope$columns <- unique(c(groups$scope$columns, columns))
    groups$scope$checksum <- scope_checksum(groups$scope)
  }
  groups
}

fit_some_groups <- function(numbers, job, progress) {
  groups <- job$groups
  unused <- integer()
  in_r <- function(which) {
    fit_one_by_one(length(which), errors = TRUE, progress = progress, function(k) {
      fit <- fit_group(groups, which[k])
      unused <<- c(unused, group_rows(groups, which[k])[find_unused_rows(fit)])
      fit
    })
  }
  if (is.null(job$plan)) {
    estimates <- in_r(numbers)
    return(c(estimates, list(unused = unused)))
  }
  samples <- list(
    count = length(numbers), index = group_rows(groups, numbers), sizes = groups$sizes[numbers]
  )
  estimates <- fit_natively(job$plan, samples, TRUE, progress)

  inflation <- max(0, estimates$inflation[estimates$usable], na.rm = TRUE)
  estimates$inflation <- NULL

  # A group that lacks a level of a factor has other coefficients, and a likelihood may need its
  # predictors centred on the group's own rows.
  again <- job$plan$has_levels & estimates$status %in% c("undetermined", "too few rows")
  if (groups$fitter == "fit_ml") again <- again | estimates$status == "undetermined"
  # A single fit says what is wrong with the errors.
  if (!is.null(job$plan[["error_model"]])) again <- again | estimates$status != "ok"
  again[job$plan$unsuited[numbers]] <- TRUE
  if (any(again)) {
    estimates <- bind_estimates(list(take_estimates(estimates, !again), in_r(numbers[again])))
    estimates <- take_estimates(estimates, order(c(which(!again), which(again))))
  }
  c(estimates, list(refitted = again, inflation = inflation))
}

# The rows of a run of groups.
group_rows <- function(groups, numbers) {
  groups$index[groups$before[numbers[1L]] + seq_len(sum(groups$sizes[numbers]))]
}

fit_group <- function(groups, number) {
  index <- group_rows(groups, number)
  scope <- restore_scope(groups$scope)
  arguments <- arguments_on_rows(restore_arguments(groups, scope$data), index, scope$n)
  arguments$data <- data_on_rows(scope$data, index, row_labels(scope, index))
  attr(arguments$data, "saved") <- attr(scope$data, "saved")
  fit <- with_seed(groups$seeds[number], do.call(groups$fitter, without_nulls(arguments)))
  if (!inherits(fit, "thetahat_fit")) abort("bad_formula", "`by` needs a response with one column.")
  call <- groups$call
  call$by <- NULL
  fit$call <- call
  fit
}

without_nulls <- function(values) values[!vapply(values, is.null, NA)]

# A named list of expressions.
read_by <- function(by) {
  if (is.character(by) && length(by) && !anyNA(by)) {
    return(lapply(setNames(nm = by), as.name))
  }
  if (!inherits(by, "formula") || length(by) != 2L) {
    abort_argument("by", "a one-sided formula such as `~ plate + compound`", by)
  }
  split_terms <- function(e) {
    if (call_name(e) %in% c("+", ":", "*", "(")) {
      do.call(c, lapply(as.list(e)[-1L], split_terms))
    } else {
      list(e)
    }
  }
  expressions <- split_terms(by[[2L]])
  setNames(expressions, vapply(expressions, expression_label, ""))
}

find_groups <- function(by, arguments, columns, caller) {
  expressions <- read_by(by)
  scope <- model_scope(as.expression(expressions), columns, environment(by) %||% caller)
  values <- group_values(expressions, scope)
  rows <- subset_rows(arguments$subset, scope) %||% seq_len(scope$n)
  codes <- lapply(unname(values), function(value) {
    value <- take_rows(value, if (length(arguments$subset)) rows)
    if (is.factor(value)) as.integer(value) else match(value, sort(unique(value)))
  })
  sorted <- do.call(order, c(codes, na.last = NA, method = "radix"))
  count <- length(sorted)
  if (!count) abort("no_rows", "There are no rows to fit: none has a group.")
  changes <- FALSE
  for (code in codes) changes <- changes | code[sorted[-1L]] != code[sorted[-count]]
  first <- c(1L, which(changes) + 1L)
  index <- rows[sorted]
  keys <- lapply(values, `[`, index[first])
  for (label in names(Filter(is_text, keys))) {
    check_similar_labels(label, list_labels(keys[[label]]))
  }
  groups <- list(
    by = expressions, keys = as_frame(keys, length(first)),
    labels = make.unique(do.call(paste, c(unname(keys), sep = ":"))), index = index,
    before = first - 1L, sizes = c(first[-1L], count + 1L) - first, n_missing = length(rows) - count
  )
  c(groups, keep_for_groups(arguments, scope))
}

group_values <- function(expressions, scope) {
  for (k in seq_along(expressions)) {
    label <- names(expressions)[k]
    value <- if (is.symbol(expressions[[k]])) scope$data[[label]]
    if (is.null(value)) value <- evaluate_data(expressions[[k]], scope, label)
    if (NROW(value) != scope$n || NCOL(value) != 1L) abort_length(label, value, scope$n)
    expressions[[k]] <- if (inherits(value, "integer64")) {
      as.character(as_identifiers(value))
    } else {
      value
    }
  }
  expressions
}

# The `arguments` with slim environments, and the `scope` with any vectors of the workspace that
# they use as columns.
keep_for_groups <- function(arguments, scope) {
  slim <- function(value) {
    if (!inherits(value, "formula")) {
      return(if (is.list(value) && !is.object(value)) lapply(value, slim) else value)
    }
    names <- all.vars(value)
    for (name in names[!names %in% c(names(scope$data), declared)]) {
      found <- get0(name, environment(value))
      if (scope$n > 1L && is_column(found, scope$n)) scope$data[[name]] <<- found
    }
    header <- names(scope$data)
    scope$columns <<- unique(c(scope$columns, names[names %in% header]))
    slim_formula(value, header[!header %in% declared])
  }
  declared <- c(arguments$parameters, names(arguments$start))
  for (k in which(vapply(arguments, is.recursive, NA))) arguments[k] <- list(slim(arguments[[k]]))
  if (is.null(attr(scope$data, "n", TRUE))) {
    scope$data[vapply(scope$data, count_rows, 0L) != scope$n] <- NULL
  }
  attr(scope$data, "n") <- scope$n
  scope$checksum <- scope_checksum(scope)
  list(arguments = arguments, scope = scope)
}
