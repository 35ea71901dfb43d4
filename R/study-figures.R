# From a study's replicates to its figures. See study-estimators.R.

bind_target <- function(target, names) {
  bind_quantity(list(coefficients = setNames(numeric(length(names)), names)), target)
}

# The true `values` of the parameters and targets, and their `gradients` at the first point.
true_terms <- function(points, targets) {
  values <- points
  gradients <- diag(nrow(points))
  for (name in names(targets)) {
    if (name %in% rownames(points)) {
      abort("bad_argument", paste0("The target ", backticked(name), " has a parameter's name."))
    }
    bound <- bind_target(targets[[name]], rownames(points))
    values <- rbind(values, evaluate_points(bound, "value", points)$value)
    gradients <- rbind(
      gradients, evaluate_model(bound, points[, 1L], "value", gradient = TRUE)$gradient
    )
  }
  list(values = `rownames<-`(values, c(rownames(points), names(targets))), gradients = gradients)
}

# For each estimator: its `estimates` of each term, whether their intervals `covered` the truth, and
# each replicate's `status`.
study_batch <- function(replicates, job, progress) {
  own <- function(values) if (ncol(values) > 1L) values[, replicates, drop = FALSE] else values
  responses <- draw_from_truth(job$truth, own(job$points), length(replicates))
  lapply(job$estimators, function(estimator) {
    estimates <- run_estimator(estimator, job$truth, responses)
    terms <- estimated_terms(estimates, estimator, job)
    true <- c(own(job$true)[rownames(terms$value), ])
    unusable <- rep(!estimates$usable, each = nrow(terms$value))
    terms$value[unusable | !is.finite(terms$value)] <- NA_real_
    list(
      estimates = terms$value, covered = terms$lower <= true & true <= terms$upper,
      status = rbind(estimates$status)
    )
  })
}

# Matrices of the `value`, `lower` and `upper` of each term that the estimates give.
estimated_terms <- function(estimates, estimator, job) {
  quantiles <- estimate_quantiles(estimates, estimator$level)
  names <- estimator$matched
  size <- length(names)
  margins <- estimate_errors(estimates) * rep(quantiles, each = size)
  limit <- function(side) {
    given <- estimates$limits[seq_len(size) + size * (side > 0), , drop = FALSE]
    ifelse(is.na(given), estimates$points + side * margins, given)
  }
  terms <- list(value = estimates$points, lower = limit(-1), upper = limit(1))
  add <- function(name, ...) {
    terms <<- Map(rbind, terms, list(...))
    names <<- c(names, name)
  }
  sigma <- c(names(which(estimator$rename == "sigma")), job$truth$sigma)[1L]
  pilot <- estimator$pilot
  is_same_scale <- inherits(pilot, "thetahat_fit") &&
    identical(pilot$errors, job$truth$fit$errors %||% "estimated")
  if (
    isTRUE(!is.na(sigma)) && !sigma %in% names && (is_same_scale || "sigma" %in% estimator$rename)
  ) {
    end <- function(side) {
      tail <- (1 - side * estimator$level) / 2
      estimates$sigma * at_each_df(estimates, function(df) sqrt(df / qchisq(tail, df)))
    }
    add(sigma, estimates$sigma, end(-1), end(1))
  }
  known <- ifelse(is.na(names), paste0(".unmatched", seq_along(names)), names)
  points <- terms$value
  for (name in setdiff(names(job$targets), names)) {
    needed <- intersect(
      all.vars(quote_coefficients(job$targets[[name]][[2L]], job$truth$names)), job$truth$names
    )
    if (!all(needed %in% known)) next
    covariances <- align_estimates(
      `[[<-`(estimates, "points", `rownames<-`(estimates$points, known[seq_len(size)])), known
    )$covariances
    target <- evaluate_points(bind_target(job$targets[[name]], known), "value", points, covariances)
    add(
      name, target$value, target$value - quantiles * target$se, target$value + quantiles * target$se
    )
  }
  lapply(terms, function(values) `rownames<-`(values, names)[!is.na(names), , drop = FALSE])
}

# The Monte Carlo errors are those of Morris, White and Crowther (2019), but with no assumption that
# the estimates are normal.
judge_estimates <- function(estimates, truth, covered, loss) {
  kept <- !is.na(estimates)
  truth <- rep_len(truth, length(kept))
  errors <- (estimates - truth)[kept]
  losses <- loss(estimates[kept], truth[kept])
  if (!is.numeric(losses) || length(losses) != length(errors)) {
    abort("bad_argument", "`loss` must give one number for each estimate.")
  }
  figure <- function(name, values) {
    count <- length(values)
    centre <- mean.default(values)
    error <- if (count > 1L) sqrt(sum((values - centre)^2) / (count - 1) / count) else NA_real_
    `names<-`(list(centre, error), c(name, paste0(name, "_mcse")))
  }
  variance <- figure("variance", (errors - mean(errors))^2)
  spread <- sqrt(variance[[1L]])

  # A replicate that lacks an interval, where others have one, has not covered the truth.
  covered <- covered[kept]
  if (!all(is.na(covered))) covered[is.na(covered)] <- FALSE
  c(
    list(
      truth = if (all(truth == truth[1L])) truth[1L] else NA_real_, mean = mean(estimates[kept])
    ),
    figure("bias", errors), variance,
    list(
      std.error = spread,
      std.error_mcse = if (isTRUE(spread == 0)) 0 else variance[[2L]] / (2 * spread)
    ),
    figure("mse", errors^2), figure("risk", losses), figure("coverage", covered),
    list(reps = sum(kept), failed = sum(!kept))
  )
}
