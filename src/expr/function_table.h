#ifndef THETAHAT_EXPR_FUNCTION_TABLE_H_
#define THETAHAT_EXPR_FUNCTION_TABLE_H_

#include <string_view>
#include <vector>

#include "expr/graph.h"

namespace thetahat {

// A function of positional arguments that formulas can call. A name is R's own, or starts with a
// dot where R has no such function.
struct NamedFunction {
  std::string_view name;
  int arity;
  Expr (*build)(const Expr* arguments);
};

const std::vector<NamedFunction>& function_table();

// Null if there is none.
const NamedFunction* find_function(std::string_view name, int arity);

}  // namespace thetahat

#endif  // THETAHAT_EXPR_FUNCTION_TABLE_H_
