# A family with factors after `|`. Responses and prior weights are those of glm(): a binomial
# response is a proportion, and its weight counts the trials.

# What absorbed_problem() describes, and: the `family` object; the `likelihood` of the response and
# its `trials`; the `bound` model for fit_within_scoring() in C++; and the `sides` of its request.
absorbed_family_problem <- function(formula, arguments, columns) {
  if (is.null(link_slopes[[arguments$family$link]])) refuse_with_absorbed("A link of your own")
  made <- likelihood_problem(replace(arguments, "formula", list(formula)), columns)
  own <- describe_likelihood_part(1L, made)
  index <- own$rows$index
  bound <- add_link_slope(made, made$bound)
  codes <- bound$parts[[1L]]$expressions
  working <- working_codes(made, bound, 2L)
  bound$parts[[1L]]$expressions <- list(
    log_likelihood = codes$log_likelihood, working_residual = working$residuals,
    working_weight = call("*", codes$counts %||% 1, working$weights)
  )
  get_column <- function(code) {
    if (!is.null(code)) as.double(take_rows(bound$columns[[term_numbers(code)]], index))
  }
  likelihood <- made$model$parts[[1L]]$likelihood
  y <- get_column(codes$response)
  trials <- get_column(codes$trials)
  if (!is.null(trials)) y <- y / pmax(trials, 1e-300)
  prior <- product_of(trials, if (likelihood$weighting != "trials") take_rows(own$weights, index))
  family <- get_family_object(made$model$family)
  # The engine holds the offsets as expressions, and predictions need them in the design.
  terms <- made$model$design
  offsets <- as.list(attr(terms$terms, "variables"))[attr(terms$terms, "offset") + 1L]
  terms$offsets <- lapply(lapply(offsets, freeze_offset, made$scope), forget_value)
  design <- bind_design(terms, made$scope, index)
  list(
    arguments = made$arguments, scope = made$scope, rows = own$rows, n = own$n,
    terms = terms, design = design, response = own$response,
    noise = own[c("weights", "counts")], y = y, offset = take_rows(design$offset, index),
    prior = prior, weights = product_of(prior, take_rows(own$counts, index)), family = family,
    likelihood = list(
      levels = likelihood$levels, weighting = likelihood$weighting,
      key = likelihood$distribution$key
    ),
    trials = trials,
    bound = bound, sides = find_infinite_sides(family, y, trials)
  )
}

get_family_object <- function(family) {
  get(family$family, asNamespace("stats"))(make.link(family$link))
}

# See ScoringRequest in C++.
find_infinite_sides <- function(family, y, trials) {
  sides <- integer(length(y))
  if (family$family %in% c("poisson", "binomial")) {
    is_sigmoid <- family$link %in% c("logit", "probit", "cloglog", "cauchit")
    if (is_sigmoid || family$link == "log") sides[y == 0] <- -1L
    if (is_sigmoid) sides[y == 1] <- 1L
  }
  replace(sides, trials == 0, 2L)
}

has_free_dispersion <- function(family) family$family %in% c("gaussian", "Gamma")

# The mean at a linear predictor that may be infinite. R's families stop short of 0 and 1.
invert_link <- function(family, predictor) {
  mean <- if (family$link == "log") exp(predictor) else family$linkinv(predictor)
  infinite <- which(is.infinite(predictor))
  replace(mean, infinite, predictor[infinite] > 0)
}

solve_absorbed_family <- function(problem, offset, start) {
  family <- problem$family
  control <- problem$arguments$control
  weights <- problem[["weights"]]
  if (is.null(start)) {
    centre <- if (is.null(weights)) mean(problem$y) else sum(weights * problem$y) / sum(weights)
    start <- suppressWarnings(family$linkfun(0.75 * problem$y + 0.25 * centre))
    start[!is.finite(start)] <- suppressWarnings(family$linkfun(centre))
    start[!is.finite(start)] <- 0
    if (!is.null(problem$offset)) start <- start - problem$offset
  }
  request <- list(
    start = start, offset = offset, sides = problem$sides, tolerance = control$tolerance,
    has_dispersion = has_free_dispersion(family), max_iterations = control$iterations %||% 100L
  )
  found <- cpp_fit_within_scoring(problem, problem$bound, request, thread_count(control))
  if (is.null(found$within)) {
    return(NULL)
  }
  if (!is.finite(found$log_likelihood)) {
    abort(
      "not_finite",
      paste0("No effects were found at which the ", family$link, " link gives valid means."),
      "Use the family's default link."
    )
  }
  idle <- which(found$weights == 0)
  separated <- idle[abs(problem$sides[idle]) == 1L]
  predictor <- found$predictor + (problem$offset %||% 0)
  predictor[separated] <- problem$sides[separated] * Inf
  mean <- invert_link(family, predictor)
  mean[idle] <- problem$y[idle]
  c(found$within, found[-1L], list(
    separated = separated, mean = mean,
    deviance = sum(family$dev.resids(problem$y, mean, weights %||% rep.int(1, length(mean))))
  ))
}

# Adds the `family`, the response `y` with its `prior` weights, `trials` and `likelihood`, the
# positions of the `separated` rows and their `sides`, and the `limits` of a ScoringFit. The rank
# counts each separated level, as glm() would.
describe_family_fit <- function(problem, solution, absorbed) {
  if (length(solution$separated)) {
    observed <- as.double(problem$sides != 2L)
    absorbed$rank <- cpp_analyse_factors(
      problem$codes, problem$level_counts, observed, thread_count(problem$arguments$control)
    )$rank
  }
  c(
    absorbed, problem[c("y", "prior", "trials", "likelihood")], solution[c("separated", "limits")],
    list(family = problem$family[c("family", "link")], sides = problem$sides[solution$separated])
  )
}

compute_family_fields <- function(problem, solution, absorbed) {
  family <- problem$family
  n <- problem$n
  rank <- sum(!solution$aliased) + absorbed$rank
  fields <- list(
    title = "Maximum likelihood", n = n, df_residual = n - rank, deviance = solution$deviance,
    log_likelihood = solution$log_likelihood, n_parameters = rank, converged = solution$converged
  )
  if (has_free_dispersion(family)) {
    mean <- solution$mean
    pearson <- sum((problem[["weights"]] %||% 1) * (problem$y - mean)^2 / family$variance(mean))
    fields$sigma <- if (n > rank) sqrt(pearson / (n - rank)) else NaN
    fields$n_parameters <- rank + 1
    fields$log_likelihood <- maximise_over_dispersion(problem, solution)
  }
  fields
}

# The log likelihood of a gaussian or Gamma family at the dispersion that maximises it.
maximise_over_dispersion <- function(problem, solution) {
  y <- problem$y
  prior <- problem$prior %||% 1
  counts <- take_rows(problem$noise$counts, problem$index) %||% 1
  dispersion <- solution$deviance / problem$n
  if (problem$family$family == "gaussian" || dispersion == 0) {
    return(sum(counts * dnorm(y, solution$mean, sqrt(dispersion / prior), log = TRUE)))
  }
  # The score equation of the shape involves the data only through the deviance.
  score <- function(log_shape) {
    shapes <- exp(log_shape) * prior
    terms <- ifelse(shapes > 1e6, 0.5 / shapes, log(shapes) - digamma(shapes))
    sum(counts * prior * terms) * if (length(counts * prior) == 1L) problem$n else 1
  }
  found <- uniroot(
    function(log_shape) score(log_shape) - solution$deviance / 2, c(-1, 1) - log(dispersion),
    extendInt = "downX", tol = 1e-10
  )
  shapes <- exp(found$root) * prior
  sum(counts * dgamma(y, shapes, shapes / solution$mean, log = TRUE))
}

describe_separated_rows <- function(fit) {
  absorbed <- fit$absorbed
  if (!length(absorbed$separated)) {
    return(NULL)
  }
  owners <- rep(vapply(absorbed$factors, `[[`, "", "label"), absorbed$level_counts)
  counts <- table(owners[absorbed$limits != 0L])
  rows <- fit$rows$index[absorbed$separated] %||% absorbed$separated
  paste0(
    "Separation: the fitted value is exactly ", if (all(absorbed$sides < 0L)) "0" else "0 or 1",
    " in ", describe_rows(row_labels(fit$scope, rows)),
    ", and the coefficients rest on the others.",
    if (length(counts)) {
      levels <- paste0(vapply(counts, counted, "", "level"), " of `", names(counts), "`")
      paste0(" The effect is infinite for ", enumerate(levels), ".")
    }
  )
}

# Pearson's and the deviance residuals include the prior weights.
compute_family_residuals <- function(fit, type) {
  absorbed <- fit$absorbed
  family <- get_family_object(absorbed$family)
  predictor <- compute_absorbed_predictor(fit)
  mean <- invert_link(family, predictor)
  y <- absorbed$y
  prior <- absorbed$prior %||% rep.int(1, length(y))
  residuals <- switch(type,
    response = y - mean,
    working = (y - mean) / family$mu.eta(predictor),
    pearson = (y - mean) * sqrt(prior / family$variance(mean)),
    deviance = sign(y - mean) * sqrt(pmax(family$dev.resids(y, mean, prior), 0))
  )
  replace(residuals, absorbed$separated, 0)
}

draw_family_responses <- function(fit, nsim) {
  absorbed <- fit$absorbed
  mean <- predict_mean(fit)$fit
  n <- length(mean)
  precision <- (absorbed$prior %||% 1) / fit$sigma^2
  trials <- absorbed$trials
  levels <- absorbed$likelihood$levels
  lapply(seq_len(nsim), function(i) {
    draw <- switch(absorbed$family$family,
      poisson = rpois(n, mean),
      binomial = rbinom(n, trials %||% 1, mean),
      gaussian = rnorm(n, mean, 1 / sqrt(precision)),
      Gamma = rgamma(n, precision, precision / mean)
    )
    if (length(levels) == 2L) {
      factor(levels[draw + 1], levels)
    } else if (is.null(trials)) {
      as.double(draw)
    } else if (absorbed$likelihood$weighting == "trials") {
      draw / trials
    } else {
      cbind(draw, trials - draw, deparse.level = 0L)
    }
  })
}
