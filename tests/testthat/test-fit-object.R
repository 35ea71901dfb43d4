# The conformance test. A new class of fit joins it by adding a line to `makers`.

conformance_data <- function() {
  set.seed(11)
  d <- data.frame(x = seq(0.5, 8, length.out = 40), w = rep(1:2, 20))
  d$y <- 5 * exp(-0.3 * d$x) + rnorm(40, sd = 0.1)
  d$x[7] <- NA
  d
}

makers <- list(
  ls = function(d, ...) fit_ls(y ~ log(x), d, ...),
  ls_with_error_bars = function(d, ...) fit_ls(y ~ poly(x, 2, raw = TRUE), d, sd = ~ 0.1 * w, ...),
  nls = function(d, ...) fit_nls(y ~ a * exp(-k * x), d, ...),
  xy = function(d, ...) fit_xy(y ~ a * exp(-k * x), d, sd_x = 0.05, sd = 0.1, ...),
  ml_with_family = function(d, ...) fit_ml(y ~ log(x), d, family = gaussian(), ...),
  ml_with_density = function(d, ...) fit_ml(y ~ dlogis(a * exp(-k * x), s), d, ...),
  bayes = function(d, ...) fit_bayes(y ~ log(x), d, family = gaussian(), ...)
)

for (kind in names(makers)) {
  make <- makers[[kind]]
  d <- conformance_data()
  fit <- make(d)
  names <- names(coef(fit))

  test_that(paste(kind, "has coefficients, a covariance and a likelihood that agree"), {
    expect_s3_class(fit, "thetahat_fit")
    expect_identical(dimnames(vcov(fit)), list(names, names))
    expect_equal(coef(summary(fit))[, 2], sqrt(diag(vcov(fit))))
    expect_equal(nobs(fit), 39)
    expect_equal(BIC(fit) - AIC(fit), attr(logLik(fit), "df") * (log(39) - 2))
    limits <- confint(fit)
    expect_true(all(limits[, 1] < coef(fit) & coef(fit) < limits[, 2]))
    expect_identical(as.data.frame(fit)$term, names)
    expect_output(print(fit), "39 observations.*1 row with missing")
    expect_output(print(summary(fit)), names[2], fixed = TRUE)
  })

  test_that(paste(kind, "predicts its own rows as it fitted them"), {
    expect_equal(unname(fitted(fit) + residuals(fit)), d$y[-7])
    expect_equal(predict(fit, d)[-7], fitted(fit))
    expect_true(is.na(predict(fit, d)[7]))
    confidence <- predict(fit, d[1:3, ], interval = "confidence")
    prediction <- predict(fit, d[1:3, ], interval = "prediction")
    expect_true(all(prediction[, "lwr"] < confidence[, "lwr"]))
    expect_true(all(confidence[, "lwr"] < confidence[, "fit"]))
    expect_warning(predict(fit, data.frame(x = 9)), class = "thetahat_extrapolation")
    expect_error(predict(fit, data.frame(z = 1)), class = "thetahat_missing_column")
    expect_identical(dim(simulate(fit, 2)), c(39L, 2L))
    expect_identical(which(is.na(residuals(make(d, na.action = na.exclude)))), c(`7` = 7L))
  })

  test_that(paste(kind, "can be saved, and updated where its data are out of sight"), {
    inside <- function() {
      ballast <- numeric(1e6)
      environment(make) <- environment()
      make(conformance_data())
    }
    saved <- serialize(inside(), NULL)
    expect_lt(length(saved), 1e6)
    restored <- unserialize(saved)
    expect_equal(fitted(restored), fitted(fit))
    expect_equal(nobs(update(restored, subset = x > 2)), sum(d$x > 2, na.rm = TRUE))
  })
}

test_that("saved fits give the same answers in a new R process", {
  shape <- function(x, k) exp(-k * x)
  d <- conformance_data()
  fits <- c(lapply(makers, function(make) make(d)), list(fit_nls(y ~ a * shape(x, k), d)))
  answers <- quote(lapply(fits, function(fit) {
    list(confint(fit), residuals(fit), predict(fit, data.frame(x = 2, w = 1), se.fit = TRUE))
  }))
  file <- withr::local_tempfile()
  saveRDS(list(fits = fits, answers = answers), file)
  script <- withr::local_tempfile(lines = c(
    "saved <- readRDS(commandArgs(TRUE))", "library(thetahat)",
    "saveRDS(eval(saved$answers, saved), commandArgs(TRUE))"
  ))
  withr::local_envvar(R_TESTS = "", R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  expect_identical(system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, file))), 0L)
  expect_equal(readRDS(file), eval(answers), tolerance = 1e-7)
})
