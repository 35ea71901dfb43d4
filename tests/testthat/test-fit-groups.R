plate_data <- function(groups = 6) {
  set.seed(2)
  d <- expand.grid(dose = 10^seq(-2, 2, 0.5), plate = c("p1", "p2"), compound = seq_len(groups / 2))
  half <- 10^runif(groups, -1, 1)[rep(seq_len(groups), each = 9)]
  d$y <- 5 + 90 / (1 + (half / d$dose)^1.3) + rnorm(nrow(d))
  d$w <- runif(nrow(d), 1, 2)
  d$label <- paste(d$plate, d$compound, sep = ":")
  d$y[4] <- NA
  d[sample(nrow(d)), ]
}
hill <- y ~ low + span / (1 + (half / dose)^h)
d <- plate_data()

expect_same_as_single <- function(fitter, formula, data = d, digits = 8, ...) {
  fits <- fitter(formula, data, by = ~ plate + compound, ...)
  table <- as.data.frame(fits)
  for (label in names(fits)) {
    single <- fitter(formula, data[data$label == label, ], ...)
    own <- table[paste(table$plate, table$compound, sep = ":") == label, ]
    own <- own[match(names(coef(single)), own$term), ]
    expect_digits(c(own$estimate, own$std.error), c(coef(single), sqrt(diag(vcov(single)))), digits)
    expect_equal(fitted(fits[[label]]), fitted(single))
  }
  invisible(fits)
}

test_that("grouped fits equal single fits", {
  expect_same_as_single(fit_nls, hill)
  expect_same_as_single(fit_nls, hill, weights = ~w, start = c(half = 1, h = 1))
  expect_same_as_single(fit_nls, hill, sd = ~ 1 + .fitted / 50)
  expect_same_as_single(fit_ls, y ~ log(dose), sd = ~w)
  expect_same_as_single(fit_ml, y ~ dnorm(a + b * log(dose), s))
  expect_same_as_single(fit_ml, y ~ log(dose), family = Gamma("log"))
})

test_that("terms that learn from the data, and factors, are each group's own", {
  expect_same_as_single(fit_ls, y ~ I(w - mean(w)))
  expect_same_as_single(fit_ls, scale(y) ~ poly(log(dose), 2) * rank(w), weights = ~w)
  expect_same_as_single(fit_ls, y ~ splines::ns(w, 2) + I((dose - mean(dose))^2))
  expect_same_as_single(fit_ls, y ~ cut(w, 2))
  expect_same_as_single(fit_ls, y ~ log(dose) + offset(w / max(w)))
  expect_same_as_single(fit_ls, y ~ log(dose), sd = ~ sd(y, na.rm = TRUE))
  expect_same_as_single(fit_nls, hill, sd = ~ w / max(w))
  expect_same_as_single(fit_nls, y / max(y, na.rm = TRUE) ~ top * dose / (half + dose))
  d$kind <- factor(ifelse(d$dose > 1, "c", ifelse(d$dose > 0.05 | d$compound == 1, "b", "a")))
  expect_same_as_single(fit_ls, y ~ kind, d)
  expect_same_as_single(fit_nls, y ~ top[kind] * dose^h, d)
})

test_that("a group in which a term cannot be learnt fails alone", {
  d$w[d$label == "p2:2"] <- 1
  for (formula in c(y ~ poly(w, 2), y ~ scale(w))) {
    expect_warning(fits <- fit_ls(formula, d, by = ~label), class = "thetahat_failed_groups")
    expect_identical(summary(fits)$status != "ok", names(fits) == "p2:2")
    peer <- lm(formula, d[d$label == "p1:1", ])
    expect_equal(coef(fits)["p1:1", ], coef(peer))
    expect_equal(fitted(fits)[names(fitted(peer))], fitted(peer))
  }
})

test_that("vectors and subsets are cut to each group", {
  weights <- d$w
  fits <- fit_nls(hill, d, weights = weights, subset = dose < 50, by = "label")
  single <- fit_nls(hill, d, weights = ~w, subset = dose < 50 & label == "p2:1")
  expect_digits(coef(fits)["p2:1", ], coef(single), 8)
  expect_digits(coef(fits[["p2:1"]]), coef(single), 8)
})

test_that("a group that fails is reported with its reason, and spoils no other", {
  bad <- d[d$label != "p1:2" | d$dose < 0.05, ]
  expect_warning(fits <- fit_nls(hill, bad, by = ~label), class = "thetahat_failed_groups")
  expect_identical(summary(fits)$status[names(fits) == "p1:2"], "too few rows")
  expect_error(fits[["p1:2"]], class = "thetahat_too_few_rows")
  expect_true(all(is.na(confint(fits, "h")[names(fits) == "p1:2", c("lower", "upper")])))
  bad$y[match("p2:3", bad$label)] <- Inf
  worse <- suppressWarnings(fit_nls(hill, bad, by = ~label))
  expect_match(summary(worse)$status[6], "infinite")
  expect_equal(coef(worse)[1:5, ], coef(fits)[1:5, ])
  expect_output(print(fits), "too few rows")
  expect_error(fit_nls(hill, d, by = ~plat), class = "thetahat_missing_column")
  expect_error(fits[["p9"]], class = "thetahat_unknown_group")
})

test_that("questions are answered by group", {
  fits <- fit_nls(hill, d, by = ~ plate + compound)
  one <- fits[["p2:2"]]
  own <- function(table) table[table$plate == "p2" & table$compound == 2, ]
  rows <- d$label == "p2:2"
  expect_equal(predict(fits, d)[rows], fitted(one))
  expect_equal(residuals(fits)[rows], residuals(one))
  expect_identical(is.na(unname(fitted(fits))), is.na(d$y))
  expect_equal(
    unname(predict(fits, d, "prediction")[rows, ]), unname(predict(one, interval = "prediction"))
  )
  expect_equal(
    own(predict(fits, data.frame(dose = 1:2)))$fit, unname(predict(one, data.frame(dose = 1:2)))
  )
  for (method in c("profile", "wald")) {
    expect_equal(
      own(confint(fits, method = method))$upper, unname(confint(one, method = method)[, 2])
    )
  }
  quantities <- c(~ log10(half), ~ low + span)
  expect_equal(own(derive(fits, quantities))$lower, derive(one, quantities)$lower)
  expect_equal(
    own(derive(fits, quantities, method = "profile"))$lower,
    derive(one, quantities, method = "profile")$lower
  )
  expect_equal(own(invert(fits, 50))$upper, invert(one, 50)$upper)
  readings <- invert(fits, c(40, 50), newdata = data.frame(plate = c("p2", "p1"), compound = 2))
  expect_equal(readings$estimate, c(invert(one, 40)$estimate, invert(fits[["p1:2"]], 50)$estimate))
  expect_error(
    predict(fits, data.frame(dose = 1, plate = "p3", compound = 1)),
    class = "thetahat_unknown_group"
  )
  withr::local_pdf(NULL)
  expect_identical(plot(fits), fits)
  expect_identical(plot(fits, "coefficients"), fits)
})

test_that("groups do not depend on the threads", {
  many <- plate_data(200)
  run <- function(threads) {
    coef(fit_nls(hill, many, by = ~label, control = fit_control(threads = threads)))
  }
  expect_identical(run(1), run(2))
})

test_that("grouped posteriors equal single ones", {
  expect_same_as_single(fit_bayes, y ~ log(dose), family = gaussian())
  expect_same_as_single(
    fit_bayes, y ~ dnorm(95 * dose / (half + dose), 5), prior = list(half ~ dlnorm(0, 2)),
    digits = 6
  )
  set.seed(1)
  sampled <- suppressWarnings(fit_bayes(
    y ~ dnorm(mu, 30), d, method = "nuts", draws = 200, by = ~plate
  ))
  expect_identical(coef(sampled)[2, "mu"], suppressWarnings(coef(sampled[[2]]))[["mu"]])
})

uneven_plates <- function() {
  withr::local_seed(5)
  d <- expand.grid(x = c(0.5, 1, 2, 3, 5, 8), site = c("a", "b"), plate = paste0("p", 1:7))
  d$w <- runif(nrow(d), 0.5, 2)
  d$y <- 50 * d$x / (as.integer(d$plate) / 3 + d$x) + rnorm(nrow(d)) * as.integer(d$plate) / 4
  d$y[c(3, 20, 21)] <- NA
  d[-c(30, 36), ][sample(82), ]
}

test_that("groups that answer together give each the limits of its own lm() or fit", {
  d <- uneven_plates()
  lines <- fit_ls(y ~ x + site + offset(w), d, weights = ~w, by = ~plate)
  curves <- fit_nls(y ~ top * x / (half + x) + low, d, fixed = c(low = 1), sd = ~w, by = ~plate)
  expect_warning(
    new <- predict(lines, transform(d, x = x + 0.1), interval = "prediction", level = 0.9),
    class = "thetahat_extrapolation"
  )
  own <- predict(lines, interval = "confidence", se.fit = TRUE)
  bands <- predict(curves, d[d$x < 8, ], interval = "prediction")
  pearson <- residuals(lines, type = "pearson")
  for (plate in levels(d$plate)) {
    piece <- d[d$plate == plate, ]
    peer <- lm(y ~ x + site + offset(w), piece, weights = w)
    expect_equal(new[rownames(piece), ], predict(
      peer, transform(piece, x = x + 0.1), interval = "prediction", level = 0.9, weights = piece$w
    ))
    used <- names(fitted(peer))
    expect_equal(own[used, 1:3], predict(peer, interval = "confidence"))
    expect_equal(pearson[used], residuals(peer, "pearson"))
    piece <- piece[piece$x < 8, ]
    expect_equal(bands[rownames(piece), ], predict(curves[[plate]], piece, interval = "prediction"))
  }
  expect_true(all(is.na(own[is.na(d$y), ])))
})

test_that("groups invert their own readings, whatever the shape of the other arguments", {
  d <- uneven_plates()
  fits <- list(fit_ls(y ~ x, d, by = ~plate), fit_nls(y ~ top * x / (half + x), d, by = ~plate))
  for (groups in fits) {
    alone <- function(plate, ...) as.data.frame(suppressWarnings(invert(groups[[plate]], ...)))
    all <- suppressWarnings(invert(groups, c(25, 30), replicates = 1:2))
    expected <- do.call(rbind, lapply(1:7, alone, c(25, 30), replicates = 1:2))
    expect_equal(c(all[-1L]), c(expected), tolerance = 1e-7, ignore_attr = TRUE)

    two <- data.frame(plate = c("p6", "p1"))
    found <- suppressWarnings(invert(groups, list(c(24, 25), 35), newdata = two, range = c(0, 20)))
    expected <- rbind(
      alone("p6", list(c(24, 25)), range = c(0, 20)), alone("p1", 35, range = c(0, 20))
    )
    expect_equal(c(found[-1L]), c(expected), tolerance = 1e-7, ignore_attr = TRUE)
  }
})

test_that("predictions by group keep their digits in a polynomial of timestamps", {
  d <- uneven_plates()
  shifted <- transform(d, x = 1.7e9 + 2 * x)
  near <- fit_ls(y ~ x + I(x^2), d, by = ~plate)
  far <- fit_ls(y ~ x + I(x^2), shifted, by = ~plate)
  expect_equal(fitted(far), fitted(near))
  expect_equal(
    predict(fit_ls(y ~ x, shifted, by = ~plate), interval = "confidence"),
    predict(fit_ls(y ~ x, d, by = ~plate), interval = "confidence")
  )
})

test_that("a group that lacks a level answers by itself, and the others together", {
  d <- uneven_plates()
  d$site <- factor(ifelse(d$x > 4, "c", as.character(d$site)))
  d <- d[!(d$plate == "p1" & d$site == "a"), ]
  groups <- fit_ls(y ~ x + site, d, by = ~plate)
  limits <- predict(groups, d, interval = "prediction")
  for (piece in split(d, d$plate)) {
    peer <- lm(y ~ x + site, piece)
    expect_equal(residuals(groups)[names(fitted(peer))], residuals(peer))
    expect_equal(limits[rownames(piece), ], predict(peer, piece, interval = "prediction"))
  }
})

test_that("groups answer alike from the outline of their model and from one group's fit", {
  d <- uneven_plates()
  d$site <- factor(replace(as.character(d$site), d$x == 8, "unused"))
  for (groups in list(
    fit_ls(log(y) ~ . - plate - w, d, subset = x < 8, by = ~plate),
    fit_nls(y ~ top[site] * x / (half + x), d, subset = x < 8, by = ~plate)
  )) {
    bare <- groups
    bare$outline <- NULL
    new <- d[d$x < 8, ]
    expect_equal(residuals(bare), residuals(groups))
    expect_equal(residuals(groups)[names(fitted(groups[[3]]))], residuals(groups[[3]]))
    expect_equal(predict(bare, new), predict(groups, new))
    expect_equal(
      predict(bare, new, interval = "prediction"), predict(groups, new, interval = "prediction")
    )
    expect_warning(predict(groups, transform(new, x = 6)), class = "thetahat_extrapolation")
  }
})
