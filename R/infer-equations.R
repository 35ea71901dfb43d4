# Expressions in the coefficients of a fit, written as the fit prints their names.

# A list of equations, each a list: `label`; `expression`, which is zero where the equation holds
# and calls the coefficients .b1, .b2 and so on; their positions `used`; and `env`.
read_equations <- function(formula, fit) {
  if (!inherits(formula, "formula") || length(formula) != 2L) {
    abort_argument("...", "one-sided formulas such as `~ x == 0`", formula)
  }
  read <- function(test) {
    if (call_name(test) %in% c("&", "&&")) {
      return(c(read(test[[2L]]), read(test[[3L]])))
    }
    if (call_name(test) %in% c("<", ">", "<=", ">=", "!=")) {
      abort("bad_hypothesis", "A hypothesis must be an equation, written with `==`.")
    }
    sides <- if (call_name(test) == "==") as.list(test)[-1L] else list(test, 0)
    if (call_name(sides[[1L]]) == "(" && call_name(sides[[1L]][[2L]]) == "==") {
      return(read(sides[[1L]][[2L]]))
    }
    lapply(term_members(sides[[1L]], fit), function(left) {
      expression <- name_coefficients(call("-", left, sides[[2L]]), fit, environment(formula))
      label <- paste(expression_label(left), "=", expression_label(sides[[2L]]))
      used <- as.integer(substring(grep("^\\.b[0-9]+$", all.vars(expression), value = TRUE), 3L))
      if (!length(used)) {
        abort("bad_hypothesis", paste(backticked(label), "involves no coefficient."))
      }
      list(label = label, expression = expression, used = used, env = environment(formula))
    })
  }
  read(formula[[2L]])
}

# The position of the coefficient that `expression` spells, or NA.
find_coefficient <- function(expression, names) {
  if (is.numeric(expression)) {
    return(NA_integer_)
  }
  text <- if (is.character(expression)) expression else expression_label(expression)
  bare <- function(x) gsub("[`\" ]", "", x)
  found <- c(match(text, names), which(bare(names) == bare(text)))
  if (tolower(text) == "intercept") found <- c(found, match("(Intercept)", names))
  found[!is.na(found)][1L]
}

# The coefficients, as symbols, of a term or an indexed parameter. Else the expression itself.
term_members <- function(expression, fit) {
  names <- names(fit$coefficients)
  if (is.na(find_coefficient(expression, names))) {
    term <- find_coefficient(expression, attr(fit$design$terms, "term.labels"))
    members <- if (is.na(term)) {
      startsWith(names, paste0(expression_label(expression), "["))
    } else {
      names %in% fit$design$names[fit$design$assign == term] & !is.na(fit$coefficients)
    }
    if (any(members)) {
      return(lapply(names[members], as.symbol))
    }
  }
  list(expression)
}

# Puts .b1, .b2 and so on in place of the coefficients, and numbers in place of other names.
name_coefficients <- function(expression, fit, env) {
  names <- names(fit$coefficients)
  found <- find_coefficient(expression, names)
  if (!is.na(found)) {
    return(as.symbol(paste0(".b", found)))
  }
  if (is.call(expression) && !call_name(expression) %in% c("[", "[[", "$", ":")) {
    return(as.call(c(
      expression[[1L]], lapply(as.list(expression)[-1L], name_coefficients, fit, env)
    )))
  }
  value <- catch_error(eval(expression, env))
  if (!is_number(value)) {
    abort_unknown_coefficient(
      if (is.character(expression)) expression else expression_label(expression), names
    )
  }
  as.double(value)
}

# The `value` of each equation, and its `gradient` in the coefficients at the positions `used`.
evaluate_equations <- function(equations, coefficients, used) {
  point <- setNames(as.list(coefficients[used]), paste0(".b", used))
  value <- numeric(length(equations))
  gradient <- matrix(0, length(equations), length(used))
  for (i in seq_along(equations)) {
    equation <- equations[[i]]
    at <- function(expression, values = point) {
      suppressWarnings(eval(expression, values, equation$env))
    }
    result <- catch_error(at(equation$expression))
    if (!is.numeric(result) || length(result) != 1L) {
      abort("bad_hypothesis", paste(backticked(equation$label), "does not give one number."))
    }
    value[i] <- result
    for (j in match(equation$used, used)) {
      slope <- catch_error(D(equation$expression, names(point)[j]))
      gradient[i, j] <- if (is.null(slope)) {
        step <- 6e-6 * if (isTRUE(point[[j]] != 0)) abs(point[[j]]) else 1
        moved <- function(by) at(equation$expression, replace(point, j, point[[j]] + by))
        (moved(step) - moved(-step)) / (2 * step)
      } else {
        at(slope)
      }
    }
  }
  list(value = value, gradient = gradient)
}
