test_that("closed forms are met for Bernoulli, normal, exponential and Poisson samples", {
  y <- c(1, 0, 0, 1, 1, 1, 0, 1)
  fit <- fit_ml(y ~ dbern(p), data.frame(y))
  expect_digits(c(coef(fit), vcov(fit)), c(5 / 8, 15 / 512), 9)
  x <- cars$dist
  s <- sqrt(mean((x - mean(x))^2))
  fit <- fit_ml(dist ~ dnorm(mu, sigma), cars)
  expect_digits(c(coef(fit), errors_of(fit)), c(mean(x), s, s / sqrt(50), s / 10), 9)
  expect_digits(c(sigma(fit), logLik(fit)), c(s, sum(dnorm(x, mean(x), s, TRUE))), 10)
  fit <- fit_ml(dist ~ dexp(), cars)
  expect_digits(c(coef(fit), errors_of(fit)), c(1, 1 / sqrt(50)) / mean(x), 9)
  expect_digits(coef(fit_ml(dist ~ dpois, cars)), mean(x), 10)
})

test_that("every distribution's fit is the maximum of the likelihood that stats gives", {
  set.seed(2)
  d <- data.frame(y = rgamma(150, 4, 0.5), u = rbeta(150, 2, 5), k = rnbinom(150, 3, mu = 6))
  with(d, {
    total <- function(density, x) {
      function(a) sum(do.call(density, c(list(x), unname(a), log = TRUE)))
    }
    expect_maximum(fit_ml(y ~ dlnorm(), d), total(dlnorm, y))
    expect_maximum(fit_ml(y ~ dcauchy(), d), total(dcauchy, y))
    expect_maximum(fit_ml(y ~ dlogis(), d), total(dlogis, y))
    expect_maximum(fit_ml(y ~ dgamma(), d), total(dgamma, y))
    expect_maximum(fit_ml(y ~ dweibull(), d), total(dweibull, y))
    expect_maximum(fit_ml(u ~ dbeta(), d), total(dbeta, u))
    expect_maximum(fit_ml(k ~ dgeom(), d), total(dgeom, k))
    expect_maximum(fit_ml(k ~ dnbinom(), d), total(dnbinom, k))
    expect_maximum(fit_ml(k ~ dbinom(40, prob), d), function(a) sum(dbinom(k, 40, a, TRUE)))
    expect_maximum(fit_ml(y ~ dchisq(), d), total(dchisq, y))
    expect_maximum(fit_ml(y^2 ~ dstudent(), d), function(a) {
      sum(dt((y^2 - a[2]) / a[3], a[1], log = TRUE) - log(a[3]))
    })
    expect_maximum(fit_ml(y ~ dgumbel(), d), function(a) {
      sum((a[1] - y) / a[2] - exp((a[1] - y) / a[2]) - log(a[2]))
    })
    expect_maximum(fit_ml(y ~ dllogis(), d), function(a) {
      sum(dlogis(log(y), log(a[2]), 1 / a[1], TRUE) - log(y))
    })
  })
})

test_that("a gamma fit to large values is right, in any units", {
  d <- read_case(10)
  fit <- fit_ml(amount ~ dgamma(shape, rate), d)
  expect_digits(c(coef(fit), logLik(fit)), c(2.3846154, 5.7892100e-06, -687.90027), 7)
  expect_digits(errors_of(fit), c(0.44758846, 1.2090690e-06), 7)
  for (unit in c(1e-40, 1e-5, 1e30)) {
    scaled <- fit_ml(amount ~ dgamma(shape, rate), d * unit)
    expect_digits(c(coef(scaled), errors_of(scaled)), c(coef(fit), errors_of(fit)) / c(1, unit), 9)
  }
})

test_that("a normal likelihood gives the estimates of fit_ls and fit_nls", {
  line <- fit_ls(dist ~ speed, cars)
  fit <- fit_ml(dist ~ dnorm(b0 + b1 * speed, s), cars)
  expect_digits(coef(fit)[1:2], coef(line), 9)
  expect_digits(errors_of(fit)[1:2], errors_of(line) * sqrt(48 / 50), 8)
  expect_digits(AIC(fit), AIC(line), 12)
  d <- read_case(1)
  curve <- fit_nls(temp ~ base + amp * exp(-k * time), d)
  for (start in list(NULL, c(base = 1, amp = 1, k = 1, s = 1), c(k = 0.01))) {
    fit <- fit_ml(temp ~ dnorm(base + amp * exp(-k * time), s), d, start = start)
    expect_digits(coef(fit)[names(coef(curve))], coef(curve), 8)
  }
  fit <- fit_ml(rate ~ dnorm(top[state] * conc / (half + conc), s), Puromycin)
  expect_digits(
    coef(fit)[1:3], coef(fit_nls(rate ~ top[state] * conc / (half + conc), Puromycin)), 8
  )
})

test_that("timestamps cost no digits, in a family or in arithmetic", {
  d <- read_case(6)
  d$stamp <- as.POSIXct(d$stamp, tz = "UTC")
  d$high <- d$y + rep(c(-0.5, 0.5), 15) > median(d$y)
  d$seconds <- as.numeric(d$stamp) - as.numeric(d$stamp[1])
  near <- fit_ml(y ~ seconds, d, gaussian())
  for (fit in list(fit_ml(y ~ stamp, d, gaussian()), fit_ml(y ~ dnorm(b0 + b1 * stamp, s), d))) {
    expect_digits(coef(fit)[1:2], c(-34750554, 0.019953337), 7)
    expect_digits(
      c(coef(fit)[2:3], errors_of(fit)[2:3]), c(coef(near)[2:3], errors_of(near)[2:3]), 9
    )
    expect_digits(predict(fit, se.fit = TRUE)$se.fit, predict(near, se.fit = TRUE)$se.fit, 6)
    expect_digits(confint(fit)[2:3, ], confint(near)[2:3, ], 6)
  }
  far <- fit_ml(high ~ stamp + I(stamp^2), d, binomial())
  near <- fit_ml(high ~ seconds + I(seconds^2), d, binomial())
  expect_digits(
    c(coef(far)[3], errors_of(far)[3], logLik(far)),
    c(coef(near)[3], errors_of(near)[3], logLik(near)), 8
  )
})

test_that("the spread can have a model of its own", {
  set.seed(3)
  d <- data.frame(x = runif(80, 1, 9), e = runif(80, 0.2, 1))
  d$y <- rnorm(80, 2 + d$x, sqrt(d$e^2 + 0.5))
  normal <- function(spread) function(a) sum(dnorm(d$y, a[1] + a[2] * d$x, spread(a), TRUE))
  fit <- fit_ml(y ~ dnorm(b0 + b1 * x, sqrt(e^2 + s^2)), d)
  expect_maximum(fit, normal(function(a) sqrt(d$e^2 + a[3]^2)))
  expect_gt(coef(fit)[["s"]], 0)
  expect_maximum(fit_ml(y ~ dnorm(b0 + b1 * x, s * e), d), normal(function(a) a[3] * d$e))
  expect_maximum(
    fit_ml(y ~ dnorm(b0 + b1 * x, s), d, submodels = log(s) ~ e),
    normal(function(a) exp(a[3] + a[4] * d$e))
  )
  fit <- fit_ml(y ~ dnorm(mu, s * mu^power), d, where = list(mu ~ b0 + b1 * x))
  expect_maximum(fit, function(a) {
    mu <- a[["b0"]] + a[["b1"]] * d$x
    sum(dnorm(d$y, mu, a[["s"]] * mu^a[["power"]], TRUE))
  })
})

test_that("counts equal repeated rows, and a list of formulas adds likelihoods", {
  table <- data.frame(k = 0:6, times = c(20, 31, 17, 9, 0, 5, 3))
  fit <- fit_ml(k ~ dnbinom(size, mu = mu), table, counts = ~times)
  long <- fit_ml(k ~ dnbinom(size, mu = mu), table[rep(1:7, table$times), ])
  expect_digits(
    c(coef(fit), vcov(fit)[c(1, 4)], BIC(fit)), c(coef(long), vcov(long)[c(1, 4)], BIC(long)), 8
  )
  d <- data.frame(events = c(3, 5, NA, 4), wait = c(0.2, 0.4, 0.1, NA))
  fit <- fit_ml(list(events ~ dpois(rate), wait ~ dexp(rate)), d)
  expect_digits(coef(fit), (12 + 3) / (3 + 0.7), 9)
  expect_equal(nobs(fit), 6)
  expect_equal(unname(fitted(fit)), rep(coef(fit)^c(1, -1), each = 3))
  expect_equal(unname(predict(fit, d[1, ], response = "wait")), 1 / coef(fit)[[1]])
  expect_length(residuals(fit, "quantile"), 6)
  expect_identical(dim(simulate(fit, 2)), c(6L, 2L))
})

test_that("bounds and fixed values are kept", {
  free <- fit_ml(dist ~ dweibull(shape, scale), cars)
  fixed <- fit_ml(dist ~ dweibull(shape, scale), cars, fixed = c(shape = 1))
  expect_digits(coef(fixed), c(1, mean(cars$dist)), 9)
  expect_equal(attr(logLik(fixed), "df"), 1)
  bounded <- fit_ml(dist ~ dweibull(shape, scale), cars, upper = c(shape = 1.3))
  expect_identical(coef(bounded)[["shape"]], 1.3)
  expect_digits(coef(bounded)[["scale"]], mean(cars$dist^1.3)^(1 / 1.3), 9)
  expect_true(is.na(errors_of(bounded)[["shape"]]))
  expect_digits(coef(update(free, lower = c(shape = 0.5, scale = 0))), coef(free), 9)
  expect_digits(logLik(update(free, fixed = coef(free))), logLik(free), 12)
  expect_error(update(free, fixed = c(shape = -1)), class = "thetahat_bad_bounds")
  fit <- fit_ml(am ~ wt + hp, mtcars, binomial(), fixed = c(hp = 0.02))
  expect_digits(coef(fit)[1:2], coef(exact_glm(am ~ wt + offset(0.02 * hp), binomial(), mtcars)), 8)
  fit <- fit_ml(am ~ wt, mtcars, binomial(), fixed = c("(Intercept)" = 0))
  expect_digits(coef(fit)[2], coef(exact_glm(am ~ wt - 1, binomial(), mtcars)), 8)
})

test_that("mixtures are found without a start, and do not underflow", {
  formula <- ~ log(p * dnorm(waiting, m1, s1) + (1 - p) * dnorm(waiting, m2, s2))
  fit <- fit_ml(formula, faithful)
  expect_maximum(fit, function(a) {
    sum(log(
      a[1] * dnorm(faithful$waiting, a[2], a[3]) + (1 - a[1]) * dnorm(faithful$waiting, a[4], a[5])
    ))
  })
  expect_gt(logLik(fit), -1034.01)
  narrow <- c(p = 0.5, m1 = 50, s1 = 0.01, m2 = 80, s2 = 0.01)
  terms <- log(0.5) +
    cbind(dnorm(faithful$waiting, 50, 0.01, TRUE), dnorm(faithful$waiting, 80, 0.01, TRUE))
  larger <- pmax(terms[, 1], terms[, 2])
  expect_digits(logLik(fit, at = narrow), sum(larger + log(rowSums(exp(terms - larger)))), 12)
  # Equal components are a saddle, where the gradient is zero.
  whole <- coef(fit_ml(waiting ~ dnorm(), faithful))
  saddle <- fit_ml(
    formula, faithful,
    start = c(p = 0.5, m1 = whole[[1]], s1 = whole[[2]], m2 = whole[[1]], s2 = whole[[2]])
  )
  expect_digits(logLik(saddle), logLik(fit), 10)

  set.seed(4)
  d <- data.frame(k = rpois(200, 3) * rbinom(200, 1, 0.7))
  expect_maximum(fit_ml(~ log(p * (k == 0) + (1 - p) * dpois(k, mu)), d), function(a) {
    sum(log(a[1] * (d$k == 0) + (1 - a[1]) * dpois(d$k, a[2])))
  })
})

test_that("a log likelihood written by hand gives the same fit", {
  truth <- exact_glm(am ~ wt, binomial(), mtcars)
  fit <- fit_ml(~ am * eta - log(1 + exp(eta)), mtcars, where = list(eta ~ b0 + b1 * wt))
  expect_digits(c(coef(fit), errors_of(fit)), c(coef(truth), errors_of(truth)), 8)
  fit <- fit_ml(~ -log(s) - (dist - mu)^2 / (2 * s^2), cars * 1e6)
  expect_digits(coef(fit)[c("mu", "s")], coef(fit_ml(dist ~ dnorm(), cars * 1e6)), 8)
  expect_digits(coef(fit_ml(~ sum(dexp(dist, r, log = TRUE)), cars)), 1 / mean(cars$dist), 9)
})

test_that("the user's own density works, inlined or through R", {
  truth <- fit_ml(Wind ~ dweibull(shape, scale), airquality)
  dplain <- function(x, k, s) k / s * (x / s)^(k - 1) * exp(-(x / s)^k)
  expect_digits(coef(fit_ml(Wind ~ dplain(shape, scale), airquality)), coef(truth), 8)
  dopaque <- function(x, k, s, log = FALSE) do.call(dweibull, list(x, k, s, log = log))
  popaque <- function(q, k, s) do.call(pweibull, list(q, k, s))
  qopaque <- function(p, k, s) do.call(qweibull, list(p, k, s))
  ropaque <- function(n, k, s) rweibull(n, k, s)
  fit <- fit_ml(Wind ~ dopaque(shape, scale), airquality)
  expect_digits(coef(fit), coef(truth), 6)
  expect_digits(errors_of(fit), errors_of(truth), 4)
  both <- lapply(list(fit, truth), predict, type = "quantile", p = c(0.1, 0.9), se.fit = TRUE)
  expect_digits(unlist(both[[1]][1:2]), unlist(both[[2]][1:2]), 4)
  expect_digits(residuals(fit, "quantile"), residuals(truth, "quantile"), 4)
  expect_identical(dim(simulate(fit, 2)), c(153L, 2L))
  expect_error(fitted(fit), class = "thetahat_no_mean")
  expect_digits(
    coef(update(fit, truncate = list(lower = 1.5))),
    coef(update(truth, truncate = list(lower = 1.5))), 6
  )
})

test_that("L-BFGS and gradient descent reach Newton's maximum, and leave a trace", {
  newton <- fit_ml(am ~ wt + hp, mtcars, binomial(), control = fit_control(trace = TRUE))
  lengths <- nrow(newton$trace)
  for (method in c("lbfgs", "gradient")) {
    fit <- update(newton, control = fit_control(method, trace = TRUE))
    expect_digits(c(coef(fit), errors_of(fit)), c(coef(newton), errors_of(newton)), 7)
    expect_gt(min(diff(fit$trace[, "log_likelihood"])), -1e-10)
    expect_digits(fit$trace[nrow(fit$trace), 1:3], coef(newton), 6)
    lengths <- c(lengths, nrow(fit$trace))
    bounded <- update(fit, upper = c(hp = 0.01))
    expect_digits(coef(bounded), coef(update(newton, fixed = c(hp = 0.01))), 7)
  }
  expect_false(is.unsorted(lengths))
  expect_warning(
    update(newton, control = fit_control("gradient", iterations = 5)),
    class = "thetahat_not_converged"
  )
})

test_that("large fits do not depend on the threads or the order of the rows", {
  set.seed(5)
  d <- data.frame(x = rnorm(3e4), g = factor(sample(c(1:5, 6), 3e4, TRUE, c(rep(1, 5), 0.002))))
  d$y <- rpois(3e4, exp(1 + d$x / 3))
  fit <- fit_ml(y ~ x + g, d, poisson(), control = fit_control(threads = 1))
  expect_identical(vcov(update(fit, control = fit_control(threads = 2))), vcov(fit))
  expect_digits(coef(fit_ml(y ~ x + g, d[order(d$y), ], poisson())), coef(fit), 8)
  truth <- exact_glm(y ~ x + g, poisson(), d)
  expect_digits(c(coef(fit), errors_of(fit)), c(coef(truth), errors_of(truth)), 7)
})

test_that("groups are fitted apart with by", {
  fits <- fit_ml(breaks ~ dgamma(shape, rate), warpbreaks, by = ~wool)
  expect_digits(
    coef(fits[["B"]]), coef(fit_ml(breaks ~ dgamma(), warpbreaks, subset = wool == "B")), 8
  )
})

test_that("hard likelihoods need no start, in any units", {
  set.seed(13)
  x <- runif(200, 0, 10)
  problems <- list(
    list(
      ~ log(p * dnorm(y, a1 + b1 * x, s) + (1 - p) * dnorm(y, a2 + b2 * x, s)),
      rnorm(200, ifelse(runif(200) < 0.5, x, 10 - x), 0.5),
      function() sum(log(dnorm(y, x, 0.5) + dnorm(y, 10 - x, 0.5)) - log(2))
    ),
    list(
      y ~ dpois(base + height * exp(-(x - centre)^2 / (2 * width^2))),
      rpois(200, 2 + 15 * exp(-2 * (x - 6)^2)),
      function() sum(dpois(y, 2 + 15 * exp(-2 * (x - 6)^2), TRUE))
    ),
    list(
      ~ lchoose(30, y) + lbeta(y + first, 30 - y + second) - lbeta(first, second),
      rbinom(200, 30, rbeta(200, 2, 5)),
      function() sum(lchoose(30, y) + lbeta(y + 2, 35 - y) - lbeta(2, 5))
    )
  )
  for (problem in problems) {
    y <- problem[[2]]
    heights <- vapply(
      c(1e-6, 1, 1e7), function(unit) logLik(fit_ml(problem[[1]], data.frame(x = x * unit, y))), 0
    )
    expect_gt(min(heights), problem[[3]]())
    expect_lt(diff(range(heights)), 1e-7)
  }
})

test_that("a wrapper may pass no offset to a density", {
  fit <- function(offset = NULL) fit_ml(dist ~ dnorm(mu, s), cars, offset = offset)
  expect_equal(coef(fit())[["mu"]], mean(cars$dist))
  expect_error(fit(cars$speed), class = "thetahat_bad_argument")
})
