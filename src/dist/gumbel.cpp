// The Gumbel distribution of maxima: F = exp(-exp(-z)), with z = (y - location) / scale.
#include <cmath>

#include "dist/location_scale.h"
#include "dist/logs.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Gumbel final : public LocationScale {
 public:
  Gumbel() : LocationScale(location_scale_signature("gumbel", "Gumbel")) {}

  Expr standard_log_density(Expr z, Arguments) const override { return -(z + exp(-z)); }
  Expr standard_log_cdf(Expr z, Arguments) const override { return -exp(-z); }
  Expr standard_log_survival(Expr z, Arguments) const override { return log_extreme_cdf(-z); }
  Expr standard_quantile(Tails p, Arguments) const override { return -log(-log_below(p)); }
  double standard_draw(RandomStream& stream, const double*) const override {
    return -std::log(-std::log(stream.uniform()));
  }
  Expr mean(Arguments a) const override { return location(a) + kEulerGamma * scale(a); }
  Expr variance(Arguments a) const override { return square(kPi * scale(a)) / 6; }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    const double spread = std::sqrt(6 * sample.variance) / kPi;
    return {sample.mean - kEulerGamma * spread, spread};
  }
};

}  // namespace

const Distribution& gumbel_distribution() {
  static const Gumbel one;
  return one;
}

}  // namespace thetahat
