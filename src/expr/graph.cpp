#include "expr/graph.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>

#include "base/failure.h"
#include "base/instruction_set.h"

namespace thetahat {
namespace {

constexpr int kMaxNodes = 2000000;

std::uint64_t bits_of(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

double fold(const Operation& operation, const Expr* arguments) {
  double lanes[kMaxArguments][kMaxLanes];
  Operand operands[kMaxArguments];
  for (int k = 0; k < operation.arity; ++k) {
    std::fill_n(lanes[k], kMaxLanes, arguments[k].graph->node(arguments[k].id).constant);
    operands[k] = {lanes[k], 0};
  }
  double out[kMaxLanes];
  operation.evaluate(operands, out, 1);
  return out[0];
}

Node leaf(NodeKind kind, int index, bool varies_by_row, bool uses_parameters) {
  Node node;
  node.kind = kind;
  node.index = index;
  node.varies_by_row = varies_by_row;
  node.uses_parameters = uses_parameters;
  return node;
}

}  // namespace

bool Node::operator==(const Node& other) const {
  return kind == other.kind && operation == other.operation && arguments == other.arguments &&
         bits_of(constant) == bits_of(other.constant) && index == other.index &&
         varies_by_row == other.varies_by_row;
}

std::size_t Graph::Hash::operator()(const Node& node) const {
  std::uint64_t hash = std::hash<const void*>()(node.operation) ^ bits_of(node.constant);
  const auto mix = [&hash](int value) {
    hash = (hash ^ (hash >> 29) ^ static_cast<std::uint32_t>(value)) * 0x9e3779b97f4a7c15;
  };
  mix(node.index);
  for (const int argument : node.arguments) mix(argument);
  return hash;
}

Expr Graph::intern(const Node& node) {
  if (nodes_.empty()) {
    constexpr int kUsualNodes = 64;
    nodes_.reserve(kUsualNodes);
    ids_.reserve(kUsualNodes);
  }
  const auto [found, is_new] = ids_.try_emplace(node, size());
  if (is_new) nodes_.push_back(node);
  if (size() > kMaxNodes) {
    throw LimitExceeded("The model and its derivatives need more than 2 million operations.");
  }
  return at(found->second);
}

Expr Graph::constant(double value) {
  Node node;
  node.constant = value;
  return intern(node);
}

Expr Graph::column(int index) { return intern(leaf(NodeKind::kColumn, index, true, false)); }

Expr Graph::slot(int index, bool varies_by_row) {
  return intern(leaf(NodeKind::kSlot, index, varies_by_row, true));
}

Expr Graph::external(const CallbackNode& call) {
  const auto found =
      std::find_if(externals_.begin(), externals_.end(), [&](const CallbackNode& known) {
        return known.call == call.call && known.derivative == call.derivative;
      });
  const auto index = static_cast<int>(found - externals_.begin());
  if (found == externals_.end()) externals_.push_back(call);
  return intern(leaf(NodeKind::kExternal, index, true, true));
}

Expr Graph::apply(const Operation& operation, const Expr* arguments) {
  Node applied;
  applied.kind = NodeKind::kOperation;
  applied.operation = &operation;
  for (int k = 0; k < operation.arity; ++k) {
    const Node& argument = node(arguments[k].id);
    applied.arguments[k] = arguments[k].id;
    applied.varies_by_row |= argument.varies_by_row;
    applied.uses_parameters |= argument.uses_parameters;
  }
  if (!applied.varies_by_row && !applied.uses_parameters) {
    return constant(fold(operation, arguments));
  }
  return intern(applied);
}

}  // namespace thetahat
