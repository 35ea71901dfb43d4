# Maximum likelihood on chunks. Starts are found on the subsample, and Newton's method then finishes
# with one pass over the chunks for each step.

fit_ml_chunks <- function(source, arguments, call) {
  if (arguments$penalty == "firth") {
    abort("needs_rows", "Firth's penalty needs the rows in memory, not in chunks.")
  }
  arguments$control$method <- "newton"
  problem <- chunked_likelihood(source, arguments)
  problem <- solve_likelihood(problem)
  fit <- new_ml_fit(problem, call)
  totals <- problem$solution$totals
  if (has_glm_deviance(problem$model)) {
    totals <- sum_over_chunks(problem$chunks, requested = "deviance", solution = problem$solution)
    fit$deviance <- 2 * (totals$saturated - fit$log_likelihood)
    fit$summed_deviance <- totals$deviance
  }
  fit[c("n", "df_residual", "n_censored")] <- list(
    totals$n, totals$n - fit$n_parameters, totals$censored
  )
  fit$problem$chunks <- problem$chunks
  replace_subsample_rows(fit, source, totals$tally)
}

# The problem of the subsample, with the `chunks` that it stands for: see chunked_objective().
chunked_likelihood <- function(source, arguments) {
  if (!is.null(arguments$family)) arguments$family <- slim_family(arguments$family)
  scanned <- scan_chunks(source, arguments)
  problem <- describe_subsample(scanned)
  objective <- chunked_objective(scanned, problem)
  objective$subsample <- mark_idle_columns(scanned$subsample[scanned$plan$columns], objective$plan)
  # The response and the limits of truncation are computed beforehand, and are not among the terms.
  for (formula in unlist(list(scanned$plan$arguments$formula))) {
    if (length(formula) == 3L) check_chunk_terms(NULL, list(formula[-3L]), problem$scope)
  }
  if (length(problem$model$externals)) {
    search <- replace(problem, "request", list(likelihood_request(problem, arguments$control)))
    theta <- run_likelihood(search, problem$model$start)$theta
    check_additive(
      objective, scanned$subsample, function(share) share$value, requested = "height", theta = theta
    )
  }
  problem$chunks <- objective
  problem
}

# A chunk's share of plan$requested: see cpp_likelihood_share(). It may also be the "height" of the
# likelihood at the user's `theta`, or the "deviance" of a `solution`.
likelihood_share <- function(problem, plan) {
  threads <- thread_count(plan$arguments$control)
  for (k in plan$held) problem$bound$slots[[k]]$held <- TRUE
  share <- switch(
    plan$requested,
    height = cpp_sum_rows(problem$bound, "log_likelihood", plan$theta, 0L, threads)["value"],
    deviance = {
      problem$solution <- plan$solution
      list(
        saturated = saturated_log_likelihood(problem),
        deviance = if (problem$rows[[1L]]$n) deviance(new_ml_fit(problem, quote(fit_ml()))) else 0
      )
    },
    cpp_likelihood_share(
      problem$bound, plan$request, problem$anchors, plan$requested, plan$theta, threads
    )
  )
  c(share, count_likelihood_rows(problem))
}

# The observations `n`, and for each part how many rows are `censored`.
count_likelihood_rows <- function(problem) {
  parts <- lapply(seq_along(problem$rows), describe_likelihood_part, problem)
  censored <- vapply(seq_along(parts), function(k) {
    exact <- problem$bound$parts[[k]]$expressions$exact
    if (is.null(exact)) {
      0
    } else {
      sum(problem$bound$columns[[term_numbers(exact)]][problem$rows[[k]]$index] == 0)
    }
  }, 0)
  list(n = sum(vapply(parts, `[[`, 0, "n")), censored = censored)
}

merge_likelihoods <- function(first, second) {
  for (name in names(first)) {
    join <- switch(name,
      tally = merge_tallies, lower = pmax, upper = pmin, offsets = union,
      grams = function(a, b) Map(`+`, a, b), `+`
    )
    first[[name]] <- join(first[[name]], second[[name]])
  }
  first
}

# As run_likelihood(). The solution also has the `totals` of a pass.
run_likelihood_on_chunks <- function(problem, start, searching) {
  objective <- problem$chunks
  held <- which(vapply(problem$bound$slots, function(slot) isTRUE(slot$held), NA))
  passes <- remembered_passes(objective, request = problem$request, held = held)
  sample <- describe_chunk(objective$subsample, objective$plan)
  for (k in held) sample$bound$slots[[k]]$held <- TRUE
  solution <- cpp_fit_chunked_likelihood(
    function(requested, theta) passes$sum(requested = requested, theta = theta), sample$bound,
    problem$request, sample$anchors, as.double(start), searching != "never",
    thread_count(problem$arguments$control)
  )
  if (is.null(solution)) abort_kinked()
  solution$totals <- passes$last()[c("n", "censored", "tally")]
  solution
}

abort_kinked <- function() {
  abort(
    "needs_rows", "This likelihood has a kink, or an edge that several parameters move.",
    "Its maximum depends on single rows, so they must be in memory, not in chunks."
  )
}
