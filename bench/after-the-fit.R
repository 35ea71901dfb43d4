# What comes after the fit, beside what an R user would otherwise call. Each side starts from its
# own fit, unless the fit is the work. Name some of the sections as arguments to run only those.

source("bench/harness.R")
set.seed(1)

regression_data <- function(rows, predictors, active = predictors) {
  x <- matrix(rnorm(rows * predictors), rows)
  data.frame(x, y = drop(x[, seq_len(active), drop = FALSE] %*% rep(0.1, active)) + rnorm(rows))
}

sections <- list()

sections$influence <- function() {
  d <- regression_data(1e6, 20)
  ours <- fit_ls(y ~ ., d)
  theirs <- lm(y ~ ., d)
  compare_speed(
    "leverages, 1e6 by 20", function() hatvalues(ours),
    list("stats::hatvalues" = function() hatvalues(theirs)), 10
  )
  compare_speed(
    "Cook's distances, 1e6 by 20", function() cooks.distance(ours),
    list("stats::cooks.distance" = function() cooks.distance(theirs)), 10
  )
  compare_speed(
    "HC3, 1e6 by 20", function() vcov(ours, type = "HC3"),
    list("sandwich::vcovHC" = function() sandwich::vcovHC(theirs)), 10
  )
  id <- sample(1e4, 1e6, TRUE)
  compare_speed(
    "1e4 clusters, 1e6 by 20", function() vcov(ours, cluster = id),
    list("sandwich::vcovCL" = function() sandwich::vcovCL(theirs, id))
  )
}

sections$selection <- function() {
  d <- regression_data(1e5, 30, 20)
  compare_speed(
    "backward selection, 1e5 by 30",
    function() coef(select_terms(fit_ls(y ~ ., d), criterion = "AIC", trace = FALSE)),
    list("stats::step" = function() coef(step(lm(y ~ ., d), trace = 0))), 100
  )
}

sections$small <- function() {
  d <- regression_data(50, 5, 2)
  ours <- fit_ls(y ~ ., d)
  theirs <- lm(y ~ ., d)
  compare_speed(
    "Cook's distances, 50 by 5", function() cooks.distance(ours),
    list("stats::cooks.distance" = function() cooks.distance(theirs))
  )
  compare_speed(
    "HC3, 50 by 5", function() vcov(ours, type = "HC3"),
    list("sandwich::vcovHC" = function() sandwich::vcovHC(theirs))
  )
  compare_speed(
    "drop1, 50 by 5", function() drop1(ours)$RSS,
    list("stats::drop1" = function() drop1(theirs, test = "F")$RSS)
  )
  compare_speed(
    "backward selection, 50 by 5",
    function() coef(select_terms(ours, criterion = "AIC", trace = FALSE)),
    list("stats::step" = function() coef(step(theirs, trace = 0)))
  )
  compare_speed(
    "Huber, 50 by 5", function() coef(fit_ls(y ~ ., d, robust = "huber")),
    list("MASS::rlm" = function() coef(MASS::rlm(y ~ ., d))), tolerance = 1e-3
  )
  compare_speed(
    "AR(1), 50 by 5", function() coef(fit_ls(y ~ ., d, cov = ar1())),
    list("nlme::gls" = function() coef(nlme::gls(y ~ ., d, nlme::corAR1()))), tolerance = 1e-4
  )
}

sections$errors <- function() {
  d <- regression_data(1e5, 10)
  d$id <- rep(seq_len(2000), each = 50)
  d$y <- d$y + as.numeric(arima.sim(list(ar = 0.7), 1e5))
  formula <- y ~ X1 + X2 + X3 + X4 + X5 + X6 + X7 + X8 + X9 + X10
  compare_speed(
    "AR(1) in 2000 series, 1e5 by 10", function() coef(fit_ls(formula, d, cov = ar1(~ 1 | id))),
    list("nlme::gls" = function() coef(nlme::gls(formula, d, nlme::corAR1(form = ~ 1 | id)))),
    tolerance = 1e-4
  )
  compare_speed(
    "Huber, 1e5 by 10", function() coef(fit_ls(formula, d, robust = "huber")),
    list("MASS::rlm" = function() coef(MASS::rlm(formula, d))), tolerance = 1e-3
  )
  ours <- fit_ls(formula, d)
  theirs <- lm(formula, d)
  compare_speed(
    "all checks, against three tests, 1e5 by 10", function() check_fit(ours)$statistic[1:3],
    list("lmtest::resettest, bptest and dwtest" = function() {
      c(
        lmtest::resettest(theirs)$statistic, lmtest::bptest(theirs)$statistic,
        lmtest::dwtest(theirs)$statistic
      )
    })
  )
}

requested <- commandArgs(TRUE)
for (section in if (length(requested)) sections[requested] else sections) section()
