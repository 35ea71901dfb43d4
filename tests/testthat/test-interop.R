# Each class of fit beside a fit of stats that is the same model.
interop_data <- transform(
  ToothGrowth, long = len > 20, level = factor(dose), id = rep(1:12, 5), w = rep(1:3, 20)
)
interop_pairs <- local({
  d <- interop_data
  curve <- fit_nls(len ~ top * dose / (half + dose), d)
  list(
    ls = list(fit_ls(len ~ supp * dose, d), lm(len ~ supp * dose, d)),
    weighted = list(
      fit_ls(len ~ supp + level, d, weights = ~w), lm(len ~ supp + level, d, weights = w)
    ),
    nls = list(curve, nls(len ~ top * dose / (half + dose), d, coef(curve))),
    ml = list(
      fit_ml(long ~ supp + dose, d, binomial()), exact_glm(long ~ supp + dose, binomial(), d)
    )
  )
})
interop_others <- local({
  set.seed(1)
  d <- interop_data
  list(
    density = fit_ml(len ~ dgamma(shape, mu = top[supp] * dose^power), d),
    xy = fit_xy(len ~ dose, d, sd_x = 0.1, sd = 4),
    bayes = fit_bayes(len ~ supp + dose, d, family = gaussian())
  )
})

expect_same_numbers <- function(ours, theirs, label = NULL) {
  numbers <- function(x) as.vector(data.matrix(as.data.frame(unclass(x))))
  expect_equal(numbers(ours), numbers(theirs), tolerance = 1e-6, label = label)
}

test_that("broom's tables are those that it makes for the fits of stats", {
  skip_if_not_installed("broom")
  for (name in names(interop_pairs)) {
    pair <- interop_pairs[[name]]
    expect_equal(broom::tidy(pair[[1]]), broom::tidy(pair[[2]]), tolerance = 1e-6, label = name)
    tables <- lapply(pair, broom::glance)
    shared <- Reduce(intersect, lapply(tables, names))
    expect_same_numbers(tables[[1]][shared], tables[[2]][shared], name)
    expect_equal(broom::augment(pair[[1]])$.fitted, as.vector(fitted(pair[[2]])), tolerance = 1e-6)
  }
  tables <- lapply(interop_pairs$ls, broom::augment, se_fit = TRUE, interval = "confidence")
  expect_same_numbers(tables[[1]], tables[[2]][names(tables[[1]])])
  tables <- lapply(interop_pairs$ls, broom::augment, newdata = interop_data[3:5, ])
  expect_equal(tables[[1]]$.resid, unname(tables[[2]]$.resid))
  odds <- broom::tidy(interop_pairs$ml[[1]], conf.int = TRUE, exponentiate = TRUE, method = "wald")
  expect_digits(c(odds$conf.low, odds$conf.high), exp(confint.default(interop_pairs$ml[[2]])), 6)
  for (fit in interop_others) {
    expect_equal(broom::tidy(fit, conf.int = TRUE)$conf.low, unname(confint(fit)[, 1]))
    expect_equal(broom::glance(fit)$nobs, 60)
    expect_equal(broom::augment(fit, interop_data)$.resid, unname(residuals(fit)))
  }
  gappy <- fit_ls(Ozone ~ Wind, airquality, na.action = na.exclude)
  expect_identical(broom::augment(gappy, airquality)$Day, airquality$Day[!is.na(airquality$Ozone)])
})

test_that("sandwich's covariances are those for the fits of stats, and those of vcov()", {
  skip_if_not_installed("sandwich")
  id <- interop_data$id
  for (name in names(interop_pairs)) {
    pair <- interop_pairs[[name]]
    for (covariance in c(
      sandwich::sandwich, function(fit) sandwich::vcovCL(fit, id, "HC0"),
      function(fit) sandwich::NeweyWest(fit, 2, prewhite = FALSE)
    )) {
      expect_same_numbers(covariance(pair[[1]]), covariance(pair[[2]]), name)
    }
    if (name != "nls") {
      expect_same_numbers(sandwich::vcovHC(pair[[1]]), sandwich::vcovHC(pair[[2]]), name)
    }
  }
  expect_same_numbers(
    sandwich::vcovHC(interop_pairs$ls[[1]], "HC4"), sandwich::vcovHC(interop_pairs$ls[[2]], "HC4")
  )
  expect_same_numbers(
    sandwich::vcovCL(interop_pairs$ls[[1]], id, "HC1"), sandwich::vcovCL(interop_pairs$ls[[2]], id)
  )
  more <- list(
    fit_ls(len ~ dose, interop_data, counts = ~w),
    fit_ml(len ~ dose, interop_data, Gamma(), counts = ~w),
    fit_ls(len ~ dose, interop_data, cov = ar1())
  )
  for (fit in c(interop_others[1:2], more)) {
    expect_equal(sandwich::sandwich(fit), vcov(fit, type = "HC0"))
  }
  expect_error(sandwich::estfun(interop_others$bayes), class = "thetahat_not_supported")
})

test_that("lmtest's tests use each fit's own reference distribution", {
  skip_if_not_installed("lmtest")
  for (name in names(interop_pairs)) {
    pair <- interop_pairs[[name]]
    expect_same_numbers(lmtest::coeftest(pair[[1]])[, ], lmtest::coeftest(pair[[2]])[, ], name)
    expect_same_numbers(lmtest::coefci(pair[[1]]), lmtest::coefci(pair[[2]]), name)
  }
  for (fit in interop_others[1:2]) {
    expect_same_numbers(unclass(lmtest::coeftest(fit))[, 1:4], coef(summary(fit)))
  }
  large <- interop_pairs$ml[[1]]
  expect_digits(
    lmtest::lrtest(large, "supp")$Chisq[2], anova(large, type = 2)["supp", "Deviance"], 8
  )
  expect_digits(lmtest::waldtest(large, "dose")$Chisq[2], test_coef(large, ~dose)$statistic, 8)
  line <- interop_pairs$ls[[1]]
  expect_digits(lmtest::waldtest(line, . ~ dose)$F[2], anova(update(line, . ~ dose), line)$F[2], 8)
})

test_that("car's tests are those for the fits of stats", {
  skip_if_not_installed("car")
  for (fit in c(lapply(interop_pairs, `[[`, 1), interop_others[1:2])) {
    last <- names(coef(fit))[length(coef(fit))]
    ours <- test_coef(fit, eval(bquote(~ .(as.name(last)) == 1)))
    theirs <- car::linearHypothesis(fit, c(numeric(length(coef(fit)) - 1), 1), 1)
    expect_digits(unlist(theirs[2, 3:4]), c(ours$statistic, ours$p.value), 8)
  }
  pair <- interop_pairs$ls
  expect_digits(
    car::linearHypothesis(pair[[1]], "suppVC = dose")$F[2],
    car::linearHypothesis(pair[[2]], "suppVC = dose")$F[2], 8
  )
  expect_digits(car::Anova(pair[[1]])$`F value`[1:3], car::Anova(pair[[2]])$`F value`[1:3], 8)
  expect_digits(
    car::Anova(interop_pairs$ml[[1]])$Deviance, car::Anova(interop_pairs$ml[[2]])$`LR Chisq`, 7
  )
  curve <- interop_pairs$nls[[1]]
  expect_digits(car::deltaMethod(curve, "top / half")$SE, derive(curve, ~ top / half)$std.error, 8)
  held <- update(interop_others$density, fixed = c(power = 0.5))
  expect_digits(
    car::linearHypothesis(held, "shape = 9")$Chisq[2], test_coef(held, ~ shape == 9)$statistic, 8
  )
})

test_that("emmeans gives the means and contrasts that it gives for the fits of stats", {
  skip_if_not_installed("emmeans")
  agree <- function(pair, ...) {
    means <- lapply(pair, function(fit) suppressMessages(emmeans::emmeans(fit, ...)))
    expect_equal(
      as.data.frame(means[[1]]), as.data.frame(means[[2]]), tolerance = 1e-6, ignore_attr = TRUE
    )
    expect_same_numbers(
      suppressMessages(summary(pairs(means[[1]])))[-1], summary(pairs(means[[2]]))[-1]
    )
  }
  agree(interop_pairs$ls, "supp", data = interop_data)
  agree(interop_pairs$weighted, "level", data = interop_data)
  agree(interop_pairs$ml, "supp", type = "response", data = interop_data)
  formula <- log(mpg) ~ factor(cyl) + poly(wt, 2)
  agree(list(fit_ls(formula, mtcars), do.call(lm, list(formula, mtcars))), "cyl", type = "response")
  formula <- carb ~ factor(am) + offset(log(hp))
  agree(list(fit_ml(formula, mtcars, poisson()), exact_glm(formula, poisson(), mtcars)), "am")
  formula <- mpg ~ factor(cyl) * factor(gear)
  agree(list(suppressWarnings(fit_ls(formula, mtcars)), lm(formula, mtcars)), c("cyl", "gear"))

  new <- data.frame(supp = c("OJ", "VC"), dose = 1)
  curve <- fit_nls(len ~ top[supp] * dose / (half + dose), interop_data)
  for (fit in list(curve, interop_others$density)) {
    means <- summary(emmeans::emmeans(fit, "supp", at = list(dose = 1)))
    expect_digits(c(means$emmean, means$SE), unlist(predict(fit, new, se.fit = TRUE)[1:2]), 8)
  }
  means <- summary(emmeans::emmeans(interop_others$xy, "dose", at = list(dose = 1)))
  expect_digits(means$emmean, sum(coef(interop_others$xy)), 8)
  means <- summary(emmeans::emmeans(interop_others$bayes, "supp", at = list(dose = 1)))
  expect_equal(means$emmean, unname(predict(interop_others$bayes, new)), tolerance = 0.01)
})

test_that("geom_smooth draws each fitter's curve and band", {
  skip_if_not_installed("ggplot2")
  smooth <- function(method, formula, ..., y = "len") {
    d <- data.frame(x = interop_data$dose, y = as.numeric(interop_data[[y]]))
    layer <- ggplot2::geom_smooth(
      method = method, formula = formula, method.args = list(...), n = 5
    )
    expect_silent(ggplot2::layer_data(ggplot2::ggplot(d, ggplot2::aes(x, y)) + layer))[c(
      "y", "ymin", "ymax"
    )]
  }
  expect_equal(smooth(fit_ls, y ~ poly(x, 2)), smooth(lm, y ~ poly(x, 2)))
  new <- data.frame(dose = seq(0.5, 2, length.out = 5))
  expect_same_numbers(
    smooth(fit_nls, y ~ top * x / (half + x)),
    predict(interop_pairs$nls[[1]], new, interval = "confidence")
  )
  expect_equal(
    smooth(fit_ml, y ~ x, family = binomial(), y = "long"),
    smooth(glm, y ~ x, family = binomial(), epsilon = 1e-15, y = "long"), tolerance = 1e-6
  )
  fit <- fit_ml(len ~ dgamma(shape, mu = size * dose^power), interop_data)
  expect_same_numbers(
    smooth(fit_ml, y ~ dgamma(shape, mu = size * x^power)),
    predict(fit, new, interval = "confidence")
  )
  expect_equal(smooth(fit_bayes, y ~ x, family = gaussian()), smooth(lm, y ~ x), tolerance = 0.01)
})

test_that("fits by group are tidied to a row for each group and term", {
  skip_if_not_installed("broom")
  table <- broom::tidy(fit_ls(len ~ dose, interop_data, by = ~supp))
  expect_equal(table$estimate[3:4], unname(coef(lm(len ~ dose, interop_data, supp == "VC"))))
})

test_that("broom's tables for groups are those of a fit to each group", {
  skip_if_not_installed("broom")
  d <- interop_data[c(31:45, 1:30, 46:60), ]
  fits <- fit_ls(len ~ dose, d, by = ~supp)
  peer <- lm(len ~ dose, d, supp == "VC")
  expected <- broom::tidy(peer, conf.int = TRUE)
  expect_equal(broom::tidy(fits, conf.int = TRUE)[3:4, names(expected)], expected)
  expect_same_numbers(broom::glance(fits)[2, names(broom::glance(peer))], broom::glance(peer))
  added <- c(".fitted", ".lower", ".upper", ".se.fit", ".resid")
  tables <- lapply(list(fits, peer), broom::augment, se_fit = TRUE, interval = "confidence")
  expect_same_numbers(tables[[1]][d$supp == "VC", added], tables[[2]][added])
  expect_identical(broom::augment(fits, d)$id, d$id)
  new <- data.frame(dose = 1:2)
  expect_equal(broom::augment(fits, newdata = new)$.fitted[3:4], unname(predict(peer, new)))

  d$len[d$supp == "OJ"] <- NA
  expect_warning(fits <- fit_ls(len ~ dose, d, by = ~supp), class = "thetahat_failed_groups")
  expect_equal(broom::glance(fits)$sigma, c(NA, sigma(peer)))
})

test_that("broom's tables for several responses are those of lm", {
  skip_if_not_installed("broom")
  fits <- fit_ls(cbind(mpg, qsec) ~ wt, mtcars)
  peer <- lm(cbind(mpg, qsec) ~ wt, mtcars)
  expect_equal(broom::tidy(fits, conf.int = TRUE), broom::tidy(peer, conf.int = TRUE))
  expect_equal(broom::glance(fits)$sigma, unname(sigma(peer)))
  expect_equal(broom::augment(fits)$.resid, c(residuals(peer)))
})

test_that("augment() takes the types that it takes for glm", {
  skip_if_not_installed("broom")
  tables <- lapply(
    interop_pairs$ml, broom::augment, type.predict = "link", type.residuals = "deviance"
  )
  expect_same_numbers(tables[[1]][c(".fitted", ".resid")], tables[[2]][c(".fitted", ".resid")])
})

test_that("sandwich finds the fit's own data, and the rows that it dropped", {
  skip_if_not_installed("sandwich")
  # The search path holds other data of this name.
  inside <- function(airquality) fit_ls(Ozone ~ Wind, airquality, na.action = na.exclude)
  own <- transform(airquality, Month = Day %% 7)
  fit <- inside(own)
  peer <- lm(Ozone ~ Wind, own)
  expected <- sandwich::vcovCL(peer, own$Month)
  expect_equal(sandwich::vcovCL(fit, ~Month, "HC1"), expected)
  piped <- function(airquality) airquality |> subset(Day > 0) |> fit_ls(Ozone ~ Wind, data = _)
  expect_equal(sandwich::vcovCL(piped(own), ~Month, "HC1"), expected)
  listed <- lapply(list(own), fit_ls, formula = Ozone ~ Wind)[[1]]
  expect_equal(sandwich::vcovCL(listed, ~Month, "HC1"), expected)
  expect_equal(sandwich::vcovCL(fit, own$Month, "HC1"), expected)
  expect_equal(sandwich::vcovHC(fit, "HC4"), sandwich::vcovHC(peer, "HC4"))
  expect_error(sandwich::vcovBS(fit), class = "thetahat_not_supported")
})

test_that("car's options for other covariances and tests are not ignored", {
  skip_if_not_installed("car")
  agree <- function(pair, ask) {
    expect_equal(ask(pair[[1]]), ask(pair[[2]]), tolerance = 1e-6, ignore_attr = TRUE)
  }
  agree(interop_pairs$ls, function(fit) car::linearHypothesis(fit, "dose", white.adjust = "hc1")$F)
  agree(interop_pairs$ls, function(fit) suppressMessages(car::Anova(fit, white.adjust = TRUE))$F)
  agree(interop_pairs$ml, function(fit) car::Anova(fit, test.statistic = "Wald")$Chisq)
  agree(interop_pairs$ml, function(fit) car::Anova(fit, test.statistic = "LR")[[3]])
})

test_that("emmeans treats counts as repeated rows", {
  skip_if_not_installed("emmeans")
  d <- transform(warpbreaks, x = 1:54, times = rep_len(c(1, 1, 5, 2), 54) * (1:54 %/% 20 + 1))
  formula <- breaks ~ wool + tension + x + offset(log(x))
  means <- function(fit) summary(emmeans::emmeans(fit, "wool", weights = "proportional"))[2:3]
  long <- d[rep(1:54, d$times), ]
  expect_equal(means(fit_ls(formula, d, counts = ~times)), means(lm(formula, long)))
})

test_that("emmeans refuses a polynomial whose covariance cancels", {
  skip_if_not_installed("emmeans")
  fit <- fit_ls(dist ~ t + I(t^2), transform(cars, t = 1.7e9 + 100 * speed))
  expect_error(emmeans::emmeans(fit, "t"), class = "thetahat_extreme_values")
})

test_that("a matrix among the columns is no obstacle", {
  skip_if_not_installed("broom")
  skip_if_not_installed("emmeans")
  d <- transform(mtcars, gear = factor(gear))
  d$size <- cbind(d$wt, d$hp)
  fit <- fit_ls(mpg ~ size + gear, d)
  peer <- lm(mpg ~ size + gear, d)
  expect_equal(broom::augment(fit)$size, d$size)
  expect_equal(broom::augment(fit)$.resid, unname(residuals(peer)))
  means <- function(fit) summary(emmeans::emmeans(fit, "gear"))[c("emmean", "SE")]
  expect_equal(means(fit), means(peer), ignore_attr = TRUE)
  expect_equal(derive(fit, ~ size1 * qsec, d[1:2, ])$estimate, coef(peer)[[2L]] * d$qsec[1:2])
  counts <- fit_ml(carb ~ size, d, poisson())
  rate <- predict(glm(carb ~ size, poisson, d), d[1L, ], type = "response")
  expect_equal(
    unname(predict(counts, d[1L, ], type = "quantile", p = c(0.1, 0.9))), qpois(c(0.1, 0.9), rate)
  )
})
