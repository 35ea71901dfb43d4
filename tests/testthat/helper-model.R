# The model of a curve, joined to its data but not fitted.
curve_problem <- function(formula, data, ..., noise = NULL) {
  part <- list(
    expressions = list(mean = formula[[3]]), data = list(response = formula[[2]]), noise = noise
  )
  arithmetic_model(list(part), as_columns(data), environment(formula), ...)
}

central_differences <- function(f, theta, step = 1e-5) {
  sapply(seq_along(theta), function(j) {
    shift <- replace(0 * theta, j, step)
    (f(theta + shift) - f(theta - shift)) / (2 * step)
  })
}
