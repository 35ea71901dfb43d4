// New responses from the distribution of a part of a likelihood.
#ifndef THETAHAT_LIKELIHOOD_SIMULATE_H_
#define THETAHAT_LIKELIHOOD_SIMULATE_H_

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "dist/distribution.h"
#include "objective/row_function.h"

namespace thetahat {

// Immutable, so threads share it. Draws respect truncation, but are never censored.
class ResponseSimulator {
 public:
  // The part has a "response" that is a column, "argument1" and so on, and perhaps "truncate_lower"
  // and "truncate_upper".
  ResponseSimulator(const Model& model, int part, const Distribution& distribution);

  // Which of Rows::columns the draws are to replace.
  int response_column() const { return response_column_; }

  // The values of each argument on the view of `rows`, to be used for many draws.
  std::vector<Vector> arguments(const Rows& rows, const double* theta,
                                ThreadPool& thread_pool) const;

  // Writes a draw for each row of the view into `out`, which is indexed by row of the data.
  void draw(const Rows& rows, const double* theta, const std::vector<Vector>& arguments,
            RandomStream& stream, double* out, ThreadPool& thread_pool) const;

 private:
  const Distribution& distribution_;
  int response_column_;
  std::vector<std::shared_ptr<const RowFunction>> arguments_;
  std::shared_ptr<const RowFunction> quantile_;  // Of the truncated distribution, at the response.
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_SIMULATE_H_
