test_that("each number has its own format, and counts have commas", {
  expect_identical(format_each(c(a = 1e-9, b = 12.345), 3:4), c(a = "1e-09", b = "12.35"))
  expect_identical(format_count(999), "999")
  expect_identical(format_count(c(0, 1000, 3e9)), c("0", "1,000", "3,000,000,000"))
})

test_that("a summary shows infinite estimates even if no estimate is finite", {
  d <- data.frame(x = 1:8, y = rep(0:1, each = 4L))
  expect_warning(fit <- fit_ml(y ~ x, d, binomial()), class = "thetahat_separation")
  expect_output(print(summary(fit)), "\nx +Inf ")
})
