# Predictions by group. See infer-groups.R.

#' @rdname thetahat_groups
#' @export
predict.thetahat_groups <- function(object, newdata = NULL, ...) {
  object <- unclass(object)
  if (is.null(newdata)) {
    return(predict_data(object, ...))
  }
  newdata <- plain_frame(newdata, "newdata")
  owners <- new_groups(object, newdata)
  if (!is.null(owners)) {
    return(predict_owned(object, newdata, owners, ...))
  }
  owners <- rep(seq_along(object$labels), each = nrow(newdata))
  newdata <- data_on_rows(newdata, rep_len(seq_len(nrow(newdata)), length(owners)))
  predictions <- predict_owned(object, newdata, owners, ...)
  if (!is.matrix(predictions)) predictions <- cbind(fit = predictions)
  keyed_table(object, owners, c(newdata, as.data.frame(predictions)))
}

predict_data <- function(groups, ...) {
  noise <- groups$arguments$weights %||% groups$arguments$sd
  if (!...length()) {
    uniform_rows(groups) %||% by_data_row(groups, predict)
  } else if (can_join(...) && are_plain_squares(groups) && (is.call(noise) || length(noise) < 2L)) {
    predict_owned(groups, groups_data(groups), row_owners(groups), ...)
  } else {
    by_data_row(groups, predict, ...)
  }
}

can_join <- function(...) sum(...names() %in% c("interval", "level", "se.fit")) == ...length()

predict_owned <- function(groups, newdata, owners, ...) {
  typical <- if (!...length()) typical_fit(groups)
  if (!is.null(typical) && is.null(typical$parts)) {
    scope <- new_scope(typical$scope, newdata, typical$predictors)
    flag_extrapolation(typical, scope)
    return(setNames(
      predict_points(typical, groups$estimates$points, scope, owners), row_labels(scope)
    ))
  }
  ask <- function(fit, rows, data) predict(fit, data, ...)
  found <- ask_rows(groups, newdata, owners, ask, can_join(...))
  place_answers(found$answers, found$rows, row.names(newdata))
}

# Puts each group's per-row answer in its `rows` of one vector or matrix, whose rows have `labels`.
place_answers <- function(answers, rows, labels) {
  answers <- lapply(answers, function(answer) {
    if (is.list(answer) && is.matrix(answer$se.fit)) abort_several_fits()
    if (is.list(answer)) cbind(fit = answer$fit, se.fit = answer$se.fit) else answer
  })
  found <- !vapply(answers, is.null, NA)
  if (!any(found)) abort("failed_groups", "No group has a fit.")
  answers <- unname(answers[found])
  stacked <- if (is.matrix(answers[[1L]])) {
    do.call(rbind, lapply(answers, `rownames<-`, NULL))
  } else {
    do.call(c, lapply(answers, unname))
  }
  result <- take_rows(stacked, match(seq_along(labels), unlist(rows[found])))
  if (is.matrix(result)) `rownames<-`(result, labels) else setNames(result, labels)
}

# ask(fit, ...) for every row of the data, in their order, with NA for those that were not used.
by_data_row <- function(groups, ask, ...) {
  rows <- vector("list", length(groups$labels))
  answers <- ask_groups(groups, function(fit, k) {
    used <- (one_response(fit, list(...)$response))$rows$index
    if (anyDuplicated(used)) abort("bad_argument", "Say which `response`.")
    rows[[k]] <<- take_rows(group_rows(groups, k), used)
    fit$rows$policy <- "omit"
    ask(fit, ...)
  })
  place_answers(answers, rows, row_labels(restore_scope(groups$scope)))
}

groups_data <- function(groups) {
  scope <- check_scope(groups$scope)
  as_frame(c(scope$data), scope$n, scope$row_names)
}

# The fitted values, or the `residuals`, of all the data at once; or NULL where that cannot be done.
uniform_rows <- function(groups, residuals = FALSE) {
  typical <- if (are_plain_squares(groups)) typical_fit(groups, most = TRUE)
  if (is.null(typical)) {
    return(NULL)
  }
  owners <- row_owners(groups)
  scope <- .subset2(typical, "scope")
  values <- if (groups$uniform) {
    used <- groups$used
    points <- groups$estimates$points
    spread_rows(predict_points(typical, points, NULL, take_rows(owners, used)), used, scope$n)
  } else {
    attempt(predict_owned(groups, groups_data(groups), owners))$value
  }
  if (is.null(values)) {
    return(NULL)
  }
  if (residuals) values <- as.double(term_value(typical$response, scope)) - values
  names(values) <- row_labels(restore_scope(groups$scope))
  values
}

#' @rdname thetahat_groups
#' @export
fitted.thetahat_groups <- function(object, ...) {
  (if (!...length()) uniform_rows(unclass(object))) %||% by_data_row(object, fitted, ...)
}

#' @rdname thetahat_groups
#' @export
residuals.thetahat_groups <- function(object, ...) {
  object <- unclass(object)
  type <- if (...length() == 1L && all(...names() %in% c("type", ""))) ..1
  is_pearson <- identical(type, "pearson")
  is_plain <- !...length() || is_pearson || identical(type, "response")
  found <- if (is_plain) uniform_rows(object, residuals = TRUE)
  if (is.null(found)) {
    return(by_data_row(object, residuals, ...))
  }
  noise <- object$arguments[c("weights", "sd")]
  if (!is_pearson || !any(lengths(noise))) {
    return(found)
  }
  found * sqrt(replace(row_precisions(linear_noise(noise, object$scope)), is.na(found), NA))
}

#' @rdname thetahat_groups
#' @param y Numeric vector: readings, as for [invert()]. `newdata` may give the group of each.
#' @export
invert.thetahat_groups <- function(fit, y, x = NULL, newdata = NULL, ...) {
  fit <- unclass(fit)
  owners <- new_groups(fit, newdata)
  others <- plain_frame(newdata, "newdata")
  each <- list(y = y, ...)
  by_reading <- names(each) %in% c("y", "replicates", "weights", "sd") &
    !vapply(each, is.call, NA) & lengths(each) > 1L
  sizes <- c(lengths(each[by_reading]), newdata = max(1L, nrow(others)))
  count <- max(sizes)
  for (name in names(sizes)[!sizes %in% c(1L, count)]) {
    abort_length(name, seq_len(sizes[[name]]), count)
  }
  readings <- seq_len(count)
  if (is.null(owners)) {
    readings <- rep.int(readings, length(fit$labels))
    owners <- rep(seq_along(fit$labels), each = count)
  }
  owners <- rep_len(owners, length(readings))
  ask <- function(one, rows, data) {
    each[by_reading] <- lapply(each[by_reading], `[`, readings[rows])
    if (length(y) == 1L) each$y <- rep(y, length(rows))
    # Readings that differ in nothing else share one band, unless their groups are joined.
    data <- data_on_rows(data, seq_len(if (any(vapply(data, varies, NA))) length(rows) else 1L))
    do.call(invert, c(list(one), each, list(x = x, newdata = data)))
  }
  varies <- function(column) NROW(unique(column)) > 1L
  join <- all(nzchar(names(each))) && length(readings) <= 50 * length(unique(owners)) &&
    !isTRUE(pmatch(tolower(each$interval), "bootstrap") == 1L)
  others <- data_on_rows(others, pmin(readings, nrow(others)))
  found <- ask_rows(fit, others, owners, ask, join, by_range = TRUE)
  columns <- stack_answers(fit, found$answers, lengths(found$rows))
  keyed_table(fit, owners, lapply(columns, `[`, match(seq_along(owners), unlist(found$rows))))
}
