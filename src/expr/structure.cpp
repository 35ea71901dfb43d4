#include "expr/structure.h"

#include <algorithm>

#include "expr/arithmetic.h"

namespace thetahat {
namespace {

// The degree of a node as a polynomial in some slots, with 2 for anything that is not affine.
constexpr int kNonlinear = 2;

int degree_of(const Graph& graph, const Node& node, const std::vector<int>& degrees,
              const Flags& slots) {
  if (node.kind == NodeKind::kSlot) return slots[node.index] ? 1 : 0;
  if (node.kind == NodeKind::kExternal) {
    const std::vector<int>& used = graph.externals()[node.index].slots;
    return std::any_of(used.begin(), used.end(), [&](int k) { return slots[k]; }) ? kNonlinear : 0;
  }
  const auto of = [&](int k) { return degrees[node.arguments[k]]; };
  int highest = 0;
  for (int k = 0; k < node.arity(); ++k) highest = std::max(highest, of(k));
  const Operation* operation = node.operation;
  if (highest == 0 || operation == &kAdd || operation == &kSubtract || operation == &kNegate) {
    return highest;
  }
  if (operation == &kMultiply || operation == &kTimes) return std::min(of(0) + of(1), kNonlinear);
  if (operation == &kDivide && of(1) == 0) return highest;
  if (operation == &kSelect && of(0) == 0) return highest;
  return kNonlinear;
}

std::vector<int> degrees_in(Expr root, const Flags& slots) {
  const Flags needed = nodes_needed({root});
  std::vector<int> degrees(root.id + 1, 0);
  for (int id = 0; id <= root.id; ++id) {
    if (needed[id]) degrees[id] = degree_of(*root.graph, root.graph->node(id), degrees, slots);
  }
  return degrees;
}

}  // namespace

Flags nodes_using(Expr root, const Flags& slots) {
  const std::vector<int> degrees = degrees_in(root, slots);
  return {degrees.begin(), degrees.end()};
}

Flags nodes_needed(const std::vector<Expr>& roots, const std::vector<int>& given) {
  if (roots.empty()) return {};
  const Graph& graph = *roots.front().graph;
  Flags needed(graph.size(), false);
  int last = 0;
  for (const Expr root : roots) {
    needed[root.id] = true;
    last = std::max(last, root.id);
  }
  for (int id = last; id >= 0; --id) {
    if (!needed[id] || std::find(given.begin(), given.end(), id) != given.end()) continue;
    const Node& node = graph.node(id);
    for (int k = 0; k < node.arity(); ++k) needed[node.arguments[k]] = true;
  }
  return needed;
}

Flags slots_used(const std::vector<Expr>& roots, int count) {
  Flags used(count, false);
  const Flags needed = nodes_needed(roots);
  for (int id = 0; id < count_of(needed); ++id) {
    if (!needed[id]) continue;
    const Graph& graph = *roots.front().graph;
    const Node& node = graph.node(id);
    if (node.kind == NodeKind::kSlot) used[node.index] = true;
    if (node.kind != NodeKind::kExternal) continue;
    for (const int slot : graph.externals()[node.index].slots) used[slot] = true;
  }
  return used;
}

bool is_affine(Expr root, const Flags& slots) {
  return degrees_in(root, slots).back() < kNonlinear;
}

Flags linear_slots(const std::vector<Expr>& roots, const Flags& candidates) {
  // Greedy choices from the front and from the back; a * (b + c * x) needs the second.
  const int count = count_of(candidates);
  const auto grow = [&](bool backwards) {
    Flags chosen(count, false);
    for (int step = 0; step < count; ++step) {
      const int slot = backwards ? count - 1 - step : step;
      if (!candidates[slot]) continue;
      chosen[slot] = true;
      chosen[slot] = std::all_of(roots.begin(), roots.end(),
                                 [&](Expr root) { return is_affine(root, chosen); });
    }
    return chosen;
  };
  const auto size = [](const Flags& set) { return std::count(set.begin(), set.end(), true); };
  const Flags forwards = grow(false);
  const Flags backwards = grow(true);
  return size(backwards) > size(forwards) ? backwards : forwards;
}

Expr substitute(Expr root, const std::function<Expr(Expr)>& replace) {
  Graph& graph = *root.graph;
  const Flags needed = nodes_needed({root});
  std::vector<Expr> rebuilt(root.id + 1);
  for (int id = 0; id <= root.id; ++id) {
    if (!needed[id]) continue;
    rebuilt[id] = replace(graph.at(id));
    if (rebuilt[id].graph != nullptr) continue;
    const Node node = graph.node(id);
    Expr arguments[kMaxArguments];
    for (int k = 0; k < node.arity(); ++k) arguments[k] = rebuilt[node.arguments[k]];
    rebuilt[id] = node.arity() == 0 ? graph.at(id) : graph.apply(*node.operation, arguments);
  }
  return rebuilt.back();
}

}  // namespace thetahat
