// The whole least-squares fit of a curve, from any start or none, on any view of the rows.
#ifndef THETAHAT_SEARCH_CURVE_FITTER_H_
#define THETAHAT_SEARCH_CURVE_FITTER_H_

#include <optional>
#include <vector>

#include "base/thread_pool.h"
#include "optimize/identify.h"
#include "search/curve_plan.h"
#include "search/curve_solver.h"
#include "search/multistart.h"

namespace thetahat {

enum class Searching {
  kNever,
  kIfFailed,  // If the start is partial, or fails.
  kIfNeeded,  // Or if it leaves more than noise.
  kAlways,
};

struct CurveFit {
  std::vector<Optimum> optima;  // The one chosen comes first. Empty if the model is nowhere finite.
  Identification identification;
  bool searched = false;
  bool left_start = false;  // A whole start was given, and the search did better.
};

// One for each thread. The plan and the thread pool must outlive it.
class CurveFitter {
 public:
  CurveFitter(const CurvePlan& plan, ThreadPool& thread_pool);

  // `rows` has an element for each part. `start` has NaN where it says nothing. `is_bare` acts as
  // that of the request.
  CurveFit fit(const std::vector<Rows>& rows, const Vector& start,
               Searching searching = Searching::kIfNeeded, bool is_bare = false);

  // On the rows of the last fit.
  CurveSolver& solver() { return full_; }

 private:
  // Indexed parameters that go by one factor, and each part's codes for it.
  struct Factor {
    std::vector<int> runs;
    std::vector<const int*> codes;
    int levels = 0;
  };

  Identification examine(const Optimum& best, bool wandered);
  bool is_idle(const Vector& theta, int j, double unscaled_variance);
  Optimum from_start(const Vector& start, Searching searching);
  bool keeps_pattern(const Vector& theta, const Vector& start) const;
  void search(const Vector& start, Index sample_size, std::vector<Optimum>& optima);
  Optimum refine(Vector theta, bool is_best);
  void add(Optimum found, std::vector<Optimum>& optima);
  Multistart& multistart();

  std::vector<Factor> factors() const;
  void search_levels(const Factor& factor, const Vector& start, std::vector<Optimum>& optima);
  Vector search_level(const Factor& factor, int level, const std::vector<std::vector<int>>& index,
                      const Vector& theta, bool hold_shared);

  const CurvePlan& plan_;
  ThreadPool& thread_pool_;
  CurveSolver full_;
  std::optional<CurveSolver> sample_;
  std::optional<Multistart> multistart_;
  const std::vector<Rows>* rows_ = nullptr;
  Linearization local_;
  Index longest_ = 0;  // The most rows of any part.
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_CURVE_FITTER_H_
