# Predictions of y from a fit to log(y) and the like.

# For each function: its inverse; and, where errors of that `variance` are normal on its scale, the
# `shift` of the prediction whose inverse is the mean, with the shift's derivative in the variance.
response_transforms <- local({
  logarithm <- function(inverse, unit = 1) {
    list(
      inverse = inverse, shift = function(m, variance) unit * variance / 2,
      slope = function(m, variance) unit / 2
    )
  }
  list(
    log = logarithm(exp), log1p = logarithm(expm1), log2 = logarithm(function(m) 2^m, log(2)),
    log10 = logarithm(function(m) 10^m, log(10)),
    sqrt = list(
      inverse = function(m) pmax(m, 0)^2, shift = function(m, variance) sqrt(m^2 + variance) - m,
      slope = function(m, variance) 0.5 / sqrt(m^2 + variance)
    ),
    logarithm = logarithm
  )
})

# The transform on the left of a fit's formula, or NULL if the response is a plain column.
response_transform <- function(fit) {
  response <- fit$response$expression
  while (call_name(response) %in% c("(", "I")) response <- response[[2L]]
  if (is.symbol(response)) {
    return(NULL)
  }
  head <- call_name(response)
  constant <- function(expression) {
    if (!any(expression_variables(expression) %in% fit$scope$columns)) {
      eval(expression, fit$scope$env)
    }
  }
  transform <- if (length(response) == 2L && head != "logarithm") response_transforms[[head]]
  if (head == "log" && length(response) == 3L) {
    response <- match.call(function(x, base) NULL, response)
    base <- constant(response$base)
    if (is_number(base) && base > 1) {
      transform <- response_transforms$logarithm(function(m) base^m, log(base))
    }
  }
  if (is.null(transform) || is.null(fit$sigma)) {
    abort(
      "not_supported",
      paste0("Cannot undo ", backticked(fit$response$label %||% "this response"), "."),
      "Only logarithms and sqrt() can be undone, in a fit with normal errors."
    )
  }
  inner <- response[[2L]]
  transform$label <- expression_label(inner)
  transform$added <- 0
  if (call_name(inner) %in% c("+", "-") && length(inner) == 3L) {
    for (side in if (call_name(inner) == "+") 2:3 else 3L) {
      value <- constant(inner[[side]])
      if (!is_number(value)) next
      transform$added <- if (call_name(inner) == "+") value else -value
      transform$label <- expression_label(inner[[5L - side]])
    }
  }
  transform
}

# `result` is a list of `fit`, `se` and `limits` on the formula's scale. error_sd() gives the
# standard deviation of an observation in each row.
to_original_scale <- function(fit, result, interval, level, estimate, error_sd) {
  transform <- response_transform(fit)
  if (is.null(transform)) {
    return(result)
  }
  if (is.null(estimate)) {
    inform(
      "median_prediction",
      paste0(
        "Predicting the median of ", backticked(transform$label),
        ". For its mean, use `estimate = \"mean\"`."
      )
    )
  }
  estimate <- check_choice(estimate %||% "median", "estimate", c("median", "mean"))
  if (estimate == "mean") {
    variance <- error_sd()^2
    m <- result$fit
    result$fit <- m + transform$shift(m, variance)
    # The variance is itself estimated (Cox's method: Land 1972).
    if (!is.null(result$se)) {
      result$se <- sqrt(
        result$se^2 + 2 * (transform$slope(m, variance) * variance)^2 / reference_df(fit)
      )
    }
    if (interval == "confidence") {
      result$limits <- result$fit + get_margins(result$se, critical_value(fit, level))
    }
  }
  back <- function(m) if (!is.null(m)) transform$inverse(m) - transform$added
  step <- 1e-5 * pmax(result$se, 1e-3 * abs(result$fit))
  list(
    fit = back(result$fit), limits = back(result$limits),
    estimate = paste(estimate, "of", transform$label),
    se = if (!is.null(result$se)) {
      result$se * (back(result$fit + step) - back(result$fit - step)) / (2 * step)
    }
  )
}
