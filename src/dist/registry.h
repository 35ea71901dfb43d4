// Each distribution by its C++ name. Elsewhere, find them by key: see dist/distribution.h.
#ifndef THETAHAT_DIST_REGISTRY_H_
#define THETAHAT_DIST_REGISTRY_H_

#include "dist/distribution.h"

namespace thetahat {

inline constexpr double kEulerGamma = 0.577215664901532860606512090082402431;

const Distribution& normal_distribution();
const Distribution& lognormal_distribution();
const Distribution& cauchy_distribution();
const Distribution& logistic_distribution();
const Distribution& student_distribution();
const Distribution& laplace_distribution();
const Distribution& gumbel_distribution();
const Distribution& uniform_distribution();
const Distribution& exponential_distribution();
const Distribution& gamma_distribution();
const Distribution& gamma_scale_distribution();
const Distribution& gamma_mean_distribution();
const Distribution& weibull_distribution();
const Distribution& loglogistic_distribution();
const Distribution& beta_distribution();
const Distribution& bernoulli_distribution();
const Distribution& binomial_distribution();
const Distribution& poisson_distribution();
const Distribution& geometric_distribution();
const Distribution& negative_binomial_distribution();
const Distribution& negative_binomial_mean_distribution();

}  // namespace thetahat

#endif  // THETAHAT_DIST_REGISTRY_H_
