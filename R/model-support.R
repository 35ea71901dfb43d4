# Checks that the data of a bound likelihood are possible, whatever the parameters.

check_support <- function(model, bound, k) {
  distribution <- model$parts[[k]]$likelihood$distribution
  codes <- bound$parts[[k]]$expressions
  tests <- support_tests(model, codes, k)
  bound$parts <- bound$parts[k]
  on_rows <- function(code) {
    bound$parts[[1L]]$expressions <- list(value = code)
    evaluate_model(bound, numeric(bound$dimension), "value")$value
  }
  faults <- Reduce(function(total, test) call("+", total, test$fails), tests, 0)
  if (length(tests) && !identical(sum_known(bound, faults), 0)) {
    for (test in tests) abort_if_failed(test, on_rows, bound$parts[[1L]]$index)
  }
  if (
    !is.null(codes$truncate_lower) &&
      identical(distribution$values, "whole") &&
      is.null(codes$truncate_upper)
  ) {
    check_truncation_bites(on_rows(codes$truncate_lower))
  }
}

support_tests <- function(model, codes, k) {
  likelihood <- model$parts[[k]]$likelihood
  if (!is.null(likelihood$distribution)) {
    c(
      argument_tests(model, likelihood, codes), response_tests(model, likelihood, codes),
      truncation_tests(codes)
    )
  }
}

# The total over the one part of `bound` of code that is free of parameters.
sum_known <- function(bound, code, control = NULL) {
  bound$parts <- list(list(expressions = list(total = code), index = bound$parts[[1L]]$index))
  bound[c("slots", "dimension")] <- list(list(), 0L)
  cpp_sum_rows(bound, "total", NULL, 0L, thread_count(control))$value
}

# A test has code that `fails`, code for the `value` to show, and a function that gives the
# `message`.
abort_if_failed <- function(test, on_rows, index) {
  fails <- on_rows(test$fails)
  bad <- which(fails != 0)
  if (length(bad)) {
    values <- on_rows(test$value)[bad]
    lines <- test$message(values)
    found <- paste0(
      format_count(length(bad)), " of ", format_count(length(fails)), " values ",
      if (length(bad) == 1L) "is" else "are", " not: ", describe_rows(index[bad] %||% bad, values),
      "."
    )
    abort("outside_support", lines[1L], found, lines[-1L])
  }
}

outside_code <- function(x, lower, upper) call("|", call("<", x, lower), call(">", x, upper))

fraction_code <- function(x) call("!=", x, call("floor", x))

is_known_code <- function(model, code) {
  is.numeric(code) || !length(code_needs(model, list(code))$slots)
}

argument_tests <- function(model, likelihood, codes) {
  distribution <- likelihood$distribution
  tests <- list()
  test_of <- function(i, code) {
    domain <- distribution$domains[i]
    # A mean of zero is possible for counts.
    if (domain == "positive" && distribution$values == "whole") domain <- "rate"
    if (domain == "count" && isTRUE(likelihood$fractional)) domain <- "rate"
    rule <- switch(domain,
      positive = list(call("<=", code, 0), "positive"),
      rate = list(call("<", code, 0), "zero or positive"),
      unit = list(outside_code(code, 0, 1), "between 0 and 1"),
      count = list(call("|", call("<", code, 0), fraction_code(code)), "a whole number from 0")
    )
    list(fails = rule[[1L]], value = code, message = function(values) {
      paste0(
        "The `", distribution$names[i], "` of the ", distribution$title, " distribution, `",
        expression_label(distribution$arguments[[i]]), "`, must be ", rule[[2L]], "."
      )
    })
  }
  for (i in seq_along(distribution$names)[distribution$domains != "real"]) {
    code <- codes[[argument_names[i]]]
    if (is_known_code(model, code)) tests <- c(tests, list(do.call(test_of, list(i, code), TRUE)))
  }
  tests
}

response_tests <- function(model, likelihood, codes) {
  distribution <- likelihood$distribution
  if (is.null(distribution$key) || all(is.infinite(distribution$support))) {
    return(NULL)
  }
  y <- codes$response
  ends <- as.vector(distribution$support, "list")
  for (i in (1:2)[is.nan(distribution$support)]) {
    code <- codes[[argument_names[if (distribution$key == "binom") 1L else i]]]
    ends[[i]] <- if (is_known_code(model, code)) code else c(-Inf, Inf)[i]
  }
  fails <- outside_code(y, ends[[1L]], ends[[2L]])
  inside <- switch(distribution$values,
    open = call("|", call("==", y, ends[[1L]]), call("==", y, ends[[2L]])),
    whole = if (is.null(likelihood$fractional)) fraction_code(y)
  )
  if (!is.null(inside)) {
    if (!is.null(codes$exact)) inside <- call("&", codes$exact, inside)
    fails <- call("|", fails, inside)
  }
  list(list(fails = fails, value = y, message = function(values) {
    support_message(likelihood, values)
  }))
}

support_message <- function(likelihood, values) {
  distribution <- likelihood$distribution
  requested <- switch(
    distribution$key,
    bern = "0 or 1",
    binom = "a whole number of successes from 0 to the number of trials",
    beta = "strictly between 0 and 1",
    unif = "between `min` and `max`",
    switch(distribution$values,
      open = "positive",
      closed = "zero or positive",
      whole = "a whole number from 0"
    )
  )
  c(
    paste0(
      backticked(likelihood$label), " must be ", requested, " to follow the ", distribution$title,
      " distribution."
    ),
    if (requested == "positive" && any(values == 0)) {
      "If a zero means \"below the detection limit\", mark it as left-censored with `Surv()`."
    },
    if (requested == "0 or 1" && all(values > 0 & values < 1)) {
      "For proportions, use `family = binomial()` with the numbers of trials as `weights`."
    }
  )
}

truncation_tests <- function(codes) {
  if (!is_truncated(codes)) {
    return(NULL)
  }
  y <- codes$response
  fails <- outside_code(y, codes$truncate_lower %||% -Inf, codes$truncate_upper %||% Inf)
  if (!is.null(codes$exact)) {
    empty <- call(">=", codes$censor_lower %||% -Inf, codes$censor_upper %||% Inf)
    fails <- call(
      "ifelse", codes$exact, fails,
      if (identical(codes$censor_lower, y)) call("|", fails, empty) else empty
    )
  }
  list(list(fails = fails, value = y, message = function(values) {
    "The response must be within the limits of `truncate`."
  }))
}

check_truncation_bites <- function(lower) {
  if (all(lower == 0)) {
    abort(
      "bad_argument",
      "`truncate = list(lower = 0)` excludes no count, as the limits can be observed.",
      "If zeros cannot be observed, write `lower = 1`."
    )
  }
}
