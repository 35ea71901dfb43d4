#ifndef THETAHAT_OBJECTIVE_HOST_TOLERANCE_H_
#define THETAHAT_OBJECTIVE_HOST_TOLERANCE_H_

namespace thetahat {

// A function in the host language has numerical derivatives, which can meet no finer tolerance.
inline constexpr double kHostTolerance = 1e-6;

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_HOST_TOLERANCE_H_
