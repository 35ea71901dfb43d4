// The expression graph. Curves, densities, priors and derived quantities are all built here, with
// ordinary C++ arithmetic on Expr. Equal subexpressions are one node, and constants are folded.
#ifndef THETAHAT_EXPR_GRAPH_H_
#define THETAHAT_EXPR_GRAPH_H_

#include <array>
#include <cstddef>
#include <initializer_list>
#include <unordered_map>
#include <vector>

#include "base/types.h"

namespace thetahat {

class Graph;
struct Node;
struct Operation;

inline constexpr int kMaxArguments = 4;

// A handle on a node: one number for each row of the data.
struct Expr {
  Graph* graph = nullptr;
  int id = -1;

  // The reference lasts only until the graph grows.
  const Node& node() const;
  Expr argument(int position) const;
  bool is(double constant) const;
  bool is(const Operation& operation) const;
};

// An argument on a block of rows. A value that all rows share has mask 0 and is repeated across
// one vector; otherwise the mask is all ones. Values can be read in whole vectors, past the count.
struct Operand {
  const double* values;
  int mask;

  double operator[](int row) const { return values[row & mask]; }
};

// A primitive. A new one is a constant of this type in any file, used through Graph::apply().
struct Operation {
  const char* name;
  int arity;

  // Fills `out`, which overlaps no argument and can be written in whole vectors. An operation of
  // one argument may ignore the mask.
  void (*evaluate)(const Operand* arguments, double* out, int count);

  // The derivative of `self` in one argument. Null for a step function.
  Expr (*partial)(Expr self, int argument);

  // A rough time per row in nanoseconds. Costly results that depend on the data alone are kept.
  double cost;
};

// A slot is what the model's parameters give each row: a scalar, one level of an indexed parameter
// or a linear predictor. Derivatives are taken in slots.
enum class NodeKind { kConstant, kColumn, kSlot, kExternal, kOperation };

struct Node {
  NodeKind kind = NodeKind::kConstant;
  const Operation* operation = nullptr;
  std::array<int, kMaxArguments> arguments = {-1, -1, -1, -1};
  double constant = 0;
  int index = -1;  // Of the column, slot or external.
  bool varies_by_row = false;
  bool uses_parameters = false;

  int arity() const { return operation != nullptr ? operation->arity : 0; }
  bool operator==(const Node& other) const;
};

// A function of slots that only the host language can evaluate, or one of its derivatives.
struct CallbackNode {
  int call = 0;
  std::vector<int> slots;
  std::vector<int> derivative;  // The slots that it has been differentiated in, sorted.
};

// A node's arguments always have smaller ids than it has.
class Graph {
 public:
  Expr constant(double value);
  Expr column(int index);
  Expr slot(int index, bool varies_by_row);
  Expr external(const CallbackNode& call);

  // Throws LimitExceeded when the graph grows past its limit.
  Expr apply(const Operation& operation, const Expr* arguments);
  Expr apply(const Operation& operation, std::initializer_list<Expr> arguments) {
    return apply(operation, arguments.begin());
  }

  int size() const { return count_of(nodes_); }
  const Node& node(int id) const { return nodes_[id]; }
  Expr at(int id) { return {this, id}; }
  const std::vector<CallbackNode>& externals() const { return externals_; }

 private:
  struct Hash {
    std::size_t operator()(const Node& node) const;
  };
  Expr intern(const Node& node);

  std::vector<Node> nodes_;
  std::unordered_map<Node, int, Hash> ids_;
  std::vector<CallbackNode> externals_;
};

inline const Node& Expr::node() const { return graph->node(id); }

inline Expr Expr::argument(int position) const { return {graph, node().arguments[position]}; }

inline bool Expr::is(double constant) const {
  return node().kind == NodeKind::kConstant && node().constant == constant;
}

inline bool Expr::is(const Operation& operation) const { return node().operation == &operation; }

}  // namespace thetahat

#endif  // THETAHAT_EXPR_GRAPH_H_
