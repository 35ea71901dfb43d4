# Tests of one term against a set of others, for drop1(), add1() and select_terms(). A set of terms
# is a logical vector over those of one `full` fit, whose rows every test uses.

# The design of a fit's linear formula, or of the part before `|`.
get_design <- function(fit) fit[["design"]] %||% fit[["absorbed"]]$terms

term_labels <- function(fit) attr(get_design(fit)$terms %||% terms(fit), "term.labels")

# Whether the term of each row is part of the term of each column, as `x` is of `I(x^2)` and `x:g`.
contained_terms <- function(design) {
  layout <- design$layout
  degrees <- (layout$pattern > 0L) * vapply(layout$powers, max, 0, 1)
  if (length(layout$inputs) > length(design$inputs)) degrees <- rowsum(degrees, layout$inputs)
  count <- dim(degrees)[2L]
  contained <- matrix(FALSE, count, count)
  for (term in seq_len(count)) {
    own <- degrees[, term] > 0L
    contained[term, ] <- .colSums(degrees[own, ] >= degrees[own, term], sum(own), count) == sum(own)
  }
  contained & !t.default(contained)
}

# Whether the term of each column needs that of each row. Even without `marginality`, it needs any
# term in whose absence R would code one of its factors in full, and so put that term back.
needed_terms <- function(design, marginality) {
  layout <- design$layout
  used <- layout$pattern > 0L
  needed <- contained_terms(design) & marginality
  is_factor <- layout$levels[layout$inputs] > 0L
  for (cell in which(layout$pattern == 1L & is_factor)) {
    term <- col(used)[cell]
    rest <- replace(used[, term], row(used)[cell], FALSE)
    if (any(rest)) needed[colSums(used != rest) == 0L, term] <- TRUE
  }
  with_factor <- if (!layout$intercept) which(colSums(used & is_factor) > 0L)
  if (length(with_factor) > 1L) {
    needed[with_factor[1L], with_factor[-1L]] <- TRUE
  }
  needed
}

term_expressions <- function(fit) {
  variables <- as.list(attr(terms(fit), "variables"))[-1L]
  pattern <- attr(terms(fit), "factors")
  lapply(seq_along(term_labels(fit)), function(term) {
    Reduce(function(a, b) call(":", a, b), variables[pattern[, term] > 0L])
  })
}

sum_of_terms <- function(parts) Reduce(function(a, b) call("+", a, b), parts)

# The formula of `fit` with only some of its terms.
formula_of_terms <- function(fit, kept) {
  if (all(kept) && is_absorbed(fit)) {
    return(fit$formula)
  }
  terms <- terms(fit)
  offsets <- as.list(attr(terms, "variables"))[attr(terms, "offset") + 1L]
  intercept <- if (!attr(terms, "intercept")) 0 else if (!any(kept)) 1
  formula <- fit$formula
  formula[[3L]] <- sum_of_terms(c(intercept, term_expressions(fit)[kept], offsets))
  formula
}

# Fits another formula to exactly the rows of `fit`.
refit_on_same_rows <- function(fit, formula) {
  changes <- list(formula = formula)
  lost <- length(fit$rows$missing) > 0L
  if (lost) changes$subset <- fit$rows$index
  if (lost && inherits(fit$arguments$cov, "thetahat_ar1")) {
    changes$cov <- fit$arguments$cov
    changes$cov$dropped <- c(changes$cov$dropped, fit$rows$missing, fit$rows$zero)
  }
  contrasts <- fit$arguments$contrasts
  if (length(contrasts)) {
    used <- c(all.vars(formula), vapply(formula_variables(formula), expression_label, ""))
    changes$contrasts <- contrasts[names(contrasts) %in% used]
  }
  if (fit$fitter == "fit_ml") changes <- c(changes, remaining_settings(fit, formula))
  result <- (if (!has_rows(fit)) narrow_fit(fit, formula)) %||% refit(fit, changes)
  if (!has_rows(fit)) check_same_rows(fit, result)
  if (lost) result$rows <- fit$rows
  result$call$formula <- formula
  result$call <- lighten_call(result$call)
  result
}

# The starts, bounds and fixed values of `fit` that name coefficients which `formula` keeps.
remaining_settings <- function(fit, formula) {
  settings <- fit$arguments[c("start", "lower", "upper", "fixed")]
  settings <- settings[lengths(settings) > 0L]
  lost <- if (length(settings)) which(!term_keys(terms(fit)) %in% term_keys(terms(formula)))
  gone <- names(fit$coefficients)[which(fit$design$assign %in% lost)]
  lapply(settings, function(values) {
    kept <- !names(values) %in% gone
    if (any(kept)) values[kept]
  })
}

# A list of two functions. score(kept) gives the `rank`, the `deviance` and `misfit`, which is minus
# twice the log likelihood, of a set of terms. try(kept, terms) gives a column of those for each of
# `terms`, with that one dropped or added.
term_scorer <- function(full) UseMethod("term_scorer")

#' @export
term_scorer.thetahat_fit <- function(full) {
  if (is.null(full$design) || !full$fitter %in% c("fit_ls", "fit_ml")) abort_no_terms()
  term_scores(function(kept) {
    fit_score(if (all(kept)) {
      full
    } else {
      suppressMessages(suppressWarnings(refit_on_same_rows(full, formula_of_terms(full, kept))))
    })
  })
}

# A scorer that calls find(kept) once for each set of terms.
term_scores <- function(find) {
  known <- list()
  score <- function(kept) {
    key <- paste(c("terms", which(kept)), collapse = " ")
    known[[key]] %||% (known[[key]] <<- find(kept))
  }
  list(score = score, try = function(kept, terms) {
    vapply(
      terms, function(term) score(replace(kept, term, !kept[term])),
      c(rank = 0, deviance = 0, misfit = 0)
    )
  })
}

fit_score <- function(fit) {
  c(rank = fit$n - fit$df_residual, deviance = deviance(fit), misfit = -2 * fit$log_likelihood)
}

# The scores of some submodels of a linear fit. Sums of squares below rounding error count as equal.
linear_scores <- function(full, rank, rss) {
  if (full$errors == "known") {
    return(rbind(
      rank = rank, deviance = rss, misfit = rss - full$deviance - 2 * full$log_likelihood
    ))
  }
  rss <- pmax(rss, 1e-28 * sum(full$solution$effects^2))
  fields <- normal_error_fields(full$errors, rss, full$n, 0, full$sums$log_weights)
  rbind(
    rank = rank, deviance = rss,
    misfit = if (is.na(full$log_likelihood)) NA else -2 * fields$log_likelihood
  )
}

abort_no_terms <- function(fit = NULL) {
  if (is_absorbed(fit)) refuse_with_absorbed("A search among terms", "Compare fits with `anova()`.")
  abort(
    "not_linear",
    "Terms can be dropped or added only in a fit by `fit_ls()`, or by `fit_ml()` with a `family`.",
    "Compare other fits with `anova()` or `compare_fits()`."
  )
}

# Candidates are screened on the triangular factor in double, and scores are solved from the cross
# products in double-double. Neither reads a row. Where the factor loses four digits at most, a term
# that is dropped keeps the score that screened it.
#' @export
term_scorer.thetahat_ls <- function(full) {
  assign <- full$design$assign
  columns <- split(seq_along(assign), factor(assign, seq_along(term_labels(full))))
  chosen <- function(kept) which(c(TRUE, kept)[assign + 1L])
  factor <- linear_submodel(full)$factor
  squares <- colSums(factor^2)
  is_steady <- isTRUE(1e8 > max(
    sum(squares[-length(squares)] * full$solution$root^2),
    sum(sqrt(squares) * abs(c(full$coefficients, 1)))^2 / full$deviance
  ))
  last <- list()
  score <- function(kept) {
    changed <- which(kept != last$kept)
    if (is_steady && length(changed) == 1L && !kept[changed] && changed %in% last$tried) {
      last <<- list(kept = kept, score = last$found[, match(changed, last$tried)])
    } else if (!identical(kept, last$kept)) {
      solution <- if (all(kept)) full$solution else linear_submodel(full, chosen(kept))
      last <<- list(
        kept = kept,
        score = linear_scores(full, solution$rank, max(solution$rss, full$deviance))[, 1L]
      )
    }
    last$score
  }
  list(score = score, try = function(kept, terms) {
    now <- score(kept)
    tests <- cpp_test_terms(factor, chosen(kept), columns[terms])
    sign <- ifelse(kept[terms], -1, 1)
    rss <- pmax(now[["deviance"]] - sign * tests[2L, ], full$deviance)
    found <- linear_scores(full, now[["rank"]] + sign * tests[1L, ], rss)
    # Double cannot resolve these, so they are solved in full.
    for (k in which(
      rss < 1e-6 * now[["deviance"]] | full$solution$inflation > 1e16 | any(full$aliased)
    )) {
      found[, k] <- score(replace(kept, terms[k], !kept[terms[k]]))
    }
    last <<- list(kept = kept, score = now, tried = terms, found = found)
    found
  })
}

# Tests between the score `now` and each column of `others`: the `df`, the `statistic` and its `p`.
nested_tests <- function(full, now, others) {
  df <- abs(others["rank", ] - now[["rank"]])
  gain <- abs(others["deviance", ] - now[["deviance"]])
  size <- replace(df, df == 0, NA)
  if (is.infinite(reference_df(full))) {
    if (is.null(full$errors)) gain <- abs(others["misfit", ] - now[["misfit"]])
    return(list(df = df, statistic = gain + 0 * size, p = pchisq(gain, size, lower.tail = FALSE)))
  }
  left <- full$n - pmax(others["rank", ], now[["rank"]])
  left[left <= 0] <- NA
  statistic <- gain / size / (pmin(others["deviance", ], now[["deviance"]]) / left)
  list(df = df, statistic = statistic, p = pf(statistic, size, left, lower.tail = FALSE))
}

# `penalty` for each parameter, plus minus twice the log likelihood.
information_criterion <- function(full, scores, penalty) {
  scores <- cbind(scores)
  scores["misfit", ] +
    penalty * (scores["rank", ] + full$n_parameters - (full$n - full$df_residual))
}

# The numbers of the terms of `fit` that a formula or a vector of labels names.
match_terms <- function(fit, scope, name) {
  if (is.character(scope)) {
    found <- match(scope, term_labels(fit))
    labels <- scope
  } else {
    check_term_count(as_model_formula(scope), length(term_labels(fit)))
    own <- get_design(fit)$terms
    named <- terms(update.formula(terms_formula(own), as_model_formula(scope)))
    found <- match(term_keys(named), term_keys(own))
    labels <- attr(named, "term.labels")
  }
  if (anyNA(found)) {
    abort(
      "unknown_term",
      paste0(
        "`", name, "` names ", backticked(labels[is.na(found)]), ", which the model does not have."
      ),
      suggest_name(labels[is.na(found)][1L], term_labels(fit))
    )
  }
  found
}

# A label for each term in which `a:b` and `b:a` are the same.
term_keys <- function(terms) {
  pattern <- attr(terms, "factors")
  keys <- attr(terms, "term.labels")
  for (term in seq_along(keys)[attr(terms, "order") > 1L]) {
    keys[term] <- paste(sort.int(rownames(pattern)[pattern[, term] > 0L]), collapse = ":")
  }
  keys
}

# `fit` with the terms of the formula or labels `scope` added. A `.` stands for its own terms.
widen_fit <- function(fit, scope) {
  if (is.character(scope)) {
    # A label is code, as in any formula given as text, unless it is the name of a column.
    terms <- lapply(scope, function(label) {
      if (label %in% names(get_fit_columns(fit))) as.symbol(label) else str2lang(label)
    })
    scope <- eval(call("~", sum_of_terms(terms)), environment(fit$formula))
  }
  scope <- as_model_formula(scope)
  check_saved_columns(expression_variables(scope), get_fit_columns(fit))
  wider <- . ~ . + added
  wider[[3L]][[3L]] <- call("(", scope[[length(scope)]])
  environment(wider) <- environment(scope)
  full <- refit(fit, list(formula = update_formula(fit, wider)))
  full$call$formula <- full$formula
  if (full$n < fit$n) {
    inform(
      "fewer_rows",
      paste0(
        "Using the ", format_count(full$n), " of ", format_count(fit$n), " rows in which ",
        backticked(setdiff(full$rows$missing_in, fit$rows$missing_in)),
        " is not missing, for every model."
      )
    )
  }
  full
}
