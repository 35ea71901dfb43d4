// See linalg/sparse_rows.h.

void add_product(const SparseView& a, const double* x, int stride, double* out) {
  for (int i = 0; i < a.row_count; ++i, out += stride) {
    const int begin = a.starts[i];
    const int end = a.starts[i + 1];
    for (int lane = 0; lane < stride; lane += kLanes) {
      Lanes sum = load(out + lane);
      for (int k = begin; k < end; ++k) {
        const double* from = x + Index{a.columns[k]} * stride + lane;
        sum = multiply_add(broadcast(a.values[k]), load(from), sum);
      }
      store(out + lane, sum);
    }
  }
}

void add_transposed_product(const SparseView& a, const double* x, int stride, double* out) {
  for (int i = 0; i < a.row_count; ++i, x += stride) {
    for (int k = a.starts[i], end = a.starts[i + 1]; k < end; ++k) {
      const Lanes value = broadcast(a.values[k]);
      double* to = out + Index{a.columns[k]} * stride;
      for (int lane = 0; lane < stride; lane += kLanes) {
        store(to + lane, multiply_add(value, load(x + lane), load(to + lane)));
      }
    }
  }
}

constexpr SparseKernels kSparseKernels = {add_product, add_transposed_product};
