// The Cauchy distribution, as stats::dcauchy.
#include <cmath>

#include "dist/location_scale.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Cauchy final : public LocationScale {
 public:
  Cauchy() : LocationScale(location_scale_signature("cauchy", "Cauchy")) {}

  Expr standard_log_density(Expr z, Arguments) const override {
    return -std::log(kPi) - log1p(square(z));
  }
  Expr standard_log_cdf(Expr z, Arguments) const override {
    const auto tail_beyond = [](Expr x) {
      return x.graph->apply(kAtan2, {x.graph->constant(1), x}) / kPi;
    };
    return select(less(z, 0), log(tail_beyond(-z)), log1p(-tail_beyond(z)));
  }
  Expr standard_quantile(Tails p, Arguments) const override {
    const Expr small = minimum(p.below, p.above);
    return symmetric_quantile(p, sin(kPi * (0.5 - small)) / sin(kPi * small));
  }
  double standard_draw(RandomStream& stream, const double*) const override {
    return std::tan(kPi * (stream.uniform() - 0.5));
  }
  Expr mean(Arguments a) const override { return a[0].graph->constant(kNaN); }
  Expr variance(Arguments a) const override { return mean(a); }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {sample.median, sample.median_deviation};
  }
};

}  // namespace

const Distribution& cauchy_distribution() {
  static const Cauchy one;
  return one;
}

}  // namespace thetahat
