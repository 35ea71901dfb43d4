# Numbers, paragraphs and tables as text.

# Each number has a format of its own, as they may differ by many powers of ten.
# `digits` is recycled.
format_each <- function(values, digits) {
  digits <- rep_len(pmax.int(digits, 1L), length(values))
  text <- character(length(values))
  for (i in seq_along(text)) text[i] <- format.default(values[[i]], digits = digits[i])
  `attributes<-`(text, attributes(values))
}

format_count <- function(count) {
  if (all(count %in% 0:999)) {
    return(as.character(count))
  }
  format(count, big.mark = ",", scientific = FALSE, trim = TRUE)
}

counted <- function(count, noun) paste0(format_count(count), " ", noun, if (count != 1) "s")

# "p = 0.03" or "p < 2e-16"
format_p <- function(p, digits) {
  if (is.na(p) || p >= .Machine$double.eps) {
    paste("p =", if (is.na(p)) NA else format_each(p, digits - 1L))
  } else {
    paste("p <", format_each(.Machine$double.eps, digits - 3L))
  }
}

format_formula <- function(formula) {
  if (is.list(formula) || is.null(formula)) {
    return(vapply(formula, format_formula, ""))
  }
  lines <- deparse(formula, 500L, TRUE, c("keepNA", "keepInteger", "niceNames"))
  if (length(lines) == 1L) lines else paste(trimws(lines), collapse = " ")
}

# One string, however many formulas there are.
formula_text <- function(formula) paste(format_formula(formula), collapse = ", ")

wrap_text <- function(paragraphs, width = getOption("width"), indent = 0L, exdent = 2L) {
  if (indent == 0L && all(nchar(paragraphs, "bytes") < width)) {
    return(as.character(paragraphs))
  }
  strwrap(paragraphs, width, indent, exdent)
}

print_cells <- function(text) print.default(text, quote = FALSE, right = TRUE)

print_notes <- function(notes) {
  if (length(notes) > 8L) notes <- c(notes[1:7], paste(length(notes) - 7L, "more are in `$notes`."))
  if (length(notes)) writeLines(wrap_text(paste("Note:", notes), 0.9 * getOption("width")))
}
