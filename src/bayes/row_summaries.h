// What a posterior says of each row, without holding a value for every row at every point.
#ifndef THETAHAT_BAYES_ROW_SUMMARIES_H_
#define THETAHAT_BAYES_ROW_SUMMARIES_H_

#include <vector>

#include "base/thread_pool.h"
#include "dist/distribution.h"
#include "objective/row_function.h"

namespace thetahat {

struct RowQuestion {
  // One value at each point or, with a `distribution`, its arguments, from which one is drawn.
  // Every row then has the same random numbers.
  std::vector<RowTerm> terms;
  const Distribution* distribution = nullptr;
  Vector probabilities;

  // If positive, the points run in so many chains and the values are logarithms. The answer is then
  // only the effective sample size of their exponentials.
  int chains = 0;
};

// For each row, the mean, sd and quantiles of its values. `points` has a column for each point.
Matrix summarise_rows(const RowQuestion& question, const Matrix& points, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_BAYES_ROW_SUMMARIES_H_
