// The loop of many fits, to and from R. See R/study-batch.R.
#ifndef THETAHAT_CONVERT_SAMPLES_H_
#define THETAHAT_CONVERT_SAMPLES_H_

#include "study/estimator.h"

#include "convert.h"

namespace thetahat {

// Fits the `samples` that part_samples() describes, and returns what fit_natively() reads.
Rcpp::List fit_samples_from_r(const EstimatorMaker& make, int dimension, SEXP samples,
                              ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_SAMPLES_H_
