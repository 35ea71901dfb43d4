// Elementary functions on arrays, on the vector kernels.
#ifndef THETAHAT_BASE_VECTOR_MATH_H_
#define THETAHAT_BASE_VECTOR_MATH_H_

namespace thetahat {

// Each sets out[i] = f(x[i]) for i below `count`, and touches nothing beyond. `out` may be `x`. A
// value's result does not depend on its position or its neighbours. Results are within 2 ulp of
// libm's (3 for logistic and log1pexp), subnormals included, and agree with it on NaN and the
// infinities. The sign of a zero is not kept.
struct VectorMath {
  using Function = void (*)(const double* x, double* out, int count);
  Function exp;
  Function log;
  Function log1p;
  Function expm1;
  Function sin;
  Function cos;
  Function logistic;  // 1 / (1 + exp(-x))
  Function log1pexp;  // log(1 + exp(x))
};

const VectorMath& vector_math();

}  // namespace thetahat

#endif  // THETAHAT_BASE_VECTOR_MATH_H_
