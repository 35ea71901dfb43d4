# Groups of least squares that answer together. Their joined fit is that of a typical group, with
# the estimates of all as `members`, and one more predictor, `.member`, which says whose a row is.
# It serves predict() and invert() alone.

joined_fit <- function(typical, estimates, ranges) {
  fit <- unclass(typical)
  estimates <- align_estimates(estimates, names(fit$coefficients))
  fixed <- !is.na(fit$model$fixed)
  if (any(fixed)) estimates$covariances[c(outer(fixed, fixed, `|`)), ] <- 0
  fit$members <- estimates
  fit$df_residual <- estimates$df_residual[1L]
  fit$ranges[] <- ranges
  fit$predictors <- c(fit$predictors, ".member")
  fit$scope$columns <- c(fit$scope$columns, ".member")
  class(fit) <- c("thetahat_joined", class(typical))
  fit
}

#' @export
predict_mean.thetahat_joined <- function(fit, scope = NULL, se = FALSE, vcov = NULL, ...) {
  members <- fit$members
  owners <- scope$data$.member
  bound <- if (is.null(fit$model)) bind_linear_mean(fit, scope) else bind_mean(fit, scope)
  found <- evaluate_owned(bound, "mean", members$points, owners, FALSE, if (se) members$covariances)
  list(fit = found$value, se = found$se, sigma = if (fit$errors != "known") members$sigma[owners])
}

#' @export
prediction_limits.thetahat_joined <- function(fit, prediction, ...) {
  fit$sigma <- prediction$sigma %||% 1
  prediction_limits.thetahat_fit(fit, prediction, ...)
}

# Whether predictions need only the estimates and covariances, but for groups that were refitted.
are_plain_squares <- function(groups) {
  (groups$uniform || length(groups$refitted) > 0L) && groups$fitter %in% c("fit_ls", "fit_nls") &&
    !is.list(groups$arguments$formula)
}

# The `answers` of ask(fit, rows, data) for sets of `rows` of `data`, whose groups are `owners`. If
# `join`, a set holds all groups with the same degrees of freedom and, if `by_range`, the same
# ranges of the predictors. Otherwise each group is fitted again.
ask_rows <- function(groups, data, owners, ask, join, by_range = FALSE) {
  groups <- unclass(groups)
  estimates <- groups$estimates
  count <- length(groups$labels)
  # Joining reads all the rows once, which costs as much as a fit for every few thousand.
  join <- join && are_plain_squares(groups) &&
    2000 * sum(tabulate(owners, count) > 0L) > groups$scope$n
  typical <- if (join) typical_fit(groups, errors = TRUE, most = TRUE)
  sets <- seq_len(count)
  if (!is.null(typical)) {
    ranges <- group_ranges(groups, dimnames(typical$ranges)[[2L]])
    joined <- estimates$status == "ok" & estimates$df > 0 & !is.na(estimates$df)
    joined[groups$refitted] <- FALSE
    # A group that is asked to extrapolate must give the warning in its own terms.
    alone <- sets %in% if (!by_range) first_outside(data, owners, ranges)
    kinds <- match(estimates$df, estimates$df) + count * alone
    if (by_range) kinds <- group_codes(list(kinds, ranges))
    sets[joined] <- count + kinds[joined]
  }
  used <- which(tabulate(sets[owners], max(sets)) > 0L)
  codes <- match(sets, used)[owners]
  attributes(codes) <- list(levels = as.character(used), class = "factor")
  rows <- unname(split.default(seq_along(owners), codes))
  fit_of <- function(k) {
    if (used[k] <= count) {
      return(fit_group(groups, used[k]))
    }
    numbers <- unique(owners[rows[[k]]])
    ends <- vapply(seq_len(ncol(ranges)), function(j) range(ranges[numbers, j])[2L - j %% 2L], 0)
    joined_fit(typical, take_estimates(estimates, numbers), ends)
  }
  answers <- ask_groups(groups, numbers = seq_along(rows), fit_of = fit_of, function(fit, k) {
    own <- unclass(data_on_rows(data, rows[[k]]))
    members <- owners[rows[[k]]]
    if (used[k] > count) own$.member <- match(members, unique(members))
    ask(fit, rows[[k]], as_frame(own, length(members)))
  })
  list(answers = answers, rows = rows)
}

# The group of each row of the data, or NA where it was not used.
row_owners <- function(groups) {
  owners <- rep(NA_integer_, groups$scope$n)
  owners[groups$index] <- rep.int(seq_along(groups$sizes), groups$sizes)
  if (is.null(groups$used)) owners else replace(owners * NA, groups$used, owners[groups$used])
}

# A row for each group, with the least and the greatest value of one column after another.
group_ranges <- function(groups, columns) {
  owners <- row_owners(groups)
  sizes <- tabulate(owners, length(groups$labels))
  ends <- pmax.int(cumsum(sizes), 1L)
  ends <- c(pmin.int(ends - sizes + 1L, ends), ends)
  ranges <- numeric()
  for (column in columns) {
    value <- as.double(by_value(get_fit_columns(groups)[[column]]))
    ranges <- c(ranges, value[order(owners, value, method = "radix")[ends]])
  }
  matrix(ranges, length(sizes), dimnames = list(NULL, rep(columns, each = 2L)))
}

first_outside <- function(data, owners, ranges) {
  columns <- dimnames(ranges)[[2L]]
  for (j in 2L * seq_len(length(columns) / 2L)) {
    value <- by_value(.subset2(data, columns[j]))
    if (!is.numeric(value)) next
    slack <- 1e-10 * (ranges[, j] - ranges[, j - 1L])
    outside <- value < (ranges[, j - 1L] - slack)[owners] | value > (ranges[, j] + slack)[owners]
    if (any(outside, na.rm = TRUE)) {
      return(owners[which(outside)[1L]])
    }
  }
}
