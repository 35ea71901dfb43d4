#' Rank fits by information criteria
#'
#' Compares any mix of least-squares and maximum-likelihood fits, nested or not. Criteria are
#' comparable only for the same observations on the same scale, so both are checked.
#'
#' * Fits must use the same rows. If missing values made them differ, the error names the column.
#' * Responses such as `y`, `log(y)` and `sqrt(y)` are put on the scale of `y` by adding the log of
#'   the Jacobian to the log likelihood. Unrelated responses are refused.
#' * The probability of a count cannot be compared with a density, nor a posterior with a maximum.
#'
#' A one-sided formula has no response to check. It must be the full log likelihood of the same
#' observations, constants included.
#'
#' Posteriors are ranked by their [marginal_likelihood()], or by leave-one-out prediction through
#' the loo package, which is the default if a prior is improper. They must share one response.
#'
#' @param ... Fits, or one list of them. Their names, if any, label the rows.
#' @param criterion String: `"AIC"`, `"AICc"` or `"BIC"`, by which to rank and weigh the fits; for
#'   posteriors, `"evidence"` or `"loo"`. `NULL` means the first that applies.
#' @return A data frame of class `thetahat_comparison`, best fit first, with the columns `model`,
#'   `df`, `logLik`, `AIC`, `AICc`, `BIC`, `delta` (the criterion less its least value) and `weight`
#'   (proportional to `exp(-delta / 2)`). `AICc` is `NA` unless there are at least two more
#'   observations than parameters. For posteriors the columns after `model` are `log_evidence`,
#'   `error`, `log_bayes_factor` and `bayes_factor` against the best, and `probability`; or
#'   `elpd_loo`, `p_loo`, `elpd_diff` and `se_diff`.
#' @examples
#' compare_fits(
#'   line = fit_ls(dist ~ speed, cars),
#'   power = fit_ls(log(dist) ~ log(speed), cars),
#'   gamma = fit_ml(dist ~ log(speed), cars, family = Gamma("log"))
#' )
#' @export
compare_fits <- function(..., criterion = NULL) {
  fits <- list(...)
  written <- as.list(substitute(list(...)))[-1L]
  if (length(fits) == 1L && is.list(fits[[1L]]) && !inherits(fits[[1L]], "thetahat_fit")) {
    fits <- unclass(fits[[1L]])
    written <- vector("list", length(fits))
  }
  if (!length(fits)) abort("bad_argument", "Give the fits to compare.")
  labels <- names(fits) %||% character(length(fits))
  for (i in seq_along(fits)) {
    check_fit_object(fits[[i]], "...")
    if (nzchar(labels[i])) next
    labels[i] <- if (is.symbol(written[[i]])) {
      as.character(written[[i]])
    } else {
      formula_text(fits[[i]]$formula)
    }
  }
  labels <- make.unique(labels, " ")
  if (all(vapply(fits, inherits, NA, "thetahat_bayes"))) {
    return(compare_posteriors(unname(fits), labels, criterion))
  }
  criterion <- check_choice(criterion %||% "AIC", "criterion", c("AIC", "AICc", "BIC"))
  check_rankable(fits, labels)
  scales <- common_scale(fits, labels)
  value <- fit_numbers(fits, "log_likelihood") + scales$jacobians
  df <- fit_numbers(fits, "n_parameters")
  n <- fits[[1L]]$n
  table <- list(model = labels, df = df, logLik = value, AIC = 2 * (df - value))
  table$AICc <- table$AIC + 2 * df * (df + 1) / (n - df - 1)
  table$AICc[n <= df + 1] <- NA
  table$BIC <- log(n) * df - 2 * value
  score <- table[[criterion]]
  least <- min(score, Inf, na.rm = TRUE)
  table$delta <- replace(score - least, score == least, 0)
  weight <- exp(-table$delta / 2)
  table$weight <- weight / sum(weight, na.rm = TRUE)
  new_table(
    lapply(table, `[`, order(score, method = "shell")), "thetahat_comparison",
    criterion = criterion, n = n, notes = c(scales$note, comparison_notes(fits, labels))
  )
}

are_equal <- function(a, b, tolerance = 1.5e-8) {
  identical(a, b) || isTRUE(all.equal(a, b, tolerance = tolerance))
}

abort_comparison <- function(...) abort("not_comparable", ...)

is_one_sided <- function(fit) {
  inherits(fit, "thetahat_ml") &&
    any(vapply(fit$model$parts, function(part) is.null(part$likelihood$distribution), NA))
}

# "counts", "continuous values", or NA where it cannot be told.
response_measure <- function(fit) {
  if (any(get_distribution_key(fit) == c("bern", "binom", "pois")) && is_absorbed(fit)) {
    return("counts")
  }
  if (!inherits(fit, "thetahat_ml")) {
    return("continuous values")
  }
  values <- lapply(fit$model$parts, function(part) part$likelihood$distribution$values)
  if (any(lengths(values) == 0L)) {
    NA_character_
  } else if ("whole" %in% values) {
    "counts"
  } else {
    "continuous values"
  }
}

check_rankable <- function(fits, labels) {
  bayes <- vapply(fits, inherits, NA, "thetahat_bayes")
  if (any(bayes)) {
    abort_comparison(
      paste(backticked(labels[bayes]), "has a posterior, not a maximised likelihood."),
      "Posteriors can be compared only with each other."
    )
  }
  lacking <- vapply(fits, function(fit) !is_number(fit$log_likelihood), NA)
  if (any(lacking)) abort_comparison(paste(backticked(labels[lacking]), "has no likelihood."))
  explains_x <- vapply(fits, inherits, NA, "thetahat_xy")
  if (any(explains_x) && !all(explains_x)) {
    abort_comparison(
      "A fit with errors in both variables explains the predictor too, which the others do not."
    )
  }
  measures <- vapply(fits, response_measure, "")
  if (all(c("counts", "continuous values") %in% measures)) {
    abort_comparison(
      paste0(
        backticked(labels[measures %in% "counts"]),
        " gives probabilities of counts, and the others densities."
      ),
      "The two are not on one scale. Compare count distributions with each other."
    )
  }
  first <- fits[[1L]]
  for (fit in fits[-1L]) {
    check_same_rows(first, fit)
    if (!are_equal(observation_pattern(first), observation_pattern(fit))) {
      abort_comparison("The fits differ in how often their rows count, or in which are censored.")
    }
  }
}

# What must agree, besides the response, for two fits to be of the same observations.
observation_pattern <- function(fit) {
  if (!has_rows(fit)) {
    return(NULL)
  }
  noise <- row_weights(fit)
  times <- noise$counts
  exact <- NULL
  if (identical(fit[["absorbed"]]$likelihood$weighting, "multiply")) {
    times <- product_of(times, noise$weights)
  }
  if (inherits(fit, "thetahat_ml") && !is_joint(fit)) {
    likelihood <- fit_likelihood(fit)
    if (identical(likelihood$weighting, "multiply")) times <- product_of(times, noise$weights)
    if (!is.null(likelihood$censoring)) {
      ends <- response_intervals(fit)
      exact <- is.finite(ends$lower) & ends$upper == ends$response
    }
  }
  list(if (any(times != 1)) as.double(times), if (!all(exact)) exact)
}

# The response in the units that its likelihood is in.
modelled_response <- function(fit) {
  if (!is.null(fit[["absorbed"]]$trials)) {
    return(fit$absorbed$y * fit$absorbed$trials)
  }
  if (is.null(fit$model$parts[[1L]]$expressions$trials)) {
    return(as.double(by_value(fit_response(fit))))
  }
  response_intervals(fit)$response
}

# The `jacobians` that put the log likelihoods on one scale, and a `note` if any is needed.
common_scale <- function(fits, labels) {
  jacobians <- numeric(length(fits))
  known <- which(!vapply(fits, is_one_sided, NA))
  names <- vapply(fits[known], function(fit) fit$response$label %||% "several responses", "")
  if (!all(vapply(fits[known], has_rows, NA))) {
    if (length(unique(names)) > 1L) {
      abort_comparison(paste0(
        "The fits have different responses, ", backticked(unique(names)), "."
      ))
    }
    return(list(jacobians = jacobians))
  }
  responses <- lapply(fits[known], modelled_response)
  agrees <- function(values) {
    all(vapply(values, function(value) {
      identical(value, values[[1L]]) || are_equal(sort(value), sort(values[[1L]]), 1e-12)
    }, NA))
  }
  if (agrees(responses)) {
    return(list(jacobians = jacobians))
  }
  if (length(unique(names)) == 1L) abort_comparison("The fits were made from different data.")
  columns <- Reduce(intersect, lapply(fits[known], function(fit) {
    if (is.null(fit_censoring(fit))) intersect(all.vars(fit$response$expression), fit$scope$columns)
  }))
  for (column in if (
    !"counts" %in% vapply(fits, response_measure, "") && length(known) == length(fits)
  ) {
    columns
  }) {
    found <- vapply(fits, log_jacobian, 0, column)
    raw <- lapply(fits, function(fit) by_value(take_rows(fit$scope$data[[column]], fit$rows$index)))
    if (all(is.finite(found)) && agrees(raw)) {
      moved <- labels[names != column]
      return(list(
        jacobians = unname(found),
        note = paste0(
          "The log likelihood of ", backticked(moved), " is put on the scale of ",
          backticked(column), "."
        )
      ))
    }
  }
  abort_comparison(
    paste0("The fits have different responses, ", backticked(unique(names)), "."),
    "Only smooth, one-to-one functions of the same continuous column can be put on one scale."
  )
}

fit_censoring <- function(fit) if (inherits(fit, "thetahat_ml")) fit_likelihood(fit)$censoring

# The sum over observations of the log of the response's slope in `column`; NA unless it is
# monotone.
log_jacobian <- function(fit, column) {
  scope <- fit_scope(fit)
  x <- by_value(scope$data[[column]])
  if (!is.numeric(x) || !fit$response$portable) {
    return(NA_real_)
  }
  if (is.symbol(fit$response$expression)) {
    return(0)
  }
  difference <- function(step) {
    at <- function(values) {
      scope$data[[column]] <- values
      as.double(take_rows(suppressWarnings(term_value(fit$response, scope)), fit$rows$index))
    }
    (at(x + step) - at(x - step)) / take_rows((x + step) - (x - step), fit$rows$index)
  }
  # Richardson's extrapolation, with a step that shrinks until two of its kind agree.
  sizes <- pmax(abs(x), min(abs(x[x != 0]), 1e300, na.rm = TRUE))
  slopes <- NA_real_
  for (share in 10^-(3:9)) {
    coarse <- difference(share * sizes)
    fine <- difference(share * sizes / 2)
    slopes <- ifelse(
      is.na(slopes) & abs(fine - coarse) < 1e-5 * abs(fine), (4 * fine - coarse) / 3, slopes
    )
    if (!anyNA(slopes)) break
  }
  values <- modelled_response(fit)
  # A step function has a slope of 0, and one that folds has slopes of both signs.
  if (anyNA(slopes) || anyNA(values) || abs(sum(sign(slopes))) != length(slopes)) {
    return(NA_real_)
  }
  sum((row_weights(fit)$counts %||% 1) * log(abs(slopes)))
}

comparison_notes <- function(fits, labels) {
  found <- vapply(fits, function(fit) {
    c(is_one_sided(fit), isFALSE(fit$converged), identical(fit$arguments$penalty, "firth"))
  }, logical(3L))
  note <- function(k, text) if (any(found[k, ])) paste0(backticked(labels[found[k, ]]), ": ", text)
  c(
    note(
      1L, "one-sided, so taken on trust to be the full log likelihood of the same observations."
    ),
    note(2L, "not converged."),
    note(3L, "evaluated at penalised estimates, which are not its maximum.")
  )
}

#' @export
print.thetahat_comparison <- function(x, digits = 2L, ...) {
  table <- as.data.frame(x)
  if (is.null(attr(x, "criterion")) || ncol(table) != 8L) {
    print(table)
    return(invisible(x))
  }
  writeLines(c(
    paste("Fits to", counted(attr(x, "n"), "observation"), "ranked by", attr(x, "criterion")), ""
  ))
  shown <- lapply(table[3:7], formatC, format = "f", digits = digits)
  weight <- formatC(table$weight, format = "f", digits = digits + 1L)
  print(data.frame(df = table$df, shown, weight = weight, row.names = table$model))
  if (length(attr(x, "notes"))) writeLines("")
  print_notes(attr(x, "notes"))
  invisible(x)
}
