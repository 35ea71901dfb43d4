// Local maximisation of a log density within bounds.
#ifndef THETAHAT_OPTIMIZE_MAXIMIZE_H_
#define THETAHAT_OPTIMIZE_MAXIMIZE_H_

#include <vector>

#include "base/thread_pool.h"
#include "objective/objective.h"
#include "objective/range.h"

namespace thetahat {

enum class AscentMethod { kNewton, kLbfgs, kGradient };

// For `stale_hessian`, where one more Hessian costs little or its digits are promised.
inline constexpr double kFreshHessian = 1e-11;

struct AscentOptions {
  AscentMethod method = AscentMethod::kNewton;
  double tolerance = 1e-10;  // The distance left, in standard errors.
  int iterations = 0;        // 0 lets the method choose.
  bool trace = false;
  double stale_hessian = 2e-8;  // The relative change in the Hessian that a last step may ignore.
};

enum class AscentStop {
  kConverged,   // Within the tolerance, or as near as rounding allows.
  kIterations,  // Still rising at the limit.
  kStalled,     // No step rises, though the gradient promises that one should.
  kBadStart     // The density or a derivative is not finite at the start.
};

struct AscentPoint {
  Vector theta;
  double value = -kInfinity;
};

struct SolverSummary : AscentPoint {
  Vector gradient;
  SymmetricMatrix hessian;
  Vector first_curvatures;  // The sizes of the Hessian's diagonal at the start.
  AscentStop stop = AscentStop::kBadStart;
  int iterations = 0;
  std::vector<AscentPoint> trace;
};

// `bounds` is empty or has a closed range for each parameter; a parameter that ends on a bound
// equals it exactly. Every method is independent of the parameters' units, and returns the Hessian.
// Only Newton's method can tell a saddle from a maximum and leave it.
SolverSummary maximize(Density& density, Vector start, Ranges bounds, const AscentOptions& options,
                       ThreadPool& thread_pool);

// Whether a bound stops a parameter from moving in the direction of the sign of `push`.
inline bool is_blocked(const Range& bound, double theta, double push) {
  return (theta <= bound.lower && push <= 0) || (theta >= bound.upper && push >= 0);
}

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_MAXIMIZE_H_
