#ifndef THETAHAT_OBJECTIVE_RANGE_H_
#define THETAHAT_OBJECTIVE_RANGE_H_

#include <algorithm>
#include <vector>

#include "base/types.h"

namespace thetahat {

// The values that one parameter may take. A range of one point fixes the parameter.
struct Range {
  double lower = -kInfinity;
  double upper = kInfinity;

  bool is_point() const { return lower == upper; }
  double clamp(double x) const { return std::min(std::max(x, lower), upper); }
  Range within(const Range& other) const {
    return {std::max(lower, other.lower), std::min(upper, other.upper)};
  }
};

using Ranges = std::vector<Range>;

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_RANGE_H_
