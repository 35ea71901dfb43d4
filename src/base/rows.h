// Rows stream through the cache in blocks. Subsets, groups and resamples are views, not copies.
#ifndef THETAHAT_BASE_ROWS_H_
#define THETAHAT_BASE_ROWS_H_

#include <algorithm>
#include <vector>

#include "base/types.h"

namespace thetahat {

inline constexpr int kBlockRows = 256;

// `size` rows of the data: index[0], index[1], ... (from zero, repeats allowed) or, where `index`
// is null, first, first + 1, ... A block is a view of at most kBlockRows rows.
struct RowView {
  Index first = 0;
  Index size = 0;
  const int* index = nullptr;

  Index operator[](Index i) const { return index != nullptr ? index[i] : first + i; }

  // At most `count` rows, from position `from` of this view.
  RowView slice(Index from, Index count) const {
    count = std::min(count, size - from);
    return index != nullptr ? RowView{0, count, index + from} : RowView{first + from, count};
  }
};

// `rows` itself if it has at most `most` rows. Otherwise one row from each of `most` equal
// stretches, at irregular places so that no period is aliased; `index` then holds their numbers.
RowView sample_view(const RowView& rows, Index most, std::vector<int>& index);

// Copies the view's rows of `column` to `out`.
template <typename From, typename To>
void gather(const From* column, const RowView& rows, To* out) {
  if (rows.index == nullptr) {
    std::copy_n(column + rows.first, rows.size, out);
  } else {
    for (Index i = 0; i < rows.size; ++i) out[i] = column[rows.index[i]];
  }
}

// Cuts rows into partitions of whole blocks. The cut depends on the problem alone, so results that
// are merged in partition order do not depend on the number of threads.
class RowPartition {
 public:
  // `row_cost` is a rough time per row in nanoseconds; `most` bounds the accumulators' memory.
  RowPartition(Index rows, double row_cost, int most = 32) : rows_(rows) {
    constexpr double kMinPartitionCost = 1e5;
    const double requested = std::clamp(rows * row_cost / kMinPartitionCost, 1.0, 1.0 * most);
    const Index blocks = std::max<Index>(1, (rows + kBlockRows - 1) / kBlockRows);
    const auto partitions = static_cast<Index>(requested);
    length_ = (blocks + partitions - 1) / partitions * kBlockRows;
  }

  int count() const {
    return static_cast<int>(std::max<Index>(1, (rows_ + length_ - 1) / length_));
  }
  Index begin(Index partition) const { return partition * length_; }
  Index end(Index partition) const { return std::min(rows_, (partition + 1) * length_); }

 private:
  Index rows_;
  Index length_;
};

}  // namespace thetahat

#endif  // THETAHAT_BASE_ROWS_H_
