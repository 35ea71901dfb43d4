// The estimators of fit_ls() and fit_nls(). All that they are given must outlive them.
#ifndef THETAHAT_STUDY_LEAST_SQUARES_H_
#define THETAHAT_STUDY_LEAST_SQUARES_H_

#include <optional>

#include "linear/cross_products.h"
#include "search/curve_fitter.h"
#include "study/estimator.h"
#include "study/sample_errors.h"

namespace thetahat {

std::unique_ptr<Estimator> linear_estimator(const LinearProblem& problem,
                                            const std::optional<SampleErrors>& errors,
                                            ThreadPool& thread_pool);

// With `errors`, the plan must have the columns of add_error_columns(). See CurveErrorFitter for
// `sort_keys`.
std::unique_ptr<Estimator> curve_estimator(const CurvePlan& plan, const Vector& start,
                                           Searching searching,
                                           const std::optional<SampleErrors>& errors,
                                           const double* sort_keys, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_STUDY_LEAST_SQUARES_H_
