#' The distributions that formulas can use
#'
#' These are computed by the engine, with exact derivatives and with tails that do not underflow.
#' Those of stats have its arguments and defaults.
#'
#' | Density | Arguments | Support |
#' | --- | --- | --- |
#' | `dnorm` | `mean`, `sd` | |
#' | `dcauchy`, `dlogis`, `dlaplace` | `location`, `scale` | |
#' | `dstudent` | `df`, `location`, `scale` | |
#' | `dt` | `df` | |
#' | `dgumbel` | `location`, `scale`; for maxima | |
#' | `dunif` | `min`, `max` | From `min` to `max` |
#' | `dexp` | `rate` | Zero or positive |
#' | `dlnorm` | `meanlog`, `sdlog` | Positive |
#' | `dgamma` | `shape`, and `rate`, `scale` or the mean `mu` | Positive |
#' | `dchisq` | `df` | Positive |
#' | `dweibull` | `shape`, `scale` | Positive |
#' | `dllogis` | `shape`, `scale` (the median) | Positive |
#' | `dbeta` | `shape1`, `shape2` | Between 0 and 1 |
#' | `dbern` | `prob` | 0 or 1, logical, or a factor |
#' | `dbinom` | `size`, `prob` | Whole, from 0 to `size` |
#' | `dpois` | `lambda` | Whole, from 0 |
#' | `dgeom` | `prob` | Whole, from 0 |
#' | `dnbinom` | `size`, and `prob` or `mu` | Whole, from 0 |
#'
#' Inside any arithmetic formula, each can be called in full as `dfoo()`, `pfoo()` or `qfoo()`.
#' Those that stats lacks exist only in formulas. A `location` is 0 and a `scale` 1 unless given.
#'
#' A name in the place of another argument is an error: `dgamma(shape, scale)` would make `scale`
#' the rate. Write `dgamma(shape, scale = scale)`.
#'
#' @section Your own:
#' Any function whose name starts with `d` and whose first argument is the response can stand on the
#' right of a formula, and hides a built-in one of the same name. If it has an argument `log`, that
#' is used. A body of plain arithmetic gets exact derivatives; any other is called in R. Censoring,
#' truncation and quantile residuals need a matching `pfoo()`, quantiles a `qfoo()`, and simulation
#' an `rfoo()`.
#'
#' @examples
#' fit_ml(stack.loss ~ dstudent(4, a + b * Air.Flow, s), stackloss)
#'
#' drayleigh <- function(x, sigma) x / sigma^2 * exp(-x^2 / (2 * sigma^2))
#' fit_ml(Wind ~ drayleigh(sigma), airquality)
#' @name distributions
NULL
