#include "objective/row_function.h"

#include <algorithm>

#include "expr/derivative.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

// Below this many nanoseconds a row, computing a term again is as quick as reading it from memory.
constexpr double kWorthKeeping = 1;

// The largest costly subexpressions of `roots` that depend on the data alone.
std::vector<int> nodes_worth_keeping(const std::vector<Expr>& roots) {
  const Graph& graph = *roots.front().graph;
  const Flags needed = nodes_needed(roots);
  Vector cost(needed.size(), 0.0);
  Flags exposed(needed.size(), false);
  for (const Expr root : roots) exposed[root.id] = true;
  for (int id = 0; id < count_of(needed); ++id) {
    const Node& node = graph.node(id);
    if (!needed[id] || node.arity() == 0) continue;
    if (!node.uses_parameters) cost[id] = node.operation->cost;
    for (int k = 0; k < node.arity(); ++k) {
      if (node.uses_parameters) {
        exposed[node.arguments[k]] = true;
      } else {
        cost[id] += cost[node.arguments[k]];
      }
    }
  }
  std::vector<int> kept;
  for (int id = 0; id < count_of(needed); ++id) {
    if (exposed[id] && cost[id] >= kWorthKeeping) kept.push_back(id);
  }
  return kept;
}

}  // namespace

RowFunction::RowFunction(Expr root, std::vector<Slot> slots, int order) : slots_(std::move(slots)) {
  Flags requested;
  requested.reserve(slots_.size());
  for (const Slot& slot : slots_) requested.push_back(!slot.held);

  std::vector<Expr> outputs = {root};
  if (order >= 1) {
    const std::vector<Expr> first = differentiate(root, requested);
    for (int slot = 0; slot < count_of(first); ++slot) {
      if (first[slot].is(0)) continue;
      slopes_.push_back(slot);
      outputs.push_back(first[slot]);
    }
  }
  for (int a = 0; order >= 2 && a < count_of(slopes_); ++a) {
    const std::vector<Expr> second = differentiate(outputs[1 + a], requested);
    requested[slopes_[a]] = false;
    for (int b = a; b < count_of(slopes_); ++b) {
      if (second[slopes_[b]].is(0)) continue;
      curvatures_.emplace_back(a, b);
      outputs.push_back(second[slopes_[b]]);
    }
  }

  const std::vector<int> kept = nodes_worth_keeping(outputs);
  const int counts[] = {1, 1 + count_of(slopes_), count_of(outputs)};
  for (int k = 0; k <= order; ++k) {
    programs_.emplace_back(std::vector<Expr>(outputs.begin(), outputs.begin() + counts[k]), kept);
  }
  std::vector<Expr> kept_terms;
  kept_terms.reserve(kept.size());
  for (const int id : kept) kept_terms.push_back(root.graph->at(id));
  keeper_ = Program(kept_terms, {});
  kept_count_ = count_of(kept);
  externals_ = root.graph->externals();
}

double RowFunction::row_cost(int order) const {
  double width = 0;
  for (const int slot : slopes_) {
    width += slots_[slot].kind == Slot::Kind::kLinear ? slots_[slot].size : 1;
  }
  return 0.5 + program(order).row_cost() + 0.2 * width * (order == 2 ? 1 + width / 6 : 1 + order);
}

}  // namespace thetahat
