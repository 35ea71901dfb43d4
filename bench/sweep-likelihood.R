# Every question asked of a likelihood or Bayesian fit, beside what an R user would otherwise call:
# on a tiny and a large input, and at ten times the large one. See sweep_part() for the arguments.

source("bench/harness.R")
library(survival)
for (peer in c("broom", "bbmle")) loadNamespace(peer)
grDevices::pdf(NULL)

# Integer columns, factors, missing values and weights, with responses of several kinds.
example_data <- function(n, levels = 3L) {
  d <- data.frame(
    x = rnorm(n), z = runif(n), k = sample(9L, n, TRUE), g = factor(rep_len(seq_len(levels), n)),
    id = sample(n %/% 4L, n, TRUE), w = sample(3L, n, TRUE), seen = runif(n) < 0.8
  )
  eta <- 0.8 * d$x + 0.3 * (d$g == 2L)
  transform(d,
    y = rbinom(n, 1L, plogis(eta)), count = rpois(n, exp(1 + eta / 2)), normal = eta + rnorm(n),
    spread = rnbinom(n, 2, mu = exp(2 + eta / 2)), time = rweibull(n, 1.7, exp(1 + eta / 2)),
    gap = replace(z, seq(7L, n, 20L), NA)
  )
}

wide_data <- function(n, p) {
  x <- matrix(rnorm(n * p), n)
  data.frame(y = rbinom(n, 1L, plogis(x[, 1L] - x[, 2L])), x)
}

shown <- function(x) utils::capture.output(print(x))
exact <- glm.control(1e-15, 50) # Its covariance lags one iteration behind its estimates.

sweep_part("fits", c(50, 1e4),
  d <- example_data(n, max(3, min(n / 200, 50))),
  logistic = versus(coef(fit_ml(y ~ x + g, d, binomial())), coef(glm(y ~ x + g, binomial, d))),
  `Poisson, weights, NAs` = versus(
    coef(fit_ml(count ~ x * g + gap + k, d, poisson(), weights = ~w)),
    coef(glm(count ~ x * g + gap + k, poisson, d, w))
  ),
  `cloglog, counts` = versus(
    coef(fit_ml(y ~ x + k, d, binomial("cloglog"), counts = ~w)),
    coef(glm(y ~ x + k, binomial("cloglog"), d, w)), 1e-3
  ),
  gamma = versus(
    coef(fit_ml(time ~ x, d, Gamma("log")))[1:2], coef(glm(time ~ x, Gamma("log"), d)), 1e-4
  ),
  Firth = versus(
    coef(fit_ml(y ~ x + k, d, binomial(), penalty = "firth")), coef(glm(y ~ x + k, binomial, d)), NA
  ),
  `negative binomial` = versus(
    coef(fit_ml(spread ~ dnbinom(size, mu = mu), d, submodels = log(mu) ~ x + k))[-1],
    coef(MASS::glm.nb(spread ~ x + k, d)), 1e-4
  ),
  `censored lognormal` = versus(
    coef(fit_ml(Surv(time, seen) ~ dlnorm(m, s), d, submodels = m ~ x + k))[1:3],
    coef(survreg(Surv(time, seen) ~ x + k, d, dist = "lognormal"))
  ),
  `censored gamma` = versus(
    coef(fit_ml(Surv(time, seen) ~ dgamma(), d)),
    coef(fitdistrplus::fitdistcens(
      data.frame(left = d$time, right = ifelse(d$seen, d$time, NA)), "gamma"
    )), 1e-2
  ),
  Cauchy = versus(
    coef(fit_ml(normal ~ dcauchy(), d)), coef(MASS::fitdistr(d$normal, "cauchy")), 1e-2
  ),
  `curved mean` = versus(
    coef(fit_ml(time ~ dnorm(a * exp(b * x), s), d)),
    bbmle::coef(bbmle::mle2(time ~ dnorm(a * exp(b * x), s), list(a = 2, b = 0, s = 2), data = d)),
    1e-3
  ),
  by = versus(
    coef(fit_ml(count ~ x, d, poisson(), by = ~g)),
    t(sapply(split(d, d$g), function(part) coef(glm(count ~ x, poisson, part))))
  )
)

sweep_part("logistic", c(50, 1e4),
  {
    d <- example_data(n)
    ours <- fit_ml(y ~ x + gap + k + g, d, binomial())
    theirs <- glm(y ~ x + gap + k + g, binomial, d, control = exact)
    less <- list(update(ours, . ~ . - g), update(theirs, . ~ . - g))
    line <- list(fit_ml(y ~ x, d, binomial()), glm(y ~ x, binomial, d, control = exact))
    # glm() stores its fitted values, residuals and QR factors, and we compute ours when asked. So a
    # row that starts "fit," times the fit and the question together.
    our_fit <- function() fit_ml(y ~ x + gap + k + g, d, binomial())
    their_fit <- function() glm(y ~ x + gap + k + g, binomial, d)
  },
  print = versus(shown(ours), shown(theirs), NA),
  summary = versus(coef(summary(ours)), coef(summary(theirs)), 1e-4),
  `print summary` = versus(shown(summary(ours)), shown(summary(theirs)), NA),
  accessors = versus(
    c(vcov(ours), AIC(ours), nobs(ours), deviance(ours)),
    c(vcov(theirs), AIC(theirs), nobs(theirs), deviance(theirs))
  ),
  anova = versus(anova(ours)$Deviance, anova(theirs)$Deviance),
  `anova of two` = versus(anova(less[[1]], ours)$Deviance, anova(less[[2]], theirs)$Deviance),
  `anova, type 2` = versus(anova(ours, type = 2)$Deviance, car::Anova(theirs)[[1]]),
  confint = versus(confint(ours), confint(theirs), 1e-2),
  profile = versus(profile(ours), profile(theirs), NA),
  fitted = versus(fitted(ours), fitted(theirs)),
  `fit, fitted` = versus(fitted(our_fit()), fitted(their_fit())),
  predict = versus(predict(ours, d), predict(theirs, d, "response")),
  `predict errors` = versus(
    predict(ours, d, se.fit = TRUE)$se.fit, predict(theirs, d, "response", TRUE)$se.fit
  ),
  `predict limits` = versus(
    predict(ours, d, interval = "confidence"),
    with(predict(theirs, d, se.fit = TRUE), plogis(fit + se.fit %o% qnorm(c(0.5, 0.025, 0.975))))
  ),
  `response residuals` = versus(residuals(ours), residuals(theirs, "response")),
  `Pearson residuals` = versus(residuals(ours, "pearson"), residuals(theirs, "pearson")),
  `deviance residuals` = versus(residuals(ours, "deviance"), residuals(theirs)),
  `quantile residuals` = versus(residuals(ours, "quantile"), statmod::qresid(theirs), NA),
  `fit, response residuals` = versus(residuals(our_fit()), residuals(their_fit(), "response")),
  `fit, Pearson residuals` = versus(
    residuals(our_fit(), "pearson"), residuals(their_fit(), "pearson")
  ),
  `fit, deviance residuals` = versus(residuals(our_fit(), "deviance"), residuals(their_fit())),
  `fit, quantile residuals` = versus(
    residuals(our_fit(), "quantile"), statmod::qresid(their_fit()), NA
  ),
  simulate = versus(simulate(ours, 10), simulate(theirs, 10), NA),
  model.matrix = versus(model.matrix(ours), model.matrix(theirs)),
  update = versus(coef(update(ours, . ~ . - k)), coef(update(theirs, . ~ . - k))),
  drop1 = versus(drop1(ours)$AIC, drop1(theirs)$AIC),
  add1 = versus(add1(ours, ~ . + w + x:g)$AIC, add1(theirs, ~ . + w + x:g)$AIC),
  select_terms = versus(
    AIC(select_terms(line[[1]], "forward", "AIC", scope = ~ x + z + k + g, trace = FALSE)),
    AIC(step(line[[2]], ~ x + z + k + g, direction = "forward", trace = 0))
  ),
  test_coef = versus(test_coef(ours, ~ x == k), car::linearHypothesis(theirs, "x = k"), NA),
  derive = versus(derive(ours, ~ x / k)$estimate, car::deltaMethod(theirs, "x / k")$Estimate),
  `derive by profile` = versus(derive(line[[1]], ~ exp(x), method = "profile")),
  invert = versus(
    invert(line[[1]], 0.6)[c("estimate", "lower", "upper")],
    investr::invest(line[[2]], 0.6, data = d, lower = -9, upper = 9)[1:3], 1e-3
  ),
  compare_fits = versus(compare_fits(less[[1]], ours), AIC(less[[2]], theirs), NA),
  check_fit = versus(check_fit(ours)),
  variance_inflation = versus(variance_inflation(ours), car::vif(theirs), NA),
  hatvalues = versus(hatvalues(ours), hatvalues(theirs)),
  rstandard = versus(rstandard(ours), rstandard(theirs)),
  rstudent = versus(rstudent(ours), rstudent(theirs)),
  `fit, rstudent` = versus(rstudent(our_fit()), rstudent(their_fit()), 1e-4),
  cooks.distance = versus(cooks.distance(ours), cooks.distance(theirs)),
  dfbeta = versus(dfbeta(ours), dfbeta(theirs)),
  HC3 = versus(vcov(ours, type = "HC3"), sandwich::vcovHC(theirs)),
  clusters = versus(vcov(ours, cluster = ~id), sandwich::vcovCL(theirs, ~id)),
  estfun = versus(sandwich::estfun(ours), sandwich::estfun(theirs)),
  tidy = versus(broom::tidy(ours)$estimate, broom::tidy(theirs)$estimate),
  augment = versus(broom::augment(ours), broom::augment(theirs), NA),
  emmeans = versus(
    summary(emmeans::emmeans(ours, "g"))$SE, summary(emmeans::emmeans(theirs, "g"))$SE
  ),
  plot = versus(plot(ours), plot(theirs), NA)
)

sweep_part("wide", c(400, 2000),
  {
    d <- cbind(wide_data(n, 40), g = factor(rep_len(seq_len(min(n / 40, 50)), n)))
    ours <- fit_ml(y ~ . + X1:g, d, binomial())
    theirs <- glm(y ~ . + X1:g, binomial, d, control = exact)
  },
  fit = versus(coef(fit_ml(y ~ . + X1:g, d, binomial())), coef(glm(y ~ . + X1:g, binomial, d))),
  summary = versus(shown(summary(ours)), shown(summary(theirs)), NA),
  drop1 = versus(drop1(ours, ~ X2 + X3)$AIC, drop1(theirs, ~ X2 + X3)$AIC),
  confint = versus(confint(ours, "X2"), confint(theirs, "X2"), 1e-2),
  `predict errors` = versus(
    predict(ours, d, se.fit = TRUE)$se.fit, predict(theirs, d, "response", TRUE)$se.fit
  ),
  cooks.distance = versus(cooks.distance(ours), cooks.distance(theirs)),
  HC3 = versus(vcov(ours, type = "HC3"), sandwich::vcovHC(theirs)),
  anova = versus(anova(ours)),
  check_fit = versus(check_fit(ours))
)

sweep_part("lifetimes", c(40, 1e4),
  {
    d <- example_data(n)
    ours <- fit_ml(Surv(time, seen) ~ dweibull(shape, s), d, submodels = log(s) ~ x + g)
    theirs <- survreg(Surv(time, seen) ~ x + g, d)
    inlined <- theirs # Its anova() evaluates the call where `d` is unknown.
    inlined$call$data <- d
    sample <- list(fit_ml(time ~ dgamma(), d), fitdistrplus::fitdist(d$time, "gamma"))
    written <- bbmle::mle2(time ~ dgamma(shape, rate), as.list(coef(sample[[1]])), data = d[1:40, ])
    few <- fit_ml(time ~ dgamma(), d[1:40, ])
  },
  summary = versus(shown(summary(ours)), shown(summary(theirs)), NA),
  anova = versus(anova(ours)$Deviance, anova(inlined)$Deviance),
  quantiles = versus(
    predict(ours, d, "quantile", 0.1, se.fit = TRUE)[1:2],
    predict(theirs, d, "quantile", p = 0.1, se.fit = TRUE)
  ),
  survival = versus(
    predict(ours, d, "survival", at = 2), 1 - psurvreg(2, predict(theirs, d, "lp"), theirs$scale)
  ),
  `prediction limits` = versus(predict(ours, d, interval = "prediction")),
  `quantile residuals` = versus(residuals(ours, "quantile"), residuals(theirs, "deviance"), NA),
  dfbeta = versus(dfbeta(ours), residuals(theirs, "dfbeta"), NA),
  sandwich = versus(vcov(ours, type = "HC0")[2:5, 2:5], sandwich::sandwich(theirs)[1:4, 1:4]),
  confint = versus(confint(ours)),
  check_fit = versus(check_fit(ours)),
  plot = versus(plot(ours)),
  optima = versus(optima(ours)),
  `gamma confint, 40 rows` = versus(confint(few), bbmle::confint(written), 1e-2),
  `gamma check_fit` = versus(check_fit(sample[[1]]), fitdistrplus::gofstat(sample[[2]]), NA),
  `gamma plot` = versus(plot(sample[[1]]), plot(sample[[2]]), NA),
  `gamma simulate` = versus(simulate(sample[[1]], 10), replicate(10, rgamma(n, 2, 1)), NA)
)

sweep_part("resampling", c(50, 2000),
  {
    d <- example_data(n)
    ours <- fit_ml(count ~ x + g, d, poisson())
    theirs <- glm(count ~ x + g, poisson, d)
    sample <- list(fit_ml(time ~ dweibull(), d), fitdistrplus::fitdist(d$time, "weibull"))
    again <- function(d) coef(glm(count ~ x + g, poisson, d))
  },
  bootstrap = versus(bootstrap_fit(ours, 50), boot::boot(d, function(d, i) again(d[i, ]), 50), NA),
  `parametric bootstrap` = versus(
    bootstrap_fit(sample[[1]], 50, "parametric"),
    fitdistrplus::bootdist(sample[[2]], niter = 50), NA
  ),
  cross_validate = versus(cross_validate(ours), boot::cv.glm(d, theirs, K = 10), NA),
  study_estimators = versus(
    study_estimators(ours, reps = 50),
    lapply(simulate(theirs, 50), function(y) again(replace(d, "count", y))), NA
  )
)

sweep_part("posteriors", c(40, 1000),
  {
    d <- example_data(n)
    wide <- list(. ~ dnorm(0, 5))
  },
  conjugate = versus(
    coef(fit_bayes(normal ~ x + g, d, family = gaussian()))[1:4],
    colMeans(MCMCpack::MCMCregress(normal ~ x + g, d, mcmc = 4000))[1:4], 0.05
  ),
  quadrature = versus(
    coef(fit_bayes(y ~ x, d, wide, binomial())),
    colMeans(MCMCpack::MCMClogit(y ~ x, d, B0 = 1 / 25)), 0.1
  ),
  NUTS = versus(
    coef(fit_bayes(count ~ x + g, d, wide, poisson())),
    colMeans(MCMCpack::MCMCpoisson(count ~ x + g, d, B0 = 1 / 25)), 0.1
  ),
  `NUTS, negative binomial` = versus(
    coef(fit_bayes(
      spread ~ dnbinom(size, mu = exp(a + b * x)), d,
      list(size ~ dexp(1), a ~ dnorm(0, 5), b ~ dnorm(0, 5))
    ), loss = "absolute")[2:3],
    coef(rstanarm::stan_glm(spread ~ x, rstanarm::neg_binomial_2, d, refresh = 0)), 0.1
  ),
  map = versus(
    coef(fit_bayes(y ~ x + g, d, family = binomial(), method = "map")),
    coef(glm(y ~ x + g, binomial, d))
  ),
  `map with priors` = versus(
    coef(fit_bayes(y ~ x + g, d, wide, binomial(), method = "map")),
    coef(rstanarm::stan_glm(
      y ~ x + g, binomial, d, prior = rstanarm::normal(0, 5), algorithm = "optimizing", refresh = 0
    )), NA
  ),
  by = versus(
    fit_bayes(count ~ x, d, wide, poisson(), by = ~g),
    lapply(split(d, d$g), function(part) MCMCpack::MCMCpoisson(count ~ x, part, B0 = 1 / 25)), NA
  )
)

# The peer is fitted to few rows, and asked about all of them as new data.
stan <- NULL
sweep_part("draws", c(40, 400),
  {
    d <- example_data(n)
    ours <- fit_bayes(y ~ x + g, d, list(. ~ dnorm(0, 5)), binomial())
    if (is.null(stan)) stan <<- rstanarm::stan_glm(y ~ x + g, binomial, d, refresh = 0)
    draws <- posterior::as_draws_array(ours)
    cells <- as.matrix(ours)
    conjugate <- fit_bayes(normal ~ x + g, d, family = gaussian())
    integrated <- fit_bayes(y ~ x, d, list(. ~ dnorm(0, 5)), binomial())
    x <- model.matrix(~ x + g, d)
    height <- function(b, data) {
      sum(dbinom(d$y, 1, plogis(x %*% b), TRUE), dnorm(b, 0, 5, TRUE))
    }
    ends <- setNames(rep(Inf, 4), colnames(cells))
  },
  print = versus(shown(ours), shown(stan), NA),
  summary = versus(summary(ours), posterior::summarise_draws(draws), NA),
  confint = versus(confint(ours), rstanarm::posterior_interval(cells, 0.95)),
  `shortest intervals` = versus(
    confint(ours, type = "hdi"), c(coda::HPDinterval(coda::mcmc(cells))), 0.01
  ),
  medians = versus(coef(ours, loss = "absolute"), apply(cells, 2, median)),
  `own loss` = versus(
    coef(ours, loss = function(a, b) abs(a - b)^1.5),
    apply(cells, 2, function(b) optimize(function(a) mean(abs(a - b)^1.5), range(b))$minimum), 1e-3
  ),
  expected_loss = versus(expected_loss(ours), apply(cells, 2, var), NA),
  derive = versus(
    derive(ours, ~ exp(x)),
    posterior::summarise_draws(posterior::mutate_variables(draws, r = exp(x))[, , "r"]), NA
  ),
  as_draws = versus(posterior::as_draws(ours), posterior::as_draws_array(as.array(stan)), NA),
  residuals = versus(residuals(ours), d$y - rowMeans(plogis(tcrossprod(x, cells)))),
  fitted = versus(fitted(ours), rowMeans(plogis(tcrossprod(x, cells)))),
  `predict limits` = versus(
    predict(ours, d, "confidence"),
    rstanarm::posterior_interval(rstanarm::posterior_epred(stan, d)), NA
  ),
  `prediction limits` = versus(
    predict(ours, d, "prediction"), rstanarm::predictive_interval(stan, newdata = d), NA
  ),
  simulate = versus(simulate(ours, 100), rstanarm::posterior_predict(stan, d, 100), NA),
  loo = versus(
    loo::loo(ours)$estimates[1],
    {
      logs <- t(dbinom(d$y, 1, plogis(tcrossprod(x, cells)), TRUE))
      loo::loo(logs, r_eff = loo::relative_eff(exp(logs), rep(1:4, each = 1000)))$estimates[1]
    }, 1e-5
  ),
  marginal_likelihood = versus(
    as.double(marginal_likelihood(ours)),
    bridgesampling::bridge_sampler(
      cells, log_posterior = height, data = NULL, lb = -ends, ub = ends, silent = TRUE
    )$logml, 1e-2
  ),
  check_fit = versus(check_fit(ours)),
  plot = versus(plot(ours), plot(coda::mcmc(cells)), NA),
  `conjugate summary` = versus(shown(summary(conjugate))),
  `conjugate limits` = versus(predict(conjugate, d, "prediction")),
  `quadrature summary` = versus(shown(summary(integrated))),
  `quadrature limits` = versus(predict(integrated, d, "confidence")),
  `quadrature derive` = versus(derive(integrated, ~ exp(x))),
  `quadrature plot` = versus(plot(integrated))
)

finish_sweep()
