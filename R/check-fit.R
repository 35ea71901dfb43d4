#' Check a fit's assumptions
#'
#' Runs the checks that apply to a fit, and reports what it found, where, and the call that mends
#' it.
#'
#' | Check | Test | Applies |
#' | --- | --- | --- |
#' | `error_bars` | Chi-square of the residuals, in either tail | With known `sd` or `cov` |
#' | `dispersion` | Pearson's chi-square, standardised | To counts and proportions |
#' | `curvature` | Ramsey's RESET, with the square and cube of the fitted values | |
#' | `lack_of_fit` | F against pure error | Where predictors are replicated; without `cov` |
#' | `spread` | Breusch-Pagan, in Koenker's studentised form | |
#' | `serial_correlation` | Durbin-Watson, for positive correlation in row order | Without `cov` |
#' | `normality` | Shapiro-Wilk; above 5000 rows, Jarque-Bera | Without `robust` |
#' | `outlier` | The largest studentised residual, with Bonferroni's bound | Without `robust` |
#' | `influence` | The largest Cook's distance | Without `robust` |
#' | `collinearity` | The largest variance inflation factor, and the condition number | |
#'
#' The p-values are adjusted together by Holm's method, so a correct model raises any alarm in at
#' most about a share `alpha` of fits. The last two checks describe the design and test nothing:
#' they give notes, never alarms. A likelihood is checked through its quantile residuals, which for
#' discrete data draw random numbers. The Durbin-Watson test is omitted for a likelihood with more
#' than 1000 coefficients by the levels of a factor, since its cost is cubic in their number.
#'
#' One fault often trips several checks. Mend the first that is reported, and check again. In very
#' large samples an alarm may be real and yet too small to matter, so read the sizes.
#'
#' @param fit A fit.
#' @param alpha Number between 0 and 1: the chance of any false alarm.
#' @return A data frame of class `thetahat_check` with a row for each `check`: its `test`,
#'   `statistic`, `df`, `df2`, `p.value` and `p.adjusted`, whether it raises an `alarm`, and then
#'   the `finding` and its `remedy`, which is R code.
#' @seealso [plot.thetahat_fit()], [thetahat_influence], [variance_inflation()]
#' @examples
#' fit <- fit_ls(Volume ~ Girth, trees)
#' check_fit(fit)
#' as.data.frame(check_fit(fit))[c("check", "statistic", "p.value")]
#' @export
check_fit <- function(fit, alpha = 0.05) {
  name <- if (is.symbol(substitute(fit))) substitute(fit) else quote(fit)
  check_fit_object(fit)
  check_level(alpha, "alpha")
  checks <- fit_checks(fit)
  checks <- checks[lengths(checks) > 0L]
  column <- function(field, absent) {
    vapply(checks, function(check) c(check[[field]], absent)[1L], absent, USE.NAMES = FALSE)
  }
  p <- column("p", NA_real_)
  adjusted <- p.adjust(p, "holm")
  alarm <- !is.na(adjusted) & adjusted < alpha
  for (i in which(alarm | column("notable", FALSE))) {
    advice <- checks[[i]]$advise(name)
    checks[[i]]$finding <- advice$finding
    if (!is.null(advice$remedy)) checks[[i]]$remedy <- format_formula(advice$remedy)
  }
  table <- list(
    check = as.character(names(checks)), test = column("test", ""),
    statistic = column("statistic", NA_real_), df = column("df", NA_real_),
    df2 = column("df2", NA_real_), p.value = p, p.adjusted = adjusted, alarm = alarm,
    finding = column("finding", NA_character_), remedy = column("remedy", NA_character_)
  )
  heading <- paste0(fit$title, ": ", formula_text(fit$formula))
  new_table(table, "thetahat_check", heading = heading, notes = fit$notes)
}

# A named list of checks, with NULL for any that does not apply. Each is a list: the `test`'s name,
# its `statistic`, `df`, `df2` and `p`; or `notable` in place of `p`; and advise(name), which gives
# the `finding` and the `remedy`, a call on the fit of that name.
fit_checks <- function(fit) UseMethod("fit_checks")

#' @export
fit_checks.thetahat_fit <- function(fit) {
  checks <- list(error_bars = test_error_bars(fit))
  if (has_rows(fit) && fit$df_residual >= 2) checks <- c(checks, residual_checks(fit, tangent(fit)))
  c(checks, list(collinearity = note_collinearity(fit)))
}

residual_checks <- function(fit, tangent) {
  tangent$total <- product_of(tangent$weights, tangent$counts)
  squares <- sum(product_of(tangent$total, tangent$residuals^2))
  if (!(squares > 1e-28 * sum(product_of(tangent$total, tangent$fitted^2)))) {
    return(NULL)
  }
  tangent$leverages <- leverages(tangent)
  if (is.null(fit$robust)) {
    # Error bars of the wrong size are one finding, and must not make every row an outlier.
    tangent[c("sigma", "df")] <- list(sqrt(squares / fit$df_residual), fit$df_residual)
  }
  # Outliers that a robust fit has dealt with must not trip the other tests.
  tamed <- tangent
  if (!is.null(fit$robust)) tamed$residuals <- tangent$scores / (tangent$weights %||% 1)
  independent <- is.null(fit$correlation)
  list(
    curvature = test_curvature(fit, tamed),
    lack_of_fit = if (independent) test_lack_of_fit(fit, tamed), spread = test_spread(fit, tamed),
    serial_correlation = if (independent) test_serial_correlation(fit, tamed),
    normality = if (is.null(fit$robust)) {
      test_normality(fit, influence_measure(tangent, "standardized"), tangent$counts)
    },
    outlier = if (is.null(fit$robust)) {
      test_outliers(fit, tangent, studentized_residuals(tangent), tangent$df - 1)
    },
    influence = if (is.null(fit$robust)) note_influence(fit, tangent)
  )
}

check_titles <- c(
  error_bars = "Error bars", dispersion = "Dispersion", curvature = "Curvature",
  lack_of_fit = "Lack of fit", spread = "Unequal spread", serial_correlation = "Serial correlation",
  normality = "Distribution", outlier = "Outliers", influence = "Influence",
  collinearity = "Collinearity"
)

#' @export
print.thetahat_check <- function(x, digits = 3L, ...) {
  if (!all(c("check", "test", "p.value", "alarm", "finding", "remedy") %in% names(x))) {
    return(NextMethod())
  }
  tested <- !is.na(x$p.value)
  verdict <- if (any(x$alarm)) {
    paste0(counted(sum(x$alarm), "alarm"), " in ", counted(sum(tested), "test"), ".")
  } else if (any(tested)) {
    paste0("No alarm in ", counted(sum(tested), "test"), ".")
  } else {
    "There are no residuals that could be tested."
  }
  writeLines(c(wrap_text(attr(x, "heading")), verdict))
  titles <- check_titles[x$check]
  for (i in which(!is.na(x$finding))) {
    evidence <- if (tested[i]) paste0(" (", x$test[i], ", ", format_p(x$p.value[i], digits), ")")
    text <- paste0(if (x$alarm[i]) "! " else "- ", titles[i], evidence, ". ", x$finding[i])
    writeLines(c(
      "", wrap_text(text),
      if (!is.na(x$remedy[i])) paste("   ", x$remedy[i])
    ))
  }
  clear <- is.na(x$finding)
  listed <- function(opening, which) {
    if (any(which)) paste0(opening, paste(tolower(titles[which]), collapse = ", "), ".")
  }
  passed <- c(listed("Passed: ", clear & tested), listed("Nothing to note: ", clear & !tested))
  if (length(passed)) writeLines(c("", wrap_text(passed)))
  print_notes(attr(x, "notes"))
  invisible(x)
}
