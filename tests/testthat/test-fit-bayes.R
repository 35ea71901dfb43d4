test_that("the reference posteriors are matched with default settings, and by sampling", {
  reference <- read_reference_json("posteriordb", "reference.json")
  for (name in names(reference_posteriors)) {
    truth <- reference[[name]]
    d <- read_reference("posteriordb", truth$data)
    set.seed(1)
    expect_warning(fit <- reference_posteriors[[name]](d), NA)
    expect_posterior(fit, truth$mean, truth$sd, truth$mcse_mean, truth$mcse_sd)
    if (fit$method == "exact") {
      expect_digits(coef(fit), truth$quadrature_mean, 8)
      expect_digits(sqrt(diag(vcov(fit))), truth$quadrature_sd, 8)
      fit <- reference_posteriors[[name]](d, method = "nuts")
    }
    if (!is.null(truth$quadrature_mean)) {
      expect_posterior(fit, truth$quadrature_mean, truth$quadrature_sd)
    }
  }
})

test_that("NIST's mcmc01 keeps its digits under every method", {
  truth <- read_reference_json("nist", "mcmc", "certified.json")$mcmc01
  d <- read_reference("nist", "mcmc", "mcmc01.csv")
  fit <- function(method) fit_bayes(y ~ dnorm(mu, sigma), d, sigma ~ dreciprocal(), method = method)
  for (method in c("exact", "quadrature")) {
    table <- coef(summary(fit(method)))[, c("mean", "sd", "lower", "median", "upper")]
    # The data themselves, as doubles, allow about eight digits of a spread.
    expect_digits(table["sigma", ], unlist(truth$sigma), 7)
    expect_digits(table["mu", -2], unlist(truth$mu)[-2], 15)
    expect_digits(table["mu", "sd"], truth$mu$sd, 7)
  }
  set.seed(1)
  number <- function(name) as.numeric(c(truth$mu[[name]], truth$sigma[[name]]))
  expect_posterior(fit("nuts"), number("mean"), number("sd"))
})

test_that("low counts give the gamma posterior, with its mode on the boundary", {
  d <- read_case(16)
  truth <- list(
    a = c(3.1020408, 0.35582849, 2.4440553, 3.8372714, 3.0612245),
    b = c(0.11764706, 0.11764706, 0.0029785656, 0.43398582, 0)
  )
  for (name in names(truth)) {
    fit <- function(method) {
      fit_bayes(
        count ~ dpois(lambda), d[d$site == name, ], lambda ~ dgamma(shape = 1, rate = 0.5),
        method = method, start = c(lambda = 0.5)
      )
    }
    for (method in c("exact", "quadrature")) {
      expect_digits(
        coef(summary(fit(method)))[, c("mean", "sd", "lower", "upper", "mode")], truth[[name]], 7
      )
    }
    set.seed(2)
    sampled <- fit("nuts")
    expect_posterior(sampled, truth[[name]][1], truth[[name]][2])
    expect_digits(coef(sampled, loss = "zero_one"), truth[[name]][5], 7)
    expect_digits(coef(fit("map")), truth[[name]][5], 7)
  }
  expect_true(is.na(vcov(fit("map"))))
  expect_output(print(fit("map")), "on a bound")
})

conjugate_fits <- function(method) {
  d <- data.frame(
    x = c(1, 2, 4, 5, 7), y = c(2.1, 2.9, 5.2, 5.8, 8.3), e = c(1, 2, 1, 3, 2) / 4,
    k = c(0, 3, 2, 6, 5)
  )
  fit <- function(...) fit_bayes(..., data = d, method = method)
  list(
    fit(y ~ dnorm(theta, 2), prior = theta ~ dnorm(1, 3)),
    fit(y ~ x, sd = ~e, counts = ~x, prior = list(x ~ dnorm(1, 0.1), . ~ dnorm(0, 2))),
    fit(y ~ a * exp(k0 * x) + b, sd = ~e, fixed = c(k0 = 0.1), prior = . ~ dnorm(0, 9)),
    fit(k ~ dbinom(10, p), prior = p ~ dbeta(0.5, 2)),
    fit(k ~ dgeom(p)),
    fit(k ~ dpois(rate * x), prior = rate ~ dgamma(2, scale = 3)),
    fit(y ~ dexp(rate), counts = ~x, prior = rate ~ dexp(2)),
    fit(y ~ dgamma(3, rate), prior = rate ~ dgamma(2, 1))
  )
}

test_that("closed forms, quadrature and sampling agree, evidence included", {
  set.seed(3)
  fits <- lapply(c("auto", "quadrature", "nuts"), conjugate_fits)
  for (k in seq_along(fits[[1]])) {
    exact <- fits[[1]][[k]]
    integrated <- fits[[2]][[k]]
    sampled <- fits[[3]][[k]]
    expect_identical(exact$method, "exact")
    expect_digits(coef(summary(integrated)), coef(summary(exact))[, 1:6], 6)
    expect_digits(vcov(integrated)[exact$free, exact$free], vcov(exact)[exact$free, exact$free], 6)
    expect_digits(
      as.numeric(marginal_likelihood(integrated)), as.numeric(marginal_likelihood(exact)), 8
    )
    expect_posterior(sampled, coef(exact)[exact$free], exact$estimates[, "sd"])
    bridged <- marginal_likelihood(sampled)
    expect_lt(abs(bridged$log_value - as.numeric(marginal_likelihood(exact))), 4 * bridged$error)
  }
})

test_that("a normal mean weighs the prior and the data by their precisions", {
  y <- c(4.1, 5.3, 3.8)
  table <- coef(summary(fit_bayes(y ~ dnorm(theta, 2), data.frame(y), theta ~ dnorm(1, 3))))
  precisions <- c(1 / 9, 3 / 4)
  expect_digits(table[, c("prior_weight", "data_weight")], precisions / sum(precisions), 13)
  expect_digits(
    table[, c("mean", "sd")], c(weighted.mean(c(1, mean(y)), precisions), sum(precisions)^-0.5), 13
  )
})

test_that("under the reciprocal prior a linear model has the intervals of least squares", {
  d <- transform(mtcars, cyl = factor(cyl))
  fit <- fit_bayes(mpg ~ wt * cyl + offset(hp / 50), d, sigma ~ dreciprocal(), weights = ~gear)
  peer <- lm(mpg ~ wt * cyl + offset(hp / 50), d, weights = gear)
  expect_digits(confint(fit)[1:6, ], confint(peer), 10)
  new <- d[c(1, 5, 20), ]
  expect_digits(predict(fit, new, "credible"), predict(peer, new, interval = "confidence"), 10)
  expect_digits(
    predict(fit, new, "predictive"),
    predict(peer, new, interval = "prediction", weights = new$gear), 10
  )
})

test_that("censored lifetimes are conjugate too", {
  skip_if_not_installed("survival")
  d <- data.frame(t = c(2, 5, 1, 9, 9), failed = c(1, 1, 1, 0, 0))
  fit <- fit_bayes(survival::Surv(t, failed) ~ dexp(rate), d, rate ~ dgamma(2, 4))
  expect_identical(fit$method, "exact")
  expect_digits(confint(fit), qgamma(c(0.025, 0.975), 5, 30), 12)
})

test_that("with flat priors the mode and its covariance are those of fit_ml", {
  fits <- list(
    fit_ml(am ~ wt + hp, mtcars, family = binomial()),
    fit_ml(Wind ~ dweibull(shape, scale), airquality, submodels = list(log(scale) ~ Temp)),
    fit_ml(rate ~ dnorm(top[state] * conc / (half + conc), s), Puromycin),
    fit_ml(y ~ epoch_ms, read_case(6), family = gaussian())
  )
  for (fit in fits) {
    expect_silent(
      mode <- fit_bayes(
        fit$formula, fit_data(fit), family = fit$arguments$family,
        submodels = fit$arguments$submodels, method = "map"
      )
    )
    expect_digits(coef(mode), coef(fit), 7)
    expect_digits(diag(vcov(mode)), diag(vcov(fit)), 5)
    expect_digits(logLik(mode), logLik(fit), 7)
  }
})

test_that("the mode under a Laplace prior is the lasso", {
  d <- data.frame(g = factor(1:4), y = c(3, -0.4, 0.9, -2))
  fit <- fit_bayes(y ~ 0 + g, d, . ~ dlaplace(0, 1), sd = 1, method = "map")
  expect_lt(max(abs(coef(fit) - c(2, 0, 0, -1))), 1e-7)
})

test_that("a fit hands over its model, rows, errors and bounds", {
  d <- transform(Puromycin, e = 5 + rate / 20)
  curve <- fit_nls(
    rate ~ top * conc / (half + conc), d, sd = ~e, subset = state == "treated", upper = c(top = 205)
  )
  fit <- fit_bayes(curve, prior = half ~ dlnorm(-3, 1))
  own <- d[d$state == "treated", ]
  truth <- grid_posterior(function(top, half) {
    terms <- Map(
      function(x, y, e) dnorm(y, top * x / (half + x), e, log = TRUE), own$conc, own$rate, own$e
    )
    Reduce(`+`, terms) + dlnorm(half, -3, 1, log = TRUE)
  }, c(160, 205), c(0.01, 0.1))
  expect_identical(fit$method, "quadrature")
  expect_digits(coef(fit), truth$mean, 5)
  expect_digits(vcov(fit), truth$covariance, 3)
  expect_equal(
    coef(fit_bayes(fit_ls(dist ~ speed, cars, weights = ~speed)))[1:2],
    coef(lm(dist ~ speed, cars, weights = speed))
  )
  expect_identical(nobs(update(fit, subset = NULL)), 23)
})

test_that("several responses each have their own noise, and noise may follow the mean", {
  set.seed(4)
  d <- data.frame(x = 1:30, u = rnorm(30, 2 * 1:30, 1), v = rnorm(30, 60 - 1:30, 5))
  joint <- fit_bayes(list(u ~ 2 * b * x, v ~ a - b * x), d, method = "map")
  peer <- fit_ml(list(u ~ dnorm(2 * b * x, su), v ~ dnorm(a - b * x, sv)), d)
  expect_digits(
    coef(joint)[c("a", "b", "sigma.u", "sigma.v")], coef(peer)[c("a", "b", "su", "sv")], 7
  )
  expect_length(predict(joint, d[1:2, ], "predictive", response = "v"), 6)
  relative <- fit_bayes(v ~ x, d, weights = ~ 1 / .fitted^2, method = "map")
  expect_digits(coef(relative), coef(fit_ml(v ~ dnorm(a + b * x, s * (a + b * x)), d)), 6)
})

test_that("a seed gives the same draws at any number of threads", {
  draws <- lapply(1:3, function(threads) {
    set.seed(5)
    as.matrix(fit_bayes(
      breaks ~ wool + tension, warpbreaks, family = poisson(),
      control = fit_control(threads = threads)
    ))
  })
  expect_identical(draws[[1]], draws[[2]])
  expect_identical(draws[[1]], draws[[3]])
})

test_that("the ranks of the truth among the draws are uniform", {
  set.seed(6)
  d <- data.frame(g = rep(1:4, each = 3))
  priors <- list(u[g] ~ dnorm(mu, tau), mu ~ dnorm(0, 1), tau ~ dnorm(0, 1))
  ranks <- replicate(150, {
    mu <- rnorm(1)
    tau <- abs(rnorm(1))
    u <- rnorm(4, mu, tau)
    d$y <- rpois(12, exp(u[d$g]))
    fit <- suppressWarnings(fit_bayes(y ~ dpois(exp(u[g])), d, priors, draws = 190, chains = 1))
    colSums(
      as.matrix(fit)[seq(10, 190, 10), c("u[1]", "mu", "tau")] < rep(c(u[1], mu, tau), each = 19)
    )
  })
  for (k in 1:3) expect_gt(chisq.test(tabulate(ranks[k, ] %/% 4 + 1, 5))$p.value, 0.002)
})

test_that("a density that only R can evaluate is sampled too", {
  dopaque <- function(x, m, log = FALSE) do.call(dlogis, list(x, m, log = log))
  d <- data.frame(y = c(0.3, 1.9, -0.4, 2.2))
  fit <- function(formula) fit_bayes(formula, d, m ~ dnorm(0, 1))
  expect_digits(
    coef(summary(fit(y ~ dopaque(m))))[, 1:3], coef(summary(fit(y ~ dlogis(m))))[, 1:3], 8
  )
})

test_that("a saved fit answers without its workspace", {
  make <- function() {
    ballast <- numeric(1e6)
    width <- 2
    fit_bayes(
      dist ~ speed, cars, list(speed ~ dnorm(3, width), . ~ dnorm(0, 50), sigma ~ dexp(0.1))
    )
  }
  set.seed(7)
  saved <- serialize(make(), NULL)
  expect_lt(length(saved), 1e6)
  fit <- unserialize(saved)
  expect_true(is.finite(as.numeric(marginal_likelihood(fit))))
  expect_identical(update(fit, method = "map")$method, "map")
})

test_that("a missing column of a linear formula does not turn it into a curve", {
  expect_error(fit_bayes(mpg ~ wt + colour, mtcars), class = "thetahat_missing_column")
  expect_named(coef(fit_bayes(mpg ~ wt + shift, mtcars, parameters = "shift")), c("shift", "sigma"))
})

test_that("a method that cannot apply is refused", {
  expect_error(
    fit_bayes(dist ~ speed, cars, method = "quadrature"), class = "thetahat_too_many_parameters"
  )
  expect_error(
    fit_bayes(dist ~ speed, cars, speed ~ dexp(1), method = "exact"),
    class = "thetahat_not_conjugate"
  )
  expect_error(fit_bayes(dist ~ speed, cars, draws = 0), class = "thetahat_bad_argument")
  expect_error(fit_bayes(dist ~ speed, cars, draws = 1e9), class = "thetahat_too_large")
})
