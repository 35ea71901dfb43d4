# Methods for emmeans. See ?other_packages.

max_repeated_rows <- 5e7

#' @exportS3Method emmeans::recover_data
recover_data.thetahat_fit <- function(object, data = NULL, params = NULL, mode = NULL, ...) {
  # emmeans hides an error here, and shows a string as one.
  if (is.list(object$formula)) {
    return("emmeans needs a fit with one formula.")
  }
  if (is_absorbed(object)) {
    return("emmeans needs the covariance of all levels. Enter the factors before `|`.")
  }
  if (is.null(data) && !is.null(object$source)) {
    return("A fit made from chunks keeps no rows. Give some typical ones as `data`.")
  }
  # From a model frame, emmeans takes the offsets of the rows.
  own_rows <- is.null(data) || (has_rows(object) && NROW(data) == object$rows$n)
  frame <- if (own_rows && length(attr(object$design$terms, "offset"))) model.frame(object)
  counts <- if (own_rows && has_rows(object)) row_weights(object)$counts
  if (sum(counts) > max_repeated_rows) {
    return("emmeans needs a row for each count, and the `counts` add up to more than 50 million.")
  }
  data <- data %||%
    as_frame(
      lapply(fit_data(object)[object$predictors], take_rows, object$rows$index), object$rows$n
    )
  weights <- if (own_rows && has_rows(object)) get_prior_weights(object)
  if (!is.null(counts)) {
    # emmeans holds a covariate at its plain mean over the rows.
    repeated <- rep.int(seq_along(counts), counts)
    data <- as_frame(lapply(data, take_rows, repeated), length(repeated))
    if (!is.null(frame)) frame <- frame[repeated, , drop = FALSE]
    weights <- weights[repeated]
  }
  terms <- object$design$terms
  formula <- object$formula
  if (is.null(terms)) {
    # The variables that index a parameter are factors, whatever their type.
    indices <- unlist(lapply(object$model$slots, function(slot) all.vars(slot$index$expression)))
    data[intersect(indices, names(data))] <- lapply(
      data[intersect(indices, names(data))], as.factor
    )
    right <- Reduce(function(a, b) call("*", a, b), lapply(object$predictors, as.name)) %||% 1
    formula <- eval(
      as.call(c(quote(`~`), if (length(formula) == 3L) formula[[2L]], right)), object$scope$env
    )
    terms <- terms(formula)
  } else {
    attr(terms, "predvars") <- frozen_variables(terms, object$design$inputs)
  }
  terms <- delete.response(terms)
  constants <- setdiff(all.vars(terms), object$predictors)
  # emmeans reads a transformation from the left of the formula, and would add `offset` again.
  if (length(formula) == 3L && !shows_response_transformation(object, mode)) {
    formula[[2L]] <- quote(response)
  }
  data <- emmeans::recover_data(
    as.call(list(object$call[[1L]], formula = formula)), terms, NULL,
    data = data, params = c(params, constants), frame = frame, ...
  )
  if (length(weights) == NROW(data)) data[["(weights)"]] <- weights
  data
}

# As for lm() and glm(), which count the trials of a binomial response.
get_prior_weights <- function(fit) {
  weights <- row_weights(fit)$weights
  part <- fit$model$parts[[1L]]
  if (!is.null(part$expressions$trials) && part$likelihood$weighting != "trials") {
    weights <- product_of(
      weights, code_values(fit, bind_own_rows(fit, FALSE), part$expressions$trials)
    )
  }
  weights
}

is_mean_mode <- function(mode) is.null(mode) || any(mode == c("response", "mean"))

uses_linear_basis <- function(fit, mode) {
  !is.null(fit$design) && (is.null(mode) || any(mode == c("link", "linear.predictor")) ||
    (is.null(fit$model) && is_mean_mode(mode)))
}

# Whether emmeans should undo the left of the formula. It cannot find the constants of scale()
# without terms, a parameter is not on that scale, and a censored response is not transformed.
shows_response_transformation <- function(fit, mode) {
  is.null(fit$model$parts[[1L]]$likelihood$censoring) &&
    (uses_linear_basis(fit, mode) || is_mean_mode(mode)) &&
    (!is.null(fit$design) || call_name(fit$formula[[2L]]) != "scale")
}

#' @exportS3Method emmeans::recover_data
recover_data.thetahat_groups <- function(object, ...) paste(several_fits_message, collapse = " ")

#' @exportS3Method emmeans::recover_data
recover_data.thetahat_responses <- recover_data.thetahat_groups

#' @exportS3Method emmeans::emm_basis
emm_basis.thetahat_fit <- function(object, trms, xlev, grid, vcov. = NULL, mode = NULL, misc = NULL,
                                   options = NULL, params = NULL, ...) {
  if (is.null(vcov.) && "cluster" %in% ...names()) vcov. <- list(...)$cluster
  covariance <- given_covariance(object, if (is.function(vcov.)) vcov.(object, ...) else vcov.)
  scope <- new_scope(object$scope, grid_like_data(object, grid), object$predictors)
  basis <- if (uses_linear_basis(object, mode)) {
    linear_basis(object, scope, covariance)
  } else {
    nonlinear_basis(object, scope, covariance, mode %||% "response")
  }
  # emmeans gives `dffun` the base environment, and a contrast over the known elements of `bhat`.
  gradients <- basis$gradients
  get_df <- function(k) get_test_df(object, covariance, rbind(k) %*% gradients)
  environment(get_df) <- list2env(
    list(object = object, covariance = covariance, gradients = gradients), parent = topenv()
  )
  is_constant <- is.null(get_clusters(covariance)$codes)
  c(basis[names(basis) != "gradients"], list(
    dffun = function(k, dfargs) if (is.null(dfargs$get_df)) dfargs$df else dfargs$get_df(k),
    dfargs = if (is_constant) list(df = get_test_df(object, covariance)) else list(get_df = get_df)
  ))
}

# emmeans does not pass these arguments to a method, and applies them to the linear predictor. So
# they are looked for in the calls of its own functions that are under way.
refuse_emmeans_arguments <- function(fit) {
  has_offset <- length(attr(fit$design$terms, "offset")) > 0L ||
    "offset" %in% called_functions(
      as.vector(find_formulas(fit$arguments["submodels"]), "expression")
    )
  for (number in seq_len(sys.nframe())) {
    if (!identical(environment(sys.function(number)), asNamespace("emmeans"))) next
    frame <- sys.frame(number)
    formal_names <- names(formals(sys.function(number)))
    if (has_offset && "offset" %in% formal_names && !eval(quote(missing(offset)), frame)) {
      abort(
        "bad_argument",
        "emmeans' `offset` cannot be applied to values that include the model's own.",
        "Set the exposure with `at`, as in `at = list(exposure = 1)`."
      )
    }
    if ("..." %in% formal_names && "submodel" %in% eval(quote(...names()), frame)) {
      abort("bad_argument", "emmeans' `submodel` needs the linear predictor of a linear formula.")
    }
  }
}

# emmeans turns text into factors, and dates into numbers.
grid_like_data <- function(fit, grid) {
  for (name in intersect(fit$predictors, names(grid))) {
    column <- fit$scope$data[[name]]
    if (is.factor(grid[[name]]) && (is.numeric(column) || is.logical(column))) {
      grid[[name]] <- as.vector(as.character(grid[[name]]), typeof(column))
    } else if (is.numeric(grid[[name]]) && inherits(column, c("Date", "POSIXct"))) {
      grid[[name]] <- like_column(grid[[name]], column)
    }
  }
  grid
}

# `given` is a result of given_covariance().
linear_basis <- function(fit, scope, given) {
  design <- fit$design
  own <- seq_along(design$names)
  estimates <- unname(fit$coefficients[own])
  known <- is.finite(estimates)
  covariance <- given %||% get_covariance_matrix(fit)
  if (any(fit$states == "undetermined") && is.null(given)) {
    covariance <- as.matrix(error_basis(fit)$covariance)
  }
  # A fixed coefficient has no variance. One that only the `given` covariance lacks stays NA.
  absent <- is.na(diagonal_of(fit$covariance)) & is.na(diagonal_of(covariance))
  covariance[absent, ] <- covariance[, absent] <- 0
  covariance <- covariance[own[known], own[known], drop = FALSE]
  null_space <- cbind(
    get_null_space(fit)[own, , drop = FALSE], outer(own, which(is.infinite(estimates)), "==")
  )
  decomposition <- qr(null_space)
  basis <- list(
    X = design_matrix(bind_design(design, scope)), bhat = replace(estimates, !known, NA_real_),
    nbasis = if (decomposition$rank) {
      qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
    } else {
      matrix(NA)
    },
    V = covariance, misc = describe_link(fit), model.matrix = compress_design(fit, null_space),
    gradients = outer(own[known], seq_along(fit$coefficients), "==") + 0
  )
  colnames(basis$X) <- design$names
  check_variances_survive(basis$X[, known, drop = FALSE], covariance)
  if (inherits(fit, "thetahat_bayes")) basis$post.beta <- posterior_points(fit)[, own, drop = FALSE]
  basis
}

describe_link <- function(fit) {
  family <- fit$model$family
  if (is.null(family) || family$link == "identity") {
    return(list())
  }
  label <- c(binomial = "prob", poisson = "rate")[family$family]
  link <- family$link
  inverse <- fit$arguments$family$linkinv
  if (!is.null(inverse)) {
    slope <- function(eta) differentiate_link(inverse, eta)
    link <- list(linkinv = inverse, mu.eta = slope, valideta = function(eta) TRUE, name = link)
  }
  list(tran = link, inv.lbl = if (is.na(label)) "response" else unname(label))
}

# What emmeans needs for `submodel`: a matrix with the cross products of the weighted design, up to
# a factor. NULL where the covariance does not give them.
compress_design <- function(fit, null_space) {
  own <- seq_along(fit$design$names)
  aliased <- is.na(fit$coefficients[own])
  root <- catch_error(chol(fit$covariance[own[!aliased], own[!aliased], drop = FALSE]))
  if (is.null(root) || ncol(null_space) != sum(aliased)) {
    return(NULL)
  }
  columns <- matrix(0, nrow(root), length(own), dimnames = list(NULL, fit$design$names))
  columns[, !aliased] <- backsolve(root, diag(nrow(root)), transpose = TRUE)
  if (any(aliased)) {
    shares <- null_space[!aliased, , drop = FALSE] %*%
      solve(null_space[aliased, , drop = FALSE], tol = 0)
    columns[, aliased] <- -columns[, !aliased, drop = FALSE] %*% shares
  }
  `attr<-`(columns, "assign", fit$design$assign)
}

# emmeans works from the covariance, in which the powers of a timestamp cancel.
check_variances_survive <- function(rows, covariance) {
  sizes <- drop(abs(rows) %*% sqrt(diag(covariance)))^2
  if (any(sizes > max_cancellation * rowSums((rows %*% covariance) * rows), na.rm = TRUE)) {
    abort(
      "extreme_values", "A predictor is so far from zero that emmeans would keep no correct digit.",
      "Subtract an origin from it, or use `predict()`."
    )
  }
}

# Each row of the grid is a coefficient of its own, with the covariance of the delta method.
nonlinear_basis <- function(fit, scope, given, mode) {
  refuse_emmeans_arguments(fit)
  code <- if (inherits(fit, "thetahat_nls")) {
    if (is_mean_mode(mode)) fit$model$parts[[1L]]$expressions$mean
  } else if (!is.null(fit$model)) {
    plain_prediction_code(fit, prediction_type(fit, mode))
  }
  if (is.null(code)) abort_argument("mode", "the mean, or a parameter of a density", mode)
  bound <- bind_model_rows(fit$model, fit$scope, list(value = code), as_frame(scope$data, scope$n))
  basis <- list(X = diag(scope$n), nbasis = matrix(NA), misc = list(offset.mult = 0))
  scaling <- fit$response$expression
  if (is.null(fit$design) && is_mean_mode(mode) && call_name(scaling) == "scale") {
    basis$misc$tran <- emmeans::make.tran(
      "scale", y = 0, center = scaling$center + 0,
      scale = if (isFALSE(scaling$scale)) 1 else scaling$scale
    )
  }
  if (inherits(fit, "thetahat_bayes")) {
    draws <- evaluate_draws(bound, "value", posterior_points(fit))
    return(c(basis, list(bhat = colMeans(draws), V = cov(draws), post.beta = draws)))
  }
  theta <- if (inherits(fit, "thetahat_ml")) finite_coefficients(fit) else fit$coefficients
  gradients <- evaluate_model(bound, theta, "value", gradient = TRUE)$gradient
  result <- evaluate_with_errors(fit, bound, "value", TRUE, given, theta)
  result <- repeat_quietly(drop_non_estimable(result, fit, bound, list(code), theta))
  unknown <- is.na(result$se)
  if (any(unknown)) basis$nbasis <- basis$X[, unknown, drop = FALSE]
  gradients <- gradients[!unknown, , drop = FALSE]
  covariance <- if (is.null(given)) {
    as.matrix(error_basis(fit)$covariance)
  } else {
    replace(given, is.na(given), 0)
  }
  c(basis, list(
    bhat = replace(result$value, unknown, NA_real_),
    V = gradients %*% tcrossprod(covariance, gradients), gradients = gradients
  ))
}
