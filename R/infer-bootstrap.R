# Questions asked of a result of bootstrap_fit().

# A function of statistic(points), which gives a row for each quantity and a column for each point.
# Its result has the columns `estimate`, `bias`, `std.error`, `lower` and `upper`.
bootstrap_summariser <- function(bootstrap, level, method) {
  tails <- (1 + c(-1, 1) * check_level(level)) / 2
  is_bca <- check_choice(method, "method", c("percentile", "bca")) == "bca"
  if (is_bca && bootstrap$type != "case") {
    abort("bad_argument", "BCa limits need `type = \"case\"`.")
  }
  jackknife <- if (is_bca) jackknife_points(bootstrap$fit)
  function(statistic) {
    estimates <- statistic(cbind(bootstrap$fit$coefficients))[, 1L]
    replicates <- statistic(bootstrap$points[, bootstrap$usable, drop = FALSE])
    left_out <- if (is_bca) statistic(jackknife)
    table <- vapply(seq_along(estimates), function(k) {
      values <- replicates[k, ]
      if (anyNA(values) || is.na(estimates[k])) {
        return(c(estimates[k], rep(NA_real_, 4L)))
      }
      at <- if (is_bca) bca_tails(tails, estimates[k], values, left_out[k, ]) else tails
      c(
        estimates[k], mean(values) - estimates[k], sd(values),
        cpp_order_statistics(values, (length(values) + 1) * at)
      )
    }, c(estimate = 0, bias = 0, std.error = 0, lower = 0, upper = 0))
    if (any(!is.na(estimates) & is.na(table["bias", ]))) {
      warn("undefined_value", "A quantity is undefined in some replicates, so it has no summary.")
    }
    t(table)
  }
}

# Efron and Tibshirani (1993), equations 14.10, 14.14 and 14.15.
bca_tails <- function(tails, estimate, replicates, left_out) {
  below <- (sum(replicates < estimate) + sum(replicates == estimate) / 2) / length(replicates)
  bias <- qnorm(below)
  influence <- mean(left_out, na.rm = TRUE) - left_out[!is.na(left_out)]
  acceleration <- if (any(influence != 0)) sum(influence^3) / (6 * sum(influence^2)^1.5) else 0
  shifted <- bias + qnorm(tails)
  ifelse(
    acceleration * shifted < 1, pnorm(bias + shifted / (1 - acceleration * shifted)), round(tails)
  )
}

#' @rdname bootstrap_fit
#' @export
as.data.frame.thetahat_bootstrap <- function(x, row.names = NULL, optional = FALSE, level = 0.95,
                                             method = c("percentile", "bca"), ...) {
  table <- bootstrap_table(x, level, method)
  columns <- lapply(setNames(nm = colnames(table)), function(name) unname(table[, name]))
  new_table(c(list(term = names(x$fit$coefficients)), columns))
}

bootstrap_table <- function(bootstrap, level, method) {
  table <- bootstrap_summariser(bootstrap, level, method)(identity)
  table[attr(bootstrap$points, "undetermined"), -1L] <- NA_real_
  table
}

#' @rdname bootstrap_fit
#' @export
summary.thetahat_bootstrap <- function(object, ...) as.data.frame(object, ...)

#' @rdname bootstrap_fit
#' @export
as.matrix.thetahat_bootstrap <- function(x, ...) t(x$points[, , drop = FALSE])

#' @rdname bootstrap_fit
#' @export
coef.thetahat_bootstrap <- function(object, ...) object$fit$coefficients

#' @rdname bootstrap_fit
#' @export
vcov.thetahat_bootstrap <- function(object, ...) {
  cov(as.matrix(object)[object$usable, , drop = FALSE])
}

#' @rdname bootstrap_fit
#' @export
confint.thetahat_bootstrap <- function(object, parm = NULL, level = 0.95,
                                       method = c("percentile", "bca"), ...) {
  check_dots_empty(...)
  limits <- bootstrap_table(object, level, method)[, c("lower", "upper"), drop = FALSE]
  dimnames(limits) <- list(names(object$fit$coefficients), limit_labels(level))
  limits[pick_coefficients(object$fit, parm), , drop = FALSE]
}

#' @rdname bootstrap_fit
#' @export
derive.thetahat_bootstrap <- function(fit, quantities, newdata = NULL, level = 0.95,
                                      method = c("percentile", "bca"), ...) {
  check_dots_empty(...)
  summarise <- bootstrap_summariser(fit, level, method)
  derived_table(fit$fit, quantities, newdata, function(bound, label) {
    summarise(function(points) evaluate_by_owner(bound, "value", points, NULL, TRUE))
  })
}

#' @rdname bootstrap_fit
#' @export
predict.thetahat_bootstrap <- function(object, newdata = NULL, interval = c("confidence", "none"),
                                       level = 0.95, method = c("percentile", "bca"), ...,
                                       side = c("both", "lower", "upper")) {
  fit <- object$fit
  side <- check_choice(side, "side", c("both", "lower", "upper"))
  level <- get_two_sided_level(level, side)
  estimates <- predict(fit, newdata, ...)
  if (check_choice(interval, "interval", c("confidence", "none")) == "none") {
    return(estimates)
  }
  fit$centred <- !is.null(object$centred)
  summarise <- bootstrap_summariser(object$centred %||% object, level, method)
  data <- if (is.null(newdata)) fit_data(fit) else as_columns(newdata, "newdata")
  rows <- if (is.null(newdata)) {
    one_response(fit, list(...)$response)$rows
  } else {
    list(policy = "omit")
  }
  index <- rows$index %||% seq_len(if (is.null(newdata)) nrow(data) else length(estimates))
  data <- unclass(data)[intersect(fit$predictors, names(data))]

  # A run of rows at a time, since each has a value for every replicate.
  runs <- split(index, seq_along(index) %/% max(1, max_batch_cells %/% length(object$usable)))
  table <- do.call(rbind, lapply(runs, function(run) {
    scope <- new_scope(fit$scope, data_on_rows(data, run), names(data))
    summarise(function(points) predict_points(fit, points, scope, ...))
  }))
  limits <- cbind(fit = table[, "estimate"], lwr = table[, "lower"], upr = table[, "upper"])
  if (!is.null(newdata)) limits[is.na(estimates), ] <- NA_real_
  limits <- open_interval(
    limits, side, get_prediction_range(fit, list(...)[["type"]], "confidence")
  )
  if (is.null(newdata)) {
    label_rows(limits, rows, fit$scope)
  } else {
    `rownames<-`(limits, names(estimates))
  }
}

#' @rdname bootstrap_fit
#' @export
print.thetahat_bootstrap <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  title <- paste0(toupper(substr(x$type, 1L, 1L)), substring(x$type, 2L), " bootstrap, ")
  writeLines(c(
    paste0(title, counted(length(x$usable), "replicate")), describe_model(x$fit)[1L], ""
  ))
  table <- bootstrap_table(x, 0.95, "percentile")
  dimnames(table) <- list(
    names(x$fit$coefficients), c("Estimate", "Bias", "Std. Error", limit_labels(0.95))
  )
  print_cells(format_each(table, digits))
  writeLines(c("", "Percentile limits."))
  if (!all(x$usable)) {
    print_notes(paste0(
      counted(sum(!x$usable), "replicate"), " failed, and the summaries leave them out: ",
      describe_statuses(replace(x$status, x$status == "ok", "undetermined")[!x$usable]), "."
    ))
  }
  invisible(x)
}
