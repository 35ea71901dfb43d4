test_that("small chunks among large ones give the fit in memory", {
  d <- sorted_table(45000)
  d$g <- factor(d$g, c("z", "m", "a"))
  sizes <- c(1, 2, 40, 12000, rep(1500, 20), 7, 2950)
  expect_setequal(3 * sizes < asNamespace("thetahat")$max_pooled_cells, c(TRUE, FALSE))
  blank <- transform(d[1:3, ], y = NA, g = NA, w = NA)
  source <- chunks(c(list(blank), split(d, rep(seq_along(sizes), sizes)), list(blank)))
  expect_same_fit(fit_ls(y ~ x * g + factor(k), source, ~w), fit_ls(y ~ x * g + factor(k), d, ~w))
  curve <- y ~ a[k] * exp(-rate * x)
  expect_same_fit(fit_nls(curve, source), fit_nls(curve, d))
  expect_same_fit(fit_ml(w ~ dweibull(), source), fit_ml(w ~ dweibull(), d), 8)
  expect_output(print(fit_ls(y ~ x, source)), "44,998 observations \\(dropped: 8 rows")
})

test_that("a fault in a pooled chunk is placed within that chunk", {
  pieces <- cut_up(sorted_table(), 6)
  pieces[[4]]$w[9] <- -1
  expect_error(
    fit_ls(y ~ x, chunks(pieces), ~w), "row 9 .*chunk 4", class = "thetahat_bad_weights"
  )
})

test_that("a curve whose sample holds every row reads the chunks once", {
  d <- na.omit(sorted_table())
  pieces <- cut_up(d, 3)
  reads <- 0
  source <- chunks(function(i) {
    reads <<- reads + 1
    pieces[[i]]
  }, n = 3)
  fit <- fit_nls(y ~ a * exp(-rate * x), source, sd = ~ 0.1 + .fitted / 9)
  expect_equal(reads, 3)
  whole <- update(fit, data = d)
  expect_same_fit(fit, whole)
  expect_equal(test_coef(fit, ~ a == 4, method = "lr"), test_coef(whole, ~ a == 4, method = "lr"))
  expect_error(fitted(fit), class = "thetahat_rows_not_kept")
})
