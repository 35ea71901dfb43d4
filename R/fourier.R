#' Sines and cosines for a periodic term
#'
#' A term for any linear formula, which fits a cycle of known period. More harmonics allow a sharper
#' shape, and [select_degree()] chooses how many. To estimate the period, use [fit_nls()].
#'
#' @param x Numeric vector, dates (counted in days) or times (counted in seconds).
#' @param order Whole number: how many harmonics.
#' @param period Positive number in the units of `x`, or a `difftime` if `x` holds dates or times.
#' @return A matrix with the columns `sin1`, `cos1`, `sin2`, `cos2` and so on, where `sink` is
#'   `sin(2 * pi * k * x / period)`.
#' @examples
#' months <- data.frame(month = as.numeric(time(nottem)), temperature = as.numeric(nottem))
#' fit_ls(temperature ~ fourier(month, 2, period = 1), months)
#' @export
fourier <- function(x, order = 1L, period = 2 * pi) {
  order <- check_count(order, "order", most = 5000L)
  if (inherits(period, "difftime")) {
    if (!inherits(x, time_classes)) abort_argument("period", "a number, as `x` is", period)
    unit <- if (inherits(x, "Date")) "days" else if (inherits(x, "POSIXt")) "secs" else units(x)
    period <- as.double(period, units = unit)
  }
  period <- check_positive(period, "period")
  x <- by_value(x)
  check_numbers(x, "x")
  check_result_size(2L * order, length(x), "`order`")
  # The remainder is exact, so a large `x` such as a timestamp keeps its phase.
  half_turns <- 2 * (as.double(x) %% period) / period
  names <- paste0(c("sin", "cos"), rep(seq_len(order), each = 2L))
  basis <- matrix(0, length(x), 2L * order, dimnames = list(NULL, names))
  sine <- first_sine <- sinpi(half_turns)
  cosine <- first_cosine <- cospi(half_turns)
  for (k in seq_len(order)) {
    if (k > 1L) {
      turned <- sine * first_cosine + cosine * first_sine
      cosine <- cosine * first_cosine - sine * first_sine
      sine <- turned
    }
    basis[, 2L * k - 1L] <- sine
    basis[, 2L * k] <- cosine
  }
  basis
}
