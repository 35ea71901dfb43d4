// Deterministic integration of a posterior with one or two parameters.
#ifndef THETAHAT_SAMPLE_QUADRATURE_H_
#define THETAHAT_SAMPLE_QUADRATURE_H_

#include <cmath>
#include <vector>

#include "base/thread_pool.h"
#include "objective/objective.h"
#include "objective/range.h"
#include "sample/metric.h"
#include "sample/panels.h"

namespace thetahat {

// The variable of integration t. A parameter's unbounded coordinate is centre + scale * sinh(t),
// which is linear across the peak and reaches far into a heavy tail.
struct Axis {
  Range range;
  double centre = 0;
  double scale = 1;

  double coordinate(double t) const { return centre + scale * std::sinh(t); }
  double at_coordinate(double u) const { return std::asinh((u - centre) / scale); }
  double parameter(double t) const;
};

// The distribution of one parameter, on its own scale.
struct Curve {
  Axis axis;
  Panels panels;

  Vector density(const Vector& values) const;
  Vector cdf(const Vector& values) const;
  Vector quantile(const Vector& probabilities) const;
};

struct Marginal : Curve {
  double mean = kNaN;  // Infinite or NaN where a tail is too heavy for it.
  double sd = kNaN;
  bool proper = true;  // Whether the tails died away.
};

struct Quadrature {
  std::vector<Marginal> marginals;
  double covariance = kNaN;
  double log_evidence = kNaN;
  double error = kInfinity;  // Relative, of the evidence and the probabilities. Cautious.

  // The second parameter given the first, at some values of the first one's t.
  Vector slice_places;
  std::vector<Curve> slices;

  // Maps rows of independent uniforms to rows of parameters.
  Matrix from_uniform(const Matrix& uniform) const;
};

// `density` is in the unbounded coordinates of `ranges`, Jacobian included. `peaks` has its highest
// mass first.
Quadrature integrate_posterior(const Density& density, const Ranges& ranges,
                               const std::vector<PosteriorMode>& peaks, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_QUADRATURE_H_
