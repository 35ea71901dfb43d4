#include "errors/line_search.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>

namespace thetahat {

double minimize_on_line(const std::function<double(double)>& f, double lower, double upper,
                        const Vector& trials) {
  Vector points = {lower};
  for (const double trial : trials) {
    if (trial > lower && trial < upper) points.push_back(trial);
  }
  points.push_back(upper);
  int best = 0;
  double least = kInfinity;
  for (int k = 1; k + 1 < count_of(points); ++k) {
    const double value = f(points[k]);
    if (!(value < least)) continue;
    best = k;
    least = value;
  }
  const double from = best > 0 ? points[best - 1] : lower;
  const double to = best > 0 ? points[best + 1] : upper;
  const auto [x, value] = boost::math::tools::brent_find_minima(f, from, to, 16);

  // One step of Newton's method, on differences wide enough to be free of rounding error.
  constexpr double kStep = 1e-4;
  for (const double end : {lower, upper}) {
    if (std::abs(x - end) < 20 * kStep && f(end) <= value) return end;
  }
  if (x - kStep < lower || x + kStep > upper) return x;
  const double below = f(x - kStep);
  const double above = f(x + kStep);
  const double move = 0.5 * kStep * (below - above) / (below - 2 * value + above);
  return std::abs(move) < 5 * kStep ? std::clamp(x + move, lower, upper) : x;
}

}  // namespace thetahat
