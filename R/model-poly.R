# A quicker poly(), which allows gaps in the data. It gives the columns and the `coefs` of
# stats::poly(), but by Stieltjes' three-term recurrence rather than from a QR decomposition.
quick_poly <- function(x, ..., degree = 1, coefs = NULL, raw = FALSE, simple = FALSE) {
  x <- by_value(x)
  more <- list(...)
  if (length(more) == 1L && length(more[[1L]]) == 1L) {
    degree <- more[[1L]]
    more <- list()
  }
  plain <- !length(more) && is.null(coefs) && isFALSE(raw) && isFALSE(simple) && is.numeric(x) &&
    is.null(dim(x)) && is_number(degree)
  if (!plain) {
    return(stats::poly(x, ..., degree = degree, coefs = coefs, raw = raw, simple = simple))
  }
  if (anyNA(x)) {
    known <- which(!is.na(x))
    basis <- quick_poly(x[known], degree = degree)
    filled <- basis[match(seq_along(x), known), , drop = FALSE]
    kept <- c("coefs", "degree", "class")
    attributes(filled)[kept] <- attributes(basis)[kept]
    return(filled)
  }
  (if (length(x) > 2 * degree && degree %in% 1:12) recurrent_poly(x, degree)) %||%
    stats::poly(x, degree = degree)
}

# NULL where the recurrence nearly breaks down, as it does with few distinct values.
recurrent_poly <- function(x, degree) {
  middle <- mean.default(x)
  x <- x - middle
  alpha <- numeric(degree)
  norm2 <- c(1, length(x), numeric(degree))
  basis <- matrix(0, length(x), degree, dimnames = list(NULL, seq_len(degree)))
  before <- 0
  current <- 1
  for (k in seq_len(degree)) {
    raised <- x * current
    alpha[k] <- sum(raised * current) / norm2[k + 1L]
    following <- raised - alpha[k] * current - norm2[k + 1L] / norm2[k] * before
    norm2[k + 2L] <- sum(following^2)
    if (!is.finite(norm2[k + 2L]) || norm2[k + 2L] <= 1e-3 * sum(raised^2)) {
      return(NULL)
    }
    basis[, k] <- following / sqrt(norm2[k + 2L])
    before <- current
    current <- following
  }
  attr(basis, "coefs") <- list(alpha = alpha + middle, norm2 = norm2)
  attr(basis, "degree") <- seq_len(degree)
  `class<-`(basis, c("poly", "matrix"))
}
