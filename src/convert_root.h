// Roots of covariances, to and from R. See R/fit-covariance.R.
#ifndef THETAHAT_CONVERT_ROOT_H_
#define THETAHAT_CONVERT_ROOT_H_

#include "convert.h"
#include "linalg/block_root.h"

namespace thetahat {

// A plain matrix, unless the root has blocks and many rows: then a list.
SEXP to_r(BlockRoot root);

// The covariance itself where to_r() would give a matrix, and otherwise the same list.
SEXP covariance_to_r(const BlockRoot& root);

BlockRoot block_root_from_r(SEXP root);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_ROOT_H_
