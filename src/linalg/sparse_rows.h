// A sparse matrix in compressed rows, and its products with several vectors at once.
#ifndef THETAHAT_LINALG_SPARSE_ROWS_H_
#define THETAHAT_LINALG_SPARSE_ROWS_H_

#include <vector>

#include "base/types.h"

namespace thetahat {

// Borrowed rows. Row i has the entries starts[i] to starts[i + 1] - 1.
struct SparseView {
  int row_count;
  const int* starts;
  const int* columns;
  const double* values;
};

struct SparseRows {
  std::vector<int> starts = {0};
  std::vector<int> columns;
  Vector values;

  int row_count() const { return count_of(starts) - 1; }
  SparseView view(int first, int count) const {
    return {count, starts.data() + first, columns.data(), values.data()};
  }
  SparseView view() const { return view(0, row_count()); }
};

SparseRows transpose_sparse(const SparseRows& a, int column_count);

// The dense operands are interleaved vectors: element j of all of them is `stride` adjacent values.
// `stride` comes from get_interleaved_stride().
struct SparseKernels {
  void (*add_product)(const SparseView& a, const double* x, int stride, double* out);
  void (*add_transposed_product)(const SparseView& a, const double* x, int stride, double* out);
};

const SparseKernels& sparse_kernels();

int get_interleaved_stride(int vector_count);

}  // namespace thetahat

#endif  // THETAHAT_LINALG_SPARSE_ROWS_H_
