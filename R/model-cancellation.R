# A likelihood's linear predictor is fitted on centred columns, but predicts from its coefficients.
# With powers or products of a timestamp, those cancel in more digits than a double has.

max_cancellation <- 1e13

# Marks each slot whose predictions would keep fewer than three digits: it `cancels` in a `term`,
# because of an `input`. bind_slot() refuses such a slot.
mark_cancellation <- function(model, bound, index) {
  for (k in seq_along(bound$slots)) {
    slot <- bound$slots[[k]]
    if (slot$kind == "linear" && !is_additive(slot$design$layout)) {
      model$slots[[k]]$cancels <- find_cancellation(slot, index)
    }
  }
  model
}

# For fitting again, which centres the columns.
unmark_cancellation <- function(model) {
  for (k in seq_along(model$slots)) model$slots[[k]]$cancels <- NULL
  model
}

find_cancellation <- function(slot, index) {
  layout <- slot$design$layout
  plain <- layout$widths == 1L
  exponents <- (layout$pattern > 0L) * plain[layout$inputs] * vapply(layout$powers, max, 0, 1)
  if (max(rep.int(1, length(layout$inputs)) %*% exponents) < 2L) {
    return(NULL)
  }
  ranges <- cpp_column_ranges(slot$bound$values[plain], index, thread_count())
  remoteness <- numeric(length(plain))
  remoteness[plain] <- log(pmax(1, abs(colSums(ranges)) / (ranges[2L, ] - ranges[1L, ])))
  remoteness[!is.finite(remoteness)] <- 0
  # Nothing cancels a term whose lower powers are left out.
  losses <- colSums(exponents * remoteness[layout$inputs]) * (colSums(exponents) < slot$size)
  if (max(losses) > log(max_cancellation)) {
    used <- layout$inputs[exponents[, which.max(losses)] > 0L]
    list(
      term = colnames(exponents)[which.max(losses)],
      input = slot$design$inputs[[used[which.max(remoteness[used])]]]$label
    )
  }
}

is_additive <- function(layout) {
  sum(layout$pattern > 0L) == ncol(layout$pattern) && !any(lengths(layout$powers))
}

abort_cancellation <- function(term, input) {
  abort(
    "extreme_values",
    paste0(
      backticked(input), " is so far from zero that the coefficients of ", backticked(term),
      " and the lower terms cancel in every prediction."
    ),
    paste0("Fit again with an origin subtracted from ", backticked(input), ", or with `poly()`.")
  )
}
