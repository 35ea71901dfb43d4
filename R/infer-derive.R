#' Estimate a function of the coefficients
#'
#' Gives a derived quantity, such as a half-life, with its standard error and interval.
#'
#' The delta method linearises the expression. The profile interval holds the values that the
#' likelihood-ratio test does not reject: it is slower, is not symmetric, and does not depend on how
#' the model was parameterised. For a posterior or a bootstrap, the expression is evaluated at every
#' draw instead.
#'
#' An indexed parameter written without its index, as `top` for `top[state]`, gives a row for each
#' level. Several in one expression must have the same levels.
#'
#' For least squares, `sigma` is the residual standard deviation, as in the detection limit
#' `~ 3.3 * sigma / slope`. Its own uncertainty enters the delta method.
#'
#' ggplot2 has a `derive()` too. If it is attached after thetahat, write `thetahat::derive()`.
#'
#' A quantity that the data determine has a standard error even if the coefficients in it have none.
#' One that they do not determine is `NA`, with a warning.
#'
#' @param fit A fit made by thetahat.
#' @param quantities One-sided formula, or a named vector or list of them. They may use coefficients
#'   (`top[treated]`, or any name in backticks), names from `where`, and constants.
#' @param newdata Data frame: the values of any columns that the expressions use. Each expression is
#'   evaluated on each row.
#' @param method String: `"delta"` or `"profile"`.
#' @param level Number: the confidence level.
#' @param vcov Matrix, or a function of the fit that gives one: a covariance for the delta method to
#'   use in place of the fit's own.
#' @param ... Passed between methods.
#' @return A data frame with the columns `term`, those of `newdata`, `estimate`, `std.error`,
#'   `lower` and `upper`.
#' @examples
#' fit <- fit_nls(demand ~ a * (1 - exp(-k * Time)), BOD)
#' derive(fit, c(half_time = ~ log(2) / k, first_slope = ~ a * k))
#' derive(fit, ~ a * k * exp(-k * Time), newdata = data.frame(Time = 1:2), method = "profile")
#' @export
derive <- function(fit, quantities, newdata = NULL, ...) UseMethod("derive")

#' @export
derive.default <- function(fit, quantities, newdata = NULL, ...) check_fit_object(fit)

#' @rdname derive
#' @export
derive.thetahat_fit <- function(fit, quantities, newdata = NULL, method = c("delta", "profile"),
                                level = 0.95, vcov = NULL, ...) {
  check_dots_empty(...)
  check_fit_object(fit)
  method <- check_choice(method, "method", c("delta", "profile"))
  if (method == "profile" && !is.null(vcov)) {
    abort("bad_argument", "Only the delta method uses `vcov`.")
  }
  vcov <- given_covariance(fit, vcov)
  check_level(level)
  if (uses_sigma(fit, quantities, newdata)) {
    if (method == "profile" || !is.null(vcov)) {
      abort("bad_argument", "A function of `sigma` takes the delta method, with no `vcov`.")
    }
    quantities <- expand_indexed_quantities(read_quantities(quantities), fit, names(newdata))
    fit <- append_sigma(fit)
  }
  derived_table(fit, quantities, newdata, function(bound, label) {
    result <- evaluate_with_errors(fit, bound, "value", TRUE, vcov)
    is_free <- find_undetermined_values(fit, bound, result$value)
    if (any(is_free)) {
      rows <- if (!is.null(newdata)) bound$parts[[1L]]$index[is_free] %||% which(is_free)
      warn_not_estimable(fit, rows, label)
      result$value[is_free] <- result$se[is_free] <- NA_real_
    }
    df <- get_test_df(
      fit, vcov, evaluate_model(bound, fit$coefficients, "value", gradient = TRUE)$gradient
    )
    limits <- result$value + get_margins(result$se, critical_value(fit, level, df))
    for (i in if (method == "profile") which(is.finite(result$value))) {
      path <- quantity_path(fit, bound, i, label, result$se[i])
      if (!is.null(path)) limits[i, ] <- path_limits(fit, path, level)
    }
    cbind(
      estimate = result$value, std.error = result$se, lower = limits[, 1L], upper = limits[, 2L]
    )
  })
}

# Whether a quantity uses the residual standard deviation of a least-squares fit, and no
# coefficient, column or constant has its name.
uses_sigma <- function(fit, quantities, newdata) {
  is_free <- function(formula) {
    "sigma" %in% all.vars(formula) && is.null(workspace_value("sigma", environment(formula)))
  }
  any(fit$errors == c("estimated", "weighted")) && is.null(fit$robust %||% fit$problem$own_sigma) &&
    !"sigma" %in% c(names(fit$coefficients), names(fit$model$context$code), names(newdata)) &&
    any(vapply(read_quantities(quantities), is_free, NA))
}

# The estimates of a least-squares fit, and then sigma. Under normal errors it is independent of
# them, and its variance is about sigma^2 / (2 df).
append_sigma <- function(fit) {
  count <- length(fit$coefficients)
  own <- seq_len(count)
  covariance <- diag(c(numeric(count), fit$sigma^2 / (2 * fit$df_residual)), count + 1L)
  covariance[own, own] <- get_covariance_matrix(fit)
  fixed <- which(is_fixed(fit))
  covariance[fixed, ] <- covariance[, fixed] <- 0
  estimates <- c(
    list(coefficients = c(fit$coefficients, sigma = fit$sigma), covariance = covariance),
    unclass(fit)[c("sigma", "errors", "df_residual", "control")]
  )
  `class<-`(estimates, "thetahat_fit")
}

# Whether each of the `values` of a quantity rests on a coefficient that is aliased or undetermined.
find_undetermined_values <- function(fit, bound, values) {
  theta <- replace(fit$coefficients, is.na(fit$coefficients), 1)
  is_free <- FALSE
  if (anyNA(fit$coefficients)) {
    is_free <- is.na(values) & !is.na(evaluate_model(bound, theta, "value")$value)
  }
  if (any(fit[["states"]] == "undetermined")) {
    null_space <- if (is_likelihood(fit)) fit$problem$solution$null_space else get_null_space(fit)
    is_free <- is_free | find_non_estimable(bound, "value", theta, null_space)
  }
  is_free
}

# Stacks summarise(bound, label) over the quantities. `bound` has one part with the expression
# "value", and the summary is a matrix with a row for each row of that part.
derived_table <- function(fit, quantities, newdata, summarise) {
  quantities <- expand_indexed_quantities(read_quantities(quantities), fit, names(newdata))
  tables <- lapply(seq_along(quantities), function(k) {
    bound <- bind_quantity(fit, quantities[[k]], newdata)
    summary <- summarise(bound, names(quantities)[k])
    index <- bound$parts[[1L]]$index
    if (!is.null(index)) summary <- summary[match(seq_len(bound$n), index), , drop = FALSE]
    shown <- if (!is.null(newdata)) as.list(as.data.frame(newdata))
    new_table(c(list(term = rep(names(quantities)[k], bound$n)), shown, as.data.frame(summary)))
  })
  do.call(rbind, tables)
}

# A list of one-sided formulas, all named.
read_quantities <- function(quantities) {
  example <- "~ log(2) / k"
  quantities <- as_formula_list(with_tilde(quantities, example), "quantities", example)
  if (!length(quantities)) {
    abort_argument("quantities", paste0("a formula such as `", example, "`"), quantities)
  }
  labels <- names(quantities) %||% character(length(quantities))
  for (k in seq_along(quantities)) {
    formula <- quantities[[k]]
    if (!nzchar(labels[k])) labels[k] <- expression_label(formula[[2L]])
    if (length(formula) == 3L) quantities[[k]] <- formula[-2L]
  }
  setNames(quantities, labels)
}

# Repeats each quantity that names an indexed parameter without an index, once for each level.
# `columns` are the names in `newdata`, which come first.
expand_indexed_quantities <- function(quantities, fit, columns = NULL) {
  model <- fit$model
  is_indexed <- startsWith(as.character(model$names), paste0(model$owner, "["))
  owners <- model$owner[is_indexed]
  levels <- sub(".$", "", substring(model$names[is_indexed], nchar(owners) + 2L))
  levels <- split(levels, as.character(owners))
  levels[c(columns, names(model$context$code))] <- NULL
  unlist(recursive = FALSE, lapply(seq_along(quantities), function(k) {
    formula <- quantities[[k]]
    is_bare <- function(name) !identical(index_symbols(formula[[2L]], name, ""), formula[[2L]])
    used <- Filter(is_bare, names(levels))
    if (!length(used)) {
      return(quantities[k])
    }
    own <- levels[[used[1L]]]
    if (!all(vapply(levels[used], setequal, NA, own))) {
      abort(
        "different_levels", paste(backticked(used), "do not have the same levels."),
        paste0("Name a level of each, as in `", used[1L], "[", own[1L], "]`.")
      )
    }
    expanded <- lapply(own, function(level) {
      formula[[2L]] <- index_symbols(formula[[2L]], used, level)
      formula
    })
    label <- names(quantities)[k]
    if (label == expression_label(formula[[2L]]) && is.call(formula[[2L]])) {
      label <- paste0("(", label, ")")
    }
    setNames(expanded, paste0(label, "[", own, "]"))
  }))
}

# Replaces each of the symbols `names` that has no index by its coefficient for `level`.
index_symbols <- function(expression, names, level) {
  if (is.symbol(expression) && as.character(expression) %in% names) {
    return(as.symbol(paste0(as.character(expression), "[", level, "]")))
  }
  if (is.call(expression) && !call_name(expression) %in% c("[", "[[", "$", "function")) {
    expression[-1L] <- lapply(as.list(expression)[-1L], index_symbols, names, level)
  }
  expression
}

bind_quantity <- function(fit, formula, newdata = NULL) {
  names <- names(fit$coefficients)
  own <- !is.null(fit$model$context) && is.null(fit$design) && identical(fit$model$names, names)
  expression <- quote_coefficients(formula[[2L]], names)
  bind_expressions(
    if (own) fit$model else coefficient_model(names), if (own) fit$scope, list(value = expression),
    environment(formula) %||% globalenv(), newdata
  )
}

# A coefficient such as `I(x^2)` or `a:b` may be written as it is printed.
quote_coefficients <- function(expression, names) {
  found <- if (is.language(expression)) find_coefficient(expression, names) else NA
  if (!is.na(found)) {
    return(as.symbol(names[found]))
  }
  if (is.call(expression) && !call_name(expression) %in% c("[", "[[", "$", "function")) {
    expression[-1L] <- lapply(as.list(expression)[-1L], quote_coefficients, names)
  }
  expression
}

# What the delta method needs: a `covariance` without NA, and a `null_space` whose columns are the
# directions in which the data say nothing.
error_basis <- function(fit) UseMethod("error_basis")

#' @export
error_basis.thetahat_fit <- function(fit) {
  covariance <- fit$covariance
  unknown <- is.na(diag(covariance))
  covariance[unknown, ] <- covariance[, unknown] <- 0
  unknown <- which(unknown & !is_fixed(fit))
  null_space <- matrix(0, nrow(covariance), length(unknown))
  null_space[cbind(unknown, seq_along(unknown))] <- 1
  list(covariance = covariance, null_space = null_space)
}

# The `value` of an expression of a bound model's first part and, if asked, its standard error `se`.
evaluate_with_errors <- function(fit, bound, name, se, vcov = NULL, theta = fit$coefficients) {
  basis <- if (se) error_basis(fit)
  fit <- unclass(fit)
  if (!se) {
    return(evaluate_model(bound, theta, name, control = fit$control)["value"])
  }
  if (!is.null(vcov)) {
    lost <- which(is.na(diagonal_of(vcov)) & !is.na(diagonal_of(fit$covariance)))
    basis$null_space <- cbind(basis$null_space, outer(seq_along(theta), lost, "=="))
    basis$covariance <- replace(vcov, is.na(vcov), 0)
  }
  # Products with a root lose half as many digits as those with a covariance.
  by_root <- is.null(vcov) && !is.null(fit$root) && bound$n * length(theta) <= 1e6
  flat <- ncol(basis$null_space) > 0L
  result <- evaluate_model(bound, theta, name, 1L, flat || by_root, basis$covariance, fit$control)
  if (by_root) {
    parts <- result$gradient %*% replace(fit$root, is.na(fit$root), 0)
    result$variance <- .rowSums(parts * parts, dim(parts)[1L], dim(parts)[2L])
  }
  errors <- sqrt(pmax.int(result$variance, 0))
  if (flat) {
    free <- abs(result$gradient %*% basis$null_space) >
      1e-6 * abs(result$gradient) %*% abs(basis$null_space)
    errors[rowSums(free) > 0L] <- NA_real_
  }
  list(value = result$value, se = errors)
}

# The path (see infer-profile.R) of a quantity on one row, or NULL where the delta method is exact.
# A spring draws the quantity towards a target. Wherever that balances the deviance, no other point
# with the same value of the quantity fits better, so the point is on the profile.
quantity_path <- function(fit, bound, row, label, se) {
  bound$parts[[1L]]$index <- (bound$parts[[1L]]$index %||% seq_len(bound$n))[row]
  quantity <- function(theta, gradient = FALSE) evaluate_model(bound, theta, "value", 1L, gradient)
  estimates <- unname(fit$coefficients)
  here <- quantity(estimates, TRUE)
  nearby <- quantity(estimates * (1 + 1e-3 * sin(seq_along(estimates))) + 1e-9, TRUE)
  used <- which((here$gradient != 0 | nearby$gradient != 0) & !is_fixed(fit))
  if (
    !length(used) || (inherits(fit, "thetahat_ls") && identical(here$gradient, nearby$gradient))
  ) {
    return(NULL)
  }
  bounds <- coefficient_bounds(fit)[used, , drop = FALSE]
  root <- covariance_root(fit, used)
  if (anyNA(root) || any(is.finite(bounds))) {
    errors <- standard_errors(fit)[used]
    root <- diag(ifelse(is.na(errors), pmax(abs(estimates[used]), 1e-3) / 10, errors), length(used))
    box <- (bounds - estimates[used]) / diag(root)
  } else {
    root <- t(qr.R(qr(t(root), tol = 0)))
    box <- bounds
  }
  step <- if (isTRUE(se > 0)) se else sqrt(sum((here$gradient[used] %*% root)^2))
  optimum <- restricted_optimum(fit)
  scale <- deviance_scale(fit)

  at <- function(target, start) {
    place <- function(move) {
      replace(start, used, pmin(pmax(estimates[used] + root %*% move, bounds[, 1L]), bounds[, 2L]))
    }
    slack <- max(step, abs(target - here$value) / 3) / 5
    energy <- function(move) {
      theta <- place(move)
      if (anyNA(theta[used])) {
        return(Inf)
      }
      total <- (optimum(used, theta)$deviance - fit$deviance) /
        scale +
        ((quantity(theta)$value - target) / slack)^2
      if (is.finite(total)) total else Inf
    }
    first <- forwardsolve(root, start[used] - estimates[used])
    theta <- place(nlminb(first, energy, lower = box[, 1L], upper = box[, 2L])$par)
    c(optimum(used, theta), value = quantity(theta)$value)
  }
  list(name = label, estimate = here$value, step = step, bounds = c(-Inf, Inf), at = at)
}
