#ifndef THETAHAT_CONVERT_DESIGN_H_
#define THETAHAT_CONVERT_DESIGN_H_

#include "convert.h"
#include "linear/design.h"

namespace thetahat {

// The design that `bind_design()` in R describes. It borrows the vectors of `bound`, which the
// caller keeps protected. Without `values`, it has its structure but no rows.
Design design_from_r(SEXP bound);

// The number of rows of the bound data.
Index bound_rows(SEXP bound);

// Borrows a vector of `rows` doubles, integers or logicals. NULL gives a column that is absent.
NumericColumn column_from_r(SEXP vector, Index rows);

// Borrows a vector of `rows` doubles. NULL gives null.
const double* doubles_from_r(SEXP vector, Index rows);

// The same where NULL is an error.
const double* required_doubles_from_r(SEXP vector, Index rows);

Basis basis_from_r(SEXP basis);
SEXP to_r(const Basis& basis);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_DESIGN_H_
