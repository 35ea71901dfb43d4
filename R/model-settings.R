# `start`, `lower`, `upper` and `fixed`: partial, and matched by name alone.

#' A range in which to search for a starting value
#'
#' Use it in `start` when the rough size of a parameter is known. It guides the search, and is not a
#' bound: the estimate may fall outside it.
#'
#' @param from,to Finite numbers: the ends of the range.
#' @return An object of class `thetahat_range`, for one element of `start`.
#' @examples
#' fit_nls(demand ~ a * (1 - exp(-k * Time)), BOD, start = list(k = search_range(0, 5)))
#' @export
search_range <- function(from, to) {
  if (!is_number(from) || !is.finite(from)) abort_argument("from", "a finite number", from)
  if (!is_number(to) || !is.finite(to) || to <= from) {
    abort_argument("to", "a finite number above `from`", to)
  }
  structure(as.double(c(from, to)), class = "thetahat_range")
}

# The names that each of the settings given declares.
declared_settings <- function(settings) {
  declared <- NULL
  for (name in names(settings)[lengths(settings) > 0L]) {
    declared[name] <- list(setting_names(settings[[name]], name))
  }
  declared
}

setting_names <- function(values, argument) {
  names <- names(values)
  if (
    !(is.list(values) || is.numeric(values)) ||
      is.null(names) ||
      anyNA(names) ||
      !all(nzchar(names))
  ) {
    abort(
      "bad_argument",
      paste0("`", argument, "` must give each value a name, as in `c(k = 0.5)`."),
      "Values are matched by name, never by position."
    )
  }
  if (any(match(names, names) != seq_along(names))) {
    abort(
      "bad_argument",
      paste0("`", argument, "` names ", backticked(names[duplicated(names)]), " twice.")
    )
  }
  names
}

apply_settings <- function(model, settings) {
  model[c("lower", "upper", "fixed")] <- list(
    match_setting(settings$lower, model, "lower", -Inf),
    match_setting(settings$upper, model, "upper", Inf),
    match_setting(settings$fixed, model, "fixed")
  )
  start <- settings$start
  if (is.list(start)) {
    ranges <- vapply(start, inherits, NA, "thetahat_range")
    if (any(ranges)) {
      end <- function(k) match_setting(lapply(start[ranges], `[[`, k), model, "start")
      model$search <- rbind(pmin(end(1L), end(2L)), pmax(end(1L), end(2L)))
      start <- start[!ranges]
    }
  }
  model$start <- match_setting(start, model, "start")
  if (length(settings$lower) || length(settings$upper)) model <- check_bounds(model)
  if (length(settings$fixed) || length(settings$lower)) model <- hold_slots(model)
  model
}

# Marks the slots whose coefficients are all fixed.
hold_slots <- function(model) {
  for (k in seq_along(model$slots)) {
    slot <- model$slots[[k]]
    model$slots[[k]]$held <- !anyNA(model$fixed[slot$offset + seq_len(slot$size)])
  }
  model
}

# A value for each coefficient. A bare `top` covers all its levels, and `top[a]` then overrides one.
match_setting <- function(values, model, argument, default = NA_real_) {
  result <- rep.int(default, length(model$names))
  if (!length(values)) {
    return(result)
  }
  exact <- match(names(values), model$names)
  is_bound <- argument == "lower" || argument == "upper"
  for (i in c(seq_along(exact)[is.na(exact)], seq_along(exact)[!is.na(exact)])) {
    name <- names(values)[i]
    value <- values[[i]]
    if (
      !is.numeric(value) ||
        !length(value) ||
        !all(if (is_bound) !is.na(value) else is.finite(value))
    ) {
      abort_argument(
        paste0(argument, "$", name), if (is_bound) "a number" else "a finite number", value
      )
    }
    if (!is.na(exact[i]) && length(value) == 1L) {
      result[exact[i]] <- value
      next
    }
    positions <- which(model$owner == name | model$names == name)
    if (!length(positions)) {
      abort_unknown_parameter(name, argument, unique(c(model$owner, model$names)))
    }
    result[positions] <- spread_setting(value, name, positions, model, argument, result[positions])
  }
  result
}

spread_setting <- function(value, name, positions, model, argument, before) {
  names <- model$names[positions]
  slot <- NULL
  for (each in model$slots) if (is.null(slot) && each$parameter == name) slot <- each
  if (identical(slot$kind, "linear") && length(value) == 1L) {
    return(start_submodel(value, slot, names, argument))
  }
  if (length(positions) > 1L && !is.null(names(value))) {
    inner <- if (identical(slot$kind, "linear")) slot$design$names else slot$levels
    found <- match(names(value), inner)
    if (anyNA(found)) {
      abort_unknown_parameter(paste0(name, "[", names(value)[is.na(found)], "]"), argument, names)
    }
    return(replace(before, found, value))
  }
  if (!length(value) %in% c(1L, length(positions))) {
    abort("bad_argument", paste0(
      "`", argument, "` gives ", length(value), " values for ", backticked(name), ", which has ",
      length(positions), "."
    ))
  }
  value
}

# One start for a parameter with a submodel means that value on every row.
start_submodel <- function(value, slot, names, argument) {
  if (argument != "start") {
    abort(
      "bad_argument",
      paste0(
        backticked(slot$name), " has a submodel, so `", argument, "` must name its coefficients."
      ),
      paste0("They are ", backticked(names), ".")
    )
  }
  eta <- if (is.null(slot$link)) value else suppressWarnings(apply_link(slot$link, value))
  if (!is.finite(eta)) {
    abort_argument(
      paste0("start$", slot$name), paste("a value that", backticked(slot$link), "takes"), value
    )
  }
  if (slot$design$layout$intercept) {
    return(c(eta, numeric(length(names) - 1L)))
  }
  first <- slot$design$assign == 1L
  if (sum(first) > 1L && length(design_levels(slot$design))) eta * first else NA_real_
}

# Equal bounds fix a coefficient.
check_bounds <- function(model) {
  fault <- function(bad, problem) {
    if (any(bad, na.rm = TRUE)) {
      abort("bad_bounds", paste0("For ", backticked(model$names[which(bad)]), ", ", problem, "."))
    }
  }
  outside <- function(values) values < model$lower | values > model$upper
  fault(
    model$lower > model$upper | model$lower == Inf | model$upper == -Inf,
    "no value lies between `lower` and `upper`"
  )
  fault(outside(model$fixed), "`fixed` lies outside the bounds")
  fault(outside(model$start) & is.na(model$fixed), "`start` lies outside the bounds")
  pinned <- model$lower == model$upper
  model$fixed[pinned] <- model$lower[pinned]
  model
}
