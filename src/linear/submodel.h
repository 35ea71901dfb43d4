#ifndef THETAHAT_LINEAR_SUBMODEL_H_
#define THETAHAT_LINEAR_SUBMODEL_H_

#include <vector>

#include "linear/cross_products.h"

namespace thetahat {

// What a fit of some of a design's columns, in any order, would have summed.
struct Submodel {
  Design design;
  Origin origin;
  CrossProducts sums;
};

Submodel submodel(const Design& design, const Origin& origin, const CrossProducts& sums,
                  const std::vector<int>& columns);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_SUBMODEL_H_
