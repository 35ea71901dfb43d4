test_that("a matrix response gives what lm gives", {
  formula <- cbind(Ozone, Temp) ~ Wind + factor(Month)
  fits <- fit_ls(formula, airquality, weights = ~Day)
  peer <- lm(formula, airquality, weights = Day)
  expect_equal(coef(fits), coef(peer))
  expect_equal(residuals(fits), residuals(peer))
  expect_equal(fitted(fits), fitted(peer))
  expect_equal(predict(fits, airquality[1:3, ]), predict(peer, airquality[1:3, ]))
  expect_equal(vcov(update(fits$Temp)), vcov(fits$Temp))
  fits <- fit_ls(formula, airquality)
  peer <- lm(formula, airquality)
  expect_equal(vcov(fits), vcov(peer))
  expect_equal(confint(fits), confint(peer))
  expect_output(print(fits), "cbind\\(Ozone, Temp\\) ~ Wind")
  expect_output(print(summary(fits)), "Response Temp")
})

test_that("the rows of several responses are those of lm(), with gaps, an offset and new data", {
  d <- transform(mtcars, qsec = replace(qsec, 3, NA), cyl = factor(cyl))
  formula <- cbind(mpg, qsec, log(hp)) ~ wt + cyl + offset(drat)
  fits <- fit_ls(formula, d, weights = ~carb, na.action = na.exclude)
  peer <- lm(formula, d, weights = carb, na.action = na.exclude)
  expect_equal(unname(fitted(fits)), unname(fitted(peer)))
  expect_equal(unname(residuals(fits)), unname(residuals(peer)))
  expect_identical(dimnames(residuals(fits)), list(rownames(d), c("mpg", "qsec", "Y3")))
  new <- transform(d[1:4, ], wt = replace(wt, 2, NA))
  expect_equal(predict(fits, new), sapply(fits, predict, new))
})

test_that("each response has the fit that it would have alone, whatever the others are like", {
  set.seed(3)
  for (n in c(30, 30000)) {
    d <- data.frame(x = runif(n), g = gl(15, 1, n), w = runif(n, 1, 2), k = rpois(n, 1))
    d$twice <- 2 * d$x
    d$y <- cbind(noisy = rnorm(n), exact = 3 * d$x, flat = 7, far = 1e9 + d$x + rnorm(n))
    for (right in c(~ x + g, ~ 0 + x + offset(w), ~ x + twice)) {
      fit <- function(left) {
        formula <- as.formula(call("~", left, right[[2L]]))
        suppressWarnings(fit_ls(formula, d, weights = ~w, counts = ~k))
      }
      fits <- fit(quote(y))
      fields <- c("coefficients", "covariance", "root", "deviance", "sigma", "n", "notes", "ranges")
      for (j in 1:4) expect_equal(fits[[j]][fields], fit(bquote(y[, .(j)]))[fields])
    }
  }
  expect_error(fit_ls(cbind(x, x * 1e-200) ~ w, d), class = "thetahat_extreme_values")
  expect_error(fit_ls(cbind(x, x * 1e200) ~ w, d), class = "thetahat_extreme_values")
  whole <- cbind(k, 2L * k) ~ x
  expect_equal(unname(coef(fit_ls(whole, d))), unname(coef(lm(whole, d))))
  expect_true(all(is.na(predict(fit_ls(whole, d), data.frame(x = c(NA_real_, NA))))))
})

test_that("several responses have one formula and one table", {
  fits <- fit_ls(cbind(mpg, qsec) ~ wt, mtcars)
  expect_equal(formula(fits), cbind(mpg, qsec) ~ wt, ignore_attr = TRUE)
  table <- as.data.frame(fits)
  expect_identical(table$response, rep(c("mpg", "qsec"), each = 2L))
  expect_equal(table$`Std. Error`, unname(sqrt(diag(vcov(lm(cbind(mpg, qsec) ~ wt, mtcars))))))
})
