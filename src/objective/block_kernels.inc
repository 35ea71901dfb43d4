// See objective/block_kernels.h. Four running sums hide the latency of an addition.

template <bool kWithFactor>
THETAHAT_INLINE double reduce(const double* x, const double* y, Index count) {
  Lanes sums[4] = {};
  Index i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const Lanes term = load(x + i + k * kLanes);
      sums[k] =
          kWithFactor ? multiply_add(term, load(y + i + k * kLanes), sums[k]) : sums[k] + term;
    }
  }
  Lanes total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; i + kLanes <= count; i += kLanes) {
    total = kWithFactor ? multiply_add(load(x + i), load(y + i), total) : total + load(x + i);
  }
  double result = sum_lanes(total);
  for (; i < count; ++i) result += kWithFactor ? x[i] * y[i] : x[i];
  return result;
}

double sum(const double* x, int count) { return reduce<false>(x, x, count); }
double dot(const double* x, const double* y, int count) { return reduce<true>(x, y, count); }

void multiply(const double* x, const double* y, double* out, int count) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) store(out + i, load(x + i) * load(y + i));
  for (; i < count; ++i) out[i] = x[i] * y[i];
}

// Applies I - tau u u', with u = (1, scale * pivot), to kWidth columns and their entries in one row
// of the factor.
template <int kWidth>
THETAHAT_INLINE void reflect(const double* pivot, double scale, double tau, double* block,
                             Index rows, double* entries, Index stride) {
  Lanes even[kWidth] = {};
  Lanes odd[kWidth] = {};
  Index i = 0;
  for (; i + 2 * kLanes <= rows; i += 2 * kLanes) {
    const Lanes first = load(pivot + i);
    const Lanes second = load(pivot + i + kLanes);
#pragma GCC unroll 4
    for (int k = 0; k < kWidth; ++k) {
      even[k] = multiply_add(first, load(block + k * rows + i), even[k]);
      odd[k] = multiply_add(second, load(block + k * rows + i + kLanes), odd[k]);
    }
  }
  Lanes steps[kWidth];
#pragma GCC unroll 4
  for (int k = 0; k < kWidth; ++k) {
    if (i < rows) even[k] = multiply_add(load(pivot + i), load(block + k * rows + i), even[k]);
    const double along = tau * (entries[k * stride] + scale * sum_lanes(even[k] + odd[k]));
    entries[k * stride] -= along;
    steps[k] = broadcast(-along * scale);
  }
  for (i = 0; i < rows; i += kLanes) {
    const Lanes direction = load(pivot + i);
#pragma GCC unroll 4
    for (int k = 0; k < kWidth; ++k) {
      double* at = block + k * rows + i;
      store(at, multiply_add(steps[k], direction, load(at)));
    }
  }
}

void absorb(MatrixRef triangle, double* block, int rows, int columns) {
  double* factor = triangle.data;
  const Index stride = triangle.stride;
  for (Index j = 0; j < columns; ++j) {
    const double* pivot = block + j * rows;
    const double below = dot(pivot, pivot, rows);
    if (below == 0) continue;
    double& diagonal = factor[j + j * stride];
    const double reflected = -std::copysign(std::sqrt(diagonal * diagonal + below), diagonal);
    const double scale = 1 / (diagonal - reflected);
    const double tau = (reflected - diagonal) / reflected;
    diagonal = reflected;
    Index k = j + 1;
    for (; k + 4 <= columns; k += 4) {
      reflect<4>(pivot, scale, tau, block + k * rows, rows, factor + j + k * stride, stride);
    }
    for (; k + 2 <= columns; k += 2) {
      reflect<2>(pivot, scale, tau, block + k * rows, rows, factor + j + k * stride, stride);
    }
    if (k < columns) {
      reflect<1>(pivot, scale, tau, block + k * rows, rows, factor + j + k * stride, stride);
    }
  }
}

constexpr BlockKernels kBlockKernels = {sum, dot, multiply, absorb};
