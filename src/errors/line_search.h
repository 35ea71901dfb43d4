#ifndef THETAHAT_ERRORS_LINE_SEARCH_H_
#define THETAHAT_ERRORS_LINE_SEARCH_H_

#include <functional>

#include "base/types.h"

namespace thetahat {

// The minimum of a smooth function of one variable whose natural scale is 1: the one next to the
// best of the rising `trials`. It is good to about nine digits, where comparing values gives six.
double minimize_on_line(const std::function<double(double)>& f, double lower, double upper,
                        const Vector& trials);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_LINE_SEARCH_H_
