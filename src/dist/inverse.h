// Quantiles that have no closed form, found from the tails of dist/incomplete.h.
#ifndef THETAHAT_DIST_INVERSE_H_
#define THETAHAT_DIST_INVERSE_H_

#include <functional>

#include "dist/distribution.h"
#include "dist/incomplete.h"

namespace thetahat {

// Of the gamma with rate 1, and of the logit of a beta variable.
Expr gamma_quantile(Tails p, Expr a);
Expr logit_beta_quantile(Tails p, Expr a, Expr b);
double gamma_quantile(double below, double above, double a);
double logit_beta_quantile(double below, double above, double a, double b);

// The least whole number from 0 whose CDF reaches `below`, searching from `near`.
double whole_quantile(double below, double above, double near,
                      const std::function<double(Tail, double)>& log_tail);

}  // namespace thetahat

#endif  // THETAHAT_DIST_INVERSE_H_
