// The binomial distribution, as stats::dbinom.
#include <algorithm>
#include <cmath>

#include "dist/inverse.h"
#include "dist/logs.h"
#include "dist/registry.h"
#include "dist/stirling.h"
#include "dist/variates.h"

namespace thetahat {
namespace {

// (below, above, size, prob)
void run_quantile(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) {
    const double size = x[2][i];
    const double logit = std::log(x[3][i]) - std::log1p(-x[3][i]);
    out[i] = whole_quantile(x[0][i], x[1][i], size * x[3][i], [=](Tail tail, double y) {
      if (y >= size) return tail == Tail::kLower ? 0 : -kInfinity;
      return log_beta_tail(tail, -logit, size - y, y + 1);
    });
  }
}

const Operation kQuantile = {"qbinom", 4, run_quantile, nullptr, 2000};

class Binomial final : public Distribution {
 public:
  Binomial()
      : Distribution({"binom",
                      "binom",
                      "binomial",
                      {{"size", Domain::kCount}, {"prob", Domain::kUnit}},
                      1,
                      Values::kWhole,
                      {0},
                      {kNaN, 0}}) {}

  Expr log_density(Expr y, Arguments a) const override {
    const Expr failures = a[0] - y;
    const Expr log_choose = log_factorial(a[0]) - log_factorial(failures) - log_factorial(y);
    return log_choose + (times(y, log_probability(a[1])) + times(failures, log_complement(a[1])));
  }
  Expr log_cdf(Expr y, Arguments a) const override { return log_tail(Tail::kLower, y, a); }
  Expr log_survival(Expr y, Arguments a) const override { return log_tail(Tail::kUpper, y, a); }
  Expr quantile(Tails p, Arguments a) const override {
    return a[0].graph->apply(kQuantile, {p.below, p.above, a[0], a[1]});
  }
  Expr mean(Arguments a) const override { return a[0] * a[1]; }
  Expr variance(Arguments a) const override { return mean(a) * exp(log_complement(a[1])); }
  Vector guess(const SampleSummary& sample, const Vector& known) const override {
    const double size = known[0] > 0 ? known[0] : 2 * sample.greatest + 1;
    return {size, std::clamp(sample.mean / size, 1e-6, 1 - 1e-6)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return draw_binomial(stream, a[0], a[1]);
  }

 private:
  static Expr log_tail(Tail tail, Expr y, Arguments a) {
    return log_beta_tail(tail, log_complement(a[1]) - log_probability(a[1]), a[0] - y, y + 1);
  }
};

}  // namespace

const Distribution& binomial_distribution() {
  static const Binomial one;
  return one;
}

}  // namespace thetahat
