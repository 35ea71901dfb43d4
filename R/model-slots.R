# A slot is one value for each row that comes from a run of the coefficients:
#
#   name       what stands for it in expressions: `k`, or `top[drug]` as one symbol
#   parameter  `k` or `top`
#   kind       "scalar"; "indexed", with its frozen `index` and `levels`; or "linear", with its
#              `link`, and `terms` until they have made its `design`
#   offset     how many coefficients come before its run, and `size` how many are in it
#   held       whether `fixed` covers the whole run
#   cancels    see mark_cancellation()

# The most coefficients whose matrices are dense, and the most that go by the levels of one index.
max_coefficients <- 10000L
max_indexed_coefficients <- 1e7

# Stops if a model has too many coefficients for a `method` that does not work level by level.
check_dense_model <- function(model, method) {
  if (length(model$names) > max_coefficients) {
    abort("too_many_columns", paste0(
      "The model has ", format_count(length(model$names)), " coefficients, and ", method,
      " may have ", format_count(max_coefficients), "."
    ))
  }
}

check_coefficient_count <- function(slots, count) {
  if (count <= max_coefficients) {
    return(invisible())
  }
  indexed <- Filter(function(slot) slot$kind == "indexed", slots)
  indexed <- indexed[!duplicated(lapply(indexed, `[[`, "offset"))]
  labels <- vapply(indexed, function(slot) slot$index$label, "")
  local_count <- max(0, rowsum(vapply(indexed, `[[`, 0L, "size"), labels))
  if (count - local_count > max_coefficients || count > max_indexed_coefficients) {
    abort(
      "too_many_columns",
      paste0(
        "The model has ", format_count(count), " coefficients. It may have ",
        format_count(max_coefficients), " besides those of one index, and ",
        format_count(max_indexed_coefficients), " in all."
      ),
      "If groups share no parameter, fit them with `by`."
    )
  }
}

# The uses of `name[index]`, by their text. If `parameters` are given, `name` is one of them.
find_indexed <- function(expressions, parameters = NULL) {
  if (!match("[", all.names(expressions), 0L)) {
    return(NULL)
  }
  uses <- list()
  visit <- function(expression) {
    if (is_index_call(expression)) {
      is_requested <- is.null(parameters) || any(parameters == as.character(expression[[2L]]))
      if (is_requested) uses[[index_text(expression)]] <<- expression
    }
    for (i in seq_along(expression)) {
      if (is.call(expression[[i]]) && !identical(expression[[i]][[1L]], quote(`function`))) {
        visit(expression[[i]])
      }
    }
  }
  visit(expressions)
  uses
}

is_index_call <- function(expression) {
  is.call(expression) && identical(expression[[1L]], quote(`[`)) && length(expression) == 3L &&
    is.symbol(expression[[2L]]) &&
    !identical(expression[[3L]], quote(expr = )) # nolint: spaces_inside_linter.
}

# deparse1(), which is slow to read its options, and needs them only for constants.
index_text <- function(use) if (is.symbol(use[[3L]])) expression_label(use) else deparse1(use)

# Turns each `top[drug]` whose text is among `names` into a symbol.
name_indexed <- function(expression, names) {
  if (!is.call(expression) || !match("[", all.names(expression), 0L)) {
    return(expression)
  }
  text <- if (is_index_call(expression)) index_text(expression)
  if (any(text == names)) {
    return(as.name(text))
  }
  for (i in seq_along(expression)) {
    if (is.call(expression[[i]])) expression[[i]] <- name_indexed(expression[[i]], names)
  }
  expression
}

index_owners <- function(uses) vapply(uses, function(use) as.character(use[[2L]]), "")

# `parts` and `where` have their `uses` named already.
check_index_uses <- function(uses, parts, where, modelled) {
  for (part in parts) where <- c(where, part$expressions)
  owners <- index_owners(uses)
  mixed <- owners[owners %in% c(expression_variables(as.vector(where, "expression")), modelled)]
  if (length(mixed)) {
    abort(
      "bad_index", paste(backticked(unique(mixed)), "is used both with an index and without one.")
    )
  }
}

# Each link's inverse, as code and for R.
link_inverses <- list(
  log = quote(exp(eta)), log10 = quote(10^eta), log2 = quote(2^eta), sqrt = quote(eta^2),
  logit = quote(plogis(eta)), qlogis = quote(plogis(eta)),
  probit = quote(pnorm(eta)), qnorm = quote(pnorm(eta))
)

inverse_link <- function(link, eta) eval(link_inverses[[link]], list(eta = eta))

apply_link <- function(link, value) {
  get(switch(link, logit = "qlogis", probit = "qnorm", link), mode = "function")(value)
}

# A list by parameter, each with one-sided `terms` and a `link` or NULL, after those already `read`.
read_submodels <- function(submodels, data, read = NULL) {
  if (!length(submodels)) {
    return(read)
  }
  example <- "log(scale) ~ load + batch"
  read_left <- function(left, formula) {
    if (call_name(left) == "+" && length(left) == 3L) {
      return(c(read_left(left[[2L]], formula), read_left(left[[3L]], formula)))
    }
    link <- if (length(left) == 2L && !is.null(link_inverses[[call_name(left)]])) call_name(left)
    name <- if (is.null(link)) left else left[[2L]]
    if (!is.symbol(name) || length(formula) != 3L) {
      abort(
        "bad_submodel",
        paste0(
          "`", deparse1(formula), "` in `submodels` needs a parameter on its left, as in `",
          example, "`."
        ),
        paste0("The links are ", backticked(names(link_inverses)), ".")
      )
    }
    submodel <- list(terms = design_terms(right_side(formula), data), link = link)
    `names<-`(list(submodel), as.character(name))
  }
  for (formula in as_formula_list(submodels, "submodels", example)) {
    read <- c(read, read_left(formula[[2L]], formula))
  }
  if (length(read) > 1L && anyDuplicated(names(read))) {
    twice <- names(read)[duplicated(names(read))]
    abort("bad_submodel", paste0("`submodels` has two models for ", backticked(twice), "."))
  }
  read
}

right_side <- function(formula) {
  side <- call("~", formula[[3L]])
  attributes(side) <- list(class = "formula", .Environment = attr(formula, ".Environment"))
  side
}

# The slots of `parameters`, before the data have given them sizes.
name_slots <- function(parameters, uses, submodels) {
  owners <- if (length(uses)) index_owners(uses)
  slots <- list()
  for (name in parameters) {
    slot <- list(name = name, parameter = name, kind = "scalar")
    if (!is.null(submodels[[name]])) {
      slot$kind <- "linear"
      slot <- c(slot, submodels[[name]])
    }
    own <- uses[owners == name]
    slots <- c(slots, if (length(own)) index_slots(slot, own) else list(slot))
  }
  slots
}

index_slots <- function(slot, uses) {
  by_column <- vapply(uses, function(use) is.language(use[[3L]]), NA)
  if (any(by_column) && !all(by_column)) {
    abort(
      "bad_index", paste(backticked(slot$name), "is indexed both by a column and by a constant.")
    )
  }
  if (!any(by_column)) uses <- uses[order(unlist(lapply(uses, `[[`, 3L)), method = "radix")]
  lapply(names(uses), function(text) {
    slot$name <- text
    if (all(by_column)) slot[c("kind", "source")] <- list("indexed", uses[[text]][[3L]])
    slot
  })
}

slot_code <- function(slot, number, state) {
  code <- code_symbol("p", number)
  if (slot$kind != "linear") {
    return(code)
  }
  for (k in attr(slot$terms, "offset")) {
    code <- call("+", code, add_term(attr(slot$terms, "variables")[[1L + k]][[2L]], state))
  }
  if (!is.null(slot$link)) {
    code <- translate(link_inverses[[slot$link]], list(code = list(eta = code)), state)
  }
  share(code, state)
}

# What a slot needs of the data: `values` for select_rows(), and the frozen `index` or the design's
# `variables`.
slot_variables <- function(slot, model, scope) {
  if (slot$kind == "linear") {
    variables <- design_variables(slot$terms, scope)
    return(list(values = variables$values, variables = variables))
  }
  source <- resolve_data(slot$source, model$context, NULL)
  unknown <- expression_variables(source)
  unknown <- unknown[unknown %in% model$parameters & !unknown %in% names(scope$data)]
  if (length(unknown)) abort_missing_column(unknown, names(scope$data))
  index <- make_prediction_term(source, scope)
  if (length(index$value) != scope$n) abort_length(index$label, index$value, scope$n)
  index$value <- index_levels(index, scope)
  list(values = `names<-`(list(index$value), index$label), index = index)
}

# Dates and 64-bit integers keep their own spelling as levels.
index_levels <- function(index, scope, value = index$value) {
  column <- if (is.symbol(index$expression)) scope$data[[index$label]]
  if (inherits(column, c("Date", "integer64"))) value <- column
  if (is.factor(value)) value else quick_factor(value)
}

# Gives the slots their levels, designs and places, and the model its coefficients' names.
# `codes_in_full`, if given, is a function of a linear slot and its term labels, which says in which
# terms a factor has a column for every level.
lay_out_slots <- function(model, variables, rows, contrasts, codes_in_full = NULL) {
  slots <- model$slots
  names <- owner <- character()
  for (k in seq_along(slots)) {
    slot <- slots[[k]]
    own <- slot$name
    slot$offset <- length(names)
    if (slot$kind == "linear") {
      inputs <- variables[[k]]$variables
      if (!is.null(codes_in_full)) {
        is_full <- codes_in_full(slot, attr(slot$terms, "term.labels"))
        inputs$pattern[, is_full] <- 2L * (inputs$pattern[, is_full] > 0L)
      }
      slot$design <- new_design(inputs, slot_rows(model, k, rows), contrasts)
      slot$design$offsets <- list()
      slot$terms <- NULL
      own <- paste0(submodel_prefix(slot), slot$design$names, recycle0 = TRUE)
    } else if (slot$kind == "indexed") {
      slot$index <- forget_value(variables[[k]]$index)
      siblings <- which(vapply(slots, `[[`, "", "parameter") == slot$parameter)
      for (j in siblings) {
        levels <- levels_present(variables[[j]]$index$value, slot_rows(model, j, rows))
        slot$levels <- c(slot$levels, levels[!levels %in% slot$levels])
      }
      check_similar_labels(slot$index$label, slot$levels)
      own <- paste0(slot$parameter, "[", slot$levels, "]")
      if (k != siblings[1L]) slot$offset <- slots[[siblings[1L]]]$offset
    }
    slot$size <- length(own)
    if (slot$offset == length(names)) {
      names <- c(names, own)
      owner <- c(owner, rep.int(slot$parameter, slot$size))
    }
    slots[[k]] <- slot
  }
  check_coefficient_count(slots, length(names))
  model$slots <- slots
  model$names <- names
  model$owner <- owner
  model
}

# `log_scale.` for `log(scale)`. A parameter whose name starts with a dot is the model's own linear
# predictor, and its coefficients are named as lm() names them.
submodel_prefix <- function(slot) {
  if (startsWith(slot$name, ".")) {
    ""
  } else {
    paste0(paste(c(slot$link, slot$name), collapse = "_"), ".")
  }
}

# The rows of those parts that use a slot: numbers, or NULL for all.
slot_rows <- function(model, number, rows) {
  if (length(rows) > 1L) {
    uses <- vapply(
      model$parts, function(part) number %in% code_needs(model, part$expressions)$slots, NA
    )
    if (any(uses)) rows <- rows[uses]
  }
  if (length(rows) == 1L) {
    return(rows[[1L]][["index"]])
  }
  indices <- lapply(rows, `[[`, "index")
  if (!any(vapply(indices, is.null, NA))) unique(unlist(indices))
}

# Joins a slot to rows. `values` are those of its index, or of its design's inputs.
bind_slot <- function(slot, scope, index, values) {
  if (slot$kind == "linear") {
    if (!is.null(slot$cancels)) abort_cancellation(slot$cancels$term, slot$cancels$input)
    slot$bound <- bind_design(slot$design, scope, index, values)
    return(slot)
  }
  value <- values[[1L]]
  recode <- match_levels(list(label = slot$index$label, levels = slot$levels), value, index)
  slot$codes <- if (is.null(recode)) value else recode[value]
  slot
}

slot_values_on <- function(slot, scope) {
  if (slot$kind == "linear") {
    return(design_values(slot$design, scope))
  }
  values <- term_columns(list(slot$index), scope)
  values[[1L]] <- index_levels(slot$index, scope, values[[1L]])
  values
}
