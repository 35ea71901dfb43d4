#include "linear/double_double.h"

#include "base/instruction_set.h"

#define THETAHAT_KERNEL_BODY "linear/double_double.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {

const DoubleDoubleKernels& precise_kernels() { return THETAHAT_ACTIVE_KERNELS(kKernels); }

}  // namespace thetahat
