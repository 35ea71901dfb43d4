grouped_data <- function(n, levels = 3) {
  withr::with_seed(n, data.frame(
    x = runif(n), z = rnorm(n), y = rnorm(n), w = rexp(n),
    g = sample(sprintf("g%02d", seq_len(levels)), n, TRUE),
    h = sample(sprintf("g%02d", 1 + seq_len(levels)), n, TRUE)
  ))
}

test_that("names are parameters unless they are columns or pi", {
  d <- grouped_data(10)
  model <- curve_problem(y ~ c * sin(pi * x / T) + gamma, d)$model # nolint
  expect_identical(model$names, c("c", "T", "gamma"))
  expect_identical(model$columns, c("x", "y"))
  hiding <- curve_problem(y ~ z * x + b, d, start = c(b = 1, z = 2))$model
  expect_identical(hiding$names, c("b", "z"))
  expect_match(hiding$notes, "hides a column")
})

test_that("a number in the workspace is never taken silently", {
  d <- grouped_data(10)
  k <- 2
  expect_message(free <- curve_problem(y ~ a * x^k, d), class = "thetahat_workspace_parameter")
  expect_identical(free$model$names, c("a", "k"))
  expect_error(curve_problem(y ~ a * x^k, d, start = c(a = 1)), class = "thetahat_ambiguous_name")
  constant <- curve_problem(y ~ a * x^k, d, parameters = "a")
  expect_equal(evaluate_model(constant$bound, 3, "mean")$value, 3 * d$x^2)
  vector <- d$z
  expect_message(taken <- curve_problem(y ~ a * vector, d), class = "thetahat_workspace_variable")
  expect_identical(taken$model$names, "a")
})

test_that("an object in the workspace does not stop its name from being a parameter", {
  m <- lm(dist ~ speed, cars)
  s <- "text"
  fit <- fit_ml(~ dnorm(dist, m, s, log = TRUE), cars)
  expect_equal(coef(fit)[["m"]], mean(cars$dist))
})

test_that("misspelt names are errors", {
  d <- data.frame(time = 1:5, y = 1:5)
  expect_error(curve_problem(y ~ a * tmie, d), "`time`", class = "thetahat_misspelt_column")
  expect_error(curve_problem(y ~ a * Time, d), class = "thetahat_misspelt_column")
  expect_error(
    curve_problem(y ~ a * rate, transform(d, rates = 1)), class = "thetahat_misspelt_column"
  )
  expect_identical(curve_problem(y ~ rate * time, transform(d, date = 1))$model$names, "rate")
  expect_error(curve_problem(yy ~ a * time, d), class = "thetahat_missing_column")
  expect_error(curve_problem(y ~ a[grp] * time, d), class = "thetahat_missing_column")
  for (argument in c("start", "lower", "upper", "fixed")) {
    arguments <- c(list(y ~ rate * time, d), setNames(list(c(rat = 1)), argument))
    expect_error(do.call(curve_problem, arguments), "`rate`", class = "thetahat_unknown_parameter")
  }
  expect_error(curve_problem(y ~ a * time, d, lower = 0), class = "thetahat_bad_argument")
  expect_error(
    curve_problem(y ~ a * time, d, lower = c(a = 2), upper = c(a = 1)),
    class = "thetahat_bad_bounds"
  )
})

test_that("settings match by name, and a bare name covers every level", {
  model <- curve_problem(
    y ~ top[g] * x + b[2] + b[1] * z + s, grouped_data(30),
    start = list(`top[g02]` = 5, top = 1, b = c(3, 4), s = 2), lower = c(top = 0),
    fixed = list(top = c(g03 = 9)), submodels = log(s) ~ z
  )$model
  expect_identical(
    model$names,
    c("top[g01]", "top[g02]", "top[g03]", "b[1]", "b[2]", "log_s.(Intercept)", "log_s.z")
  )
  expect_identical(model$start, c(1, 5, 1, 3, 4, log(2), 0))
  expect_identical(model$lower, rep(c(0, -Inf), 3:4))
  expect_identical(model$fixed, replace(rep(NA, 7), 3, 9))
})

test_that("indexed parameters, submodels and `where` have exact derivatives on any threads", {
  for (levels in c(3, 30)) {
    d <- grouped_data(20011, levels)
    d$x[c(3, 700)] <- NA
    problem <- curve_problem(
      y ~ top[g] * exp(-u) * sin(top[h]) + base, d,
      where = list(u ~ k * v, v ~ x^2), submodels = log(k) ~ z + g + offset(w / 10),
      noise = list(weights = ~w)
    )
    kept <- d[-c(3, 700), ]
    design <- model.matrix(~ z + g, kept)
    names <- problem$model$names
    in_r <- function(theta) {
      names(theta) <- names
      k <- exp(drop(design %*% theta[paste0("log_k.", colnames(design))]) + kept$w / 10)
      top <- function(level) theta[paste0("top[", level, "]")]
      unname(top(kept$g) * exp(-k * kept$x^2) * sin(top(kept$h)) + theta[["base"]])
    }
    theta <- withr::with_seed(1, runif(length(names), 0.1, 0.6))
    covariance <- crossprod(matrix(sin(seq_len(length(theta)^2)), length(theta)))
    rows <- evaluate_model(problem$bound, theta, "mean", gradient = TRUE, covariance = covariance)
    jacobian <- rows$gradient
    expect_equal(rows$value, in_r(theta), tolerance = 1e-13)
    direction <- cos(seq_along(theta))
    along <- central_differences(function(step) in_r(theta + step * direction), 0)
    expect_equal(jacobian %*% direction, along, tolerance = 1e-8)
    expect_equal(rows$variance, rowSums(jacobian %*% covariance * jacobian), tolerance = 1e-11)

    sums <- function(theta, threads = 2L) cpp_sum_rows(problem$bound, "mean", theta, 2L, threads)
    expect_equal(sums(theta)$gradient, colSums(jacobian), tolerance = 1e-12)
    bend <- central_differences(function(step) sums(theta + step * direction)$gradient, 0)
    expect_equal(sums(theta)$hessian %*% direction, bend, tolerance = 1e-7)
    expect_identical(sums(theta, 1L), sums(theta, 2L))

    weighted <- jacobian * sqrt(kept$w)
    residuals <- (kept$y - rows$value) * sqrt(kept$w)
    for_each_kernel(function() {
      linear <- cpp_linearize(problem$bound, theta, 2L)
      expect_identical(linear, cpp_linearize(problem$bound, theta, 1L))
      expect_equal(crossprod(linear$factor), crossprod(weighted), tolerance = 1e-12)
      truth <- lm.fit(weighted, residuals)
      expect_equal(
        backsolve(linear$factor, linear$projection), unname(truth$coefficients), tolerance = 1e-8
      )
      expect_equal(linear$rest, sum(truth$residuals^2), tolerance = 1e-12)
    })
  }
})

test_that("many levels beside a timestamp keep their digits", {
  d <- transform(grouped_data(500, 20), t = 1.7e9 + 100 * x)
  linear <- cpp_linearize(curve_problem(y ~ a[g] + b * t, d)$bound, numeric(21), 1L)
  slope <- coef(lm(y ~ g + I(t - 1.7e9), d))[[21]]
  expect_digits(backsolve(linear$factor, linear$projection)[21], slope, 5)
})

test_that("new rows keep what terms learnt from the data, and their levels", {
  d <- grouped_data(30)
  problem <- curve_problem(y ~ a[g] * (x - mean(x)) * max(z) / max(z), d)
  mean <- problem$model$parts[[1]]$expressions["mean"]
  bind <- function(new) bind_model_rows(problem$model, problem$scope, mean, new)
  bound <- bind(data.frame(x = c(2, NA, 3), g = c("g03", "g01", "g02")))
  value <- evaluate_model(bound, c(1, 2, 3), "mean")$value
  expect_equal(
    spread_rows(value, bound$parts[[1]]$index, 3), c(3, NA, 2) * (c(2, 0, 3) - mean(d$x))
  )
  expect_error(bind(data.frame(x = 1, g = "other")), class = "thetahat_new_level")
  expect_error(bind(data.frame(g = "g01")), class = "thetahat_missing_column")
})

test_that("further expressions can use parameters, single coefficients and new columns", {
  problem <- curve_problem(y ~ a[g] * u, grouped_data(30), where = u ~ exp(k * x))
  scale <- 10
  value <- function(expression, newdata = NULL) {
    bound <- bind_expressions(
      problem$model, problem$scope, list(v = expression), environment(), newdata
    )
    evaluate_model(bound, c(1, 2, 3, 0.5), "v")$value
  }
  expect_equal(value(quote(scale * a[g02] / a["g03"] + log(2) / k)), 20 / 3 + 2 * log(2))
  expect_equal(
    value(quote(a[g] * u + q), data.frame(g = "g02", x = 1:2, q = 7)), 2 * exp(1:2 / 2) + 7
  )
  expect_error(value(quote(u)), class = "thetahat_missing_column")
  expect_error(value(quote(kk)), class = "thetahat_unknown_parameter")
  linear <- bind_expressions(
    coefficient_model(c("(Intercept)", "x")), NULL, list(v = quote(-`(Intercept)` / x)), baseenv()
  )
  expect_equal(evaluate_model(linear, c(3, 2), "v", gradient = TRUE)$gradient, cbind(-0.5, 0.75))
})

test_that("a model that is not finite names the rows and the subexpression", {
  problem <- curve_problem(
    y ~ a * u, data.frame(x = c(5, NA, 1, 2), y = 1), where = u ~ 1 + log(x - b)
  )
  check <- function(b) check_model_finite(problem$model, problem$scope, problem$bound, c(1, b))
  expect_error(check(3), "rows 3 and 4.*`log\\(x - b\\)` is NaN", class = "thetahat_not_finite")
  expect_null(check(0))
})

test_that("`where` and `submodels` are checked", {
  d <- grouped_data(10)
  expect_error(curve_problem(y ~ u, d, where = list(u ~ v, v ~ u)), class = "thetahat_bad_where")
  expect_error(curve_problem(y ~ a * x, d, submodels = sin(a) ~ z), class = "thetahat_bad_submodel")
  expect_error(curve_problem(y ~ a * x, d, submodels = b ~ z), class = "thetahat_unknown_parameter")
  expect_error(curve_problem(y ~ a[g] * x + a, d), class = "thetahat_bad_index")
})

test_that("a function or data frame in the workspace does not hide an indexed parameter", {
  formula <- rate ~ top[state] * conc / (half + conc)
  truth <- coef(nls(formula, Puromycin, list(top = c(200, 160), half = 0.05)))
  for (top in list(function(x) x, mtcars)) {
    expect_digits(coef(fit_nls(formula, Puromycin)), truth, 4)
  }
  is_treated <- c(TRUE, FALSE)
  looked_up <- fit_nls(rate ~ (low + gain * is_treated[state]) * conc / (half + conc), Puromycin)
  expect_digits(coef(looked_up)[["gain"]], truth[[1]] - truth[[2]], 4)
})
