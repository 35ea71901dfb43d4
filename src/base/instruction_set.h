// Which vector kernels run. See base/for_each_instruction_set.inc for how a kernel is written.
#ifndef THETAHAT_BASE_INSTRUCTION_SET_H_
#define THETAHAT_BASE_INSTRUCTION_SET_H_

// Kernel bodies are included inside a namespace, so the headers that they need are included here.
#include <cmath>
#include <cstdint>
#include <cstring>

// GCC misaligns spilled AVX registers on 64-bit Windows (GCC bug 54412).
#if defined(__x86_64__) && !defined(_WIN32)
#define THETAHAT_HAS_AVX2 1
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace thetahat {

// kAvx512 runs the AVX2 kernels, but for those in linear/wide_kernels.inc.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The widest vector of base/lanes.inc, in doubles. Buffers are padded to a multiple of it.
inline constexpr int kMaxLanes = 4;

InstructionSet best_instruction_set();
InstructionSet active_instruction_set();

// For tests. Not to be called while kernels run.
void use_instruction_set(InstructionSet set);

}  // namespace thetahat

// The active one of the two objects called `table` that a kernel body defines.
#ifdef THETAHAT_HAS_AVX2
#define THETAHAT_ACTIVE_KERNELS(table) \
  (active_instruction_set() >= InstructionSet::kAvx2 ? avx2::table : baseline::table)
#else
#define THETAHAT_ACTIVE_KERNELS(table) (baseline::table)
#endif

#endif  // THETAHAT_BASE_INSTRUCTION_SET_H_
