#' Predict from a fit
#'
#' Terms that learn from the data, such as `poly(x, 2)`, `scale(x)` and `I(x - mean(x))`, keep what
#' they learnt in the fit. One that cannot be carried over to new rows, such as `rank(x)`, is an
#' error, and so is a new level of a factor. A row with a missing predictor gives `NA`. So does one
#' that the data do not determine, such as an empty cell, with a warning of class
#' `thetahat_not_estimable`.
#'
#' Rows in which a predictor lies outside the range that the data covered are named in a warning of
#' class `thetahat_extrapolation`. The predictions then carry the logical attribute `extrapolated`.
#'
#' After a fit to `log(y)`, undoing the logarithm gives the median of y, which is less than its
#' mean. `scale = "original"` gives either, and says which in the attribute `estimate`. The mean
#' takes the errors to be normal on the formula's scale. `log2()`, `log10()`, `log1p()`,
#' `log(y + c)` and `sqrt()` work too.
#'
#' With a linear formula, `type = "terms"` gives each term's part of the linear predictor, less its
#' mean, as [predict.lm()] does. `terms` picks some by name or position. With an `interval`, the
#' result is a list that holds the matrices `fit`, `se.fit`, `lwr` and `upr`.
#'
#' @param object A fit.
#' @param newdata Data frame with the predictors. `NULL` means the rows that were fitted.
#' @param interval String: `"confidence"` for the mean response, `"prediction"` for a new
#'   observation, or `"none"`.
#' @param level Number between 0 and 1.
#' @param se.fit Logical: whether to give standard errors.
#' @param weights,sd One-sided formula or numeric vector: the weights or error bars of the new
#'   observations, for a prediction interval. By default, the fit's own formula for them is applied
#'   to `newdata`, with the prediction in place of a response that `newdata` lacks.
#' @param scale String: `"response"` for the scale of the formula's left side, or `"original"` to
#'   undo a logarithm or a root there.
#' @param estimate String: on the original scale, `"median"` (the default) or `"mean"`.
#' @param side String: `"both"`, or `"lower"` or `"upper"` for a one-sided interval with only that
#'   limit. The other column then holds the end of the quantity's range.
#' @inheritParams summary.thetahat_fit
#' @param ... Arguments that only some kinds of fit take, such as `type`: see
#'   [predict.thetahat_ml()] and [predict.thetahat_bayes()].
#' @return As [predict.lm()]: a vector, or with `interval` a matrix with the columns `fit`, `lwr`
#'   and `upr`. With `se.fit`, a list of that (`fit`), `se.fit`, `df` and `residual.scale`.
#' @examples
#' fit <- fit_ls(dist ~ poly(speed, 2), cars)
#' predict(fit, data.frame(speed = c(10, 20)), interval = "prediction")
#' @export
predict.thetahat_fit <- function(object, newdata = NULL,
                                 interval = c("none", "confidence", "prediction"), level = 0.95,
                                 se.fit = FALSE, weights = NULL, sd = NULL, vcov = NULL, ...,
                                 scale = c("response", "original"), estimate = NULL,
                                 side = c("both", "lower", "upper")) {
  fit <- unclass(check_fit_object(object, "object"))
  extra <- ...names()
  for (name in extra[extra != "type" & extra != "at"]) {
    meant <- suggest_name(name, c("newdata", "interval", "level", "se.fit", "weights"))
    if (!is.null(meant)) {
      abort("bad_argument", paste0("Unknown argument ", backticked(name), "."), meant)
    }
  }
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  side <- check_choice(side, "side", c("both", "lower", "upper"))
  level <- get_two_sided_level(level, side)
  se <- check_flag(se.fit, "se.fit") || interval != "none"
  scope <- if (!is.null(newdata)) new_scope(fit$scope, newdata, fit$predictors)
  by_term <- length(extra) && !is.null(fit$design) && asks_for_terms(list(...)[["type"]])
  ask <- if (by_term) predict_terms else predict_mean
  vcov <- given_covariance(object, vcov)
  prediction <- ask(object, scope, se, vcov, ...)
  if (se && !is.null(vcov)) {
    object$test_df <- get_test_df(object, vcov, if (!by_term) compute_mean_gradient(object, scope))
  }
  original <- check_choice(scale, "scale", c("response", "original")) == "original"
  if (!original && !is.null(estimate)) {
    abort("bad_argument", "`estimate` goes with `scale = \"original\"`.")
  }
  if (interval == "prediction" || original) {
    # The noise may use any column, not only the predictors.
    whole <- scope
    if (!is.null(scope)) whole$data <- as_columns(newdata)
    columns <- (whole %||% fit$scope)$data
    noise <- list(
      weights = row_argument(substitute(weights), weights, "weights", columns, parent.frame()),
      sd = row_argument(substitute(sd), sd, "sd", columns, parent.frame())
    )
  }
  rows <- if (is.null(scope)) fit$rows else list(policy = "omit")
  label <- function(values) label_rows(values, rows, scope %||% fit$scope)
  if (by_term) {
    if (original || (interval == "prediction" && is.null(object$errors))) {
      abort("bad_argument", "Terms are on the scale of the linear predictor, not of the response.")
    }
    if (side != "both") abort("bad_argument", "The intervals of terms are two-sided.")
    scatter <- if (interval == "prediction") {
      new_error_sd(object, predict_mean(object, scope)$fit, whole, noise)
    }
    margin <- if (interval != "none") {
      critical_value(object, check_level(level)) * sqrt(prediction$se^2 + (scatter %||% 0)^2)
    }
    if (!is.null(scope)) flag_extrapolation(object, scope)
    return(term_tables(object, prediction, margin, label))
  }
  limits <- NULL
  if (interval == "confidence") {
    limits <- confidence_limits(object, prediction, check_level(level))
  } else if (interval == "prediction") {
    limits <- prediction_limits(object, prediction, whole, check_level(level), noise)
  }
  found <- list(fit = prediction$fit, se = prediction$se, limits = limits)
  if (original) {
    error_sd <- function() new_error_sd(object, prediction$fit, whole, noise)
    found <- to_original_scale(object, found, interval, level, estimate, error_sd)
  }
  result <- found$fit
  if (interval != "none") {
    result <- cbind(fit = result, lwr = found$limits[, 1L], upr = found$limits[, 2L])
    result <- open_interval(
      result, side, get_prediction_range(object, list(...)[["type"]], interval, original)
    )
  }
  result <- label(result)
  if (!is.null(scope)) attr(result, "extrapolated") <- flag_extrapolation(fit, scope)
  attr(result, "estimate") <- found$estimate
  if (!se.fit) {
    return(result)
  }
  list(
    fit = result, se.fit = label(found$se), df = object[["test_df"]] %||% reference_df(object),
    residual.scale = object$sigma %||% 1
  )
}

# The level of the central interval that shares its limit on `side` with the one at `level`.
get_two_sided_level <- function(level, side) {
  if (side == "both") {
    return(level)
  }
  if (check_level(level) <= 0.5) {
    abort_argument("level", "above 0.5 for a one-sided interval", level)
  }
  2 * level - 1
}

# Moves the limit of `table` (fit, lwr, upr) that is opposite to `side` to that end of `range`.
open_interval <- function(table, side, range) {
  if (side != "both") {
    end <- if (side == "lower") 2L else 1L
    table[!is.na(table[, 1L]), 1L + end] <- range[end]
  }
  table
}

# The smallest and largest possible values of what an `interval` covers.
get_prediction_range <- function(fit, type, interval, original = FALSE) {
  transform <- if (original) response_transform(fit)
  if (!is.null(transform)) {
    return(transform$inverse(c(-Inf, Inf)) - transform$added)
  }
  family <- if (!identical(type, "link")) fit[["absorbed"]]$family$family
  if (!is.null(family) && family != "gaussian") {
    return(c(0, if (family == "binomial") 1 else Inf))
  }
  if (!inherits(fit, c("thetahat_ml", "thetahat_bayes")) || is_joint(fit)) {
    return(c(-Inf, Inf))
  }
  is_observation <- interval == "prediction" && is.null(fit$model$family)
  prediction_range(
    fit, if (is_observation) "quantile" else sub("^response$", "mean", type %||% "mean")
  )
}

# The derivatives in the coefficients of a curve or a linear predictor, for each row predicted.
compute_mean_gradient <- function(fit, scope) {
  if (!is.null(fit$parts)) {
    return(NULL)
  }
  if (is.null(fit$design)) {
    bound <- bind_mean(fit, scope)
    index <- bound$parts[[1L]]$index
    rows <- evaluate_model(bound, fit$coefficients, "mean", gradient = TRUE)$gradient
  } else {
    bound <- if (is.null(scope)) {
      fit_bound(fit)
    } else {
      suppressWarnings(bind_new_rows(fit$design, scope))
    }
    index <- if (is.null(scope)) fit$rows$index else bound$index
    rows <- design_matrix(bound, index)
    rows <- cbind(rows, matrix(0, nrow(rows), length(fit$coefficients) - ncol(rows)))
  }
  take_rows(rows, if (!is.null(scope) && !is.null(index)) match(seq_len(scope$n), index))
}

# Two columns of limits for the mean, from a result of predict_mean().
confidence_limits <- function(fit, prediction, level) {
  quantile <- critical_value(fit, level)
  if (is.null(prediction$limits)) {
    prediction$fit + get_margins(prediction$se, quantile)
  } else {
    prediction$limits(quantile)
  }
}

#' @export
prediction_limits.thetahat_fit <- function(fit, prediction, scope, level, noise) {
  spread <- sqrt(prediction$se^2 + new_error_sd(fit, prediction$fit, scope, noise)^2)
  prediction$fit + get_margins(spread, critical_value(fit, level))
}

# The standard deviation of a new observation in each row of `scope`, or in each row used.
# Unless `strict`, an impossible weight or error bar gives NaN.
new_error_sd <- function(fit, fitted, scope, noise, strict = TRUE) {
  name <- if (fit$errors %in% c("known", "scaled")) "sd" else "weights"
  given <- !is.null(noise$weights) || !is.null(noise$sd)
  if (given) {
    name <- if (error_kind(noise$weights, noise$sd, FALSE) == "known") "sd" else "weights"
  } else if (fit$errors == "estimated" || is.null(scope)) {
    return(fit$sigma / sqrt(if (is.null(scope)) row_weights(fit)$weights %||% 1 else 1))
  }
  argument <- if (given) noise[[name]] else fit$arguments[[name]] %||% fit$stated_sd
  # A new observation has no response yet, so its mean stands in: `~ 1 / y^2` acts as `.fitted`.
  response <- if (is.symbol(fit$response$expression)) as.character(fit$response$expression)
  if (!is.null(scope) && is.call(argument) && length(setdiff(response, names(scope$data)))) {
    scope$data[[response]] <- fitted
  }
  absent <- if (is.call(argument)) {
    setdiff(intersect(expression_variables(argument), names(fit$scope$data)), names(scope$data))
  }
  if (!given && (length(absent) || (!is.call(argument) && length(argument) != 1L))) {
    abort(
      "missing_noise",
      paste0("This needs the `", name, "` of the new observations."),
      paste0(
        "Give `", name, "` as an argument",
        if (length(absent)) paste0(", or add ", backticked(absent), " to `newdata`"), "."
      )
    )
  }
  index <- if (is.null(scope)) fit$rows$index
  scope <- scope %||% fit_scope(fit)
  value <- row_values(argument, name, scope, spread_rows(fitted, index, scope$n))
  if (strict) check_noise(value, name, index) else value[which(value < 0)] <- NaN
  value <- take_rows(value, index)
  if (name == "weights") {
    fit$sigma / sqrt(value)
  } else if (fit$errors == "scaled") {
    fit$sigma * value
  } else {
    value
  }
}

# Which rows of `scope` lie outside the ranges of the fit's data, with a warning. NULL if none do.
flag_extrapolation <- function(fit, scope) {
  names <- dimnames(fit$ranges)[[2L]]
  found <- column_ranges(names[names %in% names(scope$data)], scope)
  names <- dimnames(found)[[2L]]
  outside <- lines <- NULL
  for (name in names[found[1L, ] < fit$ranges[1L, names] | found[2L, ] > fit$ranges[2L, names]]) {
    # Rounding, as in seq(), must not count.
    covered <- fit$ranges[, name]
    ends <- covered + c(-1, 1) * max(1e-10 * diff(covered), 4e-16 * max(abs(covered)))
    if (found[1L, name] >= ends[1L] && found[2L, name] <= ends[2L]) next
    value <- by_value(scope$data[[name]])
    rows <- which(value < ends[1L] | value > ends[2L])
    outside <- replace(outside %||% logical(scope$n), rows, TRUE)
    shown <- function(x) format_like(x, scope$data[[name]])
    lines <- c(lines, paste0(
      backticked(name), " ran from ", paste(shown(covered), collapse = " to "), ", unlike ",
      describe_rows(rows, shown(value[utils::head(rows, 5L)])), "."
    ))
  }
  if (length(lines)) {
    warn(
      "extrapolation",
      "Some predictions lie outside the range of the data.",
      utils::head(lines, 5L)
    )
  }
  outside
}

# Numbers as text, or as dates or times if `column` holds those.
format_like <- function(values, column) {
  if (inherits(column, "Date")) {
    return(format(.Date(values)))
  }
  if (inherits(column, "POSIXt")) {
    return(format(.POSIXct(values, attr(column, "tzone")[1L])))
  }
  format_each(values, 7L)
}
