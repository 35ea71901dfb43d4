// The beta distribution, as stats::dbeta.
#include <algorithm>
#include <cmath>

#include "dist/inverse.h"
#include "dist/registry.h"
#include "dist/stirling.h"
#include "dist/variates.h"

namespace thetahat {
namespace {

class Beta final : public Distribution {
 public:
  Beta()
      : Distribution({"beta",
                      "beta",
                      "beta",
                      {{"shape1", Domain::kPositive}, {"shape2", Domain::kPositive}},
                      0,
                      Values::kOpen,
                      {0},
                      {1}}) {}

  Expr log_density(Expr y, Arguments a) const override {
    return xlogy(a[0] - 1, y) + times(a[1] - 1, log1p(-y)) - log_beta(a[0], a[1]);
  }
  Expr log_cdf(Expr y, Arguments a) const override {
    return log_beta_tail(Tail::kLower, log(y) - log1p(-y), a[0], a[1]);
  }
  Expr log_survival(Expr y, Arguments a) const override {
    return log_beta_tail(Tail::kUpper, log(y) - log1p(-y), a[0], a[1]);
  }
  Expr quantile(Tails p, Arguments a) const override {
    return logistic(logit_beta_quantile(p, a[0], a[1]));
  }
  Expr mean(Arguments a) const override { return a[0] / (a[0] + a[1]); }
  Expr variance(Arguments a) const override {
    return a[0] * a[1] / (square(a[0] + a[1]) * (a[0] + a[1] + 1));
  }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    const double total = std::max(sample.mean * (1 - sample.mean) / sample.variance - 1, 0.1);
    return {total * sample.mean, total * (1 - sample.mean)};
  }

  // Each gamma variate is drawn as its log, since one with a tiny shape underflows.
  double draw_valid(RandomStream& stream, const double* a) const override {
    const auto log_variate = [&stream](double shape) {
      const double shrink = std::log(stream.uniform()) / shape;
      return std::log(draw_gamma(stream, shape + 1)) + shrink;
    };
    const double first = log_variate(a[0]);
    return 1 / (1 + std::exp(log_variate(a[1]) - first));
  }
};

}  // namespace

const Distribution& beta_distribution() {
  static const Beta one;
  return one;
}

}  // namespace thetahat
