#' Predict from a posterior
#'
#' Gives the posterior mean of the expected response, or of another feature of its distribution. A
#' credible band covers that quantity. A predictive band covers a new observation, and so adds the
#' noise. Both are central intervals.
#'
#' The bands of a linear model with an exact posterior are exact. Others are quantiles over the
#' draws, or over evenly spread points, and are the same each time.
#'
#' `residuals()` takes the types of [residuals.thetahat_ml()]. All but `"response"` use the
#' distribution at the posterior mean of the coefficients.
#'
#' @param object A fit made by [fit_bayes()].
#' @param interval String: `"none"`; `"credible"`, or its synonym `"confidence"`; or `"predictive"`,
#'   or its synonym `"prediction"`.
#' @param type String: `"response"` or `"mean"`; `"link"`, for a `family`; `"quantile"`,
#'   `"survival"`, `"cdf"`, `"hazard"` or `"density"`; or the name of an argument of the
#'   distribution, or of a parameter of the model.
#' @param ... Further arguments of [predict.thetahat_fit()]: `level`, `se.fit` (the posterior sd),
#'   `side`, `weights` and `sd`.
#' @inheritParams predict.thetahat_ml
#' @inherit predict.thetahat_fit return
#' @examples
#' fit <- fit_bayes(dist ~ speed, cars, prior = list(speed ~ dnorm(3, 1)))
#' predict(fit, data.frame(speed = c(10, 20)), interval = "credible")
#' predict(fit, data.frame(speed = c(10, 20)), interval = "predictive")
#' @export
predict.thetahat_bayes <- function(
  object, newdata = NULL, interval = "none", ..., type = "response", p = NULL, at = NULL,
  response = NULL
) {
  fit <- one_likelihood(check_fit_object(object, "object"), response)
  synonyms <- c(credible = "confidence", predictive = "prediction")
  if (is.character(interval) && length(interval) == 1L && interval %in% names(synonyms)) {
    interval <- synonyms[[interval]]
  }
  request <- read_prediction_request(fit, newdata, type, p, at, interval)
  predict.thetahat_fit(
    request$fit, request$newdata, interval, ..., type = request$type, at = request$at
  )
}

#' @rdname predict.thetahat_bayes
#' @export
fitted.thetahat_bayes <- function(object, ..., response = NULL) {
  fitted.thetahat_fit(one_likelihood(object, response), ...)
}

# Those that need a distribution use the one at the posterior mean.
#' @export
residuals.thetahat_bayes <- function(object, type = "response", ..., response = NULL) {
  if (identical(type, "response") || (!is.null(object$errors) && !identical(type, "quantile"))) {
    residuals.thetahat_fit(one_likelihood(object, response), type, ...)
  } else {
    residuals(at_posterior_mean(object), type, ..., response = response)
  }
}

# The fit's one formula with only `codes`, on the rows used or on the complete rows of `scope`.
bind_codes <- function(fit, scope, codes) {
  if (is.null(scope)) {
    return(bind_own_rows(fit))
  }
  bind_model_rows(fit$model, fit$scope, codes, new = scope)
}

#' @export
predict_mean.thetahat_bayes <- function(
  fit, scope = NULL, se = FALSE, vcov = NULL, type = "mean", at = NULL, ...
) {
  check_dots_empty(...)
  if (!is.null(vcov)) {
    abort("bad_argument", "A posterior has no use for `vcov`.")
  }
  if (is_joint(fit)) {
    each <- lapply(seq_along(fit$model$parts), function(part) {
      predict_mean(one_likelihood(fit, part), scope, se, type = type)
    })
    stack <- function(name) unlist(lapply(each, `[[`, name))
    return(list(fit = stack("fit"), se = stack("se"), limits = function(z) {
      do.call(rbind, lapply(each, function(one) one$limits(z)))
    }))
  }
  bound <- bind_prediction(fit, scope, if (type == "response") "mean" else type, at)
  spread <- function(values) {
    if (is.null(scope)) values else spread_rows(values, bound$parts[[1L]]$index, scope$n)
  }
  affine <- all(is.finite(fit$coefficients)) && cpp_is_affine(bound, "value")
  mean <- if (affine) evaluate_model(bound, fit$coefficients, "value", control = fit$control)$value
  if (affine && !se) {
    return(list(fit = spread(mean)))
  }
  law <- linear_laws(fit, bound, "value")
  points <- if (is.null(law)) posterior_points(fit, band_points)
  moments <- if (is.null(law)) {
    summarise_rows(fit, bound, points)
  } else {
    student_moments(law$a, law$b, law$df)
  }
  list(
    fit = spread(mean %||% moments[, 1L]), se = spread(moments[, 2L]), law = law,
    limits = function(z) {
      ends <- pnorm(c(-z, z))
      limits <- if (is.null(law)) {
        summarise_rows(fit, bound, points, ends)[, 3:4, drop = FALSE]
      } else {
        law$a + outer(law$b, qt(ends, law$df))
      }
      cbind(spread(limits[, 1L]), spread(limits[, 2L]))
    }
  )
}

band_points <- 8192L

# Its one expression is "value".
bind_prediction <- function(fit, scope, type, at) {
  code <- plain_prediction_code(fit, type)
  distribution <- if (is.null(code)) known_distribution(fit, paste("The", type))
  codes <- fit$model$parts[[part_number(fit)]]$expressions
  bound <- bind_codes(
    fit, scope, if (is.null(code)) argument_codes(distribution, codes) else list(code)
  )
  if (is.null(code)) {
    if (is.null(at) && !is.null(scope)) {
      abort(
        "bad_argument",
        paste0("With `newdata`, `type = \"", type, "\"` needs the points `at`.")
      )
    }
    if (is.null(scope)) codes <- bound$parts[[1L]]$expressions
    if (!length(at) %in% c(0L, 1L, scope$n %||% fit$rows$n)) {
      abort_length("at", at, scope$n %||% fit$rows$n)
    }
    if (!is.null(at)) bound <- add_column(bound, as.double(at))
    code <- value_code(
      type, distribution, bound$added %||% codes$response, argument_codes(distribution, codes)
    )
  }
  bound$parts[[1L]]$expressions <- list(value = code)
  bound
}

known_distribution <- function(fit, what) {
  distribution <- needs_distribution(fit, what)
  if (is.null(distribution$key)) {
    abort(
      "no_distribution",
      paste0(what, " needs one of the built-in densities, not ", distribution$title, "."),
      "Use `derive()` or `simulate()`."
    )
  }
  distribution
}

# The mean, sd and quantiles over `points` of the expression "value" on each row or, given the `key`
# of a distribution, of draws from it with the expressions as its arguments.
summarise_rows <- function(fit, bound, points, probabilities = NULL, key = NULL) {
  index <- bound$parts[[1L]]$index %||% seq_len(bound$n)
  needs <- code_needs(fit$model, bound$parts[[1L]]$expressions)
  alike <- !length(c(needs$terms, needs$columns)) &&
    all(vapply(bound$slots[needs$slots], `[[`, "", "kind") == "scalar")
  if (alike) bound$parts[[1L]]$index <- utils::head(index, 1L)
  table <- cpp_summarise_rows(bound, t(points), key, probabilities, 0L, thread_count(fit$control))
  if (alike) table[rep.int(1L, length(index)), , drop = FALSE] else table
}

#' @export
prediction_limits.thetahat_bayes <- function(fit, prediction, scope, level, noise) {
  if (is_joint(fit)) {
    abort("bad_argument", "Say which formula a predictive interval is for, with `response`.")
  }
  distribution <- known_distribution(fit, "A predictive interval")
  bound <- bind_new_observations(fit, distribution, prediction, scope, noise)
  arguments <- bound$parts[[1L]]$expressions
  ends <- (1 + c(-level, level)) / 2
  law <- prediction$law
  limits <- if (
    !is.null(law) && length(law$a) == length(bound$parts[[1L]]$index %||% seq_len(bound$n))
  ) {
    scales <- ifelse(fit$posterior$kind == "noise", fit$posterior$b, fit$posterior$a)
    sd <- evaluate_model(bound, replace(fit$coefficients, fit$free, scales), "argument2")$value
    law$a + outer(sqrt(law$b^2 + sd^2), qt(ends, law$df))
  } else {
    predictive_quantiles(fit, bound, distribution, arguments, ends)
  }
  # A binomial family predicts proportions.
  if (!is.null(fit$model$family) && distribution$key == "binom") {
    limits <- limits / evaluate_model(bound, fit$coefficients, "argument1")$value
  }
  if (is.null(scope)) {
    limits
  } else {
    apply(limits, 2L, spread_rows, bound$parts[[1L]]$index, scope$n, simplify = FALSE) |>
      do.call(what = cbind)
  }
}

# Its expressions are the distribution's arguments, with the `noise` of the new observations.
bind_new_observations <- function(fit, distribution, prediction, scope, noise) {
  if (!is.null(scope)) fit <- with_trials_as_weights(fit)
  likelihood <- fit_likelihood(fit)
  codes <- fit$model$parts[[part_number(fit)]]$expressions
  noisy <- !is.null(fit$errors) && (!is.null(scope) || length(c(noise$weights, noise$sd)) > 0L)
  weights <- if (is.null(fit$errors) && !is.null(scope) && likelihood$weighting != "multiply") {
    new_row_weights(fit, scope, noise)
  }
  if (identical(likelihood$weighting, "trials") && !is.null(weights)) codes$argument1 <- 1
  bound <- bind_codes(fit, scope, argument_codes(distribution, codes))
  if (is.null(scope) && !noisy) codes <- bound$parts[[1L]]$expressions
  if (!is.null(weights)) {
    bound <- add_column(bound, weights)
    codes <- apply_weights(likelihood, c(codes, weights = bound$added))
  }
  if (noisy) {
    own <- fit$model$parts[[part_number(fit)]]$noise
    scaled <- length(fit$model$noise) > 0L && !is.numeric(codes$argument2)
    fit$arguments[c("weights", "sd")] <- list(own$weights, own$sd)
    fit$errors <- error_kind(own$weights, own$sd, scaled)
    fit$sigma <- 1
    bound <- add_column(bound, as.double(new_error_sd(fit, prediction$fit, scope, noise)))
    absolute <- !is.null(noise$sd) && fit$errors != "scaled"
    codes$argument2 <- if (absolute) bound$added else call("*", codes$argument2, bound$added)
  }
  bound$parts[[1L]]$expressions <- argument_codes(distribution, codes)
  bound
}

# Quantiles that must be solved for on each row are dearer than random draws.
drawn_keys <- c("gamma", "beta", "binom", "pois", "nbinom")

# Each point of the posterior gives one new observation. Every row has the same random numbers, so
# bands are smooth.
predictive_quantiles <- function(fit, bound, distribution, arguments, ends) {
  points <- posterior_points(fit, 2L * band_points)
  repeats <- ceiling(2 * band_points / nrow(points))
  points <- take_rows(points, rep.int(seq_len(nrow(points)), repeats))
  limits <- function(table) {
    if (distribution$values == "whole") table <- round(table)
    table[, 3:4, drop = FALSE]
  }
  if (distribution$name %in% drawn_keys) {
    return(limits(summarise_rows(fit, bound, points, ends, distribution$key)))
  }
  # The probability is one more coefficient.
  size <- min(sum(fit$free), 50L) + 1L
  uniform <- cpp_uniform_points(2^ceiling(log2(nrow(points))), size, NULL)
  probability <- uniform[seq_len(nrow(points)), size]
  bound$dimension <- bound$dimension + 1L
  bound$slots <- c(bound$slots, list(coefficient_slot("", bound$dimension)))
  at <- code_symbol("p", length(bound$slots))
  bound$parts[[1L]]$expressions <- list(value = value_code("quantile", distribution, at, arguments))
  limits(summarise_rows(fit, bound, cbind(points, probability), ends))
}
