# Least-squares fits and all that is asked of them, on tiny and large data and on awkward shapes,
# beside what an R user would otherwise call. Arguments pick parts or rows: see sweep_part().

source(file.path("bench", "harness.R"))
invisible(lapply(c("car", "investr", "nlme", "sandwich"), loadNamespace))
grDevices::pdf(NULL)

# Half the columns are awkward: integer, character, or with missing values.
survey <- function(n, levels = 4L) {
  d <- data.frame(
    x = runif(n, 0, 10), z = rnorm(n), count = rpois(n, 20), w = runif(n, 0.5, 2),
    g = factor(rep_len(seq_len(levels), n)), site = sample(rep_len(c("a", "b", "c"), n)),
    id = (seq_len(n) - 1L) %/% 10L, gappy = replace(rnorm(n), seq(3L, n, 15L), NA)
  )
  d$y <- 1 + d$x + d$z * (d$site == "a") + sin(as.integer(d$g)) + rnorm(n) / sqrt(d$w)
  d$rate <- (100 + 10 * sin(as.integer(d$g))) * d$x / (2 + d$x) + rnorm(n, sd = 3)
  d
}
silently <- function(code) utils::capture.output(code)
resample <- function(d, refit, reps = 20L) boot::boot(d, function(d, i) coef(refit(d[i, ])), reps)
held_out <- function(d, folds, refit, response) {
  misses <- Map(function(k, part) {
    part[[response]] - predict(refit(d[folds != k, ]), part)
  }, sort(unique(folds)), split(d, folds))
  mean(unlist(misses)^2)
}

# The peers store their fitted values, residuals and model frame as they fit, and we compute ours
# when asked. So a row that starts "fit," times the fit and the question together.
linear_rows <- list(
  fit = versus(coef(fit_ls(f, d, weights = d$w)), coef(lm(f, d, weights = d$w))),
  print = versus(silently(print(ours)), silently(print(theirs)), NA),
  summary = versus(coef(summary(ours)), coef(summary(theirs))),
  `print summary` = versus(silently(summary(ours)), silently(summary(theirs)), NA),
  vcov = versus(vcov(ours), vcov(theirs)),
  confint = versus(confint(ours), confint(theirs)),
  AIC = versus(AIC(ours), AIC(theirs)),
  fitted = versus(fitted(ours), fitted(theirs)),
  `fit, fitted` = versus(fitted(fit_ls(f, d, weights = d$w)), fitted(lm(f, d, weights = d$w))),
  residuals = versus(residuals(ours, "pearson"), residuals(theirs, "pearson")),
  `fit, residuals` = versus(
    residuals(fit_ls(f, d, weights = d$w), "pearson"), residuals(lm(f, d, weights = d$w), "pearson")
  ),
  predict = versus(predict(ours, d), predict(theirs, d)),
  `predict interval` = versus(
    predict(ours, d, interval = "confidence"), predict(theirs, d, interval = "confidence")
  ),
  simulate = versus(simulate(ours, 5, 1), simulate(theirs, 5, 1)),
  model.matrix = versus(model.matrix(ours), model.matrix(theirs)),
  model.frame = versus(model.frame(ours)$y, model.frame(theirs)$y),
  `fit, model.frame` = versus(
    model.frame(fit_ls(f, d, weights = d$w))$y, model.frame(lm(f, d, weights = d$w))$y
  ),
  update = versus(coef(update(ours, ~ . - x)), coef(update(theirs, ~ . - x))),
  anova = versus(anova(ours)$`Sum Sq`, anova(theirs)$`Sum Sq`),
  `anova type 2` = versus(anova(ours, type = 2)$`Sum Sq`, car::Anova(theirs)$`Sum Sq`),
  `anova of two` = versus(anova(our_less, ours)$F, anova(their_less, theirs)$F),
  compare_fits = versus(sort(compare_fits(our_less, ours)$AIC), sort(AIC(their_less, theirs)$AIC)),
  drop1 = versus(drop1(ours)$RSS, drop1(theirs)$RSS),
  add1 = versus(add1(ours, ~ . + id + rate)$RSS, add1(theirs, ~ . + id + rate)$RSS),
  select_terms = versus(
    deviance(select_terms(ours, criterion = "AIC", trace = FALSE)),
    deviance(step(complete, trace = 0))
  ),
  test_coef = versus(
    as.data.frame(test_coef(ours, ~ x == 1))$p.value,
    car::linearHypothesis(theirs, "x = 1")$`Pr(>F)`[2L]
  ),
  derive = versus(
    derive(ours, ~ 1 / x)$std.error, car::deltaMethod(coef(theirs), "1 / x", vcov(theirs))$SE
  ),
  hatvalues = versus(hatvalues(ours), hatvalues(theirs)),
  rstudent = versus(rstudent(ours), rstudent(theirs)),
  cooks.distance = versus(cooks.distance(ours), cooks.distance(theirs)),
  dfbetas = versus(dfbetas(ours), dfbetas(theirs)),
  HC3 = versus(vcov(ours, type = "HC3"), sandwich::vcovHC(theirs)),
  cluster = versus(vcov(ours, cluster = d$id), sandwich::vcovCL(theirs, d$id)),
  estfun = versus(sandwich::estfun(ours), sandwich::estfun(theirs)),
  kappa = versus(kappa(ours), kappa(theirs, exact = TRUE), NA),
  variance_inflation = versus(variance_inflation(ours), car::vif(theirs), NA),
  check_fit = versus(
    check_fit(ours), list(car::ncvTest(theirs), car::outlierTest(theirs), car::vif(theirs)), NA
  ),
  plot = versus(plot(ours), plot(theirs, ask = FALSE), NA),
  bootstrap_fit = versus(
    bootstrap_fit(ours, 20), resample(d, refit), NA
  ),
  cross_validate = versus(
    cross_validate(ours, folds), held_out(d, folds, refit, "y"), NA
  ),
  `leave one out` = versus(
    cross_validate(ours, "loo")$rows$residual, rstandard(theirs, type = "pred") / root_weights
  )
)

sweep_linear <- function(part, sizes, formula, data, rows = list()) {
  setup <- substitute({
    d <- data
    f <- formula
    ours <- fit_ls(f, d, weights = d$w)
    theirs <- lm(f, d, weights = d$w)
    our_less <- update(ours, ~ . - x)
    their_less <- update(theirs, ~ . - x)
    refit <- function(d) do.call(lm, list(f, d, weights = d$w))
    complete <- refit(d[names(fitted(theirs)), ])
    root_weights <- sqrt(weights(theirs) %||% 1)
    folds <- sample(rep_len(1:5, n))
  })
  do.call(sweep_part, c(list(part, sizes, setup), linear_rows, rows))
}
`%||%` <- function(a, b) if (is.null(a)) b else a

sweep_linear("plain", c(40, 2e4), y ~ x + z, survey(n)[c("x", "z", "y", "id", "rate")])
sweep_linear("awkward", c(50, 1e4), y ~ x + z * site + g + count + gappy + log(w), survey(n))
sweep_linear("levels", c(50, 3e3), y ~ x + z * g, survey(n, if (n > 50) 100L else 4L))
sweep_linear(
  "wide", c(50, 2e3), y ~ . - id - rate,
  cbind(survey(n)[c("x", "y", "id", "rate")], v = matrix(rnorm(n * if (n > 50) 40 else 8), n))
)

sweep_part(
  "line", c(40, 2e4),
  {
    d <- survey(n)
    ours <- fit_ls(y ~ x, d)
    theirs <- lm(y ~ x, d)
    standalone <- do.call(lm, list(y ~ x, d))
    readings <- runif(n, 3, 9)
    d$responses <- matrix(rnorm(20 * n), n)
    our_many <- fit_ls(responses ~ x, d)
    their_many <- lm(responses ~ x, d)
  },
  invert = versus(
    invert(ours, 5)[c("estimate", "lower", "upper")], investr::calibrate(theirs, 5)[1:3], 1e-3
  ),
  `invert n against 40` = versus(
    invert(ours, readings)$estimate[1:40],
    vapply(readings[1:40], function(y) investr::calibrate(theirs, y)$estimate, 0)
  ),
  `invert bootstrap` = versus(
    invert(ours, 5, interval = "bootstrap", reps = 50),
    investr::invest(standalone, 5, interval = "percentile", nsim = 50, data = d), NA
  ),
  reverse_regression = versus(coef(reverse_regression(ours)), coef(lm(x ~ y, d))),
  profile = versus(profile(ours)),
  `add rows` = versus(coef(update(ours, add = d)), coef(lm(y ~ x, rbind(d, d)))),
  polynomial = versus(coef(fit_ls(y ~ poly(x, 5), d)), coef(lm(y ~ poly(x, 5), d))),
  spline = versus(coef(fit_ls(y ~ splines::ns(x, 5), d)), coef(lm(y ~ splines::ns(x, 5), d))),
  fourier = versus(coef(fit_ls(y ~ fourier(x, 3), d)), coef(lm(y ~ fourier(x, 3), d))),
  responses = versus(coef(fit_ls(responses ~ x, d)), coef(lm(responses ~ x, d))),
  `responses with errors` = versus(
    lapply(summary(fit_ls(responses ~ x + z + g, d)), coef),
    lapply(summary(lm(responses ~ x + z + g, d)), coef)
  ),
  `responses predict` = versus(predict(our_many, d), predict(their_many, d)),
  subset = versus(coef(fit_ls(y ~ x, d, subset = z > 0)), coef(lm(y ~ x, d, subset = z > 0))),
  sd = versus(coef(fit_ls(y ~ x, d, sd = ~w)), coef(lm(y ~ x, d, weights = 1 / w^2))),
  select_degree = versus(
    select_degree(rate ~ x, d, criterion = "BIC", max_degree = 6)$degree,
    which.min(vapply(1:6, function(k) BIC(lm(rate ~ poly(x, k), d)), 0))
  ),
  `select_degree cv` = versus(select_degree(rate ~ x, d, criterion = "cv", max_degree = 6)),
  forward = versus(
    deviance(select_terms(ours, "forward", "AIC", scope = ~ x + z * site + g, trace = FALSE)),
    deviance(step(theirs, ~ x + z * site + g, direction = "forward", trace = 0))
  ),
  `cluster HC3` = versus(vcov(ours, "HC3", cluster = ~id, complete = TRUE)),
  `wild bootstrap` = versus(bootstrap_fit(ours, 50, "wild"), resample(d, \(d) lm(y ~ x, d), 50), NA)
)

curve_rows <- list(
  fit = versus(coef(fit_nls(f, d, start)), coef(peer(f, d, start)), 1e-5),
  `no start` = versus(coef(fit_nls(f, d))[names(coef(ours))], coef(peer(f, d, start)), 1e-5),
  print = versus(silently(ours), silently(theirs), NA),
  summary = versus(coef(summary(ours))[, 1:2], coef(summary(theirs))[, 1:2], 1e-5),
  AIC = versus(AIC(ours), AIC(theirs)),
  fitted = versus(fitted(ours), fitted(theirs), 1e-5),
  `fit, fitted` = versus(fitted(fit_nls(f, d, start)), fitted(peer(f, d, start)), 1e-5),
  residuals = versus(residuals(ours), residuals(theirs), 1e-4),
  `fit, residuals` = versus(residuals(fit_nls(f, d, start)), residuals(peer(f, d, start)), 1e-4),
  predict = versus(predict(ours, d), predict(theirs, d), 1e-5),
  update = versus(coef(update(ours, data = d[-1L, ])), coef(update(theirs, data = d[-1L, ])), 1e-5),
  `anova of two` = versus(anova(our_less, ours)$F, anova(their_less, theirs)$F, 1e-4),
  confint = versus(confint(ours, "half"), confint(theirs, "half"), 1e-3),
  profile = versus(profile(ours, "half"), profile(theirs, "half"), NA),
  test_coef = versus(
    as.data.frame(test_coef(ours, ~ half == 2))$p.value,
    car::linearHypothesis(theirs, "half = 2", test = "F")$`Pr(>F)`[2L], 1e-3
  ),
  `test_coef lr` = versus(test_coef(ours, ~ half == 2, method = "lr")),
  derive = versus(
    derive(ours, ~ 1 / half)$std.error,
    car::deltaMethod(coef(theirs), "1 / half", vcov(theirs))$SE, 1e-4
  ),
  `derive profile` = versus(derive(ours, ~ 1 / half, method = "profile")),
  hatvalues = versus(hatvalues(ours), hat(theirs$m$gradient(), FALSE), 1e-4),
  `fit, hatvalues` = versus(
    hatvalues(fit_nls(f, d, start)), hat(peer(f, d, start)$m$gradient(), FALSE), 1e-4
  ),
  sandwich = versus(vcov(ours, type = "HC0"), sandwich::sandwich(theirs), 1e-4),
  simulate = versus(simulate(ours, 5)),
  check_fit = versus(check_fit(ours)),
  plot = versus(plot(ours)),
  optima = versus(optima(ours)),
  bootstrap_fit = versus(bootstrap_fit(ours, 5), resample(d, \(d) peer(f, d, start), 5), NA),
  cross_validate = versus(
    cross_validate(ours, folds)$mse, held_out(d, folds, \(d) peer(f, d, start), "rate"), 1e-5
  )
)

sweep_curve <- function(part, sizes, formula, less, levels, rows = list()) {
  setup <- substitute({
    d <- survey(n, levels)
    f <- formula
    peer <- function(f, d, start) nls(f, d, start)
    start <- list(top = rep(90, if ("g" %in% all.vars(f)) nlevels(d$g) else 1L), half = 1.5)
    ours <- fit_nls(f, d, start)
    theirs <- nls(f, d, start)
    our_less <- fit_nls(less, d)
    their_less <- nls(less, d, list(top = 90))
    folds <- rep_len(1:3, n)
  })
  do.call(sweep_part, c(list(part, sizes, setup), curve_rows, rows))
}

sweep_curve(
  "curve", c(40, 2e4), rate ~ top * x / (half + x), rate ~ top * x / (2.1 + x), 4L,
  list(
    `predict interval` = versus(
      predict(ours, d, interval = "prediction"),
      investr::predFit(theirs, d, interval = "prediction"), 1e-5
    ),
    invert = versus(
      invert(ours, 55)[c("estimate", "lower", "upper")],
      investr::invest(theirs, 55, data = d)[1:3], 1e-3
    ),
    bounds = versus(
      coef(fit_nls(f, d, start, upper = c(half = 1.6))),
      coef(nls(f, d, start, algorithm = "port", upper = c(Inf, 1.6))), 1e-5
    ),
    `wrong curve` = versus(
      deviance(fit_nls(rate ~ top * (1 - exp(-k * x)), d, c(top = 90, k = 0.5))),
      deviance(peer(rate ~ top * (1 - exp(-k * x)), d, c(top = 90, k = 0.5)))
    ),
    `weights, missing` = versus(
      coef(fit_nls(rate ~ top * x / (half + x) + b * gappy, d, c(start, b = 0), weights = ~w)),
      coef(nls(rate ~ top * x / (half + x) + b * gappy, d, c(start, b = 0), weights = d$w)), 1e-5
    )
  )
)
sweep_curve(
  "indexed", c(40, 3e3), rate ~ top[g] * x / (half + x), rate ~ top * x / (2.1 + x),
  if (n > 50) 50L else 4L
)

# The levels grow with the rows, so the covariance matrix grows a hundredfold.
sweep_part(
  "many-levels", c(40, 1e3),
  {
    d <- survey(n, n / 10)
    f <- rate ~ top[g] * x / (half + x)
    start <- list(top = rep(90, n / 10), half = 1.5)
    both <- rate ~ top[g] * x / (half[g] + x) + base
    ours <- fit_nls(f, d, start)
  },
  fit = versus(coef(fit_nls(f, d, start)), coef(nls(f, d, start)), 1e-5),
  `no start` = versus(fit_nls(f, d)),
  `two indexed` = versus(fit_nls(both, d, list(top = 90, half = 1.5, base = 0))),
  `two indexed, no start` = versus(fit_nls(both, d)),
  confint = versus(confint(ours, "half")),
  `predict interval` = versus(predict(ours, d, interval = "confidence")),
  hatvalues = versus(hatvalues(ours)),
  linear = versus(coef(fit_ls(y ~ x + g, d)), coef(lm(y ~ x + g, d)))
)

sweep_part(
  "errors", c(40, 5e3),
  {
    d <- survey(n)
    f <- rate ~ top * x / (half + x)
    start <- c(top = 90, half = 1.5)
    d$gappy <- NULL
    d$rate <- d$rate + 2 * arima.sim(list(ar = 0.7), n)[seq_len(n)]
    serial <- nlme::corAR1(form = ~ 1 | id)
    power <- nlme::varPower(form = ~ fitted(.) + 20, fixed = 0.5)
    own_start <- rate ~ SSmicmen(x, top, half)
    huber <- fit_ls(y ~ x + z, d, robust = "huber")
    rlm <- MASS::rlm(y ~ x + z, d)
    correlated <- fit_ls(y ~ x + z, d, cov = ar1(~ 1 | id))
    reweighted <- fit_nls(f, d, start, weights = ~ 1 / (.fitted + 20))
    xy <- fit_xy(y ~ x, d, sd_x = ~ w / 4, sd = ~w)
    deming <- function(d, ...) deming::deming(y ~ x, d, xstd = w / 4, ystd = w, jackknife = FALSE)
    # A covariance matrix for these rows has 40 n cells.
    few <- d[seq_len(sqrt(40 * n)), ]
    known <- 0.5^abs(outer(seq_len(nrow(few)), seq_len(nrow(few)), "-"))
    folds <- rep_len(1:5, n)
  },
  huber = versus(
    coef(fit_ls(y ~ x + z, d, robust = "huber")), coef(MASS::rlm(y ~ x + z, d)), 1e-3
  ),
  bisquare = versus(
    coef(fit_ls(y ~ x + z, d, robust = "bisquare")),
    coef(MASS::rlm(y ~ x + z, d, psi = MASS::psi.bisquare)), 1e-2
  ),
  `huber summary` = versus(summary(huber), summary(rlm), NA),
  `huber bootstrap` = versus(
    bootstrap_fit(huber, 20), resample(d, \(d) MASS::rlm(y ~ x + z, d)), NA
  ),
  `huber cross_validate` = versus(
    cross_validate(huber, folds)$mse, held_out(d, folds, \(d) MASS::rlm(y ~ x + z, d), "y"), 1e-3
  ),
  `huber check_fit` = versus(check_fit(huber)),
  `huber curve` = versus(fit_nls(f, d, start, robust = "huber")),
  ar1 = versus(
    coef(fit_ls(y ~ x + z, d, cov = ar1(~ 1 | id))), coef(nlme::gls(y ~ x + z, d, serial)), 1e-4
  ),
  `ar1 curve` = versus(
    coef(fit_nls(f, d, start, cov = ar1(~ 1 | id, method = "ML"))),
    coef(nlme::gnls(own_start, d, start = start, correlation = serial, control = list(nlsTol = 1))),
    1e-3
  ),
  `ar1 bootstrap` = versus(
    bootstrap_fit(correlated, 3, "parametric"), replicate(3, nlme::gls(y ~ x + z, d, serial)), NA
  ),
  `ar1 drop1` = versus(drop1(correlated)),
  `ar1 check_fit` = versus(check_fit(correlated)),
  cov = versus(
    coef(fit_ls(y ~ x + z, few, cov = known)),
    coef(MASS::lm.gls(y ~ x + z, few, known, inverse = TRUE))
  ),
  .fitted = versus(
    coef(fit_ls(rate ~ x, d, weights = ~ 1 / .fitted)),
    coef(glm(rate ~ x, quasi("identity", "mu"), transform(d, rate = pmax(rate, 0)))), 1e-2
  ),
  `.fitted curve` = versus(
    coef(fit_nls(f, d, start, weights = ~ 1 / (.fitted + 20))),
    coef(nlme::gnls(own_start, d, start = start, weights = power)), 1e-3
  ),
  `.fitted bootstrap` = versus(bootstrap_fit(reweighted, 20)),
  fit_xy = versus(coef(fit_xy(y ~ x, d, sd_x = ~ w / 4, sd = ~w)), coef(deming(d)), 1e-3),
  `fit_xy with errors` = versus(
    coef(fit_xy(y ~ x, few, sd_x = ~ w / 4, sd = ~w)),
    coef(deming::deming(y ~ x, few, xstd = w / 4, ystd = w)), 1e-3
  ),
  `fit_xy curve` = versus(fit_xy(f, d, sd_x = 0.1, sd = 3, start = start)),
  `fit_xy confint` = versus(confint(xy)),
  `fit_xy predict` = versus(predict(xy, d, interval = "confidence")),
  `fit_xy check_fit` = versus(check_fit(xy)),
  `fit_xy bootstrap` = versus(bootstrap_fit(xy, 20), resample(d, deming), NA)
)

# Groups of ten rows.
sweep_part(
  "groups", c(40, 500),
  {
    d <- transform(survey(n, 1L), x = 10^seq(-0.5, 1.2, length.out = 10), id = factor(id))
    d$gappy <- NULL
    d$rate <- 100 * d$x / (2 + d$x) + rnorm(n, sd = 2)
    f <- rate ~ top * x / (half + x)
    start <- c(top = 90, half = 1.5)
    lines <- fit_ls(y ~ x, d, by = ~id)
    their_lines <- nlme::lmList(y ~ x | id, d, pool = FALSE)
    curves <- fit_nls(f, d, start, by = ~id)
    pieces <- split(d, d$id)
    their_curves <- lapply(pieces, function(d) nls(f, d, start))
    each <- function(fits, ask, ...) do.call(rbind, Map(ask, fits, ...))
  },
  lines = versus(coef(fit_ls(y ~ x, d, by = ~id)), coef(nlme::lmList(y ~ x | id, d))),
  curves = versus(
    coef(fit_nls(f, d, start, by = ~id)),
    coef(nlme::nlsList(rate ~ top * x / (half + x) | id, d, start)), 1e-5
  ),
  `no start` = versus(
    coef(fit_nls(f, d, by = ~id)), coef(nlme::nlsList(rate ~ SSmicmen(x, top, half) | id, d)), 1e-5
  ),
  `with factor` = versus(fit_ls(y ~ x + site, d, by = ~id), nlme::lmList(y ~ x + site | id, d), NA),
  `with poly` = versus(
    coef(fit_ls(y ~ poly(x, 2), d, by = ~id)), coef(nlme::lmList(y ~ poly(x, 2) | id, d))
  ),
  huber = versus(
    coef(fit_ls(y ~ x, d, robust = "huber", by = ~id)),
    each(split(d, d$id), \(d) coef(MASS::rlm(y ~ x, d))), 1e-2
  ),
  summary = versus(summary(lines), summary(their_lines), NA),
  print = versus(silently(lines), silently(their_lines), NA),
  fitted = versus(fitted(lines), fitted(their_lines)),
  residuals = versus(residuals(lines, type = "pearson"), residuals(their_lines)),
  as.list = versus(as.list(lines), lapply(pieces, lm, formula = y ~ x), NA),
  `confint lines` = versus(confint(lines)$lower, t(each(their_lines, \(x) confint(x)[, 1L]))),
  `confint curves` = versus(
    confint(curves)$lower, t(each(their_curves, \(x) confint(x)[, 1L])), 1e-3
  ),
  predict = versus(predict(curves, d), t(each(their_curves, predict, pieces)), 1e-5),
  `predict interval` = versus(
    predict(lines, d, interval = "prediction"),
    each(their_lines, predict, pieces, interval = "prediction")
  ),
  `predict curve interval` = versus(
    predict(curves, d, interval = "confidence"),
    each(their_curves, investr::predFit, pieces, interval = "confidence"), 1e-5
  ),
  derive = versus(
    derive(curves, ~ top / half)$std.error,
    each(their_curves, \(fit) car::deltaMethod(fit, "top / half")$SE), 1e-4
  ),
  invert = versus(
    invert(lines, 5)$estimate, each(their_lines, \(fit) investr::calibrate(fit, 5)$estimate)
  ),
  plot = versus(plot(curves))
)

sweep_part(
  "chunks", c(48, 2e5),
  {
    d <- survey(n)
    pieces <- split(d, rep(1:4, each = n / 4))
    source <- chunks(function(i) pieces[[i]], n = 4)
    f <- y ~ x + z * g + gappy
    big <- function(f, ...) Reduce(update, pieces[-1L], biglm::biglm(f, pieces[[1L]], ...))
    ours <- fit_ls(f, source)
    curve <- rate ~ top * x / (half + x)
    start <- c(top = 90, half = 1.5)
  },
  linear = versus(coef(fit_ls(f, source)), coef(big(f))),
  weights = versus(coef(fit_ls(y ~ x, source, weights = ~w)), coef(big(y ~ x, weights = ~w))),
  characters = versus(coef(fit_ls(y ~ x * site, source)), coef(big(y ~ x * site))),
  curve = versus(coef(fit_nls(curve, source, start)), coef(nls(curve, d, start)), 1e-5),
  anova = versus(anova(ours)),
  select_terms = versus(select_terms(ours, trace = FALSE))
)

# The size is the number of replicates.
sweep_part(
  "studies", c(30, 300),
  {
    design <- data.frame(x = seq(0.1, 10, length.out = 30))
    f <- y ~ top * x / (half + x)
    truth <- list(top = 100, half = 2)
    draw <- function(mean, sd) transform(design, y = mean + rnorm(30, sd = sd))
    fit <- fit_nls(f, draw(100 * design$x / (2 + design$x), 3))
    replicates <- bootstrap_fit(fit, 5 * n)
    theirs <- resample(model.frame(fit), \(d) list(coefficients = colMeans(d)), 5 * n)
    study <- study_estimators(fit, reps = n)
  },
  study_estimators = versus(
    study_estimators(fit, reps = n),
    replicate(n, coef(minpack.lm::nlsLM(f, draw(fitted(fit), 3), truth))), NA
  ),
  `own estimator` = versus(
    study_estimators(fit, reps = n, estimators = list(own = \(d) c(top = max(d$y)))),
    replicate(n, max(draw(design$x, 3)$y)), NA
  ),
  `profile coverage` = versus(study_estimators(
    fit, reps = n / 10, estimators = list(ls = estimator(fit_nls, interval = "profile"))
  )),
  bias_variance = versus(
    bias_variance(y ~ sin(x), design, 0.3, 1:3, reps = n),
    replicate(n, {
      d <- draw(sin(design$x), 0.3)
      vapply(1:3, function(k) fitted(lm(y ~ poly(x, k), d)), design$x)
    }), NA
  ),
  `print study` = versus(silently(study)),
  `plot study` = versus(plot(study)),
  percentile = versus(
    confint(replicates), lapply(1:2, \(k) boot::boot.ci(theirs, type = "perc", index = k)), NA
  ),
  bca = versus(
    confint(replicates, method = "bca"),
    lapply(1:2, \(k) boot::boot.ci(theirs, type = "bca", index = k)), NA
  ),
  `bootstrap predict` = versus(predict(replicates, design)),
  `bootstrap derive` = versus(derive(replicates, ~ top / half)),
  `bootstrap plot` = versus(plot(replicates), lapply(1:2, \(k) plot(theirs, index = k)), NA)
)

finish_sweep()
