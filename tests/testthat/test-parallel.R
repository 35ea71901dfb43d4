# Two workers on this machine, for the rest of the calling test.
local_workers <- function(frame = parent.frame()) {
  skip_if_not_installed("future")
  withr::local_options(cli.progress_show_after = Inf, .local_envir = frame)
  cluster <- parallelly::makeClusterPSOCK(2L, rscript_libs = .libPaths())
  parallel::clusterCall(cluster, cpp_use_kernels, usual_kernels)
  before <- future::plan(future::cluster, workers = cluster)
  withr::defer(envir = frame, {
    future::plan(before)
    for (i in seq_along(cluster)) try(parallel::stopCluster(cluster[i]), silent = TRUE)
  })
}

rds_chunks <- function(d, count, frame = parent.frame()) {
  write_chunks(cut_up(d, count), function(table, file, ...) saveRDS(table, file), frame = frame)
}

test_that("workers read their own chunks, and the fit is the same to the last bit", {
  skip_if_not_installed("RSQLite")
  d <- sorted_table()
  files <- rds_chunks(d, 5)
  saveRDS(sorted_table(12000), files[2]) # One that is too large to be pooled.
  database <- withr::local_tempfile()
  connect <- function() DBI::dbConnect(RSQLite::SQLite(), database)
  connection <- connect()
  DBI::dbWriteTable(connection, "readings", d)
  DBI::dbDisconnect(connection)
  queries <- paste("SELECT * FROM readings WHERE x", c("< 4", ">= 4"))
  fits <- function(read) {
    lapply(list(
      fit_ls(y ~ x * g, chunks(files, read = read), weights = ~w),
      fit_ls(y ~ x, chunks(function(i) if (i <= 5) read(files[i]))),
      fit_ls(y ~ x + g, chunks(connect, queries, size = 100)),
      fit_nls(y ~ a * exp(-rate * x), chunks(files[1:2], read = read))
    ), `[`, c("coefficients", "covariance", "log_likelihood"))
  }
  local <- fits(readRDS)
  local_workers()
  home <- Sys.getpid()
  elsewhere <- function(file) if (Sys.getpid() == home) stop("Read at home.") else readRDS(file)
  expect_identical(fits(elsewhere), local)

  # A forked child works alone, and leaves its parent's workers in order.
  cores <- if (.Platform$OS.type == "unix") 2L else 1L
  forked <- parallel::mclapply(1:2, function(i) fits(readRDS), mc.cores = cores)
  expect_identical(forked, list(local, local))
  expect_identical(
    coef(fit_ls(y ~ x * g, chunks(files, read = elsewhere), ~w)), local[[1]]$coefficients
  )
})

test_that("a chunk that cannot be read, or a worker that dies, fails the fit by name", {
  files <- rds_chunks(sorted_table(), 9)
  local_workers()
  expect_error(
    suppressWarnings(fit_ls(y ~ x, chunks(c(files, "absent.rds"), read = readRDS))), "absent.rds",
    class = "thetahat_unreadable_chunk"
  )
  home <- Sys.getpid()
  fatal <- function(file) {
    if (grepl("part4", file) && Sys.getpid() != home) tools::pskill(Sys.getpid(), tools::SIGKILL)
    readRDS(file)
  }
  expect_error(
    fit_ls(y ~ x, chunks(files, read = fatal)), "had chunk `[^`]*part4.csv` failed",
    class = "thetahat_worker_failed"
  )
})

test_that("groups, resamples and studies on workers are identical to a local run", {
  d <- sorted_table()
  results <- function() {
    set.seed(1)
    curve <- fit_nls(y ~ a * exp(-rate * x), d)
    estimators <- list(ml = estimator(fit_ml), own = function(d) c(mu = median(d$y) + runif(1)))
    list(
      coef(fit_ls(y ~ x, d, by = ~ g + k)), coef(fit_nls(y ~ a * exp(-rate * x), d, by = ~k)),
      as.matrix(bootstrap_fit(curve, 2100)), as.matrix(bootstrap_fit(fit_ls(y ~ x + g, d), 2100)),
      as.data.frame(study_estimators(
        y ~ dnorm(mu, s),
        truth = list(mu = 0, s = 2), n = 10, reps = 2100, estimators = estimators
      )),
      runif(1)
    )
  }
  local <- results()
  local_workers()
  expect_identical(results(), local)
})

test_that("workers use the caller's time zone, and one thread each", {
  local_workers()
  withr::local_envvar(TZ = "Asia/Tokyo")
  set.seed(1)
  d <- data.frame(time = .POSIXct(1.7e9 + runif(6e4, 0, 1e6)))
  d$y <- as.POSIXlt(d$time)$hour + rnorm(6e4)
  formula <- y ~ as.numeric(format(time, "%H"))
  expect_digits(
    coef(fit_ls(formula, chunks(rds_chunks(d, 3), read = readRDS))), coef(lm(formula, d)), 8
  )
  count <- future::future(thetahat::fit_ls(dist ~ speed, cars) |> (\(fit) {
    asNamespace("thetahat")$thread_count(fit$control)
  })())
  expect_identical(future::value(count), 1L)
})
