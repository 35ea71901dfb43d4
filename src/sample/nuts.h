// The No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial choice along the trajectory
// (Betancourt 2017, arXiv:1701.02434).
#ifndef THETAHAT_SAMPLE_NUTS_H_
#define THETAHAT_SAMPLE_NUTS_H_

#include <vector>

#include "base/random.h"
#include "base/thread_pool.h"
#include "objective/objective.h"
#include "sample/metric.h"

namespace thetahat {

inline constexpr int kMaxTreeDepth = 10;

struct Transition {
  double acceptance = 0;  // The mean Metropolis probability along the trajectory.
  double energy = 0;
  int depth = 0;
  int steps = 0;
  bool divergent = false;  // Leaving the support ends a trajectory too, but is not a divergence.
};

// One chain's state, in the coordinates of a frame. Transitions allocate nothing.
class Nuts {
 public:
  struct Position {
    Vector x;
    Vector gradient;
    double log_density = 0;
  };

  // All four are borrowed. After a change to the frame, call move_to().
  Nuts(Density& density, const Metric& metric, RandomStream& random, ThreadPool& thread_pool);

  // False where the density is zero.
  bool move_to(const Vector& x);

  Transition advance(double step, int max_depth = kMaxTreeDepth);
  const Position& position() const { return current_; }

 private:
  struct End {
    Position position;
    Vector momentum;
  };

  // The momenta of a stretch of trajectory, in the order in which it was built.
  struct Subtree {
    Vector first;
    Vector last;
    Vector sum;
  };

  void evaluate(Position& position);
  bool leapfrog(End& end, double step, Subtree& out);
  bool build(int depth, End& end, double step, Subtree& out);
  static bool join(Subtree& earlier, const Subtree& later);

  Density& density_;
  const Metric& metric_;
  RandomStream& random_;
  ThreadPool& thread_pool_;
  Vector theta_;
  Vector gradient_;
  Position current_;
  Position proposal_;
  End forward_;
  End backward_;
  Subtree whole_;
  std::vector<Subtree> stretches_;  // One for each depth.
  Transition transition_;
  double new_weight_ = 0;  // Of the half of the trajectory that is being built.
};

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_NUTS_H_
