# Classed conditions. Messages are plain text, never a format string, so that users' names and
# levels stay text. The first argument after the class states the fault; each further one is an
# indented line that shows what was found or suggests the next move.

new_condition <- function(class, type, lines, ending = "") {
  structure(
    list(message = paste0(paste(lines, collapse = "\n  "), ending), call = NULL),
    class = c(paste0("thetahat_", c(class, type)), type, "condition")
  )
}

abort <- function(class, ...) stop(new_condition(class, "error", c(...)))

warn <- function(class, ...) warning(new_condition(class, "warning", c(...)))

inform <- function(class, ...) message(new_condition(class, "message", c(...), "\n"))

`%||%` <- function(x, y) if (is.null(x)) y else x

# "a, b and c", cut after `most` items.
enumerate <- function(items, most = 8L, last = "and") {
  n <- length(items)
  if (n > most) {
    return(paste(paste(items[seq_len(most)], collapse = ", "), last, n - most, "more"))
  }
  if (n < 2L) {
    return(paste(items, collapse = ""))
  }
  paste(paste(items[-n], collapse = ", "), last, items[n])
}

# "`a`, `b` and `c`"
backticked <- function(names, ...) enumerate(paste0("`", names, "`"), ...)

# "rows 7 (0), 31 (-2.5) and 88 (0)"; `values`, if given, holds one value for each of `rows`.
describe_rows <- function(rows, values = NULL, most = 5L) {
  shown <- seq_len(min(length(rows), most))
  labels <- if (is.numeric(rows)) sprintf("%.0f", rows[shown]) else paste(rows[shown])
  if (!is.null(values)) {
    labels <- paste0(labels, " (", vapply(as.list(values[shown]), format, "", digits = 6L), ")")
  }
  if (length(rows) > most) labels <- c(labels, paste(length(rows) - most, "more"))
  paste(if (length(rows) == 1L) "row" else "rows", enumerate(labels, most + 1L))
}

# The candidate that `name` is most likely a misspelling of, or NULL when none is close.
nearest_name <- function(name, candidates) {
  most <- nchar(name) %/% 3L
  candidates <- candidates[which(abs(nchar(candidates, allowNA = TRUE) - nchar(name)) <= most)]
  # Measuring is slow, and a near one has all but `most` of the letters.
  letters_of <- function(text) strsplit(tolower(text), "")
  own <- letters_of(name)[[1L]]
  lacking <- vapply(letters_of(candidates), function(other) sum(is.na(match(own, other))), 0L)
  candidates <- candidates[lacking <= most]
  if (!length(candidates)) {
    return(NULL)
  }
  distance <- drop(utils::adist(name, candidates, ignore.case = TRUE))
  for (i in which(distance == 2)) {
    is_swap <- identical(sort(letters_of(candidates[i])[[1L]]), sort(own))
    if (is_swap) distance[i] <- 1
  }
  if (min(distance) <= most) candidates[which.min(distance)]
}

# A line for a message: "Did you mean `x`?", or NULL.
suggest_name <- function(name, candidates) {
  nearest <- nearest_name(name, candidates)
  if (!is.null(nearest)) paste0("Did you mean ", backticked(nearest), "?")
}

# Signals the exception that ended a binding: see call_binding() in src/convert.cpp.
abort_from_binding <- function(kind, message) {
  switch(kind,
    limit = abort("too_large", message),
    memory = abort("out_of_memory", "There is not enough memory for this computation."),
    abort(
      "invalid_object", "The fit or its data are not valid.", message,
      "If the fit was edited, fit it again."
    )
  )
}

# `code`, or `fallback` if it signals an error. A timeout is never caught.
catch_error <- function(code, fallback = NULL) {
  tryCatch(code, error = function(e) if (is_timeout(e)) stop(e) else fallback)
}

# R signals a limit of setTimeLimit() or setSessionTimeLimit() once, as an error with no class.
is_timeout <- function(condition) {
  limits <- c("elapsed", "CPU", "session elapsed", "session CPU")
  messages <- gettext(paste("reached", limits, "time limit"), domain = "R")
  any(vapply(messages, grepl, NA, conditionMessage(condition), fixed = TRUE, useBytes = TRUE))
}
