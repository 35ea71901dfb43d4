#include "errors/within_errors.h"

#include <utility>

namespace thetahat {
namespace {

class WeightedWithin : public WeightedProblem {
 public:
  WeightedWithin(const Design& design, const Observations& observations, const double* offset,
                 FactorSystem& system, ThreadPool& thread_pool)
      : design_(design),
        observations_(observations),
        system_(system),
        thread_pool_(thread_pool),
        fitted_(observations.response.size()),
        residuals_(observations.response),
        change_(fitted_.size()) {
    if (offset != nullptr) move_by(offset);
  }

  const Observations& observations() const override { return observations_; }
  const Vector& fitted() const override { return fitted_; }
  const Vector& residuals() const override { return residuals_; }
  JacobianPointer compute_jacobian() const override { return nullptr; }
  int rank() const override { return rank_; }
  bool is_linear() const override { return true; }

  // Regresses the residuals, so that the error of an iterative solver shrinks with each step.
  bool solve(const Vector& factors, const Whitener* /*whitener*/) override {
    Vector weights = factors;
    for (const Vector* known : {&observations_.weights, &observations_.counts}) {
      for (int i = 0; i < count_of(*known); ++i) weights[i] *= (*known)[i];
    }
    system_.set_weights(weights.data());
    const RowView& rows = observations_.views[0];
    const WithinFit step =
        fit_within(design_, rows, residuals_.data(), weights.data(), system_, thread_pool_);
    if (!step.is_finite) return false;
    rank_ = system_.rank();
    for (int j = 0; j < design_.width(); ++j) rank_ += step.aliased[j] ? 0 : 1;
    predict_within(design_, rows, system_.factors(), step.coefficients, step.effects,
                   change_.data(), thread_pool_);
    move_by(change_.data());
    return true;
  }

 private:
  void move_by(const double* change) {
    for (int i = 0; i < count_of(fitted_); ++i) {
      fitted_[i] += change[i];
      residuals_[i] -= change[i];
    }
  }

  const Design& design_;
  const Observations& observations_;
  FactorSystem& system_;
  ThreadPool& thread_pool_;
  Vector fitted_;
  Vector residuals_;
  Vector change_;
  int rank_ = 0;
};

}  // namespace

ErrorFit fit_within_errors(const Design& design, const Observations& observations,
                           const double* offset, FactorSystem& system, const ErrorModel& model,
                           ThreadPool& thread_pool) {
  WeightedWithin problem(design, observations, offset, system, thread_pool);
  ErrorFit start = start_errors(model, observations);
  start.is_finite = problem.solve(start.factors, nullptr);
  return start.is_finite ? fit_errors(model, problem, std::move(start), thread_pool) : start;
}

}  // namespace thetahat
