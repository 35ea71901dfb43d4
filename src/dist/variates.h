// Random variates that need a rejection method.
#ifndef THETAHAT_DIST_VARIATES_H_
#define THETAHAT_DIST_VARIATES_H_

#include "base/random.h"

namespace thetahat {

double draw_gamma(RandomStream& stream, double shape);
double draw_poisson(RandomStream& stream, double mean);
double draw_binomial(RandomStream& stream, double size, double probability);

}  // namespace thetahat

#endif  // THETAHAT_DIST_VARIATES_H_
