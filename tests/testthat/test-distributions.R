# Each row: a key, the functions of stats with its arguments (or closed forms), and points to try.
from_stats <- function(name, ...) {
  lapply(c(d = "d", p = "p", q = "q"), function(kind) {
    function(x, a, ...) do.call(paste0(kind, name), c(list(x), a, list(...)))
  })
}

# The distribution of g(X), for X from `base` and rising g.
mapped <- function(base, inverse, forward, log_slope, inner = function(a) list()) {
  list(
    d = function(x, a, ...) base$d(inverse(x, a), inner(a), ...) + log_slope(x, a),
    p = function(x, a, ...) base$p(inverse(x, a), inner(a), ...),
    q = function(x, a, ...) forward(base$q(x, inner(a), ...), a)
  )
}

gumbel_truth <- list(
  d = function(x, a, ...) {
    dexp(exp((a[[1]] - x) / a[[2]]), log = TRUE) + (a[[1]] - x) / a[[2]] - log(a[[2]])
  },
  p = function(x, a, lower.tail, ...) pexp(exp((a[[1]] - x) / a[[2]]), 1, !lower.tail, ...),
  q = function(x, a, lower.tail) a[[1]] - a[[2]] * log(qexp(x, 1, !lower.tail))
)

laplace_truth <- list(
  d = function(x, a, ...) dexp(abs(x - a[[1]]), 1 / a[[2]], log = TRUE) - log(2),
  p = function(x, a, lower.tail, ...) {
    z <- (x - a[[1]]) / a[[2]] * if (lower.tail) 1 else -1
    ifelse(z < 0, z - log(2), log1p(-exp(-abs(z)) / 2))
  },
  q = function(x, a, lower.tail) a[[1]] + a[[2]] * log(2 * x) * if (lower.tail) 1 else -1
)

student_truth <- mapped(
  from_stats("t"), function(x, a) (x - a[[2]]) / a[[3]], function(z, a) a[[2]] + a[[3]] * z,
  function(x, a) -log(a[[3]]), function(a) a[1]
)

loglogistic_truth <- mapped(
  from_stats("logis"), function(x, a) a[[1]] * log(x / a[[2]]),
  function(z, a) a[[2]] * exp(z / a[[1]]), function(x, a) log(a[[1]] / x)
)

line <- c(-300, -20, -1.5, 0.3, 1, 2.2, 25, 400)
half_line <- c(1e-30, 1e-4, 0.3, 1.7, 6, 40, 900)
counts <- c(0, 1, 2, 7, 30, 300, 2000)
distribution_rows <- list(
  list("norm", from_stats("norm"), list(1, 2), line),
  list("cauchy", from_stats("cauchy"), list(1, 2), c(line, -1e30, 1e30)),
  list("logis", from_stats("logis"), list(1, 2), line),
  list("student", student_truth, list(3.5, 1, 2), c(line, -1e30)),
  list("student", student_truth, list(200, 1, 2), line),
  list("laplace", laplace_truth, list(0.9, 2), line),
  list("gumbel", gumbel_truth, list(1, 2), line[-1]),
  list("unif", from_stats("unif"), list(-1, 3), c(-0.99, 0, 2.5)),
  list("lnorm", from_stats("lnorm"), list(0.5, 1.2), half_line),
  list("exp", from_stats("exp"), list(0.7), half_line),
  list("weibull", from_stats("weibull"), list(1.6, 2), half_line),
  list("llogis", loglogistic_truth, list(4.5, 2), half_line),
  list("gamma", from_stats("gamma"), list(2.4, 0.7), half_line),
  list("gamma", from_stats("gamma"), list(0.3, 2), half_line),
  list("gamma_scale", from_stats("gamma"), list(150, scale = 0.04), half_line),
  list(
    "gamma_mean",
    mapped(from_stats("gamma"), function(x, a) x, function(z, a) z, function(x, a) 0, function(a) {
      list(a[[1]], a[[1]] / a[[2]])
    }),
    list(3, 5), half_line
  ),
  list("beta", from_stats("beta"), list(2.5, 0.8), c(1e-40, 0.01, 0.4, 0.9, 0.9999)),
  list("beta", from_stats("beta"), list(40, 90), c(0.001, 0.2, 0.31, 0.9)),
  list(
    "bern",
    mapped(from_stats("binom"), function(x, a) x, function(z, a) z, function(x, a) 0, function(a) {
      list(1, a[[1]])
    }),
    list(0.3), 0:1
  ),
  list("binom", from_stats("binom"), list(300, 0.2), c(counts[1:6], 60)),
  list("pois", from_stats("pois"), list(6.5), counts),
  list("geom", from_stats("geom"), list(0.2), counts),
  list("nbinom", from_stats("nbinom"), list(2.5, 0.3), counts[1:6]),
  list("nbinom_mu", from_stats("nbinom"), list(40, mu = 6), counts[1:6])
)

# A function of src/dist/calls.h at `x`, with the distribution's arguments as the parameters.
bind_distribution <- function(what, key, arguments, x, leading = list(quote(.c1))) {
  model <- coefficient_model(paste0("a", seq_along(arguments)))
  code <- distribution_code(what, key, c(leading, model$context$code))
  list(
    n = length(x), dimension = length(arguments), slots = model$slots, columns = list(as.double(x)),
    parts = list(list(expressions = list(value = code)))
  )
}

distribution_value <- function(what, key, arguments, x, ...) {
  evaluate_model(bind_distribution(what, key, arguments, x, ...), unlist(arguments), "value")$value
}

test_that("every distribution has a row in this table", {
  expect_setequal(vapply(distribution_rows, `[[`, "", 1), names(distribution_table()))
})

test_that("densities and both tails agree with stats far into the tails", {
  for (row in distribution_rows) {
    at <- function(what) distribution_value(what, row[[1]], row[[3]], row[[4]])
    tail <- function(lower) row[[2]]$p(row[[4]], row[[3]], lower.tail = lower, log.p = TRUE)
    expect_digits(at("log_density"), row[[2]]$d(row[[4]], row[[3]], log = TRUE), 12, row[[1]])
    expect_digits(at("log_cdf"), tail(TRUE), 11.5, paste(row[[1]], "CDF"))
    expect_digits(at("log_survival"), tail(FALSE), 11.5, paste(row[[1]], "survival"))
  }
})

test_that("quantiles agree with stats in both tails", {
  p <- c(1e-12, 1e-5, 0.03, 0.31, 0.49)
  tails <- list(quote(.c1), quote(1 - .c1))
  for (row in distribution_rows) {
    for (lower in c(TRUE, FALSE)) {
      found <- distribution_value(
        "quantile", row[[1]], row[[3]], p, if (lower) tails else rev(tails)
      )
      expect_digits(found, row[[2]]$q(p, row[[3]], lower.tail = lower), 10, row[[1]])
    }
  }
})

test_that("first and second derivatives agree with differences", {
  for (row in distribution_rows) {
    theta <- unlist(row[[3]])
    whole <- distribution_table()[[row[[1]]]]$values == "whole"
    for (what in c("log_density", "log_cdf", "log_survival", if (!whole) "quantile")) {
      x <- c(0.1, 0.4)
      bound <- if (what == "quantile") {
        bind_distribution(what, row[[1]], row[[3]], x, list(quote(.c1), quote(1 - .c1)))
      } else {
        x <- c(
          row[[2]]$q(x, row[[3]], lower.tail = TRUE),
          if (row[[1]] != "bern") row[[2]]$q(x, row[[3]], lower.tail = FALSE)
        )
        bind_distribution(what, row[[1]], row[[3]], x)
      }
      order <- if (what == "quantile") 1L else 2L
      exact <- cpp_sum_rows(bound, "value", theta, order, 1L)
      for (j in seq_along(theta)) {
        step <- replace(0 * theta, j, 1e-5 * theta[j])
        moved <- lapply(c(1, -1), function(sign) {
          cpp_sum_rows(bound, "value", theta + sign * step, 1L, 1L)
        })
        slope <- function(name) (moved[[1]][[name]] - moved[[2]][[name]]) / (2 * step[[j]])
        expect_equal(
          exact$gradient[j], slope("value"), tolerance = 1e-6, label = paste(row[[1]], what)
        )
        if (order == 2L) {
          expect_equal(
            exact$hessian[, j], slope("gradient"), tolerance = 1e-6, label = paste(row[[1]], what)
          )
        }
      }
    }
  }
})

test_that("draws follow the CDF, and have the stated mean and variance", {
  set.seed(1)
  n <- 20000
  for (row in distribution_rows) {
    draws <- cpp_draw(
      row[[1]], matrix(unlist(row[[3]]), n, length(row[[3]]), byrow = TRUE), stream_seed()
    )
    points <- quantile(draws, 1:19 / 20, type = 1)
    truth <- exp(row[[2]]$p(points, row[[3]], lower.tail = TRUE, log.p = TRUE))
    # Kolmogorov's bound at a level of one in a million.
    expect_lt(max(abs(ecdf(draws)(points) - truth)), 2.7 / sqrt(n), label = row[[1]])
    moment <- function(what) distribution_value(what, row[[1]], row[[3]], 0, list())
    if (row[[1]] == "cauchy") next
    expect_lt(abs(mean(draws) - moment("mean")), 5 * sd(draws) / sqrt(n), label = row[[1]])
    squares <- (draws - mean(draws))^2
    expect_lt(abs(mean(squares) - moment("variance")), 6 * sd(squares) / sqrt(n), label = row[[1]])
  }
})

test_that("values outside the support have no probability, and bad arguments give NaN", {
  expect_identical(distribution_value("log_density", "gamma", list(2, 1), c(-1, 0)), c(-Inf, -Inf))
  expect_identical(distribution_value("log_density", "lnorm", list(0, 1), c(-1, 0)), c(-Inf, -Inf))
  expect_equal(distribution_value("log_density", "gamma", list(1, 0.5), 0), log(0.5))
  expect_identical(distribution_value("log_density", "pois", list(2), c(-1, 1.5)), c(-Inf, -Inf))
  expect_identical(
    distribution_value("log_cdf", "beta", list(2, 2), c(-1, 0, 1, 2)), c(-Inf, -Inf, 0, 0)
  )
  expect_identical(distribution_value("log_survival", "norm", list(0, 1), c(-Inf, Inf)), c(0, -Inf))
  expect_true(is.nan(distribution_value("log_density", "pois", list(-1), 0)))
  expect_true(is.nan(cpp_draw("norm", cbind(0, -1), c(1, 1))))
})

test_that("the negative binomial and Student's t reach their limits smoothly", {
  for (size in c(1e13, Inf)) {
    expect_digits(
      distribution_value("log_density", "nbinom_mu", list(size, 3), 0:9), dpois(0:9, 3, TRUE), 11
    )
    expect_digits(
      distribution_value("log_density", "student", list(size, 0, 1), -3:3), dnorm(-3:3, log = TRUE),
      11
    )
  }
})
