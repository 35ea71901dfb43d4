# A linear fit, and its methods for the generics of fit-object.R. Besides the common fields it has
# `sums`, the mergeable cross products, and their `solution`: see src/linear/solve.h.

new_ls_fit <- function(model, arguments, errors, call) {
  design <- model$design
  sums <- model$sums
  solution <- model$solution
  names <- design$names
  n <- sums$observations
  if (n <= .Machine$integer.max) n <- as.integer(n)
  noise <- normal_error_fields(errors, solution$rss, n, solution$rank, sums$log_weights)
  coefficients <- solution$coefficients
  if (length(names)) names(coefficients) <- names
  aliased <- is.na(coefficients)
  root <- solution$root * noise$sigma
  covariance <- cpp_square_of_root(root, thread_count(arguments$control))
  if (any(aliased)) covariance[aliased, ] <- covariance[, aliased] <- NA_real_
  dimnames(covariance) <- list(names, names)
  formula <- arguments$formula <- terms_formula(design$terms)
  predictors <- design_columns(design)
  predictors <- predictors[predictors %in% model$scope$columns]
  ranges <- model$ranges[, dimnames(model$ranges)[[2L]] %in% predictors, drop = FALSE] %||%
    predictor_ranges(model, predictors)
  new_fit("thetahat_ls", c(noise, list(
    call = call, formula = formula, fitter = "fit_ls", arguments = arguments,
    title = "Linear least squares", coefficients = coefficients, covariance = covariance,
    aliased = aliased, root = root, scope = model$scope, rows = model$rows,
    response = forget_value(model$response), predictors = predictors,
    ranges = ranges,
    weights = model$problem$weights, counts = model$problem$counts, design = design, sums = sums,
    solution = solution, control = arguments$control,
    notes = c(model$notes, dependency_notes(solution, names), exact_fit_note(noise, solution))
  )))
}

# The pass over the rows has found the ranges of the columns that enter as they are.
predictor_ranges <- function(model, predictors) {
  design <- model$design
  widths <- design$layout$widths
  labels <- vapply(design$inputs, `[[`, "", "label")
  plain <- widths == 1L & match(labels, predictors, 0L)
  others <- predictors[!match(predictors, labels, 0L)]
  ranges <- if (length(others)) column_ranges(others, model$scope, model$rows$index)
  names <- c(labels[plain], dimnames(ranges)[[2L]])
  ranges <- c(model$sums$ranges[, cumsum(widths)[plain]], ranges)
  `attributes<-`(ranges, list(dim = c(2L, length(names)), dimnames = list(NULL, names)))
}

dependency_notes <- function(solution, names) {
  if (!length(solution$dependencies)) {
    return(NULL)
  }
  vapply(solution$dependencies, function(dependency) {
    column <- backticked(names[dependency$column])
    on <- backticked(names[dependency$on])
    if (!dependency$aliased) {
      return(paste0(
        column, " is almost exactly a combination of ", on,
        ", so their coefficients may rest on how the data were rounded."
      ))
    }
    reason <- if (length(dependency$on)) paste("a combination of", on) else "zero in every row"
    if (identical(names[dependency$on], "(Intercept)")) reason <- "the same in every row"
    paste0(column, " is ", reason, ", so it has no coefficient.")
  }, "")
}

exact_fit_note <- function(noise, solution) {
  if (noise$errors == "known") {
    return(NULL)
  }
  if (noise$df_residual == 0) {
    return("There are as many coefficients as observations, so the errors cannot be estimated.")
  }
  if (solution$rss <= 1e-30 * sum(solution$effects^2)) {
    "The fit is exact to rounding error, so its standard errors and tests mean nothing."
  }
}

warn_dependencies <- function(fit, solution = fit$solution) {
  if (length(solution$dependencies)) {
    notes <- dependency_notes(solution, names(fit$coefficients))
    if (length(notes) > 5L) notes <- c(notes[1:4], paste("And", length(notes) - 4L, "more."))
    warn(if (any(fit$aliased)) "collinear" else "nearly_collinear", notes)
  }
  fit
}

# The fit's design, bound to its own rows.
fit_bound <- function(fit) {
  fit <- unclass(fit)
  bind_design(fit$design, fit_scope(fit), fit$rows$index)
}

# The same on the basis of the fit's solution, with its response and weights.
fit_linear_problem <- function(fit) {
  scope <- fit_scope(fit)
  c(bind_design(fit$design, scope, fit$rows$index), list(
    basis = fit$sums$basis, response = term_value(fit$response, scope), weights = fit[["weights"]]
  ))
}

# Predictions less the offset and the response's shift, from the centred columns. `fit` needs only
# `sums` and `solution`.
centred_prediction <- function(fit, bound, index) {
  bound$basis <- fit$sums$basis
  design_product(bound, fit$solution$basis_coefficients[, 1L], index)
}

basis_prediction <- function(fit, bound, index) {
  prediction <- centred_prediction(fit, bound, index) + fit$sums$response_shift
  if (is.null(bound$offset)) prediction else prediction + take_rows(bound$offset, index)
}

# x' (X'WX)^-1 x for the rows in `index`.
unscaled_variances <- function(fit, bound, index) {
  bound$basis <- fit$sums$basis
  root <- fit$solution$basis_root
  is_ill_conditioned <- fit$solution$inflation > 1e4 + 10 * nrow(root)
  threads <- thread_count(fit$control)
  form <- if (is_ill_conditioned) root else cpp_square_of_root(root, threads)
  cpp_design_forms(bound, index, form, is_ill_conditioned, threads)
}

# Binds a design to a scope of new rows. The result's `index` holds those that are complete.
bind_new_rows <- function(design, scope) {
  values <- design_values(design, scope)
  unusable <- unlist(cpp_nonfinite_rows(values, scope$n, thread_count()))
  index <- if (length(unusable)) cpp_drop_rows(NULL, scope$n, unusable)
  for (label in if (length(unusable)) names(values)) {
    value <- values[[label]]
    bad <- c(attr(value, "undefined"), if (is.double(value)) which(is.infinite(value)))
    if (length(bad)) {
      warn("undefined_value", paste0(
        backticked(label), " is not finite in ", describe_rows(unique((bad - 1L) %% scope$n + 1L)),
        " of `newdata`, where the prediction is NA."
      ))
    }
  }
  bound <- bind_design(design, scope, index, values)
  bound$index <- index
  bound
}

# Values for the rows in `index`, with NA for the others of all `n`.
spread_rows <- function(values, index, n) {
  if (is.null(index)) values else replace(rep(NA_real_, n), index, values)
}

#' @export
predict_mean.thetahat_ls <- function(fit, scope = NULL, se = FALSE, vcov = NULL,
                                     type = "response", ...) {
  check_dots_empty(...)
  if (!missing(type)) check_choice(type, "type", c("response", "link", "terms"))
  fit <- unclass(fit)
  bound <- if (is.null(scope)) fit_bound(fit) else bind_new_rows(fit$design, scope)
  index <- if (is.null(scope)) fit$rows$index else bound$index
  if (!is.null(scope) && any(fit$aliased)) index <- estimable_rows(fit, bound, index)
  result <- list()
  if (identical(as.double(fit$coefficients), fit$solution$coefficients)) {
    result$fit <- basis_prediction(fit, bound, index)
  } else {
    # Other packages set the coefficients to take derivatives.
    result$fit <- design_product(bound, replace(fit$coefficients, fit$aliased, 0), index) +
      (take_rows(bound$offset, index) %||% 0)
  }
  if (se && is.null(vcov)) {
    result$se <- fit$sigma * sqrt(unscaled_variances(fit, bound, index))
  } else if (se) {
    get_forms <- function(form) {
      cpp_design_forms(bound, index, form, FALSE, thread_count(fit$control))
    }
    result$se <- sqrt(get_forms(replace(vcov, is.na(vcov), 0)))
    lost <- is.na(diagonal_of(vcov)) & !fit$aliased
    if (any(lost)) result$se[get_forms(diag(lost + 0, length(lost))) > 0] <- NA_real_
  }
  spread_each(result, index, scope)
}

# A new row that breaks a relation which held in the data could be given any prediction at all.
estimable_rows <- function(fit, bound, index) {
  bound$basis <- fit$sums$basis
  index <- index %||% seq_len(bound$n)
  apart <- cpp_design_forms(bound, index, fit$solution$null_space, TRUE, thread_count()) > 1
  if (any(apart)) warn_not_estimable(fit, index[apart])
  index[!apart]
}

#' @export
row_terms.thetahat_ls <- function(fit) linear_terms(unclass(fit))

# row_terms() with any other `measures` that cpp_linear_measures() knows, from a single pass.
linear_terms <- function(fit, problem = fit_linear_problem(fit), measures = NULL) {
  c(
    linear_measures(fit, c("fitted", "residuals", measures), problem, !is.null(measures)),
    list(response = as.double(take_rows(problem$response, fit$rows$index))), row_weights(fit)
  )
}

linear_measures <- function(fit, measures, problem = fit_linear_problem(fit), leverages = TRUE) {
  threads <- thread_count(fit$control)
  inverse <- if (leverages) cpp_square_of_root(fit$solution$basis_root, threads)
  df <- reference_df.thetahat_fit(fit)
  cpp_linear_measures(measures, problem, fit, inverse, df, threads)
}

#' @export
restricted_deviance.thetahat_ls <- function(fit, held) {
  rows <- fit$solution$root[match(names(held), names(fit$coefficients)), , drop = FALSE]
  fit$deviance + quadratic_test(fit$coefficients[names(held)] - held, rows)$value
}

# The solution, with its `factor`, of the fit that has only these columns of the design, in this
# order. It needs no rows.
linear_submodel <- function(fit, columns = NULL) {
  cpp_solve_linear(fit$design$layout, fit$sums, columns, TRUE)$solution
}

# Unless its columns are among this fit's, an arbitrary prediction of the smaller model must be one
# that this model can reproduce.
#' @export
nests.thetahat_ls <- function(fit, smaller) {
  labels <- function(x) c(x$design$names, vapply(x$design$offsets, `[[`, "", "label"))
  if (!inherits(smaller, "thetahat_ls") || !has_rows(fit) || !has_rows(smaller) ||
    (all(labels(smaller) %in% labels(fit)) && !length(fit$design$offsets))) {
    return(TRUE)
  }
  inner <- fit_bound(smaller)
  inner$basis <- smaller$sums$basis
  root <- smaller$solution$basis_root
  mixture <- design_product(inner, root %*% (2 + sin(seq_len(ncol(root)))), smaller$rows$index)
  size <- max(abs(c(mixture, take_rows(inner$offset, smaller$rows$index))))
  if (any(mixture != 0)) mixture <- mixture * size / max(abs(mixture))
  mixture <- mixture + (take_rows(inner$offset, smaller$rows$index) %||% 0)
  problem <- fit_bound(fit)
  problem$response <- spread_rows(mixture, fit$rows$index, problem$n)
  left <- cpp_fit_linear(problem, fit$rows$index, thread_count(fit$control))$solution$rss
  left <= 1e-12 * sum(mixture^2)
}

#' @export
fit_statistics.thetahat_ls <- function(fit) {
  fit <- unclass(fit)
  solution <- fit$solution
  intercept <- fit$design$layout$intercept
  explained <- sum(solution$effects[fit$design$assign > 0L]^2)
  df <- solution$rank - intercept
  total <- explained + solution$rss
  statistics <- list(r.squared = 0, adj.r.squared = 0)
  if (df > 0L) {
    statistics$r.squared <- explained / total
    statistics$adj.r.squared <- 1 - solution$rss / total * (fit$n - intercept) / fit$df_residual
    if (fit$errors == "known") {
      statistics$chisq.statistic <- c(value = explained, df = df)
    } else {
      value <- explained / df / fit$sigma^2
      statistics$fstatistic <- c(value = value, numdf = df, dendf = fit$df_residual)
    }
  }
  if (!is.null(fit$robust)) statistics[c("r.squared", "adj.r.squared")] <- NULL
  statistics$df <- c(solution$rank, fit$df_residual, length(fit$aliased))
  c(fit_statistics.thetahat_fit(fit), statistics)
}

#' @rdname thetahat_fit
#' @export
model.matrix.thetahat_ls <- function(object, ...) {
  object <- unclass(object)
  design <- object$design
  index <- object$rows$index
  result <- design_matrix(fit_bound(object), index)
  dimnames(result) <- list(row_labels(object$scope, index), design$names)
  attr(result, "assign") <- design$assign
  attr(result, "contrasts") <- design_contrasts(design)
  result
}

# As the attribute "contrasts" of a model matrix.
design_contrasts <- function(design) {
  contrasts <- lapply(design$layout$contrasts[design$layout$levels > 0L], `%||%`, "contr.treatment")
  if (length(contrasts)) setNames(contrasts, names(design_levels(design)))
}
