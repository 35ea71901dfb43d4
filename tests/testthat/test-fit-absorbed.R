simulate_panel <- function(n = 400, sizes = c(40, 7, 12), seed = 1) {
  set.seed(seed)
  d <- data.frame(
    worker = sample(sizes[1], n, TRUE), year = 2000 + sample(sizes[2], n, TRUE),
    firm = sprintf("f%04d", sample(sizes[3], n, TRUE)), x = rnorm(n), z = runif(n),
    kind = gl(3, 1, n), w = rexp(n) + 0.2, times = sample(3, n, TRUE)
  )
  d$eta <- 0.5 * d$x - d$z + sin(d$worker) / 2 + cos(d$year) / 2
  d$y <- d$eta + rnorm(n)
  d$count <- rpois(n, exp(1 + d$eta))
  d
}

expect_like_dummies <- function(fit, reference, tolerance = 1e-8) {
  own <- names(which(!is.na(coef(fit))))
  expect_equal(
    coef(summary(fit)), coef(summary(reference))[own, , drop = FALSE], tolerance = tolerance
  )
  expect_equal(df.residual(fit), df.residual(reference))
  expect_equal(deviance(fit), deviance(reference), tolerance = tolerance)
  expect_equal(fitted(fit), fitted(reference), tolerance = tolerance)
  expect_equal(hatvalues(fit), hatvalues(reference), tolerance = tolerance)
}

tight_glm <- function(...) glm(..., control = list(epsilon = 1e-14, maxit = 200))

test_that("factors after | give what lm() gives with dummies", {
  d <- simulate_panel()
  d$x[3] <- d$firm[5] <- d$worker[9] <- NA
  fit <- fit_ls(y ~ x * kind + offset(z) | worker + year + firm, d, weights = ~w)
  reference <- lm(
    y ~ 0 + factor(worker) + factor(year) + firm + x * kind + offset(z), d, weights = w
  )
  expect_like_dummies(fit, reference)
  expect_equal(c(logLik(fit), AIC(fit)), c(logLik(reference), AIC(reference)))
  expect_equal(cooks.distance(fit), cooks.distance(reference))
  expect_equal(rstudent(fit), rstudent(reference))
  expect_equal(confint(fit), confint(reference)[names(coef(fit)), ])
  expect_equal(dfbetas(fit), dfbetas(reference)[, names(coef(fit))])
  expect_equal(anova(fit), anova(reference)[-(1:3), ], ignore_attr = TRUE)
  expect_equal(drop1(fit)[2, ], drop1(reference, test = "F")["x:kind", ], ignore_attr = TRUE)
  for (rows in list(1:2, 10:60)) {
    new <- transform(d[rows, ], year = rev(year), x = x / 2)
    found <- predict(fit, new, "prediction", se.fit = TRUE)
    expected <- predict(reference, new, TRUE, interval = "prediction", weights = new$w)
    expect_equal(found[1:2], expected[1:2])
  }
  effects <- fixed_effects(fit)
  table <- coef(summary(reference))[seq_len(sum(effects$std.error > 0)), 1:2]
  expect_equal(as.matrix(effects[effects$std.error > 0, 3:4]), table, ignore_attr = TRUE)
  expect_identical(effects$level[effects$std.error == 0], c("2001", "f0001"))
})

test_that("the first factor keeps all its levels though it is the smaller", {
  d <- simulate_panel()
  effects <- fixed_effects(fit_ls(y ~ x | year + worker, d, counts = ~times))
  reference <- lm(y ~ 0 + factor(year) + factor(worker) + x, d[rep(1:400, d$times), ])
  expect_equal(as.matrix(effects[-8, 3:4]), coef(summary(reference))[1:46, 1:2], ignore_attr = TRUE)
  expect_equal(effects$n[1:7], c(tapply(d$times, d$year, sum)), ignore_attr = TRUE)
})

test_that("the iterative and the sparse solvers agree with dummies, and find the exact rank", {
  random <- simulate_panel(3000, c(450, 5, 400))
  chain <- transform(
    random, worker = rep(1:750, each = 4), firm = (seq_len(3000) %/% 6) %% 450 + 1
  )
  # Age, period and cohort lose one more degree of freedom than their connections show.
  cohorts <- transform(random, firm = worker + sample(350, 3000, TRUE))
  cohorts$year <- cohorts$firm - cohorts$worker
  nested <- transform(random, year = substr(firm, 1, 4))
  for (d in list(random, chain, cohorts, nested)) {
    fit <- fit_ls(y ~ x + z | worker + firm + year, d)
    reference <- lm(y ~ factor(worker) + factor(firm) + factor(year) + x + z, d)
    expect_like_dummies(fit, reference)
    expect_equal(
      predict(fit, d[5:7, ], se.fit = TRUE)$se.fit, sigma(fit) * sqrt(hatvalues(reference)[5:7])
    )
  }
})

test_that("separate sets of levels each lose a degree of freedom, and do not mix", {
  d <- simulate_panel()
  d$firm <- paste0(d$firm, d$worker > 20)
  fit <- fit_ls(y ~ x | worker + firm, d)
  expect_like_dummies(fit, lm(y ~ factor(worker) + firm + x, d))
  expect_identical(sort(unique(fixed_effects(fit)$component)), 1:2)
  new <- data.frame(x = 0, worker = c(1, 30), firm = "f0001FALSE")
  expect_warning(found <- predict(fit, new), class = "thetahat_not_estimable")
  expect_identical(unname(is.na(found)), c(FALSE, TRUE))
  expect_error(predict(fit, transform(new, worker = 99)), class = "thetahat_new_level")
})

test_that("what the factors determine is NA, and singletons are counted", {
  d <- transform(simulate_panel(), birth = 1.7e9 + sqrt(worker), double = 2 * x + year)
  d$worker[1:2] <- 101:102
  expect_warning(
    fit <- fit_ls(y ~ birth + x + double | worker + year, d), class = "thetahat_collinear"
  )
  expect_identical(unname(is.na(coef(fit))), c(TRUE, FALSE, TRUE))
  expect_like_dummies(fit, lm(y ~ factor(worker) + factor(year) + x, d))
  expect_match(fit$notes, "^2 singletons", all = FALSE)
  new <- d[c(5, 5), ]
  new$birth[2] <- d$birth[6]
  expect_warning(found <- predict(fit, new), class = "thetahat_not_estimable")
  expect_equal(unname(found), c(fitted(fit)[[5]], NA))
})

test_that("timestamps, near collinearity and a near-exact fit keep their digits", {
  d <- transform(simulate_panel(), time = 1.7e9 + round(1000 * w), close = x + z / 2^16)
  d$exact <- d$x + d$worker + 1e-7 * d$y
  d$exact_time <- d$time - 1.7e9
  # The same columns, well conditioned: `close` is x + z / 2^16.
  expected <- coef(summary(fit_ls(y ~ x + z + exact_time | worker + year, d)))[2:3, 1:2]
  found <- coef(summary(fit_ls(y ~ x + close + time | worker + year, d)))[2:3, 1:2]
  expect_equal(unname(found), unname(expected * c(2^16, 1)), tolerance = 1e-8)
  expect_equal(
    sigma(fit_ls(exact ~ x | worker + year, d)), 1e-7 * sigma(fit_ls(y ~ x | worker + year, d)),
    tolerance = 1e-6
  )
})

test_that("sandwiches match those of dummies, and nested levels are not counted", {
  skip_if_not_installed("sandwich")
  d <- simulate_panel()
  fit <- fit_ls(y ~ x + z | worker + year, d)
  reference <- lm(y ~ x + z + factor(worker) + factor(year), d)
  for (type in c("HC0", "HC1", "HC3", "HC4")) {
    expect_equal(vcov(fit, type = type), sandwich::vcovHC(reference, type)[2:3, 2:3])
  }
  expect_equal(vcov(fit, cluster = ~firm), sandwich::vcovCL(reference, ~firm)[2:3, 2:3])
  unadjusted <- sandwich::vcovCL(reference, ~worker, type = "HC0")[2:3, 2:3]
  expect_equal(vcov(fit, cluster = ~worker), unadjusted * 399 / (400 - 2 - 7))
  expect_error(vcov(fit, type = "CR2", cluster = ~worker), class = "thetahat_not_supported")
  nested <- fit_ls(y ~ x + z + factor(year) | worker, d)
  dummies <- fit_ls(y ~ x + z + factor(year) + factor(worker), d)
  get_tests <- function(fit) {
    covariance <- suppressMessages(vcov(fit, type = "CR2", cluster = ~worker))
    coef(summary(fit, vcov = covariance))[c("x", "z"), ]
  }
  expect_equal(get_tests(nested), get_tests(dummies))
})

test_that("every family gives what glm() gives with dummies", {
  d <- simulate_panel(800)
  d <- transform(
    d, event = rbinom(800, 1, plogis(eta)), hits = rbinom(800, times, plogis(eta)),
    size = rgamma(800, 4, 4 / exp(eta))
  )
  cases <- list(
    list(quote(count), poisson()), list(quote(event), binomial("probit")),
    list(quote(cbind(hits, times - hits)), binomial()), list(quote(size), Gamma("log")),
    list(quote(y), gaussian())
  )
  for (case in cases) {
    formula <- eval(bquote(.(case[[1]]) ~ x + kind + offset(z / 2) | worker + year))
    fit <- fit_ml(formula, d, case[[2]])
    formula[[3]] <- quote(0 + factor(worker) + factor(year) + x + kind + offset(z / 2))
    reference <- tight_glm(formula, case[[2]], d)
    expect_like_dummies(fit, reference, 1e-6)
    expect_equal(residuals(fit, "deviance"), residuals(reference), tolerance = 1e-6)
    expect_equal(rstandard(fit), rstandard(reference), tolerance = 1e-6)
    expect_equal(cooks.distance(fit), cooks.distance(reference), tolerance = 1e-6)
    expect_equal(c(logLik(fit)), c(logLik(fit_ml(formula, d, case[[2]]))))
    expect_equal(
      predict(fit, d[1:3, ], se.fit = TRUE)[1:2],
      predict(reference, d[1:3, ], "response", TRUE)[1:2],
      tolerance = 1e-6
    )
    expect_equal(
      fixed_effects(fit)$std.error[1:40], unname(sqrt(diag(vcov(reference)))[1:40]),
      tolerance = 1e-6
    )
    expect_equal(anova(fit)$Deviance[1:2], anova(reference)$Deviance[4:5], tolerance = 1e-6)
  }
  fit <- fit_ml(count ~ x + z | worker + year, d, poisson(), counts = ~times)
  dummies <- fit_ml(count ~ x + z + factor(worker) + factor(year), d, poisson(), counts = ~times)
  expect_equal(confint(fit), confint(dummies, c("x", "z")), tolerance = 1e-5)
  expect_equal(
    vcov(fit, cluster = ~firm), vcov(dummies, cluster = ~firm)[2:3, 2:3], tolerance = 1e-6
  )
  expect_equal(
    anova(update(fit, ~ . - z), fit), anova(update(dummies, ~ . - z), dummies), ignore_attr = TRUE
  )
})

test_that("separation by a level or by a predictor is found and reported", {
  d <- simulate_panel()
  d$count[d$worker %in% 1:2] <- 0
  d$rare <- as.double(d$count == 0 & d$worker %in% 3:20) + d$year
  kept <- d$worker > 2 & d$rare == d$year
  expect_warning(
    expect_warning(
      fit <- fit_ml(count ~ x + rare | worker + year, d, poisson()), class = "thetahat_separation"
    ),
    class = "thetahat_collinear"
  )
  reference <- tight_glm(count ~ x + factor(worker) + factor(year), poisson, d[kept, ])
  expect_equal(coef(summary(fit))["x", ], coef(summary(reference))["x", ], tolerance = 1e-6)
  expect_equal(c(logLik(fit)), c(logLik(reference)))
  expect_identical(unname(fitted(fit) == 0), !kept)
  expect_identical(fixed_effects(fit)$estimate[1:2], c(-Inf, -Inf))
  expect_identical(unname(predict(fit, d[d$worker == 1, ][1, ])), 0)

  d$event <- ifelse(d$worker < 4, d$worker == 1, d$y > 0)
  expect_warning(fit <- fit_ml(event ~ x | worker, d, binomial()), class = "thetahat_separation")
  varies <- ave(d$event, d$worker, FUN = var) > 0
  reference <- tight_glm(event ~ x + factor(worker), binomial, d[varies, ])
  expect_equal(coef(fit), coef(reference)["x"], tolerance = 1e-6)
  expect_identical(fixed_effects(fit)$estimate[1:2], c(Inf, -Inf))
})

test_that("factors may be crossed, of any type, and changed by update()", {
  d <- transform(simulate_panel(), day = as.Date("2020-01-01") + year - 2000)
  crossed <- fit_ls(y ~ . | kind:day, d[c("y", "x", "kind", "day")])
  expect_like_dummies(crossed, lm(y ~ x + interaction(kind, day), d))
  expect_identical(fixed_effects(crossed)$level[1:2], c("1:2020-01-02", "1:2020-01-03"))
  expect_equal(predict(crossed, d[7:9, ]), fitted(crossed)[7:9])

  empty <- fit_ls(y ~ 1 | worker, d)
  expect_equal(fixed_effects(empty)$estimate, c(tapply(d$y, d$worker, mean)), ignore_attr = TRUE)
  wider <- update(empty, . ~ . + x | . + year)
  expect_identical(deparse1(formula(wider)), "y ~ x | worker + year")
  expect_equal(
    anova(empty, wider),
    anova(lm(y ~ factor(worker), d), lm(y ~ x + factor(worker) + factor(year), d)),
    ignore_attr = TRUE
  )
  expect_error(anova(fit_ls(y ~ x | firm, d), wider), class = "thetahat_not_nested")
  expect_equal(
    coef(update(wider, by = ~kind))["2", "x"], coef(update(wider, subset = kind == 2))[["x"]]
  )
  for (
    formula in c(y ~ x | worker | year, y ~ x | worker * year, y ~ x | 1, y ~ x + (1 | worker))
  ) {
    expect_error(fit_ls(formula, d), class = "thetahat_bad_formula")
  }
  expect_error(fit_ls(y ~ x | no_such_column, d), class = "thetahat_missing_column")
})

test_that("64-bit identifiers stay distinct after |", {
  skip_if_not_installed("bit64")
  d <- simulate_panel()
  d$id <- bit64::as.integer64("9007199254740992") + d$worker
  fit <- fit_ls(y ~ x | id, d)
  expect_equal(coef(fit), coef(fit_ls(y ~ x | worker, d)))
  expect_equal(predict(fit, d[4:5, ]), fitted(fit)[4:5])
})

test_that("a saved fit holds no unused column or level, and the threads change nothing", {
  d <- transform(simulate_panel(30000, c(3000, 9, 700)), secret = "password")
  d$firm[1] <- "confidential"
  fit_on <- function(threads) {
    fit_ml(
      count ~ x | year + firm, d, poisson(), subset = -1, control = fit_control(threads = threads)
    )
  }
  fit <- fit_on(2)
  expect_identical(coef(summary(fit)), coef(summary(fit_on(1))))
  bytes <- serialize(fit, NULL)
  expect_length(c(grepRaw("password", bytes), grepRaw("confidential", bytes)), 0)
  expect_equal(confint(unserialize(bytes)), confint(fit))
})
