// A linear model under an ErrorModel.
#ifndef THETAHAT_ERRORS_LINEAR_ERRORS_H_
#define THETAHAT_ERRORS_LINEAR_ERRORS_H_

#include "errors/error_model.h"
#include "linear/least_squares.h"

namespace thetahat {

// Scratch columns over the rows of the data, which fits of many samples reuse.
struct LinearWorkspace {
  Vector weights;
  Vector response;
};

// Turns `fit`, the ordinary fit of `problem` on `rows`, into that under `model`. Its sums are then
// those of the whitened rows, or of a robust fit's pseudo-observations.
ErrorFit fit_linear_errors(LinearFit& fit, const LinearProblem& problem, const RowView& rows,
                           const ErrorModel& model, LinearWorkspace& workspace,
                           ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_LINEAR_ERRORS_H_
