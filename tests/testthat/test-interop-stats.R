like_lm_pairs <- local({
  d <- transform(airquality, Month = factor(Month), hot = Temp > 80, twice = 2 * Wind)
  pair <- function(formula, ...) {
    list(
      suppressWarnings(do.call(fit_ls, list(formula, d, ...))), do.call(lm, list(formula, d, ...))
    )
  }
  list(
    plain = pair(Ozone ~ poly(Wind, 2) + Month * Temp, na.action = na.exclude),
    weighted = pair(Temp ~ Wind + Month + Day + offset(Day / 9), weights = d$Day),
    no_intercept = pair(Temp ~ 0 + Month + Wind),
    aliased = pair(Temp ~ Wind + twice + Month),
    logistic = list(
      fit_ml(hot ~ Wind + Month + Day, d, binomial()),
      do.call(glm, list(hot ~ Wind + Month + Day, binomial(), d, epsilon = 1e-15))
    )
  )
})

expect_like_lm <- function(ask, names) {
  for (name in names) {
    answers <- lapply(like_lm_pairs[[name]], ask)
    expect_equal(answers[[1]], answers[[2]], tolerance = 1e-6, label = name, ignore_attr = TRUE)
  }
}
every_pair <- names(like_lm_pairs)

test_that("terms are predicted with the errors and intervals of lm and glm", {
  expect_like_lm(function(fit) predict(fit, type = "terms", se.fit = TRUE)[1:2], every_pair)
  expect_like_lm(function(fit) attr(predict(fit, type = "terms"), "constant"), every_pair[-1])
  new <- data.frame(Wind = c(5, NA, 12), Month = c("5", "6", "8"), Temp = 70)
  for (interval in c("confidence", "prediction")) {
    expect_like_lm(function(fit) {
      predict(fit, new, type = "terms", interval = interval, terms = "Month")[1:4] |>
        lapply(`[`, -2)
    }, c("plain", "no_intercept"))
  }
  line <- like_lm_pairs$plain[[1]]
  expect_error(predict(line, type = "terms", terms = "Day"), class = "thetahat_bad_argument")
  curve <- fit_nls(dist ~ a * speed^b, cars)
  expect_error(predict(curve, type = "terms"), class = "thetahat_bad_argument")
})

test_that("the errors of terms keep their digits far from the origin", {
  errors <- function(d) predict(fit_ls(dist ~ speed, d), type = "terms", se.fit = TRUE)$se.fit
  expect_equal(errors(transform(cars, speed = speed + 1e9)), errors(cars), tolerance = 1e-6)
})

test_that("termplot() draws a fit that was made inside a function", {
  expect_like_lm(function(fit) residuals(fit, "partial"), every_pair)
  expect_like_lm(function(fit) termplot(fit, se = TRUE, plot = FALSE), c("weighted", "logistic"))
  withr::local_pdf(NULL)
  inside <- function(own) fit_ls(Ozone ~ log(Wind) + factor(Month), own)
  expect_silent(termplot(inside(airquality), se = TRUE, partial.resid = TRUE, ask = FALSE))
})

test_that("the lesser generics of stats give lm's answers", {
  for (ask in c(dummy.coef, variable.names, case.names, na.action)) {
    expect_like_lm(ask, every_pair[-1])
  }
  expect_like_lm(function(fit) family(fit)[c("family", "link")], every_pair)
  expect_like_lm(labels, every_pair[-5])
  expect_like_lm(effects, every_pair[-5])
  expect_like_lm(function(fit) weights(fit, "working"), "logistic")
  expect_error(effects(like_lm_pairs$logistic[[1]]), class = "thetahat_not_supported")
  skip_if_not_installed("MASS")
  expect_like_lm(function(fit) unclass(alias(fit)$Complete), "aliased")
})

test_that("step() and stepAIC() take the steps that they take for lm and glm", {
  chosen <- c("weighted", "logistic")
  expect_like_lm(function(fit) step(fit, trace = 0, k = 5)$anova$AIC, chosen)
  expect_like_lm(function(fit) step(fit, trace = 0, scale = 900)$anova[[6]], "weighted")
  expect_error(
    step(fit_ls(mpg ~ wt + hp, mtcars, robust = "huber")), class = "thetahat_not_supported"
  )
  skip_if_not_installed("MASS")
  expect_like_lm(function(fit) coef(MASS::stepAIC(fit, ~ . + Wind:Day, trace = 0)), chosen)
})

test_that("a question for one fit is refused for a set of them", {
  sets <- list(fit_ls(mpg ~ wt, mtcars, by = ~am), fit_ls(cbind(mpg, hp) ~ wt, mtcars))
  for (fits in sets) {
    for (ask in c(step, kappa, hatvalues, rstandard, rstudent, cooks.distance, dfbeta, dfbetas)) {
      expect_error(ask(fits), class = "thetahat_several_fits")
    }
  }
})
