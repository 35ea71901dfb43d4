# Covariances on demand. A root is a matrix or, where hundreds of coefficients go by the levels of a
# factor, the list of a BlockRoot in C++: `global`, `local`, and `blocks` (0 for none). Its
# covariance is then that list with a class, and acts as a matrix in dim(), `[` and as.matrix().

form_covariance <- function(root) {
  if (is.list(root)) `class<-`(root, "thetahat_block_covariance") else tcrossprod(root)
}

# `covariance` times the square of `scale`. It may also be a root in blocks.
scale_covariance <- function(covariance, scale) {
  if (!is.list(covariance)) {
    return(covariance * scale^2)
  }
  form_covariance(list(
    global = covariance$global * scale, local = covariance$local * scale, blocks = covariance$blocks
  ))
}

# With `names`, and NA in the rows and columns that are `unknown`.
label_covariance <- function(covariance, names, unknown) {
  if (is.list(covariance)) {
    covariance$names <- names
    covariance$unknown <- unknown
    return(covariance)
  }
  if (any(unknown)) covariance[unknown, ] <- covariance[, unknown] <- NA_real_
  `dimnames<-`(covariance, list(names, names))
}

# From the covariance of the `free` coefficients, or its root in blocks, to that of all `names`.
spread_covariance <- function(covariance, free, names) {
  if (!is.list(covariance)) {
    whole <- matrix(NA_real_, length(names), length(names), dimnames = list(names, names))
    whole[free, free] <- covariance
    return(whole)
  }
  root <- lapply(unclass(covariance), take_rows, pmax(cumsum(free), 1L))
  label_covariance(form_covariance(root), names, !free | is.na(compute_root_variances(root)))
}

compute_root_variances <- function(root) {
  if (is.list(root)) rowSums(root$global^2) + rowSums(root$local^2) else rowSums(root^2)
}

# A root of a covariance, with zeros in the rows that are not known.
compute_known_root <- function(covariance) {
  if (!is.list(covariance)) {
    return(semidefinite_root(replace(covariance, !is.finite(covariance), 0)))
  }
  root <- unclass(covariance)[c("global", "local", "blocks")]
  root$global[covariance$unknown, ] <- root$local[covariance$unknown, ] <- 0
  root
}

count_root_columns <- function(root) {
  ncol(root$global) + sum(rowsum(abs(root$local), root$blocks) > 0)
}

# A root as a matrix. Given `rows`, it may lack the columns that are zero in all of those.
expand_root <- function(root, rows = NULL) {
  if (!is.list(root)) {
    return(root)
  }
  if (!is.null(rows)) root$blocks[!root$blocks %in% root$blocks[rows]] <- 0L
  cpp_expand_root(root, FALSE)
}

# Rows with the root's covariance, from rows of independent standard `normals`: one column for each
# coefficient.
apply_root <- function(root, normals) {
  if (!is.list(root)) {
    return(tcrossprod(normals[, seq_len(ncol(root)), drop = FALSE], root))
  }
  # Local column k of a block takes the normal of its k-th member, and the others are global.
  members <- order(root$blocks)
  result <- tcrossprod(normals[, members[seq_len(ncol(root$global))], drop = FALSE], root$global)
  firsts <- match(root$blocks, root$blocks[members])
  for (k in seq_len(ncol(root$local))) {
    sources <- members[pmin(firsts + k - 1L, length(members))]
    result <- result + normals[, sources, drop = FALSE] * rep(root$local[, k], each = nrow(normals))
  }
  result
}

# Without the names that diag() takes far longer to check.
diagonal_of <- function(square) {
  if (is.list(square)) {
    return(replace(compute_root_variances(square), square$unknown, NA_real_))
  }
  size <- dim(square)[1L]
  square[seq.int(1L, by = size + 1L, length.out = size)]
}

#' @export
dim.thetahat_block_covariance <- function(x) rep(length(x$blocks), 2L)

#' @export
dimnames.thetahat_block_covariance <- function(x) list(x[["names"]], x[["names"]])

#' @export
as.matrix.thetahat_block_covariance <- function(x, ...) {
  label_covariance(cpp_expand_root(x, TRUE), x[["names"]], x[["unknown"]])
}

#' @export
`[.thetahat_block_covariance` <- function(x, i, j, drop = TRUE) {
  positions <- setNames(seq_along(x$blocks), x[["names"]])
  rows <- positions[i]
  columns <- positions[j]
  used <- union(rows, columns)
  part <- lapply(unclass(x), take_rows, used)
  as.matrix(form_covariance(part))[match(rows, used), match(columns, used), drop = drop]
}

get_covariance_matrix <- function(fit) {
  covariance <- .subset2(fit, "covariance")
  if (is.list(covariance)) as.matrix(covariance) else covariance
}
