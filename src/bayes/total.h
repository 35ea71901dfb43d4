#ifndef THETAHAT_BAYES_TOTAL_H_
#define THETAHAT_BAYES_TOTAL_H_

#include "expr/graph.h"

namespace thetahat {

// An expression with the same derivatives and the same sum over each block of rows, which may be
// quicker but have other values on single rows. A logistic regression then takes one logarithm for
// a block, of the product of its probabilities.
Expr for_total_only(Expr root);

}  // namespace thetahat

#endif  // THETAHAT_BAYES_TOTAL_H_
