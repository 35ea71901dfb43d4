# A normal likelihood with correlated errors. With z a row's standardised error and u its
# innovation, the row's log density given the rows before it is its own, plus (z^2 - u^2) / 2, less
# the log of the innovation's scale. So the distribution's arguments stay those of the row by
# itself.

# The parts of likelihood_model(), before they are translated.
correlate_parts <- function(parts, cov, data) {
  part <- parts[[1L]]
  is_plain <- length(parts) == 1L && identical(part$likelihood$distribution$key, "norm") &&
    is.null(part$likelihood$censoring) && !is_truncated(c(part$expressions, part$data))
  if (!is_plain) {
    abort(
      "not_supported",
      "`cov` needs one formula with normal errors, and no censoring or truncation."
    )
  }
  if (is.matrix(cov)) {
    part$noise$sd <- with_stated_errors(list(cov = cov), data)$sd
    if (!is.null(part$family)) {
      part$expressions$argument2 <- part$likelihood$distribution$arguments[[2L]] <- 1
      part$parameters <- ".eta"
    }
  } else if (is.null(cov$rho)) {
    taken <- c(names(data), all.vars(as.expression(part$expressions)))
    part$rho <- if ("rho" %in% taken) "(rho)" else "rho"
    part$expressions$rho <- as.symbol(part$rho)
  }
  list(part)
}

# Gives the model its `correlation`, and the range of its parameter `rho`, if it has one.
correlate_model <- function(made, cov, rho) {
  model <- made$model
  model$correlation <- bind_correlation(cov, made$scope, made$rows[[1L]])
  j <- match(rho, model$names)
  if (length(j)) {
    model$correlation$parameter <- rho
    model$lower[j] <- max(model$lower[j], if (model$correlation$whole) -1 else 0)
    model$upper[j] <- min(model$upper[j], 1)
    if (is.na(model$start[j])) model$start[j] <- 0.7 * model$upper[j] + 0.3 * model$lower[j]
  }
  made$model <- model
  made
}

# The last step of add_likelihoods().
correlate_likelihood <- function(model, bound) {
  correlation <- model$correlation
  codes <- bound$parts[[1L]]$expressions
  z <- call("/", call("-", codes$response, codes$argument1), codes$argument2)
  found <- if (is.null(correlation$gaps)) {
    matrix_innovations(model, bound, codes)
  } else {
    series_innovations(bound, correlation, z, codes$rho %||% correlation$rho)
  }
  bound <- found$bound
  total <- call(
    "+", codes$log_density,
    call(
      "-", bquote(0.5 * .(call("-", call("*", z, z), call("*", found$u, found$u)))), found$log_scale
    )
  )
  bound$parts[[1L]]$expressions[c("log_density", "log_likelihood")] <- list(total)
  # Shortcuts that take the rows to be independent look for this.
  bound$parts[[1L]]$expressions$dependent <- 1
  bound
}

series_innovations <- function(bound, correlation, z, rho) {
  rows <- bound$parts[[1L]]$index %||% seq_len(bound$n)
  rows <- take_rows(rows, correlation$order)
  follows <- is.finite(correlation$gaps)
  previous <- replace(seq_len(bound$n), rows[follows], rows[which(follows) - 1L])
  lagged <- lag_code(bound, z, previous)
  bound <- lagged$bound
  column <- function(values) {
    bound$columns <<- c(bound$columns, list(replace(numeric(bound$n), rows, values)))
    code_symbol("c", length(bound$columns))
  }
  gaps <- replace(correlation$gaps, !follows, 1)
  r <- call("*", column(follows), if (all(gaps == 1)) rho else call("^", rho, column(gaps)))
  share <- call("-", 1, call("*", r, r))
  u <- call("/", call("-", z, call("*", r, lagged$code)), call("sqrt", share))
  list(bound = bound, u = u, log_scale = call("*", 0.5, call("log", share)))
}

# The `code` that gives each row the value that `code` has in row previous[i], and the `bound` model
# with the lagged columns, slots, shared code and externals that it needs.
lag_code <- function(bound, code, previous) {
  lagged <- list()
  sources <- list(slots = seq_along(bound$slots), externals = seq_along(bound$externals))
  lag_slot <- function(slot) {
    if (slot$kind == "linear") {
      slot$bound$values <- lapply(slot$bound$values, take_rows, previous)
    } else {
      slot$codes <- slot$codes[previous]
    }
    slot
  }
  lag_symbol <- function(symbol) {
    kind <- substr(symbol, 2L, 2L)
    k <- term_numbers(symbol)
    list <- c(c = "columns", p = "slots", s = "shared", e = "externals")[[kind]]
    old <- bound[[list]][[k]]
    if (kind == "p" && old$kind == "scalar") {
      return(symbol)
    }
    new <- switch(kind,
      c = old[previous],
      p = lag_slot(old),
      s = lag(old),
      e = list(slots = term_numbers(lapply(lapply(old$slots, code_symbol, kind = "p"), lag)))
    )
    bound[[list]] <<- c(bound[[list]], list(new))
    sources[[list]] <<- c(sources[[list]], k)
    code_symbol(kind, length(bound[[list]]))
  }
  lag <- function(code) {
    if (is.symbol(code)) {
      name <- as.character(code)
      return(lagged[[name]] <<- lagged[[name]] %||% lag_symbol(code))
    }
    if (is.call(code)) as.call(c(code[[1L]], lapply(as.list(code)[-1L], lag))) else code
  }
  count <- length(bound$externals)
  callback <- bound$parts[[1L]]$callback
  code <- lag(code)
  if (count) {
    bound$parts[[1L]]$callback <- function(number, derivative, theta) {
      values <- callback(sources$externals[number], sources$slots[derivative], theta)
      if (number > count) values[previous] else values
    }
  }
  list(bound = bound, code = code)
}

# The innovations are an external, which WhitenedValues computes in C++. It is a function of single
# coefficients. A scale that all rows share stays outside, so that a linear mean needs one solve in
# all.
matrix_innovations <- function(model, bound, codes) {
  if (length(bound$externals)) {
    abort(
      "not_supported",
      "A matrix `cov` cannot be used in a likelihood that calls an R function.",
      "Use `fit_nls()`."
    )
  }
  scale <- model$parts[[1L]]$expressions$argument2
  needs <- code_needs(model, list(scale))
  shared <- !length(needs$terms) &&
    all(vapply(model$slots[needs$slots], `[[`, "", "kind") == "scalar")
  error <- call(
    "/", call("-", codes$response, codes$argument1), if (shared) codes$sd else codes$argument2
  )
  inner <- bound
  inner$parts[[1L]]$expressions <- list(error = error)
  slots <- integer()
  for (k in code_needs(model, list(codes$argument1, if (!shared) scale))$slots) {
    slot <- bound$slots[[k]]
    singles <- if (slot$kind != "scalar") {
      lapply(slot$offset + seq_len(slot$size), coefficient_slot, name = slot$name)
    }
    slots <- c(slots, if (is.null(singles)) k else length(bound$slots) + seq_along(singles))
    bound$slots <- c(bound$slots, singles)
  }
  factor <- model$correlation$factor
  bound$externals <- list(list(slots = sort(slots)))
  bound$parts[[1L]]$callback <- list(bound = inner, factor = factor)
  bound <- add_column(bound, spread_rows(log(diag(factor)), bound$parts[[1L]]$index, bound$n))
  list(
    bound = bound, u = call("/", code_symbol("e", 1L), if (shared) scale else 1),
    log_scale = bound$added
  )
}

# The correlation of a likelihood's errors at the coefficients `theta`.
correlation_at <- function(fit, theta = fit$coefficients) {
  correlation <- fit$model$correlation
  if (!is.null(correlation$parameter)) {
    correlation$rho <- theta[[match(correlation$parameter, fit$model$names)]]
  }
  correlation
}

draw_correlated_responses <- function(fit, nsim) {
  bound <- bind_own_rows(fit)
  arguments <- lapply(
    bound$parts[[1L]]$expressions[c("argument1", "argument2")], code_values, fit = fit,
    bound = bound
  )
  whitener <- whitener_of(correlation_at(fit))
  lapply(seq_len(nsim), function(i) {
    arguments[[1L]] + arguments[[2L]] * colour_errors(rnorm(fit$rows$n), whitener)
  })
}
