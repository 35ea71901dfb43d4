# The methods of a fit with factors after `|`, for the generics of fit-object.R.

is_absorbed <- function(fit) inherits(fit, "thetahat_absorbed")

# What AbsorbedProblem reads in C++: for the rows used, or for the complete rows of a new `scope`.
bind_absorbed <- function(fit, scope = NULL) {
  absorbed <- fit$absorbed
  bound <- list(
    level_counts = absorbed$level_counts, columns = seq_along(absorbed$terms$names)[-1L]
  )
  if (is.null(scope)) {
    design <- bind_design(absorbed$terms, fit_scope(fit), fit$rows$index)
    return(c(bound, list(design = design, index = fit$rows$index, codes = absorbed$codes)))
  }
  design <- bind_new_rows(absorbed$terms, scope)
  codes <- lapply(absorbed$factors, match_absorbed_levels, scope)
  index <- intersect(design$index %||% seq_len(scope$n), which(do.call(complete.cases, codes)))
  c(bound, list(design = design, index = index, codes = lapply(codes, `[`, index)))
}

# For each row, the sum over the factors of `values`, which has an element for each level.
sum_over_factors <- function(values, bound) {
  offsets <- cumsum(c(0L, bound$level_counts))
  Reduce(`+`, lapply(seq_along(bound$codes), function(k) {
    values[offsets[k] + seq_len(bound$level_counts[k])][bound$codes[[k]]]
  }))
}

compute_absorbed_predictor <- function(fit, bound = bind_absorbed(fit), is_own = TRUE) {
  absorbed <- fit$absorbed
  slopes <- c(0, replace(unname(fit$coefficients), fit$aliased, 0))
  effects <- absorbed$effects
  if (!is_own) effects[absorbed$limits != 0L] <- absorbed$limits[absorbed$limits != 0L] * Inf
  predictor <- design_product(bound$design, slopes, bound$index) + sum_over_factors(effects, bound)
  if (!is.null(bound$design$offset)) {
    predictor <- predictor + take_rows(bound$design$offset, bound$index)
  }
  if (is_own && length(absorbed$separated)) predictor[absorbed$separated] <- absorbed$sides * Inf
  predictor
}

demean_absorbed_design <- function(fit, bound = bind_absorbed(fit)) {
  cpp_demean_design(bound, fit$absorbed$projections, thread_count(fit$control))
}

# The unscaled variance of the sum of the effects that each row of `codes` picks, if the
# coefficients were known. See cpp_compute_level_variances() for `sums` and the result.
compute_level_variances <- function(fit, codes, sums = NULL) {
  absorbed <- fit$absorbed
  cpp_compute_level_variances(
    absorbed$codes, absorbed$level_counts, absorbed[["weights"]], codes, sums,
    thread_count(fit$control)
  )
}

analyse_factors <- function(fit) {
  absorbed <- fit$absorbed
  cpp_analyse_factors(
    absorbed$codes, absorbed$level_counts, absorbed[["weights"]], thread_count(fit$control)
  )
}

# Whether each new row breaks a relation that held among the factors and columns of the data.
find_non_estimable_rows <- function(fit, bound) {
  is_free <- abs(sum_over_factors(analyse_factors(fit)$null_vector, bound)) > 1e-5
  if (any(fit$aliased)) {
    own <- bind_absorbed(fit)
    scale <- sqrt(fit$absorbed[["weights"]] %||% 1)
    cells <- demean_absorbed_design(fit, own) * scale
    root <- fit$absorbed$root
    slopes <- root %*% crossprod(cells %*% root, cells[, fit$aliased, drop = FALSE])
    new <- demean_absorbed_design(fit, bound)
    gaps <- abs(new[, fit$aliased, drop = FALSE] - new %*% slopes)
    raw <- design_matrix(own$design, own$index)[, c(FALSE, fit$aliased), drop = FALSE]
    sizes <- apply(raw, 2L, function(column) 1e-6 * diff(range(column)) + 1e-12 * max(abs(column)))
    is_free <- is_free | rowSums(gaps > rep(sizes, each = nrow(gaps))) > 0L
  }
  is_free
}

#' @export
predict_mean.thetahat_absorbed <- function(fit, scope = NULL, se = FALSE, vcov = NULL,
                                           type = "response", ...) {
  check_dots_empty(...)
  type <- check_choice(type, "type", c("response", "link"))
  if (se && !is.null(vcov)) {
    refuse_with_absorbed("`vcov` in a prediction", "It holds no covariance of the levels.")
  }
  fit <- unclass(fit)
  bound <- bind_absorbed(fit, scope)
  predictor <- compute_absorbed_predictor(fit, bound, is.null(scope))
  if (!is.null(scope) && length(predictor)) {
    is_free <- is.nan(predictor) | (is.finite(predictor) & find_non_estimable_rows(fit, bound))
    predictor[is_free] <- NA_real_
    if (any(is_free)) {
      warn("not_estimable", paste0(
        "The prediction is NA in ", describe_rows(bound$index[is_free]), " of `newdata`: the data ",
        "do not connect its levels, or it needs a coefficient that they do not determine."
      ))
    }
  }
  result <- list(fit = predictor)
  if (se) {
    is_finite <- is.finite(predictor)
    spanned <- demean_absorbed_design(fit, bound)[is_finite, , drop = FALSE] %*% fit$absorbed$root
    levels <- compute_level_variances(fit, lapply(bound$codes, `[`, is_finite))$variances
    errors <- (fit$sigma %||% 1) * sqrt(rowSums(spanned^2) + levels)
    result$se <- spread_rows(errors, which(is_finite), length(predictor))
  }
  result <- spread_each(result, bound$index, scope)
  if (is.null(fit$absorbed$family) || type == "link") {
    return(result)
  }
  family <- get_family_object(fit$absorbed$family)
  list(
    fit = invert_link(family, result$fit), se = if (se) result$se * abs(family$mu.eta(result$fit)),
    limits = function(quantile) {
      ends <- invert_link(family, c(result$fit + get_margins(result$se, quantile)))
      dim(ends) <- c(length(result$fit), 2L)
      cbind(pmin(ends[, 1L], ends[, 2L]), pmax(ends[, 1L], ends[, 2L]))
    }
  )
}

#' @export
prediction_limits.thetahat_absorbed <- function(fit, prediction, scope, level, noise) {
  if (is.null(fit$errors)) refuse_with_absorbed("A family's prediction interval")
  NextMethod()
}

#' @export
predict_points.thetahat_absorbed <- function(fit, points, scope = NULL, owners = NULL, ...) {
  refuse_with_absorbed("Predictions from replicates", "Replicates keep only the coefficients.")
}

#' @export
fit_response.thetahat_absorbed <- function(fit) fit$absorbed[["y"]] %||% NextMethod()

#' @export
residuals.thetahat_absorbed <- function(object, type = "response", ...) {
  if (is.null(object$absorbed$family)) {
    return(residuals.thetahat_fit(object, type, ...))
  }
  refuse_new_rows(...)
  type <- check_choice(type, "type", c("response", "pearson", "deviance", "working"))
  label_own_rows(compute_family_residuals(object, type), object)
}

#' @export
draw_responses.thetahat_absorbed <- function(fit, nsim) {
  if (is.null(fit$absorbed$family)) NextMethod() else draw_family_responses(fit, nsim)
}

# The Jacobian is the design less its fit by the factors, which gives the coefficients' part of any
# sandwich. The factors add to the `rank` and the leverages.
#' @export
tangent.thetahat_absorbed <- function(fit, requested = "all") {
  absorbed <- fit$absorbed
  root <- absorbed$root[, !fit$aliased, drop = FALSE]
  tangent <- list(
    jacobian = list(cells = demean_absorbed_design(fit)), root = root, user_root = root,
    rank = ncol(root) + absorbed$rank,
    compute_absorbed_variances = function() compute_level_variances(fit, absorbed$codes)$variances
  )
  if (is.null(absorbed$family)) {
    return(finish_tangent(tangent, fit, if (requested != "leverages") row_terms(fit)))
  }
  counts <- row_weights(fit)$counts
  weights <- absorbed$weights / (counts %||% 1)
  signs <- if (absorbed$family$link %in% c("inverse", "1/mu^2")) -1
  scale <- function(type) {
    replace(compute_family_residuals(fit, type) / sqrt(weights), weights == 0, 0) * (signs %||% 1)
  }
  c(tangent, list(
    weights = weights, counts = counts, residuals = scale("pearson"), deviances = scale("deviance"),
    signs = signs, fitted = predict_mean(fit)$fit, predictor = compute_absorbed_predictor(fit),
    response = absorbed$y, sigma = fit$sigma %||% 1, df = reference_df(fit),
    threads = thread_count(fit$control)
  ))
}

# How many of the factors' degrees of freedom belong to those that are nested in the clusters.
# `needs_all` stops unless every factor is.
count_nested_levels <- function(fit, ways, needs_all) {
  absorbed <- fit[["absorbed"]]
  if (is.null(absorbed)) {
    return(0)
  }
  is_nested <- vapply(seq_along(absorbed$codes), function(k) {
    codes <- absorbed$codes[[k]]
    any(vapply(ways, function(way) {
      identical(replace(integer(absorbed$level_counts[k]), codes, way)[codes], way)
    }, NA))
  }, NA)
  if (needs_all && (!all(is_nested) || length(ways) > 1L)) {
    labels <- vapply(absorbed$factors, `[[`, "", "label")[!is_nested | length(ways) > 1L]
    abort(
      "not_supported",
      "CR2 and CR3 need each factor after `|` to be nested in one set of clusters.",
      paste0("Enter ", backticked(labels), " before `|`, as a factor.")
    )
  }
  if (all(is_nested) || !any(is_nested)) {
    return(if (any(is_nested)) absorbed$rank - 1 else 0)
  }
  others <- cpp_analyse_factors(
    absorbed$codes[!is_nested], absorbed$level_counts[!is_nested], NULL, 1L
  )
  absorbed$rank - others$rank
}

# The result of absorbed_problem() again.
rebuild_absorbed_problem <- function(fit) {
  columns <- as_columns(fit_data(fit))
  repeat_quietly(absorbed_problem(fit$fitter, restore_arguments(fit, columns), columns))
}

#' @export
restricted_optimum.thetahat_absorbed <- function(fit, ...) {
  problem <- rebuild_absorbed_problem(fit)
  if (!is.null(problem$family)) {
    problem$arguments$control$tolerance <- 1e-6
    predictor <- compute_absorbed_predictor(fit) - (problem$offset %||% 0)
    predictor <- if (all(is.finite(predictor))) predictor
  }
  function(held, start) {
    free <- setdiff(which(!fit$aliased), held)
    known <- replace(numeric(length(start) + 1L), held + 1L, start[held])
    offset <- design_product(problem$design, known, problem$index)
    solution <- solve_absorbed(problem, free + 1L, offset, if (!is.null(problem$family)) predictor)
    list(deviance = solution$deviance, coefficients = replace(start, free, solution$coefficients))
  }
}

#' @export
restricted_deviance.thetahat_absorbed <- function(fit, held) deviance_at_optimum(fit, held)

#' @export
profile_limits.thetahat_absorbed <- function(fit, parm, level) {
  if (is.null(fit$errors)) profile_coefficients(fit, parm, level)
}

#' @export
term_scorer.thetahat_absorbed <- function(full) {
  problem <- rebuild_absorbed_problem(full)
  term_scores(function(kept) {
    if (all(kept)) {
      return(fit_score(full))
    }
    columns <- which(c(FALSE, kept)[problem$terms$assign + 1L])
    smaller <- replace(problem, "terms", list(problem$terms[c("inputs", "offsets")]))
    smaller$terms$names <- problem$terms$names[c(1L, columns)]
    fit_score(new_absorbed_fit(smaller, solve_absorbed(problem, columns), full$call))
  })
}

# Each term is tested after the factors.
#' @export
anova_of_terms.thetahat_absorbed <- function(fit, type) {
  labels <- term_labels(fit)
  containing <- containing_terms(fit$absorbed$terms)
  if (type == "3" && any(lengths(containing) > 0L)) {
    refuse_with_absorbed("Type III tests of an interaction's parts", "Use `type = 2`.")
  }
  score <- term_scorer(fit)$score
  terms <- seq_along(labels)
  compare <- function(larger, own) score(larger & !own) - score(larger)
  gains <- vapply(terms, function(term) {
    compare(if (type == "1") terms <= term else !terms %in% containing[[term]], terms == term)
  }, c(rank = 0, deviance = 0, misfit = 0))
  if (type == "overall") {
    gains <- cbind(compare(terms > 0L, terms > 0L))
    labels <- "Regression"
  }
  tabulate_term_squares(fit, type, labels, rbind(-gains["rank", ], pmax(gains["deviance", ], 0)))
}

# The smaller fit's linear predictor must be one that this model can reproduce.
#' @export
nests.thetahat_absorbed <- function(fit, smaller) {
  if (!has_rows(smaller) || (is.null(smaller$design) && !is_absorbed(smaller))) {
    return(TRUE)
  }
  bound <- bind_absorbed(fit)
  target <- predict_mean(smaller, type = "link")$fit -
    (take_rows(bound$design$offset, bound$index) %||% 0)
  weights <- as.double(is.finite(target) & abs(target) < 1e3 * median(abs(target)) + 20)
  target[weights == 0] <- 0
  found <- cpp_fit_within(bound, target, weights, thread_count(fit$control))
  isTRUE(found$rss <= 1e-12 * sum(target^2))
}

#' @export
fit_checks.thetahat_absorbed <- function(fit) {
  checks <- list(error_bars = test_error_bars(fit))
  if (fit$df_residual < 2 || !(fit$deviance > 0)) {
    return(checks)
  }
  tangent <- tangent(fit)
  tangent$leverages <- leverages(tangent)
  if (!is.null(fit$errors)) {
    tangent[c("sigma", "df")] <- list(sqrt(fit$deviance / fit$df_residual), fit$df_residual)
    checks$normality <- test_normality(
      fit, influence_measure(tangent, "standardized"), tangent$counts
    )
    checks$outlier <- test_outliers(fit, tangent, studentized_residuals(tangent), tangent$df - 1)
  }
  c(checks, list(influence = note_influence(fit, tangent)))
}

#' @export
fit_statistics.thetahat_absorbed <- function(fit) {
  statistics <- fit_statistics.thetahat_fit(fit)
  if (is.null(fit$errors)) {
    return(statistics)
  }
  bound <- bind_absorbed(fit)
  y <- as.double(fit_response(fit)) - (take_rows(bound$design$offset, bound$index) %||% 0)
  weights <- fit$absorbed[["weights"]]
  centre <- if (is.null(weights)) mean(y) else sum(weights * y) / sum(weights)
  unexplained <- fit$deviance / sum(product_of(weights, (y - centre)^2))
  within <- fit$absorbed$within_squares
  df <- sum(!fit$aliased)
  c(statistics, list(
    r.squared = 1 - unexplained, adj.r.squared = 1 - unexplained * (fit$n - 1) / fit$df_residual,
    within.r.squared = 1 - fit$deviance / within,
    fstatistic = if (df > 0L && fit$errors != "known") {
      c(value = (within - fit$deviance) / df / fit$sigma^2, numdf = df, dendf = fit$df_residual)
    }
  ))
}

#' @export
describe_model.thetahat_absorbed <- function(fit) {
  absorbed <- fit$absorbed
  labels <- vapply(absorbed$factors, `[[`, "", "label")
  sizes <- vapply(absorbed$level_counts, counted, "", "level")
  c(describe_model.thetahat_fit(fit), wrap_text(c(
    if (!is.null(absorbed$family)) {
      paste0("Family: ", absorbed$family$family, ", with the ", absorbed$family$link, " link")
    },
    paste0("Fixed effects: ", enumerate(paste0(labels, " (", sizes, ")")))
  )))
}

#' @export
describe_statistics.thetahat_absorbed <- function(fit, digits, brief) {
  lines <- describe_statistics.thetahat_fit(fit, digits, brief)
  if (is.null(fit$errors)) {
    dispersion <- if (!is.null(fit$sigma)) paste("; dispersion", format_each(fit$sigma^2, digits))
    return(
      c(paste0(on_freedom("Deviance", fit$deviance, digits, fit$df_residual), dispersion), lines)
    )
  }
  is_share <- startsWith(lines, "R-squared")
  within <- format_each(1 - fit$deviance / fit$absorbed$within_squares, digits)
  lines[is_share] <- paste0(lines[is_share], "; within the levels ", within)
  sub("^All terms", "All terms before |", lines)
}
