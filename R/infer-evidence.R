#' The evidence for a model
#'
#' The marginal likelihood is the probability of the data, averaged over the prior. The ratio of two
#' is their Bayes factor, which `anova()` tabulates for any fits of the same data, nested or not.
#'
#' It is exact for a conjugate posterior, and comes from quadrature for one or two parameters, from
#' bridge sampling for draws, and from Laplace's approximation for `method = "map"`. It depends on
#' the width of the priors however vague they are, and under an improper prior it is not defined:
#' asking for it is then an error.
#'
#' @param fit,object A fit made by [fit_bayes()].
#' @param ... More such fits, of the same response and rows.
#' @return `marginal_likelihood()` gives a list of class `thetahat_evidence`: the natural logarithm
#'   `log_value`, its `error` (`NA` for Laplace's approximation), and the `method`. `as.numeric()`
#'   of it is the logarithm. `anova()` gives a table with each fit's Bayes factor against the first,
#'   and its posterior probability if all were equally probable beforehand.
#' @references Meng, X.-L. and Wong, W. H. (1996). Simulating ratios of normalizing constants via a
#'   simple identity: a theoretical exploration. *Statistica Sinica* 6, 831-860.
#' @examples
#' priors <- list(. ~ dnorm(0, 20), sigma ~ dnorm(0, 10))
#' fit <- fit_bayes(mpg ~ wt, mtcars, prior = priors)
#' marginal_likelihood(fit)
#' anova(fit, update(fit, . ~ . + qsec))
#' @export
marginal_likelihood <- function(fit) {
  check_bayes_fit(fit)
  if (length(fit$improper)) {
    abort(
      "improper_prior",
      paste0(
        "There is no marginal likelihood, as the prior on ", backticked(fit$improper),
        " is improper."
      ),
      "Give every parameter a proper prior, such as `dnorm()`, or finite bounds."
    )
  }
  if (!is.null(fit$arguments$constraints)) {
    abort(
      "improper_prior",
      "There is no marginal likelihood, as `constraints` cut an unknown share from the prior.",
      "Use `lower` and `upper` instead."
    )
  }
  posterior <- fit$posterior
  log_value <- posterior$log_evidence
  found <- switch(
    fit$method,
    exact = c(log_value, 0),
    quadrature = c(log_value, posterior$error),
    map = c(log_value, NA),
    nuts = {
      problem <- bayes_problem(fit)
      threads <- thread_count(fit$control)
      cpp_bridge(problem, posterior_points(fit), posterior$chains, fit$seed, threads)
    }
  )
  if (fit$method != "exact") found[1L] <- found[1L] + fit$problem$log_constant
  if (!is.finite(found[1L])) {
    abort(
      "no_evidence",
      "The marginal likelihood could not be estimated.",
      if (fit$method == "map") {
        "Laplace's approximation needs a mode inside the bounds: use another `method`."
      } else {
        "Bridge sampling needs more `draws`."
      }
    )
  }
  if (isTRUE(found[2L] > 0.2) || (length(fit$faults) && fit$method != "quadrature")) {
    warn(
      "poor_evidence",
      "The marginal likelihood is doubtful, as the posterior has not been explored well.",
      "See the notes of the fit, and raise `draws`."
    )
  }
  methods <- c(
    exact = "exact", quadrature = "quadrature", map = "Laplace's approximation",
    nuts = "bridge sampling"
  )
  structure(
    list(log_value = found[1L], error = found[2L], method = methods[[fit$method]]),
    class = "thetahat_evidence"
  )
}

#' @export
print.thetahat_evidence <- function(x, digits = getOption("digits"), ...) {
  error <- if (isTRUE(x$error > 0)) paste(", error", format(x$error, digits = 1L))
  writeLines(paste0(
    "Log marginal likelihood ", format(x$log_value, digits = digits), " (", x$method, error, ")"
  ))
  invisible(x)
}

#' @export
as.double.thetahat_evidence <- function(x, ...) x$log_value

#' @export
as.data.frame.thetahat_evidence <- function(x, row.names = NULL, optional = FALSE, ...) {
  list2DF(unclass(x))
}

#' @rdname marginal_likelihood
#' @export
anova.thetahat_bayes <- function(object, ...) {
  fits <- list(object, ...)
  if (length(fits) < 2L) {
    abort("bad_argument", "A Bayes factor compares two fits or more, as in `anova(simpler, fit)`.")
  }
  table <- bayes_factors(fits)
  names(table) <- c("Log evidence", "Error", "Log BF", "Bayes factor", "Probability")
  result <- new_anova(table, seq_along(fits), c(
    "Bayes factors against model 1\n", describe_models(fits)
  ))
  structure(result, class = c("thetahat_factors", class(result)))
}

# print.anova() would round a small probability to zero beside a large Bayes factor.
#' @export
print.thetahat_factors <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  writeLines(as.character(attr(x, "heading")))
  text <- Map(function(values, name) {
    if (is.character(values)) {
      return(values)
    }
    if (grepl("^log|_loo|_diff", name)) {
      sprintf("%.3f", values)
    } else {
      format_each(values, if (name == "error") 1L else digits)
    }
  }, x, tolower(names(x)))
  print(data.frame(text, row.names = row.names(x), check.names = FALSE))
  invisible(x)
}

compare_posteriors <- function(fits, labels, criterion) {
  proper <- !length(unlist(lapply(fits, function(fit) c(fit$improper, fit$arguments$constraints))))
  criterion <- check_choice(
    criterion %||% if (proper) "evidence" else "loo", "criterion", c("evidence", "loo")
  )
  columns <- if (criterion == "loo") {
    loo_comparison(fits)
  } else {
    bayes_factors(fits, against = which.max)
  }
  table <- data.frame(model = labels, columns)[order(-columns[[1L]]), ]
  rownames(table) <- NULL
  title <- c(evidence = "marginal likelihood", loo = "leave-one-out prediction")[[criterion]]
  structure(
    table, class = c("thetahat_factors", "thetahat_comparison", "data.frame"),
    criterion = criterion,
    heading = paste0(
      "Posteriors of ", counted(fits[[1L]]$n, "observation"), " ranked by ", title, "\n"
    )
  )
}

# `against` picks the fit in the denominator from the log evidences.
bayes_factors <- function(fits, against = function(logs) 1L) {
  check_same_observations(fits)
  evidence <- lapply(fits, marginal_likelihood)
  logs <- vapply(evidence, as.double, 0)
  list(
    log_evidence = logs, error = vapply(evidence, `[[`, 0, "error"),
    log_bayes_factor = logs - logs[against(logs)], bayes_factor = exp(logs - logs[against(logs)]),
    probability = proportions(exp(logs - max(logs)))
  )
}

# Stops unless the posteriors give probabilities, or densities, to the same numbers.
check_same_observations <- function(fits) {
  for (fit in fits) check_bayes_fit(fit, "...")
  observed <- function(fit) {
    bound <- bind_fit(fit)
    lapply(seq_along(bound$parts), function(k) {
      names <- intersect(c("response", "counts", "exact"), names(bound$parts[[k]]$expressions))
      sapply(
        names, function(name) evaluate_model(bound, fit$coefficients, name, k)$value,
        simplify = FALSE
      )
    })
  }
  discrete <- function(fit) {
    unlist(lapply(fit$model$parts, function(part) part$likelihood$distribution$values)) == "whole"
  }
  first <- observed(fits[[1L]])
  for (fit in fits[-1L]) {
    check_same_rows(fits[[1L]], fit)
    own <- observed(fit)
    if (
      all(c(vapply(c(first, own), function(part) !is.null(part$response), NA))) &&
        !isTRUE(all.equal(first, own, tolerance = 1e-14))
    ) {
      labels <- unique(c(fits[[1L]]$response$label, fit$response$label))
      abort(
        "not_comparable",
        if (length(labels) == 2L) {
          c(
            paste0("The fits have different responses, ", backticked(labels), "."),
            "Put a transformation into the density instead, as `dlnorm()` does for a logarithm."
          )
        } else {
          "The fits were made from different data."
        }
      )
    }
    if (
      length(discrete(fit)) == length(discrete(fits[[1L]])) &&
        any(discrete(fit) != discrete(fits[[1L]]))
    ) {
      abort(
        "not_comparable",
        "One fit gives probabilities to whole numbers, and another a density."
      )
    }
  }
}
