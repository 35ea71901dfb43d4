// An optimum in the user's own parameters, with what the data say about each.
#ifndef THETAHAT_LIKELIHOOD_ESTIMATES_H_
#define THETAHAT_LIKELIHOOD_ESTIMATES_H_

#include <vector>

#include "likelihood/local_optimizer.h"
#include "linalg/block_root.h"

namespace thetahat {

struct Estimates {
  LikelihoodStatus status = LikelihoodStatus::kNotFinite;
  Vector values;  // As reported: at their limits, infinite, or NaN if aliased.
  Vector theta;   // Finite stand-ins that give the same likelihood.
  std::vector<EstimateState> states;
  double log_likelihood = -kInfinity;
  double objective = -kInfinity;  // With any penalty.
  int iterations = 0;
  int rank = 0;  // How many parameters the fit has spent.

  // Its covariance is a generalised inverse of the observed information, with no variance for a
  // parameter that is held by a bound, an edge or a limit. It is the covariance of any function
  // whose gradient is orthogonal to the columns of `null_space`.
  BlockRoot root;
  Matrix null_space;
  std::vector<AscentPoint> trace;

  bool converged() const { return status == LikelihoodStatus::kConverged; }
  double standard_error(int j) const;
};

// `optimizer` is on the rows that the optimum was found on.
Estimates estimates_at(const LikelihoodPlan& plan, LocalOptimizer& optimizer,
                       const LocalOptimum& optimum);

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_ESTIMATES_H_
