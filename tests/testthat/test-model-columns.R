test_that("SPSS user-missing codes are missing wherever a column is read", {
  skip_if_not_installed("haven")
  set.seed(1)
  clean <- data.frame(x = 1:40, g = 1:2, w = 1:4, y = 2 + (1:40) / 2 + rnorm(40))
  coded <- clean
  label <- function(name, rows, code, ...) {
    clean[rows, name] <<- NA
    values <- replace(as.double(coded[[name]]), rows, code)
    coded[[name]] <<- haven::labelled_spss(values, c(refused = code), ...)
  }
  label("y", c(3, 9), 99, na_values = 99)
  label("x", 12, 998, na_range = c(900, Inf))
  label("g", 20, 9, na_values = c(8, 9))
  label("w", 31, 99, na_values = 99)
  reference <- coef(lm(y ~ x + factor(g), clean, weights = w))
  for (fit in list(
    fit_ls(y ~ x + factor(g), coded, weights = ~w),
    fit_ls(y ~ x + factor(g), chunks(list(coded[1:20, ], coded[21:40, ])), weights = ~w),
    fit_ls(coded$y ~ I(coded$x * 1) + factor(clean$g), weights = coded$w),
    fit_ml(y ~ x + factor(g), coded, family = gaussian(), weights = ~w),
    fit_nls(y ~ a + b * x + c * (g == 2), coded, weights = ~w)
  )) {
    expect_digits(coef(fit)[1:3], reference, 8)
    expect_equal(nobs(fit), 35)
  }
  expect_equal(coef(fit_ls(y ~ x, coded, by = ~g)), coef(fit_ls(y ~ x, clean, by = ~g)))
  expect_length(coef(fit_nls(y ~ a[g] + b * x, coded)), 3)
  fit <- fit_ls(y ~ x, coded)
  expect_identical(unname(which(is.na(predict(fit, coded)))), 12L)
  expect_error(vcov(fit, cluster = ~g), class = "thetahat_missing_values")
})

test_that("64-bit identifiers stay distinct as factors, indices, groups and clusters", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("data.table")
  set.seed(1)
  d <- data.frame(id = rep(bit64::as.integer64("90000000000000000") + 3 * 1:6, each = 5))
  d <- transform(d, x = rnorm(30), label = as.character(id), h = rep(1:2, 15))
  d$y <- rep(1:6, each = 5) + d$x + rnorm(30)
  reference <- lm(y ~ 0 + label + x, d)
  files <- write_chunks(list(d[1:15, ], d[16:30, ]), quote = FALSE)
  for (fit in list(
    fit_ls(y ~ 0 + factor(id) + x, d), fit_ls(y ~ 0 + as.character(id) + x, d),
    fit_ls(y ~ 0 + factor(id) + x, chunks(files)), fit_nls(y ~ a[id] + b * x, d),
    fit_nls(y ~ a[id] + b * x, chunks(files)), fit_ml(y ~ dnorm(a[factor(id)] + b * x, s), d)
  )) {
    expect_digits(coef(fit)[1:7], coef(reference), 8)
    expect_match(names(coef(fit))[6], "90000000000000018")
    expect_digits(predict(fit, d[c(30, 1), ]), fitted(reference)[c(30, 1)], 8)
  }
  expect_length(coef(fit_ls(y ~ interaction(id, h), d)), 12)
  fit <- fit_ls(y ~ x, d)
  expect_digits(sqrt(vcov(fit, cluster = ~id)[2, 2]), 0.2736133, 6)
  for (cluster in list(d$id, ~ factor(id), d["id"], ~ id:label)) {
    expect_equal(vcov(fit, cluster = cluster), vcov(fit, cluster = ~label))
  }
  expect_equal(coef(fit_ls(y ~ x, d, by = ~id)), coef(fit_ls(y ~ x, d, by = ~label)))
  expect_equal(cross_validate(fit, d$id)$mse, cross_validate(fit, ~label)$mse)
  first <- d$id[1]
  expect_equal(nobs(fit_ls(y ~ x, d, subset = id != first)), 25)
  expect_equal(
    coef(fit_ls(y ~ x, d, cov = ar1(~ 1 | id))), coef(fit_ls(y ~ x, d, cov = ar1(~ 1 | label)))
  )
  d$long <- 1234567890123450 + rep(1:6, each = 5)
  expect_digits(coef(fit_ls(y ~ 0 + factor(long) + x, d)), coef(reference), 10)
})

test_that("a factor with a code that has no level is an error that names it", {
  d <- data.frame(x = 1:30, y = sin(1:30), h = gl(2, 15))
  fit <- fit_nls(y ~ a[g] + b * x, transform(d, g = h))
  for (code in c(3L, 0L, -1L, 100000000L)) {
    d$g <- structure(c(rep(1:2, 14), 1L, code), levels = c("1", "2"), class = "factor")
    for (call in alist(
      fit_nls(y ~ a[g] + b * x, d), fit_ls(y ~ g, d), fit_ls(y ~ x, d, by = ~g), predict(fit, d),
      fit_ml(y ~ dnorm(m, s), d, submodels = m ~ g), fit_nls(y ~ a[g], chunks(d)),
      fit_ls(y ~ g, chunks(d)), vcov(fit_ls(y ~ x, d), cluster = ~g)
    )) {
      expect_error(eval(call), "`g`", class = "thetahat_malformed_factor")
    }
  }
})

test_that("dates typed as text are pointed out however few and however spelt", {
  days <- as.Date("2024-01-25") + c(0, 40, 80)
  withr::local_locale(c(LC_TIME = "C"))
  for (format in c(
    "%d/%m/%Y", "%m/%d/%y", "%Y-%m-%d", "%d.%m.%Y", "%Y-%m-%dT10:30", "%d %b %Y", "%B %d, %Y",
    "%d-%b-%y", "%d%b%Y", "%b %Y", "%Y-%m", "%m/%Y", "%a, %d %b %Y", "%d-%b"
  )) {
    d <- data.frame(day = rep(format(days, format), 4), y = sin(1:12))
    expect_warning(fit_ls(y ~ day, d), "dates", class = "thetahat_text_levels", label = format)
    expect_silent(fit_ls(y ~ factor(day), d))
  }
  expect_warning(fit_ml(y ~ day, d, family = gaussian()), class = "thetahat_text_levels")
  expect_warning(fit_ls(y ~ day, chunks(d)), class = "thetahat_text_levels")
  others <- list(c("May", "June"), c("10-20", "20-30"), c("dose 10", "marker 20"), c("a1", "b2"))
  for (labels in others) {
    expect_silent(fit_ls(y ~ g, data.frame(g = labels, y = sin(1:12))))
  }
})

test_that("labels that differ by case, spaces or a full stop are pointed out", {
  for (variant in c("control", "Control ", " Control", "Control.", "CONTROL\u00a0")) {
    d <- data.frame(g = rep(c("Control", variant, "Drug"), 6), x = 1:18, y = sin(1:18))
    for (call in alist(
      fit_ls(y ~ g, d), fit_ls(y ~ factor(g), d), fit_nls(y ~ a[g], d), fit_ls(y ~ x, d, by = ~g),
      fit_ls(y ~ g, chunks(d)), fit_ml(y ~ g, d, family = gaussian()),
      vcov(fit_ls(y ~ x, d), cluster = ~g)
    )) {
      expect_warning(eval(call), "\"Control\"", class = "thetahat_similar_labels")
    }
  }
  expect_silent(fit_ls(y ~ g, d, subset = g != variant))
  expect_silent(fit_ls(y ~ g, data.frame(g = c("a.b", "ab", "a b"), y = sin(1:12))))
})
