#include "dist/inverse.h"

#include <algorithm>
#include <cmath>

#include "base/special.h"
#include "dist/stirling.h"

namespace thetahat {
namespace {

// Solves for the point u at which the smaller tail has its probability. The log of a gamma variable
// and the logit of a beta one have log-concave densities, so their log tails are concave, and
// Newton's method converges from any start.
template <typename LogTail, typename LogDensity>
double invert(double below, double above, double u, LogTail log_tail, LogDensity log_density) {
  const Tail tail = below <= above ? Tail::kLower : Tail::kUpper;
  const double target = std::log(std::min(below, above));
  const double direction = tail == Tail::kLower ? 1 : -1;
  if (!std::isfinite(target)) return direction * target;
  double last = kInfinity;
  for (int round = 0; round < 300; ++round) {
    const double reached = log_tail(tail, u);
    const double step = direction * (target - reached) * std::exp(reached - log_density(u));
    const double size = std::abs(step);
    if (std::isnan(step)) return kNaN;
    // Outwards a step can overshoot by far, and the way back is slow.
    const double most = 2 + std::abs(u);
    u += std::clamp(step, -most, most);
    if (size < 1e-9 && (size < 1e-14 || size > 0.5 * last)) break;
    last = size;
  }
  return u;
}

// (below, above, a)
void run_gamma_quantile(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = gamma_quantile(x[0][i], x[1][i], x[2][i]);
}

// (below, above, a, b)
void run_beta_quantile(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = logit_beta_quantile(x[0][i], x[1][i], x[2][i], x[3][i]);
}

// By the implicit function theorem. The two tails move together, so the first carries the
// derivative in the probability, and the smaller gives that in a shape.
Expr quantile_partial(Expr self, int k, Expr log_density, Expr lower_slope, Expr upper_slope) {
  if (k == 1) return self.graph->constant(0);
  if (k == 0) return exp(-log_density);
  const Expr below = self.argument(0);
  const Expr above = self.argument(1);
  return select(less(below, above), -(exp(log(below) - log_density) * lower_slope),
                exp(log(above) - log_density) * upper_slope);
}

Expr gamma_quantile_partial(Expr self, int k) {
  const Expr a = self.argument(2);
  return quantile_partial(self, k, log_gamma_density(self, a),
                          log_gamma_tail_slope(Tail::kLower, self, a),
                          log_gamma_tail_slope(Tail::kUpper, self, a));
}

Expr beta_quantile_partial(Expr self, int k) {
  const Expr a = self.argument(2);
  const Expr b = self.argument(3);
  const int shape = k == 3 ? 1 : 0;
  return quantile_partial(self, k, log_logit_beta_density(self, a, b),
                          log_beta_tail_slope(shape, self, a, b),
                          log_beta_tail_slope(1 - shape, -self, b, a));
}

const Operation kGammaQuantile = {"qgamma", 3, run_gamma_quantile, gamma_quantile_partial, 1500};
const Operation kBetaQuantile = {"qbeta", 4, run_beta_quantile, beta_quantile_partial, 3000};

}  // namespace

double gamma_quantile(double below, double above, double a) {
  const double constant = special::log_gamma(a);
  // P(X <= x) is x^a / Gamma(a + 1) to the last digit for tiny x, which may underflow.
  const double tiny = (std::log(below) + constant + std::log(a)) / a;
  const auto log_tail = [a](Tail tail, double u) { return log_gamma_tail(tail, std::exp(u), a); };
  const auto log_density = [=](double u) { return a * u - std::exp(u) - constant; };
  return std::exp(tiny < -40 ? tiny : invert(below, above, std::log(a), log_tail, log_density));
}

double logit_beta_quantile(double below, double above, double a, double b) {
  const double constant = log_beta(a, b);
  const auto log_tail = [=](Tail tail, double u) { return log_beta_tail(tail, u, a, b); };
  const auto log_density = [=](double u) {
    return (u < 0 ? a * u : -b * u) - (a + b) * std::log1p(std::exp(-std::abs(u))) - constant;
  };
  return invert(below, above, std::log(a / b), log_tail, log_density);
}

Expr gamma_quantile(Tails p, Expr a) {
  return a.graph->apply(kGammaQuantile, {p.below, p.above, a});
}

Expr logit_beta_quantile(Tails p, Expr a, Expr b) {
  return a.graph->apply(kBetaQuantile, {p.below, p.above, a, b});
}

double whole_quantile(double below, double above, double near,
                      const std::function<double(Tail, double)>& log_tail) {
  if (!(below > 0 && above > 0 && near >= 0 && near < 0x1p52)) return kNaN;
  // A probability that was itself computed as a CDF must give back its own count.
  constexpr double kFuzz = 1e-12;
  const auto reaches = [&](double y) {
    return below <= above ? log_tail(Tail::kLower, y) >= std::log(below) - kFuzz
                          : log_tail(Tail::kUpper, y) <= std::log(above) + kFuzz;
  };
  double low = -1;
  double high = std::floor(near);
  for (double stride = std::ceil(std::sqrt(high + 1)); !reaches(high); stride *= 2) {
    if (high > 0x1p52) return kNaN;
    low = high;
    high += stride;
  }
  while (high - low > 1) {
    const double middle = std::floor(0.5 * (low + high));
    (reaches(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace thetahat
