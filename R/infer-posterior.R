# A Bayesian fit's `posterior`, over its `free` coefficients, has one of three classes:
#
#   thetahat_sampled     `draws`, a row for each, chain after chain; and `chains`
#   thetahat_laws        for each coefficient a `kind`, `a`, `b` and `df` (see src/sample/exact.h),
#                        and the `root` of the scale matrix of those of kind "student"
#   thetahat_integrated  `curves`, and for two coefficients their `slices`
#
# Every question about it goes through marginal() and posterior_points().

# The distribution of the free coefficient `j`: a list with the function `quantile`, and either
# `draws` or the functions `cdf` and `density`.
marginal <- function(posterior, j) UseMethod("marginal")

#' @export
marginal.thetahat_sampled <- function(posterior, j) sample_marginal(posterior$draws[, j])

sample_marginal <- function(draws) {
  list(quantile = function(p) quantiles_of(draws, p), draws = draws)
}

# As quantile(), in a fraction of its time.
quantiles_of <- function(values, p) cpp_order_statistics(values, 1 + (length(values) - 1) * p)

#' @export
marginal.thetahat_integrated <- function(posterior, j) {
  curve <- posterior$curves[[j]]
  lapply(c(quantile = "quantile", cdf = "cdf", density = "density"), function(what) {
    function(at) cpp_curve(curve, what, at)
  })
}

#' @export
marginal.thetahat_laws <- function(posterior, j) {
  law_marginal(posterior$kind[j], posterior$a[j], posterior$b[j], posterior$df[j])
}

law_marginal <- function(kind, a, b, df) {
  named <- function(quantile, cdf, density) {
    lapply(list(quantile = quantile, cdf = cdf, density = density), function(f) {
      function(at) f(at, a, b)
    })
  }
  squares <- function(x) df * (b / pmax(x, 0))^2
  switch(kind,
    beta = named(qbeta, pbeta, dbeta),
    gamma = named(qgamma, pgamma, dgamma),
    student = list(
      quantile = function(p) a + b * qt(p, df),
      cdf = function(x) pt((x - a) / b, df),
      density = function(x) dt((x - a) / b, df) / b
    ),
    noise = list(
      quantile = function(p) b * sqrt(df / qchisq(p, df, lower.tail = FALSE)),
      cdf = function(x) pchisq(squares(x), df, lower.tail = FALSE),
      density = function(x) ifelse(x > 0, dchisq(squares(x), df) * 2 * squares(x) / x, 0)
    )
  )
}

# Maps rows of independent uniforms to rows of the free coefficients.
from_uniform <- function(posterior, uniform) UseMethod("from_uniform")

#' @export
from_uniform.thetahat_integrated <- function(posterior, uniform) {
  cpp_quadrature_points(posterior, uniform)
}

#' @export
from_uniform.thetahat_laws <- function(posterior, uniform) {
  points <- uniform
  linear <- posterior$kind == "student"
  for (j in which(!linear)) points[, j] <- marginal(posterior, j)$quantile(uniform[, j])
  if (any(linear)) {
    noise <- which(posterior$kind == "noise")
    stretch <- if (length(noise)) points[, noise] / posterior$b[noise] else 1
    steps <- apply_root(posterior$root, qnorm(uniform[, linear, drop = FALSE]))
    points[, linear] <- stretch * steps + rep(posterior$a[linear], each = nrow(points))
  }
  points
}

is_sampled <- function(fit) inherits(fit$posterior, "thetahat_sampled")

# Equally weighted points that stand for the posterior, with a column for every coefficient: the
# chains' draws where there are any. Otherwise they are random draws, as many as the fit was asked
# for, or with `even` about that many evenly spread points, which give better averages.
posterior_points <- function(fit, even = NULL) {
  free <- fit$free
  points <- if (is_sampled(fit)) {
    fit$posterior$draws
  } else if (is.null(even)) {
    count <- fit$arguments$draws * fit$arguments$chains
    from_uniform(fit$posterior, cpp_uniform_points(count, sum(free), fit$seed))
  } else {
    count <- 2^floor(log2(min(even, max(1024, 4e6 / sum(free)))))
    from_uniform(fit$posterior, cpp_uniform_points(count, sum(free), NULL))
  }
  if (fit$method == "map") points <- keep_in_range(points, fit$lower[free], fit$upper[free])
  whole <- matrix(
    fit$coefficients, nrow(points), length(free), TRUE, list(NULL, names(fit$coefficients))
  )
  whole[, free] <- points
  whole
}

# A normal approximation knows nothing of ranges.
keep_in_range <- function(points, lower, upper) {
  kept <- colSums(t(points) < lower | t(points) > upper) == 0
  if (!any(kept)) {
    abort("poor_approximation", "The normal approximation lies outside the parameters' ranges.")
  }
  points[kept, , drop = FALSE]
}

# The marginal of any coefficient, by its position among them all. NULL for a fixed one.
coefficient_marginal <- function(fit, position) {
  if (fit$free[position]) marginal(fit$posterior, sum(fit$free[seq_len(position)]))
}

# The posterior mean of `f`, a vectorised function of the quantity, which may have a kink at `kink`.
marginal_mean <- function(marginal, f, kink = NULL) {
  if (!is.null(marginal$draws)) {
    return(sum(f(marginal$draws)) / length(marginal$draws))
  }
  reach <- 8
  ends <- c(-reach, pmin(pmax(qnorm(marginal$cdf(as.double(kink))), -reach), reach), reach)
  integrand <- function(z) f(marginal$quantile(pnorm(z))) * dnorm(z)
  tryCatch(
    sum(vapply(
      seq_along(ends)[-1L],
      function(k) {
        integrate(
          integrand, ends[k - 1L], ends[k], rel.tol = 1e-10, abs.tol = 0, stop.on.error = FALSE
        )$value
      },
      0
    )),
    simpleError = function(e) {
      if (all(is.finite(integrand(seq(-reach, reach, 0.01))))) stop(e) else Inf
    }
  )
}

# `type` is "central" or "hdi".
credible_limits <- function(marginal, level, type) {
  if (type == "central") {
    return(marginal$quantile((1 + c(-level, level)) / 2))
  }
  if (!is.null(marginal$draws)) {
    sorted <- sort(marginal$draws)
    span <- min(ceiling(level * length(sorted)), length(sorted)) - 1L
    first <- which.min(
      utils::tail(sorted, length(sorted) - span) - utils::head(sorted, length(sorted) - span)
    )
    return(sorted[first + c(0L, span)])
  }
  limits <- function(below) marginal$quantile(c(below, if (below < 1 - level) below + level else 1))
  width <- function(below) min(diff(limits(below)), .Machine$double.xmax, na.rm = TRUE)
  grid <- (1 - level) * seq(0, 1, length.out = 33L)
  best <- which.min(vapply(grid, width, 0))
  around <- grid[c(max(best - 1L, 1L), min(best + 1L, length(grid)))]
  found <- c(grid[best], optimize(width, around, tol = 1e-12)$minimum)
  limits(found[which.min(vapply(found, width, 0))])
}

# The stretches where the density is highest, which together hold `level`: a row for each.
highest_density_region <- function(marginal, level) {
  x <- marginal$quantile(ppoints(2000L, 0.5))
  height <- marginal$density(x)
  runs <- rle(height >= quantile(height, 1 - level))
  last <- cumsum(runs$lengths)
  kept <- runs$values & runs$lengths > 10L
  cbind(x[last - runs$lengths + 1L], x[last])[kept, , drop = FALSE]
}
