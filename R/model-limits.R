# Requests that are refused before any work, since they would take hours or all the memory.

max_linear_terms <- 20000
max_interaction_order <- 100
max_polynomial_degree <- 100
max_result_cells <- 5e8

# Stops if terms.formula() would expand `formula` to too many terms. `.` has `column_count` terms.
check_term_count <- function(formula, column_count = 1L) {
  # No model has more terms than its variables have subsets, however often they are repeated.
  variables <- list()
  count <- function(part) {
    total <- 0
    while (call_name(part) %in% c("+", "-") && length(part) == 3L) {
      total <- total + count(part[[3L]])
      part <- part[[2L]]
    }
    name <- call_name(part)
    if (name %in% c("(", "+", "-")) {
      return(total + count(part[[2L]]))
    }
    if (!name %in% c(":", "*", "/", "^", "%in%") || length(part) != 3L) {
      if (!is.numeric(part)) variables[[length(variables) + 1L]] <<- part
      return(total + if (identical(part, quote(.))) column_count else !is.numeric(part))
    }
    left <- count(part[[2L]])
    if (name == "^") {
      order <- if (is_number(part[[3L]])) part[[3L]] else 1
      if (order > max_interaction_order) abort_too_many_terms(order = order)
      return(total + sum(choose(left, seq_len(max(1, order)))))
    }
    right <- count(part[[3L]])
    total + switch(name, ":" = left * right, "*" = left + right + left * right, left + right)
  }
  terms <- count(formula[[length(formula)]])
  if (!isTRUE(terms <= max_linear_terms)) {
    has_dot <- any(vapply(variables, identical, NA, quote(.)))
    subsets <- 2^(length(unique(variables)) + has_dot * (column_count - 1)) - 1
    if (subsets > max_linear_terms || !isTRUE(terms < 1e7)) abort_too_many_terms(terms)
  }
}

abort_too_many_terms <- function(terms = NULL, order = NULL) {
  abort("too_large", if (is.null(order)) {
    paste0(
      "The formula expands to as many as ", format(terms, digits = 3L, big.mark = ","),
      " terms, and may have ", format_count(max_linear_terms), "."
    )
  } else {
    paste0(
      "The formula asks for interactions of order ", format(order), ", and the limit is ",
      max_interaction_order, ". For a power, write `I(x^2)`."
    )
  })
}

# Stops at a call of a basis function that asks for too high a degree or too many columns.
check_basis_size <- function(expression, scope, label) {
  if (!is.call(expression)) {
    return(invisible())
  }
  name <- function_label(expression)
  if (!name %in% c("poly", "polym", "ns", "bs", "cut")) {
    return(invisible())
  }
  arguments <- as.list(expression)[-1L]
  is_data <- vapply(arguments, function(part) length(used_columns(part, scope)) > 0L, NA)
  tags <- names(arguments) %||% character(length(arguments))
  sizes <- vapply(seq_along(arguments), function(i) {
    is_size <- !is_data[i] && tags[i] %in% c("", "degree", "df", "breaks")
    value <- if (is_size) catch_error(eval(arguments[[i]], scope$env))
    if (is_number(value)) as.double(value) else 1
  }, 0)
  is_polynomial <- startsWith(name, "poly")
  degree <- max(1, sizes[is_polynomial | tags == "degree"])
  if (degree > max_polynomial_degree) {
    abort("too_large", paste0(
      backticked(label), " has degree ", format(degree), ", and the limit is ",
      max_polynomial_degree, "."
    ))
  }
  count <- sum(vapply(arguments[is_data], function(part) {
    if (is.symbol(part)) NCOL(scope$data[[as.character(part)]]) else 1L
  }, 0L))
  width <- if (is_polynomial) choose(degree + count, count) - 1 else max(1, sizes)
  if (width > max_design_columns) abort_too_wide(width, label)
  # polym() lists all combinations of degrees before it selects some.
  if (is_polynomial && (degree + 1)^count > 1e7) abort_too_wide((degree + 1)^count, label)
  check_result_size(width, scope$n, backticked(label))
}

# Stops if `count` vectors of `size` numbers are too many to hold. `request` names the cause.
check_result_size <- function(count, size, request) {
  cells <- as.double(count) * size
  if (cells > max_result_cells) {
    abort("too_large", paste0(
      request, " needs ", format(8 * cells / 1e9, digits = 3L, big.mark = ","), " GB for ",
      format_count(count), " sets of ", format_count(size), " numbers, and the limit is ",
      8 * max_result_cells / 1e9, " GB."
    ))
  }
}
