#' Bayesian estimation
#'
#' Gives the posterior of any model that [fit_ls()], [fit_nls()] or [fit_ml()] takes, or of one of
#' their fits. Nothing is compiled.
#'
#' A formula with a `family`, a density or no left side means what it means to [fit_ml()]. Any other
#' is a mean with normal errors: linear, as in [fit_ls()], if every name on its right is data, and
#' otherwise a curve, as in [fit_nls()]. Unless `sd` gives known error bars, the errors' standard
#' deviation is one more coefficient, `sigma`; several responses have `sigma.y1`, `sigma.y2` and so
#' on. Where `sd` or `weights` use `.fitted`, that dependence is part of the likelihood.
#'
#' # Priors
#'
#' Each prior is a formula `name ~ dfoo(...)`, with any continuous density of [fit_ml()].
#'
#' On the left may stand:
#'
#' * one coefficient, such as `k`, `(Intercept)` or `top[treated]`, in backticks if its name is not
#'   valid R;
#' * `top`, `top[drug]` or a factor's name, for each of its coefficients without a prior of its own.
#'   If a level is itself called `drug`, name that one as `top["drug"]`;
#' * `a + b`, for both;
#' * `.`, for all the others, apart from a family's `sigma` or `shape` and the parameters of priors.
#'
#' A prior is cut to its parameter's range and bounds, and normalised again: a normal prior on a
#' standard deviation is half-normal. It is never rescaled. `dflat()` and `dreciprocal()`, which is
#' proportional to `1 / x`, are improper unless the bounds are finite.
#'
#' A coefficient with no prior gets a flat one if it enters linearly, is a normal's standard
#' deviation, or has finite bounds. Any other needs a prior, except for `method = "map"`, since a
#' flat one on a nonlinear parameter usually leaves the posterior improper while the chains look
#' healthy.
#'
#' The arguments of a prior may be numbers, workspace values, summaries of the data such as `sd(y)`,
#' and other parameters. `theta[school] ~ dnorm(mu, tau)` is a hierarchical model, and may be
#' written in that natural way: the sampler centres each level as far as its data warrant. Its
#' arguments may use columns that are constant within a level, as in `dnorm(mu[district], tau)` or
#' `dnorm(a + b * size, tau)`.
#'
#' Under a hierarchical prior such as `school ~ dnorm(0, tau)`, a factor in a linear formula has a
#' coefficient for every level, so that no result depends on the reference level. Under a prior with
#' constant arguments it keeps its contrasts.
#'
#' # Methods
#'
#' `"auto"` takes `"exact"` if it applies, else `"quadrature"`, else `"nuts"`.
#'
#' * `"exact"` is a closed form. It serves a normal linear model with flat priors, or with known
#'   noise and normal priors; a probability with a beta prior; and a Poisson or exponential rate
#'   with a gamma prior.
#' * `"quadrature"` serves one or two parameters. It is adaptive integration, which is deterministic
#'   and follows skewness, bounds and several modes.
#' * `"nuts"` serves any model. It is the No-U-Turn sampler, with a metric learned from draws and
#'   gradients: dense up to 200 parameters, and diagonal beyond.
#' * `"map"` serves any model with a mode. It gives the mode, and Laplace's normal approximation
#'   around it.
#'
#' Chains run on threads and start near the mode. [set.seed()] fixes their draws, whatever the
#' number of threads. A normal linear model is sampled from its sufficient statistics, at a cost
#' that does not depend on the number of rows. A chain that diverges begins again with shorter
#' steps. Chains of 2000 draws or more in all that mix too slowly are run again, 4 or 16 times as
#' long, and thinned.
#'
#' A warning names the parameters and the remedy if divergences remain, R-hat passes 1.01, an
#' effective sample size is below 400, the posterior seems improper, or it has several modes of
#' comparable mass.
#'
#' @param formula Formula or list of formulas; or a fit, whose model, rows, errors and bounds are
#'   then used, with any other arguments in place of its own.
#' @param prior List of formulas such as `k ~ dlnorm(0, 1)`, or one formula. See "Priors".
#' @param method String: `"auto"`, `"exact"`, `"quadrature"`, `"nuts"` or `"map"`.
#' @param draws Whole number: the draws to keep from each chain.
#' @param warmup Whole number: the iterations with which each chain tunes itself. `NULL` stops when
#'   the metric has converged, after 135 to 942.
#' @param chains Whole number: how many Markov chains.
#' @param constraints One-sided formula, or a list of them: inequalities such as `~ mu1 < mu2`,
#'   outside which the prior is zero.
#' @inheritParams fit_nls
#' @inheritParams fit_ml
#' @return A fit of class `c("thetahat_bayes", "thetahat_fit")`. See [coef.thetahat_bayes()],
#'   [summary.thetahat_bayes()], [predict.thetahat_bayes()], [derive.thetahat_bayes()],
#'   [marginal_likelihood()], [its plots][plot_posterior] and [its draws][posterior_draws].
#'   `logLik()` and `deviance()` are taken at the posterior mean, or for `"map"` at the mode.
#' @references Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn sampler. *Journal of Machine
#'   Learning Research* 15, 1593-1623.
#'
#'   Seyboldt, Carlson and Carpenter, arXiv:2603.18845, for the metric.
#' @examples
#' fit_bayes(am ~ wt + hp, mtcars, family = binomial(), prior = list(. ~ dnorm(0, 10)))
#'
#' # A fit's model under Bayes
#' curve <- fit_nls(rate ~ top * conc / (half + conc), Puromycin)
#' summary(fit_bayes(curve, prior = list(half ~ dlnorm(-3, 2))))
#'
#' # A hierarchical model
#' fit_bayes(
#'   weight ~ dnorm(mean[feed], s), chickwts,
#'   prior = list(mean[feed] ~ dnorm(mu, tau), mu ~ dnorm(250, 100), tau ~ dcauchy(0, 50))
#' )
#' @export
fit_bayes <- function(formula, data = NULL, prior = NULL, family = NULL,
                      method = c("auto", "exact", "quadrature", "nuts", "map"), draws = 1000L,
                      warmup = NULL, chains = 4L, start = NULL, lower = NULL, upper = NULL,
                      fixed = NULL, weights = NULL, sd = NULL, counts = NULL, scaled = FALSE,
                      truncate = NULL, parameters = NULL, where = NULL, submodels = NULL,
                      constraints = NULL, subset = NULL, na.action = NULL, contrasts = NULL,
                      offset = NULL, cov = NULL, by = NULL, control = fit_control()) {
  caller <- parent.frame()
  call <- match.call()
  base <- if (inherits(formula, "thetahat_fit")) check_fit_object(formula)
  if (is.null(base) && (is.data.frame(formula) || !is.list(formula))) {
    formula <- read_formula(formula, caller, "fit_bayes")
  }
  if (
    inherits(data, c("family", "formula")) ||
      (is.list(data) && length(data) && inherits(data[[1L]], "formula"))
  ) {
    abort(
      "bad_argument",
      "The data come second. Name the other arguments, as in `prior = list(k ~ dexp(1))`."
    )
  }
  data <- data %||% if (!is.null(base)) base$source %||% fit_data(base)
  columns <- if (is_chunks(data)) data else as_columns(data)
  if (!missing(offset)) {
    offset <- row_argument(substitute(offset), offset, "offset", columns, caller)
    formula <- add_offset(formula, offset)
    columns <- add_offset_column(columns, offset)
  }
  arguments <- list(
    formula = formula, prior = prior, family = if (!is.null(family)) read_family(family),
    method = check_choice(method, "method", c("auto", bayes_methods)),
    draws = check_count(draws, "draws"),
    warmup = if (!is.null(warmup)) check_count(warmup, "warmup", 0L),
    chains = check_count(chains, "chains", most = 1000L), start = start, lower = lower,
    upper = upper, fixed = fixed,
    weights = response_argument(substitute(weights), weights, "weights", columns, caller),
    sd = response_argument(substitute(sd), sd, "sd", columns, caller),
    counts = row_argument(substitute(counts), counts, "counts", columns, caller),
    scaled = check_flag(scaled, "scaled"),
    truncate = truncate_argument(substitute(truncate), truncate, columns, caller),
    parameters = parameters, where = where, submodels = submodels, constraints = constraints,
    subset = subset_argument(substitute(subset), subset, columns, caller),
    na.action = paste0("na.", missing_policy(na.action)), contrasts = contrasts,
    control = check_control(control)
  )
  arguments["cov"] <- list(NULL)
  if (!is.null(cov)) arguments <- add_error_model(arguments, cov, NULL, columns)
  if (!is.null(base)) {
    arguments <- inherit_arguments(arguments, base, data, setdiff(names(call), "formula"))
  }
  if (length(arguments$constraints)) {
    arguments$constraints <- read_constraints(
      arguments$constraints, c(c(arguments$formula), c(arguments$prior)), arguments$where
    )
  }
  if (!missing(by) && !is.null(with_tilde(by, "by = ~ group"))) {
    return(fit_groups(
      "fit_bayes", arguments[names(arguments) != "kind"], columns, by, call, caller
    ))
  }
  if (is_chunks(data)) {
    return(warn_bayes(fit_bayes_chunks(data, arguments, call)))
  }
  problem <- bayes_model(arguments, columns, base$coefficients)
  warn_bayes(new_bayes_fit(solve_bayes(problem), call))
}

# The arguments of `fit`, apart from those that were `given`.
inherit_arguments <- function(arguments, fit, data, given) {
  # Each fit masks the environments of its own formulas.
  slim <- function(value) if (is.call(value)) slim_formula(value, NULL) else value
  own <- restore_arguments(fit, data)[lengths(fit$arguments) > 0L]
  own[names(own) %in% row_arguments] <- lapply(own[names(own) %in% row_arguments], slim)
  foreign <- setdiff(names(own), c(names(arguments), "penalty"))
  foreign <- foreign[!vapply(own[foreign], isFALSE, NA)]
  if (length(foreign) || !fit$fitter %in% c("fit_ls", "fit_nls", "fit_ml", "fit_bayes")) {
    abort(
      "not_supported",
      paste0(
        "`fit_bayes()` cannot take a fit made ",
        if (length(foreign)) {
          paste("with", backticked(foreign))
        } else {
          paste0("by `", fit$fitter, "()`")
        },
        "."
      ),
      if ("robust" %in% foreign) "Write its errors as a density, such as `dstudent()`."
    )
  }
  taken <- setdiff(intersect(names(own), names(arguments)), given)
  arguments[taken] <- own[taken]
  arguments$kind <- switch(fit$fitter, fit_ls = "linear", fit_nls = "curve")
  arguments
}

# In the order of BayesStatus in src/bayes/fitter.h.
bayes_statuses <- c("fitted", "no support", "improper", "no mode", "rough quadrature")

# Adds the `solution` and its `seed` to a result of bayes_model(), or stops if there is none.
solve_bayes <- function(problem) {
  request <- problem$request
  total <- as.double(request$draws) * request$chains
  if (total * (sum(is.na(problem$model$fixed)) + 6) > max_result_cells) {
    abort(
      "too_large",
      paste(
        format_count(total),
        "draws of this model would take more than 4 GB. Ask for fewer `draws` or `chains`."
      )
    )
  }
  problem$seed <- stream_seed()
  problem$solution <- run_bayes(problem, total)
  status <- bayes_statuses[problem$solution$status]
  variances <- if (status == "fitted") diagonal_of(problem$solution$covariance) else NA
  if (!isTRUE(all(abs(log10(variances)) < 307))) check_scale(problem)
  if (status != "fitted") abort_bayes(problem, status)
  if (length(problem$model$externals)) {
    check_per_row(replace(
      problem, "solution",
      list(list(
        theta = replace(request$start, is.na(problem$model$fixed), problem$solution$median)
      ))
    ))
  }
  problem
}

run_bayes <- function(problem, total) {
  progress <- progress_reporter("Sampling", total)
  threads <- thread_count(problem$arguments$control)
  if (!is.null(problem$chunks)) {
    return(run_bayes_on_chunks(problem, progress, threads))
  }
  cpp_fit_bayes(problem, problem$seed, progress, threads)
}
