# From a formula that means what it means to lm() to the values of its variables.

# `data` comes from as_columns(), and is needed for a `.` alone.
design_terms <- function(formula, data) {
  formula <- remove_source(as_model_formula(formula))
  if (inherits(formula, "terms")) {
    return(formula)
  }
  used <- all.names(formula)
  if (any(match(c("^", "*", ":", "."), used, 0L))) check_term_count(formula, length(data))
  if (any(used == "|") && any(vapply(formula_variables(formula), call_name, "") == "|")) {
    abort(
      "bad_formula", "A term with `|` is not supported: there are no random effects.",
      "For fixed effects, `fit_ls()` and `fit_ml()` take `y ~ x | group`.",
      "To fit each group by itself, use `by`. For \"or\", write `I(a | b)`.",
      "For a hierarchical model, give `fit_bayes()` a prior such as `a[group] ~ dnorm(mu, tau)`."
    )
  }
  if (any(used == "^")) note_idle_powers(formula[[length(formula)]])
  header <- if (any(used == ".")) {
    if (!length(data)) abort("bad_formula", "A formula with `.` needs `data`.")
    list2DF(lapply(data[!names(data) %in% c("", offset_column)], function(column) logical()))
  }
  withCallingHandlers(terms.formula(formula, data = header), error = function(e) {
    abort("bad_formula", "The formula is not that of a linear model.", conditionMessage(e))
  })
}

# Among terms, `x^2` crosses x with itself, which is x.
note_idle_powers <- function(side) {
  while (call_name(side) == "+" && length(side) == 3L) {
    note_idle_powers(side[[3L]])
    side <- side[[2L]]
  }
  if (call_name(side) == "^" && is.symbol(side[[2L]]) && !identical(side[[2L]], quote(.))) {
    inform("idle_power", paste0(
      "In a linear formula, `", deparse1(side), "` means ", backticked(as.character(side[[2L]])),
      ". For a power, write `I(", deparse1(side), ")`."
    ))
  }
}

as_model_formula <- function(formula) {
  if (!inherits(formula, "formula")) abort_argument("formula", "a formula such as `y ~ x`", formula)
  formula
}

formula_variables <- function(formula) {
  terms <- catch_error(terms.formula(formula, allowDotAsName = TRUE))
  as.list(attr(terms, "variables"))[-1L]
}

# Evaluates and freezes the variables of `terms`. The result is a list:
#   terms      with the scope's environment
#   response   a frozen term with its value, or NULL
#   offsets    a list of them
#   inputs     a list of them: what the predictors are made from. `x` and `I(x^2)` share one
#   pattern    variables by terms, as attr(terms, "factors") but for the predictors alone
#   input_of   the input of each predictor, and `powers` its exponents (NULL for a plain one)
#   idle       the variables that are in no term
#   values     all their values by label, for select_rows()
design_variables <- function(terms, scope) {
  attr(terms, ".Environment") <- scope$env
  expressions <- as.vector(attr(terms, "variables"), "list")[-1L]
  pattern <- attr(terms, "factors")
  if (!length(pattern)) pattern <- matrix(0L, length(expressions), 0L)
  response <- attr(terms, "response")
  if (response && any(pattern[1L, attr(terms, "order") == 1L] > 0L)) {
    abort_response_as_predictor(expressions[[1L]])
  }
  predictors <- seq_along(expressions)[pattern %*% rep.int(1, dim(pattern)[2L]) > 0]
  variables <- freeze_predictors(expressions[predictors], scope)
  variables$terms <- terms
  variables$pattern <- pattern[predictors, , drop = FALSE]
  if (response) variables$response <- make_prediction_term(expressions[[1L]], scope)
  offsets <- attr(terms, "offset")
  variables$offsets <- list()
  if (length(offsets)) variables$offsets <- lapply(expressions[offsets], freeze_offset, scope)
  all <- c(if (response) list(variables$response), variables$inputs, variables$offsets)
  if (length(all) < length(expressions)) {
    idle <- expressions[-c(response, predictors, offsets, length(expressions) + 1L)]
    variables$idle <- idle
    all <- c(all, lapply(idle, missing_marks, scope))
  }
  values <- lapply(all, `[[`, "value")
  names(values) <- vapply(all, `[[`, "", "label")
  for (i in seq_along(values)) {
    if (NROW(values[[i]]) != scope$n) abort_length(names(values)[i], values[[i]], scope$n)
  }
  variables$values <- values
  variables
}

abort_response_as_predictor <- function(response) {
  abort("bad_formula", paste0(
    "The response ", backticked(expression_label(response)), " is also among the predictors."
  ))
}

# A variable that is taken out again, as in `. - z`, still drops the rows where it is missing.
missing_marks <- function(expression, scope) {
  list(label = expression_label(expression), value = mark_gaps(evaluate_data(expression, scope)))
}

freeze_offset <- function(expression, scope) {
  term <- make_prediction_term(expression, scope)
  term$value <- as_numbers(term$value, term$label, scope$n)
  term
}

freeze_predictors <- function(expressions, scope) {
  inputs <- vector("list", length(expressions))
  powers <- inputs
  labels <- character(length(expressions))
  input_of <- integer(length(expressions))
  count <- 0L
  for (i in seq_along(expressions)) {
    expression <- expressions[[i]]
    power <- if (is.call(expression)) find_powers(expression, scope)
    if (!is.null(power)) {
      powers[[i]] <- power$exponents
      expression <- power$base
    }
    label <- expression_label(expression)
    found <- match(label, labels)
    if (is.na(found)) {
      found <- count <- count + 1L
      labels[count] <- label
      inputs[[count]] <- freeze_predictor(expression, scope, label)
    }
    input_of[i] <- found
  }
  list(inputs = inputs[seq_len(count)], input_of = input_of, powers = powers)
}

freeze_predictor <- function(expression, scope, label) {
  term <- make_prediction_term(expression, scope, label)
  value <- term$value
  if (is.character(value) && is.null(dim(value))) {
    term$text <- TRUE
    term$value <- quick_factor(value)
  } else if (!is.double(value) && !inherits(value, "factor")) {
    check_numbers(value, label)
  }
  term
}

# `I(x^3)` and `poly(x, 3, raw = TRUE)` are left to the core, which centres x before raising it and
# does not round the result. Gives the `base` and its `exponents`, or NULL.
find_powers <- function(expression, scope) {
  head <- call_name(expression)
  if (head == "I" && length(expression) == 2L && call_name(expression[[2L]]) == "^") {
    base <- expression[[2L]][[2L]]
    degree <- expression[[2L]][[3L]]
  } else if (head == "poly" && length(expression) == 4L && isTRUE(expression$raw)) {
    base <- expression[[2L]]
    degree <- expression[[setdiff(3:4, which(names(expression) == "raw"))]]
    if (!all(names(expression)[3:4] %in% c("", "degree", "raw"))) degree <- NULL
  } else {
    return(NULL)
  }
  if (is.symbol(degree) && !as.character(degree) %in% names(scope$data)) {
    degree <- get0(as.character(degree), scope$env)
  }
  if (!is_number(degree) || !degree %in% 1:50) {
    return(NULL)
  }
  while (call_name(base) == "(") base <- base[[2L]]
  sample <- suppressWarnings(evaluate_data(base, scope, expression_label(expression)))
  if (is.numeric(sample) && NCOL(sample) == 1L && NROW(sample) == scope$n) {
    list(base = base, exponents = if (head == "I") as.integer(degree) else seq_len(degree))
  }
}
