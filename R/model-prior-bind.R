# Priors as bound models (see bind_model()) whose rows are coefficients. The first slot gives each
# row its own coefficient.

# Calls whose arguments are columns, even where a coefficient has the same name.
data_summaries <- c(
  "mean", "sd", "var", "median", "mad", "IQR", "quantile", "min", "max", "range", "sum", "length"
)

prior_bound <- function(positions, dimension) {
  list(
    n = length(positions), dimension = dimension, columns = list(), parts = list(),
    slots = list(list(
      kind = "indexed", offset = 0L, size = dimension, codes = as.integer(positions)
    ))
  )
}

# Adds to a prior the positions that it `uses`, and its `arguments`. If it uses none, these are a
# matrix with a row for each of its coefficients. Otherwise they are code in its `bound`.
bind_prior_arguments <- function(prior, made) {
  model <- made$model
  bound <- prior_bound(prior$positions, length(model$names))
  uses <- integer()
  add_slot <- function(positions) {
    uses <<- c(uses, positions)
    slot <- if (length(unique(positions)) == 1L) {
      coefficient_slot("", positions[1L])
    } else {
      prior_bound(positions, bound$dimension)$slots[[1L]]
    }
    bound$slots <<- c(bound$slots, list(slot))
    code_symbol("p", length(bound$slots))
  }
  read <- function(expression) {
    if (is_number(expression)) {
      return(as.double(expression))
    }
    variables <- expression_variables(expression)
    is_summary <- call_name(expression) %in% data_summaries &&
      any(variables %in% names(made$scope$data))
    if (is_summary || !any(variables %in% c(model$names, model$owner))) {
      value <- prior_constant(expression, prior, made)
      if (length(value) == 1L) {
        return(value)
      }
      bound$columns <<- c(bound$columns, list(value))
      return(code_symbol("c", length(bound$columns)))
    }
    single <- find_single_coefficient(expression, model)
    if (!is.na(single)) {
      return(if (is.na(model$fixed[single])) add_slot(single) else model$fixed[single])
    }
    if (is.symbol(expression) || is_index_call(expression)) {
      return(add_slot(indexed_positions(expression, prior, made)))
    }
    as.call(c(expression[[1L]], lapply(as.list(expression)[-1L], read)))
  }
  arguments <- lapply(prior$distribution$arguments, read)
  if (any(vapply(arguments, is.call, NA))) {
    translated <- translate_prior(arguments, prior)
    arguments <- translated$codes
    bound$shared <- translated$shared
  }
  prior$uses <- unique(uses)
  if (length(uses)) {
    prior[c("arguments", "bound")] <- list(arguments, bound)
    return(prior)
  }
  values <- lapply(arguments, function(code) {
    if (is.numeric(code)) rep_len(code, bound$n) else evaluate_prior_code(bound, code)
  })
  prior$arguments <- matrix(as.double(unlist(values)), bound$n)
  check_prior_arguments(prior)
}

evaluate_prior_code <- function(bound, code, theta = numeric(bound$dimension)) {
  bound$parts <- list(list(expressions = list(value = code)))
  evaluate_model(bound, theta, "value")$value
}

translate_prior <- function(arguments, prior) {
  symbols <- all.vars(as.expression(arguments))
  state <- new_translation(list(data = list(), n = 1L, env = prior$env, columns = character()))
  codes <- lapply(arguments, translate, list(code = lapply(setNames(nm = symbols), as.name)), state)
  if (length(state$externals) || length(state$terms)) {
    abort(
      "bad_prior",
      paste0(
        "The prior on ", backticked(prior$label),
        " applies a function to parameters that cannot be differentiated."
      )
    )
  }
  list(codes = codes, shared = state$shared)
}

# One number, or one for each of the prior's coefficients.
prior_constant <- function(expression, prior, made) {
  value <- by_value(value_on_rows(expression, made, prior$env))
  label <- backticked(deparse1(expression))
  if (!(is.numeric(value) || is.logical(value)) || !length(value) || anyNA(value)) {
    abort(
      "bad_prior",
      paste0("In the prior on ", backticked(prior$label), ", ", label, " is not a number.")
    )
  }
  if (length(value) > 1L && any(expression_variables(expression) %in% names(made$scope$data))) {
    value <- value_by_level(value, label, prior, made)
  } else if (length(value) > 1L && !is.null(names(value))) {
    coefficients <- made$model$names[prior$positions]
    found <- pmin(
      match(coefficients, names(value)),
      match(sub("^[^[]*\\[(.*)\\]$", "\\1", coefficients), names(value)), na.rm = TRUE
    )
    if (!anyNA(found)) value <- value[found]
  }
  if (!length(value) %in% c(1L, length(prior$positions))) {
    abort(
      "bad_prior",
      paste0(
        "The prior on ", backticked(prior$label), " covers ",
        counted(length(prior$positions), "coefficient"), ", but ", label, " has ", length(value),
        " values."
      )
    )
  }
  as.double(value)
}

# The position of the coefficient that an indexed parameter gives each row in use.
positions_on_rows <- function(owner, source, made, env) {
  index <- index_on_rows(source, made, env)
  match(paste0(owner, "[", levels(index), "]"), made$model$names)[index]
}

# From a value for each row in use to one for each of the prior's coefficients.
value_by_level <- function(value, label, prior, made) {
  model <- made$model
  owner <- unique(model$owner[prior$positions])
  slot <- Find(function(slot) identical(slot$parameter, owner), model$slots)
  source <- slot$source %||% if (length(owner) == 1L) model$index_sources[[owner]]
  own <- if (!is.null(source)) positions_on_rows(owner, source, made, made$scope$env)
  first <- match(prior$positions, own)
  if (length(value) != length(own) || anyNA(first) || !identical(value, value[match(own, own)])) {
    abort("bad_prior", paste0(
      "The prior on ", backticked(prior$label), " uses ", label,
      ", which does not have one value for each of its coefficients."
    ))
  }
  value[first]
}

# The coefficients that `mu[district]` stands for in a prior, one for each of the prior's own.
indexed_positions <- function(expression, prior, made) {
  label <- backticked(deparse1(expression))
  positions <- if (is.call(expression) && is.language(expression[[3L]])) {
    positions_on_rows(as.character(expression[[2L]]), expression[[3L]], made, prior$env)
  }
  if (!length(positions) || anyNA(positions)) {
    abort(
      "bad_prior",
      paste0("In the prior on ", backticked(prior$label), ", ", label, " is not one coefficient.")
    )
  }
  value_by_level(positions, label, prior, made)
}

check_prior_arguments <- function(prior) {
  distribution <- prior$distribution
  values <- prior$arguments
  refuse <- function(...) {
    abort("bad_prior", paste0("In the prior `", prior$label, " ~ ", prior$text, "`, ", ..., "."))
  }
  for (k in seq_along(distribution$names)) {
    name <- backticked(distribution$names[k])
    if (!all(is.finite(values[, k]))) {
      refuse(name, " must be finite. For a flat prior, write `dflat()`")
    }
    if (distribution$domains[k] == "positive" && any(values[, k] <= 0)) {
      refuse(name, " must be positive")
    }
  }
  if (distribution$key == "unif" && any(values[, 1L] >= values[, 2L])) {
    refuse("`min` must be below `max`")
  }
  prior
}

# A row for each of the prior's coefficients. An end that is a parameter counts as infinite.
prior_support <- function(prior) {
  support <- matrix(prior$distribution$support, length(prior$positions), 2L, byrow = TRUE)
  for (end in which(is.nan(prior$distribution$support))) {
    code <- if (length(prior$uses)) prior$arguments[[end]] else prior$arguments[, end]
    support[, end] <- if (is.numeric(code)) code else c(-Inf, Inf)[end]
  }
  support
}

# The positions of the parameters that are factors of some of a prior's arguments.
argument_factors <- function(prior, chosen) {
  factors <- function(code) {
    if (call_name(code) %in% c("sqrt", "(", "*", "/")) {
      return(unlist(lapply(as.list(code)[-1L], factors)))
    }
    if (is.symbol(code) && startsWith(as.character(code), ".p")) {
      slot <- prior$bound$slots[[term_numbers(code)]]
      slot$codes %||% (slot$offset + 1L)
    }
  }
  if (length(prior$uses)) unlist(lapply(prior$arguments[chosen], factors))
}

# Whether each parameter is a normal prior's sd, or enters a prior's location linearly.
safe_in_priors <- function(priors, dimension) {
  safe <- logical(dimension)
  for (prior in priors) {
    roles <- location_scale[[prior$distribution$key]]
    if (!length(prior$uses) || is.null(roles) || length(prior$positions) < 2L) next
    bound <- prior$bound
    bound$parts <- list(list(expressions = list(value = prior$arguments[[roles[1L]]])))
    located <- bound$slots[code_needs(bound, prior$arguments[roles[1L]])$slots]
    if (cpp_is_affine(bound, "value")) {
      safe[unlist(lapply(located, function(slot) slot$codes %||% (slot$offset + 1L)))] <- TRUE
    }
    if (prior$distribution$key %in% c("norm", "lnorm")) safe[argument_factors(prior, 2L)] <- TRUE
  }
  safe
}

# Gives `bound` a part, with the expression "log_prior", for each way in which the ranges cut the
# support of the `rows` that follow this distribution. A cut prior is normalised again.
add_prior_parts <- function(bound, rows, key, arguments, support, lower, upper) {
  if (key == "reciprocal") {
    return(add_prior_part(bound, rows, list(log_prior = quote(-log(.p1)))))
  }
  code <- distribution_code("log_density_of_valid", key, c(quote(.p1), arguments))
  limits <- list(lower = lower[bound$slots[[1L]]$codes], upper = upper[bound$slots[[1L]]$codes])
  cuts <- (limits$lower[rows] > support[, 1L]) + 2L * (limits$upper[rows] < support[, 2L])
  ends <- lapply(length(bound$columns) + c(lower = 1L, upper = 2L), code_symbol, kind = "c")
  if (any(cuts > 0L)) bound$columns <- c(bound$columns, unname(limits))
  tail <- function(what, at) distribution_code(what, key, c(ends[[at]], arguments))
  for (cut in unique(cuts)) {
    kept <- if (cut > 0L) log_between_code(tail, ends[c(cut != 2L, cut != 1L)], "lower", "upper")
    bound <- add_prior_part(
      bound, rows[cuts == cut], list(log_prior = if (cut > 0L) call("-", code, kept) else code)
    )
  }
  bound
}

add_prior_part <- function(bound, rows, expressions) {
  bound$parts <- c(
    bound$parts, list(list(expressions = expressions, index = if (length(rows) < bound$n) rows))
  )
  bound
}

# The priors with constant arguments, as a `key` (NA for the others) and a row of `arguments` for
# each coefficient.
prior_table <- function(priors, dimension) {
  table <- list(
    key = rep(NA_character_, dimension), arguments = matrix(NA_real_, dimension, 3L),
    support = matrix(c(-Inf, Inf), dimension, 2L, TRUE)
  )
  for (prior in priors) {
    table$support[prior$positions, ] <- prior$support
    if (length(prior$uses)) next
    table$key[prior$positions] <- prior$distribution$key
    table$arguments[prior$positions, seq_len(ncol(prior$arguments))] <- prior$arguments
  }
  table
}

# One bound model for all the priors of the table, with a row for each of `positions`.
bind_prior_table <- function(table, lower, upper, positions = seq_along(lower)) {
  bound <- prior_bound(positions, length(lower))
  bound$columns <- lapply(1:3, function(k) table$arguments[positions, k])
  keys <- table$key[positions]
  for (key in setdiff(keys, c(NA, "flat"))) {
    rows <- which(keys == key)
    arguments <- lapply(seq_along(distribution_table()[[key]]$names), function(k) {
      values <- unique(bound$columns[[k]][rows])
      if (length(values) == 1L) values else code_symbol("c", k)
    })
    bound <- add_prior_parts(
      bound, rows, key, arguments, table$support[positions[rows], , drop = FALSE], lower, upper
    )
  }
  bound
}

# Which arguments are the location and the scale.
location_scale <- list(
  norm = 1:2, lnorm = 1:2, cauchy = 1:2, logis = 1:2, laplace = 1:2, gumbel = 1:2, student = 2:3
)

# A prior that uses parameters. Where it is a level of src/sample/hierarchy.h, its one part has the
# "location" and "scale" too, and `logarithmic` is set.
bind_dependent_prior <- function(prior, lower, upper) {
  key <- prior$distribution$key
  support <- prior$support
  bound <- add_prior_parts(
    prior$bound, seq_len(prior$bound$n), key, prior$arguments, support, lower, upper
  )
  uncut <- all(lower[prior$positions] == support[, 1L] & upper[prior$positions] == support[, 2L])
  if (uncut && !is.null(location_scale[[key]])) {
    bound$parts[[1L]]$expressions[c("location", "scale")] <- prior$arguments[location_scale[[key]]]
    bound$logarithmic <- key == "lnorm"
  }
  bound
}
