// Results with a value for each row, on which predictions and diagnostics are built.
#ifndef THETAHAT_OBJECTIVE_ROW_VALUES_H_
#define THETAHAT_OBJECTIVE_ROW_VALUES_H_

#include "base/thread_pool.h"
#include "linalg/block_root.h"
#include "objective/row_function.h"

namespace thetahat {

// Where to put them, by position in the view. Any may be null. With g the gradient of a row's value
// in the parameters, all but `values` need a term of order 1.
struct RowOutputs {
  double* values = nullptr;
  double* gradients = nullptr;  // g, as a zeroed column-major matrix with a row for each row.
  double* variances = nullptr;  // g' covariance g
  const Matrix* covariance = nullptr;
  const BlockRoot* root = nullptr;  // In place of `covariance`.
};

void evaluate_rows(const RowTerm& term, const double* theta, const RowOutputs& out,
                   ThreadPool& thread_pool);

// Adds g g' for each row to the upper triangle of `sums`.
void add_gradient_products(const RowTerm& term, const double* theta, SymmetricMatrix& sums,
                           ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_ROW_VALUES_H_
