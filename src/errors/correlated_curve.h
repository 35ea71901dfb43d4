// Generalised least squares for a curve.
#ifndef THETAHAT_ERRORS_CORRELATED_CURVE_H_
#define THETAHAT_ERRORS_CORRELATED_CURVE_H_

#include <memory>

#include "diagnose/jacobian.h"
#include "objective/objective.h"
#include "objective/residuals.h"

namespace thetahat {

// What makes errors independent: where `factor` is null, the filter; else the inverse of its
// transpose, for an upper triangular factor of their correlation matrix. Both are borrowed.
struct Whitener {
  Filter filter{};
  const Matrix* factor = nullptr;

  void apply(double* values, Index rows) const;
};

// The term's rows are in the whitener's order.
class CorrelatedCurve : public LeastSquares {
 public:
  CorrelatedCurve(const ResidualTerm& term, int dimension, const Whitener& whitener,
                  ThreadPool& thread_pool);

  std::unique_ptr<LeastSquares> clone() const override {
    return std::make_unique<CorrelatedCurve>(*this);
  }
  int dimension() const override { return dimension_; }
  Index observations() const override { return term_.rows.view.size; }
  double response_sum_of_squares() override;
  double sum_of_squares(const double* theta) override;
  bool linearize(const double* theta, Linearization& out) override;

 private:
  ResidualTerm term_;
  int dimension_;
  Whitener whitener_;
  ThreadPool& thread_pool_;
  Vector misfits_;
};

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_CORRELATED_CURVE_H_
