# Methods for car. See ?other_packages.

get_car_method <- function(generic, class) {
  utils::getS3method(generic, class, envir = asNamespace("car"))
}

# The covariance that car's `vcov.` or `white.adjust` stands for, or NULL for the fit's own.
read_car_covariance <- function(fit, vcov., white.adjust) {
  if (isFALSE(white.adjust)) {
    return(if (is.function(vcov.)) vcov.(fit) else vcov.)
  }
  if (!is.null(vcov.)) abort("bad_argument", "Give `vcov.` or `white.adjust`, not both.")
  vcovHC.thetahat_fit(fit, if (!isTRUE(white.adjust)) toupper(white.adjust))
}

# A copy of the fit as car should see it under `vcov`, a result of given_covariance(): with the
# degrees of freedom of any clusters, and with NA for each coefficient that has no standard error.
prepare_for_car <- function(fit, vcov) {
  if (!is.null(get_clusters(vcov))) fit$df_residual <- get_test_df(fit, vcov)
  fit$covariance <- vcov %||% get_covariance_matrix(fit)
  fit$aliased <- is.na(diagonal_of(fit$covariance))
  fit$coefficients[fit$aliased] <- NA_real_
  fit
}

# car has one number of degrees of freedom for all its tests.
check_car_clusters <- function(vcov) {
  if (!is.null(get_clusters(vcov)$codes)) {
    abort(
      "not_supported", "car cannot use the Satterthwaite degrees of freedom of `\"CR2\"`.",
      "Use `test_coef()`, or another `type` of covariance."
    )
  }
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.thetahat_fit <- function(
  model, hypothesis.matrix, rhs = NULL, test = NULL, vcov. = NULL, white.adjust = FALSE, ...
) {
  given <- given_covariance(model, read_car_covariance(model, vcov., white.adjust))
  check_car_clusters(given)
  test <- check_choice(test %||% customary_test(model, given), "test", c("F", "Chisq"))
  model <- prepare_for_car(model, given)
  default <- get_car_method("linearHypothesis", "default")
  arguments <- list(...)
  do.call(check_dots_empty, arguments[!names(arguments) %in% names(formals(default))])
  arguments$singular.ok <- arguments$singular.ok %||% TRUE
  vcov. <- if (!is.null(given)) vcov(model, complete = FALSE)
  do.call(default, c(list(model, hypothesis.matrix, rhs, test, vcov.), arguments))
}

#' @exportS3Method car::Anova
Anova.thetahat_fit <- function(
  mod, type = 2, test.statistic = NULL, vcov. = NULL, white.adjust = FALSE, singular.ok = NULL, ...
) {
  check_dots_empty(...)
  if (inherits(mod, "thetahat_bayes")) {
    abort("not_supported", "A posterior has no tests of terms.", "Compare two with `anova()`.")
  }
  given <- given_covariance(mod, read_car_covariance(mod, vcov., white.adjust))
  check_car_clusters(given)
  own <- if (is.null(given)) c(F = "F", Chisq = "LR")[[customary_test(mod)]]
  tests <- unique(c(own, customary_test(mod, given), "Wald", "Chisq", "F"))
  test <- check_choice(test.statistic %||% tests[1L], "test.statistic", tests)
  if (isFALSE(singular.ok) && any(mod$aliased)) {
    abort("not_estimable", "Some coefficients are aliased, and `singular.ok` is FALSE.")
  }
  if (identical(test, own)) {
    return(anova(mod, type = type))
  }
  if (is.null(mod$design)) abort("not_linear", "Wald tests of terms need a linear formula.")
  is_third <- check_choice(as.character(type), "type", c("2", "3", "II", "III")) %in% c("3", "III")
  mod <- prepare_for_car(mod, given)
  own <- seq_along(mod$design$names)
  mod[c("coefficients", "aliased")] <- list(mod$coefficients[own], mod$aliased[own])
  mod$covariance <- mod$covariance[own, own, drop = FALSE]
  if (is_third) check_type3_estimable(mod)
  map <- if (is_third) to_centred_contrasts(mod$design)
  if (!is.null(map)) {
    mod$coefficients[] <- map %*% mod$coefficients
    mod$covariance[] <- map %*% tcrossprod(mod$covariance, map)
  }
  get_car_method("Anova", "default")(
    mod, as.character(type), if (test == "F") "F" else "Chisq", vcov(mod, complete = FALSE)
  )
}

# car's method for lm() draws the F ellipse, and its default the chi-square one.
#' @exportS3Method car::confidenceEllipse
confidenceEllipse.thetahat_fit <- function(model, ..., vcov. = NULL) {
  given <- given_covariance(model, vcov.)
  check_car_clusters(given)
  class <- if (customary_test(model, given) == "F") "lm" else "default"
  model <- prepare_for_car(model, given)
  get_car_method("confidenceEllipse", class)(model, ..., vcov. = model$covariance)
}

#' @exportS3Method car::vif
vif.thetahat_fit <- function(mod, type = "terms", ...) {
  check_dots_empty(...)
  check_choice(type, "type", "terms")
  table <- variance_inflation(mod)
  if (all(table$df == 1L)) {
    return(setNames(table$vif, table$term))
  }
  `dimnames<-`(
    cbind(table$vif, table$df, table$se_factor),
    list(table$term, c("GVIF", "Df", "GVIF^(1/(2*Df))"))
  )
}
