// The gamma distribution, as stats::dgamma by its rate or its scale, and as glm() by its mean.
#include "dist/inverse.h"
#include "dist/registry.h"
#include "dist/variates.h"

namespace thetahat {
namespace {

enum class By { kRate, kScale, kMean };

class Gamma final : public Distribution {
 public:
  Gamma(By by, const char* key, Argument second)
      : Distribution(
            {key, "gamma", "gamma", {{"shape", Domain::kPositive}, second}, 1, Values::kOpen, {0}}),
        by_(by) {}

  Expr log_density(Expr y, Arguments a) const override {
    return (a[0] * log_rate(a) - log_gamma(a[0])) + xlogy(a[0] - 1, y) - rate(a) * y;
  }
  Expr log_cdf(Expr y, Arguments a) const override {
    return log_gamma_tail(Tail::kLower, rate(a) * y, a[0]);
  }
  Expr log_survival(Expr y, Arguments a) const override {
    return log_gamma_tail(Tail::kUpper, rate(a) * y, a[0]);
  }
  Expr quantile(Tails p, Arguments a) const override { return gamma_quantile(p, a[0]) / rate(a); }
  Expr mean(Arguments a) const override { return by_ == By::kMean ? a[1] : a[0] / rate(a); }
  Expr variance(Arguments a) const override { return mean(a) / rate(a); }
  Vector guess(const SampleSummary& sample, const Vector& known) const override {
    const double shape = known[0] > 0 ? known[0] : sample.mean * sample.mean / sample.variance;
    if (by_ == By::kRate) return {shape, shape / sample.mean};
    return {shape, by_ == By::kScale ? sample.mean / shape : sample.mean};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    const double scale = by_ == By::kRate ? 1 / a[1] : by_ == By::kScale ? a[1] : a[1] / a[0];
    return draw_gamma(stream, a[0]) * scale;
  }

 private:
  Expr rate(Arguments a) const {
    if (by_ == By::kRate) return a[1];
    const Expr inverse = a[1].is(kExp) ? exp(-a[1].argument(0)) : 1 / a[1];
    return by_ == By::kScale ? inverse : a[0] * inverse;
  }
  Expr log_rate(Arguments a) const {
    if (by_ == By::kRate) return log(a[1]);
    return by_ == By::kScale ? -log(a[1]) : log(a[0]) - log(a[1]);
  }

  By by_;
};

}  // namespace

const Distribution& gamma_distribution() {
  static const Gamma one(By::kRate, "gamma", {"rate", Domain::kPositive, 1});
  return one;
}

const Distribution& gamma_scale_distribution() {
  static const Gamma one(By::kScale, "gamma_scale", {"scale", Domain::kPositive, 1});
  return one;
}

const Distribution& gamma_mean_distribution() {
  static const Gamma one(By::kMean, "gamma_mean", {"mu", Domain::kPositive});
  return one;
}

}  // namespace thetahat
