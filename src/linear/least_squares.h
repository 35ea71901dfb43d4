#ifndef THETAHAT_LINEAR_LEAST_SQUARES_H_
#define THETAHAT_LINEAR_LEAST_SQUARES_H_

#include "linear/cross_products.h"
#include "linear/solve.h"

namespace thetahat {

// `solution` is empty unless sums.finite().
struct LinearFit {
  Origin origin;
  CrossProducts sums;
  LinearSolution solution;
};

// Linear least squares on a view of rows, safe on any thread. The products are formed in
// double-double where that is cheap or where double proves too coarse. See cross_products() for
// `other`, and solve() for `kept`.
LinearFit fit_linear(const LinearProblem& problem, const RowView& rows, ThreadPool& thread_pool,
                     const CrossProducts* other = nullptr, KeptFactors* kept = nullptr);

// The fit of each of `count` responses, which are doubles `stride` apart from the problem's own on.
std::vector<LinearFit> fit_linear_columns(const LinearProblem& problem, Index count, Index stride,
                                          const RowView& rows, ThreadPool& thread_pool);

// Whether a pass in double-double would take about a millisecond at most.
bool precision_is_cheap(const Design& design, Index rows);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_LEAST_SQUARES_H_
