freeze_data <- function() {
  set.seed(1)
  data.frame(
    x = runif(60, 1, 9), z = rnorm(60), g = sample(letters[1:3], 60, TRUE), y = rnorm(60),
    stamp = .POSIXct(1.7e9 + c(0, 50, 4000, 1e5 * 4:60), "UTC")
  )
}

test_that("a term that learns from the data means the same on a few of its rows", {
  d <- freeze_data()
  square <- function(v) v * v
  for (formula in c(
    y ~ I(x / max(x)), y ~ cut(x, 3), y ~ cut(x, quantile(x), include.lowest = TRUE),
    y ~ splines::bs(log(x), df = 5), y ~ I(x > median(x)), y ~ as.numeric(factor(g)),
    y ~ poly(x, z, degree = 2), y ~ square(x - mean(x[g == "a"])), y ~ relevel(factor(g), "c"),
    y ~ I(stamp - min(stamp)), y ~ scale(cbind(x, z), center = FALSE), y ~ interaction(g, x > 5),
    y ~ sapply(x, function(v) v^2), y ~ base::scale(x), y ~ reorder(g, z),
    y ~ months(stamp), y ~ pmin(x, quantile(x, 0.9)), y ~ C(factor(g), "contr.sum")
  )) {
    fit <- fit_ls(formula, d)
    label <- deparse1(formula)
    expect_equal(coef(fit), coef(lm(formula, d)), label = label)
    expect_equal(predict(fit, d[2:3, ]), fitted(fit)[2:3], label = label)
    expect_equal(predict(fit, d[9, ]), fitted(fit)[9], label = label)
  }
})

test_that("a term that cannot be frozen is fitted, but refused for new rows", {
  d <- freeze_data()
  centred <- function(v) v - mean(v)
  capped <- function(v) pmin(v, quantile(v, 0.95))
  for (formula in c(
    y ~ rank(x), y ~ ecdf(x)(x), y ~ cumsum(x), y ~ ave(x, g), y ~ centred(x), y ~ capped(x),
    y ~ jitter(x, 9), y ~ seq_along(x)
  )) {
    set.seed(2)
    fit <- fit_ls(formula, d)
    expect_equal(sum(residuals(fit)^2), deviance(fit))
    expect_error(predict(fit, d[1:5, ]), class = "thetahat_unsafe_term", label = deparse1(formula))
  }
})
