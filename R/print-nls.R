# What the reader of a nonlinear fit must be told.

curve_notes <- function(fit) {
  solution <- fit$problem$solution
  status <- descent_statuses[solution$status]
  c(
    if (!fit$converged) convergence_note(fit),
    if (any(fit$states != "estimated")) c(undetermined_note(fit), state_notes(fit)),
    model_notes(fit$model),
    if (solution$left_start) {
      "The start led to a worse fit, or to none. This one was found by a search."
    },
    if (status == "kink") {
      "The minimum is at a kink or a jump of the curve, so standard errors are only rough."
    },
    if (fit$errors != "known" && fit$df_residual == 0) {
      "There are as many parameters as observations, so the errors cannot be estimated."
    } else if (fit$errors != "known" && status == "exact") {
      "The fit is exact, so its standard errors and tests reflect rounding error only."
    },
    if (length(solution$sums) > 1L) rival_note(fit)
  )
}

convergence_note <- function(fit) {
  solution <- fit$problem$solution
  if (solution$status <= 3L) {
    return(fit$problem$reweighting_note)
  }
  paste0(
    "The fit did not converge: ",
    if (descent_statuses[solution$status] == "stalled") {
      "no step improves it, though it seems "
    } else {
      paste0("after ", counted(solution$iterations, "iteration"), " it was still ")
    },
    format(solution$distance, digits = 2L), " standard errors short of a minimum. The best fit ",
    "may lie at infinity, or at the edge of the model's domain: try a simpler model, or bounds."
  )
}

undetermined_note <- function(fit) {
  if (!any(fit$states == "undetermined")) {
    return(NULL)
  }
  involved <- error_basis(fit)$null_space != 0
  alone <- rowSums(involved[, colSums(involved) == 1L, drop = FALSE]) > 0L
  names <- names(fit$states)
  together <- names[fit$states == "undetermined" & !alone]
  c(
    if (length(together)) {
      paste0(
        backticked(together),
        " are not separately identifiable: the data determine only a combination ",
        "of them, so they have no standard errors. Fix or remove ",
        if (sum(colSums(involved) > 1L) > 1L) sum(colSums(involved) > 1L) else "one", " of them."
      )
    },
    if (any(alone)) {
      paste0(
        "The curve does not depend on ", backticked(names[alone], last = "or"),
        " at the best fit, so the ", "data cannot determine ",
        if (sum(alone) > 1L) "them" else "it", ". Fix or remove what is not needed."
      )
    }
  )
}

state_notes <- function(fit) {
  note <- function(state, one, several) {
    names <- names(fit$states)[fit$states == state]
    if (length(names)) paste(backticked(names), if (length(names) == 1L) one else several)
  }
  c(
    note(
      "on bound",
      "is on its bound, and has no standard error. The rest treat it as fixed.",
      "are on their bounds, and have no standard errors. The rest treat them as fixed."
    ),
    note(
      "at jump", "places a jump, and has no standard error: see confint().",
      "place jumps, and have no standard errors: see confint()."
    ),
    note("fixed", "is fixed.", "are fixed.")
  )
}

# Another minimum matters if it lies within the 95% confidence region of any one parameter.
rival_note <- function(fit) {
  solution <- fit$problem$solution
  excess <- (solution$sums[-1L] - solution$sums[1L]) / deviance_scale(fit)
  exact <- descent_statuses[solution$status] == "exact" &
    solution$sums[-1L] <= 1e6 * solution$sums[1L]
  rivals <- which(solution$allowed[-1L] & (exact | excess < critical_value(fit, 0.95)^2))
  if (length(rivals)) {
    is_tie <- exact[rivals[1L]] || abs(excess[rivals[1L]]) < 1e-8
    paste0(
      if (is_tie) "The data cannot tell this fit from " else "Another minimum fits about as well: ",
      describe_point(fit$model, solution$points[, 1L + rivals[1L]]),
      if (is_tie) ", which fits exactly as well", ". See optima(), and choose with `constraints`."
    )
  }
}

warn_curve <- function(fit) {
  if (!fit$converged) warn("not_converged", convergence_note(fit))
  if (any(fit$states == "undetermined")) warn("not_identifiable", undetermined_note(fit))
  fit
}
