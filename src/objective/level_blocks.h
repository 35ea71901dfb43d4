#ifndef THETAHAT_OBJECTIVE_LEVEL_BLOCKS_H_
#define THETAHAT_OBJECTIVE_LEVEL_BLOCKS_H_

#include "linalg/symmetric_matrix.h"
#include "objective/model.h"

namespace thetahat {

// The layout of a model's Hessian with a block for each level of the factor that owns the most
// parameters, as an index or in a design. Null if too few would be in blocks.
SharedLayout find_level_blocks(const Model& model);

// Whether no row of `model` joins two blocks. Its slots must be scalar or indexed, as a prior's
// are.
bool keeps_blocks(const Model& model, const BlockLayout& layout);

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_LEVEL_BLOCKS_H_
