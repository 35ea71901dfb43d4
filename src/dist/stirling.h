// Ratios of gamma functions that keep their digits when the arguments are huge, as they are where
// the negative binomial nears the Poisson and Student's t nears the normal.
#ifndef THETAHAT_DIST_STIRLING_H_
#define THETAHAT_DIST_STIRLING_H_

#include "expr/functions.h"

namespace thetahat {

// log(Gamma(s + y) / (Gamma(s) s^y)), which tends to 0 as s grows.
Expr log_rising_ratio(Expr s, Term y);

Expr log_beta(Expr a, Expr b);
double log_beta(double a, double b);

// log(y!), quick for small whole numbers.
Expr log_factorial(Expr y);

}  // namespace thetahat

#endif  // THETAHAT_DIST_STIRLING_H_
