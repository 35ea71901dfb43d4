// The estimator of fit_bayes(). The plan and the thread pool must outlive it.
#ifndef THETAHAT_STUDY_POSTERIOR_H_
#define THETAHAT_STUDY_POSTERIOR_H_

#include <cstdint>

#include "bayes/plan.h"
#include "study/estimator.h"

namespace thetahat {

// Keep in step with `loss_estimates` in R.
enum class Centre { kMean, kMedian, kMode };

struct PosteriorSummary {
  Centre centre = Centre::kMean;
  double level = kNaN;  // Of the credible intervals, or NaN for none.
  double plateau = 0;   // A posterior with one of BayesFit::plateaus above this is improper.
  std::uint64_t seed = 0;
};

// The deviance is minus twice the log likelihood at the posterior mean.
std::unique_ptr<Estimator> posterior_estimator(const BayesPlan& plan,
                                               const PosteriorSummary& requested,
                                               ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_STUDY_POSTERIOR_H_
