logistic_fit <- fit_ml(am ~ wt + hp, mtcars, binomial())
logistic_truth <- exact_glm(am ~ wt + hp, binomial(), mtcars)

test_that("profile limits are where the deviance has risen by chi-square", {
  fit <- fit_ml(case ~ age + induced, infert, binomial())
  for (limit in confint(fit, "induced", level = 0.9)) {
    held <- exact_glm(case ~ age + offset(limit * induced), binomial(), infert)
    expect_digits(deviance(held) - deviance(fit), qchisq(0.9, 1), 6)
  }
  expect_digits(confint(logistic_fit, method = "wald"), confint.default(logistic_truth), 7)
  fit <- fit_ml(dist ~ dexp(rate), cars)
  for (limit in confint(fit)) {
    expect_digits(2 * (logLik(fit) - logLik(fit, at = c(rate = limit))), qchisq(0.95, 1), 6)
  }
  expect_digits(
    unlist(derive(fit, ~ 1 / rate, method = "profile")[c("upper", "lower")]), 1 / confint(fit), 5
  )
  expect_s3_class(profile(logistic_fit), "thetahat_profile")
})

test_that("likelihood-ratio tests agree with glm's", {
  expect_digits(
    as.matrix(anova(logistic_fit))[-1, ], as.matrix(anova(logistic_truth, test = "Chisq"))[-1, ], 7
  )
  dropped <- drop1(logistic_truth, test = "Chisq")
  expect_digits(anova(logistic_fit, type = 2)$Deviance, dropped$LRT[-1], 7)
  expect_digits(
    anova(update(logistic_fit, . ~ . - hp), logistic_fit)[2, "Pr(>Chi)"], dropped["hp", "Pr(>Chi)"],
    7
  )
  expect_digits(
    test_coef(logistic_fit, ~ hp == 0, method = "lr")$statistic, dropped["hp", "LRT"], 7
  )
  expect_digits(
    test_coef(logistic_fit, ~ hp == 0)$p.value, coef(summary(logistic_truth))["hp", 4], 7
  )
  simple <- fit_ml(dist ~ dexp(), cars)
  general <- fit_ml(dist ~ dweibull(), cars)
  expect_digits(
    anova(simple, general)$Deviance[2], test_coef(general, ~ shape == 1, method = "lr")$statistic, 8
  )
})

test_that("a family's predictions and limits are glm's, through the link", {
  new <- data.frame(wt = c(2.5, 3, NA), hp = 120)
  link <- predict(logistic_truth, new, se.fit = TRUE)
  expect_equal(predict(logistic_fit, new, "link", se.fit = TRUE)[1:2], link[1:2], tolerance = 1e-7)
  limits <- plogis(link$fit + outer(link$se.fit, qnorm(c(0.5, 0.025, 0.975))))
  expect_equal(
    unname(predict(logistic_fit, new, interval = "confidence")), unname(limits), tolerance = 1e-7
  )
  lower <- predict(logistic_fit, new[1:2, ], interval = "confidence", level = 0.975, side = "lower")
  expect_digits(lower[, 2:3], c(limits[1:2, 2], 1, 1), 7)
})

test_that("every function of the distribution can be predicted, with delta-method errors", {
  fit <- fit_ml(dist ~ dgamma(shape, scale = s), cars, submodels = log(s) ~ speed)
  new <- data.frame(speed = c(10, 20))
  shape <- coef(fit)[["shape"]]
  scale <- exp(coef(fit)[[2]] + coef(fit)[[3]] * new$speed)
  expect_digits(predict(fit, new), shape * scale, 10)
  expect_digits(c(predict(fit, new, "scale"), predict(fit, new, "s")), c(scale, scale), 10)
  expect_digits(
    predict(fit, new, "quantile", p = c(0.1, 0.8)), qgamma(c(0.1, 0.8), shape, 1 / scale), 10
  )
  expect_digits(
    predict(fit, new[1, , drop = FALSE], "quantile", p = 1:3 / 4),
    qgamma(1:3 / 4, shape, 1 / scale[1]), 10
  )
  survival <- pgamma(30, shape, 1 / scale, lower.tail = FALSE)
  expect_digits(predict(fit, new, "survival", at = 30), survival, 10)
  expect_digits(predict(fit, new, "hazard", at = 30), dgamma(30, shape, 1 / scale) / survival, 10)
  expect_digits(sum(log(predict(fit, type = "density"))), logLik(fit), 11)
  derived <- derive(fit, ~ pgamma(30, shape, scale = s, lower.tail = FALSE), new)
  expect_digits(predict(fit, new, "survival", at = 30, se.fit = TRUE)$se.fit, derived$std.error, 9)
  limits <- predict(fit, new, "survival", at = 30, interval = "confidence")
  expect_true(all(
    0 < limits[, 2] & limits[, 2] < survival & survival < limits[, 3] & limits[, 3] < 1
  ))
  expect_equal(
    unname(predict(fit, new, "cdf", at = 30, interval = "confidence")),
    1 - unname(limits[, c(1, 3, 2)])
  )
  expect_error(predict(fit, new, "quantile"), class = "thetahat_bad_argument")
  expect_error(predict(fit, new, "survival"), class = "thetahat_bad_argument")
  expect_error(predict(fit, new, "quantile", p = 1:3 / 4), class = "thetahat_wrong_length")
  expect_error(predict(fit, new, "median"), class = "thetahat_bad_argument")
})

test_that("prediction intervals cover new observations", {
  set.seed(9)
  covered <- replicate(150, {
    d <- data.frame(y = rweibull(30, 2, 5))
    limits <- predict(
      fit_ml(y ~ dweibull(), d), d[1, , drop = FALSE], interval = "prediction", level = 0.9
    )
    diff(pweibull(limits[2:3], 2, 5))
  })
  expect_lt(abs(mean(covered) - 0.9), 0.02)
  fit <- fit_ml(dist ~ dpois(), cars)
  expect_equal(
    predict(fit, cars[1, ], interval = "prediction")[2:3], qpois(c(0.025, 0.975), coef(fit))
  )
})

test_that("quantile residuals are standard normal when the model is right", {
  set.seed(10)
  d <- data.frame(x = runif(3000))
  d$k <- rpois(3000, exp(d$x))
  d$time <- rweibull(3000, 2, exp(d$x))
  fit <- fit_ml(time ~ dweibull(shape, scale), d, submodels = log(scale) ~ x)
  expect_digits(
    residuals(fit, "quantile"), qnorm(pweibull(d$time, coef(fit)[1], predict(fit, type = "scale"))),
    9
  )
  is_normal <- function(fit) expect_gt(ks.test(residuals(fit, "quantile"), pnorm)$p.value, 0.01)
  is_normal(fit_ml(k ~ x, d, poisson()))
  is_normal(fit_ml(k ~ x, d, poisson(), subset = k > 0, truncate = list(lower = 1)))
  is_normal(update(
    fit, subset = time > 0.8 & time < 2.5, truncate = list(lower = 0.8, upper = 2.5)
  ))
  skip_if_not_installed("survival")
  is_normal(update(fit, survival::Surv(pmin(time, 1.5), time < 1.5) ~ .))
})

test_that("simulated responses have the form of the data, and the fitted mean", {
  draws <- simulate(logistic_fit, 2000, seed = 1)
  expect_lt(max(abs(rowMeans(draws) - fitted(logistic_fit))), 0.04)
  expect_identical(simulate(logistic_fit, 3, seed = 1)[[2]], draws[[2]])
  fit <- fit_ml(cbind(ncases, ncontrols) ~ agegp, esoph, binomial())
  expect_equal(unname(rowSums(simulate(fit)[[1]])), esoph$ncases + esoph$ncontrols)
  expect_identical(
    levels(simulate(fit_ml(supp ~ len, ToothGrowth, binomial()))[[1]]), c("OJ", "VC")
  )
  written <- fit_ml(~ dexp(dist, rate, log = TRUE), cars)
  expect_error(simulate(written), class = "thetahat_no_distribution")
  expect_error(fitted(written), class = "thetahat_no_distribution")
})

test_that("the other maxima of a likelihood are listed", {
  fit <- fit_ml(x ~ dcauchy(centre, 1), data.frame(x = c(-10, -9.5, 9, 10, 10.2)))
  found <- optima(fit)
  expect_length(found, 2)
  expect_identical(sign(vapply(found, coef, 0)), c(1, -1))
})

test_that("every panel draws", {
  withr::local_pdf(NULL)
  skip_if_not_installed("survival")
  fits <- list(
    fit_ml(dist ~ dweibull(), cars, control = fit_control(trace = TRUE)),
    fit_ml(carb ~ dpois(), mtcars), logistic_fit,
    fit_ml(survival::Surv(futime, fustat) ~ dlnorm(), survival::ovarian),
    fit_ml(
      survival::Surv(futime, fustat) ~ dweibull(k, s), survival::ovarian, submodels = log(s) ~ age
    ),
    fit_ml(~ dexp(dist - loc, rate, log = TRUE), cars), fit_ml(dist ~ dcauchy(b * speed, s), cars)
  )
  for (fit in fits) {
    panels <- intersect(c("fit", "probability", "trace"), names(plot_panels(fit)))
    expect_identical(expect_silent(plot(fit, panels)), fit)
  }
  expect_silent(plot(fits[[1]], "likelihood"))
  expect_silent(plot(fits[[2]], "likelihood"))
  expect_error(plot(fits[[2]], "trace"), class = "thetahat_bad_argument")
})

test_that("the product-limit estimate is survfit's, with delayed entry", {
  skip_if_not_installed("survival")
  d <- survival::heart
  truth <- summary(survival::survfit(survival::Surv(start, stop, event) ~ 1, d))
  expect_equal(unname(product_limit(d$stop, d$event == 1, d$start)$survival), truth$surv)
})

test_that("a term held at zero scores as the model without it does", {
  set.seed(3)
  d <- data.frame(x = rnorm(80), z = replace(runif(80), 5, NA), g = gl(4, 20), w = 1:4)
  d <- transform(d, time = rgamma(80, 4, exp(-x / 3)), count = rpois(80, exp(1 + x / 3)))
  for (family in list(gaussian(), Gamma("log"), poisson())) {
    d$y <- if (family$family == "poisson") d$count else d$time
    fit <- fit_ml(y ~ x * g + z, d, family, weights = ~w)
    table <- drop1(fit, ~ z + x:g + g)
    for (term in rownames(table)[-1]) {
      less <- update(fit, reformulate(paste(". -", term), "."), data = d[-5, ])
      expect_equal(table[term, "Deviance"], deviance(less), tolerance = 1e-9)
      expect_equal(table[term, "AIC"], AIC(less), tolerance = 1e-9)
    }
  }
})

test_that("at each profile limit the deviance has risen by the chi-square quantile", {
  set.seed(4)
  for (n in c(25, 2000)) {
    d <- data.frame(x = rnorm(n), z = rnorm(n))
    d$y <- rbinom(n, 1, plogis(d$x))
    fit <- fit_ml(y ~ x + z, d, binomial())
    for (limit in confint(fit, "x")) {
      held <- exact_glm(y ~ z + offset(limit * x), binomial, cbind(d, limit))
      expect_digits(deviance(held) - deviance(fit), qchisq(0.95, 1), 7)
    }
  }
})

test_that("an aliased column stays out of profiles and tests, but may replace a dropped term", {
  d <- transform(mtcars, double = 2 * wt)
  fit <- suppressWarnings(fit_ml(am ~ wt + double, d, binomial()))
  plain <- fit_ml(am ~ wt, d, binomial())
  expect_digits(confint(fit)[1:2, ], confint(plain), 6)
  tests <- lapply(list(fit, plain), test_coef, ~ wt == -2, method = "lr")
  expect_equal(as.data.frame(tests[[1]]), as.data.frame(tests[[2]]))
  expect_equal(anova(fit, type = 2)$Df, c(0, 0))
})

test_that("a binomial family's prediction limits are proportions of each row's trials", {
  d <- data.frame(x = 1:6, m = c(10, 20, 30, 40, 50, 60), s = c(2, 6, 14, 22, 35, 48))
  new <- data.frame(x = c(2.5, NA, 4), m = c(7, 5, 200), s = 0)
  limits <- function(p, m) cbind(qbinom(0.025, m, p), qbinom(0.975, m, p)) / m
  pairs <- fit_ml(cbind(s, m - s) ~ x, d, binomial())
  for (fit in list(pairs, fit_ml(s / m ~ x, d, binomial(), weights = ~m))) {
    found <- unname(predict(fit, interval = "prediction"))
    expect_equal(found[, 2:3], limits(found[, 1], d$m))
    found <- unname(predict(fit, new, interval = "prediction"))
    expect_equal(found[, 2:3], limits(found[, 1], new$m))
    given <- predict(fit, new["x"], interval = "prediction", weights = new$m)
    expect_equal(unname(given), found)
    expect_error(predict(fit, new["x"], interval = "prediction"), class = "thetahat_missing_noise")
  }
  expect_equal(predict(pairs, new, interval = "prediction", side = "lower")[[1, 3]], 1)
  wider <- predict(fit_bayes(pairs), new, interval = "prediction")
  expect_true(wider[3, 2] < found[3, 2] && wider[3, 3] > found[3, 3] && wider[3, 3] < 1)
})

test_that("a term with a bound or a fixed value can be dropped", {
  fit <- fit_ml(am ~ wt + hp, mtcars, binomial(), lower = list(wt = -3), fixed = list(hp = 0.01))
  alone <- list(
    fit_ml(am ~ hp, mtcars, binomial(), fixed = list(hp = 0.01)),
    fit_ml(am ~ wt, mtcars, binomial(), lower = list(wt = -3))
  )
  expect_equal(drop1(fit)$Deviance[-1], sapply(alone, deviance))
})

test_that("a predictor that also stands in the response can be predicted from", {
  expected <- predict(lm(I(dist - speed) ~ speed, cars), cars[1:3, ])
  family <- fit_ml(I(dist - speed) ~ speed, cars, gaussian())
  expect_equal(predict(family, cars[1:3, "speed", drop = FALSE]), expected)
  dshifted <- function(x, centre, s) dnorm(x, centre, s)
  qshifted <- function(p, centre, s) qnorm(p, centre, s)
  own <- fit_ml(I(dist - speed) ~ dshifted(a + b * speed, s), cars, start = c(a = 0, b = 3, s = 15))
  medians <- predict(own, cars[1:3, "speed", drop = FALSE], "quantile", 0.5)
  expect_equal(medians, expected, tolerance = 1e-5)
})
