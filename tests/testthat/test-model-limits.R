test_that("requests that would exhaust time or memory are refused", {
  fit <- fit_ls(dist ~ speed, cars)
  wide <- data.frame(matrix(sin((1:3000)^2), 100), y = cos(1:100))
  for (call in alist(
    simulate(fit, nsim = 1e9), simulate(fit_ls(y ~ X1, wide), nsim = 1e7),
    fit_ls(dist ~ poly(speed, 1e6, raw = TRUE), cars),
    fit_ml(dist ~ stats::poly(speed, degree = 1e6, raw = TRUE), cars, family = poisson()),
    fit_ls(dist ~ splines::bs(speed, df = 1e7), cars), fit_ls(dist ~ cut(speed, 1e9), cars),
    fit_ls(y ~ polym(X1, X2, X3, X4, X5, X6, X7, X8, degree = 20), wide),
    fit_ls(y ~ .^30, wide), fit_ls(y ~ (X1 + X2)^1e9, wide), fit_ls(y ~ . * . * . * . * ., wide),
    fit_nls(y ~ exp(a), wide, submodels = a ~ .^30),
    fit_ls(reformulate(paste(names(wide)[1:30], collapse = "*"), "y"), wide),
    update(fit_ls(y ~ ., wide), . ~ .^30), add1(fit_ls(y ~ ., wide), ~ .^30)
  )) {
    expect_error(eval(call), "limit|may have|from 1 to", class = "thetahat_error")
  }
})

test_that("a high order of interaction among few variables is not refused", {
  expect_equal(coef(fit_ls(yield ~ .^30, npk[-1])), coef(lm(yield ~ N * P * K, npk)))
})

test_that("a time limit is an ordinary error, in compiled code and in a function of the user's", {
  set.seed(1)
  d <- data.frame(x = rnorm(20000), y = rbinom(20000, 1, 0.5))
  get_outcome <- function(code) {
    on.exit(setTimeLimit())
    tryCatch(
      {
        setTimeLimit(elapsed = 0.3)
        force(code)
        "finished"
      },
      error = function(e) if (is_timeout(e)) "timeout" else conditionMessage(e),
      interrupt = function(e) "interrupt"
    )
  }
  spin <- function(x, b) {
    while (TRUE) x <- x + 0
  }
  expect_identical(
    get_outcome(fit_bayes(y ~ x, d, family = binomial(), method = "nuts", draws = 1e6)), "timeout"
  )
  expect_identical(get_outcome(fit_nls(dist ~ spin(speed, b), cars, list(b = 1))), "timeout")
  robust <- fit_nls(dist ~ a * speed^b, cars, robust = "huber")
  expect_identical(get_outcome(bootstrap_fit(robust, 1e5)), "timeout")
})
