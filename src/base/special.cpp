#include "base/special.h"

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <cmath>

#include "base/boost_policy.h"
#include "base/types.h"

namespace thetahat::special {
namespace {

constexpr double kRootHalf = 0x1.6a09e667f3bcdp-1;
constexpr double kRootHalfRest = -0x1.bdd3413b26456p-55;

bool is_pole(double x) { return x <= 0 && x == std::floor(x); }

}  // namespace

double gamma(double x) {
  if (is_pole(x)) return kNaN;
  return std::isfinite(x) ? boost::math::tgamma(x, QuietPolicy()) : x;
}

double log_gamma(double x) {
  if (is_pole(x)) return kInfinity;
  return std::isfinite(x) ? boost::math::lgamma(x, QuietPolicy()) : x;
}

double polygamma(int order, double x) {
  if (std::isnan(x)) return x;
  if (is_pole(x)) return order % 2 == 1 ? kInfinity : kNaN;
  if (x == kInfinity) return order == 0 ? x : 0;
  if (order == 0) return boost::math::digamma(x, QuietPolicy());
  if (order == 1) return boost::math::trigamma(x, QuietPolicy());
  return boost::math::polygamma(order, x, QuietPolicy());
}

double normal_cdf(double x) {
  const double z = -x * kRootHalf;
  const double value = 0.5 * std::erfc(z);
  if (!(x < -2) || value == 0) return value;
  // The tail magnifies the rounding of z by 2 z^2, so put back what was rounded off.
  const double lost = std::fma(-x, kRootHalf, -z) - x * kRootHalfRest;
  return value * (1 - 2 * z * lost);
}

double log_normal_cdf(double x) {
  if (x > 0) return std::log1p(-normal_cdf(-x));
  if (!(x < -37)) return std::log(normal_cdf(x));
  // Abramowitz and Stegun 26.2.12.
  const double inverse_square = 1 / (x * x);
  double series = 0;
  for (int odd = 13; odd > 0; odd -= 2) series = -odd * inverse_square * (1 + series);
  return -0.5 * x * x - std::log(-x) - kLogRootTwoPi + std::log1p(series);
}

double normal_quantile(double p) {
  if (!(p >= 0 && p <= 1)) return kNaN;
  if (p == 0 || p == 1) return p == 0 ? -kInfinity : kInfinity;
  return -boost::math::erfc_inv(2 * p, QuietPolicy()) / kRootHalf;
}

}  // namespace thetahat::special
