treated <- Puromycin[Puromycin$state == "treated", ]
saturation <- fit_nls(rate ~ top * conc / (half + conc), treated)

# `top` is linear, so the profile of `half` needs no optimiser.
tau_of_half <- function(half) {
  least <- sum(.lm.fit(cbind(treated$conc / (half + treated$conc)), treated$rate)$residuals^2)
  sqrt(least - deviance(saturation)) / sigma(saturation)
}

test_that("profile limits are where the profile meets the t quantile", {
  for (level in c(0.5, 0.95, 0.999)) {
    limits <- confint(saturation, "half", level)
    expect_digits(vapply(limits, tau_of_half, 0), rep(qt((1 + level) / 2, 10), 2), 6)
  }
  margin <- qt(0.975, 10) * sqrt(diag(vcov(saturation)))
  expect_digits(confint(saturation, method = "wald"), coef(saturation) + c(-margin, margin), 12)
})

test_that("profile() traces the same curve, and plots", {
  traced <- profile(saturation, "half")
  away <- traced$tau != 0
  expect_digits(abs(traced$tau[away]), vapply(traced$value[away], tau_of_half, 0), 6)
  expect_true(min(traced$tau) < qt(0.005, 10) && max(traced$tau) > qt(0.995, 10))
  withr::local_pdf(NULL)
  expect_s3_class(plot(profile(saturation)), "thetahat_profile")
})

test_that("a profile that levels off or meets a bound ends there", {
  fit <- fit_nls(demand ~ a * (1 - exp(-k * Time)), BOD)
  expect_identical(confint(fit, "k", 0.99)[[2]], Inf)
  expect_identical(confint(update(fit, upper = c(k = 1)), "k")[[2]], 1)
  bounded <- fit_nls(y ~ a * exp(-k * x) + c, read_case(5), lower = c(c = 0))
  limits <- confint(bounded, "c")
  expect_identical(limits[[1]], 0)
  rise <- deviance(update(bounded, fixed = c(c = limits[[2]]))) - deviance(bounded)
  expect_digits(rise / sigma(bounded)^2, qt(0.975, 18)^2, 6)
})

test_that("the delta method is the gradient's quadratic form", {
  theta <- coef(saturation)
  slope <- c(1 / theta[["half"]], -theta[["top"]] / theta[["half"]]^2)
  result <- derive(saturation, c(efficiency = ~ top / half))
  expect_identical(result$term, "efficiency")
  expect_digits(result$std.error, sqrt(slope %*% vcov(saturation) %*% slope), 11)
  new <- data.frame(conc = c(0.1, NA, 0.5))
  curve <- derive(saturation, ~ top * conc / (half + conc), new)
  expect_equal(
    cbind(curve$lower, curve$upper), unname(predict(saturation, new, "confidence")[, 2:3])
  )
})

test_that("a derived profile interval is that of the model written with it as a parameter", {
  rewritten <- fit_nls(rate ~ efficiency * half * conc / (half + conc), treated)
  result <- derive(saturation, c(~ top / half, ~ log(half)), method = "profile")
  expect_digits(c(result$lower[1], result$upper[1]), confint(rewritten, "efficiency"), 5)
  expect_digits(c(result$lower[2], result$upper[2]), log(confint(saturation, "half")), 5)
  test <- test_coef(saturation, ~ top / half == 2500, method = "lr")
  expect_digits(
    test$statistic, test_coef(rewritten, ~ efficiency == 2500, method = "lr")$statistic, 5
  )
})

test_that("the profile interval of a ratio in a linear fit is Fieller's", {
  fit <- fit_ls(dist ~ speed, cars)
  result <- derive(fit, ~ -(Intercept) / speed, method = "profile")
  at_limits <- predict(
    lm(dist ~ speed, cars), data.frame(speed = c(result$lower, result$upper)), se.fit = TRUE
  )
  expect_digits(at_limits$fit / at_limits$se.fit, qt(c(0.025, 0.975), 48), 5)
  expect_digits(
    unlist(derive(fit, ~ 2 * speed, method = "profile")[4:5]), 2 * confint(fit, "speed"), 12
  )
})

test_that("derive() names levels, and refuses what it does not know", {
  fit <- fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)
  expect_digits(derive(fit, ~ top[treated] - top["untreated"])$estimate, -diff(coef(fit)[1:2]), 12)
  expect_error(derive(fit, ~ hlaf * 2), class = "thetahat_unknown_parameter")
  expect_error(derive(fit, ~ half * conc), class = "thetahat_missing_column")
  expect_error(derive(lm(dist ~ speed, cars), ~speed), class = "thetahat_bad_argument")
})
