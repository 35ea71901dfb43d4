// A distribution's functions for any value and any arguments, as stats gives them: NaN where an
// argument is outside its domain, and no probability outside the support.
#ifndef THETAHAT_DIST_CHECKED_H_
#define THETAHAT_DIST_CHECKED_H_

#include <vector>

#include "dist/distribution.h"

namespace thetahat {

// (value, slack): the value where slack >= 0, else minus infinity. It marks an edge of the support.
extern const Operation kSupported;

// (value, lower, upper): the value where it lies in that closed range, else NaN.
extern const Operation kWithin;
Expr within(Expr a, double lower, double upper);

class Checked {
 public:
  Checked(const Distribution& distribution, const Expr* arguments);

  Expr log_density(Expr y) const;

  // For a response that is known to pass those tests of the support that involve no parameter.
  Expr log_density_of_valid(Expr y) const;

  Expr log_cdf(Expr y) const;
  Expr log_survival(Expr y) const;
  Expr quantile(Tails p) const;
  Expr mean() const { return distribution_.mean(arguments_.data()); }
  Expr variance() const { return distribution_.variance(arguments_.data()); }

  // The ends of the support.
  Expr lower() const { return end(distribution_.signature().lower); }
  Expr upper() const { return end(distribution_.signature().upper); }

 private:
  Expr end(const SupportEnd& end) const;
  Expr supported(Expr value, Expr y, bool test_data) const;
  Expr log_tail(Expr y, bool upper_tail) const;

  const Distribution& distribution_;
  std::vector<Expr> arguments_;
};

}  // namespace thetahat

#endif  // THETAHAT_DIST_CHECKED_H_
