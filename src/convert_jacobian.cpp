#include "convert_jacobian.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "objective/level_blocks.h"

#include "convert_design.h"

namespace thetahat {

JacobianFromR::JacobianFromR(SEXP description) {
  if (SEXP design = field(description, "design"); !Rf_isNull(design)) {
    rows_.emplace(field(description, "index"), bound_rows(design));
    plain_ = design_jacobian(design_from_r(design), rows_->view());
  } else if (SEXP cells = field(description, "cells"); !Rf_isNull(cells)) {
    plain_ = stored_jacobian(REAL_RO(cells), Rf_nrows(cells), Rf_ncols(cells));
  } else {
    const Model& model = model_.emplace(field(description, "model")).model();
    const auto name = Rcpp::as<std::string>(field(description, "name"));
    Vector theta = vector_from_r(field(description, "theta"));
    if (count_of(theta) != model.dimension) Rcpp::stop("The parameters do not match the model.");
    std::vector<RowTerm> terms;
    terms.reserve(model.parts.size());
    for (const Part& part : model.parts) {
      terms.push_back(make_term(part[name], model.slots, part.rows, 1));
    }
    if (model.graph->externals().empty()) layout_ = find_level_blocks(model);
    plain_ = model_jacobian(std::move(terms), std::move(theta));
  }
  if (SEXP map = field(description, "map"); !Rf_isNull(map)) {
    layout_ = nullptr;
    Matrix matrix = coefficients(map);
    plain_ = mapped_jacobian(std::move(plain_), std::move(matrix));
  }
  if (SEXP filter = field(description, "filter"); !Rf_isNull(filter)) {
    const Filter mix = {required_doubles_from_r(field(filter, "own"), rows()),
                        required_doubles_from_r(field(filter, "previous"), rows())};
    if (std::count(mix.previous, mix.previous + rows(), 0.0) < rows()) layout_ = nullptr;
    filtered_ = filtered_jacobian(*plain_, mix);
  }
}

const double* JacobianFromR::column(SEXP values) const { return doubles_from_r(values, rows()); }

Matrix JacobianFromR::coefficients(SEXP matrix) const {
  Matrix result = matrix_from_r(matrix);
  if (result.rows() != plain_->shape.width) Rcpp::stop("A matrix does not match the Jacobian.");
  return result;
}

}  // namespace thetahat
