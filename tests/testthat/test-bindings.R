test_that("an edited fit is a classed error, never a read outside an array", {
  d <- transform(ToothGrowth, dose = replace(dose, 3, NA), supp = replace(supp, 3, NA))
  line <- fit_ls(len ~ supp * dose + I(dose^2), d)
  curve <- fit_nls(len ~ a[supp] * dose^b, d)
  density <- fit_ml(len ~ dgamma(shape, mu = mu), d, submodels = log(mu) ~ supp + dose)
  edits <- alist(
    line$rows$index[1] <- 100000000L, line$design$layout$inputs[1] <- 100000000L,
    line$design$layout$levels <- 2L, line$design$layout$powers[[3]] <- -7L,
    line$design$layout$pattern <- line$design$layout$pattern[-1, ],
    line$sums$basis$swept <- 100000000, line$solution$basis_coefficients <- matrix(1),
    curve$model$slots[[1]]$offset <- 100000000L, curve$model$slots[[1]]$size <- 1L,
    curve$rows$index[1] <- 3L, curve$coefficients <- 1,
    density$model$slots[[2]]$size <- 1L, density$model$shared[[1]] <- quote(.s1)
  )
  for (edit in edits) {
    copies <- list2env(mget(c("line", "curve", "density")))
    eval(edit, copies)
    expect_error(
      fitted(copies[[all.vars(edit)[1]]]), class = "thetahat_error", label = deparse1(edit)
    )
  }
  curve$problem$request$lower <- 0
  expect_error(confint(curve), class = "thetahat_error")
  line$sums$high <- line$sums$high[-1, -1]
  expect_error(drop1(line), class = "thetahat_invalid_object")
})

test_that("NUTS and other threaded work fit in a thread stack of 128 KiB", {
  skip_on_cran()
  skip_if_not(Sys.info()[["sysname"]] == "Linux")
  withr::local_dir(withr::local_tempdir())
  writeLines(con = "stack.c", c(
    "#define _GNU_SOURCE", "#include <pthread.h>",
    "void set_stack_size(int* status) {",
    "  pthread_attr_t attributes;",
    "  pthread_attr_init(&attributes);",
    "  pthread_attr_setstacksize(&attributes, 128 * 1024);",
    "  *status = pthread_setattr_default_np(&attributes);",
    "}"
  ))
  writeLines(con = "script.R", c(
    "library(thetahat); options(thetahat.threads = 2); set.seed(1)",
    "dyn.load('stack.so'); stopifnot(.C('set_stack_size', 1L)[[1]] == 0L)",
    "for (p in c(3, 40, 90, 126)) {",
    "  d <- data.frame(matrix(rnorm(600 * p), 600), y = rbinom(600, 1, 0.5))",
    "  fit_bayes(y ~ ., d, list(. ~ dnorm(0, 1)), binomial(), 'nuts', draws = 50) |>",
    "    suppressWarnings()",
    "  vcov(fit_ls(y ~ ., d), type = 'CR2', cluster = rep(1:4, 150))",
    "  bootstrap_fit(fit_ml(y ~ ., d, binomial()), 4) |> suppressWarnings()",
    "}"
  ))
  withr::local_envvar(R_TESTS = "", R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  expect_identical(tools::Rcmd(c("SHLIB", "stack.c"), stdout = FALSE), 0L)
  expect_identical(system2(file.path(R.home("bin"), "Rscript"), "script.R", stdout = FALSE), 0L)
})
