#include "likelihood/firth.h"

#include <cmath>

#include "base/dense.h"

namespace thetahat {

std::unique_ptr<Density> FirthPenalized::clone() const {
  return std::make_unique<FirthPenalized>(likelihood_->clone(), pass_.term(0), aliased_,
                                          pass_.thread_pool());
}

double FirthPenalized::penalty(const double* theta) {
  const Slot& run = pass_.term(0).function->slots()[slot()];
  std::vector<Matrix> sums(pass_.partition_count(1, Index{run.size} * run.size),
                           Matrix(run.size, run.size));
  pass_.run(theta, 1, count_of(sums), [&](int partition, int, const RowEvaluator& block) {
    add_gram(block.design(slot()), block.value(), sums[partition].from(0, 0));
  });
  factor_ = sums[0];
  for (int partition = 1; partition < count_of(sums); ++partition) factor_ += sums[partition];
  for (int j = 0; j < run.size; ++j) {
    if (!aliased_[run.offset + j]) continue;
    for (int i = 0; i < run.size; ++i) factor_(i, j) = factor_(j, i) = i == j ? 1 : 0;
  }
  if (!cholesky(factor_)) return -kInfinity;
  double half_log_determinant = 0;
  for (int j = 0; j < run.size; ++j) half_log_determinant += std::log(factor_(j, j));
  return half_log_determinant;
}

double FirthPenalized::add_derivatives(const double* theta, double value, double* gradient,
                                       SymmetricMatrix* hessian) {
  value += penalty(theta);
  if (!std::isfinite(value)) return -kInfinity;
  const Slot& run = pass_.term(0).function->slots()[slot()];
  Matrix inverse = inverse_from_cholesky(factor_);
  for (int j = 0; j < run.size; ++j) {
    if (aliased_[run.offset + j]) inverse(j, j) = 0;
  }
  // The last column holds the gradient.
  std::vector<Matrix> sums(pass_.partition_count(1, Index{run.size} * run.size),
                           Matrix(run.size, run.size + 1));
  pass_.run(theta, 2, count_of(sums), [&](int partition, int, const RowEvaluator& block) {
    const DesignBlock& x = block.design(slot());
    double forms[kBlockRows];
    double weights[kBlockRows];
    quadratic_forms(x, inverse, forms);
    for (int i = 0; i < block.size(); ++i) weights[i] = 0.5 * forms[i] * block.slope(0)[i];
    add_transposed_product(x, weights, sums[partition].column(run.size));
    if (hessian == nullptr) return;
    // The true Hessian where each row has a parameter of its own: half the leverage times (log
    // W)''.
    const bool bends = !block.function().curvatures().empty();
    for (int i = 0; i < block.size(); ++i) {
      const double slope = block.slope(0)[i];
      const double bend = slope * slope / block.value()[i] - (bends ? block.curvature(0)[i] : 0);
      weights[i] = bend > 0 ? 0.5 * forms[i] * bend : 0;
    }
    add_gram(x, weights, sums[partition].from(0, 0));
  });
  for (const Matrix& sum : sums) {
    for (int j = 0; j < run.size; ++j) {
      gradient[run.offset + j] += sum(j, run.size);
      for (int i = 0; hessian != nullptr && i <= j; ++i)
        (*hessian)(run.offset + i, run.offset + j) -= sum(i, j);
    }
  }
  if (hessian != nullptr) hessian->mirror_upper();
  return value;
}

double FirthPenalized::value(const double* theta) {
  return likelihood_->value(theta) + penalty(theta);
}

double FirthPenalized::gradient(const double* theta, double* gradient) {
  return add_derivatives(theta, likelihood_->gradient(theta, gradient), gradient, nullptr);
}

double FirthPenalized::hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) {
  return add_derivatives(theta, likelihood_->hessian(theta, gradient, hessian), gradient, &hessian);
}

}  // namespace thetahat
