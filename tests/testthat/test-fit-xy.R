test_that("York's line is right, and the same with x and y exchanged (case 08)", {
  d <- read_case(8)
  fit <- fit_xy(y ~ x, d, sd_x = ~sx, sd = ~sy)
  expect_named(coef(fit), c("(Intercept)", "x"))
  expect_digits(coef(fit), c(0.59417173, 1.5035425), 7)
  expect_digits(sqrt(diag(vcov(fit))), c(0.85568114, 0.12622268), 7)
  expect_digits(c(deviance(fit), df.residual(fit)), c(5.7860359, 14), 7)
  expect_digits(coef(fit_xy(x ~ y, d, sd_x = ~sy, sd = ~sx))[2], 1 / coef(fit)[2], 10)
  expect_digits(coef(fit_xy(y ~ a + b * x, d, sd_x = ~sx, sd = ~sy)), coef(fit), 9)
  expect_digits(sum(residuals(fit, "pearson")^2), deviance(fit), 10)
  expect_digits(sum(hatvalues(fit)), 2, 10)
  profile <- function(b) {
    w <- 1 / (d$sy^2 + b^2 * d$sx^2)
    sum(w * (d$y - b * d$x - weighted.mean(d$y - b * d$x, w))^2) - deviance(fit)
  }
  expect_digits(vapply(confint(fit)[2, ], profile, 0), rep(qchisq(0.95, 1), 2), 5)
  expect_digits(test_coef(fit, ~ x == 1.2, method = "lr")$statistic, profile(1.2), 7)
})

test_that("Pearson's data with York's weights give the published line", {
  d <- read_reference("astro", "pearson_york.csv")
  fit <- fit_xy(y ~ x, d, sd_x = ~ 1 / sqrt(wx), sd = ~ 1 / sqrt(wy))
  expect_digits(coef(fit), c(5.47991022403, -0.48053340745), 10)
  expect_digits(sqrt(diag(vcov(fit))), c(0.29497, 0.05799), 4)
  expect_digits(deviance(fit), 11.866353194, 10)
  expect_digits(sqrt(diag(vcov(update(fit, scaled = TRUE)))), c(0.359, 0.0706), 3)
})

test_that("correlated errors are those of a sheared problem", {
  d <- read_case(8)
  plain <- fit_xy(y ~ x, d, sd_x = ~sx, sd = ~sy)
  d <- transform(d, v = y + 2 * x, sv = sqrt(sy^2 + 4 * sx^2))
  sheared <- fit_xy(v ~ x, d, sd_x = ~sx, sd = ~sv, cor = ~ 2 * sx / sv)
  expect_digits(coef(sheared), coef(plain) + c(0, 2), 9)
  expect_digits(vcov(sheared), vcov(plain), 9)
})

test_that("Deming and orthogonal regression have their closed forms", {
  s <- cov(cars)
  for (ratio in c(0.01, 1, 30)) {
    gap <- s[2, 2] - ratio * s[1, 1]
    slope <- (gap + sqrt(gap^2 + 4 * ratio * s[1, 2]^2)) / (2 * s[1, 2])
    expect_digits(
      coef(fit_xy(dist ~ speed, cars, ratio = ratio)),
      c(mean(cars$dist) - slope * mean(cars$speed), slope), 9
    )
  }
  normal <- prcomp(trees)$rotation[, 3]
  expect_digits(coef(fit_xy(Volume ~ ., trees))[-1], -normal[1:2] / normal[3], 8)
  axis <- svd(as.matrix(cars))$v[, 1]
  expect_digits(coef(fit_xy(dist ~ 0 + speed, cars)), axis[2] / axis[1], 9)
})

test_that("the best line is found where the ordinary slope leads elsewhere", {
  for (seed in 1:20) {
    set.seed(seed)
    d <- data.frame(
      x = rnorm(8), y = rnorm(8), sx = exp(rnorm(8, -1, 1.5)), sy = exp(rnorm(8, -1, 1.5))
    )
    scan <- vapply(tan(seq(-1.57, 1.57, length.out = 500)), function(b) {
      w <- 1 / (d$sy^2 + b^2 * d$sx^2)
      sum(w * (d$y - b * d$x - sum(w * (d$y - b * d$x)) / sum(w))^2)
    }, 0)
    expect_lte(deviance(fit_xy(y ~ x, d, sd_x = ~sx, sd = ~sy)), min(scan))
  }
})

test_that("a curve's fit is the joint minimum over its parameters and the true x", {
  set.seed(3)
  d <- data.frame(x = seq(0.5, 5, length.out = 14), g = gl(2, 1, 14))
  d <- transform(
    d, y = c(2, 3)[g] * exp(0.5 * x) + rnorm(14, sd = 0.3), x = x + rnorm(14, sd = 0.15),
    row = factor(1:14)
  )
  fit <- fit_xy(y ~ a[g] * exp(k * x), d, sd_x = 0.15, sd = 0.3)
  joint <- fit_nls(
    list(y ~ a[g] * exp(k * t[row]), x ~ t[row]), d, list(a = 2, k = 0.5, t = 2),
    sd = list(y = 0.3, x = 0.15)
  )
  expect_digits(coef(fit), coef(joint)[1:3], 8)
  expect_digits(vcov(fit), vcov(joint)[1:3, 1:3], 7)
  expect_digits(fit$adjusted$x, coef(joint)[-(1:3)], 8)
  written <- fit_xy(y ~ a + b * x + c * x^2 + e * (g == 2), d, sd_x = 0.15, sd = 0.3)
  for (formula in c(y ~ x + I(x^2) + g, y ~ poly(x, 2, raw = TRUE) + g)) {
    expect_digits(coef(fit_xy(formula, d, sd_x = 0.15, sd = 0.3)), coef(written), 7)
  }
  expect_digits(coef(fit_xy(y ~ log(x), d, sd_x = 0, sd = 1)), coef(lm(y ~ log(x), d)), 10)
})

test_that("an offset is taken from the response, and moves with x", {
  d <- transform(cars, o = 10 * sin(1:50))
  fit <- function(formula) fit_xy(formula, d, x = "speed", sd_x = 1, sd = 5)
  expect_digits(coef(fit(dist ~ speed + offset(o))), coef(fit(I(dist - o) ~ speed)), 9)
  expect_digits(coef(fit(dist ~ speed + offset(speed))), coef(fit(dist ~ speed)) - 0:1, 9)
  expect_digits(coef(fit(dist ~ 1 + offset(4 * speed))), mean(d$dist - 4 * d$speed), 9)
})

test_that("adjusted points lie on the curve, however it is written", {
  d <- transform(cars, g = gl(2, 25), dist = replace(dist, 3, NA))
  power <- fit_xy(dist ~ a[g] * speed^b, d, sd_x = 1, sd = 9)
  named <- fit_xy(dist ~ a[g] * exp(b * u), d, sd_x = 1, sd = 9, where = u ~ log(speed))
  expect_digits(coef(named), coef(power), 8)
  for (fit in list(power, named, fit_xy(dist ~ g + I(speed - mean(speed)), d, sd_x = 1, sd = 9))) {
    expect_equal(fit$adjusted$dist, as.vector(suppressWarnings(predict(fit, fit$adjusted))))
  }
})

test_that("York's intervals cover the true slope", {
  set.seed(4)
  x <- seq(0, 10, length.out = 20)
  covered <- replicate(200, {
    d <- data.frame(x = x + rnorm(20, sd = 0.8), y = 2 * x + rnorm(20))
    prod(confint(fit_xy(y ~ x, d, sd_x = 0.8, sd = 1), method = "wald")[2, ] - 2) < 0
  })
  # Three standard errors.
  expect_lt(abs(mean(covered) - 0.95), 0.046)
})

test_that("rows with no error bar are dropped, and impossible ones refused", {
  d <- read_case(8)
  d$sx[2] <- NA
  fit <- fit_xy(y ~ x, d, sd_x = ~sx, sd = ~sy)
  expect_equal(coef(fit), coef(fit_xy(y ~ x, d[-2, ], sd_x = ~sx, sd = ~sy)))
  expect_output(print(fit), "1 row with missing `sd_x`")
  expect_error(fit_xy(y ~ x, d, sd_x = -1, sd = 1), class = "thetahat_bad_sd_x")
  expect_error(fit_xy(y ~ x, d, sd_x = 1, sd = 1, cor = 1), class = "thetahat_bad_cor")
  expect_error(fit_xy(y ~ x, d, sd = ~sy), class = "thetahat_bad_argument")
  expect_error(fit_xy(y ~ x + sy, d, sd_x = 1, sd = 1), class = "thetahat_bad_argument")
  expect_error(fit_xy(y ~ poly(x, 2), d), class = "thetahat_not_supported")
  expect_error(bootstrap_fit(fit, type = "parametric"), class = "thetahat_bad_argument")
})

test_that("a fold's fit is that of its rows alone", {
  folds <- rep(1:2, 25)
  for (formula in c(dist ~ speed, dist ~ a * speed^b)) {
    fit <- fit_xy(formula, cars, sd_x = ~ 0.1 * speed, sd = 10)
    alone <- suppressWarnings(predict(update(fit, subset = folds == 1), cars[folds == 2, ]))
    expect_equal(cross_validate(fit, folds)$rows$predicted[folds == 2], as.vector(alone))
  }
})

test_that("the slope of a line can be fixed or bounded by its name", {
  withr::local_seed(5)
  d <- data.frame(x = runif(30, 0, 10), e = runif(30, 0.2, 0.6))
  d$y <- 2 + 1.2 * d$x + rnorm(30)
  fit <- function(...) fit_xy(y ~ x, d, sd_x = ~e, sd = 0.5, ...)
  expected <- c(`(Intercept)` = weighted.mean(d$y - d$x, 1 / (0.25 + d$e^2)), x = 1)
  expect_equal(coef(fit(fixed = c(x = 1))), expected)
  expect_equal(coef(suppressWarnings(fit(upper = c(x = 1)))), expected)
  expect_error(fit(fixed = c(slope = 1)), class = "thetahat_unknown_parameter")
})
