# A model whose formulas are arithmetic: curves, densities and likelihoods. It holds no rows:
#
#   parameters  the user's names, and `names` the coefficients', with the `owner` parameter of each
#   slots       see model-slots.R
#   parts       each with `expressions` (code: see model-translate.R) and their `sources`
#   terms       frozen terms, one for each column of the code
#   shared, externals, external_needs, where, context    the rest of the translation
#   columns     the names that are data; `notes` says what else the user should know of the roles
#   lower, upper, fixed, start    a value for each coefficient; the last two are NA where not given
#   search      NULL, or a matrix of the ends of each coefficient's search_range()

# Builds a model and joins it to its data. Each of `parts` is a list with:
#   expressions  named expressions of parameters and data, such as `mean`
#   data         named expressions of the data alone, such as `response`
#   unbounded    the names of those `data` that may be infinite
#   noise        named results of row_argument(): "weights", "sd" or "counts"
#   submodel     the part's own linear predictor, if it has one, as from read_submodels()
# All of these become the part's `expressions` under the same names, and `sd` or `weights` add
# "scale", the square root of a row's weight. `data` comes from as_columns() and `subset` from
# subset_argument(). `declared` is a named list of further parameter names, by the argument that
# gave them, and `reserved` names columns that are used elsewhere. Gives the `model`, its `scope`,
# the `rows` of each part (see select_rows()), and `bound` (see bind_model()).
arithmetic_model <- function(parts, data, env, start = NULL, lower = NULL, upper = NULL,
                             fixed = NULL, parameters = NULL, where = NULL, submodels = NULL,
                             subset = NULL, na.action = NULL, declared = NULL, reserved = NULL,
                             contrasts = NULL, codes_in_full = NULL) {
  settings <- list(start = start, lower = lower, upper = upper, fixed = fixed)
  declared <- c(declared, declared_settings(settings))
  for (part in parts) {
    for (argument in part$noise) if (is.call(argument)) reserved <- c(reserved, all.vars(argument))
  }
  if (is.call(subset)) reserved <- c(reserved, all.vars(subset))
  read <- read_arithmetic(parts, data, env, declared, parameters, where, submodels, reserved)
  scope <- read$scope
  if (!is.null(subset)) subset <- subset_rows(subset, scope)
  rows <- select_part_rows(read$model, scope, read$values, subset, na.action)
  model <- lay_out_slots(read$model, read$values$slots, rows, contrasts, codes_in_full)
  model <- apply_settings(model, settings)
  model$terms <- lapply(model$terms, forget_value)
  if (length(model$externals)) model <- add_input_rows(model, scope, read$values, rows)
  bound <- bind_model(model, scope, rows, values = read$values)
  model <- mark_cancellation(model, bound, rows[[1L]]$index)
  list(model = model, scope = scope, rows = rows, bound = bound)
}

# The `model` as far as it is known before its rows are chosen, its `scope`, and the `values` that
# it needs of the data.
read_arithmetic <- function(parts, data, env, declared, parameters, where, submodels, reserved) {
  where <- if (length(where)) read_where(where)
  submodels <- read_submodels(submodels, data, parts[[1L]]$submodel)
  declared$submodels <- names(submodels)
  sources <- plain <- expression()
  for (k in seq_along(parts)) {
    part <- parts[[k]]
    parts[[k]]$expressions <- lapply(part$expressions, read_source)
    sources <- c(sources, parts[[k]]$expressions)
    plain <- c(plain, part$data)
  }
  sources <- c(sources, where, use.names = FALSE)
  for (submodel in submodels) plain <- c(plain, list(attr(submodel$terms, "variables")))
  plain_names <- expression_variables(plain)
  defined <- names(where)
  roles <- assign_roles(sources, data, env, declared, parameters, defined, c(plain_names, reserved))
  scope <- model_scope(c(sources, plain), data, env, c(roles$parameters, defined))
  check_data_names(plain_names, roles$parameters, scope)

  model <- list(parameters = roles$parameters, notes = roles$notes, columns = scope$columns)
  uses <- find_indexed(sources, roles$parameters)
  if (length(uses)) {
    for (k in seq_along(parts)) {
      parts[[k]]$expressions <- lapply(parts[[k]]$expressions, name_indexed, names(uses))
    }
    if (length(where)) where <- lapply(where, name_indexed, names(uses))
    check_index_uses(uses, parts, where, names(submodels))
  }
  model$slots <- name_slots(roles$parameters, uses, submodels)
  model <- translate_parts(model, parts, where, scope)
  values <- term_values(model, scope)
  values$slots <- vector("list", length(model$slots))
  for (k in seq_along(model$slots)) {
    slot <- model$slots[[k]]
    if (slot$kind != "scalar") values$slots[[k]] <- slot_variables(slot, model, scope)
  }
  list(model = model, scope = scope, values = values)
}

read_source <- function(expression) {
  if (!is.call(expression)) {
    return(expression)
  }
  check_formula_size(expression)
  spell_out_flags(remove_source(expression))
}

# In `log = T`, the T is no parameter.
spell_out_flags <- function(expression) {
  if (!is.call(expression) || !any(match(c("T", "F"), all.vars(expression), 0L))) {
    return(expression)
  }
  is_flag <- names(expression) %in% c("log", "log.p", "lower.tail", "na.rm")
  for (i in seq_along(expression)[-1L]) {
    if (is.call(expression[[i]])) {
      expression[[i]] <- spell_out_flags(expression[[i]])
    } else if (isTRUE(is_flag[i]) && as.character(expression[[i]]) %in% c("T", "F")) {
      expression[[i]] <- as.character(expression[[i]]) == "T"
    }
  }
  expression
}

as_formula_list <- function(value, name, example) {
  if (inherits(value, "formula")) {
    return(list(value))
  }
  if (!is.list(value) || !all(vapply(value, inherits, NA, "formula"))) {
    abort_argument(name, paste0("a list of formulas such as `", example, "`"), value)
  }
  value
}

# A named list of expressions, each after those that it uses.
read_where <- function(where) {
  if (!length(where)) {
    return(NULL)
  }
  where <- as_formula_list(where, "where", "r ~ sqrt(x^2 + y^2)")
  labels <- names(where) %||% character(length(where))
  for (i in seq_along(where)) {
    formula <- where[[i]]
    if (length(formula) == 3L) {
      labels[i] <- if (is.symbol(formula[[2L]])) as.character(formula[[2L]]) else ""
    }
    if (!nzchar(labels[i])) {
      abort("bad_where", paste0("`", deparse1(formula), "` in `where` needs one name on its left."))
    }
  }
  if (anyDuplicated(labels)) {
    abort(
      "bad_where",
      paste0("`where` defines ", backticked(labels[duplicated(labels)]), " twice.")
    )
  }
  left <- setNames(lapply(where, function(formula) read_source(formula[[length(formula)]])), labels)
  ordered <- list()
  while (length(left)) {
    ready <- !vapply(left, function(e) any(expression_variables(e) %in% names(left)), NA)
    if (!any(ready)) {
      abort(
        "bad_where",
        paste0("In `where`, ", backticked(names(left)), " are defined in a circle.")
      )
    }
    ordered <- c(ordered, left[ready])
    left <- left[!ready]
  }
  ordered
}

check_data_names <- function(names, parameters, scope) {
  misplaced <- names[match(names, parameters, 0L) & !match(names, names(scope$data), 0L)]
  if (length(misplaced)) {
    abort(
      "bad_formula",
      paste0(
        backticked(misplaced),
        " is a parameter, but stands where only data can, as in the response."
      ),
      suggest_name(misplaced[1L], names(scope$data))
    )
  }
}

translate_parts <- function(model, parts, where, scope) {
  state <- new_translation(scope)
  context <- list(code = list(), data = list())
  for (k in seq_along(model$slots)) {
    context$code[[model$slots[[k]]$name]] <- slot_code(model$slots[[k]], k, state)
  }
  for (name in names(where)) context <- define(context, name, where[[name]], context, state)
  model$where <- where
  model$context <- context
  for (k in seq_along(parts)) {
    part <- parts[[k]]
    sources <- part$expressions
    codes <- list()
    for (name in names(sources)) codes[[name]] <- translate_formula(sources[[name]], context, state)
    for (name in names(part$data)) {
      codes[[name]] <- add_term(resolve_data(part$data[[name]], context, state), state)
    }
    parts[[k]] <- list(
      expressions = codes, sources = c(sources, part$data), data = names(part$data),
      unbounded = part$unbounded, noise = part$noise[lengths(part$noise) > 0L]
    )
  }
  model$parts <- parts
  finish_translation(model, state)
}

# A term such as `max(x)` is one number, which new rows must not change.
freeze_column <- function(expression, scope) {
  term <- make_prediction_term(expression, scope)
  if (length(term$value) == 1L && scope$n > 1L) {
    term[c("expression", "portable", "learnt")] <- list(term$value, TRUE, TRUE)
  }
  term
}

# Freezes the terms that `state` has gained: on the rows of `fitted` where it has their columns,
# else on those of the state's own scope.
finish_translation <- function(model, state, fitted = NULL) {
  terms <- c(list(), model[["terms"]])
  for (expression in state$terms[seq_along(state$terms) > length(terms)]) {
    scope <- state$scope
    if (!is.null(fitted) && all(names(used_columns(expression, scope)) %in% fitted$columns)) {
      scope[c("data", "n")] <- check_scope(fitted)[c("data", "n")]
    }
    terms[[length(terms) + 1L]] <- freeze_column(expression, scope)
  }
  model$terms <- terms
  model$term_sources <- state$terms
  model$shared <- state$shared
  model$externals <- state$externals
  for (k in seq_along(model$externals)[seq_along(model$externals) > length(model$external_needs)]) {
    names <- external_names(model$externals[[k]], model$where)
    model$external_needs[[k]] <- list(
      slots = which(vapply(model$slots, `[[`, "", "name") %in% names),
      columns = setdiff(intersect(names, names(state$scope$data)), model$parameters)
    )
  }
  model
}

external_names <- function(expression, where) {
  names <- expression_variables(expression)
  for (name in rev(names(where))) {
    if (name %in% names) names <- union(setdiff(names, name), expression_variables(where[[name]]))
  }
  names
}

# The numbers of the `terms` and `slots` that a list of code uses, and the `columns` of its
# externals.
code_needs <- function(model, codes) {
  found <- cpp_code_numbers(codes, model$shared)
  needs <- found[c("terms", "slots")]
  for (external in model$external_needs[found$externals]) {
    needs$slots <- union(needs$slots, external$slots)
    needs$columns <- union(needs$columns, external$columns)
  }
  needs
}
