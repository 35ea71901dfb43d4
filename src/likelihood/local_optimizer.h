// Maximises the log likelihood from one start, and classifies the result as interior, on a bound,
// at the end of a parameter's range, at infinity or unbounded. A zero gradient does not suffice.
#ifndef THETAHAT_LIKELIHOOD_LOCAL_OPTIMIZER_H_
#define THETAHAT_LIKELIHOOD_LOCAL_OPTIMIZER_H_

#include <memory>
#include <optional>
#include <vector>

#include "base/flags.h"
#include "likelihood/plan.h"
#include "objective/row_sum.h"

namespace thetahat {

// Keep in step with `likelihood_statuses` in R.
enum class LikelihoodStatus { kConverged, kIterations, kStalled, kUnbounded, kNotFinite };

// Keep in step with `estimate_states` in R.
enum class EstimateState {
  kEstimated,
  kFixed,
  kOnBound,       // One of the user's.
  kAtEdge,        // Of the support.
  kAtLimit,       // An end of its own range, which may be infinite.
  kInfinite,      // The likelihood rises for ever along a direction that moves it.
  kUndetermined,  // The likelihood does not change along a direction that moves it.
  kAliased,       // Its column of a design follows from earlier ones, and it is held at 0.
  kAtJump         // It places a jump, so the likelihood has no slope in it.
};

// In the plan's own parameters.
struct LocalOptimum {
  LikelihoodStatus status = LikelihoodStatus::kNotFinite;
  Vector theta;  // Finite: one that tends to a limit is where the likelihood has stopped changing.
  double value = -kInfinity;
  int iterations = 0;
  bool is_allowed = true;  // By the plan's condition.
  std::vector<EstimateState> states;
  Vector recession_direction;  // Towards a limit or infinity, or empty.
  std::vector<AscentPoint> trace;

  // Minus the Hessian in the coordinates of the `free` parameters, the slope of each parameter in
  // its coordinate and, if some are infinite, the curvature in each parameter's before they left.
  std::vector<int> free;
  SymmetricMatrix information;
  Vector slopes;
  Vector first_curvatures;

  bool converged() const { return status == LikelihoodStatus::kConverged; }

  // Whether nothing is unusual about it, apart from the user's bounds and edges.
  bool is_regular() const { return converged() && recession_direction.empty(); }
};

// One for each thread. The plan and the thread pool must outlive it.
class LocalOptimizer {
 public:
  LocalOptimizer(const LikelihoodPlan& plan, ThreadPool& thread_pool)
      : plan_(plan), thread_pool_(thread_pool) {}

  // `bounds` join the user's, the edges and, as points, the `aliased` parameters.
  void prepare(const std::vector<Rows>& rows, const Ranges& bounds, const Flags& aliased,
               const LinearEqualityConstraints& ties);

  // Maximises `likelihood` in place of that of the rows. The plan must have no penalty or
  // softening.
  void optimize_from_other_starts(Density& likelihood) { elsewhere_ = &likelihood; }

  // The parameters flagged in `later`, if any, wait until the others have found their best.
  LocalOptimum optimize_from(const Vector& start, const AscentOptions& options,
                             const Flags& later = {});

  // What is maximised, with any penalty; and the log likelihood alone.
  double value(const double* theta);
  RowSum& likelihood() { return plan_.is_smoothed() ? *exact_ : *sum_; }

  // Whether rounding error swamps the value, as it does in lgamma(a) - lgamma(a + 1) for huge a.
  bool is_noise(const Vector& theta);

  const Range& bound(int j) const { return bounds_[j]; }
  const std::vector<Rows>& rows() const { return rows_; }
  const LinearEqualityConstraints& ties() const { return ties_; }
  ThreadPool& thread_pool() const { return thread_pool_; }

 private:
  // An ascent in the coordinates of the parameters that `maps` leaves free.
  struct SubproblemResult {
    SolverSummary ascent;
    Vector theta;
    Ranges maps;
    std::vector<int> free;
  };

  Density& objective() {
    if (tied_) return *tied_;
    if (elsewhere_ != nullptr) return *elsewhere_;
    return penalized_ ? *penalized_ : *sum_;
  }
  SubproblemResult ascend(const Vector& theta, const Ranges& maps, AscentOptions options);
  SubproblemResult ascend_softened(Vector theta, Ranges maps, const AscentOptions& options);
  SubproblemResult ascend_and_record(const Vector& theta, const Ranges& maps,
                                     const AscentOptions& options, LocalOptimum& optimum);
  SubproblemResult follow_kinks(SubproblemResult subproblem, const Ranges& maps,
                                LocalOptimum& optimum);
  bool is_unbounded(const SubproblemResult& subproblem, const Vector& start, LocalOptimum& optimum);
  bool has_sharpened(const SubproblemResult& subproblem, const Vector& start);
  bool hold_limits(const SubproblemResult& subproblem, const Vector& start, Ranges& maps,
                   LocalOptimum& optimum);
  void find_recession(const SubproblemResult& subproblem, LocalOptimum& optimum);
  void describe(SubproblemResult subproblem, LocalOptimum& optimum);
  bool allows(Vector theta) const;
  bool binds(const SubproblemResult& subproblem);

  const LikelihoodPlan& plan_;
  ThreadPool& thread_pool_;
  std::vector<Rows> rows_;
  Ranges bounds_;
  Flags aliased_;
  std::optional<RowSum> sum_;
  std::optional<RowSum> exact_;
  std::unique_ptr<Density> penalized_;
  Density* elsewhere_ = nullptr;
  LinearEqualityConstraints ties_;
  std::unique_ptr<Density> tied_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_LOCAL_OPTIMIZER_H_
