#include "errors/whitened_values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dense.h"
#include "expr/structure.h"
#include "objective/row_values.h"
#include "optimize/column_factor.h"

namespace thetahat {

WhitenedValues::WhitenedValues(const Model& model, Matrix factor)
    : term_(make_term(model.parts.at(0)["error"], model.slots, model.parts[0].rows, 1)),
      factor_(std::move(factor)),
      is_affine_(is_affine(model.parts[0]["error"], Flags(model.slots.size(), true))),
      theta_(model.dimension, kNaN),
      origin_(model.dimension) {
  if (!is_affine_) return;
  values_at_origin_ = values_at(origin_.data());
  jacobian_ = jacobian_at(origin_.data());
}

void WhitenedValues::whiten(Matrix& columns) const {
  for (Index j = 0; j < columns.columns(); ++j) solve_upper_transposed(factor_, columns.column(j));
}

Matrix WhitenedValues::values_at(const double* theta) {
  Matrix values(factor_.rows(), 1);
  evaluate_rows(term_, theta, {values.data()}, thread_pool_);
  whiten(values);
  return values;
}

Matrix WhitenedValues::jacobian_at(const double* theta) {
  Matrix jacobian(factor_.rows(), count_of(theta_));
  evaluate_rows(term_, theta, {nullptr, jacobian.data()}, thread_pool_);
  whiten(jacobian);
  return jacobian;
}

// By central differences of the exact Jacobian, over a small part of a standard error.
Matrix WhitenedValues::curvatures_in(int parameter) {
  const auto rows = static_cast<int>(factor_.rows());
  const double* slopes = jacobian_.column(parameter);
  const double slope = dot(slopes, slopes, rows);
  if (is_affine_ || slope == 0) return {rows, count_of(theta_)};
  const double spread = dot(values_.data(), values_.data(), rows) / rows;
  const double size = std::abs(theta_[parameter]);
  const double step = std::clamp(1e-4 * std::sqrt(spread / slope), 1e-9 * size, 1e-4 * (1 + size));
  Vector above = theta_;
  Vector below = theta_;
  above[parameter] += step;
  below[parameter] -= step;
  Matrix result = jacobian_at(above.data());
  const Matrix lower = jacobian_at(below.data());
  for (Index i = 0; i < result.size(); ++i) {
    result.data()[i] = (result.data()[i] - lower.data()[i]) / (above[parameter] - below[parameter]);
  }
  return result;
}

const double* WhitenedValues::at(const double* theta, const std::vector<int>& parameters) {
  if (!std::equal(theta_.begin(), theta_.end(), theta)) {
    std::copy_n(theta, theta_.size(), theta_.begin());
    if (is_affine_) {
      values_.reset(factor_.rows(), 1);
      product(jacobian_, theta, values_.data());
      values_ += values_at_origin_;
    } else {
      values_ = values_at(theta);
      jacobian_ = {};
    }
    if (!is_affine_ || curvatures_.empty()) curvatures_.assign(theta_.size(), {});
  }
  if (parameters.empty()) return values_.data();
  if (jacobian_.size() == 0) jacobian_ = jacobian_at(theta);
  if (parameters.size() == 1) return jacobian_.column(parameters[0]);
  Matrix& curvatures = curvatures_[is_affine_ ? 0 : parameters[0]];
  if (curvatures.size() == 0) curvatures = curvatures_in(parameters[0]);
  return curvatures.column(parameters[1]);
}

}  // namespace thetahat
