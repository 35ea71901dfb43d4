# Linear fits of more rows than memory. Arguments, if any, are the numbers of the parts to run.

source("bench/harness.R")
parts <- as.integer(commandArgs(trailingOnly = TRUE))
requested <- function(part) !length(parts) || part %in% parts

make_chunk <- function(rows) {
  d <- list2DF(stats::setNames(replicate(10, runif(rows), simplify = FALSE), paste0("x", 1:10)))
  d$y <- Reduce(`+`, d) + runif(rows)
  d
}
formula <- reformulate(paste0("x", 1:10), "y")
set.seed(1)
options(cli.progress_show_after = Inf)

if (requested(1)) {
  # One chunk is served over and over, so that reading takes no time.
  d <- make_chunk(1e6)
  fit <- NULL
  ours <- system.time(fit <- fit_ls(formula, chunks(function(i) d, n = 100)))[["elapsed"]]
  if (requireNamespace("biglm", quietly = TRUE)) {
    # The peer's time is in proportion to the chunks, so a twentieth of them is timed.
    theirs <- 20 * system.time({
      peer <- biglm::biglm(formula, d)
      for (i in 2:5) peer <- update(peer, d)
    })[["elapsed"]]
    stopifnot(all.equal(coef(fit), coef(peer)))
    report_ratio("1e+08 rows, 10 predictors, in chunks", ours, c(`biglm::biglm` = theirs), 10)
  }
}

if (requested(2)) {
  # Here each chunk is a fresh copy, as it would be from a file.
  d <- make_chunk(1e6)
  fresh <- chunks(function(i) list2DF(lapply(d, `+`, 0)), n = 100)
  peak_megabytes(function() fit_ls(formula, fresh))
  peak <- as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)))
  cat(sprintf(
    "The process's peak memory, in chunks of 84 MB: %.0f MB (target 1000)\n", peak / 1024
  ))
}

if (requested(3) && requireNamespace("future", quietly = TRUE)) {
  files <- tempfile(fileext = rep(".csv", 30L))
  data.table::fwrite(make_chunk(5e5), files[1L])
  file.link(files[1L], files[-1L])
  options(thetahat.threads = 1L)
  seconds <- vapply(1:2, function(workers) {
    cluster <- parallelly::makeClusterPSOCK(workers, rscript_libs = .libPaths())
    on.exit(parallel::stopCluster(cluster))
    future::plan(future::cluster, workers = cluster)
    on.exit(future::plan("sequential"), add = TRUE, after = FALSE)
    fit_ls(formula, chunks(files[1:3]))
    system.time(fit_ls(formula, chunks(files)))[["elapsed"]]
  }, 0)
  report_ratio(
    "30 CSV files of 5e+05 rows, two workers", seconds[2L], c(`one worker` = seconds[1L]), 1.7
  )
  unlink(files)
}
