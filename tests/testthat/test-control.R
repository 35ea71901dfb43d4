test_that("fit_control() refuses what it cannot use, naming the argument", {
  expect_error(fit_control(threads = 0), "`threads`", class = "thetahat_bad_argument")
  expect_error(fit_control(tolerance = -1), "`tolerance`", class = "thetahat_bad_argument")
  expect_error(fit_control(method = "simplex"), "lbfgs", class = "thetahat_bad_argument")
  expect_error(fit_ls(dist ~ speed, cars, control = list()), class = "thetahat_bad_argument")
})

test_that("the thread count comes from the control, then the option, then the machine", {
  withr::local_options(thetahat.threads = 3)
  expect_identical(thread_count(fit_control(threads = 5)), 5L)
  expect_identical(thread_count(fit_control()), 3L)
  withr::local_options(thetahat.threads = NULL)
  expect_lte(thread_count(), min(8L, cpp_available_cores()))
})

test_that("the default thread count respects the limits of the environment", {
  withr::local_options(thetahat.threads = NULL)
  for (name in c("OMP_THREAD_LIMIT", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")) {
    withr::with_envvar(setNames("1", name), {
      expect_identical(thread_count(), 1L)
      expect_identical(thread_count(fit_control(threads = 2)), 2L)
    })
    withr::with_envvar(setNames("many", name), expect_gte(thread_count(), 1L))
  }
  withr::with_options(list(mc.cores = 1), expect_identical(thread_count(), 1L))
  skip_on_os("windows")
  expect_identical(parallel::mccollect(parallel::mcparallel(thread_count()))[[1]], 1L)
})

test_that("a cgroup's quota is read in both layouts, its ancestors' included", {
  root <- withr::local_tempdir()
  write_file <- function(path, lines) {
    dir.create(dirname(file.path(root, path)), FALSE, TRUE)
    writeLines(lines, file.path(root, path))
  }
  read_quota <- function(membership) {
    write_file("membership", membership)
    read_cpu_quota(root, file.path(root, "membership"))
  }
  expect_identical(read_cpu_quota(root, file.path(root, "absent")), Inf)
  write_file("cpu.max", "max 100000")
  expect_identical(read_quota("0::/"), Inf)
  write_file("jobs/cpu.max", "250000 100000")
  write_file("jobs/one/cpu.max", "max 100000")
  expect_identical(read_quota("0::/jobs/one"), 3)
  write_file("cpu,cpuacct/cpu.cfs_quota_us", "50000")
  write_file("cpu,cpuacct/cpu.cfs_period_us", "100000")
  expect_identical(read_quota(c("5:memory:/jobs", "4:cpu,cpuacct:/docker/1")), 1)
})
