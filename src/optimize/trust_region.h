// The trust-region subproblem: maximise g's - s'As / 2 over steps s no longer than a radius
// (Nocedal and Wright 2006, section 4.3). A is symmetric, with a diagonal of order one, and may be
// indefinite.
#ifndef THETAHAT_OPTIMIZE_TRUST_REGION_H_
#define THETAHAT_OPTIMIZE_TRUST_REGION_H_

#include "base/dense.h"
#include "base/types.h"
#include "linalg/block_root.h"

namespace thetahat {

class TrustRegionModel {
 public:
  TrustRegionModel() = default;
  TrustRegionModel(SymmetricMatrix a, Vector g);

  // sqrt(g' A^-1 g), the distance to the top in standard errors; infinite if A is indefinite.
  double decrement() const { return decrement_; }

  // The length of the step to the top; infinite if A is indefinite.
  double newton_length() const { return newton_length_; }

  Vector step(double radius);

 private:
  BlockRoot invert_modified(double shift, bool& is_definite) const;
  Vector step_by_blocks(double radius) const;
  void decompose();
  Vector shifted_step(double shift) const;
  Vector from_eigenbasis(const Vector& step) const;

  SymmetricMatrix a_;
  Vector g_;
  Vector newton_;
  double decrement_ = kInfinity;
  double newton_length_ = kInfinity;
  SymmetricEigen eigen_;
  Vector rotated_;  // g in the eigenbasis.
};

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_TRUST_REGION_H_
