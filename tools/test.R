# Installs thetahat and what its tests need, and runs them. Usage: Rscript tools/test.R [--all]
#
# Some tests use other packages, and skip without them. `--all` installs those too, which is slow
# from source. With the environment variable CI set to "true", any skip is a failure.

source("tools/setup.R")
suggested <- declared_packages("Suggests")
# testthat needs fs, which needs the system's libuv or, given cmake, can build its own.
if (nzchar(Sys.which("cmake"))) Sys.setenv(USE_BUNDLED_LIBUV = "1")
install_thetahat(also = suggested[c("testthat", "withr", "jsonlite")])
others <- suggested[!names(suggested) %in% c("knitr", "rmarkdown")]
absent <- if ("--all" %in% commandArgs(TRUE)) install_missing(others) else missing_packages(others)
if (length(absent)) message("Tests that need these packages will skip: ", toString(absent), ".")

Sys.setenv(NOT_CRAN = "true")
results <- as.data.frame(testthat::test_dir(
  file.path(checkout, "tests", "testthat"),
  package = "thetahat", load_package = "installed", reporter = "check", stop_on_failure = FALSE
))
failed <- sum(results$failed > 0L | results$error)
skipped <- sum(results$skipped)
cat(
  nrow(results) - failed - skipped, " passed, ", failed, " failed, ", skipped, " skipped\n",
  sep = ""
)
if (failed > 0L || (skipped > 0L && Sys.getenv("CI") == "true")) quit(status = 1L)
