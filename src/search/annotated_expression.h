// An expression as the search reads it: a compact copy of its graph, and its values on a sample.
#ifndef THETAHAT_SEARCH_ANNOTATED_EXPRESSION_H_
#define THETAHAT_SEARCH_ANNOTATED_EXPRESSION_H_

#include <array>
#include <vector>

#include "base/types.h"
#include "expr/graph.h"
#include "objective/model.h"

namespace thetahat {

struct Summand {
  int node;
  double sign;
};

struct AnnotatedNode {
  const Operation* operation = nullptr;
  std::array<int, kMaxArguments> arguments = {};
  int column = -1;
  int parameter = -1;
  double constant = 1;  // An external function is opaque, and counts as 1.
  bool varies = false;
  bool keeps_sign = false;        // It is a denominator, or under a logarithm or a power.
  bool is_inner_sum = false;      // Only other sums use it.
  bool is_exponent = false;       // It is the argument of exp().
  std::vector<Summand> summands;  // Of a sum; or the two sides of a comparison, pmin or pmax.
  std::vector<int> parameters;    // All that it depends on, sorted.

  bool is(const Operation& other) const { return operation == &other; }
  bool is_sum() const;
  bool is_product() const;
  bool is_extreme() const;
  bool is_wave() const;
};

// Immutable. Every slot must be a scalar: see search/pooling.h.
struct AnnotatedExpression {
  // `target` depends on the data alone.
  AnnotatedExpression(Expr expression, Expr target, const std::vector<Slot>& slots, int dimension);

  const AnnotatedNode& operator[](int node) const { return nodes[node]; }

  std::vector<AnnotatedNode> nodes;     // Arguments come before their users.
  std::vector<std::vector<int>> users;  // The nodes that depend on each parameter.
  std::vector<Summand> terms;           // The root is their sum.
  int root = 0;
  int target = 0;
  int abscissa = -1;              // The first column that a nonlinear operation works on, if any.
  bool reuses_parameter = false;  // Some parameter is an argument of several operations.
};

// The values of an expression's nodes, each computed when first asked for.
class LazyEvaluator {
 public:
  // `theta` is read whenever a value is needed: report its changes with forget().
  LazyEvaluator(const AnnotatedExpression& annotated, const Vector& theta)
      : annotated_(&annotated), theta_(&theta) {}

  void set_rows(const Rows& rows);
  void forget(int parameter);
  Operand operator[](int node);
  int size() const { return size_; }
  const AnnotatedExpression& annotated() const { return *annotated_; }

 private:
  double* home(int node) { return storage_.data() + stride_ * node; }

  const AnnotatedExpression* annotated_;
  const Vector* theta_;
  Vector storage_;
  std::vector<char> known_;
  Index stride_ = 0;
  int size_ = 0;
};

// The same data on a sample_view().
Rows sample_rows(const Rows& rows, Index most, std::vector<int>& index);

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_ANNOTATED_EXPRESSION_H_
