#include "objective/transformed.h"

#include <cmath>
#include <utility>

namespace thetahat {

Mapped from_coordinate(const Range& range, double u) {
  const bool below = range.lower > -kInfinity;
  const bool above = range.upper < kInfinity;
  if (!below && !above) return {u, 1, 0, 0, 0};
  if (below != above) {
    const double direction = below ? 1 : -1;
    const double distance = std::exp(direction * u);
    const double value = below ? range.lower + distance : range.upper - distance;
    return {value, distance, direction * u, direction, 0};
  }
  // Measured from the nearer end, which keeps the digits there.
  const double width = range.upper - range.lower;
  const double odds = std::exp(-std::abs(u));
  const double near = odds / (1 + odds);
  const double spread = near / (1 + odds);
  return {u < 0 ? range.lower + width * near : range.upper - width * near, width * spread,
          std::log(width) - std::abs(u) - 2 * std::log1p(odds), u < 0 ? 1 - 2 * near : 2 * near - 1,
          -2 * spread};
}

double to_coordinate(const Range& range, double value) {
  const bool below = range.lower > -kInfinity;
  const bool above = range.upper < kInfinity;
  if (!below && !above) return value;
  if (value <= range.lower) return -kInfinity;
  if (value >= range.upper) return kInfinity;
  return (below ? std::log(value - range.lower) : 0) - (above ? std::log(range.upper - value) : 0);
}

Transformed::Transformed(Density& inner, Ranges ranges, Jacobian jacobian)
    : inner_(&inner), ranges_(std::move(ranges)), jacobian_(jacobian) {
  for (int j = 0; j < count_of(ranges_); ++j) {
    theta_.push_back(ranges_[j].lower);
    if (!ranges_[j].is_point()) free_.push_back(j);
  }
  mapped_.resize(free_.size());
  inner_gradient_.resize(ranges_.size());
}

Transformed::Transformed(std::unique_ptr<Density> inner, Ranges ranges, Jacobian jacobian)
    : Transformed(*inner, std::move(ranges), jacobian) {
  owned_ = std::move(inner);
}

std::unique_ptr<Density> Transformed::clone() const {
  return std::make_unique<Transformed>(inner_->clone(), ranges_, jacobian_);
}

Vector Transformed::parameters(const double* u) const {
  Vector theta = theta_;
  for (int i = 0; i < dimension(); ++i) {
    theta[free_[i]] = from_coordinate(ranges_[free_[i]], u[i]).value;
  }
  return theta;
}

Vector Transformed::coordinates(const double* theta) const {
  Vector u;
  for (const int j : free_) u.push_back(to_coordinate(ranges_[j], theta[j]));
  return u;
}

// Returns the term that the Jacobian adds.
double Transformed::move_to(const double* u) {
  double log_jacobian = 0;
  for (int i = 0; i < dimension(); ++i) {
    mapped_[i] = from_coordinate(ranges_[free_[i]], u[i]);
    theta_[free_[i]] = mapped_[i].value;
    log_jacobian += mapped_[i].log_slope;
  }
  return jacobian_ == Jacobian::kAdd ? log_jacobian : 0;
}

double Transformed::chain_gradient(double value, double* gradient) const {
  if (!(value > -kInfinity)) return -kInfinity;
  for (int i = 0; i < dimension(); ++i) {
    gradient[i] = inner_gradient_[free_[i]] * mapped_[i].slope;
    if (jacobian_ == Jacobian::kAdd) gradient[i] += mapped_[i].bend;
    if (!std::isfinite(gradient[i])) return -kInfinity;
  }
  return value;
}

double Transformed::value(const double* u) {
  const double log_jacobian = move_to(u);
  const double value = inner_->value(theta_.data()) + log_jacobian;
  return std::isnan(value) ? -kInfinity : value;
}

double Transformed::gradient(const double* u, double* gradient) {
  const double log_jacobian = move_to(u);
  const double value = inner_->gradient(theta_.data(), inner_gradient_.data());
  return chain_gradient(value + log_jacobian, gradient);
}

double Transformed::hessian(const double* u, double* gradient, SymmetricMatrix& hessian) {
  const double log_jacobian = move_to(u);
  const double inner_value = inner_->hessian(theta_.data(), inner_gradient_.data(), inner_hessian_);
  const double value = chain_gradient(inner_value + log_jacobian, gradient);
  if (value == -kInfinity) {
    hessian.reset(dimension(), select_layout(inner_hessian_.layout(), free_));
    return value;
  }
  Vector slopes(dimension());
  for (int j = 0; j < dimension(); ++j) slopes[j] = mapped_[j].slope;
  hessian = inner_hessian_.select(free_, slopes);
  for (int j = 0; j < dimension(); ++j) {
    const Mapped& column = mapped_[j];
    hessian(j, j) += inner_gradient_[free_[j]] * column.slope * column.bend;
    if (jacobian_ == Jacobian::kAdd) hessian(j, j) += column.bend_slope;
    if (!std::isfinite(hessian(j, j))) return -kInfinity;
  }
  return value;
}

}  // namespace thetahat
