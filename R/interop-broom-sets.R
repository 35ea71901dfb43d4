# broom's tables for fits by group and for several responses. See ?other_packages.

# The tables ask(fit, ...) of the responses, one below another, after a column called `name`.
stack_responses <- function(fits, name, ask, ...) {
  tables <- lapply(unname(fits), function(fit) as.data.frame(ask(fit, ...)))
  labels <- setNames(list(rep(names(fits), vapply(tables, nrow, 0L))), name)
  new_tibble(c(labels, do.call(rbind, tables)))
}

#' @exportS3Method generics::tidy
tidy.thetahat_responses <- function(x, ...) stack_responses(x, "response", tidy.thetahat_fit, ...)

#' @exportS3Method generics::glance
glance.thetahat_responses <- function(x, ...) stack_responses(x, "response", glance.thetahat_fit)

#' @exportS3Method generics::augment
augment.thetahat_responses <- function(x, ...) {
  stack_responses(x, ".response", augment.thetahat_fit, ...)
}

#' @exportS3Method generics::tidy
tidy.thetahat_groups <- function(
  x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...
) {
  if ("vcov" %in% ...names()) abort_several_fits()
  table <- as.list(as.data.frame(x))
  if (x$fitter != "fit_bayes") {
    df <- rep(x$estimates$df, each = nrow(x$estimates$points))
    table$statistic <- table$estimate / table$std.error
    table$p.value <- 2 * pt(-abs(table$statistic), replace(df, df == 0, NA))
  }
  if (check_flag(conf.int, "conf.int")) {
    options <- list(...)[intersect(...names(), c("method", "type"))]
    limits <- do.call(confint, c(list(x, level = conf.level), options))
    table[c("conf.low", "conf.high")] <- limits[c("lower", "upper")]
  }
  if (check_flag(exponentiate, "exponentiate")) {
    scaled <- names(table) %in% c("estimate", "conf.low", "conf.high")
    fit <- x[[which.max(x$estimates$usable)]]
    # A level that this group lacks belongs to a parameter or a term that it has.
    natural <- base_name(names(fit$coefficients)[!find_log_scale_coefficients(fit)])
    is_log <- !base_name(table$term) %in% natural
    table[scaled] <- lapply(table[scaled], function(values) ifelse(is_log, exp(values), values))
  }
  new_tibble(table[order(names(table) == "status")])
}

#' @exportS3Method generics::glance
glance.thetahat_groups <- function(x, ...) {
  rows <- ask_groups(x, function(fit, k) unclass(glance.thetahat_fit(fit)))
  columns <- lapply(setNames(nm = unique(unlist(lapply(rows, names)))), function(name) {
    unlist(lapply(rows, function(row) row[[name]] %||% NA))
  })
  new_tibble(keyed_table(x, seq_along(rows), c(columns, list(status = x$estimates$status))))
}

# The rows keep their order. One that no fit used has NA.
#' @exportS3Method generics::augment
augment.thetahat_groups <- function(
  x, data = NULL, newdata = NULL, se_fit = FALSE, interval = c("none", "confidence", "prediction"),
  conf.level = 0.95, type.predict = NULL, type.residuals = NULL, ...
) {
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  options <- c(
    list(...), type = type.predict, se.fit = if (check_flag(se_fit, "se_fit")) TRUE,
    if (interval != "none") list(interval = interval, level = conf.level)
  )
  found <- do.call(predict, c(list(x, newdata), options))
  renamed <- c(fit = ".fitted", lwr = ".lower", upr = ".upper", se.fit = ".se.fit")
  if (!is.data.frame(found)) {
    scope <- check_scope(x$scope)
    rows <- as_columns(newdata %||% data %||% scope$data[names(scope$data) %in% scope$columns])
    if (NROW(rows[[1L]]) != NROW(found)) abort_length("data", rows[[1L]], NROW(found))
    found <- c(rows[!names(rows) %in% c(renamed, ".resid")], as.data.frame(cbind(fit = found)))
  }
  added <- seq.int(to = length(found), length.out = 1L + 2L * (interval != "none") + se_fit)
  names(found)[added] <- renamed[names(found)[added]]
  of_response <- identical(options$type %||% "response", "response")
  if (is.null(newdata) && (of_response || !is.null(type.residuals))) {
    found$.resid <- do.call(residuals, c(list(x), type = type.residuals))
  }
  new_tibble(as.list(found))
}
