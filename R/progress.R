# What a long run in C++ takes from R: a seed for its random streams, and a progress display.

# Advances R's generator, so that set.seed() fixes the result.
stream_seed <- function() floor(runif(2L) * 2^32)

# A function of the work done, for `poll_r()`. cli shows the bar only when the run is long, and
# closes it when `frame` exits. A bar costs more than a small fit, so a short run makes none.
progress_reporter <- function(name, total, frame = parent.frame()) {
  force(frame)
  due <- proc.time()[[3L]] + min(0.25, getOption("cli.progress_show_after"))
  id <- NULL
  function(done) {
    if (is.null(id) && done > 0 && proc.time()[[3L]] >= due) {
      id <<- cli::cli_progress_bar(name, total = total, auto_terminate = FALSE, .envir = frame)
    }
    if (!is.null(id)) cli::cli_progress_update(set = done, id = id, .envir = frame)
  }
}
