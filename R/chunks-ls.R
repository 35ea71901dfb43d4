# Linear least squares on chunks. Each is reduced to its cross products, in double-double.

linear_subsample_size <- 500L

fit_ls_chunks <- function(source, arguments, errors, call) {
  check_chunk_arguments(arguments[row_arguments])
  arguments$formula <- slim_formula(arguments$formula, NULL)
  plan <- list(arguments = arguments, refine = refine_linear_plan)
  first <- fold_chunks(source, sum_linear_chunk, merge_linear_chunks, plan)
  check_some_rows(first$total)
  subsample <- mask_unused_levels(first$total$subsample$data, arguments)
  arguments$formula <- first$plan$arguments$formula
  model <- describe_linear_chunk(subsample, arguments)
  model$design <- new_design(model$variables, NULL, arguments$contrasts)
  plan <- first$plan
  again <- function(...) {
    changes <- list(..., design = model$design, sample_size = 0L, repeated = TRUE)
    fold_chunks(
      source, sum_linear_chunk, merge_linear_chunks, replace(plan, names(changes), changes),
      first$marks
    )$total
  }
  sums <- first$total$sums
  if (isTRUE(first$total$unsummed) || !same_columns(plan$design, model$design)) {
    sums <- again(origin = linear_origin(model))$sums
  }
  model[c("sums", "solution")] <- solve_sums(model, sums)
  if (uses_fitted(arguments$weights %||% arguments$sd)) {
    model <- reweight_chunks(model, again, arguments$control)
  }
  if (model$solution$needs_residual_pass) {
    exact <- model$solution$basis_coefficients
    model$solution$rss <- again(
      origin = origin_of(model$sums), previous = model$previous, exact = exact
    )$rss
  }
  model[c("rows", "ranges")] <- first$total[c("rows", "ranges")]
  warn_dependencies(replace_subsample_rows(
    new_ls_fit(model, arguments, errors, call), source, model$rows
  ))
}

origin_of <- function(sums) sums[c("basis", "response_shift")]

linear_origin <- function(model, index = NULL) {
  problem <- bind_design(model$design, model$scope, index, variable_values(model$variables))
  problem$response <- linear_response(model$response)
  origin_of(cpp_linear_sums(problem, index, NULL, TRUE, 1L))
}

same_columns <- function(first, second) {
  identical(first$layout, second$layout) &&
    identical(lapply(first$inputs, `[[`, "levels"), lapply(second$inputs, `[[`, "levels"))
}

solve_sums <- function(model, sums) {
  check_magnitudes(sums, c(model$design$names, model$response$label))
  cpp_solve_linear(model$design$layout, sums, NULL, FALSE)
}

# linear_variables() of some rows, having made sure that any other rows would give the same terms.
describe_linear_chunk <- function(data, arguments, partial = NULL) {
  columns <- `attr<-`(as_columns(data), "partial", partial)
  model <- suppressMessages(linear_variables(arguments$formula, columns, NULL, NULL))
  borrowed <- model$scope$columns[!model$scope$columns %in% names(data)]
  if (length(borrowed)) abort_missing_column(borrowed, names(data))
  model$scope <- watch_columns(model$scope, arguments[row_arguments])
  variables <- model$variables
  terms <- c(list(model$response), variables$inputs, variables$offsets)
  check_chunk_terms(terms, arguments[row_arguments], model$scope)
  model
}

# What sum_linear_chunk() needs to know of a model, whose `design` may still be NULL.
linear_plan <- function(model, arguments, terms = model$variables) {
  scope <- model$scope
  scope$data <- lapply(scope$data[scope$columns], take_rows, integer())
  scope[c("row_names", "pieces", "sketch")] <- NULL
  arguments$formula <- terms_formula(terms$terms)
  list(
    arguments = arguments, columns = scope$columns, scope = scope, sample = scope$data,
    terms = lapply(c(terms$inputs, terms$offsets, list(model$response)), forget_value),
    idle = terms$idle, design = model$design, sample_size = linear_subsample_size
  )
}

# The plan that the first chunk with usable rows suggests. Its factors are taken to have all the
# levels that they declare.
refine_linear_plan <- function(data, plan) {
  arguments <- plan$arguments
  model <- describe_linear_chunk(data, arguments, partial = TRUE)
  plan <- linear_plan(model, arguments)
  rows <- linear_chunk_selection(model$values, model$scope, arguments)$rows
  if (rows$n == 0L) {
    return(c(plan, refine = refine_linear_plan))
  }
  levels <- list()
  for (input in model$variables$inputs) {
    if (!is.factor(input$value)) next
    suppressWarnings(tryCatch(levels_in_use(input, rows$index), thetahat_one_level = identity))
    levels[[input$label]] <- levels(input$value)
  }
  if (all(lengths(levels) > 1L)) {
    plan$design <- model$design <-
      new_design(model$variables, rows$index, arguments$contrasts, levels)
    first <- seq_len(min(rows$n, 1e4))
    plan$origin <- linear_origin(model, rows$index[first] %||% first)
  }
  plan
}

# The `scope`, the `values` of the plan's terms, the `noise` and the `rows` of one chunk.
linear_chunk_rows <- function(data, plan) {
  scope <- new_scope(plan$scope, data, name = "add")
  values <- design_values(list(inputs = plan$terms), scope)
  for (i in which(vapply(values, is.character, NA))) values[[i]] <- quick_factor(values[[i]])
  marks <- list()
  for (idle in lapply(plan$idle, missing_marks, scope)) marks[[idle$label]] <- idle$value
  c(
    list(scope = scope, values = values),
    linear_chunk_selection(c(values, marks), scope, plan$arguments)
  )
}

linear_chunk_selection <- function(values, scope, arguments) {
  noise <- linear_noise(arguments[noise_arguments], scope)
  subset <- subset_rows(arguments$subset, scope)
  rows <- select_rows(values, scope$n, subset, arguments$na.action, noise, empty = TRUE)
  list(noise = noise, rows = rows)
}

# The problem of a result of linear_chunk_rows(), or NULL if it has a level that the plan lacks.
linear_chunk_problem <- function(chunk, plan) {
  index <- chunk$rows$index
  chunk$bound <- tryCatch(
    bind_design(plan$design, chunk$scope, index, chunk$values),
    thetahat_new_level = function(e) NULL
  )
  if (is.null(chunk$bound)) {
    return(NULL)
  }
  last <- length(chunk$values)
  chunk$response <- list(label = names(chunk$values)[last], value = chunk$values[[last]])
  if (!is.null(plan$previous)) {
    name <- if (is.null(plan$arguments$sd)) "weights" else "sd"
    fitted <- spread_rows(basis_prediction(plan$previous, chunk$bound, index), index, chunk$scope$n)
    chunk$noise[[name]] <- fitted_noise(plan$arguments[[name]], name, chunk, fitted)
  }
  linear_problem(chunk)
}

sum_linear_chunk <- function(data, plan, chunk = linear_chunk_rows(data, plan)) {
  index <- chunk$rows$index
  result <- list(rows = tally_rows(chunk$rows))
  if (chunk$rows$n == 0L) {
    return(result)
  }
  if (plan$sample_size > 0L) {
    level_rows <- find_level_rows(chunk$values[vapply(chunk$values, is.factor, NA)], index)
    result$subsample <- subsample_chunk(data, index, level_rows, plan$sample_size)
  }
  if (!isTRUE(plan$repeated)) result$ranges <- column_ranges(plan$columns, chunk$scope, index)
  problem <- if (!is.null(plan$design)) linear_chunk_problem(chunk, plan)
  threads <- thread_count(plan$arguments$control)
  if (is.null(problem)) {
    if (isTRUE(plan$repeated)) abort_changed("this chunk")
    result$unsummed <- TRUE
  } else if (is.null(plan$exact)) {
    result$sums <- cpp_linear_sums(problem, index, plan$origin, TRUE, threads)
  } else {
    result$rss <- cpp_linear_rss(problem, index, plan$origin, plan$exact, threads)
  }
  result
}

merge_linear_chunks <- function(first, second) {
  first <- merge_scans(first, second)
  first$unsummed <- first$unsummed %||% second$unsummed
  first$sums <- merge_totals(first$sums, second$sums, cpp_merge_linear_sums)
  first$rss <- merge_totals(first$rss, second$rss, `+`)
  first
}

# Iteratively reweighted least squares with a pass for each iteration, judged by the fitted values.
reweight_chunks <- function(model, again, control) {
  model$bound <- bind_design(model$design, model$scope)
  for (iteration in seq_len(control$iterations %||% 100L)) {
    before <- basis_prediction(model, model$bound, NULL)
    model$previous <- list(
      sums = origin_of(model$sums), solution = model$solution["basis_coefficients"]
    )
    sums <- again(origin = origin_of(model$sums), previous = model$previous)$sums
    model[c("sums", "solution")] <- solve_sums(model, sums)
    sizes <- pmax(abs(before), 1e-3 * max(abs(before)), 1e-300)
    change <- max(abs(basis_prediction(model, model$bound, NULL) - before) / sizes)
    if (change <= max(control$tolerance / 10, 1e-14)) {
      return(model)
    }
  }
  model$notes <- describe_reweighting(
    list(converged = FALSE, iterations = iteration, change = change), control
  )
  warn("not_converged", model$notes)
  model
}

# A fit from chunks loses terms without reading them again.
#' @export
refit.thetahat_ls <- function(fit, changes = list()) {
  narrowed <- if (!has_rows(fit) && identical(names(changes), "formula")) {
    narrow_fit(fit, changes$formula, same_rows = FALSE)
  }
  narrowed %||% NextMethod()
}

# The fit of `formula` from the sums of a fit from chunks, or NULL if that has not all its columns.
# Unless `same_rows`, also NULL if the variables that are left out had missing values.
narrow_fit <- function(fit, formula, same_rows = TRUE) {
  if (!inherits(fit, "thetahat_ls")) {
    return(NULL)
  }
  old <- fit$design
  arguments <- replace(fit$arguments, "formula", list(formula))
  subsample <- as_frame(fit$scope$data, fit$scope$n)
  variables <- function(terms) vapply(as.list(attr(terms, "variables"))[-1L], expression_label, "")
  before <- variables(old$terms)
  terms <- design_terms(formula, subsample)
  after <- variables(terms)
  if (
    !all(after %in% before) ||
      after[1L] != before[1L] ||
      uses_fitted(arguments$weights %||% arguments$sd) ||
      !setequal(after[attr(terms, "offset")], before[attr(old$terms, "offset")])
  ) {
    return(NULL)
  }
  model <- describe_linear_chunk(subsample, arguments)
  if (!same_rows && !all(fit$rows$missing_in %in% c(names(model$values), noise_arguments))) {
    return(NULL)
  }
  constants <- as.list(model$scope$env, all.names = TRUE)
  if (
    !isTRUE(all.equal(
      constants, as.list(fit$scope$env, all.names = TRUE)[names(constants)], tolerance = 0,
      check.names = FALSE
    ))
  ) {
    return(NULL)
  }
  contrasts <- arguments$contrasts[names(arguments$contrasts) %in% after]
  arguments["contrasts"] <- list(if (length(contrasts)) contrasts)
  model$design <- new_design(model$variables, NULL, contrasts)
  model$bound <- bind_design(model$design, model$scope, NULL, variable_values(model$variables))
  columns <- match(model$design$names, old$names)
  # The subsample has every level, so columns that agree on it agree everywhere.
  full <- bind_design(old, fit$scope)
  same <- function(new, old) identical(as.vector(new), as.vector(old))
  if (
    anyNA(columns) ||
      !same(design_matrix(model$bound), design_matrix(full)[, columns]) ||
      !same(model$bound$offset, full$offset) ||
      !same(model$response$value, term_value(fit$response, fit$scope))
  ) {
    return(NULL)
  }
  model[c("sums", "solution")] <- cpp_solve_linear(old$layout, fit$sums, columns, FALSE)
  if (model$solution$needs_residual_pass) {
    return(NULL)
  }
  sources <- function(design) {
    widths <- design$layout$widths
    paste(rep(vapply(design$inputs, `[[`, "", "label"), widths), sequence(widths))
  }
  kept <- match(sources(model$design), sources(old))
  model$sums$basis$centres <- model$sums$basis$centres[kept]
  model$sums$ranges <- model$sums$ranges[, kept, drop = FALSE]
  model[c("rows", "ranges")] <- fit[c("rows", "ranges")]
  replace_subsample_rows(new_ls_fit(model, arguments, fit$errors, fit$call), fit$source, fit$rows)
}
