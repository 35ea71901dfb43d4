# Functions of the coefficients, and hypotheses about them, under a posterior.

#' Functions of the coefficients under a posterior
#'
#' `derive()` gives the posterior of a derived quantity, and [test_coef()] the posterior probability
#' of inequalities, as in `test_coef(fit, ~ a > b)`. Several inequalities are tested together.
#'
#' The expression is evaluated at each draw. For the other methods the answer is exact where the
#' expression has one coefficient, or is linear in coefficients whose posterior is normal or t.
#' Otherwise it is an average over 32768 evenly spread points.
#'
#' @inheritParams derive
#' @inheritParams summary.thetahat_bayes
#' @param fit A fit made by [fit_bayes()].
#' @return A data frame with the columns `term`, those of `newdata`, `estimate` (the posterior
#'   mean), `std.error` (the posterior sd), `median`, `lower` and `upper`.
#' @examples
#' fit <- fit_bayes(dist ~ speed, cars)
#' derive(fit, c(speed_at_zero = ~ -(Intercept) / speed))
#' test_coef(fit, ~ speed > 3.5)
#' @export
derive.thetahat_bayes <- function(
  fit, quantities, newdata = NULL, level = 0.95, type = c("central", "hdi"), ...
) {
  check_dots_empty(...)
  check_bayes_fit(fit)
  check_level(level)
  type <- check_choice(type, "type", c("central", "hdi"))
  points <- posterior_points(fit, even_points)
  derived_table(fit, quantities, newdata, function(bound, label) {
    table <- vapply(
      bound$parts[[1L]]$index %||% seq_len(bound$n),
      function(row) {
        bound$parts[[1L]]$index <- row
        marginal <- derived_marginal(fit, bound, points, label)
        c(marginal$moments(), marginal$quantile(0.5), credible_limits(marginal, level, type))
      },
      c(estimate = 0, std.error = 0, median = 0, lower = 0, upper = 0)
    )
    t(table)
  })
}

even_points <- 32768L

# The free coefficients that the expression `name` of a bound model's part can depend on.
coefficients_used <- function(fit, bound, name = "value") {
  model <- bound$model %||% fit$model
  slots <- model$slots[code_needs(model, bound$parts[[1L]]$expressions[name])$slots]
  used <- unique(unlist(lapply(slots, function(slot) slot$offset + seq_len(slot$size))))
  used[fit$free[used]]
}

# As a function of the one coefficient `j`.
along_coefficient <- function(fit, bound, j) {
  function(x) {
    points <- matrix(fit$coefficients, length(fit$free), length(x))
    points[j, ] <- x
    evaluate_points(bound, "value", points)$value
  }
}

# The location, scale and degrees of freedom of an expression on each row, if it is linear in
# coefficients whose posterior is normal or t; else NULL.
linear_laws <- function(fit, bound, name) {
  laws <- fit$posterior
  normal <- which(fit$free)[laws$kind == "student"]
  used <- coefficients_used(fit, bound, name)
  if (
    fit$method != "exact" ||
      !all(used %in% normal) ||
      !length(normal) ||
      !cpp_is_affine(bound, name)
  ) {
    return(NULL)
  }
  theta <- coef(fit, loss = "absolute")
  index <- bound$parts[[1L]]$index %||% seq_len(bound$n)
  runs <- lapply(runs_of(index, 4e6 / length(theta)), function(rows) {
    bound$parts[[1L]]$index <- rows
    at <- evaluate_model(bound, theta, name, gradient = TRUE)
    cbind(at$value, sqrt(rowSums((at$gradient[, normal, drop = FALSE] %*% laws$root)^2)))
  })
  both <- do.call(rbind, c(list(matrix(0, 0L, 2L)), runs))
  list(a = both[, 1L], b = both[, 2L], df = laws$df[1L])
}

# Cuts a vector into runs of at most `size`.
runs_of <- function(values, size) {
  size <- max(1L, floor(size))
  lapply(seq_len(ceiling(length(values) / size)) - 1L, function(k) {
    values[seq.int(k * size + 1L, min((k + 1L) * size, length(values)))]
  })
}

student_moments <- function(a, b, df) {
  cbind(if (df > 1) a else NaN, if (df > 2) b / sqrt(1 - 2 / df) else ifelse(b > 0, Inf, 0))
}

# The marginal of an expression on one row, with a function for its `moments`.
derived_marginal <- function(fit, bound, points, label) {
  law <- linear_laws(fit, bound, "value")
  if (isTRUE(law$b > 0)) {
    return(c(law_marginal("student", law$a, law$b, law$df), moments = function() {
      student_moments(law$a, law$b, law$df)
    }))
  }
  values <- drop(evaluate_draws(bound, "value", points))
  if (anyNA(values)) abort_undefined(label, mean(is.na(values)))
  marginal <- c(sample_marginal(values), moments = function() c(mean(values), sd(values)))
  used <- coefficients_used(fit, bound)
  if (length(used) != 1L || fit$method %in% c("nuts", "map")) {
    return(marginal)
  }
  own <- coefficient_marginal(fit, used)
  f <- along_coefficient(fit, bound, used)
  steps <- diff(values[order(points[, used])])
  if (!isTRUE(all(steps > 0) || all(steps < 0))) {
    return(marginal)
  }
  list(
    quantile = function(p) f(own$quantile(if (steps[1L] > 0) p else 1 - p)),
    moments = function() {
      centre <- f(own$quantile(0.5))
      ends <- f(own$quantile(pnorm(c(-7.9, 7.9)))) - centre
      # A tail that still counts so far out has no finite moment.
      open <- function(power) {
        abs(ends)^power * dnorm(7.9) >
          1e-2 * marginal_mean(own, function(x) abs(f(x) - centre)^power)
      }
      if (any(open(1))) {
        return(c(sum(ends[open(1)] * Inf), Inf))
      }
      mean <- marginal_mean(own, f)
      c(mean, if (any(open(2))) Inf else sqrt(marginal_mean(own, function(x) (f(x) - mean)^2)))
    }
  )
}

abort_undefined <- function(label, share) {
  abort("undefined_value", paste0(
    backticked(label), " is not a number on ", signif(100 * share, 2L), "% of the posterior."
  ))
}

# test_coef() for a posterior.
posterior_test <- function(fit, hypotheses) {
  hypotheses <- as_formula_list(hypotheses, "...", "~ a > 0")
  if (!length(hypotheses)) abort("bad_hypothesis", "Give a hypothesis, such as `~ x > 0`.")
  tests <- lapply(hypotheses, function(formula) formula[[length(formula)]])
  labels <- vapply(tests, deparse1, "")
  for (test in tests) check_inequality(test)
  formula <- hypotheses[[1L]]
  formula[[2L]] <- do.call(
    substitute,
    list(Reduce(function(a, b) call("&", a, b), tests), list(`&&` = quote(`&`), `||` = quote(`|`)))
  )
  bound <- bind_quantity(fit, formula)
  holds <- evaluate_draws(bound, "value", posterior_points(fit, even_points))
  if (anyNA(holds)) abort_undefined(labels, mean(is.na(holds)))
  probability <- exact_probability(fit, formula, bound)
  error <- if (!is.null(probability)) 0 else if (is_sampled(fit)) {
    cpp_summarise_draws(holds, fit$posterior$chains, 1L)[[1L, "mcse_mean"]]
  } else {
    sd(holds) / sqrt(length(holds))
  }
  probability <- probability %||% mean(holds)
  structure(class = "thetahat_probability", list(
    hypothesis = labels, probability = probability, odds = probability / (1 - probability),
    mcse = error, points = length(holds)
  ))
}

check_inequality <- function(test) {
  name <- call_name(test)
  if (name %in% c("(", "!", "&", "&&", "|", "||")) {
    for (part in as.list(test)[-1L]) check_inequality(part)
  } else if (!name %in% c("<", ">", "<=", ">=")) {
    abort(
      "bad_hypothesis",
      paste0(
        "A posterior gives the probability of an inequality, which ", backticked(deparse1(test)),
        " is not."
      ),
      "To test a value, ask for a range around it, or use `anova()` with a fit that has it `fixed`."
    )
  }
}

# NULL where only an average over points will do.
exact_probability <- function(fit, formula, bound) {
  if (fit$method %in% c("nuts", "map")) {
    return(NULL)
  }
  test <- formula[[2L]]
  if (call_name(test) %in% c("<", ">", "<=", ">=")) {
    formula[[2L]] <- as.call(c(
      quote(`-`), as.list(test)[if (startsWith(call_name(test), ">")) 2:3 else 3:2]
    ))
    law <- linear_laws(fit, bind_quantity(fit, formula), "value")
    if (isTRUE(law$b > 0)) {
      return(pt(law$a / law$b, law$df))
    }
  }
  used <- coefficients_used(fit, bound)
  if (length(used) != 1L) {
    return(NULL)
  }
  marginal <- coefficient_marginal(fit, used)
  f <- along_coefficient(fit, bound, used)
  holds <- function(z) f(marginal$quantile(pnorm(z))) %in% 1
  z <- seq(-8, 8, length.out = 16385L)
  states <- holds(z)
  changes <- which(diff(states) != 0)
  low <- z[changes]
  high <- z[changes + 1L]
  for (halving in seq_len(if (length(changes)) 40L else 0L)) {
    middle <- (low + high) / 2
    before <- holds(middle) == states[changes]
    low[before] <- middle[before]
    high[!before] <- middle[!before]
  }
  sum(diff(c(0, pnorm(low), 1))[states[c(changes, length(z))]])
}

#' @export
print.thetahat_probability <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  unseen <- x$probability %in% 0:1 && !identical(x$mcse, 0)
  value <- if (unseen) {
    paste0(
      x$probability, " (it holds at ", if (x$probability == 0) "none" else "all", " of ",
      format_count(x$points), " points)"
    )
  } else {
    paste0(
      format(x$probability, digits = digits),
      if (isTRUE(x$mcse > 0)) paste0(" (Monte Carlo error ", format(x$mcse, digits = 1L), ")"),
      "\nOdds: ", format(x$odds, digits = digits)
    )
  }
  writeLines(paste0("Posterior probability that ", enumerate(x$hypothesis), ": ", value))
  invisible(x)
}

#' @export
as.data.frame.thetahat_probability <- function(x, row.names = NULL, optional = FALSE, ...) {
  data.frame(hypothesis = paste(x$hypothesis, collapse = ", "), x[c("probability", "odds", "mcse")])
}
