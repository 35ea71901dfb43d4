// Special functions. All are safe on any thread, and give NaN or an infinity rather than throw.
#ifndef THETAHAT_BASE_SPECIAL_H_
#define THETAHAT_BASE_SPECIAL_H_

namespace thetahat::special {

inline constexpr double kLogRootTwoPi = 0.918938533204672741780329736405617640;

double gamma(double x);
double log_gamma(double x);

// The derivative of log_gamma of order `order` + 1: digamma at 0, trigamma at 1.
double polygamma(int order, double x);

double normal_cdf(double x);
double log_normal_cdf(double x);
double normal_quantile(double p);

}  // namespace thetahat::special

#endif  // THETAHAT_BASE_SPECIAL_H_
