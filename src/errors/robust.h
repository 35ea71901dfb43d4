// M-estimates (Huber 1981, chapter 7), tuned to be 95% efficient when the errors are normal.
#ifndef THETAHAT_ERRORS_ROBUST_H_
#define THETAHAT_ERRORS_ROBUST_H_

#include <functional>
#include <vector>

#include "base/types.h"

namespace thetahat {

enum class Psi { kHuber, kBisquare };

struct RobustOptions {
  Psi psi;
  double tolerance;
  int iterations;
};

struct RobustRows {
  Index rows;
  const double* response;
  const double* weights;  // Or null.
  const double* counts;   // Or null.

  // Where each of several responses ends. The `weights` must roughly standardise their residuals.
  // Each then has its own scale, by which the factors of solve() are divided, and `scale` is 1.
  std::vector<Index> ends = {};
};

// With u a row's weighted residual in units of `scale`, its weight is psi(u) / u and its slope the
// derivative of psi. The fitted values plus the `errors` are pseudo-observations, whose
// least-squares fit has the M-estimate's coefficients and covariance.
struct MEstimate {
  Vector weights;
  Vector slopes;
  Vector errors;
  double scale = 0;
  bool converged = false;
};

// Reorders the values, of which there must be some.
double compute_median(Vector& values);

// The median of the absolute residuals `sizes` over that of a standard normal. It reorders them.
// `counts` may be null.
double compute_robust_scale(Vector& sizes, const double* counts);

// Iteratively reweighted least squares from the `residuals` of a first fit of this `rank`.
// solve(factors) fits again with the weights times `factors`, and gives its residuals.
MEstimate m_estimate(const RobustRows& rows, Vector residuals, int rank,
                     const RobustOptions& options,
                     const std::function<const Vector&(const Vector&)>& solve);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_ROBUST_H_
