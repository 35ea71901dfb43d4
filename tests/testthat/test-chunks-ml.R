local_no_pooling()

likelihood_table <- function(n) {
  d <- sorted_table(n)
  d$stamp <- .POSIXct(1.7e9 + 60 * d$x, "UTC")
  d$count <- rpois(n, exp(1 - 0.2 * d$x))
  d$answer <- ifelse(runif(n) < plogis(d$x - 5), "yes", "no")
  d$life <- rweibull(n, 2, exp(d$x / 9))
  d$failed <- as.integer(runif(n) < 0.8)
  d
}

test_that("a logistic fit in chunks is the fit in memory, from a sample that is part of them", {
  d <- likelihood_table(48000)
  d$answer[1:12000] <- "no"
  d$rare <- replace(numeric(48000), 30001:30009, 1)
  formula <- answer ~ stamp + g + factor(k) + rare
  fit <- fit_ml(formula, chunks(cut_up(d, 4)), binomial())
  whole <- fit_ml(formula, d, binomial())
  expect_same_fit(fit, whole)
  expect_equal(deviance(fit), deviance(whole))
  expect_equal(
    predict(fit, d[c(1, 4e4), ], se.fit = TRUE), predict(whole, d[c(1, 4e4), ], se.fit = TRUE)
  )
  expect_output(print(summary(fit)), "48,000 observations")
  expect_error(residuals(fit), class = "thetahat_rows_not_kept")
  expect_error(optima(fit), class = "thetahat_rows_not_kept")
})

test_that("families, densities, censoring and truncation work on chunks", {
  skip_if_not_installed("survival")
  d <- likelihood_table(600)
  source <- chunks(c(cut_up(d, 3), list(d[0, ])))
  both <- function(formula, ...) {
    fit <- fit_ml(formula, source, ...)
    whole <- fit_ml(formula, d, ...)
    expect_same_fit(fit, whole)
    expect_equal(deviance(fit), deviance(whole))
    expect_identical(capture.output(print(fit)), capture.output(print(whole)))
    list(fit, whole)
  }
  both(y ~ x * g, gaussian(), weights = ~w, subset = k > 9)
  both(cbind(count, failed) ~ x + I(2 * x), binomial(), counts = ~k) |> suppressWarnings()
  both(survival::Surv(life, failed) ~ dweibull(shape, scale), submodels = log(scale) ~ x + g)
  both(life ~ dgamma(shape[k], rate), truncate = list(upper = 20))
  fits <- both(count ~ x + g + offset(log(w)), poisson())
  expect_equal(anova(fits[[1]], type = 2), anova(fits[[2]], type = 2), tolerance = 1e-6)
  expect_equal(logLik(fits[[1]], at = c(x = 0)), logLik(fits[[2]], at = c(x = 0)))
  expect_equal(confint(fits[[1]]), confint(fits[[2]], method = "wald"))
})

test_that("an edge of the support, and separation, are found across chunks", {
  d <- read_case(11)
  fit <- fit_ml(~ dexp(x - loc, rate, log = TRUE), chunks(cut_up(d, 3)))
  expect_digits(coef(fit)[c("loc", "rate")], c(12.075, 0.38325924), 7.4)
  d <- read_case(9)
  fit <- suppressWarnings(fit_ml(y ~ group, chunks(cut_up(d, 4)), binomial()))
  expect_digits(coef(fit)[1:2], c(-0.25131443, 0.76214005), 7)
  expect_identical(coef(fit)[["groupc"]], -Inf)
})

test_that("a likelihood that needs all its rows at once is refused", {
  source <- chunks(cut_up(likelihood_table(60), 2))
  expect_error(
    fit_ml(failed ~ x, source, binomial(), penalty = "firth"), class = "thetahat_needs_rows"
  )
  expect_error(fit_ml(life ~ dlaplace(centre, spread), source), class = "thetahat_needs_rows")
  expect_error(fit_ml(count ~ scale(x), source, poisson()), class = "thetahat_whole_data_term")
  expect_error(fit_ml(life / mean(life) ~ dexp(rate), source), class = "thetahat_whole_data_term")
})
