#include "search/pooling.h"

#include <algorithm>
#include <cmath>

#include "expr/structure.h"
#include "objective/residuals.h"
#include "optimize/levenberg_marquardt.h"

namespace thetahat {

Pooling::Pooling(const Model& full, ThreadPool& thread_pool)
    : model_(full), unit_(full.dimension, 1.0) {
  runs_ = full.slots;
  const auto by_offset = [](const Slot& a, const Slot& b) { return a.offset < b.offset; };
  const auto same_run = [](const Slot& a, const Slot& b) { return a.offset == b.offset; };
  std::sort(runs_.begin(), runs_.end(), by_offset);
  runs_.erase(std::unique(runs_.begin(), runs_.end(), same_run), runs_.end());
  model_.dimension = count_of(runs_);

  for (int k = 0; k < count_of(full.slots); ++k) {
    const Slot& slot = full.slots[k];
    const auto run = std::lower_bound(runs_.begin(), runs_.end(), slot, by_offset) - runs_.begin();
    model_.slots[k] = {Slot::Kind::kScalar, static_cast<int>(run), 1, slot.held};
    changes_nothing_ &= slot.kind == Slot::Kind::kScalar;
    if (slot.kind == Slot::Kind::kLinear) find_constant(full, k, thread_pool);
  }
  if (changes_nothing_) return;
  for (Part& part : model_.parts) {
    for (auto& [name, expression] : part.expressions) {
      expression = substitute(expression, [&](Expr old) {
        return old.node().kind == NodeKind::kSlot ? model_.slot(old.node().index) : Expr{};
      });
    }
  }
}

void Pooling::find_constant(const Model& full, int slot, ThreadPool& thread_pool) {
  const auto part = std::find_if(full.parts.begin(), full.parts.end(), [&](const Part& each) {
    return each.rows.slots[slot].design != nullptr;
  });
  if (part == full.parts.end()) return;
  std::vector<Slot> slots = full.slots;
  slots[slot].offset = 0;
  slots[slot].held = false;
  const int size = slots[slot].size;
  const Expr one = full.graph->constant(1);
  CurveResiduals ones({residual_term(full.slot(slot), one, one, slots, part->rows)}, size,
                      thread_pool);
  const ParameterSpace space = {Vector(size, -kInfinity), Vector(size, kInfinity),
                                std::vector<char>(size, 1)};
  Vector unit(size, 0.0);
  unit[0] = 1;
  if (ones.sum_of_squares(unit.data()) > 0)
    LevenbergMarquardt(thread_pool).project(ones, space, unit);
  std::copy(unit.begin(), unit.end(), unit_.begin() + full.slots[slot].offset);
}

Rows Pooling::rows(const Rows& full) const {
  Rows result = full;
  if (changes_nothing_ || !full.externals) return result;
  result.externals = [this, inner = full.externals](const CallbackNode& call, const double* theta,
                                                    Vector& values) {
    inner(call, expand(Vector(theta, theta + model_.dimension)).data(), values);
  };
  return result;
}

Vector Pooling::expand(const Vector& pooled) const {
  Vector full = unit_;
  for (int j = 0; j < count_of(runs_); ++j) {
    for (int k = 0; k < runs_[j].size; ++k) full[runs_[j].offset + k] *= pooled[j];
  }
  return full;
}

Vector Pooling::pool(const Vector& full) const {
  Vector pooled;
  pooled.reserve(runs_.size());
  for (const Slot& run : runs_) {
    double total = 0;
    double weight = 0;
    for (int k = run.offset; k < run.offset + run.size; ++k) {
      if (std::isnan(full[k])) continue;
      total += unit_[k] * full[k];
      weight += unit_[k] * unit_[k];
    }
    pooled.push_back(weight > 1e-20 ? total / weight : kNaN);
  }
  return pooled;
}

Ranges Pooling::pool(const Ranges& full) const {
  Ranges pooled;
  pooled.reserve(runs_.size());
  for (const Slot& run : runs_) {
    Range hull = full[run.offset];
    for (int k = run.offset; k < run.offset + run.size; ++k) {
      hull = {std::min(hull.lower, full[k].lower), std::max(hull.upper, full[k].upper)};
    }
    pooled.push_back(run.kind == Slot::Kind::kLinear ? Range{} : hull);
  }
  return pooled;
}

}  // namespace thetahat
