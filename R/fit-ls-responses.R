#' Several responses at once
#'
#' With a matrix on the left of its formula, as in `cbind(y1, y2) ~ x`, [fit_ls()] fits each column
#' to the rows that are complete in all of them. The result is a named list of ordinary fits, so
#' `fits$y1` answers every question. These methods gather the answers as they would be for [lm()].
#'
#' @param object,x A list of class `thetahat_responses`.
#' @param newdata Data frame of new rows, or `NULL` for those that were fitted.
#' @param row.names,optional Not used.
#' @param ... Passed to the method of each fit.
#' @return `coef()`, `fitted()`, `residuals()` and `predict()` give a column for each response.
#'   `vcov()` covers all the coefficients, and allows for correlation between the responses.
#'   `as.data.frame()` has a row for each coefficient of each response.
#' @examples
#' fits <- fit_ls(cbind(mpg, qsec) ~ wt, mtcars)
#' coef(fits)
#' anova(fits$qsec)
#' @name thetahat_responses
NULL

# `model` comes from linear_variables().
fit_each_response <- function(model, arguments, errors, call) {
  whole <- model$response
  if (is.call(whole$expression) && function_label(whole$expression) == "Surv") {
    abort(
      "bad_formula", "Least squares cannot fit a censored response.",
      "Use `fit_ml()`, as in `Surv(t, event) ~ dweibull(shape, scale)` with `submodels`."
    )
  }
  # A gap in one response drops the row from all.
  model <- code_linear_model(model, arguments$na.action, arguments$contrasts)
  model$scan <- TRUE
  count <- ncol(whole$value)
  labels <- dimnames(whole$value)[[2L]] %||% character(count)
  labels[!nzchar(labels)] <- paste0("Y", which(!nzchar(labels)))
  alone <- function(j) {
    model$response[c("label", "value")] <- list(labels[j], whole$value[, j])
    model
  }
  formula <- terms_formula(model$design$terms)
  kept <- attributes(formula)
  written <- frozen <- quote(matrix[, j])
  written[[2L]] <- formula[[2L]]
  frozen[[2L]] <- whole$expression
  right <- formula[[3L]]
  others <- arguments[!names(arguments) %in% c("formula", "subset")]
  index <- get_used_rows(model$rows$index, model$scope$n)
  if (!is.null(index)) others <- mask_row_values(others, index, model$scope$n)
  response <- whole[c("learnt", "portable")]
  # The fields that say which response a fit is of.
  naming <- function(j) {
    written[[4L]] <- frozen[[4L]] <- j + 0
    formula <- `attributes<-`(call("~", written, right), kept)
    term <- c(list(label = labels[j], expression = frozen), response)
    if (!whole$portable) {
      term$value <- if (is.null(index)) whole$value[, j] else mask_rows(whole$value[, j], index)
    }
    own <- c(list(formula = formula, subset = model$rows$index), others)
    list(formula = formula, arguments = own, response = term)
  }
  fits <- if (has_error_model(arguments)) {
    lapply(seq_len(count), function(j) {
      replace(fit_linear_model(alone(j), arguments, errors, call), names(naming(j)), naming(j))
    })
  } else {
    fit_together(alone, naming, whole$value, arguments, errors, call)
  }
  warn_dependencies(fits[[1L]])
  attributes(fits) <- list(names = make.unique(labels), class = "thetahat_responses")
  fits
}

# The fit of each column j of `responses`, whose model is alone(j). They share the products of the
# design, and all of a fit that does not depend on the response.
fit_together <- function(alone, naming, responses, arguments, errors, call) {
  model <- alone(1L)
  problem <- linear_problem(model)
  if (!is.double(responses)) storage.mode(responses) <- "double"
  index <- model$rows$index
  threads <- thread_count(arguments$control)
  results <- cpp_fit_linear(c(problem, list(responses = responses)), index, threads)
  in_full <- function(j, model = alone(j), own = naming(j)) {
    model <- c(model, results[[j]], list(problem = problem))
    labels <- c(model$design$names, model$response$label)
    check_magnitudes(model$sums, labels, take_rows(model$response$value, index))
    replace(new_ls_fit(model, arguments, errors, call), names(own), own)
  }
  first <- in_full(1L, model)
  shared <- unclass(first)
  root <- shared$solution$root
  unscaled <- unscaled_covariance(shared)
  names <- names(shared$coefficients)
  notes <- dependency_notes(shared$solution, names)
  n <- shared$n
  rest <- kind <- NULL
  c(list(first), lapply(seq_along(results)[-1L], function(j) {
    sums <- results[[j]]$sums
    solution <- results[[j]]$solution
    square <- sums$high[length(sums$high)]
    if (!identical(solution$root, root) || square < 1e-270 || square > 1e290) {
      return(in_full(j))
    }
    noise <- normal_error_fields(errors, solution$rss, n, solution$rank, sums$log_weights)
    named <- naming(j)
    own <- list(
      coefficients = `names<-`(solution$coefficients, names), root = root * noise$sigma,
      covariance = unscaled * noise$sigma^2, sums = sums, solution = solution,
      notes = c(notes, exact_fit_note(noise, solution))
    )
    if (is.null(rest)) {
      rest <<- shared[!names(shared) %in% names(c(noise, named, own))]
      kind <<- list(names = names(c(noise, named, own, rest)), class = oldClass(first))
    }
    `attributes<-`(c(noise, named, own, rest, use.names = FALSE), kind)
  }))
}

unscaled_covariance <- function(fit) {
  unscaled <- cpp_square_of_root(fit$solution$root, thread_count(fit$control))
  unscaled[fit$aliased, ] <- unscaled[, fit$aliased] <- NA
  `dimnames<-`(unscaled, dimnames(fit$covariance))
}

side_by_side <- function(fits, ask, ...) do.call(cbind, lapply(unclass(fits), ask, ...))

# Whether the design is no larger than a few times the result, and so is worth writing out.
is_narrow <- function(fits) length(fits[[1L]]$coefficients) <= 4L * length(fits)

# The predictions of all the fits on the rows `index` of `bound`. place(design) puts its rows where
# they belong, and names them.
predict_side_by_side <- function(fits, bound, index, place) {
  bound$basis <- fits[[1L]]$sums$basis
  high <- seq_len(bound$width)
  points <- vapply(unclass(fits), function(fit) {
    c(.subset2(fit, "solution")$basis_coefficients[high], .subset2(fit, "sums")$response_shift, 1)
  }, numeric(bound$width + 2L))
  design <- design_matrix(bound, index)
  ones <- rep.int(1, nrow(design))
  place(cbind(design, ones, take_rows(bound$offset, index) %||% (0 * ones))) %*% points
}

#' @rdname thetahat_responses
#' @export
coef.thetahat_responses <- function(object, ...) {
  side_by_side(object, coef.thetahat_fit, ...)
}

#' @rdname thetahat_responses
#' @export
fitted.thetahat_responses <- function(object, ...) {
  if (!is_narrow(object)) {
    return(side_by_side(object, fitted, ...))
  }
  first <- object[[1L]]
  predict_side_by_side(object, fit_bound(first), first$rows$index, function(design) {
    label_rows(design, first$rows, first$scope)
  })
}

#' @rdname thetahat_responses
#' @export
residuals.thetahat_responses <- function(object, ...) {
  first <- object[[1L]]
  if (...length() || !first$response$portable) {
    return(side_by_side(object, residuals, ...))
  }
  first$response$expression <- first$response$expression[[2L]]
  columns <- vapply(object, function(fit) fit$response$expression[[4L]], 0, USE.NAMES = FALSE)
  observed <- fit_response(first)
  if (!identical(columns, seq_len(ncol(observed)) + 0)) observed <- observed[, columns]
  if (first$rows$policy == "exclude") observed <- label_rows(observed, first$rows, first$scope)
  attributes(observed) <- NULL
  observed - fitted(object)
}

#' @rdname thetahat_responses
#' @export
predict.thetahat_responses <- function(object, newdata = NULL, ...) {
  if (!...length() && is.null(newdata)) {
    return(fitted(object))
  }
  if (!...length() && is_narrow(object)) {
    fit <- unclass(check_fit_object(object[[1L]]))
    scope <- new_scope(fit$scope, newdata, fit$predictors)
    bound <- bind_new_rows(fit$design, scope)
    index <- if (any(fit$aliased)) estimable_rows(fit, bound, bound$index) else bound$index
    flag_extrapolation(fit, scope)
    return(predict_side_by_side(object, bound, index, function(design) {
      design <- take_rows(design, if (!is.null(index)) match(seq_len(scope$n), index))
      `dimnames<-`(design, list(row_labels(scope), NULL))
    }))
  }
  first <- predict(object[[1L]], newdata, ...)
  all <- c(list(first), suppressWarnings(lapply(object[-1L], predict, newdata, ...)))
  names(all) <- names(object)
  if (is.list(first) || is.matrix(first)) all else do.call(cbind, all)
}

#' @rdname thetahat_responses
#' @export
sigma.thetahat_responses <- function(object, ...) vapply(object, sigma, 0)

#' @rdname thetahat_responses
#' @export
deviance.thetahat_responses <- function(object, ...) vapply(object, deviance, 0)

#' @rdname thetahat_responses
#' @export
df.residual.thetahat_responses <- function(object, ...) object[[1L]]$df_residual

#' @rdname thetahat_responses
#' @export
nobs.thetahat_responses <- function(object, ...) object[[1L]]$n

#' @rdname thetahat_responses
#' @export
vcov.thetahat_responses <- function(object, ...) {
  first <- object[[1L]]
  if (uses_fitted(first$arguments$weights %||% first$arguments$sd)) {
    abort("not_comparable", "Each response has its own weights, so ask each fit for its `vcov()`.")
  }
  scatter <- diag(length(object))
  if (first$errors != "known") {
    residuals <- side_by_side(object, function(fit) row_terms(fit)$residuals)
    weights <- row_weights(first)
    weights <- (weights$weights %||% 1) * (weights$counts %||% 1)
    scatter <- crossprod(residuals * sqrt(weights)) / first$df_residual
  }
  names <- response_coefficient_names(object)
  structure(kronecker(scatter, unscaled_covariance(first)), dimnames = list(names, names))
}

response_coefficient_names <- function(fits, names = fits[[1L]]$design$names) {
  paste(rep(names(fits), each = length(names)), names, sep = ":")
}

#' @rdname thetahat_responses
#' @inheritParams confint.thetahat_fit
#' @export
confint.thetahat_responses <- function(object, parm = NULL, level = 0.95, ...) {
  each <- lapply(object, confint, parm, level, ...)
  limits <- do.call(rbind, each)
  rownames(limits) <- response_coefficient_names(object, rownames(each[[1L]]))
  limits
}

#' @rdname thetahat_responses
#' @export
summary.thetahat_responses <- function(object, ...) {
  structure(
    lapply(object, summary, ...), names = paste("Response", names(object)), class = "listof"
  )
}

#' @rdname thetahat_responses
#' @export
as.data.frame.thetahat_responses <- function(x, row.names = NULL, optional = FALSE, ...) {
  `class<-`(stack_responses(x, "response", as.data.frame), "data.frame")
}

#' @rdname thetahat_responses
#' @export
formula.thetahat_responses <- function(x, ...) {
  formula <- x[[1L]]$formula
  formula[[2L]] <- formula[[2L]][[2L]]
  formula
}

#' @rdname thetahat_responses
#' @export
print.thetahat_responses <- function(x, ...) {
  first <- x[[1L]]
  first$formula <- formula(x)
  writeLines(c(describe_model(first), ""))
  print(coef(x), ...)
  print_notes(first$notes)
  invisible(x)
}

#' @export
plot.thetahat_responses <- function(x, ...) {
  for (fit in x) plot(fit, ...)
  invisible(x)
}
