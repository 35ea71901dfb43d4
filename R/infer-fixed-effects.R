#' @rdname fixed_effects
#' @export
fixed_effects <- function(fit, se = TRUE) {
  if (!is_absorbed(check_fit_object(fit))) {
    abort("bad_argument", "The fit has no factors after `|`, as in `y ~ x | worker + year`.")
  }
  absorbed <- fit$absorbed
  structure <- analyse_factors(fit)
  owners <- rep(seq_along(absorbed$factors), absorbed$level_counts)
  components <- replace(structure$components + 1L, structure$components < 0L, NA)
  is_reference <- owners > 1L & !is.na(components) & !duplicated(owners + max(owners) * components)
  # The first factor takes up what the reference levels of the others lose.
  normalise <- function(values) {
    moved <- matrix(0, max(0L, components, na.rm = TRUE), max(owners))
    moved[cbind(components, owners)[is_reference, , drop = FALSE]] <- values[is_reference]
    moved[, 1L] <- -rowSums(moved)
    values - moved[cbind(components, owners)]
  }
  estimates <- normalise(absorbed$effects)
  estimates[absorbed$limits != 0L] <- absorbed$limits[absorbed$limits != 0L] * Inf
  errors <- rep(NA_real_, length(owners))
  if (check_flag(se, "se")) {
    variances <- compute_effect_variances(fit, owners, components, is_reference, normalise)
    is_identified <- which(abs(normalise(structure$null_vector)) < 1e-5)
    errors[is_identified] <- (fit$sigma %||% 1) * sqrt(pmax(variances[is_identified], 0))
  }
  counts <- row_weights(fit)$counts
  sizes <- Map(function(codes, count) {
    if (is.null(counts)) tabulate(codes, count) else c(rowsum(counts, codes))
  }, absorbed$codes, absorbed$level_counts)
  new_table(list(
    factor = vapply(absorbed$factors, `[[`, "", "label")[owners],
    level = unlist(lapply(absorbed$factors, label_levels, fit$scope)), estimate = estimates,
    std.error = errors, n = unlist(sizes), component = components
  ))
}

# The unscaled variance of each normalised effect. That is the level's own effect plus a sum of
# reference levels, so one solve for each factor gives the covariances that are needed.
compute_effect_variances <- function(fit, owners, components, is_reference, normalise) {
  absorbed <- fit$absorbed
  factors <- seq_along(absorbed$factors)
  shared <- vapply(
    factors, function(k) if (k == 1L) is_reference + 0 else -(is_reference & owners == k),
    0 * owners
  )
  dim(shared) <- c(length(owners), length(factors))
  codes <- lapply(factors, function(k) sequence(absorbed$level_counts) * (owners == k))
  found <- compute_level_variances(fit, codes, shared)
  is_known <- !is.na(components)
  shared_variances <- rowsum(
    (shared * found$solutions)[is_known, , drop = FALSE], components[is_known]
  )
  variances <- found$variances + 2 * found$solutions[cbind(seq_along(owners), owners)] +
    shared_variances[cbind(components, owners)]
  spanned <- crossprod(
    absorbed$projections[seq_along(fit$coefficients), , drop = FALSE], absorbed$root
  )
  for (j in seq_len(ncol(spanned))) variances <- variances + normalise(spanned[, j])^2
  replace(variances, is_reference, 0)
}
