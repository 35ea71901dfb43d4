#ifndef THETAHAT_OBJECTIVE_ROW_FUNCTION_H_
#define THETAHAT_OBJECTIVE_ROW_FUNCTION_H_

#include <memory>
#include <utility>
#include <vector>

#include "expr/graph.h"
#include "expr/program.h"
#include "objective/model.h"

namespace thetahat {

// An expression compiled with its derivatives in the slots, up to `order` 0, 1 or 2. Immutable, so
// threads share it.
class RowFunction {
 public:
  RowFunction(Expr root, std::vector<Slot> slots, int order);

  const std::vector<Slot>& slots() const { return slots_; }
  const std::vector<CallbackNode>& externals() const { return externals_; }

  // The outputs of program(order) are the value, then the slopes, then the curvatures.
  const Program& program(int order) const { return programs_.at(order); }

  // The slot of each slope, and the two slopes (first <= second) of each curvature. Derivatives
  // that are identically 0 are left out.
  const std::vector<int>& slopes() const { return slopes_; }
  const std::vector<std::pair<int, int>>& curvatures() const { return curvatures_; }

  // Computes the costly terms that depend on the data alone, which the programs take as given.
  const Program& keeper() const { return keeper_; }
  int kept_count() const { return kept_count_; }

  // A rough time per row in nanoseconds, with the products that assemble the derivatives.
  double row_cost(int order) const;

 private:
  std::vector<Slot> slots_;
  std::vector<CallbackNode> externals_;
  std::vector<Program> programs_;
  std::vector<int> slopes_;
  std::vector<std::pair<int, int>> curvatures_;
  Program keeper_;
  int kept_count_ = 0;
};

// A function on its rows. An objective is made of one or more.
struct RowTerm {
  std::shared_ptr<const RowFunction> function;
  Rows rows;
};

inline RowTerm make_term(Expr root, const std::vector<Slot>& slots, const Rows& rows, int order) {
  return {std::make_shared<const RowFunction>(root, slots, order), rows};
}

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_ROW_FUNCTION_H_
