// Arithmetic, comparisons and choices on expressions.
#ifndef THETAHAT_EXPR_ARITHMETIC_H_
#define THETAHAT_EXPR_ARITHMETIC_H_

#include "expr/graph.h"

namespace thetahat {

// For code that reads the structure of a graph.
extern const Operation kAdd, kSubtract, kMultiply, kDivide, kNegate, kTimes, kSqrt, kAbs, kSign,
    kFloor, kMinimum, kMaximum, kLess, kLessEqual, kEqual, kSelect;

// Repeats a shared value on every row.
extern const Operation kSpread;

// An expression or a number, so that either can be an argument. One of them must be an expression.
struct Term {
  Term(Expr value) : expr(value) {}
  Term(double value) : number(value) {}
  Expr in(Graph* graph) const { return expr.graph != nullptr ? expr : graph->constant(number); }

  Expr expr;
  double number = 0;
};

Expr operator+(Term a, Term b);
Expr operator-(Term a, Term b);
Expr operator*(Term a, Term b);
Expr operator/(Term a, Term b);
Expr operator-(Expr a);

// A product that is 0 when either factor is, even if the other is infinite or NaN. The chain rule
// uses it, so that 0^b and an unused branch do not poison a derivative.
Expr times(Term a, Term b);

Expr square(Expr a);
Expr sqrt(Expr a);
Expr abs(Expr a);
Expr sign(Expr a);
Expr floor(Expr a);
Expr minimum(Term a, Term b);
Expr maximum(Term a, Term b);

// Comparisons give 1 or 0, or NaN when an argument is NaN.
Expr less(Term a, Term b);
Expr less_equal(Term a, Term b);
Expr equal(Term a, Term b);

// `yes` where the condition is not 0, else `no`; NaN where the condition is NaN.
Expr select(Expr condition, Term yes, Term no);

}  // namespace thetahat

#endif  // THETAHAT_EXPR_ARITHMETIC_H_
