#ifndef THETAHAT_BAYES_CLOSED_FORM_H_
#define THETAHAT_BAYES_CLOSED_FORM_H_

#include "bayes/fitter.h"

namespace thetahat {

// Fills in the rest of a fit whose `free` parameters have conjugate priors.
void solve_exactly(BayesTarget& target, BayesFit& out);

}  // namespace thetahat

#endif  // THETAHAT_BAYES_CLOSED_FORM_H_
