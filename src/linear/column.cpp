#include "linear/column.h"

#include "linear/kernels.h"

namespace thetahat {

const double* NumericColumn::read(const RowView& block, double* buffer) const {
  if (real != nullptr) {
    if (block.index == nullptr) return real + block.first;
    gather(real, block, buffer);
  } else if (block.index == nullptr) {
    linear_kernels().from_integers(whole + block.first, static_cast<int>(block.size), buffer);
  } else {
    for (Index i = 0; i < block.size; ++i) buffer[i] = (*this)[block.index[i]];
  }
  return buffer;
}

}  // namespace thetahat
