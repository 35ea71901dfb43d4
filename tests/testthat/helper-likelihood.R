errors_of <- function(fit) sqrt(diag(vcov(fit)))

# glm() run to the last digit, and once more so that its weights are those at the estimates.
exact_glm <- function(formula, family, data, ...) {
  control <- glm.control(1e-15, 200)
  call <- match.call()
  call[[1]] <- quote(stats::glm)
  call$control <- control
  first <- suppressWarnings(eval(call, parent.frame()))
  call$start <- replace(coef(first), is.na(coef(first)), 0)
  suppressWarnings(eval(call, parent.frame()))
}

exact_survreg <- function(formula, data, dist) {
  survival::survreg(formula, data, dist = dist, control = survival::survreg.control(200, 1e-13))
}

# The maximum of a log likelihood written in plain R, found from `start` by stats.
maximum_by_optim <- function(log_likelihood, start) {
  control <- list(
    fnscale = -1, reltol = 1e-15, parscale = abs(start), ndeps = rep(1e-5, length(start))
  )
  suppressWarnings(optim(start, log_likelihood, method = "BFGS", control = control, hessian = TRUE))
}

expect_maximum <- function(fit, log_likelihood) {
  truth <- maximum_by_optim(log_likelihood, coef(fit) * 1.02)
  expect_digits(logLik(fit), log_likelihood(coef(fit)), 11)
  expect_gte(as.numeric(logLik(fit)), truth$value - 1e-9)
  expect_lt(max(abs(coef(fit) - truth$par) / errors_of(fit)), 1e-3)
  curvature <- optimHess(coef(fit), log_likelihood, control = list(ndeps = 1e-3 * errors_of(fit)))
  expect_digits(errors_of(fit), sqrt(diag(solve(-curvature))), 4)
}
