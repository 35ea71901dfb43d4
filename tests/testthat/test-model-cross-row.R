superpose_doses <- function(time, amt, V, k) {
  sapply(time, function(t) sum((amt / V * exp(-k * (t - time)))[time <= t]))
}

make_dose_records <- function() {
  records <- data.frame(time = seq(0, 96, 12), amt = 100)
  set.seed(1)
  records$conc <- superpose_doses(records$time, records$amt, 10, 0.05) * exp(rnorm(9, 0, 0.02))
  records$conc[c(3, 6)] <- NA
  records
}

test_that("a row with no response still gives its input to a function of several rows", {
  records <- make_dose_records()
  curve <- function(p) superpose_doses(records$time, records$amt, p[1], p[2])
  expected <- optim(
    c(10, 0.05), function(p) sum((records$conc - curve(p))^2, na.rm = TRUE),
    control = list(reltol = 1e-15, parscale = c(10, 0.05))
  )$par
  start <- list(V = 10, k = 0.05)
  formula <- conc ~ superpose_doses(time, amt, V, k)
  weighted <- transform(records, w = !is.na(conc), conc = replace(conc, is.na(conc), 0))
  fits <- list(
    fit_nls(formula, records, start), fit_nls(formula, weighted, start, weights = ~w),
    fit_nls(formula, rbind(records, records), start, subset = 1:9),
    fit_nls(formula, transform(records, id = 1), start, by = ~id)[[1]],
    fit_ml(conc ~ dnorm(superpose_doses(time, amt, V, k), s), records, start = start)
  )
  for (fit in c(fits, unserialize(serialize(fits, NULL)))) {
    expect_digits(coef(fit)[1:2], expected, 6)
    expect_digits(fitted(fit), curve(expected)[-c(3, 6)], 6)
    expect_digits(predict(fit, records), curve(expected), 6)
    expect_digits(coef(update(fit))[1:2], expected, 6)
  }
  set.seed(1)
  expect_digits(colMeans(as.matrix(bootstrap_fit(fits[[1]], 20, "residual"))), expected, 1.5)
})

test_that("a term that reads other rows is never evaluated on a different set of them", {
  d <- rbind(cars, cars)
  for (formula in c(
    dist ~ a * speed^b / sum(speed^b), dist ~ a * speed^b / max(speed^b),
    dist ~ a * speed^b / mean(speed^b), dist ~ a * cumsum(speed^b),
    dist ~ a * scale(speed^b, FALSE)
  )) {
    fit <- fit_nls(formula, d)
    expect_equal(predict(fit, d), fitted(fit))
    for (call in alist(
      predict(fit, d[c(10, 20), ]), bootstrap_fit(fit, 10), cross_validate(fit), invert(fit, 40),
      study_estimators(fit, n = 20, reps = 5)
    )) {
      expect_error(eval(call), "speed^b", fixed = TRUE, class = "thetahat_cross_row_term")
    }
  }
  withr::local_pdf(NULL)
  expect_silent(plot(fit))
  for (fit in list(
    fit_ml(dist ~ dnorm(a * speed^b / max(speed^b), s), cars),
    fit_bayes(dist ~ a * speed^b / max(speed^b), cars, method = "map", draws = 10)
  )) {
    expect_error(predict(fit, cars[1:2, ]), class = "thetahat_cross_row_term")
  }
})

test_that("a function that R evaluates row by row predicts and resamples", {
  power <- function(x, b) vapply(x, function(value) value^b, 0)
  d <- transform(cars, dist = replace(dist, 4, NA))
  fit <- fit_nls(dist ~ a * power(speed, b), d, list(a = 1, b = 1))
  inlined <- fit_nls(dist ~ a * speed^b, d)
  expect_digits(predict(fit, cars[c(10, 20), ]), predict(inlined, cars[c(10, 20), ]), 6)
  expect_digits(cross_validate(fit, 1:50 %% 3)$mse, cross_validate(inlined, 1:50 %% 3)$mse, 6)
})

test_that("a missing input of such a term is reported", {
  records <- make_dose_records()
  records$amt[2] <- NA
  expect_warning(
    fit_nls(conc ~ superpose_doses(time, amt, V, k), records, list(V = 10, k = 0.05)),
    "row 2", class = "thetahat_cross_row_term"
  )
  smooth <- function(y, w) as.vector(stats::filter(c(0, y[-length(y)]), w, "recursive"))
  expect_error(
    fit_nls(conc ~ a * smooth(conc, w), records, list(a = 1, w = 0.1)),
    "smooth", class = "thetahat_cross_row_term"
  )
})
