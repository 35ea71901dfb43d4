#' Regress a predictor on the response
#'
#' Solving the regression of y on x for x does not give the regression of x on y. This fits the
#' second, with the other predictors as they were, and shows the two in the same form.
#'
#' The two slopes differ by the square of the partial correlation of x and y, so they agree only
#' when that is 1 or -1. The reverse regression answers "which x goes with this y, among things like
#' my data?". If instead x was set by design and y is a new reading, use [invert()]. If both are
#' measured with error and the relation between them is of interest, use [fit_xy()].
#'
#' The rows and relative weights are those of `fit`. Error bars on y become relative weights, since
#' they do not give the scatter in x.
#'
#' @param fit A fit by [fit_ls()].
#' @param x String: the predictor, which must be a numeric term of its own that no other term uses.
#'   It may be left out if there is only one. For `print()` and `plot()`, a reverse regression.
#' @param digits Whole number: significant digits to print.
#' @param which,... As for [plot.thetahat_fit()]. The first panel is `"both"`.
#' @return A linear fit of class `thetahat_reverse`, for which [predict()][predict.thetahat_fit]
#'   gives x. Its `comparison` is a data frame of the coefficients of both fits as equations for x,
#'   and `r_squared` is the squared partial correlation.
#' @examples
#' reverse <- reverse_regression(fit_ls(mpg ~ wt + hp, mtcars), "wt")
#' reverse
#' plot(reverse)
#' predict(reverse, data.frame(mpg = 30, hp = 100), interval = "prediction")
#' @export
reverse_regression <- function(fit, x = NULL) {
  if (!inherits(check_fit_object(fit), "thetahat_ls")) {
    abort(
      "not_linear", "A reverse regression needs a fit by `fit_ls()`.",
      "To solve a curve or a likelihood for a predictor, use `invert()`."
    )
  }
  term <- reversible_term(fit, x)
  formula <- reversed_formula(fit, term)
  direct <- fit
  if (!is.null(fit$weights) && !is.matrix(fit$arguments$cov)) {
    noise <- fit$arguments$weights %||% fit$arguments$sd
    if (!is.null(fit$arguments$sd) && is.call(noise)) noise[[2L]] <- bquote(1 / (.(noise[[2L]]))^2)
    fit$arguments$weights <- if (is.call(noise) && !uses_fitted(noise)) noise else fit$weights
    fit$arguments$sd <- fit$call$sd <- NULL
  }
  fit$arguments$scaled <- is.matrix(fit$arguments$cov)
  reverse <- refit_on_same_rows(fit, formula)
  slope <- which(fit$design$assign == term)
  back <- which(reverse$design$assign == 1L)
  # The columns of the other terms keep their order.
  solved <- append(-direct$coefficients[-slope], 1, back - 1L) / direct$coefficients[[slope]]
  reverse$comparison <- new_table(list(
    term = names(reverse$coefficients), direct = unname(solved),
    reverse = unname(reverse$coefficients)
  ))
  reverse$r_squared <- direct$coefficients[[slope]] * reverse$coefficients[[back]]
  reverse$title <- "Reverse regression"
  class(reverse) <- c("thetahat_reverse", class(reverse))
  reverse
}

reversible_term <- function(fit, x) {
  layout <- fit$design$layout
  used <- layout$pattern > 0L
  labels <- term_labels(fit)
  inputs <- fit$design$inputs[layout$inputs]
  variables <- lapply(inputs, function(input) expression_variables(input$expression))
  uses <- lapply(seq_along(labels), function(term) unique(unlist(variables[used[, term]])))
  numeric <- which(
    colSums(used) == 1L &
      colSums(used & layout$levels[layout$inputs] > 0L) == 0L &
      tabulate(fit$design$assign, length(labels)) == 1L
  )
  if (is.null(x) && length(numeric) == 1L) x <- labels[numeric]
  term <- if (is.character(x) && length(x) == 1L) {
    c(numeric[labels[numeric] == x], numeric[vapply(uses[numeric], identical, NA, x)])
  }
  if (!length(term)) {
    if (!length(numeric)) {
      abort(
        "not_reversible",
        "The fit has no numeric term of its own to regress.",
        "`invert()` solves any fit for a predictor."
      )
    }
    abort_argument(
      "x", paste("one of the numeric terms", backticked(labels[numeric], last = "or")), x
    )
  }
  term <- term[1L]
  own <- uses[[term]][uses[[term]] %in% fit$predictors]
  shared <- vapply(uses[-term], function(names) any(names %in% own), NA)
  if (any(shared)) {
    abort(
      "not_reversible",
      paste0(
        backticked(x), " is also in ", backticked(labels[-term][shared]),
        ", so it cannot change sides."
      ),
      "`invert()` solves any fit for a predictor."
    )
  }
  if (any(fit$aliased)) {
    abort("not_reversible", "The fit has collinear terms. Leave them out first.")
  }
  term
}

reversed_formula <- function(fit, term) {
  terms <- fit$design$terms
  variables <- as.vector(attr(terms, "variables"), "list")[-1L]
  response <- variables[[1L]]
  for (offset in variables[attr(terms, "offset")]) {
    response <- call("-", response, offset[[2L]])
  }
  if (call_name(response) %in% c("+", "-", "*", "/", "^", ":", "(")) response <- call("I", response)
  others <- term_expressions(fit)
  formula <- fit$formula
  formula[[2L]] <- others[[term]]
  formula[[3L]] <- sum_of_terms(c(if (!fit$design$layout$intercept) 0, response, others[-term]))
  formula
}

#' @rdname reverse_regression
#' @export
print.thetahat_reverse <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  labels <- c(x$response$label, term_labels(x)[1L])
  table <- cbind(x$comparison$direct, x$coefficients, standard_errors(x))
  colnames(table) <- c("Direct, solved", "Reverse", "Std. Error")
  correlation <- sign(x$coefficients[x$design$assign == 1L]) * sqrt(abs(x$r_squared))
  print_fit(x, digits, brief = TRUE, function() {
    writeLines(paste0("Both fits as equations for ", labels[1L], ":"))
    print_cells(format_each(table, digits))
    writeLines(c("", wrap_text(exdent = 0L, paste0(
      "The direct fit, solved for ", labels[1L], ", is ", format_each(1 / x$r_squared, 3L),
      " times as steep in ", labels[2L], ". The two agree only if |r| = 1, and here the ",
      if (length(term_labels(x)) > 1L) "partial ", "correlation r is ",
      format_each(correlation, 3L), "."
    ))))
  })
  invisible(x)
}

#' @rdname reverse_regression
#' @export
plot.thetahat_reverse <- function(x, which = "both", ...) plot.thetahat_fit(x, which, ...)

#' @export
plot_panels.thetahat_reverse <- function(fit) c(list(both = plot_both_regressions), NextMethod())

# Each variable is adjusted for the other predictors, so that both fits are lines through its mean.
plot_both_regressions <- function(fit, ...) {
  terms <- row_terms(fit)
  own <- which(fit$design$assign == 1L)
  y <- design_product(fit_bound(fit), replace(numeric(length(fit$aliased)), own, 1), fit$rows$index)
  x <- terms$response
  slopes <- c(fit$comparison$direct[own], fit$coefficients[[own]])
  centre <- c(0, 0)
  if (fit$design$layout$intercept) {
    total <- product_of(terms$weights, terms$counts)
    centre <- c(cpp_moments(x, total)[1L], cpp_moments(y, total)[1L])
  }
  root <- fit$solution$root
  apart <- design_product(fit_bound(fit), root %*% root[own, ] / sum(root[own, ]^2), fit$rows$index)
  y <- centre[2L] + apart
  x <- centre[1L] + slopes[2L] * apart + terms$residuals
  labels <- c(fit$response$label, term_labels(fit)[1L])
  adjusted <- if (length(term_labels(fit)) > 1L) " (adjusted for the other terms)"
  open_panel(x, y, paste0(labels[1L], adjusted), paste0(labels[2L], adjusted), ...)
  draw_points(x, y)
  for (k in 1:2) {
    graphics::abline(
      centre[2L] - centre[1L] / slopes[k], 1 / slopes[k], col = plot_colours[k], lwd = 2, lty = k
    )
  }
  draw_legend(
    x, y, paste0(c("Direct: ", "Reverse: "), rev(labels), " from ", labels),
    col = plot_colours[1:2], lwd = 2, lty = 1:2
  )
}
