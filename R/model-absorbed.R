# The factors after `|` in a linear formula. Each is a list: its `label`; the frozen `terms` that it
# crosses, as in `firm:year`; and for each of those the `keys`, its value at each level.

has_absorbed_factors <- function(formula) {
  is.call(formula) && length(formula) == 3L && call_name(formula[[3L]]) == "|"
}

# The `formula` before `|`, with any `.` written out; the `factors`, each a list of expressions; and
# `model_formula`, in which those only drop the rows where they are missing.
split_absorbed_formula <- function(formula, columns) {
  formula <- remove_source(formula)
  right <- formula[[3L]][[3L]]
  if (call_name(formula[[3L]][[2L]]) == "|") {
    abort("bad_formula", "The formula may have one `|`. Join its factors with `+`.")
  }
  factors <- unique(lapply(split_operands(right, "+"), split_operands, ":"))
  for (variable in unlist(factors)) {
    is_operator <- call_name(variable) %in% c("+", "-", "*", "/", "^", "|", "[")
    if (!is.language(variable) || identical(variable, quote(.)) || is_operator) {
      abort(
        "bad_formula",
        paste0("Cannot take ", backticked(expression_label(variable)), " for a factor."),
        "After `|`, join factors with `+`, and cross them with `:`, as in `| worker + firm:year`."
      )
    }
  }
  formula[[3L]] <- formula[[3L]][[2L]]
  if ("." %in% all.names(formula)) {
    others <- columns[!names(columns) %in% all.vars(right)]
    formula[[3L]] <- terms_formula(design_terms(formula, others))[[3L]]
  }
  model_formula <- formula
  unused <- Reduce(function(a, b) call("-", a, b), unique(unlist(factors)), 1)
  model_formula[[3L]] <- call("+", call("+", unused, call("(", formula[[3L]])), 1)
  formula[[3L]] <- call("|", formula[[3L]], right)
  list(formula = formula, model_formula = model_formula, factors = factors)
}

split_operands <- function(expression, operator) {
  if (
    call_name(expression) == "(" || (call_name(expression) == operator && length(expression) == 3L)
  ) {
    unlist(lapply(as.list(expression)[-1L], split_operands, operator))
  } else {
    list(expression)
  }
}

# The `factors` on the rows in `index`, with their `codes` and `level_counts`.
code_absorbed_factors <- function(expressions, scope, index) {
  coded <- lapply(expressions, function(crossed) {
    terms <- lapply(
      crossed, function(expression) forget_value(make_prediction_term(expression, scope))
    )
    each <- lapply(terms, function(term) number_keys(take_rows(get_keys(term, scope), index)))
    for (k in seq_along(terms)) {
      if (is.character(each[[k]]$keys)) check_similar_labels(terms[[k]]$label, each[[k]]$keys)
    }
    codes <- each[[1L]]$codes
    keys <- list(each[[1L]]$keys)
    for (own in each[-1L]) {
      pairs <- number_keys((codes - 1) * length(own$keys) + own$codes - 1)
      keys <- c(
        lapply(keys, `[`, pairs$keys %/% length(own$keys) + 1),
        list(own$keys[pairs$keys %% length(own$keys) + 1])
      )
      codes <- pairs$codes
    }
    label <- paste(vapply(terms, `[[`, "", "label"), collapse = ":")
    list(factor = list(label = label, terms = terms, keys = keys), codes = codes)
  })
  factors <- lapply(coded, `[[`, "factor")
  list(
    factors = factors, codes = lapply(coded, `[[`, "codes"),
    level_counts = vapply(factors, function(factor) length(factor$keys[[1L]]), 0L)
  )
}

# A factor or a plain vector, in which 64-bit identifiers stay distinct.
get_keys <- function(term, scope) {
  column <- if (is.symbol(term$expression)) scope$data[[term$label]]
  value <- if (inherits(column, "integer64")) as_identifiers(column) else term_value(term, scope)
  if (!is.atomic(value) || NCOL(value) != 1L || is.complex(value)) {
    abort("wrong_type", paste(backticked(term$label), "must be one column to serve as a factor."))
  }
  if (is.factor(value)) value else as.vector(value)
}

# The sorted distinct `keys` of a vector without NA, and the `codes` that index them.
number_keys <- function(values) {
  labels <- attr(values, "levels")
  values <- as.vector(unclass(values))
  ends <- if (is.numeric(values)) range(values)
  is_dense <- length(ends) && max(abs(ends)) < 1e9 && diff(ends) < 4 * length(values) &&
    (is.integer(values) || all(values == round(values)))
  if (is_dense) {
    shift <- as.integer(ends[1L]) - 1L
    codes <- as.integer(if (shift == 0L) values else values - shift)
    is_present <- tabulate(codes, diff(ends) + 1) > 0L
    if (!all(is_present)) codes <- cumsum(is_present)[codes]
    keys <- which(is_present) + shift
  } else {
    keys <- sort(unique(values), method = "radix")
    codes <- match(values, keys)
  }
  list(keys = if (is.null(labels)) keys else labels[keys], codes = codes)
}

# The code of each row of a scope of new data, or NA where a variable is missing.
match_absorbed_levels <- function(factor, scope) {
  values <- lapply(factor$terms, get_keys, scope)
  is_complete <- do.call(complete.cases, values)
  count <- length(factor$keys[[1L]])
  positions <- Map(function(keys, own) {
    if (!is.numeric(keys) || !is.numeric(own)) {
      keys <- format_keys(keys)
      own <- format_keys(own)
    }
    match(c(keys, own), keys)
  }, factor$keys, values)
  codes <- group_codes(positions)[-seq_len(count)]
  is_new <- is_complete & codes > count
  if (any(is_new)) {
    abort_new_level(
      factor$label, unique(join_keys(lapply(values, `[`, is_new))), join_keys(factor$keys)
    )
  }
  replace(codes, !is_complete, NA)
}

format_keys <- function(keys) {
  is_whole <- is.double(keys) && all(keys == round(keys), na.rm = TRUE)
  if (is_whole) sprintf("%.0f", keys) else as.character(keys)
}

join_keys <- function(keys) do.call(paste, c(lapply(keys, format_keys), sep = ":"))

# The label of each level. Dates and times are written as such.
label_levels <- function(factor, scope) {
  join_keys(Map(function(keys, term) {
    column <- scope$data[[term$label]]
    if (inherits(column, c("Date", "POSIXt"))) format_like(keys, column) else keys
  }, factor$keys, factor$terms))
}

# update.formula() on each side of `|`. Without a `|`, `new` keeps the factors if it has a dot.
update_absorbed_formula <- function(old, new) {
  factors <- old[[3L]][[3L]]
  old[[3L]] <- old[[3L]][[2L]]
  right <- new[[length(new)]]
  if (call_name(right) == "|") {
    new[[length(new)]] <- right[[2L]]
    factors <- update.formula(eval(call("~", factors)), eval(call("~", right[[3L]])))[[2L]]
  } else if (!"." %in% all.names(right)) {
    factors <- 1
  }
  formula <- update.formula(old, new)
  if (!identical(factors, 1)) formula[[3L]] <- call("|", formula[[3L]], factors)
  formula
}
