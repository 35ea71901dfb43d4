# Runs lintr on all R code that is not generated.

files <- list.files(
  c("R", "tests", "tools", "bench", "vignettes"), "\\.(R|Rmd)$", full.names = TRUE, recursive = TRUE
)
files <- setdiff(files, "R/RcppExports.R")
found <- parallel::mclapply(files, function(file) as.data.frame(lintr::lint(file)))
stopifnot(vapply(found, is.data.frame, NA))
found <- do.call(rbind, found)
writeLines(sprintf("%s:%d: %s", found$filename, found$line_number, found$message))
cat("lintr:", nrow(found), "findings in", length(files), "files\n")
if (nrow(found)) quit(status = 1L)
