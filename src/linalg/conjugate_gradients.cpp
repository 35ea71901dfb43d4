#include "linalg/conjugate_gradients.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace thetahat {
namespace {

// The iterations over which the rate of convergence is measured.
constexpr int kRateWindow = 4;

double estimate_remaining(const Vector& log_excesses) {
  if (count_of(log_excesses) <= kRateWindow) return 0;
  const double gain = log_excesses[log_excesses.size() - 1 - kRateWindow] - log_excesses.back();
  return gain > 0 ? kRateWindow * log_excesses.back() / gain : kInfinity;
}

}  // namespace

bool solve_conjugate_gradients(const MatrixProduct& multiply, const Vector& inverse_diagonal,
                               const Vector& tolerances, const IterationMonitor& should_continue,
                               Matrix& b) {
  const int count = count_of(tolerances);
  const auto for_each_entry = [&](const auto& visit) {
    for (Index j = 0; j < b.columns(); ++j) {
      for (int k = 0; k < count; ++k) visit(k, j);
    }
  };
  Matrix solution(b.rows(), b.columns());
  Matrix direction = solution;
  Matrix product = solution;
  Matrix residual = b;
  Vector previous(count, kInfinity);
  Vector log_excesses;
  for (int iteration = 0;; ++iteration) {
    Vector lengths(count);
    for_each_entry([&](int k, Index j) {
      lengths[k] += residual(k, j) * residual(k, j) * inverse_diagonal[j];
    });
    double excess = 0;
    for (int k = 0; k < count; ++k) {
      if (std::isnan(lengths[k])) return false;
      if (lengths[k] > tolerances[k]) excess = std::max(excess, lengths[k] / tolerances[k]);
    }
    if (excess == 0) break;
    log_excesses.push_back(std::log(excess));
    if (!should_continue(iteration, estimate_remaining(log_excesses))) return false;

    Vector steps(count);
    for (int k = 0; k < count; ++k) steps[k] = previous[k] > 0 ? lengths[k] / previous[k] : 0;
    for_each_entry([&](int k, Index j) {
      direction(k, j) = residual(k, j) * inverse_diagonal[j] + steps[k] * direction(k, j);
    });
    multiply(direction, product);
    Vector curvatures(count);
    for_each_entry([&](int k, Index j) { curvatures[k] += direction(k, j) * product(k, j); });
    for (int k = 0; k < count; ++k) {
      if (lengths[k] > tolerances[k] && !(curvatures[k] > 0)) return false;
      steps[k] = lengths[k] > tolerances[k] ? lengths[k] / curvatures[k] : 0;
      if (steps[k] == 0) lengths[k] = 0;  // Its direction then restarts, and stays finite.
    }
    for_each_entry([&](int k, Index j) {
      solution(k, j) += steps[k] * direction(k, j);
      residual(k, j) -= steps[k] * product(k, j);
    });
    previous = std::move(lengths);
  }
  b = std::move(solution);
  return true;
}

}  // namespace thetahat
