#' Predict from a maximum-likelihood fit
#'
#' Gives the mean, any parameter, a quantile, or the survival or hazard function of the fitted
#' distribution. Predictions describe the whole distribution, before any censoring or truncation.
#'
#' Confidence limits use the delta method on a scale where the quantity is unbounded: the link of a
#' family, the log of a positive quantity, the logit of a probability, and `log(-log())` of
#' survival. Prediction limits are quantiles of the fitted distribution which, if it is continuous,
#' are widened for the uncertainty of the estimates.
#'
#' @param object A fit made by [fit_ml()].
#' @param type String: `"response"` or `"mean"`; `"link"` or `"terms"`, for a `family`;
#'   `"quantile"`, `"survival"`, `"cdf"`, `"hazard"` or `"density"`; or the name of an argument of
#'   the distribution, or of a parameter of the model. The default is not the link, as it is for
#'   [glm()].
#' @param p Numeric vector: the probabilities of quantiles.
#' @param at Numeric vector: where to evaluate the survival, CDF, hazard or density. `NULL` means
#'   the observed responses. `p` and `at` have one value, or one for each row; with a single row of
#'   `newdata`, or a model without predictors, they may have any number.
#' @param response String or number: which of several formulas.
#' @param ... Further arguments of [predict.thetahat_fit()]: `se.fit`, `vcov` and `weights`.
#' @inheritParams predict.thetahat_fit
#' @inherit predict.thetahat_fit return
#' @examples
#' fit <- fit_ml(am ~ wt, mtcars, family = binomial())
#' predict(fit, data.frame(wt = c(2.5, 3.5)), interval = "confidence")
#'
#' fit <- fit_ml(Wind ~ dweibull(shape, scale), airquality)
#' predict(fit, type = "quantile", p = c(0.01, 0.1), interval = "confidence", side = "lower")
#' predict(fit, type = "survival", at = c(10, 20))
#' @export
predict.thetahat_ml <- function(object, newdata = NULL, type = "response", p = NULL, at = NULL,
                                interval = c("none", "confidence", "prediction"), level = 0.95,
                                side = c("both", "lower", "upper"), response = NULL, ...) {
  fit <- one_likelihood(check_fit_object(object, "object"), response)
  if (!missing(type) && asks_for_terms(type) && !is.null(fit$design)) {
    return(predict.thetahat_fit(fit, newdata, interval, level, ..., type = type, side = side))
  }
  request <- read_prediction_request(fit, newdata, type, p, at, interval)
  predict.thetahat_fit(
    request$fit, request$newdata, interval, level, ..., type = request$type, at = request$at,
    side = side
  )
}

# Checks what is asked of a likelihood or a posterior. Gives the `fit` with the predictors that the
# `type` needs, the points `at` (probabilities for a quantile), and `newdata` with a row for each.
read_prediction_request <- function(fit, newdata, type, p, at, interval) {
  if (is_joint(fit) && (!is.null(newdata) || length(c(p, at)))) {
    abort(
      "bad_argument",
      paste0(
        "Say which to predict, with `response = ` ",
        enumerate(dQuote(part_labels(fit), FALSE), last = "or"), "."
      )
    )
  }
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  if (!is_joint(fit)) {
    type <- prediction_type(fit, type)
    at <- prediction_points(type, p, at)
    if (interval == "prediction" && type != "mean") {
      abort("bad_argument", "A prediction interval is for a new response, and takes no `type`.")
    }
    if (interval != "prediction") fit$predictors <- predictors_of(fit, type)
    if (!is.null(at)) newdata <- rows_for_points(fit, newdata, length(at))
  }
  list(fit = fit, newdata = newdata, type = type, at = at)
}

functions_of_value <- c("survival", "cdf", "hazard", "density")

parameter_types <- function(fit) {
  model <- .subset2(fit, "model")
  names <- c(model$parameters, names(model$where))
  c(fit_likelihood(fit)$distribution[["names"]], names[!startsWith(names, ".")])
}

prediction_type <- function(fit, type) {
  own <- parameter_types(fit)
  # `mean` is also the normal's argument, and is the same thing.
  if (is.character(type) && length(type) == 1L && type %in% own) {
    return(type)
  }
  general <- c(
    "response", "mean", if (!is.null(fit$model$family)) "link", "quantile", functions_of_value
  )
  type <- check_choice(type, "type", unique.default(c(general, own)))
  if (type == "response") "mean" else type
}

prediction_points <- function(type, p, at) {
  if (!is.null(p) && type != "quantile") {
    abort("bad_argument", "`p` goes with `type = \"quantile\"`.")
  }
  if (!is.null(at) && !type %in% functions_of_value) {
    abort(
      "bad_argument",
      paste0("`at` goes with the types ", enumerate(dQuote(functions_of_value, FALSE)), ".")
    )
  }
  if (type == "quantile" && !(is.numeric(p) && length(p) && isTRUE(all(p >= 0 & p <= 1)))) {
    abort_argument("p", "probabilities from 0 to 1", p)
  }
  at <- by_value(at)
  if (!is.null(at) && !(is.numeric(at) && length(at))) abort_argument("at", "numbers", at)
  if (!is.null(p %||% at)) as.double(p %||% at)
}

# Rows for `count` probabilities or points.
rows_for_points <- function(fit, newdata, count) {
  if (is.null(newdata) && !length(fit$predictors)) {
    return(list2DF(nrow = count))
  }
  if (count == 1L) {
    return(newdata)
  }
  rows <- if (is.null(newdata)) fit$rows$n else new_scope(fit$scope, newdata, fit$predictors)$n
  if (count == rows) {
    return(newdata)
  }
  if (is.null(newdata) || rows != 1L) {
    abort(
      "wrong_length",
      paste0("`p` or `at` has ", count, " values, but there are ", rows, " rows to predict.")
    )
  }
  as_frame(lapply(as_columns(newdata)[fit$predictors], take_rows, rep.int(1L, count)), count)
}

# The code of a `type` that is a mean, a link or a parameter; else NULL.
plain_prediction_code <- function(
  fit, type, codes = fit$model$parts[[part_number(fit)]]$expressions
) {
  distribution <- fit_likelihood(fit)$distribution
  position <- match(type, distribution[["names"]])
  if (type %in% c("mean", "link") && !is.null(codes[[type]])) {
    return(codes[[type]])
  }
  if (!is.na(position)) {
    return(codes[[paste0("argument", position)]])
  }
  if (type == "mean" && !is.null(distribution$key)) {
    return(distribution_code("mean", distribution$key, argument_codes(distribution, codes)))
  }
  if (type %in% parameter_types(fit)) {
    slot <- Find(function(slot) slot$parameter == type, fit$model$slots)
    fit$model$context$code[[slot$name %||% type]]
  }
}

predictors_of <- function(fit, type) {
  fit <- unclass(fit)
  code <- plain_prediction_code(fit, type)
  known <- fit$predictors
  if (is.null(code)) {
    return(known)
  }
  known[known %in% needed_columns(fit$model, code_needs(fit$model, list(code)))]
}

# Whether the mean of a binomial fit is a probability rather than a count.
predicts_probability <- function(fit) {
  part <- fit$model$parts[[part_number(fit)]]
  any(part$likelihood$distribution$key == c("binom", "bern")) &&
    !is.null(part$expressions[["mean"]])
}

prediction_range <- function(fit, type) {
  distribution <- fit_likelihood(fit)$distribution
  domain <- distribution$domains[match(type, distribution[["names"]])]
  if (
    type %in% c("survival", "cdf") || identical(domain, "unit") ||
      (type == "mean" && predicts_probability(fit))
  ) {
    return(c(0, 1))
  }
  if (type %in% c("hazard", "density") || identical(domain, "positive")) {
    return(c(0, Inf))
  }
  ends <- if (type %in% c("mean", "quantile")) distribution$support
  ifelse(is.na(ends %||% c(NA, NA)), c(-Inf, Inf), ends)
}

#' @export
predict_mean.thetahat_ml <- function(
  fit, scope = NULL, se = FALSE, vcov = NULL, type = "mean", at = NULL, ...
) {
  check_dots_empty(...)
  if (is_joint(fit)) {
    each <- lapply(seq_along(fit$model$parts), function(part) {
      one <- one_likelihood(fit, part)
      predict_mean(one, scope, se, vcov, prediction_type(one, type))[c("fit", if (se) "se")]
    })
    return(do.call(Map, c(c, each)))
  }
  if (type == "response") {
    type <- "mean"
  }
  result <- distribution_values(fit, type, scope, at, se, vcov)
  prediction <- list(fit = result$value, se = result$se, vcov = vcov)
  if (!se) {
    return(prediction)
  }
  prediction$limits <- function(quantile) {
    if (type == "mean" && !is.null(fit$model$family)) {
      return(limits_through_link(fit, scope, vcov, quantile))
    }
    limits_within(result$value, result$se, quantile, prediction_range(fit, type), type)
  }
  prediction
}

# For limits, whose rows the prediction itself has already warned of.
repeat_quietly <- function(code) suppressWarnings(code, "thetahat_not_estimable")

limits_through_link <- function(fit, scope, vcov, quantile) {
  link <- repeat_quietly(distribution_values(fit, "link", scope, NULL, TRUE, vcov))
  distribution <- fit_likelihood(fit)$distribution
  inverse <- function(eta) {
    mean <- distribution$arguments[[distribution$centre]]
    eval(mean, list(.eta = eta, .logistic = plogis, .pnorm = pnorm), fit$scope$env)
  }
  ends <- link$value + get_margins(link$se, quantile)
  # These links have a pole or a fold at zero, which an interval must not cross.
  if (fit$model$family$link %in% c("inverse", "1/mu^2", "sqrt")) {
    ends[which(ends * link$value < 0)] <- 0
  }
  one <- inverse(ends[, 1L])
  other <- inverse(ends[, 2L])
  cbind(pmin.int(one, other), pmax.int(one, other))
}

# Wald limits on the scale that maps `range` to the whole line.
limits_within <- function(value, se, quantile, range, type) {
  margin <- get_margins(se, quantile)
  limits <- if (type == "survival") {
    value^exp(margin / (value * log(value)))
  } else if (type == "cdf") {
    -expm1(log1p(-value) * exp(-margin / ((1 - value) * log1p(-value))))
  } else if (all(range == 0:1)) {
    plogis(qlogis(value) + margin / (value * (1 - value)))
  } else if (range[1L] == 0) {
    value * exp(margin / value)
  } else {
    value + margin
  }
  exact <- which(se == 0)
  limits[exact, ] <- value[exact]
  limits
}

#' @export
prediction_limits.thetahat_ml <- function(fit, prediction, scope, level, noise) {
  if (is_joint(fit)) {
    abort("bad_argument", "Say which formula a prediction interval is for, with `response`.")
  }
  distribution <- needs_distribution(fit, "A prediction interval")
  if (!is.null(scope) && is.matrix(fit$arguments$cov)) {
    abort("missing_noise", "`cov` does not say how large the errors of new observations are.")
  }
  if (!is.null(scope)) fit <- with_trials_as_weights(fit)
  weights <- if (!is.null(scope) && fit_likelihood(fit)$weighting != "multiply") {
    new_row_weights(fit, scope, noise)
  }
  whole <- identical(distribution$values, "whole")
  quantile <- function(p, se) {
    repeat_quietly(
      distribution_values(fit, "quantile", scope, p, se && !whole, prediction$vcov, weights)
    )
  }
  scale <- if (isTRUE(distribution$support[1L] == 0) && !whole) {
    make.link(if (isTRUE(distribution$support[2L] == 1)) "logit" else "log")
  }
  scale <- scale %||% make.link("identity")
  median <- if (!whole) scale$linkfun(quantile(0.5, FALSE)$value)
  ends <- lapply(c(-1, 1), function(side) {
    end <- quantile((1 + side * level) / 2, TRUE)
    if (whole) {
      return(end$value)
    }
    eta <- scale$linkfun(end$value)
    error <- end$se / if (scale$name == "log") end$value else scale$mu.eta(eta)
    eta <- median + side * sqrt((eta - median)^2 + (critical_value(fit, level) * error)^2)
    if (scale$name == "log") exp(eta) else scale$linkinv(eta)
  })
  # A binomial family predicts proportions.
  trials <- if (predicts_probability(fit) && distribution$key == "binom") {
    weights %||% distribution_values(fit, "size", if (is.null(fit$model$family)) scope)$value
  }
  cbind(ends[[1L]], ends[[2L]]) / (trials %||% 1)
}

# New rows have their own numbers of trials, which a response of successes and failures adds up to.
with_trials_as_weights <- function(fit) {
  part <- fit$model$parts[[1L]]
  if (!is.null(part$expressions$trials) && part$likelihood$weighting == "multiply") {
    fit$model$parts[[1L]]$likelihood$weighting <- "trials"
    fit$arguments$weights <- fit$formula[-3L]
    fit$arguments$weights[[2L]] <- call("rowSums", fit$formula[[2L]])
  }
  fit
}

# The weights of new observations, where they set a precision or a number of trials.
new_row_weights <- function(fit, scope, noise) {
  argument <- noise$weights %||% fit$arguments$weights
  if (is.null(argument)) {
    return(NULL)
  }
  is_usable <- is.call(argument) &&
    all(intersect(all.vars(argument), names(fit$scope$data)) %in% names(scope$data))
  if (is.null(noise$weights) && !is_usable) {
    abort(
      "missing_noise",
      "A prediction interval needs the `weights` of the new observations.",
      "Give `weights` to `predict()`."
    )
  }
  row_values(argument, "weights", scope)
}
