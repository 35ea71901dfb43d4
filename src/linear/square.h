#ifndef THETAHAT_LINEAR_SQUARE_H_
#define THETAHAT_LINEAR_SQUARE_H_

#include "base/thread_pool.h"
#include "base/types.h"

namespace thetahat {

// out += root root', for an upper triangular root and a symmetric `out`, both `size` by `size`.
void add_square_of_root(const double* root, int size, double* out, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_SQUARE_H_
