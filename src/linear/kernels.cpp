#include "linear/kernels.h"

#include "base/instruction_set.h"

#define THETAHAT_KERNEL_BODY "linear/kernels.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {

// As much of base/lanes.inc as the wide kernels need, for AVX-512. The other kernels stay on AVX2.
#ifdef THETAHAT_HAS_AVX2
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx2,fma")
#endif
namespace {
namespace avx512 {

constexpr int kLanes = 8;
using Lanes = double __attribute__((vector_size(8 * kLanes)));

THETAHAT_INLINE Lanes load(const double* from) { return _mm512_loadu_pd(from); }
THETAHAT_INLINE void store(double* to, Lanes x) { _mm512_storeu_pd(to, x); }
THETAHAT_INLINE Lanes broadcast(double x) { return _mm512_set1_pd(x); }
THETAHAT_INLINE Lanes multiply_add(Lanes a, Lanes b, Lanes c) { return _mm512_fmadd_pd(a, b, c); }

THETAHAT_INLINE avx2::Lanes folded(Lanes x) {
  return avx2::Lanes{x[0], x[1], x[2], x[3]} + avx2::Lanes{x[4], x[5], x[6], x[7]};
}

THETAHAT_INLINE void add_sums(double* out, Lanes a, Lanes b, Lanes c, Lanes d) {
  avx2::add_sums(out, folded(a), folded(b), folded(c), folded(d));
}

#include "linear/wide_kernels.inc"

constexpr LinearKernels widened(LinearKernels kernels) {
  kernels.strip = strip;
  kernels.add_forms = add_forms;
  return kernels;
}

constexpr LinearKernels kKernels = widened(avx2::kKernels);

}  // namespace avx512
}  // namespace
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif

const LinearKernels& linear_kernels() {
#ifdef THETAHAT_HAS_AVX2
  if (active_instruction_set() == InstructionSet::kAvx512) return avx512::kKernels;
#endif
  return THETAHAT_ACTIVE_KERNELS(kKernels);
}

}  // namespace thetahat
