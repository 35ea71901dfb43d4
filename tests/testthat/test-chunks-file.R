skip_if_not_installed("data.table")

write_lines <- function(lines, frame = parent.frame()) {
  withr::local_tempfile(lines = lines, fileext = ".csv", .local_envir = frame)
}

test_that("a truncated compressed file fails the fit, wherever it was cut", {
  set.seed(1)
  d <- data.frame(x = rnorm(5000), y = rnorm(5000))
  for (format in list(list(".gz", gzfile), list(".bz2", bzfile), list(".xz", xzfile))) {
    file <- withr::local_tempfile(fileext = paste0(".csv", format[[1]]))
    write.csv(d, format[[2]](file), row.names = FALSE)
    expect_digits(coef(fit_ls(y ~ x, chunks(file))), coef(lm(y ~ x, d)), 10)
    bytes <- readBin(file, "raw", file.size(file))
    for (size in c(round(length(bytes) * c(0.4, 0.5, 0.6)), length(bytes) - c(1, 4, 8, 9))) {
      writeBin(bytes[seq_len(size)], file)
      expect_error(fit_ls(y ~ x, chunks(file)), class = "thetahat_unreadable_chunk")
      expect_error(
        fit_ls(y ~ x, chunks(file, read = read.csv)), class = "thetahat_unreadable_chunk"
      )
    }
  }
  file <- withr::local_tempfile(fileext = ".csv.gz", lines = c("x,y", "1,2", "2,3", "3,5"))
  expect_equal(nobs(fit_ls(y ~ x, chunks(file))), 3) # Its name alone is that of a compressed file.
})

test_that("a line of spaces is an empty row, and a short row is still an error", {
  d <- ToothGrowth[rep(1:60, 5), ]
  expected <- coef(lm(len ~ dose + supp, d))
  for (sep in c(",", "\t", ";")) {
    lines <- paste(c("supp", paste(d$supp)), c("dose", d$dose), c("len", d$len), sep = sep)
    for (after in c(0, 1, 2, 250, 301)) {
      file <- write_lines(append(lines, c("   ", " \t")[after %% 2 + 1], after))
      expect_digits(coef(fit_ls(len ~ dose + supp, chunks(file))), expected, 10)
    }
  }
  file <- write_lines(append(lines, c("  ", "VC;2"), 250))
  expect_error(fit_ls(len ~ dose, chunks(file)), class = "thetahat_unreadable_chunk")
})

test_that("declared levels are matched with the text of the file", {
  for (labels in list(c("1.1", "1.10", "1.2"), c("01", "02", "03"))) {
    d <- data.frame(version = rep(labels, 10), y = rep(c(1, 5, 9), 10) + sin(1:30))
    file <- write_chunks(list(d), quote = FALSE)
    for (classes in list(NULL, c(y = "numeric"), list(numeric = 2), c("numeric", "numeric"))) {
      source <- chunks(file, levels = list(version = labels), colClasses = classes)
      expect_equal(coef(fit_ls(y ~ version, source)), coef(lm(y ~ version, d)))
    }
  }
})

test_that("a time with no zone is local, and one with a zone keeps it", {
  withr::local_envvar(TZ = "America/New_York")
  d <- data.frame(
    time = as.POSIXct("2024-06-01") + 3600 * 0:47, y = rep(0:1, each = 24) + sin(1:48)
  )
  formula <- y ~ I(time >= as.POSIXct("2024-06-02"))
  for (text in list(
    format(d$time, "%F %T"), format(d$time, "%FT%T"), sub(" 00:00:00", "", format(d$time, "%F %T")),
    format(d$time, "%FT%TZ", tz = "UTC")
  )) {
    file <- write_lines(c("time,y", paste(text, d$y, sep = ",")))
    expect_digits(coef(suppressWarnings(fit_ls(formula, chunks(file)))), coef(lm(formula, d)), 10)
  }
})

test_that("a thousands separator is never taken for a decimal comma", {
  file <- write_lines(c("x\ty", paste0(1:9, ",000\t", c(2, 3, 5, 4, 7, 9, 8, 9, 12))))
  expect_error(fit_ls(y ~ x, chunks(file)), class = "thetahat_text_numbers")
})

test_that("a forked child can read a file after its parent has", {
  skip_on_os("windows")
  set.seed(1)
  file <- write_chunks(list(data.frame(x = rnorm(2e5), y = rnorm(2e5))))
  withr::local_options(thetahat.threads = 2)
  expected <- coef(fit_ls(y ~ x, chunks(file)))
  job <- parallel::mcparallel(coef(fit_ls(y ~ x, chunks(file))))
  result <- parallel::mccollect(job, wait = FALSE, timeout = 30)
  if (is.null(result)) tools::pskill(job$pid, tools::SIGKILL)
  expect_identical(result[[1]], expected)
})

test_that("changed values between passes fail the fit, and a new row order does not", {
  set.seed(1)
  d <- data.frame(x = rnorm(30000), g = c("a", "b"), y = rbinom(30000, 1, 0.5))
  make_source <- function(later) {
    read_count <- 0
    chunks(function(i) if ((read_count <<- read_count + 1) == 1) d else later, n = 1)
  }
  fit <- function(later) fit_ml(y ~ x + g, make_source(later), family = binomial())
  for (later in list(transform(d, y = 1 - y), transform(d, y = rev(y)), transform(d, g = rev(g)))) {
    expect_error(fit(later), class = "thetahat_data_changed")
  }
  expect_digits(coef(fit(d[30000:1, ])), coef(fit(d)), 8)
})
