// Starts from a transform that makes a model linear: the logarithm of a product of powers and
// exponentials, or a ratio multiplied through by its denominator.
#ifndef THETAHAT_SEARCH_TRANSFORMED_START_H_
#define THETAHAT_SEARCH_TRANSFORMED_START_H_

#include <vector>

#include "base/types.h"
#include "optimize/levenberg_marquardt.h"
#include "search/annotated_expression.h"

namespace thetahat {

// `near` is any point of the right size at which the model is finite; it supplies the signs, and
// the parameters that are fixed. Gives nothing where neither transform applies.
std::vector<Vector> transformed_starts(const AnnotatedExpression& annotated, const Rows& rows,
                                       const ParameterSpace& space, const Vector& near);

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_TRANSFORMED_START_H_
