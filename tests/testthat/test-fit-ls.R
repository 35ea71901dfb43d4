test_that("the NIST regressions are within a digit of exact arithmetic, on every kernel", {
  sets <- read_reference_json("nist", "linear", "certified.json")
  expect_length(sets, 11)
  for (name in names(sets)) {
    set <- sets[[name]]
    d <- read_reference("nist", "linear", paste0(name, ".csv"))
    ceiling <- set$ceiling_lre$exact_powers
    for_each_kernel(function() {
      fit <- expect_silent(fit_ls(as.formula(set$formula), d))
      expect_digits(coef(fit), set$estimate, ceiling$estimate - 1, name)
      expect_digits(sqrt(diag(vcov(fit))), set$sd, ceiling$sd - 1, name)
      expect_digits(sigma(fit), set$residual_sd, ceiling$residual_sd - 1, name)
      expect_digits(summary(fit)$r.squared, set$r_squared, 13, name)
    })
  }
})

test_that("the NIST regressions keep ten digits when repeated to a million rows", {
  sets <- read_reference_json("nist", "linear", "certified.json")
  for (name in names(sets)) {
    d <- read_reference("nist", "linear", paste0(name, ".csv"))
    d <- list2DF(lapply(d, rep, ceiling(1e6 / nrow(d))))
    fit <- fit_ls(as.formula(sets[[name]]$formula), d)
    expect_digits(coef(fit), sets[[name]]$estimate, 10, name)
  }
})

test_that("Hubble's table gives the slope of a plain line, and his own solution", {
  d <- read_reference("astro", "hubble1929.csv")
  expect_digits(coef(fit_ls(velocity ~ distance, d))[2], 454.158, 5.9)
  rad <- pi / 180
  fit <- fit_ls(
    velocity ~ 0 + distance + I(cos(ra * rad) * cos(dec * rad)) +
      I(sin(ra * rad) * cos(dec * rad)) + sin(dec * rad), d
  )
  expect_equal(unname(round(coef(fit), c(2, 1, 1, 1))), c(465.18, -69.5, 235.5, -200))
  expect_equal(round(sqrt(vcov(fit)[1, 1]), 2), 55.66)
})

random_table <- function(n) {
  levels_of <- function(count) sample(rep_len(seq_len(count), n))
  d <- data.frame(
    x = rnorm(n, 3), z = runif(n, 1, 2), k = sample(20L, n, TRUE), flag = levels_of(2) == 1,
    g = factor(levels_of(3), 1:4, c("lo", "mid", "hi", "unused")), text = letters[levels_of(8)],
    rank = ordered(levels_of(3)), `odd name` = rnorm(n), w = rexp(n), check.names = FALSE
  )
  d$m <- matrix(rnorm(2 * n), n)
  d$y <- exp(0.2 * d$x + d$flag + rnorm(n, sd = 0.3))
  for (column in sample(c("x", "y", "k", "g", "text", "flag", "w"), sample(0:3, 1))) {
    d[[column]][sample(n, 3)] <- NA
  }
  d
}

random_formula <- function() {
  pieces <- expression(
    x, I(x^2), log(z), poly(z, 2), splines::ns(z, 3), k, poly(k, 2, raw = TRUE), flag, g, text,
    rank, `odd name`, m, factor(k %% 3), scale(z), fourier(z, 1, 0.7)
  )
  pieces <- pieces[sample(length(pieces), sample(4, 1))]
  if (sum(c("z") == unlist(lapply(pieces, all.vars))) > 1) pieces <- pieces[1]
  joins <- sample(c("+", "+", "*", ":", "/"), length(pieces), TRUE)
  right <- pieces[[1]]
  for (i in seq_along(pieces)[-1]) right <- call(if (i > 3) "+" else joins[i], right, pieces[[i]])
  if (runif(1) < 0.25) right <- call("-", right, 1)
  if (runif(1) < 0.2) right <- call("+", right, quote(offset(z / 3)))
  eval(call("~", sample(expression(y, log(y)), 1)[[1]], right))
}

test_that("random formulas, codings, weights and gaps agree with lm on every path", {
  set.seed(2)
  for (trial in 1:70) {
    # The larger tables are summed in double and on several threads.
    d <- random_table(if (trial %% 7 == 0) 25000 else 700)
    formula <- random_formula()
    coding <- sample(c("contr.treatment", "contr.sum", "contr.helmert", "contr.SAS"), 1)
    withr::local_options(contrasts = c(coding, "contr.poly"))
    d$weight <- if (trial %% 2) d$w else 1
    peer <- lm(formula, d, weights = weight)
    kept <- !is.na(coef(peer))
    label <- deparse1(formula)
    for_each_kernel(function() {
      fits <- lapply(1:2, function(threads) {
        weights <- if (trial %% 2) ~w
        suppressWarnings(fit_ls(formula, d, weights, control = fit_control(threads = threads)))
      })
      expect_identical(fits[[1]]$sums, fits[[2]]$sums, label = label)
      expect_equal(coef(fits[[1]]), coef(peer), tolerance = 1e-7, label = label)
      expect_equal(vcov(fits[[1]]), vcov(peer), tolerance = 1e-7, label = label)
    })
    fit <- suppressWarnings(fit_ls(formula, d, weights = if (trial %% 2) ~w))
    expect_equal(residuals(fit), residuals(peer), label = label)
    expect_equal(c(logLik(fit)), c(logLik(peer)), label = label)
    expect_equal(as.matrix(anova(fit)), as.matrix(anova(peer)), tolerance = 1e-7, label = label)
    if (all(kept)) {
      new <- d[1:12, ]
      expect_equal(
        c(suppressWarnings(predict(fit, new, interval = "confidence"))),
        c(predict(peer, new, interval = "confidence")),
        label = label
      )
    }
  }
})

test_that("a timestamp is a predictor like any other, in any kind of table", {
  d <- read_case(6)
  d$stamp <- as.POSIXct(d$stamp, tz = "UTC")
  check <- function(fit, per_second) {
    expect_digits(coef(fit), c(-34750554, 0.019953337 / per_second), 7.5)
    expect_digits(sqrt(vcov(fit)[2, 2]), 0.00047837665 / per_second, 7.5)
    expect_digits(c(deviance(fit), fitted(fit)[1]), c(0.23041867, 50.003673), 7.5)
  }
  check(fit_ls(y ~ stamp, d), 1)
  check(fit_ls(y ~ epoch_ms, d), 1000)
  for (package in c("tibble", "data.table", "bit64")) skip_if_not_installed(package)
  check(fit_ls(y ~ stamp, tibble::as_tibble(d)), 1)
  table <- data.table::fread(case_path(6))
  expect_s3_class(table$epoch_ms, "integer64")
  check(fit_ls(y ~ epoch_ms, table), 1000)
  check(fit_ls(y ~ I(epoch_ms / 1000), table), 1)
  expect_equal(coef(fit_ls(epoch_ms ~ y, table)), coef(fit_ls(epoch_ms ~ y, d)))
})

test_that("powers and interactions of a timestamp fit as those of elapsed time do", {
  set.seed(3)
  d <- data.frame(elapsed = 1:90, g = gl(3, 1, 90), y = rnorm(90))
  d$stamp <- .POSIXct(1.7e9 + d$elapsed, "UTC")
  pairs <- list(
    c(y ~ stamp + I(stamp^2) + I(stamp^3), y ~ poly(elapsed, 3)),
    c(y ~ g * stamp, y ~ g * elapsed), c(y ~ g / stamp, y ~ g / elapsed),
    c(y ~ 0 + g + stamp, y ~ g + elapsed)
  )
  for (pair in pairs) {
    fit <- expect_silent(fit_ls(pair[[1]], d))
    ours <- predict(fit, d, se.fit = TRUE)[1:2]
    expect_equal(ours, predict(lm(pair[[2]], d), d, se.fit = TRUE)[1:2], tolerance = 1e-7)
  }
})

test_that("known errors are not rescaled unless asked, and the output says which", {
  d <- read_case(7)
  fit <- fit_ls(y ~ x, d, sd = ~sd)
  expect_digits(coef(summary(fit))[, 1:2], c(1.9535799, 0.70220334, 0.15937068, 0.035955033), 7.4)
  expect_digits(summary(fit)$goodness, c(1.5716265, 12, 0.99983243), 7.4)
  expect_identical(colnames(coef(summary(fit)))[3], "z value")
  expect_equal(c(logLik(fit)), sum(dnorm(d$y, fitted(fit), d$sd, log = TRUE)))
  expect_equal(attr(logLik(fit), "df"), 2)
  expect_output(print(fit), "Known error bars")
  for (other in list(update(fit, scaled = TRUE), fit_ls(y ~ x, d, weights = ~ 1 / sd^2))) {
    expect_digits(sqrt(diag(vcov(other))), c(0.057675646, 0.013011991), 7.4)
    expect_output(print(other), "rescaled to match|Relative weights")
  }
})

test_that("zero weights are the same as dropping the rows", {
  fit <- fit_ls(y ~ x, read_case(7), weights = ~w)
  expect_digits(coef(summary(fit))[, 1:2], c(1.9622497, 0.70455245, 0.072519332, 0.017430631), 7.4)
  expect_digits(c(nobs(fit), df.residual(fit), logLik(fit)), c(10, 8, 3.0424895), 7.4)
  expect_output(print(fit), "4 rows with zero weight")
})

test_that("a formula may be text, and an offset an argument", {
  k <- 2
  peer <- lm(mpg ~ wt + hp, mtcars, offset = 2 * log(disp))
  fit <- fit_ls(paste("mpg ~", "wt + hp"), mtcars, offset = k * log(disp))
  expect_equal(predict(fit, mtcars), predict(peer, mtcars))
  fit <- fit_ls(mpg ~ ., mtcars[c("mpg", "wt", "hp")], offset = k * log(mtcars$disp))
  expect_equal(fitted(update(fit, ". ~ .")), fitted(peer))
  expect_error(predict(fit, mtcars), class = "thetahat_missing_column")
})

test_that("counts are the same as repeating the rows", {
  d <- transform(cars, times = rep(0:4, 10), w = speed / 7)
  long <- lm(dist ~ speed, d[rep(1:50, d$times), ], weights = w)
  fit <- fit_ls(dist ~ speed, d, weights = ~w, counts = ~times)
  expect_equal(coef(summary(fit)), coef(summary(long)))
  expect_equal(BIC(fit), BIC(long))
})

test_that("weights from .fitted converge to the quasi-likelihood solution", {
  fit <- fit_ls(Volume ~ Girth, trees, weights = ~ 1 / .fitted^2)
  control <- glm.control(1e-15, 100)
  peer <- glm(Volume ~ Girth, Gamma("identity"), trees, control = control)
  expect_equal(coef(summary(fit)), coef(summary(peer)), tolerance = 1e-7)
  expect_error(fit_ls(dist ~ speed, cars, weights = ~.fitted), class = "thetahat_bad_weights")
  expect_warning(
    update(fit, control = fit_control(iterations = 2)), class = "thetahat_not_converged"
  )
})

test_that("a collinear column is named with those that it depends on", {
  set.seed(4)
  for (n in c(30, 1e5)) {
    d <- data.frame(a = rnorm(n, 1e4), b = rnorm(n), other = rnorm(n), y = rnorm(n), flat = 0.1)
    d$total <- d$a / 3 + d$b
    expect_warning(
      fit <- fit_ls(y ~ a + other + b + total + flat, d),
      "`total` is a combination of `a` and `b`.*`flat` is the same in every row",
      class = "thetahat_collinear"
    )
    expect_equal(coef(fit, complete = FALSE), coef(lm(y ~ a + other + b, d)))
  }
  expect_warning(fit <- fit_ls(y ~ b + I(2 * b + 1) * other, d), class = "thetahat_collinear")
  expect_equal(coef(fit), coef(lm(y ~ b + I(2 * b + 1) * other, d)))
})

test_that("percentages that nearly sum to 100 are fitted, with a warning", {
  set.seed(5)
  shares <- signif(100 * prop.table(matrix(runif(120), 40), 1), 7)
  d <- data.frame(shares, y = rnorm(40))
  expect_warning(
    fit <- fit_ls(y ~ ., d), "`X3`.*`X1` and `X2`", class = "thetahat_nearly_collinear"
  )
  d$gap <- 100 - d$X1 - d$X2 - d$X3
  expect_equal(deviance(fit), deviance(lm(y ~ X1 + X2 + gap, d)))
})

test_that("models with no freedom left or no coefficients still print", {
  fit <- expect_silent(fit_ls(y ~ x, list(x = 1:2, y = c(3, 7))))
  expect_equal(unname(coef(fit)), c(-1, 4))
  expect_output(print(expect_silent(summary(fit))), "as many coefficients")
  expect_warning(wide <- fit_ls(mpg ~ ., mtcars[1:4, ]), class = "thetahat_collinear")
  expect_equal(coef(wide), coef(lm(mpg ~ ., mtcars[1:4, ])))
  expect_output(print(summary(fit_ls(dist ~ 0, cars))), "No coefficients")
  expect_output(print(fit_ls(I(2 * speed) ~ speed, cars)), "exact to rounding")
})

test_that("bad input is refused in the user's terms, in small and large tables alike", {
  for (n in c(10, 30000)) {
    d <- data.frame(height = seq_len(n) - 3, y = sin(seq_len(n)), one = "a")
    refused <- function(class, pattern, ...) {
      expect_error(fit_ls(...), pattern, class = paste0("thetahat_", class))
    }
    refused("missing_column", "Did you mean `height`", y ~ hieght, d)
    refused("missing_column", "`time`", y ~ log(time), d)
    refused("undefined_value", "sqrt\\(height\\).*rows 1 and 2", y ~ sqrt(height), d)
    refused("infinite_value", "row 3", y ~ I(1 / height), d)
    refused("infinite_value", "`y`", y ~ height, transform(d, y = replace(y, n, Inf)))
    refused("bad_weights", "rows 1 \\(-2\\)", y ~ 1, d, weights = ~height)
    refused("bad_sd", "row 3 \\(0\\)", y ~ 1, d, sd = ~ abs(height))
    refused("bad_counts", "whole", y ~ 1, d, counts = ~ abs(y))
    refused("no_rows", "no rows", y ~ height, d[0, ])
    refused("no_rows", "missing values in `y`", y ~ height, transform(d, y = NA_real_))
    refused("one_level", "`one`", y ~ one, d)
    refused("wrong_type", "`one`", one ~ y, d)
    refused("wrong_length", "`weights`", y ~ height, d, weights = 1:3)
    refused("extreme_values", "1e\\+200", y ~ I(height * 1e200), d)
    refused("extreme_values", "1e-200", y ~ I(height * 1e-200), d)
    refused("bad_formula", "random effects", y ~ height + (1 | one), d)
    refused("bad_formula", "response", ~height, d)
    refused("bad_argument", "not both", y ~ height, d, weights = 1, sd = 1)
    refused("bad_argument", "comes first", d, y ~ height)
  }
  expect_error(fit_ls(y ~ factor(height), d), class = "thetahat_too_many_columns")
})

test_that("a long fit can be stopped", {
  set.seed(6)
  d <- data.frame(y = rnorm(4e5), g = gl(1500, 1, 4e5))
  stopped <- tryCatch(
    {
      setTimeLimit(elapsed = 0.5, transient = TRUE)
      utils::capture.output(
        fit_ls(y ~ g, d, contrasts = list(g = "contr.helmert")), type = "message"
      )
    },
    interrupt = function(e) "stopped",
    error = function(e) "stopped",
    finally = setTimeLimit()
  )
  expect_identical(stopped, "stopped")
})

test_that("a response whose squares underflow is refused, and one that is constant is not", {
  for (size in c(1e-170, 1e-300)) {
    tiny <- transform(cars, dist = dist * size)
    expect_error(fit_ls(dist ~ speed, tiny), class = "thetahat_extreme_values")
    expect_error(fit_ls(dist ~ 1, tiny), class = "thetahat_extreme_values")
    expect_error(
      fit_ls(dist ~ speed, chunks(function(i) tiny, n = 2)), class = "thetahat_extreme_values"
    )
  }
  expect_equal(unname(coef(fit_ls(dist ~ speed, transform(cars, dist = 3)))), c(3, 0))
})

test_that("a factor with many levels is fitted as lm() fits it, wherever it stands", {
  withr::local_seed(11)
  n <- 1500
  d <- data.frame(x = rnorm(n), z = runif(n), g = factor(sample(150, n, TRUE)), w = rexp(n))
  d$of_level <- rnorm(150)[d$g]
  d$h <- factor(sample(3, n, TRUE))
  d$y <- d$x + rnorm(150)[d$g] + rnorm(n)
  formulas <- list(
    y ~ x + z + g, y ~ g + x + h, y ~ 0 + g + x, y ~ x + of_level + g + z, y ~ h + g:z,
    y ~ poly(z, 5, raw = TRUE) + g
  )
  for (formula in formulas) {
    for (copies in c(1L, 40L)) {
      ours <- suppressWarnings(fit_ls(formula, d[rep(seq_len(n), copies), ], weights = ~w))
      theirs <- lm(formula, d, weights = w)
      expect_equal(coef(ours), coef(theirs), tolerance = 1e-9)
      expect_equal(
        vcov(ours) / sigma(ours)^2 * copies, vcov(theirs) / sigma(theirs)^2,
        tolerance = 1e-9
      )
    }
  }
})

test_that("an empty variable that hides a column of weights is remarked on", {
  d <- transform(cars, w = 1 / speed)
  w <- NULL
  expect_message(fit_ls(dist ~ speed, d, weights = w), class = "thetahat_name_clash")
})
