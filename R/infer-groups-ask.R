# Questions put to every group. See infer-groups.R.

# The list of ask(fit, number) for the groups `numbers`, with NULL for one that has no fit. Warnings
# of one class are given once.
ask_groups <- function(groups, ask, numbers = seq_along(groups$labels),
                       fit_of = function(number) fit_group(groups, number)) {
  groups <- unclass(groups)
  check_scope(groups$scope)
  report <- if (length(numbers) > 1L) progress_reporter("Groups", length(numbers)) else identity
  seen <- character()
  lapply(seq_along(numbers), function(k) {
    report(k)
    fit <- attempt(fit_of(numbers[k]))$value
    if (is.null(fit)) {
      return(NULL)
    }
    withCallingHandlers(ask(fit, numbers[k]), warning = function(w) {
      if (class(w)[1L] %in% seen) tryInvokeRestart("muffleWarning")
      seen <<- c(seen, class(w)[1L])
    })
  })
}

# The columns of data frames from ask_groups(), stacked. A missing one gets `sizes` rows of NA.
stack_answers <- function(groups, tables, sizes = 1L) {
  absent <- vapply(tables, is.null, NA)
  if (all(absent)) abort("failed_groups", "No group has a fit.")
  found <- unclass(tables[[which.min(absent)]])
  sizes <- rep_len(sizes, length(tables))
  for (k in which(absent)) tables[[k]] <- lapply(found, `[`, rep.int(NA_integer_, sizes[k]))
  names <- names(found)[!names(found) %in% names(groups$keys)]
  `names<-`(.mapply(c, lapply(unname(tables), .subset, names), NULL), names)
}

# The same, under the keys of the groups `numbers`.
stack_groups <- function(groups, tables, numbers = seq_along(tables)) {
  sizes <- vapply(tables, function(table) nrow(table) %||% 1L, 0L)
  keyed_table(groups, rep.int(numbers, sizes), stack_answers(groups, tables))
}

# A fit whose model is that of every group and whose rows are those of them all, or NULL if there is
# none. It serves to evaluate other estimates than its own, so it is also NULL where values, or
# their `errors`, would lose half their digits if they came from the estimates alone. With `most`,
# groups that were refitted are passed over.
typical_fit <- function(groups, errors = FALSE, most = FALSE) {
  groups <- unclass(groups)
  usable <- groups$estimates$usable
  usable[groups$refitted] <- FALSE
  is_accurate <- isTRUE(groups$inflation < if (errors) 1e8 else 1e16)
  if (!((most || groups$uniform) && is_accurate && any(usable))) {
    return(NULL)
  }
  scope <- groups$scope
  fit <- groups$outline
  if (is.null(fit)) {
    scope <- check_scope(scope)
    fit <- attempt(fit_group(groups, which.max(usable)))$value
    if (is.null(fit)) {
      return(NULL)
    }
    scope <- scope_of(scope$data, scope$n, NULL, fit$scope$columns)
    fit$ranges <- column_ranges(fit$predictors, scope, groups$used)
  }
  kind <- oldClass(fit) %||%
    c(if (groups$fitter == "fit_ls") "thetahat_ls" else "thetahat_nls", "thetahat_fit")
  scope$env <- .subset2(fit, "scope")$env
  own <- c(groups[c("arguments", "fitter", "format")], list(
    scope = scope, rows = list(index = groups$used, policy = "omit")
  ))
  `class<-`(c(own, .subset(fit, !match(names(fit), names(own), 0L))), kind)
}

# The group of each row of `newdata`, or NULL if it does not say.
new_groups <- function(groups, newdata) {
  needed <- expression_variables(as.vector(groups$by, "expression"))
  needed <- needed[needed %in% groups$scope$columns]
  if (!any(needed %in% names(newdata))) {
    return(NULL)
  }
  values <- group_values(groups$by, new_scope(groups$scope, newdata, needed))
  # Of each group and of each row, the first group that agrees with it in the columns so far.
  own <- owners <- 0L
  size <- as.double(length(groups$labels))
  for (k in seq_along(values)) {
    value <- values[[k]]
    text <- as.character(.subset2(groups$keys, k))
    distinct <- if (is.factor(value)) attr(value, "levels") else unique(value)
    codes <- if (is.factor(value)) value else match(value, distinct)
    found <- match(as.character(distinct), text)[codes]
    pairs <- own * size + match(text, text)
    owners <- match(owners * size + found, pairs)
    own <- match(pairs, pairs)
  }
  unknown <- if (anyNA(owners)) which(is.na(owners) & do.call(complete.cases, unname(values)))
  if (length(unknown)) {
    labels <- do.call(paste, c(lapply(unname(values), `[`, unknown), sep = ":"))
    abort(
      "unknown_group",
      paste0("`newdata` has groups that were not fitted, in ", describe_rows(unknown, labels), ".")
    )
  }
  owners
}

# The stacked data frames ask(fit, rows), where `rows` is each group's share of `newdata`.
tabulate_groups <- function(groups, newdata, ask) {
  owners <- new_groups(groups, newdata)
  if (is.null(owners)) {
    return(stack_groups(groups, ask_groups(groups, function(fit, k) ask(fit, newdata))))
  }
  shares <- split(as.data.frame(newdata), factor(owners, seq_along(groups$labels)))
  numbers <- sort(unique(owners))
  stack_groups(groups, ask_groups(groups, function(fit, k) ask(fit, shares[[k]]), numbers), numbers)
}

#' @rdname thetahat_groups
#' @export
confint.thetahat_groups <- function(
  object, parm = NULL, level = 0.95, method = c("profile", "wald"), ...
) {
  estimates <- object$estimates
  parm <- pick_coefficients(list(coefficients = estimates$points[, 1L]), parm)
  is_wald <- check_choice(method, "method", c("profile", "wald")) == "wald" ||
    object$fitter == "fit_ls"
  rows <- match(parm, rownames(estimates$points))
  points <- estimates$points[rows, , drop = FALSE]
  if (is_wald && object$fitter != "fit_bayes" && !...length()) {
    margin <- estimate_errors(estimates)[rows, ] *
      rep(estimate_quantiles(estimates, check_level(level)), each = length(rows))
    limits <- cbind(c(points - margin), c(points + margin))
  } else {
    limits <- do.call(
      rbind,
      lapply(
        ask_groups(object, function(fit, k) {
          own <- intersect(parm, names(fit$coefficients))
          found <- if (is_wald) {
            confint(fit, own, level, method = "wald", ...)
          } else {
            confint(fit, own, level, ...)
          }
          found[match(parm, own), , drop = FALSE]
        }),
        `%||%`, matrix(NA_real_, length(parm), 2L)
      )
    )
  }
  keyed_table(
    object, c(col(points)),
    list(
      term = parm[row(points)], estimate = c(points), lower = unname(limits[, 1L]),
      upper = unname(limits[, 2L])
    )
  )
}

#' @rdname thetahat_groups
#' @export
derive.thetahat_groups <- function(fit, quantities, newdata = NULL, level = 0.95, ...) {
  typical <- if (is.null(newdata) && !...length()) typical_fit(fit, errors = TRUE)
  if (is.null(typical) || uses_sigma(typical, quantities, newdata)) {
    return(tabulate_groups(fit, newdata, function(one, rows) {
      derive(one, quantities, rows, level = level, ...)
    }))
  }
  estimates <- fit$estimates
  quantities <- expand_indexed_quantities(read_quantities(quantities), typical)
  each <- lapply(quantities, function(quantity) {
    evaluate_points(
      bind_quantity(typical, quantity), "value", estimates$points, estimates$covariances
    )
  })
  gather <- function(name) c(do.call(rbind, lapply(each, `[[`, name)))
  numbers <- rep(seq_along(fit$labels), each = length(each))
  margin <- gather("se") * estimate_quantiles(estimates, check_level(level))[numbers]
  keyed_table(
    fit, numbers,
    list(
      term = rep_len(names(each), length(numbers)), estimate = gather("value"),
      std.error = gather("se"), lower = gather("value") - margin, upper = gather("value") + margin
    )
  )
}
