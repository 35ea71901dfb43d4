# Bayes on chunks. A normal linear, binomial or Poisson likelihood is reduced to its sufficient
# statistics in one pass, after which any prior and any method will do. Of any other, only the mode
# is found, with a pass for each step.

fit_bayes_chunks <- function(source, arguments, call) {
  if (length(arguments$prior)) arguments$prior <- drop_columns(arguments$prior, NULL)
  problem <- chunked_likelihood(source, arguments)
  form <- cpp_bayes_form(problem$bound)$conjugacy
  if (form == "none" && arguments$method != "map") {
    abort(
      "needs_rows", "This posterior would take thousands of passes over the chunks.",
      "Use `method = \"map\"` for its mode and a normal approximation, which suits many rows."
    )
  }
  if (form == "none") {
    rough <- solve_bayes(problem[names(problem) != "chunks"])$solution$mode
    problem$request$hint <- replace(problem$model$fixed, is.na(problem$model$fixed), rough)
    passes <- remembered_passes(problem$chunks)
    problem$total <- function(requested, theta) passes$sum(requested = requested, theta = theta)
    return(finish_bayes_chunks(problem, passes$last, call))
  }
  problem$chunks$plan$requested <- form
  if (form == "normal") {
    problem$chunks$plan$origin <- origin_of(cpp_normal_share(problem, NULL, 1L)$sums)
  }
  problem$total <- sum_over_chunks(problem$chunks)
  finish_bayes_chunks(problem, function() problem$total, call)
}

# totals() gives the result of a pass.
finish_bayes_chunks <- function(problem, totals, call) {
  problem <- solve_bayes(problem)
  fit <- new_bayes_fit(problem, call)
  solution <- problem$solution
  centre <- replace(
    problem$model$fixed, fit$free, ifelse(is.finite(solution$mean), solution$mean, solution$median)
  )
  fit$log_likelihood <- cpp_chunked_log_likelihood(problem, problem$total, centre)
  totals <- totals()
  fit[c("deviance", "n", "df_residual", "n_censored")] <-
    list(-2 * fit$log_likelihood, totals$n, totals$n - fit$n_parameters, totals$censored)
  fit$ranges <- totals$ranges[, colnames(fit$ranges), drop = FALSE]
  if (!is.function(problem$total)) {
    fit$problem[c("chunks", "total")] <- problem[c("chunks", "total")]
  }
  replace_subsample_rows(fit, problem$chunks$source, totals$tally)
}

run_bayes_on_chunks <- function(problem, progress, threads) {
  cpp_fit_chunked_bayes(problem, problem$total, problem$seed, progress, threads) %||% abort_kinked()
}

# A chunk's share of plan$requested: the statistics of a "normal", "beta" or "gamma" form, or what
# ChunkedLikelihood in C++ asks for, in the user's own parameters.
posterior_share <- function(problem, plan) {
  threads <- thread_count(plan$arguments$control)
  at <- function(theta, order) cpp_sum_rows(problem$bound, "log_likelihood", theta, order, threads)
  has_rows <- any(vapply(problem$rows, `[[`, 0L, "n") > 0L)
  share <- switch(plan$requested,
    normal = if (has_rows) cpp_normal_share(problem, plan$origin, threads),
    height = at(plan$theta, 0L)["value"],
    edges = {
      ranges <- cpp_likelihood_ranges(problem$bound)
      list(lower = ranges[, 1L], upper = ranges[, 2L])
    },
    derivatives = {
      found <- at(plan$theta, 2L)
      smooth <- is.finite(found$value)
      size <- length(plan$theta)
      if (!smooth) {
        found <- list(
          value = at(plan$theta, 0L)$value, gradient = numeric(size), hessian = diag(0, size)
        )
      }
      c(found[c("value", "gradient", "hessian")], smooth = if (smooth) 0 else -Inf)
    },
    count_statistics(at, problem$model$fixed, plan$requested == "beta")
  )
  index <- unique(unlist(lapply(problem$rows, `[[`, "index")))
  c(
    share, count_likelihood_rows(problem),
    list(ranges = column_ranges(plan$columns, problem$scope, index))
  )
}

# What CountLikelihood in C++ takes. The slope is s / x - f or s / x - f / (1 - x), which powers of
# two scale exactly.
count_statistics <- function(at, fixed, is_beta) {
  free <- is.na(fixed)
  tiny <- 2^-300
  slope <- function(x) at(replace(fixed, free, x), 1L)$gradient * free
  s <- pmax(0, slope(tiny) * tiny)
  f <- pmax(0, if (is_beta) s - slope(0.5) / 2 else s * tiny - slope(1 / tiny))
  x <- (if (is_beta) (s + 1) / (s + f + 2) else ifelse(f > 0, (s + 1) / f, 1))[free]
  varying <- s[free] * log(x) + f[free] * if (is_beta) log1p(-x) else -x
  list(s = s, f = f, constant = at(replace(fixed, free, x), 0L)$value - sum(varying))
}

merge_posterior_shares <- function(first, second) {
  own <- c("sums", "triangle", "centre", "observations", "log_weights", "ranges")
  merged <- merge_likelihoods(first[!names(first) %in% own], second)
  merged$ranges <- merge_ranges(first$ranges, second$ranges)
  merged$sums <- merge_totals(first[["sums"]], second[["sums"]], cpp_merge_linear_sums)
  parts <- lapply(list(first, second), function(share) {
    if (!is.null(share$triangle)) share[own[2:5]]
  })
  c(merged, merge_totals(parts[[1L]], parts[[2L]], merge_centred_triangles))
}

merge_centred_triangles <- function(first, second) {
  last <- ncol(second$triangle)
  moved <- second$triangle[, -last, drop = FALSE] %*% (second$centre - first$centre)
  second$triangle[, last] <- second$triangle[, last] + moved
  first$triangle <- cpp_merge_triangles(first$triangle, second$triangle)
  counts <- c("observations", "log_weights")
  first[counts] <- Map(`+`, first[counts], second[counts])
  first
}

# Adds the new rows' statistics to those that the fit kept, unless they bring a new level.
#' @export
add_rows.thetahat_bayes <- function(fit, added) {
  objective <- fit$problem$chunks
  if (is.null(objective)) {
    return(NextMethod())
  }
  source <- joined_source(fit, added)
  objective[c("source", "marks")] <- list(if (is_chunks(added)) added else chunks(added), NULL)
  more <- tryCatch(sum_over_chunks(objective), thetahat_new_level = function(e) FALSE)
  if (isFALSE(more)) {
    return(NextMethod())
  }
  problem <- bayes_model(objective$plan$arguments, as_columns(objective$subsample))
  problem$chunks <- replace(objective, "source", list(source))
  problem$total <- merge_totals(fit$problem$total, more, merge_posterior_shares)
  warn_bayes(finish_bayes_chunks(problem, function() problem$total, fit$call))
}
