// The exponential distribution, as stats::dexp.
#include <cmath>

#include "dist/logs.h"
#include "dist/registry.h"

namespace thetahat {
namespace {

class Exponential final : public Distribution {
 public:
  Exponential()
      : Distribution({"exp",
                      "exp",
                      "exponential",
                      {{"rate", Domain::kPositive, 1}},
                      0,
                      Values::kClosed,
                      {0}}) {}

  Expr log_density(Expr y, Arguments a) const override { return log(a[0]) - a[0] * y; }
  Expr log_cdf(Expr y, Arguments a) const override { return log1mexp(log_survival(y, a)); }
  Expr log_survival(Expr y, Arguments a) const override { return -(a[0] * y); }
  Expr quantile(Tails p, Arguments a) const override { return -log_above(p) / a[0]; }
  Expr mean(Arguments a) const override { return 1 / a[0]; }
  Expr variance(Arguments a) const override { return square(mean(a)); }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {1 / sample.mean};
  }
  double draw_valid(RandomStream& stream, const double* a) const override {
    return -std::log(stream.uniform()) / a[0];
  }
};

}  // namespace

const Distribution& exponential_distribution() {
  static const Exponential one;
  return one;
}

}  // namespace thetahat
