// Trust-region Levenberg-Marquardt within bounds, with variable projection (Golub and Pereyra 1973,
// in the form of Kaufman 1975). No step or test depends on the units of data or parameters.
#ifndef THETAHAT_OPTIMIZE_LEVENBERG_MARQUARDT_H_
#define THETAHAT_OPTIMIZE_LEVENBERG_MARQUARDT_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"
#include "objective/objective.h"
#include "optimize/column_factor.h"
#include "optimize/damped_step.h"

namespace thetahat {

// What a solver is told of the parameters. Equal bounds fix one.
struct ParameterSpace {
  Vector lower;
  Vector upper;
  std::vector<char> linear;  // The model is linear in all of these together.

  int size() const { return count_of(lower); }
  bool is_fixed(int j) const { return lower[j] == upper[j]; }
  void fix(int j, double value) { lower[j] = upper[j] = value; }
};

struct DescentOptions {
  double tolerance = 1e-10;       // The distance left, in standard errors.
  double noisy_tolerance = 1e-5;  // The same, accepted once no step gains anything.
  double rank_tolerance = 1e-12;  // See ColumnFactor.
  double first_radius = 10;       // In lengths of the residual vector.
  int iterations = 1000;
  double alternative = kInfinity;       // Give up when this sum of squares is plainly out of reach.
  std::vector<Vector>* path = nullptr;  // Gets each iterate, followed by its sum of squares.

  // An inner solve also stops at this share of its first distance, or of one standard error.
  double forcing_term = 0;
};

// Keep in step with `descent_statuses` in R.
enum class DescentStatus { kConverged, kExact, kKink, kStalled, kIterations, kNotFinite };

struct Descent {
  DescentStatus status = DescentStatus::kNotFinite;
  int iterations = 0;
  double sum_of_squares = kInfinity;
  double distance = kInfinity;  // To the minimum of the linearised problem, in standard errors.
  int dependent = 0;            // How many free parameters add nothing to the others.

  bool converged() const { return status <= DescentStatus::kKink; }
};

// Keeps its storage between fits, so repeated fits allocate nothing.
class LevenbergMarquardt {
 public:
  explicit LevenbergMarquardt(ThreadPool& thread_pool) : thread_pool_(&thread_pool) {}

  // Moves `theta` downhill to a minimum. Its linear parameters need no meaningful start.
  Descent minimize(LeastSquares& objective, const ParameterSpace& space,
                   const DescentOptions& options, Vector& theta);

  // Solves for the linear parameters alone, and returns the sum of squares.
  double project(LeastSquares& objective, const ParameterSpace& space, Vector& theta);

  // At the point that minimize() returned.
  const Linearization& linearization() const { return here_.local; }

 private:
  struct Point {
    Vector theta;
    Linearization local;
  };

  void begin(LeastSquares& objective, const ParameterSpace& space, const DescentOptions& options);
  void zero_linear(Vector& theta) const;
  bool evaluate(Point& point, double to_beat, double negligible);
  double solve_linear(const Linearization& local, Vector& theta);
  void factor_free(const Point& point, ColumnFactor& out);
  void measure();
  bool hold_blocked();
  double place_trial(double fraction);
  bool take_trusted_step();
  bool take_polishing_step();
  bool slide_along_kink();
  Descent finish(DescentStatus status, int iterations, Vector& theta) const;

  ThreadPool* thread_pool_;
  LeastSquares* objective_ = nullptr;
  const ParameterSpace* space_ = nullptr;
  DescentOptions options_;
  std::vector<int> linear_, order_, columns_;
  Point here_, trial_;
  ColumnFactor free_, other_;
  DampedStep damped_;
  Vector scales_, free_scales_, step_, linear_step_, residuals_, solved_;
  double response_ = 0;  // The length of the response.
  double radius_ = 0;
  double stretch_ = 1;   // Of polishing steps.
  double gap_ = 0;       // The length of the residuals' projection on the free columns.
  double sigma_ = 0;     // The residual standard deviation that the linearised problem leaves.
  double rounding_ = 0;  // The length of the rounding error in the residuals.
  int dependent_ = 0;
};

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_LEVENBERG_MARQUARDT_H_
