# The distributions that the engine knows (src/dist), and calls of them in formulas.

# By key. Each has its `key`, the `name` that follows the d, a `title`, the `names`, `domains` and
# `defaults` of its arguments, which of them is its `centre`, its `support` (NaN where an argument
# is the end), and whether its `values` are "closed", "open" or "whole".
distribution_table <- function() {
  if (is.null(machine$distributions)) {
    table <- machine$distributions <- cpp_distributions()
    names <- vapply(table, `[[`, "", "name")
    forms <- split(unname(table), factor(names, unique(names)))
    for (name in names(special_cases)) {
      forms[[name]] <- list(list(names = "df", defaults = NaN, general = special_cases[[name]]))
    }
    machine$forms <- forms
  }
  machine$distributions
}

special_cases <- list(t = quote(dstudent(df)), chisq = quote(dgamma(df / 2, 0.5)))

# The parameterisations of each name.
distribution_forms <- function() {
  distribution_table()
  machine$forms
}

known_densities <- function() paste0("d", names(distribution_forms()))

# Reads a call such as `dgamma(2, scale = 3)`: gives its entry of distribution_table(), with the
# `arguments` in order, defaults filled in. NULL if the engine has no such distribution. `before`
# and `after` name further arguments that the call may have, which are returned in `others`.
distribution_call <- function(call, before = NULL, after = NULL) {
  name <- function_name(call)
  forms <- if (nchar(name) > 1L) distribution_forms()[[substring(name, 2L)]]
  if (is.null(forms)) {
    return(NULL)
  }
  given <- match_distribution_arguments(call, name, forms, before, after)
  is_other <- names(given) %in% c(before, after)
  own <- given[!is_other]
  form <- form_with(forms, own)
  if (is.null(form)) {
    rivals <- setdiff(names(own), Reduce(intersect, lapply(forms, `[[`, "names")))
    abort_density_call(call, paste0("Give only one of ", backticked(rivals), "."))
  }
  needed <- c(before, form$names[is.na(form$defaults)])
  absent <- needed[!needed %in% names(given)]
  if (length(absent)) {
    abort_density_call(call, paste0(
      "It lacks ", backticked(absent), ".",
      if (identical(form$key, "binom")) " For a response of 0 and 1, write `dbern(prob)`."
    ))
  }
  if (!is.null(form$general)) {
    form <- distribution_call(do.call(substitute, list(form$general, form$arguments)))
  }
  form$others <- given[is_other]
  form
}

# The first of `forms` that takes all the named `arguments`, with them and its defaults; or NULL.
form_with <- function(forms, arguments) {
  for (form in forms) {
    if (all(names(arguments) %in% form$names)) {
      form$arguments <- `names<-`(as.vector(form$defaults, "list"), form$names)
      form$arguments[names(arguments)] <- arguments
      return(form)
    }
  }
}

abort_density_call <- function(call, ...) {
  abort("bad_density", paste0("Cannot read `", deparse1(call), "`."), ...)
}

# As R matches them: by name, by the start of a name, and then by position.
match_distribution_arguments <- function(call, name, forms, before, after) {
  given <- as.list(call)[-1L]
  own <- NULL
  for (form in forms) own <- c(own, form$names[!form$names %in% own])
  known <- c(before, own, after)
  labels <- names(given) %||% character(length(given))
  named <- nzchar(labels)
  found <- pmatch(labels[named], known)
  listing <- function() paste0("`", name, "()` takes ", backticked(known), ".")
  if (anyNA(found)) {
    unknown <- labels[named][is.na(found)]
    abort(
      "unknown_argument",
      paste0(
        "`", deparse1(call), "` has the unknown or repeated argument ", backticked(unknown), "."
      ),
      listing()
    )
  }
  labels[named] <- known[found]
  names(given) <- labels
  form <- if (any(named)) form_with(forms, given[labels %in% own])
  places <- c(before, (form %||% forms[[1L]])$names, after)
  places <- places[!places %in% labels]
  if (sum(!named) > length(places)) {
    abort_density_call(call, "It has too many arguments.", listing())
  }
  labels[!named] <- places[seq_len(sum(!named))]
  is_empty <- logical(length(given))
  for (i in seq_along(given)) {
    if (!is.symbol(given[[i]])) next
    symbol <- as.character(given[[i]])
    is_empty[i] <- !nzchar(symbol)
    if (!named[i] && symbol != labels[i] && all(c(symbol, labels[i]) %in% own)) {
      abort_misplaced_argument(call, symbol, labels[i])
    }
  }
  names(given) <- labels
  given[!is_empty]
}

abort_misplaced_argument <- function(call, symbol, place) {
  abort(
    "misplaced_argument",
    paste0(
      "In `", deparse1(call), "`, `", symbol, "` stands in the place of the argument `", place, "`."
    ),
    paste0("Write `", symbol, " = ", symbol, "`, or `", place, " = ", symbol, "` if that is meant.")
  )
}

# One of the functions of src/dist/calls.h, on a list of code.
distribution_code <- function(what, key, arguments) {
  names(arguments) <- NULL
  as.call(c(as.name(sprintf(".%s.%s", what, key)), arguments))
}

# The translator of dfoo(), pfoo() or qfoo(): see model-translate.R. The templates are quicker for
# the few that have one.
distribution_translator <- function(name) {
  is_known <- substr(name, 1L, 1L) %in% c("d", "p", "q") && nchar(name) > 1L &&
    !is.null(distribution_forms()[[substring(name, 2L)]])
  if (is_known && is.null(function_templates[[name]])) translate_distribution
}

translate_distribution <- function(expression, context, state) {
  kind <- substr(function_name(expression), 1L, 1L)
  if ("ncp" %in% names(expression)) {
    return(NULL)
  }
  flags <- if (kind == "d") list(log = 0) else list(lower.tail = 1, log.p = 0)
  first <- c(d = "x", p = "q", q = "p")[[kind]]
  read <- distribution_call(expression, first, names(flags))
  others <- lapply(read$others, translate, context, state)
  at <- others[[first]]
  flags[setdiff(names(others), first)] <- others[setdiff(names(others), first)]
  if (!all(vapply(flags, is_number, NA))) {
    return(NULL)
  }
  arguments <- lapply(read$arguments, translate, context, state)
  if (kind == "d") {
    what <- if (flags$log != 0) "log_density" else "density"
    return(distribution_code(what, read$key, c(at, arguments)))
  }
  if (kind == "p") {
    what <- if (flags$lower.tail != 0) "log_cdf" else "log_survival"
    code <- distribution_code(what, read$key, c(at, arguments))
    return(if (flags$log.p != 0) code else call("exp", code))
  }
  tails <- if (flags$log.p != 0) {
    list(call("exp", at), call("-", call("expm1", at)))
  } else {
    list(at, call("-", 1, at))
  }
  distribution_code(
    "quantile", read$key, c(if (flags$lower.tail != 0) tails else rev(tails), arguments)
  )
}
