#ifndef THETAHAT_CONVERT_JACOBIAN_H_
#define THETAHAT_CONVERT_JACOBIAN_H_

#include <optional>

#include "convert_model.h"
#include "diagnose/jacobian.h"

namespace thetahat {

// The Jacobian that R describes: see R/check-tangent.R. It borrows from that list.
class JacobianFromR {
 public:
  explicit JacobianFromR(SEXP description);

  const JacobianRows& operator*() const { return filtered_ ? *filtered_ : *plain_; }
  Index rows() const { return plain_->shape.rows; }

  // Of its cross products.
  const SharedLayout& layout() const { return layout_; }

  // Borrows a value for each row. NULL gives null.
  const double* column(SEXP values) const;

  // A matrix with a row for each of the Jacobian's columns.
  Matrix coefficients(SEXP matrix) const;

 private:
  std::optional<RowsFromR> rows_;
  std::optional<ModelFromR> model_;
  SharedLayout layout_;
  JacobianPointer plain_;
  JacobianPointer filtered_;
};

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_JACOBIAN_H_
