// Whether chains agree, and how much their draws are worth: Vehtari, Gelman, Simpson, Carpenter and
// Buerkner (2021), Bayesian Analysis 16, 667-718.
#ifndef THETAHAT_SAMPLE_DIAGNOSTICS_H_
#define THETAHAT_SAMPLE_DIAGNOSTICS_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"

namespace thetahat {

// NaN for what the draws cannot tell: when they are constant, not finite or too few.
struct DrawSummary {
  double mean = kNaN;
  double sd = kNaN;
  double median = kNaN;
  double mcse_mean = kNaN;
  double mcse_sd = kNaN;
  double rhat = kNaN;
  double ess_bulk = kNaN;
  double ess_tail = kNaN;
};

// One summary for each column of `draws`, whose rows run chain after chain.
std::vector<DrawSummary> summarise_draws(const Matrix& draws, int chains, ThreadPool& thread_pool);

// As R's quantile(). Reorders `values`, which must hold some and no NaN.
double sample_quantile(Vector& values, double probability);

// The effective sample size for the mean of `values`, which run chain after chain.
double effective_size(const Vector& values, int chains);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_DIAGNOSTICS_H_
