glm_data <- function(n = 90) {
  set.seed(21)
  d <- data.frame(x = runif(n, 0, 2), z = rnorm(n), g = gl(3, 1, n), id = gl(15, n / 15), k = 8)
  transform(
    d, hit = rbinom(n, 1, plogis(x - 1)), s = rbinom(n, 8, plogis(x - 1)), count = rpois(n, exp(x)),
    size = rgamma(n, 5, 5 / (1 + x))
  )
}

glm_cases <- list(
  list(hit ~ x + g, binomial()), list(cbind(s, k - s) ~ x + z, binomial("probit")),
  list(count ~ x + offset(z / 10), poisson()), list(size ~ x + g, Gamma()),
  list(size ~ x, gaussian("log"))
)

tight_glm <- function(formula, family, d) {
  first <- glm(formula, family, d, control = list(epsilon = 1e-14, maxit = 100))
  glm(formula, family, d, start = coef(first), control = list(epsilon = 1e-15))
}

test_that("with a family, influence measures and sandwiches are those of glm()", {
  skip_if_not_installed("sandwich")
  d <- glm_data()
  for (case in glm_cases) {
    ours <- fit_ml(case[[1]], d, case[[2]])
    theirs <- tight_glm(case[[1]], case[[2]], d)
    for (measure in list(hatvalues, rstandard, rstudent, cooks.distance)) {
      expect_equal(measure(ours), measure(theirs), tolerance = 1e-7)
    }
    own <- names(coef(theirs))
    # stats has the wrong sign where the link falls.
    sign <- if (case[[2]]$link == "inverse") -1 else 1
    expect_equal(dfbeta(ours), sign * dfbeta(theirs), tolerance = 1e-7)
    for (type in c("HC0", "HC1", "HC3")) {
      expect_equal(
        vcov(ours, type = type)[own, own], sandwich::vcovHC(theirs, type), tolerance = 1e-7
      )
    }
    expect_equal(
      vcov(ours, cluster = ~id)[own, own], sandwich::vcovCL(theirs, d$id), tolerance = 1e-7
    )
    expect_true(all(diag(vcov(ours, type = "sandwich")) > 0))
  }
})

test_that("the changes in the coefficients are near those of refitting", {
  d <- glm_data(300)
  gamma <- fit_ml(size ~ x, d, Gamma())
  expect_gt(min(dfbeta(gamma)[1, ] / (coef(gamma) - coef(update(gamma, subset = -1)))[1:2]), 0)
  fit <- fit_ml(size ~ dlnorm(a + b * x, s0), d)
  exact <- t(vapply(1:20, function(i) coef(fit) - coef(update(fit, subset = -i)), coef(fit)))
  expect_gt(min(diag(cor(dfbeta(fit)[1:20, ], exact))), 0.97)
})

test_that("the sandwich of a density is that of its scores", {
  d <- glm_data()
  fit <- fit_ml(size ~ dnorm(a + b * x, spread), d)
  expect_digits(vcov(fit, type = "sandwich")[1:2, 1:2], vcov(fit_ls(size ~ x, d), type = "HC0"), 8)
  expect_error(hatvalues(fit), class = "thetahat_not_supported")
})

test_that("terms and degrees of a family are chosen as for glm()", {
  d <- glm_data()
  ours <- fit_ml(count ~ x + z * g, d, poisson())
  theirs <- glm(count ~ x + z * g, poisson(), d)
  expect_equal(as.matrix(drop1(ours)), as.matrix(drop1(theirs, test = "Chisq")), tolerance = 1e-7)
  expect_digits(
    AIC(select_terms(ours, criterion = "AIC", trace = FALSE)), AIC(step(theirs, trace = 0)), 9
  )
  expect_equal(select_degree(count ~ x, d, family = poisson(), max_degree = 3)$degree, 1)
})

test_that("the ED50 has Fieller's interval, and MASS's standard error", {
  skip_if_not_installed("MASS")
  d <- glm_data()
  fit <- fit_ml(cbind(s, k - s) ~ x, d, binomial())
  found <- invert(fit, c(0.5, 0.6))
  theirs <- MASS::dose.p(tight_glm(cbind(s, k - s) ~ x, binomial(), d), p = c(0.5, 0.6))
  expect_digits(unlist(found[c("estimate", "std.error")]), c(theirs, attr(theirs, "SE")), 7)
  at <- predict(
    fit, data.frame(x = c(found$lower[1], found$upper[1])), type = "link", se.fit = TRUE
  )
  expect_digits(at$fit / at$se.fit, qnorm(c(0.025, 0.975)), 9)
  curve <- invert(fit_ml(s ~ dbinom(8, plogis(slope * (x - ed50))), d), 0.5)
  expect_digits(curve$estimate, found$estimate[1], 7)
})

test_that("a posterior inverts to its credible interval", {
  line <- invert(fit_ls(dist ~ speed, cars, sd = 15), 40)
  expect_digits(invert(fit_bayes(dist ~ speed, cars, sd = 15), 40)[2:5], line[2:5], 7)
})

test_that("right likelihoods seldom raise an alarm, and wrong ones do", {
  set.seed(5)
  x <- runif(80, 0, 2)
  makers <- list(
    function() fit_ml(y ~ x, list(x = x, y = rbinom(80, 1, plogis(x - 1))), binomial()),
    function() fit_ml(y ~ x, list(x = x, y = rpois(80, exp(x - 1))), poisson()),
    function() fit_ml(y ~ dweibull(k, exp(a + b * x)), list(x = x, y = rweibull(80, 2, exp(x))))
  )
  rate <- mean(vapply(makers, function(make) mean(replicate(80, any(check_fit(make())$alarm))), 0))
  # Two standard errors above 5%, for 240 fits.
  expect_lt(rate, 0.078)
  alarms <- function(fit) with(check_fit(fit), check[alarm])
  d <- data.frame(
    x = x, wide = rnbinom(80, 1, mu = 5 * exp(x)), bent = rpois(80, exp(3 - 2 * (x - 0.7)^2))
  )
  expect_true("dispersion" %in% alarms(fit_ml(wide ~ x, d, poisson())))
  expect_true("curvature" %in% alarms(fit_ml(bent ~ x, d, poisson())))
  expect_true("normality" %in% alarms(fit_ml(wide ~ dnorm(mu, s), d)))
  expect_true("curvature" %in% alarms(fit_bayes(log1p(bent) ~ x, d)))
})

test_that("influence is glm's under every link", {
  set.seed(12)
  d <- data.frame(x = runif(60), m = sample(4:9, 60, TRUE), w = runif(60, 1, 2))
  d <- transform(d, s = rbinom(60, m, 0.3 + 0.4 * x), y = rgamma(60, 20, 20 / (2 + x)))
  own <- modifyList(make.link("probit"), list(name = "own"))
  families <- c(
    lapply(list("logit", "probit", "cloglog", "cauchit", own), function(link) binomial(link)),
    lapply(c("identity", "log", "inverse", "sqrt", "1/mu^2"), function(link) Gamma(make.link(link)))
  )
  for (family in families) {
    formula <- if (family$family == "Gamma") y ~ x else cbind(s, m - s) ~ x
    fit <- suppressMessages(fit_ml(formula, d, family, weights = if (family$family == "Gamma") d$w))
    d$prior <- if (family$family == "Gamma") d$w else 1
    truth <- glm(formula, family, d, prior, control = glm.control(1e-14, 100))
    for (measure in c(hatvalues, rstandard, cooks.distance)) {
      expect_equal(measure(fit), measure(truth), tolerance = 1e-5)
    }
  }
})
