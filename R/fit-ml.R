#' Fit a model by maximum likelihood
#'
#' Fits generalised linear models, distributions, regressions with any kind of noise, censored
#' lifetimes, mixtures, and any other log likelihood that can be written for one row. No starting
#' values are needed.
#'
#' @section Three kinds of formula:
#' * With a `family`, the formula means what it means to [glm()]: `y ~ x + g`. A binomial response
#'   may be 0 and 1, logical, a factor (whose first level is failure), `cbind(successes, failures)`,
#'   or a proportion with the numbers of trials as `weights`. Factors with many levels go after
#'   `|`, as in `y ~ x | worker + year`: see [fixed_effects()].
#' * A density on the right, less its first argument: `y ~ dnorm(a + b * x, sigma)`. Its arguments
#'   are arithmetic, as in [fit_nls()], and names that are not columns are parameters. With no
#'   arguments, as in `y ~ dgamma()`, all are estimated. See [distributions].
#' * A one-sided formula is the log likelihood of each row: `~ dexp(x - loc, rate, log = TRUE)`. The
#'   log of a sum of densities is computed without underflow, and their weights are kept from being
#'   negative.
#'
#' A list of formulas adds likelihoods that share parameters, each over its own complete rows.
#'
#' A [survival::Surv()] response is censored on the right, on the left or to intervals. Its entry
#' times, if any, truncate. A count censored at `a` is known to exceed `a`.
#'
#' @section When the maximum is unusual:
#' * A parameter may end on a bound, at an end of its range (a probability of 0, or an infinite
#'   `size` where counts are not overdispersed), or at the edge of a support that depends on it. It
#'   is reported there, with a note and no standard error. [confint()] still gives limits.
#' * Under separation some coefficients are infinite. They are named in a warning of class
#'   `thetahat_separation`. `penalty = "firth"` gives finite estimates.
#' * Parameters that the data cannot tell apart are named in a warning, and have no standard errors.
#' * In a linear formula, a column that is a combination of earlier ones to 11 digits is named in a
#'   warning, and its coefficient is `NA`. One that is merely close is fitted, as in [fit_ls()]. So
#'   are sums such as `a + b * start + c * end`. Other arithmetic whose terms agree to 6 digits can
#'   be called unidentifiable: put them in `submodels`.
#' * Where a spread can shrink to nothing, the likelihood is unbounded. The fit is then the highest
#'   proper maximum that was found, or an error of class `thetahat_unbounded` if there is none.
#' * Data beyond about 1e150, or below 1e-150, may give a variance or a derivative that double
#'   precision cannot hold. That is an error of class `thetahat_extreme_values`: change the units.
#'
#' @section Standard errors:
#' They come from the observed information, as those of [survival::survreg()] do, and equal those of
#' `glm()` for the logit and for Poisson counts under a log link. They differ a little where
#' `glm()` uses the expected information (other links, and [MASS::glm.nb()]), or a dispersion from
#' Pearson residuals. Here the `sigma` of `gaussian()` and the `shape` of `Gamma()` are coefficients
#' like any other, so `sigma` divides by the number of rows, and tests are z and chi-square. The
#' location of `dlaplace()` has no curvature, and uses the expected information.
#'
#' @param formula Formula of one of the three kinds, or a list of them.
#' @param family `NULL`, or a family, its function or its name: [binomial()], [poisson()], [Gamma()]
#'   or [gaussian()], with any link.
#' @param weights One-sided formula or numeric vector, for a `family` only: as for `glm()`. They are
#'   numbers of trials for a proportion, and relative precisions for `gaussian()` and `Gamma()`.
#' @param truncate `NULL`, or a list with `lower`, `upper` or both: the least and greatest responses
#'   that could have been observed. Each is a number, a numeric vector or a one-sided formula.
#' @param penalty String: `"none"`, or `"firth"` for Firth's bias-reducing penalty with the
#'   `binomial()` or `poisson()` family.
#' @param offset One-sided formula or numeric vector, for a `family` only: added to the linear
#'   predictor.
#' @param constraints One-sided formula such as `~ m1 < m2`, or a list of them: the fit is the best
#'   maximum that meets the condition. It is for a density, since a family has one maximum.
#' @inheritParams fit_nls
#' @return A fit of class `thetahat_ml`: see [thetahat_fit] and [predict.thetahat_ml()].
#' @references Firth, D. (1993). Bias reduction of maximum likelihood estimates. *Biometrika*, 80,
#'   27-38.
#' @seealso [compare_fits()], [derive()], [test_coef()]
#' @examples
#' fit_ml(am ~ wt, mtcars, family = binomial())
#' fit_ml(Wind ~ dweibull(shape, scale), airquality)
#'
#' # The scatter grows with the mean.
#' fit <- fit_ml(dist ~ dnorm(a * speed^b, s * speed), cars)
#' confint(fit)
#'
#' fit_ml(~ log(p * dnorm(waiting, m1, s1) + (1 - p) * dnorm(waiting, m2, s2)), faithful)
#' @examplesIf requireNamespace("survival") && requireNamespace("MASS")
#' life <- fit_ml(survival::Surv(time, cens) ~ dweibull(shape, scale), MASS::motors,
#'   submodels = list(log(scale) ~ I(1 / (temp + 273.15)))
#' )
#' predict(life, data.frame(temp = 150), type = "quantile", p = 0.1, interval = "confidence")
#' @export
fit_ml <- function(
  formula, data = NULL, family = NULL, start = NULL, lower = NULL, upper = NULL, fixed = NULL,
  weights = NULL, counts = NULL, truncate = NULL, penalty = c("none", "firth"), parameters = NULL,
  where = NULL, submodels = NULL, subset = NULL, na.action = NULL, contrasts = NULL, offset = NULL,
  cov = NULL, by = NULL, control = fit_control(), constraints = NULL
) {
  caller <- parent.frame()
  if (!inherits(formula, "formula") && (is.data.frame(formula) || !is.list(formula))) {
    formula <- read_formula(formula, caller, "fit_ml")
  }
  if (inherits(data, "family") || is.function(data)) {
    abort("bad_argument", "The data come second. Name the family, as in `family = binomial()`.")
  }
  columns <- if (is_chunks(data)) data else as_columns(data)
  if (!missing(offset)) {
    offset <- row_argument(substitute(offset), offset, "offset", columns, caller)
    if (is.null(family) && !is.null(offset)) {
      abort("bad_argument", "`offset` needs a `family`. Write it into the density instead.")
    }
    formula <- add_offset(formula, offset)
    columns <- add_offset_column(columns, offset)
  }
  arguments <- list(
    formula = formula, family = if (!is.null(family)) read_family(family), start = start,
    lower = lower, upper = upper, fixed = fixed,
    weights = if (!missing(weights)) {
      row_argument(substitute(weights), weights, "weights", columns, caller)
    },
    counts = if (!missing(counts)) {
      row_argument(substitute(counts), counts, "counts", columns, caller)
    },
    truncate = if (!missing(truncate)) {
      truncate_argument(substitute(truncate), truncate, columns, caller)
    },
    penalty = check_choice(penalty, "penalty", c("none", "firth")), parameters = parameters,
    where = where, submodels = submodels,
    subset = if (!missing(subset)) subset_argument(substitute(subset), subset, columns, caller),
    na.action = paste0("na.", missing_policy(na.action)), contrasts = contrasts,
    control = if (missing(control)) default_control else check_control(control)
  )
  arguments$constraints <- constraints
  if (!is.null(cov)) {
    arguments <- add_error_model(arguments, cov, NULL, columns)
  }
  if (!missing(by) && !is.null(with_tilde(by, "by = ~ group"))) {
    return(fit_groups("fit_ml", arguments, columns, by, match.call(), caller))
  }
  if (!is.null(family) && has_absorbed_factors(formula)) {
    return(fit_absorbed("fit_ml", arguments, columns, match.call()))
  }
  if (is_chunks(data)) {
    return(warn_likelihood(fit_ml_chunks(data, arguments, match.call())))
  }
  problem <- solve_likelihood(likelihood_problem(arguments, columns))
  warn_likelihood(new_ml_fit(problem, match.call()))
}
