test_that("the NIST analyses of variance are within a digit of exact arithmetic", {
  sets <- read_reference_json("nist", "anova", "certified.json")
  expect_length(sets, 11)
  for (name in names(sets)) {
    d <- read_reference("nist", "anova", paste0(name, ".csv"))
    ceiling <- sets[[name]]$ceiling_lre$double_data
    for_each_kernel(function() {
      table <- anova(fit_ls(y ~ factor(group), d))
      expect_digits(table$`F value`[1], sets[[name]]$f, ceiling$f - 1, name)
      expect_digits(table$`Sum Sq`[1], sets[[name]]$between_ss, ceiling$between_ss - 1, name)
      expect_digits(table$`Sum Sq`[2], sets[[name]]$within_ss, ceiling$within_ss - 1, name)
    })
  }
})

test_that("types II and III do not depend on the contrasts or on any order", {
  d <- read_case(15)
  for (coding in c("contr.treatment", "contr.helmert", "contr.SAS")) {
    withr::local_options(contrasts = c(coding, "contr.poly"))
    d$B <- factor(d$B, rev(levels(factor(d$B))))
    for (formula in c(y ~ A * B, y ~ B * A)) {
      fit <- fit_ls(formula, d)
      third <- anova(fit, type = 3)
      expect_digits(third[c("A", "B"), "Sum Sq"], c(0.70715131, 4.3416578), 7.4)
      expect_digits(third[c("A", "B"), "Pr(>F)"], c(0.25502876, 0.027442201), 7.4)
      expect_digits(third[3:4, "Sum Sq"], c(58.214298, 13.026443), 7.4)
      second <- anova(fit, type = "II")
      expect_digits(second[c("A", "B"), "F value"], c(0.032624947, 4.6506861), 7.4)
    }
  }
  expect_output(print(second), "type II:")
})

test_that("types II and III agree with car, with covariates, nesting and weights", {
  skip_if_not_installed("car")
  set.seed(1)
  d <- data.frame(
    a = sample(gl(2, 100)), b = sample(gl(8, 25)), c = sample(gl(2, 100)), x = rnorm(200, 2),
    y = rnorm(200), w = runif(200)
  )
  for (formula in c(
    y ~ a * b + c * x, y ~ a * c * poly(x, 2), y ~ a / b + x + I(x^2), y ~ 0 + a + b
  )) {
    fit <- fit_ls(formula, d, weights = ~w)
    withr::with_options(list(contrasts = c("contr.sum", "contr.poly")), {
      peer <- lm(formula, d, weights = w)
    })
    for (type in if (attr(terms(fit), "intercept")) 2:3 else 3) {
      table <- anova(fit, type = type)
      expect_equal(table$`Sum Sq`, car::Anova(peer, type = type)[rownames(table), "Sum Sq"])
    }
  }
  empty <- d[!(d$a == 1 & d$b == 3), ]
  fit <- suppressWarnings(fit_ls(y ~ a * b, empty))
  peer <- suppressMessages(car::Anova(lm(y ~ a * b, empty)))
  expect_equal(anova(fit, type = 2)[names(peer)], peer, ignore_attr = TRUE)
  expect_error(anova(fit, type = 3), class = "thetahat_not_estimable")
})

test_that("the overall table splits the total, and known errors give chi-square tests", {
  table <- anova(fit_ls(mpg ~ wt + hp, mtcars), type = "overall")
  expect_equal(table["Total", "Sum Sq"], 31 * var(mtcars$mpg))
  expect_equal(table$`F value`[1], summary(lm(mpg ~ wt + hp, mtcars))$fstatistic[[1]])
  fit <- fit_ls(mpg ~ wt + hp, mtcars, sd = 2)
  p <- coef(summary(fit))["hp", 4]
  expect_equal(anova(fit)["hp", "Pr(>Chi)"], p)
  expect_equal(anova(update(fit, . ~ wt), fit)$`Pr(>Chi)`[2], p)
})

test_that("nested fits are compared as lm compares them, in either order", {
  formulas <- c(mpg ~ wt, mpg ~ poly(wt, 2), mpg ~ poly(wt, 2) * factor(am))
  for (order in list(1:3, 3:1)) {
    ours <- do.call(anova, lapply(formulas[order], fit_ls, mtcars))
    expect_equal(as.matrix(ours), as.matrix(do.call(anova, lapply(formulas[order], lm, mtcars))))
  }
})

test_that("fits that are not nested, or not of the same numbers, are refused", {
  d <- read_case(12)
  fit <- fit_ls(y ~ x, d)
  expect_error(anova(fit, fit_ls(y ~ x + z, d)), "`z`", class = "thetahat_different_rows")
  expect_digits(anova(update(fit, subset = !is.na(z)), fit_ls(y ~ x + z, d))$F[2], 0.4189899, 7)
  expect_error(anova(fit, fit_ls(log(y) ~ x, d)), class = "thetahat_not_comparable")
  expect_error(
    anova(fit, fit_ls(y ~ poly(x, 2), d, weights = ~x)), class = "thetahat_not_comparable"
  )
  expect_error(
    anova(fit_ls(mpg ~ qsec, mtcars), fit_ls(mpg ~ wt + hp, mtcars)), class = "thetahat_not_nested"
  )
})
