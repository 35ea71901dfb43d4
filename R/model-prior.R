# Reads priors, and finds the coefficients that each one covers. A prior is a list:
#
#   left, right, env   of its formula, and `label` and `text`, the two sides as they are printed
#   distribution       from distribution_call(), or with only the `key` "flat" or "reciprocal"
#   positions          of its coefficients, and whether they are the `whole` of what it names
#   uses, arguments    see bind_prior_arguments()
#   support            see prior_support()

improper_keys <- c("flat", "reciprocal")

read_priors <- function(prior) {
  if (!length(prior)) {
    return(list())
  }
  formulas <- as_formula_list(prior, "prior", "k ~ dlnorm(0, 1)")
  read <- lapply(seq_along(formulas), function(i) {
    formula <- formulas[[i]]
    check_formula_size(formula)
    name <- names(formulas)[i] %||% ""
    if (length(formula) == 2L && !nzchar(name)) {
      abort("bad_prior", paste0(backticked(deparse1(formula)), " needs a parameter on its left."))
    }
    right <- formula[[length(formula)]]
    distribution <- read_prior_density(right)
    lapply(summands(if (length(formula) == 3L) formula[[2L]] else as.name(name)), function(left) {
      if (is.character(left)) left <- as.name(left)
      list(
        left = left, right = right, env = environment(formula) %||% globalenv(),
        label = expression_label(left), text = deparse1(right), distribution = distribution
      )
    })
  })
  do.call(c, read)
}

summands <- function(expression) {
  is_sum <- call_name(expression) == "+" && length(expression) == 3L
  if (is_sum) c(summands(expression[[2L]]), summands(expression[[3L]])) else list(expression)
}

read_prior_density <- function(call) {
  name <- if (is.call(call)) function_name(call) else ""
  if (name %in% paste0("d", improper_keys)) {
    if (length(call) > 1L) {
      abort(
        "bad_prior",
        paste0("`", name, "()` takes no arguments. Bound it by `lower` and `upper`.")
      )
    }
    return(list(key = substring(name, 2L), support = c(if (name == "dflat") -Inf else 0, Inf)))
  }
  distribution <- if (startsWith(name, "d")) distribution_call(call)
  if (is.null(distribution)) {
    whole <- Filter(function(forms) identical(forms[[1L]]$values, "whole"), distribution_forms())
    known <- c(setdiff(known_densities(), paste0("d", names(whole))), paste0("d", improper_keys))
    abort(
      "unknown_density",
      paste0(backticked(deparse1(call)), " is not a density that a prior can have."),
      if (nzchar(name)) suggest_name(name, known) %||% suggest_name(paste0("d", name), known),
      paste0("They are ", backticked(known, 30L), ".")
    )
  }
  if (distribution$values == "whole") {
    abort(
      "bad_prior",
      paste0(
        backticked(deparse1(call)),
        " is a distribution of whole numbers, but parameters are continuous."
      )
    )
  }
  distribution
}

# `theta` of `theta[school]`; "" for what can only be a coefficient of a linear model.
prior_owner <- function(prior) {
  left <- prior$left
  if (is_index_call(left)) left <- left[[2L]]
  if (is.symbol(left)) base_name(as.character(left)) else ""
}

# The names in the arguments of priors.
prior_variables <- function(priors) {
  expression_variables(as.expression(lapply(priors, `[[`, "right")))
}

# Gives each prior its `positions`. One on a single coefficient overrides one on its term or its
# indexed parameter, and `.` takes the rest of those that are `ordinary`.
place_priors <- function(priors, model, ordinary) {
  found <- lapply(priors, find_prior_positions, model, ordinary)
  ranks <- vapply(found, `[[`, 0L, "rank")
  taken <- integer(length(model$names))
  for (i in order(ranks)) {
    positions <- found[[i]]$positions
    twice <- positions[taken[positions] == ranks[i]]
    if (length(twice)) {
      abort(
        "duplicate_prior",
        paste0(
          "There are two priors on ",
          backticked(if (ranks[i] > 1L) priors[[i]]$label else model$names[twice]), "."
        )
      )
    }
    priors[[i]]$positions <- positions[taken[positions] == 0L & is.na(model$fixed[positions])]
    priors[[i]]$whole <- length(priors[[i]]$positions) == length(positions)
    taken[positions] <- ranks[i]
  }
  Filter(function(prior) length(prior$positions) > 0L, priors)
}

find_prior_positions <- function(prior, model, ordinary) {
  if (identical(prior$left, quote(.))) {
    return(list(rank = 3L, positions = which(ordinary)))
  }
  single <- find_single_coefficient(prior$left, model)
  if (!is.na(single)) {
    return(list(rank = 1L, positions = single))
  }
  owner <- prior_owner(prior)
  term <- find_coefficient(prior$left, attr(model$design$terms, "term.labels"))
  is_whole <- prior$label %in% c(owner, vapply(model$slots, `[[`, "", "name"), model$indexed)
  positions <- if (!is.na(term)) {
    which(model$design$assign == term)
  } else if (is_whole) {
    which(model$owner == owner)
  }
  if (!length(positions)) {
    if (prior$label %in% model$columns) {
      abort(
        "unknown_parameter",
        paste0("`prior` names ", backticked(prior$label), ", which is data.")
      )
    }
    abort_unknown_parameter(prior$label, "prior", model$names)
  }
  list(rank = 2L, positions = positions)
}

# The position of the one coefficient that `expression` names, or NA. `theta[g]` as the model writes
# it, and the label of a term, stand for all their coefficients even if a level gives one of them
# that name.
find_single_coefficient <- function(expression, model) {
  position <- find_coefficient(expression, model$names)
  if (is.na(position)) {
    return(position)
  }
  is_indexed <- vapply(model$slots, function(slot) slot$kind == "indexed", NA)
  uses <- c(vapply(model$slots[is_indexed], `[[`, "", "name"), model$indexed)
  term <- find_coefficient(expression, attr(model$design$terms, "term.labels"))
  is_whole <- (is_index_call(expression) && index_text(expression) %in% uses) ||
    (!is.na(term) && !identical(which(model$design$assign == term), position))
  if (is_whole) NA_integer_ else position
}

# A function of a linear slot and its terms, which says which terms have a hierarchical prior: one
# that uses parameters. Their factors get a coefficient for every level, since such a prior on
# contrasts would shrink each level towards the reference level.
find_hierarchical_terms <- function(priors, columns) {
  owners <- vapply(priors, prior_owner, "")
  is_hierarchical <- vapply(priors, function(prior) {
    names <- expression_variables(prior$right)
    any(names %in% owners | vapply(names, is_unbound_name, NA, prior, list(data = columns)))
  }, NA)
  labels <- vapply(priors, `[[`, "", "label")
  function(slot, terms) {
    found <- rep(c(which(labels == slot$parameter), which(labels == "."))[1L], length(terms))
    for (k in if (startsWith(slot$name, ".")) seq_along(priors)) {
      term <- find_coefficient(priors[[k]]$left, terms)
      if (!is.na(term)) found[term] <- k
    }
    is_hierarchical[found] %in% TRUE
  }
}

# Adds to a result of likelihood_model() the parameters that only priors use: those with a prior of
# their own, and in a prior on an indexed parameter or a term, names that mean nothing else.
add_hyperparameters <- function(made, priors) {
  model <- made$model
  owners <- vapply(priors, prior_owner, "")
  for (prior in priors) {
    names <- setdiff(expression_variables(prior$right), c(model$owner, model$names))
    names <- names[names %in% owners | vapply(names, is_unbound_name, NA, prior, made$scope)]
    for (name in names) {
      if (!name %in% owners && !is.na(find_single_coefficient(prior$left, made$model))) {
        abort(
          "unknown_parameter",
          paste0(
            "The prior on ", backticked(prior$label), " uses ", backticked(name),
            ", which is not a number, and has no prior."
          ),
          suggest_name(name, model$names)
        )
      }
      own <- name
      use <- Find(
        function(use) identical(use[[2L]], as.name(name)),
        find_indexed(as.expression(prior$right))
      )
      if (!is.null(use) && is.language(use[[3L]])) {
        own <- paste0(name, "[", levels(droplevels(index_on_rows(use[[3L]], made, prior$env))), "]")
        model$indexed[[name]] <- deparse1(use)
        model$index_sources[[name]] <- use[[3L]]
      } else if (!is.null(use)) {
        abort("bad_index", paste0(backticked(deparse1(use)), " needs a column as its index."))
      }
      model$names <- c(model$names, own)
      model$owner <- c(model$owner, rep.int(name, length(own)))
      model$parameters <- c(model$parameters, name)
    }
  }
  added <- length(model$names) - length(made$model$names)
  defaults <- list(lower = -Inf, upper = Inf, fixed = NA_real_, start = NA_real_)
  for (name in names(defaults)) model[[name]] <- c(model[[name]], rep.int(defaults[[name]], added))
  if (!is.null(model$search)) model$search <- cbind(model$search, matrix(NA_real_, 2L, added))
  made$model <- model
  made$bound$dimension <- length(model$names)
  made
}

is_unbound_name <- function(name, prior, scope) {
  if (name == "pi" || name %in% names(scope$data)) {
    return(FALSE)
  }
  value <- workspace_value(name, prior$env)
  is.null(value) || is.function(value)
}

# The rows that any part uses, or NULL for all.
rows_in_use <- function(made) {
  indices <- lapply(made$rows, `[[`, "index")
  if (!any(vapply(indices, is.null, NA))) sort(unique(unlist(indices)))
}

# The value of an expression of the columns, on the rows in use.
value_on_rows <- function(expression, made, env) {
  used <- intersect(expression_variables(expression), names(made$scope$data))
  columns <- lapply(made$scope$data[used], take_rows, rows_in_use(made))
  tryCatch(eval(expression, columns, env), error = function(e) {
    abort(
      "bad_prior",
      paste0("Cannot compute ", backticked(deparse1(expression)), " in a prior."),
      conditionMessage(e)
    )
  })
}

index_on_rows <- function(source, made, env) {
  value <- value_on_rows(source, made, env)
  if (anyNA(by_value(value))) {
    abort("bad_index", paste0("The index ", backticked(deparse1(source)), " has missing values."))
  }
  if (is.factor(value)) value else quick_factor(value)
}

# Puts the priors in an order in which each follows those of the parameters that it uses.
order_priors <- function(priors) {
  ordered <- list()
  while (length(priors)) {
    waiting <- unlist(lapply(priors, `[[`, "positions"))
    ready <- !vapply(priors, function(prior) any(prior$uses %in% waiting), NA)
    if (!any(ready)) {
      used <- unlist(lapply(priors, `[[`, "uses"))
      circle <- Filter(function(prior) any(prior$positions %in% used), priors)
      abort(
        "circular_prior",
        paste0(
          "The priors on ", backticked(vapply(circle, `[[`, "", "label")),
          " depend on themselves in a circle."
        ),
        "A prior may use only parameters whose own priors do not lead back to it."
      )
    }
    ordered <- c(ordered, priors[ready])
    priors <- priors[!ready]
  }
  ordered
}
