# Runs replicates in batches. A batch is what is held in memory at once, and what a worker is sent.
# Its size depends on the problem alone and it has its own seed, so no result depends on the
# threads or the workers.

max_batch_cells <- 2e6

batch_size <- function(rows) as.integer(max(4, min(1000, max_batch_cells %/% rows)))

# Evaluates `expression` with R's generator at `seed`, and then puts the generator back.
with_seed <- function(seed, expression, kinds = RNGkind()) {
  if (is.null(seed)) {
    return(expression)
  }
  workspace <- globalenv()
  before <- workspace$.Random.seed
  on.exit(
    if (is.null(before)) rm(".Random.seed", envir = workspace) else workspace$.Random.seed <- before
  )
  suppressWarnings(set.seed(seed, kinds[1L], kinds[2L], kinds[3L]))
  expression
}

draw_seeds <- function(count) sample.int(.Machine$integer.max, count)

# The list of work(replicates, job, progress) for each batch of the numbers 1 to `count`. `work` is
# a function of this package. `progress` is NULL, or takes how many of the batch are done.
run_batches <- function(count, size, work, job, name = "Fitting", random = TRUE,
                        report = progress_reporter(name, count)) {
  batches <- ceiling(count / size)
  plan <- list(
    count = count, size = size, work = work, job = job, kinds = RNGkind(),
    seeds = if (random) draw_seeds(batches),
    report = if (worker_count() == 0L) report
  )
  unlist(run_tasks(batches, run_some_batches, plan), recursive = FALSE)
}

run_some_batches <- function(batches, plan) {
  lapply(batches, function(batch) {
    before <- (batch - 1L) * plan$size
    replicates <- seq.int(before + 1L, min(before + plan$size, plan$count))
    progress <- if (!is.null(plan$report)) function(done) plan$report(before + done)
    result <- with_seed(plan$seeds[batch], plan$work(replicates, plan$job, progress), plan$kinds)
    if (!is.null(progress)) progress(length(replicates))
    result
  })
}

# The estimates of a fit's own model on samples: see part_samples(). `draws` stands for `responses`
# where they are not plain numbers.
refit_samples <- function(fit, plan, samples, progress = NULL) {
  if (!is.null(plan) && is.null(samples$draws)) {
    return(fit_natively(plan, samples, FALSE, progress))
  }
  ends <- cumsum(samples$sizes)
  start <- fit$coefficients[is.finite(fit$coefficients) & !is_fixed(fit)]
  warm <- if (fit$fitter %in% c("fit_nls", "fit_ml") && length(start) && !is_absorbed(fit)) {
    list(start = start)
  }
  problem <- if (fit$fitter == "fit_xy") fit_problem(fit)
  estimates <- fit_one_by_one(samples$count, progress = progress, function(k) {
    if (is.null(samples$sizes)) {
      response <- samples$draws[[k]] %||% samples$responses[, k]
      return(refit(fit, c(warm, with_response(fit, response))))
    }
    rows <- samples$index[ends[k] - samples$sizes[k] + seq_len(samples$sizes[k])]
    (if (!is.null(problem)) xy_on_rows(fit, problem, rows)) %||%
      refit(fit, c(warm, list(subset = rows)))
  })
  align_estimates(estimates, names(fit$coefficients))
}

# The changes for refit() that put `values`, over the rows used, in place of the response. A
# response that is an expression becomes a column with that expression for its name.
with_response <- function(fit, values) {
  data <- fit_data(fit)
  formulas <- if (is.list(fit$formula)) fit$formula else list(fit$formula)
  if (length(formulas[[1L]]) != 3L || (length(formulas) > 1L && is.null(fit$parts))) {
    abort("no_response", "This needs a model with a response on the left of one formula.")
  }
  before <- 0L
  for (k in seq_along(formulas)) {
    index <- (fit$parts[[k]] %||% fit)$rows$index %||% seq_len(nrow(data))
    label <- expression_label(formulas[[k]][[2L]])
    data[[label]] <- take_response(values, before + match(seq_len(nrow(data)), index))
    formulas[[k]][[2L]] <- as.name(label)
    before <- before + length(index)
  }
  list(formula = if (is.list(fit$formula)) formulas else formulas[[1L]], data = data)
}

take_response <- function(values, index) {
  if (inherits(values, "Surv")) values[index] else take_rows(values, index)
}

# A list of responses as the engine holds them, in columns: a factor is 0 at its first level, and a
# pair of counts or a proportion of `trials` is its successes.
response_matrix <- function(draws, trials = NULL) {
  if (is.factor(draws[[1L]])) draws <- lapply(draws, function(draw) as.integer(draw) > 1L)
  if (is.matrix(draws[[1L]])) {
    draws <- lapply(draws, function(draw) draw[, 1L])
    trials <- NULL
  }
  values <- matrix(as.double(unlist(draws, use.names = FALSE)), ncol = length(draws))
  if (is.null(trials)) values else round(values * trials)
}

# Whether a plan's response is no more than `values`, over the rows of its data.
takes_responses <- function(plan, values) {
  if (is.null(plan$response) || inherits(values, "Surv") || is.character(values)) {
    return(FALSE)
  }
  own <- function(column) take_rows(as.double(column), plan$rows[[1L]])
  identical(own(plan$response), own(response_matrix(list(values), plan$trials)))
}

# draw_responses(), but quicker for independent normal errors.
simulate_responses <- function(fit, count) {
  if (
    !fit$fitter %in% c("fit_ls", "fit_nls") || !is.null(fit$arguments$cov) || !is.null(fit$robust)
  ) {
    return(draw_responses(fit, count))
  }
  terms <- row_terms(fit)
  cpp_add_noise(
    terms$fitted, rep_len(fit$sigma / sqrt(terms$weights %||% 1), length(terms$fitted)), count,
    stream_seed()
  )
}

check_uncensored <- function(fit) {
  if (any(vapply(fit$model$parts, function(part) !is.null(part$likelihood$censoring), NA))) {
    abort(
      "censored_simulation",
      "The fit has no model of when values are censored, so data like its own cannot be simulated.",
      "Resample its rows instead, with `bootstrap_fit(type = \"case\")`."
    )
  }
}

# A fit in which each observation has a row, as resampling needs.
expand_counts <- function(fit) {
  counts <- row_weights(fit)$counts
  if (is.null(counts)) {
    return(fit)
  }
  if (sum(counts) > 1e7) {
    abort("too_many_rows", "Resampling can expand `counts` to 10 million rows, and no more.")
  }
  rows <- fit$rows$index %||% seq_along(counts)
  once <- !duplicated(rows) | is.null(fit$parts)
  suppressWarnings(refit_rows(fit, rep.int(rows[once], counts[once]), list(counts = NULL)))
}

refit_rows <- function(fit, index, changes = list()) {
  for (needs in fit$model$external_needs[find_cross_row_terms(fit$model)]) {
    if (!identical(needs$rows, index)) {
      check_rows_separable(fit, "rows cannot be repeated or left out")
    }
  }
  data <- fit_data(fit)
  arguments <- arguments_on_rows(fit$arguments, index, nrow(data))
  arguments$data <- data_on_rows(data, index)
  arguments[names(changes)] <- changes
  suppressMessages(refit(fit, arguments))
}

# A plain data frame, from anything that as_columns() takes.
plain_frame <- function(data, name) {
  columns <- as_columns(data, name)
  n <- attr(columns, "n", TRUE)
  if (is.null(n)) {
    sizes <- vapply(columns, NROW, 0L)
    n <- max(0L, sizes)
    for (k in which(sizes != n)) abort_length(names(columns)[k], columns[[k]], n)
  }
  as_frame(c(columns), n, attr(columns, "row_names"))
}

data_on_rows <- function(columns, index, labels = NULL) {
  columns <- c(unclass(columns))
  for (k in seq_along(columns)) {
    column <- columns[[k]]
    columns[[k]] <- if (is.null(dim(column))) column[index] else take_response(column, index)
  }
  as_frame(columns, length(index), labels)
}

# A fitter's arguments for the rows in `index`, of `n`.
arguments_on_rows <- function(arguments, index, n) {
  cut <- function(value) {
    if (is.list(value) && !is.object(value)) {
      lapply(value, cut)
    } else if (is.atomic(value) && NROW(value) == n) {
      take_rows(value, index)
    } else {
      value
    }
  }
  per_row <- names(arguments) %in% per_row_arguments & lengths(arguments) > 0L
  for (k in seq_along(per_row)[per_row]) arguments[[k]] <- cut(arguments[[k]])
  if (is.matrix(arguments$cov)) arguments$cov <- arguments$cov[index, index, drop = FALSE]
  arguments["subset"] <- list(NULL)
  arguments
}
