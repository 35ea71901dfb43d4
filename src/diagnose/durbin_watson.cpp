#include "diagnose/durbin_watson.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "base/dense.h"
#include "diagnose/jacobian_sums.h"

namespace thetahat {
namespace {

constexpr Index kMinApproximateRows = 100;

// The chance that the sum of weights[k] * z_k^2 is negative, for standard normal z (Imhof 1961).
// In the logarithm of its variable the integrand is analytic in a strip and dies away at both ends,
// so the trapezoid rule converges geometrically.
double chance_negative(const Vector& weights) {
  constexpr double kStep = 0.125;
  constexpr int kFirst = -112;  // Before this node, the integrand is proportional to u.
  double sum = 0.5 * std::accumulate(weights.begin(), weights.end(), 0.0) *
               std::exp(kFirst * kStep) / std::expm1(kStep);
  for (int node = kFirst; node < 480; ++node) {
    const double u = std::exp(node * kStep);
    // The product of the factors' square roots. Each factor turns by less than a right angle, and
    // the root changes sign whenever their product crosses the negative axis.
    std::complex<double> product = 1;
    bool flipped = false;
    for (const double weight : weights) {
      const bool was_below = std::signbit(product.imag());
      product = {product.real() - product.imag() * weight * u,
                 product.imag() + product.real() * weight * u};
      if (product.real() < 0 && std::signbit(product.imag()) != was_below) flipped = !flipped;
    }
    const std::complex<double> root = flipped ? -std::sqrt(product) : std::sqrt(product);
    sum += root.imag() / std::norm(root);
    if (std::norm(root) > 1e32) break;
  }
  return std::clamp(0.5 - kStep * sum / kPi, 0.0, 1.0);
}

// With D the differences of successive rows and Q the orthonormal Jacobian, the statistic is a
// ratio of quadratic forms whose eigenvalues are those of D (I - QQ') D'.
double exact_p_value(const JacobianRows& differences, const Matrix& root, double statistic,
                     ThreadPool& thread_pool) {
  const Index n = differences.shape.rows;
  Matrix dq(n, root.columns());
  row_products(differences, root, nullptr, dq.data(), thread_pool);
  Matrix form = product(dq, transposed(dq));
  for (Index j = 1; j < n; ++j) {
    for (Index i = 1; i <= j; ++i) form(i, j) = (i == j ? 2 : (i + 1 == j ? -1 : 0)) - form(i, j);
  }
  const Vector values = symmetric_eigen(form).values;
  Vector weights(values.begin() + root.columns(), values.end());
  for (double& weight : weights) weight -= statistic;
  return chance_negative(weights);
}

double approximate_p_value(const JacobianRows& differences, const Matrix& root, double statistic,
                           ThreadPool& thread_pool) {
  const Index n = differences.shape.rows;
  const Matrix inverse = product(root, transposed(root));
  const Matrix first = product(gram(differences, nullptr, {}, thread_pool), inverse);
  double trace = 0;
  double trace_of_square = 0;
  for (Index j = 0; j < first.rows(); ++j) {
    trace += first(j, j);
    for (Index i = 0; i < first.rows(); ++i) trace_of_square += first(i, j) * first(j, i);
  }
  // The rows of D'DQ are the second differences, and then the last of the first differences.
  Vector ones(n, 1.0);
  ones[0] = 0;
  Vector forms(n);
  row_forms(differences, inverse, forms.data(), thread_pool);
  const double last = forms.back();
  row_forms(*filtered_jacobian(differences, {ones.data(), ones.data()}), inverse, forms.data(),
            thread_pool);
  const double second = std::accumulate(forms.begin(), forms.end(), last);

  const auto df = static_cast<double>(n - root.columns());
  const double sum = 2.0 * (n - 1) - trace;
  const double squares = 2.0 * (3 * n - 4) - 2 * second + trace_of_square;
  const double variance = 2 * (squares - sum * sum / df) / (df * (df + 2));
  return 0.5 * std::erfc((sum / df - statistic) / std::sqrt(2 * variance));
}

}  // namespace

DurbinWatson durbin_watson(const JacobianRows& jacobian, const Matrix& root,
                           const double* residuals, const double* weights,
                           ThreadPool& thread_pool) {
  const Index n = jacobian.shape.rows;
  Vector own(n);
  Vector previous(n);
  double total = 0;
  for (Index i = 0; i < n; ++i) {
    own[i] = weights != nullptr ? std::sqrt(weights[i]) : 1;
    if (i > 0) previous[i] = own[i - 1];
    total += own[i] * own[i] * residuals[i] * residuals[i];
  }
  own[0] = 0;
  const Filter filter{own.data(), previous.data()};
  const Vector steps = filtered(residuals, n, filter);
  const double statistic =
      std::inner_product(steps.begin(), steps.end(), steps.begin(), 0.0) / total;
  const auto p_value = n < kMinApproximateRows ? exact_p_value : approximate_p_value;
  return {statistic, p_value(*filtered_jacobian(jacobian, filter), root, statistic, thread_pool)};
}

}  // namespace thetahat
