# Reading one unit of a source of chunks, and making sure that it is like the others.

# Calls visit(data, name) on each data frame of the unit. `columns`, if known, are all that is
# needed. Returns FALSE if the unit lies past the end.
read_unit <- function(part, unit, name, columns, visit) {
  if (part$kind == "query") {
    read_query(part, part$queries[[unit]], name, visit)
    return(TRUE)
  }
  data <- reading(name, switch(part$kind,
    files = read_file(part, part$paths[[unit]], columns),
    tables = part$tables[[unit]],
    part$read(unit)
  ))
  if (is.null(data) && is.na(part$count)) {
    return(FALSE)
  }
  if (!is.data.frame(data)) {
    abort_unreadable(name, paste0("It is ", describe_value(data), ", not a data frame."))
  }
  visit(data, name)
  TRUE
}

reading <- function(name, code) {
  withCallingHandlers(code, error = function(e) abort_unreadable(name, conditionMessage(e)))
}

abort_unreadable <- function(name, reason) {
  abort("unreadable_chunk", paste0("Cannot read ", name, ", so there is no result."), reason)
}

# Readers warn, and give what they have, when a file is cut short or a row does not fit.
strictly <- function(code) {
  warned <- NULL
  value <- withCallingHandlers(code, warning = function(w) {
    warned <<- c(warned, conditionMessage(w))
    invokeRestart("muffleWarning")
  })
  if (length(warned)) stop(warned[1L], call. = FALSE)
  value
}

read_query <- function(part, query, name, visit) {
  connection <- part$connection
  if (is.function(connection)) {
    connection <- reading(name, connection())
    on.exit(DBI::dbDisconnect(connection))
  }
  result <- reading(name, DBI::dbSendQuery(connection, query))
  on.exit(DBI::dbClearResult(result), add = TRUE, after = FALSE)
  number <- 0L
  repeat {
    number <- number + 1L
    block <- paste("chunk", number, "of", name)
    visit(reading(block, strictly(DBI::dbFetch(result, part$size))), block)
    if (DBI::dbHasCompleted(result)) break
  }
}

# The columns of a chunk, with declared levels applied. `integer64` becomes numbers, unless they are
# too long to stay distinct as labels.
tidy_chunk <- function(data, columns = NULL, levels = NULL) {
  header <- names(data)
  found <- if (is.null(columns)) seq_along(header) else match(columns, header)
  if (anyNA(found)) abort_missing_column(columns[is.na(found)], header)
  if (sum(header %in% columns) > length(columns)) check_distinct_columns(columns, header)
  data <- normalize_columns(.subset(data, found))
  for (i in seq_along(data)) {
    is_number <- inherits(data[[i]], "integer64") && !names(data)[i] %in% names(levels) &&
      !has_long_integers(data[[i]])
    if (is_number) data[[i]] <- by_value(data[[i]])
  }
  for (name in names(levels)[names(levels) %in% names(data)]) {
    value <- quick_factor(data[[name]])
    known <- as.character(levels[[name]])
    new <- setdiff(levels(droplevels(value)), known)
    if (length(new)) {
      abort(
        "new_level",
        paste0(backticked(name), " has ", backticked(new), ", which `levels` does not list.")
      )
    }
    data[[name]] <- structure(match(levels(value), known)[value], levels = known, class = "factor")
  }
  data
}

# What a column holds, in words. NA where it is all missing, and so could hold anything.
column_kind <- function(column) {
  if (is.logical(column)) {
    return(if (anyNA(column) && all(is.na(column))) NA_character_ else "TRUE or FALSE")
  }
  if (!is.object(column)) {
    return(if (is.character(column)) "text" else "numbers")
  }
  if (is_text(column)) {
    return(if (is.ordered(column)) "ordered levels" else "text")
  }
  if (inherits(column, "difftime")) {
    return(units(column))
  }
  if (inherits(column, "Date")) "dates" else if (inherits(column, "POSIXt")) "times" else "numbers"
}

# Gives each column that is all missing the type that it has in `sample`.
fill_unknown <- function(data, sample) {
  for (name in names(sample)) {
    if (is.na(column_kind(data[[name]]))) {
      data[[name]] <- take_rows(sample[[name]], rep.int(NA_integer_, NROW(data[[name]])))
    }
  }
  data
}

# A matrix with a column for each of the data's: its kind, and the chunk that showed it.
column_kinds <- function(data, name) rbind(vapply(data, column_kind, ""), name, deparse.level = 0L)

merge_kinds <- function(first, second) {
  if (is.null(first) || is.null(second) || identical(first[1L, ], second[1L, ])) {
    return(first %||% second)
  }
  shared <- intersect(colnames(first), colnames(second))
  for (column in shared[which(first[1L, shared] != second[1L, shared])]) {
    abort(
      "chunk_types",
      paste0(
        backticked(column), " holds ", first[1L, column], " in ", first[2L, column], ", but ",
        second[1L, column], " in ", second[2L, column], "."
      ),
      "Read it as one type throughout, as with `chunks(files, colClasses = )`.",
      "If it should hold numbers, look for a decimal comma (`dec`) or a stray word (`na.strings`)."
    )
  }
  unknown <- shared[is.na(first[1L, shared])]
  first[, unknown] <- second[, unknown]
  first
}
