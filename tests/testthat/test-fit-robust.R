test_that("robust fits are those of rlm()", {
  skip_if_not_installed("MASS")
  d <- transform(stackloss, w = rep(1:3, 7))
  formula <- stack.loss ~ Air.Flow + Water.Temp + Acid.Conc.
  for (method in c("huber", "bisquare")) {
    psi <- getExportedValue("MASS", paste0("psi.", method))
    for (w in list(rep(1, 21), d$w)) {
      d$v <- w
      theirs <- MASS::rlm(formula, d, v, psi = psi, acc = 1e-13, maxit = 1000)
      line <- fit_ls(formula, d, weights = ~v, robust = method)
      curve <- fit_nls(
        stack.loss ~ a + b * Air.Flow + c * Water.Temp + e * Acid.Conc., d, weights = ~v,
        robust = method
      )
      for (ours in list(line, curve)) {
        expect_digits(coef(summary(ours))[, 1:2], coef(summary(theirs))[, 1:2], 6)
        expect_digits(sigma(ours), theirs$s, 6)
        expect_equal(ours$robust$weights, theirs$w, tolerance = 1e-6)
        expect_equal(unname(fitted(ours) + residuals(ours)), d$stack.loss)
      }
    }
  }
})

test_that("the sandwich of a robust fit is that of the sandwich package", {
  skip_if_not_installed("MASS")
  skip_if_not_installed("sandwich")
  theirs <- MASS::rlm(dist ~ speed, cars, acc = 1e-13, maxit = 1000)
  expect_digits(
    vcov(fit_ls(dist ~ speed, cars, robust = "huber"), type = "HC0"), sandwich::sandwich(theirs), 6
  )
})

test_that("counts stand for repeated rows", {
  d <- transform(cars, k = rep(1:2, 25))
  short <- fit_ls(dist ~ speed, d, counts = ~k, robust = "bisquare")
  expect_digits(
    coef(summary(short)),
    coef(summary(fit_ls(dist ~ speed, d[rep(1:50, d$k), ], robust = "bisquare"))), 6
  )
})

test_that("wild values do not drag a curve, nor an otherwise exact line", {
  set.seed(5)
  d <- data.frame(t = seq(0, 10, length.out = 60))
  d$y <- 5 * exp(-0.4 * d$t) + 1 + rnorm(60, sd = 0.05)
  clean <- fit_nls(y ~ a * exp(-k * t) + c, d)
  d$y[c(1, 20, 45, 60)] <- c(400, -30, 25, 90)
  fit <- fit_nls(y ~ a * exp(-k * t) + c, d, robust = "bisquare")
  expect_lt(max(abs(coef(fit) - coef(clean)) / sqrt(diag(vcov(clean)))), 2)
  expect_identical(which(fit$robust$weights == 0), c(1L, 20L, 45L, 60L))
  expect_output(print(fit), "bisquare weights, below a half in rows 1")
  expect_true(all(confint(fit)[, 1] < coef(fit)))
  exact <- data.frame(x = 1:20, y = replace(2 * 1:20 + 1, 7, 100))
  expect_digits(coef(fit_ls(y ~ x, exact, robust = "huber")), 1:2, 8)
  expect_error(fit_ls(y ~ x, exact, robust = "tukey"), class = "thetahat_bad_argument")
})

test_that("robust intervals cover under heavy tails", {
  set.seed(6)
  x <- runif(60)
  covered <- replicate(
    300, prod(confint(fit_ls(y ~ x, list(x = x, y = x + rt(60, 2)), robust = "huber"))[2, ] - 1) < 0
  )
  # Three standard errors.
  expect_lt(abs(mean(covered) - 0.95), 0.038)
})

test_that("robust lines by group are those of rlm(), and resamples those of single fits", {
  skip_if_not_installed("MASS")
  withr::local_seed(4)
  d <- data.frame(x = runif(90), g = 1:3, w = runif(90, 1, 2))
  d$y <- d$x + rt(90, 2)
  groups <- fit_ls(y ~ x, d, robust = "huber", by = ~g)
  for (k in 1:3) {
    peer <- MASS::rlm(y ~ x, d[d$g == k, ], acc = 1e-12, maxit = 200)
    expect_equal(coef(groups)[k, ], coef(peer), tolerance = 1e-6)
    expect_equal(vcov(groups)[, , k], vcov(peer), tolerance = 1e-6)
  }
  fit <- fit_ls(y ~ x + offset(w), d, sd = ~w, robust = "bisquare")
  held_out <- cross_validate(fit, d$g)$rows$predicted[d$g == 2]
  alone <- suppressWarnings(predict(update(fit, subset = g != 2), d[d$g == 2, ]))
  expect_equal(held_out, as.vector(alone))
})
