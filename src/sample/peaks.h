// The maxima of a density in unbounded coordinates, and their shapes.
#ifndef THETAHAT_SAMPLE_PEAKS_H_
#define THETAHAT_SAMPLE_PEAKS_H_

#include <vector>

#include "base/thread_pool.h"
#include "objective/objective.h"
#include "optimize/maximize.h"
#include "sample/metric.h"

namespace thetahat {

// Each coordinate's own scale at `centre`, from differences of the gradient.
Metric diagonal_frame(Density& density, const Vector& centre, ThreadPool& thread_pool);

// The peak above `start`. Its mass is zero if the density is zero at the start. Where parameters
// are so correlated that the Hessian has lost its digits, it goes on in coordinates where they are
// not.
PosteriorMode optimize_from(Density& density, const Vector& start, const AscentOptions& options,
                            ThreadPool& thread_pool);

// The distinct peaks above `starts`, greatest mass first, without those of negligible mass.
// A local optimisation that runs off to an end of its parameter's range counts only if all of them
// do.
std::vector<PosteriorMode> find_peaks(Density& density, const Ranges& ranges,
                                      const std::vector<Vector>& starts, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_PEAKS_H_
