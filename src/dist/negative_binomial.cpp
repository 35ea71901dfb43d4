// The negative binomial distribution, as stats::dnbinom, by its probability or by its mean. With an
// infinite size it is the Poisson.
#include <algorithm>
#include <cmath>

#include "dist/inverse.h"
#include "dist/registry.h"
#include "dist/stirling.h"
#include "dist/variates.h"

namespace thetahat {
namespace {

// (below, above, size, mu)
void run_quantile(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) {
    const double size = x[2][i];
    const double mu = x[3][i];
    out[i] =
        size == kInfinity ? kNaN : whole_quantile(x[0][i], x[1][i], mu, [=](Tail tail, double y) {
          return log_beta_tail(tail, std::log(size / mu), size, y + 1);
        });
  }
}

const Operation kQuantile = {"qnbinom", 4, run_quantile, nullptr, 2000};

class NegativeBinomial final : public Distribution {
 public:
  explicit NegativeBinomial(bool by_mean)
      : Distribution(
            {by_mean ? "nbinom_mu" : "nbinom",
             "nbinom",
             "negative binomial",
             {{"size", Domain::kPositive},
              by_mean ? Argument{"mu", Domain::kPositive} : Argument{"prob", Domain::kUnit}},
             1,
             Values::kWhole,
             {0}}),
        by_mean_(by_mean) {}

  Expr log_density(Expr y, Arguments a) const override {
    const Expr size = a[0];
    const Expr mu = mean(a);
    const Expr finite = log_rising_ratio(size, y) - (size + y) * log1p(mu / size);
    return xlogy(y, mu) + select(is_poisson(a), -mu, finite) - log_factorial(y);
  }
  Expr log_cdf(Expr y, Arguments a) const override {
    const Expr mu = mean(a);
    return select(is_poisson(a), poisson_distribution().log_cdf(y, &mu),
                  log_tail(Tail::kLower, y, a));
  }
  Expr log_survival(Expr y, Arguments a) const override {
    const Expr mu = mean(a);
    return select(is_poisson(a), poisson_distribution().log_survival(y, &mu),
                  log_tail(Tail::kUpper, y, a));
  }
  Expr quantile(Tails p, Arguments a) const override {
    const Expr mu = mean(a);
    return select(is_poisson(a), poisson_distribution().quantile(p, &mu),
                  mu.graph->apply(kQuantile, {p.below, p.above, a[0], mu}));
  }
  Expr mean(Arguments a) const override { return by_mean_ ? a[1] : a[0] * (1 - a[1]) / a[1]; }
  Expr variance(Arguments a) const override { return mean(a) * (1 + mean(a) / a[0]); }
  Vector guess(const SampleSummary& sample, const Vector& known) const override {
    const double mu = std::max(sample.mean, 1e-3);
    const double size =
        known[0] > 0 ? known[0] : mu * mu / std::max(sample.variance - mu, 0.1 * mu);
    return {size, by_mean_ ? mu : size / (size + mu)};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    const double mu = by_mean_ ? a[1] : a[0] * (1 - a[1]) / a[1];
    if (a[0] == kInfinity) return draw_poisson(stream, mu);
    return a[0] == 0 ? 0 : draw_poisson(stream, draw_gamma(stream, a[0]) * mu / a[0]);
  }

 private:
  static Expr is_poisson(Arguments a) { return equal(a[0], kInfinity); }
  Expr log_tail(Tail tail, Expr y, Arguments a) const {
    return log_beta_tail(tail, log(a[0]) - log(mean(a)), a[0], y + 1);
  }

  bool by_mean_;
};

}  // namespace

const Distribution& negative_binomial_distribution() {
  static const NegativeBinomial one(false);
  return one;
}

const Distribution& negative_binomial_mean_distribution() {
  static const NegativeBinomial one(true);
  return one;
}

}  // namespace thetahat
