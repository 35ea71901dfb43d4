#include "optimize/identify.h"

#include <algorithm>
#include <cmath>

#include "optimize/column_factor.h"

namespace thetahat {

Identification identify(const Linearization& local, const ParameterSpace& space,
                        const Vector& theta, double rank_tolerance) {
  const int size = space.size();
  Identification result;
  result.states.assign(size, ParameterState::kEstimated);
  std::vector<int> columns;
  for (int j = 0; j < size; ++j) {
    if (space.is_fixed(j)) {
      result.states[j] = ParameterState::kFixed;
    } else if (theta[j] <= space.lower[j] || theta[j] >= space.upper[j]) {
      result.states[j] = ParameterState::kOnBound;
    } else {
      columns.push_back(j);
    }
  }

  ColumnFactor free;
  free.compute(local, local.projection, columns, rank_tolerance);
  result.rank = free.rank();
  result.root = free.upper.invert(free.kept, size);

  // Each dropped column is a combination of kept ones, and all that take part are undetermined.
  check_dense_size(size, count_of(free.dropped));
  result.null_space.reset(size, count_of(free.dropped));
  ColumnFactor combination;
  Vector column;
  Vector weights;
  for (int d = 0; d < count_of(free.dropped); ++d) {
    const int j = free.dropped[d];
    result.states[j] = ParameterState::kUndetermined;
    result.null_space(j, d) = 1;
    const double own = column_length(local, j);
    if (!std::isnormal(own * own)) continue;
    column.assign(size, 0.0);
    const Linearization::Column slopes = local.column(j);
    std::copy_n(slopes.values, slopes.count, column.data() + slopes.first);
    columns.assign(free.kept.begin(), free.kept.begin() + free.ranks_at_drops[d]);
    combination.compute(local, column, columns, 0);
    combination.solve(weights);
    for (int k = 0; k < combination.rank(); ++k) {
      const int other = combination.kept[k];
      if (std::abs(weights[k]) * column_length(local, other) <= std::sqrt(rank_tolerance) * own)
        continue;
      result.states[other] = ParameterState::kUndetermined;
      result.null_space(other, d) = -weights[k];
    }
  }
  return result;
}

}  // namespace thetahat
