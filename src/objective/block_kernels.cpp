#include "objective/block_kernels.h"

#define THETAHAT_KERNEL_BODY "objective/block_kernels.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {

const BlockKernels& block_kernels() { return THETAHAT_ACTIVE_KERNELS(kBlockKernels); }

}  // namespace thetahat
