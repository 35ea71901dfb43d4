#' Choose the degree of a polynomial or a Fourier series
#'
#' Compares the degrees from 0 up, on the same rows, and fits the one that it chooses. For least
#' squares, one pass over the data serves all degrees.
#'
#' By `"test"`, the choice is the lowest degree at which neither the next degree nor all higher ones
#' together are significant. So it does not stop at a power that happens to be absent, as the odd
#' ones are in a symmetric curve.
#'
#' @param formula Formula such as `y ~ x`. Its first term is expanded, and any others stay as they
#'   are.
#' @inheritParams fit_ls
#' @param basis String: `"polynomial"`, or `"fourier"` for the sines and cosines of [fourier()].
#' @param criterion String: `"test"` (F, or chi-square with known errors or a likelihood), `"AIC"`,
#'   `"BIC"`, or `"cv"` for the mean squared error of cross-validation.
#' @param max_degree Whole number: the highest degree to try, if the data can determine it.
#' @param period Positive number: the period of a Fourier series, in the units of its variable.
#' @param alpha Number between 0 and 1: the level of the tests.
#' @param folds `NULL` to leave out one observation at a time, else as for [cross_validate()].
#' @param ... Further arguments of [fit_ls()], such as `sd` and `subset`; or `family` and further
#'   arguments of [fit_ml()].
#' @param x,object A result of `select_degree()`.
#' @return A list of class `thetahat_degree`, with the chosen `degree`, its `fit`, and a `table`
#'   with a row for each degree, which `as.data.frame()` also gives. `coef()` and `predict()` are
#'   those of the fit. `plot()` shows the criterion beside the chosen curve.
#' @examples
#' chosen <- select_degree(mpg ~ hp, mtcars, max_degree = 5)
#' chosen
#' plot(chosen)
#'
#' months <- data.frame(year = as.numeric(time(nottem)), temperature = as.numeric(nottem))
#' select_degree(temperature ~ year, months, "fourier", "BIC", period = 1)$degree
#' @export
select_degree <- function(formula, data = NULL, basis = c("polynomial", "fourier"),
                          criterion = c("test", "AIC", "BIC", "cv"), max_degree = 10L,
                          period = 2 * pi, alpha = 0.05, folds = NULL, ...) {
  formula <- read_formula(formula, parent.frame(), "select_degree")
  basis <- check_choice(basis, "basis", c("polynomial", "fourier"))
  max_degree <- check_count(max_degree, "max_degree", most = if (basis == "fourier") 500L else 30L)
  # The fitter reads `subset` and `weights` as they were written, where they were written.
  call <- match.call()
  call[c("basis", "criterion", "max_degree", "period", "alpha", "folds")] <- NULL
  call[[1L]] <- if ("family" %in% ...names()) quote(fit_ml) else quote(fit_ls)
  direct <- call
  direct[[1L]] <- get(as.character(call[[1L]]), topenv())
  direct[c("formula", "data")] <- list(formula, data)
  line <- eval(direct, parent.frame())
  check_fit_object(line)
  line$call <- lighten_call(call)
  expand <- degree_formulas(line, basis, if (basis == "fourier") period)
  fit_degree <- function(degree) refit_on_same_rows(line, expand(degree))
  top <- highest_degree(line, basis, max_degree)
  full <- suppressWarnings(fit_degree(top))
  rule <- selection_rule(full, criterion, alpha, "cv")
  table <- degree_table(full, top, if (basis == "fourier") 2L else 1L, fit_degree, rule, folds)
  degree <- choose_degree(table, rule)
  if (degree == max_degree) {
    warn(
      "highest_degree",
      paste0("The highest degree that was tried, ", degree, ", is the best."),
      "Raise `max_degree`, or use another kind of model."
    )
  }
  fit <- fit_degree(degree)
  fit$notes <- c(fit$notes, sub("terms were", "degree was", selection_note))
  result <- list(
    degree = degree, fit = fit, table = table, basis = basis, rule = rule,
    variable = term_labels(line)[1L], along = all.vars(line$design$inputs[[1L]]$expression)[1L]
  )
  structure(result, class = "thetahat_degree")
}

# A function from a degree to a formula, in which the series comes last.
degree_formulas <- function(line, basis, period) {
  layout <- line$design$layout
  own <- if (ncol(layout$pattern)) which(layout$pattern[, 1L] > 0L)
  plain <- length(own) == 1L &&
    layout$widths[layout$inputs[own]] == 1L &&
    is.null(layout$powers[[own]]) &&
    sum(layout$pattern[layout$inputs == layout$inputs[own], ] > 0L) == 1L
  if (!plain) {
    abort(
      "bad_formula",
      "The first term must be one numeric variable that no other term uses, as in `y ~ x`."
    )
  }
  x <- term_expressions(line)[[1L]]
  rest <- formula_of_terms(line, seq_along(term_labels(line)) > 1L)
  function(degree) {
    degree <- as.double(degree)
    series <- if (basis == "fourier") {
      bquote(fourier(.(x), .(degree), period = .(period)))
    } else if (degree > 1) {
      bquote(poly(.(x), .(degree), raw = TRUE))
    } else {
      x
    }
    if (degree > 0) {
      rest[[3L]] <- if (identical(rest[[3L]], 1)) series else call("+", rest[[3L]], series)
    }
    environment(rest) <- list2env(list(fourier = fourier), parent = environment(rest))
    rest
  }
}

# Leaves degrees of freedom to estimate the noise.
highest_degree <- function(line, basis, max_degree) {
  room <- line$df_residual + 1 - if (is.finite(reference_df(line))) max(2, line$n %/% 4) else 0
  top <- min(max_degree, room %/% if (basis == "fourier") 2 else 1)
  if (top < 1) {
    abort(
      "too_few_rows",
      paste0("With ", counted(line$n, "observation"), ", no degree can be tested.")
    )
  }
  as.integer(top)
}

degree_table <- function(full, top, width, fit_degree, rule, folds) {
  if (rule$criterion == "cv") check_independent(full)
  degrees <- 0:top
  one_pass <- inherits(full, "thetahat_ls") && all(attr(terms(full), "order") == 1L)
  fits <- if (!one_pass || !is.null(folds)) {
    lapply(degrees, function(degree) suppressWarnings(fit_degree(degree)))
  }
  if (one_pass) {
    ends <- length(full$aliased) - (top - degrees) * width
    rank <- c(0, cumsum(!full$aliased))[ends + 1L]
    rss <- full$deviance + c(rev(cumsum(rev(full$solution$effects^2))), 0)[ends + 1L]
    scores <- linear_scores(full, rank, rss)
  } else {
    scores <- vapply(fits, fit_score, numeric(3L))
  }
  # The data determine no degree beyond the last that adds a column.
  usable <- seq_len(1L + max(0L, which(diff(scores["rank", ]) > 0)))
  scores <- scores[, usable, drop = FALSE]
  against <- function(i, j, field) {
    nested_tests(full, scores[, i], scores[, j, drop = FALSE])[[field]]
  }
  steps <- function(field) c(NA, vapply(usable[-1L], function(i) against(i, i - 1L, field), 0))
  table <- list(
    degree = degrees[usable], df.residual = full$n - scores["rank", ],
    deviance = scores["deviance", ], statistic = steps("statistic"), p.value = steps("p"),
    p.higher = against(length(usable), usable, "p"), AIC = information_criterion(full, scores, 2),
    BIC = information_criterion(full, scores, log(full$n))
  )
  if (rule$criterion == "cv") {
    table$cv <- if (is.null(fits)) {
      leave_one_out_by_rank(full, scores["rank", ])
    } else {
      cross_validate_degrees(fits[usable], folds)
    }
  }
  list2DF(lapply(table, unname))
}

# The mean squared leave-one-out error of the fits on the first `ranks` columns.
leave_one_out_by_rank <- function(full, ranks) {
  tangent <- orthonormal_tangent(tangent(full))
  effects <- full$solution$effects[!full$aliased]
  press <- cpp_nested_press(
    tangent$jacobian, effects, tangent$residuals, tangent$weights, tangent$counts, tangent$threads
  )
  c(full$deviance + sum(effects^2), press)[ranks + 1L] / full$n
}

# Every degree gets the same folds. A likelihood is scored by its log loss.
cross_validate_degrees <- function(fits, folds) {
  seed <- sample.int(.Machine$integer.max, 1L)
  vapply(fits, function(fit) {
    result <- with_seed(seed, suppressWarnings(cross_validate(fit, folds %||% fit$rows$n)))
    if (result$failed) Inf else if (is.null(fit$errors)) result$log_loss else result$mse
  }, 0)
}

choose_degree <- function(table, rule) {
  if (rule$criterion != "test") {
    return(table$degree[which.min(table[[rule$criterion]])])
  }
  p_values <- pmin(c(table$p.value[-1L], NA), table$p.higher, na.rm = TRUE)
  improvable <- (p_values < rule$alpha) %in% TRUE
  table$degree[which.min(improvable)]
}

#' @rdname select_degree
#' @export
print.thetahat_degree <- function(x, ...) {
  table <- x$table
  what <- if (x$basis == "fourier") "Order of a Fourier series" else "Degree of a polynomial"
  writeLines(paste0(what, " in ", x$variable, ", by ", x$rule$text))
  shown <- cbind(
    `Resid. Df` = table$df.residual, table$deviance, table$statistic, p = table$p.value,
    AIC = table$AIC, BIC = table$BIC, CV = table$cv
  )
  colnames(shown)[2:3] <- c(get_deviance_heading(x$fit), x$rule$test)
  rownames(shown) <- paste(format(table$degree), ifelse(table$degree == x$degree, "<- chosen", ""))
  print_number_table(shown)
  writeLines("")
  print(x$fit, ...)
  invisible(x)
}

#' @export
as.data.frame.thetahat_degree <- function(x, row.names = NULL, optional = FALSE, ...) x$table

#' @rdname select_degree
#' @export
coef.thetahat_degree <- function(object, ...) coef(object$fit, ...)

#' @rdname select_degree
#' @export
predict.thetahat_degree <- function(object, ...) predict(object$fit, ...)
