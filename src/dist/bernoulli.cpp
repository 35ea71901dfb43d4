// The Bernoulli distribution: a binomial of one trial.
#include <algorithm>
#include <cmath>

#include "dist/logs.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Bernoulli final : public Distribution {
 public:
  Bernoulli()
      : Distribution(
            {"bern", "bern", "Bernoulli", {{"prob", Domain::kUnit}}, 0, Values::kWhole, {0}, {1}}) {
  }

  // Under a symmetric link, a change of sign gives the other outcome.
  Expr log_density(Expr y, Arguments a) const override {
    if (a[0].is(kLogistic)) return -log1pexp((1 - 2 * y) * a[0].argument(0));
    if (a[0].is(kNormalCdf)) return log_normal_cdf((2 * y - 1) * a[0].argument(0));
    return select(y, log_probability(a[0]), log_complement(a[0]));
  }
  Expr log_cdf(Expr, Arguments a) const override { return log_complement(a[0]); }
  Expr log_survival(Expr, Arguments a) const override { return log_probability(a[0]); }
  Expr quantile(Tails p, Arguments a) const override { return less(p.above, a[0]); }
  Expr mean(Arguments a) const override { return a[0]; }
  Expr variance(Arguments a) const override { return a[0] * exp(log_complement(a[0])); }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {std::clamp(sample.mean, 1e-3, 1 - 1e-3)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return stream.uniform() < a[0] ? 1 : 0;
  }
};

}  // namespace

const Distribution& bernoulli_distribution() {
  static const Bernoulli one;
  return one;
}

}  // namespace thetahat
