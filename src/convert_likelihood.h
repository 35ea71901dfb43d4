// Likelihoods to and from R. See R/fit-ml.R.
#ifndef THETAHAT_CONVERT_LIKELIHOOD_H_
#define THETAHAT_CONVERT_LIKELIHOOD_H_

#include "likelihood/fitter.h"

#include "convert_model.h"

namespace thetahat {

// Reads a result of likelihood_request(). Its components become expressions of the model.
LikelihoodRequest likelihood_request_from_r(SEXP request, ModelFromR& from);

Rcpp::List to_r(const LikelihoodFit& fit, const LikelihoodPlan& plan);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_LIKELIHOOD_H_
