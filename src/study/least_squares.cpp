#include "study/least_squares.h"

#include <algorithm>
#include <cmath>

#include "base/dense.h"
#include "errors/linear_errors.h"
#include "search/curve_errors.h"

namespace thetahat {
namespace {

// kFitted unless something is unusual about the errors.
Outcome judge_errors(const ErrorModel& model, const ErrorFit& fit) {
  if (!fit.is_finite) return Outcome::kNotFinite;
  if (!fit.converged || (fit.robust && !fit.robust->converged)) return Outcome::kNotConverged;
  return is_unit_correlation(model, fit) ? Outcome::kOnBound : Outcome::kFitted;
}

class LinearEstimator : public Estimator {
 public:
  LinearEstimator(const LinearProblem& problem, const std::optional<SampleErrors>& errors,
                  ThreadPool& thread_pool)
      : problem_(problem), errors_(errors), thread_pool_(thread_pool) {}

  void fit(const Sample& sample, Estimate& out) override {
    const PartSample& part = sample.parts.front();
    out.observations = static_cast<double>(part.view.size);
    out.outcome = part.view.size == 0 ? Outcome::kTooFewRows : Outcome::kNotFinite;
    if (part.view.size == 0) return;
    if (part.response != nullptr) problem_.response = {part.response, nullptr};
    LinearFit fit = fit_linear(problem_, part.view, thread_pool_);
    Outcome of_errors = Outcome::kFitted;
    if (RowView view = part.view; errors_ && fit.sums.finite()) {
      if (!errors_->prepare(view, fit.solution.rank)) return;
      const ErrorModel& model = errors_->model();
      of_errors = judge_errors(
          model, fit_linear_errors(fit, problem_, view, model, workspace_, thread_pool_));
    }
    if (!fit.sums.finite() || of_errors == Outcome::kNotFinite) return;

    const LinearSolution& solution = fit.solution;
    out.theta = solution.coefficients;
    out.covariance = product(solution.root, transposed(solution.root));
    out.inflation = 0;
    for (int j = 0; j < count_of(out.theta); ++j) {
      const double* column = solution.factor.column(j);
      out.inflation += out.covariance(j, j) * dot(column, column, j + 1);
      if (std::isnan(out.theta[j])) out.drop_error(j);
    }
    out.deviance = solution.residual_sum_of_squares;
    out.observations = fit.sums.observations;
    out.rank = solution.rank;
    out.outcome = solution.rank < count_of(out.theta) ? Outcome::kUndetermined : Outcome::kFitted;
    out.outcome = std::max(out.outcome, of_errors);
  }

 private:
  LinearProblem problem_;
  std::optional<SampleErrors> errors_;
  LinearWorkspace workspace_;
  ThreadPool& thread_pool_;
};

class CurveEstimator : public Estimator {
 public:
  CurveEstimator(const CurvePlan& plan, const Vector& start, Searching searching,
                 const std::optional<SampleErrors>& errors, const double* sort_keys,
                 ThreadPool& thread_pool)
      : plan_(plan), start_(start), searching_(searching), errors_(errors), rows_(plan.rows()) {
    if (errors) {
      error_fitter_.emplace(plan, sort_keys, thread_pool);
    } else {
      fitter_.emplace(plan, thread_pool);
    }
    for (int j = 0; j < plan.model.dimension; ++j) free_ += plan.full.space.is_fixed(j) ? 0 : 1;
  }

  void fit(const Sample& sample, Estimate& out) override {
    out.observations = point_at(sample, plan_.model, rows_);
    out.outcome = Outcome::kTooFewRows;
    if (out.observations < std::max(free_, 1)) return;
    if (errors_ && !errors_->prepare(rows_[0].view, free_)) return;
    const CurveErrorFit fit = errors_
                                  ? error_fitter_->fit(rows_, errors_->model(), start_, searching_)
                                  : CurveErrorFit{fitter_->fit(rows_, start_, searching_), {}, {}};
    out.outcome = fit.optima.empty() ? Outcome::kNotFinite : Outcome::kConstraintUnmet;
    if (fit.optima.empty() || !fit.optima.front().allowed) return;

    const Optimum& best = fit.optima.front();
    out.theta = best.theta;
    out.covariance = fit.identification.root.form_covariance();
    out.deviance = best.sum();
    out.rank = fit.identification.rank;
    out.outcome = best.descent.converged() ? Outcome::kFitted : Outcome::kNotConverged;
    if (errors_) out.outcome = std::max(out.outcome, judge_errors(errors_->model(), fit.errors));
    for (int j = 0; j < count_of(out.theta); ++j) {
      const ParameterState state = fit.identification.states[j];
      if (state != ParameterState::kEstimated) out.drop_error(j);
      if (state == ParameterState::kAtJump) ++out.rank;
      if (state == ParameterState::kOnBound) out.outcome = std::max(out.outcome, Outcome::kOnBound);
      if (state == ParameterState::kUndetermined) {
        out.outcome = std::max(out.outcome, Outcome::kUndetermined);
      }
    }
  }

 private:
  const CurvePlan& plan_;
  const Vector& start_;
  Searching searching_;
  std::optional<SampleErrors> errors_;
  std::optional<CurveFitter> fitter_;
  std::optional<CurveErrorFitter> error_fitter_;
  std::vector<Rows> rows_;
  int free_ = 0;
};

}  // namespace

std::unique_ptr<Estimator> linear_estimator(const LinearProblem& problem,
                                            const std::optional<SampleErrors>& errors,
                                            ThreadPool& thread_pool) {
  return std::make_unique<LinearEstimator>(problem, errors, thread_pool);
}

std::unique_ptr<Estimator> curve_estimator(const CurvePlan& plan, const Vector& start,
                                           Searching searching,
                                           const std::optional<SampleErrors>& errors,
                                           const double* sort_keys, ThreadPool& thread_pool) {
  return std::make_unique<CurveEstimator>(plan, start, searching, errors, sort_keys, thread_pool);
}

}  // namespace thetahat
