# The expected Fisher information of a study's true model (see study-truth.R), for the Cramer-Rao
# bound. It is NULL where the bound does not hold or cannot be computed.

true_information <- function(truth, point) {
  fit <- truth$fit
  if (is.null(fit)) {
    return(if (!is.null(truth$bound)) density_information(truth$bound, truth$distribution, point))
  }
  if (is.null(fit$errors)) {
    part <- fit$model$parts[[1L]]$likelihood
    bound <- if (!is.null(part)) bind_likelihood(fit$model, fit$scope, list(fit$rows))
    plain <- !is.null(part$distribution$key) &&
      is.null(part$censoring) &&
      !is_truncated(bound$parts[[1L]]$expressions)
    return(if (plain) density_information(bound, part$distribution, point))
  }
  gradient <- if (is.null(fit$arguments$cov)) true_mean_gradient(truth, point)
  if (is.null(gradient)) {
    return(NULL)
  }
  sigma <- fit_at(truth, point)$sigma
  information <- diag(2 * nrow(gradient) / sigma^2, length(point))
  own <- seq_len(ncol(gradient))
  information[own, own] <- crossprod(gradient * sqrt(row_weights(fit)$weights %||% 1)) / sigma^2
  information
}

# The expected outer product of the score, summed over the rows.
density_information <- function(bound, distribution, point) {
  codes <- argument_codes(distribution, bound$parts[[1L]]$expressions)
  given <- lapply(1:3, function(k) code_symbol("c", length(bound$columns) + k))
  bound$columns <- c(bound$columns, rep(list(numeric(bound$n)), 3L))
  bound$parts[[1L]]$expressions <- c(codes, list(
    quantile = distribution_code("quantile", distribution$key, c(given[1:2], codes)),
    density = distribution_code("log_density", distribution$key, c(given[3L], codes))
  ))
  index <- bound$parts[[1L]]$index
  at <- function(name, columns, values, gradient = FALSE) {
    bound$columns[term_numbers(given[columns])] <- lapply(values, function(value) {
      spread_rows(rep_len(value, length(index %||% seq_len(bound$n))), index, bound$n)
    })
    evaluate_model(bound, point, name, gradient = gradient)
  }
  quantile <- function(below, above) at("quantile", 1:2, list(below, above))$value

  # Where an argument ends the support, it must be known.
  ends <- if (anyNA(distribution$support)) which(distribution$domains != "unit")
  for (name in names(codes)[ends]) {
    if (any(at(name, NULL, NULL, TRUE)$gradient != 0)) {
      return(NULL)
    }
  }
  total <- 0
  add <- function(response, weight) {
    density <- at("density", 3L, list(response), TRUE)
    scores <- density$gradient * sqrt(weight %||% exp(density$value))
    total <<- total +
      crossprod(scores[is.finite(density$value) & is.finite(rowSums(scores)), , drop = FALSE])
  }
  least <- quantile(1e-14, 1 - 1e-14)
  width <- max(quantile(1 - 1e-14, 1e-14) - least)
  if (distribution$values == "whole" && isTRUE(width <= 3000)) {
    for (step in 0:width) add(least + step, NULL)
  } else {
    # The tanh-sinh rule over the probabilities. No node is at the median, where a score may jump.
    for (node in (-48:47 + 0.5) / 16) {
      odds <- pi * sinh(node)
      add(quantile(plogis(odds), plogis(-odds)), pi * cosh(node) * dlogis(odds) / 16)
    }
  }
  total
}

# The least variance of an unbiased estimator of each quantity, whose derivatives are the rows of
# `gradients`, when only the parameters that are `free` are unknown.
cramer_rao <- function(information, gradients, free) {
  free <- free & diag(information %||% 0) > 0
  size <- sqrt(diag(information %||% 1))[free]
  root <- if (any(free)) {
    attempt(chol(information[free, free, drop = FALSE] / outer(size, size)))$value
  }
  # A smaller pivot is mostly rounding error.
  if (is.null(root) || min(diag(root)) < 1e-6) {
    return(rep(NA_real_, nrow(gradients)))
  }
  bounds <- colSums(backsolve(root, t(gradients[, free, drop = FALSE]) / size, transpose = TRUE)^2)
  replace(bounds, bounds == 0, NA_real_)
}
