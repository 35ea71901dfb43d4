# What the reader of a maximum-likelihood fit must be told.

#' @export
describe_model.thetahat_ml <- function(fit) {
  fit <- unclass(fit)
  model <- fit$model
  family <- model$family
  lines <- if (is.null(family)) {
    columns <- NULL
    for (formula in c(fit$formula)) {
      if (length(formula) == 3L) columns <- c(columns, all.vars(formula[[2L]]))
    }
    model$columns <- unique(c(columns[columns %in% names(fit$scope$data)], model$columns))
    describe_roles(model)
  } else {
    describe_family(family)
  }
  for (formula in c(fit$arguments$submodels)) {
    lines <- c(lines, paste("Submodel:", format_formula(formula)))
  }
  if (fit$fitter == "fit_ml" && !is.null(fit$arguments$constraints)) {
    lines <- c(lines, paste("Subject to", deparse1(fit$arguments$constraints[[2L]])))
  }
  for (part in seq_along(model$parts)) lines <- c(lines, describe_observation(part, fit))
  c(describe_model.thetahat_fit(fit), wrap_text(lines))
}

describe_family <- function(family) {
  paste0("Family: ", family$family, ", with the ", family$link, " link")
}

describe_observation <- function(part, fit) {
  likelihood <- fit$model$parts[[part]]$likelihood
  codes <- fit$model$parts[[part]]$expressions
  censored <- if (!is.null(likelihood$censoring)) {
    count <- fit$n_censored[part]
    if (is.null(count)) {
      exact <- term_value(fit$model$terms[[term_numbers(codes["exact"])]], fit$scope)
      count <- sum(take_rows(exact, fit$problem$rows[[part]]$index) == 0)
    }
    paste0("Censored (", likelihood$censoring, "): ", counted(count, "row"))
  }
  ends <- c("below", "above")[c("truncate_lower", "truncate_upper") %in% names(codes)]
  levels <- likelihood$levels
  c(
    censored, if (length(ends)) paste("Truncated", enumerate(ends)),
    if (length(levels) > 1L) {
      paste("Success is", enumerate(encodeString(levels[-1L], quote = "\""), last = "or"))
    }
  )
}

#' @export
describe_statistics.thetahat_ml <- function(fit, digits, brief) {
  has_deviance <- !brief && has_glm_deviance(fit$model) &&
    fit$model$family$family %in% c("binomial", "poisson")
  c(
    if (has_deviance) {
      on_freedom("Residual deviance", fit$deviance, digits + 1L, fit$df_residual)
    },
    describe_statistics.thetahat_fit(fit, digits, brief)
  )
}

likelihood_notes <- function(fit) {
  solution <- fit$problem$solution
  c(
    unconverged_note(fit),
    if (any(fit$states != "estimated")) {
      c(
        infinite_note(fit), unidentified_note(fit), aliased_note(fit), limit_notes(fit),
        edge_note(fit), state_notes(fit)
      )
    },
    dependency_notes(solution, names(fit$states)), model_notes(fit$model), collapse_note(fit),
    if (solution$left_start && !solution$start_collapsed) {
      "The start led to a worse fit, or to none. This one was found by a search."
    },
    if (
      ncol(solution$rivals) &&
        solution$objective - solution$rivals[nrow(solution$rivals), 1L] < qchisq(0.95, 1) / 2
    ) {
      paste0(
        "Another maximum fits about as well, with ",
        describe_point(fit$model, solution$rivals[seq_along(fit$states), 1L]), ". See optima()."
      )
    }
  )
}

named_in_state <- function(fit, state) names(fit$states)[fit$states == state]

unconverged_note <- function(fit) {
  solution <- fit$problem$solution
  if (!fit$converged) {
    paste0(
      "The fit did not converge: ",
      if (likelihood_statuses[solution$status] == "stalled") {
        "no step improved it"
      } else {
        "it was still rising"
      },
      " after ", counted(solution$iterations, "iteration"),
      ". The maximum may lie at a kink, or where an ",
      "argument of the distribution leaves its range: try a link such as `exp()`, or bounds."
    )
  }
}

collapse_note <- function(fit) {
  if (fit$problem$solution$start_collapsed) {
    "From the start given, the likelihood is unbounded. A search found this proper maximum."
  }
}

infinite_note <- function(fit) {
  names <- named_in_state(fit, "infinite")
  if (!length(names)) {
    return(NULL)
  }
  keys <- lapply(fit$model$parts, function(part) part$likelihood$distribution$key)
  is_binary <- any(keys %in% c("bern", "binom"))
  complete <- is_binary && fit$log_likelihood > -1e-6
  cause <- if (complete) {
    "The outcomes are completely separated"
  } else if (is_binary) {
    "There is quasi-complete separation: the outcome never varies in some of the rows"
  } else {
    "Some rows, such as a group with no events, are fitted best in the limit"
  }
  firth <- isTRUE(fit$model$family$family %in% c("binomial", "poisson"))
  paste0(
    "The maximum likelihood estimate does not exist: the likelihood keeps rising as ",
    describe_limits(names, fit$coefficients[names]), ". ", cause,
    ". There is no Wald test, but confint() gives ", "limits. For finite estimates use ",
    if (firth) "`penalty = \"firth\"`, or ", "a prior with fit_bayes()."
  )
}

unidentified_note <- function(fit) {
  names <- named_in_state(fit, "undetermined")
  if (!length(names) || !fit$converged) {
    return(NULL)
  }
  if (any(fit$states %in% c("infinite", "at limit"))) {
    return(paste0("In that limit the data do not determine ", backticked(names, last = "or"), "."))
  }
  paste0(
    if (length(names) > 1L) {
      paste(backticked(names), "are not separately identifiable")
    } else {
      paste(backticked(names), "is not identifiable")
    },
    ": the likelihood is flat there, so other values fit as well. Fix or remove ",
    if (length(names) > 1L) "one of them." else "it."
  )
}

aliased_note <- function(fit) {
  names <- named_in_state(fit, "aliased")
  if (length(names)) {
    paste0(backticked(names), ": left out, as collinear with earlier columns.")
  }
}

limit_notes <- function(fit) {
  names <- named_in_state(fit, "at limit")
  if (!length(names)) {
    return(NULL)
  }
  limits <- c(
    size = "There is no overdispersion: the fit is the Poisson limit.",
    df = "The tails are no heavier than normal: the fit is the normal limit."
  )
  meanings <- lapply(fit$model$parts, function(part) {
    distribution <- part$likelihood$distribution
    if (!isTRUE(distribution$name %in% c("nbinom", "student"))) {
      return(NULL)
    }
    own <- fit$model$names[fit$model$owner %in% all.vars(distribution$arguments[[1L]])]
    if (any(fit$coefficients[own] %in% Inf)) limits[[distribution$names[1L]]]
  })
  paste(c(
    paste0(
      "The maximum is on the boundary, where ", describe_limits(names, fit$coefficients[names]),
      ", so there is no standard error: see confint()."
    ),
    unique(unlist(meanings))
  ), collapse = " ")
}

edge_note <- function(fit) {
  names <- named_in_state(fit, "at edge")
  if (length(names)) {
    paste0(
      "The maximum in ", backticked(names),
      " is at the edge of the support, or of what an argument may be, ",
      "where a standard error from the curvature is not valid. confint() gives profile limits, ",
      "which are somewhat too narrow here."
    )
  }
}

warn_likelihood <- function(fit) {
  if (!fit$converged) warn("not_converged", unconverged_note(fit))
  if (fit$problem$solution$start_collapsed) warn("unbounded", collapse_note(fit))
  if (!is.null(fit$aliased)) warn("collinear", aliased_note(fit))
  warn_dependencies(fit, fit$problem$solution)
  if (any(fit$states == "infinite")) {
    warn("separation", infinite_note(fit))
  } else if (any(fit$states == "undetermined") && fit$converged) {
    warn("not_identifiable", unidentified_note(fit))
  }
  fit
}
