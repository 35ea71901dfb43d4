local_no_pooling()

test_that("a curve in chunks is the curve in memory, from a sample that is a small part of them", {
  d <- sorted_table(60000)
  d$g[59990] <- "rare"
  d$g[59995] <- "never used"
  d$y[59995] <- NA
  source <- chunks(c(list(d[0, ]), cut_up(d, 4), list(transform(d[1:2, ], y = NA))))
  formula <- y ~ a * exp(-rate * x) + level[g]
  fit <- fit_nls(formula, source, weights = ~w)
  whole <- fit_nls(formula, d, weights = ~w)
  expect_same_fit(fit, whole)
  expect_equal(
    predict(fit, d[1:3, ], interval = "prediction"),
    predict(whole, d[1:3, ], interval = "prediction")
  )
  expect_equal(fit$ranges, whole$ranges)
  expect_output(print(fit), "59,997 observations \\(dropped: 5 rows")
  expect_error(fitted(fit), class = "thetahat_rows_not_kept")
})

test_that("bounds, submodels, reweighting and several responses work on chunks", {
  d <- sorted_table()
  d$z <- 300 * exp(-0.3 * d$x) + sin(1:600)
  both <- function(formula, ..., digits = 9) {
    expect_same_fit(fit_nls(formula, chunks(cut_up(d, 3)), ...), fit_nls(formula, d, ...), digits)
  }
  both(y ~ a * exp(-rate * x), submodels = log(a) ~ g + factor(k), subset = x > 2, counts = ~k)
  both(y ~ a[k] * exp(-r * x), where = r ~ 1 / tau, sd = ~ 0.1 + .fitted / 9, digits = 8)
  both(list(y ~ a * exp(-rate * x), z ~ b * exp(-rate * x)), digits = 8)
  bounded <- fit_nls(y ~ a * exp(-rate * x) + b, chunks(cut_up(d, 3)), upper = c(b = -0.5))
  expect_equal(coef(bounded), coef(update(bounded, data = d)))
  fit <- fit_nls(y ~ a * exp(-rate * x), chunks(cut_up(d, 2)))
  whole <- update(fit, data = d)
  expect_equal(confint(fit), confint(whole, method = "wald"))
  expect_equal(test_coef(fit, ~ a == 4, method = "lr"), test_coef(whole, ~ a == 4, method = "lr"))
})

test_that("the NIST curves in chunks have the certified values", {
  sets <- read_reference_json("nist", "nonlinear", "certified.json")
  for (name in c("Misra1a", "Hahn1", "MGH10", "Bennett5", "Lanczos3", "Thurber")) {
    set <- sets[[name]]
    d <- read_reference("nist", "nonlinear", paste0(name, ".csv"))
    start <- setNames(as.numeric(set$start2), set$parameters)
    # With empty rows, the sample is not all of the data, and the chunks are read again.
    fit <- fit_nls(as.formula(set$formula), chunks(c(cut_up(d, 3), list(d[1:2, ] * NA))), start)
    expect_digits(coef(fit)[set$parameters], set$estimate, 9.9, name)
  }
})

test_that("a curve that looks across rows is refused", {
  source <- chunks(cut_up(sorted_table(), 3))
  across <- function(x, rate) rev(exp(-rate * rev(x - x[1])))
  expect_error(
    fit_nls(y ~ a * exp(-rate * (x - mean(x))), source), "mean\\(x\\)",
    class = "thetahat_whole_data_term"
  )
  expect_error(
    fit_nls(y ~ a * across(x, rate), source, c(a = 3, rate = 0.3)),
    class = "thetahat_whole_data_term"
  )
})
