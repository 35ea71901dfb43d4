// A bounded parameter is sampled through a logarithm, which bends a straight ridge, such as that of
// an intercept and the slope of a year, into one that chains cannot follow. So the unbounded
// parameters are measured from the ridge. The map is linear, with a Jacobian of 1.
#ifndef THETAHAT_SAMPLE_LINEAR_REPARAMETERIZATION_H_
#define THETAHAT_SAMPLE_LINEAR_REPARAMETERIZATION_H_

#include <memory>

#include "objective/objective.h"
#include "objective/range.h"

namespace thetahat {

struct LinearReparameterization {
  int leader = 0;
  Vector shares;  // How far each parameter moves with the leader, whose own is 0. May be empty.

  // With a `sign` of 1, from the sheared parameters to the model's; with -1, back.
  Vector apply(Vector theta, double sign) const;
};

// The shear for the bounded parameter on the thinnest ridge near `theta`, or none if none is thin.
LinearReparameterization find_shear(Density& density, const Ranges& ranges, const Vector& theta);

std::unique_ptr<Density> sheared(std::unique_ptr<Density> density,
                                 const LinearReparameterization& shear);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_LINEAR_REPARAMETERIZATION_H_
