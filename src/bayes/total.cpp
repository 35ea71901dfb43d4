#include "bayes/total.h"

#include "expr/functions.h"

#define THETAHAT_KERNEL_BODY "bayes/total.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {
namespace {

void run_total(const Operand* x, double* out, int count) {
  THETAHAT_ACTIVE_KERNELS(kTotalKernel)(x[0].values, x[1].values, out, count);
}

Expr total_partial(Expr self, int k) { return k == 0 ? self.argument(1) : self.graph->constant(0); }

// (z, logistic(z))
const Operation kTotalLog1pExp = {"total_log1pexp", 2, run_total, total_partial, 0.5};

}  // namespace

Expr for_total_only(Expr root) {
  if (!root.is(kNegate) || !root.argument(0).is(kLog1pExp)) return root;
  const Expr z = root.argument(0).argument(0);
  if (!z.node().varies_by_row || !z.node().uses_parameters) return root;
  return -root.graph->apply(kTotalLog1pExp, {z, logistic(z)});
}

}  // namespace thetahat
