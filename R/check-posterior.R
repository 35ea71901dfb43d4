# Why there is no posterior, and why one should not be trusted.

abort_bayes <- function(problem, status) {
  model <- problem$model
  positions <- which(is.na(model$fixed))[problem$solution$culprits]
  names <- backticked(model$names[positions])
  switch(
    status,
    improper = abort(
      "improper_posterior",
      paste0(
        "The posterior is improper: the data do not confine ", names, ", and nor does the prior."
      ),
      if (problem$request$method == 1L) {
        "A column may repeat others, or the rows may be too few or fitted exactly."
      },
      "Give it a proper prior, or finite bounds."
    ),
    "no mode" = abort(
      "no_mode",
      paste0(
        "The posterior has no mode: its density never stops rising",
        if (length(positions)) paste(" along", names), "."
      ),
      "That is usual for a hierarchy, and under flat priors if the likelihood has no maximum.",
      "Use `method = \"nuts\"`, with proper priors."
    ),
    "rough quadrature" = abort(
      "not_converged",
      "The posterior is too rough for quadrature.",
      "Use `method = \"nuts\"`."
    )
  )
  if (length(positions)) {
    j <- positions[1L]
    needed <- cpp_likelihood_ranges(problem$bound)[j, ]
    abort(
      "prior_excludes_data",
      paste0(
        "The prior excludes the data: they need ", backticked(model$names[j]), " to lie ",
        describe_range(needed), ", but its prior and bounds keep it ",
        describe_range(c(model$lower[j], model$upper[j])), "."
      )
    )
  }
  # The fault is the model's own if the likelihood is nowhere finite even without the priors.
  ends <- lapply(c("lower", "upper"), function(end) {
    match_setting(problem$arguments[[end]], model, end, if (end == "lower") -Inf else Inf)
  })
  problem$model[c("lower", "upper")] <- ends
  problem$request <- likelihood_request(problem, problem$arguments$control)
  problem$solution <- run_likelihood(problem, model$start)
  if (likelihood_statuses[problem$solution$status] == "not finite") {
    abort_not_finite_likelihood(problem)
  }
  abort(
    "prior_excludes_data", "The prior excludes the data: no parameters were found that both allow.",
    paste0("The likelihood is highest at ", describe_point(model, problem$solution$values), "."),
    "Widen the priors, or give a `start` that they and the data allow."
  )
}

max_rhat <- 1.01
min_effective_size <- 400

# A plateau this far below the peak, in log density, is out of a chain's reach.
remote_plateau <- 25

# The lines of each warning, by its class.
posterior_faults <- function(fit, solution) {
  names <- rownames(fit$estimates)
  faults <- if (fit$method == "nuts") chain_faults(fit)
  has_not_mixed <- FALSE
  if (fit$method == "nuts" && fit$arguments$draws >= 100L) {
    has_not_mixed <- names %in% fit$improper & !(fit$estimates[, "rhat"] < 1.2) %in% TRUE
  }
  open <- seq_along(names) %in% solution$culprits
  if (length(solution$plateaus)) open <- open | solution$plateaus > -remote_plateau
  if (any(open | has_not_mixed)) {
    fault <- if (any(open)) {
      paste(
        "The posterior is improper:", backticked(names[open]),
        "can drift without limit, so these results mean nothing."
      )
    } else {
      paste(
        "The posterior may be improper:", backticked(names[has_not_mixed]),
        "drifted under a flat prior."
      )
    }
    remedy <- "Give a proper prior, such as `dnorm()`, or finite bounds."
    faults <- c(list(improper_posterior = c(fault, remedy)), if (!any(open)) faults)
  }
  faults$several_modes <- if (is.null(faults$improper_posterior)) describe_modes(fit, solution)
  faults
}

chain_faults <- function(fit) {
  table <- fit$estimates
  sampler <- fit$posterior$sampler
  listing <- function(bad, values, digits) {
    enumerate(paste0("`", rownames(table)[bad], "` (", round(values[bad], digits), ")"), 5L)
  }
  sizes <- pmin(table[, "ess_bulk"], table[, "ess_tail"])
  mixed <- !is.na(table[, "rhat"]) & table[, "rhat"] <= max_rhat
  enough <- !is.na(sizes) & sizes >= min_effective_size
  divergent <- sampler[, "divergent"] > 0
  faults <- list(
    divergences = if (any(divergent)) {
      c(
        paste0(
          sum(divergent), " of ", counted(length(divergent), "draw"),
          " diverged, most plainly at extreme values of ",
          backticked(divergent_coefficients(fit, divergent)),
          ", so the draws may miss part of the posterior."
        ),
        "Give tighter priors, or write the model in parameters that the data determine better.",
        "`plot(fit, which = \"pairs\")` shows where."
      )
    },
    not_mixed = if (!all(mixed)) {
      c(
        paste0(
          "The chains disagree: R-hat is above ", max_rhat, " for ",
          listing(which(!mixed)[order(-table[!mixed, "rhat"])], table[, "rhat"], 3L), "."
        ),
        "Raise `draws` and `warmup`. If that does not help, give tighter priors."
      )
    },
    few_draws = if (!all(enough)) {
      c(
        paste0(
          "The effective sample size is below ", min_effective_size, " for ",
          listing(which(!enough)[order(sizes[!enough])], sizes, 0L), "."
        ),
        "Raise `draws`."
      )
    }
  )
  faults[lengths(faults) > 0L]
}

# Those whose ranks at the divergent draws lie furthest from the middle.
divergent_coefficients <- function(fit, divergent) {
  distances <- apply(fit$posterior$draws, 2L, function(draws) {
    mean(abs(rank(draws)[divergent] / length(draws) - 0.5))
  })
  utils::head(
    rownames(fit$estimates)[order(-distances)],
    max(1L, min(3L, sum(distances > 0.9 * max(distances))))
  )
}

min_mode_share <- 0.02

describe_modes <- function(fit, solution) {
  rivals <- which(solution$shares >= min_mode_share)
  if (length(rivals) < 2L) {
    return(NULL)
  }
  peaks <- solution$peaks[, rivals, drop = FALSE]
  gaps <- apply(peaks, 1L, function(values) diff(range(values))) /
    pmax(apply(abs(peaks), 1L, max), 1e-300)
  shown <- sort(utils::head(order(-gaps), min(3L, max(1L, sum(gaps > 0.01)))))
  places <- vapply(seq_along(rivals), function(k) {
    paste0(
      paste(rownames(fit$estimates)[shown], "=", signif(peaks[shown, k], 3L), collapse = ", "),
      " (", round(100 * solution$shares[rivals[k]]), "%)"
    )
  }, "")
  c(
    paste0(
      "The posterior has ", length(rivals), " modes of comparable mass, near ",
      paste(utils::head(places, 4L), collapse = "; "), "."
    ),
    switch(
      fit$method,
      quadrature = "The results cover them all, so the mean may lie where the posterior is low.",
      nuts = "The chains started at the first, and may not have visited the others in proportion.",
      map = "The results describe the highest alone."
    ),
    "To choose one, as for the order of a mixture's components, use bounds or `constraints`."
  )
}

posterior_notes <- function(fit, solution) {
  table <- fit$estimates
  names <- rownames(table)
  remote <- is.finite(solution$plateaus) & solution$plateaus <= -remote_plateau
  on_bound <- fit$method == "map" & is.na(table[, "sd"])
  lacking <- function(what, absent) {
    if (any(absent)) {
      paste0(
        "The posterior of ", backticked(names[absent]), " has tails too heavy for a ", what,
        ": use its median and intervals."
      )
    }
  }
  c(
    if (any(remote)) {
      paste0(
        "Strictly the posterior is improper, as it levels off at extreme values of ",
        backticked(names[remote]), ". That is far below the peak, which these results describe."
      )
    },
    if (any(on_bound)) {
      paste0(
        "The mode of ", backticked(names[on_bound]),
        " is on a bound, where there is no normal approximation."
      )
    },
    if (fit$method == "map" && solution$has_corners) {
      "The density has corners, which were rounded to find the standard deviations."
    },
    lacking("mean", !is.finite(table[, "mean"])) %||%
      lacking("standard deviation", is.infinite(table[, "sd"]))
  )
}

warn_bayes <- function(fit) {
  for (class in names(fit$faults)) warn(class, fit$faults[[class]])
  fit
}
