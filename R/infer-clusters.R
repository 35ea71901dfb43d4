# Cluster-robust covariances, and the degrees of freedom of tests that use them.

# The codes of each way of clustering, for the rows of the tangent.
cluster_codes <- function(fit, cluster, tangent) {
  scope <- fit_scope(fit)
  index <- fit$rows$index
  if (inherits(cluster, "formula") && length(cluster) == 2L) {
    values <- term_groups(cluster[[2L]], environment(cluster), scope, index, "cluster")
  } else if (is.list(cluster) || (is.atomic(cluster) && length(cluster) > 1L)) {
    values <- lapply(if (is.list(cluster)) cluster else list(cluster), function(value) {
      if (NROW(value) == length(index) && NROW(value) != scope$n) {
        return(complete_rows(value, list(n = length(index)), NULL, "cluster", "cluster"))
      }
      complete_rows(value, scope, index, "cluster", "cluster")
    })
  } else {
    abort_argument("cluster", "a one-sided formula such as `~ id`, or a vector", cluster)
  }
  if (!length(values) %in% 1:6) {
    abort_argument("cluster", "from one to six ways of grouping", cluster)
  }
  lapply(values, function(value) {
    codes <- take_rows(group_codes(list(value)), tangent$order)
    if (max(codes) < 2L) abort("one_cluster", "`cluster` puts every row in the same group.")
    codes
  })
}

# Several ways of clustering combine by inclusion and exclusion (Cameron, Gelbach and Miller 2011).
# The attribute "ways" holds the meat of each by itself.
clustered_meat <- function(tangent, ways, power) {
  scores <- product_of(tangent$scores, tangent$counts) %||% rep.int(1, length(ways[[1L]]))
  if (power > 0) {
    q <- compute_orthonormal_rows(tangent)
    weights <- product_of(tangent$weights, tangent$counts) %||% 1
    residuals <- replace(scores / sqrt(weights), weights == 0, 0)
  }
  meat <- 0
  parts <- list()
  for (subset in seq_len(2L^length(ways) - 1L)) {
    chosen <- ways[bitwAnd(subset, 2L^(seq_along(ways) - 1L)) > 0L]
    codes <- if (length(chosen) == 1L) chosen[[1L]] else group_codes(chosen)
    part <- if (power > 0) {
      cpp_adjusted_cluster_meat(q, residuals, codes, power, tangent$threads)
    } else {
      sum_cluster_squares(tangent, scores, codes) / (1 - 1 / max(codes))
    }
    if (length(chosen) == 1L) parts <- c(parts, list(part))
    meat <- meat - (-1)^length(chosen) * part
  }
  `attr<-`(meat, "ways", parts)
}

# The tangent's weighted Jacobian, with orthonormal columns.
compute_orthonormal_rows <- function(tangent) {
  scale <- product_of(tangent$weights, tangent$counts)
  cpp_jacobian_product(
    tangent$jacobian, tangent$root, if (!is.null(scale)) sqrt(scale), tangent$threads
  )
}

sum_cluster_squares <- function(tangent, scores, codes) {
  sums <- cpp_cluster_meat(tangent$jacobian, scores, codes, tangent$threads)
  crossprod(tangent$root, sums %*% tangent$root)
}

# Whether each coefficient has a part that one cluster determines by itself. Every cluster's score
# is zero in such a direction whatever the errors, so a regular matrix among the `meats` of the
# `ways` rules it out.
rests_on_one_cluster <- function(tangent, bread, ways, meats) {
  weights <- product_of(tangent$weights, tangent$counts) %||% rep.int(1, length(ways[[1L]]))
  squares <- (tangent$scores^2 / (tangent$weights %||% 1))[weights > 0]
  is_affected <- logical(nrow(bread))
  for (k in seq_along(ways)[ncol(bread) > 0L]) {
    if (min(eigen(meats[[k]], TRUE, only.values = TRUE)$values) > 1e-8 * mean(squares)) next
    shares <- rowSums((bread %*% find_cluster_null_space(tangent, weights, ways[[k]]))^2)
    is_affected <- is_affected | shares > 1e-8 * rowSums(bread^2)
  }
  is_affected
}

# Those directions, in the tangent's orthonormal coordinates: the null space of the meat, summed
# over the residuals of simulated errors until more of them do not raise its rank.
find_cluster_null_space <- function(tangent, weights, codes) {
  root <- tangent$root
  size <- ncol(root)
  width <- nrow(root)
  batch <- min(8L, ceiling(size / (max(codes) - 1)) + 1L)
  meat <- 0
  null_count <- size + 1L
  for (round in seq_len(size + 1L)) {
    errors <- cpp_add_noise(numeric(length(codes)), rep.int(1, length(codes)), batch, c(0, round))
    errors <- lapply(errors, function(values) ifelse(weights > 0, values / sqrt(weights), 0))
    gram <- cpp_jacobian_gram(tangent$jacobian, weights, errors, tangent$threads)
    projected <- crossprod(root, gram[seq_len(width), , drop = FALSE])
    # This is the identity but for the scores of a likelihood.
    inner <- projected[, seq_len(width), drop = FALSE] %*% root
    slopes <- qr.coef(qr(inner), projected[, -seq_len(width), drop = FALSE])
    fitted <- cpp_jacobian_product(
      tangent$jacobian, root %*% replace(slopes, is.na(slopes), 0), NULL, tangent$threads
    )
    for (k in seq_len(batch)) {
      meat <- meat + sum_cluster_squares(tangent, weights * (errors[[k]] - fitted[, k]), codes)
    }
    parts <- eigen(meat, symmetric = TRUE)
    is_null <- parts$values < 1e-9
    if (sum(is_null) %in% c(0L, null_count)) break
    null_count <- sum(is_null)
  }
  parts$vectors[, is_null, drop = FALSE]
}

# Reports what is wrong with a clustered covariance, repairs it, and describes the clusters by
# their `counts` by name, the `notes` of a summary, and for Satterthwaite's method their `codes`.
finish_clustered <- function(covariance, type, ways) {
  undetermined <- attr(covariance, "undetermined")
  attr(covariance, "undetermined") <- NULL
  known <- !is.na(diagonal_of(covariance))
  notes <- NULL
  if (length(undetermined)) {
    notes <- paste0(
      "The clusters cannot estimate the variance of ", backticked(undetermined, 4L),
      ": one cluster alone determines part of ", if (length(undetermined) > 1L) "each" else "it",
      ", so its residuals do not show that error."
    )
    (if (any(known)) inform else warn)("cluster_not_estimable", notes)
  }
  repaired <- if (length(ways) > 1L) clip_eigenvalues(covariance[known, known, drop = FALSE])
  if (!is.null(repaired)) {
    covariance[known, known] <- repaired
    notes <- c(notes, paste(
      "The clustered covariance was not positive semidefinite, so its negative eigenvalues were",
      "set to 0."
    ))
    warn("indefinite_covariance", notes[length(notes)])
  }
  set_clusters(covariance, list(
    counts = vapply(ways, max, 0), notes = notes,
    codes = if (type == "HC2" && length(ways) == 1L) ways[[1L]]
  ))
}

# The description is transient and no attribute, so the matrix equals that of any other package.
set_clusters <- function(covariance, clusters) {
  if (is.null(clusters) || !length(covariance)) {
    return(covariance)
  }
  cpp_new_view(covariance, seq_len(nrow(covariance)), clusters)
}

get_clusters <- function(covariance) {
  clusters <- cpp_get_original(covariance)
  if (is.list(clusters)) clusters
}

# The matrix with its negative eigenvalues set to zero (Cameron, Gelbach and Miller 2011), or NULL
# if it has none. Variances of very different sizes would be lost to rounding, and are scaled first.
clip_eigenvalues <- function(covariance) {
  sizes <- sqrt(abs(diagonal_of(covariance)))
  sizes[sizes == 0] <- 1
  scaled <- covariance / tcrossprod(sizes)
  if (!length(sizes) || min(eigen(scaled, TRUE, only.values = TRUE)$values) > -1e-10) {
    return(NULL)
  }
  if (max(sizes) < 1e5 * min(sizes)) sizes[] <- 1
  parts <- eigen(covariance / tcrossprod(sizes), symmetric = TRUE)
  tcrossprod(sizes * parts$vectors * rep(sqrt(pmax(parts$values, 0)), each = length(sizes)))
}

describe_clusters <- function(clusters) {
  counts <- clusters$counts
  labels <- ifelse(
    nzchar(names(counts) %||% ""), paste0("`", names(counts), "`"), "the values given"
  )
  paste0(
    "Standard errors are clustered by ",
    enumerate(paste0(labels, " (", format_count(counts), " clusters)")), ", and tests have ",
    if (is.null(clusters$codes)) counted(min(counts) - 1, "degree") else "Satterthwaite's degrees",
    " of freedom."
  )
}

# The denominator degrees of freedom of tests under `vcov`, a result of given_covariance(). They are
# one number unless they are Satterthwaite's: then each row of the matrix `contrasts`, which is
# evaluated only in that case, has its own, or if `joint` all have one together.
get_test_df <- function(fit, vcov, contrasts = NULL, joint = FALSE) {
  clusters <- get_clusters(vcov)
  if (is.null(clusters)) {
    return(reference_df(fit))
  }
  if (is.null(clusters$codes) || is.null(contrasts)) {
    return(min(clusters$counts) - 1)
  }
  tangent <- expand_tangent(tangent(fit))
  bread <- compute_bread(tangent)
  directions <- crossprod(replace(bread, is.na(bread), 0), t(contrasts))
  # What lies outside the tangent, such as a family's sigma, keeps G - 1.
  df <- rep(clusters$counts[[1L]] - 1, nrow(contrasts))
  usable <- which(is.finite(colSums(directions)) & colSums(directions != 0) > 0L)
  if (!length(usable)) {
    return(if (joint) df[1L] else df)
  }
  directions <- directions[, usable, drop = FALSE]
  if (joint) {
    decomposition <- qr(directions, tol = 1e-11)
    directions <- qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
  }
  found <- cpp_compute_cluster_df(
    compute_orthonormal_rows(tangent), clusters$codes, directions,
    if (joint) ncol(directions) else 1L, tangent$threads
  )
  if (joint) found else replace(df, usable, found)
}

# The F or chi-square test of `count` equations whose Wald chi-square is `value`: its `statistic`,
# and the denominator's `df`.
scale_wald_test <- function(fit, vcov, value, count, contrasts) {
  df <- get_test_df(fit, vcov, contrasts, joint = TRUE)
  if (!is.null(get_clusters(vcov)$codes)) {
    value <- value * (df - count + 1) / df
    df <- df - count + 1
  }
  if (df <= 0 && !is.null(get_clusters(vcov))) abort_too_few_clusters(vcov, count)
  list(statistic = if (is.finite(df)) value / count else value, df = df)
}

abort_too_few_clusters <- function(vcov, count) {
  abort("not_estimable", paste(
    counted(min(get_clusters(vcov)$counts), "cluster"), "are too few to test",
    counted(count, "equation"), "together."
  ))
}
