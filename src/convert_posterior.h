// The results of src/sample as plain R data, and back.
#ifndef THETAHAT_CONVERT_POSTERIOR_H_
#define THETAHAT_CONVERT_POSTERIOR_H_

#include <vector>

#include "bayes/fitter.h"

#include "convert.h"

namespace thetahat {

// A matrix with a row for each parameter and a named column for each member.
Rcpp::NumericMatrix to_r(const std::vector<DrawSummary>& summaries);

Rcpp::List to_r(const BayesFit& fit);

Curve curve_from_r(SEXP curve);

// Only what from_uniform() needs.
Quadrature quadrature_from_r(SEXP quadrature);

// A matrix with the draws of `chains` equally long chains as its rows.
Matrix draws_from_r(SEXP draws, int chains);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_POSTERIOR_H_
