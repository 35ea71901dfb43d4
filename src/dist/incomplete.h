// Logs of the regularised incomplete gamma and beta functions: the tails of the gamma, beta, t,
// Poisson, binomial and negative binomial distributions. They do not underflow, and have exact
// first and second derivatives in every argument.
#ifndef THETAHAT_DIST_INCOMPLETE_H_
#define THETAHAT_DIST_INCOMPLETE_H_

#include "expr/functions.h"

namespace thetahat {

enum class Tail { kLower, kUpper };

// log P(X <= x) or log P(X > x), for X gamma with shape `a` and rate 1.
Expr log_gamma_tail(Tail tail, Expr x, Expr a);
double log_gamma_tail(Tail tail, double x, double a);

// The same for X beta, at the x with this logit, from which x and 1 - x both follow accurately.
Expr log_beta_tail(Tail tail, Expr logit, Expr a, Expr b);
double log_beta_tail(Tail tail, double logit, double a, double b);

// The log densities of that gamma variable, and of the logit of that beta variable.
Expr log_gamma_density(Expr x, Expr a);
Expr log_logit_beta_density(Expr logit, Expr a, Expr b);

// The derivative of the log of the lower beta tail in `a` (0) or `b` (1), and of either gamma tail.
Expr log_gamma_tail_slope(Tail tail, Expr x, Expr a);
Expr log_beta_tail_slope(int shape, Expr logit, Expr a, Expr b);

}  // namespace thetahat

#endif  // THETAHAT_DIST_INCOMPLETE_H_
