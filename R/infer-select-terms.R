#' Choose the terms of a model
#'
#' Drops or adds one term at a time, until no step is worth taking, and fits the model that is left.
#'
#' Backward elimination drops the term with the largest p-value (its t test, or its F test if it has
#' several columns), confirms the step by the F test of the two nested models, and repeats. With
#' known error bars or a likelihood, the tests are chi-square. Every model uses the same rows: those
#' that are complete in the largest.
#'
#' For a linear fit, all steps are solved from the cross products, so their cost does not depend on
#' the number of rows. Weights from `.fitted`, an estimated correlation and robust weights stay as
#' in the largest model until the final fit. A likelihood is fitted again for each candidate.
#'
#' The path shows each model's [AIC()], which for least squares differs from that of [step()] by a
#' constant.
#'
#' The terms were chosen because they looked significant in these data, so the final p-values are
#' too small and the intervals too narrow. The fit says so.
#'
#' @param fit A fit by [fit_ls()], or by [fit_ml()] with a `family`.
#' @param direction String. `"backward"` starts from the largest model. `"forward"` and `"both"`
#'   start from `fit` if there is a `scope`; without one, `"forward"` starts from `keep` alone.
#' @param criterion String: `"test"`, `"AIC"` or `"BIC"`.
#' @param alpha Number between 0 and 1: with `"test"`, terms stay or enter if their p-value is less.
#' @param scope One-sided formula such as `~ .^2` or `~ . + z`: further terms to consider.
#' @param keep One-sided formula or character vector: terms that must stay.
#' @param marginality Logical: whether an interaction keeps its parts, and a power the lower ones.
#'   With `FALSE`, a polynomial may skip a power. A term still stays if dropping it would only
#'   recode a factor, as dropping `x` from `x + x:group` would.
#' @param trace Logical: whether to print the path.
#' @return A fit. Its element `path` is a data frame with a row for each step.
#' @seealso [drop1.thetahat_fit()], [select_degree()]
#' @examples
#' fit <- fit_ls(mpg ~ wt + qsec + hp + drat + factor(am), mtcars)
#' select_terms(fit)
#' select_terms(fit_ls(mpg ~ wt, mtcars), "both", "BIC", scope = ~ (wt + hp + qsec)^2)$path
#' @export
select_terms <- function(fit, direction = c("backward", "forward", "both"),
                         criterion = c("test", "AIC", "BIC"), alpha = 0.05, scope = NULL,
                         keep = NULL, marginality = TRUE, trace = TRUE) {
  if (is.null(check_fit_object(fit)$design)) abort_no_terms(fit)
  direction <- check_choice(direction, "direction", c("backward", "forward", "both"))
  check_flag(trace, "trace")
  full <- if (is.null(scope)) fit else widen_fit(fit, scope)
  rule <- selection_rule(full, criterion, alpha)
  needed <- needed_terms(full$design, check_flag(marginality, "marginality"))
  locked <- seq_len(ncol(needed)) %in% if (!is.null(keep)) match_terms(full, keep, "keep")
  kept <- if (direction == "backward") {
    rep(TRUE, ncol(needed))
  } else {
    locked |
      term_keys(terms(full)) %in% if (direction == "both" || !is.null(scope)) term_keys(terms(fit))
  }
  kept <- kept | drop(needed %*% kept) > 0
  walk <- walk_terms(full, kept, needed, locked, direction, rule)
  result <- if (all(walk$kept)) {
    full
  } else {
    refit_on_same_rows(full, formula_of_terms(full, walk$kept))
  }
  result$path <- walk$path
  result$notes <- union(result$notes, selection_note)
  if (trace) print_path(walk$path, direction, rule, result)
  result
}

selection_note <- paste(
  "The terms were selected on these data, so the p-values are optimistic and the intervals too",
  "narrow."
)

selection_rule <- function(full, criterion, alpha, others = NULL) {
  if (identical(criterion, "F")) criterion <- "test"
  choices <- c("test", "AIC", "BIC", others)
  criterion <- check_choice(criterion, "criterion", choices)
  if (criterion %in% c("AIC", "BIC") && is.na(full$log_likelihood)) {
    abort(
      "no_likelihood",
      paste0("This fit has no likelihood, and so no ", criterion, ". Use `criterion = \"test\"`.")
    )
  }
  test <- if (is.finite(reference_df(full))) "F" else "Chisq"
  list(
    criterion = criterion, alpha = check_level(alpha, "alpha"), test = test,
    penalty = if (criterion == "BIC") log(full$n) else 2,
    text = switch(criterion,
      test = paste(c(F = "F", Chisq = "chi-square")[[test]], "tests at level", alpha),
      cv = "cross-validation",
      criterion
    )
  )
}

# How much each step would gain: positive if it is worth taking. Dropping a term that adds no
# column always is.
step_merits <- function(full, now, others, adding, rule) {
  tests <- nested_tests(full, now, others)
  merit <- if (rule$criterion == "test") {
    # Terms that are all beyond doubt are ranked by their statistic.
    evidence <- log(rule$alpha) - log(tests$p)
    evidence <- ifelse(
      tests$p == 0, 1e3 + pmin(tests$statistic * if (rule$test == "F") tests$df else 1, 1e300),
      evidence
    )
    ifelse(adding, evidence, -evidence)
  } else {
    information_criterion(full, now, rule$penalty) -
      information_criterion(full, others, rule$penalty)
  }
  merit[tests$df == 0] <- ifelse(adding, -Inf, Inf)[tests$df == 0]
  c(tests, list(merit = replace(merit, is.na(merit), -Inf)))
}

walk_terms <- function(full, kept, needed, locked, direction, rule) {
  scorer <- term_scorer(full)
  now <- scorer$score(kept)
  if (now[["rank"]] >= full$n && is.finite(reference_df(full))) {
    abort(
      "saturated",
      "The model has as many coefficients as observations, so no term can be tested.",
      "Use `direction = \"forward\"`."
    )
  }
  steps <- list(list(term = NA_integer_, added = NA, df = NA, statistic = NA, p = NA, score = now))
  visited <- list(kept)
  pairs <- which(needed, arr.ind = TRUE)
  includes <- function(terms) tabulate(terms, length(kept)) > 0L
  repeat {
    droppable <- direction != "forward" & kept & !locked & !includes(pairs[kept[pairs[, 2L]], 1L])
    addable <- direction != "backward" & !kept & !includes(pairs[!kept[pairs[, 1L]], 2L])
    terms <- which(droppable | addable)
    if (!length(terms)) break
    merit <- step_merits(full, now, scorer$try(kept, terms), !kept[terms], rule)$merit
    # By test, a term that has become useless goes before another comes in.
    if (rule$criterion == "test" && any(merit[kept[terms]] > 0)) merit[!kept[terms]] <- -Inf
    term <- terms[length(terms) + 1L - which.max(rev(merit))]
    after <- replace(kept, term, !kept[term])
    if (max(merit) <= 0 || any(vapply(visited, identical, NA, after))) break
    score <- scorer$score(after)
    confirmed <- step_merits(full, now, cbind(score), after[term], rule)
    if (confirmed$merit <= 0) break
    steps <- c(steps, list(c(confirmed, list(term = term, added = after[term], score = score))))
    visited <- c(visited, list(after))
    kept <- after
    now <- score
  }
  list(kept = kept, path = selection_path(full, steps, rule))
}

selection_path <- function(full, steps, rule) {
  field <- function(name) unlist(lapply(steps, `[[`, name), use.names = FALSE)
  scores <- vapply(steps, `[[`, numeric(3L), "score")
  path <- list(
    step = c("start", ifelse(field("added")[-1L], "add", "drop")),
    term = term_labels(full)[field("term")], df = field("df"), statistic = field("statistic"),
    p.value = field("p"), df.residual = full$n - scores["rank", ], deviance = scores["deviance", ]
  )
  path[[if (rule$criterion == "BIC") "BIC" else "AIC"]] <- information_criterion(
    full, scores, rule$penalty
  )
  new_table(lapply(path, unname))
}

print_path <- function(path, direction, rule, fit) {
  title <- c(
    backward = "Backward elimination", forward = "Forward selection", both = "Stepwise selection"
  )
  shown <- cbind(
    Df = path$df, path$statistic, p = path$p.value, `Resid. Df` = path$df.residual, path$deviance,
    path[[8L]]
  )
  colnames(shown)[c(2L, 5L, 6L)] <- c(
    rule$test, get_deviance_heading(fit), names(path)[8L]
  )
  rownames(shown) <- c("start", paste(c(add = "+", drop = "-")[path$step], path$term)[-1L])
  writeLines(paste0(title[[direction]], " by ", rule$text, ", on ", counted(fit$n, "observation")))
  print_number_table(shown)
  writeLines(c(wrap_text(paste("Selected:", format_formula(fit$formula))), ""))
}

# A numeric matrix in which NA is blank, and p-values and information criteria have their own
# formats.
print_number_table <- function(table) {
  table <- table[, colSums(!is.na(table)) > 0L, drop = FALSE]
  text <- array("", dim(table), dimnames(table))
  for (name in colnames(table)) {
    given <- !is.na(table[, name])
    values <- table[given, name]
    text[given, name] <- switch(name,
      p = vapply(values, format.pval, "", digits = 2L),
      AIC = ,
      BIC = ,
      Chisq = ,
      F = formatC(values, digits = 2L, format = if (max(abs(values)) < 1e9) "f" else "g"),
      format(values, digits = 5L)
    )
  }
  print_cells(text)
}
