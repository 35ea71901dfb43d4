# A design is the recipe for a model matrix, and holds no rows:
#
#   terms    the terms object
#   names    of the columns, as model.matrix() gives them, and `assign` the term of each
#   inputs   frozen terms; a factor's has its `levels`
#   offsets  frozen terms
#   layout   what src/convert_design.cpp reads

max_design_columns <- 10000L

# `variables` comes from design_variables(). Levels absent from the rows in `index` are dropped.
# `contrasts` is a named list, as for lm(). `levels`, by label, overrides the levels found.
new_design <- function(variables, index = NULL, contrasts = NULL, levels = NULL) {
  inputs <- variables$inputs
  count <- length(inputs)
  layout <- list(
    intercept = attr(variables$terms, "intercept") == 1L, pattern = variables$pattern,
    inputs = variables$input_of, powers = variables$powers, widths = integer(count),
    levels = integer(count), contrasts = vector("list", count)
  )
  suffixes <- vector("list", count)
  for (i in seq_len(count)) {
    input <- inputs[[i]]
    value <- input$value
    shape <- attr(value, "dim")
    if (inherits(value, "factor") || (is.logical(value) && is.null(shape))) {
      input$levels <- levels[[input$label]] %||% levels_in_use(input, index)
      contrast <- find_contrast(input, contrasts[[input$label]])
      layout$levels[i] <- length(input$levels)
      layout$contrasts[i] <- list(contrast)
      suffixes[[i]] <- if (is.null(contrast)) input$levels[-1L] else column_suffixes(contrast)
    } else {
      width <- layout$widths[i] <- if (length(shape) > 1L) shape[2L] else 1L
      if (width == 0L) abort("bad_term", paste(backticked(input$label), "has no columns."))
      suffixes[[i]] <- if (width > 1L) column_suffixes(value) else ""
    }
    inputs[[i]] <- input
  }
  inputs <- lapply(inputs, forget_value)
  if (length(contrasts)) check_contrast_names(contrasts, inputs)
  if (!layout$intercept) layout$pattern <- code_first_factor_in_full(layout)
  offsets <- lapply(variables$offsets, forget_value)
  design <- list(terms = variables$terms, inputs = inputs, offsets = offsets, layout = layout)
  if (length(variables$idle)) design$idle <- variables$idle
  c(design, name_columns(layout, inputs, suffixes))
}

column_suffixes <- function(matrix) colnames(matrix) %||% as.character(seq_len(ncol(matrix)))

levels_present <- function(factor, index) {
  levels <- attr(factor, "levels")
  levels[cpp_levels_present(factor, length(levels), index)]
}

levels_in_use <- function(input, index) {
  value <- input$value
  if (is.logical(value)) {
    return(c("FALSE", "TRUE"))
  }
  levels <- levels_present(value, index)
  if (is.symbol(input$expression)) {
    rows <- if (is.null(index)) length(value) else length(index)
    check_text_levels(
      input$label, if (is.null(input$text)) value else as.character(value), levels, rows
    )
  }
  check_similar_labels(input$label, levels)
  if (length(levels) < 2L) {
    abort(
      "one_level",
      paste0(
        backticked(input$label), " has the same level, ", encodeString(levels, quote = "\""),
        ", in every row used."
      ),
      "Its effect cannot be estimated: leave it out of the formula."
    )
  }
  if (length(levels) > max_design_columns) abort_too_wide(length(levels), input$label)
  levels
}

abort_too_wide <- function(width, label) {
  abort("too_many_columns", paste0(
    backticked(label), " makes ", format(width, big.mark = ",", scientific = FALSE),
    " columns, and a model may have ", format(max_design_columns, big.mark = ","), " in all. ",
    "A factor with more levels can go after `|`, as in `y ~ x | worker`."
  ))
}

# A contrast matrix, or NULL for treatment contrasts against the first level.
find_contrast <- function(input, chosen) {
  levels <- input$levels
  own <- attr(input$value, "contrasts")
  if (is.null(chosen) && is.matrix(own) && nrow(own) != length(levels)) {
    warn("contrasts_dropped", paste0(
      "The contrasts of ", backticked(input$label), " are dropped, as some levels are not used."
    ))
    own <- NULL
  }
  contrast <- chosen %||% own %||% getOption("contrasts")[[1L + inherits(input$value, "ordered")]]
  if (identical(contrast, "contr.treatment")) {
    return(NULL)
  }
  if (is.null(chosen) && is.matrix(own)) {
    return(own)
  }
  probe <- factor(levels, levels, exclude = NULL)
  withCallingHandlers(
    {
      contrasts(probe, if (is.matrix(contrast)) ncol(contrast)) <- contrast
      contrasts(probe)
    },
    error = function(e) {
      abort(
        "bad_contrasts",
        paste0("Cannot code ", backticked(input$label), "."),
        conditionMessage(e)
      )
    }
  )
}

check_contrast_names <- function(contrasts, inputs) {
  if (!is.list(contrasts) || is.null(names(contrasts))) {
    abort_argument("contrasts", "a named list", contrasts)
  }
  factors <- names(design_levels(list(inputs = inputs)))
  unknown <- setdiff(names(contrasts), factors)
  if (length(unknown)) {
    abort(
      "bad_contrasts",
      paste0("`contrasts` names ", backticked(unknown), ", which is not a factor in the model."),
      suggest_name(unknown[1L], factors)
    )
  }
}

# The levels of each factor, by label.
design_levels <- function(design) {
  levels <- lapply(design$inputs, `[[`, "levels")
  names(levels) <- vapply(design$inputs, `[[`, "", "label")
  levels[lengths(levels) > 0L]
}

# Without an intercept, the first factor met gets a column for every level.
code_first_factor_in_full <- function(layout) {
  pattern <- layout$pattern
  found <- which(pattern > 0L & layout$levels[layout$inputs] > 0L)
  pattern[utils::head(found, 1L)] <- 2L
  pattern
}

name_columns <- function(layout, inputs, suffixes) {
  pattern <- layout$pattern
  labels <- attr(pattern, "dimnames")[[1L]]
  shape <- dim(pattern)
  names <- vector("list", shape[2L])
  width <- 0
  for (cell in seq_along(pattern)[pattern > 0L]) {
    variable <- (cell - 1L) %% shape[1L] + 1L
    term <- (cell - 1L) %/% shape[1L] + 1L
    input <- layout$inputs[variable]
    suffix <- suffixes[[input]]
    if (pattern[cell] == 2L && layout$levels[input] > 0L) suffix <- inputs[[input]]$levels
    if (length(layout$powers[[variable]]) > 1L) suffix <- layout$powers[[variable]]
    own <- if (identical(suffix, "")) labels[variable] else paste0(labels[variable], suffix)
    before <- names[[term]]
    size <- as.double(length(own)) * max(1L, length(before))
    width <- width + size - length(before)
    if (width > max_design_columns) abort_too_wide(size, colnames(pattern)[term])
    if (length(before)) own <- paste(before, rep(own, each = length(before)), sep = ":")
    names[[term]] <- own
  }
  list(
    names = c(character(), if (layout$intercept) "(Intercept)", c(names, recursive = TRUE)),
    assign = c(if (layout$intercept) 0L, rep.int(seq_along(names), lengths(names)))
  )
}

# The columns of the data that a design needs.
design_columns <- function(design) cpp_term_variables(c(design$inputs, design$offsets))

# The values of a design's inputs and then its offsets, by label, on the rows of any scope.
design_values <- function(design, scope) term_columns(c(design$inputs, design$offsets), scope)

term_columns <- function(terms, scope) {
  values <- cpp_term_columns(terms, scope, FALSE)
  for (i in seq_along(terms)[!lengths(values)]) values[i] <- list(term_value(terms[[i]], scope))
  values
}

# The same, as design_variables() has already computed them.
variable_values <- function(variables) {
  count <- length(variables$inputs) + length(variables$offsets)
  variables$values[seq_len(count) + !is.null(variables$response)]
}

# Joins a design to rows, for design_from_r() in C++. The rows in `index` must have no missing
# values, and are checked for new levels. `offset` is the sum of the offsets, or NULL. Setting
# `basis` (see src/linear/basis.h) makes the core load other columns than the user's own.
bind_design <- function(design, scope, index = NULL, values = design_values(design, scope)) {
  count <- length(design$inputs)
  bound <- list(layout = design$layout, n = scope$n, width = length(design$names))
  for (i in seq_along(design$offsets)) {
    offset <- as_numbers(values[[count + i]], design$offsets[[i]]$label, scope$n)
    bound$offset <- if (i == 1L) offset else bound$offset + offset
  }
  recode <- vector("list", count)
  for (i in cpp_doubtful_inputs(design, values, scope$n)) {
    input <- design$inputs[[i]]
    value <- values[[i]]
    if (NROW(value) != scope$n) abort_length(input$label, value, scope$n)
    if (is.null(input$levels)) {
      if (!is.double(value)) check_numbers(value, input$label)
      check_width(input$label, value, design$layout$widths[i])
    } else {
      check_width(input$label, value, 1L)
      if (!is.factor(value) && !is.logical(value)) {
        values[[i]] <- value <- factor_like(value, input$levels)
      }
      recode[i] <- list(match_levels(input, value, index))
    }
  }
  c(bound, list(values = values[seq_len(count)], recode = recode))
}

# A factor of `value`, with these `levels` if it is text that holds no others.
factor_like <- function(value, levels) {
  codes <- if (is.character(value)) match(value, levels) else NA
  if (anyNA(codes)) {
    return(quick_factor(value))
  }
  attributes(codes) <- list(levels = levels, class = "factor")
  codes
}

check_width <- function(label, value, width) {
  if (NCOL(value) != width) {
    abort("wrong_type", paste0(
      backticked(label), " had ", width, " columns in the fit, but now has ", NCOL(value), "."
    ))
  }
}

# The design's number for each level of `value`, or NULL where they agree.
match_levels <- function(input, value, index) {
  levels <- if (is.logical(value)) c("FALSE", "TRUE") else attr(value, "levels")
  if (identical(levels, input$levels)) {
    return(NULL)
  }
  recode <- match(levels, input$levels)
  if (anyNA(recode)) {
    # R writes the double 100000 as "1e+05", and the integer in full.
    in_full <- function(text) {
      short <- grepl("^-?[0-9.]+e\\+[0-9]+$", text, useBytes = TRUE)
      replace(text, short, sprintf("%.0f", suppressWarnings(as.numeric(text[short]))))
    }
    recode[is.na(recode)] <- match(in_full(levels), in_full(input$levels))[is.na(recode)]
  }
  if (anyNA(recode)) {
    codes <- if (is.logical(value)) value + 1L else value
    new <- levels[is.na(recode) & cpp_levels_present(codes, length(levels), index)]
    if (length(new)) abort_new_level(input$label, new, input$levels)
  }
  recode
}

abort_new_level <- function(label, new, known) {
  quoted <- function(levels) enumerate(encodeString(levels, quote = "\""))
  abort(
    "new_level",
    paste0(
      backticked(label), if (length(new) == 1L) " has the level " else " has the levels ",
      quoted(new), ", which the fit has not seen."
    ),
    paste0("It knows ", quoted(known), ".")
  )
}

# The model matrix of the rows in `index`, without names. `factors` multiply its rows.
design_matrix <- function(bound, index = NULL, factors = NULL) {
  cells <- cpp_design_cells(bound, index, factors, thread_count())
  dim(cells) <- c(if (is.null(index)) bound$n else length(index), bound$width)
  cells
}

# The model matrix times `coefficients`, without the offset.
design_product <- function(bound, coefficients, index = NULL) {
  cpp_design_multiply(bound, index, coefficients, thread_count())
}
