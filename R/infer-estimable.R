# Predictions and derived quantities that the data do not determine.

# A matrix whose columns span the changes of the coefficients that leave a fit as it is.
get_null_space <- function(fit) UseMethod("get_null_space")

#' @export
get_null_space.thetahat_fit <- function(fit) matrix(0, length(fit$coefficients), 0L)

#' @export
get_null_space.thetahat_ls <- function(fit) {
  bound <- list(layout = fit$design$layout, basis = fit$sums$basis)
  find_aliased_directions(bound, fit$solution)
}

#' @export
get_null_space.thetahat_nls <- function(fit) error_basis(fit)$null_space

#' @export
get_null_space.thetahat_ml <- function(fit) {
  null_space <- fit$problem$solution$null_space
  for (k in if (any(fit$aliased)) seq_along(fit$model$slots)) {
    slot <- fit$model$slots[[k]]
    own <- slot$offset + seq_len(slot$size)
    if (slot$kind != "linear" || !any(fit$aliased[own])) next
    # The solver records which columns it left out, but not what they are combinations of.
    scope <- fit_scope(use_subsample(fit))
    index <- slot_rows(fit$model, k, fit$problem$rows)
    problem <- c(bind_design(slot$design, scope, index), list(response = numeric(scope$n)))
    found <- cpp_fit_linear(problem, index, thread_count(fit$control))
    directions <- find_aliased_directions(c(problem, found$sums["basis"]), found$solution)
    involves <- function(which) colSums(directions[which[own], , drop = FALSE] != 0) > 0
    directions <- directions[, involves(fit$aliased) & !involves(is_fixed(fit)), drop = FALSE]
    full <- matrix(0, length(fit$coefficients), ncol(directions))
    full[own, ] <- directions
    null_space <- cbind(null_space, full)
  }
  null_space
}

# The null space of a linear `solution` in the user's columns, with exact zeros. `bound` has the
# design's `layout` and the `basis` of the solution.
find_aliased_directions <- function(bound, solution) {
  aliased <- Filter(function(dependency) dependency$aliased, solution$dependencies)
  if (!length(aliased)) {
    return(matrix(0, length(solution$coefficients), 0L))
  }
  directions <- cpp_basis_map(bound) %*% solution$null_space
  for (k in seq_along(aliased)) directions[-c(aliased[[k]]$column, aliased[[k]]$on), k] <- 0
  directions
}

# Whether the expression `name` of a bound model, on each row of its first part, changes along the
# `null_space`. A change that is negligible even when a coefficient doubles does not count, so a
# curve that has reached its asymptote has a value whatever its rate.
find_non_estimable <- function(bound, name, theta, null_space) {
  result <- evaluate_model(bound, theta, name, gradient = TRUE)
  steps <- apply(abs(null_space), 2L, function(direction) {
    sizes <- abs(theta[direction > 0])
    if (length(sizes) && all(sizes > 0)) max(sizes / direction[direction > 0]) else Inf
  })
  threshold <- abs(result$gradient) %*% abs(null_space) + outer(abs(result$value), steps, "/")
  rowSums(abs(result$gradient %*% null_space) > 1e-6 * threshold, na.rm = TRUE) > 0
}

# `result`, a list of vectors over the rows of the bound part, with NA in the rows in which any of
# `codes` is not estimable, and a warning that names them.
drop_non_estimable <- function(result, fit, bound, codes, theta = fit$coefficients) {
  if (!any(.subset2(fit, "states") %in% c("undetermined", "aliased"))) {
    return(result)
  }
  null_space <- get_null_space(fit)
  is_free <- FALSE
  for (code in if (ncol(null_space)) codes) {
    bound$parts[[1L]]$expressions <- list(value = code)
    is_free <- is_free | find_non_estimable(bound, "value", theta, null_space)
  }
  if (!any(is_free)) {
    return(result)
  }
  warn_not_estimable(fit, bound$parts[[1L]]$index[is_free] %||% which(is_free))
  lapply(result, function(values) if (!is.null(values)) replace(values, is_free, NA_real_))
}

# `rows` are those of `newdata`, unless the `label` of a derived quantity is given.
warn_not_estimable <- function(fit, rows, label = NULL) {
  unknown <- is.na(fit$coefficients)
  unknown[which(fit[["states"]] == "undetermined")] <- TRUE
  warn("not_estimable", paste0(
    if (is.null(label)) "The prediction" else backticked(label), " is NA",
    if (length(rows)) paste(" in", describe_rows(rows), "of `newdata`"), ": it would need ",
    "a coefficient that the data did not determine (", backticked(names(which(unknown))), ")."
  ))
}
