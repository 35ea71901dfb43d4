simulate_batches <- function() {
  set.seed(1)
  d <- data.frame(batch = gl(3, 24), x = seq(0.2, 4, length.out = 24), level = gl(4, 1, 72))
  d$y <- (4 + as.integer(d$batch)) * exp(-0.3 * d$x) + 0.1 * c(filter(rnorm(72), 0.5, "recursive"))
  d$y[c(5, 40)] <- d$y[c(5, 40)] + 0.8
  transform(d, z = y / 2 + rnorm(72, 0, 0.1), times = sample(3, 72, TRUE))
}

# The cells of ?thetahat_combinations.
combination_models <- list(
  fit_ls = list(
    formula = y ~ x + I(x^2), robust = "huber", cov = ar1(), weights = ~ 1 / .fitted,
    counts = ~times,
    several = cbind(y, z) ~ x + I(x^2), absorbed = y ~ x | level, by = ~batch, chunks = TRUE
  ),
  fit_nls = list(
    formula = y ~ a * exp(-k * x), robust = "bisquare", cov = ar1(), weights = ~ 1 / .fitted,
    counts = ~times, constraints = ~ k > 0,
    several = list(y ~ a * exp(-k * x), z ~ b * exp(-k * x)),
    by = ~batch, chunks = TRUE
  ),
  fit_ml = list(
    formula = y ~ dnorm(a * exp(-k * x), s), cov = ar1(), counts = ~times, constraints = ~ k > 0,
    several = list(y ~ dnorm(a * exp(-k * x), s), z ~ dnorm(b * exp(-k * x), s)), by = ~batch,
    chunks = TRUE
  ),
  fit_bayes = list(
    formula = y ~ a * exp(-k * x), cov = ar1(), sd = ~ .fitted / 10, counts = ~times,
    constraints = ~ k < a, several = list(y ~ a * exp(-k * x), z ~ b * exp(-k * x)), by = ~batch,
    chunks = TRUE
  ),
  fit_xy = list(formula = y ~ x, counts = ~times, by = ~batch)
)

is_refused <- function(fitter, options) {
  has <- function(...) any(c(...) %in% options)
  is_matrix <- fitter == "fit_ls" && has("several")
  any(
    has("cov") && has("robust", "counts"), has("cov", "robust") && has("chunks"),
    has("cov") && has("several") && !is_matrix, has("by") && (has("chunks") || is_matrix),
    is_matrix && has("chunks"),
    has("absorbed") && has("cov", "robust", "chunks", "several")
  )
}

fit_combination <- function(fitter, options, d) {
  model <- combination_models[[fitter]]
  formula <- if ("several" %in% options) model$several else model$formula
  if ("absorbed" %in% options) formula[[3]] <- model$absorbed[[3]]
  if ("chunks" %in% options) d <- chunks(split(d, rep(1:2, each = nrow(d) / 2)))
  extra <- switch(fitter,
    fit_bayes = list(prior = list(k ~ dnorm(0, 5)), method = "map"),
    fit_xy = list(sd_x = 0.05, sd = 0.2)
  )
  given <- model[setdiff(options, c("several", "absorbed", "chunks"))]
  suppressMessages(do.call(fitter, c(list(formula, d), given, extra)))
}

for (fitter in names(combination_models)) {
  test_that(paste("every pair of options of", fitter, "combines, or is refused as documented"), {
    d <- simulate_batches()
    for (options in combn(names(combination_models[[fitter]])[-1], 2, simplify = FALSE)) {
      label <- paste(options, collapse = " with ")
      fit_with <- function(options, rows = TRUE) fit_combination(fitter, options, d[rows, ])
      if (is_refused(fitter, options)) {
        expect_error(fit_with(options), class = "thetahat_error", label = label)
        next
      }
      found <- coef(fit_with(options))
      expect_true(all(is.finite(found)), label = label)
      # Each of these options has an equivalent without it.
      expected <- if ("by" %in% options) {
        found <- setNames(found["2", ], colnames(found))
        coef(fit_with(setdiff(options, "by"), d$batch == 2))
      } else if ("chunks" %in% options) {
        coef(fit_with(setdiff(options, "chunks")))
      } else if ("counts" %in% options) {
        coef(fit_with(setdiff(options, "counts"), rep(seq_len(72), d$times)))
      }
      if (!is.null(expected)) expect_equal(found, expected, tolerance = 1e-6, label = label)
    }
  })
}

test_that("groups under an error model equal single fits, with gaps and in any order", {
  d <- simulate_batches()
  d$y[30] <- NA
  d <- transform(d, time = round(10 * x^1.5, 2), run = x > 2)[c(t(matrix(1:72, 24))), ]
  error_models <- list(
    list(cov = ar1()), list(cov = ar1(~ 1 | run), sd = ~ .fitted / 20),
    list(cov = ar1(~time, method = "REML")), list(cov = ar1(rho = 0.4), weights = ~ x / .fitted^2),
    list(robust = "huber", sd = ~ 0.1 + .fitted / 20)
  )
  for (options in error_models) {
    for (call in list(list("fit_ls", y ~ x + I(x^2)), list("fit_nls", y ~ a * exp(-k * x)))) {
      fits <- do.call(call[[1]], c(list(call[[2]], d, by = ~batch), options))
      expect_true(fits$uniform)
      for (batch in c("1", "2")) {
        single <- do.call(call[[1]], c(list(call[[2]], d[d$batch == batch, ]), options))
        expect_equal(coef(fits)[batch, ], coef(single), tolerance = 1e-6)
        expect_equal(vcov(fits)[, , batch], vcov(single), tolerance = 1e-6)
      }
    }
  }
})

test_that("a group whose errors cannot be fitted fails alone, with the reason", {
  d <- simulate_batches()
  d$y[d$batch == 3] <- d$y[d$batch == 3] - 4
  expect_warning(
    fits <- fit_ls(y ~ x, d, weights = ~ 1 / .fitted, by = ~batch), class = "thetahat_failed_groups"
  )
  expect_match(summary(fits)$status[3], "must be positive")
  expect_equal(coef(fits)["1", ], coef(fit_ls(y ~ x, d[1:24, ], weights = ~ 1 / .fitted)))
})

test_that("replicates under an error model are the fits of their samples", {
  d <- simulate_batches()[1:24, ]
  for (
    options in list(list(robust = "huber"), list(cov = ar1()), list(weights = ~ 1 / .fitted^2))
  ) {
    fit <- do.call(fit_nls, c(list(y ~ a * exp(-k * x), d), options))
    responses <- as.matrix(simulate(fit, 3, seed = 1))
    found <- fit_natively(refit_plan(fit), list(count = 3L, responses = responses))$points
    expected <- apply(
      responses, 2, function(drawn) coef(update(fit, data = transform(d, y = drawn)))
    )
    expect_equal(found, expected, tolerance = 1e-6, ignore_attr = TRUE)
  }
})

test_that("every reweighting obeys the tolerance and the limit on iterations", {
  d <- simulate_batches()
  for (options in list(list(cov = ar1()), list(robust = "huber"), list())) {
    fit_with <- function(...) {
      do.call(
        fit_ls, c(list(y ~ x, d, weights = ~ 1 / .fitted^2, control = fit_control(...)), options)
      )
    }
    exact <- fit_with()
    expect_equal(weights(exact), unname(1 / fitted(exact)^2), tolerance = 1e-6)
    rough <- fit_with(tolerance = 0.1)
    expect_gt(max(abs(coef(rough) / coef(exact) - 1)), 1e-6)
  }
  expect_warning(
    fit_nls(
      y ~ a + b * x, d, cov = ar1(), weights = ~ 1 / .fitted^2,
      control = fit_control(iterations = 2)
    ),
    class = "thetahat_not_converged"
  )
})

test_that("constraints choose between the maxima of a likelihood", {
  mixture <- ~ log(p * dnorm(waiting, m1, s1) + (1 - p) * dnorm(waiting, m2, s2))
  rising <- fit_ml(mixture, faithful, constraints = ~ m1 < m2)
  falling <- fit_ml(mixture, faithful, start = coef(rising), constraints = ~ m1 > m2)
  expect_lt(coef(rising)[["m1"]], 60)
  expect_equal(coef(falling)[c("m2", "m1")], coef(rising)[c("m1", "m2")], ignore_attr = TRUE)
  expect_equal(confint(falling, "m2"), confint(rising, "m1"), ignore_attr = TRUE, tolerance = 1e-5)
  expect_error(
    fit_ml(waiting ~ dnorm(m, s), faithful, constraints = ~ m < s), class = "thetahat_no_optimum"
  )
})

test_that("weights from the fitted values with absorbed factors equal those with dummies", {
  d <- simulate_batches()
  d$y[5] <- NA
  for (noise in list(list(weights = ~ 1 / .fitted^2), list(sd = ~ 0.1 + .fitted / 20))) {
    fit_with <- function(formula) do.call(fit_ls, c(list(formula, d, counts = ~times), noise))
    found <- fit_with(y ~ x + I(x^2) + offset(sin(x)) | batch + level)
    expected <- fit_with(y ~ x + I(x^2) + offset(sin(x)) + batch + level)
    expect_equal(coef(summary(found)), coef(summary(expected))[2:3, ], tolerance = 1e-7)
    expect_equal(logLik(found), logLik(expected))
    expect_equal(hatvalues(found), hatvalues(expected))
    expect_equal(
      predict(found, d[1:3, ], interval = "prediction"),
      predict(expected, d[1:3, ], interval = "prediction")
    )
    expect_equal(drop1(found)[2:3, ], drop1(expected)[2:3, ], ignore_attr = TRUE, tolerance = 1e-6)
  }
  expect_error(fit_ls(y - 4 ~ x | batch, d, ~ 1 / .fitted), class = "thetahat_bad_weights")
})

test_that("robust responses that share no parameter equal their separate fits, in any units", {
  d <- simulate_batches()[1:24, ]
  d$z <- 1e6 * (3 * exp(-0.8 * d$x) + rnorm(24, 0, 0.05))
  d$y[c(3, 20)] <- c(9, NA)
  d$z[10] <- 5e6
  formulas <- list(y ~ a * exp(-k * x), z ~ b * exp(-m * x))
  for (robust in c("huber", "bisquare")) {
    joint <- fit_nls(formulas, d, robust = robust)
    each <- lapply(formulas, fit_nls, d, robust = robust)
    expect_equal(unname(coef(joint) / unlist(lapply(each, coef))), rep(1, 4), tolerance = 1e-6)
    expect_equal(sigma(joint) / sapply(each, sigma), c(y = 1, z = 1), tolerance = 1e-6)
    expected <- c(each[[1]]$robust$weights, each[[2]]$robust$weights)
    expect_equal(joint$robust$weights, expected, tolerance = 1e-5)
    # The two differ in pooling Huber's correction and the variance of the pseudo-observations.
    ratios <- sqrt(diag(vcov(joint)) / unlist(lapply(each, function(fit) diag(vcov(fit)))))
    expect_lt(max(abs(log(ratios))), 0.25)
    expect_equal(mean(confint(joint, "m")), coef(joint)[["m"]], tolerance = 0.01)
  }
})
