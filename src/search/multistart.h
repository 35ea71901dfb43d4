// The search for the minima of a pooled curve. It is deterministic.
//
// Each round draws candidates, solves each for its linear parameters, and descends from the most
// promising. Later rounds also keep the best fit and redraw one part of it, which is how a sum of
// many peaks is found one peak at a time. The search ends when rounds stop paying: soon if the
// residuals look like noise, and only after many rounds if they do not.
#ifndef THETAHAT_SEARCH_MULTISTART_H_
#define THETAHAT_SEARCH_MULTISTART_H_

#include <array>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/thread_pool.h"
#include "search/curve_plan.h"
#include "search/curve_solver.h"
#include "search/start_generator.h"

namespace thetahat {

// One for each thread. The plan and the thread pool must outlive it.
class Multistart {
 public:
  Multistart(const CurvePlan& plan, ThreadPool& thread_pool);

  // `rows` are those of the full model, of which at most `most` a part are used. `start` has NaN
  // where it says nothing.
  void prepare(const std::vector<Rows>& rows, Index most, const ParameterSpace& space,
               const Vector& start);

  // The distinct minima, best first, each in its conventional form. They are only roughly located.
  std::vector<Optimum> run();

  // Moves to the conventional one of the points that differ in signs, labels or whole turns of a
  // phase and give the same curve. That is the one that meets the constraint; then the one nearest
  // the start; then the one with the slowest waves, the fewest negative values, and like terms in
  // rising order. Returns whether it moved.
  bool make_conventional(Vector& theta);

  // After run(): how far a rough parameter might usefully move, and 0 for the others.
  Vector rough_reach();

 private:
  using Preference = std::array<double, 6>;
  using Scored = std::pair<double, Vector>;

  void draw_fresh(int count);
  void draw_near_best(int count);
  void build_up(int count, bool shuffled);
  void point_to_residuals(const Vector& theta);
  void consider(Vector theta, const ParameterSpace& space);
  void descend_from_promising(int count);
  void descend_from(const Vector& theta);
  void run_pattern_search_from_best();
  void record(Optimum found);
  void try_exchanges();

  std::vector<Vector> mirror_images(const Vector& theta, const std::vector<Phase>& phases) const;
  void wrap_phases(Vector& theta);
  Preference preference(const Vector& theta, const std::vector<Phase>& phases);
  bool is_preferred(const Vector& a, const Vector& b);
  bool is_same_minimum(const Optimum& a, const Optimum& b);

  const CurvePlan& plan_;
  ThreadPool& thread_pool_;
  CurveSolver curve_;
  StartGenerator candidates_;
  DescentOptions options_;
  ParameterSpace space_;
  Vector start_;
  std::vector<int> searched_;
  std::vector<Scored> scored_;
  std::vector<Vector> drawn_;  // The first round's values of each parameter.
  std::vector<Optimum> optima_;
  RandomStream random_{0, 0};
  Index draws_ = 0;
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_MULTISTART_H_
