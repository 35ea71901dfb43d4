quietly <- function(...) suppressWarnings(invert(...))

# The limits must be where the prediction band meets the reading.
expect_band_meets <- function(fit, found, x, others = NULL, ...) {
  new <- data.frame(c(found$estimate, found$lower, found$upper))
  names(new) <- x
  new[names(others)] <- others
  band <- suppressWarnings(predict(fit, new, "prediction", ...))
  expect_digits(band[1, "fit"], found$y, 10)
  expect_digits(
    apply(band[2:3, 2:3], 1, function(ends) ends[which.min(abs(ends - found$y))]), rep(found$y, 2),
    10
  )
}

test_that("a flat line gives the whole line or two rays (case 14)", {
  fit <- fit_ls(signal ~ conc, read_case(14))
  expect_warning(invert(fit, 5.3), class = "thetahat_unbounded_set")
  found <- quietly(fit, c(5.3, 7))
  expect_digits(found$estimate, c(3.9411765, 37.274510), 7)
  expect_identical(found$shape, c("whole line", "two rays"))
  expect_identical(c(found$lower, found$upper), rep(c(-Inf, Inf), each = 2))
  expect_digits(found[2, c("gap_lower", "gap_upper")], c(-75.341301, 16.613331), 7)
  expect_identical(found$extrapolated, c(FALSE, TRUE))
  expect_digits(
    unlist(quietly(fit, c(5.3, 7), interval = "wald")[c("lower", "upper")]),
    c(-2.92, -12.37, 10.81, 86.91), 2.7
  )
  bounded <- quietly(fit, 7, range = c(0, 100))
  expect_digits(bounded[c("lower", "upper")], c(16.613331, 100), 7)
})

test_that("the clusters invert to 8.39641 kpc, and the reverse regression gives 9.63040", {
  fit <- fit_ls(feh ~ rgc + age, read_reference("astro", "clusters_otto2026.csv"))
  found <- invert(fit, 0, "rgc", data.frame(age = 4.6))
  expect_digits(found$estimate, 8.39641, 6)
  expect_band_meets(fit, found, "rgc", list(age = 4.6))
  expect_digits(predict(reverse_regression(fit, "rgc"), data.frame(feh = 0, age = 4.6)), 9.63040, 6)
})

test_that("curves, transformed predictors and weights invert their own bands", {
  fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
  expect_band_meets(
    fit, invert(fit, 120, newdata = data.frame(state = "treated")), "conc", list(state = "treated")
  )
  for (fit in list(
    fit_ls(dist ~ log(speed), cars), fit_ls(dist ~ poly(speed, 2), cars, weights = ~ 1 / speed^2),
    fit_ls(dist ~ speed, cars, weights = ~ 1 / speed),
    fit_ls(dist ~ speed, cars, sd = ~ 3 + speed / 2)
  )) {
    expect_band_meets(fit, invert(fit, 40), "speed")
  }
  fit <- fit_ls(dist ~ speed, transform(cars, e = rep(1:2, 25)), sd = ~e)
  expect_error(invert(fit, 40), class = "thetahat_missing_noise")
  expect_band_meets(fit, invert(fit, 40, sd = 3), "speed", sd = 3)
})

test_that("many readings at once are the same as one at a time", {
  others <- data.frame(state = c("treated", "untreated", "treated", NA))
  y <- c(80, 120, NA, 100)
  for (fit in list(
    fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin),
    fit_ls(rate ~ conc * state, Puromycin)
  )) {
    all <- quietly(fit, y, newdata = others, replicates = 1:4)
    for (k in 1:2) {
      one <- quietly(fit, y[k], newdata = others[k, , drop = FALSE], replicates = k)
      expect_digits(all[k, 1:5], one[1:5], 9)
    }
    expect_true(all(is.na(all$estimate[3:4])))
  }
  line <- fit_ls(dist ~ speed, cars)
  expect_equal(
    invert(line, list(c(30, 50), 41))$upper, invert(line, c(40, 41), replicates = 2:1)$upper
  )
  expect_error(invert(line, 1:3, replicates = 1:2), class = "thetahat_wrong_length")
  expect_error(invert(line, 40, "sped"), class = "thetahat_bad_argument")
  expect_error(invert(fit_ls(mpg ~ wt + hp, mtcars), 20, "wt"), class = "thetahat_missing_column")
})

test_that("several roots, no root and asymptotes are reported as such", {
  set.seed(1)
  d <- data.frame(x = seq(0, 10, by = 0.25))
  d$y <- 25 - (d$x - 5)^2 + rnorm(41, sd = 0.3)
  fit <- fit_ls(y ~ x + I(x^2), d)
  expect_warning(found <- invert(fit, 16), class = "thetahat_several_roots")
  roots <- sort(Re(polyroot(coef(fit) - c(16, 0, 0))))
  expect_digits(attr(found, "roots")$estimate, roots, 11)
  expect_identical(found$shape, "2 pieces")
  expect_digits(invert(fit, 16, range = c(5, Inf))$estimate, roots[2], 11)
  expect_warning(found <- invert(fit, 40), class = "thetahat_no_root")
  expect_identical(found$shape, "empty")
  curve <- fit_nls(rate ~ top * conc / (half + conc), Puromycin, subset = state == "treated")
  found <- quietly(curve, c(205, 220))
  expect_identical(found$shape, c("half line", "half line"))
  expect_identical(found$roots, 1:0)
  expect_true(found$extrapolated[1] && all(found$lower > 0))
})

test_that("times come back as times", {
  d <- read_case(6)
  d$stamp <- as.POSIXct(
    d$stamp, tz = "UTC", tryFormats = c("%Y-%m-%dT%H:%M:%OS", "%Y-%m-%d %H:%M:%OS")
  )
  fit <- fit_ls(y ~ stamp, d)
  found <- invert(fit, fitted(fit)[10])
  expect_s3_class(found$lower, "POSIXct")
  expect_lt(abs(as.double(found$estimate) - as.double(d$stamp[10])), 1e-5)
})

test_that("intervals cover the true x as often as they claim", {
  set.seed(8)
  x <- rep(c(1, 2, 4, 8, 16), 2)
  covered <- replicate(200, {
    line <- fit_ls(y ~ x, list(x = x, y = 1 + x + rnorm(10, sd = x / 10)), weights = ~ 1 / x^2)
    curve <- fit_nls(
      y ~ a * x / (k + x), list(x = x, y = 10 * x / (4 + x) + rnorm(10, sd = 0.2)), c(k = 4)
    )
    a <- invert(line, mean(6 + rnorm(3, sd = 0.5)), replicates = 3, level = 0.9)
    b <- invert(curve, 5 + rnorm(1, sd = 0.2), level = 0.9)
    c(a$lower < 5 & 5 < a$upper, b$lower < 4 & 4 < b$upper)
  })
  # Three standard errors.
  expect_lt(max(abs(rowMeans(covered) - 0.9)), 0.064)
})

test_that("the reverse regression is x on y, and its slope differs by r squared", {
  fit <- fit_ls(mpg ~ hp + log(wt) + factor(cyl), mtcars, weights = ~gear)
  reverse <- reverse_regression(fit, "wt")
  peer <- lm(log(wt) ~ mpg + hp + factor(cyl), mtcars, weights = gear)
  expect_equal(coef(reverse), coef(peer))
  b <- coef(fit)
  expect_digits(reverse$comparison$direct, c(-b[1], 1, -b[c(2, 4, 5)]) / b[3], 12)
  expect_digits(reverse_regression(fit_ls(dist ~ speed, cars))$r_squared, cor(cars)[2]^2, 12)
  expect_output(print(reverse), "Direct, solved")
  known <- reverse_regression(fit_ls(mpg ~ wt, mtcars, sd = ~gear))
  expect_equal(vcov(known), vcov(lm(wt ~ mpg, mtcars, weights = 1 / gear^2)))
  expect_error(
    reverse_regression(fit_ls(mpg ~ wt + I(wt^2), mtcars), "wt"), class = "thetahat_not_reversible"
  )
  expect_error(reverse_regression(fit, "cyl"), class = "thetahat_bad_argument")
})

test_that("predictions on the original scale are the median or the mean, and say which", {
  new <- data.frame(speed = c(10, 20))
  fit <- fit_ls(log(dist) ~ speed, cars)
  expect_message(
    median <- predict(fit, new, "prediction", scale = "original"),
    class = "thetahat_median_prediction"
  )
  expect_digits(median, exp(predict(lm(log(dist) ~ speed, cars), new, interval = "prediction")), 10)
  expect_identical(attr(median, "estimate"), "median of dist")
  mean_of <- function(formula) {
    predict(fit_ls(formula, cars), new, "confidence", scale = "original", estimate = "mean")
  }
  expect_digits(mean_of(log(dist) ~ speed)[, 1], median[, 1] * exp(sigma(fit)^2 / 2), 10)
  for (formula in c(log10(dist) ~ speed, log(dist, 3) ~ speed)) {
    expect_digits(mean_of(formula), mean_of(log(dist) ~ speed), 10)
  }
  expect_digits(mean_of(log(dist + 1) ~ speed), mean_of(log1p(dist) ~ speed), 10)
  root <- fit_ls(sqrt(dist) ~ speed, cars)
  expect_digits(mean_of(sqrt(dist) ~ speed)[, 1], predict(root, new)^2 + sigma(root)^2, 10)
  expect_error(mean_of(I(1 / dist) ~ speed), class = "thetahat_not_supported")
})

test_that("the bootstrap interval of a well-measured line is close to Fieller's", {
  withr::local_seed(1)
  d <- data.frame(x = seq(1, 10, length.out = 60))
  d$y <- 2 + 3 * d$x + rnorm(60)
  fit <- fit_ls(y ~ x, d)
  exact <- invert(fit, 20)
  resampled <- invert(fit, 20, interval = "bootstrap", reps = 4000)
  # A 2.5% point of 4000 draws has a standard error of about 1% of the interval's width.
  miss <- c(resampled$lower - exact$lower, resampled$upper - exact$upper)
  expect_lt(max(abs(miss)) / (exact$upper - exact$lower), 0.04)
})
