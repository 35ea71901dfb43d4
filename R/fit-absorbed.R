#' Factors with many levels
#'
#' In `y ~ x | worker + year`, each level of the factors after `|` has an effect of its own. These
#' fixed effects are estimated exactly as dummy variables would be, but are left out of `coef()` and
#' the tables, and cost time in proportion to the rows. It works in [fit_ls()], and in [fit_ml()]
#' with a `family`. `fixed_effects()` lists the effects.
#'
#' Any column may follow `|`, whatever its type, and `firm:year` has a level for each combination.
#' The factors take the place of the intercept. A predictor that they determine, such as a worker's
#' year of birth, is named in a warning, and its coefficient is `NA`.
#'
#' # Inference
#'
#' Degrees of freedom, standard errors, leverages and the errors of predictions are those of [lm()]
#' or [glm()] with dummies, for any number of factors. So a gaussian or Gamma family takes its
#' dispersion from the Pearson residuals, has t tests, and has no `sigma` or `shape` coefficient.
#'
#' With clusters, the small-sample factor of `"HC1"` does not count the levels of a factor that is
#' nested in them. `"CR2"` and `"CR3"` need every factor after `|` to be nested: enter the others
#' before it. [check_fit()] makes only its checks of single rows.
#'
#' A singleton, the only row of its level, is fitted exactly and says nothing about the
#' coefficients. Singletons are kept and counted in a note. With a family, rows are separated if
#' the likelihood is highest with their fitted value at 0 or 1, as in a level whose counts are all
#' zero. They are found, reported and given that value, and the other rows are fitted without them.
#'
#' A binomial fit with few rows in each level has biased coefficients, as it has with dummies.
#'
#' # Normalisation
#'
#' The first factor has an effect for every level, and each other factor has 0 for its first level,
#' as in `lm(y ~ 0 + worker + year + x)`. Where the levels fall into sets that no row connects, each
#' set has its own reference levels. Effects in different sets cannot be compared, and a prediction
#' that mixes sets is `NA`. An effect that this does not identify has no standard error.
#'
#' # Method
#'
#' The largest factor is eliminated exactly. The system for the others is factored, densely or
#' sparsely, or is solved by conjugate gradients to ten digits where that is quicker. Leverages and
#' the errors of levels always need the factorisation: for thousands of well connected levels
#' besides the largest factor's it takes seconds, and beyond 10,000 it must be sparse.
#'
#' @param fit A fit whose formula has factors after `|`.
#' @param se Logical: whether to give standard errors.
#' @return A data frame with a row for each level: the `factor`, the `level`, its `estimate` and
#'   `std.error`, its number of observations `n`, and its connected `component`.
#' @seealso [thetahat_combinations] for the options that go with `|`.
#' @examples
#' fit <- fit_ls(uptake ~ log(conc) | Plant, CO2)
#' summary(fit, vcov = ~Plant)
#' head(fixed_effects(fit))
#'
#' fit_ml(breaks ~ wool | tension, warpbreaks, family = poisson())
#' @name fixed_effects
NULL

# The arguments that cannot go with `|`, and why.
absorbed_refusals <- c(
  cov = "Use `vcov(fit, cluster = )` for errors that are correlated within groups.",
  robust = "Levels with few rows are fitted almost exactly, which shrinks the robust scale.",
  truncate = "Enter the factors before `|`.",
  start = "None is needed.", lower = "Enter the factors before `|`.",
  upper = "Enter the factors before `|`.", fixed = "Write a known coefficient in an `offset()`.",
  constraints = "Enter the factors before `|`.",
  parameters = "Index a parameter of a density instead, as in `a[worker]`.",
  where = "Index a parameter of a density instead, as in `a[worker]`.",
  submodels = "Index a parameter of a density instead, as in `a[worker]`."
)

refuse_with_absorbed <- function(option, remedy = "Enter the factors before `|`.") {
  abort("not_supported", paste(option, "cannot go with factors after `|`."), remedy)
}

# fit_ls(), or fit_ml() with a family, for a formula with `|`.
fit_absorbed <- function(fitter, arguments, columns, call) {
  if (is_chunks(columns)) refuse_with_absorbed("Data in chunks")
  for (name in intersect(names(absorbed_refusals), names(without_nulls(arguments)))) {
    refuse_with_absorbed(backticked(name), absorbed_refusals[[name]])
  }
  if (identical(arguments$penalty, "firth")) refuse_with_absorbed("Firth's penalty")
  problem <- absorbed_problem(fitter, arguments, columns)
  solution <- solve_absorbed(problem)
  fit <- new_absorbed_fit(problem, solution, call)
  notes <- fit$notes
  notes$convergence <- c(notes[["convergence"]], problem$reweighting_note)
  if (!is.null(notes[["collinear"]])) warn("collinear", notes[["collinear"]])
  if (!is.null(notes[["separation"]])) {
    warn(c("separated_rows", "separation"), notes[["separation"]])
  }
  if (!is.null(notes[["convergence"]])) warn("not_converged", notes[["convergence"]])
  fit$notes <- unlist(notes, use.names = FALSE)
  fit
}

# A list: the `arguments`, `scope`, `rows`, `response` term and `noise`; the design as `terms` and
# bound as `design`; what AbsorbedProblem reads in C++; and for the rows used, the response `y`, the
# `offset` and the total `weights`. With a family, see absorbed_family_problem().
absorbed_problem <- function(fitter, arguments, columns) {
  parts <- split_absorbed_formula(arguments$formula, columns)
  problem <- if (fitter == "fit_ls") {
    absorbed_squares_problem(parts$model_formula, arguments, columns)
  } else {
    absorbed_family_problem(parts$model_formula, arguments, columns)
  }
  environment(parts$formula) <- problem$scope$env
  problem$arguments$formula <- parts$formula
  problem$terms$idle <- NULL
  problem <- c(
    problem, code_absorbed_factors(parts$factors, problem$scope, problem$rows$index),
    list(fitter = fitter, index = problem$rows$index, columns = seq_along(problem$terms$names)[-1L])
  )
  if (fitter == "fit_ls" && has_error_model(arguments)) reweight_absorbed(problem) else problem
}

# Estimates the weights from `.fitted`, which the problem then holds as if they were known.
reweight_absorbed <- function(problem) {
  arguments <- problem$arguments
  noises <- list(make_precision_function(arguments, problem$scope, problem$index))
  found <- cpp_fit_within_errors(
    problem, describe_error_model(arguments, "weighted", noises), thread_count(arguments$control)
  )
  problem$noise$weights <- spread_rows(found$precisions, problem$index, problem$scope$n)
  problem$weights <- product_of(found$precisions, problem[["weights"]])
  if (found$is_finite) problem$reweighting_note <- describe_reweighting(found, arguments$control)
  problem
}

absorbed_squares_problem <- function(formula, arguments, columns) {
  model <- linear_variables(formula, columns, arguments$subset, arguments[noise_arguments])
  if (NCOL(model$response$value) > 1L) {
    refuse_with_absorbed("Several responses", "Fit each in turn.")
  }
  model <- code_linear_model(model, arguments$na.action, arguments$contrasts)
  index <- model$rows$index
  noise <- list(weights = row_precisions(model$noise), counts = model$noise$counts)
  list(
    arguments = arguments, scope = model$scope, rows = model$rows, terms = model$design,
    design = model$bound, response = forget_value(model$response), noise = noise,
    y = as.double(take_rows(linear_response(model$response), index)),
    offset = take_rows(model$bound$offset, index),
    weights = take_rows(product_of(noise$weights, noise$counts), index)
  )
}

# The fields of a WithinFit, and the `deviance`, for the design's `columns` alone. `offset` is added
# to the formula's. A family's iteration takes its first weights at the linear predictor `start`.
solve_absorbed <- function(problem, columns = problem$columns, offset = NULL, start = NULL) {
  problem$columns <- columns
  solution <- if (is.null(problem$family)) {
    for (known in list(problem$offset, offset)) if (!is.null(known)) problem$y <- problem$y - known
    threads <- thread_count(problem$arguments$control)
    within <- cpp_fit_within(problem, problem$y, problem[["weights"]], threads)
    if (!is.null(within)) c(within, list(deviance = within$rss, weights = problem[["weights"]]))
  } else {
    solve_absorbed_family(problem, offset, start)
  }
  if (is.null(solution)) {
    abort(
      "extreme_values",
      "The values of a predictor or the response are too large or too small to square.",
      "Change their units, or those of the weights."
    )
  }
  solution
}

# Besides the common fields, the fit has `absorbed`, a list: the design as `terms`, with its
# intercept; the `factors`, `codes` and `level_counts`; the `effects` and `projections` of a
# WithinFit; the `rank` of the factors; and the total `weights` of the rows used. With a family, it
# also has what describe_family_fit() gives.
new_absorbed_fit <- function(problem, solution, call) {
  index <- problem$rows$index
  names <- problem$terms$names[-1L]
  aliased <- setNames(solution$aliased, names)
  counts <- take_rows(problem$noise$counts, index)
  n <- if (is.null(counts)) problem$rows$n else sum(counts)
  absorbed <- c(
    problem[c("terms", "factors", "codes", "level_counts")],
    solution[c("effects", "projections", "weights")], list(rank = solution$factor_rank)
  )
  if (is.null(problem$family)) {
    arguments <- problem$arguments
    weights <- take_rows(problem$noise$weights, index)
    fields <- normal_error_fields(
      error_kind(arguments$weights, arguments$sd, arguments$scaled), solution$rss, n,
      sum(!aliased) + absorbed$rank,
      if (is.null(weights)) 0 else sum((counts %||% 1) * log(weights))
    )
    fields$title <- "Linear least squares"
    absorbed$within_squares <- solution$within_squares
  } else {
    absorbed <- describe_family_fit(problem, solution, absorbed)
    fields <- compute_family_fields(problem, solution, absorbed)
  }
  root <- solution$root * (fields$sigma %||% 1)
  covariance <- tcrossprod(root)
  covariance[aliased, ] <- covariance[, aliased] <- NA_real_
  dimnames(covariance) <- list(names, names)
  absorbed$root <- solution$root
  factor_terms <- unlist(lapply(problem$factors, `[[`, "terms"), FALSE)
  numeric <- intersect(design_columns(problem$terms), problem$scope$columns)
  fit <- new_fit("thetahat_absorbed", c(fields, list(
    call = call, formula = problem$arguments$formula, fitter = problem$fitter,
    arguments = problem$arguments, control = problem$arguments$control,
    coefficients = replace(setNames(solution$coefficients, names), aliased, NA_real_),
    covariance = covariance, aliased = aliased, root = root, scope = problem$scope,
    rows = problem$rows, response = problem$response,
    predictors = union(numeric, intersect(cpp_term_variables(factor_terms), problem$scope$columns)),
    ranges = column_ranges(numeric, problem$scope, index), weights = problem$noise$weights,
    counts = problem$noise$counts, absorbed = absorbed
  )))
  fit$notes <- list_absorbed_notes(fit, solution, counts)
  fit
}

# A list of sentences, by kind.
list_absorbed_notes <- function(fit, solution, counts) {
  names <- names(fit$coefficients)
  absorbed <- fit$absorbed
  describe <- function(which, reason) {
    if (any(which)) {
      paste0(
        "No coefficient for ", backticked(names[which]), ": ",
        if (sum(which) > 1L) "each" else "it",
        " is ", reason, if (length(absorbed$separated)) " in the rows that are not separated", "."
      )
    }
  }
  singleton_count <- count_singletons(absorbed, counts)
  list(
    collinear = c(
      describe(solution$absorbed, "determined by the factors after `|`"),
      describe(
        solution$aliased & !solution$absorbed, "a combination of earlier columns and the factors"
      )
    ),
    separation = describe_separated_rows(fit),
    convergence = if (isFALSE(solution$converged)) {
      paste0(
        "Fisher scoring did not converge in ", counted(solution$iterations, "iteration"),
        ": the last step was ", format(solution$distance, digits = 2L), " standard errors long."
      )
    },
    singletons = if (singleton_count) {
      paste0(
        counted(singleton_count, "singleton"), ": a row that is alone in its level is fitted ",
        "exactly, and says nothing about the coefficients."
      )
    },
    exact = if (fit$df_residual == 0 && is.finite(reference_df(fit))) {
      "There are as many parameters as observations, so the errors cannot be estimated."
    }
  )
}

count_singletons <- function(absorbed, counts) {
  is_alone <- FALSE
  for (k in seq_along(absorbed$codes)) {
    sizes <- tabulate(absorbed$codes[[k]], absorbed$level_counts[k])
    if (any(sizes == 1L)) is_alone <- is_alone | sizes[absorbed$codes[[k]]] == 1L
  }
  sum(is_alone & (counts %||% 1) == 1)
}
