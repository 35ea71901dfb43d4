check_row <- function(fit, name) {
  table <- as.data.frame(check_fit(fit))
  table[table$check == name, ]
}

test_that("the tests are those of lmtest, car and stats", {
  skip_if_not_installed("lmtest")
  skip_if_not_installed("car")
  set.seed(2)
  for (n in c(14, 40, 700)) {
    d <- data.frame(x = rep(1:2, length.out = n) + seq_len(n) %/% 4, g = gl(min(20, n %/% 7), 1, n))
    d$y <- sqrt(d$x) + rnorm(n, sd = sqrt(n) / 4)
    for (formula in c(y ~ x, y ~ x + g)) {
      ours <- fit_ls(formula, d)
      theirs <- lm(formula, d)
      agrees <- function(name, test, digits = 8) {
        expect_digits(
          check_row(ours, name)[c("statistic", "p.value")], c(test$statistic, test$p.value), digits,
          paste(name, n)
        )
      }
      agrees("curvature", lmtest::resettest(theirs))
      agrees("spread", lmtest::bptest(theirs))
      agrees("serial_correlation", lmtest::dwtest(theirs, iterations = 200))
      agrees("normality", shapiro.test(rstandard(theirs)))
      outlier <- car::outlierTest(theirs, cutoff = Inf, n.max = 1)
      agrees("outlier", list(statistic = outlier$rstudent, p.value = min(1, n * outlier$p)))
    }
    pure <- anova(lm(y ~ x, d), lm(y ~ factor(x), d))
    expect_digits(
      check_row(fit_ls(y ~ x, d), "lack_of_fit")[c("statistic", "p.value")], pure[2, 5:6], 9
    )
  }
})

test_that("correct models raise an alarm in at most about 5% of fits", {
  set.seed(7)
  alarmed <- function(make) mean(replicate(200, any(check_fit(make())$alarm)))
  x <- rep(1:10, 3)
  rates <- c(
    alarmed(function() fit_ls(y ~ x + I(x^2), data.frame(x, y = x + rnorm(30)))),
    alarmed(function() fit_ls(y ~ x, data.frame(x, y = x + rnorm(30, sd = x)), sd = ~x)),
    alarmed(function() fit_ls(y ~ ., data.frame(matrix(rnorm(750), 150), y = rnorm(150)))),
    alarmed(function() {
      fit_nls(
        y ~ a * exp(-k * x), data.frame(x, y = exp(-x / 4) + rnorm(30, sd = 0.05)), c(k = 0.2)
      )
    })
  )
  # Two standard errors above 5%, for 800 fits.
  expect_lt(mean(rates), 0.066)
})

test_that("each fault is found, and its remedy mends it", {
  set.seed(4)
  d <- data.frame(x = runif(200, 1, 10), z = rnorm(200), e = 0.5)
  mended <- function(fit, name) {
    row <- check_row(fit, name)
    expect_true(row$alarm, label = name)
    eval(str2lang(row$remedy))
  }
  passes <- function(fit) expect_false(any(check_fit(fit)$alarm))
  d$y <- d$z + d$x^2 / 5 + rnorm(200)
  passes(mended(fit_ls(y ~ z + x, d), "curvature"))
  d$y <- d$x + rnorm(200, sd = d$x / 4)
  passes(mended(fit_ls(y ~ x, d), "spread"))
  d$y <- d$x + rnorm(200)
  d$y[17] <- 30
  expect_output(print(check_fit(fit_ls(y ~ x, d))), "row 17")
  passes(mended(fit_ls(y ~ x, d), "outlier"))
  d$y <- d$x + as.numeric(arima.sim(list(ar = 0.7), 200))
  passes(mended(fit_ls(y ~ x, d), "serial_correlation"))
  d$y <- d$x + rnorm(200, sd = 1.3)
  for (fit in list(fit_ls(y ~ x, d, sd = ~e), fit_nls(y ~ a + b * x, d, sd = ~e))) {
    expect_digits(
      coef(mended(fit, "error_bars"))[["excess"]], sqrt(mean(residuals(fit)^2) - 0.25), 6
    )
  }
})

test_that("collinearity and influence are notes, and sorting by the response is no alarm", {
  set.seed(1)
  d <- data.frame(x = c(rnorm(49), 40))
  d$z <- d$x + rnorm(50, sd = 0.1)
  d$y <- rnorm(50)
  checked <- check_fit(fit_ls(y ~ x + z, d[order(d$y), ]))
  expect_false(any(checked$alarm[checked$check != "curvature"]))
  expect_false(anyNA(checked$finding[checked$check %in% c("influence", "collinearity")]))
})

test_that("fits with little or nothing to test are reported", {
  expect_output(print(check_fit(fit_ls(y ~ x, data.frame(x = 1:9, y = 2 * 1:9)))), "no residuals")
  for (n in 2:6) expect_s3_class(check_fit(fit_ls(dist ~ speed, cars[2:(n + 1), ])), "data.frame")
  expect_s3_class(check_fit(fit_ls(dist ~ 1, cars)), "data.frame")
  expect_s3_class(check_fit(fit_ls(dist ~ 0, cars)), "data.frame")
  expect_s3_class(check_fit(fit_ls(weight ~ group, PlantGrowth)), "data.frame")
  expect_error(check_fit(lm(dist ~ speed, cars)), class = "thetahat_bad_argument")
})
