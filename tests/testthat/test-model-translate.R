engine_data <- withr::with_seed(1, data.frame(
  x = runif(37, 0.2, 0.9), z = rnorm(37), y = rnorm(37),
  g = sample(c("u", "v", "w"), 37, TRUE), h = sample(c("v", "w", "t"), 37, TRUE)
))

# Checks the engine's value against R's, and its derivatives against central differences.
expect_engine_agrees <- function(expression, theta = c(a = 0.7, b = 1.3), data = engine_data,
                                 env = parent.frame(), externals = 0L, tolerance = 1e-6) {
  theta <- theta[names(theta) %in% all.vars(expression)]
  formula <- eval(call("~", quote(y), expression), env)
  problem <- curve_problem(formula, data, parameters = names(theta))
  label <- deparse1(expression)
  expect_length(problem$model$externals, externals)
  in_r <- function(theta) {
    rep_len(as.double(eval(expression, c(data, as.list(theta)), env)), nrow(data))
  }
  rows <- evaluate_model(problem$bound, theta, "mean", gradient = TRUE)
  expect_equal(rows$value, in_r(theta), tolerance = 1e-12, label = label)
  expect_equal(
    rows$gradient, central_differences(in_r, theta), tolerance = tolerance, label = label
  )
  sums <- function(theta, order) cpp_sum_rows(problem$bound, "mean", theta, order, 1L)
  hessian <- central_differences(function(theta) sums(theta, 1L)$gradient, theta)
  expect_equal(
    sums(theta, 2L)$hessian, as.matrix(hessian), tolerance = 10 * tolerance, label = label
  )
}

test_that("every function has R's value and exact derivatives", {
  unary <- c(
    "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "abs", "sin", "cos", "tan", "asin",
    "acos", "atan", "sinh", "cosh", "tanh", "asinh", "atanh", "gamma", "lgamma", "digamma",
    "trigamma", "plogis", "qlogis", "pnorm", "qnorm", "sinpi", "cospi", "factorial", "lfactorial"
  )
  others <- expression(
    acosh(1 + a * x), atan2(a * x, b - z), log(a * x, b), log(base = b, x = a * x), (a * x)^b, b^z,
    x^a, (a + x)^-2.5, (a - z)^3, (a + x)^z, (a - z)^20, pmin(a * x, b * z, 0.3),
    pmax(a * z, b * x), ifelse(z > a & x < b | z <= -1, a * x^2, b^2 * z),
    ifelse(no = a, yes = b^2, test = g == "u"), (z >= a) * b^2 + (z != a) * !(x == a),
    floor(3 * a * x) + ceiling(b * z) * a + trunc(b * z) + sign(z - a),
    (b * z) %% a + (b * z) %/% a, beta(a, b * x), lbeta(a * x, b), lchoose(a + 5, 2),
    stats::plogis(z, a, b), plogis(z, a, b, lower.tail = FALSE, log.p = TRUE),
    pnorm(z, a, b, FALSE),
    pnorm(20 * z, a, b, log.p = T), # nolint
    qnorm(x, a, b, lower.tail = FALSE), qlogis(-a * x, b, log.p = TRUE), a * rank(x)^b, a * b,
    SSasymp(x, a, b, a), SSasympOff(x, a, b, a), SSasympOrig(x, a, b), SSbiexp(x, a, b, b, a),
    SSfol(z, x, a, b, a), SSfpl(x, a, b, a, b), SSgompertz(x, a, b, a), SSlogis(x, a, b, a),
    SSmicmen(x, a, b), SSweibull(x, a, b, a, b)
  )
  for_each_kernel(function() {
    for (name in unary) expect_engine_agrees(call(name, quote(a * x / b)))
    for (expression in others) expect_engine_agrees(expression)
  })
})

test_that("random expressions have the derivatives that finite differences find", {
  withr::local_seed(2)
  forms <- expression(
    u + v, u - v, u * v, u / (2 + v^2), -u, sin(u), exp(-u^2), log(1 + u^2), tanh(u), plogis(u),
    sqrt(1 + u^2), (1 + u^2)^cos(v), atan(u * v), pnorm(u), ifelse(z > 0, u, v), lgamma(2 + sin(u))
  )
  grow <- function(depth) {
    if (depth == 0) {
      return(sample(expression(a, b, c, x, z, 0.5), 1)[[1]])
    }
    do.call(substitute, list(sample(forms, 1)[[1]], list(u = grow(depth - 1), v = grow(depth - 1))))
  }
  for (i in 1:40) {
    expect_engine_agrees(call("*", quote(a^2), grow(4)), c(a = 0.7, b = 1.3, c = -0.4))
  }
})

test_that("a power of zero and an unused branch do not poison a derivative", {
  data <- data.frame(x = c(0, 0, 2), y = 1)
  forms <- c(
    y ~ x^b / (a^b + x^b), y ~ 1 / (1 + (a / x)^b), y ~ (x / a)^b, y ~ sqrt(a * b * x),
    y ~ 1 / (1 + exp(b * (log(a) - log(x)))), y ~ ifelse(x > 0, a * log(b * x), 0),
    y ~ ifelse(x > b, sqrt(x - b) * a, 0), y ~ exp(-b * (a / x))
  )
  for (formula in forms) {
    bound <- curve_problem(formula, data, parameters = c("a", "b"))$bound
    rows <- evaluate_model(bound, c(1.5, 0.6), "mean", gradient = TRUE)
    expect_identical(rows$gradient[1, ], c(0, 0))
    expect_true(all(is.finite(cpp_sum_rows(bound, "mean", c(1.5, 0.6), 2L, 1L)$hessian)))
  }
})

test_that("a function of plain arithmetic is inlined", {
  constant <- 3
  decay <- function(t, k, amplitude = 2 * k, shifted = TRUE) {
    if (shifted) t <- t - mean(t)
    inner <- exp(-k * t)
    if (k > 5) {
      return(0)
    }
    return(amplitude * inner * inner / constant)
  }
  twice <- function(x, a) decay(a, x) + decay(k = a, t = x, shifted = FALSE)
  expect_engine_agrees(quote(decay(x, a) + decay(z, b, a, FALSE)))
  expect_engine_agrees(quote(b * twice(a, b)), externals = 1L, tolerance = 1e-5)
  kepler <- function(m, e) {
    u <- m - (-e * sin(m)) / (1 - e * cos(m))
    u <- u - (u - e * sin(u) - m) / (1 - e * cos(u))
    u - (u - e * sin(u) - m) / (1 - e * cos(u))
  }
  expect_engine_agrees(quote(kepler(b * x, a / 2)))
})

test_that("a user's function hides the engine's of the same name", {
  exp <- function(x) x^2
  plogis <- function(q) 3 * q^3
  expect_engine_agrees(quote(exp(a * x) + plogis(b * z)))
})

test_that("any other function is called in R, with numerical derivatives", {
  by_steps <- function(t, p) {
    state <- rep(p[1], length(t))
    for (i in 1:20) state <- state - p[2] * state * t / 20
    state
  }
  expect_engine_agrees(quote(a * by_steps(x, c(a, b))), externals = 1L, tolerance = 1e-5)
  expect_engine_agrees(quote(besselJ(a * x, 1) * max(a, b)), externals = 2L, tolerance = 1e-5)
  expect_engine_agrees(
    quote(sapply(x, function(u) sum(u^a * 1:3) * b)),
    externals = 1L, tolerance = 1e-5
  )
})

test_that("numerical derivatives do not depend on a parameter's units or offset", {
  peak <- function(t, centre, width) vapply(t, function(u) exp(-((u - centre) / width)^2), 0)
  for (origin in c(0, 1e-9, 1.7e9)) {
    data <- data.frame(t = origin + -20:20, y = 0)
    gradient <- function(formula) {
      evaluate_model(
        curve_problem(formula, data)$bound, c(origin, 7), "mean", gradient = TRUE
      )$gradient
    }
    exact <- gradient(y ~ exp(-((t - m) / w)^2))
    expect_equal(gradient(y ~ peak(t, m, w)), exact, tolerance = 1e-6)
  }
})

test_that("formulas past the limits, and unknown functions, are refused", {
  deep <- Reduce(function(e, i) call("sin", e), 1:5000, quote(a * x))
  expect_error(
    curve_problem(eval(call("~", quote(y), deep)), engine_data), class = "thetahat_too_large"
  )
  wide <- Reduce(function(e, i) call("+", e, e), 1:16, quote(a * x))
  expect_error(
    curve_problem(eval(call("~", quote(y), wide)), engine_data), class = "thetahat_too_large"
  )
  long <- Reduce(function(e, i) call("+", e, quote(a * x)), 1:290, quote(b))
  expect_engine_agrees(long)
  expect_error(
    curve_problem(y ~ expp(a * x), engine_data), "`exp`", class = "thetahat_unknown_function"
  )
})
