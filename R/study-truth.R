# The true model of a study, on the rows of one design. It is a list:
#
#   data     the design, and `label` the name of the response's column
#   names    of the parameters, and `defaults` their values in a fit
#   sigma    the name of the parameter that is the standard deviation of normal errors, if any
#   fit      the fit to simulate from; or else, for a formula, its `distribution`, and the `bound`
#            model of its arguments or the `call` of the user's own generator

# `y ~ mean` with `sd` is `y ~ dnorm(mean, sd)`.
read_true_formula <- function(formula, sd) {
  if (!inherits(formula, "formula") || length(formula) != 3L || !is.symbol(formula[[2L]])) {
    abort_argument("model", "a fit, or a formula such as `y ~ dnorm(mu, s)`", formula)
  }
  if (!is.null(sd)) {
    is_formula <- inherits(sd, "formula") && length(sd) == 2L
    spread <- if (is_formula) sd[[2L]] else check_positive(sd, "sd")
    spread <- eval(call("substitute", spread, list(.fitted = call("(", formula[[3L]]))))
    formula[[3L]] <- call("dnorm", mean = formula[[3L]], sd = spread)
  } else if (!startsWith(call_name(formula[[3L]]), "d")) {
    abort(
      "bad_argument",
      "The model needs noise: give `sd`, or write a density such as `y ~ dnorm(mu, s)`."
    )
  }
  formula
}

# `n` rows of a design. `variables` are those of the model.
design_rows <- function(design, n, variables = names(design)) {
  if (is.function(design)) design <- design(n)
  if (is.null(design)) {
    return(list2DF(nrow = n))
  }
  design <- plain_frame(design, "design")
  if (is.na(n) || n == nrow(design)) {
    return(design)
  }
  used <- intersect(names(design), variables)
  data_on_rows(
    design, select_balanced_rows(design[if (length(used)) used else TRUE], nrow(design), n)
  )
}

# `n` of `size` rows, in order, that keep the proportions of the values in the list `columns`. Rows
# are sorted by their values and cut into equal strata. From each stratum comes the row whose levels
# are furthest below their expected count so far, and of those the one nearest its middle.
select_balanced_rows <- function(columns, size, n) {
  whole <- rep.int(seq_len(size), n %/% size)
  n <- n %% size
  ranks <- lapply(unname(columns), function(column) {
    as.integer(
      quick_factor(by_value(if (is.matrix(column)) column[, 1L] else column), exclude = NULL)
    )
  })
  ranks <- ranks[order(vapply(ranks, max, 0L))]
  sorted <- do.call(order, c(ranks, list(seq_len(size))))
  middles <- (seq_len(n) - 0.5) * size / n
  chosen <- floor(middles) + 1
  if (length(ranks) > 1L && n > 0L) {
    # A column with more values than there are rows to choose counts in bins of its ranks.
    levels <- lapply(ranks, function(rank) {
      (if (max(rank) > n) ceiling(rank * sqrt(n) / max(rank)) else rank)[sorted]
    })
    offsets <- cumsum(c(0, vapply(levels, max, 0)))
    levels <- do.call(cbind, Map(`+`, levels, offsets[-length(offsets)]))
    deficits <- numeric(offsets[length(offsets)])
    ends <- round(0:n * size / n)
    for (k in seq_len(n)) {
      rows <- (ends[k] + 1):ends[k + 1L]
      for (row in rows) deficits[levels[row, ]] <- deficits[levels[row, ]] + n / size
      scores <- .rowSums(deficits[levels[rows, ]], length(rows), length(ranks))
      chosen[k] <- rows[which.max(scores - 1e-9 * abs(rows - 0.5 - middles[k]))]
      deficits[levels[chosen[k], ]] <- deficits[levels[chosen[k], ]] - 1
    }
  }
  sort(c(whole, sorted[chosen]))
}

formula_truth <- function(formula, data, names) {
  env <- environment(formula) %||% globalenv()
  distribution <- read_density(formula[[3L]], formula[[2L]], env, names(data))
  unknown <- setdiff(expression_variables(formula[[3L]]), c(base_name(names), names(data), "pi"))
  if (length(unknown)) {
    abort("missing_truth", paste0(
      "The model uses ", backticked(unknown), ", which must be in `truth` or in `design`."
    ))
  }
  truth <- list(
    data = data, label = as.character(formula[[2L]]), distribution = distribution, names = names,
    formula = slim_formula(formula, c(names, names(data), all.vars(formula[[2L]])))
  )
  if (is.null(distribution$key)) {
    truth$call <- own_call(distribution, "r", nrow(data))
    truth$env <- slim_environment(NULL, called_functions(truth$call), env)
    return(truth)
  }
  made <- arithmetic_model(
    list(list(expressions = numbered_arguments(distribution))), as_columns(data), env,
    parameters = intersect(base_name(names), expression_variables(formula[[3L]])),
    na.action = "na.fail"
  )
  spread <- distribution$arguments$sd
  truth$sigma <- if (is.symbol(spread)) intersect(as.character(spread), made$model$names)
  truth[c("bound", "names", "model")] <- list(made$bound, made$model$names, made$model)
  truth
}

fit_truth <- function(fit, n) {
  coefficients <- replace(fit$coefficients, is.na(fit$coefficients), 0)
  if (inherits(fit, "thetahat_bayes")) {
    abort(
      "bad_argument",
      "A posterior is no one true model. Give its formula, with `truth`, or a fit by `fit_ml()`."
    )
  }
  sigma <- if (isTRUE(fit$errors != "known") && !"sigma" %in% names(coefficients)) "sigma"
  defaults <- c(coefficients, if (!is.null(sigma)) c(sigma = fit$sigma))
  if (is.list(fit$formula) || length(fit$formula) != 3L) {
    abort("no_response", "A study needs a model with a response on the left of one formula.")
  }
  check_uncensored(fit)
  fit <- expand_counts(fit)
  units <- resampling_units(fit)
  if (!is.na(n) && n != length(units)) {
    noise <- row_weights(fit)$weights
    columns <- c(
      lapply(fit_scope(fit)$data[fit$predictors], take_rows, units), list(noise)[length(noise) > 0L]
    )
    units <- units[select_balanced_rows(columns, length(units), n)]
  }
  if (!identical(units, seq_len(fit$scope$n))) fit <- suppressWarnings(refit_rows(fit, units))
  if (!identical(names(fit$coefficients), names(coefficients))) {
    abort("too_few_rows", paste("With", n, "rows, some levels of a factor are left out."))
  }
  label <- expression_label(fit$formula[[2L]])
  formula <- fit$formula
  formula[[2L]] <- as.name(label)
  list(
    fit = fit, data = fit_data(fit), label = label, names = names(defaults), defaults = defaults,
    sigma = sigma, formula = formula
  )
}

fit_at <- function(truth, point) {
  fit <- truth$fit
  fit$coefficients[] <- point[names(fit$coefficients)]
  if (!is.null(truth$sigma)) fit$sigma <- point[[truth$sigma]]
  fit
}

# A list of `count` responses. `points` has a column for each, or one for all.
draw_from_truth <- function(truth, points, count) {
  if (ncol(points) > 1L && is.null(truth$bound)) {
    return(lapply(seq_len(count), function(k) {
      draw_from_truth(truth, points[, k, drop = FALSE], 1L)[[1L]]
    }))
  }
  point <- setNames(points[, 1L], rownames(points))
  if (!is.null(truth$fit)) {
    return(simulate_responses(fit_at(truth, point), count))
  }
  n <- nrow(truth$data)
  if (is.null(truth$bound)) {
    values <- c(as.list(point), truth$data)
    return(lapply(seq_len(count), function(k) {
      as_numbers(eval(truth$call, values, truth$env), truth$label, n)
    }))
  }
  arguments <- vapply(names(truth$bound$parts[[1L]]$expressions), function(name) {
    rep_len(evaluate_points(truth$bound, name, points)$value, n * count)
  }, numeric(n * count))
  draws <- matrix(cpp_draw(truth$distribution$key, matrix(arguments, n * count), stream_seed()), n)
  if (anyNA(draws)) {
    bad <- points[, min(ncol(points), which(is.na(colSums(draws)))[1L])]
    abort(
      "bad_truth",
      paste0(
        "No ", truth$distribution$title, " distribution goes with ",
        describe_point(truth$model, bad), "."
      )
    )
  }
  lapply(seq_len(count), function(k) draws[, k])
}

# `truth` as a `grid` of the values given, with a row for each combination, and the `priors`.
read_truth <- function(truth) {
  if (is.data.frame(truth)) {
    grid <- truth
    priors <- list()
  } else {
    truth <- if (inherits(truth, "formula")) list(truth) else as.list(truth)
    is_prior <- vapply(truth, inherits, NA, "formula")
    priors <- truth[is_prior]
    names(priors) <- vapply(seq_along(priors), function(k) {
      if (length(priors[[k]]) == 3L) {
        expression_label(priors[[k]][[2L]])
      } else {
        c(names(priors)[k], "")[1L]
      }
    }, "")
    given <- truth[!is_prior]
    if (length(truth)) setting_names(c(given, priors), "truth")
    grid <- if (length(given)) expand.grid(given, KEEP.OUT.ATTRS = FALSE) else list2DF(nrow = 1L)
  }
  for (name in names(grid)) {
    if (!is.numeric(grid[[name]]) || !nrow(grid) || !all(is.finite(grid[[name]]))) {
      abort_argument(paste0("truth$", name), "finite numbers or a prior", grid[[name]])
    }
  }
  list(grid = grid, priors = priors, names = c(names(grid), names(priors)))
}

# A row for each of the model's parameters, and a column for each replicate if any has a prior.
true_points <- function(truth, values, priors, reps) {
  values <- as.list(values)
  for (name in names(priors)) {
    prior <- priors[[name]]
    distribution <- distribution_call(prior[[length(prior)]])
    if (is.null(distribution)) {
      abort_argument(paste0("truth$", name), "a density such as `dnorm(0, 1)`", prior)
    }
    arguments <- lapply(distribution$arguments, function(argument) {
      rep_len(as.double(eval(argument, values, environment(prior))), reps)
    })
    values[[name]] <- cpp_draw(distribution$key, do.call(cbind, arguments), stream_seed())
    if (anyNA(values[[name]])) {
      abort("bad_truth", paste0("The prior of ", backticked(name), " is not a distribution."))
    }
  }
  given <- c(values, as.list(truth$defaults))
  found <- match(truth$names, names(given))
  found[is.na(found)] <- match(base_name(truth$names[is.na(found)]), names(given))
  if (anyNA(found)) {
    abort("missing_truth", paste0("`truth` lacks ", backticked(truth$names[is.na(found)]), "."))
  }
  unused <- setdiff(
    names(values),
    c(
      truth$names, base_name(truth$names),
      unlist(lapply(priors, function(p) all.vars(p[[length(p)]])))
    )
  )
  if (length(unused)) abort_unknown_parameter(unused, "truth", truth$names)
  `rownames<-`(do.call(rbind, given[found]), truth$names)
}

# The derivatives of the true mean in the parameters, with a row for each row; or NULL.
true_mean_gradient <- function(truth, point) {
  fit <- truth$fit
  if (inherits(fit, "thetahat_ls")) {
    gradient <- model.matrix(fit)
  } else if (inherits(fit, "thetahat_nls")) {
    gradient <- evaluate_model(
      bind_mean(fit), point[names(fit$coefficients)], "mean", gradient = TRUE
    )$gradient
  } else if (identical(truth$distribution$key, "norm")) {
    gradient <- evaluate_model(truth$bound, point, "argument1", gradient = TRUE)$gradient
  } else {
    return(NULL)
  }
  `colnames<-`(gradient, truth$names[seq_len(ncol(gradient))])
}
