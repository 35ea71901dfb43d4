// One expression at many values of the parameters: draws, replicates or the fits of groups.
#ifndef THETAHAT_STUDY_POINTS_H_
#define THETAHAT_STUDY_POINTS_H_

#include "base/thread_pool.h"
#include "base/types.h"
#include "objective/row_function.h"

namespace thetahat {

struct Points {
  Index dimension;
  Index count;
  const double* thetas;       // One after another.
  const double* covariances;  // Likewise, or null. NaN in the rows of parameters that have none.
  const int* ends;            // Null if each point has all rows; else where its run of them ends.
};

// Writes the values of one point after another and, given covariances and a term of order 1, their
// variances by the delta method.
void evaluate_points(const RowTerm& term, const Points& points, double* values, double* variances,
                     ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_STUDY_POINTS_H_
