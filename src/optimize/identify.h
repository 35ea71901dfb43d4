// What the data say about each parameter at a least-squares minimum.
#ifndef THETAHAT_OPTIMIZE_IDENTIFY_H_
#define THETAHAT_OPTIMIZE_IDENTIFY_H_

#include <vector>

#include "base/types.h"
#include "linalg/block_root.h"
#include "objective/objective.h"
#include "optimize/levenberg_marquardt.h"

namespace thetahat {

// Keep in step with `parameter_states` in R.
enum class ParameterState { kEstimated, kFixed, kOnBound, kUndetermined, kAtJump };

struct Identification {
  std::vector<ParameterState> states;
  int rank = 0;

  // Of a generalised inverse of J'J, zero in the rows of parameters that are fixed or on a bound.
  // It gives the variance of any function whose gradient is orthogonal to `null_space`.
  BlockRoot root;

  // A column for each direction in which the fit does not change.
  Matrix null_space;
};

Identification identify(const Linearization& local, const ParameterSpace& space,
                        const Vector& theta, double rank_tolerance);

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_IDENTIFY_H_
