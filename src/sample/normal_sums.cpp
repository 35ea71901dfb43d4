#include "sample/normal_sums.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"

namespace thetahat {
namespace {

// Keeps the columns at `positions`, and makes them triangular again.
void take_columns(const Linearization& linear, const std::vector<int>& positions, NormalSums& out) {
  const int size = count_of(positions);
  const Index rows = linear.factor.rows();
  Matrix stacked(rows + 1, size + 1);
  for (int j = 0; j < size; ++j) {
    std::copy_n(linear.factor.column(positions[j]), positions[j] + 1, stacked.column(j));
  }
  std::copy_n(linear.projection.data(), rows, stacked.column(size));
  const Matrix upper = triangular_factor(std::move(stacked));
  out.factor.reset(size, size);
  for (int j = 0; j < size; ++j) std::copy_n(upper.column(j), j + 1, out.factor.column(j));
  out.projection.assign(upper.column(size), upper.column(size) + size);
  out.rest = linear.rest + upper(size, size) * upper(size, size);
}

}  // namespace

bool is_dependent(const Matrix& factor, int column) {
  double length = 0;
  for (int i = 0; i <= column; ++i) length = std::hypot(length, factor(i, column));
  return !(std::abs(factor(column, column)) > 1e-13 * length);
}

NormalSums normal_sums(const CrossProducts& products, const LinearSolution& solution) {
  const int size = count_of(solution.coefficients);
  NormalSums out{
      solution.coefficients, Matrix(size, size),   Vector(size), solution.residual_sum_of_squares,
      products.observations, products.log_weights, true};
  for (int j = 0; j < size; ++j)
    std::copy_n(solution.factor.column(j), j + 1, out.factor.column(j));
  return out;
}

NormalSums normal_sums(LeastSquares& residuals, Vector theta, const std::vector<int>& positions) {
  const int size = count_of(positions);
  NormalSums out;
  Linearization linear;
  if (!residuals.linearize(theta.data(), linear)) return out;
  take_columns(linear, positions, out);
  for (int j = size - 1; j >= 0; --j) {
    const double step = is_dependent(out.factor, j) ? 0 : out.projection[j] / out.factor(j, j);
    for (int i = 0; i < j; ++i) out.projection[i] -= out.factor(i, j) * step;
    theta[positions[j]] += step;
  }
  if (!residuals.linearize(theta.data(), linear)) return {};
  take_columns(linear, positions, out);
  for (const int position : positions) out.centre.push_back(theta[position]);
  return out;
}

NormalLikelihood::NormalLikelihood(NormalSums sums, NormalLayout layout)
    : sums_(std::make_shared<const NormalSums>(std::move(sums))), layout_(std::move(layout)) {}

double NormalLikelihood::value(const double* theta) {
  sigma_ = layout_.sigma < 0 ? 1 : theta[layout_.sigma];
  misfit_ = sums_->projection;
  for (int j = 0; j < count_of(misfit_); ++j) {
    const double step = theta[layout_.coefficients[j]] - sums_->centre[j];
    const double* column = sums_->factor.column(j);
    for (int i = 0; i <= j; ++i) misfit_[i] -= column[i] * step;
  }
  const double inverse = 1 / sigma_;
  squares_ = sums_->rest * inverse * inverse;
  for (double& misfit : misfit_) {
    misfit *= inverse;
    squares_ += misfit * misfit;
  }
  const double value = 0.5 * (sums_->log_weights - squares_) -
                       sums_->observations * std::log(sigma_ * std::sqrt(2 * kPi));
  return std::isfinite(value) ? value : -kInfinity;
}

double NormalLikelihood::gradient(const double* theta, double* gradient) {
  const double result = value(theta);
  std::fill_n(gradient, dimension(), 0.0);
  for (int j = 0; j < count_of(misfit_); ++j) {
    const double* column = sums_->factor.column(j);
    gradient[layout_.coefficients[j]] =
        std::inner_product(column, column + j + 1, misfit_.begin(), 0.0) / sigma_;
  }
  if (layout_.sigma >= 0) gradient[layout_.sigma] = (squares_ - sums_->observations) / sigma_;
  return result;
}

double NormalLikelihood::hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) {
  const double result = NormalLikelihood::gradient(theta, gradient);
  const Matrix gram = product(transposed(sums_->factor), sums_->factor);
  const std::vector<int>& at = layout_.coefficients;
  const int sigma = layout_.sigma;
  hessian.reset(dimension());
  for (int j = 0; j < count_of(at); ++j) {
    for (int i = 0; i < count_of(at); ++i) hessian(at[i], at[j]) = -gram(i, j) / sigma_ / sigma_;
    if (sigma >= 0) hessian(at[j], sigma) = hessian(sigma, at[j]) = -2 * gradient[at[j]] / sigma_;
  }
  if (sigma >= 0) hessian(sigma, sigma) = (sums_->observations - 3 * squares_) / sigma_ / sigma_;
  return result;
}

}  // namespace thetahat
