// The vector kernels that turn a block's values into an objective's sums.
#ifndef THETAHAT_OBJECTIVE_BLOCK_KERNELS_H_
#define THETAHAT_OBJECTIVE_BLOCK_KERNELS_H_

#include <cmath>

#include "base/types.h"

namespace thetahat {

// No kernel reads or writes beyond `count`.
struct BlockKernels {
  double (*sum)(const double* x, int count);
  double (*dot)(const double* x, const double* y, int count);
  void (*multiply)(const double* x, const double* y, double* out, int count);

  // Replaces the upper triangular `factor` by that of itself stacked on `block`, by Householder
  // reflections. Both are column-major with `columns` columns. `rows` is a multiple of kMaxLanes,
  // and the block is spoilt.
  void (*absorb)(MatrixRef factor, double* block, int rows, int columns);
};

const BlockKernels& block_kernels();

// The plane rotation that gathers (a, b), with b not zero, into its first element.
class Rotation {
 public:
  Rotation(double a, double b) {
    double length = std::sqrt(a * a + b * b);
    if (!(length > 1e-150 && length < 1e150)) length = std::hypot(a, b);
    cosine_ = a / length;
    sine_ = b / length;
  }

  void operator()(double& a, double& b) const {
    const double rotated = cosine_ * a + sine_ * b;
    b = cosine_ * b - sine_ * a;
    a = rotated;
  }

 private:
  double cosine_, sine_;
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_BLOCK_KERNELS_H_
