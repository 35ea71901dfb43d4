test_that("a wide design in double agrees with the same design in double-double", {
  set.seed(1)
  n <- 4003
  d <- data.frame(matrix(rnorm(n * 75, 5), n) + 2 * rnorm(n), g = gl(40, 1, n), w = rexp(n))
  d$y <- rowSums(d[1:75]) + rnorm(n, sd = 5) + as.integer(d$g)
  formula <- y ~ . - w + g:X1
  exact <- fit_ls(formula, chunks(d), weights = ~w)
  expect_equal(coef(exact), coef(lm(formula, d, weights = w)))
  for_each_kernel(function() {
    fit <- fit_ls(formula, d, weights = ~w)
    expect_false(fit$sums$precise)
    expect_same_fit(fit, exact, 9)
    expect_lt(max(abs(coef(fit) - coef(exact)) / sqrt(diag(vcov(exact)))), 1e-10)
    expect_equal(predict(fit, se.fit = TRUE)$se.fit, predict(exact, d, se.fit = TRUE)$se.fit)
  })
})

test_that("the square of a root is the same in tiles, on any number of threads", {
  set.seed(1)
  for (size in c(0, 1, 97, 256, 530)) {
    root <- matrix(rnorm(size^2), size, size)
    root[lower.tri(root)] <- 0
    expect_equal(cpp_square_of_root(root, 1L), tcrossprod(root), tolerance = 1e-13)
    expect_identical(cpp_square_of_root(root, 2L), cpp_square_of_root(root, 1L))
  }
})
