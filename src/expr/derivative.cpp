#include "expr/derivative.h"

#include <algorithm>

#include "expr/arithmetic.h"
#include "expr/structure.h"

namespace thetahat {

std::vector<Expr> differentiate(Expr root, const Flags& requested) {
  Graph& graph = *root.graph;
  const Expr zero = graph.constant(0);
  const Flags active = nodes_using(root, requested);
  std::vector<Expr> derivatives(requested.size(), zero);
  std::vector<Expr> adjoints(root.id + 1, zero);
  adjoints[root.id] = graph.constant(1);

  for (int id = root.id; id >= 0; --id) {
    const Expr adjoint = adjoints[id];
    if (!active[id] || adjoint.is(0)) continue;
    const Node node = graph.node(id);
    if (node.kind == NodeKind::kSlot) {
      derivatives[node.index] = derivatives[node.index] + adjoint;
    } else if (node.kind == NodeKind::kExternal) {
      const CallbackNode call = graph.externals()[node.index];
      for (const int slot : call.slots) {
        if (!requested[slot]) continue;
        CallbackNode deeper = call;
        deeper.derivative.push_back(slot);
        std::sort(deeper.derivative.begin(), deeper.derivative.end());
        derivatives[slot] = derivatives[slot] + times(adjoint, graph.external(deeper));
      }
    } else if (node.operation->partial != nullptr) {
      for (int k = 0; k < node.arity(); ++k) {
        const int argument = node.arguments[k];
        if (!active[argument]) continue;
        const Expr partial = node.operation->partial(graph.at(id), k);
        adjoints[argument] = adjoints[argument] + times(adjoint, partial);
      }
    }
  }
  return derivatives;
}

}  // namespace thetahat
