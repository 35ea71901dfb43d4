#include "optimize/maximize.h"

#include <utility>

#include "optimize/ascent_methods.h"

namespace thetahat {

SolverSummary maximize(Density& density, Vector start, Ranges bounds, const AscentOptions& options,
                       ThreadPool& thread_pool) {
  bounds.resize(start.size());
  SolverSummary ascent;
  ascent.theta = std::move(start);
  for (int j = 0; j < count_of(bounds); ++j) ascent.theta[j] = bounds[j].clamp(ascent.theta[j]);
  ascent.gradient.resize(bounds.size());
  ascent.value = density.hessian(ascent.theta.data(), ascent.gradient.data(), ascent.hessian);
  if (!std::isfinite(ascent.value)) return ascent;
  for (int j = 0; j < count_of(bounds); ++j) {
    ascent.first_curvatures.push_back(std::abs(ascent.hessian(j, j)));
  }
  if (options.trace) ascent.trace.push_back({ascent.theta, ascent.value});
  if (options.method == AscentMethod::kNewton) {
    ascend_newton(density, bounds, options, thread_pool, ascent);
  } else {
    ascend_first_order(density, bounds, options, thread_pool, ascent);
  }
  return ascent;
}

}  // namespace thetahat
