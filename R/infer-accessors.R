#' Parts of a fit
#'
#' These work alike on every fit. Per-row results are computed when asked for, from the data that
#' the fit keeps by reference. They stop with an error if those data were since changed in place.
#'
#' The log likelihood is that of the full, normalised density. Its degrees of freedom count sigma
#' only if it was estimated. With known error bars, `sigma()` is 1, `deviance()` is chi-square, and
#' `weights()` are `1 / sd^2`.
#'
#' @param object,x,formula A fit.
#' @param complete Logical: whether to keep the `NA` entries of coefficients that were left out
#'   because their columns are collinear.
#' @param type String: `"response"` for observed less fitted values, `"pearson"` for those times
#'   the square root of the weights, or `"partial"` for those plus each term. For `weights()`,
#'   `"prior"` for those given, or `"working"` for those of [glm()].
#' @param ... Not used.
#' @return What the function of the same name gives for an [lm()] fit.
#' @seealso [vcov.thetahat_fit()], [thetahat_influence], [like_lm]
#' @examples
#' fit <- fit_ls(dist ~ speed, cars)
#' coef(fit)
#' vcov(fit)
#' head(residuals(fit))
#' AIC(fit)
#' @name thetahat_fit
#' @order 1
NULL

#' @rdname thetahat_fit
#' @export
coef.thetahat_fit <- function(object, complete = TRUE, ...) {
  if (complete || !any(object$aliased)) {
    object$coefficients
  } else {
    object$coefficients[!object$aliased]
  }
}

# The covariance matrix that a `vcov` argument stands for, with a row for every coefficient, or
# NULL for the fit's own.
given_covariance <- function(fit, vcov) {
  if (is.null(vcov)) {
    return(NULL)
  }
  if (is.function(vcov)) vcov <- vcov(fit)
  if (is.character(vcov)) vcov <- stats::vcov(fit, type = vcov)
  if (inherits(vcov, "formula")) vcov <- stats::vcov(fit, cluster = vcov)
  names <- names(fit$coefficients)
  kept <- if (NROW(vcov) == length(names) || is.null(fit$aliased)) names else names[!fit$aliased]
  square <- is.matrix(vcov) && is.numeric(vcov) && all(dim(vcov) == length(kept))
  if (!square || !(is.null(rownames(vcov)) || setequal(rownames(vcov), kept))) {
    abort_argument("vcov", "a matrix with a row and a column for each coefficient", vcov)
  }
  if (identical(rownames(vcov), names)) {
    return(vcov)
  }
  order <- rownames(vcov) %||% kept
  full <- matrix(NA_real_, length(names), length(names), dimnames = list(names, names))
  full[order, order] <- vcov
  set_clusters(full, get_clusters(vcov))
}

standard_errors <- function(fit, vcov = NULL) {
  errors <- sqrt(diagonal_of(given_covariance(fit, vcov) %||% fit$covariance))
  names(errors) <- names(fit$coefficients)
  errors
}

# Other packages pass arguments of their own, so only these are refused.
refuse_new_rows <- function(...) {
  if (...length() && any(vapply(list(...), is.data.frame, NA))) {
    abort("bad_argument", "This is for the rows that were fitted. For new ones, use `predict()`.")
  }
}

#' @rdname thetahat_fit
#' @export
fitted.thetahat_fit <- function(object, ...) {
  refuse_new_rows(...)
  label_own_rows(predict_mean(object)$fit, object)
}

#' @rdname thetahat_fit
#' @export
residuals.thetahat_fit <- function(object, type = c("response", "pearson"), ...) {
  refuse_new_rows(...)
  if (identical(type, "partial")) {
    return(partial_residuals(object))
  }
  type <- check_choice(type[1L], "type", c("response", "pearson", "working", "deviance"))
  terms <- row_terms(object)
  residuals <- terms$residuals
  if (!is.null(terms$weights) && type %in% c("pearson", "deviance")) {
    residuals <- residuals * sqrt(terms$weights)
  }
  label_own_rows(residuals, object)
}

#' @rdname thetahat_fit
#' @export
weights.thetahat_fit <- function(object, type = "prior", ...) {
  if (check_choice(type, "type", c("prior", "working")) == "working" && is.null(object$errors)) {
    weights <- mean_tangent(object, "Working weights", "leverages")$weights
    return(unname(label_rows(weights, object$rows, object$scope)))
  }
  if (!is.null(object$arguments$weights) || !is.null(object$arguments$sd)) fit_scope(object)
  weights <- row_weights(object)$weights
  if (!is.null(weights)) unname(label_rows(weights, object$rows, object$scope))
}

#' @rdname thetahat_fit
#' @export
sigma.thetahat_fit <- function(object, ...) object$robust$scale %||% object$sigma %||% NA_real_

#' @rdname thetahat_fit
#' @export
logLik.thetahat_fit <- function(object, ...) {
  check_dots_empty(...)
  object <- unclass(object)
  `attributes<-`(
    object$log_likelihood, list(nobs = object$n, df = object$n_parameters, class = "logLik")
  )
}

#' @rdname thetahat_fit
#' @export
nobs.thetahat_fit <- function(object, ...) object$n

#' @rdname thetahat_fit
#' @export
deviance.thetahat_fit <- function(object, ...) object$deviance

#' @rdname thetahat_fit
#' @export
df.residual.thetahat_fit <- function(object, ...) object$df_residual

#' @rdname thetahat_fit
#' @export
formula.thetahat_fit <- function(x, ...) {
  formula <- x$formula
  if (is.language(x$call$data) && inherits(formula, "formula") && has_rows(x)) {
    environment(formula) <- data_environment(x)
  }
  formula
}

# expand.model.frame() and termplot() evaluate the call's `data` in the formula's environment. They
# would find nothing there, or a namesake in the workspace. In this one they find the fit's own.
data_environment <- function(fit) {
  written <- fit$call$data
  outer <- environment(fit$formula)
  home <- new.env(parent = outer)
  name <- if (is.symbol(written)) as.character(written) else call_name(written)
  if (is.symbol(written) && !name %in% all.names(fit$formula)) {
    delayedAssign(name, fit_data(fit), assign.env = home)
  } else if (is.call(written) && nzchar(name)) {
    home[[name]] <- function(...) {
      call <- sys.call()
      if (identical(call, written)) {
        return(fit_data(fit))
      }
      call[[1L]] <- get(name, outer, mode = "function")
      eval(call, parent.frame())
    }
  }
  home
}

#' @rdname thetahat_fit
#' @export
terms.thetahat_fit <- function(x, ...) {
  design <- x$design %||% abort("not_linear", "Only a fit with a linear formula has terms.")
  learnt <- Filter(function(term) isTRUE(term$learnt), c(list(x$response), design$inputs))
  if (!length(learnt)) {
    return(design$terms)
  }
  # Other packages evaluate these on new rows. A coding of levels stays as it was written.
  is_basis <- vapply(learnt, function(term) {
    term$portable && is.null(term$levels) && !".known_levels" %in% all.names(term$expression)
  }, NA)
  `attr<-`(design$terms, "predvars", frozen_variables(design$terms, learnt[is_basis]))
}

# The variables of `terms`, with what the frozen terms `inputs` learnt from the data written in.
frozen_variables <- function(terms, inputs) {
  variables <- attr(terms, "variables")
  found <- match(
    vapply(as.list(variables), expression_label, ""), vapply(inputs, `[[`, "", "label")
  )
  variables[!is.na(found)] <- lapply(inputs[found[!is.na(found)]], `[[`, "expression")
  variables
}

#' @rdname thetahat_fit
#' @export
model.frame.thetahat_fit <- function(formula, ...) {
  fit <- unclass(formula)
  scope <- fit_scope(fit)
  terms <- fit$design$terms
  data <- if (is.null(terms)) scope$data[scope$columns] else variable_columns(fit, scope)
  labels <- scope$row_names
  index <- fit$rows$index
  if (!is.null(index)) {
    labels <- labels[index] %||% index
    if (has_repeats(index)) labels <- make.unique(as.character(labels))
    for (k in seq_along(data)) {
      column <- take_response(data[[k]], index)
      is_short <- inherits(column, "factor") && !all(tabulate(column, nlevels(column)) > 0L)
      data[[k]] <- if (is_short) droplevels(column) else column
    }
  }
  if (!is.null(terms)) data[["(weights)"]] <- row_weights(fit)$weights
  # lmtest's diagnostics refit the formula to this frame, and know nothing of `counts`.
  counts <- if (environmentName(topenv(parent.frame())) == "lmtest") row_weights(fit)$counts
  if (!is.null(counts)) {
    repeated <- rep.int(seq_along(counts), counts)
    return(`attr<-`(data_on_rows(data, repeated), "terms", terms))
  }
  attr(data, "terms") <- terms
  as_frame(data, scope$n, labels)
}

# The variables of a linear formula on all rows, by label.
variable_columns <- function(fit, scope) {
  design <- fit$design
  values <- term_columns(c(list(fit$response), design$inputs, design$offsets), scope)
  variables <- attr(design$terms, "variables")
  labels <- as.character(variables)[-1L]
  for (i in seq_along(labels)[!labels %in% names(values)]) {
    labels[i] <- label <- expression_label(variables[[i + 1L]])
    if (is.null(values[[label]])) values[[label]] <- evaluate_data(variables[[i + 1L]], scope)
  }
  values[labels]
}

has_repeats <- function(index) is.unsorted(index, strictly = TRUE) && anyDuplicated(index) > 0L

#' Simulate new responses from a fit
#'
#' Draws a response for each row that the fit used, with the parameters at their estimates. For a
#' posterior, each set of responses takes its own draw of the parameters.
#'
#' @param object A fit.
#' @param nsim Whole number: how many sets of responses, up to 10 million and to 4 GB in all.
#' @param seed `NULL`, or a number for [set.seed()]. The generator's state is then restored on exit.
#' @param ... Not used.
#' @return A data frame with the columns `sim_1`, `sim_2` and so on.
#' @examples
#' head(simulate(fit_ls(dist ~ speed, cars), nsim = 3, seed = 1))
#' @export
simulate.thetahat_fit <- function(object, nsim = 1L, seed = NULL, ...) {
  check_dots_empty(...)
  nsim <- check_count(nsim, "nsim", most = max_replicates)
  check_result_size(nsim, object$rows$n, "`nsim`")
  workspace <- globalenv()
  if (is.null(workspace$.Random.seed)) runif(1L)
  state <- workspace$.Random.seed
  if (!is.null(seed)) {
    if (!is_number(seed)) abort_argument("seed", "NULL or a number", seed)
    on.exit(workspace$.Random.seed <- state)
    set.seed(seed)
    attr(seed, "kind") <- as.vector(RNGkind(), "list")
  }
  draws <- draw_responses(object, nsim)
  rows <- .subset2(object, "rows")
  first <- label_own_rows(draws[[1L]], object)
  labels <- dimnames(first)[[1L]] %||% names(first)
  if (length(labels) > rows$n || !is.null(attributes(draws[[1L]]))) {
    draws <- lapply(draws, function(draw) {
      draw <- label_own_rows(draw, object)
      if (is.matrix(draw)) draw else unname(draw)
    })
  }
  if (!is.null(rows$index) && has_repeats(rows$index)) labels <- make.unique(labels)
  attributes(draws) <- list(
    names = sprintf("sim_%d", seq_len(nsim)), class = "data.frame", row.names = labels,
    seed = seed %||% state
  )
  draws
}
