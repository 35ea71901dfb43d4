# Diagnostics of a likelihood. With a family, the tangent is that of the mean, as for glm().
# Otherwise its Jacobian holds each row's score, and it is marked `of_likelihood`.

#' @export
tangent.thetahat_ml <- function(fit, requested = "all") {
  fit <- unclass(fit)
  if (has_glm_deviance(fit$model) && is.null(fit$model$correlation)) {
    family_tangent(fit, requested)
  } else {
    score_tangent(fit)
  }
}

score_tangent <- function(fit) {
  bound <- if (is_joint(fit)) ml_problem(fit)$bound else bind_own_rows(fit)
  root <- fit$problem$solution$root
  tangent <- list(
    jacobian = list(model = bound, name = "log_density", theta = finite_coefficients(fit)),
    root = root, user_root = root, counts = row_weights(fit)$counts,
    scores = rep.int(1, fit$rows$n), of_likelihood = TRUE, threads = thread_count(fit$control),
    bound = if (!is_joint(fit)) bound, rank = if (is.list(root)) count_root_columns(root)
  )
  if (!is.list(root) && nrow(root) <= 50L) orthonormal_tangent(tangent) else tangent
}

# Some expressions of a likelihood on its own rows, at the estimates.
moment_codes <- function(fit, codes) {
  distribution <- fit_likelihood(fit)$distribution
  arguments <- argument_codes(distribution, codes)
  list(
    mean = distribution_code("mean", distribution$key, arguments),
    variance = distribution_code("variance", distribution$key, arguments)
  )
}

# The Jacobian is the design itself, and the residuals and weights are glm()'s working ones.
family_tangent <- function(fit, requested) {
  depth <- match(requested, c("leverages", "residuals", "deviances", "all"))
  bound <- add_link_slope(fit, bind_own_rows(fit, depth > 2L))
  tangent <- each_code_values(fit, bound, working_codes(fit, bound, depth))
  weights <- tangent$weights
  # Rows that are fitted exactly, under separation, say nothing.
  if (anyNA(weights) || min(weights) <= 0 || max(weights) == Inf) {
    idle <- which(!(is.finite(weights) & weights > 0))
    for (name in intersect(c("weights", "residuals", "deviances"), names(tangent))) {
      tangent[[name]][idle] <- 0
    }
  }
  own <- fit$model$owner == ".eta"
  free <- !fit$states[own] %in% c("fixed", "on bound", "aliased")
  index <- fit$rows$index
  design <- bound$slots[[1L]]$bound
  threads <- thread_count(fit$control)
  design$basis <- cpp_choose_basis(design, index, which(!free), threads)
  jacobian <- list(design = design, index = index)
  counts <- row_weights(fit)$counts
  total <- product_of(tangent$weights, counts)
  root <- cpp_inverse_root(cpp_jacobian_gram(jacobian, total, list(), threads), free)
  tangent <- c(tangent, list(
    jacobian = jacobian, counts = counts, threads = threads, root = root, sigma = 1, df = Inf,
    others = !own
  ))
  if (depth > 1L) {
    tangent$user_root <- matrix(0, length(own), dim(root)[2L])
    tangent$user_root[own, ] <- cpp_basis_map(design) %*% root
    if (!all(own)) {
      tangent$df <- fit$n - ncol(root)
      tangent$sigma <- sqrt(sum(total * tangent$residuals^2) / tangent$df)
    }
  }
  tangent
}

# The code of a family's working weights and of its tangent's other columns, to that `depth`.
working_codes <- function(fit, bound, depth) {
  codes <- bound$parts[[1L]]$expressions
  moments <- moment_codes(fit, codes)
  slope <- if (is.null(codes$trials)) bound$added else call("*", codes$argument1, bound$added)
  weights <- substitute(dispersion^2 * prior / variance * slope * slope, list(
    dispersion = dispersion_code(fit), variance = moments$variance, slope = slope,
    prior = (if (fit_likelihood(fit)$weighting == "multiply") codes$weights) %||% 1
  ))
  rises <- fit$model$family$link %in% c("identity", "log", "logit", "probit", "cloglog")
  signs <- if (!rises) call("sign", slope)
  c(
    weights = weights,
    if (depth > 1L) {
      c(residuals = call("/", call("-", codes$response, moments$mean), slope), signs = signs)
    },
    deviances = if (depth > 2L) {
      scale <- call("*", signs %||% 1, call("sqrt", weights))
      call("/", deviance_code(fit, codes, moments$mean), scale)
    },
    if (depth > 3L) {
      response <- call("/", codes$response, call("pmax", codes$trials %||% 1, 1e-300))
      c(fitted = codes$mean, predictor = codes$link, response = response)
    }
  )
}

# The derivatives of `family_links`.
link_slopes <- list(
  identity = 1, log = quote(exp(.eta)), logit = quote(.logistic(.eta) * .logistic(-.eta)),
  probit = quote(exp(-.eta * .eta / 2) * 0.3989422804014327),
  cloglog = quote(exp(.eta - exp(.eta))),
  cauchit = quote(0.3183098861837907 / (1 + .eta * .eta)), inverse = quote(-1 / (.eta * .eta)),
  sqrt = quote(2 * .eta), "1/mu^2" = quote(-0.5 / (.eta * sqrt(.eta)))
)

# Gives `bound` the code of the inverse link's slope as `added`.
add_link_slope <- function(fit, bound) {
  link <- bound$parts[[1L]]$expressions$link
  slope <- link_slopes[[fit$model$family$link]]
  if (!is.null(slope)) {
    bound$added <- eval(call("substitute", slope, list(.eta = link)))
    return(bound)
  }
  add_column(bound, differentiate_link(fit$arguments$family$linkinv, code_values(fit, bound, link)))
}

differentiate_link <- function(inverse, eta) {
  step <- 1e-5 * pmax(abs(eta), 1)
  (inverse(eta + step) - inverse(eta - step)) / (2 * step)
}

#' @export
normal_residuals.thetahat_ml <- function(fit, tangent) {
  needs_distribution(fit, "A residual")
  z <- quantile_residuals(fit, tangent$bound %||% bind_own_rows(fit))
  correlation <- correlation_at(fit)
  if (is.null(correlation)) {
    return(list(z = z, label = "Quantile residual"))
  }
  list(
    z = in_row_order(whiten(z, whitener_of(correlation)), correlation),
    label = "Standardised innovation"
  )
}

is_likelihood <- function(fit) inherits(fit, c("thetahat_ml", "thetahat_bayes"))

has_discrete_response <- function(fit) {
  is_likelihood(fit) && identical(fit_likelihood(fit)$distribution$values, "whole")
}

# A Bayesian fit as though its posterior mean and covariance were those of a likelihood's maximum.
at_posterior_mean <- function(fit) {
  if (!inherits(fit, "thetahat_bayes")) {
    return(fit)
  }
  odd <- !is.finite(fit$coefficients)
  fit$coefficients[odd] <- fit$estimates[names(which(odd)), "median"]
  fit$states <- ifelse(fit$free, "estimated", "fixed")
  root <- compute_known_root(fit$covariance)
  fit$problem$solution <- list(
    theta = unname(fit$coefficients), root = root, null_space = matrix(0, length(fit$free), 0L)
  )
  fit[c("errors", "sigma")] <- NULL
  structure(fit, class = c("thetahat_ml", "thetahat_fit"))
}

#' @export
fit_checks.thetahat_bayes <- function(fit) {
  checks <- fit_checks(at_posterior_mean(fit))
  checks[!names(checks) %in% c("influence", "collinearity")]
}

# Quantile residuals stand in for those of least squares. They are regressed on the gradient of the
# distribution's median or mean, which is what fitting has taken out of them.
#' @export
fit_checks.thetahat_ml <- function(fit) {
  checks <- list(collinearity = note_collinearity(fit))
  if (!has_rows(fit) || is_joint(fit) || fit$df_residual < 3) {
    return(checks)
  }
  own <- tangent(fit)
  checks <- c(list(influence = note_influence(fit, own)), checks)
  if (is.null(fit_likelihood(fit)$distribution)) {
    return(checks)
  }
  bound <- own$bound %||% bind_own_rows(fit)
  z <- pmin.int(pmax.int(normal_residuals(fit, own)$z, -38), 38)
  tangent <- quantile_tangent(fit, bound, own, z)
  independent <- is.null(fit$model$correlation)
  # One random score cannot stand for the many observations of a row.
  single <- is.null(own$counts) ||
    !(has_discrete_response(fit) || !is.null(fit_likelihood(fit)$censoring))
  if (is.null(own$of_likelihood)) own$total <- product_of(own$weights, own$counts)
  c(
    list(
      dispersion = test_dispersion(fit, bound),
      curvature = if (is.null(own$of_likelihood)) {
        test_curvature(fit, own)
      } else if (single && independent) {
        test_curvature(fit, tangent)
      },
      lack_of_fit = if (single && independent) test_lack_of_fit(fit, tangent),
      spread = if (single) test_spread(fit, tangent),
      serial_correlation = if (independent) test_serial_correlation(fit, tangent),
      normality = if (single) test_normality(fit, z, own$counts),
      outlier = test_outliers(fit, list(), z, Inf)
    ),
    checks
  )
}

quantile_tangent <- function(fit, bound, own, z) {
  codes <- bound$parts[[1L]]$expressions
  distribution <- fit_likelihood(fit)$distribution
  tangent <- list(
    residuals = z, counts = own$counts, total = own$counts, threads = own$threads,
    response = fit_response(fit)
  )
  if (is.null(own$of_likelihood)) {
    tangent[c("jacobian", "fitted")] <- own[c("jacobian", "predictor")]
  } else if (is.null(distribution$key) || !length(fit$predictors)) {
    tangent[c("jacobian", "fitted")] <- list(list(cells = matrix(1, length(z))), numeric(length(z)))
  } else {
    # In units of the spread, a shift of the centre is a shift of the quantile residual.
    at <- function(p) {
      distribution_code(
        "quantile", distribution$key, c(p, 1 - p, argument_codes(distribution, codes))
      )
    }
    moments <- if (distribution$values == "whole") moment_codes(fit, codes)
    centre <- moments$mean %||% at(0.5)
    spread <- code_values(
      fit, bound,
      if (is.null(moments)) call("-", at(0.75), at(0.25)) else call("sqrt", moments$variance)
    )
    tangent$fitted <- code_values(fit, bound, centre)
    tangent$predictor <- if (min(tangent$fitted) > 0 && isTRUE(distribution$support[1L] == 0)) {
      log(tangent$fitted)
    }
    bound$parts[[1L]]$expressions <- list(centre = centre)
    filter <- list(own = ifelse(spread > 0, 1 / spread, 0), previous = 0 * z)
    tangent$jacobian <- list(
      model = bound, name = "centre", theta = finite_coefficients(fit), filter = filter
    )
  }
  found <- cpp_jacobian_residuals(tangent$jacobian, tangent$counts, z, tangent$threads)
  tangent[names(found)] <- found
  tangent
}

# Pearson's statistic for a Poisson or binomial model, whose variance the mean fixes. It is referred
# to the scaled chi-square with its own variance, since small counts make that larger than usual.
test_dispersion <- function(fit, bound) {
  key <- fit_likelihood(fit)$distribution$key
  codes <- bound$parts[[1L]]$expressions
  if (!isTRUE(key %in% c("pois", "binom")) || !is.null(codes$exact) || is_truncated(codes)) {
    return(NULL)
  }
  variance <- code_values(fit, bound, moment_codes(fit, codes)$variance)
  trials <- if (key == "binom") code_values(fit, bound, codes$argument1) else Inf
  used <- which(variance > 1e-8 & trials > 1)
  counts <- row_weights(fit)$counts[used] %||% rep.int(1, length(used))
  df <- sum(counts) - fit$n_parameters
  if (df < 2 || (!is.null(codes$weights) && fit_likelihood(fit)$weighting == "multiply")) {
    return(NULL)
  }
  statistic <- sum(counts * pearson_residuals(fit)[used]^2)
  scale <- sum(counts * (2 + 1 / variance - 6 / trials)[used]) / (2 * sum(counts))
  p <- pchisq(statistic / scale, df / scale, lower.tail = FALSE)
  list(
    test = "Pearson's chi-square", statistic = statistic, df = df, p = p,
    advise = function(name) {
      list(
        finding = paste0(
          "The variance is ", signif(statistic / df, 2L),
          " times what the distribution allows, so the standard errors are too small.",
          if (key == "pois") " A negative binomial, `dnbinom()`, would allow for it."
        ),
        remedy = if (fit$fitter == "fit_ml") bquote(summary(.(name), vcov = "HC0"))
      )
    }
  )
}
