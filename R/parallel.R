# Work that is spread over the workers of the user's future::plan(), if there is one.

# Zero where work stays in this process. A forked child must not write to its parent's connections.
worker_count <- function() {
  if (!isNamespaceLoaded("future") || inherits(future::plan(), "uniprocess") ||
    is_forked_child()) {
    return(0L)
  }
  as.integer(min(future::nbrOfWorkers(), 100L))
}

# Cuts the tasks 1, ..., count into a run for each worker, and returns the list of work(run, ...)
# in order. Without a plan there is one run. `work` is a function of this package, and a task's
# result must depend on its number and on `...` alone: draw any seed beforehand.
run_tasks <- function(count, work, ...) {
  workers <- worker_count()
  if (workers == 0L || count < 2L) {
    return(list(work(seq_len(count), ...)))
  }
  results <- list()
  absorb <- function(result, run) results <<- c(results, list(result))
  describe <- function(run) paste("tasks", run[1L], "to", run[length(run)])
  spread_runs(split_evenly(count, workers), work, list(...), absorb, describe)
  results
}

split_evenly <- function(count, parts) {
  unname(split(seq_len(count), ((seq_len(count) - 1) * min(parts, count)) %/% count))
}

# Calls work(run, <arguments>) on a worker for each of `runs`, and absorb(result, run) here, in
# order, until that gives FALSE. describe(run) names a run in a message. A failure ends everything.
spread_runs <- function(runs, work, arguments, absorb, describe) {
  workers <- worker_count()
  settings <- options()[intersect(
    c("thetahat.threads", "contrasts", "na.action"), names(options())
  )]
  time_zone <- get_time_zone()
  running <- list()
  finished <- list()
  started <- 0L
  absorbed <- 0L
  guard <- function(number, step) {
    withCallingHandlers(step, FutureError = function(e) abort_worker(describe(runs[[number]]), e))
  }
  while (absorbed < length(runs)) {
    while (started < length(runs) && length(running) < workers && length(finished) < 4L * workers) {
      started <- started + 1L
      job <- list(
        work = work, arguments = c(list(runs[[started]]), arguments), settings = settings,
        time_zone = time_zone
      )
      running[[as.character(started)]] <- guard(started, start_future(job))
    }
    before <- length(running)
    for (key in names(running)) {
      if (
        !guard(as.integer(key), future::resolved(running[[key]], timeout = 0.02 / length(running)))
      ) {
        next
      }
      outcome <- guard(as.integer(key), future::value(running[[key]]))
      finished[[key]] <- outcome
      running[[key]] <- NULL
    }
    if (length(running) == before) Sys.sleep(0.001) # Not every kind of future waits.
    while (!is.null(finished[[as.character(absorbed + 1L)]])) {
      absorbed <- absorbed + 1L
      outcome <- finished[[as.character(absorbed)]]
      finished[[as.character(absorbed)]] <- NULL
      if (!is.null(outcome$error)) stop(outcome$error)
      if (isFALSE(absorb(outcome$value, runs[[absorbed]]))) {
        return(invisible())
      }
    }
  }
}

# The job travels inside the call, since each global would cost a round trip of its own.
start_future <- function(job) {
  call <- as.call(list(run_job, job))
  future::future(call, substitute = FALSE, envir = baseenv(), globals = FALSE, seed = NULL)
}

# NA where the system's zone has no name.
get_time_zone <- function() {
  zone <- Sys.getenv("TZ", NA_character_)
  if (is.na(zone)) suppressWarnings(Sys.timezone()) else zone
}

# Runs on a worker, with the caller's options and time zone.
run_job <- function(job) {
  before <- options(job$settings)
  own_zone <- Sys.getenv("TZ", NA_character_)
  set_zone <- function(zone) if (is.na(zone)) Sys.unsetenv("TZ") else Sys.setenv(TZ = zone)
  on.exit({
    options(before)
    set_zone(own_zone)
  })
  set_zone(job$time_zone)
  tryCatch(
    list(value = do.call(job$work, job$arguments, quote = TRUE)),
    error = function(e) list(error = e)
  )
}

abort_worker <- function(what, condition) {
  abort(
    "worker_failed", paste0("The worker that had ", what, " failed, so there is no result."),
    conditionMessage(condition)
  )
}
