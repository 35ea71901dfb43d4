# The terms of one linear fit. All of it comes from the cross products, with no pass over the rows.

#' @export
anova_of_terms.thetahat_ls <- function(fit, type) {
  labels <- attr(fit$design$terms, "term.labels")
  tests <- switch(type,
    "2" = marginal_squares(fit),
    "3" = balanced_squares(fit),
    sequential_squares(fit)
  )
  if (type == "overall") {
    tests <- cbind(rowSums(tests))
    labels <- "Regression"
  }
  tabulate_term_squares(fit, type, labels, tests)
}

# `tests` has a column for each of `labels`: its degrees of freedom, and its decrease in deviance.
tabulate_term_squares <- function(fit, type, labels, tests) {
  kept <- tests[1L, ] > 0 | type == "2"
  df <- c(tests[1L, kept], fit$df_residual)
  squares <- c(tests[2L, kept], fit$deviance)
  labels <- c(labels[kept], "Residuals")
  tested <- ifelse(seq_along(df) < length(df) & df > 0, 1, NA)
  reference <- reference_df(fit)
  statistic <- tested * if (is.finite(reference)) squares / df / fit$sigma^2 else squares
  p <- test_p_value(statistic, tested * df, reference)
  columns <- if (is.finite(reference)) {
    list(Df = df, `Sum Sq` = squares, `Mean Sq` = squares / df, `F value` = statistic, `Pr(>F)` = p)
  } else {
    list(Df = df, Chisq = squares, `Pr(>Chi)` = p)
  }
  if (is.null(fit$errors)) names(columns)[2L] <- "Deviance"
  if (type == "overall") {
    columns <- Map(c, columns, c(sum(df), sum(squares), rep(NA, length(columns) - 2L)))
    labels <- c(labels, "Total")
  }
  new_anova(lapply(columns, unname), make.unique(labels), c(
    paste0(
      "Analysis of ", if (is.null(fit$errors)) "Deviance" else "Variance", " Table",
      anova_titles[[type]], "\n"
    ),
    paste("Response:", fit$response$label)
  ))
}

anova_titles <- c(
  "1" = " (type I: each term after those above it)",
  "2" = " (type II: each term after all that do not contain it)",
  "3" = " (type III: each term after all others, with levels counting equally)",
  overall = ""
)

# Each of these gives a column for each term: its degrees of freedom, and its sum of squares.

for_each_term <- function(design, test) {
  vapply(seq_len(ncol(design$layout$pattern)), test, numeric(2L))
}

sequential_squares <- function(fit) {
  for_each_term(fit$design, function(term) {
    own <- fit$design$assign == term & !fit$aliased
    c(sum(own), sum(fit$solution$effects[own]^2))
  })
}

# For each term, the numbers of the others that contain it.
containing_terms <- function(design) {
  used <- design$layout$pattern > 0L
  terms <- seq_len(dim(used)[2L])
  lapply(terms, function(term) {
    own <- used[, term]
    terms[.colSums(used[own, ], sum(own), length(terms)) == sum(own) & terms != term]
  })
}

marginal_squares <- function(fit) {
  assign <- fit$design$assign
  containing <- containing_terms(fit$design)
  for_each_term(fit$design, function(term) {
    own <- which(assign == term)
    above <- which(assign %in% containing[[term]])
    if (!any(fit$aliased) && fit$solution$inflation < 1e8 && !length(above) && length(own) == 1L) {
      return(c(1, fit$coefficients[[own]]^2 / sum(fit$solution$root[own, ]^2)))
    }
    others <- setdiff(seq_along(assign), c(own, above))
    solution <- linear_submodel(fit, c(others, own))
    last <- length(others) + seq_along(own)
    c(sum(!is.na(solution$coefficients[last])), sum(solution$effects[last]^2))
  })
}

check_type3_estimable <- function(fit) {
  if (any(fit$aliased)) {
    abort(
      "not_estimable",
      paste0(
        "Type III tests need every coefficient, but ",
        backticked(names(fit$coefficients)[fit$aliased]), " could not be estimated."
      ),
      "An empty cell is the usual cause. Type II tests remain valid."
    )
  }
}

balanced_squares <- function(fit) {
  check_type3_estimable(fit)
  coefficients <- fit$coefficients
  root <- fit$solution$root
  map <- to_centred_contrasts(fit$design)
  if (!is.null(map)) {
    coefficients <- drop(map %*% coefficients)
    root <- map %*% root
  }
  for_each_term(fit$design, function(term) {
    own <- fit$design$assign == term
    c(sum(own), quadratic_test(coefficients[own], root[own, , drop = FALSE], 1e-14)$value)
  })
}

# The matrix that takes the coefficients to those under contrasts that sum to zero, or NULL where
# no test depends on the coding. It is found on made-up rows that span every term.
to_centred_contrasts <- function(design) {
  layout <- design$layout
  is_factor <- layout$levels[layout$inputs] > 0L
  used <- layout$pattern > 0L
  crossed <- any(used[is_factor, colSums(used) > 1L])
  if (!crossed && (layout$intercept || sum(is_factor) < 2L)) {
    return(NULL)
  }
  # Every variable gets an input of its own, so that a power counts as another variable.
  sizes <- ifelse(
    is_factor, layout$levels[layout$inputs],
    layout$widths[layout$inputs] * pmax(1L, lengths(layout$powers))
  )
  layout$contrasts <- layout$contrasts[layout$inputs]
  layout[c("inputs", "powers")] <- list(seq_along(sizes), NULL)
  layout$levels <- sizes * is_factor
  layout$widths <- sizes * !is_factor
  cells <- do.call(
    rbind,
    c(
      list(as.integer(is_factor)),
      lapply(seq_len(ncol(used)), function(term) {
        as.matrix(expand.grid(lapply(seq_along(sizes), function(i) {
          if (used[i, term]) seq_len(sizes[i]) else as.integer(is_factor[i])
        })))
      })
    )
  )
  cells <- unique(cells)
  values <- lapply(seq_along(sizes), function(i) {
    if (is_factor[i]) as.integer(cells[, i]) else outer(cells[, i], seq_len(sizes[i]), "==") + 0
  })
  bound <- list(layout = layout, values = values, n = nrow(cells), width = length(design$names))
  own <- design_matrix(bound)
  for (i in which(is_factor)) {
    contrast <- layout$contrasts[[i]] %||% contr.treatment(sizes[i])
    bound$layout$contrasts[[i]] <- sweep(contrast, 2L, colMeans(contrast))
  }
  decomposition <- qr(design_matrix(bound))
  if (decomposition$rank < ncol(own) || max(abs(qr.resid(decomposition, own))) > 1e-8) {
    abort(
      "not_estimable",
      "Type III tests are not defined for this model, as its fit depends on the contrasts.",
      "Add the terms that its interactions contain, or use type II tests."
    )
  }
  map <- qr.coef(decomposition, own)
  map[abs(map) < 1e-12] <- 0
  map
}
