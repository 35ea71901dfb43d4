// One block of rows of a design matrix, and its products. This is all that the objectives need of
// a design, so no n-by-p matrix is ever stored.
#ifndef THETAHAT_LINEAR_DESIGN_BLOCK_H_
#define THETAHAT_LINEAR_DESIGN_BLOCK_H_

#include <vector>

#include "base/types.h"
#include "linalg/block_root.h"

namespace thetahat {

// Column `position` of the design.
struct DenseColumn {
  const double* values;
  int position;
};

// A run of columns with at most one entry a row, as a factor makes: row i holds values[i] (1 where
// `values` is null) in column position + codes[i], and nothing where codes[i] is negative.
struct CodedColumns {
  const int* codes;
  const double* values;
  int position;
};

// The pointers are borrowed, and exactly `rows` <= kBlockRows values can be read through each.
struct DesignBlock {
  int rows = 0;
  std::vector<DenseColumn> dense;
  std::vector<CodedColumns> coded;
};

// out = X coefficients.
void multiply(const DesignBlock& x, const double* coefficients, double* out);

// out += X' v.
void add_transposed_product(const DesignBlock& x, const double* v, double* out);

// out += X' diag(weights) Z. Weights may be negative, or null for ones.
void add_cross_product(const DesignBlock& x, const double* weights, const DesignBlock& z,
                       MatrixRef out);

// The upper triangle of out += X' diag(weights) X. The lower triangle is left unspecified.
void add_gram(const DesignBlock& x, const double* weights, MatrixRef out);

// The same two into the part of `out` that starts at `row` and `column`. Where `out` has a layout,
// dense columns must be global, the local columns of one row must be in one block, and only the
// upper triangle is written.
void add_cross_product(const DesignBlock& x, const double* weights, const DesignBlock& z, int row,
                       int column, SymmetricMatrix& out);
void add_gram(const DesignBlock& x, const double* weights, int offset, SymmetricMatrix& out);

// out[i] = x_i' a x_i for each row x_i and symmetric `a`.
void quadratic_forms(const DesignBlock& x, const Matrix& a, double* out);

// The same for the covariance that has this root.
void quadratic_forms(const DesignBlock& x, const BlockRoot& root, double* out);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_DESIGN_BLOCK_H_
