#ifndef THETAHAT_BAYES_STARTS_H_
#define THETAHAT_BAYES_STARTS_H_

#include <vector>

#include "bayes/target.h"

namespace thetahat {

// Points from which to look for the peaks of a posterior: where the likelihood is highest, and the
// most probable of some draws from the prior. They do not depend on the user's seed.
std::vector<Vector> posterior_starts(BayesTarget& target, Posterior& posterior);

}  // namespace thetahat

#endif  // THETAHAT_BAYES_STARTS_H_
