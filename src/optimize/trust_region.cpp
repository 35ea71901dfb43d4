#include "optimize/trust_region.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace thetahat {
namespace {

// Curvature below this is rounding error, of either sign: the direction is flat.
constexpr double kFlat = 1e-13;

double inner(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double length(const Vector& a) { return std::sqrt(inner(a, a)); }

bool factor_firmly(Matrix& a) {
  if (!cholesky(a)) return false;
  for (Index j = 0; j < a.rows(); ++j) {
    if (a(j, j) * a(j, j) < kFlat) return false;
  }
  return true;
}

}  // namespace

TrustRegionModel::TrustRegionModel(SymmetricMatrix a, Vector g)
    : a_(std::move(a)), g_(std::move(g)) {
  Matrix factor = a_.layout() ? Matrix() : a_.storage();
  if (a_.layout()) {
    bool is_definite = true;
    newton_ = invert_modified(0, is_definite).multiply_covariance(g_);
    if (!is_definite) return;
  } else if (g_.empty() || factor_firmly(factor)) {
    newton_ = g_;
    if (!g_.empty()) solve_cholesky(factor, newton_.data());
  } else {
    decompose();
    if (!(eigen_.values[0] > 0)) return;
    newton_ = from_eigenbasis(shifted_step(0));
  }
  decrement_ = std::sqrt(std::max(0.0, inner(g_, newton_)));
  newton_length_ = length(newton_);
}

// Each block, and the Schur complement, has its negative eigenvalues reflected. One shift for all
// would let a single level that is not concave shorten the steps of every other.
BlockRoot TrustRegionModel::invert_modified(double shift, bool& is_definite) const {
  const auto split = [&](const Matrix& block, const auto&) {
    Subspaces found = {invert_cholesky_factor(block, kFlat), {}};
    if (!found.range_space.empty()) return found;
    const SymmetricEigen eigen = symmetric_eigen(block);
    for (Index j = 0; j < block.rows(); ++j) {
      const bool is_convex = eigen.values[j] < -1e3 * kFlat;
      is_definite &= !is_convex;
      const double curvature = std::max(std::abs(eigen.values[j]), is_convex ? 1e-3 : kFlat);
      Vector& column = found.range_space.emplace_back(eigen.vectors.column(j),
                                                      eigen.vectors.column(j) + block.rows());
      for (double& x : column) x /= std::sqrt(curvature);
    }
    return found;
  };
  return invert_by_blocks(a_, split, shift).root;
}

// Newton's method on 1 / length, with a factorisation for each shift (More and Sorensen 1983).
Vector TrustRegionModel::step_by_blocks(double radius) const {
  Vector step = newton_;
  double shift = 0;
  bool is_definite = true;
  for (int round = 0; round < 8 && length(step) > 1.2 * radius; ++round) {
    const BlockRoot root = invert_modified(shift, is_definite);
    step = root.multiply_covariance(g_);
    const double slope = inner(step, root.multiply_covariance(step));
    shift += std::max(0.0, inner(step, step) / slope * (length(step) / radius - 1));
  }
  const double share = std::min(1.0, radius / length(step));
  for (double& x : step) x *= share;
  return step;
}

void TrustRegionModel::decompose() {
  eigen_ = symmetric_eigen(a_.storage());
  const double flat = kFlat * std::max(1.0, eigen_.values.back());
  for (double& value : eigen_.values) {
    if (value > -100 * flat) value = std::max(value, flat);
  }
  rotated_.resize(g_.size());
  transposed_product(eigen_.vectors, g_.data(), rotated_.data());
}

Vector TrustRegionModel::shifted_step(double shift) const {
  Vector step = rotated_;
  for (int j = 0; j < count_of(step); ++j) step[j] /= eigen_.values[j] + shift;
  return step;
}

Vector TrustRegionModel::from_eigenbasis(const Vector& step) const {
  Vector result(step.size());
  product(eigen_.vectors, step.data(), result.data());
  return result;
}

Vector TrustRegionModel::step(double radius) {
  if (newton_length_ <= radius) return newton_;
  if (a_.layout()) return step_by_blocks(radius);
  if (rotated_.empty()) decompose();
  const double least = eigen_.values[0];
  double shift = least > 0 ? 0 : -least * (1 + 1e-10);
  Vector step = shifted_step(shift);
  if (least < 0 && length(step) < radius) {
    // The hard case, as at a saddle: the rest of the way is along the most convex direction.
    step[0] = 0;
    step[0] = std::copysign(std::sqrt(radius * radius - inner(step, step)), rotated_[0]);
    return from_eigenbasis(step);
  }
  // Newton's method on 1 / length, which rises to its root without passing it.
  for (int round = 0; round < 50 && length(step) > 1.01 * radius; ++round) {
    double slope = 0;
    for (int j = 0; j < count_of(step); ++j)
      slope += step[j] * step[j] / (eigen_.values[j] + shift);
    shift += inner(step, step) / slope * (length(step) / radius - 1);
    step = shifted_step(shift);
  }
  return from_eigenbasis(step);
}

}  // namespace thetahat
