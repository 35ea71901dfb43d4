#' Describe an estimator for a study
#'
#' Names a fitting function and its arguments, all but the data, for [study_estimators()] or
#' [bias_variance()].
#'
#' Estimates are compared with the true parameters of the same names. The coefficients of a linear
#' formula are also recognised by their columns, so `x` estimates the `b` of `a + b * x`; and the
#' sigma of least squares estimates the true `sd`. Use `rename` for any other match.
#'
#' @param fitter Function: [fit_ls()], [fit_nls()], [fit_ml()] or [fit_bayes()]; or any other that
#'   takes a formula and `data`, and whose result has a [coef()] method.
#' @param formula Formula: the model that the estimator assumes. `NULL` means the true model or, for
#'   least squares, its mean.
#' @param ... Further arguments of `fitter`. Give `weights` and `sd` as formulas.
#' @param loss String or function: for a posterior, the loss that the estimate minimises.
#'   `"quadratic"` gives the mean, `"absolute"` the median and `"zero_one"` the mode.
#' @param interval String: the interval whose coverage is measured, `"wald"` or the much slower
#'   `"profile"`. A posterior uses its central credible interval. For the mode, that comes from the
#'   normal approximation, unless the posterior has a closed form or you give `method`.
#' @param rename Named character vector, such as `c(mu = "(Intercept)")`: the coefficient that
#'   estimates each true parameter or target.
#' @return An object of class `thetahat_estimator`.
#' @examples
#' set.seed(1)
#' study_estimators(y ~ dnorm(a + b * x, 0.5 * x),
#'   truth = list(a = 1, b = 2), design = data.frame(x = 1:20), reps = 500,
#'   estimators = list(
#'     ordinary = estimator(fit_ls, y ~ x),
#'     weighted = estimator(fit_ls, y ~ x, weights = ~ 1 / x^2)
#'   )
#' )
#' @export
estimator <- function(fitter, formula = NULL, ..., loss = NULL, interval = c("wald", "profile"),
                      rename = NULL) {
  if (!is.function(fitter)) abort_argument("fitter", "a function such as `fit_ml`", fitter)
  if (!is.null(rename) && (!is.character(rename) || is.null(names(rename)))) {
    abort_argument("rename", "names such as `c(mu = \"(Intercept)\")`", rename)
  }
  name <- Find(function(name) identical(fitter, get0(name, topenv())), own_fitters)
  if (!is.null(loss) && !identical(name, "fit_bayes")) {
    abort("bad_argument", "Only `fit_bayes` takes a `loss`.")
  }
  structure(class = "thetahat_estimator", list(
    fitter = name %||% fitter, formula = formula, arguments = list(...), loss = loss,
    interval = check_choice(interval, "interval", c("wald", "profile")), rename = rename
  ))
}

own_fitters <- c("fit_ls", "fit_nls", "fit_ml", "fit_bayes", "fit_xy")

# A named list of results of estimator(), and of functions of the data.
read_estimators <- function(estimators) {
  if (!is.list(estimators) || inherits(estimators, "thetahat_estimator")) {
    estimators <- list(estimators)
  }
  labels <- names(estimators) %||% character(length(estimators))
  for (k in seq_along(estimators)) {
    each <- estimators[[k]]
    is_fitter <- is.function(each) &&
      any(vapply(own_fitters, function(own) identical(each, get0(own, topenv())), NA))
    if (is_fitter) each <- estimators[[k]] <- estimator(each)
    if (!is.function(each) && !inherits(each, "thetahat_estimator")) {
      requested <- "a list of functions of the data, or of results of `estimator()`"
      abort_argument("estimators", requested, each)
    }
    if (!nzchar(labels[k])) {
      labels[k] <- if (is.list(each) && is.character(each$fitter)) {
        each$fitter
      } else {
        paste0("estimator", k)
      }
    }
  }
  if (!length(estimators)) abort_argument("estimators", "a list of at least one", estimators)
  setNames(estimators, make.unique(labels))
}

# Fills in what an estimator takes from the true model.
complete_estimator <- function(estimator, truth) {
  if (is.function(estimator)) {
    return(list(own = estimator))
  }
  fit <- truth$fit
  if (!is.null(estimator$formula)) {
    if (
      inherits(estimator$formula, "formula") &&
        !is.null(fit) &&
        identical(estimator$formula[[2L]], fit$formula[[2L]])
    ) {
      estimator$formula[[2L]] <- as.name(truth$label)
    }
    return(estimator)
  }
  formula <- truth$formula
  is_squares <- identical(estimator$fitter, "fit_ls") || identical(estimator$fitter, "fit_nls")
  if (!is.null(fit)) {
    if (is_squares != !is.null(fit$errors)) abort_no_formula()
    if (is_squares) estimator$fitter <- fit$fitter
    kept <- without_nulls(restore_arguments(fit, truth$data))
    kept <- kept[intersect(
      setdiff(names(kept), c("formula", names(estimator$arguments))),
      names(formals(estimator$fitter))
    )]
    if (any(c("weights", "sd") %in% names(estimator$arguments))) kept[c("weights", "sd")] <- NULL
    estimator$arguments <- c(estimator$arguments, kept)
  } else if (is_squares) {
    mean <- truth$distribution$arguments[intersect(
      c("mean", "lambda", "mu"), truth$distribution$names
    )]
    if (!length(mean)) abort_no_formula()
    formula[[3L]] <- mean[[1L]]
    estimator$fitter <- "fit_nls"
  }
  estimator$formula <- formula
  estimator
}

abort_no_formula <- function() {
  abort(
    "bad_estimator",
    "This estimator cannot use the true model as it is written: give `estimator()` a formula."
  )
}

apply_estimator <- function(estimator, data) {
  if (!is.null(estimator$own)) {
    return(estimator$own(data))
  }
  do.call(estimator$fitter, c(list(estimator$formula, data = data), estimator$arguments))
}

with_column <- function(truth, response) {
  data <- unclass(truth$data)
  data[[truth$label]] <- response
  `class<-`(data, oldClass(truth$data))
}

# Adds the `pilot`, its result on the first of `responses` that it can fit, and perhaps a `plan`.
prepare_estimator <- function(estimator, label, truth, responses, level) {
  estimator <- complete_estimator(estimator, truth)
  estimator$level <- level
  needs_mode <- is.character(estimator$loss) &&
    check_loss(estimator$loss) == "zero_one" &&
    is.null(estimator$arguments$method)
  for (response in responses) {
    data <- with_column(truth, response)
    tried <- attempt(apply_estimator(estimator, data))
    if (is.null(tried$error)) break
  }
  if (!is.null(tried$error)) {
    tried$error$message <- paste0(
      "The estimator ", backticked(label), " fails: ", conditionMessage(tried$error)
    )
    stop(tried$error)
  }
  if (needs_mode && tried$value$method != "exact") {
    # The mode needs no integration.
    estimator$arguments$method <- "map"
    return(prepare_estimator(estimator, label, truth, responses, level))
  }
  pilot <- estimator$pilot <- tried$value
  estimator$names <- rownames(
    one_estimate(pilot, function(fit) list(point = coef(fit)), FALSE)$points
  )

  # The plan replaces the response alone, so nothing else may depend on it.
  if (
    is.character(estimator$fitter) &&
      inherits(pilot, "thetahat_fit") &&
      estimator$interval == "wald" && !is.function(estimator$loss) &&
      !is.list(pilot$formula) &&
      identical(pilot$formula[[2L]], as.name(truth$label)) &&
      length(pilot$formula) == 3L
  ) {
    others <- c(pilot$formula[[3L]], unlist(pilot$arguments[names(pilot$arguments) != "formula"]))
    if (!truth$label %in% unlist(lapply(Filter(is.language, others), all.vars))) {
      plan <- suppressMessages(native_plan(estimator$fitter, pilot$arguments, as_columns(data)))
      if (!is.null(plan) && takes_responses(plan, response)) {
        # These likelihoods have one maximum, so a good start changes nothing but the time.
        is_concave <- isTRUE(
          paste(pilot$model$family[1:2], collapse = " ") %in%
            c("binomial logit", "binomial probit", "poisson log")
        )
        if (is_concave && all(pilot[["states"]] == "estimated")) {
          plan[c("start", "searching")] <- list(unname(pilot$coefficients), "if_failed")
        }
        estimator$plan <- c(plan, list(loss = estimator$loss, level = level))
      }
    }
  }
  estimator
}

# The estimates (see study-batch.R) on each of a list of responses.
run_estimator <- function(estimator, truth, responses, errors = TRUE) {
  plan <- estimator$plan
  if (!is.null(plan)) {
    responses <- take_rows(response_matrix(responses, plan$trials), plan$rows[[1L]])
    return(fit_natively(plan, list(count = ncol(responses), responses = responses), errors))
  }
  read <- function(fit) {
    if (!inherits(fit, "thetahat_fit")) {
      point <- coef(fit)
      covariance <- attempt(vcov(fit))$value
      margin <- if (NROW(covariance) == length(point)) {
        sqrt(diag(covariance)) *
          qt((1 + estimator$level) / 2, attempt(df.residual(fit))$value %||% Inf)
      }
      return(list(point = point, limits = if (!is.null(margin)) c(point - margin, point + margin)))
    }
    own <- errors && (inherits(fit, "thetahat_bayes") || identical(estimator$interval, "profile"))
    list(
      point = if (is.null(estimator$loss)) coef(fit) else coef(fit, loss = estimator$loss),
      limits = if (own) c(confint(fit, level = estimator$level))
    )
  }
  fit_one <- function(k) apply_estimator(estimator, with_column(truth, responses[[k]]))
  align_estimates(fit_one_by_one(length(responses), fit_one, errors, read = read), estimator$names)
}

# The names, among the true ones, of an estimator's coefficients; NA for those that have none.
match_coefficients <- function(estimator, truth, point, requested) {
  names <- estimator$names
  unknown <- c(
    setdiff(estimator$rename, c(names, "sigma")), setdiff(names(estimator$rename), requested)
  )
  if (length(unknown)) abort_unknown_coefficient(unknown, c(names, requested))
  matched <- ifelse(names %in% requested, names, NA_character_)
  pilot <- estimator$pilot
  if (inherits(pilot, "thetahat_fit")) {
    gradient <- if (inherits(pilot, "thetahat_ls") && anyNA(matched)) {
      true_mean_gradient(truth, point)
    }
    columns <- if (!is.null(gradient)) model.matrix(pilot)
    for (k in if (!is.null(columns) && nrow(columns) == nrow(gradient)) which(is.na(matched))) {
      same <- colSums(abs(gradient - columns[, k])) <= 1e-12 * sum(abs(columns[, k]))
      if (sum(same) == 1L) matched[k] <- colnames(gradient)[same]
    }
    matched[is_fixed(pilot)] <- NA
  }
  matched[matched %in% names(estimator$rename)] <- NA
  renamed <- estimator$rename[estimator$rename %in% names]
  matched[match(renamed, names)] <- names(renamed)
  matched
}
