#include "linear/indicator_block.h"

#include <algorithm>
#include <vector>

namespace thetahat {

IndicatorBlock::IndicatorBlock(const DoubleDoubleMatrix& gram, int size) {
  constexpr int kShortest = 64;
  if (size < kShortest) return;
  // Column j is orthogonal to those from reach[j] to j - 1.
  std::vector<int> reach(size);
  for (int j = 0; j < size; ++j) {
    for (reach[j] = j; reach[j] > 0 && gram.high(reach[j] - 1, j) == 0;) --reach[j];
  }
  for (int first = 0; first < size && end_ == 0; ++first) {
    int end = first;
    while (end < size && reach[end] <= first) ++end;
    if (end - first < std::max(kShortest, 8 * first)) continue;
    first_ = first;
    end_ = end;
    factors_ = regressions_ = DoubleDoubleMatrix(end - first, first);
  }
}

void IndicatorBlock::add(const DoubleDoubleMatrix& gram, int j, DoubleDoubleInput column) {
  const int row = j - first_;
  for (int k = 0; k < first_; ++k) {
    const DoubleDouble sum =
        column[k] + precise_kernels().dot(factors_.column(k), column + first_, row);
    factors_.set(row, k, -sum / column[j]);
    regressions_.set(row, k, -gram(k, j) / gram(j, j));
  }
}

void IndicatorBlock::extend(const DoubleDoubleMatrix& weights, int j,
                            DoubleDoubleOutput values) const {
  const DoubleDoubleOutput rest{values.high + first_, values.low + first_};
  std::fill_n(rest.high, j - first_, 0.0);
  std::fill_n(rest.low, j - first_, 0.0);
  for (int k = 0; k < first_; ++k) {
    precise_kernels().add_multiple(weights.column(k), values[k], j - first_, rest);
  }
}

}  // namespace thetahat
