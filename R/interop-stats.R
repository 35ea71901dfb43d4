#' More of what works for lm()
#'
#' For a fit with a linear formula, these give what they give for [lm()] or [glm()]. So do [step()],
#' [termplot()], [weighted.residuals()] and `MASS::stepAIC()`.
#'
#' A fit is not an `lm` object, and stores no per-row results: write `residuals(fit)` and
#' `fitted(fit)`, since `fit$residuals` is `NULL`. Functions that read an `lm` object's QR
#' decomposition stop with an error. These are [lm.influence()], [influence.measures()],
#' [covratio()], [dffits()], [proj()] and `MASS::boxcox()`: see [thetahat_influence] instead.
#'
#' @param object A fit. `effects()` needs one by [fit_ls()], without `cov` or `robust`.
#' @param ... Passed to the method for `lm`.
#' @return What the function of the same name gives for an [lm()] or [glm()] fit.
#' @examples
#' fit <- fit_ls(breaks ~ wool + tension, warpbreaks)
#' dummy.coef(fit)
#' labels(fit)
#' termplot(fit, terms = "tension", se = TRUE, partial.resid = TRUE)
#' @name like_lm
NULL

# The fields of an lm object that describe the design, with the fit's own coefficients.
lm_outline <- function(fit) {
  structure(class = "lm", list(
    terms = terms(fit), coefficients = fit$coefficients[seq_along(fit$design$names)],
    xlevels = design_levels(fit$design), contrasts = design_contrasts(fit$design),
    assign = fit$design$assign, model = model.frame(fit)
  ))
}

# The same with the QR decomposition of the weighted model matrix.
lm_decomposition <- function(fit, response = numeric(fit$rows$n)) {
  outline <- lm_outline(fit)
  aliased <- is.na(outline$coefficients)
  weights <- Reduce(product_of, row_weights(fit), rep.int(1, fit$rows$n))
  found <- lm.wfit(model.matrix(fit), response, weights, tol = if (any(aliased)) 1e-7 else 0)
  if (any(is.na(found$coefficients) != aliased)) {
    abort("not_supported", "The design is too ill-conditioned for the method of `lm()`.")
  }
  outline[names(found)] <- found
  outline
}

#' @rdname like_lm
#' @export
dummy.coef.thetahat_fit <- function(object, ...) dummy.coef(lm_outline(object), ...)

#' @rdname like_lm
#' @export
alias.thetahat_fit <- function(object, ...) alias(lm_decomposition(object), ...)

#' @rdname like_lm
#' @export
effects.thetahat_fit <- function(object, ...) {
  if (!inherits(object, "thetahat_ls") || !is.null(object$correlation %||% object$robust)) {
    abort("not_supported", "`effects()` needs a fit by `fit_ls()`, without `cov` or `robust`.")
  }
  offset <- take_rows(fit_bound(object)$offset, object$rows$index) %||% 0
  effects(lm_decomposition(object, as.double(fit_response(object)) - offset), ...)
}

#' @rdname like_lm
#' @export
labels.thetahat_fit <- function(object, ...) {
  assign <- object$design$assign
  term_labels(object)[unique(assign[!is.na(object$coefficients[seq_along(assign)])])]
}

#' @rdname like_lm
#' @export
variable.names.thetahat_fit <- function(object, ...) names(coef(object, complete = FALSE))

#' @rdname like_lm
#' @export
case.names.thetahat_fit <- function(object, ...) {
  as.character(row_labels(fit_scope(object), object$rows$index))
}

#' @rdname like_lm
#' @export
family.thetahat_fit <- function(object, ...) {
  family <- object$model$family %||% object[["absorbed"]]$family
  if (is.null(family) && !is.null(object$errors)) {
    return(gaussian())
  }
  if (is.null(family) || !is.null(family$linkinv)) {
    abort("not_supported", "This fit has no `family` with one of R's named links.")
  }
  get_family_object(family)
}

# The residuals on the scale of the linear predictor, plus each term's part of it.
partial_residuals <- function(fit) residuals(fit, "working") + predict(fit, type = "terms")

# Questions that need a single fit, when put to several.
#' @evalNamespace sprintf("S3method(%s,%s,abort_several_fits)", rep(c(
#'   "alias", "cooks.distance", "dfbeta", "dfbetas", "dummy.coef", "effects", "extractAIC",
#'   "hatvalues", "kappa", "logLik", "model.frame", "profile", "rstandard", "rstudent", "simulate",
#'   "terms", "update", "car::Anova", "car::linearHypothesis", "lmtest::coefci", "lmtest::coeftest",
#'   "lmtest::lrtest", "lmtest::waldtest", "loo::loo", "multcomp::modelparm", "posterior::as_draws",
#'   "sandwich::estfun", "sandwich::vcovBS"
#' ), each = 2L), c("thetahat_groups", "thetahat_responses"))
abort_several_fits <- function(...) abort(c("several_fits", "bad_argument"), several_fits_message)

several_fits_message <- c(
  "This needs a single fit, but there is one for each group or response.",
  "Take one out, as in `fits[[1]]`, or ask each in turn with `lapply()`."
)
