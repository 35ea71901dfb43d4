# The tests of check_fit(). Each gives a check as fit_checks() describes it, or NULL. A tangent here
# also has its `leverages`, and `total`, the weights times the counts.

test_error_bars <- function(fit) {
  df <- as.double(fit$df_residual)
  if (!identical(fit$errors, "known") || df < 1) {
    return(NULL)
  }
  tails <- c(pchisq(fit$deviance, df), pchisq(fit$deviance, df, lower.tail = FALSE))
  list(
    test = "chi-square", statistic = fit$deviance, df = df, p = 2 * min(tails),
    advise = function(name) advise_error_bars(fit, name)
  )
}

f_check <- function(test, gain, df, left, df2, advise) {
  if (df < 1 || df2 < 1 || !(left > 0)) {
    return(NULL)
  }
  statistic <- gain / df / (left / df2)
  p <- pf(statistic, df, df2, lower.tail = FALSE)
  list(
    test = test, statistic = statistic, df = as.double(df), df2 = as.double(df2), p = p,
    advise = advise
  )
}

# What the list of `columns` adds to the fit: its `gain` on `df` degrees of freedom, and what is
# `left`.
added_squares <- function(tangent, columns) {
  if (!is.null(tangent$whitener)) columns <- lapply(columns, whiten, tangent$whitener)
  found <- cpp_jacobian_regress(
    tangent$jacobian, tangent$total, c(columns, list(tangent$residuals)), tangent$threads
  )
  added <- length(found$squares) - rev(seq_along(columns))
  list(
    gain = sum(found$squares[added]), df = sum(found$pivots[added] > 0),
    left = found$squares[length(found$squares)]
  )
}

standardize <- function(values, centre = TRUE) {
  moments <- cpp_moments(values, NULL)
  if (!centre) moments[1:2] <- c(0, sqrt(sum(moments[1:2]^2)))
  if (moments[2L] > 1e-13 * abs(moments[1L])) (values - moments[1L]) / moments[2L]
}

test_curvature <- function(fit, tangent) {
  z <- standardize(tangent$predictor %||% tangent$fitted, !isFALSE(fit$design$layout$intercept))
  if (is.null(z)) {
    return(NULL)
  }
  square <- z * z
  added <- added_squares(tangent, list(square, square * z))
  f_check("RESET", added$gain, added$df, added$left, fit$df_residual - added$df, function(name) {
    advise_curvature(fit, tangent, name)
  })
}

test_lack_of_fit <- function(fit, tangent) {
  terms <- c(fit$design$inputs, fit$design$offsets, fit$model$terms)
  if (!length(fit$predictors) || !all(vapply(terms, `[[`, NA, "portable"))) {
    return(NULL)
  }
  codes <- group_codes(lapply(fit$scope$data[fit$predictors], take_rows, fit$rows$index))
  groups <- max(codes)
  if (groups == length(codes) || length(codes) != length(tangent$residuals)) {
    return(NULL)
  }
  moments <- cpp_group_moments(tangent$residuals, tangent$total, codes, groups)
  between <- sum(moments[, 1L] * moments[, 2L]^2)
  within <- sum(moments[, 3L])
  f_check(
    "F against pure error", between, groups - get_tangent_rank(tangent), within, fit$n - groups,
    function(name) {
      advise_lack_of_fit(fit, tangent, codes, moments, name)
    }
  )
}

# The regressors are the columns of the Jacobian, before any weighting or whitening.
test_spread <- function(fit, tangent) {
  squares <- product_of(tangent$weights, tangent$residuals^2)
  z <- standardize(squares)
  if (is.null(z)) {
    return(NULL)
  }
  jacobian <- tangent$unwhitened %||% tangent$jacobian
  constant <- if (!isTRUE(fit$design$layout$intercept)) list(rep.int(1, length(z)))
  found <- cpp_jacobian_regress(jacobian, tangent$counts, c(constant, list(z)), tangent$threads)
  last <- length(found$squares)
  df <- sum(found$pivots[-last] > 0) - 1
  if (df < 1) {
    return(NULL)
  }
  statistic <- fit$n - found$squares[last] / cpp_moments(z, tangent$counts)[2L]^2
  list(
    test = "Breusch-Pagan", statistic = statistic, df = df,
    p = pchisq(statistic, df, lower.tail = FALSE),
    advise = function(name) advise_spread(fit, tangent, squares, name)
  )
}

# The moments of Durbin and Watson's statistic take dense matrices.
max_durbin_watson_rank <- 1000L

test_serial_correlation <- function(fit, tangent) {
  is_too_wide <- is.list(fit$covariance) && get_tangent_rank(tangent) > max_durbin_watson_rank
  if (!is.null(tangent$counts) || is.list(fit$formula) || fit$df_residual < 3 || is_too_wide) {
    return(NULL)
  }
  root <- expand_root(tangent$root) %||%
    cpp_inverse_root(cpp_jacobian_gram(tangent$jacobian, NULL, list(), tangent$threads), TRUE)
  found <- cpp_durbin_watson(
    tangent$jacobian, root, tangent$residuals, tangent$weights, tangent$threads
  )
  # Sorting rows by their response puts like residuals together, whatever the errors.
  sorted <- sorted_by_response(fit, tangent)
  list(
    test = "Durbin-Watson", statistic = found[1L], p = if (!sorted) found[2L],
    advise = function(name) advise_serial_correlation(fit, found[1L], name)
  )
}

# Unless a predictor is in order too, and so explains why the response is.
sorted_by_response <- function(fit, tangent) {
  in_order <- function(x) is.numeric(x) && (!is.unsorted(x) || !is.unsorted(-x))
  in_order(tangent$response) && !any(vapply(fit$scope$data[fit$predictors], function(column) {
    in_order(as.vector(unclass(take_rows(column, fit$rows$index))))
  }, NA))
}

max_shapiro_rows <- 5000L

test_normality <- function(fit, z, counts) {
  if (anyNA(z)) {
    counts <- counts[!is.na(z)]
    z <- z[!is.na(z)]
  }
  moments <- cpp_moments(z, counts)
  n <- if (is.null(counts)) length(z) else sum(counts)
  if (fit$df_residual < 4 || n < 4 || !isTRUE(moments[2L] > 1e-8)) {
    return(NULL)
  }
  advise <- function(name) advise_normality(fit, moments, name)
  if (n <= max_shapiro_rows) {
    found <- shapiro.test(if (is.null(counts)) z else rep.int(z, counts))
    return(list(
      test = "Shapiro-Wilk", statistic = found$statistic[[1L]], p = found$p.value, advise = advise
    ))
  }
  statistic <- n * (moments[3L]^2 / 6 + moments[4L]^2 / 24)
  list(
    test = "Jarque-Bera", statistic = statistic, df = 2, p = exp(-statistic / 2), advise = advise
  )
}

# Each of `t` has Student's distribution on `df` degrees of freedom, if the model holds.
test_outliers <- function(fit, tangent, t, df) {
  size <- abs(t)
  worst <- which.max(size)
  if (!length(worst)) {
    return(NULL)
  }
  p <- min(1, 2 * fit$n * pt(-size[worst], df))
  list(
    test = "Bonferroni", statistic = t[worst], df = as.double(df), p = p,
    advise = function(name) {
      rows <- union(worst, which(size > qt(0.025 / fit$n, df, lower.tail = FALSE)))
      advise_outliers(fit, tangent, rows[order(-size[rows])], t, name)
    }
  )
}

note_influence <- function(fit, tangent) {
  distances <- cook_distances(tangent)
  if (all(is.na(distances))) {
    return(NULL)
  }
  largest <- max(distances, na.rm = TRUE)
  list(
    test = "Cook's distance", statistic = largest, notable = largest > 1,
    advise = function(name) {
      rows <- which(distances > 1)
      rows <- rows[order(-distances[rows])]
      list(
        finding = paste0(
          "The estimates depend heavily on ",
          describe_rows(tangent_row_labels(fit, tangent, rows), signif(distances[rows], 2L)),
          ", by Cook's distance."
        ),
        remedy = bquote(dfbetas(.(name)))
      )
    }
  )
}

note_collinearity <- function(fit) {
  if (length(fit$design$assign) < 2L) {
    return(NULL)
  }
  table <- variance_inflation(fit)
  if (sum(!is.na(table$vif)) < 2L) {
    return(NULL)
  }
  # Powers and interactions resemble their own parts, which says nothing about the data.
  tied <- contained_terms(fit$design)
  apart <- rowSums(tied) + colSums(tied) == 0
  inflated <- which((apart & table$se_factor^2 > 10) | is.infinite(table$vif))
  list(
    test = "variance inflation", statistic = max(table$vif, na.rm = TRUE),
    notable = length(inflated) > 0L,
    advise = function(name) {
      list(
        finding = paste0(
          "Other terms nearly reproduce ", backticked(table$term[inflated], 5L),
          ", whose standard errors are up to ", signif(max(table$se_factor[inflated]), 2L),
          " times what they would be. The scaled condition number is ",
          signif(kappa(fit, scaled = TRUE), 2L), ". Predictions do not suffer."
        ),
        remedy = bquote(variance_inflation(.(name)))
      )
    }
  )
}
