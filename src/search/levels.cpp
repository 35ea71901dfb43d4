// The part of CurveFitter that searches level by level. One pooled curve is a poor start where the
// levels of a factor differ widely, as peaks at different places do.
#include <algorithm>
#include <cmath>

#include "objective/factors.h"
#include "search/curve_fitter.h"

namespace thetahat {
namespace {

constexpr Index kLevelRows = 512;
constexpr int kMaxPilotLevels = 7;

}  // namespace

std::vector<CurveFitter::Factor> CurveFitter::factors() const {
  std::vector<Factor> found;
  const std::vector<Slot>& slots = plan_.model.slots;
  for (const std::vector<int>& own : slots_by_factor(slots, *rows_)) {
    Factor& factor = found.emplace_back();
    factor.levels = slots[own.front()].size;
    for (const Rows& part : *rows_) factor.codes.push_back(part.slots[own.front()].codes);
    for (const int k : own) factor.runs.push_back(plan_.pooling.model().slots[k].offset);
  }
  return found;
}

// The pooled parameters that suit one level best, or nothing.
Vector CurveFitter::search_level(const Factor& factor, int level,
                                 const std::vector<std::vector<int>>& index, const Vector& theta,
                                 bool hold_shared) {
  std::vector<Rows> rows = *rows_;
  Index size = 0;
  for (int part = 0; part < count_of(rows); ++part) {
    const std::vector<int>& own = index[part * factor.levels + level];
    rows[part].view = {0, count_of(own), own.data()};
    size += count_of(own);
  }
  ParameterSpace space = plan_.pooled.space;
  Vector start = plan_.pooling.pool(theta);
  int free = space.size();
  for (int j = 0; j < space.size(); ++j) {
    const Slot& run = plan_.pooling.runs()[j];
    if (std::find(factor.runs.begin(), factor.runs.end(), j) != factor.runs.end()) {
      start[j] = theta[run.offset + level];
      space.lower[j] = plan_.full.space.lower[run.offset + level];
      space.upper[j] = plan_.full.space.upper[run.offset + level];
    } else if (hold_shared && !std::isnan(start[j]) &&
               (run.kind == Slot::Kind::kScalar || space.linear[j] == 0)) {
      space.fix(j, start[j]);
    }
    free -= static_cast<int>(space.is_fixed(j));
  }
  if (size < std::max(1, free)) return {};
  multistart().prepare(rows, kLevelRows, space, start);
  const std::vector<Optimum> found = multistart().run();
  return found.empty() ? Vector() : found.front().theta;
}

void CurveFitter::search_levels(const Factor& factor, const Vector& start,
                                std::vector<Optimum>& optima) {
  std::vector<std::vector<int>> index(rows_->size() * factor.levels);
  for (int part = 0; part < count_of(*rows_); ++part) {
    const RowView& view = (*rows_)[part].view;
    for (Index i = 0; i < view.size && factor.codes[part] != nullptr; ++i) {
      const auto row = static_cast<int>(view[i]);
      index[part * factor.levels + factor.codes[part][row] - 1].push_back(row);
    }
  }
  const bool needs_search = std::any_of(factor.runs.begin(), factor.runs.end(),
                                        [&](int j) { return plan_.pooled.space.linear[j] == 0; });
  const auto search_each_then_all = [&](Vector theta) {
    for (int level = 0; needs_search && level < factor.levels; ++level) {
      const Vector own = search_level(factor, level, index, theta, true);
      if (own.empty()) continue;
      for (const int j : factor.runs) theta[plan_.pooling.runs()[j].offset + level] = own[j];
    }
    add(refine(std::move(theta), true), optima);
  };

  // A few levels, each fitted alone, vote on the parameters that all share.
  std::vector<Vector> votes(plan_.pooled.space.size());
  const int pilots = std::min(factor.levels, kMaxPilotLevels);
  for (int k = 0; k < pilots; ++k) {
    const Vector own = search_level(factor, k * factor.levels / pilots, index, start, false);
    for (int j = 0; j < count_of(own); ++j) votes[j].push_back(own[j]);
  }
  if (!votes.front().empty()) {
    Vector medians;
    for (Vector& values : votes) {
      std::sort(values.begin(), values.end());
      medians.push_back(values[values.size() / 2]);
    }
    search_each_then_all(plan_.pooling.expand(medians));
  }
  for (int round = 0; round < 3 && needs_search && !optima.empty(); ++round) {
    const double before = optima.front().sum();
    search_each_then_all(optima.front().theta);
    if (optima.front().sum() > before - full_.resolution(before)) break;
  }
}

}  // namespace thetahat
