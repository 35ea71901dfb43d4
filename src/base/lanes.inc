// The vector types of one instruction set. Arithmetic and comparisons are the compiler's own; a
// comparison gives a Mask whose lanes are all ones or all zeros.

#define THETAHAT_INLINE [[maybe_unused]] inline __attribute__((always_inline))

constexpr int kLanes = THETAHAT_LANES;
using Lanes = double __attribute__((vector_size(8 * kLanes)));
using Mask = decltype(Lanes{} < Lanes{});

// Whether multiply_add() rounds once. Where it does, the compiler may also fuse any a * b + c.
#if THETAHAT_LANES == 4 || defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__)
[[maybe_unused]] constexpr bool kFused = true;
#else
[[maybe_unused]] constexpr bool kFused = false;
#endif

THETAHAT_INLINE Lanes load(const double* from) {
  Lanes x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

THETAHAT_INLINE void store(double* to, Lanes x) { std::memcpy(to, &x, sizeof x); }

THETAHAT_INLINE Mask to_bits(Lanes x) { return reinterpret_cast<Mask>(x); }
THETAHAT_INLINE Lanes from_bits(Mask bits) { return reinterpret_cast<Lanes>(bits); }

#if THETAHAT_LANES == 4
THETAHAT_INLINE Lanes broadcast(double x) { return Lanes{x, x, x, x}; }
THETAHAT_INLINE double sum_lanes(Lanes x) { return (x[0] + x[2]) + (x[1] + x[3]); }
THETAHAT_INLINE bool any(Mask mask) { return _mm256_movemask_pd(from_bits(mask)) != 0; }
THETAHAT_INLINE Lanes multiply_add(Lanes a, Lanes b, Lanes c) { return _mm256_fmadd_pd(a, b, c); }
THETAHAT_INLINE Lanes square_root(Lanes x) { return _mm256_sqrt_pd(x); }
THETAHAT_INLINE Lanes blend(Mask mask, Lanes yes, Lanes no) {
  return _mm256_blendv_pd(no, yes, from_bits(mask));
}
#else
THETAHAT_INLINE Lanes broadcast(double x) { return Lanes{x, x}; }
THETAHAT_INLINE double sum_lanes(Lanes x) { return x[0] + x[1]; }
THETAHAT_INLINE Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
  if constexpr (kFused) return Lanes{std::fma(a[0], b[0], c[0]), std::fma(a[1], b[1], c[1])};
  return a * b + c;
}
#ifdef __SSE2__
THETAHAT_INLINE bool any(Mask mask) { return _mm_movemask_pd(from_bits(mask)) != 0; }
THETAHAT_INLINE Lanes square_root(Lanes x) { return _mm_sqrt_pd(x); }
THETAHAT_INLINE Lanes blend(Mask mask, Lanes yes, Lanes no) {
  return _mm_or_pd(_mm_and_pd(from_bits(mask), yes), _mm_andnot_pd(from_bits(mask), no));
}
#else
THETAHAT_INLINE bool any(Mask mask) { return (mask[0] | mask[1]) != 0; }
THETAHAT_INLINE Lanes square_root(Lanes x) { return Lanes{std::sqrt(x[0]), std::sqrt(x[1])}; }
THETAHAT_INLINE Lanes blend(Mask mask, Lanes yes, Lanes no) {
  return from_bits((mask & to_bits(yes)) | (~mask & to_bits(no)));
}
#endif
#endif

THETAHAT_INLINE Lanes magnitude(Lanes x) { return from_bits(to_bits(x) & INT64_MAX); }

// The first `count` < kLanes values, and `fill` in the other lanes.
THETAHAT_INLINE Lanes load_part(const double* from, int count, double fill = 0) {
  Lanes x = broadcast(fill);
  for (int lane = 0; lane < count; ++lane) x[lane] = from[lane];
  return x;
}

THETAHAT_INLINE void store_part(double* to, Lanes x, int count) {
  for (int lane = 0; lane < count; ++lane) to[lane] = x[lane];
}
