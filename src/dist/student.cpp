// Student's t with a location and a scale. With infinite df it is the normal.
#include <cmath>

#include "base/special.h"
#include "dist/inverse.h"
#include "dist/location_scale.h"
#include "dist/registry.h"
#include "dist/stirling.h"
#include "dist/variates.h"

namespace thetahat {
namespace {

class Student final : public LocationScale {
 public:
  Student()
      : LocationScale({"student",
                       "student",
                       "Student t",
                       {{"df", Domain::kPositive},
                        {"location", Domain::kReal, 0},
                        {"scale", Domain::kPositive, 1}},
                       1}) {}

  Expr standard_log_density(Expr z, Arguments a) const override {
    const Expr df = a[0];
    const Expr finite = log_rising_ratio(0.5 * df, 0.5) - (0.5 * (df + 1)) * log1p(square(z) / df);
    return select(is_normal(a), -0.5 * square(z), finite) - special::kLogRootTwoPi;
  }

  // df / (df + z^2) is beta with shapes df / 2 and 1 / 2. Its logit is infinite at z = 0, so there
  // the tangent stands in.
  Expr standard_log_cdf(Expr z, Arguments a) const override {
    const Expr half = z.graph->constant(0.5);
    const Expr log_tail =
        std::log(0.5) + log_beta_tail(Tail::kLower, log(a[0]) - 2 * log(abs(z)), 0.5 * a[0], half);
    const Expr tangent = log(0.5 + z * exp(standard_log_density(z.graph->constant(0), a)));
    const Expr finite =
        select(less(abs(z), 1e-6), tangent, select(less(z, 0), log_tail, log1p(-exp(log_tail))));
    return select(is_normal(a), log_normal_cdf(z), finite);
  }

  Expr standard_quantile(Tails p, Arguments a) const override {
    const Expr small = minimum(p.below, p.above);
    const Expr logit =
        logit_beta_quantile({2 * small, 1 - 2 * small}, 0.5 * a[0], small.graph->constant(0.5));
    return symmetric_quantile(
        p, select(is_normal(a), -normal_quantile(small), sqrt(a[0]) * exp(-0.5 * logit)));
  }

  double standard_draw(RandomStream& stream, const double* a) const override {
    const double z = stream.normal();
    return a[0] == kInfinity ? z : z * std::sqrt(0.5 * a[0] / draw_gamma(stream, 0.5 * a[0]));
  }

  Expr mean(Arguments a) const override { return select(less(1, a[0]), location(a), kNaN); }
  Expr variance(Arguments a) const override {
    return select(less(2, a[0]), square(scale(a)) / (1 - 2 / a[0]), kInfinity);
  }
  Vector guess(const SampleSummary& sample, const Vector&) const override {
    return {5, sample.median, 1.4 * sample.median_deviation};
  }

 private:
  static Expr is_normal(Arguments a) { return equal(a[0], kInfinity); }
};

}  // namespace

const Distribution& student_distribution() {
  static const Student one;
  return one;
}

}  // namespace thetahat
