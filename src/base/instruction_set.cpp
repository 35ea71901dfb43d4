#include "base/instruction_set.h"

#include <algorithm>

namespace thetahat {
namespace {

InstructionSet active = best_instruction_set();

}  // namespace

InstructionSet best_instruction_set() {
#ifdef THETAHAT_HAS_AVX2
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return __builtin_cpu_supports("avx512f") ? InstructionSet::kAvx512 : InstructionSet::kAvx2;
  }
#endif
  return InstructionSet::kBaseline;
}

InstructionSet active_instruction_set() { return active; }

void use_instruction_set(InstructionSet set) { active = std::min(set, best_instruction_set()); }

}  // namespace thetahat
