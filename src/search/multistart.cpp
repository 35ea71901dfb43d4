#include "search/multistart.h"

#include <algorithm>
#include <cmath>

#include "optimize/identify.h"
#include "search/transformed_start.h"

namespace thetahat {
namespace {

constexpr int kMaxOptima = 10;
constexpr int kMaxRounds = 80;

}  // namespace

Multistart::Multistart(const CurvePlan& plan, ThreadPool& thread_pool)
    : plan_(plan),
      thread_pool_(thread_pool),
      curve_(plan.pooled, thread_pool),
      candidates_(plan.annotated_expressions),
      options_(plan.request.options) {
  options_.tolerance = 1e-3;
  options_.noisy_tolerance = 1e-2;
  options_.iterations = plan.calls_host ? 40 : 150;
  options_.first_radius = 1;
  options_.path = nullptr;
  candidates_.set_magnitudes(plan.request.magnitudes);
}

void Multistart::prepare(const std::vector<Rows>& rows, Index most, const ParameterSpace& space,
                         const Vector& start) {
  std::vector<Rows> pooled;
  pooled.reserve(rows.size());
  for (const Rows& part : rows) pooled.push_back(plan_.pooling.rows(part));
  curve_.set_rows(pooled, most);
  for (int part = 0; part < count_of(rows); ++part) {
    candidates_.set_rows(part, curve_.rows(part), rows[part].view.size);
  }
  space_ = space;
  start_ = start;
  searched_.clear();
  Ranges bounds;
  for (int j = 0; j < space.size(); ++j) {
    bounds.push_back({space.lower[j], space.upper[j]});
    if (space.linear[j] == 0 && !space.is_fixed(j)) searched_.push_back(j);
  }
  candidates_.set_bounds(bounds);
  candidates_.set_solved(space.linear);
}

std::vector<Optimum> Multistart::run() {
  optima_.clear();
  drawn_.assign(space_.size(), {});
  draws_ = 0;
  random_ = RandomStream(2, 0);
  options_.alternative = kInfinity;
  const int size = count_of(searched_);
  const int draws = size == 0 ? 1 : 8 + 8 * std::min(size, 12);
  const int descents = std::min(2 + size, plan_.calls_host ? 4 : 7);

  bool is_adequate = false;
  for (int round = 0, idle = 0; round < kMaxRounds; ++round) {
    const Optimum before = optima_.empty() ? Optimum{} : optima_.front();
    // With many terms, a candidate that is wholly new is seldom near anything.
    const int terms = count_of(plan_.components);
    const bool is_crowded = terms > 2 && size > 5 && !optima_.empty();
    draw_fresh(is_crowded ? draws / 4 : draws);
    descend_from_promising(is_crowded || (terms > 2 && size > 8) ? 1 : descents);
    if (size == 0) break;
    if (terms > 1 && size > 2 && round % 2 == 0) build_up(48, round > 0);
    if (size > 1 && !optima_.empty()) {
      draw_near_best(draws);
      descend_from_promising(std::min(descents - 1, 4));
    }
    const bool improved =
        !optima_.empty() && (before.theta.empty() || curve_.is_better(optima_.front(), before));
    if (improved) {
      run_pattern_search_from_best();
      const Optimum& best = optima_.front();
      if (best.descent.status == DescentStatus::kExact && best.allowed) break;
      is_adequate = curve_.is_sound(best) && curve_.leaves_noise(best, plan_.annotated_expressions);
      point_to_residuals(best.theta);
      if (best.allowed) options_.alternative = best.sum() + 2e4 * curve_.resolution(best.sum());
    }
    // A slide down an endless valley gains a little in every round.
    const bool gained = improved && (!before.allowed || !(before.sum() - optima_.front().sum() <
                                                          100 * curve_.resolution(before.sum())));
    idle = gained ? 0 : idle + 1;
    const int max_idle_count =
        is_adequate ? std::min((size + 1) / 2, 4) : std::min(3 + 2 * size, 20);
    if (idle >= (plan_.calls_host && !optima_.empty() ? (is_adequate ? 1 : 4) : max_idle_count))
      break;
  }

  if (optima_.empty()) return {};
  try_exchanges();
  std::vector<Optimum> found = std::move(optima_);
  optima_.clear();
  for (Optimum& optimum : found) {
    const bool is_minimum = optimum.descent.converged() && optimum.descent.dependent == 0;
    if (!optima_.empty() && !is_minimum) continue;
    if (make_conventional(optimum.theta)) {
      descend_from(optimum.theta);
    } else {
      record(std::move(optimum));
    }
  }
  return optima_;
}

void Multistart::draw_fresh(int count) {
  const bool is_first = draws_ == 0;
  for (int k = 0; k < count; ++k) {
    // The start is trusted in full at first, then in part, then not at all.
    const double trust = draws_ == 0 || draws_ % 4 == 1 ? 1 : draws_ % 4 == 2 ? 0.5 : 0;
    Vector theta(space_.size(), kNaN);
    for (int j = 0; j < space_.size(); ++j) {
      const Range range = plan_.search_ranges[j];
      const double place = random_.uniform();
      if (space_.is_fixed(j)) {
        theta[j] = space_.lower[j];
      } else if (std::isfinite(range.upper - range.lower) && draws_ % 4 != 3) {
        const bool by_ratio = range.lower > 0 && draws_ % 2 == 0;
        theta[j] = by_ratio ? range.lower * std::pow(range.upper / range.lower, place)
                            : range.lower + place * (range.upper - range.lower);
      } else if (place < trust && space_.linear[j] == 0) {
        theta[j] = start_[j];
      }
    }
    consider(std::move(theta), space_);
    if (draws_ == 1 && !scored_.empty() &&
        !std::all_of(start_.begin(), start_.end(), [](double x) { return std::isnan(x); })) {
      descend_from(scored_.back().second);
    }
  }
  if (!is_first || scored_.empty()) return;
  for (const Scored& candidate : scored_) {
    for (const int j : searched_) drawn_[j].push_back(candidate.second[j]);
  }
  if (plan_.calls_host || searched_.empty()) return;
  const Vector near = std::min_element(scored_.begin(), scored_.end())->second;
  for (const Vector& theta :
       transformed_starts(plan_.annotated_expressions[0], curve_.rows(0), space_, near)) {
    descend_from(theta);
  }
}

void Multistart::draw_near_best(int count) {
  const std::vector<std::vector<int>>& components = plan_.components;
  for (int k = 0; k < count; ++k) {
    Vector theta = optima_.front().theta;
    const auto redraw = [&](int j) {
      if (!space_.is_fixed(j)) theta[j] = kNaN;
    };
    for (int j = 0; j < space_.size(); ++j) {
      if (space_.linear[j] != 0) redraw(j);
    }
    if (components.size() > 1) {
      for (int picks = k % 4 == 3 ? 2 : 1; picks > 0; --picks) {
        for (const int j : components[random_.below(count_of(components))]) redraw(j);
      }
    } else {
      // Neighbours in the formula tend to belong together.
      const Index first = random_.below(count_of(searched_));
      const Index last = first + random_.below(std::min(3, count_of(searched_) - 1));
      for (Index i = first; i <= last; ++i) redraw(searched_[i % searched_.size()]);
    }
    consider(std::move(theta), space_);
  }
}

void Multistart::consider(Vector theta, const ParameterSpace& space) {
  thread_pool_.check();
  candidates_.draw(draws_++, theta);
  for (int j = 0; j < space_.size(); ++j)
    theta[j] = std::clamp(theta[j], space_.lower[j], space_.upper[j]);
  const double sum = curve_.solver.project(curve_.objective, space, theta);
  if (!std::isfinite(sum)) return;
  scored_.emplace_back(curve_.allows(theta) ? sum : 1e100 * sum, std::move(theta));
}

// The best few, then at growing intervals: the very best often share one basin.
void Multistart::descend_from_promising(int count) {
  std::sort(scored_.begin(), scored_.end());
  int place = 0;
  for (int k = 0; k < count && place < count_of(scored_); ++k) {
    descend_from(scored_[place].second);
    place += 1 + k * count_of(scored_) / (count * count);
  }
  scored_.clear();
}

void Multistart::descend_from(const Vector& theta) {
  Optimum found = curve_.descend(theta, space_, options_);
  if (!std::isfinite(found.sum())) return;
  const BlockRoot root =
      identify(curve_.solver.linearization(), space_, found.theta, options_.rank_tolerance).root;
  const double variance = found.sum() / static_cast<double>(curve_.objective.observations());
  for (int j = 0; j < space_.size(); ++j)
    found.errors.push_back(std::sqrt(variance * root.get_variance(j)));
  record(std::move(found));
}

void Multistart::record(Optimum found) {
  const auto goes_before = [&](const Optimum& other) {
    return curve_.is_better(found, other) ||
           (!curve_.is_better(other, found) && is_preferred(found.theta, other.theta));
  };
  const auto same = std::find_if(optima_.begin(), optima_.end(), [&](const Optimum& other) {
    return is_same_minimum(found, other);
  });
  if (same != optima_.end()) {
    if (!goes_before(*same)) return;
    optima_.erase(same);
  }
  optima_.insert(std::find_if(optima_.begin(), optima_.end(), goes_before), found);
  if (count_of(optima_) > kMaxOptima) {
    const auto unsound =
        std::find_if(optima_.rbegin(), optima_.rend() - 1,
                     [&](const Optimum& other) { return !curve_.is_sound(other); });
    optima_.erase(unsound == optima_.rend() - 1 ? optima_.end() - 1 : unsound.base() - 1);
  }
}

}  // namespace thetahat
