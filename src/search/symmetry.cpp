// The part of Multistart that deals with different parameters giving one curve. Symmetries are not
// proved from the formula: likely ones are tried, and kept if the sum of squares does not change.
#include <algorithm>
#include <cmath>

#include "search/multistart.h"

namespace thetahat {
namespace {

bool is_phase(const std::vector<Phase>& phases, int parameter) {
  return std::any_of(phases.begin(), phases.end(),
                     [&](const Phase& phase) { return phase.parameter == parameter; });
}

}  // namespace

std::vector<Vector> Multistart::mirror_images(const Vector& theta,
                                              const std::vector<Phase>& phases) const {
  std::vector<Vector> images;
  const std::vector<std::vector<int>>& components = plan_.components;
  for (int c = 0; c < count_of(components); ++c) {
    const std::vector<int>& own = components[c];
    for (const int a : own) {
      const bool is_wrong = std::isnan(start_[a]) ? theta[a] < 0 : theta[a] * start_[a] < 0;
      if (is_wrong) images.emplace_back(theta)[a] *= -1;
      for (const int b : own) {
        if (b == a || !is_wrong) continue;
        Vector& both = images.emplace_back(theta);
        both[a] *= -1;
        both[b] *= -1;
      }
    }
    for (int other = 0; other < c; ++other) {
      if (components[other].size() != own.size()) continue;
      Vector& exchanged = images.emplace_back(theta);
      for (int k = 0; k < count_of(own); ++k)
        std::swap(exchanged[own[k]], exchanged[components[other][k]]);
    }
  }
  for (const Phase& phase : phases) images.emplace_back(theta)[phase.parameter] += phase.period / 2;
  return images;
}

void Multistart::wrap_phases(Vector& theta) {
  if (!plan_.has_waves) return;
  for (const Phase& phase : candidates_.phases(theta)) {
    const int j = phase.parameter;
    const double centre = std::isnan(start_[j]) ? phase.centre : start_[j];
    const double wrapped = theta[j] - phase.period * std::round((theta[j] - centre) / phase.period);
    if (wrapped >= space_.lower[j] && wrapped <= space_.upper[j]) theta[j] = wrapped;
  }
}

bool Multistart::make_conventional(Vector& theta) {
  Vector projected = theta;
  const double sum = curve_.solver.project(curve_.objective, space_, projected);
  const auto gives_same_curve = [&](Vector& image) {
    for (int j = 0; j < space_.size(); ++j) {
      if (!(image[j] >= space_.lower[j] && image[j] <= space_.upper[j])) return false;
    }
    const double other = curve_.solver.project(curve_.objective, space_, image);
    return std::abs(other - sum) <=
           1e-2 * curve_.resolution(sum) + 1e-26 * curve_.objective.response_sum_of_squares();
  };
  wrap_phases(projected);
  const auto differs = [&](int j) { return projected[j] != theta[j]; };
  bool moved =
      std::any_of(searched_.begin(), searched_.end(), differs) && gives_same_curve(projected);
  if (moved) theta = projected;

  for (int step = 0; step < 4 * space_.size(); ++step) {
    const std::vector<Phase> phases =
        plan_.has_waves ? candidates_.phases(theta) : std::vector<Phase>();
    bool found = false;
    for (Vector& image : mirror_images(theta, phases)) {
      wrap_phases(image);
      found = gives_same_curve(image) && is_preferred(image, theta);
      if (!found) continue;
      theta = image;
      break;
    }
    if (!found) break;
    moved = true;
  }
  return moved;
}

Multistart::Preference Multistart::preference(const Vector& theta,
                                              const std::vector<Phase>& phases) {
  Preference rank = {};
  auto& [violates, distance, angle, negative_searched, negative_linear, negative_differences] =
      rank;
  negative_differences = candidates_.negative_differences(theta);
  violates = curve_.allows(theta) ? 0 : 1;
  if (plan_.has_waves) angle = std::log1p(candidates_.total_angle(theta));
  for (int j = 0; j < space_.size(); ++j) {
    const double gap = (theta[j] - start_[j]) / (std::abs(theta[j]) + std::abs(start_[j]));
    if (!std::isnan(gap)) distance += gap * gap;
    if (theta[j] < 0 && !is_phase(phases, j))
      ++(space_.linear[j] != 0 ? negative_linear : negative_searched);
  }
  return rank;
}

bool Multistart::is_preferred(const Vector& a, const Vector& b) {
  const std::vector<Phase> phases = plan_.has_waves ? candidates_.phases(a) : std::vector<Phase>();
  const Preference first = preference(a, phases);
  const Preference second = preference(b, phases);
  for (int k = 0; k < count_of(first); ++k) {
    if (std::abs(first[k] - second[k]) > 1e-3) return first[k] < second[k];
  }
  for (const int j : searched_) {
    if (std::abs(a[j] - b[j]) > 1e-9 * std::abs(a[j])) return a[j] < b[j];
  }
  return false;
}

bool Multistart::is_same_minimum(const Optimum& a, const Optimum& b) {
  if (std::abs(a.sum() - b.sum()) > curve_.resolution(a.sum())) return false;
  // A ridge has no distinct points, and a wave has endless aliases.
  if (plan_.has_waves || a.descent.dependent > 0 || b.descent.dependent > 0) return true;
  const auto matches = [&](int j, int k) {
    const double gap = std::abs(std::abs(a.theta[j]) - std::abs(b.theta[k]));
    return gap <= 0.1 * std::max(a.errors[j], b.errors[k]) + 1e-7 * std::abs(a.theta[j]);
  };
  if (std::all_of(searched_.begin(), searched_.end(), [&](int j) { return matches(j, j); }))
    return true;

  // Like terms may have changed places, but not the parameters within a term.
  const std::vector<std::vector<int>>& components = plan_.components;
  return std::all_of(components.begin(), components.end(), [&](const std::vector<int>& own) {
    return std::any_of(components.begin(), components.end(), [&](const std::vector<int>& other) {
      if (&own == &other) return std::equal(own.begin(), own.end(), own.begin(), matches);
      return std::all_of(own.begin(), own.end(), [&](int j) {
        return std::any_of(other.begin(), other.end(), [&](int k) { return matches(j, k); });
      });
    });
  });
}

}  // namespace thetahat
