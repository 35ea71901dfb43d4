#' Control how a model is fitted
#'
#' The defaults are meant to give the right answer, and no result depends on the number of threads.
#'
#' @param method String: the optimiser of [fit_ml()]. `"newton"` is trust-region Newton with the
#'   exact Hessian, which `"auto"` chooses; `"lbfgs"` and `"gradient"` (plain gradient descent) use
#'   first derivatives only.
#' @param tolerance Positive number: iteration stops when the distance left to the optimum is below
#'   this many standard errors, or when rounding error leaves no more to gain.
#' @param iterations Whole number: the most iterations from one start. `NULL` lets the method
#'   choose.
#' @param threads Whole number: the most threads to use. `NULL` means
#'   `getOption("thetahat.threads")`, else the cores available, at most 8 (2 under `R CMD check`).
#'   That default is limited by `OMP_THREAD_LIMIT`, Slurm's allocation, a cgroup's quota and the
#'   option `mc.cores`, which future sets on its workers. It is 1 in a forked child, and on a
#'   worker of a local cluster.
#' @param trace Logical: whether to keep the optimiser's path, as `fit$trace`. A curve's is that
#'   from `start`, and may be empty if the search found the fit.
#' @return A list of class `thetahat_control`, for the `control` argument of any `fit_*()`.
#' @examples
#' fit_ls(dist ~ speed, cars, control = fit_control(threads = 1))
#' @export
fit_control <- function(method = "auto", tolerance = 1e-10, iterations = NULL, threads = NULL,
                        trace = FALSE) {
  if (!nargs()) {
    return(default_control)
  }
  control <- list(
    method = check_choice(method, "method", c("auto", "newton", "lbfgs", "gradient")),
    tolerance = check_positive(tolerance, "tolerance"),
    iterations = if (!is.null(iterations)) check_count(iterations, "iterations"),
    threads = if (!is.null(threads)) check_count(threads, "threads", most = max_threads),
    trace = check_flag(trace, "trace")
  )
  structure(control, class = "thetahat_control")
}

default_control <- fit_control(method = "auto")

max_threads <- 1024L

check_control <- function(control) {
  if (!inherits(control, "thetahat_control")) {
    abort_argument("control", "made by `fit_control()`", control)
  }
  control
}

machine <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  checking <- nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_")) ||
    !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  # The workers of a socket cluster on one machine share its cores.
  limit <- if ("MASTER=localhost" %in% commandArgs()) 1L else if (checking) 2L else 8L
  machine$threads <- min(cpp_available_cores(), read_cpu_quota(), limit)
  # The package may be loaded for the first time in a child of mclapply().
  is_child <- if (isNamespaceLoaded("parallel")) get0("isChild", asNamespace("parallel"))
  machine$process <- if (is.null(is_child) || !is_child()) Sys.getpid() else NA_integer_
}

is_forked_child <- function() !identical(machine$process, Sys.getpid())

# The cores that the Linux control groups of this process allow, rounded up; Inf without a quota.
read_cpu_quota <- function(root = "/sys/fs/cgroup", membership = "/proc/self/cgroup") {
  read_lines <- function(files) unlist(lapply(files[file.access(files, 4L) == 0L], readLines))
  quotas <- Inf
  for (fields in strsplit(as.character(read_lines(membership)), ":", fixed = TRUE)) {
    is_unified <- !nzchar(fields[2L])
    if (!is_unified && !"cpu" %in% strsplit(fields[2L], ",", fixed = TRUE)[[1L]]) next
    files <- if (is_unified) "cpu.max" else c("cpu.cfs_quota_us", "cpu.cfs_period_us")
    # The quota of each ancestor applies too.
    ancestors <- Reduce(file.path, strsplit(fields[3L], "/", fixed = TRUE)[[1L]], accumulate = TRUE)
    for (directory in paste0(file.path(root, fields[2L]), ancestors)) {
      text <- as.character(read_lines(file.path(directory, files)))
      limit <- suppressWarnings(as.numeric(unlist(strsplit(text, " ", fixed = TRUE))))
      if (isTRUE(limit[1L] > 0 && limit[2L] > 0)) {
        quotas <- c(quotas, ceiling(limit[1L] / limit[2L]))
      }
    }
  }
  min(quotas)
}

# future sets the option `mc.cores` on its workers to the cores that each may use.
get_default_thread_count <- function() {
  if (is_forked_child()) {
    return(1L)
  }
  limits <- Sys.getenv(
    c("OMP_THREAD_LIMIT", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"), names = FALSE
  )
  limits <- c(
    strtoi(limits, 10L), if (is_number(getOption("mc.cores"))) max(1, getOption("mc.cores"))
  )
  as.integer(min(machine$threads, limits[which(limits >= 1)]))
}

# Resolved when the work is done, so that a saved fit does not carry its first machine's count.
thread_count <- function(control = NULL) {
  threads <- .subset2(control, "threads")
  if (is.null(threads)) threads <- getOption("thetahat.threads")
  if (is.null(threads)) {
    return(get_default_thread_count())
  }
  check_count(threads, "thetahat.threads", most = max_threads)
}
