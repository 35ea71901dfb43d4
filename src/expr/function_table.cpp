#include "expr/function_table.h"

#include "expr/arithmetic.h"
#include "expr/functions.h"

namespace thetahat {
namespace {

using Arguments = const Expr*;

template <const Operation& kOperation>
Expr primitive(Arguments x) {
  return x[0].graph->apply(kOperation, x);
}

Expr unchanged(Arguments x) { return x[0]; }

Expr is_true(Expr a) { return 1 - equal(a, 0); }

}  // namespace

const std::vector<NamedFunction>& function_table() {
  static const std::vector<NamedFunction> table = {
      {"(", 1, unchanged},
      {"+", 1, unchanged},
      {"+", 2, [](Arguments x) { return x[0] + x[1]; }},
      {"-", 1, [](Arguments x) { return -x[0]; }},
      {"-", 2, [](Arguments x) { return x[0] - x[1]; }},
      {"*", 2, [](Arguments x) { return x[0] * x[1]; }},
      {"/", 2, [](Arguments x) { return x[0] / x[1]; }},
      {"^", 2, [](Arguments x) { return pow(x[0], x[1]); }},
      {"<", 2, primitive<kLess>},
      {"<=", 2, primitive<kLessEqual>},
      {">", 2, [](Arguments x) { return less(x[1], x[0]); }},
      {">=", 2, [](Arguments x) { return less_equal(x[1], x[0]); }},
      {"==", 2, primitive<kEqual>},
      {"!=", 2, [](Arguments x) { return 1 - equal(x[0], x[1]); }},
      {"!", 1, [](Arguments x) { return equal(x[0], 0); }},
      {"&", 2, [](Arguments x) { return times(is_true(x[0]), is_true(x[1])); }},
      {"|", 2, [](Arguments x) { return 1 - times(equal(x[0], 0), equal(x[1], 0)); }},
      {"ifelse", 3, [](Arguments x) { return select(x[0], x[1], x[2]); }},
      {"pmin", 2, primitive<kMinimum>},
      {"pmax", 2, primitive<kMaximum>},
      {"abs", 1, primitive<kAbs>},
      {"sign", 1, primitive<kSign>},
      {"floor", 1, primitive<kFloor>},
      {"sqrt", 1, primitive<kSqrt>},
      {"exp", 1, primitive<kExp>},
      {"expm1", 1, primitive<kExpm1>},
      {"log", 1, [](Arguments x) { return log(x[0]); }},
      {"log1p", 1, [](Arguments x) { return log1p(x[0]); }},
      {"sin", 1, primitive<kSin>},
      {"cos", 1, primitive<kCos>},
      {"tan", 1, primitive<kTan>},
      {"asin", 1, primitive<kAsin>},
      {"acos", 1, primitive<kAcos>},
      {"atan", 1, primitive<kAtan>},
      {"atan2", 2, primitive<kAtan2>},
      {"sinh", 1, primitive<kSinh>},
      {"cosh", 1, primitive<kCosh>},
      {"tanh", 1, primitive<kTanh>},
      {"asinh", 1, primitive<kAsinh>},
      {"acosh", 1, primitive<kAcosh>},
      {"atanh", 1, primitive<kAtanh>},
      {"gamma", 1, primitive<kGamma>},
      {"lgamma", 1, primitive<kLogGamma>},
      {"digamma", 1, [](Arguments x) { return polygamma(0, x[0]); }},
      {"trigamma", 1, [](Arguments x) { return polygamma(1, x[0]); }},
      {".xlogy", 2, [](Arguments x) { return xlogy(x[0], x[1]); }},
      {".logistic", 1, primitive<kLogistic>},
      {".log1pexp", 1, primitive<kLog1pExp>},
      {".logsumexp", 2, primitive<kLogSumExp>},
      {".pnorm", 1, primitive<kNormalCdf>},
      {".log_pnorm", 1, primitive<kLogNormalCdf>},
      {".qnorm", 1, primitive<kNormalQuantile>},
  };
  return table;
}

const NamedFunction* find_function(std::string_view name, int arity) {
  for (const NamedFunction& function : function_table()) {
    if (function.arity == arity && function.name == name) return &function;
  }
  return nullptr;
}

}  // namespace thetahat
