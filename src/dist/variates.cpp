#include "dist/variates.h"

#include <boost/random/binomial_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <cmath>

namespace thetahat {

// Marsaglia and Tsang (2000).
double draw_gamma(RandomStream& stream, double shape) {
  if (!(shape > 0 && shape < kInfinity)) return shape >= 0 ? shape : kNaN;
  if (shape < 1) {
    const double shrink = std::pow(stream.uniform(), 1 / shape);
    return draw_gamma(stream, shape + 1) * shrink;
  }
  const double d = shape - 1.0 / 3;
  const double c = 1 / std::sqrt(9 * d);
  while (true) {
    const double z = stream.normal();
    const double root = 1 + c * z;
    const double v = root * root * root;
    const double u = stream.uniform();
    if (v <= 0) continue;
    if (u < 1 - 0.0331 * z * z * z * z || std::log(u) < 0.5 * z * z + d * (1 - v + std::log(v))) {
      return d * v;
    }
  }
}

double draw_poisson(RandomStream& stream, double mean) {
  if (!(mean > 0 && mean < kInfinity)) return mean == 0 ? 0 : kNaN;
  if (mean > 1e12) return std::round(mean + std::sqrt(mean) * stream.normal());
  return static_cast<double>(boost::random::poisson_distribution<std::int64_t>(mean)(stream));
}

double draw_binomial(RandomStream& stream, double size, double probability) {
  if (size == 0 || probability == 0 || probability == 1) return size * probability;
  const auto trials = static_cast<std::int64_t>(std::round(size));
  return static_cast<double>(
      boost::random::binomial_distribution<std::int64_t>(trials, probability)(stream));
}

}  // namespace thetahat
