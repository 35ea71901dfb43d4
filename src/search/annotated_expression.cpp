#include "search/annotated_expression.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/instruction_set.h"
#include "dist/checked.h"
#include "expr/functions.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

constexpr int kMaxSummands = 256;

void add_summands(const std::vector<AnnotatedNode>& nodes, int node, double sign,
                  std::vector<Summand>& out) {
  const AnnotatedNode& here = nodes[node];
  if (here.is_sum() && !here.parameters.empty() &&
      count_of(here.summands) + count_of(out) <= kMaxSummands) {
    for (const Summand& term : here.summands) out.push_back({term.node, sign * term.sign});
  } else {
    out.push_back({node, sign});
  }
}

// The argument that a mere check of the domain passes on, or -1.
int guarded_argument(const Graph& graph, const Node& node) {
  if (node.operation == &kWithin || node.operation == &kSupported) return node.arguments[0];
  for (int k = 1; k <= 2 && node.operation == &kSelect; ++k) {
    const Node& branch = graph.node(node.arguments[k]);
    if (branch.kind == NodeKind::kConstant && !std::isfinite(branch.constant))
      return node.arguments[3 - k];
  }
  return -1;
}

void inherit(AnnotatedNode& node, const std::vector<AnnotatedNode>& nodes) {
  for (int k = 0; k < node.operation->arity; ++k) {
    const AnnotatedNode& argument = nodes[node.arguments[k]];
    node.varies |= argument.varies;
    std::vector<int> merged;
    std::set_union(node.parameters.begin(), node.parameters.end(), argument.parameters.begin(),
                   argument.parameters.end(), std::back_inserter(merged));
    node.parameters.swap(merged);
  }
  const double second = node.is(kAdd) ? 1 : -1;
  if (node.is_sum()) {
    add_summands(nodes, node.arguments[0], 1, node.summands);
    add_summands(nodes, node.arguments[1], second, node.summands);
  } else if (node.is_extreme() || node.is(kLess) || node.is(kLessEqual)) {
    node.summands = {{node.arguments[0], 1}, {node.arguments[1], second}};
  }
}

// Tells each node how its users treat it.
void mark_contexts(AnnotatedExpression& annotated) {
  std::vector<AnnotatedNode>& nodes = annotated.nodes;
  std::vector<int> uses(annotated.users.size(), 0);
  for (AnnotatedNode& node : nodes) node.is_inner_sum = node.is_sum();
  for (int id = count_of(nodes) - 1; id >= 0; --id) {
    const AnnotatedNode& node = nodes[id];
    if (node.operation == nullptr) continue;
    const bool is_square = node.is_product() && node.arguments[0] == node.arguments[1];
    for (int k = 0; k < (is_square ? 1 : std::min(node.operation->arity, 2)); ++k) {
      AnnotatedNode& argument = nodes[node.arguments[k]];
      argument.is_inner_sum &= node.is_sum();
      argument.is_exponent |= node.is(kExp);
      argument.keeps_sign |= (node.is(kDivide) && k == 1) || (node.is(kPow) && k == 0) ||
                             node.is(kLog) || node.is(kSqrt) ||
                             (node.keeps_sign && node.is_product() && !is_square);
      if (argument.parameter >= 0 && ++uses[argument.parameter] > 1)
        annotated.reuses_parameter = true;
    }
  }
}

// Prefers a column that reaches something other than sums and products.
int find_abscissa(const std::vector<AnnotatedNode>& nodes, int root) {
  std::vector<int> first(nodes.size(), -1);
  for (int id = 0; id <= root; ++id) {
    const AnnotatedNode& node = nodes[id];
    first[id] = node.column;
    if (node.operation == nullptr) continue;
    for (int k = node.operation->arity - 1; k >= 0; --k) {
      if (first[node.arguments[k]] >= 0) first[id] = first[node.arguments[k]];
    }
    const bool is_plain = node.is_sum() || node.is_product() || node.is(kNegate);
    if (!is_plain && !node.parameters.empty() && first[id] >= 0) return first[id];
  }
  return first[root];
}

}  // namespace

bool AnnotatedNode::is_sum() const { return is(kAdd) || is(kSubtract); }
bool AnnotatedNode::is_product() const { return is(kMultiply) || is(kTimes); }
bool AnnotatedNode::is_extreme() const { return is(kMinimum) || is(kMaximum); }
bool AnnotatedNode::is_wave() const { return is(kSin) || is(kCos) || is(kTan); }

AnnotatedExpression::AnnotatedExpression(Expr expression, Expr target_values,
                                         const std::vector<Slot>& slots, int dimension)
    : users(dimension) {
  const Graph& graph = *expression.graph;
  const Flags needed = nodes_needed({expression, target_values});
  std::vector<int> places(needed.size(), -1);
  for (int id = 0; id < count_of(needed); ++id) {
    if (!needed[id]) continue;
    const Node& source = graph.node(id);
    if (const int passed = guarded_argument(graph, source); passed >= 0) {
      places[id] = places[passed];
      continue;
    }
    AnnotatedNode node;
    if (source.kind == NodeKind::kConstant) {
      node.constant = source.constant;
    } else if (source.kind == NodeKind::kColumn) {
      node.column = source.index;
      node.varies = true;
    } else if (source.kind == NodeKind::kSlot) {
      node.parameter = slots[source.index].offset;
      node.parameters = {node.parameter};
    } else if (source.kind == NodeKind::kExternal) {
      for (const int slot : graph.externals()[source.index].slots) {
        node.parameters.push_back(slots[slot].offset);
      }
      std::sort(node.parameters.begin(), node.parameters.end());
    } else {
      node.operation = source.operation;
      for (int k = 0; k < source.arity(); ++k) node.arguments[k] = places[source.arguments[k]];
      inherit(node, nodes);
    }
    places[id] = count_of(nodes);
    for (const int parameter : node.parameters) users[parameter].push_back(places[id]);
    nodes.push_back(std::move(node));
  }
  root = places[expression.id];
  target = places[target_values.id];
  add_summands(nodes, root, 1, terms);
  mark_contexts(*this);
  abscissa = find_abscissa(nodes, root);
}

void LazyEvaluator::set_rows(const Rows& rows) {
  size_ = static_cast<int>(rows.view.size);
  stride_ = (Index{size_} / kMaxLanes + 1) * kMaxLanes;
  storage_.resize(stride_ * annotated_->nodes.size());
  known_.assign(annotated_->nodes.size(), 0);
  for (int id = 0; id < count_of(known_); ++id) {
    const int column = (*annotated_)[id].column;
    if (column < 0) continue;
    gather(rows.columns[column], rows.view, home(id));
    known_[id] = 1;
  }
}

void LazyEvaluator::forget(int parameter) {
  for (const int node : annotated_->users[parameter]) known_[node] = 0;
}

Operand LazyEvaluator::operator[](int id) {
  const AnnotatedNode& node = (*annotated_)[id];
  double* values = home(id);
  if (known_[id] == 0) {
    if (node.operation != nullptr) {
      std::array<Operand, kMaxArguments> arguments = {};
      for (int k = 0; k < node.operation->arity; ++k) arguments[k] = (*this)[node.arguments[k]];
      node.operation->evaluate(arguments.data(), values, node.varies ? size_ : 1);
    } else {
      values[0] = node.parameter >= 0 ? (*theta_)[node.parameter] : node.constant;
    }
    if (!node.varies) std::fill_n(values + 1, kMaxLanes - 1, values[0]);
    known_[id] = 1;
  }
  return {values, node.varies ? -1 : 0};
}

Rows sample_rows(const Rows& rows, Index most, std::vector<int>& index) {
  Rows sample = rows;
  sample.view = sample_view(rows.view, most, index);
  return sample;
}

}  // namespace thetahat
