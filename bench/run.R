# Times the installed package beside its peers. From the top of the checkout:
#   Rscript bench/run.R [area ...]
# An area is the name of a file in bench/. The default is all of them, each in its own process.

areas <- commandArgs(trailingOnly = TRUE)
if (!length(areas)) {
  areas <- setdiff(sub("\\.R$", "", list.files("bench", "\\.R$")), c("run", "harness"))
}
Sys.setenv(OPENBLAS_NUM_THREADS = 2L, OMP_NUM_THREADS = 2L)
cat(R.version.string, "with", extSoftVersion()[["BLAS"]], "\n")
for (area in areas) {
  cat("\n##", area, "\n")
  status <- system2(file.path(R.home("bin"), "Rscript"), file.path("bench", paste0(area, ".R")))
  if (status != 0L) stop("The benchmark `", area, "` failed.")
}
