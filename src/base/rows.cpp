#include "base/rows.h"

#include "base/random.h"

namespace thetahat {

RowView sample_view(const RowView& rows, Index most, std::vector<int>& index) {
  if (rows.size <= most) return rows;
  RandomStream random(0, 0);
  index.resize(most);
  for (Index k = 0; k < most; ++k) {
    const Index from = k * rows.size / most;
    index[k] = static_cast<int>(rows[from + random.below((k + 1) * rows.size / most - from)]);
  }
  return {0, most, index.data()};
}

}  // namespace thetahat
