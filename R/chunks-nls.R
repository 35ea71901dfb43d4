# Nonlinear least squares on chunks. The search runs on the subsample, and Levenberg-Marquardt then
# finishes its best minima with one pass over the chunks for each step.

fit_nls_chunks <- function(source, arguments, call) {
  scanned <- scan_chunks(source, arguments)
  problem <- describe_subsample(scanned)
  objective <- chunked_objective(scanned, problem)
  noise <- unlist(lapply(problem$model$parts, `[[`, "noise"))
  problem <- solve_curve(problem)
  rough <- problem$solution
  jumps <- problem$model$names[parameter_states[rough$states] == "at jump"]
  if (length(jumps)) {
    abort(
      "needs_rows",
      paste0("The curve jumps at ", backticked(jumps), ", which takes all the rows to place."),
      "Fix it, or fit the rows in memory."
    )
  }
  theta <- rough$points[, 1L]
  if (length(problem$model$externals)) {
    check_additive(objective, scanned$subsample, function(share) sum(share$squares), theta = theta)
  }
  problem$chunks <- objective
  if (any(vapply(noise, uses_fitted, NA))) problem$chunks$plan$previous <- theta
  if (!scanned$is_whole) problem <- finish_curve_on_chunks(problem)
  fit <- new_nls_fit(problem, call)
  totals <- problem$solution
  if (!scanned$is_whole) {
    fit$log_likelihood <- normal_error_fields(
      fit$errors, fit$deviance, fit$n, fit$n - fit$df_residual, totals$log_weights
    )$log_likelihood
  }
  for (k in seq_along(fit$parts)) fit$parts[[k]]$rows$policy <- NULL
  replace_subsample_rows(fit, source, totals$tally %||% tally_parts(problem))
}

# From the solution of the subsample to that of all the rows.
finish_curve_on_chunks <- function(problem) {
  rough <- problem$solution
  rivals <- utils::head(which(rough$allowed & rough$sums <= 1.2 * rough$sums[1L]), 3L)
  solutions <- Filter(
    length, lapply(rivals, function(k) run_curve_on_chunks(problem, rough$points[, k]))
  )
  if (!length(solutions)) abort_unusable_start(problem$model, rough$points[, 1L])
  sums <- vapply(solutions, `[[`, 0, "sums")
  problem$solution <- solutions[[which(sums <= min(sums) * (1 + 1e-10))[1L]]]
  if (problem$reweights) problem <- reweight_curve_on_chunks(problem)
  check_chunk_constraint(problem)
  problem$solution$left_start <- rough$left_start
  problem$n <- problem$solution$observations
  problem
}

abort_unusable_start <- function(model, theta) {
  abort(
    "not_finite",
    paste0(
      "At ", describe_point(model, theta),
      ", which fits a sample of the rows, the model is not finite in some others."
    ),
    "Give bounds that keep it finite in every row."
  )
}

check_chunk_constraint <- function(problem) {
  if (is.null(problem$arguments$constraints)) {
    return(invisible())
  }
  theta <- problem$solution$points[, 1L]
  if (!all(evaluate_model(problem$bound, theta, "constraint")$value != 0)) {
    abort(
      "no_optimum",
      paste0(
        "The best fit, ", describe_point(problem$model, theta), ", does not meet `constraints`."
      )
    )
  }
}

# A chunk's share at plan$theta: the `triangle` of [J r], and for each part its `squares`, its
# `observations` and its `log_weights`.
linearize_chunk <- function(problem, plan) {
  problem$own_sigma <- NULL
  problem$scales <- plan$scales
  for (k in if (!is.null(plan$previous)) seq_along(problem$rows)) {
    index <- problem$rows[[k]]$index
    compute <- make_precision_function(problem$model$parts[[k]]$noise, problem$scope, index)
    if (is.null(compute)) next
    fitted <- evaluate_model(problem$bound, plan$previous, "mean", k)$value
    problem <- set_fitted_noise(problem, k, compute(fitted), index)
  }
  bound <- weigh_parts(problem$bound, problem$scales)
  for (k in plan$held) bound$slots[[k]]$held <- TRUE
  share <- cpp_linearize_curve(bound, plan$theta, thread_count(plan$arguments$control))
  for (k in seq_along(problem$rows)) {
    share$observations[k] <- count_observations(list(
      rows = problem$rows[k], bound = replace(problem$bound, "parts", list(problem$bound$parts[k]))
    ))
    share$log_weights[k] <- describe_part(k, problem)$log_weights
  }
  share
}

merge_linearized <- function(first, second) {
  sums <- c("squares", "response", "observations", "log_weights")
  first[sums] <- Map(`+`, first[sums], second[sums])
  first$triangle <- cpp_merge_triangles(first$triangle, second$triangle)
  first$tally <- merge_tallies(first$tally, second$tally)
  first
}

# As run_curve(), from a whole start and with no search.
run_curve_on_chunks <- function(problem, start) {
  held <- which(vapply(problem$bound$slots, function(slot) isTRUE(slot$held), NA))
  passes <- remembered_passes(problem$chunks, scales = problem$scales, held = held)
  linearize <- function(theta) passes$sum(theta = theta)
  solution <- cpp_descend_curve(
    linearize, problem$request, start, length(problem$model$externals) > 0L
  )
  if (length(solution)) {
    last <- linearize(solution$points[, 1L])
    solution$by_part <- last[c("squares", "observations")]
    solution[c("observations", "log_weights", "tally")] <- list(
      sum(last$observations), sum(last$log_weights), last$tally
    )
  }
  solution
}

# Iteratively reweighted least squares, judged by how far the coefficients move.
reweight_curve_on_chunks <- function(problem) {
  control <- problem$arguments$control
  problem$reweighting_note <- NULL
  for (round in seq_len(control$iterations %||% 200L)) {
    before <- problem$solution
    if (descent_statuses[before$status] == "exact") {
      return(problem)
    }
    theta <- before$points[, 1L]
    if (!is.null(problem$chunks$plan$previous)) problem$chunks$plan$previous <- theta
    own <- which(problem$own_sigma %||% FALSE)
    stretch <- sqrt(before$by_part$observations / before$by_part$squares)[own]
    if (length(own)) problem$scales[own] <- problem$scales[own] * stretch
    problem$solution <- run_curve_on_chunks(problem, theta)
    if (!length(problem$solution)) abort_unusable_start(problem$model, theta)
    errors <- sqrt(diag(before$unscaled) * before$sums / before$observations)
    tolerance <- 10 * max(control$tolerance, if (length(problem$model$externals)) 1e-6 else 1e-12)
    moved <- abs(problem$solution$points[, 1L] - theta)
    if (all(moved <= tolerance * errors + 1e-14 * abs(theta), abs(stretch - 1) < tolerance)) {
      return(problem)
    }
  }
  change <- max(moved / errors, abs(stretch - 1), na.rm = TRUE)
  problem$reweighting_note <- describe_reweighting(
    list(converged = FALSE, iterations = round, change = change), control
  )
  problem
}
