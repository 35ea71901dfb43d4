// The estimator of fit_ml(). All that it is given must outlive it.
#ifndef THETAHAT_STUDY_LIKELIHOOD_H_
#define THETAHAT_STUDY_LIKELIHOOD_H_

#include "likelihood/fitter.h"
#include "study/estimator.h"

namespace thetahat {

// `model` is the one that the plan was made from. The deviance is minus twice the log likelihood.
std::unique_ptr<Estimator> likelihood_estimator(const Model& model, const LikelihoodPlan& plan,
                                                const Vector& start, Searching searching,
                                                ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_STUDY_LIKELIHOOD_H_
