# 300 curves by group with each error model, beside the same fits without it.

source(file.path("bench", "harness.R"))
set.seed(1)

d <- data.frame(id = rep(1:300, each = 30), x = seq(0.2, 6, length.out = 30))
d$y <- stats::runif(300, 3, 7)[d$id] * exp(-0.5 * d$x) * (1 + stats::rnorm(nrow(d), sd = 0.05)) +
  stats::rnorm(nrow(d), sd = 0.02)
options <- list(
  robust = list(robust = "huber"), `ar1()` = list(cov = ar1()),
  `.fitted weights` = list(weights = ~ 1 / .fitted)
)
for (start in list(NULL, c(a = 4, k = 0.3))) {
  time_fits <- function(option) {
    arguments <- c(list(y ~ a * exp(-k * x), d, start, by = ~id), option)
    seconds_per_call(function() do.call(fit_nls, arguments))
  }
  plain <- time_fits(NULL)
  for (name in names(options)) {
    seconds <- time_fits(options[[name]])
    cat(sprintf(
      "%-16s %-9s %7.1f ms, %4.1f times the plain fits (target 10)\n", name,
      if (is.null(start)) "no start" else "a start", 1000 * seconds, seconds / plain
    ))
  }
}
