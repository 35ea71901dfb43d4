// A curve under an ErrorModel, from any start or none.
#ifndef THETAHAT_SEARCH_CURVE_ERRORS_H_
#define THETAHAT_SEARCH_CURVE_ERRORS_H_

#include <vector>

#include "errors/error_model.h"
#include "search/curve_fitter.h"

namespace thetahat {

// Gives each part a "factor" column, whose square multiplies its weights, and a "response" column
// of its own. Call it before the plan is made.
void add_error_columns(Model& model);

struct CurveErrorFit : CurveFit {
  ErrorFit errors;
  Vector pseudo_observations;  // Of a robust fit, to which the CurveFit then refers.
};

// One for each thread. The plan and the thread pool must outlive it.
class CurveErrorFitter : private WeightedProblem {
 public:
  // `sort_keys` is null, or orders the data's rows along the predictors, so that a robust fit can
  // search without the rows that stand out from their neighbours.
  CurveErrorFitter(const CurvePlan& plan, const double* sort_keys, ThreadPool& thread_pool)
      : plan_(plan), sort_keys_(sort_keys), thread_pool_(thread_pool), fitter_(plan, thread_pool) {}

  // As CurveFitter::fit().
  CurveErrorFit fit(const std::vector<Rows>& rows, const ErrorModel& model, Vector start,
                    Searching searching);

 private:
  const Observations& observations() const override { return observations_; }
  const Vector& fitted() const override { return fitted_; }
  const Vector& residuals() const override { return residuals_; }
  bool solve(const Vector& factors, const Whitener* whitener) override;
  JacobianPointer compute_jacobian() const override;
  int rank() const override;
  bool is_linear() const override { return false; }

  void set_rows(const std::vector<Rows>& rows);
  void set_factors(const Vector& factors);
  bool move_to(const Vector& theta);
  std::vector<Vector> find_starts(const ErrorModel& model, const Vector& start,
                                  Searching searching);
  void drop_isolated_rows(const RowView& view, const double* response, double* factors) const;
  bool choose_start(const ErrorModel& model, const std::vector<Vector>& starts, ErrorFit& errors);
  void finish(const ErrorModel& model, CurveErrorFit& result);

  const CurvePlan& plan_;
  const double* sort_keys_;
  ThreadPool& thread_pool_;
  CurveFitter fitter_;
  std::vector<Rows> rows_;
  std::vector<RowPass> means_;
  std::vector<Vector> factor_columns_;
  std::vector<Vector> response_columns_;
  Observations observations_;
  Vector fitted_;
  Vector residuals_;
  Optimum optimum_;
  Searching next_search_ = Searching::kNever;  // For the next solve().
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_CURVE_ERRORS_H_
