# The coefficients of a polynomial in a timestamp cancel in a prediction, and no digit may be left.
# So predictions from resamples come from the same fit on its centred columns.

# That fit, or NULL where there is no need. Mark `fit` as `centred` to predict at its points.
centred_twin <- function(fit) {
  if (!inherits(fit, "thetahat_ls")) {
    return(NULL)
  }
  solution <- fit$solution
  if (all(rowSums(solution$root^2) <= 1e12 * rowSums(solution$basis_root^2) | fit$aliased)) {
    return(NULL)
  }
  bound <- fit_bound(fit)
  bound$basis <- fit$sums$basis
  index <- fit$rows$index
  data <- fit_data(fit)
  places <- if (!is.null(index)) match(seq_len(bound$n), index)
  data$.centred <- take_rows(design_matrix(bound, index), places)
  data$.response <- as.double(term_value(fit$response, fit_scope(fit)))
  data$.offset <- bound$offset %||% 0
  formula <- .response ~ 0 + .centred + offset(.offset)
  environment(formula) <- topenv()
  changes <- list(formula = formula, data = data, contrasts = NULL, na.action = "na.omit")
  suppressMessages(suppressWarnings(refit(fit, changes)))
}

# A result of prepare_estimator(), or if need be its twin, which has a `truth` of its own and whose
# points are those of the `original` fit.
centre_estimator <- function(estimator, truth, responses) {
  original <- estimator$pilot
  twin <- centred_twin(original)
  if (is.null(twin)) {
    return(estimator)
  }
  truth$data <- fit_data(twin)
  estimator$formula <- replace(twin$formula, 2L, list(as.name(truth$label)))
  estimator$arguments$contrasts <- estimator$arguments$offset <- estimator$plan <- NULL
  estimator <- prepare_estimator(estimator, "centred", truth, responses, estimator$level)
  original$centred <- TRUE
  c(estimator, list(truth = truth, original = original))
}
