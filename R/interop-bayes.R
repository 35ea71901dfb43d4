#' Posteriors in other packages
#'
#' `posterior::as_draws()` and its relatives give the draws, which the bayesplot package can also
#' plot. A posterior that was not sampled gives independent draws, the same each time.
#'
#' `loo::loo()` estimates how well each observation is predicted from the others, by Pareto-smoothed
#' importance sampling. It works under improper priors too, and with `cov` each observation is
#' predicted from those after it as well as those before. [compare_fits()] ranks fits by it.
#'
#' @param x A fit made by [fit_bayes()].
#' @param ... Passed to `loo::loo()`; otherwise not used.
#' @return `as.array()` gives iterations by chains by coefficients, `as.matrix()` a row for each
#'   draw, `as_draws()` a `draws_array`, and `loo()` an object of class `psis_loo`. Fixed
#'   coefficients are left out.
#' @examples
#' fit <- fit_bayes(mpg ~ wt, mtcars, prior = list(wt ~ dnorm(0, 5)), draws = 500)
#' head(as.matrix(fit))
#' if (requireNamespace("posterior", quietly = TRUE)) posterior::as_draws(fit)
#' if (requireNamespace("loo", quietly = TRUE)) loo::loo(fit)
#' @name posterior_draws
#' @export
as.matrix.thetahat_bayes <- function(x, ...) {
  posterior_points(check_bayes_fit(x, "x"))[, x$free, drop = FALSE]
}

#' @rdname posterior_draws
#' @export
as.array.thetahat_bayes <- function(x, ...) {
  draws <- as.matrix(x)
  chains <- min(x$arguments$chains, nrow(draws))
  each <- nrow(draws) %/% chains
  array(
    draws[seq_len(each * chains), ], c(each, chains, ncol(draws)),
    list(iteration = NULL, chain = NULL, variable = colnames(draws))
  )
}

#' @rdname posterior_draws
#' @method as_draws thetahat_fit
#' @exportS3Method posterior::as_draws thetahat_fit
as_draws.thetahat_fit <- function(x, ...) {
  posterior::as_draws_array(as.array(check_bayes_fit(x, "x")))
}

#' @rdname posterior_draws
#' @method loo thetahat_fit
#' @exportS3Method loo::loo thetahat_fit
loo.thetahat_fit <- function(x, ...) {
  points <- posterior_points(check_bayes_fit(x, "x"))
  bound <- bind_fit(x)
  if (!is.null(x$model$correlation)) {
    logs <- compute_conditional_densities(x, bound, points)
    chains <- if (is_sampled(x)) {
      rep(seq_len(x$posterior$chains), each = nrow(logs) / x$posterior$chains)
    }
    efficiency <- if (is.null(chains)) rep(1, ncol(logs)) else loo::relative_eff(exp(logs), chains)
    return(loo::loo(logs, r_eff = replace(efficiency, is.na(efficiency), 1), ...))
  }
  observations <- list_observations(x, bound)
  transposed <- t(points)
  on_rows <- function(part, rows) {
    bound$parts <- bound$parts[part]
    bound$parts[[1L]]$index <- rows
    bound$parts[[1L]]$expressions <- list(value = bound$parts[[1L]]$expressions$log_density)
    bound
  }
  efficiency <- rep(1, nrow(observations))
  for (part in if (is_sampled(x)) seq_along(bound$parts)) {
    own <- observations$part == part
    efficiency[own] <- cpp_summarise_rows(
      on_rows(part, observations$row[own]), transposed, NULL, NULL, x$posterior$chains,
      thread_count(x$control)
    ) / nrow(points)
  }
  # loo asks for one observation after another, and they are evaluated a run at a time.
  observations$number <- seq_len(nrow(observations))
  run <- logs <- NULL
  log_density <- function(data_i, draws) {
    if (!data_i$number %in% run) {
      run <<- seq.int(data_i$number, min(data_i$number + 63L, nrow(observations)))
      run <<- run[observations$part[run] == data_i$part]
      values <- evaluate_points(on_rows(data_i$part, observations$row[run]), "value", transposed)
      logs <<- matrix(values$value, length(run))
    }
    logs[data_i$number - run[1L] + 1L, ]
  }
  loo::loo(
    log_density,
    data = observations, draws = points, r_eff = replace(efficiency, is.na(efficiency), 1), ...
  )
}

# For correlated normal errors, the log density of each row given all the others, with a row for
# each of `points`. With z the standardised errors and P their precision, z[i] has the conditional
# mean z[i] - (P z)[i] / P[i, i] and variance 1 / P[i, i] (Buerkner, Gabry and Vehtari 2021,
# Computational Statistics 36, 1243-1261).
compute_conditional_densities <- function(fit, bound, points) {
  check_result_size(nrow(points), fit$rows$n, "Leave-one-out with `cov`")
  evaluate <- function(name) t(evaluate_draws(bound, name, points))
  scales <- evaluate("argument2")
  z <- (evaluate("response") - evaluate("argument1")) / scales
  correlation <- fit$model$correlation
  if (is.null(correlation$gaps)) {
    precision <- chol2inv(correlation$factor)
    products <- precision %*% z
    diagonals <- diag(precision)
  } else {
    products <- diagonals <- z
    for (k in seq_len(ncol(z))) {
      whitener <- whitener_of(correlation_at(fit, points[k, ]))
      own <- whitener$filter$own
      following <- c(whitener$filter$previous[-1L], 0)
      innovations <- whiten(z[, k], whitener)
      products[, k] <- in_row_order(
        own * innovations - following * c(innovations[-1L], 0), whitener
      )
      diagonals[, k] <- in_row_order(own^2 + following^2, whitener)
    }
  }
  t(dnorm(products / sqrt(diagonals), log = TRUE) + log(diagonals) / 2 - log(scales))
}

# The `part` and `row` of each observation. A row with a count stands for that many.
list_observations <- function(fit, bound) {
  rows <- lapply(seq_along(bound$parts), function(k) {
    index <- bound$parts[[k]]$index %||% seq_len(bound$n)
    counts <- take_rows(part_noise(bound, k)$counts, index)
    if (any(counts != round(counts %||% 0))) {
      abort("bad_counts", "Leaving out one observation needs `counts` that are whole numbers.")
    }
    rep.int(index, counts %||% rep.int(1L, length(index)))
  })
  data.frame(part = rep.int(seq_along(rows), lengths(rows)), row = unlist(rows))
}

# compare_fits() for posteriors, as a list of columns.
loo_comparison <- function(fits) {
  check_same_observations(fits)
  if (!requireNamespace("loo", quietly = TRUE)) {
    abort(
      "missing_package",
      "Comparing by leave-one-out needs the loo package.",
      "Install it, or give proper priors for Bayes factors."
    )
  }
  results <- lapply(fits, loo::loo)
  pointwise <- do.call(cbind, lapply(results, function(result) result$pointwise[, "elpd_loo"]))
  differences <- pointwise - pointwise[, which.max(colSums(pointwise))]
  list(
    elpd_loo = colSums(pointwise),
    p_loo = vapply(results, function(result) result$estimates[["p_loo", "Estimate"]], 0),
    elpd_diff = colSums(differences), se_diff = apply(differences, 2L, sd) * sqrt(nrow(pointwise))
  )
}
