// The Weibull distribution, as stats::dweibull: log S = -(y / scale)^shape.
#include <cmath>

#include "dist/logs.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Weibull final : public Distribution {
 public:
  Weibull()
      : Distribution({"weibull",
                      "weibull",
                      "Weibull",
                      {{"shape", Domain::kPositive}, {"scale", Domain::kPositive, 1}},
                      1,
                      Values::kOpen,
                      {0}}) {}

  Expr log_density(Expr y, Arguments a) const override {
    return (log(a[0]) - log(a[1])) + times(a[0] - 1, log_ratio(y, a)) + log_survival(y, a);
  }
  Expr log_cdf(Expr y, Arguments a) const override {
    return log_extreme_cdf(a[0] * log_ratio(y, a));
  }
  Expr log_survival(Expr y, Arguments a) const override { return -exp(a[0] * log_ratio(y, a)); }
  Expr quantile(Tails p, Arguments a) const override {
    return exp(log(a[1]) + log(-log_above(p)) / a[0]);
  }
  Expr mean(Arguments a) const override { return exp(log(a[1]) + log_gamma(1 + 1 / a[0])); }
  Expr variance(Arguments a) const override {
    return square(mean(a)) * expm1(log_gamma(1 + 2 / a[0]) - 2 * log_gamma(1 + 1 / a[0]));
  }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    const double shape = kPi / std::sqrt(6 * sample.log_variance);
    return {shape, std::exp(sample.log_mean + kEulerGamma / shape)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return a[1] * std::pow(-std::log(stream.uniform()), 1 / a[0]);
  }

 private:
  static Expr log_ratio(Expr y, Arguments a) { return log(y) - log(a[1]); }
};

}  // namespace

const Distribution& weibull_distribution() {
  static const Weibull one;
  return one;
}

}  // namespace thetahat
