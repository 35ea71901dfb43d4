# Every value that a model does not use is marked: text holds "SECRET", and numbers are `marker`.
marker <- 1234.56789

make_marked_data <- function() {
  set.seed(3)
  n <- 80
  d <- data.frame(x = runif(n, 1, 8), g = rep(c("a", "b"), n / 2), w = runif(n, 1, 2))
  d$y <- 5 * exp(-0.3 * d$x) + (d$g == "b") / 2 + rnorm(n, sd = 0.1)
  d$y2 <- d$y + rnorm(n)
  d$event <- rbinom(n, 1, 0.8)
  d$z <- rnorm(n)
  d$id <- rep(1:16, 5)
  d$patient <- paste0("SECRET-", seq_len(n))
  d$site <- rep(c("SECRET-kept", "SECRET-excluded"), c(72, 8))
  d[73:80, c("x", "y", "y2", "w")] <- marker
  d$g[73:80] <- "SECRET-level"
  d$g <- factor(d$g)
  d[5, c("x", "w")] <- marker
  d[5, c("y", "y2")] <- NA
  d$time <- abs(d$y) + 0.1
  row.names(d) <- c(paste0("row", 1:72), paste0("SECRET-row", 1:8))
  d
}

find_leaks <- function(object) {
  found <- character()
  for (version in 2:3) {
    bytes <- serialize(object, NULL, version = version)
    holds <- function(pattern) length(grepRaw(pattern, bytes, fixed = TRUE)) > 0
    numbers <- c(marker = marker, precision = 1 / marker^2, root = sqrt(marker))
    is_held <- vapply(numbers, function(x) holds(writeBin(x, raw(), endian = "big")), NA)
    found <- c(found, names(numbers)[is_held], if (holds("SECRET")) "text")
  }
  unique(found)
}

expect_no_leak <- function(object) expect_identical(find_leaks(object), character())

reload <- function(object) unserialize(serialize(object, NULL))

# Each is called from a frame that holds the data and a password.
marked_fits <- alist(
  ls = fit_ls(y ~ x + g, d, subset = endsWith(site, "kept")),
  ls_learnt = fit_ls(y ~ I(x - min(x)) + rank(x), d, subset = 1:72, na.action = na.exclude),
  ls_vectors = fit_ls(y ~ x, d, sd = d$w, offset = d$x, subset = 1:72),
  ls_workspace = fit_ls(d$y ~ d$x + d[["g"]], weights = ~ d$w, subset = 1:72),
  ls_idle = fit_ls(y ~ . - patient, d[c("y", "x", "patient")], subset = 1:72),
  ls_robust = fit_ls(y ~ x, d, weights = ~w, robust = "huber", subset = 1:72),
  ls_ar1 = fit_ls(y ~ x, d, cov = ar1(~ 1 | g), subset = 1:72),
  ls_matrix = fit_ls(y ~ x, d, cov = diag(d$w), subset = 1:72),
  ls_added = update(fit_ls(y ~ x, d[1:40, ]), add = d[c(5, 41:72), ]),
  ls_responses = fit_ls(cbind(y, y2) ~ x, d, weights = d$w, subset = 1:72),
  ls_groups = fit_ls(y ~ x, d, by = ~g, weights = d$w, subset = 1:72),
  ls_chunks = fit_ls(y ~ x + g, chunks(list(d[1:40, ], d[41:80, ])), subset = x < 100),
  nls = fit_nls(y ~ a[g] * exp(-k * x), d, weights = d$w, subset = 1:72),
  nls_function = fit_nls(y ~ a * decay(x, k), d, subset = 1:72),
  nls_responses = fit_nls(list(y ~ a * exp(-k * x), y2 ~ b - k * x), d, sd = d$w, subset = 1:72),
  nls_groups = fit_nls(y ~ a * exp(-k * x), d, by = ~g, robust = "huber", subset = 1:72),
  nls_chunks = fit_nls(y ~ a[g] * exp(-k * x), chunks(function(i) d, n = 1), subset = y < 100),
  xy = fit_xy(y ~ x, d, sd_x = ~ w / 10, sd = d$w, subset = 1:72),
  ml = fit_ml(y ~ x + g, d, family = gaussian(), weights = d$w, subset = 1:72),
  ml_censored = fit_ml(
    survival::Surv(time, event) ~ dweibull(shape, scale), d,
    submodels = log(scale) ~ x, truncate = list(lower = d$x * (d$x > 100)), subset = 1:72
  ),
  ml_chunks = fit_ml(y ~ . - patient, chunks(d[1:72, c("y", "x", "patient")]), family = gaussian()),
  bayes = fit_bayes(y ~ x + g, d, weights = d$w, subset = 1:72, draws = 100),
  bayes_from_fit = fit_bayes(fit_ls(y ~ x, d, weights = d$w), subset = 1:72, draws = 100)
)

for (name in names(marked_fits)) {
  test_that(paste(name, "is saved without what it did not use, and gives the same results"), {
    if (name == "ml_censored") skip_if_not_installed("survival")
    fit <- local({
      d <- make_marked_data()
      password <- "SECRET-password"
      base <- exp(1)
      decay <- function(x, k) {
        d <- do.call("^", list(get("base"), -k * x))
        d
      }
      suppressMessages(eval(marked_fits[[name]]))
    })
    expected <- collect_saved_results(fit)
    expect_no_leak(fit)
    expect_no_leak(summary(fit))
    actual <- collect_saved_results(reload(fit))
    if (endsWith(name, "chunks")) expected$updated <- NULL
    if (endsWith(name, "groups")) {
      # Their results run over all rows of the data, whose names are gone outside the groups.
      names(actual$fitted) <- names(actual$residuals) <- names(expected$fitted)
    }
    expect_equal(actual[names(expected)], expected, tolerance = 1e-9)
  })
}

test_that("what is made from a fit holds no more than the fit", {
  d <- make_marked_data()
  fit <- fit_ls(y ~ x + g, d, subset = 1:72)
  curve <- fit_nls(y ~ a * exp(-k * x), d, subset = 1:72)
  expect_no_leak(list(
    bootstrap_fit(fit, 20), bootstrap_fit(curve, 20, "residual"), study_estimators(fit, reps = 5),
    cross_validate(fit), check_fit(fit), profile(curve), optima(curve),
    reverse_regression(fit), update(fit, . ~ x), compare_fits(fit, curve), formula(fit),
    select_degree(y ~ x, d, subset = 1:72), test_coef(fit, ~ x == 0)
  ))
  expect_no_leak(do.call(fit_ls, list(y ~ x, d[69:80, ], weights = d$w[69:80], subset = 1:4)))
})

test_that("a fit holds neither the script it came from nor the locals of a function", {
  script <- c(
    "password <- 'SECRET'", "scratch <- password",
    "power <- function(x, b) { scratch <- x^b; for (i in 1) password <- 1; scratch }",
    "settings <- list(unit = 10, password = password)",
    "list(fit_ls(dist ~ sapply(speed, function(v) { v }), cars),",
    "  fit_ls(dist ~ I(speed / settings$unit), cars), fit_nls(dist ~ a * power(speed, b), cars))"
  )
  fits <- local(eval(parse(text = script, keep.source = TRUE)))
  expect_no_leak(fits)
  expect_equal(lapply(reload(fits), fitted), lapply(fits, fitted))
})

test_that("a fit from a database holds no connection or password, and asks for its source", {
  skip_if_not_installed("RSQLite")
  file <- withr::local_tempfile()
  make_connector <- function(password) {
    function() if (nzchar(password)) DBI::dbConnect(RSQLite::SQLite(), file)
  }
  connection <- make_connector("x")()
  withr::defer(DBI::dbDisconnect(connection))
  DBI::dbWriteTable(connection, "cars", cars)
  query <- "SELECT * FROM cars"
  fits <- list(
    fit_ls(dist ~ speed, chunks(make_connector("SECRET"), query)),
    fit_ml(dist ~ speed, chunks(make_connector("SECRET"), query), family = poisson()),
    fit_ls(dist ~ speed, chunks(connection, query))
  )
  expect_no_leak(fits)
  expect_length(grepRaw("SQLiteConnection", serialize(fits, NULL)), 0)
  for (fit in fits) {
    expected <- coef(update(fit, . ~ log(speed), data = cars))
    expect_equal(coef(update(fit, . ~ log(speed))), expected)
    expect_error(update(reload(fit), . ~ log(speed)), class = "thetahat_needs_data")
    expect_equal(coef(update(reload(fit), . ~ log(speed), data = chunks(cars))), expected)
  }
  expect_equal(nobs(update(reload(fits[[1]]), add = cars)), 100)
})

test_that("unused columns and rows are at hand until a reload, and then asked for", {
  d <- make_marked_data()
  fit <- fit_ls(y ~ x + g, d, subset = endsWith(site, "kept"))
  reference <- lm(y ~ x + g + z, d, subset = endsWith(site, "kept"))
  gc()
  expect_equal(coef(update(fit, . ~ . + z)), coef(reference))
  expect_equal(add1(fit, ~ . + z)$RSS[2], deviance(reference))
  expect_equal(nobs(update(fit, . ~ x, subset = NULL)), 79)
  clustered <- vcov(fit, cluster = d$id)
  expect_equal(vcov(fit, cluster = ~id), clustered)

  saved <- reload(fit)
  z <- id <- seq_len(80) # These must not be taken for the columns.
  expect_error(update(saved, . ~ . + z), "data", class = "thetahat_needs_data")
  expect_error(update(saved, weights = ~z), class = "thetahat_needs_data")
  expect_error(update(saved, subset = NULL), class = "thetahat_needs_data")
  expect_error(update(saved, y2 ~ .), class = "thetahat_needs_data")
  expect_error(update(saved, x ~ g), class = "thetahat_needs_data") # It would gain row 5.
  expect_equal(coef(update(saved, . ~ x)), coef(update(fit, . ~ x)))
  expect_error(add1(saved, ~ . + z), class = "thetahat_needs_data")
  expect_error(vcov(saved, cluster = ~id), class = "thetahat_needs_data")
  expect_error(summary(saved, vcov = ~id), class = "thetahat_needs_data")
  expect_equal(coef(update(saved, . ~ . + z, data = d)), coef(reference))
  expect_equal(add1(saved, ~ . + z, data = d)$RSS[2], deviance(reference))
  expect_equal(vcov(saved, cluster = ~id, data = d), clustered)
  expect_error(vcov(saved, cluster = ~id, data = d[80:1, ]), class = "thetahat_data_changed")

  curve <- reload(fit_nls(y ~ a * exp(-k * x), d[6:72, ]))
  expect_error(update(curve, . ~ . + b * w), class = "thetahat_needs_data")
  expect_named(coef(update(curve, . ~ . + b)), c("a", "k", "b"))
})

test_that("a reloaded fit is refitted with what its terms learnt from all the rows", {
  d <- transform(airquality, high = Ozone > 40)
  fit <- fit_ml(
    high ~ poly(Wind, 2) + I(Temp - mean(Temp)), d, family = binomial(), subset = Day > 3
  )
  saved <- reload(fit)
  expect_equal(drop1(saved), drop1(fit))
  resample <- function(fit) withr::with_seed(1, as.matrix(bootstrap_fit(fit, 10)))
  expect_equal(resample(saved), resample(fit))
})

test_that("dropping rows copies no column", {
  d <- data.frame(x = runif(1e6), z = runif(1e6), y = runif(1e6))
  d$y[1] <- NA
  before <- gc()["Vcells", "used"]
  fit <- fit_ls(y ~ x + z, d)
  expect_lt(gc()["Vcells", "used"] - before, 7e5) # The row index takes 5e5.
})
