# Reads a density formula or a one-sided one. Each gives a part for arithmetic_model(), with its
# `likelihood` (see model-likelihood.R), the columns that it has `computed`, and those `reserved`.

density_part <- function(formula, data) {
  check_formula_size(formula)
  env <- environment(formula) %||% globalenv()
  right <- formula[[length(formula)]]
  while (call_name(right) == "(") right <- right[[2L]]
  if (length(formula) == 2L) {
    if (call_name(right) == "sum" && length(right) == 2L) right <- right[[2L]]
    check_log_likelihood(spell_out_flags(right), env)
    return(list(expressions = list(written = right), likelihood = list(), expand = identity))
  }
  distribution <- read_density(right, formula[[2L]], env, names(data))
  binary <- identical(distribution$key, "bern") || identical(distribution$arguments$size, 1)
  part <- response_part(formula[[2L]], data, env, binary)
  part$likelihood$distribution <- distribution
  if (is.null(distribution$key)) {
    part$expressions$written <- own_log_density(distribution, part$data$response)
  } else {
    part$expressions <- numbered_arguments(distribution)
  }
  part
}

argument_names <- paste0("argument", 1:3)

numbered_arguments <- function(distribution) {
  `names<-`(distribution$arguments, argument_names[seq_along(distribution$arguments)])
}

# Whether the head of a call is the function of stats, or one that only formulas have.
is_stock_function <- function(call, env) {
  is_original(function_name(call), call, list(env = env), NULL)
}

read_density <- function(call, response, env, columns) {
  if (is.symbol(call) && as.character(call) %in% setdiff(known_densities(), columns)) {
    call <- as.call(list(call))
  }
  name <- if (is.call(call)) function_label(call)
  if (!isTRUE(startsWith(name %||% "", "d"))) abort_no_density(call, name)
  if (length(call) > 1L && identical(call[[2L]], response)) {
    abort_density_call(call, "The response stands on the left alone: leave it out of the density.")
  }
  forms <- distribution_forms()[[substring(name, 2L)]]
  if (!is.null(forms) && is_stock_function(call, env) && !"ncp" %in% names(call)) {
    if (length(call) == 1L) call <- as.call(c(call[[1L]], lapply(forms[[1L]]$names, as.name)))
    return(distribution_call(call))
  }
  if (is.symbol(call[[1L]]) && is.null(get0(name, env, mode = "function"))) {
    abort(
      "unknown_density",
      paste0("There is no density `", name, "()`."),
      suggest_name(name, known_densities()),
      paste0("The built-in ones are ", backticked(known_densities(), 30L), ".")
    )
  }
  stem <- substring(name, 2L)
  functions <- slim_environment(NULL, paste0(c("d", "p", "q", "r"), stem), env)
  list(name = stem, title = paste0("`", name, "()`"), call = call, functions = functions)
}

# `dfoo` of `dfoo()` or `package::dfoo()`.
function_label <- function(call) {
  head <- call[[1L]]
  if (call_name(head) == "::") as.character(head[[3L]]) else call_name(call)
}

abort_no_density <- function(call, name) {
  abort(
    "no_density", paste0("`", deparse1(call), "` is not a density, and no `family` was given."),
    if (length(name) && nzchar(name)) suggest_name(paste0("d", name), known_densities()),
    "For a linear formula, add a family such as `family = binomial()`.",
    "For any other, write a density, as in `y ~ dnorm(a + b * x, sigma)`.",
    "For lifetimes, write `dweibull(shape, scale)`, and add `submodels = log(scale) ~ x`."
  )
}

# The call of the user's dfoo(), pfoo(), qfoo() or rfoo() at `first`, with the names of that
# function's arguments as its attribute "formals". It is an error if there is none.
own_call <- function(distribution, kind, first) {
  call <- distribution$call
  name <- paste0(kind, distribution$name)
  if (is.symbol(call[[1L]])) call[[1L]] <- as.name(name) else call[[1L]][[3L]] <- as.name(name)
  definition <- catch_error(eval(call[[1L]], distribution$functions))
  if (!is.function(definition)) {
    abort(
      "missing_function",
      paste0("This needs a function `", name, "()` to go with ", distribution$title, ".")
    )
  }
  structure(as.call(append(as.list(call), list(first), 1L)), formals = names(formals(definition)))
}

own_log_density <- function(distribution, at) {
  call <- own_call(distribution, "d", at)
  has_log <- "log" %in% attr(call, "formals")
  call <- as.call(c(as.list(call), if (has_log) list(log = TRUE)))
  if (has_log) call else call("log", call)
}

own_log_tail <- function(distribution, what, at) {
  call <- own_call(distribution, "p", at)
  if (all(c("lower.tail", "log.p") %in% attr(call, "formals"))) {
    return(as.call(c(as.list(call), lower.tail = what == "log_cdf", log.p = TRUE)))
  }
  call <- as.call(as.list(call))
  if (what == "log_cdf") call("log", call) else call("log1p", call("-", call))
}

# The tails of the user's own distribution at each limit of censoring or truncation.
add_tails <- function(part) {
  distribution <- part$likelihood$distribution
  for (kind in c("censor", "truncate")) {
    ends <- intersect(paste0(kind, c("_lower", "_upper")), names(part$data))
    for (at in ends) {
      needed <- length(ends) == 2L | endsWith(at, c("lower", "upper"))
      for (what in c("log_survival", "log_cdf")[needed]) {
        part$expressions[[paste(what, at)]] <- own_log_tail(distribution, what, part$data[[at]])
      }
    }
  }
  part
}

# Looks at the terms that are added up: none may be a density, or a total over the rows.
check_log_likelihood <- function(expression, env) {
  if (!is.call(expression)) {
    return(invisible())
  }
  name <- function_label(expression)
  if (name %in% c("+", "-", "*", "(", "ifelse")) {
    terms <- as.list(expression)[-seq_len(1L + (name == "ifelse"))]
    # A density may scale a log density, as a weight does.
    if (
      name == "*" &&
        any(all.names(expression) == "log" | grepl("log(.p)? = TRUE", deparse1(expression)))
    ) {
      return(invisible())
    }
    for (term in terms) check_log_likelihood(term, env)
  } else if (name %in% c("sum", "prod")) {
    abort_total(expression)
  } else if (startsWith(name, "d") && lacks_log(expression, name, env)) {
    abort(
      "not_log_density",
      paste0(
        "`", deparse1(expression),
        "` is a density, but a one-sided formula gives each row's log likelihood."
      ),
      "Add `log = TRUE`, or put `log()` around a mixture."
    )
  }
}

abort_total <- function(expression) {
  abort(
    "not_per_row",
    paste0(
      "`", deparse1(expression),
      "` is a total, but a one-sided formula gives each row's log likelihood."
    ),
    "Leave out the sum, and keep the sign: the log likelihood is maximised."
  )
}

lacks_log <- function(call, name, env) {
  if (name %in% known_densities() && is_stock_function(call, env) && !"ncp" %in% names(call)) {
    flag <- distribution_call(call, "x", "log")$others$log
  } else {
    definition <- catch_error(eval(call[[1L]], env))
    if (!is.function(definition) || !"log" %in% names(formals(definition))) {
      return(FALSE)
    }
    flag <- match_arguments(definition, call)$log %||% formals(definition)$log
  }
  is.null(flag) || isFALSE(flag)
}
