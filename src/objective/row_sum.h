#ifndef THETAHAT_OBJECTIVE_ROW_SUM_H_
#define THETAHAT_OBJECTIVE_ROW_SUM_H_

#include <memory>
#include <utility>
#include <vector>

#include "objective/objective.h"
#include "objective/row_pass.h"

namespace thetahat {

// The sum of some terms over their rows: a log likelihood, a log prior or both. Weights belong in
// the expression, as times(weight, log_density). hessian() needs terms compiled to order 2.
class RowSum : public Density {
 public:
  RowSum(const std::vector<RowTerm>& terms, int dimension, ThreadPool& thread_pool,
         SharedLayout layout = nullptr)
      : pass_(terms, thread_pool), dimension_(dimension), layout_(std::move(layout)) {}

  std::unique_ptr<Density> clone() const override { return std::make_unique<RowSum>(*this); }
  int dimension() const override { return dimension_; }
  double value(const double* theta) override;
  double gradient(const double* theta, double* gradient) override;
  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override;

  RowPass& pass() { return pass_; }

 private:
  struct Sums {
    double value = 0;
    Vector gradient;
    SymmetricMatrix hessian;
  };

  // Leaves the totals in sums_[0], and returns their value.
  double accumulate(const double* theta, int order);

  RowPass pass_;
  int dimension_;
  SharedLayout layout_;  // Of the Hessian.
  std::vector<Sums> sums_;
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_ROW_SUM_H_
