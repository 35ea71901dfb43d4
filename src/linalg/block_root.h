// A covariance that is kept as its root, in the size of a block-arrow matrix. With blocks A, border
// B and Schur complement S, the inverse's local part is A^-1 + A^-1 B S^-1 B' A^-1: block diagonal
// plus a matrix of low rank.
#ifndef THETAHAT_LINALG_BLOCK_ROOT_H_
#define THETAHAT_LINALG_BLOCK_ROOT_H_

#include <functional>
#include <vector>

#include "base/types.h"
#include "linalg/symmetric_matrix.h"

namespace thetahat {

// Entry (i, j) of the covariance is the product of rows i and j of `global` plus, if i and j are in
// the same block, that of their rows of `local`. A dense root has no `local` and no `blocks`.
struct BlockRoot {
  Matrix global;
  Matrix local;
  std::vector<int> blocks;  // From 0, or -1 for none.

  double get_covariance(int i, int j) const;
  double get_variance(int j) const { return get_covariance(j, j); }
  Vector multiply_covariance(const Vector& x) const;
  Matrix form_covariance() const;

  void scale_rows(const Vector& factors);

  // Half that of the covariance, which must have full rank. Only for a root from
  // invert_by_blocks().
  double compute_log_determinant() const;

  // Moves the local part into `global`.
  void make_dense();
};

// The columns of a root of a generalised inverse of a dense symmetric matrix, and of its null
// space.
struct Subspaces {
  std::vector<Vector> range_space;
  std::vector<Vector> null_space;
};

// Divides one block, or the Schur complement. extend(v) gives the vector over all indices whose
// quadratic form is that of v.
using SplitBlock = std::function<Subspaces(const Matrix& block,
                                           const std::function<Vector(const Vector&)>& extend)>;

struct BlockInverse {
  BlockRoot root;
  std::vector<Vector> null_space;
};

// Eliminates the blocks of `a` plus `shift` times the identity, and then the globals.
BlockInverse invert_by_blocks(const SymmetricMatrix& a, const SplitBlock& split, double shift = 0);

// The Schur complement that is left of the globals.
Matrix eliminate_blocks(const SymmetricMatrix& a, const SplitBlock& split);

// The columns of U^-1, where U'U is `a`. None unless each pivot is at least `min_pivot`.
std::vector<Vector> invert_cholesky_factor(Matrix a, double min_pivot);

}  // namespace thetahat

#endif  // THETAHAT_LINALG_BLOCK_ROOT_H_
