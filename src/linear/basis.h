// A timestamp, its square and its products with a factor are nearly collinear with the columns
// before them only because the timestamp is far from zero. Centring first and multiplying after
// gives columns Z = X T that span the same spaces, with T unit upper triangular and known exactly.
#ifndef THETAHAT_LINEAR_BASIS_H_
#define THETAHAT_LINEAR_BASIS_H_

#include <vector>

#include "base/rows.h"
#include "linear/design.h"
#include "linear/double_double.h"

namespace thetahat {

// A value near the middle of a sample of the rows. It is one of the column's own, so that a
// constant column is centred to exactly zero.
double typical_value(const NumericColumn& column, const RowView& rows);

Basis choose_basis(const Design& design, const RowView& rows);

struct Share {
  int position;
  DoubleDouble factor;
};
using Combination = std::vector<Share>;

// Column `position` of T: a column of the basis in terms of the user's columns.
Combination in_user_columns(const Design& design, const Basis& basis, int position);

// Column `position` of the inverse of T: one of the user's columns in terms of the basis.
Combination in_basis_columns(const Design& design, const Basis& basis, int position);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_BASIS_H_
