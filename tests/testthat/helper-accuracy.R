# NIST's log relative error: the least number of correct digits, from 0 to 15.
correct_digits <- function(actual, truth) {
  truth <- as.numeric(truth)
  stopifnot(length(actual) == length(truth), length(truth) > 0)
  error <- abs(as.numeric(actual) - truth) / ifelse(truth == 0, 1, abs(truth))
  error[which(as.numeric(actual) == truth)] <- 0
  if (anyNA(error)) 0 else min(15, max(0, -log10(max(error))))
}

# Stricter than expect_equal(), which averages the error over the elements.
expect_digits <- function(actual, truth, digits, label = deparse1(substitute(actual))) {
  expect_gte(correct_digits(actual, truth), digits, label = paste("correct digits of", label))
}

# The tests run on the best kernels, unless THETAHAT_TEST_KERNELS names others.
usual_kernels <- Sys.getenv("THETAHAT_TEST_KERNELS", utils::tail(cpp_available_kernels(), 1))
cpp_use_kernels(usual_kernels)

# Calls `check()` on each set of vector kernels that this processor can run.
for_each_kernel <- function(check) {
  on.exit(cpp_use_kernels(usual_kernels))
  for (kernels in cpp_available_kernels()) {
    cpp_use_kernels(kernels)
    check()
  }
}
