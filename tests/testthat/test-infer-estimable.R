test_that("an empty cell is NA with a warning in every class, whatever the reference level", {
  cells <- data.frame(a = c("a3", "a2"), b = "b2")
  for (levels in list(c("a1", "a2", "a3"), c("a3", "a1", "a2"))) {
    d <- transform(read_search_case(11), a = factor(a, levels))
    fits <- suppressWarnings(list(
      fit_ls(y ~ a * b, d), fit_ls(y ~ a * b, d, cov = diag(nrow(d))),
      fit_ml(y ~ a * b, d, family = poisson()), fit_ml(y ~ a * b, chunks(d), family = poisson()),
      fit_ml(y ~ dpois(mu), d, submodels = log(mu) ~ a * b),
      fit_nls(y ~ exp(m), d, submodels = m ~ a * b)
    ))
    for (fit in fits) {
      expect_warning(
        found <- predict(fit, cells, interval = "confidence"), "row 1 ",
        class = "thetahat_not_estimable"
      )
      expect_true(all(is.na(found[1, ])))
      expect_digits(found[2, "fit"], 13.25, 8)
      expect_false(anyNA(found[2, ]))
    }
  }
  d$all <- 1
  groups <- suppressWarnings(fit_ml(y ~ a * b, d, family = poisson(), by = ~all))
  expect_warning(found <- predict(groups, cbind(cells, all = 1)), class = "thetahat_not_estimable")
  expect_equal(unname(found), c(NA, 13.25))
})

test_that("a new row that breaks a relation between columns is not estimable", {
  d <- transform(warpbreaks, x = sin(seq_along(breaks)))
  d$z <- 2 * d$x + 1
  new <- data.frame(x = 0.25, z = c(1.5, 1))
  expected <- predict(glm(breaks ~ x, poisson(), d), new[1, ], type = "response")
  for (fit in suppressWarnings(list(
    fit_ml(breaks ~ x + z, d, family = poisson()), fit_ml(breaks ~ dpois(exp(a + b * x + c * z)), d)
  ))) {
    expect_warning(found <- predict(fit, new), class = "thetahat_not_estimable")
    expect_equal(unname(found), c(unname(expected), NA), tolerance = 1e-7)
  }
  fit <- suppressWarnings(fit_ls(breaks ~ x + z, d))
  expect_warning(
    expect_true(is.na(derive(fit, ~ x + z)$estimate)), class = "thetahat_not_estimable"
  )
})

test_that("a curve with redundant parameters still predicts what the data determine", {
  d <- read_case(3)
  fit <- suppressWarnings(fit_nls(y ~ base + a * exp(b * x + c), d))
  new <- data.frame(x = mean(d$x))
  expect_silent(found <- predict(fit, new))
  expect_digits(found, predict(fit_nls(y ~ base + a * exp(b * x), d), new), 7)
})

test_that("invert() takes a probability for any binomial model", {
  d <- transform(read_search_case(20), n = 25)
  expected <- c(5.6158179, 5.1751076, 6.0736799)
  for (fit in list(
    fit_ml(y ~ dbinom(25, plogis(a + b * dose)), d), fit_ml(y ~ dbinom(n, plogis(a + b * dose)), d),
    fit_ml(y ~ dbinom(n, p), d, submodels = logit(p) ~ dose),
    fit_ml(cbind(y, 25 - y) ~ dose, d, family = binomial())
  )) {
    expect_digits(unlist(invert(fit, 0.5)[c("estimate", "lower", "upper")]), expected, 6)
    expect_error(invert(fit, 12.5), "probability", class = "thetahat_bad_argument")
  }
  fit <- fit_ml(y ~ dbinom(n, plogis(a + b * dose)), d)
  set.seed(1)
  expect_digits(
    unlist(invert(fit, 0.5, interval = "bootstrap")[c("lower", "upper")]), expected[-1], 1.5
  )
  posterior <- fit_bayes(fit, prior = list(a + b ~ dnorm(0, 100)))
  expect_digits(unlist(invert(posterior, 0.5)[c("estimate", "lower", "upper")]), expected, 2)
  noisy <- invert(fit, 0.5, replicates = 1, newdata = data.frame(n = 25))
  expect_digits(noisy$estimate, expected[1], 6)
  expect_true(noisy$lower < expected[2] && noisy$lower > 3)
})
