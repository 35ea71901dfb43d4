test_that("rows added to a fit in memory give the fit of them all, residuals included", {
  d <- sorted_table()
  pieces <- cut_up(d, 5)
  for (formula in c(y ~ x + factor(k), y ~ poly(x, 2), y ~ I(x > 1.5) + cut(x, c(0, 2, 5, 9)))) {
    fit <- fit_ls(formula, pieces[[1]], weights = ~w, subset = w < 3, na.action = na.exclude)
    for (piece in pieces[-1]) fit <- update(fit, add = piece)
    whole <- update(fit, data = d)
    expect_same_fit(fit, whole)
    expect_equal(residuals(fit), residuals(whole))
    expect_same_fit(update(fit, . ~ . + g), update(whole, . ~ . + g))
  }
  expect_same_fit(update(fit, add = d[0, ]), fit)
  expect_same_fit(update(fit, add = transform(d[1:2, ], x = NA)), fit)
  expect_same_fit(update(fit_ls(y ~ 1, d), add = d), fit_ls(y ~ 1, rbind(d, d)))
  relative <- fit_ls(y ~ x, pieces[[1]], weights = ~ w / w[1])
  expect_same_fit(update(relative, add = do.call(rbind, pieces[-1])), update(relative, data = d))
  expect_error(update(fit, add = d["x"]), class = "thetahat_missing_column")
  expect_error(update(fit, add = transform(d, x = "a")), class = "thetahat_chunk_types")
  expect_error(update(fit_ls(y ~ x, d, weights = d$w), add = d), class = "thetahat_bad_argument")
})

test_that("rows are added to a fit from chunks without reading the old ones", {
  d <- sorted_table()
  pieces <- cut_up(d, 4)
  reads <- 0
  source <- chunks(function(i) {
    reads <<- reads + 1
    pieces[[i]]
  }, n = 2)
  fit <- fit_ls(y ~ x * factor(k), source)
  fit <- update(update(fit, add = pieces[[3]]), add = chunks(pieces[4]))
  expect_equal(reads, 2)
  expect_same_fit(fit, fit_ls(y ~ x * factor(k), d))
  expect_silent(predict(fit, d[600, ]))
  late_level <- update(fit_ls(y ~ g, source), add = chunks(pieces[3:4]))
  expect_same_fit(late_level, fit_ls(y ~ g, d))
})

test_that("influence covers the rows that were added", {
  fit <- update(fit_ls(dist ~ speed, cars[1:30, ]), add = cars[31:50, ])
  truth <- lm(dist ~ speed, cars)
  for (ask in list(hatvalues, rstandard, rstudent, cooks.distance)) {
    expect_equal(unname(ask(fit)), unname(ask(truth)))
  }
})
