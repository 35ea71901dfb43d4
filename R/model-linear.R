# A linear formula with its data: what fit_ls() starts from.

# What does not depend on which rows are used. `data` comes from as_columns(), `subset` from
# subset_argument(), and `noise` is a named list of results of row_argument(). The result is a list:
#   scope       see model_scope()
#   response    a frozen term with its value, of any type
#   noise       a vector over all rows for each of `noise`, but for those that use `.fitted`
#   variables   from design_variables()
linear_variables <- function(formula, data, subset, noise) {
  terms <- design_terms(formula, data)
  if (!attr(terms, "response")) {
    abort("bad_formula", "The formula needs a response on its left, as in `y ~ x`.")
  }
  scope <- model_scope(attr(terms, "variables"), data, environment(formula))
  scope <- fit_scope_to_response(scope, terms[[2L]])
  variables <- withCallingHandlers(
    design_variables(terms, scope),
    thetahat_missing_column = function(e) {
      if (any(c("*", "/") %in% all.names(formula))) {
        abort("missing_column", conditionMessage(e), "If it is a parameter, use `fit_nls()`.")
      }
    }
  )
  model <- list(
    scope = scope, values = variables$values, response = variables$response, variables = variables
  )
  if (any(lengths(noise) > 0L)) {
    model$scope <- watch_columns(model$scope, noise)
    model$noise <- linear_noise(noise, model$scope)
  }
  if (!is.null(subset)) model$subset <- subset_rows(subset, model$scope)
  model
}

linear_noise <- function(noise, scope) {
  noise <- noise[lengths(noise) > 0L]
  for (name in names(noise)) {
    noise[name] <- list(if (!uses_fitted(noise[[name]])) row_values(noise[[name]], name, scope))
  }
  noise
}

# The formula of a terms object, with any `.` written out.
terms_formula <- function(terms) {
  attributes(terms) <- list(class = "formula", .Environment = attr(terms, ".Environment"))
  terms
}

# The formula that `formula` is or spells, for the function called `name`.
read_formula <- function(formula, caller, name) {
  if (inherits(formula, "formula") && !is.null(attr(formula, ".Environment"))) {
    return(formula)
  }
  if (is.data.frame(formula)) abort_data_first(name)
  if ((is.character(formula) && length(formula) == 1L) || call_name(formula) == "~") {
    formula <- catch_error(as.formula(formula, caller), formula)
  }
  as_model_formula(formula)
}

# An `offset` argument that is a vector joins the data under this name.
offset_column <- "(offset)"

add_offset_column <- function(columns, offset) {
  if (!is.null(offset) && !is.call(offset)) {
    if (is_chunks(columns)) abort_row_numbers("offset")
    columns[[offset_column]] <- offset
  }
  columns
}

# `formula` with a term for `offset`, a result of row_argument().
add_offset <- function(formula, offset) {
  if (is.null(offset)) {
    return(formula)
  }
  term <- call("offset", if (is.call(offset)) offset[[2L]] else as.symbol(offset_column))
  position <- c(length(formula), if (has_absorbed_factors(formula)) 2L)
  formula[[position]] <- call("+", formula[[position]], term)
  if (is.call(offset)) {
    kept <- as.list(environment(offset), all.names = TRUE)
    environment(formula) <- list2env(kept, parent = environment(formula) %||% globalenv())
  }
  formula
}

# In `y[-1] ~ y[-n]` or `diff(y) ~ diff(x)` the model's rows are not those of the data, whose
# columns then serve as constants.
fit_scope_to_response <- function(scope, response) {
  if (!is.call(response) || all(all.names(response) %in% c(rowwise_functions, scope$columns))) {
    return(scope)
  }
  n <- NROW(suppressWarnings(evaluate_data(response, scope)))
  if (n != scope$n) {
    list2env(scope$data[scope$columns], scope$env)
    scope <- scope_of(list(), n, scope$env, character())
  }
  scope
}

# Adds the `rows`, `design` and `bound`: see select_rows(), new_design() and bind_design().
code_linear_model <- function(model, na.action, contrasts, scan = TRUE) {
  variables <- model$variables
  scope <- model$scope
  model$rows <- select_rows(model$values, scope$n, model$subset, na.action, model$noise, scan)
  model$design <- new_design(variables, model$rows$index, contrasts)
  model$bound <- bind_design(model$design, scope, model$rows$index, variable_values(variables))
  model
}
