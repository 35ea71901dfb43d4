local_no_pooling()

test_that("the NIST sets in chunks give the answers in memory, however they are sorted", {
  sets <- read_reference_json("nist", "linear", "certified.json")
  for (name in names(sets)) {
    d <- read_reference("nist", "linear", paste0(name, ".csv"))
    formula <- as.formula(sets[[name]]$formula)
    whole <- fit_ls(formula, d)
    for (pieces in list(cut_up(d, 3), cut_up(d[order(d[[2]]), ], min(nrow(d), 10)))) {
      fit <- fit_ls(formula, chunks(pieces))
      expect_digits(coef(fit), coef(whole), 10, name)
      expect_digits(sqrt(diag(vcov(fit))), sets[[name]]$sd, 10, name)
      expect_digits(predict(fit, d), fitted(whole), 10, name)
    }
  }
  d <- read_reference("nist", "anova", "SmLs09.csv")
  table <- anova(fit_ls(y ~ factor(group), chunks(cut_up(d, 7))))
  expect_digits(table$`Sum Sq`, anova(fit_ls(y ~ factor(group), d))$`Sum Sq`, 10)
})

test_that("late levels, empty chunks and gaps give the answer in memory", {
  d <- sorted_table()
  pieces <- cut_up(d, 7)
  blank <- transform(d[1:3, ], y = NA, g = NA)
  source <- chunks(c(list(d[0, ], blank), pieces[1:3], list(data.frame(), blank), pieces[4:7]))
  for (formula in c(
    y ~ ., y ~ . - k, log(y + 1) ~ g * x + factor(k) + offset(w), y ~ 0 + interaction(g, k),
    y ~ ordered(k) + I(x > 5) + poly(x, 3, raw = TRUE), y ~ relevel(factor(g), "z"),
    y ~ cut(x, c(0, 3, 6, 9)) + scale(w, 1, 2),
    y ~ splines::ns(x, knots = 4, Boundary.knots = c(1, 9))
  )) {
    expect_same_fit(fit_ls(formula, source), fit_ls(formula, d))
  }
  fit <- fit_ls(y ~ g * x, source, weights = w, counts = ~k, subset = x < 8)
  whole <- fit_ls(y ~ g * x, d, weights = w, counts = ~k, subset = x < 8)
  expect_same_fit(fit, whole)
  expect_output(
    print(fit_ls(y ~ x, source)), "598 observations \\(dropped: 8 rows with missing `y`"
  )
  expect_same_fit(
    fit_ls(y ~ x + g, source, sd = ~ 1 + .fitted^2), fit_ls(y ~ x + g, d, sd = ~ 1 + .fitted^2), 8
  )
  expect_error(fit_ls(y ~ x, chunks(list(blank))), class = "thetahat_no_rows")
})

test_that("a group's number is the same level as an integer and as a double", {
  pieces <- lapply(cut_up(sorted_table(), 2), transform, k = k * 1e4)
  pieces[[1]]$k <- as.integer(pieces[[1]]$k)
  expect_same_fit(
    fit_ls(y ~ factor(k), chunks(pieces)), fit_ls(y ~ factor(k), do.call(rbind, pieces))
  )
})

test_that("each chunk is read once where the levels are known", {
  d <- sorted_table()
  count_reads <- function(d, formula = y ~ x + g, ...) {
    reads <- 0
    pieces <- cut_up(d, 6)
    fit <- fit_ls(formula, chunks(function(i) {
      reads <<- reads + 1
      pieces[[i]]
    }, n = 6, ...))
    expect_equal(sigma(fit), sigma(lm(formula, d)))
    reads
  }
  expect_equal(count_reads(d, y ~ x + factor(k)), 6)
  expect_equal(count_reads(transform(d, g = factor(g))), 6)
  expect_equal(count_reads(d, levels = list(g = c("a", "m", "z"))), 6)
  expect_equal(count_reads(d), 12)
  expect_equal(count_reads(d, levels = list(g = c("unused", "a", "m", "z"))), 12)
})

test_that("a term that depends on all the rows is refused by name", {
  d <- sorted_table()
  centred <- function(v) v - mean(v)
  for (source in list(chunks(cut_up(d, 4)), chunks(split(d, d$k)))) {
    for (formula in c(
      y ~ poly(x, 2), y ~ scale(x), y ~ I(k - mean(k)), y ~ centred(k), y ~ cut(x, 3), y ~ rank(x),
      y ~ splines::ns(x, 3), scale(y) ~ x, y ~ as.numeric(factor(k)), y ~ reorder(g, x)
    )) {
      expect_error(
        fit_ls(formula, source), class = "thetahat_whole_data_term", label = deparse1(formula)
      )
    }
  }
  expect_error(fit_ls(y ~ poly(x, 2), source), "`poly\\(x, 2\\)`.*raw = TRUE")
  expect_error(fit_ls(y ~ x, source, weights = ~ w / sum(w)), class = "thetahat_whole_data_term")
  expect_error(fit_ls(y ~ x, source, subset = x > median(x)), class = "thetahat_whole_data_term")
  expect_error(fit_ls(y ~ x, source, subset = 1:5), class = "thetahat_bad_argument")
  expect_error(fit_ls(y ~ x, source, weights = d$w), class = "thetahat_bad_argument")
})

test_that("questions are answered when the files are gone", {
  skip_if_not_installed("data.table")
  d <- sorted_table()
  files <- write_chunks(cut_up(d, 3))
  formula <- y ~ g * factor(k) + x + w
  fit <- fit_ls(formula, chunks(files))
  whole <- fit_ls(formula, d)
  unlink(files)
  for (type in 1:3) expect_equal(anova(fit, type = type), anova(whole, type = type))
  expect_equal(confint(fit), confint(whole))
  expect_equal(test_coef(fit, ~ x == w, method = "lr"), test_coef(whole, ~ x == w, method = "lr"))
  expect_equal(
    predict(fit, d[1:9, ], interval = "prediction"),
    predict(whole, d[1:9, ], interval = "prediction")
  )
  expect_warning(predict(fit, transform(d[1, ], x = 9)), class = "thetahat_extrapolation")
  smaller <- update(fit, . ~ x + g)
  expect_same_fit(smaller, update(whole, . ~ x + g))
  expect_equal(predict(smaller, d[1:9, c("x", "g")]), predict(update(whole, . ~ x + g), d[1:9, ]))
  expect_equal(anova(smaller, fit), anova(update(whole, . ~ x + g), whole))
  expect_error(residuals(fit), class = "thetahat_rows_not_kept")
  expect_error(update(fit, . ~ . + log(x)), "part1.csv", class = "thetahat_unreadable_chunk")
})

test_that("terms are selected without the rows", {
  d <- sorted_table()
  d$w[c(9, 99)] <- NA
  files <- write_chunks(cut_up(d, 3), function(table, file, ...) saveRDS(table, file))
  formula <- y ~ x + I(x^2) + g * factor(k) + w
  fit <- fit_ls(formula, chunks(files, read = readRDS))
  unlink(files)
  whole <- fit_ls(formula, d)
  chosen <- select_terms(fit, trace = FALSE)
  expect_equal(chosen$path, select_terms(whole, trace = FALSE)$path)
  expect_same_fit(chosen, select_terms(whole, trace = FALSE))
  expect_equal(drop1(fit), drop1(whole))
})
