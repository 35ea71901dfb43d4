# The problem of fit_xy(): that of an ordinary curve, with a variant (see add_curve_variant()) that
# holds a second `model`. In it, a parameter that stays at zero is added to each uncertain
# predictor, so that the engine gives the slope in that predictor.

xy_model <- function(arguments, columns) {
  formula <- curve_formulas(arguments$formula)
  if (length(formula) != 1L) abort("not_supported", "`fit_xy()` takes one formula.")
  formula <- formula[[1L]]
  stated <- xy_errors(arguments)
  linear <- is_linear_formula(formula, columns, arguments)
  curve <- replace(arguments, c("sd", "scaled"), stated[c("sd", "scaled")])
  if (linear) {
    formula <- terms_formula(design_terms(formula, columns))
    curve$submodels <- list(formula)
    curve$submodels[[1L]][[2L]] <- curve$formula[[3L]] <- quote(.eta)
  }
  problem <- curve_model(curve, columns)
  check_dense_model(problem$model, "`fit_xy()`")
  sizes <- uncertain_sizes(problem, stated, arguments$x)
  if (anyNA(sizes, TRUE)) {
    absent <- Reduce(`|`, lapply(c(sizes$sd_x, sizes["cor"][!is.null(sizes$cor)]), is.na))
    curve$sd <- replace(part_noise(problem$bound, 1L)$sd, absent, NA)
    missing_in <- problem$rows[[1L]]$missing_in
    problem <- suppressMessages(curve_model(curve, columns))
    problem$rows[[1L]]$missing_in <- c(
      missing_in, if (anyNA(sizes$sd_x, TRUE)) "sd_x", if (anyNA(sizes$cor)) "cor"
    )
  }
  check_uncertain_sizes(sizes, problem$rows[[1L]]$index)
  arguments$formula <- formula
  variant <- c(sizes, shifted_model(problem, names(sizes$sd_x), linear), list(
    arguments = rehome_formulas(arguments, problem$scope$env), linear = linear,
    stated_sd = if (is.null(arguments$sd)) stated$sd
  ))
  variant$title <- if (is.null(variant$line)) "Orthogonal-distance fit" else stated$title
  problem$variant <- `class<-`(variant, "thetahat_orthogonal")
  problem
}

xy_errors <- function(arguments) {
  given <- lengths(arguments[c("sd_x", "sd")]) > 0L
  bars <- c(arguments[c("sd", "cor", "sd_x")], if (is.list(arguments$sd_x)) arguments$sd_x)
  if (any(vapply(bars, uses_fitted, NA))) {
    abort("not_supported", "In `fit_xy()`, error bars cannot use `.fitted`.")
  }
  if (all(given) && is.null(arguments$ratio)) {
    return(c(arguments[c("sd_x", "sd", "cor", "scaled")], title = "York's line"))
  }
  if (any(given)) {
    abort(
      "bad_argument", "Give both `sd_x` and `sd`, or else the `ratio` of their squares.",
      if (!given[["sd_x"]]) "If x is exact, use `fit_ls()` or `fit_nls()`."
    )
  }
  title <- if (is.null(arguments$ratio)) "Orthogonal regression" else "Deming regression"
  list(
    sd_x = 1, sd = sqrt(arguments$ratio %||% 1), cor = arguments[["cor"]], scaled = TRUE,
    title = title
  )
}

is_linear_formula <- function(formula, columns, arguments) {
  if (length(arguments$parameters) || length(arguments$where)) {
    return(FALSE)
  }
  used <- expression_variables(formula[[3L]])
  for (name in used[!used %in% c(names(columns), ".", "pi")]) {
    if (length(workspace_value(name, environment(formula))) <= 1L) {
      return(FALSE)
    }
  }
  TRUE
}

# A list: `sd_x`, by the name of each uncertain predictor, and `cor`, on all rows of the scope.
uncertain_sizes <- function(problem, stated, x) {
  scope <- problem$scope
  numeric <- curve_outline(problem)$numeric
  sd_x <- if (is.list(stated$sd_x)) stated$sd_x else list(stated$sd_x)
  x <- names(sd_x) %||% x %||% numeric
  if (length(sd_x) == 1L && identical(stated$sd_x, 1) && stated$scaled) sd_x <- rep(sd_x, length(x))
  if (
    !is.character(x) ||
      length(x) != length(sd_x) ||
      !all(x %in% numeric) ||
      anyDuplicated(x) ||
      !length(x)
  ) {
    abort(
      "bad_argument",
      if (length(numeric)) {
        paste0(
          "Say which of ", backticked(numeric),
          " is measured with error, by `x` or by the names of `sd_x`."
        )
      } else {
        "The formula has no numeric predictor."
      }
    )
  }
  if (!is.null(stated[["cor"]]) && length(x) > 1L) {
    abort("not_supported", "`cor` needs a single predictor with errors.")
  }
  list(
    sd_x = setNames(lapply(sd_x, row_values, "sd_x", scope), x),
    cor = row_values(stated[["cor"]], "cor", scope)
  )
}

check_uncertain_sizes <- function(sizes, index) {
  check <- function(values, bad, name, requested) {
    bad <- among(which(bad), index)
    if (length(bad)) {
      abort(
        paste0("bad_", name),
        paste0(
          "`", name, "` must be ", requested, ", unlike ", describe_rows(bad, values[bad]), "."
        )
      )
    }
  }
  for (sd in sizes$sd_x) check(sd, sd < 0 | sd == Inf, "sd_x", "finite and not negative")
  if (!is.null(sizes$cor)) check(sizes$cor, abs(sizes$cor) >= 1, "cor", "between -1 and 1")
}

# The shifted `model` and its `scope`; the slots of the `shifts`; the `places` in it of the user's
# coefficients; and `line`, which for a straight one says whether its intercept is "free" or "zero".
shifted_model <- function(problem, uncertain, linear) {
  model <- problem$model
  shifts <- paste0(".shift", seq_along(uncertain))
  moved <- list()
  for (k in seq_along(shifts)) {
    moved[[uncertain[k]]] <- call("(", call("+", as.symbol(uncertain[k]), as.symbol(shifts[k])))
  }
  shift <- function(expression) {
    if (is.symbol(expression)) {
      return(
        if (nzchar(expression)) moved[[as.character(expression)]] %||% expression else expression
      )
    }
    if (!is.call(expression) || call_name(expression) %in% c(summary_functions, "[")) {
      return(expression)
    }
    if (call_name(expression) == "I") expression[[1L]] <- quote(`(`)
    as.call(c(expression[[1L]], lapply(as.list(expression)[-1L], shift)))
  }
  written <- list(mean = model$parts[[1L]]$sources$mean, places = seq_along(model$names))
  if (linear) written <- write_out_terms(model$slots[[1L]]$design, uncertain)
  for (name in c(written$slopes, shifts)) {
    model$names <- c(model$names, name)
    model$slots <- c(model$slots, list(coefficient_slot(name, length(model$names))))
  }
  state <- new_translation(problem$scope, model)
  context <- list(code = list(), data = list())
  for (k in seq_along(model$slots)) context$code[[model$slots[[k]]$name]] <- code_symbol("p", k)
  for (name in names(model$where)) {
    context <- define(context, name, shift(model$where[[name]]), context, state)
  }
  codes <- model$parts[[1L]]$expressions
  codes$mean <- translate_formula(shift(written$mean), context, state)
  model$parts <- list(list(expressions = codes))
  model <- finish_translation(model, state)
  model$terms <- lapply(model$terms, forget_value)
  if (length(model$externals)) {
    abort(
      "not_supported",
      paste0(
        "`fit_xy()` cannot differentiate ",
        backticked(paste0(expression_label(model$externals[[1L]][[1L]]), "()")), "."
      ),
      "Write the curve with arithmetic and the usual mathematical functions."
    )
  }
  list(
    model = model, scope = problem$scope, line = written$line, places = written$places,
    shifts = length(model$slots) - length(shifts) + seq_along(shifts)
  )
}

# A linear formula as arithmetic. Each column that uses an uncertain predictor gets a parameter
# among the `slopes`, and its own coefficient in the linear predictor is left at zero.
write_out_terms <- function(design, uncertain) {
  layout <- design$layout
  inputs <- design$inputs[layout$inputs]
  is_uncertain <- function(input) any(all.vars(input$expression) %in% uncertain)
  pattern <- layout$pattern > 0L
  moves <- which(vapply(inputs, is_uncertain, NA) %*% pattern > 0)
  pieces <- list()
  for (term in moves) {
    products <- list(NULL)
    for (variable in which(pattern[, term])) {
      if (layout$widths[layout$inputs[variable]] != 1L) {
        abort(
          "not_supported",
          paste0("`fit_xy()` cannot move a point along ", backticked(colnames(pattern)[term]), "."),
          "Write powers as `I(x^2)`, and a slope for each group as `y ~ a[group] + b[group] * x`."
        )
      }
      base <- inputs[[variable]]$expression
      products <- unlist(lapply(layout$powers[[variable]] %||% 1L, function(power) {
        own <- if (power == 1L) base else call("^", base, as.double(power))
        lapply(products, function(before) if (is.null(before)) own else call("*", before, own))
      }))
    }
    pieces <- c(pieces, products)
  }
  slopes <- paste0(".slope", seq_along(pieces), recycle0 = TRUE)
  mean <- quote(.eta)
  for (k in seq_along(pieces)) mean <- call("+", mean, call("*", as.symbol(slopes[k]), pieces[[k]]))
  offsets <- attr(design$terms, "offset")
  for (k in offsets) mean <- call("+", mean, attr(design$terms, "variables")[[1L + k]][[2L]])
  straight <- ncol(pattern) == 1L && identical(pieces, list(as.symbol(uncertain[1L]))) &&
    !length(offsets)
  places <- seq_along(design$names)
  list(
    mean = mean, slopes = slopes, line = if (straight) (if (layout$intercept) "free" else "zero"),
    places = replace(places, design$assign %in% moves, length(places) + seq_along(slopes))
  )
}
