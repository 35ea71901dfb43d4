#include "base/vector_math.h"

#include <limits>

#include "base/types.h"

#define THETAHAT_KERNEL_BODY "base/vector_math.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {

const VectorMath& vector_math() { return THETAHAT_ACTIVE_KERNELS(kVectorMath); }

}  // namespace thetahat
