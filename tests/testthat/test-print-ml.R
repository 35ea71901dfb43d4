notes_of <- function(fit) paste(fit$notes, collapse = " ")

test_that("separation is named, and the other coefficients are right", {
  d <- read_case(9)
  expect_warning(
    fit <- fit_ml(y ~ group, d, binomial()), "`groupc`.*quasi-complete.*firth",
    class = "thetahat_separation"
  )
  expect_digits(c(coef(fit), logLik(fit)), c(-0.25131443, 0.76214005, -Inf, -21.550039), 7)
  expect_digits(errors_of(fit)[1:2], c(0.50395263, 0.72155036), 7)
  expect_true(all(is.na(coef(summary(fit))[3, 2:4])))
  expect_digits(confint(fit, "groupc"), c(-Inf, -0.84738432), 7)
  expect_lt(max(fitted(fit)[d$group == "c"]), 1e-10)
  expect_silent(firth <- update(fit, penalty = "firth"))
  expect_digits(coef(firth), c(-0.23638878, 0.71596186, -2.5968246), 7)
  expect_true(all(is.finite(confint(firth))))

  d$group <- relevel(factor(d$group), "c")
  expect_warning(fit <- fit_ml(y ~ group, d, binomial("probit")), class = "thetahat_separation")
  expect_identical(unname(coef(fit)), c(-Inf, Inf, Inf))
})

test_that("complete separation, and a group with no counts, are found in any units", {
  for (unit in c(1e-9, 1, 1e9)) {
    d <- data.frame(x = unit * (100 + 1:12), y = rep(0:1, each = 6))
    expect_warning(fit <- fit_ml(y ~ x, d, binomial()), "completely", class = "thetahat_separation")
    expect_identical(unname(coef(fit)), c(-Inf, Inf))
  }
  d <- data.frame(g = rep(c("u", "v"), each = 4), k = c(2, 3, 1, 6, 0, 0, 0, 0))
  expect_warning(fit <- fit_ml(k ~ g, d, poisson()), "`gv`", class = "thetahat_separation")
  expect_digits(coef(fit), c(log(3), -Inf), 9)
  expect_digits(coef(update(fit, penalty = "firth")), c(log(12.5 / 4), log(0.5 / 12.5)), 8)
})

test_that("Firth's estimates maximise the penalised likelihood", {
  x <- model.matrix(~ wt + qsec, mtcars)
  fit <- fit_ml(am ~ wt + qsec, mtcars, binomial(), penalty = "firth")
  p <- plogis(drop(x %*% coef(fit)))
  leverage <- rowSums(qr.Q(qr(x * sqrt(p * (1 - p))))^2)
  expect_lt(max(abs(crossprod(x, mtcars$am - p + leverage * (0.5 - p)))), 1e-7)
})

test_that("a Bernoulli sample of zeros has its maximum at zero", {
  fit <- fit_ml(y ~ dbern(p), data.frame(y = rep(0, 10)))
  expect_identical(coef(fit), c(p = 0))
  expect_true(is.na(vcov(fit)))
  expect_match(notes_of(fit), "boundary")
  expect_digits(confint(fit), c(0, 1 - exp(-qchisq(0.95, 1) / 20)), 7)
  expect_identical(coef(fit_ml(y ~ dbern(p), data.frame(y = rep(TRUE, 4)))), c(p = 1))
  d <- read_case(16)
  expect_digits(coef(fit_ml(count ~ dpois(rate[site]), d)), c(3.125, 0), 9)
})

test_that("counts without overdispersion give the Poisson limit", {
  fit <- fit_ml(count ~ dnbinom(mu = mu, size = size), read_case(16), subset = site == "a")
  expect_digits(
    c(coef(fit), errors_of(fit)[["mu"]], logLik(fit)), c(Inf, 3.125, 0.36084392, -43.075624), 7
  )
  expect_match(notes_of(fit), "no overdispersion.*Poisson")
  expect_identical(confint(fit)["size", 2], Inf)
  expect_digits(predict(fit, type = "cdf", at = 2), ppois(2, 3.125), 9)
  expect_false(anyNA(simulate(fit, 2)))
  fit <- fit_ml(x ~ dstudent(), data.frame(x = 1:20))
  expect_digits(coef(fit), c(Inf, 10.5, sqrt(399 / 12)), 7)
})

test_that("a variance component that is not needed is zero", {
  d <- data.frame(y = c(1, 1.1, 0.9, 1.05), e = 1)
  fit <- fit_ml(y ~ dnorm(mu, sqrt(e^2 + s^2)), d)
  expect_digits(c(coef(fit), errors_of(fit)[["mu"]]), c(1.0125, 0, 0.5), 8)
})

test_that("a maximum at the edge of the support is exact", {
  d <- read_case(11)
  for (start in list(NULL, c(loc = 10, rate = 1), c(loc = 50))) {
    fit <- fit_ml(~ dexp(x - loc, rate, log = TRUE), d, start = start)
    expect_identical(coef(fit)[["loc"]], min(d$x))
    expect_digits(c(coef(fit)[["rate"]], logLik(fit)), c(0.38325924, -58.771310), 7)
  }
  expect_match(notes_of(fit), "`loc`.*edge of the support")
  expect_true(is.na(errors_of(fit)[["loc"]]))
  expect_digits(confint(fit, "loc"), c(11.902484, 12.075), 7)
  expect_identical(coef(fit_ml(x ~ dunif(0, theta), d)), c(theta = max(d$x)))
  expect_identical(unname(coef(fit_ml(x ~ dunif(), d))), range(d$x))
  expect_identical(unname(coef(fit_ml(breaks ~ dunif(0, top[wool]), warpbreaks))), c(70, 44))
  expect_digits(
    coef(fit_ml(x ~ dunif(mid - half, mid + half), d)), c(mean(range(d$x)), diff(range(d$x)) / 2), 9
  )
})

test_that("Laplace and uniform noise give the least absolute and the least greatest residual", {
  x <- c(3, 9, 4, 30, 7, 1, 12)
  fit <- fit_ml(x ~ dlaplace(), data.frame(x))
  scale <- mean(abs(x - 7))
  expect_digits(c(coef(fit), errors_of(fit)), c(7, scale, scale / sqrt(7), scale / sqrt(7)), 8)
  pairs <- combn(nrow(trees), 2)
  slopes <- diff(matrix(trees$Volume[pairs], 2)) / diff(matrix(trees$Girth[pairs], 2))
  least <- function(size) {
    min(vapply(slopes[is.finite(slopes)], function(b) size(trees$Volume - b * trees$Girth), 0))
  }
  fit <- fit_ml(Volume ~ dlaplace(b0 + b1 * Girth, s), trees)
  expect_digits(coef(fit)[["s"]], least(function(r) mean(abs(r - median(r)))), 9)
  fit <- fit_ml(Volume ~ dunif(b0 + b1 * Girth - w, b0 + b1 * Girth + w), trees)
  expect_digits(coef(fit)[["w"]], least(function(r) diff(range(r)) / 2), 9)
})

test_that("an unbounded likelihood is not reported as a fit", {
  formula <- ~ log(p * dnorm(x, m1, s1) + (1 - p) * dnorm(x, m2, s2))
  expect_error(fit_ml(formula, data.frame(x = c(1:5, 20))), class = "thetahat_unbounded")
  collapsing <- c(p = 0.01, m1 = 96, s1 = 0.01, m2 = 70, s2 = 13)
  expect_warning(
    fit <- fit_ml(formula, data.frame(x = faithful$waiting), start = collapsing),
    class = "thetahat_unbounded"
  )
  expect_gt(min(coef(fit)[c("s1", "s2")]), 5)
  same <- data.frame(x = rep(2.1, 5))
  for (formula in c(
    x ~ dnorm(), x ~ dgamma(), x ~ dweibull(), x ~ dunif(), x ~ dlaplace(), x ~ dcauchy()
  )) {
    expect_error(fit_ml(formula, same), class = "thetahat_unbounded")
  }
  expect_error(
    fit_ml(v ~ dnorm(Vm * s / (K + s), noise), read_case(2)), class = "thetahat_unbounded"
  )
  expect_error(
    fit_ml(y ~ x, data.frame(x = 1:5, y = 0.1 * (1:5) + 7), gaussian()),
    class = "thetahat_unbounded"
  )
  d <- data.frame(g = c("u", "u", "u", "v"), y = c(1, 2, 4, 3.3))
  expect_error(fit_ml(y ~ dnorm(mu[g], s), d, submodels = log(s) ~ g), class = "thetahat_unbounded")
  set.seed(8)
  d <- data.frame(x = 10 + rweibull(40, 0.6))
  expect_error(fit_ml(~ dweibull(x - loc, k, s, log = TRUE), d), class = "thetahat_unbounded")
})

test_that("parameters that the data cannot tell apart are named", {
  expect_warning(
    fit <- fit_ml(y ~ dnorm(base + amp * exp(b * x + shift), s), read_case(3)), "`amp` and `shift`",
    class = "thetahat_not_identifiable"
  )
  expect_identical(names(which(is.na(errors_of(fit)))), c("amp", "shift"))
  expect_equal(attr(logLik(fit), "df"), 4)
  expect_digits(derive(fit, ~ amp * exp(shift))$estimate, 2.3216055, 7)
  expect_false(anyNA(predict(fit, se.fit = TRUE)$se.fit))
})

test_that("a maximum where an argument reaches the end of its domain is found", {
  d <- data.frame(x = 0:5, k = c(0, 0, 1, 4, 3, 7))
  fit <- fit_ml(k ~ x, d, poisson("identity"))
  expect_lt(abs(coef(fit)[[1]]), 1e-8)
  expect_digits(coef(fit)[[2]], sum(d$k) / sum(d$x), 8)
  expect_match(notes_of(fit), "edge")
  d <- data.frame(x = rep(0:2, each = 4), y = c(1, 0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 1))
  fit <- fit_ml(y ~ x, d, binomial("log"))
  along <- optimize(
    function(b) sum(dbinom(d$y, 1, exp(b * (d$x - 2)), TRUE)), 0:1, maximum = TRUE, tol = 1e-10
  )
  expect_digits(c(coef(fit), logLik(fit)), c(c(-2, 1) * along$maximum, along$objective), 6)
})

test_that("a change point is put where a scan of every place puts it", {
  set.seed(12)
  d <- data.frame(year = 1851:1962, k = rpois(112, rep(c(3, 1), c(41, 71))))
  heights <- vapply(1:111, function(i) sum(dpois(d$k, ave(d$k, seq_len(112) <= i), TRUE)), 0)
  fit <- expect_silent(fit_ml(k ~ dpois(ifelse(year < change, early, late)), d))
  expect_digits(logLik(fit), max(heights), 10)
  expect_match(notes_of(fit), "`change` places a jump")
})

test_that("a limit is seen from a start far out, and leaves no false precision behind", {
  expect_warning(
    fit_ml(y ~ group, read_case(9), binomial(), start = c(0, 0, -60)),
    class = "thetahat_separation"
  )
  expect_error(fit_ml(y ~ dexp(), data.frame(y = c(0, 0))), class = "thetahat_unbounded")
  skip_if_not_installed("survival")
  fit <- suppressWarnings(fit_ml(survival::Surv(y, y < 0) ~ dweibull(), data.frame(y = 1:5)))
  expect_true(all(is.na(vcov(fit))))
})

test_that("separation is reported exactly when one group's outcome never varies", {
  set.seed(14)
  for (link in rep(c("logit", "probit", "cloglog"), 15)) {
    d <- data.frame(g = factor(rep(1:3, each = 5)), y = rbinom(15, 1, 0.7))
    fit <- suppressWarnings(fit_ml(y ~ g, d, binomial(link)))
    expect_identical(any(is.infinite(coef(fit))), any(tapply(d$y, d$g, var) == 0))
  }
})
