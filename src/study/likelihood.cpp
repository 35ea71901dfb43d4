#include "study/likelihood.h"

#include <algorithm>
#include <cmath>

#include "base/dense.h"

namespace thetahat {
namespace {

Outcome outcome_of(EstimateState state) {
  switch (state) {
    case EstimateState::kEstimated:
    case EstimateState::kFixed:
      return Outcome::kFitted;
    case EstimateState::kInfinite:
      return Outcome::kNoMaximum;
    case EstimateState::kUndetermined:
    case EstimateState::kAliased:
      return Outcome::kUndetermined;
    default:
      return Outcome::kOnBound;
  }
}

class LikelihoodEstimator : public Estimator {
 public:
  LikelihoodEstimator(const Model& model, const LikelihoodPlan& plan, const Vector& start,
                      Searching searching, ThreadPool& thread_pool)
      : model_(model),
        start_(start),
        searching_(searching),
        fitter_(plan, thread_pool),
        rows_(plan.rows()) {}

  void fit(const Sample& sample, Estimate& out) override {
    out.observations = point_at(sample, model_, rows_);
    out.outcome = Outcome::kTooFewRows;
    if (out.observations == 0) return;
    const bool trusts_start = searching_ == Searching::kIfFailed;
    LikelihoodFit fit = fitter_.fit(rows_, start_, trusts_start ? Searching::kNever : searching_);
    if (trusts_start && !(fit.converged() && fit.is_allowed))
      fit = fitter_.fit(rows_, start_, Searching::kIfNeeded);
    out.outcome =
        fit.status == LikelihoodStatus::kUnbounded ? Outcome::kUnbounded : Outcome::kNotFinite;
    if (fit.status >= LikelihoodStatus::kUnbounded) return;
    out.outcome = Outcome::kConstraintUnmet;
    if (!fit.is_allowed) return;

    out.theta = std::move(fit.values);
    out.covariance = fit.root.form_covariance();
    out.deviance = -2 * fit.log_likelihood;
    out.rank = fit.rank;
    out.outcome = fit.converged() ? Outcome::kFitted : Outcome::kNotConverged;
    for (int j = 0; j < count_of(out.theta); ++j) {
      if (fit.states[j] != EstimateState::kEstimated) out.drop_error(j);
      // The units are so extreme that doubles cannot hold the variance.
      if (fit.states[j] == EstimateState::kEstimated && !std::isnormal(out.covariance(j, j)))
        out.outcome = Outcome::kNotFinite;
      out.outcome = std::max(out.outcome, outcome_of(fit.states[j]));
    }
  }

 private:
  const Model& model_;
  const Vector& start_;
  Searching searching_;
  LikelihoodFitter fitter_;
  std::vector<Rows> rows_;
};

}  // namespace

std::unique_ptr<Estimator> likelihood_estimator(const Model& model, const LikelihoodPlan& plan,
                                                const Vector& start, Searching searching,
                                                ThreadPool& thread_pool) {
  return std::make_unique<LikelihoodEstimator>(model, plan, start, searching, thread_pool);
}

}  // namespace thetahat
