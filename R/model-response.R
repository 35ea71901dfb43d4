# The response of a likelihood: numbers, two outcomes, or a `Surv`; and the limits of truncation.

# The start of a part: see model-density.R. A `binary` response may be a factor or text. With
# `pairs`, it may be a matrix of successes and failures. `value` is kept for the caller.
response_part <- function(response, data, env, binary = FALSE, pairs = FALSE) {
  label <- expression_label(response)
  part <- list(
    data = list(response = response), likelihood = list(label = label, weighting = "multiply"),
    reserved = expression_variables(response), expand = identity
  )
  value <- if (is.symbol(response)) data[[label]]
  if (is.null(value)) {
    scope <- suppressMessages(model_scope(response, data, env))
    value <- evaluate_data(response, scope)
  }
  part$value <- value
  if (inherits(value, "Surv")) {
    return(censored_part(part, unclass(value), attr(value, "type")))
  }
  if (binary && is_text(value) && (is.factor(value) || !holds_numbers(unique(value)))) {
    levels <- levels(if (is.factor(value)) droplevels(value) else quick_factor(value))
    if (length(levels) < 2L && is.factor(value)) levels <- levels(value)
    if (length(levels) != 2L && !is.factor(value)) abort_outcomes(label, levels)
    part$likelihood$levels <- levels
    part$data$response <- call("!=", response, levels[1L])
  } else if (pairs && NCOL(value) == 2L) {
    check_numbers(value, label)
    part <- compute_column(part, "response", "successes", value[, 1L])
    part <- compute_column(part, "trials", "trials", as.double(value[, 1L]) + value[, 2L])
  } else if (NCOL(value) != 1L) {
    abort(
      "wrong_type",
      paste0("The response ", backticked(label), " has ", NCOL(value), " columns, not one."),
      if (NCOL(value) == 2L) "Successes and failures go with `family = binomial()`."
    )
  }
  part
}

abort_outcomes <- function(label, levels) {
  abort("wrong_type", paste0(
    "The response ", backticked(label), " must have two outcomes, but has ",
    enumerate(encodeString(levels, quote = "\"")), "."
  ))
}

# Makes `values` the part's data called `name`. Messages call them `what` of the response.
compute_column <- function(part, name, what, values) {
  column <- paste0(part$likelihood$label, ": ", what)
  part$computed[[column]] <- as.double(values)
  part$data[[name]] <- as.name(column)
  part
}

# survival::Surv() codes an interval's status as 0 right, 1 exact, 2 left or 3 between.
censored_part <- function(part, value, type) {
  if (!type %in% c("right", "left", "counting", "interval")) {
    abort(
      "wrong_type",
      paste0(
        backticked(part$likelihood$label), " has several kinds of event, which is not supported."
      )
    )
  }
  status <- value[, ncol(value)]
  time <- value[, if (type == "counting") 2L else 1L]
  if (type == "counting") part <- compute_column(part, "truncate_lower", "entry", value[, 1L])
  part <- compute_column(part, "exact", "status", status == 1)
  part$likelihood$censoring <- if (type == "counting") "right" else type
  if (type != "interval") {
    part <- compute_column(part, "response", "time", time)
    part$data[[if (type == "left") "censor_upper" else "censor_lower"]] <- part$data$response
    return(part)
  }
  upper <- ifelse(status == 3, value[, 2L], ifelse(status == 0, Inf, time))
  part <- compute_column(part, "response", "time", ifelse(status == 3, (time + upper) / 2, time))
  part <- compute_column(part, "censor_lower", "lower", ifelse(status == 2, -Inf, time))
  part <- compute_column(part, "censor_upper", "upper", upper)
  part$unbounded <- c("censor_lower", "censor_upper")
  part
}

# Captures `truncate`: truncate_argument(substitute(truncate), truncate, data, parent.frame()).
# Gives NULL, or a list of results of row_argument().
truncate_argument <- function(expression, value, data, caller) {
  if (call_name(expression) %in% c("list", "c") && !is.null(names(expression))) {
    value <- Map(function(limit, name) {
      row_argument(limit, eval(limit, caller), paste0("truncate$", name), data, caller)
    }, as.list(expression)[-1L], names(expression)[-1L])
  } else if (!is.null(value)) {
    value <- lapply(as.list(value), function(limit) {
      row_argument(TRUE, limit, "truncate", data, caller)
    })
  }
  is_named <- !is.null(names(value)) &&
    all(names(value) %in% c("lower", "upper")) &&
    !anyDuplicated(names(value))
  if (length(value) && !is_named) {
    abort(
      "bad_argument",
      "`truncate` must be a list with `lower`, `upper` or both, as in `list(lower = 0)`."
    )
  }
  value <- value[lengths(value) > 0L]
  if (length(value)) value
}

add_truncation <- function(part, truncate, data) {
  if (is.null(part$likelihood$distribution)) {
    abort(
      "bad_argument", "`truncate` needs a formula with a response and a density.",
      "In a one-sided formula, subtract the log of the probability of being observed."
    )
  }
  scope <- list(data = data, n = NROW(part$value))
  limits <- list(lower = -Inf, upper = Inf)
  for (end in names(truncate)) {
    name <- paste0("truncate_", end)
    values <- row_values(truncate[[end]], paste0("truncate$", end), scope)
    if (!is.null(part$data[[name]])) {
      values <- pmax(values, part$computed[[as.character(part$data[[name]])]])
    }
    part <- compute_column(part, name, paste(end, "truncation"), values)
    part$unbounded <- c(part$unbounded, name)
    part$reserved <- c(part$reserved, if (is.call(truncate[[end]])) all.vars(truncate[[end]]))
    limits[[end]] <- values
  }
  censoring <- part$likelihood$censoring
  overlaps <- c(right = "upper", left = "lower", interval = "lower", interval = "upper")
  if (any(overlaps[names(overlaps) %in% censoring] %in% names(truncate))) {
    part <- clip_censoring(part, limits)
  }
  part
}

# A censored value is also known to lie within the limits of truncation.
clip_censoring <- function(part, limits) {
  end <- function(name, absent) {
    if (is.null(part$data[[name]])) absent else part$computed[[as.character(part$data[[name]])]]
  }
  # A count at the lower limit is possible, while the lower end of an interval is excluded.
  whole <- identical(part$likelihood$distribution$values, "whole")
  lower <- pmax(end("censor_lower", -Inf), if (whole) ceiling(limits$lower) - 1 else limits$lower)
  upper <- pmin(end("censor_upper", Inf), limits$upper)
  part <- compute_column(
    compute_column(part, "censor_lower", "lower", lower), "censor_upper", "upper", upper
  )
  part$unbounded <- union(part$unbounded, c("censor_lower", "censor_upper"))
  part
}
