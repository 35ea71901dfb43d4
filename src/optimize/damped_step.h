// The step of Levenberg-Marquardt within a trust region (More 1978, "The Levenberg-Marquardt
// algorithm: implementation and theory", sections 3 and 5).
#ifndef THETAHAT_OPTIMIZE_DAMPED_STEP_H_
#define THETAHAT_OPTIMIZE_DAMPED_STEP_H_

#include "base/types.h"
#include "optimize/column_factor.h"

namespace thetahat {

class DampedStep {
 public:
  // Minimises |upper * step - projection| subject to |scale * step| <= radius, to within a tenth of
  // the radius. A scale of 0 leaves its column undamped. Returns |scale * step|.
  double compute(const ColumnFactor& problem, const Vector& scale, double radius, Vector& step);

 private:
  void damp_by_rotations(const ColumnFactor& problem, const Vector& scale, double damping,
                         Vector& step);
  bool damp_by_cholesky(const ColumnFactor& problem, const Vector& scale, double damping,
                        Vector& step);

  BlockUpperTriangular damped_;  // The factor of upper' upper + damping * scale^2.
  Matrix gram_;
  Vector work_;
};

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_DAMPED_STEP_H_
