#include "sample/metric.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dense.h"

namespace thetahat {

Metric Metric::as_dense() const {
  if (!blocks.empty()) {
    BlockRoot root = {factor, local, blocks};
    root.make_dense();
    return {centre, std::move(root.global)};
  }
  if (!diagonal()) return *this;
  Metric dense{centre, Matrix(dimension(), dimension())};
  for (int j = 0; j < dimension(); ++j) dense.factor(j, j) = factor(j, 0);
  return dense;
}

void Metric::place(const double* x, double* theta) const {
  const int size = dimension();
  if (diagonal()) {
    for (int j = 0; j < size; ++j) theta[j] = centre[j] + factor(j, 0) * x[j];
    return;
  }
  product(factor, x, theta);
  for (int j = 0; j < size; ++j) theta[j] += centre[j];
}

void Metric::pull_back(const double* gradient, double* out) const {
  if (!diagonal()) return transposed_product(factor, gradient, out);
  for (int j = 0; j < dimension(); ++j) out[j] = factor(j, 0) * gradient[j];
}

double Metric::spread(int j) const {
  double length = 0;
  for (Index k = 0; k < factor.columns(); ++k) length = std::hypot(length, factor(j, k));
  for (Index k = 0; k < local.columns(); ++k) length = std::hypot(length, local(j, k));
  return length;
}

Metric metric_from_hessian(const Vector& centre, SymmetricMatrix hessian) {
  constexpr double kMinCurvature = 1e-14;  // Of a correlation matrix: below it lies rounding.
  const int size = count_of(centre);
  Vector scale(size);
  for (int j = 0; j < size; ++j) {
    scale[j] = 1 / std::sqrt(std::abs(hessian(j, j)));
    if (!std::isnormal(scale[j])) scale[j] = std::max(1.0, std::abs(centre[j]));
  }
  hessian.for_each_entry([&](int i, int j, double& entry) {
    entry = i == j ? 1 : -entry * scale[std::min(i, j)] * scale[std::max(i, j)];
    if (!std::isfinite(entry)) entry = 0;
  });
  const auto split = [&](const Matrix& block, const auto&) {
    Subspaces found;
    if (block.size() == 0) return found;
    const SymmetricEigen eigen = symmetric_eigen(block);
    for (Index k = 0; k < block.rows(); ++k) {
      const double length = 1 / std::sqrt(std::max(std::abs(eigen.values[k]), kMinCurvature));
      const double* direction = eigen.vectors.column(k);
      for (double& entry : found.range_space.emplace_back(direction, direction + block.rows())) {
        entry *= length;
      }
    }
    return found;
  };
  BlockRoot root = invert_by_blocks(hessian, split).root;
  root.scale_rows(scale);
  return {centre, std::move(root.global), std::move(root.local), std::move(root.blocks)};
}

MetricAdaptation::MetricAdaptation(const Metric& metric) : step_(metric.dimension()) {
  forget(metric);
}

void MetricAdaptation::forget(const Metric& metric) {
  count_ = 0;
  for (Scatter* scatter : {&draws_, &gradients_}) {
    scatter->mean.assign(metric.dimension(), 0);
    scatter->sums.reset(metric.dimension(), metric.factor.columns());
  }
}

// Welford's update.
void MetricAdaptation::Scatter::add(const double* value, int count, Vector& step) {
  const int size = count_of(mean);
  const double weight = (count - 1.0) / count;
  for (int j = 0; j < size; ++j) {
    step[j] = value[j] - mean[j];
    mean[j] += step[j] / count;
  }
  for (int k = 0; k < size; ++k) {
    if (sums.columns() == 1) {
      sums(k, 0) += weight * step[k] * step[k];
    } else {
      for (int j = 0; j <= k; ++j) sums(j, k) += weight * step[j] * step[k];
    }
  }
}

void MetricAdaptation::add(const double* x, const double* gradient) {
  ++count_;
  draws_.add(x, count_, step_);
  gradients_.add(gradient, count_, step_);
}

double MetricAdaptation::update(const double* x, Metric& metric) {
  metric.place(x, step_.data());
  metric.centre = step_;
  const double change = metric.diagonal() ? rescale_diagonal(metric) : rescale_dense(metric);
  forget(metric);
  return change;
}

double MetricAdaptation::rescale_diagonal(Metric& metric) const {
  constexpr double kRidge = 1e-3;
  double change = 0;
  for (int j = 0; j < metric.dimension(); ++j) {
    const double ratio = (draws_.sums(j, 0) + kRidge) / (gradients_.sums(j, 0) + kRidge);
    const double scale = std::pow(ratio, 0.25);
    if (!std::isnormal(scale * metric.factor(j, 0))) continue;
    metric.factor(j, 0) *= scale;
    change = std::max(change, std::abs(std::log(scale)));
  }
  return change;
}

// With cov(gradients) = U'U and U cov(draws) U' = V L V', the new factor is U^-1 V L^(1/4). The
// same ridge on both keeps the old scale in the directions that the draws have not explored.
double MetricAdaptation::rescale_dense(Metric& metric) {
  const int size = metric.dimension();
  const double ridge = 0.2 * size * size / count_;
  for (int j = 0; j < size; ++j) {
    draws_.sums(j, j) += ridge;
    gradients_.sums(j, j) += ridge;
  }
  Matrix& upper = gradients_.sums;
  if (!cholesky(upper)) return kInfinity;
  mirror_upper(draws_.sums);
  SymmetricEigen eigen = symmetric_eigen(product(product(upper, draws_.sums), transposed(upper)));
  Matrix& change = eigen.vectors;
  for (int k = 0; k < size; ++k) {
    const double length = std::pow(eigen.values[k], 0.25);
    if (!std::isnormal(length)) return kInfinity;
    for (int j = 0; j < size; ++j) change(j, k) *= length;
    solve_upper(upper, change.column(k));
  }
  metric.factor = product(metric.factor, change);
  const Vector squares = symmetric_eigen(product(transposed(change), change)).values;
  return 0.5 * std::max(std::abs(std::log(squares.front())), std::abs(std::log(squares.back())));
}

}  // namespace thetahat
