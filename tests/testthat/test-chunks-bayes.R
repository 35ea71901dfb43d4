local_no_pooling()

expect_same_posterior <- function(fit, whole, digits = 10) {
  expect_identical(fit$method, whole$method)
  expect_digits(
    c(coef(fit), sqrt(diag(vcov(fit)))), c(coef(whole), sqrt(diag(vcov(whole)))), digits
  )
  expect_digits(c(logLik(fit), nobs(fit)), c(logLik(whole), nobs(whole)), digits)
}

counted_table <- function() {
  d <- sorted_table()
  transform(d, count = rpois(600, 3 * d$w), hits = rbinom(600, 7, 0.3))
}

test_that("conjugate posteriors and modes on chunks are those in memory", {
  d <- counted_table()
  source <- chunks(c(list(transform(d[1:2, ], y = NA, count = NA, hits = NA)), cut_up(d, 4)))
  both <- function(formula, ..., digits = 10) {
    fits <- lapply(list(source, d), function(data) {
      set.seed(1)
      fit_bayes(formula, data, ...)
    })
    expect_same_posterior(fits[[1]], fits[[2]], digits)
    fits
  }
  both(y ~ x * g, weights = ~w)
  fits <- both(y ~ x + g, sd = 0.2, prior = list(. ~ dnorm(0, 1), `(Intercept)` ~ dnorm(0, 9)))
  expect_equal(marginal_likelihood(fits[[1]]), marginal_likelihood(fits[[2]]))
  expect_output(print(summary(fits[[1]])), "598 observations")
  set.seed(2)
  expect_equal(predict(fits[[1]], d[1:2, ]), predict(fits[[2]], d[1:2, ]))
  both(y ~ dnorm(level[g] + slope * x, s))
  both(count ~ dpois(rate[g] * w), prior = rate ~ dgamma(2, 1))
  both(hits ~ dbinom(7, p), prior = p ~ dbeta(2, 2), counts = ~k)
  both(count ~ dpois(rate), prior = rate ~ dlnorm(0, 1), digits = 7)
  both(count ~ x + g, family = poisson(), prior = x ~ dnorm(0, 0.1), method = "map")
  both(y ~ a * exp(-rate * x), prior = rate ~ dlnorm(0, 1), method = "map")
  expect_error(fit_bayes(count ~ x + g, source, family = poisson()), class = "thetahat_needs_rows")
})

test_that("a normal linear model on chunks can be sampled, and can start from a fit", {
  d <- sorted_table()
  line <- fit_ls(y ~ x + g, chunks(cut_up(d, 3)))
  set.seed(1)
  fit <- fit_bayes(line, prior = x ~ dcauchy(0, 5))
  expect_identical(fit$method, "nuts")
  # The prior is all but flat here, and 4000 draws place a mean within a tenth of its sd.
  expect_lt(max(abs(coef(fit)[1:4] - coef(line)) / sqrt(diag(vcov(line)))), 0.1)
})

test_that("ill-conditioned NIST sets keep their digits", {
  sets <- read_reference_json("nist", "linear", "certified.json")
  for (name in c("Filip", "Longley", "Wampler5")) {
    d <- read_reference("nist", "linear", paste0(name, ".csv"))
    fit <- fit_bayes(as.formula(sets[[name]]$formula), chunks(cut_up(d, 4)))
    expect_digits(head(coef(fit), -1), sets[[name]]$estimate, 10, name)
  }
})

test_that("a conjugate fit takes in new rows without reading the old", {
  d <- counted_table()
  pieces <- cut_up(d, 3)
  for (model in list(list(y ~ x), list(count ~ dpois(rate), prior = rate ~ dgamma(2, 1)))) {
    file <- write_chunks(pieces[1], function(table, file, ...) saveRDS(table, file))
    fit <- do.call(fit_bayes, c(model, list(data = chunks(file, read = readRDS))))
    unlink(file)
    fit <- update(update(fit, add = pieces[[2]]), add = chunks(pieces[3]))
    whole <- do.call(fit_bayes, c(model, list(data = d)))
    expect_same_posterior(fit, whole)
    expect_same_posterior(update(update(whole, data = d[1:9, ]), add = d[-(1:9), ]), whole)
  }
})
