# Shared by the benchmarks: timing beside the peers, and memory.

library(thetahat)
options(thetahat.threads = 2L, width = 140L)

# Seconds for one call of `run`: the median of several batches, each long enough to time.
seconds_per_call <- function(run, batches = 5L) {
  elapsed <- function(calls) {
    gc(FALSE)
    start <- Sys.time()
    for (i in seq_len(calls)) run()
    as.numeric(Sys.time() - start, units = "secs") / calls
  }
  first <- elapsed(1L)
  if (first > 5) {
    return(first)
  }
  if (first > 0.5) batches <- 3L
  calls <- if (first > 0.5) 1L else ceiling(0.05 / elapsed(1L))
  stats::median(replicate(batches, elapsed(calls)))
}

# Prints one row of a benchmark. `ours` and each of the named `peers` return numbers that must
# agree. A peer's name is its package and function, as in "stats::lm"; absent packages are reported.
compare_speed <- function(work, ours, peers, target = NA, tolerance = 1e-6) {
  present <- vapply(sub("::.*", "", names(peers)), requireNamespace, NA, quietly = TRUE)
  if (!all(present)) cat("Not installed:", names(peers)[!present], "\n")
  if (!any(present)) {
    return(invisible())
  }
  answer <- as.numeric(ours())
  times <- vapply(peers[present], function(peer) {
    theirs <- NULL
    seconds <- seconds_per_call(function() theirs <<- peer())
    stopifnot(isTRUE(all.equal(answer, as.numeric(theirs), tolerance = tolerance)))
    seconds
  }, 0)
  report_ratio(work, seconds_per_call(ours), times, target)
}

report_ratio <- function(work, ours, peers, target = NA) {
  milliseconds <- function(seconds) paste(signif(1000 * seconds, 3L), "ms")
  peers <- sort(peers)
  cat(sprintf(
    "%-46s %10s %7.1fx (target %s)  %s\n", work, milliseconds(ours), peers[[1L]] / ours,
    if (is.na(target)) "none" else paste0(target, "x"),
    paste(names(peers), milliseconds(peers), collapse = ", ")
  ))
}

# Megabytes by which `run()` raises the process's peak resident memory. Linux only.
peak_megabytes <- function(run, collect = TRUE) {
  status <- function(key) {
    as.numeric(gsub("\\D", "", grep(key, readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  if (collect) gc(FALSE)
  writeLines("5", "/proc/self/clear_refs")
  before <- status("^VmRSS")
  run()
  status("^VmHWM") - before
}

# A row of a sweep: our call and the peer's, unevaluated. Their numbers must agree to `tolerance`,
# which is NA where they cannot, as with random draws and plots. There need be no peer.
versus <- function(ours, peer = NULL, tolerance = 1e-6) {
  list(ours = substitute(ours), peer = substitute(peer), tolerance = tolerance)
}

# Prints a line for each named versus() in `...`: our time and the peer's over ours, at both
# `sizes`, then by how much our time and memory grow at ten times the second size. The calls see
# what the expression `setup` assigns, given the size as `n`. An argument to the script picks a
# `part`, or some of its rows, as in "curve/confint|profile". Wrong answers and errors are shown in
# their rows, and stop the script at finish_sweep().
sweep_part <- function(part, sizes, setup, ...) {
  rows <- select_rows_to_time(part, list(...))
  if (!length(rows)) {
    return(invisible())
  }
  setup <- substitute(setup)
  sizes <- c(sizes, 10 * sizes[[2L]])
  outer <- parent.frame()
  places <- lapply(sizes, function(n) {
    set.seed(1)
    place <- list2env(list(n = n), parent = outer)
    quietly(eval(setup, place))
    place
  })
  cat(sprintf(
    "\n%-30s %9s %7s %9s %7s %7s %7s %7s\n", part, paste0("n=", sizes[[1L]]), "ratio",
    paste0("n=", sizes[[2L]]), "ratio", "time", "memory", "MB"
  ))
  for (name in names(rows)) {
    line <- tryCatch(quietly(sweep_row(rows[[name]], places)), error = function(failure) {
      sweep_state$failed <- c(sweep_state$failed, paste0(part, "/", name))
      paste("FAILED:", conditionMessage(failure))
    })
    cat(sprintf("  %-28s %s\n", name, line))
  }
}

sweep_state <- new.env()

finish_sweep <- function() {
  if (length(sweep_state$failed)) stop("Failed: ", toString(sweep_state$failed), call. = FALSE)
}

quietly <- function(code) suppressMessages(suppressWarnings(code))

select_rows_to_time <- function(part, rows, requested = commandArgs(TRUE)) {
  if (!length(requested) || part %in% requested) {
    return(rows)
  }
  patterns <- sub("^[^/]*/", "", requested[startsWith(requested, paste0(part, "/"))])
  if (length(patterns)) rows[grepl(paste(patterns, collapse = "|"), names(rows))]
}

sweep_row <- function(row, places) {
  ours <- lapply(places, measure_call, call = row$ours)
  ratios <- vapply(1:2, function(i) {
    if (is.null(row$peer)) {
      return(NA_real_)
    }
    peer <- measure_call(row$peer, places[[i]])
    if (!is.na(row$tolerance)) {
      numbers <- function(side) as.numeric(unlist(side$value, use.names = FALSE))
      same <- all.equal(numbers(peer), numbers(ours[[i]]), tolerance = row$tolerance)
      if (!isTRUE(same)) stop("at n = ", places[[i]]$n, ", ", same[[1L]])
    }
    peer$seconds / ours[[i]]$seconds
  }, 0)
  seconds <- vapply(ours, `[[`, 0, "seconds")
  megabytes <- vapply(ours, `[[`, 0, "megabytes")
  growth <- c(seconds[[3L]] / seconds[[2L]], megabytes[[3L]] / max(megabytes[[2L]], 1))
  flags <- c("SLOWER"[any(ratios < 1, na.rm = TRUE)], "GROWS"[any(growth > 13)])
  times <- function(x) ifelse(is.na(x), "-", paste0(signif(x, 2L), "x"))
  sprintf(
    "%7.3gms %7s %7.4gms %7s %7s %7s %7.0f %s", 1000 * seconds[[1L]], times(ratios[[1L]]),
    signif(1000 * seconds[[2L]], 3L), times(ratios[[2L]]), times(growth[[1L]]), times(growth[[2L]]),
    megabytes[[3L]], paste(flags, collapse = " ")
  )
}

# The value of a call, its seconds, and the megabytes that it takes from R's heap or from the
# system, whichever is more. A sweep has hundreds of calls, so a slow one runs once, and a quick one
# gives the best of three short batches.
measure_call <- function(call, place) {
  value <- NULL
  elapsed <- function(calls) {
    start <- unclass(Sys.time())
    for (i in seq_len(calls)) value <<- eval(call, place)
    (unclass(Sys.time()) - start) / calls
  }
  seconds <- NULL
  before <- gc(FALSE, reset = TRUE, full = FALSE)["Vcells", "used"]
  resident <- peak_megabytes(function() seconds <<- elapsed(1L), collect = FALSE)
  heap <- (gc(FALSE, full = FALSE)["Vcells", "max used"] - before) * 8 / 2^20
  if (seconds < 0.3) seconds <- min(seconds, elapsed(1L))
  if (seconds < 0.05) seconds <- min(seconds, replicate(3L, elapsed(ceiling(0.003 / seconds))))
  list(value = value, seconds = seconds, megabytes = max(resident, heap))
}
