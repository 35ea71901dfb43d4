test_that("every class gives one-sided prediction limits", {
  new <- data.frame(speed = c(10, NA, 20))
  line <- lm(dist ~ speed, cars)
  means <- predict(line, new, se.fit = TRUE)
  fits <- list(
    fit_ls(dist ~ speed, cars), fit_nls(dist ~ a + b * speed, cars), fit_bayes(dist ~ speed, cars)
  )
  for (fit in fits) {
    # A flat prior on sigma costs one degree of freedom.
    df <- 48 - inherits(fit, "thetahat_bayes")
    expected <- means$fit + qt(0.95, df) * sqrt((means$se.fit^2 + sigma(line)^2) * 48 / df)
    upper <- predict(fit, new, interval = "prediction", side = "upper")
    expect_equal(upper[, "upr"], expected, tolerance = 1e-8)
    expect_identical(unname(upper[, "lwr"]), c(-Inf, NA, -Inf))
    expect_error(predict(fit, new, level = 0.4, side = "lower"), class = "thetahat_bad_argument")
  }
  expect_error(predict(fits[[1]], type = "terms", side = "lower"), class = "thetahat_bad_argument")

  logged <- predict(
    fit_ls(log(dist) ~ speed, cars), new[1, , drop = FALSE], "prediction",
    scale = "original", estimate = "median", side = "upper"
  )
  expected <- predict(lm(log(dist) ~ speed, cars), new, interval = "prediction", level = 0.9)
  expect_equal(unname(logged[1, -1]), c(0, exp(expected[1, "upr"])))

  by_group <- fit_ls(len ~ dose, ToothGrowth, by = ~supp)
  new <- data.frame(dose = 1, supp = "VC")
  own <- lm(len ~ dose, ToothGrowth, subset = supp == "VC")
  expect_equal(
    unname(predict(by_group, new, interval = "confidence", side = "lower")[1, -1]),
    c(predict(own, new, interval = "confidence", level = 0.9)[1, "lwr"], Inf)
  )

  set.seed(1)
  replicates <- bootstrap_fit(fit_ml(breaks ~ tension, warpbreaks, poisson()), 200)
  new <- data.frame(tension = "M")
  expect_equal(
    unname(predict(replicates, new, side = "upper")[1, -1]),
    c(0, predict(replicates, new, level = 0.9)[1, "upr"])
  )
})

test_that("a posterior predicts several quantiles, as a likelihood does", {
  waits <- data.frame(y = c(1.2, 0.4, 3.1, 2.2, 0.7, 1.9))
  fit <- fit_bayes(y ~ dexp(rate), waits, prior = list(rate ~ dgamma(2, 1)))
  # The rate is gamma(2 + n, 1 + sum(y)), so its reciprocal has the mean (1 + sum(y)) / (n + 1).
  expect_equal(
    unname(predict(fit, type = "quantile", p = c(0.1, 0.5))),
    -log(c(0.9, 0.5)) * (1 + sum(waits$y)) / 7, tolerance = 1e-3
  )
  expect_error(predict(fit, p = 0.5), class = "thetahat_bad_argument")
})

test_that("an indexed parameter without its index gives a row for each level", {
  fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
  found <- derive(fit, c(slope = ~ top / half, ~ top / top[treated]))
  expect_identical(found$term[1:2], c("slope[treated]", "slope[untreated]"))
  theta <- unname(coef(fit)[c("top[treated]", "top[untreated]", "half")])
  expect_equal(found$estimate, c(theta[1:2] / theta[3], 1, theta[2] / theta[1]))
  expect_equal(found[2, -1], derive(fit, ~ top[untreated] / half)[-1], ignore_attr = TRUE)

  likelihood <- fit_ml(breaks ~ dpois(a[wool] * b[tension]), warpbreaks, fixed = c(`a[A]` = 1))
  expect_identical(derive(likelihood, ~b)$term, c("b[L]", "b[M]", "b[H]"))
  expect_error(derive(likelihood, ~ a * b), class = "thetahat_different_levels")

  by_group <- fit_nls(uptake ~ top[Treatment] * conc / (half + conc), CO2, by = ~Type)
  expect_equal(
    derive(by_group, ~ top / half)$estimate,
    unlist(lapply(by_group, function(one) derive(one, ~ top / half)$estimate), use.names = FALSE),
    tolerance = 1e-6
  )
})

test_that("anova() tests a pooled fit against a fit for each group", {
  expect_same_table <- function(found, expected, tolerance = 1e-8) {
    expect_equal(as.matrix(found), as.matrix(expected), tolerance = tolerance, ignore_attr = TRUE)
  }
  line <- fit_ls(mpg ~ wt, mtcars, weights = ~hp)
  references <- list(
    lm(mpg ~ wt, mtcars, weights = hp), lm(mpg ~ wt * factor(cyl), mtcars, weights = hp)
  )
  expect_same_table(anova(line, update(line, by = ~cyl)), do.call(anova, references))
  expect_same_table(anova(update(line, by = ~cyl), line), do.call(anova, rev(references)))

  curve <- fit_nls(rate ~ top * conc / (half + conc), Puromycin)
  expected <- anova(
    nls(rate ~ top * conc / (half + conc), Puromycin, list(top = 200, half = 0.1)),
    nls(
      rate ~ top[state] * conc / (half[state] + conc), Puromycin,
      list(top = c(200, 160), half = c(0.1, 0.1))
    )
  )
  expect_same_table(anova(curve, update(curve, by = ~state)), expected, 1e-6)

  counts <- fit_ml(breaks ~ tension, warpbreaks, poisson())
  expect_same_table(
    anova(counts, update(counts, by = ~wool)),
    anova(
      glm(breaks ~ tension, poisson, warpbreaks), glm(breaks ~ tension * wool, poisson, warpbreaks),
      test = "Chisq"
    )
  )

  # Each group has its own shape, which is a third parameter.
  skewed <- fit_ml(mpg ~ wt, mtcars, Gamma("log"))
  each <- update(skewed, by = ~am)
  table <- anova(skewed, each)
  statistic <- 2 * (sum(sapply(each, logLik)) - c(logLik(skewed)))
  expect_equal(table$`Pr(>Chi)`[2], pchisq(statistic, 3, lower.tail = FALSE))
})

test_that("a pooled fit must be a special case of the groups' fits, on the same data", {
  line <- fit_ls(mpg ~ wt, mtcars)
  compare <- function(...) anova(line, fit_ls(..., by = ~am))
  expect_error(compare(mpg ~ hp + disp, mtcars), class = "thetahat_not_nested")
  expect_error(compare(qsec ~ wt, mtcars), class = "thetahat_not_comparable")
  expect_error(compare(mpg ~ wt, mtcars, weights = ~hp), class = "thetahat_not_comparable")
  expect_error(compare(mpg ~ wt, mtcars, robust = "huber"), class = "thetahat_not_comparable")
  expect_error(compare(mpg ~ wt, mtcars[-1, ]), class = "thetahat_different_rows")
  spline <- fit_ls(mpg ~ splines::ns(wt, 2), mtcars)
  expect_error(anova(spline, update(spline, by = ~am)), class = "thetahat_not_nested")
  expect_error(anova(update(line, by = ~am)), class = "thetahat_several_fits")
})

test_that("a logarithmic axis shows controls at zero, and refuses negative values", {
  withr::local_pdf(NULL)
  assay <- data.frame(dose = rep(c(0, 2^(-2:4)), 2))
  assay$y <- 100 / (1 + assay$dose / 2) + 3 * sin(1:16)
  expect_silent(plot(fit_nls(y ~ top / (1 + dose / ic50), assay), log = "x"))
  expect_true(par("xlog"))
  expect_lt(10^par("usr")[1], 0.15)
  assay$dose[1] <- -1
  expect_error(plot(fit_ls(y ~ dose, assay), log = "x"), class = "thetahat_bad_argument")
})

test_that("weights that use the response are evaluated at the prediction", {
  fit <- fit_ls(optden ~ carb, Formaldehyde, weights = ~ 1 / optden^2)
  line <- lm(optden ~ carb, Formaldehyde, weights = 1 / optden^2)
  predict_limits <- function(carb) {
    new <- data.frame(carb = carb)
    predict(line, new, interval = "prediction", weights = 1 / predict(line, new)^2)
  }
  expect_equal(predict(fit, data.frame(carb = 0.4), "prediction"), predict_limits(0.4))
  found <- invert(fit, 0.5)
  expect_equal(predict_limits(found$lower)[, "upr"], 0.5)
  expect_equal(predict_limits(found$upper)[, "lwr"], 0.5)
})

test_that("one-sided limits of several responses do not take the range of the first", {
  d <- data.frame(count = c(3, 1, 4, 1, 5), shift = c(-2.1, -0.7, -1.8, -2.8, -1.1))
  fit <- fit_ml(list(count ~ dpois(rate), shift ~ dnorm(centre, spread)), d)
  limits <- predict(fit, interval = "confidence", side = "upper")
  expect_true(all(limits[, "lwr"] < limits[, "fit"]))
})

test_that("derive() takes the sigma of least squares, with its own error", {
  line <- lm(optden ~ carb, Formaldehyde)
  limit <- 3.3 * sigma(line) / coef(line)[[2]]
  error <- limit * sqrt(1 / (2 * 4) + vcov(line)[2, 2] / coef(line)[[2]]^2)
  for (
    fit in list(fit_ls(optden ~ carb, Formaldehyde), fit_nls(optden ~ a + b * carb, Formaldehyde))
  ) {
    found <- derive(fit, reformulate(paste("3.3 * sigma /", names(coef(fit))[2])))
    expect_equal(c(found$estimate, found$std.error), c(limit, error))
  }
  groups <- fit_ls(len ~ dose, ToothGrowth, by = ~supp)
  expect_equal(derive(groups, ~sigma)$estimate, unname(sigma(groups)))
})

test_that("drop1() tests the terms of submodels", {
  counts <- fit_ml(breaks ~ dpois(mu), warpbreaks, submodels = log(mu) ~ wool + tension)
  expected <- drop1(glm(breaks ~ wool + tension, poisson, warpbreaks), test = "Chisq")
  expect_equal(drop1(counts)[-2], expected[-2], ignore_attr = TRUE, tolerance = 1e-6)
  curve <- fit_nls(mpg ~ a + b * wt, mtcars, submodels = a ~ factor(cyl) * hp + qsec)
  expected <- drop1(lm(mpg ~ wt + factor(cyl) * hp + qsec, mtcars), test = "F")[-2, ]
  expect_equal(drop1(curve), expected, ignore_attr = TRUE, tolerance = 1e-6)
})

test_that("a density with two close timestamps has the errors of least squares", {
  set.seed(1)
  d <- data.frame(start = 1.7e9 + runif(200, 0, 3e7))
  d$end <- d$start + runif(200, 0, 10)
  d$y <- 2 + (d$end - d$start) / 10 + rnorm(200, 0, 0.1)
  reference <- lm(y ~ I(start - 1.7e9) + I(end - start), d)
  for (formula in c(y ~ dnorm(a + b * start + c * end, s), y ~ dnorm(a - b * start + c * end, s))) {
    fit <- expect_silent(fit_ml(formula, d))
    expect_equal(coef(fit)[["c"]], coef(reference)[[3]], tolerance = 1e-6)
    expect_equal(vcov(fit)["c", "c"], vcov(reference)[3, 3] * 197 / 200, tolerance = 1e-6)
    expect_equal(fitted(fit), fitted(reference), tolerance = 1e-6)
  }
  half_width <- sqrt(vcov(fit)["c", "c"] * 200 * expm1(qchisq(0.95, 1) / 200))
  expect_equal(c(confint(fit, "c")), coef(fit)[["c"]] + c(-1, 1) * half_width, tolerance = 1e-5)
})
