#ifndef THETAHAT_LIKELIHOOD_UNLINK_H_
#define THETAHAT_LIKELIHOOD_UNLINK_H_

#include <optional>
#include <vector>

#include "base/flags.h"
#include "expr/graph.h"

namespace thetahat {

struct Equation {
  Expr left;
  Expr right;
};

// The same equation with a left side that is affine in the `unknown` slots, if undoing its outer
// operations gives one: exposure * exp(a + b * x) = t becomes a + b * x = log(t / exposure).
std::optional<Equation> unlink(Equation equation, const Flags& unknown);

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_UNLINK_H_
