#' Bootstrap a fit
#'
#' Refits the model to data like its own, and takes the spread of the results for the spread of the
#' estimator. `set.seed()` fixes the result, whatever the number of threads or workers.
#'
#' * `"case"` resamples whole rows. It assumes only that they are independent.
#' * `"residual"` keeps the predictors and resamples the residuals, once they are weighted, centred
#'   and inflated to the estimated sigma. It assumes that the errors share one distribution.
#' * `"wild"` keeps each residual in its row, with a random sign and the same inflation. It allows
#'   unequal variances.
#' * `"parametric"` simulates from the fitted model.
#'
#' Replicates that fail are counted and shown, and left out of the summaries.
#'
#' Percentile limits are the order statistics at `(reps + 1) * p`, interpolated. BCa limits, for
#' case resampling, correct them for bias and skewness; the acceleration comes from the jackknife,
#' which deletes 1000 random blocks in turn if there are more rows than that.
#'
#' @param fit A fit made by thetahat; for `derive()`, a result of `bootstrap_fit()`.
#' @param reps Whole number: how many replicates.
#' @param type String: `"case"`, `"residual"`, `"wild"` or `"parametric"`. The residual and wild
#'   types are for least squares.
#' @param object,x A result of `bootstrap_fit()`.
#' @param parm Names or positions of coefficients.
#' @param level Number: the confidence level.
#' @param method String: `"percentile"` or `"bca"`.
#' @param quantities,newdata,side As for [derive()] and [predict.thetahat_fit()].
#' @param interval String: `"none"` or `"confidence"`.
#' @param digits Whole number: significant digits.
#' @param row.names,optional Not used.
#' @param ... For `predict()`, passed to the fit's own method, as `type` or `response` may be.
#' @return An object of class `thetahat_bootstrap`. `as.matrix()` gives the replicates of the
#'   coefficients, with a row of `NA` for each that failed, and `$status` says why.
#'   `as.data.frame()` and `derive()` give the columns `term`, `estimate`, `bias`, `std.error`,
#'   `lower` and `upper`.
#' @references Efron, B. and Tibshirani, R. J. (1993). *An Introduction to the Bootstrap*. Chapman
#'   and Hall.
#' @examples
#' fit <- fit_nls(rate ~ top * conc / (half + conc), Puromycin, subset = state == "treated")
#' set.seed(1)
#' replicates <- bootstrap_fit(fit, reps = 999, type = "residual")
#' replicates
#' derive(replicates, c(efficiency = ~ top / half))
#' predict(replicates, data.frame(conc = 0.5), interval = "confidence")
#' @order 1
#' @export
bootstrap_fit <- function(fit, reps = 2000L, type = c("case", "residual", "wild", "parametric")) {
  fit_scope(check_fit_object(fit))
  reps <- check_count(reps, "reps", 2L, max_replicates)
  check_result_size(reps, length(fit$coefficients), "`reps`")
  type <- check_choice(type, "type", c("case", "residual", "wild", "parametric"))
  if (type %in% c("residual", "wild") && !fit$fitter %in% c("fit_ls", "fit_nls")) {
    abort(
      "bad_argument",
      paste0("The ", type, " bootstrap is for least squares. Use \"case\" or \"parametric\".")
    )
  }
  if (type == "parametric" && fit$fitter == "fit_xy") {
    abort("bad_argument", "The true values of x are not known, so use `type = \"case\"`.")
  }
  if (type != "parametric") check_independent(fit, "Use `type = \"parametric\"`.")
  if (type == "case") {
    check_rows_separable(
      fit, "rows cannot be resampled", "Use another `type`, which keeps the rows."
    )
  }
  job <- list(fit = expand_counts(fit), type = type)
  job$plan <- refit_plan(job$fit)
  job$units <- resampling_units(job$fit)
  if (type == "parametric") check_uncensored(fit)
  if (type %in% c("residual", "wild")) job$terms <- residual_pool(job$fit, type)
  estimates <- bind_estimates(run_batches(
    reps, batch_size(job$fit$rows$n), bootstrap_batch, job, "Resampling"
  ))
  result <- list(
    fit = fit, type = type, points = usable_points(estimates, fit), status = estimates$status
  )
  result$usable <- !is.na(colSums(result$points[is.finite(fit$coefficients), , drop = FALSE]))
  check_replicates(result$usable, estimates, "replicate")
  twin <- centred_twin(fit)
  if (!is.null(twin)) result$centred <- suppressWarnings(bootstrap_fit(twin, reps, type))
  structure(result, class = "thetahat_bootstrap")
}

max_replicates <- 10000000L

check_independent <- function(fit, remedy = NULL) {
  if (!is.null(fit$arguments$cov)) {
    abort(
      "correlated_errors",
      "Resampling rows would break up the correlation given as `cov`.",
      remedy
    )
  }
}

# Rows of the data, with any repeats that `subset` made.
resampling_units <- function(fit) {
  index <- fit$rows$index %||% seq_len(fit$scope$n)
  if (length(fit$model$parts) > 1L) {
    sort(unique(unlist(lapply(fit$problem$rows %||% list(fit$rows), function(rows) {
      rows$index %||% seq_len(fit$scope$n)
    }))))
  } else {
    index
  }
}

# The points, with NA for those that failed. What the fit itself lacks is no failure of a replicate.
usable_points <- function(estimates, fit) {
  estimates <- align_estimates(estimates, names(fit$coefficients))
  lacking <- any(fit$aliased) || any(fit[["states"]] == "undetermined")
  points <- estimates$points
  points[, !estimates$usable & !(lacking & estimates$status == "undetermined")] <- NA_real_
  if (any(fit[["states"]] == "undetermined")) {
    attr(points, "undetermined") <- fit$states == "undetermined"
  }
  points
}

check_replicates <- function(usable, estimates, noun) {
  if (all(usable)) {
    return(invisible())
  }
  statuses <- estimates$status[!usable]
  reasons <- describe_statuses(replace(statuses, statuses == "ok", "undetermined"))
  text <- paste0(
    format_count(sum(!usable)), " of ", counted(length(usable), noun), " failed: ", reasons, "."
  )
  if (sum(usable) < 2L) abort("failed_replicates", text)
  if (mean(!usable) > 0.01) warn("failed_replicates", text, "Summaries of the rest may be biased.")
}

# Each row's `fitted` value, the `spread` of its error, and the `residuals` in units of that.
residual_pool <- function(fit, type) {
  terms <- row_terms(fit)
  spread <- 1 / sqrt(terms$weights %||% 1)
  residuals <- terms$residuals / spread
  if (type == "residual") residuals <- residuals - mean(residuals)
  if (fit$df_residual < 1) abort("too_few_rows", "The fit has no residuals to resample.")
  list(
    fitted = terms$fitted, spread = spread, residuals = residuals * sqrt(fit$n / fit$df_residual)
  )
}

bootstrap_batch <- function(replicates, job, progress) {
  count <- length(replicates)
  pool <- job$terms
  samples <- list(count = count)
  if (job$type == "case") {
    size <- length(job$units)
    samples$index <- job$units[cpp_resample(size, count, TRUE, stream_seed())]
    samples$sizes <- rep.int(size, count)
  } else if (job$type == "parametric") {
    draws <- simulate_responses(job$fit, count)
    if (is.null(job$plan)) {
      samples$draws <- draws
    } else {
      samples$responses <- response_matrix(draws, take_rows(job$plan$trials, job$plan$rows[[1L]]))
    }
  } else {
    size <- length(pool$residuals)
    errors <- if (job$type == "residual") {
      pool$residuals[cpp_resample(size, count, FALSE, stream_seed())]
    } else {
      pool$residuals * sign(runif(size * count) - 0.5)
    }
    samples$responses <- matrix(pool$fitted + pool$spread * errors, size)
  }
  refit_samples(job$fit, job$plan, samples, progress)
}

# The estimates with each fold left out in turn. `folds` numbers the fold of each of `units`.
fit_without_folds <- function(fit, units, folds, name) {
  job <- list(fit = fit, plan = refit_plan(fit), units = units, folds = folds)
  random <- fit$fitter == "fit_bayes"
  bind_estimates(run_batches(max(folds), batch_size(length(units)), fold_batch, job, name, random))
}

fold_batch <- function(numbers, job, progress) {
  kept <- lapply(numbers, function(fold) job$units[job$folds != fold])
  samples <- list(count = length(numbers), index = unlist(kept), sizes = lengths(kept))
  refit_samples(job$fit, job$plan, samples, progress)
}

jackknife_points <- function(fit) {
  fit <- expand_counts(fit)
  units <- resampling_units(fit)
  folds <- seq_along(units)
  if (length(units) > 1000L) {
    folds <- with_seed(1L, sample(folds %% 1000L + 1L), c("default", "default", "default"))
  }
  usable_points(fit_without_folds(fit, units, folds, "Jackknife"), fit)
}
