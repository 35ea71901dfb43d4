# The rows of `d`, in order, as `count` data frames.
cut_up <- function(d, count) unname(split(d, ceiling(seq_len(nrow(d)) * count / nrow(d))))

# Has even small chunks summed one by one and merged, as large ones are.
local_no_pooling <- function(frame = parent.frame()) {
  usual <- asNamespace("thetahat")$max_pooled_cells
  utils::assignInNamespace("max_pooled_cells", 0, "thetahat")
  withr::defer(utils::assignInNamespace("max_pooled_cells", usual, "thetahat"), frame)
}

write_chunks <- function(tables, write = utils::write.csv, ..., frame = parent.frame()) {
  files <- file.path(
    withr::local_tempdir(.local_envir = frame), paste0("part", seq_along(tables), ".csv")
  )
  for (i in seq_along(files)) write(tables[[i]], files[i], row.names = FALSE, ...)
  files
}

expect_same_fit <- function(fit, whole, digits = 10) {
  expect_identical(is.na(coef(fit)), is.na(coef(whole)))
  expect_digits(coef(summary(fit))[, 1:2], coef(summary(whole))[, 1:2], digits)
  expect_digits(c(logLik(fit), nobs(fit)), c(logLik(whole), nobs(whole)), digits)
}

# Sorted, so that levels appear late, and with gaps.
sorted_table <- function(n = 600) {
  set.seed(8)
  d <- data.frame(
    x = sort(runif(n, 1, 9)), g = rep(c("m", "z", "a"), each = n / 3),
    k = rep(c(10, 9, 100), n / 3), w = rexp(n)
  )
  d$y <- 4 * exp(-0.3 * d$x) + (d$g == "z") / 2 + rnorm(n, sd = 0.1)
  d$y[c(5, n / 2)] <- NA
  d
}
