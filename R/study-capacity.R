#' Bias against variance as a model's capacity grows
#'
#' Splits the expected squared error of a prediction into squared bias, variance and noise, for each
#' of a series of models. A rigid model is biased and a flexible one is variable, so the total is
#' U-shaped, while the error on the training data only falls.
#'
#' Polynomials, Fourier series and their ridge estimates are linear in the response, so their
#' figures are exact. A list of `models` is simulated: its squared bias is then too large by about
#' the variance over `reps`.
#'
#' @param formula Formula: the true mean, such as `y ~ sin(2 * pi * x)`.
#' @param design Data frame: the predictors of the training data.
#' @param sd Positive number or one-sided formula: the standard deviation of the noise.
#' @param degree Whole numbers: the degrees of the polynomials, or the orders of the Fourier series,
#'   in the formula's one predictor.
#' @param basis String: `"polynomial"` or `"fourier"`.
#' @param period Positive number: that of the Fourier series, as in [fourier()].
#' @param strength Positive numbers: the strengths of a normal prior, at the highest `degree`. The
#'   estimate minimises the sum of squares plus `strength` times the sum of the squared
#'   coefficients, the constant apart. The polynomial is in the predictor scaled to run from -1 to
#'   1.
#' @param models List of linear formulas or results of [estimator()], in order of capacity, to use
#'   in place of `degree`.
#' @param newdata Data frame: where the predictions are judged. `NULL` means at the design.
#' @param reps Whole number: the replicates for `models`.
#' @param x A result of `bias_variance()`.
#' @param digits Whole number: significant digits.
#' @param ... Graphical parameters, for `plot()`.
#' @return A data frame of class `thetahat_capacity`, with a row for each `degree`, `strength` or
#'   `model`. Its columns are means over the rows: `squared_bias`, `variance` and `noise`; `mse`,
#'   the sum of the first two; `test_error`, the sum of all three; and `training_error`. With
#'   `models` it also has `mse_mcse`, the Monte Carlo error, and the replicates that `failed`.
#' @examples
#' design <- data.frame(x = seq(0, 1, length.out = 20))
#' result <- bias_variance(y ~ sin(2 * pi * x), design, sd = 0.3, degree = 0:9)
#' result
#' plot(result)
#' @order 1
#' @export
bias_variance <- function(formula, design, sd, degree = 0:9, basis = c("polynomial", "fourier"),
                          period = 2 * pi, strength = NULL, models = NULL, newdata = NULL,
                          reps = 500L) {
  if (missing(sd)) abort("bad_argument", "Give `sd`, the standard deviation of the noise.")
  density <- read_true_formula(formula, sd)
  train <- true_moments(density, design_rows(design, NA))
  test <- if (is.null(newdata)) train else true_moments(density, design_rows(newdata, NA))
  table <- if (is.null(models)) {
    predictor <- intersect(all.vars(formula[[3L]]), names(train$data))
    if (!length(predictor)) predictor <- names(train$data)
    if (length(predictor) != 1L) {
      abort("bad_argument", "`degree` needs one predictor. For several, give `models`.")
    }
    basis <- check_choice(basis, "basis", c("polynomial", "fourier"))
    degree <- vapply(degree, check_count, 0L, "degree", 0L, 200L)
    exact_capacities(train, test, predictor, degree, basis, period, strength)
  } else {
    simulated_capacities(
      train, test, density, models, check_count(reps, "reps", 2L, max_replicates)
    )
  }
  totals <- list(noise = mean(test$sd^2), mse = table$squared_bias + table$variance)
  totals$test_error <- totals$mse + totals$noise
  structure(
    data.frame(table[1:3], totals, table[-(1:3)]), class = c("thetahat_capacity", "data.frame")
  )
}

# The `data`, with the true `mean` and `sd` of each row.
true_moments <- function(density, data) {
  scope <- model_scope(density[[3L]], as_columns(data), environment(density) %||% globalenv())
  moments <- lapply(as.list(density[[3L]])[-1L], function(expression) {
    as_numbers(evaluate_data(expression, scope), expression_label(expression), scope$n)
  })
  select_rows(list(`the true mean` = moments$mean), scope$n, NULL, "na.fail", moments["sd"])
  c(moments, list(data = data))
}

exact_capacities <- function(train, test, predictor, degree, basis, period, strength) {
  x <- lapply(list(train, test), function(rows) {
    as_numbers(by_value(rows$data[[predictor]]), predictor, nrow(rows$data))
  })
  ends <- range(x[[1L]])
  columns <- function(x, degree) {
    if (degree == 0L) {
      return(matrix(1, length(x)))
    }
    if (basis == "fourier") {
      return(cbind(1, fourier(x, degree, period)))
    }
    z <- (2 * x - sum(ends)) / diff(ends)
    if (!is.null(strength)) {
      return(outer(z, 0:degree, "^"))
    }
    # Chebyshev's polynomials span the same space, and stay well conditioned.
    result <- cbind(1, z)
    for (k in seq_len(degree - 1L)) result <- cbind(result, 2 * z * result[, k + 1L] - result[, k])
    result
  }
  judge <- function(degree, strength) {
    design <- columns(x[[1L]], degree)
    prior <- diag(sqrt(strength), ncol(design))[-1L, , drop = FALSE]
    decomposition <- if (all(is.finite(design))) qr(rbind(design, prior), tol = 1e-11)
    if (!identical(decomposition$rank, ncol(design))) {
      abort(
        "too_few_rows",
        paste0(
          "The design has too few distinct values of ", backticked(predictor), " for degree ",
          degree, "."
        )
      )
    }
    # Predictions are `ahead` times Q'y, and fitted values are Q Q'y.
    q <- qr.Q(decomposition)[seq_len(nrow(design)), , drop = FALSE]
    ahead <- t(backsolve(qr.R(decomposition), t(columns(x[[2L]], degree)), transpose = TRUE))
    effects <- crossprod(q, train$mean)
    spread <- crossprod(q * train$sd)
    variance <- function(rows) mean(rowSums((rows %*% spread) * rows))
    c(
      squared_bias = mean((ahead %*% effects - test$mean)^2), variance = variance(ahead),
      training_error = mean((q %*% effects - train$mean)^2 + train$sd^2 * (1 - 2 * rowSums(q^2))) +
        variance(q)
    )
  }
  if (is.null(strength)) {
    return(data.frame(degree = degree, t(vapply(degree, judge, numeric(3L), 0))))
  }
  strength <- vapply(strength, check_positive, 0, "strength")
  data.frame(strength = strength, t(vapply(strength, judge, numeric(3L), degree = max(degree))))
}

simulated_capacities <- function(train, test, density, models, reps) {
  if (!is.list(models) || is.object(models)) models <- list(models)
  labels <- names(models) %||% character(length(models))
  for (k in seq_along(models)) {
    if (inherits(models[[k]], "formula")) models[[k]] <- estimator(fit_ls, models[[k]])
    formula <- if (inherits(models[[k]], "thetahat_estimator")) models[[k]]$formula
    if (!identical(formula[[2L]], density[[2L]])) {
      abort(
        "bad_argument",
        paste0(
          "Each of `models` needs a formula for ", backticked(as.character(density[[2L]])), "."
        )
      )
    }
    if (!nzchar(labels[k])) labels[k] <- expression_label(formula[[3L]])
  }
  truth <- list(data = train$data, label = as.character(density[[2L]]))
  trial <- draw_normal(train, 20L)
  job <- list(train = train, test = test, truth = truth)
  job$estimators <- Map(prepare_estimator, models, labels, MoreArgs = list(truth, trial, 0.95))
  for (each in job$estimators) check_fit_object(each$pilot, "models")
  job$estimators <- lapply(job$estimators, centre_estimator, truth, trial)
  batches <- run_batches(
    reps, batch_size(max(nrow(train$data), nrow(test$data))), capacity_batch, job, "Simulating"
  )
  figures <- vapply(seq_along(models), function(k) {
    gather <- function(name) lapply(batches, function(batch) batch[[k]][[name]])
    errors <- unlist(gather("test"))
    squared_bias <- mean((Reduce(`+`, gather("total")) / length(errors))^2)
    c(
      squared_bias = squared_bias, variance = mean(errors) - squared_bias,
      training_error = mean(unlist(gather("training"))),
      mse_mcse = sd(errors) / sqrt(length(errors)), failed = reps - length(errors)
    )
  }, numeric(5L))
  failing <- figures["failed", ] > 0.01 * reps
  if (any(failing)) {
    warn(
      "failed_replicates",
      paste0("Some replicates failed for ", backticked(labels[failing]), ", and are left out.")
    )
  }
  data.frame(model = make.unique(labels), t(figures))
}

draw_normal <- function(moments, count) {
  cpp_add_noise(moments$mean, moments$sd, count, stream_seed())
}

# For each model: the `total` error of each prediction, and each replicate's mean squared errors.
capacity_batch <- function(replicates, job, progress) {
  responses <- draw_normal(job$train, length(replicates))
  lapply(job$estimators, function(estimator) {
    estimates <- run_estimator(estimator, estimator$truth %||% job$truth, responses, errors = FALSE)
    points <- usable_points(estimates, estimator$pilot)
    fit <- estimator$original %||% estimator$pilot
    at <- function(rows) {
      predict_points(fit, points, new_scope(fit$scope, rows$data, fit$predictors))
    }
    errors <- at(job$test) - job$test$mean
    kept <- is.finite(colSums(errors))
    errors <- errors[, kept, drop = FALSE]
    list(
      total = rowSums(errors), test = colMeans(errors^2),
      training = colMeans((at(job$train) - response_matrix(responses))^2)[kept]
    )
  })
}

#' @rdname bias_variance
#' @export
print.thetahat_capacity <- function(x, digits = max(3L, getOption("digits") - 4L), ...) {
  table <- as.data.frame(x)
  if (is.null(table$test_error)) {
    return(print(table, digits = digits, ...))
  }
  table[] <- lapply(table, function(column) {
    vapply(column, format, "", digits = digits, USE.NAMES = FALSE)
  })
  print(table, row.names = FALSE)
  writeLines(c(
    "",
    paste0(
      "The test error is least at ", names(x)[1L], " ", table[[1L]][which.min(x$test_error)], "."
    )
  ))
  invisible(x)
}
