// Rcpp includes a header of this name at the top of RcppExports.cpp. It routes every binding
// through call_binding(), so that a C++ exception becomes a classed R error.
#ifndef THETAHAT_THETAHAT_TYPES_H_
#define THETAHAT_THETAHAT_TYPES_H_

#include "convert.h"

#undef BEGIN_RCPP
#undef END_RCPP
#define BEGIN_RCPP return thetahat::call_binding([&]() -> SEXP {
#define END_RCPP \
  });

#endif  // THETAHAT_THETAHAT_TYPES_H_
