// Durbin and Watson's (1950, 1971) test of independent errors against positive correlation.
#ifndef THETAHAT_DIAGNOSE_DURBIN_WATSON_H_
#define THETAHAT_DIAGNOSE_DURBIN_WATSON_H_

#include "diagnose/jacobian.h"

namespace thetahat {

struct DurbinWatson {
  double statistic;
  double p_value;
};

// `root` has a column for each of the fit's degrees of freedom, and makes the weighted Jacobian
// orthonormal. `weights` may be null. The p-value is exact below 100 rows, and otherwise that of a
// normal distribution with the exact mean and variance.
DurbinWatson durbin_watson(const JacobianRows& jacobian, const Matrix& root,
                           const double* residuals, const double* weights, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_DURBIN_WATSON_H_
