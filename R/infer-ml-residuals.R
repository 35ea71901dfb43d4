#' @rdname thetahat_ml
#' @export
residuals.thetahat_ml <- function(
  object, type = c("response", "pearson", "quantile", "deviance"), ..., response = NULL
) {
  check_dots_empty(...)
  fit <- one_likelihood(object, response)
  if (identical(type, "partial") && !is.null(fit$design)) {
    return(partial_residuals(fit))
  }
  if (identical(type, "working") && !is.null(fit$design)) {
    return(residuals(fit) / family(fit)$mu.eta(predict(fit, type = "link")))
  }
  type <- check_choice(type, "type", c("response", "pearson", "quantile", "deviance"))
  residuals <- each_likelihood(fit, function(fit) {
    needs_distribution(fit, "A residual")
    switch(
      type,
      response = fit_response(fit) - predict_mean(fit)$fit,
      pearson = pearson_residuals(fit),
      quantile = quantile_residuals(fit),
      deviance = deviance_residuals(fit)
    )
  })
  label_own_rows(residuals, fit)
}

# glm() leaves the dispersion out of these, and so they do here when there is a family.
dispersion_code <- function(fit) {
  codes <- fit$model$parts[[1L]]$expressions
  switch(fit$model$family$family %||% "",
    gaussian = codes$argument2,
    Gamma = call("/", 1, call("sqrt", codes$argument1)),
    1
  )
}

pearson_residuals <- function(fit) {
  likelihood <- fit_likelihood(fit)
  if (is.null(likelihood$distribution$key)) predict_mean(fit)
  fit <- unclass(fit)
  bound <- bind_own_rows(fit, FALSE)
  codes <- bound$parts[[1L]]$expressions
  moments <- moment_codes(fit, codes)
  code <- substitute(ifelse(gap, gap * sqrt(weights / variance), 0) * dispersion, list(
    gap = call("-", codes$response, moments$mean), variance = moments$variance,
    weights = (if (likelihood$weighting == "multiply") codes$weights) %||% 1,
    dispersion = dispersion_code(fit)
  ))
  code_values(fit, bound, code)
}

deviance_residuals <- function(fit) {
  fit <- unclass(fit)
  if (!has_glm_deviance(fit$model)) {
    abort(
      "not_supported",
      "Deviance residuals need a `family`, and no censoring or truncation.",
      "Use `type = \"quantile\"`."
    )
  }
  bound <- bind_own_rows(fit)
  code_values(fit, bound, deviance_code(fit, bound$parts[[1L]]$expressions))
}

deviance_code <- function(fit, codes, mean = moment_codes(fit, codes)$mean) {
  substitute(sign(y - mean) * sqrt(2 * pmax(saturated - log_density, 0)) * dispersion, list(
    y = codes$response, mean = mean, saturated = saturated_code(fit_likelihood(fit), codes),
    log_density = codes$log_density, dispersion = dispersion_code(fit)
  ))
}

# The codes of the ends of the interval that a row's response is known to lie in (the lower one
# excluded), and of the limits of truncation likewise.
interval_codes <- function(fit, codes) {
  whole <- identical(fit_likelihood(fit)$distribution$values, "whole")
  y <- codes$response
  ends <- list(response = y, upper = y, lower = if (whole) call("-", y, 1) else y)
  if (!is.null(codes$exact)) {
    ends$lower <- call("ifelse", codes$exact, ends$lower, codes$censor_lower %||% -Inf)
    ends$upper <- call("ifelse", codes$exact, y, codes$censor_upper %||% Inf)
  }
  if (is_truncated(codes)) {
    ends$least <- codes$truncate_lower %||% -Inf
    if (whole) ends$least <- bquote(-floor(-.(ends$least)) - 1)
    ends$greatest <- codes$truncate_upper %||% Inf
  }
  ends
}

# Their values on the rows used.
response_intervals <- function(fit, bound = bind_own_rows(fit)) {
  each_code_values(fit, bound, interval_codes(fit, bound$parts[[1L]]$expressions))
}

quantile_residuals <- function(fit, bound = bind_own_rows(fit, FALSE)) {
  codes <- bound$parts[[1L]]$expressions
  distribution <- fit_likelihood(fit)$distribution
  ends <- interval_codes(fit, codes)
  column <- function(values) (bound <<- add_column(bound, values))$added
  arguments <- argument_codes(distribution, codes)
  tail <- function(what, at) {
    if (is.null(distribution$key)) {
      return(column(distribution_values(fit, what, at = code_values(fit, bound, at))$value))
    }
    distribution_code(what, distribution$key, c(at, arguments))
  }
  tails <- function(at) list(below = tail("log_cdf", at), above = tail("log_survival", at))
  point <- tails(ends$upper)
  if (!identical(ends$lower, ends$upper)) {
    lower <- tails(ends$lower)
    u <- column(runif(fit$rows$n))
    # The log of a weighted mean of two probabilities, the second the larger.
    blend <- function(small, large, share) {
      substitute(
        ifelse(large > small, large + log(share + (1 - share) * exp(small - large)), large),
        list(small = small, large = large, share = share)
      )
    }
    point <- list(
      below = blend(lower$below, point$below, u),
      above = blend(point$above, lower$above, call("-", 1, u))
    )
  }
  if (!is.null(ends$least)) {
    between <- function(a, b) {
      less <- function(x, y) bquote(.(x) + log1p(-exp(pmin(.(y) - .(x), 0))))
      call("ifelse", call("<", a$below, log(0.5)), less(b$below, a$below), less(a$above, b$above))
    }
    least <- tails(ends$least)
    greatest <- tails(ends$greatest)
    point <- lapply(
      list(below = between(least, point), above = between(point, greatest)),
      function(mass) call("-", mass, between(least, greatest))
    )
  }
  # The log of the smaller tail, with the sign of the residual.
  code <- call("ifelse", call("<", point$below, point$above), point$below, call("-", point$above))
  signed <- code_values(fit, bound, code)
  -sign(signed) * qnorm(-abs(signed), log.p = TRUE)
}
