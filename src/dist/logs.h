// Logarithms of probabilities that keep their digits where the probability itself would not.
#ifndef THETAHAT_DIST_LOGS_H_
#define THETAHAT_DIST_LOGS_H_

#include "dist/distribution.h"

namespace thetahat {

// log(p) and log(1 - p), which look through the inverse of a link.
Expr log_probability(Expr p);
Expr log_complement(Expr p);

// The same, from whichever of the two tails is smaller.
Expr log_below(Tails p);
Expr log_above(Tails p);

// log(1 - exp(a)) for a <= 0, and log(1 - exp(-exp(t))).
Expr log1mexp(Expr a);
Expr log_extreme_cdf(Expr t);

// log P(a < Y <= b), from the log CDF and log survival function at each end.
Expr log_between(Expr log_cdf_a, Expr log_cdf_b, Expr log_survival_a, Expr log_survival_b);

// The identity. It marks the log of a density, whose weight in a sum may not be negative.
extern const Operation kLogDensity;

// Whether `a` is made from a density.
bool holds_density(Expr a);

// log(a) for any sum, product or power of exponentials, such as a mixture of densities, without
// forming an exponential that could underflow. Other terms may be 0 or negative.
Expr stable_log(Expr a);

}  // namespace thetahat

#endif  // THETAHAT_DIST_LOGS_H_
