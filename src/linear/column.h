#ifndef THETAHAT_LINEAR_COLUMN_H_
#define THETAHAT_LINEAR_COLUMN_H_

#include <climits>

#include "base/rows.h"

namespace thetahat {

// A borrowed column of doubles or of integers, whose least value stands for a missing one.
struct NumericColumn {
  const double* real = nullptr;
  const int* whole = nullptr;

  bool present() const { return real != nullptr || whole != nullptr; }

  double operator[](Index row) const {
    if (real != nullptr) return real[row];
    return whole[row] == INT_MIN ? kNaN : whole[row];
  }

  // The values of a block: in place where possible, else in `buffer`.
  const double* read(const RowView& block, double* buffer) const;
};

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_COLUMN_H_
