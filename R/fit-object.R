# What every fit holds, and the internal generics through which questions are asked of it. A new
# class fills in the fields, writes a predict_mean() method, and overrides what else differs.

fit_format <- 1L

# The fields are plain R data. Those marked * may be absent.
#   call, formula    for display; the formula's environment is slim
#   fitter           the name of the function that made the fit, and `arguments` the values to call
#                    it with again, apart from `data`: see refit()
#   title            such as "Linear least squares"
#   coefficients     named. `covariance` has NA where there is no standard error, and may be in
#                    blocks: see fit-covariance.R
#   aliased*         logical: coefficients that were left out, and are NA
#   root*            a matrix with root root' = covariance, where that is more accurate
#   n                the number of observations, and `df_residual` that less the free parameters
#   deviance         the weighted residual sum of squares, or a likelihood's deviance
#   log_likelihood   in full, and `n_parameters` the number estimated, a sigma included
#   errors*          "estimated", "weighted", "known" or "scaled" for normal errors
#   sigma*           the estimated scale, which makes tests t and F; 1 for known errors
#   scope, rows      from retain_scope() and select_rows(); read the first through fit_scope()
#   response*        a frozen term
#   predictors       the columns that new data must have, and `ranges` theirs, from column_ranges()
#   weights*         each row's relative precision (1 / sd^2 for error bars), and `counts`*. Both
#                    run over all rows of the scope
#   stacked*         in their place, for several responses: both, over the rows used
#   design*          where the formula is linear
#   absorbed*        the factors after `|` and their effects, from new_absorbed_fit()
#   source*          from chunks(). The scope then holds only a subsample, and `rows` only counts
#   correlation*     from bind_correlation(), and `robust`* from with_robust()
#   na.action*       the places of the dropped rows, where other packages look for them
#   notes*           sentences that print() and summary() show
#   control          from fit_control()
new_fit <- function(class, fields) {
  fields$format <- fit_format
  fields$call <- lighten_call(fields$call)
  rows <- fields$rows
  if (!is.null(rows$policy) && length(rows$missing) + length(rows$zero)) {
    dropped <- c(rows$missing, rows$zero)
    if (is.unsorted(dropped, strictly = TRUE)) dropped <- sort(unique(dropped))
    if (!is.null(rows$subset)) dropped <- which(rows$subset %in% dropped)
    class(dropped) <- if (rows$policy == "exclude") "exclude" else "omit"
    fields$na.action <- dropped
  }
  `class<-`(retain_fit(fields), c(class, "thetahat_fit"))
}

# do.call() puts whole data frames, functions and environments into a call, and a call of chunks()
# may spell out a password.
lighten_call <- function(call) {
  for (i in seq_along(call)) {
    if (is.symbol(call[[i]])) next
    part <- call[[i]]
    if (is.call(part)) {
      if (is.object(part)) attributes(part) <- NULL
      call[[i]] <- if (call_name(part) == "~") remove_source(part) else lighten_call(part)
      if ("chunks" %in% all.names(part[[1L]])) call[[i]] <- quote(`<chunks>`)
    } else if (inherits(part, "srcref")) {
      call[i] <- list(NULL)
    } else if (!is.language(part) && !is.pairlist(part) && is_bulky(part, names(call)[i])) {
      call[[i]] <- as.symbol(paste0("<", class(part)[1L], ">"))
    }
  }
  call
}

is_bulky <- function(value, name) {
  is_by_row <- any(name == c(per_row_arguments, "offset", "cov"))
  is.recursive(value) || length(value) > if (is_by_row) 1L else 20L
}

check_fit_object <- function(fit, name = "fit") {
  if (!inherits(fit, "thetahat_fit")) {
    if (inherits(fit, c("thetahat_groups", "thetahat_responses"))) abort_several_fits()
    abort_argument(name, "a fit made by thetahat, such as by `fit_ls()`", fit)
  }
  if (!identical(.subset2(fit, "format"), fit_format)) {
    abort("old_fit", "This fit was saved by another version of thetahat. Please fit it again.")
  }
  fit
}

error_kind <- function(weights, sd, scaled) {
  if (!is.null(weights) && !is.null(sd)) {
    abort(
      "bad_argument", "Give `weights` or `sd`, not both.",
      "`sd` is for known error bars, and `weights` for errors known only relative to each other."
    )
  }
  if (!is.null(sd)) {
    return(if (check_flag(scaled, "scaled")) "scaled" else "known")
  }
  if (is.null(weights)) "estimated" else "weighted"
}

# The fields that follow from a weighted sum of squares under normal errors. `log_weights` is the
# sum over the observations of the logarithm of the relative precision.
normal_error_fields <- function(errors, rss, n, rank, log_weights = 0) {
  known <- errors == "known"
  misfit <- if (known) rss else n * (1 + log(rss / n))
  list(
    errors = errors, n = n, df_residual = n - rank, deviance = rss,
    sigma = if (known) 1 else if (n > rank) sqrt(rss / (n - rank)) else NaN,
    log_likelihood = (log_weights - n * log(2 * pi) - misfit) / 2, n_parameters = rank + !known
  )
}

has_rows <- function(fit) !is.null(fit$rows$policy)

# The fit's scope, once it is sure that the data are as they were. Like other helpers that call no
# generic, it also takes the fit without its class, on which `$` is four times as quick.
fit_scope <- function(fit) {
  if (!identical(.subset2(fit, "format"), fit_format)) check_fit_object(fit)
  check_scope(.subset2(fit, "scope"))
}

# All rows and columns of the fit's data that are at hand, as a data frame that shares their memory.
fit_data <- function(fit) {
  scope <- fit_scope(fit)
  data <- scope$data[vapply(scope$data, count_rows, 0L) == scope$n]
  attr(data, "watched") <- attr(scope$data, "watched")
  saved <- attr(scope$data, "saved")
  if (isTRUE(saved$masked)) saved$terms <- list_learnt_terms(fit)
  attr(data, "saved") <- saved
  as_frame(data, scope$n, scope$row_names)
}

# The degrees of freedom of t and F tests, or Inf for z and chi-square tests.
reference_df <- function(fit) UseMethod("reference_df")

#' @export
reference_df.thetahat_fit <- function(fit) {
  fit <- unclass(fit)
  if (is.null(fit$sigma) || identical(fit$errors, "known")) Inf else fit$df_residual
}

# Predictions for the rows that the fit used or, given a `scope` from new_scope(), for all of its
# rows, with NA where a predictor is missing. The result is a list: `fit`; if `se`, their standard
# errors `se` under `vcov` (NULL for the fit's own); and optionally `limits`, a function of a
# quantile that gives two columns of confidence limits, where fit +- quantile * se will not do.
predict_mean <- function(fit, scope = NULL, se = FALSE, vcov = NULL, ...) UseMethod("predict_mean")

# Two columns of limits for a new observation, from a result of predict_mean(). `noise` holds the
# user's `weights` and `sd` for the new rows, as from row_argument().
prediction_limits <- function(fit, prediction, scope, level, noise) UseMethod("prediction_limits")

# The observed response in the rows used.
fit_response <- function(fit) UseMethod("fit_response")

#' @export
fit_response.thetahat_fit <- function(fit) {
  fit <- unclass(fit)
  if (!is.null(fit$response)) take_rows(term_value(fit$response, fit_scope(fit)), fit$rows$index)
}

# For the rows used, a list: `response`, `fitted`, `residuals`, `weights` (the relative precisions,
# or NULL) and `counts` (or NULL).
row_terms <- function(fit) UseMethod("row_terms")

#' @export
row_terms.thetahat_fit <- function(fit) terms_about(fit, predict_mean(fit)$fit)

terms_about <- function(fit, fitted, response = as.vector(fit_response(fit))) {
  c(list(response = response, fitted = fitted, residuals = response - fitted), row_weights(fit))
}

row_weights <- function(fit) {
  fit <- unclass(fit)
  if (!is.null(fit[["stacked"]])) {
    return(fit$stacked)
  }
  weights <- fit[["weights"]]
  counts <- fit[["counts"]]
  list(
    weights = if (!is.null(weights)) take_rows(weights, fit$rows$index),
    counts = if (!is.null(counts)) take_rows(counts, fit$rows$index)
  )
}

# label_rows() for the rows used.
label_own_rows <- function(result, fit) {
  label_rows(result, .subset2(fit, "rows"), .subset2(fit, "scope"))
}

# A list of `nsim` new responses for the rows used, drawn with R's generator.
draw_responses <- function(fit, nsim) UseMethod("draw_responses")

#' @export
draw_responses.thetahat_fit <- function(fit, nsim) {
  terms <- row_terms(fit)
  fit <- unclass(fit)
  mean <- terms$fitted
  if (!is.null(fit$correlation)) {
    whitener <- whitener_of(fit$correlation, terms$weights)
    draw <- function(i) colour_errors(rnorm(length(mean), sd = fit$sigma), whitener)
    return(lapply(seq_len(nsim), function(i) mean + draw(i)))
  }
  lapply(rep.int(length(mean), nsim), rnorm, mean, fit$sigma / sqrt(terms$weights %||% 1))
}

# The same model fitted again, with the named arguments in the list `changes` in place of its own.
refit <- function(fit, changes = list()) UseMethod("refit")

#' @export
refit.thetahat_fit <- function(fit, changes = list()) {
  result <- do.call(fit$fitter, refit_arguments(fit, changes))
  if (inherits(result, "thetahat_fit")) {
    result$call <- fit$call
    # See restore_arguments().
    if (is.call(fit$arguments$subset) && !is.call(result$arguments$subset)) {
      if (!"subset" %in% names(changes)) result$arguments$subset <- fit$arguments$subset
    }
  }
  result
}

refit_arguments <- function(fit, changes) {
  data <- if ("data" %in% names(changes)) changes$data else fit$source %||% fit_data(fit)
  arguments <- restore_arguments(fit, data)
  arguments$data <- data
  arguments[names(changes)] <- changes
  without_nulls(arguments)
}

# The least deviance that is reached with the coefficients in the named vector `held` kept at those
# values.
restricted_deviance <- function(fit, held) UseMethod("restricted_deviance")

#' @export
restricted_deviance.thetahat_fit <- function(fit, held) {
  fixed <- as.list(fit$arguments$fixed)
  fixed[names(held)] <- held
  start <- fit$coefficients[is.finite(fit$coefficients)]
  start <- start[!names(start) %in% names(fixed)]
  changes <- list(fixed = unlist(fixed), start = if (length(start)) start)
  suppressMessages(suppressWarnings(refit(fit, changes)))$deviance
}

# Two columns of profile-likelihood limits for the coefficients named in `parm`, or NULL where the
# Wald limits are exact or are all there is.
profile_limits <- function(fit, parm, level) UseMethod("profile_limits")

#' @export
profile_limits.thetahat_fit <- function(fit, parm, level) NULL

# FALSE if `smaller` is known not to be a special case of `fit`.
nests <- function(fit, smaller) UseMethod("nests")

#' @export
nests.thetahat_fit <- function(fit, smaller) TRUE

# A named list of what summary() holds besides the coefficients.
fit_statistics <- function(fit) UseMethod("fit_statistics")

# Lines of text: those that open print() and summary(), and those that close them. `brief` is TRUE
# for print().
describe_model <- function(fit) UseMethod("describe_model")

describe_statistics <- function(fit, digits, brief) UseMethod("describe_statistics")
