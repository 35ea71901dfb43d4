# Arguments of other packages' functions are honoured or refused, and never ignored.

make_exposure_data <- function() {
  set.seed(1)
  d <- data.frame(g = gl(2, 20), h = gl(3, 1, 40), exposure = runif(40, 5, 20), w = rexp(40))
  transform(d, y = rpois(40, exposure * c(1, 2)[g]))
}

get_means <- function(...) {
  table <- suppressMessages(summary(emmeans::emmeans(...)))
  unname(as.matrix(table[vapply(table, is.numeric, NA)]))
}

test_that("emmeans counts an offset once", {
  skip_if_not_installed("emmeans")
  d <- make_exposure_data()
  reference <- glm(y ~ g + offset(log(exposure)), poisson(), d, control = list(epsilon = 1e-12))
  fit <- fit_ml(y ~ g + offset(log(exposure)), d, family = poisson())
  expected <- predict(reference, data.frame(g = gl(2, 1), exposure = mean(d$exposure)), "response")
  expect_digits(get_means(fit, "g", mode = "response")[, 1], expected, 8)
  by_argument <- fit_ml(y ~ g, d, family = poisson(), offset = ~ log(exposure))
  for (each in list(fit, by_argument)) {
    expect_equal(get_means(each, "g"), get_means(reference, "g"), tolerance = 1e-7)
    expect_equal(
      get_means(each, "g", offset = 0), get_means(reference, "g", offset = 0), tolerance = 1e-7
    )
  }
  expect_equal(
    get_means(fit, "g", mode = "link", type = "response"), get_means(fit, "g", type = "response")
  )
  expect_error(get_means(fit, "g", mode = "response", offset = 0), class = "thetahat_bad_argument")
  d <- read_search_case(12)
  fit <- fit_ml(y ~ dpois(mu), d, submodels = list(log(mu) ~ g + offset(log(exposure))))
  expect_error(get_means(fit, "g", offset = 0, type = "response"), class = "thetahat_bad_argument")
  expect_error(emmeans::ref_grid(fit, offset = 0), class = "thetahat_bad_argument")
  rates <- c(0.023279876, 0.053543307, 0.025624600)
  expect_digits(get_means(fit, "g", at = list(exposure = 1))[, 1], rates, 7)
})

test_that("emmeans passes arguments to `vcov.`, and uses the degrees of freedom of clusters", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("sandwich")
  fit <- fit_ls(weight ~ Diet, ChickWeight)
  clustered <- function(fit, cluster, ...) sandwich::vcovCL(fit, cluster, type = "HC1")
  expected <- get_means(lm(weight ~ Diet, ChickWeight), "Diet", vcov. = clustered, cluster = ~Chick)
  expect_equal(get_means(fit, "Diet", vcov. = clustered, cluster = ~Chick), expected)
  own <- get_means(fit, "Diet", vcov. = ~Chick)
  expect_equal(own[, 2:3], cbind(expected[, 2], 49))
  covariance <- vcov(fit, type = "CR2", cluster = ~Chick)
  df <- predict(fit, data.frame(Diet = factor(1:4)), se.fit = TRUE, vcov = covariance)$df
  expect_digits(get_means(fit, "Diet", vcov. = covariance)[, 3], df, 9)
})

test_that("emmeans honours prior weights, `submodel` and a transformed response", {
  skip_if_not_installed("emmeans")
  d <- make_exposure_data()[-(1:7), ]
  fit <- fit_ls(y ~ g * h, d, weights = ~w)
  reference <- lm(y ~ g * h, d, weights = w)
  cells <- matrix(predict(reference, expand.grid(g = gl(2, 1), h = gl(3, 1))), 2)
  shares <- tapply(d$w, d$h, sum) / sum(d$w)
  expect_digits(get_means(fit, "g", weights = "proportional")[, 1], cells %*% shares, 10)
  expect_equal(
    get_means(fit, "g", submodel = ~ g + h), get_means(reference, "g", submodel = ~ g + h)
  )
  expect_equal(
    get_means(fit, "g", submodel = "minimal"), get_means(reference, "g", submodel = "minimal")
  )
  curve <- fit_nls(scale(y) ~ a[g], d)
  expect_error(get_means(curve, "g", submodel = ~1), class = "thetahat_bad_argument")
  expect_error(get_means(curve, "g", mode = "a"), class = "thetahat_bad_argument")
  for (fit in list(fit_ls(scale(y) ~ g, d), curve, fit_ml(scale(y) ~ g, d, family = gaussian()))) {
    expect_digits(get_means(fit, "g", type = "response")[, 1], tapply(d$y, d$g, mean), 8)
  }
  spread <- fit_ml(log(y) ~ dnorm(m[g], s[g]), d)
  expect_digits(get_means(spread, "g", mode = "sd", type = "response")[, 1], coef(spread)[3:4], 8)
  root <- fit_ml(y ~ g, d, family = poisson(power(1 / 3)))
  expect_digits(get_means(root, "g", type = "response")[, 1], tapply(d$y, d$g, mean), 6)
})

test_that("emmeans marks an empty cell as not estimable in every class", {
  skip_if_not_installed("emmeans")
  d <- read_search_case(11)
  fits <- suppressWarnings(list(
    fit_ls(y ~ a * b, d), fit_ml(y ~ a * b, d, family = poisson()),
    fit_ml(y ~ dpois(mu), d, submodels = log(mu) ~ a * b),
    fit_nls(y ~ exp(m), d, submodels = m ~ a * b)
  ))
  for (fit in fits) {
    for (mode in list(NULL, "response")) {
      means <- get_means(fit, ~ a * b, type = "response", mode = mode)[, 1]
      expect_equal(means, as.vector(tapply(d$y, d[c("a", "b")], mean)), tolerance = 1e-7)
      expect_identical(is.na(get_means(fit, "b", mode = mode)[, 1]), c(FALSE, TRUE))
    }
  }
})

test_that("multcomp and car's ellipses use t and F", {
  skip_if_not_installed("multcomp")
  skip_if_not_installed("car")
  compare <- function(fit, ...) {
    test <- multcomp::glht(fit, multcomp::mcp(group = "Tukey"), ...)
    summary(test, multcomp::adjusted("none"))$test$pvalues
  }
  fit <- fit_ls(weight ~ group, PlantGrowth)
  reference <- lm(weight ~ group, PlantGrowth)
  expect_equal(compare(fit), compare(reference))
  expect_equal(compare(fit, vcov = sandwich::vcovHC), compare(reference, vcov = sandwich::vcovHC))
  d <- transform(PlantGrowth, count = round(weight^2))
  expect_equal(
    compare(fit_ml(count ~ group, d, family = poisson())),
    compare(glm(count ~ group, poisson(), d)),
    tolerance = 1e-5
  )
  outline <- function(fit) car::confidenceEllipse(fit, which.coef = 1:2, draw = FALSE)
  expect_equal(outline(fit), outline(reference))
  expect_equal(outline(fit_nls(dist ~ a + b * speed, cars)), outline(lm(dist ~ speed, cars)))
})

test_that("car's type III tests have the same hypothesis under any covariance", {
  skip_if_not_installed("car")
  formula <- conformity ~ fcategory * partner.status
  sums <- list(fcategory = contr.sum, partner.status = contr.sum)
  reference <- lm(formula, carData::Moore, contrasts = sums)
  fit <- fit_ls(formula, carData::Moore)
  for (adjust in list(TRUE, "hc1", "hc4")) {
    expected <- suppressMessages(car::Anova(reference, type = 3, white.adjust = adjust))
    expect_digits(car::Anova(fit, type = 3, white.adjust = adjust)$F[1:4], expected$F[1:4], 9)
  }
  counts <- fit_ml(formula, carData::Moore, family = poisson())
  expected <- car::Anova(
    glm(formula, poisson(), carData::Moore, contrasts = sums), type = 3, test = "Wald"
  )
  expect_digits(car::Anova(counts, type = 3, test.statistic = "Wald")$Chisq, expected$Chisq, 4)
  fit <- fit_ls(weight ~ Time + Diet, ChickWeight)
  clustered <- car::linearHypothesis(fit, "Diet2", vcov. = vcov(fit, cluster = ~Chick))
  expect_digits(clustered$`Pr(>F)`[2], test_coef(fit, ~Diet2, vcov = ~Chick)$p.value, 9)
})

test_that("an argument that cannot be honoured is an error", {
  skip_if_not_installed("car")
  fit <- fit_ls(mpg ~ wt * hp, mtcars)
  logistic <- fit_ml(am ~ wt + hp, mtcars, family = binomial())
  for (call in alist(
    anova(logistic, test = "Rao"), anova(logistic, test = "F"), drop1(logistic, test = "Rao"),
    add1(update(logistic, . ~ wt), ~ . + hp, test = "Rao"),
    anova(update(fit, . ~ wt), fit, test = "Cp"),
    anova(update(fit, . ~ wt), fit, type = 2), drop1(logistic, scale = 2),
    drop1(fit, all.cols = TRUE),
    car::vif(fit, type = "predictor"), car::Anova(logistic, error.estimate = "deviance"),
    car::Anova(logistic, test.statistic = "LR", vcov. = vcov(logistic)),
    car::linearHypothesis(fit, "wt", sums = TRUE),
    confint(logistic, method = "profile", vcov = "HC0")
  )) {
    expect_error(eval(call), class = "thetahat_bad_argument")
  }
  expect_equal(anova(logistic, test = "LRT"), anova(logistic))
  expect_named(drop1(logistic, test = "none"), c("Df", "Deviance", "AIC"))
  formula <- mpg ~ wt + factor(cyl)
  expect_equal(car::vif(fit_ls(formula, mtcars)), car::vif(lm(formula, mtcars)))
})

test_that("vcovHC() gives every type, and the meat alone, as it does for lm() and glm()", {
  skip_if_not_installed("sandwich")
  d <- transform(cars, k = rep(1:5, 10))
  pairs <- list(
    list(fit_ls(dist ~ speed, d), lm(dist ~ speed, d)),
    list(fit_ls(dist ~ speed, d, weights = ~k), lm(dist ~ speed, d, weights = k)),
    list(fit_ls(dist ~ speed, d, counts = ~k), lm(dist ~ speed, d[rep(1:50, d$k), ])),
    list(fit_nls(dist ~ a + b * speed, d), lm(dist ~ speed, d)),
    list(
      fit_ml(dist ~ speed, d, family = poisson()),
      glm(dist ~ speed, poisson(), d, control = list(epsilon = 1e-14))
    )
  )
  for (pair in pairs) {
    for (type in c("HC0", "HC1", "HC2", "HC3", "HC4", "HC4m", "HC5")) {
      for (whole in c(TRUE, FALSE)) {
        found <- lapply(pair, sandwich::vcovHC, type = type, sandwich = whole)
        expect_digits(found[[1]], found[[2]], 6)
      }
    }
  }
})

test_that("lmtest's diagnostics repeat rows by their counts", {
  skip_if_not_installed("lmtest")
  d <- transform(cars, count = rep(1:5, 10))
  fit <- fit_ls(dist ~ speed, d, counts = ~count)
  reference <- lm(dist ~ speed, d[rep(1:50, d$count), ])
  for (name in c("resettest", "bptest", "gqtest", "raintest", "bgtest")) {
    test <- getExportedValue("lmtest", name)
    expect_equal(
      test(fit)[c("statistic", "parameter")], test(reference)[c("statistic", "parameter")]
    )
  }
})

test_that("tidy() exponentiates what is on a log scale, and nothing else", {
  skip_if_not_installed("broom")
  d <- make_exposure_data()
  is_exponentiated <- function(fit) {
    broom::tidy(fit, exponentiate = TRUE)$estimate != broom::tidy(fit)$estimate
  }
  counts <- fit_ml(Days ~ dnbinom(size, mu = mu), MASS::quine, submodels = log(mu) ~ Eth)
  expect_identical(is_exponentiated(counts), c(FALSE, TRUE, TRUE))
  expect_identical(is_exponentiated(fit_ml(y ~ g, d, family = Gamma("log"))), c(TRUE, TRUE, FALSE))
  expect_identical(is_exponentiated(fit_ml(y ~ dlnorm(a + b * w, s), d)), c(TRUE, TRUE, FALSE))
  expect_identical(is_exponentiated(fit_nls(y ~ a * exp(b * w), d)), c(FALSE, TRUE))
  expect_identical(
    is_exponentiated(fit_ml(y ~ 1, d, family = Gamma("log"), by = ~g)), c(TRUE, FALSE, TRUE, FALSE)
  )
  expect_error(is_exponentiated(fit_ml(y ~ dweibull(k, s), d)), class = "thetahat_bad_argument")
})

test_that("loo() predicts a correlated row from all the others", {
  skip_if_not_installed("loo")
  set.seed(6)
  x <- 1:100 / 10
  covariance <- 0.8^abs(outer(1:100, 1:100, "-")) / (1 - 0.8^2)
  d <- data.frame(x, y = 1 + 0.5 * x + drop(rnorm(100) %*% chol(covariance)))
  weighted <- solve(covariance, cbind(1, x))
  precision <- solve(covariance) - weighted %*% solve(crossprod(cbind(1, x), weighted), t(weighted))
  expected <- dnorm(precision %*% d$y / diag(precision), 0, 1 / sqrt(diag(precision)), log = TRUE)
  get_pointwise <- function(fit) loo::loo(fit)$pointwise[, "elpd_loo"]
  # Importance sampling leaves an error of about 0.01 in a row.
  expect_lt(max(abs(get_pointwise(fit_bayes(y ~ x, d, cov = covariance)) - expected)), 0.03)
  shuffled <- sample(100)
  series <- fit_bayes(y ~ x, d[shuffled, ], sd = 1 / 0.6, cov = ar1(~x, rho = 0.8))
  expect_lt(max(abs(get_pointwise(series) - expected[shuffled])), 0.03)
})

test_that("a column headed as a deviance holds deviances", {
  d <- make_exposure_data()
  columns <- c("Resid. Dev", "Deviance")
  compare <- function(ours, theirs) {
    expect_equal(unlist(ours[columns]), unlist(theirs[columns]), tolerance = 1e-7)
  }
  compare(
    anova(fit_ml(y ~ dpois(exp(a)), d), fit_ml(y ~ dpois(exp(a + b * w)), d)),
    anova(glm(y ~ 1, poisson(), d), glm(y ~ w, poisson(), d))
  )
  compare(
    anova(fit_ml(y ~ dpois(mu), d, submodels = log(mu) ~ g + w)),
    anova(glm(y ~ g + w, poisson(), d))
  )
  for (family in list(gaussian(), Gamma("log"))) {
    fit <- fit_ml(y ~ g + w, d, family = family)
    reference <- glm(y ~ g + w, family, d, control = list(epsilon = 1e-12))
    compare(anova(fit), anova(reference))
    compare(anova(update(fit, . ~ g), fit), anova(update(reference, . ~ g), reference))
  }
  fits <- list(fit_ml(y ~ g, d, family = poisson()), fit_ml(y ~ dnbinom(size, mu = m[g]), d))
  mixed <- anova(fits[[1]], fits[[2]])
  expect_false("Resid. Dev" %in% names(mixed))
  expect_equal(mixed[["-2*LL"]], -2 * sapply(fits, logLik))
  expect_equal(mixed$Deviance[2], -diff(mixed[["-2*LL"]]))
})
