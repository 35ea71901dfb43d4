// The log-logistic distribution: S = 1 / (1 + (y / scale)^shape), so the scale is the median.
#include <cmath>

#include "dist/registry.h"

namespace thetahat {
namespace {

class Loglogistic final : public Distribution {
 public:
  Loglogistic()
      : Distribution({"llogis",
                      "llogis",
                      "log-logistic",
                      {{"shape", Domain::kPositive}, {"scale", Domain::kPositive, 1}},
                      1,
                      Values::kOpen,
                      {0}}) {}

  Expr log_density(Expr y, Arguments a) const override {
    return (log(a[0]) - log(a[1])) + times(a[0] - 1, log_ratio(y, a)) + 2 * log_survival(y, a);
  }
  Expr log_cdf(Expr y, Arguments a) const override { return -log1pexp(-(a[0] * log_ratio(y, a))); }
  Expr log_survival(Expr y, Arguments a) const override {
    return -log1pexp(a[0] * log_ratio(y, a));
  }
  Expr quantile(Tails p, Arguments a) const override {
    return exp(log(a[1]) + log(p.below / p.above) / a[0]);
  }
  Expr mean(Arguments a) const override { return moment(1, a); }
  Expr variance(Arguments a) const override {
    return select(less(2, a[0]), moment(2, a) - square(mean(a)), kInfinity);
  }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {kPi / std::sqrt(3 * sample.log_variance), std::exp(sample.log_mean)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    const double u = stream.uniform();
    return a[1] * std::pow(u / (1 - u), 1 / a[0]);
  }

 private:
  static Expr log_ratio(Expr y, Arguments a) { return log(y) - log(a[1]); }
  static Expr moment(double order, Arguments a) {
    const Expr angle = order * kPi / a[0];
    return select(less(order, a[0]), pow(a[1], order) * angle / sin(angle), kInfinity);
  }
};

}  // namespace

const Distribution& loglogistic_distribution() {
  static const Loglogistic one;
  return one;
}

}  // namespace thetahat
