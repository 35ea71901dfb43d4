# The fixtures are written by tools/save-fixtures.R, with the release that introduced each format.

for (file in list.files(test_path("fixtures"), "^format-.*rds$", full.names = TRUE)) {
  saved <- readRDS(file)
  for (name in names(saved$fits)) {
    test_that(paste(name, "in", basename(file), "gives the results that it gave when saved"), {
      expected <- saved$results[[name]]
      expect_gte(length(expected), 3)
      # Profile limits are found to about 6 digits, and their last digits depend on the processor.
      actual <- collect_saved_results(saved$fits[[name]])
      expect_equal(actual[names(expected)], expected, tolerance = 1e-6)
    })
  }
}
