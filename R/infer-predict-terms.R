# predict(type = "terms"): each term's part of the linear predictor, less its mean over the rows
# fitted. See infer-predict.R.

asks_for_terms <- function(type) {
  is.character(type) && length(type) == 1L && !is.na(pmatch(tolower(type), "terms"))
}

# As predict_mean(), with a column for each term, and the `constant` that the terms leave.
predict_terms <- function(fit, scope, se, vcov, type, terms = NULL, ...) {
  check_dots_empty(...)
  labels <- term_labels(fit)
  chosen <- setNames(seq_along(labels), labels)[terms %||% seq_along(labels)]
  if (anyNA(chosen)) abort_argument("terms", paste("among", backticked(labels)), terms)
  design <- fit$design
  own <- seq_along(design$names)
  coefficients <- replace(fit$coefficients, fit$aliased, 0)[own]
  if (!all(is.finite(coefficients))) abort("not_estimable", "Some terms have no finite estimate.")
  bound <- fit_bound(fit)
  index <- fit$rows$index
  means <- if (design$layout$intercept) design_means(fit, bound) else 0 * own
  if (!is.null(scope)) {
    bound <- bind_new_rows(design, scope)
    index <- bound$index
    if (inherits(fit, "thetahat_ls") && any(fit$aliased)) index <- estimable_rows(fit, bound, index)
  }
  covariance <- vcov %||% get_covariance_matrix(fit)

  # The intercept's column of ones takes away the means.
  centred <- function(block, columns) {
    whole <- matrix(0, length(own), NCOL(block))
    whole[columns, ] <- block
    whole[1L, ] <- whole[1L, ] - means %*% whole
    whole
  }
  each_term <- function(measure) {
    parts <- matrix(
      0, scope$n %||% fit$rows$n, length(chosen), dimnames = list(NULL, names(chosen))
    )
    for (k in seq_along(chosen)) {
      values <- measure(which(design$assign == chosen[[k]]))
      parts[, k] <- if (is.null(scope)) values else spread_rows(values, index, scope$n)
    }
    parts
  }
  result <- list(constant = sum(means * coefficients), fit = each_term(function(columns) {
    design_product(bound, centred(coefficients[columns], columns), index)
  }))
  if (se) {
    result$se <- each_term(function(columns) {
      block <- covariance[columns, columns]
      root <- if (is.matrix(block)) semidefinite_root(block) else sqrt(sum(block, na.rm = TRUE))
      root <- centred(if (length(root)) root else 0, columns)
      sqrt(cpp_design_forms(bound, index, root, TRUE, thread_count(fit$control)))
    })
    if (fit$df_residual == 0 && is.finite(reference_df(fit))) result$se[] <- NaN
  }
  result
}

# The mean of each column of the design over the observations.
design_means <- function(fit, bound) {
  index <- fit$rows$index %||% seq_len(bound$n)
  counts <- row_weights(fit)$counts %||% rep.int(1, length(index))
  total <- 0
  for (run in runs_of(seq_along(index), 2.5e5 / bound$width)) {
    total <- total + counts[run] %*% design_matrix(bound, index[run])
  }
  drop(total) / sum(counts)
}

# The result as predict.lm() lays it out. `margin` is that of the intervals, or NULL.
term_tables <- function(fit, prediction, margin, label) {
  parts <- structure(label(prediction$fit), constant = prediction$constant)
  if (is.null(prediction$se)) {
    return(parts)
  }
  c(
    list(fit = parts, se.fit = label(prediction$se)),
    if (!is.null(margin)) list(lwr = parts - label(margin), upr = parts + label(margin)),
    list(df = fit[["test_df"]] %||% reference_df(fit), residual.scale = fit$sigma %||% 1)
  )
}
