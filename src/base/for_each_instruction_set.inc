// Compiles one kernel body once for each instruction set. At file scope, after all other includes:
//
//   #define THETAHAT_KERNEL_BODY "linear/kernels.inc"
//   #include "base/for_each_instruction_set.inc"
//
// The body is written over the types of base/lanes.inc and ends with a constant table of function
// pointers, which THETAHAT_ACTIVE_KERNELS(table) then picks. It takes raw pointers and has internal
// linkage, so no code for one instruction set can stand in for another's at link time.
#include "base/instruction_set.h"

namespace thetahat {
namespace {

namespace baseline {
#define THETAHAT_LANES 2
#include "base/lanes.inc"
#include THETAHAT_KERNEL_BODY
#undef THETAHAT_LANES
}  // namespace baseline

#ifdef THETAHAT_HAS_AVX2
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif
namespace avx2 {
#define THETAHAT_LANES 4
#include "base/lanes.inc"
#include THETAHAT_KERNEL_BODY
#undef THETAHAT_LANES
}  // namespace avx2
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif

}  // namespace
}  // namespace thetahat

#undef THETAHAT_KERNEL_BODY
