#' Summarise a posterior
#'
#' The mean, the median and the joint mode stand side by side: they are the Bayes estimates under
#' quadratic, absolute and zero-one loss. `vcov()` gives the posterior covariance.
#'
#' For draws, the table adds the Monte Carlo standard error of the mean, the rank-normalised split
#' R-hat, and the bulk and tail effective sample sizes. For a conjugate posterior it adds the
#' weights that the mean gives to the prior and to the data: shares of the precision, or of the
#' counts.
#'
#' @param object,x A fit made by [fit_bayes()], or its summary.
#' @param level Number between 0 and 1: the posterior probability of each interval.
#' @param type String: `"central"` for equal tails, or `"hdi"` for the shortest interval, within
#'   which the density is highest.
#' @param parm Character or numeric vector: the coefficients, by name or position. All by default.
#' @param digits Whole number: significant digits to print.
#' @param ... Not used.
#' @return `summary()` gives a list whose matrix `coefficients` has the columns `mean`, `sd`,
#'   `median`, `mode`, `lower` and `upper`; then for draws `mcse_mean`, `mcse_sd`, `rhat`,
#'   `ess_bulk` and `ess_tail`, or for a conjugate posterior `prior_weight` and `data_weight`.
#'   `as.data.frame()` gives the same table. `confint()` gives a matrix of lower and upper limits.
#' @references Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Buerkner, P.-C. (2021).
#'   Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of
#'   MCMC. *Bayesian Analysis* 16, 667-718.
#' @examples
#' readings <- data.frame(y = c(4.1, 5.3, 3.8))
#' fit <- fit_bayes(y ~ dnorm(theta, 2), readings, prior = list(theta ~ dnorm(0, 3)))
#' summary(fit)
#' confint(fit, level = 0.9, type = "hdi")
#' @export
summary.thetahat_bayes <- function(object, level = 0.95, type = c("central", "hdi"), ...) {
  check_dots_empty(...)
  check_fit_object(object, "object")
  type <- check_choice(type, "type", c("central", "hdi"))
  limits <- confint(object, which(object$free), level, type)
  colnames(limits) <- c("lower", "upper")
  table <- cbind(
    object$estimates[, 1:4, drop = FALSE], limits, object$estimates[, -(1:4), drop = FALSE]
  )
  structure(
    list(
      call = object$call, coefficients = table, level = level, type = type, method = object$method,
      fit = object
    ),
    class = c("summary.thetahat_bayes", "summary.thetahat_fit")
  )
}

#' @rdname summary.thetahat_bayes
#' @export
confint.thetahat_bayes <- function(
  object, parm = NULL, level = 0.95, type = c("central", "hdi"), ...
) {
  check_dots_empty(...)
  check_level(level)
  type <- check_choice(type, "type", c("central", "hdi"))
  parm <- pick_coefficients(object, parm)
  limits <- vapply(
    match(parm, names(object$coefficients)),
    function(j) {
      marginal <- coefficient_marginal(object, j)
      if (is.null(marginal) || is.na(object$covariance[j, j])) {
        return(c(NA_real_, NA_real_))
      }
      if (type == "hdi" && object$method == "quadrature") {
        warn_split_region(marginal, level, names(object$coefficients)[j])
      }
      pmin(pmax(credible_limits(marginal, level, type), object$lower[j]), object$upper[j])
    },
    numeric(2L)
  )
  matrix(
    limits, ncol = 2L, byrow = TRUE,
    dimnames = list(parm, if (type == "hdi") c("lower", "upper") else limit_labels(level))
  )
}

warn_split_region <- function(marginal, level, name) {
  ends <- marginal$quantile(c(1e-3, 0.5, 0.999))
  if (diff(range(marginal$density(ends))) < 1e-6 * marginal$density(ends[2L])) {
    return()
  }
  region <- signif(highest_density_region(marginal, level), 4L)
  if (nrow(region) > 1L) {
    warn(
      "split_interval",
      paste0(
        "The highest density of ", backticked(name), " lies in separate stretches: ",
        enumerate(paste(region[, 1L], "to", region[, 2L])), "."
      ),
      "The interval given is the shortest single one."
    )
  }
}

#' @rdname summary.thetahat_bayes
#' @export
print.thetahat_bayes <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  check_fit_object(x, "x")
  table <- x$estimates[, c(if (x$method == "map") "mode" else "mean", "sd"), drop = FALSE]
  print_fit(x, digits, brief = TRUE, function() {
    print_posterior_table(utils::head(table, max_printed_coefficients), digits)
    print_hidden(nrow(table))
  })
  invisible(x)
}

#' @rdname summary.thetahat_bayes
#' @export
print.summary.thetahat_bayes <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  table <- x$coefficients
  hidden <- c(
    "mcse_sd", if (all(is.na(table[, "mode"]))) "mode", if (x$method == "map") c("mean", "median")
  )
  labels <- if (x$type == "hdi") {
    paste0(100 * x$level, "% HDI", c(" from", " to"))
  } else {
    sub(" ", "", limit_labels(x$level))
  }
  table <- table[, setdiff(c(if (x$method == "map") "mode", colnames(table)), hidden), drop = FALSE]
  print_fit(x$fit, digits, brief = FALSE, function() print_posterior_table(table, digits, labels))
  invisible(x)
}

# A coefficient's locations share their decimals, and have enough of them to show its spread.
print_posterior_table <- function(table, digits, limit_names = NULL) {
  text <- array("", dim(table), dimnames(table))
  columns <- colnames(table)
  located <- columns %in% c("mean", "median", "mode", "lower", "upper")
  for (i in seq_len(nrow(table))) {
    text[i, located] <- format_locations(table[i, located], table[i, "sd"], digits)
    text[i, !located] <- vapply(table[i, !located], format_figures, "", max(2L, digits - 1L))
  }
  styles <- c(rhat = "%.3f", ess_bulk = "%.0f", ess_tail = "%.0f")
  for (name in intersect(names(styles), columns)) {
    text[, name] <- sprintf(styles[[name]], table[, name])
  }
  if ("mcse_mean" %in% columns) {
    text[, "mcse_mean"] <- vapply(table[, "mcse_mean"], format_figures, "", 2L)
  }
  shown <- c(
    mean = "Mean", sd = "SD", median = "Median", mode = "Mode", lower = limit_names[1L],
    upper = limit_names[2L], mcse_mean = "MCSE", rhat = "R-hat", ess_bulk = "Bulk",
    ess_tail = "Tail", prior_weight = "Prior weight", data_weight = "Data weight"
  )
  colnames(text) <- shown[columns]
  print_cells(text)
}

# Keeps the zeros that format() would drop.
format_figures <- function(value, figures) {
  decimals <- if (isTRUE(value > 1e-4 && value < 1e6)) {
    max(0, figures - 1 - floor(log10(value)))
  } else {
    0
  }
  format(signif(value, figures), digits = figures, nsmall = decimals)
}

format_locations <- function(values, sd, digits) {
  size <- max(abs(values[is.finite(values)]), 0)
  unit <- if (isTRUE(sd > 0 && sd < size)) sd else size
  decimals <- max(digits - 2L, 1L) - floor(log10(unit))
  if (size == 0 || decimals > 15L || size < 1e-4 || unit > 1e6) {
    requested <- if (size > 0) min(15L, digits + floor(log10(size / unit))) else digits
    return(format_each(values, requested))
  }
  sprintf("%.*f", as.integer(max(decimals, 0L)), values)
}

#' @export
describe_model.thetahat_bayes <- function(fit) {
  model <- fit$model
  family <- model$family
  held <- which(!fit$free)
  lines <- c(
    if (!is.null(family) && is.null(model$noise)) describe_family(family),
    if (is.null(family)) describe_roles(model),
    if (length(held)) {
      paste("Fixed:", enumerate(paste(model$names[held], "=", signif(fit$coefficients[held], 6L))))
    },
    if (!is.null(fit$arguments$constraints)) {
      paste("Subject to", deparse1(fit$arguments$constraints[[2L]]))
    }
  )
  c(describe_model.thetahat_fit(fit), wrap_text(lines), describe_priors(fit))
}

describe_priors <- function(fit) {
  lines <- vapply(fit$priors, function(prior) {
    j <- prior$positions
    whole <- prior$label != "." && length(j) > 1L && prior$whole
    range <- unique(cbind(fit$model$lower[j], fit$model$upper[j]))
    cut <- any(fit$model$lower[j] > prior$support[, 1L] | fit$model$upper[j] < prior$support[, 2L])
    paste0(
      if (whole) prior$label else enumerate(fit$model$names[j], 5L, "and"), " ~ ", prior$text,
      if (cut) if (nrow(range) == 1L) paste(",", describe_range(range)) else ", within bounds"
    )
  }, "")
  if (length(lines) > 12L) lines <- c(lines[1:11], paste("and", length(lines) - 11L, "more"))
  c("Priors:", wrap_text(lines, indent = 2L, exdent = 4L))
}

describe_range <- function(range) {
  ends <- format_each(range, 6L)
  if (all(is.finite(range))) {
    paste("from", ends[1L], "to", ends[2L])
  } else if (is.finite(range[1L])) {
    paste("above", ends[1L])
  } else {
    paste("below", ends[2L])
  }
}

#' @export
describe_statistics.thetahat_bayes <- function(fit, digits, brief) {
  posterior <- fit$posterior
  line <- switch(
    fit$method,
    exact = paste("exact.", describe_laws(posterior, rownames(fit$estimates), digits)),
    quadrature = paste0(
      "quadrature, with a relative error below ", format(10^ceiling(log10(posterior$error)))
    ),
    map = "map, the mode with a Laplace (normal) approximation around it",
    nuts = paste0(
      "nuts, ", counted(posterior$chains, "chain"), " of ", counted(fit$arguments$draws, "draw"),
      if (posterior$thinning > 1L) paste(", thinned by", posterior$thinning), ". ",
      if (brief) {
        sprintf(
          "R-hat at most %.3f, ESS at least %.0f", max(fit$estimates[, "rhat"]),
          min(fit$estimates[, c("ess_bulk", "ess_tail")])
        )
      } else {
        paste0(
          counted(sum(posterior$sampler[, "divergent"]), "divergence"),
          ". Bulk and Tail are effective sample sizes"
        )
      }
    )
  )
  wrap_text(paste0("Method: ", line, "."))
}

describe_laws <- function(laws, names, digits) {
  number <- function(x) format_each(x, digits + 2L)
  if (laws$kind[1L] %in% c("beta", "gamma")) {
    calls <- paste0(names, " ~ d", laws$kind, "(", number(laws$a), ", ", number(laws$b), ")")
    return(paste("The posterior is", enumerate(calls, 3L)))
  }
  if (is.infinite(laws$df[1L])) {
    return("The posterior is normal")
  }
  paste0(
    if (length(names) > 1L) {
      "The coefficients follow Student's t"
    } else {
      "The variance follows a scaled inverse chi-square"
    },
    " on ", format_count(laws$df[1L]), " degrees of freedom"
  )
}

#' @rdname summary.thetahat_bayes
#' @export
sigma.thetahat_bayes <- function(object, ...) {
  noise <- object$model$noise
  if (length(noise) == 1L) {
    object$coefficients[[noise]]
  } else if (length(noise)) {
    object$coefficients[noise]
  } else if (is.null(noise)) {
    NA_real_
  } else {
    1
  }
}
