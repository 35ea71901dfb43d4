# Text columns that were meant to be numbers or dates, and labels that were meant to be equal.

is_text <- function(value) is.character(value) || is.factor(value)

# Also "1,5", "1 234.5", "12 ", "<0.1", "45%" and a leading currency sign.
looks_like_number <- function(text) {
  pattern <- "^[\\s<>~$+\\x80-\\xff-]*[.,]?[0-9][0-9.,'\\s\\x80-\\xff]*([eE][-+]?[0-9]+)?[%\\s]*$"
  grepl(pattern, text, perl = TRUE, useBytes = TRUE) & !looks_like_date(text)
}

looks_like_date <- function(text) grepl(date_pattern, text, perl = TRUE, useBytes = TRUE)

# Year, month and day as numbers; a year and a month; or the same with the month's name, in the
# usual abbreviations of Western European languages. A weekday may come first, and a time last.
date_pattern <- local({
  accented <- "[\\x80-\\xff]{1,2}"
  stems <- c(
    "jan", "ene", "fe[bv]", "mar", "a[pbv]r", "ma[yi]", "mei", "ju[nli]", "a(ug|go)", "se[pt]",
    "o[cku]t", "nov", "d(e[cz]|ic)", paste0(c("f", "m", "ao", "d"), accented, c("v", "r", "t", "c"))
  )
  month <- paste0("(", paste(stems, collapse = "|"), ")[a-z]{0,7}\\.?")
  day <- "[0-3]?[0-9](st|nd|rd|th)?"
  year <- "(19|20)[0-9]{2}"
  gap <- "[-/., ]{0,2}"
  forms <- c(
    "[0-9]{4}([-/.][0-9]{1,2}){2}", "([0-9]{1,2}[-/.] ?){2}[0-9]{2,4}",
    paste0(year, "[-/](0[1-9]|1[0-2]) *$"), paste0("(0?[1-9]|1[0-2])[-/]", year, " *$"),
    paste0(day, gap, month, gap, "[0-9]{2,4}"), paste0(month, gap, day, "[-/., ]{1,2}[0-9]{2,4}"),
    paste0(month, gap, year), paste0(year, gap, month, "(", gap, day, ")? *$"),
    paste0("[0-3]?[0-9]-", month, " *$"), paste0(month, "-[0-9]{2} *$")
  )
  paste0("(?i)^ *([a-z]{2,9}\\.?,? +)?(", paste(forms, collapse = "|"), ")(?![0-9])")
})

holds_numbers <- function(distinct) {
  distinct <- utils::head(distinct[!is.na(distinct)], 1000L)
  length(distinct) > 0L && mean(looks_like_number(distinct)) > 0.5
}

unreadable <- function(text) !is.na(text) & is.na(suppressWarnings(as.numeric(text)))

abort_text_numbers <- function(label, value, groups = FALSE) {
  kind <- if (is.factor(value) && !groups) "a factor" else "text"
  as_levels <- is.factor(value) && !groups
  value <- as.character(value)
  bad <- which(unreadable(value))
  abort(
    "text_numbers", paste0(backticked(label), " is ", kind, ", but seems to hold numbers."),
    if (length(bad)) {
      paste0("R cannot read ", describe_rows(bad, encodeString(value[bad], quote = "\"")), ".")
    },
    "Convert it, or read the file again with the right `dec` and `na.strings`.",
    if (groups) "If its values are the names of groups, wrap it in `factor()`.",
    if (as_levels && !length(bad)) {
      "If it names groups: a curve takes `a[group]`, and a response needs `family = binomial()`."
    }
  )
}

# Called before a bare text column with these `levels` becomes a factor. A few numeric labels that
# recur are groups. Many whole numbers, or any dates, may be, so they only warn.
check_text_levels <- function(label, value, levels, n) {
  is_factor <- is.factor(value)
  if (
    !is_factor &&
      any(grepl("^ *-?[0-9]+,[0-9]+ *$", levels, useBytes = TRUE)) &&
      all(looks_like_number(levels))
  ) {
    abort_text_numbers(label, value, groups = TRUE)
  }
  is_many <- length(levels) > 20L || (length(levels) >= 4L && length(levels) > n / 2)
  numbers <- is_many && holds_numbers(levels)
  if (numbers && any(unreadable(levels))) abort_text_numbers(label, value, groups = TRUE)
  if (is_factor) {
    return(invisible())
  }
  if (numbers && (length(levels) > n / 2 || !all(grepl("^[0-9]+$", levels)))) {
    abort_text_numbers(label, value, groups = TRUE)
  }
  sample <- utils::head(levels, 1000L)
  has_digits <- any(grepl("[0-9]", sample, useBytes = TRUE))
  if (numbers || (has_digits && mean(looks_like_date(sample)) >= 0.5)) {
    warn(
      "text_levels",
      paste0(
        backticked(label), " is text that looks like ", if (numbers) "numbers" else "dates",
        ", and is taken as a factor with ", length(levels), " levels."
      ),
      paste0(
        "Convert it ", if (!numbers) "with `as.Date()` ",
        "to use its values, or wrap it in `factor()` if groups are meant."
      )
    )
  }
}

# The distinct labels that occur in text or a factor.
list_labels <- function(value) if (is.factor(value)) levels_present(value, NULL) else unique(value)

# Warns of distinct `labels` that differ only by case, surrounding spaces or a final full stop.
check_similar_labels <- function(name, labels) {
  labels <- labels[!is.na(labels) & validEnc(labels) & Encoding(labels) != "bytes"]
  keys <- tolower(labels)
  padded <- grepl("^[ \t\r\n\\xc2\\xa0]|[ \t\r\n.\\xa0]$", keys, perl = TRUE, useBytes = TRUE)
  if (any(padded)) {
    keys[padded] <- trimws(
      sub("\\.[\\h\\v]*$", "", keys[padded], perl = TRUE), whitespace = "[\\h\\v]"
    )
  }
  if (!anyDuplicated(keys)) {
    return(invisible())
  }
  repeated <- unique(keys[duplicated(keys)])
  sets <- vapply(utils::head(repeated, 3L), function(key) {
    enumerate(encodeString(labels[keys == key], quote = "\""))
  }, "")
  warn(
    "similar_labels",
    paste0(
      backticked(name), " has labels that differ only by case, spaces or a final full stop: ",
      paste(sets, collapse = "; "),
      if (length(repeated) > 3L) paste0("; and ", counted(length(repeated) - 3L, "more set")), "."
    ),
    "They are taken as different groups. If they are the same, correct the spelling."
  )
}
