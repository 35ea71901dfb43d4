# Profiles and likelihood-ratio tests of a maximum-likelihood fit. See infer-profile.R.

# An aliased coefficient stays out of the model, as it did in the fit, unless it `revives` to take
# the place of one that is held.
#' @export
restricted_optimum.thetahat_ml <- function(fit, searching = "never", revives = FALSE, ...) {
  problem <- refit_problem(use_subsample(fit))
  problem$bound$parts[[1L]]$expressions$condition <- NULL
  fit <- unclass(fit)
  problem$request[c("method", "iterations", "trace")] <- list("newton", 0L, FALSE)
  problem$request$tolerance <- max(problem$request$tolerance, 1e-6)
  request <- problem$request
  absent <- which(fit$states == "aliased" & !revives)
  problem$request$lower[absent] <- problem$request$upper[absent] <- problem$solution$theta[absent]
  scalars <- vapply(
    problem$bound$slots, function(slot) if (slot$kind == "scalar") slot$offset + 1 else NA, 0
  )
  threads <- thread_count(fit$control)
  height <- function(theta) {
    if (anyNA(theta)) {
      -Inf
    } else {
      cpp_sum_rows(problem$bound, "log_likelihood", theta, 0L, threads)$value
    }
  }
  # With these links the likelihood is concave and finite everywhere.
  is_concave <- isTRUE(fit$model$family$link %in% c("logit", "probit", "log")) &&
    fit$model$family$family == if (fit$model$family$link == "log") "poisson" else "binomial"
  function(held, start) {
    if (any(start[held] < request$lower[held] | start[held] > request$upper[held])) {
      return(list(deviance = Inf, coefficients = start))
    }
    # The others follow as the covariance says they would, if that is the better start.
    followed <- if (searching == "never" || is_concave) follow_covariance(fit, held, start[held])
    if (is_concave && isTRUE(followed$distance < 16 + 2 * length(held))) {
      start <- followed$theta
      searching <- "never"
    } else if (searching == "never" && length(followed) && height(followed$theta) > height(start)) {
      start <- followed$theta
    }
    problem$request$lower[held] <- problem$request$upper[held] <- start[held]
    for (k in seq_along(scalars)[scalars %in% held]) problem$bound$slots[[k]]$held <- TRUE
    solution <- run_likelihood(problem, start, searching)
    if (solution$status > 1L && searching == "never") solution <- run_likelihood(problem, start)
    if (likelihood_statuses[solution$status] == "not finite") {
      return(list(deviance = Inf, coefficients = start))
    }
    loss <- problem$solution$objective - solution$objective
    list(
      deviance = fit$deviance + 2 * loss, coefficients = solution$values, rank = solution$rank,
      is_regular = solution$status == 1L && all(solution$states <= 2L)
    )
  }
}

# The most likely `theta` with `values` at `held`, and its squared `distance` in standard errors, if
# the estimates were normal. NULL where they are far from it.
follow_covariance <- function(fit, held, values) {
  is_many <- length(held) > 300L && is.list(fit$problem$solution$root)
  if (is_many || any(fit$states[held] != "estimated") || !all(is.finite(fit$coefficients))) {
    return(NULL)
  }
  root <- expand_root(fit$problem$solution$root, held)
  gaps <- as.double(values - fit$coefficients[held])
  move <- if (length(held) == 1L) {
    root[held, ] * gaps / sum(root[held, ]^2)
  } else {
    inverse <- .lm.fit(t.default(root[held, , drop = FALSE]), diag(ncol(root)), 1e-10)
    if (inverse$rank < length(held)) {
      return(NULL)
    }
    c(gaps %*% inverse$coefficients)
  }
  theta <- as.double(fit$coefficients) + c(root %*% move)
  theta[held] <- values
  list(theta = theta, distance = sum(move^2))
}

#' @export
restricted_deviance.thetahat_ml <- function(fit, held) deviance_at_optimum(fit, held)

# The fit with bounds that include the ranges that the likelihood implies.
with_implied_bounds <- function(fit) {
  ranges <- cpp_likelihood_ranges(refit_problem(use_subsample(fit))$bound)
  # A parameter that is only squared may have been given the other sign.
  own <- which(fit$model$upper > ranges[, 1L])
  fit$model$lower[own] <- pmax(fit$model$lower, ranges[, 1L])[own]
  fit$model$upper[own] <- pmin(fit$model$upper, ranges[, 2L])[own]
  fit
}

#' @export
profile.thetahat_ml <- function(fitted, ...) profile.thetahat_fit(with_implied_bounds(fitted), ...)

#' @export
profile_limits.thetahat_ml <- function(fit, parm, level) {
  fit <- with_implied_bounds(fit)
  is_receding <- fit$states[parm] %in% c("infinite", "at limit")
  limits <- matrix(NA_real_, length(parm), 2L)
  if (!all(is_receding)) {
    limits[!is_receding, ] <- profile_coefficients(fit, parm[!is_receding], level)
  }
  for (i in which(is_receding)) {
    limits[i, ] <- limits_from_afar(fit, match(parm[i], names(fit$coefficients)), level)
  }
  limits
}

# The limits of a coefficient whose estimate is a limit of its range. The profile is followed
# inwards from a finite stand-in, on the scale of the distance from a finite end.
limits_from_afar <- function(fit, position, level) {
  bounds <- coefficient_bounds(fit)[position, ]
  estimate <- fit$coefficients[[position]]
  side <- if (estimate == bounds[1L]) 1 else -1
  far <- fit$problem$solution$theta[position]
  origin <- if (is.finite(estimate)) estimate else bounds[is.finite(bounds)][1L]
  value_at <- if (is.na(origin)) {
    function(u) far + side * u * max(abs(far), 1e-100) / 20
  } else {
    distance <- max(abs(far - origin), 1e-16 * abs(origin))
    function(u) {
      origin + if (is.finite(estimate)) side * distance * exp(u) else -side * distance * exp(-u)
    }
  }
  optimum <- restricted_optimum(fit, "if_needed")
  critical <- critical_value(fit, level)
  gap <- function(u) {
    value <- min(max(value_at(u), bounds[1L]), bounds[2L])
    excess <- optimum(
      position, replace(rep(NA_real_, length(fit$states)), position, value)
    )$deviance -
      fit$deviance
    min(sqrt(max(excess, 0)), 10 * critical) - critical
  }
  inside <- 0
  limit <- bounds[[(3 + side) / 2]]
  for (u in c(seq(5, 60, 5), 60 * 2^(1:12))) {
    if (gap(u) > 0) {
      limit <- value_at(uniroot(gap, c(inside, u), tol = 1e-10)$root)
      break
    }
    inside <- u
  }
  sort(c(estimate, limit))
}

# Likelihood-ratio tests of the terms of a linear formula, and of those of submodels.
#' @export
anova_of_terms.thetahat_ml <- function(fit, type) {
  terms <- do.call(c, lapply(fit$model$slots, slot_terms, type))
  if (!length(terms)) {
    return(NextMethod())
  }
  if (type == "overall") {
    terms <- list(Regression = list(own = unlist(lapply(terms, `[[`, "own")), absent = integer()))
  }
  optimum <- restricted_optimum(fit, "if_needed", revives = TRUE)
  known <- list()
  free <- which(!is_fixed(fit))
  without <- function(columns) {
    columns <- free[match(free, columns, 0L) > 0L]
    key <- paste(c("without", columns), collapse = " ")
    if (!length(columns)) {
      return(
        list(deviance = fit$deviance, rank = fit$n_parameters, coefficients = fit$coefficients)
      )
    }
    known[[key]] %||%
      (known[[key]] <<- optimum(columns, replace(rep(NA_real_, length(fit$states)), columns, 0)))
  }
  larger <- lapply(terms, function(term) without(term$absent))
  smaller <- lapply(terms, function(term) without(c(term$absent, term$own)))
  get_each <- function(models, name) vapply(models, function(model) c(model[[name]], NA)[1L], 0)
  df <- get_each(larger, "rank") - get_each(smaller, "rank")
  gain <- pmax(get_each(smaller, "deviance") - get_each(larger, "deviance"), 0)
  p <- pchisq(gain, replace(df, df == 0, NA), lower.tail = FALSE)
  labels <- names(terms)
  if (type == "1") {
    models <- c(list(without(unlist(lapply(terms, `[[`, "own")))), larger)
    losses <- get_each(models, "deviance") - fit$deviance
    own <- list_deviance_columns(
      fit, get_restricted_deviances(fit, models, losses), losses - 2 * fit$log_likelihood,
      c(NA, gain)
    )
    columns <- c(
      list(Df = c(NA, df)), own[2L], list(`Resid. Df` = fit$n - get_each(models, "rank")), own[-2L],
      list(`Pr(>Chi)` = c(NA, p))
    )
    labels <- c("NULL", labels)
  } else {
    columns <- setNames(
      list(df, gain, p), c("Df", if (has_dispersion(fit)) "LRT" else "Deviance", "Pr(>Chi)")
    )
  }
  new_anova(lapply(columns, unname), make.unique(labels), c(
    paste0("Analysis of Deviance Table", anova_titles[[type]], "\n"),
    paste("Response:", enumerate(part_labels(fit)))
  ))
}

# glm()'s deviance at each of the restricted optima `models`, whose log likelihoods are lower than
# the fit's by half the `losses`; or NULL.
get_restricted_deviances <- function(fit, models, losses) {
  own <- get_glm_deviance(fit)
  if (is.null(own) || !has_dispersion(fit)) {
    return(if (!is.null(own)) own + losses)
  }
  if (has_rows(fit)) {
    vapply(models, function(model) {
      fit$coefficients[] <- model$coefficients
      deviance(fit)
    }, 0)
  }
}

# A set of terms is the full model with the others' coefficients held at 0, which saves building it.
# A penalty would differ, and a narrow model among many rows and columns is quicker on its own.
#' @export
term_scorer.thetahat_ml <- function(full) {
  by_refit <- NextMethod()
  is_plain <- has_rows(full) && !full$problem$request$firth && is.null(full$model$correlation) &&
    all(full$states == "estimated") && all(is.infinite(coefficient_bounds(full)))
  if (!is_plain) {
    return(by_refit)
  }
  assign <- full$design$assign
  own <- which(full$model$owner == ".eta")
  needed <- needed_terms(full$design, FALSE)
  optimum <- restricted_optimum(full, "if_needed")
  term_scores(function(kept) {
    held <- own[!c(TRUE, kept)[assign + 1L]]
    is_wasteful <- length(held) > length(own) / 2 && full$rows$n * length(own)^2 > 2e7
    found <- if (length(held) && !is_wasteful && !any(needed[!kept, kept])) {
      optimum(held, replace(rep(NA_real_, length(full$states)), held, 0))
    }
    if (!isTRUE(found$is_regular)) {
      return(by_refit$score(kept))
    }
    full$log_likelihood <- full$log_likelihood - (found$deviance - full$deviance) / 2
    full$coefficients[] <- found$coefficients
    full[c("deviance", "df_residual")] <- list(found$deviance, full$n - found$rank)
    fit_score(full)
  })
}

# For each term of a linear slot, the positions of its `own` coefficients, and of those that are
# `absent` when it is tested.
slot_terms <- function(slot, type) {
  design <- slot$design
  if (slot$kind != "linear" || !ncol(design$layout$pattern)) {
    return(NULL)
  }
  labels <- colnames(design$layout$pattern)
  containing <- containing_terms(design)
  if (type == "3" && !is.null(to_centred_contrasts(design)) && any(lengths(containing) > 0L)) {
    if (max(abs(to_centred_contrasts(design) - diag(slot$size))) > 1e-8) {
      abort(
        "not_estimable",
        "Type III tests of an interaction's parts need contrasts that sum to zero.",
        "Fit with `contrasts = list(g = \"contr.sum\")` for each factor, or use type II tests."
      )
    }
  }
  terms <- lapply(seq_along(labels), function(term) {
    absent <- switch(type,
      "1" = design$assign > term,
      "2" = design$assign %in% containing[[term]],
      FALSE
    )
    list(own = slot$offset + which(design$assign == term), absent = slot$offset + which(absent))
  })
  setNames(terms, paste0(submodel_prefix(slot), labels))
}
