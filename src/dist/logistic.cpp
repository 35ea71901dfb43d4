// The logistic distribution, as stats::dlogis.
#include <cmath>

#include "dist/location_scale.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Logistic final : public LocationScale {
 public:
  Logistic() : LocationScale(location_scale_signature("logis", "logistic")) {}

  Expr standard_log_density(Expr z, Arguments) const override {
    return -(log1pexp(z) + log1pexp(-z));
  }
  Expr standard_log_cdf(Expr z, Arguments) const override { return -log1pexp(-z); }
  Expr standard_quantile(Tails p, Arguments) const override { return log(p.below / p.above); }
  double standard_draw(RandomStream& stream, const double*) const override {
    const double u = stream.uniform();
    return std::log(u / (1 - u));
  }
  Expr variance(Arguments a) const override { return square(kPi * scale(a)) / 3; }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {sample.mean, std::sqrt(3 * sample.variance) / kPi};
  }
};

}  // namespace

const Distribution& logistic_distribution() {
  static const Logistic one;
  return one;
}

}  // namespace thetahat
