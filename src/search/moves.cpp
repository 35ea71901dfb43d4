// The part of Multistart that makes new starts from the best fit so far.
#include <algorithm>
#include <cmath>

#include "search/multistart.h"

namespace thetahat {

Vector Multistart::rough_reach() {
  Vector reach(space_.size(), 0.0);
  for (const int j : searched_) {
    Vector& values = drawn_[j];
    if (plan_.pooled.rough[j] == 0 || values.empty()) continue;
    std::sort(values.begin(), values.end());
    reach[j] = 0.5 * (values[values.size() * 3 / 4] - values[values.size() / 4]);
  }
  return reach;
}

void Multistart::run_pattern_search_from_best() {
  const Vector reach = rough_reach();
  if (squared_norm(reach) == 0) return;
  Optimum best = optima_.front();
  curve_.run_pattern_search(best, space_, options_, reach);
  descend_from(best.theta);
}

// Two rates that can stand in for each other give a second minimum that is easy to miss.
void Multistart::try_exchanges() {
  constexpr int kMaxExchanged = 6;
  const Vector best = optima_.front().theta;
  for (const std::vector<int>& component : plan_.components) {
    if (count_of(component) > kMaxExchanged) continue;
    for (const int a : component) {
      for (const int b : component) {
        if (a >= b || best[a] * best[b] <= 0 || std::abs(std::log10(best[a] / best[b])) > 4)
          continue;
        Vector theta = best;
        std::swap(theta[a], theta[b]);
        descend_from(theta);
      }
    }
  }
}

void Multistart::point_to_residuals(const Vector& theta) {
  const std::vector<Vector>& residuals = curve_.residuals(theta);
  for (int part = 0; part < count_of(residuals); ++part)
    candidates_.set_residuals(part, residuals[part]);
}

// Switches the terms on one at a time, each drawn to suit what the others leave.
void Multistart::build_up(int count, bool shuffled) {
  if (optima_.empty()) return;
  Vector theta = optima_.front().theta;
  ParameterSpace space = space_;
  std::vector<int> order;
  for (int c = 0; c < count_of(plan_.components); ++c) {
    order.insert(order.end() - (shuffled ? random_.below(c + 1) : 0), c);
    for (const int j : plan_.components[c]) space.fix(j, theta[j]);
    for (const int j : plan_.amplitudes[c]) {
      space.fix(j, theta[j] = std::clamp(0.0, space_.lower[j], space_.upper[j]));
    }
  }
  DescentOptions rough = options_;
  rough.tolerance = 0.3;
  rough.iterations = 10;
  rough.alternative = kInfinity;
  curve_.solver.project(curve_.objective, space, theta);

  for (const int c : order) {
    point_to_residuals(theta);
    Vector open = theta;
    for (const std::vector<int>* own : {&plan_.components[c], &plan_.amplitudes[c]}) {
      for (const int j : *own) {
        space.lower[j] = space_.lower[j];
        space.upper[j] = space_.upper[j];
        if (!space_.is_fixed(j)) open[j] = kNaN;
      }
    }
    for (int k = 0; k < count; ++k) consider(open, space);
    std::sort(scored_.begin(), scored_.end());
    double least = kInfinity;
    for (int k = 0; k < std::min(2, count_of(scored_)); ++k) {
      Vector& candidate = scored_[k].second;
      const double sum =
          curve_.solver.minimize(curve_.objective, space, rough, candidate).sum_of_squares;
      if (sum < least) theta = candidate;
      least = std::min(least, sum);
    }
    scored_.clear();
  }
  descend_from(theta);
  point_to_residuals(optima_.front().theta);
}

}  // namespace thetahat
