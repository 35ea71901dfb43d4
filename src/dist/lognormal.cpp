// The lognormal distribution, as stats::dlnorm.
#include <cmath>

#include "dist/registry.h"

namespace thetahat {
namespace {

class Lognormal final : public Distribution {
 public:
  Lognormal()
      : Distribution({"lnorm",
                      "lnorm",
                      "lognormal",
                      {{"meanlog", Domain::kReal, 0}, {"sdlog", Domain::kPositive, 1}},
                      0,
                      Values::kOpen,
                      {0}}) {}

  // The floor keeps the density 0, rather than NaN, at y = 0.
  Expr log_density(Expr y, Arguments a) const override {
    return normal_distribution().log_density(log(y), a) - maximum(log(y), -1e300);
  }
  Expr log_cdf(Expr y, Arguments a) const override {
    return normal_distribution().log_cdf(log(y), a);
  }
  Expr log_survival(Expr y, Arguments a) const override {
    return normal_distribution().log_survival(log(y), a);
  }
  Expr quantile(Tails p, Arguments a) const override {
    return exp(normal_distribution().quantile(p, a));
  }
  Expr mean(Arguments a) const override { return exp(a[0] + 0.5 * square(a[1])); }
  Expr variance(Arguments a) const override { return square(mean(a)) * expm1(square(a[1])); }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {sample.log_mean, std::sqrt(sample.log_variance)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return std::exp(a[0] + a[1] * stream.normal());
  }
};

}  // namespace

const Distribution& lognormal_distribution() {
  static const Lognormal one;
  return one;
}

}  // namespace thetahat
