#' Data that are read a piece at a time
#'
#' Describes a source of rows that can be read again. Given as `data` to [fit_ls()], [fit_nls()],
#' [fit_ml()] or [fit_bayes()], it gives the fit of all the rows, with one chunk in memory at a
#' time.
#'
#' A linear fit reads each chunk once. It reads them again if a level of a factor was not known from
#' the first, or if the fit is exact. Other fits read them once to choose a sample to start from,
#' and then once for each iteration, unless the sample of a curve holds every row. Small chunks are
#' pooled. A chunk that cannot be read in full, such as a truncated compressed file, stops the fit,
#' and so does one whose rows have changed when it is read again.
#'
#' [fit_bayes()] reduces a normal linear model, or a plain binomial, Poisson or exponential one, to
#' its sufficient statistics in a second pass, and then takes any prior and any method. Other models
#' need `method = "map"`. A fit that turns on single rows, as with a jump in a curve, a kink in a
#' likelihood or Firth's penalty, needs them in memory, and so do `by`, `cov` and `robust`.
#'
#' A term whose value in one row depends on the others, such as `scale(x)` or `poly(x, 2)`, is an
#' error. Give it its constants, or use `poly(x, 2, raw = TRUE)`, which loses no accuracy. A column
#' must be of one kind (numbers, text, dates and so on) in every chunk.
#'
#' The fit keeps a small sample of the rows and no more. Summaries, tests, intervals, the selection
#' of terms and predictions for new data work as usual. Residuals and diagnostics do not.
#' [confint()] gives Wald limits unless profiles are asked for, as those read the chunks many times.
#'
#' # More than one machine
#'
#' Under a `future::plan()`, the workers read the chunks and return only their sums, or the rows of
#' small ones. They need thetahat, and must be able to reach the files. The result is the same,
#' digit for digit, as without a plan, since they take the caller's time zone and contrasts.
#' An open connection cannot be sent to a worker: give a
#' function that opens one instead, and several queries.
#'
#' @param source One of: a character vector of files; a list of data frames; a function of the chunk
#'   number that gives a data frame; or, with `query`, a DBI connection or a function of no
#'   arguments that opens one.
#' @param query Character vector of SQL queries, whose results together are the data.
#' @param read Function of a file name that gives a data frame. By default, files ending in `.rds`
#'   are read by [readRDS()], and others by `data.table::fread()`. Blanks are then missing values,
#'   a line of spaces is an empty row, the decimal mark is a point unless you give `dec`, and a time
#'   with no zone is in the session's.
#' @param n Whole number: how many chunks a function has. Without it, the function must give `NULL`
#'   after the last.
#' @param size Whole number: how many rows of a query to fetch at a time.
#' @param levels Named list of the levels of some columns, which are then read as factors. The
#'   default reader takes a column whose levels are text as it is written, so `01` stays `"01"`.
#' @param ... Passed to the reader of files, as in `dec = ","`.
#' @return A list of class `thetahat_chunks`.
#' @examples
#' files <- tempfile(c("first", "second"), fileext = ".rds")
#' saveRDS(cars[1:25, ], files[1])
#' saveRDS(cars[26:50, ], files[2])
#' fit_ls(dist ~ speed, chunks(files))
#'
#' fit_ls(Sepal.Length ~ Species, chunks(function(i) iris[50 * i - 0:49, ], n = 3))
#' @export
chunks <- function(
  source, query = NULL, read = NULL, n = NULL, size = 100000L, levels = NULL, ...
) {
  if (!is.null(levels) && (!is.list(levels) || is.null(names(levels)))) {
    abort_argument("levels", "a named list", levels)
  }
  if (!is.character(source) && (...length() || !is.null(read))) {
    abort("bad_argument", "`read` and its arguments are for files alone.")
  }
  if (!is.null(n) && (!is.function(source) || !is.null(query))) {
    abort("bad_argument", "`n` is for a function of the chunk number alone.")
  }
  part <- if (!is.null(query) || inherits(source, "DBIConnection")) {
    query_chunks(source, query, size)
  } else if (is.character(source)) {
    file_chunks(source, read, list(...))
  } else if (is.function(source)) {
    count <- if (is.null(n)) NA else check_count(n, "n")
    list(kind = "function", count = count, read = slim_reader(source))
  } else if (is.data.frame(source) || (is.list(source) && all(vapply(source, is.data.frame, NA)))) {
    table_chunks(if (is.data.frame(source)) list(source) else source)
  } else {
    abort_argument("source", "files, a list of data frames, a function or a DBI connection", source)
  }
  structure(list(.parts = list(part), .levels = levels), class = "thetahat_chunks")
}

# A worker is sent only what the function uses, where its code shows that.
slim_reader <- function(reader) if (is_reflective(reader)) reader else slim_function(reader)

is_chunks <- function(data) inherits(data, "thetahat_chunks")

# A source is a list of parts, since update(add =) joins them. A part has a `kind` and a `count` of
# units (NA where unknown), each of which one worker reads; `local` keeps them in this process.

file_chunks <- function(files, read, arguments) {
  if (!length(files) || anyNA(files)) abort("no_chunks", "There are no files to read.")
  if (!is.null(read) && !is.function(read)) abort_argument("read", "a function", read)
  paths <- ifelse(file.exists(files), normalizePath(files, mustWork = FALSE), files)
  if (anyDuplicated(paths)) {
    abort("bad_argument", paste(backticked(files[duplicated(paths)]), "is given more than once."))
  }
  list(
    kind = "files", count = length(files), names = files, paths = paths, arguments = arguments,
    read = if (!is.null(read)) slim_reader(read)
  )
}

query_chunks <- function(connection, query, size) {
  if (!is.character(query) || !length(query) || anyNA(query)) {
    abort_argument("query", "one or more SQL queries", query)
  }
  if (!is.function(connection) && !inherits(connection, "DBIConnection")) {
    abort_argument("source", "a DBI connection or a function that opens one", connection)
  }
  list(
    kind = "query", count = length(query), queries = query, size = check_count(size, "size"),
    local = !is.function(connection),
    connection = if (is.function(connection)) slim_reader(connection) else connection
  )
}

table_chunks <- function(tables) {
  own <- function(table) if (inherits(table, "data.table")) cpp_deep_copy(table) else table
  list(kind = "tables", count = length(tables), tables = lapply(tables, own), local = TRUE)
}

unit_name <- function(part, unit) {
  switch(part$kind,
    files = paste0("chunk `", part$names[unit], "`"),
    query = paste0("the query `", strtrim(part$queries[unit], 60L), "`"),
    paste("chunk", unit)
  )
}

#' @export
print.thetahat_chunks <- function(x, ...) {
  for (part in x$.parts) {
    part <- get_transient(part$handle) %||% part
    writeLines(strwrap(exdent = 2L, switch(part$kind,
      files = paste0("Chunks in ", counted(part$count, "file"), ": ", enumerate(part$names, 3L)),
      query = paste("Chunks of", counted(part$size, "row"), "from", enumerate(part$queries, 2L)),
      transient = "Chunks whose source was not saved",
      tables = paste("Chunks in", counted(part$count, "data frame")),
      paste(if (is.na(part$count)) "Chunks" else counted(part$count, "chunk"), "from a function")
    )))
  }
  invisible(x)
}
