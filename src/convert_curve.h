// Least-squares curves to and from R. See R/fit-nls.R.
#ifndef THETAHAT_CONVERT_CURVE_H_
#define THETAHAT_CONVERT_CURVE_H_

#include "search/curve_fitter.h"

#include "convert.h"

namespace thetahat {

// Reads a result of curve_request().
CurveRequest curve_request_from_r(SEXP request, int dimension);

Rcpp::List to_r(const CurveFit& fit);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_CURVE_H_
