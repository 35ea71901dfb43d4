// A linear model with absorbed factors, under weights that depend on its fitted values.
#ifndef THETAHAT_ERRORS_WITHIN_ERRORS_H_
#define THETAHAT_ERRORS_WITHIN_ERRORS_H_

#include "errors/error_model.h"
#include "linear/within_regression.h"

namespace thetahat {

// `observations` has one response. `offset` is by position, or null. The model must be neither
// robust nor correlated.
ErrorFit fit_within_errors(const Design& design, const Observations& observations,
                           const double* offset, FactorSystem& system, const ErrorModel& model,
                           ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_WITHIN_ERRORS_H_
