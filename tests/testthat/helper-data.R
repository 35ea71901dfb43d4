# `read_case(6)` is cases/06_timestamps.csv.
read_case <- function(number, ...) utils::read.csv(case_path(number), ...)

case_path <- function(number) {
  list.files(test_path("cases"), sprintf("^%02d_", number), full.names = TRUE)
}

read_search_case <- function(number) {
  files <- list.files(test_path("cases", "search"), sprintf("^%02d_", number), full.names = TRUE)
  utils::read.csv(files)
}

# Third-party data are read in place: from THETAHAT_REFERENCE, else from beside the checkout.
reference_path <- function(...) {
  root <- Sys.getenv("THETAHAT_REFERENCE", test_path("..", "..", "..", "shared", "reference"))
  skip_if_not(dir.exists(root), "the reference data are absent")
  file.path(root, ...)
}

read_reference <- function(...) utils::read.csv(reference_path(...))

read_reference_json <- function(...) {
  skip_if_not_installed("jsonlite")
  jsonlite::fromJSON(reference_path(...))
}
