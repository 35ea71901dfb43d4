#include "search/curve_fitter.h"

#include <algorithm>
#include <cmath>

namespace thetahat {
namespace {

constexpr Index kSearchRows = 768;
constexpr Index kWiderSearchRows = 8192;
constexpr Index kWarmRows = 4096;  // Large data take their first, long steps on this many rows.

constexpr int kMaxProbedParameters = 50;

}  // namespace

CurveFitter::CurveFitter(const CurvePlan& plan, ThreadPool& thread_pool)
    : plan_(plan), thread_pool_(thread_pool), full_(plan.full, thread_pool) {}

Multistart& CurveFitter::multistart() {
  if (!multistart_) multistart_.emplace(plan_, thread_pool_);
  return *multistart_;
}

CurveFit CurveFitter::fit(const std::vector<Rows>& rows, const Vector& start, Searching searching,
                          bool is_bare) {
  const ParameterSpace& space = plan_.full.space;
  rows_ = &rows;
  longest_ = 0;
  for (const Rows& part : rows) longest_ = std::max(longest_, part.view.size);
  full_.set_rows(rows, longest_);
  if (longest_ > 4 * kWarmRows) {
    if (!sample_) sample_.emplace(plan_.full, thread_pool_);
    sample_->set_rows(rows, kWarmRows);
  }
  CurveSolver& judge = longest_ > 4 * kWarmRows ? *sample_ : full_;
  const auto leaves_noise = [&](const Optimum& optimum) {
    return judge.leaves_noise(optimum, plan_.annotated_expressions);
  };

  bool is_whole = true;
  bool is_linear = true;
  for (int j = 0; j < space.size(); ++j) {
    if (space.linear[j] != 0 || space.is_fixed(j)) continue;
    is_linear = false;
    is_whole &= !std::isnan(start[j]);
  }

  CurveFit result;
  std::vector<Optimum>& optima = result.optima;
  if (is_whole) add(from_start(start, searching), optima);
  result.searched =
      searching != Searching::kNever && !is_linear &&
      (searching == Searching::kAlways || optima.empty() || !full_.is_sound(optima.front()) ||
       (searching == Searching::kIfNeeded && !leaves_noise(optima.front())));
  if (result.searched) {
    const Vector own = optima.empty() ? Vector() : optima.front().theta;
    search(start, kSearchRows, optima);
    // A small sample can miss a narrow feature.
    if (longest_ > kSearchRows && !plan_.calls_host &&
        (optima.empty() || !full_.is_sound(optima.front()) || !leaves_noise(optima.front()))) {
      search(start, kWiderSearchRows, optima);
    }
    result.left_start = is_whole && !optima.empty() && optima.front().theta != own;
  }
  if (optima.empty() || plan_.request.bare || is_bare) return result;

  result.identification = examine(optima.front(), result.searched);
  return result;
}

// The solver's last linearisation is the right one unless it has `wandered` since.
Identification CurveFitter::examine(const Optimum& best, bool wandered) {
  const ParameterSpace& space = plan_.full.space;
  const double tolerance = 10 * plan_.request.options.rank_tolerance;
  if (wandered) {
    full_.objective.linearize(best.theta.data(), local_);
  } else {
    local_ = full_.solver.linearization();
  }
  Identification found = identify(local_, space, best.theta, tolerance);
  if (best.descent.status == DescentStatus::kExact && space.size() <= kMaxProbedParameters) {
    for (int j = 0; j < space.size(); ++j) {
      const bool is_suspect = space.linear[j] == 0 && found.root.get_variance(j) > 0;
      if (is_suspect && is_idle(best.theta, j, found.root.get_variance(j))) {
        const Linearization::Column column = local_.column(j);
        const int slot = local_.arrow.slot(local_.place(j));
        std::fill_n(local_.factor.column(slot) + column.first, column.count, 0.0);
      }
    }
    found = identify(local_, space, best.theta, tolerance);
  }
  for (int j = 0; j < space.size(); ++j) {
    if (found.states[j] == ParameterState::kUndetermined && plan_.full.jumping[j] != 0 &&
        column_length(local_, j) == 0) {
      found.states[j] = ParameterState::kAtJump;
    }
  }
  return found;
}

// In an exact fit, a slope may be rounding error alone, as when the amplitude that multiplies it is
// 1e-16. Such a parameter can move far and leave the fit exact.
bool CurveFitter::is_idle(const Vector& theta, int j, double unscaled_variance) {
  const ParameterSpace& space = plan_.full.space;
  const double rounding = kEpsilon * std::sqrt(full_.objective.response_sum_of_squares());
  const double far = 1e5 * rounding * std::sqrt(unscaled_variance);
  const auto stays_exact = [&](double step) {
    Vector moved = theta;
    moved[j] = std::clamp(theta[j] + step, space.lower[j], space.upper[j]);
    return moved[j] != theta[j] &&
           full_.solver.project(full_.objective, space, moved) <= 1e6 * rounding * rounding;
  };
  if (stays_exact(far) || stays_exact(-far)) return true;

  // A slope so slight that such a step leaves the curve altogether is no slope either.
  Vector moved = theta;
  moved[j] += far;
  const double rise = full_.solver.project(full_.objective, space, moved);
  return !(rise < 1e24 * rounding * rounding) && stays_exact(0.1 * theta[j]);
}

Optimum CurveFitter::from_start(const Vector& start, Searching searching) {
  Vector theta = start;
  for (double& value : theta) {
    if (std::isnan(value)) value = 0;
  }
  const ParameterSpace& space = plan_.full.space;
  const DescentOptions& options = plan_.request.options;
  if (longest_ > 4 * kWarmRows && plan_.pooling.changes_nothing() && !plan_.calls_host &&
      options.path == nullptr) {
    DescentOptions rough = options;
    rough.tolerance = 0.1;
    Optimum warm = sample_->descend(theta, space, rough);
    if (sample_->is_sound(warm)) theta = std::move(warm.theta);
  }
  Optimum found = full_.descend(std::move(theta), space, options);
  if (searching == Searching::kNever || !plan_.pooling.changes_nothing() ||
      !found.descent.converged() || (found.allowed && keeps_pattern(found.theta, start))) {
    return found;
  }
  multistart().prepare(*rows_, kSearchRows, space, start);
  if (!multistart().make_conventional(found.theta)) return found;
  const int before = found.descent.iterations;
  found = full_.descend(std::move(found.theta), space, options);
  found.descent.iterations += before;
  return found;
}

// Whether the signs of the start, and the order of its like terms, have survived.
bool CurveFitter::keeps_pattern(const Vector& theta, const Vector& start) const {
  for (const std::vector<int>& component : plan_.components) {
    for (const int j : component) {
      if (theta[j] * start[j] < 0) return false;
    }
    for (const std::vector<int>& other : plan_.components) {
      const int a = component.front();
      const int b = other.front();
      if ((theta[a] - theta[b]) * (start[a] - start[b]) < 0) return false;
    }
  }
  return !plan_.has_waves;
}

void CurveFitter::search(const Vector& start, Index sample_size, std::vector<Optimum>& optima) {
  multistart().prepare(*rows_, sample_size, plan_.pooled.space, plan_.pooling.pool(start));
  const std::vector<Optimum> found = multistart().run();
  const bool is_costly = longest_ > 4 * kWarmRows || plan_.model.dimension > 50 || plan_.calls_host;
  for (int k = 0; k < count_of(found); ++k) {
    // Only a minimum that might win is worth many passes over large data.
    if (is_costly && k > 0 && (k > 2 || found[k].sum() > 1.2 * found.front().sum())) break;
    add(refine(plan_.pooling.expand(found[k].theta), k == 0), optima);
  }
  for (const Factor& factor : factors()) search_levels(factor, start, optima);
}

Optimum CurveFitter::refine(Vector theta, bool is_best) {
  DescentOptions options = plan_.request.options;
  options.path = nullptr;
  if (!is_best) options.iterations = std::min(options.iterations, 100);
  Optimum found = full_.descend(std::move(theta), plan_.full.space, options);
  if (is_best && longest_ > kSearchRows && plan_.pooling.changes_nothing()) {
    Vector reach = multistart().rough_reach();
    for (double& step : reach) step *= 20.0 / kSearchRows;
    full_.run_pattern_search(found, plan_.full.space, options, reach);
  }
  return found;
}

// Keeps `optima` in order. Of two that fit alike, the one that came first stays first.
void CurveFitter::add(Optimum found, std::vector<Optimum>& optima) {
  if (!std::isfinite(found.sum())) return;
  const auto same = std::find_if(optima.begin(), optima.end(), [&](const Optimum& other) {
    if (std::abs(found.sum() - other.sum()) > full_.resolution(found.sum())) return false;
    if (plan_.has_waves || !full_.is_sound(found) || !full_.is_sound(other)) return true;
    for (int j = 0; j < count_of(found.theta); ++j) {
      const double gap = std::abs(std::abs(found.theta[j]) - std::abs(other.theta[j]));
      if (plan_.full.space.linear[j] == 0 && gap > 1e-3 * std::abs(found.theta[j])) return false;
    }
    return true;
  });
  if (same != optima.end()) {
    if (!full_.is_better(found, *same)) return;
    optima.erase(same);
  }
  const auto is_worse = [&](const Optimum& other) { return full_.is_better(found, other); };
  optima.insert(std::find_if(optima.begin(), optima.end(), is_worse), found);
  const auto is_no_minimum = [](const Optimum& other) {
    return !other.descent.converged() || other.descent.dependent > 0;
  };
  optima.erase(std::remove_if(optima.begin() + 1, optima.end(), is_no_minimum), optima.end());
}

}  // namespace thetahat
