// The bodies of linear/kernels.h. Loops of fixed length are unrolled so that their arrays become
// registers.

template <int A, int B>
void tile(const double* const* x, const double* const* z, int rows, double* out) {
  Lanes sums[A * B];
#pragma GCC unroll 12
  for (int k = 0; k < A * B; ++k) sums[k] = Lanes{};
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    Lanes right[B];
#pragma GCC unroll 4
    for (int b = 0; b < B; ++b) right[b] = load(z[b] + i);
#pragma GCC unroll 4
    for (int a = 0; a < A; ++a) {
      const Lanes left = load(x[a] + i);
#pragma GCC unroll 4
      for (int b = 0; b < B; ++b) sums[a * B + b] = multiply_add(left, right[b], sums[a * B + b]);
    }
  }
#pragma GCC unroll 12
  for (int k = 0; k < A * B; ++k) out[k / B * kTileColumns + k % B] = sum_lanes(sums[k]);
  for (; i < rows; ++i) {
    for (int k = 0; k < A * B; ++k) out[k / B * kTileColumns + k % B] += x[k / B][i] * z[k % B][i];
  }
}

// Adds the sums over the lanes of four vectors to four values.
THETAHAT_INLINE void add_sums(double* out, Lanes a, Lanes b, Lanes c, Lanes d) {
#if THETAHAT_LANES == 4
  const Lanes first = _mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b);
  const Lanes second = _mm256_unpacklo_pd(c, d) + _mm256_unpackhi_pd(c, d);
  const Lanes sums = _mm256_blend_pd(first, second, 12) + _mm256_permute2f128_pd(first, second, 33);
  store(out, load(out) + sums);
#else
  store(out, load(out) + (Lanes{a[0], b[0]} + Lanes{a[1], b[1]}));
  store(out + 2, load(out + 2) + (Lanes{c[0], d[0]} + Lanes{c[1], d[1]}));
#endif
}

#include "linear/wide_kernels.inc"

template <int A>
void combine(const double* const* x, const double* b, int rows, bool add, double* out) {
  const double* columns[A];
  Lanes factors[A];
#pragma GCC unroll 4
  for (int a = 0; a < A; ++a) {
    columns[a] = x[a];
    factors[a] = broadcast(b[a]);
  }
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    Lanes sum = add ? load(out + i) : Lanes{};
#pragma GCC unroll 4
    for (int a = 0; a < A; ++a) sum = multiply_add(load(columns[a] + i), factors[a], sum);
    store(out + i, sum);
  }
  for (; i < rows; ++i) {
    Lanes sum = broadcast(add ? out[i] : 0);
#pragma GCC unroll 4
    for (int a = 0; a < A; ++a) sum = multiply_add(broadcast(columns[a][i]), factors[a], sum);
    out[i] = sum[0];
  }
}

// Two sums for each column hide the latency of the additions.
template <int A>
void dots(const double* const* x, const double* v, int rows, double* out) {
  Lanes even[A];
  Lanes odd[A];
#pragma GCC unroll 4
  for (int a = 0; a < A; ++a) even[a] = odd[a] = Lanes{};
  int i = 0;
  for (; i + 2 * kLanes <= rows; i += 2 * kLanes) {
    const Lanes first = load(v + i);
    const Lanes second = load(v + i + kLanes);
#pragma GCC unroll 4
    for (int a = 0; a < A; ++a) {
      even[a] = multiply_add(load(x[a] + i), first, even[a]);
      odd[a] = multiply_add(load(x[a] + i + kLanes), second, odd[a]);
    }
  }
#pragma GCC unroll 4
  for (int a = 0; a < A; ++a) out[a] = sum_lanes(even[a] + odd[a]);
  for (; i < rows; ++i) {
    for (int a = 0; a < A; ++a) out[a] += x[a][i] * v[i];
  }
}

void product(const double* x, const double* z, int rows, double* out) {
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) store(out + i, load(x + i) * load(z + i));
  for (; i < rows; ++i) out[i] = x[i] * z[i];
}

void difference(const double* x, const double* z, int rows, double* out) {
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) store(out + i, load(x + i) - load(z + i));
  for (; i < rows; ++i) out[i] = x[i] - z[i];
}

// Asks for the line of memory one block past x. A prefetch beyond the data is ignored.
THETAHAT_INLINE void prefetch_next_block(const double* x) {
  const std::uintptr_t next = reinterpret_cast<std::uintptr_t>(x) + sizeof(double) * kBlockRows;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
}

void subtract(const double* x, double shift, int rows, double* out) {
  constexpr int kLine = 8;
  int i = 0;
  for (; i + kLine <= rows; i += kLine) {
    prefetch_next_block(x + i);
#pragma GCC unroll 4
    for (int k = 0; k < kLine; k += kLanes) store(out + i + k, load(x + i + k) - shift);
  }
  for (; i < rows; ++i) out[i] = x[i] - shift;
}

void from_integers(const int* x, int rows, double* out) {
  using Integers = int __attribute__((vector_size(4 * kLanes)));
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    Integers whole;
    std::memcpy(&whole, x + i, sizeof whole);
    const Lanes values = __builtin_convertvector(whole, Lanes);
    store(out + i, blend(values == broadcast(INT_MIN), broadcast(kNaN), values));
  }
  for (; i < rows; ++i) out[i] = x[i] == INT_MIN ? kNaN : x[i];
}

// Zero times a finite number is zero, and times anything else is NaN.
bool all_finite(const double* x, int rows) {
  Mask seen{};
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) seen |= to_bits(load(x + i) * 0.0);
  seen |= to_bits(load_part(x + i, rows - i) * 0.0);
  return !any(from_bits(seen) != Lanes{});
}

void widen_range(const double* x, int rows, double* range) {
  constexpr int kWays = 4;
  Lanes least[kWays];
  Lanes most[kWays];
#pragma GCC unroll 4
  for (int k = 0; k < kWays; ++k) {
    least[k] = broadcast(range[0]);
    most[k] = broadcast(range[1]);
  }
  int i = 0;
  for (; i + kWays * kLanes <= rows; i += kWays * kLanes) {
#pragma GCC unroll 4
    for (int k = 0; k < kWays; ++k) {
      if (k * kLanes % 8 == 0) prefetch_next_block(x + i + k * kLanes);
      const Lanes values = load(x + i + k * kLanes);
      least[k] = values < least[k] ? values : least[k];
      most[k] = values > most[k] ? values : most[k];
    }
  }
#pragma GCC unroll 4
  for (int k = 1; k < kWays; ++k) {
    least[0] = least[k] < least[0] ? least[k] : least[0];
    most[0] = most[k] > most[0] ? most[k] : most[0];
  }
  double low = range[0];
  double high = range[1];
#pragma GCC unroll 4
  for (int lane = 0; lane < kLanes; ++lane) {
    low = least[0][lane] < low ? least[0][lane] : low;
    high = most[0][lane] > high ? most[0][lane] : high;
  }
  for (; i < rows; ++i) {
    low = x[i] < low ? x[i] : low;
    high = x[i] > high ? x[i] : high;
  }
  range[0] = low;
  range[1] = high;
}

constexpr LinearKernels kKernels = {{{tile<1, 1>, tile<1, 2>, tile<1, 3>},
                                     {tile<2, 1>, tile<2, 2>, tile<2, 3>},
                                     {tile<3, 1>, tile<3, 2>, tile<3, 3>},
                                     {tile<4, 1>, tile<4, 2>, tile<4, 3>}},
                                    strip,
                                    {combine<1>, combine<2>, combine<3>, combine<4>},
                                    {dots<1>, dots<2>, dots<3>, dots<4>},
                                    add_forms,
                                    product,
                                    difference,
                                    subtract,
                                    from_integers,
                                    all_finite,
                                    widen_range};
