line <- fit_ls(dist ~ speed, cars)
treated <- Puromycin[Puromycin$state == "treated", ]
saturation <- fit_nls(rate ~ top * conc / (half + conc), treated)

# A standard deviation from 4000 replicates is good to about 1.2%, so these allow four times that.
test_that("each type of bootstrap has the variance that theory gives a linear fit", {
  set.seed(1)
  errors <- function(fit, type) as.data.frame(bootstrap_fit(fit, 4000, type))$std.error
  weighted <- update(line, weights = ~ 1 / speed)
  for (fit in list(line, weighted)) {
    expect_digits(errors(fit, "parametric"), sqrt(diag(vcov(fit))), 1.3)
    expect_digits(errors(fit, "residual"), sqrt(diag(vcov(fit))), 1.3)
    expect_digits(errors(fit, "wild"), sqrt(diag(vcov(fit, type = "HC1"))), 1.3)
  }
})

test_that("case resampling agrees with boot", {
  skip_if_not_installed("boot")
  set.seed(1)
  design <- cbind(1, cars$speed)
  peer <- boot::boot(cars, function(d, i) .lm.fit(design[i, ], d$dist[i])$coefficients, 10000)
  ours <- bootstrap_fit(line, 10000)
  error <- sd(peer$t[, 2])
  expect_digits(as.data.frame(ours)$std.error, apply(peer$t, 2, sd), 1.4)
  expect_lt(
    max(abs(confint(ours)[2, ] - boot::boot.ci(peer, type = "perc", index = 2)$percent[4:5])),
    0.15 * error
  )

  # On the same replicates, only the interpolation differs.
  peer$t <- as.matrix(ours)
  jackknife <- vapply(1:50, function(i) coef(lm(dist ~ speed, cars[-i, ]))[[2]], 0)
  limits <- boot::boot.ci(peer, type = "bca", index = 2, L = mean(jackknife) - jackknife)$bca[4:5]
  expect_lt(max(abs(confint(ours, "speed", method = "bca") - limits)), 1e-3 * error)
})

test_that("the loop in C++ gives what refitting in R gives", {
  fits <- list(
    line, saturation, fit_ml(am ~ wt, mtcars, family = binomial()),
    fit_ml(mpg ~ dweibull(k, s), mtcars)
  )
  for (fit in fits) {
    set.seed(1)
    n <- nobs(fit)
    responses <- response_matrix(draw_responses(fit, 3))
    for (samples in list(
      list(index = sample(n, 3 * n, TRUE), sizes = rep(n, 3)), list(responses = responses)
    )) {
      samples$count <- 3L
      plan <- refit_plan(fit)
      expect_false(is.null(plan))
      expect_digits(
        refit_samples(fit, plan, samples)$points, refit_samples(fit, NULL, samples)$points, 7
      )
    }
  }
})

test_that("the seed fixes a bootstrap, whatever the threads", {
  run <- function(threads) {
    withr::local_options(thetahat.threads = threads)
    set.seed(5)
    as.matrix(bootstrap_fit(saturation, 1500))
  }
  expect_identical(run(1), run(2))
  expect_false(identical(as.matrix(bootstrap_fit(line, 5)), as.matrix(bootstrap_fit(line, 5))))
})

test_that("derived quantities and predictions are summaries of the replicates", {
  set.seed(1)
  replicates <- bootstrap_fit(saturation, 999, "residual")
  draws <- as.data.frame(as.matrix(replicates))
  result <- derive(replicates, ~ top / half)
  expect_digits(c(result$lower, result$upper), sort(draws$top / draws$half)[c(25, 975)], 12)
  expect_digits(result$bias, mean(draws$top / draws$half) - result$estimate, 9)
  band <- predict(replicates, data.frame(conc = c(NA, 0.5)))
  expect_digits(band[2, 2:3], sort(draws$top * 0.5 / (draws$half + 0.5))[c(25, 975)], 12)
  expect_equal(predict(replicates)[, "fit"], fitted(saturation))
  expect_output(print(replicates), "Residual bootstrap, 999")
  expect_error(confint(replicates, method = "bca"), class = "thetahat_bad_argument")
  withr::local_pdf(NULL)
  expect_identical(plot(replicates), replicates)
})

test_that("replicates that fail are counted and shown", {
  set.seed(1)
  d <- data.frame(y = rnorm(20), rare = c(1, numeric(19)))
  expect_warning(
    replicates <- bootstrap_fit(fit_ls(y ~ rare, d), 2000), class = "thetahat_failed_replicates"
  )
  expect_lt(abs(mean(is.na(as.matrix(replicates)[, 2])) - 0.95^20), 0.04)
  expect_output(print(replicates), "failed")
})

test_that("counts are resampled as observations, and a transformed response on its own scale", {
  d <- transform(cars, n = rep(1:2, 25))
  run <- function(fit, type) withr::with_seed(1, as.matrix(bootstrap_fit(fit, 20, type)))
  expect_equal(
    run(fit_ls(dist ~ speed, d, counts = ~n), "case"),
    run(fit_ls(dist ~ speed, d[rep(1:50, d$n), ]), "case")
  )
  logged <- fit_ls(log(dist) ~ speed, d, weights = ~ 1 + 0 * .fitted)
  expect_equal(run(logged, "wild"), run(fit_ls(z ~ speed, transform(d, z = log(dist))), "wild"))
})

test_that("cross-validation predicts each fold from the others", {
  by_hand <- function(fit, data, folds, ...) {
    predicted <- numeric(nrow(data))
    for (fold in unique(folds)) {
      rest <- update(fit, data = data[folds != fold, ])
      predicted[folds == fold] <- suppressWarnings(predict(rest, data[folds == fold, ], ...))
    }
    predicted
  }
  weighted <- update(line, weights = ~ 1 / speed)
  loo <- cross_validate(weighted, "loo")
  expect_digits(as.data.frame(loo)$predicted, by_hand(weighted, cars, 1:50), 10)
  expect_digits(
    loo$mse, weighted.mean((cars$dist - by_hand(weighted, cars, 1:50))^2, 1 / cars$speed), 10
  )
  set.seed(1)
  rows <- as.data.frame(cross_validate(saturation, 4))
  expect_identical(tabulate(rows$fold), rep(3L, 4))
  expect_digits(rows$predicted, by_hand(saturation, treated, rows$fold), 8)
  grouped <- as.data.frame(cross_validate(saturation, 3, group = ~conc))
  expect_true(all(tapply(grouped$fold, treated$conc, sd) == 0))

  counts <- fit_ml(carb ~ wt, mtcars, family = poisson())
  result <- cross_validate(counts, ~cyl)
  means <- by_hand(counts, mtcars, mtcars$cyl, type = "response")
  expect_digits(
    c(result$mse, result$log_loss),
    c(mean((mtcars$carb - means)^2), -mean(dpois(mtcars$carb, means, TRUE))), 7
  )
  expect_output(print(result), "3-fold")
  expect_error(cross_validate(line, 51), class = "thetahat_bad_argument")
  expect_warning(
    cross_validate(fit_ls(mpg ~ factor(carb), mtcars), "loo"), class = "thetahat_failed_folds"
  )
})

test_that("resampled predictions from a polynomial do not depend on the origin of time", {
  withr::local_seed(1)
  near <- data.frame(t = 1:40, w = runif(40, 1, 2), y = sin(1:40 / 8) + rnorm(40, sd = 0.1))
  near$y[7] <- NA
  fit_at <- function(origin, ...) {
    fit_ls(y ~ t + I(t^2) + offset(w / 9), transform(near, t = t + origin), weights = ~w, ...)
  }
  folds <- rep(1:4, 10)
  for (robust in list(NULL, "huber")) {
    expect_equal(
      cross_validate(fit_at(1.7e9, robust = robust), folds)$rows,
      cross_validate(fit_at(0, robust = robust), folds)$rows, tolerance = 1e-6
    )
  }
  # The replicates differ, so the limits agree only to their Monte Carlo error.
  bands <- lapply(c(0, 1.7e9), function(origin) predict(bootstrap_fit(fit_at(origin), 4000)))
  expect_equal(bands[[2L]][, "fit"], bands[[1L]][, "fit"])
  expect_equal(bands[[2L]], bands[[1L]], tolerance = 0.02)
  limits <- lapply(c(0, 1.7e9), function(origin) {
    found <- invert(
      fit_at(origin), -0.5, "t", data.frame(w = 1.5), interval = "bootstrap",
      range = origin + c(15, 40)
    )
    c(found$lower, found$upper) - origin
  })
  expect_equal(limits[[2L]], limits[[1L]], tolerance = 0.05)
})
