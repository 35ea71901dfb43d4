select <- function(...) select_terms(..., trace = FALSE)
chosen <- function(fit) sort(attr(terms(fit), "term.labels"))

selection_data <- function(n = 80) {
  d <- data.frame(matrix(rnorm(n * 6), n), g = gl(3, 1, n), w = runif(n, 1, 3))
  d$y <- d$X1 + 0.3 * d$X2 + 0.4 * d$X1 * (d$g == 2) + rnorm(n)
  d
}

test_that("drop1() and add1() are those of lm()", {
  set.seed(1)
  d <- selection_data()
  d$twice <- 2 * d$X2
  for (formula in c(y ~ X1 * g + X2 + poly(X3, 2), y ~ X1 + X2 + twice + g + offset(X4))) {
    ours <- suppressWarnings(fit_ls(formula, d, weights = ~w))
    theirs <- lm(formula, d, weights = w)
    expect_equal(as.matrix(drop1(ours)), as.matrix(drop1(theirs, test = "F")), tolerance = 1e-9)
    expect_equal(
      as.matrix(suppressWarnings(add1(ours, ~ . + X5 * X6 + g:X2))),
      as.matrix(add1(theirs, ~ . + X5 * X6 + g:X2, test = "F")),
      tolerance = 1e-9
    )
    expect_digits(extractAIC(ours), extractAIC(theirs), 10)
  }
})

test_that("selection by AIC and BIC ends where step() does", {
  for (seed in 1:4) {
    set.seed(seed)
    d <- selection_data()
    formula <- y ~ (X1 + X2 + g)^2 + X3 + X4 + X5
    full <- lm(formula, d)
    expect_identical(
      chosen(select(fit_ls(formula, d), criterion = "AIC")), chosen(step(full, trace = 0))
    )
    expect_identical(
      chosen(select(fit_ls(formula, d), criterion = "BIC")),
      chosen(step(full, k = log(80), trace = 0))
    )
    for (direction in c("forward", "both")) {
      theirs <- step(lm(y ~ X3, d), formula, direction = direction, trace = 0)
      expect_digits(
        deviance(select(fit_ls(y ~ X3, d), direction, "AIC", scope = formula)), deviance(theirs), 10
      )
    }
  }
})

test_that("backward elimination is the textbook loop of nested F tests", {
  set.seed(9)
  d <- selection_data()
  peer <- lm(y ~ X1 * g + X2 + X3 + X4 + X5 + X6, d)
  fit <- select(fit_ls(formula(peer), d))
  for (k in seq_len(nrow(fit$path))[-1]) {
    table <- drop1(peer, test = "F")
    worst <- which.max(table$`Pr(>F)`)
    expect_identical(fit$path$term[k], rownames(table)[worst])
    expect_digits(fit$path[k, c("statistic", "p.value")], table[worst, 5:6], 9)
    peer <- update(peer, paste(". ~ . -", rownames(table)[worst]))
  }
  expect_lt(max(drop1(peer, test = "F")$`Pr(>F)`, na.rm = TRUE), 0.05)
  expect_equal(coef(fit), coef(peer))
  expect_output(print(summary(fit)), "optimistic")
  expect_output(select_terms(fit_ls(y ~ X1 + X6, d)), "- X6")
})

test_that("marginality holds unless it is waived, and kept terms stay", {
  set.seed(2)
  d <- data.frame(x = seq(-2, 2, length.out = 60), z = rnorm(60))
  d$y <- d$x^3 + rnorm(60, sd = 0.3)
  fit <- fit_ls(y ~ x + I(x^2) + I(x^3) + I(x^4) + z, d)
  expect_setequal(chosen(select(fit)), c("x", "I(x^2)", "I(x^3)"))
  expect_identical(chosen(select(fit, marginality = FALSE, alpha = 0.01)), "I(x^3)")
  expect_true("z" %in% chosen(select(fit, keep = ~z)))
  expect_setequal(
    chosen(select(fit, "forward")),
    c("x", "I(x^2)", "I(x^3)")[seq_along(chosen(select(fit, "forward")))]
  )
  expect_error(select(fit, keep = ~zz), class = "thetahat_unknown_term")
})

test_that("the rows stay fixed, and odd names and exact fits do no harm", {
  d <- read_case(12)
  names(d)[names(d) == "x"] <- "x + 1"
  fit <- select(fit_ls(y ~ ., d[c("y", "x + 1", "z")], na.action = na.exclude))
  expect_identical(chosen(fit), "`x + 1`")
  expect_equal(nobs(fit), 34)
  expect_length(residuals(fit), 40)
  expect_digits(fit$path$AIC, c(192.35148, 190.80794), 7)
  set.seed(1)
  exact <- transform(selection_data(), y = 1 + 2 * X1 - X4)
  expect_identical(chosen(select(fit_ls(y ~ ., exact))), c("X1", "X4"))
  expect_error(select(fit_nls(y ~ a + b * X1, exact)), class = "thetahat_not_linear")
})

test_that("the table of degrees is that of separate fits", {
  d <- transform(mtcars, w = gear / 4)
  table <- as.data.frame(select_degree(
    mpg ~ hp + wt, d, criterion = "cv", max_degree = 5, weights = ~w, subset = carb < 8
  ))
  fits <- lapply(0:5, function(k) lm(if (k) mpg ~ wt + poly(hp, k) else mpg ~ wt, d, carb < 8, w))
  expect_digits(table$deviance, vapply(fits, deviance, 0), 9)
  expect_digits(table$BIC, vapply(fits, BIC, 0), 9)
  expect_digits(table$p.value[4], anova(fits[[3]], fits[[4]])$`Pr(>F)`[2], 8)
  expect_digits(
    table$cv, vapply(fits, function(fit) mean(rstandard(fit, type = "predictive")^2), 0), 8
  )
})

test_that("the true degree is found, past absent powers and far from the origin", {
  set.seed(6)
  d <- data.frame(x = seq(-1, 1, length.out = 120))
  d$y <- 8 * d$x^4 - 6 * d$x^2 + rnorm(120, sd = 0.1)
  d$wave <- sin(2 * pi * d$x) + cos(6 * pi * d$x) + rnorm(120, sd = 0.2)
  d$stamp <- as.POSIXct("2024-01-01", tz = "UTC") + 3600 * d$x
  for (criterion in c("test", "BIC")) {
    expect_equal(select_degree(y ~ x, d, criterion = criterion)$degree, 4)
    expect_equal(select_degree(wave ~ x, d, "fourier", criterion, period = 1)$degree, 3)
  }
  expect_equal(select_degree(y ~ stamp, d)$degree, 4)
  expect_equal(select_degree(I(x^2) ~ x, transform(d, x = 1:120))$degree, 2)
  expect_equal(nrow(select_degree(len ~ dose, ToothGrowth)$table), 3)
  expect_warning(select_degree(y ~ x, d, max_degree = 2), class = "thetahat_highest_degree")
  expect_error(select_degree(len ~ supp, ToothGrowth), class = "thetahat_bad_formula")
})

test_that("cross-validation with a fold for each row chooses as leave-one-out does", {
  withr::local_seed(1)
  d <- data.frame(x = seq(-2, 2, length.out = 40))
  d$y <- d$x^3 - d$x + rnorm(40, sd = 0.3)
  choose <- function(...) select_degree(y ~ x, d, criterion = "cv", max_degree = 9, ...)
  expect_equal(choose(folds = 40)$table, choose()$table)
  expect_gte(choose(folds = 5)$degree, 3)
})

test_that("a long elimination keeps its digits, whether or not the columns are far from zero", {
  set.seed(4)
  x <- matrix(round(64 * rnorm(150 * 40)) / 64, 150)
  d <- data.frame(x, y = x[, 1] + round(64 * rnorm(150)) / 64)
  for (shift in c(0, 2^30)) {
    path <- select(fit_ls(y ~ ., d + shift))$path
    left <- lapply(seq_len(nrow(path)), function(k) d[!names(d) %in% path$term[seq_len(k)]])
    expect_gt(nrow(path), 30)
    expect_digits(path$deviance, vapply(left, function(d) deviance(lm(y ~ ., d)), 0), 12)
  }
})
