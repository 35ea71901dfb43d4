libm <- list(
  exp = exp, log = log, log1p = log1p, expm1 = expm1, sin = sin, cos = cos,
  logistic = function(x) ifelse(x < 0, exp(x), 1) / (1 + exp(-abs(x))),
  log1pexp = function(x) pmax(x, 0) + log1p(exp(-abs(x)))
)

math_arguments <- function() {
  set.seed(1)
  sizes <- c(
    runif(2e4, 0, 2), runif(2e4, 0, 40), runif(5e3, 690, 760), 2^runif(2e4, -1074, 1024),
    1 + 2^-(1:53), 1 - 2^-(1:53), pi / 2 * c(1:2000, sample(1e6, 2000)),
    0, 1, 2^-1074, .Machine$double.xmin, .Machine$double.xmax, Inf, NaN
  )
  sample(c(sizes, -sizes))
}

test_that("every kernel is within its stated distance of libm, on every kind of argument", {
  x <- math_arguments()
  for (name in names(libm)) {
    truth <- suppressWarnings(libm[[name]](x))
    finite <- is.finite(truth)
    ulp <- 2^pmax(floor(log2(abs(truth[finite]))) - 52, -1074)
    bound <- if (name %in% c("logistic", "log1pexp")) 3 else 2
    for_each_kernel(function() {
      found <- cpp_math(name, x)
      expect_lte(max(abs(found - truth)[finite] / ulp), bound, label = paste("ulps of", name))
      expect_equal(found[!finite], truth[!finite], label = name)
    })
  }
})

test_that("a value's result does not depend on its position or its neighbours", {
  x <- math_arguments()[1:503]
  for (name in names(libm)) {
    for_each_kernel(function() {
      expect_identical(cpp_math(name, x), vapply(x, cpp_math, 0, name = name), label = name)
    })
  }
})
