// What starting values are read from.
#ifndef THETAHAT_LIKELIHOOD_SUMMARY_H_
#define THETAHAT_LIKELIHOOD_SUMMARY_H_

#include <memory>

#include "base/thread_pool.h"
#include "dist/distribution.h"
#include "objective/row_function.h"

namespace thetahat {

inline constexpr Index kSummaryRows = 2000;

// The finite values of a function on at most kSummaryRows of `rows`, sorted.
Vector sorted_sample(const std::shared_ptr<const RowFunction>& function, const Rows& rows,
                     const double* theta, ThreadPool& thread_pool);

// All NaN if there are no values.
SampleSummary summarize(const Vector& sorted);

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_SUMMARY_H_
