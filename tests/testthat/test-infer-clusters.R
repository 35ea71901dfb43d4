make_panel <- function(sizes = c(3, 20, 5, 9, 4, 14, 6, 11)) {
  set.seed(4)
  d <- data.frame(id = rep(seq_along(sizes), sizes))
  d <- transform(d, x = rnorm(nrow(d)) + id / 3, z = rexp(nrow(d)), arm = id %% 2)
  transform(d, y = 1 + x + rnorm(length(sizes))[id] + rnorm(nrow(d)), count = rpois(nrow(d), 3))
}

# Pustejovsky and Tipton (2018), equation 12, written out with n-by-n matrices.
compute_reference_df <- function(x, id, contrasts) {
  bread <- solve(crossprod(x))
  residual_maker <- diag(nrow(x)) - x %*% bread %*% t(x)
  contrasts <- solve(t(chol(contrasts %*% bread %*% t(contrasts))), contrasts)
  vectors <- lapply(seq_len(nrow(contrasts)), function(s) {
    sapply(unique(id), function(g) {
      parts <- eigen(residual_maker[id == g, id == g])
      inverse_root <- parts$vectors %*% (
        t(parts$vectors) * ifelse(parts$values > 1e-9, abs(parts$values)^-0.5, 0)
      )
      residual_maker[, id == g] %*% inverse_root %*% x[id == g, ] %*% bread %*% contrasts[s, ]
    })
  })
  total <- 0
  for (s in vectors) {
    for (t in vectors) {
      total <- total + sum(crossprod(s, t) * crossprod(t, s) + crossprod(s) * crossprod(t))
    }
  }
  length(vectors) * (length(vectors) + 1) / total
}

test_that("tests and intervals with G clusters have G - 1 degrees of freedom", {
  d <- make_panel()
  new <- data.frame(x = 2, z = 1)
  for (fit in list(
    fit_ls(y ~ x + z, d), fit_nls(y ~ a + b * x + c * z, d),
    fit_ml(y ~ x + z, d, family = gaussian()),
    fit_ml(y ~ dlogis(a + b * x + c * z, s), d)
  )) {
    se <- sqrt(vcov(fit, cluster = ~id)[2, 2])
    slope <- coef(fit)[[2]]
    p <- 2 * pt(-abs(slope / se), 7)
    limits <- slope + c(-1, 1) * qt(0.975, 7) * se
    quantity <- reformulate(names(coef(fit))[2])
    expect_digits(coef(summary(fit, vcov = ~id))[2, "Pr(>|t|)"], p, 10)
    expect_digits(coef(summary(fit, vcov = vcov(fit, cluster = d$id)))[2, 4], p, 10)
    expect_digits(test_coef(fit, quantity, vcov = ~id)$p.value, p, 10)
    expect_digits(confint(fit, vcov = ~id)[2, ], limits, 10)
    expect_digits(unlist(derive(fit, quantity, vcov = ~id)[c("lower", "upper")]), limits, 10)
    band <- predict(fit, new, interval = "confidence", se.fit = TRUE, vcov = ~id)
    expect_digits(band$fit[, "upr"] - band$fit[, "fit"], qt(0.975, 7) * band$se.fit, 10)
    expect_output(print(summary(fit, vcov = ~id)), "`id` \\(8 clusters\\).*7\\s+degrees")
  }
  fit <- fit_ls(y ~ x + z + I(x^2), d)
  expect_error(test_coef(fit, ~x, ~z, vcov = ~arm), class = "thetahat_not_estimable")
})

test_that("CR2 has Satterthwaite's degrees of freedom, and Hotelling's for several equations", {
  for (sizes in list(c(3, 20, 5, 9, 4, 14, 6, 11), c(2, 3, 2, 30, 3, 2, 2, 3, 2, 2))) {
    d <- make_panel(sizes)
    fit <- fit_ls(y ~ x + z + arm, d)
    x <- model.matrix(fit)
    covariance <- vcov(fit, type = "CR2", cluster = ~id)
    expected <- sapply(1:4, function(j) compute_reference_df(x, d$id, diag(4)[j, , drop = FALSE]))
    table <- summary(fit, vcov = covariance)
    expect_digits(table$cluster_df, expected, 9)
    expect_digits(coef(table)[, 4], 2 * pt(-abs(coef(fit)) / sqrt(diag(covariance)), expected), 9)
    expect_digits(test_coef(fit, ~z, vcov = covariance)$p.value, coef(table)["z", 4], 9)
    joint <- test_coef(fit, ~x, ~arm, vcov = covariance)
    df <- compute_reference_df(x, d$id, diag(4)[c(2, 4), ])
    wald <- coef(fit)[c(2, 4)] %*% solve(covariance[c(2, 4), c(2, 4)], coef(fit)[c(2, 4)])
    expect_digits(c(joint$statistic, joint$df.residual), c(wald * (df - 1) / (2 * df), df - 1), 9)
    found <- predict(fit, d[c(5, 1), ], se.fit = TRUE, vcov = covariance)$df
    expect_digits(found[1], compute_reference_df(x, d$id, x[5, , drop = FALSE]), 9)
  }
  expect_output(print(table), "Std. Error +df +t value")
  # More columns than clusters, and a dummy for each.
  d <- make_panel(c(8, 12, 9, 15))
  fit <- fit_ls(y ~ x + z + factor(id), d)
  covariance <- suppressMessages(vcov(fit, type = "CR2", cluster = ~id))
  expected <- compute_reference_df(model.matrix(fit), d$id, diag(6)[2:3, ])
  expect_digits(test_coef(fit, ~x, ~z, vcov = covariance)$df.residual, expected - 1, 9)
})

test_that("a two-way covariance with a negative variance is repaired and reported", {
  fit <- fit_ls(y ~ x, read_search_case(9))
  expect_warning(
    found <- vcov(fit, cluster = ~ firm + year), class = "thetahat_indefinite_covariance"
  )
  expect_digits(diag(found), c(0.20774222, 0.0062523865), 7)
  expect_output(print(summary(fit, vcov = found)), "semidefinite")
})

test_that("what one cluster determines by itself has no clustered variance", {
  d <- read_search_case(10)
  expect_warning(
    table <- summary(fit_ls(y ~ arm, d), vcov = ~site), class = "thetahat_cluster_not_estimable"
  )
  expect_true(all(is.na(coef(table)[, 2:4])))
  d <- transform(make_panel(), treated = as.numeric(id == 2))
  for (fit in list(
    fit_ls(y ~ x + treated, d), fit_ls(y ~ x + treated, d, weights = ~z),
    fit_ml(count ~ x + treated, d, family = poisson()), fit_nls(y ~ a + b * x + c * treated, d),
    fit_ml(y ~ dlogis(a + b * x + c * treated, s), d)
  )) {
    expect_message(found <- vcov(fit, cluster = ~id), class = "thetahat_cluster_not_estimable")
    expect_identical(unname(which(is.na(diag(found)))), 3L)
    se <- predict(fit, data.frame(x = 1, treated = 0:1), se.fit = TRUE, vcov = found)$se.fit
    expect_identical(unname(is.na(se)), c(FALSE, TRUE))
  }
  # Two clusters leave the covariance singular, but each coefficient is estimated in both.
  expect_silent(found <- vcov(fit_ls(y ~ x * z, d), cluster = ~arm))
  expect_false(anyNA(found))
})
