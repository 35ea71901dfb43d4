#include "linalg/sparse_rows.h"

#include <numeric>

#define THETAHAT_KERNEL_BODY "linalg/sparse_rows.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {

const SparseKernels& sparse_kernels() { return THETAHAT_ACTIVE_KERNELS(kSparseKernels); }

int get_interleaved_stride(int vector_count) {
  return (vector_count + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
}

SparseRows transpose_sparse(const SparseRows& a, int column_count) {
  SparseRows result{std::vector<int>(column_count + 1), a.columns, a.values};
  for (const int column : a.columns) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<int> next = result.starts;
  for (int i = 0; i < a.row_count(); ++i) {
    for (int k = a.starts[i]; k < a.starts[i + 1]; ++k) {
      const int target = next[a.columns[k]]++;
      result.columns[target] = i;
      result.values[target] = a.values[k];
    }
  }
  return result;
}

}  // namespace thetahat
