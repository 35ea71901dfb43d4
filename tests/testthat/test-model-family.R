expect_like_glm <- function(fit, truth, canonical = TRUE) {
  own <- seq_along(coef(truth))
  expect_named(coef(fit)[own], names(coef(truth)))
  expect_digits(coef(fit)[own], coef(truth), 7)
  expect_digits(c(deviance(fit), nobs(fit)), c(deviance(truth), nobs(truth)), 9)
  expect_equal(fitted(fit), fitted(truth), tolerance = 1e-7)
  for (type in c("response", "pearson", "deviance")) {
    expect_equal(residuals(fit, type), residuals(truth, type), tolerance = 1e-6)
  }
  if (length(own) == length(coef(fit))) expect_digits(AIC(fit), AIC(truth), 10)
  if (canonical) expect_digits(errors_of(fit), errors_of(truth), 7)
}

test_that("a binomial response may take any of glm's forms", {
  truth <- exact_glm(case ~ spontaneous + education, binomial(), infert)
  d <- transform(infert, flag = case == 1, outcome = factor(case, labels = c("no", "yes")))
  d$text <- as.character(d$outcome)
  for (response in c("case", "flag", "outcome", "text")) {
    expect_like_glm(
      fit_ml(reformulate(c("spontaneous", "education"), response), d, binomial), truth
    )
  }
  formula <- cbind(ncases, ncontrols) ~ agegp + tobgp * unclass(alcgp)
  expect_like_glm(fit_ml(formula, esoph, "binomial"), exact_glm(formula, binomial(), esoph))
  d <- transform(esoph, n = ncases + ncontrols, share = ncases / (ncases + ncontrols))
  expect_like_glm(
    fit_ml(share ~ agegp, d, binomial(), weights = ~n),
    exact_glm(share ~ agegp, binomial(), d, weights = n)
  )
  expect_warning(
    fit_ml(round(share, 2) ~ agegp, d, binomial(), weights = n),
    class = "thetahat_fractional_successes"
  )
  expect_like_glm(
    fit_ml(am ~ wt, mtcars, binomial(), weights = ~carb),
    exact_glm(am ~ wt, binomial(), mtcars, weights = carb)
  )
})

test_that("each family agrees with glm under each of its usual links", {
  for (link in c("probit", "cloglog", "cauchit")) {
    expect_like_glm(
      fit_ml(vs ~ mpg, mtcars, binomial(link)), exact_glm(vs ~ mpg, binomial(link), mtcars), FALSE
    )
  }
  for (link in c("log", "sqrt", "identity")) {
    formula <- breaks ~ wool + tension
    expect_like_glm(
      fit_ml(formula, warpbreaks, poisson(link)), exact_glm(formula, poisson(link), warpbreaks),
      link == "log"
    )
  }
  for (family in list(
    Gamma(), Gamma("log"), Gamma("identity"), gaussian(), gaussian("log"), gaussian("inverse"),
    Gamma(power(1 / 3))
  )) {
    fit <- fit_ml(Volume ~ Girth + Height, trees, family, weights = ~Height)
    truth <- exact_glm(Volume ~ Girth + Height, family, trees, weights = Height)
    if (startsWith(family$link, "mu^")) {
      expect_digits(coef(fit)[1:3], coef(truth), 5)
    } else {
      expect_like_glm(fit, truth, FALSE)
    }
  }
})

test_that("the spread of a family is its maximum likelihood estimate", {
  fit <- fit_ml(mpg ~ wt, mtcars, gaussian(), weights = ~cyl)
  truth <- lm(mpg ~ wt, mtcars, weights = cyl)
  expect_digits(c(sigma(fit), logLik(fit)), c(sigma(truth) * sqrt(30 / 32), logLik(truth)), 9)
  skip_if_not_installed("MASS")
  shape <- MASS::gamma.shape(
    exact_glm(mpg ~ wt, Gamma("log"), mtcars), it.lim = 50, eps.max = 1e-10
  )
  fit <- fit_ml(mpg ~ wt, mtcars, Gamma("log"))
  expect_digits(c(coef(fit)[["shape"]], errors_of(fit)[["shape"]]), c(shape$alpha, shape$SE), 7)
  expect_named(coef(fit_ml(perm ~ shape, rock, Gamma("log"))), c("(Intercept)", "shape", "(shape)"))
})

test_that("offsets, dots, missing values and collinear columns are treated as by glm", {
  skip_if_not_installed("MASS")
  formula <- Claims ~ District + Group + Age + offset(log(Holders))
  truth <- exact_glm(formula, poisson(), MASS::Insurance)
  expect_like_glm(fit_ml(formula, MASS::Insurance, poisson()), truth)
  expect_like_glm(
    fit_ml(Claims ~ District + Group + Age, MASS::Insurance, poisson(), offset = log(Holders)),
    truth
  )
  expect_like_glm(
    fit_ml(Ozone ~ ., airquality, poisson()), exact_glm(Ozone ~ ., poisson(), airquality)
  )
  expect_like_glm(
    fit_ml(breaks ~ 0 + tension, warpbreaks, poisson()),
    exact_glm(breaks ~ 0 + tension, poisson(), warpbreaks)
  )
  formula <- carb ~ wt + I(2 * wt + 1) + hp
  expect_warning(fit <- fit_ml(formula, mtcars, poisson()), class = "thetahat_collinear")
  truth <- exact_glm(carb ~ wt + hp, poisson(), mtcars)
  expect_digits(
    c(coef(fit)[-3], errors_of(fit)[-3], AIC(fit)), c(coef(truth), errors_of(truth), AIC(truth)), 7
  )
  expect_true(is.na(coef(fit)[3]))
})

test_that("a negative binomial regression agrees with glm.nb", {
  skip_if_not_installed("MASS")
  truth <- MASS::glm.nb(
    Days ~ Sex + Age + Eth + Lrn, MASS::quine, control = glm.control(1e-13, 100)
  )
  fit <- fit_ml(
    Days ~ dnbinom(size, mu = mu), MASS::quine, submodels = log(mu) ~ Sex + Age + Eth + Lrn
  )
  expect_digits(c(coef(fit), logLik(fit)), c(truth$theta, coef(truth), logLik(truth)), 7)
})

test_that("what is no family, or no formula for one, is refused", {
  expect_error(fit_ml(am ~ wt, mtcars, quasibinomial()), class = "thetahat_unknown_family")
  expect_error(fit_ml(am ~ wt, mtcars, "logit"), class = "thetahat_bad_argument")
  expect_error(fit_ml(am ~ wt, binomial, mtcars), class = "thetahat_bad_argument")
  expect_error(fit_ml(am ~ dbern(p), mtcars, binomial()), class = "thetahat_bad_formula")
  expect_error(fit_ml(~wt, mtcars, binomial()), class = "thetahat_bad_formula")
  expect_error(
    fit_ml(mpg ~ wt, mtcars, gaussian(), penalty = "firth"), class = "thetahat_bad_argument"
  )
  expect_error(fit_ml(am ~ weight, mtcars, binomial()), class = "thetahat_missing_column")
})
