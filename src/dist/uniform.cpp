// The uniform distribution, as stats::dunif.
#include <cmath>

#include "dist/logs.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Uniform final : public Distribution {
 public:
  Uniform()
      : Distribution({"unif",
                      "unif",
                      "uniform",
                      {{"min", Domain::kReal, 0}, {"max", Domain::kReal, 1}},
                      1,
                      Values::kClosed,
                      {kNaN, 0},
                      {kNaN, 1}}) {}

  Expr log_density(Expr, Arguments a) const override { return -log(a[1] - a[0]); }
  Expr log_cdf(Expr y, Arguments a) const override { return log_below(tails(y, a)); }
  Expr log_survival(Expr y, Arguments a) const override { return log_above(tails(y, a)); }
  Expr quantile(Tails p, Arguments a) const override { return a[0] * p.above + a[1] * p.below; }
  Expr mean(Arguments a) const override { return 0.5 * (a[0] + a[1]); }
  Expr variance(Arguments a) const override { return square(a[1] - a[0]) / 12; }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    const double margin = 0.1 * std::sqrt(sample.variance);
    return {sample.least - margin, sample.greatest + margin};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return a[0] <= a[1] ? a[0] + (a[1] - a[0]) * stream.uniform() : kNaN;
  }

 private:
  static Tails tails(Expr y, Arguments a) {
    return {(y - a[0]) / (a[1] - a[0]), (a[1] - y) / (a[1] - a[0])};
  }
};

}  // namespace

const Distribution& uniform_distribution() {
  static const Uniform one;
  return one;
}

}  // namespace thetahat
