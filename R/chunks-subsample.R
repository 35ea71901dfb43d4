# A subsample is a small table that stands for all the chunks: an even sample of the rows used, and
# one row for each level of each factor. A model is described from it just as from data in memory,
# and so gets the levels, their order and the coefficient names that all the rows would give.

# The subsample of one chunk is a list: its `data`; the `priority` of each row, of which the `size`
# least make the sample; and `level_rows`, the positions of rows that are kept whatever their
# priority, named for what they show. `index` holds the rows to sample from.
subsample_chunk <- function(data, index, level_rows, size) {
  n <- if (is.null(index)) .row_names_info(data, 2L) else length(index)
  count <- min(n, size)
  sample <- as.integer((seq_len(count) - 1) * n / count) + 1L
  rows <- sample <- if (is.null(index)) sample else index[sample]
  # Multiples of the golden ratio spread evenly however few of them are kept.
  turns <- seq_len(count) * 0.6180339887498949
  priority <- (turns - floor(turns)) * count / n
  others <- level_rows[!cpp_are_among(level_rows, sample)]
  if (length(others)) {
    rows <- sort.int(c(sample, unique(others)), method = "quick")
    priority <- replace(rep.int(Inf, length(rows)), findInterval(sample, rows), priority)
  }
  if (length(level_rows)) level_rows[] <- findInterval(level_rows, rows)
  list(data = data_on_rows(data, rows), priority = priority, level_rows = level_rows, size = size)
}

# The first of the rows in `index` to have each distinct value of each of `values`.
find_level_rows <- function(values, index, tag = "") {
  level_rows <- integer()
  for (label in names(values)) {
    value <- values[[label]]
    first <- which(!duplicated(take_rows(if (is.factor(value)) unclass(value) else value, index)))
    if (length(first) > max_design_columns) abort_too_wide(length(first), label)
    if (!is.null(index)) first <- index[first]
    names(first) <- paste("level", tag, label, value[first])
    level_rows <- c(level_rows, first)
  }
  level_rows
}

# The rows in `index` with the least and the greatest value of each numeric column.
find_extreme_rows <- function(data, index) {
  rows <- integer()
  for (column in data) {
    column <- by_value(column)
    if (!is.numeric(column) || !is.null(dim(column))) next
    column <- take_rows(column, index)
    rows <- c(rows, which.min(column), which.max(column))
  }
  rows <- unique(if (is.null(index)) rows else index[rows])
  `names<-`(rows, rep.int("extreme", length(rows)))
}

merge_subsamples <- function(first, second) {
  data <- stack_tables(list(first$data, second$data))
  priority <- c(first$priority, second$priority)
  if (length(priority) > first$size) {
    last <- sort.int(priority, partial = first$size)[first$size]
    ties <- which(priority == last)[-seq_len(first$size - sum(priority < last))]
    priority[c(which(priority > last), ties)] <- Inf
  }
  level_rows <- c(first$level_rows, second$level_rows + length(first$priority))
  extreme <- names(level_rows) == "extreme"
  level_rows <- c(
    level_rows[!extreme & !duplicated(names(level_rows))],
    if (any(extreme)) find_extreme_rows(data, level_rows[extreme])
  )
  rows <- which(replace(is.finite(priority), level_rows, TRUE))
  level_rows[] <- findInterval(level_rows, rows)
  list(
    data = data_on_rows(data, rows), priority = priority[rows], level_rows = level_rows,
    size = first$size
  )
}

# rbind() of data frames with the same columns in the same order.
stack_tables <- function(tables) {
  columns <- .mapply(stack_columns, lapply(unname(tables), unclass), NULL)
  names(columns) <- names(tables[[1L]])
  as_frame(columns, sum(vapply(tables, .row_names_info, 0L, 2L)))
}

# rbind() is slow, so plain columns go round it.
stack_columns <- function(...) {
  kinds <- lapply(list(...), attributes)
  if (!any(lengths(kinds))) {
    return(c(...))
  }
  if (length(kinds[[1L]]) == 2L && is.factor(..1) && length(unique(kinds)) == 1L) {
    return(`attributes<-`(unlist(lapply(list(...), as.integer)), kinds[[1L]]))
  }
  if (any(vapply(list(...), inherits, NA, "integer64"))) {
    values <- unlist(lapply(list(...), by_value))
    is_whole <- all(values == round(values), na.rm = TRUE)
    return(if (is_whole) do.call(c, lapply(list(...), bit64::as.integer64)) else values)
  }
  parts <- lapply(list(...), function(part) as_frame(list(x = part), NROW(part)))
  do.call(rbind.data.frame, c(parts, make.row.names = FALSE, stringsAsFactors = FALSE))$x
}

# The counts of a result of select_rows(), which is all that a fit from chunks keeps of it.
tally_rows <- function(rows) {
  list(
    n = as.double(rows$n), n_missing = as.double(length(rows[["missing"]])),
    n_zero = as.double(length(rows$zero)), missing = integer(), missing_in = rows$missing_in
  )
}

merge_tallies <- function(first, second) {
  for (name in c("n", "n_missing", "n_zero")) first[[name]] <- first[[name]] + second[[name]]
  first$missing_in <- unique(c(first$missing_in, second$missing_in))
  first
}

# Merges what every first pass finds: the tally of `rows` and, where some were used, a `subsample`
# and the `ranges` of the columns.
merge_scans <- function(first, second) {
  first$rows <- merge_tallies(first$rows, second$rows)
  first$subsample <- merge_totals(first$subsample, second$subsample, merge_subsamples)
  first$ranges <- merge_totals(first$ranges, second$ranges, merge_ranges)
  first
}

check_some_rows <- function(scanned) {
  if (is.null(scanned$subsample)) {
    missing <- scanned$rows$missing_in
    abort(
      "no_rows", "There are no rows to fit in any chunk.",
      if (length(missing)) paste0("Some have missing values in ", backticked(missing), ".")
    )
  }
}

# Whether a frozen term would mean something else had it been given other rows.
needs_all_rows <- function(term, scope) {
  if (!term$learnt) {
    return(FALSE)
  }
  if (!term$portable || is.null(term$source)) {
    return(TRUE)
  }
  !acts_by_row(term$source, term$value %||% term_value(term, scope), scope)
}

# Stops unless `terms`, and the formulas among `arguments`, can be computed a chunk at a time.
check_chunk_terms <- function(terms, arguments, scope) {
  for (i in seq_along(arguments)[lengths(arguments) > 0L]) {
    name <- names(arguments)[i]
    argument <- arguments[[i]]
    if (is.list(argument)) check_chunk_terms(NULL, argument, scope)
    if (!is.call(argument)) next
    own <- scope
    own$env <- environment(argument)
    if (uses_fitted(argument)) own$data$.fitted <- seq_len(scope$n) + 0
    term <- make_prediction_term(argument[[length(argument)]], own)
    if (identical(name, "subset") && !is.logical(term$value)) abort_row_numbers(name)
    if (needs_all_rows(term, own)) abort_whole_term(term$label)
  }
  for (term in terms) if (needs_all_rows(term, scope)) abort_whole_term(term$label)
}

abort_whole_term <- function(label) {
  remedies <- c(
    poly = "Write `poly(x, 2, raw = TRUE)`, which is fitted just as accurately.",
    scale = "Give it numbers for `center` and `scale`.",
    ns = "Give it `knots` and `Boundary.knots`.", bs = "Give it `knots` and `Boundary.knots`.",
    cut = "Give it the `breaks` themselves."
  )
  known <- vapply(paste0("\\b", names(remedies), "\\("), grepl, NA, label)
  abort(
    "whole_data_term",
    paste0(
      backticked(label), " depends on all the rows, so it cannot be computed a chunk at a time."
    ),
    c(remedies[known], "Write its constants as numbers, or store it as a column of the chunks.")[1L]
  )
}

abort_row_numbers <- function(name) {
  abort("bad_argument", paste0(
    "With chunks, `", name, "` must be a ", if (name == "subset") "condition on" else "formula of",
    " the columns, not a value for each row."
  ))
}

check_chunk_arguments <- function(arguments) {
  for (name in names(arguments)[lengths(arguments) > 0L]) {
    value <- arguments[[name]]
    if (is.list(value)) for (each in value) check_chunk_arguments(setNames(list(each), name))
    if (is.atomic(value) && (length(value) > 1L || (name == "subset" && is.numeric(value)))) {
      abort_row_numbers(name)
    }
  }
}

# The columns of `data` that the formulas among `arguments` use.
argument_columns <- function(arguments, data) {
  used <- lapply(arguments, function(argument) {
    if (is.call(argument)) expression_variables(argument)
  })
  used <- unlist(used, use.names = FALSE)
  used[used %in% names(data)]
}
