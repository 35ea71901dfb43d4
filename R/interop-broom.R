#' Use a fit with other packages
#'
#' Fits work with the generics of these packages, and their tests are t and F, or z and chi-square,
#' just as those of [summary.thetahat_fit()] are.
#'
#' * broom: `tidy()`, `glance()` and `augment()`, also for fits by group and for several responses.
#'   As in [predict()], `.fitted` and `.resid` are on the scale of the response unless
#'   `type.predict` and `type.residuals` say otherwise; for [glm()], broom's default is the link.
#' * sandwich: `sandwich()`, `vcovHC()`, `vcovCL()`, `vcovHAC()` and others built on `estfun()` and
#'   `bread()`. `vcovCL()` defaults to `type = "HC0"` for all but `lm` objects, so ask for `"HC1"`
#'   to match those. [vcov()][vcov.thetahat_fit] gives the same estimates faster, and takes
#'   `cluster = ~ id` for curves and densities too.
#' * lmtest: `coeftest()`, `coefci()`, `waldtest()` and `lrtest()`. A posterior is treated as
#'   normal. Diagnostics such as `bptest()` refit the formula by ordinary least squares, as they do
#'   for [glm()], with each row repeated by its `counts`: prefer [check_fit()].
#' * car: `linearHypothesis()`, `deltaMethod()`, `confidenceEllipse()`, `vif()` and `Anova()`. The
#'   last is [anova()] of the same `type`. Given `vcov.`, `white.adjust` or another
#'   `test.statistic`, it makes Wald tests. Type III never depends on the contrasts.
#' * multcomp: `glht()`.
#' * emmeans: `emmeans()` and all that starts from `ref_grid()`. A curve or a density is summarised
#'   by its mean, or by another `type` of [predict.thetahat_ml()] given as `mode`. Those values
#'   include any offset, so set the exposure with `at`: `offset` and `submodel` are for the linear
#'   predictor of a linear formula.
#' * ggplot2: `geom_smooth(method = fit_ls)`, and likewise `fit_nls`, `fit_ml` and `fit_bayes`, with
#'   bands. ggplot2 has a `derive()` of its own, which hides this package's if it is attached later:
#'   write `thetahat::derive()`.
#' * posterior and loo: see [posterior_draws].
#'
#' An argument that these methods cannot honour is an error. A clustered covariance from
#' [vcov()][vcov.thetahat_fit] brings its degrees of freedom to broom, `coeftest()`, `coefci()`,
#' car, multcomp and emmeans.
#'
#' Apart from broom's, these need a single fit: take one out of a set with `fits[[1]]`.
#'
#' @param x A fit, or a set of fits by group or by response.
#' @param conf.int Logical: whether to add the limits of [confint()].
#' @param conf.level Number between 0 and 1.
#' @param exponentiate Logical: whether to give `exp()` of the estimates and their limits, such as
#'   odds ratios. It applies to the coefficients of a linear formula, and to parameters on a log or
#'   logit scale. Others, such as `sigma` or `size`, stay as they are.
#' @param data,newdata Data frames. `newdata` gives rows to predict. Otherwise the rows that were
#'   fitted are taken from `data`, which by default is the fit's own.
#' @param se_fit Logical: whether to add standard errors of the fitted values.
#' @param interval String: as for [predict.thetahat_fit()].
#' @param type.predict,type.residuals Strings: the `type` of `predict()` and of `residuals()`.
#' @param ... For `tidy()`, arguments of `confint()` such as `method` and `vcov`. For `augment()`,
#'   arguments of `predict()` such as `type`.
#' @return `tidy()` gives a tibble with a row for each coefficient, `glance()` one with a single
#'   row, and `augment()` the data with `.fitted` and, where there is a response, `.resid`. For a
#'   set of fits, the first columns name the group or the response.
#' @examplesIf requireNamespace("broom", quietly = TRUE)
#' fit <- fit_ml(am ~ wt, mtcars, family = binomial())
#' broom::tidy(fit, conf.int = TRUE, exponentiate = TRUE)
#' broom::glance(fit)
#' broom::augment(fit, newdata = data.frame(wt = 2:4), interval = "confidence")
#' @name other_packages
NULL

new_tibble <- function(columns) {
  columns <- columns[!vapply(columns, is.null, NA)]
  table <- as_frame(
    lapply(columns, function(column) if (is.null(dim(column))) unname(column) else column),
    NROW(columns[[1L]])
  )
  `class<-`(table, c("tbl_df", "tbl", "data.frame"))
}

#' @rdname other_packages
#' @method tidy thetahat_fit
#' @exportS3Method generics::tidy thetahat_fit
tidy.thetahat_fit <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  vcov <- given_covariance(x, list(...)[["vcov"]])
  table <- coefficient_table(x, vcov)
  has_tests <- !inherits(x, "thetahat_bayes")
  limits <- if (check_flag(conf.int, "conf.int")) {
    # Packages such as modelsummary pass arguments of their own.
    options <- list(...)[intersect(...names(), c("method", "type"))]
    options$vcov <- vcov
    do.call(confint, c(list(x, level = conf.level), options))
  }
  is_log <- if (check_flag(exponentiate, "exponentiate")) find_log_scale_coefficients(x)
  scale <- function(values) if (!is.null(values)) replace(values, is_log, exp(values[is_log]))
  new_tibble(list(
    term = as.character(rownames(table)), estimate = scale(table[, 1L]), std.error = table[, 2L],
    statistic = if (has_tests) table[, 3L], p.value = if (has_tests) table[, 4L],
    conf.low = scale(limits[, 1L]), conf.high = scale(limits[, 2L])
  ))
}

# Whether each coefficient is on a log or logit scale: that of a linear formula, and any parameter
# that the model uses only inside exp() or plogis(), or in the location of a logarithm.
find_log_scale_coefficients <- function(fit) {
  model <- fit$model
  if (!is.null(get_design(fit))) {
    return(seq_along(fit$coefficients) <= length(get_design(fit)$names))
  }
  natural <- integer()
  visit <- function(code) {
    if (call_name(code) %in% c("exp", ".logistic")) {
      return(invisible())
    }
    if (is.call(code)) {
      for (argument in as.list(code)[-1L]) visit(argument)
    } else if (startsWith(as.character(code), ".s")) {
      visit(model$shared[[term_numbers(code)]])
    } else if (is.symbol(code)) {
      natural <<- c(natural, code_needs(model, list(code))$slots)
    }
  }
  for (part in model$parts) {
    key <- part$likelihood$distribution$key
    is_log <- identical(key, "lnorm") ||
      (call_name(part$sources$response) == "log" && all(key %in% c("norm", "logis", "laplace")))
    codes <- part$expressions
    for (code in codes[!(is_log & names(codes) %in% c("mean", "argument1"))]) visit(code)
  }
  is_log <- logical(length(fit$coefficients))
  for (slot in model$slots[setdiff(seq_along(model$slots), natural)]) {
    is_log[slot$offset + seq_len(slot$size)] <- TRUE
  }
  if (!any(is_log)) {
    abort(
      "bad_argument",
      "`exponentiate` needs coefficients on a log or logit scale, and this fit has none.",
      "For any function of the parameters, use `derive()`."
    )
  }
  is_log
}

#' @rdname other_packages
#' @method glance thetahat_fit
#' @exportS3Method generics::glance thetahat_fit
glance.thetahat_fit <- function(x, ...) {
  spread <- sigma(x)
  spread <- if (length(spread) == 1L && !is.na(spread)) spread
  if (inherits(x, "thetahat_bayes")) {
    return(new_tibble(list(method = x$method, sigma = spread, nobs = x$n)))
  }
  statistics <- fit_statistics(x)
  test <- c(statistics$fstatistic, statistics$chisq.statistic)
  new_tibble(list(
    r.squared = statistics$r.squared, adj.r.squared = statistics$adj.r.squared, sigma = spread,
    statistic = test[1L],
    p.value = if (length(test)) test_p_value(test[[1L]], test[[2L]], reference_df(x)),
    df = test[2L], logLik = x$log_likelihood, AIC = AIC(x), BIC = BIC(x), deviance = deviance(x),
    df.residual = x$df_residual, nobs = x$n, converged = x$converged
  ))
}

#' @rdname other_packages
#' @method augment thetahat_fit
#' @exportS3Method generics::augment thetahat_fit
augment.thetahat_fit <- function(
  x, data = NULL, newdata = NULL, se_fit = FALSE, interval = c("none", "confidence", "prediction"),
  conf.level = 0.95, type.predict = NULL, type.residuals = NULL, ...
) {
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  # Without this, `na.exclude` would pad the results.
  if (has_rows(x)) {
    x$rows$policy <- "omit"
  }
  options <- c(list(...), type = type.predict)
  if (!is.null(x$design) && asks_for_terms(options$type)) {
    abort("bad_argument", "Ask `predict()` for the terms.")
  }
  prediction <- do.call(predict, c(options, list(
    object = x, newdata = newdata, interval = interval, level = conf.level,
    se.fit = check_flag(se_fit, "se_fit")
  )))
  fitted <- cbind(if (se_fit) prediction$fit else prediction)
  added <- list(
    .fitted = fitted[, 1L], .lower = if (interval != "none") fitted[, 2L],
    .upper = if (interval != "none") fitted[, 3L], .se.fit = if (se_fit) prediction$se.fit
  )
  rows <- if (is.null(newdata)) fitted_rows(x, data) else as_columns(newdata, "newdata")
  if (is.null(newdata) && !is.null(type.residuals)) {
    added$.resid <- residuals(x, type = type.residuals)
  } else if (!length(options) || identical(options, list(type = "response"))) {
    added$.resid <- if (is.null(newdata)) residuals(x) else new_residuals(x, newdata, added$.fitted)
  }
  if (is.null(newdata) && inherits(x, "thetahat_ls") && is.null(x$correlation)) {
    added[c(".hat", ".cooksd", ".std.resid")] <- list(hatvalues(x), cooks.distance(x), rstandard(x))
  }
  labels <- attr(rows, "row_names")
  new_tibble(c(
    list(.rownames = if (is.character(labels)) labels), rows[!names(rows) %in% names(added)], added
  ))
}

# The rows of `data`, or of the fit's own columns, that the fit used.
fitted_rows <- function(fit, data) {
  columns <- if (is.null(data)) {
    own <- as_columns(fit_data(fit))
    used <- names(own) %in% c(fit$scope$columns, unlist(lapply(c(fit$formula), all.vars)))
    structure(own[used], row_names = attr(own, "row_names"))
  } else {
    as_columns(data)
  }
  n <- if (length(columns)) NROW(columns[[1L]]) else fit$scope$n
  if (n != fit$scope$n && n != fit$rows$n) abort_length("data", numeric(n), fit$scope$n)
  index <- if (n == fit$scope$n) fit$rows$index
  structure(
    lapply(columns, take_rows, index), row_names = take_rows(attr(columns, "row_names"), index)
  )
}

# NULL unless `newdata` holds a response that is one plain number for each row.
new_residuals <- function(fit, newdata, fitted) {
  term <- fit$response
  needed <- all.vars(term$expression)
  if (!isTRUE(term$portable) || !all(intersect(needed, fit$scope$columns) %in% names(newdata))) {
    return(NULL)
  }
  as.double(term_value(term, new_scope(fit$scope, newdata, needed))) - fitted
}
