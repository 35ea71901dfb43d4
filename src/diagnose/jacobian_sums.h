// Products of a Jacobian J. Each array has a value for each of its rows; weights may be null.
#ifndef THETAHAT_DIAGNOSE_JACOBIAN_SUMS_H_
#define THETAHAT_DIAGNOSE_JACOBIAN_SUMS_H_

#include <vector>

#include "diagnose/jacobian.h"

namespace thetahat {

using Columns = std::vector<const double*>;

// out[i] = j_i' a j_i.
void row_forms(const JacobianRows& jacobian, const Matrix& a, double* out, ThreadPool& thread_pool);

// The same times the weights, with those that are 1 but for rounding made so. `Inverse` is a Matrix
// or a BlockRoot.
template <typename Inverse>
void leverages(const JacobianRows& jacobian, const Inverse& inverse, const double* weights,
               double* out, ThreadPool& thread_pool);

// out = diag(factors) J a, by column.
void row_products(const JacobianRows& jacobian, const Matrix& a, const double* factors, double* out,
                  ThreadPool& thread_pool);

// [J extra]' diag(weights) [J extra].
Matrix gram(const JacobianRows& jacobian, const double* weights, const Columns& extra,
            ThreadPool& thread_pool);

// A regression of the last of `extra` on J and the others, for the tests that need one.
struct Regression {
  Vector squares;  // Explained by each column after those before it. The last is what is left.
  Vector pivots;   // Each column's own sum of squares after those before it; 0 if it has none.
};

// With the `layout` of J'J, the local columns come first in the result, and have no `squares`.
Regression regress(const JacobianRows& jacobian, const double* weights, const Columns& extra,
                   ThreadPool& thread_pool, const SharedLayout& layout = nullptr);

// Subtracts from `values` their weighted fit by J, and returns the rank of J.
int subtract_fit(const JacobianRows& jacobian, const double* weights, const SharedLayout& layout,
                 double* values, ThreadPool& thread_pool);

// The sum of squared leave-one-out errors of the fits on J's first 1, 2, ... columns, which must be
// orthonormal under weights * counts. `effects` are the coefficients, and `residuals` those of the
// fit on all columns.
Vector nested_press(const JacobianRows& jacobian, const Vector& effects, const double* residuals,
                    const double* weights, const double* counts, ThreadPool& thread_pool);

// A root of the inverse of `gram`. A column that follows from earlier ones, or has a zero on the
// diagonal, gives it a row of zeros and no column.
Matrix inverse_root(Matrix gram, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_JACOBIAN_SUMS_H_
