// What can be read off a graph without evaluating it. A set of slots is a flag for each slot.
#ifndef THETAHAT_EXPR_STRUCTURE_H_
#define THETAHAT_EXPR_STRUCTURE_H_

#include <functional>
#include <vector>

#include "base/flags.h"
#include "expr/graph.h"

namespace thetahat {

// For each node up to `root`, whether it depends on any of `slots`.
Flags nodes_using(Expr root, const Flags& slots);

// For each node of the graph, whether `roots` need it. Nodes in `given` are taken as leaves.
Flags nodes_needed(const std::vector<Expr>& roots, const std::vector<int>& given = {});

// Which of `count` slots the expressions depend on.
Flags slots_used(const std::vector<Expr>& roots, int count);

// Whether `root` is a + sum of b_j * slot_j over `slots`, with a and b_j free of them all.
bool is_affine(Expr root, const Flags& slots);

// A set of `candidates` that every root is jointly affine in, and that none can be added to.
Flags linear_slots(const std::vector<Expr>& roots, const Flags& candidates);

// `root` rebuilt with each node replaced by replace(node), where that returns an expression rather
// than Expr{}.
Expr substitute(Expr root, const std::function<Expr(Expr)>& replace);

}  // namespace thetahat

#endif  // THETAHAT_EXPR_STRUCTURE_H_
