clustered_data <- function(n = 120) {
  set.seed(5)
  d <- data.frame(
    x = rnorm(n), g = gl(3, 1, n), id = sample(15, n, TRUE), year = sample(letters[1:6], n, TRUE),
    w = runif(n, 1, 2)
  )
  d$y <- d$x + rnorm(15)[d$id] + rnorm(n, sd = exp(d$x / 2))
  d
}

types <- paste0("HC", 0:3)

test_that("sandwich covariances are those of the sandwich package", {
  skip_if_not_installed("sandwich")
  for (n in c(120, 4000)) {
    d <- clustered_data(n)
    ours <- fit_ls(y ~ x * g + factor(id), d, weights = ~w)
    theirs <- lm(y ~ x * g + factor(id), d, weights = w)
    for (type in types) {
      expect_equal(vcov(ours, type = type), sandwich::vcovHC(theirs, type), tolerance = 1e-9)
    }
  }
})

test_that("cluster covariances are those of the sandwich package", {
  skip_if_not_installed("sandwich")
  d <- clustered_data()
  d$pair <- gl(60, 2)
  ours <- fit_ls(y ~ x * g, d)
  theirs <- lm(y ~ x * g, d)
  for (cluster in c(~id, ~pair, ~ id + year)) {
    for (type in c(list(NULL), types)) {
      # The two-way matrix is indefinite.
      found <- suppressWarnings(
        vcov(ours, type = type, cluster = cluster), "thetahat_indefinite_covariance"
      )
      expected <- sandwich::vcovCL(theirs, d[all.vars(cluster)], type, fix = TRUE)
      expect_equal(found, expected, tolerance = 1e-9)
    }
  }
  expect_equal(vcov(ours, cluster = ~ id:year), vcov(ours, cluster = paste(d$id, d$year)))
  weighted <- sandwich::vcovCL(lm(y ~ x, d, weights = w), d$id)
  expect_equal(vcov(fit_ls(y ~ x, d, weights = ~w), cluster = ~id), weighted, tolerance = 1e-9)
})

test_that("rows of zero weight count for nothing (case 07)", {
  fit <- fit_ls(y ~ x, read_case(7), weights = ~w)
  expect_digits(sqrt(diag(vcov(fit, type = "HC1"))), c(0.047143637, 0.018201173), 7)
})

test_that("counts and dropped rows give the covariance of the rows that they stand for", {
  d <- clustered_data()
  d$k <- rep(0:3, 30)
  d$x[2] <- NA
  short <- fit_ls(y ~ x, d, counts = ~k)
  long <- fit_ls(y ~ x, na.omit(d[rep(1:120, d$k), ]))
  for (type in types) {
    expect_digits(vcov(short, type = type), vcov(long, type = type), 9)
    expect_digits(
      vcov(short, type = type, cluster = d$id), vcov(long, type = type, cluster = ~id), 9
    )
  }
})

test_that("summaries, intervals and tests take a sandwich", {
  skip_if_not_installed("sandwich")
  skip_if_not_installed("lmtest")
  d <- clustered_data()
  ours <- fit_ls(y ~ x + g, d)
  theirs <- lm(y ~ x + g, d)
  v <- sandwich::vcovHC(theirs)
  expect_digits(coef(summary(ours, vcov = "HC3")), lmtest::coeftest(theirs, v), 8)
  expect_digits(confint(ours, vcov = vcov(ours, "HC3")), lmtest::coefci(theirs, vcov. = v), 8)
  expect_digits(
    test_coef(ours, ~g, vcov = ~id)$statistic,
    lmtest::waldtest(theirs, lm(y ~ x, d), vcov = sandwich::vcovCL(theirs, d$id))$F[2], 8
  )
})

test_that("a curve's sandwich is that of nls()", {
  skip_if_not_installed("sandwich")
  fit <- fit_nls(rate ~ top * conc / (half + conc), Puromycin)
  peer <- nls(formula(fit), Puromycin, coef(fit))
  expect_digits(vcov(fit, type = "HC0"), sandwich::sandwich(peer), 5)
})

test_that("a coefficient that rests on one row has no HC3 variance", {
  d <- clustered_data()
  d$alone <- seq_len(120) == 7
  expect_warning(
    v <- vcov(fit_ls(y ~ x + alone, d), type = "HC3"), class = "thetahat_unit_leverage"
  )
  expect_true(is.na(v[3, 3]))
  expect_digits(v[1:2, 1:2], vcov(fit_ls(y ~ x, d[-7, ]), type = "HC3"), 9)
})

test_that("bad clusters are refused", {
  d <- clustered_data()
  d$id[3] <- NA
  fit <- fit_ls(y ~ x, d)
  expect_error(vcov(fit, cluster = ~id), class = "thetahat_missing_values")
  expect_error(vcov(fit, cluster = ~yaer), class = "thetahat_missing_column")
  expect_error(vcov(fit, cluster = 1:7), class = "thetahat_wrong_length")
  expect_error(vcov(fit, cluster = rep(1, 120)), class = "thetahat_one_cluster")
  expect_error(vcov(fit, type = "HC9"), class = "thetahat_bad_argument")
})
