test_that("the gamma functions agree with base R", {
  x <- c(1e-20, 1e-3, 0.5, 1.2, 3, 17.25, 150, -0.25, -7.4)
  expect_digits(cpp_math("gamma", x), gamma(x), 12.5)
  x <- c(x, 1e5, 1e15)
  expect_digits(cpp_math("log_gamma", x), lgamma(x), 14)
  for (order in 0:3) expect_digits(cpp_math("polygamma", x, order), psigamma(x, order), 12.5)
})

test_that("the normal functions agree with stats far into the tails", {
  x <- c(-37.4, -36.9, -20.1, -5.3, -2.1, -0.3, 0, 1e-9, 1.7, 8.2, 30.3)
  expect_digits(cpp_math("normal_cdf", x), pnorm(x), 14.5)
  x <- c(-1e100, -1e5, -40, x)
  expect_digits(cpp_math("log_normal_cdf", x), pnorm(x, log.p = TRUE), 14.5)
  p <- c(1e-300, 1e-20, 0.01, 0.4999, 0.5, 0.9, 1 - 1e-12)
  expect_digits(cpp_math("normal_quantile", p), qnorm(p), 14.5)
})

test_that("poles, infinities and NaN give values and never an error", {
  expect_identical(cpp_math("log_gamma", c(0, -3, Inf, NaN)), c(Inf, Inf, Inf, NaN))
  expect_identical(cpp_math("gamma", c(0, -3, 200, Inf)), c(NaN, NaN, Inf, Inf))
  expect_identical(cpp_math("polygamma", c(0, Inf, NaN), 1L), c(Inf, 0, NaN))
  expect_identical(cpp_math("log_normal_cdf", c(-Inf, Inf, NaN)), c(-Inf, 0, NaN))
  expect_identical(cpp_math("normal_quantile", c(0, 1, 2, NaN)), c(-Inf, Inf, NaN, NaN))
})
