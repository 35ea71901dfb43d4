// Under a known correlation matrix, a row's innovation depends on all rows before it, which no
// row-wise expression can say. So it enters a likelihood as an external.
#ifndef THETAHAT_ERRORS_WHITENED_VALUES_H_
#define THETAHAT_ERRORS_WHITENED_VALUES_H_

#include <vector>

#include "base/thread_pool.h"
#include "objective/row_function.h"

namespace thetahat {

// The values of a model's expression "error" times the inverse transpose of `factor`, and their
// derivatives. It keeps those of the last point, so it serves one thread.
class WhitenedValues {
 public:
  WhitenedValues(const Model& model, Matrix factor);

  // The derivative in none, one or two of the parameters, by position in the model's view.
  const double* at(const double* theta, const std::vector<int>& parameters);

 private:
  void whiten(Matrix& columns) const;
  Matrix values_at(const double* theta);
  Matrix jacobian_at(const double* theta);
  Matrix curvatures_in(int parameter);

  RowTerm term_;
  Matrix factor_;
  bool is_affine_;
  ThreadPool thread_pool_;
  Vector theta_, origin_;
  Matrix values_, jacobian_, values_at_origin_;
  std::vector<Matrix> curvatures_;
};

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_WHITENED_VALUES_H_
