simulate_levels <- function(count, rows = 6, seed = 1) {
  set.seed(seed)
  d <- data.frame(g = factor(rep(seq_len(count), each = rows)), x = runif(count * rows, 0, 3))
  d$y <- runif(count, 2, 6)[d$g] * exp(-0.6 * d$x) + rnorm(nrow(d), 0, 0.2)
  d$count <- rpois(nrow(d), exp(2 + rnorm(count, 0, 0.3)[d$g] + d$x / 5))
  d
}

test_that("a likelihood in blocks gives the closed form of a line for each level", {
  for (count in c(40, 200)) {
    d <- transform(simulate_levels(count), time = 1.7e9 + 1e3 * x)
    reference <- lm(y ~ 0 + g + g:x, d)
    fit <- fit_ml(y ~ dnorm(a[g] + b[g] * x, s), d)
    own <- seq_len(2 * count)
    scale <- df.residual(reference) / nrow(d)
    expect_equal(coef(fit)[own], coef(reference), ignore_attr = TRUE)
    expect_equal(vcov(fit)[own, own], vcov(reference) * scale, ignore_attr = TRUE)
    expect_equal(c(logLik(fit)), c(logLik(reference)))
    remote <- fit_ml(y ~ dnorm(a[g] + b[g] * time, s), d)
    expect_equal(
      predict(remote, se.fit = TRUE)$se.fit, predict(reference, se.fit = TRUE)$se.fit * sqrt(scale),
      ignore_attr = TRUE, tolerance = 1e-6
    )
  }
})

test_that("a family with a large factor, beside a small one, gives what glm() gives", {
  d <- transform(simulate_levels(320), h = gl(6, 1, 1920))
  d$count[d$g == 5] <- 0
  reference <- glm(count ~ x + h + g, poisson, d, subset = g != 5, control = list(epsilon = 1e-12))
  fit <- fit_ml(count ~ x + h + g, d, poisson(), subset = g != 5)
  expect_equal(vcov(fit), vcov(reference), tolerance = 1e-6)
  expect_equal(coef(summary(fit)), coef(summary(reference)), tolerance = 1e-6)
  expect_equal(hatvalues(fit), hatvalues(reference), tolerance = 1e-6)
  expect_warning(whole <- update(fit, subset = NULL), class = "thetahat_separation")
  expect_equal(coef(whole)[["g5"]], -Inf)
  expect_equal(coef(summary(whole))["x", ], coef(summary(reference))["x", ], tolerance = 1e-6)
  d$twice <- 2 * (d$g == 7)
  expect_warning(aliased <- update(fit, ~ . + twice, data = d), class = "thetahat_collinear")
  expect_equal(vcov(aliased, complete = FALSE), vcov(fit), tolerance = 1e-6)
})

test_that("a covariance in blocks answers as nls() does", {
  d <- simulate_levels(310)
  fit <- fit_nls(y ~ a[g] * exp(-k * x), d)
  reference <- nls(
    y ~ a[g] * exp(-k * x), d, list(a = unname(coef(fit)[1:310]), k = coef(fit)[["k"]])
  )
  covariance <- unname(vcov(reference))
  expect_equal(unname(vcov(fit)), covariance, tolerance = 1e-5)
  gradient <- reference$m$gradient()
  variances <- rowSums((gradient %*% covariance) * gradient)
  expect_equal(unname(predict(fit, se.fit = TRUE)$se.fit), sqrt(variances), tolerance = 1e-5)
  expect_equal(unname(hatvalues(fit)), variances / sigma(fit)^2, tolerance = 1e-5)
  contrast <- c(1, -1, numeric(308), 2)
  expect_equal(
    derive(fit, ~ `a[1]` - `a[2]` + 2 * k)$std.error, sqrt(c(contrast %*% covariance %*% contrast)),
    tolerance = 1e-5
  )
  bread <- covariance / sigma(fit)^2
  expect_equal(
    unname(vcov(fit, type = "HC0")), bread %*% crossprod(gradient * residuals(fit)) %*% bread,
    tolerance = 1e-5
  )

  likelihood <- fit_ml(y ~ dnorm(a[g] * exp(-k * x), s), d)
  expect_equal(coef(likelihood)[1:311], coef(fit))
  limit <- confint(likelihood, "k")[[2]]
  held <- update(fit, fixed = c(k = limit))
  expect_equal(nrow(d) * log(deviance(held) / deviance(fit)), qchisq(0.95, 1), tolerance = 1e-4)
})

test_that("an index may have more than 10,000 levels, and only dense answers are refused", {
  d <- simulate_levels(12000, 4)
  likelihood <- fit_ml(y ~ dnorm(a[g] * exp(-k * x), s), d)
  curve <- fit_nls(y ~ a[g] * exp(-k * x), d)
  # For a given k, each amplitude has a closed form.
  shape <- exp(-coef(curve)[["k"]] * d$x)
  expect_equal(unname(coef(curve)[1:12000]), c(rowsum(shape * d$y, d$g) / rowsum(shape^2, d$g)))
  expect_equal(coef(likelihood)[1:12001], coef(curve))
  expect_lt(length(serialize(likelihood, NULL)), 2e7)
  expect_true(all(is.finite(coef(summary(likelihood)))))
  expect_error(vcov(curve), class = "thetahat_too_large")
  expect_error(update(curve, cov = ar1()), class = "thetahat_too_many_columns")
  expect_error(update(curve, data = chunks(d)), class = "thetahat_too_many_columns")
  expect_error(update(likelihood, data = chunks(d)), class = "thetahat_too_many_columns")
  expect_error(
    fit_bayes(y ~ dnorm(a[g] * exp(-k * x), s), d, list(k ~ dexp(1))),
    class = "thetahat_too_many_columns"
  )
})

test_that("checks in blocks equal those of a dense fit, and reach any number of levels", {
  d <- simulate_levels(310)
  own <- c("check", "statistic", "df", "p.value")
  expected <- check_fit(fit_ls(y ~ 0 + g + x, d))
  found <- check_fit(fit_nls(y ~ a[g] + b * x, d))
  shared <- setdiff(expected$check, c("curvature", "collinearity"))
  get_rows <- function(table) as.data.frame(table)[match(shared, table$check), own]
  expect_equal(get_rows(found), get_rows(expected), ignore_attr = TRUE, tolerance = 1e-6)
  # Quantile residuals of a normal density are those of least squares, scaled.
  density <- check_fit(fit_ml(y ~ dnorm(a[g] + b * x, s), d))
  shared <- c("spread", "serial_correlation")
  expect_equal(get_rows(density), get_rows(expected), ignore_attr = TRUE, tolerance = 1e-6)

  many <- simulate_levels(12000, 4)
  expect_true(check_fit(fit_nls(y ~ a[g] + b * x, many))$alarm[1])
  expect_gt(nrow(check_fit(fit_ml(y ~ dnorm(a[g] * exp(-k * x), s), many))), 3)
})

test_that("a posterior mode in blocks is the closed form of a normal model", {
  d <- simulate_levels(320, 4)
  fit <- fit_bayes(
    y ~ dnorm(a[g] + b * x + c * x^2, 0.5), d, list(a ~ dnorm(4, 2), b ~ dnorm(0, 1)),
    fixed = c(c = 0), method = "map"
  )
  expect_s3_class(fit$covariance, "thetahat_block_covariance")
  x <- model.matrix(~ 0 + factor(g) + x, d)
  means <- c(rep(4, 320), 0)
  sds <- c(rep(2, 320), 1)
  covariance <- unname(solve(crossprod(x) / 0.25 + diag(1 / sds^2)))
  mode <- drop(covariance %*% (crossprod(x, d$y) / 0.25 + means / sds^2))
  expect_equal(unname(coef(fit)), c(mode, 0))
  expect_equal(unname(vcov(fit))[1:321, 1:321], covariance)
  expect_equal(tcrossprod(t(apply_root(fit$posterior$root, diag(321)))), covariance)
  evidence <- sum(dnorm(d$y, x %*% mode, 0.5, TRUE), dnorm(mode, means, sds, TRUE)) +
    c(determinant(2 * pi * covariance)$modulus) / 2
  expect_equal(fit$posterior$log_evidence, evidence)
})

test_that("the curvature at a mode includes a prior that uses an earlier parameter", {
  fit <- fit_bayes(
    dist ~ dnorm(a + b * speed + c * speed^2, 15), cars,
    list(a ~ dnorm(0, 10), b ~ dnorm(0, 2), c ~ dnorm(b / 10, 0.02)), method = "map"
  )
  x <- rbind(outer(cars$speed, 0:2, `^`) / 15, diag(c(0.1, 0.5, 0))[1:2, ], c(0, -0.1, 1) / 0.02)
  expect_equal(unname(vcov(fit)), solve(crossprod(x)))
})
