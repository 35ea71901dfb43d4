test_that("the recurrence gives the basis of poly(), and gaps are passed over", {
  set.seed(1)
  for (x in list(rexp(2000), 1.7e9 + runif(2000), rep(1:7, 300), c(runif(1999), 9))) {
    expect_equal(quick_poly(x, 5), poly(x, 5), tolerance = 1e-7)
  }
  expect_error(quick_poly(rep(1:3, 500), 3))
  d <- airquality[!is.na(airquality$Solar.R), ]
  fit <- fit_ls(Ozone ~ poly(Solar.R, 2), airquality)
  expect_equal(coef(fit), coef(lm(Ozone ~ poly(Solar.R, 2), d)))
  expect_equal(predict(fit, d[1:3, ]), fitted(fit)[1:3])
})
