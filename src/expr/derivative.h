#ifndef THETAHAT_EXPR_DERIVATIVE_H_
#define THETAHAT_EXPR_DERIVATIVE_H_

#include <vector>

#include "base/flags.h"
#include "expr/graph.h"

namespace thetahat {

// The exact derivative of `root` in each slot, by reverse accumulation. It is the constant 0 for a
// slot that `root` does not use, or that is not `requested`.
std::vector<Expr> differentiate(Expr root, const Flags& requested);

}  // namespace thetahat

#endif  // THETAHAT_EXPR_DERIVATIVE_H_
