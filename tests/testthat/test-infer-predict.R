test_that("one model written five ways predicts the same, together or a row at a time", {
  d <- read_case(13)
  new <- data.frame(x = c(2, 5, 9, 18), g = c("a", "b", "a", "c"))
  truth <- c(5.2546195, 9.8360352, 10.303975, 11.026113)
  for (formula in c(
    y ~ x + I(x^2) + g, y ~ poly(x, 2) + g, y ~ scale(x) + I(scale(x)^2) + g,
    y ~ scale(poly(x, 2)) + g, y ~ I(x - mean(x)) + I((x - mean(x))^2) + g
  )) {
    fit <- fit_ls(formula, d)
    suppressWarnings(classes = "thetahat_extrapolation", {
      expect_digits(predict(fit, new), truth, 7.4)
      expect_digits(vapply(1:4, function(i) predict(fit, new[i, ]), 0), truth, 7.4)
    })
  }
  expect_error(
    predict(fit, data.frame(x = 2, g = "d")), "`g`.*\"d\".*\"a\", \"b\" and \"c\"",
    class = "thetahat_new_level"
  )
})

test_that("intervals and standard errors are those of lm", {
  fit <- fit_ls(mpg ~ wt + factor(cyl), mtcars, weights = ~ 1 / hp)
  peer <- lm(mpg ~ wt + factor(cyl), mtcars, weights = 1 / hp)
  new <- mtcars[c(3, 9, 20), ]
  expect_equal(
    predict(fit, new, interval = "prediction", level = 0.8, se.fit = TRUE),
    predict(peer, new, interval = "prediction", level = 0.8, se.fit = TRUE, weights = 1 / new$hp)
  )
  expect_equal(
    predict(fit, interval = "prediction"), suppressWarnings(predict(peer, interval = "prediction"))
  )
  expect_equal(
    predict(fit, new, se.fit = TRUE, vcov = 4 * vcov(fit))$se.fit,
    2 * predict(peer, new, se.fit = TRUE)$se.fit
  )
  expect_error(
    predict(fit, new[c("wt", "cyl")], interval = "prediction"), "`hp`",
    class = "thetahat_missing_noise"
  )
  expect_equal(predict(fit, new, type = "terms"), predict(peer, new, type = "terms"))
})

test_that("a prediction interval adds the new row's error bar", {
  fit <- fit_ls(dist ~ speed, cars, sd = rep(15, 50))
  new <- data.frame(speed = 10)
  at <- predict(fit, new, se.fit = TRUE)
  limits <- predict(fit, new, interval = "prediction", sd = 7)
  expect_equal(limits[, "upr"], unname(at$fit + qnorm(0.975) * sqrt(at$se.fit^2 + 49)))
  expect_error(predict(fit, new, interval = "prediction"), class = "thetahat_missing_noise")
})

test_that("rows outside the range of the rows used are flagged", {
  fit <- fit_ls(dist ~ log(speed), cars, subset = speed > 10)
  expect_warning(
    flagged <- predict(fit, data.frame(speed = c(11, 8, NA, 30))), "`speed` ran from 11 to 25",
    class = "thetahat_extrapolation"
  )
  expect_identical(attr(flagged, "extrapolated"), c(FALSE, TRUE, FALSE, TRUE))
  expect_silent(predict(fit, data.frame(speed = seq(11, 25, length.out = 37))))
})

test_that("a row that needs an undetermined coefficient gives NA", {
  d <- subset(warpbreaks, wool != "A" | tension != "H")
  fit <- suppressWarnings(fit_ls(breaks ~ wool * tension, d))
  new <- data.frame(wool = c("A", "B"), tension = "H")
  expect_warning(means <- predict(fit, new), "row 1", class = "thetahat_not_estimable")
  expect_equal(unname(means), c(NA, mean(d$breaks[d$tension == "H"])))
})

test_that("new data of the wrong kind are refused", {
  d <- data.frame(day = as.Date("2024-01-01") + 0:9, y = sin(1:10))
  fit <- fit_ls(y ~ day, d)
  expect_error(
    predict(fit, data.frame(day = as.POSIXct("2024-01-03"))), class = "thetahat_wrong_type"
  )
  expect_error(predict(fit, data.frame(day = "2024-01-03")), class = "thetahat_wrong_type")
  expect_error(predict(fit, new_data = d), "`newdata`", class = "thetahat_bad_argument")
  expect_length(predict(fit, d[0, ]), 0)
  expect_error(predict(fit_ls(d$y ~ d$day), d), class = "thetahat_unsafe_term")
})
