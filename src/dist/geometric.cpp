// The geometric distribution, as stats::dgeom: the failures before the first success.
#include <algorithm>
#include <cmath>

#include "dist/logs.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Geometric final : public Distribution {
 public:
  Geometric()
      : Distribution(
            {"geom", "geom", "geometric", {{"prob", Domain::kUnit}}, 0, Values::kWhole, {0}}) {}

  Expr log_density(Expr y, Arguments a) const override {
    return log_probability(a[0]) + times(y, log_complement(a[0]));
  }
  Expr log_cdf(Expr y, Arguments a) const override { return log1mexp(log_survival(y, a)); }
  Expr log_survival(Expr y, Arguments a) const override { return (y + 1) * log_complement(a[0]); }

  // The ceiling of log(above) / log(1 - prob) - 1, allowing for rounding where that is whole.
  Expr quantile(Tails p, Arguments a) const override {
    return maximum(0, -floor(1 + 1e-12 - log_above(p) / log_complement(a[0])));
  }
  Expr mean(Arguments a) const override { return (1 - a[0]) / a[0]; }
  Expr variance(Arguments a) const override { return mean(a) / a[0]; }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {1 / (1 + std::max(sample.mean, 1e-3))};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return std::floor(std::log(stream.uniform()) / std::log1p(-a[0]));
  }
};

}  // namespace

const Distribution& geometric_distribution() {
  static const Geometric one;
  return one;
}

}  // namespace thetahat
