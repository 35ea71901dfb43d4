test_that("right-censored regressions agree with survreg", {
  skip_if_not_installed("survival")
  d <- survival::lung
  d$y <- survival::Surv(d$time, d$status)
  for (kind in c("weibull", "loglogistic", "lognormal", "exponential", "gaussian", "logistic")) {
    truth <- exact_survreg(y ~ age + ph.ecog, d, kind)
    formula <- switch(
      kind,
      weibull = y ~ dweibull(1 / s, exp(eta)),
      loglogistic = y ~ dllogis(1 / s, exp(eta)),
      lognormal = y ~ dlnorm(eta, s),
      exponential = y ~ dexp(exp(-eta)),
      gaussian = y ~ dnorm(eta, s),
      logistic = y ~ dlogis(eta, s)
    )
    fit <- fit_ml(formula, d, submodels = eta ~ age + ph.ecog)
    own <- startsWith(names(coef(fit)), "eta.")
    expect_digits(c(coef(fit)[own], errors_of(fit)[own]), c(coef(truth), errors_of(truth)[1:3]), 7)
    expect_digits(c(coef(fit)[!own], 1)[1], truth$scale, 7)
    expect_digits(AIC(fit), AIC(truth), 10)
  }
})

test_that("an Arrhenius-Weibull fit gives the published life", {
  skip_if_not_installed("survival")
  skip_if_not_installed("MASS")
  fit <- fit_ml(
    survival::Surv(time, cens) ~ dweibull(shape, scale), MASS::motors,
    submodels = list(log(scale) ~ I(1 / (temp + 273.15)))
  )
  expect_digits(coef(fit)[["shape"]], 3.072723, 6.5)
  cool <- data.frame(temp = 130)
  life <- suppressWarnings(predict(fit, cool, type = "quantile", p = 0.1, se.fit = TRUE))
  expect_equal(round(life$fit[[1]]), 22797)
  truth <- exact_survreg(
    survival::Surv(time, cens) ~ I(1 / (temp + 273.15)), MASS::motors, "weibull"
  )
  expect_digits(
    life$se.fit, predict(truth, cool, type = "quantile", p = 0.1, se.fit = TRUE)$se.fit, 7
  )
})

test_that("left and interval censoring agree with survreg", {
  skip_if_not_installed("survival")
  left <- survival::Surv(durable, durable > 0, type = "left") ~ age + quant
  truth <- exact_survreg(left, survival::tobin, "gaussian")
  fit <- fit_ml(left, survival::tobin, gaussian())
  expect_digits(
    c(coef(fit), errors_of(fit)[1:3]), c(coef(truth), truth$scale, errors_of(truth)[1:3]), 7
  )
  set.seed(6)
  time <- rweibull(90, 2, 5)
  d <- data.frame(
    from = ifelse(time < 2, NA, floor(time)), to = ifelse(time > 7, NA, ceiling(time))
  )
  d[1:10, ] <- time[1:10]
  d$y <- survival::Surv(d$from, d$to, type = "interval2")
  truth <- exact_survreg(y ~ 1, d, "weibull")
  fit <- fit_ml(y ~ dweibull(), d)
  expect_digits(c(coef(fit), logLik(fit)), c(1 / truth$scale, exp(coef(truth)), logLik(truth)), 7)
  ends <- cbind(ifelse(is.na(d$from), 0, d$from), ifelse(is.na(d$to), Inf, d$to))[-(1:10), ]
  expect_maximum(fit_ml(y ~ dgamma(), d), function(a) {
    sum(
      dgamma(time[1:10], a[1], a[2], log = TRUE),
      log(pgamma(ends[, 2], a[1], a[2]) - pgamma(ends[, 1], a[1], a[2]))
    )
  })
})

test_that("truncation, constant or by row, divides by the chance of being seen", {
  set.seed(7)
  d <- data.frame(y = rnorm(400, 5, 2), k = rpois(400, 1.5))
  inside <- d[d$y > 3 & d$y < 9, ]
  fit <- fit_ml(y ~ dnorm(), inside, truncate = list(lower = 3, upper = 9))
  expect_maximum(fit, function(a) {
    sum(dnorm(inside$y, a[1], a[2], TRUE) - log(diff(pnorm(c(3, 9), a[1], a[2]))))
  })
  draws <- unlist(simulate(fit, 20, seed = 1))
  expect_true(all(draws > 3 & draws < 9))
  expect_lt(abs(mean(draws) - mean(inside$y)), 4 * sd(draws) / sqrt(length(draws)))
  positive <- d[d$k > 0, ]
  found <- coef(fit_ml(k ~ dpois(mu), positive, truncate = list(lower = 1)))
  expect_digits(found / -expm1(-found), mean(positive$k), 9)
  expect_error(
    fit_ml(k ~ dpois(mu), positive, truncate = list(lower = 0)), class = "thetahat_bad_argument"
  )
  expect_error(
    fit_ml(y ~ dnorm(), d, truncate = list(lower = 3)), class = "thetahat_outside_support"
  )
  expect_error(fit_ml(y ~ dnorm(), d, truncate = list(3)), class = "thetahat_bad_argument")

  skip_if_not_installed("survival")
  d <- data.frame(entry = runif(60), seen = rbinom(60, 1, 0.7))
  d$exit <- d$entry + rexp(60)
  truth <- sum(d$seen) / sum(d$exit - d$entry)
  expect_digits(coef(fit_ml(survival::Surv(entry, exit, seen) ~ dexp(), d)), truth, 9)
  expect_digits(
    coef(fit_ml(survival::Surv(exit, seen) ~ dexp(), d, truncate = list(lower = ~entry))), truth, 9
  )
  expect_digits(
    coef(fit_ml(survival::Surv(exit, seen) ~ dexp(), d, truncate = list(lower = entry))), truth, 9
  )
  expect_maximum(
    fit_ml(survival::Surv(exit, seen) ~ dexp(), d, truncate = list(upper = 9)),
    function(a) {
      sum(
        ifelse(d$seen == 1, dexp(d$exit, a, TRUE), log(pexp(9, a) - pexp(d$exit, a))) -
          pexp(9, a, log.p = TRUE)
      )
    }
  )
})

test_that("a value censored far in the tail keeps its precision", {
  skip_if_not_installed("survival")
  d <- data.frame(y = c(0, 60), seen = 1:0)
  fit <- fit_ml(survival::Surv(y, seen) ~ dnorm(mu, 1), d)
  expect_digits(logLik(fit, at = c(mu = 0)), dnorm(0, log = TRUE) + pnorm(-60, log.p = TRUE), 13)
})
