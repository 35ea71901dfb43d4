#include "likelihood/unlink.h"

#include "expr/functions.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

// The value of the one argument of `a` at which it equals `t`, or Expr{}.
Expr undo_function(Expr a, Expr t) {
  if (a.is(kExp)) return log(t);
  if (a.is(kLog)) return exp(t);
  if (a.is(kExpm1)) return log1p(t);
  if (a.is(kLogistic)) return log(t / (1 - t));
  if (a.is(kLog1pExp)) return log(expm1(t));
  if (a.is(kNormalCdf)) return normal_quantile(t);
  if (a.is(kAtan)) return t.graph->apply(kTan, {t});
  if (a.is(kSqrt)) return square(t);
  if (a.is(kNegate)) return -t;
  return a.is(kAbs) ? t : Expr{};
}

// The same for argument `k` of two, the other being known.
Expr undo_operator(Expr a, int k, Expr t) {
  const Expr other = a.argument(1 - k);
  if (a.is(kAdd)) return t - other;
  if (a.is(kSubtract)) return k == 0 ? t + other : other - t;
  if (a.is(kMultiply)) return t / other;
  if (a.is(kDivide)) return k == 0 ? t * other : other / t;
  if (a.is(kPow)) return k == 0 ? pow(t, 1 / other) : log(t) / log(other);
  return {};
}

}  // namespace

std::optional<Equation> unlink(Equation equation, const Flags& unknown) {
  const Flags moves = nodes_using(equation.left, unknown);
  while (!is_affine(equation.left, unknown)) {
    const auto [a, t] = equation;
    const int arity = a.node().arity();
    if (arity == 1) {
      equation = {a.argument(0), undo_function(a, t)};
    } else if (a.is(kMultiply) && a.argument(0).id == a.argument(1).id) {
      equation = {a.argument(0), sqrt(abs(t))};
    } else if (arity > 1 && moves[a.argument(0).id] != moves[a.argument(1).id]) {
      const int k = moves[a.argument(0).id] ? 0 : 1;
      equation = {a.argument(k), undo_operator(a, k, t)};
    } else {
      return {};
    }
    if (equation.right.graph == nullptr) return {};
  }
  return equation;
}

}  // namespace thetahat
