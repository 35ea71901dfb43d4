# Reading one file of a source of chunks.

# `columns`, if known, are all that is needed.
read_file <- function(part, path, columns) {
  reader <- part$read
  if (is.null(reader) && !utils::file_test("-f", path)) stop("There is no such file.")
  if (is.null(reader) && grepl("\\.rds$", path, ignore.case = TRUE)) reader <- readRDS
  plain <- path
  if (grepl("\\.(gz|bgz|bz2|xz)$", path, ignore.case = TRUE) && utils::file_test("-f", path)) {
    plain <- tempfile()
    on.exit(unlink(plain))
    decompress_file(path, plain)
  }
  if (!is.null(reader)) {
    return(do.call(reader, c(list(path), part$arguments)))
  }
  if (file.size(plain) == 0) data.frame() else read_delimited(plain, part, columns)
}

# R's connections end quietly where a gzip or bzip2 file was cut short. So a stream that holds a
# known marker is appended to a copy: the marker comes out only if all before it is complete.
decompress_file <- function(path, output_path) {
  marker <- charToRaw("\nthetahat: end of the compressed data\n")
  marked_path <- tempfile()
  on.exit(unlink(marked_path))
  file.copy(path, marked_path, copy.mode = FALSE)
  first_bytes <- paste(readBin(path, "raw", 2L), collapse = "")
  output <- switch(first_bytes, "1f8b" = gzfile, "425a" = bzfile, "fd37" = xzfile, file)(
    marked_path, "ab"
  )
  writeBin(marker, output)
  close(output)
  input <- gzfile(marked_path, "rb")
  on.exit(close(input), add = TRUE, after = FALSE)
  output <- file(output_path, "wb")
  on.exit(close(output), add = TRUE, after = FALSE)
  pending <- raw()
  while (length(block <- strictly(readBin(input, "raw", 2^24)))) {
    # The last bytes are held back, since they may be the marker.
    if (length(block) < length(marker)) block <- c(pending, block) else writeBin(pending, output)
    size <- max(0L, length(block) - length(marker))
    pending <- block[size + seq_len(length(block) - size)]
    writeBin(`length<-`(block, size), output)
  }
  if (!identical(pending, marker)) stop("The compressed file is truncated or damaged.")
}

read_delimited <- function(path, part, columns) {
  # data.table's threads do not survive a fork. It would guess that `1,000` is 1 in some files.
  settings <- list(
    header = TRUE, na.strings = c("NA", ""), blank.lines.skip = TRUE, dec = ".", tz = "",
    integer64 = if (requireNamespace("bit64", quietly = TRUE)) "integer64" else "double",
    data.table = FALSE, showProgress = FALSE,
    nThread = if (is_forked_child()) 1L else thread_count()
  )
  settings[names(part$arguments)] <- part$arguments
  # fread() takes a line of spaces for a row that is too short, or in the first hundred lines for
  # the end of a title. Its `fill` would also accept rows that really are too short.
  is_blank <- function(lines) grepl("^[ \t]+\r?$", lines, useBytes = TRUE)
  read_lines <- function(count) readLines(path, count, warn = FALSE, skipNul = TRUE)
  data <- if (!any(is_blank(read_lines(200L)))) {
    catch_error(read_columns(path, settings, columns, part$levels))
  }
  if (!is.null(data)) {
    return(data)
  }
  lines <- read_lines(-1L)
  if (any(is_blank(lines))) {
    path <- tempfile()
    on.exit(unlink(path))
    writeLines(replace(lines, is_blank(lines), ""), path, useBytes = TRUE)
  }
  read_columns(path, settings, columns, part$levels)
}

read_columns <- function(path, settings, columns, levels) {
  read <- function(...) {
    settings[...names()] <- list(...)
    strictly(do.call(data.table::fread, c(list(file = path), settings)))
  }
  selects <- length(columns) && !any(c("select", "drop", "col.names") %in% names(settings))
  labelled <- names(Filter(is_text, levels))
  if (selects || length(labelled)) header <- names(read(nrows = 0L))
  if (selects) settings$select <- which(header %in% columns)
  classes <- settings$colClasses
  labelled <- if (length(labelled)) intersect(labelled, header)
  if (length(labelled)) settings$colClasses <- add_text_classes(classes, labelled, header)
  data <- read()
  if (identical(settings$tz, "")) {
    declared <- c(labelled, if (is.list(classes)) unlist(classes) else names(classes))
    guessed <- which(!names(data) %in% declared & (is.null(classes) || !is.null(names(classes))))
    data[guessed] <- lapply(.subset(data, guessed), parse_local_times)
  }
  data
}

# fread()'s `colClasses`, in any of its forms, with the columns `labelled` read as text.
add_text_classes <- function(classes, labelled, header) {
  if (is.list(classes)) {
    classes <- lapply(
      classes, function(own) setdiff(if (is.numeric(own)) header[own] else own, labelled)
    )
    return(c(classes[lengths(classes) > 0L], list(character = labelled)))
  }
  if (length(classes) && is.null(names(classes))) {
    return(replace(rep_len(classes, length(header)), header %in% labelled, "character"))
  }
  replace(c(character(), classes), labelled, "character")
}

# With `tz = ""`, fread() leaves ISO 8601 times that have no zone as text. R writes midnight as a
# bare date.
parse_local_times <- function(column) {
  pattern <- "^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\\.[0-9]+)?)?$"
  known <- if (is.character(column)) column[!is.na(column)]
  is_time <- function(text) all(grepl(pattern, text, useBytes = TRUE))
  if (!length(known) || !is_time(known[1L]) || !is_time(known)) {
    return(column)
  }
  text <- paste(chartr("T", " ", column), ifelse(nchar(column) == 10L, "00:00:00", ""))
  times <- as.POSIXct(text, format = "%Y-%m-%d %H:%M:%OS")
  if (identical(is.na(times), is.na(column))) times else column
}
