// The methods behind maximize(). Each continues from `ascent`, which holds a finite value, gradient
// and Hessian, and leaves it so.
#ifndef THETAHAT_OPTIMIZE_ASCENT_METHODS_H_
#define THETAHAT_OPTIMIZE_ASCENT_METHODS_H_

#include <cmath>

#include "optimize/maximize.h"

namespace thetahat {

void ascend_newton(Density& density, const Ranges& bounds, const AscentOptions& options,
                   ThreadPool& thread_pool, SolverSummary& ascent);
void ascend_first_order(Density& density, const Ranges& bounds, const AscentOptions& options,
                        ThreadPool& thread_pool, SolverSummary& ascent);

// A change in a log density that may be rounding alone. Its terms can be far larger than their sum,
// so the allowance is generous; within it the methods judge a step by the gradient instead.
inline double value_noise(double value) { return 1e-4 + 1e-13 * std::abs(value); }

inline void count_iteration(const AscentOptions& options, SolverSummary& ascent) {
  ++ascent.iterations;
  if (options.trace) ascent.trace.push_back({ascent.theta, ascent.value});
}

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_ASCENT_METHODS_H_
