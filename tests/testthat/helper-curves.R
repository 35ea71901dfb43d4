# Everyday curves in random units. Each family is a formula, and a function that draws true values
# and a design on a scale near 1. `x` and `y` are the units by which each value is then multiplied.

between <- function(low, high) runif(1L, low, high)
log_between <- function(low, high) exp(between(log(low), log(high)))
any_sign <- function() sample(c(-1, 1), 1L)
even_design <- function(n, from = 0) {
  if (runif(1L) < 0.5) from + (0:(n - 1)) / (n - 1) else from + runif(n)
}
dose_design <- function(n) rep(c(0, 10^seq(-3, 0, length.out = n %/% 3 - 1)), 3L)

# nolint start: line_length_linter.
curve_families <- list(
  decay = list(y ~ base + a * exp(-k * x), function(x, y, n) {
    list(
      x = x * even_design(n), base = y * between(-2, 2), a = y * any_sign(),
      k = log_between(1, 20) / x
    )
  }),
  growth = list(y ~ a * exp(b * x), function(x, y, n) {
    list(x = x * even_design(n, sample(c(0, 1, 20), 1L)), a = y, b = between(0.5, 5) / x)
  }),
  saturation = list(y ~ top * x / (half + x), function(x, y, n) {
    list(x = x * dose_design(n), top = y, half = x * log_between(0.005, 0.5))
  }),
  hill = list(y ~ e0 + emax * x^h / (ec50^h + x^h), function(x, y, n) {
    list(
      x = x * dose_design(n), e0 = y * between(0, 1), emax = y * any_sign(),
      ec50 = x * log_between(0.01, 0.2), h = between(0.8, 3)
    )
  }),
  log_dose = list(y ~ low + (high - low) / (1 + 10^((mid - log10(x)) * h)), function(x, y, n) {
    list(
      x = x * 10^seq(-4, 0, length.out = n), low = y * between(0, 0.3), high = y,
      mid = log10(x) - between(1, 3), h = any_sign() * between(0.7, 2)
    )
  }),
  five_parameter = list(y ~ d + (a - d) / (1 + (x / c)^b)^g, function(x, y, n) {
    list(
      x = x * dose_design(n), d = y, a = y * between(0, 0.2), c = x * log_between(0.01, 0.1),
      b = between(1, 2.5), g = between(0.5, 2)
    )
  }),
  logistic = list(y ~ top / (1 + exp((mid - x) / width)), function(x, y, n) {
    from <- sample(c(0, 0, 40), 1L)
    list(
      x = x * even_design(n, from), top = y, mid = x * (from + between(0.25, 0.75)),
      width = x * between(0.03, 0.15)
    )
  }),
  verhulst = list(y ~ K * n0 * exp(r * x) / (K + n0 * (exp(r * x) - 1)), function(x, y, n) {
    list(x = x * even_design(n), K = y, n0 = y * log_between(0.005, 0.1), r = between(7, 20) / x)
  }),
  gompertz = list(y ~ a * exp(-b * exp(-c * x)), function(x, y, n) {
    list(x = x * even_design(n), a = y, b = log_between(2, 30), c = between(5, 15) / x)
  }),
  weibull = list(y ~ a - b * exp(-(x / scale)^shape), function(x, y, n) {
    list(
      x = x * even_design(n), a = y, b = y * between(0.5, 1), scale = x * between(0.2, 0.6),
      shape = between(0.8, 4)
    )
  }),
  two_exponentials = list(y ~ a1 * exp(-k1 * x) + a2 * exp(-k2 * x), function(x, y, n) {
    list(
      x = x * even_design(n)^2, a1 = y, k1 = between(1, 3) / x,
      a2 = y * any_sign() * between(0.5, 3), k2 = between(12, 60) / x
    )
  }),
  three_exponentials = list(
    y ~ a1 * exp(-x / t1) + a2 * exp(-x / t2) + a3 * exp(-x / t3),
    function(x, y, n) {
      list(
        x = x * 10^seq(-3, 0, length.out = n), a1 = y, t1 = x * between(0.003, 0.008),
        a2 = y * between(0.5, 2), t2 = x * between(0.03, 0.06), a3 = y * between(0.5, 2),
        t3 = x * between(0.3, 0.8)
      )
    }
  ),
  absorption = list(y ~ ka / (V * (ka - ke)) * (exp(-ke * x) - exp(-ka * x)), function(x, y, n) {
    list(x = x * even_design(n)^2, V = 1 / y, ka = between(12, 50) / x, ke = between(1, 4) / x)
  }),
  peak = list(y ~ b0 + b1 * x + a * exp(-(x - mu)^2 / (2 * s^2)), function(x, y, n) {
    from <- sample(c(0, 0, 100), 1L)
    list(
      x = x * even_design(3 * n, from), b0 = y, b1 = y / x * between(-1, 1), a = y * any_sign(),
      mu = x * (from + between(0.1, 0.9)), s = x * log_between(0.015, 0.12)
    )
  }),
  lorentzians = list(
    y ~ b + a1 / (1 + ((x - m1) / w1)^2) + a2 * w2^2 / (w2^2 + (x - m2)^2),
    function(x, y, n) {
      list(
        x = x * even_design(4 * n), b = y * between(0, 1), a1 = y, m1 = x * between(0.1, 0.45),
        w1 = x * between(0.015, 0.08), a2 = y * between(0.3, 2), m2 = x * between(0.55, 0.9),
        w2 = x * between(0.015, 0.08)
      )
    }
  ),
  three_peaks = list(
    y ~ b +
      a1 * exp(-((x - m1) / s1)^2) +
      a2 * exp(-((x - m2) / s2)^2) +
      a3 * exp(-((x - m3) / s3)^2),
    function(x, y, n) {
      truth <- list(x = x * even_design(5 * n), b = y * between(0, 1))
      for (k in 1:3) {
        truth[paste0(c("a", "m", "s"), k)] <- c(
          y * between(0.3, 2), x * (0.28 * k - between(0, 0.15)), x * between(0.02, 0.08)
        )
      }
      truth
    }
  ),
  sinusoid = list(y ~ level + a * sin(w * x + phase), function(x, y, n) {
    list(
      x = x * even_design(2 * n, sample(c(0, 0, 50), 1L)), level = y * between(-3, 3), a = y,
      w = 2 * pi * log_between(0.8, n / 2) / x, phase = between(-pi, pi)
    )
  }),
  damped = list(
    y ~ a * exp(-x / tau) * cos(2 * pi * x / period + phase) + level,
    function(x, y, n) {
      list(
        x = x * even_design(3 * n), a = y, tau = x * between(0.15, 1),
        period = x / log_between(2, n / 3), phase = between(-pi, pi), level = y * between(-1, 1)
      )
    }
  ),
  two_tones = list(
    y ~ a1 * sin(2 * pi * f1 * (x - t1)) + a2 * cos(w2 * x) + b2 * sin(w2 * x),
    function(x, y, n) {
      list(
        x = x * even_design(3 * n), a1 = y, f1 = between(1, 5) / x, t1 = x * between(0, 1),
        a2 = y * between(0.3, 1), b2 = y * between(-1, 1), w2 = 2 * pi * between(7, n / 2) / x
      )
    }
  ),
  power = list(y ~ a * x^b + c, function(x, y, n) {
    b <- any_sign() * between(0.3, 3)
    list(x = x * 10^even_design(n), a = y / x^b, b = b, c = y * between(-1, 1))
  }),
  shifted_power = list(y ~ a * (x - x0)^b, function(x, y, n) {
    b <- any_sign() * between(0.3, 0.8)
    from <- sample(c(0, 5), 1L)
    list(x = x * even_design(n, from), a = y / x^b, x0 = x * (from - log_between(0.02, 0.3)), b = b)
  }),
  arrhenius = list(y ~ a * exp(-e / x), function(x, y, n) {
    e <- between(10, 40)
    list(x = x * (1 + 0.2 * even_design(n)), a = y * exp(e), e = e * x)
  }),
  hinge = list(y ~ a + b * x + c * pmax(x - knot, 0), function(x, y, n) {
    list(
      x = x * even_design(n), a = y, b = y / x * between(-1, 1),
      c = y / x * any_sign() * between(1, 3), knot = x * between(0.2, 0.8)
    )
  }),
  plateau = list(y ~ ifelse(x < knot, a + b * x, a + b * knot), function(x, y, n) {
    list(x = x * even_design(n), a = y, b = y / x * any_sign(), knot = x * between(0.2, 0.8))
  }),
  jump = list(y ~ a + b * x + step * (x > at), function(x, y, n) {
    list(
      x = x * even_design(n), a = y, b = y / x * between(-1, 1), step = y * any_sign(),
      at = x * between(0.2, 0.8)
    )
  })
)
# nolint end

# A data set of the family, its `formula`, its `truth`, and the `noise` that was added.
draw_curve <- function(family, seed, families = curve_families) {
  set.seed(seed)
  formula <- families[[family]][[1L]]
  truth <- families[[family]][[2L]](
    log_between(1e-6, 1e9), log_between(1e-6, 1e9), sample(24:60, 1L)
  )
  mean <- eval(formula[[3L]], truth)
  noise <- rnorm(length(mean), sd = sd(mean) * log_between(0.003, 0.1))
  list(
    formula = formula, data = data.frame(x = truth$x, y = mean + noise), truth = truth[-1L],
    noise = noise
  )
}

# Whether a fit with no start is as good as the minimum next to the truth, which base R locates.
reaches_true_basin <- function(curve, ...) {
  fit <- suppressWarnings(fit_nls(curve$formula, curve$data, ...))
  size <- sd(curve$data$y)
  sum_at <- function(move) {
    mean <- eval(curve$formula[[3L]], c(Map(`*`, curve$truth, 1 + move), curve$data["x"]))
    total <- sum(((curve$data$y - mean) / size)^2)
    if (is.finite(total)) total else Inf
  }
  near_truth <- suppressWarnings(nlminb(numeric(length(curve$truth)), sum_at, scale = 10))$objective
  deviance(fit) / size^2 <= near_truth * (1 + 1e-4)
}
