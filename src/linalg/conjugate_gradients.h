// Conjugate gradients with a diagonal preconditioner (Hestenes and Stiefel 1952), for several
// right-hand sides in step. The matrix may be singular if the systems are consistent.
#ifndef THETAHAT_LINALG_CONJUGATE_GRADIENTS_H_
#define THETAHAT_LINALG_CONJUGATE_GRADIENTS_H_

#include <functional>

#include "base/types.h"

namespace thetahat {

// Each row of the matrices is one of the vectors.
using MatrixProduct = std::function<void(const Matrix& x, Matrix& out)>;

// Called between iterations with an estimate of how many remain. False stops the iteration.
using IterationMonitor = std::function<bool(int iteration, double remaining)>;

// Solves until each residual's squared length, in the metric of `inverse_diagonal`, is at most its
// entry of `tolerances`. On success `b` becomes the solutions; otherwise it is unchanged.
bool solve_conjugate_gradients(const MatrixProduct& multiply, const Vector& inverse_diagonal,
                               const Vector& tolerances, const IterationMonitor& should_continue,
                               Matrix& b);

}  // namespace thetahat

#endif  // THETAHAT_LINALG_CONJUGATE_GRADIENTS_H_
