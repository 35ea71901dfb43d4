mode_under <- function(prior, formula = len ~ supp * dose, data = ToothGrowth, ...) {
  coef(fit_bayes(formula, data, prior, method = "map", ...))
}

test_that("a prior finds its coefficients by name, by term and by the dot", {
  pin <- function(value) bquote(dnorm(.(value), 1e-6))
  priors <- lapply(Map(call, "~", alist((Intercept), supp:dose, .), lapply(1:3, pin)), eval)
  expect_equal(unname(mode_under(unname(priors))[1:4]), c(1, 3, 3, 2), tolerance = 1e-6)
  expect_gt(mode_under(. ~ dnorm(0, 1e-6))[["sigma"]], 10)
  found <- mode_under(list(m ~ dnorm(5, 1e-6), m["VC"] ~ dnorm(7, 1e-6)), len ~ dnorm(m[supp], s))
  expect_equal(unname(found[1:2]), c(5, 7), tolerance = 1e-6)
  found <- mode_under(m ~ dnorm(c(VC = 1, OJ = 2), 1e-6), len ~ dnorm(m[supp], s))
  expect_equal(unname(found[1:2]), c(2, 1), tolerance = 1e-6)
})

test_that("the arguments of a prior may be workspace values and summaries of the data", {
  width <- 2.5
  expect_equal(
    mode_under(dose ~ dnorm(0, width / sd(dose))),
    mode_under(eval(bquote(dose ~ dnorm(0, .(2.5 / sd(ToothGrowth$dose))))))
  )
})

test_that("a prior is cut to its parameter's range, and normalised again", {
  y <- c(0.4, -1.1, 0.2)
  fit <- fit_bayes(y ~ dnorm(0, s), data.frame(y), s ~ dnorm(1, 2), upper = c(s = 4))
  joint <- Vectorize(function(s) prod(dnorm(y, 0, s)) * dnorm(s, 1, 2) / diff(pnorm(c(0, 4), 1, 2)))
  expect_digits(
    as.numeric(marginal_likelihood(fit)), log(integrate(joint, 0, 4, rel.tol = 1e-12)$value), 9
  )
  expect_output(print(fit), "s ~ dnorm(1, 2), from 0 to 4", fixed = TRUE)
})

test_that("the normalising term of a cut prior follows the parameters in it", {
  fit <- fit_bayes(
    y ~ dnorm(a, 1), data.frame(y = 0.3), list(a ~ dnorm(m, 1), m ~ dnorm(0, 1)), lower = c(a = 0)
  )
  truth <- grid_posterior(function(a, m) {
    dnorm(0.3, a, log = TRUE) +
      dnorm(a, m, log = TRUE) -
      pnorm(m, log.p = TRUE) +
      dnorm(m, log = TRUE)
  }, c(0, 6), c(-7, 7))
  expect_digits(coef(fit), truth$mean, 3.5)
  expect_digits(as.numeric(marginal_likelihood(fit)), truth$log_evidence, 4)
})

test_that("both signs of a squared mean are kept, but not those of a squared scale", {
  d <- data.frame(y = c(9, 8.5), e = 0.1)
  expect_warning(
    fit <- fit_bayes(y ~ dnorm(m^2, 1), d, m ~ dnorm(0, 2)), class = "thetahat_several_modes"
  )
  expect_equal(test_coef(fit, ~ m < 0)$probability, 0.5)
  expect_gt(confint(fit_bayes(y ~ dnorm(8, sqrt(e^2 + s^2)), d, s ~ dnorm(0, 1)))[1], 0)
})

test_that("only a parameter for which it is safe gets a flat prior unasked", {
  curve <- demand ~ a * (1 - exp(-k * Time))
  expect_error(fit_bayes(curve, BOD), "`k` needs a prior.*k ~ d", class = "thetahat_needs_prior")
  expect_error(fit_bayes(Wind ~ dweibull(shape, scale), airquality), class = "thetahat_needs_prior")
  expect_error(
    fit_bayes(mpg ~ dstudent(df, m, 5), mtcars), "`df` needs", class = "thetahat_needs_prior"
  )
  expect_output(
    print(fit_bayes(curve, BOD, sd = 2, lower = c(k = 0.1), upper = c(k = 2))),
    "k ~ dflat(), from 0.1 to 2", fixed = TRUE
  )
  expect_identical(fit_bayes(am ~ dbern(plogis(a + b * wt)), mtcars)$improper, c("a", "b"))
})

# With known variances a hierarchy of normals is one multivariate normal.
test_that("levels may be nested, and may have predictors of their own", {
  set.seed(1)
  d <- data.frame(school = rep(1:9, each = 2), district = rep(c("n", "s", "w"), each = 6))
  d$size <- sqrt(d$school)
  d$y <- rnorm(18, d$size)
  fit <- fit_bayes(
    y ~ dnorm(theta[school], 1), d,
    list(
      theta[school] ~ dnorm(mu[district] + b * size, 0.3), mu[district] ~ dnorm(top, 0.7),
      top + b ~ dnorm(0, 2)
    )
  )
  same <- function(x) outer(x, x, "==")
  between <- 0.09 * same(d$school) + 0.49 * same(d$district) + 4 + 4 * tcrossprod(d$size)
  total <- between + diag(18)
  rows <- seq(1, 18, 2)
  fit$estimates <- fit$estimates[1:9, ]
  expect_posterior(
    fit, (between %*% solve(total, d$y))[rows],
    sqrt(diag(between - between %*% solve(total, between)))[rows]
  )
  evidence <- marginal_likelihood(fit)
  truth <- -(18 * log(2 * pi) + determinant(total)$modulus + sum(d$y * solve(total, d$y))) / 2
  expect_lt(abs(evidence$log_value - truth), 4 * evidence$error)
})

test_that("a lognormal level is the normal level of its logarithm", {
  set.seed(2)
  d <- data.frame(g = rep(1:6, each = 2), y = c(0, 1, 4, 2, 9, 7, 1, 1, 3, 0, 2, 5))
  top <- list(mu ~ dnorm(0, 2), tau ~ dexp(1))
  direct <- fit_bayes(y ~ dpois(k[g]), d, c(k ~ dlnorm(mu, tau), top))
  logged <- fit_bayes(y ~ dpois(exp(k[g])), d, c(k ~ dnorm(mu, tau), top))$estimates[7:8, ]
  direct$estimates <- direct$estimates[7:8, ]
  expect_posterior(
    direct, logged[, "mean"], logged[, "sd"], logged[, "mcse_mean"], logged[, "mcse_sd"]
  )
})

test_that("a hierarchy with many levels and little data in each mixes", {
  set.seed(3)
  d <- data.frame(g = 1:220, y = rnorm(220, 5, sqrt(1.25)))
  expect_warning(fit <- fit_bayes(y ~ dnorm(u[g], 1), d, list(u[g] ~ dnorm(mu, tau))), NA)
  truth <- grid_posterior(function(mu, tau) {
    -110 * log(1 + tau^2) - (219 * var(d$y) + 220 * (mu - mean(d$y))^2) / (2 + 2 * tau^2)
  }, c(4, 6), c(0, 1.5))
  expect_error(coef(fit, loss = "zero_one"), class = "thetahat_no_mode")
  fit$estimates <- fit$estimates[c("mu", "tau"), ]
  expect_posterior(fit, truth$mean, sqrt(diag(truth$covariance)))
})

test_that("faulty priors are errors that say what is wrong", {
  refused <- function(prior, class, pattern = NULL, formula = dist ~ speed) {
    expect_error(fit_bayes(formula, cars, prior), pattern, class = paste0("thetahat_", class))
  }
  refused(sped ~ dnorm(0, 1), "unknown_parameter", "Did you mean `speed`")
  refused(c ~ dnorm(0, 1), "unknown_parameter", "`c`", dist ~ dnorm(a + b * speed, s))
  refused(speed ~ dnorm(0, widht), "unknown_parameter", "`widht`")
  refused(list(speed ~ dnorm(0, 1), speed ~ dexp(1)), "duplicate_prior", "`speed`")
  refused(list(. ~ dnorm(0, 1), . ~ dexp(1)), "duplicate_prior")
  refused(list(speed ~ dnorm(m, 1), m ~ dnorm(speed, 1)), "circular_prior", "`speed` and `m`")
  refused(speed ~ dnorm(speed, 1), "circular_prior")
  refused(sigma ~ dunif(-2, -1), "prior_excludes_data", "`sigma`")
  refused(top ~ dunif(0, 100), "prior_excludes_data", "above 120", dist ~ dunif(0, top))
  refused(a + b ~ dunif(0, 1), "prior_excludes_data", NULL, dist ~ dunif(0, a + b * speed))
  refused(speed ~ normal(0, 1), "unknown_density")
  refused(speed ~ dpois(1), "bad_prior")
  refused(speed ~ dnorm(0, -1), "bad_prior", "`sd` must be positive")
  refused(speed ~ dnorm(c(1, 2), 1), "bad_prior")
  refused(list(speed = 3), "bad_argument")
})

test_that("a hierarchical prior on a factor gives the same posterior for any reference level", {
  fixed <- c(tau = 40, sigma = 55)
  # With the variances fixed, the posterior mean is the generalised least-squares estimate.
  indicators <- model.matrix(~ 0 + feed, chickwts)
  precision <- solve(40^2 * tcrossprod(indicators) + 55^2 * diag(71))
  centre <- sum(precision %*% chickwts$weight) / sum(precision)
  effects <- drop(40^2 * crossprod(indicators, precision %*% (chickwts$weight - centre)))
  for (reference in c("casein", "horsebean")) {
    d <- transform(chickwts, feed = relevel(feed, reference))
    for (prior in list(
      list(feed ~ dnorm(0, tau)), list(. ~ dnorm(0, tau), (Intercept) ~ dflat())
    )) {
      fit <- fit_bayes(weight ~ feed, d, prior = prior, fixed = fixed, method = "map", draws = 10)
      expect_digits(coef(fit)[c("(Intercept)", names(effects))], c(centre, effects), 6)
    }
  }
  expect_error(
    fit_bayes(weight ~ feed, chickwts, prior = list(feed ~ dnorm(mu, 40))), "intercept",
    class = "thetahat_needs_prior"
  )
  constant <- fit_bayes(weight ~ feed, chickwts, prior = list(feed ~ dnorm(0, 40)), method = "map")
  expect_named(coef(constant), c(names(coef(lm(weight ~ feed, chickwts))), "sigma"))
})

test_that("a level that has its column's name does not capture the prior of all levels", {
  d <- data.frame(g = rep(letters[1:8], each = 4), y = sin(1:32))
  get_mode <- function(data, ...) {
    coef(fit_bayes(y ~ theta[g], data, list(...), fixed = c(sigma = 1), method = "map", draws = 10))
  }
  # Four rows of variance 1, and a prior of variance 1 about 3.
  expected <- c((tapply(d$y, d$g, sum) + 3) / 5)
  expect_digits(get_mode(d, theta[g] ~ dnorm(3, 1))[1:8], expected, 7)
  expected[["g"]] <- expected[["g"]] - 3 / 5
  expect_digits(get_mode(d, theta[g] ~ dnorm(3, 1), theta["g"] ~ dnorm(0, 1))[1:8], expected, 7)
  d$h <- rep(c("h", "i"), each = 16)
  nested <- function(data) get_mode(data, theta[g] ~ dnorm(mu[h], 1), mu ~ dnorm(0, 5))
  expect_digits(nested(d), nested(transform(d, g = toupper(g), h = toupper(h))), 7)
})
