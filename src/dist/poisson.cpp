// The Poisson distribution, as stats::dpois.
#include <algorithm>
#include <cmath>

#include "dist/inverse.h"
#include "dist/registry.h"
#include "dist/stirling.h"
#include "dist/variates.h"

namespace thetahat {
namespace {

// (below, above, lambda)
void run_quantile(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) {
    const double lambda = x[2][i];
    out[i] = whole_quantile(x[0][i], x[1][i], lambda, [=](Tail tail, double y) {
      return log_gamma_tail(tail == Tail::kLower ? Tail::kUpper : Tail::kLower, lambda, y + 1);
    });
  }
}

const Operation kQuantile = {"qpois", 3, run_quantile, nullptr, 1000};

class Poisson final : public Distribution {
 public:
  Poisson()
      : Distribution(
            {"pois", "pois", "Poisson", {{"lambda", Domain::kPositive}}, 0, Values::kWhole, {0}}) {}

  Expr log_density(Expr y, Arguments a) const override {
    return xlogy(y, a[0]) - a[0] - log_factorial(y);
  }
  Expr log_cdf(Expr y, Arguments a) const override {
    return log_gamma_tail(Tail::kUpper, a[0], y + 1);
  }
  Expr log_survival(Expr y, Arguments a) const override {
    return log_gamma_tail(Tail::kLower, a[0], y + 1);
  }
  Expr quantile(Tails p, Arguments a) const override {
    return a[0].graph->apply(kQuantile, {p.below, p.above, a[0]});
  }
  Expr mean(Arguments a) const override { return a[0]; }
  Expr variance(Arguments a) const override { return a[0]; }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {std::max(sample.mean, 1e-3)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return draw_poisson(stream, a[0]);
  }
};

}  // namespace

const Distribution& poisson_distribution() {
  static const Poisson one;
  return one;
}

}  // namespace thetahat
