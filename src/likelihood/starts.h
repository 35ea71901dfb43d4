// Starting values for a likelihood on some rows: see likelihood/start_plan.h.
#ifndef THETAHAT_LIKELIHOOD_STARTS_H_
#define THETAHAT_LIKELIHOOD_STARTS_H_

#include <optional>
#include <vector>

#include "likelihood/plan.h"
#include "search/curve_fitter.h"
#include "search/start_generator.h"

namespace thetahat {

// One for each thread. The plan and the thread pool must outlive it. All parameters are the plan's
// own.
class Starts {
 public:
  Starts(const LikelihoodPlan& plan, ThreadPool& thread_pool)
      : plan_(plan), own_(*plan.starts), thread_pool_(thread_pool) {}

  // `ranges` are where the parameters may lie, and `spreads` are from SupportConstraints::find().
  void prepare(const std::vector<Rows>& rows, const Ranges& ranges, const Vector& spreads);

  // `start` with the regression's parameters filled in, for each of its best few minima.
  std::vector<Vector> regressions(const Vector& start);

  // `start` with its NaNs filled in. Number 0 is the likeliest, and each number always gives the
  // same.
  Vector candidate(int number, const Vector& start);

 private:
  void restore_level(const Slot& run, const Vector& start, const Vector& level, Vector& theta);
  void place_inside_edges(RandomStream* random, Vector& theta) const;
  void fill_open(int number, RandomStream& random, Vector& theta);
  void aim_component(const StartPlan::Guessed& guessed, int number, const Vector& given,
                     Vector& theta);
  void shift_component(const StartPlan::Guessed& guessed, const Vector& given, Vector& theta);
  void solve(const StartPlan::Aim& aim, const Rows& rows, const Vector& given, Vector& theta);
  Vector slice_for(const StartPlan::Guessed& guessed, int number, Vector sorted) const;
  double plain_value(int j, double preferred) const;

  const LikelihoodPlan& plan_;
  const StartPlan& own_;
  ThreadPool& thread_pool_;
  const std::vector<Rows>* rows_ = nullptr;
  Ranges ranges_;
  std::vector<Rows> samples_;  // These and the next three are of the pooled model.
  Ranges pooled_ranges_;
  Ranges search_ranges_;
  Vector spreads_;
  std::vector<std::vector<int>> sample_index_;
  std::optional<StartGenerator> candidates_;
  bool candidates_have_rows_ = false;
  std::optional<CurveFitter> regression_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_STARTS_H_
