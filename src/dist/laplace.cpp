// The Laplace distribution: f = exp(-|z|) / (2 scale), with z = (y - location) / scale.
#include <cmath>

#include "dist/location_scale.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Laplace final : public LocationScale {
 public:
  Laplace() : LocationScale(location_scale_signature("laplace", "Laplace")) {}

  // The scale stays outside the absolute value, so that the kink belongs to the location alone.
  Expr log_density(Expr y, Arguments a) const override {
    return -log(2 * scale(a)) - abs(y - location(a)) * (1 / scale(a));
  }
  Expr standard_log_density(Expr z, Arguments) const override { return std::log(0.5) - abs(z); }
  Expr standard_log_cdf(Expr z, Arguments) const override {
    return select(less(z, 0), std::log(0.5) + z, log1p(-0.5 * exp(-z)));
  }
  Expr standard_quantile(Tails p, Arguments) const override {
    return symmetric_quantile(p, -log(2 * minimum(p.below, p.above)));
  }
  double standard_draw(RandomStream& stream, const double*) const override {
    const double u = stream.uniform();
    return u < 0.5 ? std::log(2 * u) : -std::log(2 * (1 - u));
  }
  Expr variance(Arguments a) const override { return 2 * square(scale(a)); }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {sample.median, std::sqrt(sample.variance / 2)};
  }
};

}  // namespace

const Distribution& laplace_distribution() {
  static const Laplace one;
  return one;
}

}  // namespace thetahat
