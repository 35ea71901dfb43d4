// The normal distribution, as stats::dnorm.
#include <cmath>

#include "base/special.h"
#include "dist/location_scale.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Normal final : public LocationScale {
 public:
  Normal()
      : LocationScale({"norm",
                       "norm",
                       "normal",
                       {{"mean", Domain::kReal, 0}, {"sd", Domain::kPositive, 1}},
                       0}) {}

  Expr standard_log_density(Expr z, Arguments) const override {
    return -0.5 * square(z) - special::kLogRootTwoPi;
  }
  Expr standard_log_cdf(Expr z, Arguments) const override { return log_normal_cdf(z); }
  Expr standard_quantile(Tails p, Arguments) const override {
    return symmetric_quantile(p, -normal_quantile(minimum(p.below, p.above)));
  }
  double standard_draw(RandomStream& stream, const double*) const override {
    return stream.normal();
  }
  Expr variance(Arguments a) const override { return square(scale(a)); }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {sample.mean, std::sqrt(sample.variance)};
  }
};

}  // namespace

const Distribution& normal_distribution() {
  static const Normal one;
  return one;
}

}  // namespace thetahat
