// Elementary and special functions on expressions.
#ifndef THETAHAT_EXPR_FUNCTIONS_H_
#define THETAHAT_EXPR_FUNCTIONS_H_

#include "expr/arithmetic.h"
#include "expr/graph.h"

namespace thetahat {

// For code that reads the structure of a graph. The arguments of kPow are base, exponent and
// log(base); a small whole or half exponent becomes products and square roots instead.
extern const Operation kExp, kLog, kLog1p, kExpm1, kPow, kSin, kCos, kTan, kAsin, kAcos, kAtan,
    kAtan2, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh, kLogistic, kLog1pExp, kLogSumExp, kGamma,
    kLogGamma, kPolygamma, kNormalCdf, kLogNormalCdf, kNormalQuantile;

Expr exp(Expr a);
Expr log(Expr a);
Expr log1p(Expr a);
Expr expm1(Expr a);
Expr pow(Term base, Term exponent);
Expr sin(Expr a);
Expr cos(Expr a);
Expr atan(Expr a);

Expr xlogy(Term x, Expr y);        // x log(y), and 0 where x is 0
Expr logistic(Expr a);             // 1 / (1 + exp(-a))
Expr log1pexp(Expr a);             // log(1 + exp(a))
Expr log_sum_exp(Expr a, Expr b);  // log(exp(a) + exp(b))

Expr log_gamma(Expr a);
Expr polygamma(int order, Expr a);
Expr normal_cdf(Expr a);
Expr log_normal_cdf(Expr a);
Expr normal_quantile(Expr p);

}  // namespace thetahat

#endif  // THETAHAT_EXPR_FUNCTIONS_H_
