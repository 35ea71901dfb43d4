#include "dist/registry.h"

namespace thetahat {

// The first of a name is the parameterisation that unnamed arguments follow.
const std::vector<const Distribution*>& distributions() {
  static const std::vector<const Distribution*> all = {
      &normal_distribution(),
      &lognormal_distribution(),
      &cauchy_distribution(),
      &logistic_distribution(),
      &student_distribution(),
      &laplace_distribution(),
      &gumbel_distribution(),
      &uniform_distribution(),
      &exponential_distribution(),
      &gamma_distribution(),
      &gamma_scale_distribution(),
      &gamma_mean_distribution(),
      &weibull_distribution(),
      &loglogistic_distribution(),
      &beta_distribution(),
      &bernoulli_distribution(),
      &binomial_distribution(),
      &poisson_distribution(),
      &geometric_distribution(),
      &negative_binomial_distribution(),
      &negative_binomial_mean_distribution(),
  };
  return all;
}

const Distribution* find_distribution(std::string_view key) {
  for (const Distribution* distribution : distributions()) {
    if (distribution->signature().key == key) return distribution;
  }
  return nullptr;
}

}  // namespace thetahat
