test_that("the columns are the sines and cosines of the harmonics", {
  x <- c(-3.2, 0, 1.7, NA)
  angle <- 2 * pi * x / 5
  expect_equal(
    fourier(x, 2, 5),
    cbind(sin1 = sin(angle), cos1 = cos(angle), sin2 = sin(2 * angle), cos2 = cos(2 * angle))
  )
  expect_error(fourier(x, 0), class = "thetahat_bad_argument")
})

test_that("a time keeps its phase, and takes a period in any unit", {
  midnight <- as.POSIXct("2031-05-05", tz = "UTC")
  expect_identical(c(fourier(midnight + 6 * 3600, 1, as.difftime(1, units = "days"))), c(1, 0))
})
