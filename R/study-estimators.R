#' Measure the bias, variance and mean squared error of estimators
#'
#' Simulates data from a model at stated true values, and applies each estimator to the same
#' replicates. `set.seed()` fixes the result, whatever the number of threads or workers.
#'
#' The variance divides by the number of replicates, so `mse` is exactly `variance + bias^2`. Each
#' figure has a Monte Carlo standard error. A replicate on which an estimator fails is counted in
#' `failed` and left out of that estimator's figures, and `print()` gives the reasons.
#'
#' `cramer_rao` is the least variance that an unbiased estimator can have, given the parameters that
#' the estimator treats as unknown. A biased one can do better. It is `NA` where the support of the
#' distribution moves with a parameter, for censored or truncated data, for a density of your own,
#' and where the truth has a prior.
#'
#' With a prior in `truth`, each replicate draws its own true value. The figures then describe the
#' error, estimate less truth, and `risk` is the Bayes risk.
#'
#' An estimator that gives no value for a target gets one by putting its estimates into the target's
#' expression, with an interval by the delta method.
#'
#' @param model A fit; or a formula, either with a density such as `y ~ dnorm(mu, s)` or with a mean
#'   and `sd`. A density of your own, `dfoo()`, needs an `rfoo()`.
#' @param truth Named list: one or more values for each parameter, of which every combination is
#'   studied, or a prior such as `mu ~ dnorm(0, 1)`. A data frame gives the combinations itself. A
#'   fit's estimates, and its `sigma`, are the defaults.
#' @param n Whole numbers: the sample sizes. `NULL` means the rows of the design.
#' @param reps Whole number: the replicates for each truth and size.
#' @param estimators Named list of results of [estimator()], and of functions that take a data frame
#'   and give named numbers or a fit. The default is the fit's own method, or maximum likelihood.
#' @param targets Named list of one-sided formulas: functions of the parameters to estimate too.
#' @param design Data frame of covariates, whose rows are repeated or thinned to make `n`, keeping
#'   the proportions of their values; or a function of `n` that gives one. It stays the same across
#'   the replicates.
#' @param sd Number or one-sided formula: the standard deviation of normal errors about a mean.
#' @param loss `"quadratic"`, `"absolute"` or a vectorised `function(estimate, truth)`: what `risk`
#'   is the mean of.
#' @param level Number: the level of the intervals whose coverage is measured.
#' @param x A result of `study_estimators()`.
#' @param which String: `"distribution"` shows the sampling distributions at the first truth and the
#'   largest size, `"mse"` the mean squared error against `n`, and `"risk"` the risk against the
#'   first true value that varies. The default is the last of these that the study can show.
#' @param terms Character vector: the parameters and targets to plot.
#' @param digits Whole number: significant digits.
#' @param row.names,optional Not used.
#' @param ... Graphical parameters, for `plot()`.
#' @return An object of class `thetahat_study`. `as.data.frame()` gives a row for each size, truth,
#'   estimator and `term`, with `truth`, `mean`, `bias`, `variance`, `std.error`, `mse`, `risk`,
#'   `coverage`, the Monte Carlo error of each (`bias_mcse` and so on), `cramer_rao`, `reps` and
#'   `failed`. `$estimates` holds the estimates behind each row.
#' @examples
#' set.seed(1)
#' study <- study_estimators(y ~ dnorm(mu, s),
#'   truth = list(mu = 0, s = 2), n = c(5, 10, 40), reps = 500,
#'   estimators = list(ml = estimator(fit_ml), unbiased = function(d) c(v = var(d$y))),
#'   targets = list(v = ~ s^2)
#' )
#' study
#' plot(study, terms = "v")
#' @order 1
#' @export
study_estimators <- function(model, truth = NULL, n = NULL, reps = 1000L, estimators = NULL,
                             targets = NULL, design = NULL, sd = NULL, loss = "quadratic",
                             level = 0.95) {
  is_fit <- inherits(model, "thetahat_fit")
  if (is_fit && (!is.null(design) || !is.null(sd))) {
    abort(
      "bad_argument",
      "A fit brings its own design and errors: change `n`, or `sigma` in `truth`."
    )
  }
  model <- if (is_fit) check_fit_object(model, "model") else read_true_formula(model, sd)
  if (is.null(n) && !is_fit && (is.null(design) || is.function(design))) {
    abort("bad_argument", "Give the sample size `n`, or a data frame as `design`.")
  }
  sizes <- if (length(n)) vapply(n, check_count, 0L, "n", most = max_replicates) else NA
  settings <- list(
    values = read_truth(truth), reps = check_count(reps, "reps", 2L, max_replicates),
    estimators = read_estimators(
      estimators %||% get(if (is_fit) model$fitter else "fit_ml", topenv())
    ),
    targets = if (length(targets)) read_quantities(targets), loss = read_study_loss(loss),
    level = check_level(level)
  )
  setting_count <- length(sizes) * nrow(settings$values$grid) * length(settings$estimators)
  check_result_size(setting_count, settings$reps, "`reps`")
  bar <- progress_reporter("Simulating", settings$reps * length(sizes) * nrow(settings$values$grid))
  finished <- 0
  settings$report <- function(done) {
    bar(finished + done)
    if (done == settings$reps) finished <<- finished + done
  }
  cells <- unlist(recursive = FALSE, lapply(sizes, function(size) {
    true <- if (is_fit) {
      fit_truth(model, size)
    } else {
      formula_truth(model, design_rows(design, size, all.vars(model)), settings$values$names)
    }
    unlist(
      lapply(seq_len(nrow(settings$values$grid)), study_setting, true, settings), recursive = FALSE
    )
  }))
  table <- new_table(do.call(Map, c(c, unname(lapply(cells, `[[`, "row")))))
  study <- list(
    table = table, estimates = lapply(cells, `[[`, "estimates"),
    truths = lapply(cells, `[[`, "truth"), failures = lapply(cells, `[[`, "failures"),
    formula = format_formula(if (is_fit) model$formula else model), reps = settings$reps,
    level = level, grid = names(table)[seq_along(settings$values$grid) + 3L],
    priors = format_formula(settings$values$priors),
    loss = if (is.function(loss)) "given" else names(settings$loss)
  )
  if (any(table$failed > 0.01 * study$reps)) warn("failed_replicates", describe_failures(study))
  structure(study, class = "thetahat_study")
}

read_study_loss <- function(loss) {
  if (is.function(loss)) {
    return(list(loss))
  }
  losses <- list(
    quadratic = function(estimate, truth) (estimate - truth)^2,
    absolute = function(estimate, truth) abs(estimate - truth)
  )
  losses[check_choice(loss, "loss", names(losses))]
}

# One size and one row of the grid: a cell for each estimator and term.
study_setting <- function(row, truth, settings) {
  values <- settings$values$grid[row, , drop = FALSE]
  points <- true_points(truth, values, settings$values$priors, settings$reps)
  point <- setNames(points[, 1L], rownames(points))
  trial <- draw_from_truth(truth, points[, 1L, drop = FALSE], 20L)
  estimators <- Map(
    prepare_estimator, settings$estimators, names(settings$estimators),
    MoreArgs = list(truth, trial, settings$level)
  )
  true <- true_terms(points, settings$targets)
  for (k in seq_along(estimators)) {
    estimators[[k]]$matched <- match_coefficients(
      estimators[[k]], truth, point, rownames(true$values)
    )
  }
  job <- list(
    truth = truth, points = points, estimators = estimators, targets = settings$targets,
    true = true$values
  )
  size <- batch_size(nrow(truth$data))
  if (any(vapply(estimators, function(each) is.null(each$plan), NA))) size <- min(size, 100L)
  batches <- run_batches(settings$reps, size, study_batch, job, report = settings$report)
  information <- if (ncol(points) == 1L) true_information(truth, point)

  unlist(recursive = FALSE, lapply(names(estimators), function(label) {
    gather <- function(name) do.call(cbind, lapply(batches, function(batch) batch[[label]][[name]]))
    estimates <- gather("estimates")
    if (!nrow(estimates)) abort_unmatched(label, estimators[[label]]$names, rownames(true$values))
    covered <- gather("covered")
    status <- c(gather("status"))
    pilot <- estimators[[label]]$pilot
    held <- c(
      if (inherits(pilot, "thetahat_fit")) names(pilot$coefficients)[is_fixed(pilot)],
      names(which(is_fixed(truth$fit)))
    )
    bounds <- cramer_rao(information, true$gradients, !rownames(points) %in% held)
    lapply(rownames(estimates), function(term) {
      figures <- judge_estimates(
        estimates[term, ], true$values[term, ], covered[term, ], settings$loss[[1L]]
      )
      figures <- append(
        figures, list(cramer_rao = bounds[[match(term, rownames(true$values))]]),
        length(figures) - 2L
      )
      keys <- list(estimator = label, term = term, n = nrow(truth$data))
      taken <- c(names(keys), names(figures))
      names(values) <- make.unique(c(taken, names(values)))[-seq_along(taken)]
      failed <- status[is.na(estimates[term, ])]
      list(
        row = c(keys, values, figures), estimates = estimates[term, ],
        failures = replace(failed, failed %in% outcomes[1:2], "not finite"),
        truth = true$values[term, ]
      )
    })
  }))
}

abort_unmatched <- function(label, names, requested) {
  abort(
    "bad_estimator", paste0("The estimator ", backticked(label), " gives ", backticked(names), "."),
    paste0(
      "None of those is a true parameter or a target: ", backticked(requested, last = "or"), "."
    ),
    "Say which is which with `rename`, in `estimator()`."
  )
}
