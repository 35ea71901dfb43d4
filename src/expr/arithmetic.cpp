#include "expr/arithmetic.h"

#include <cmath>
#include <utility>

namespace thetahat {

struct ArithmeticKernels {
  using Kernel = void (*)(const Operand*, double*, int);
  Kernel add, subtract, multiply, divide, times, minimum, maximum, less, less_equal, equal, negate,
      sqrt, abs, sign, select, spread;
};

}  // namespace thetahat

#define THETAHAT_KERNEL_BODY "expr/arithmetic_kernels.inc"
#include "base/for_each_instruction_set.inc"

namespace thetahat {
namespace {

using Kernels = ArithmeticKernels;

constexpr double kCheap = 0.15;

template <Kernels::Kernel Kernels::*kKernel>
void run(const Operand* arguments, double* out, int count) {
  (THETAHAT_ACTIVE_KERNELS(kArithmetic).*kKernel)(arguments, out, count);
}

void run_floor(const Operand* arguments, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = std::floor(arguments[0][i]);
}

Expr constant_beside(Expr self, double value) { return self.graph->constant(value); }

Expr one(Expr self, int) { return constant_beside(self, 1); }
Expr minus_one(Expr self, int) { return constant_beside(self, -1); }
Expr subtract_partial(Expr self, int k) { return constant_beside(self, k == 0 ? 1 : -1); }
Expr other_factor(Expr self, int k) { return self.argument(1 - k); }
Expr sqrt_partial(Expr self, int) { return 0.5 / self; }
Expr abs_partial(Expr self, int) { return sign(self.argument(0)); }

Expr divide_partial(Expr self, int k) {
  const Expr reciprocal = 1 / self.argument(1);
  return k == 0 ? reciprocal : times(-1, times(self, reciprocal));
}

// At a tie the first argument is the one chosen.
Expr extreme_partial(Expr self, int k) {
  const Expr first_chosen = equal(self, self.argument(0));
  return k == 0 ? first_chosen : 1 - first_chosen;
}

Expr select_partial(Expr self, int k) {
  return k == 0 ? constant_beside(self, 0)
                : select(self.argument(0), k == 1 ? 1 : 0, k == 1 ? 0 : 1);
}

std::pair<Expr, Expr> both(Term a, Term b) {
  Graph* graph = a.expr.graph != nullptr ? a.expr.graph : b.expr.graph;
  const Expr first = a.in(graph);
  return {first, b.in(graph)};
}

Expr apply_two(const Operation& operation, Term a, Term b) {
  const auto [x, y] = both(a, b);
  return x.graph->apply(operation, {x, y});
}

// Orders the arguments, so that a + b and b + a are one node.
Expr apply_commutative(const Operation& operation, Expr a, Expr b) {
  return a.id <= b.id ? apply_two(operation, a, b) : apply_two(operation, b, a);
}

// A product as the factor that all rows share, and the rest.
struct Factors {
  Expr shared;
  Expr rest;
};

Factors factors_of(Expr a) {
  if (!a.node().varies_by_row) return {a, constant_beside(a, 1)};
  if (a.is(kTimes)) {
    for (const int k : {0, 1}) {
      if (!a.argument(k).node().varies_by_row) return {a.argument(k), a.argument(1 - k)};
    }
  }
  return {constant_beside(a, 1), a};
}

Expr plain_times(Expr a, Expr b) {
  if (a.is(1) || b.is(0)) return b;
  if (b.is(1) || a.is(0)) return a;
  return apply_commutative(kTimes, a, b);
}

}  // namespace

const Operation kAdd = {"+", 2, run<&Kernels::add>, one, kCheap};
const Operation kSubtract = {"-", 2, run<&Kernels::subtract>, subtract_partial, kCheap};
const Operation kMultiply = {"*", 2, run<&Kernels::multiply>, other_factor, kCheap};
const Operation kDivide = {"/", 2, run<&Kernels::divide>, divide_partial, 0.4};
const Operation kNegate = {"negate", 1, run<&Kernels::negate>, minus_one, kCheap};
const Operation kTimes = {"times", 2, run<&Kernels::times>, other_factor, kCheap};
const Operation kSqrt = {"sqrt", 1, run<&Kernels::sqrt>, sqrt_partial, 0.7};
const Operation kAbs = {"abs", 1, run<&Kernels::abs>, abs_partial, kCheap};
const Operation kSign = {"sign", 1, run<&Kernels::sign>, nullptr, kCheap};
const Operation kFloor = {"floor", 1, run_floor, nullptr, 1};
const Operation kMinimum = {"pmin", 2, run<&Kernels::minimum>, extreme_partial, kCheap};
const Operation kMaximum = {"pmax", 2, run<&Kernels::maximum>, extreme_partial, kCheap};
const Operation kLess = {"<", 2, run<&Kernels::less>, nullptr, kCheap};
const Operation kLessEqual = {"<=", 2, run<&Kernels::less_equal>, nullptr, kCheap};
const Operation kEqual = {"==", 2, run<&Kernels::equal>, nullptr, kCheap};
const Operation kSelect = {"ifelse", 3, run<&Kernels::select>, select_partial, kCheap};
const Operation kSpread = {"spread", 1, run<&Kernels::spread>, one, kCheap};

Expr operator+(Term a, Term b) {
  const auto [x, y] = both(a, b);
  if (x.is(0)) return y;
  if (y.is(0)) return x;
  if (x.id == y.id) return times(2, x);
  if (y.is(kNegate)) return x - y.argument(0);
  if (x.is(kNegate)) return y - x.argument(0);
  return apply_commutative(kAdd, x, y);
}

Expr operator-(Term a, Term b) {
  const auto [x, y] = both(a, b);
  if (y.is(0)) return x;
  if (y.is(kNegate)) return x + y.argument(0);
  return apply_two(kSubtract, x, y);
}

Expr operator*(Term a, Term b) {
  const auto [x, y] = both(a, b);
  if (x.is(1)) return y;
  if (y.is(1)) return x;
  return apply_commutative(kMultiply, x, y);
}

Expr operator/(Term a, Term b) {
  const auto [x, y] = both(a, b);
  if (y.is(1)) return x;
  if (x.is(kNegate) && !y.node().varies_by_row) return x.argument(0) / -y;
  return apply_two(kDivide, x, y);
}

Expr operator-(Expr a) { return a.is(kNegate) ? a.argument(0) : a.graph->apply(kNegate, {a}); }

// The shared factors of a chain of derivatives are gathered, and cost nothing per row.
Expr times(Term a, Term b) {
  const auto [x, y] = both(a, b);
  if (x.is(1) || y.is(1)) return plain_times(x, y);
  const Factors left = factors_of(x);
  const Factors right = factors_of(y);
  const Expr shared = plain_times(left.shared, right.shared);
  return plain_times(shared, plain_times(left.rest, right.rest));
}

Expr square(Expr a) { return a * a; }
Expr sqrt(Expr a) { return a.graph->apply(kSqrt, {a}); }
Expr abs(Expr a) { return a.graph->apply(kAbs, {a}); }
Expr sign(Expr a) { return a.graph->apply(kSign, {a}); }
Expr floor(Expr a) { return a.graph->apply(kFloor, {a}); }
Expr minimum(Term a, Term b) { return apply_two(kMinimum, a, b); }
Expr maximum(Term a, Term b) { return apply_two(kMaximum, a, b); }
Expr less(Term a, Term b) { return apply_two(kLess, a, b); }
Expr less_equal(Term a, Term b) { return apply_two(kLessEqual, a, b); }
Expr equal(Term a, Term b) { return apply_two(kEqual, a, b); }

Expr select(Expr condition, Term yes, Term no) {
  Graph* graph = condition.graph;
  if (condition.is(0)) return no.in(graph);
  if (condition.is(1)) return yes.in(graph);
  return graph->apply(kSelect, {condition, yes.in(graph), no.in(graph)});
}

}  // namespace thetahat
