#include "likelihood/traits.h"

#include <algorithm>
#include <set>

#include "dist/checked.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

// The range that `user` asks of its argument `k`.
Range range_asked(Expr user, int k) {
  if (user.is(kWithin) && k == 0) {
    return {user.argument(1).node().constant, user.argument(2).node().constant};
  }
  return user.is(kLog) || user.is(kSqrt) || user.is(kLogGamma) ? Range{0, kInfinity} : Range{};
}

// Passes a range through multiplication or division by a positive number.
void narrow(Expr a, const Range& range, Ranges& of_slots) {
  if (slot_of(a) >= 0) of_slots[slot_of(a)] = of_slots[slot_of(a)].within(range);
  if (!a.is(kMultiply) && !a.is(kDivide)) return;
  for (int k = a.is(kDivide) ? 1 : 0; k < 2; ++k) {
    const Node& factor = a.argument(k).node();
    if (factor.kind != NodeKind::kConstant || !(factor.constant > 0)) continue;
    const double scale = a.is(kDivide) ? factor.constant : 1 / factor.constant;
    narrow(a.argument(1 - k), {range.lower * scale, range.upper * scale}, of_slots);
  }
}

void gather_roughness(Expr a, std::set<int>& seen, Roughness& found) {
  if (!a.node().uses_parameters || !seen.insert(a.id).second) return;
  const auto visit = [&](int k) { gather_roughness(a.argument(k), seen, found); };
  if (a.is(kAbs)) {
    if (a.node().varies_by_row) found.kinks.push_back(a);
  } else if (a.is(kSupported)) {
    if (a.argument(1).node().uses_parameters) found.slacks.push_back(a.argument(1));
    visit(0);
  } else if (a.is(kSelect)) {
    if (a.argument(0).node().uses_parameters) return;
    // An edge in one branch does not bind the rows of the other.
    for (const int k : {1, 2}) {
      const std::size_t before = found.slacks.size();
      visit(k);
      for (std::size_t i = before; i < found.slacks.size(); ++i) {
        Expr& slack = found.slacks[i];
        slack = k == 1 ? select(a.argument(0), slack, 1) : select(a.argument(0), 1, slack);
      }
    }
  } else if (a.is(kNegate) || a.is(kDivide)) {
    visit(0);
  } else if (a.is(kAdd) || a.is(kSubtract) || a.is(kMultiply) || a.is(kTimes)) {
    if (a.argument(0).id == a.argument(1).id) return;
    visit(0);
    visit(1);
  }
}

}  // namespace

std::vector<Expr> log_likelihoods(const Model& model) {
  std::vector<Expr> roots;
  roots.reserve(model.parts.size());
  for (const Part& part : model.parts) roots.push_back(part["log_likelihood"]);
  return roots;
}

Ranges implied_ranges(const Model& model, const std::vector<Expr>& roots) {
  Ranges of_slots(model.slots.size());
  Flags only_squared(model.slots.size(), true);
  for (const CallbackNode& call : model.graph->externals()) {
    for (const int slot : call.slots) only_squared[slot] = false;
  }
  const Flags needed = nodes_needed(roots);
  // The logarithm that a power carries asks nothing: a negative base may have a whole exponent.
  std::set<int> carried;
  for (int id = count_of(needed) - 1; id >= 0; --id) {
    const Expr user = model.graph->at(id);
    if (needed[id] && user.is(kPow)) carried.insert(user.argument(2).id);
    for (int k = 0; needed[id] && k < user.node().arity(); ++k) {
      const Expr a = user.argument(k);
      if (carried.count(id) == 0) narrow(a, range_asked(user, k), of_slots);
      const bool is_square = user.is(kMultiply) && user.argument(1 - k).id == a.id;
      if (slot_of(a) >= 0 && !is_square) only_squared[slot_of(a)] = false;
    }
  }
  const Flags used = slots_used(roots, count_of(model.slots));
  Ranges ranges(model.dimension);
  for (int k = 0; k < count_of(model.slots); ++k) {
    const Slot& slot = model.slots[k];
    if (slot.kind == Slot::Kind::kLinear) continue;
    const Range range = used[k] && only_squared[k] ? Range{0, kInfinity} : of_slots[k];
    for (int j = slot.offset; j < slot.offset + slot.size; ++j) ranges[j] = ranges[j].within(range);
  }
  return ranges;
}

Roughness find_roughness(Expr root) {
  Roughness found;
  std::set<int> seen;
  gather_roughness(root, seen, found);
  return found;
}

std::vector<Expr> domain_slacks(const Model& model, Expr root) {
  std::vector<Expr> slacks;
  const Flags needed = nodes_needed({root});
  for (int id = 0; id <= root.id; ++id) {
    const Expr test = root.graph->at(id);
    if (!needed[id] || !test.is(kWithin) || !test.node().uses_parameters) continue;
    const Expr a = test.argument(0);
    if (slot_of(a) >= 0 && model.slots[slot_of(a)].kind != Slot::Kind::kLinear) continue;
    if (!a.is(kExp)) slacks.push_back(a - test.argument(1));
    if (!test.argument(2).is(kInfinity))
      slacks.push_back(a.is(kExp) ? log(test.argument(2)) - log(a) : test.argument(2) - a);
  }
  return slacks;
}

Flags parameters_of(const Model& model, const Flags& slots) {
  Flags flags(model.dimension, false);
  for (int k = 0; k < count_of(model.slots); ++k) {
    if (slots[k]) std::fill_n(flags.begin() + model.slots[k].offset, model.slots[k].size, true);
  }
  return flags;
}

Flags parameters_used(const Model& model, const std::vector<Expr>& roots) {
  return parameters_of(model, slots_used(roots, count_of(model.slots)));
}

}  // namespace thetahat
