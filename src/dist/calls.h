// The distributions as functions of the engine's code. With a key such as "gamma_scale":
//
//   .density.<key>(y, ...)  .log_density.<key>(y, ...)  .log_density_of_valid.<key>(y, ...)
//   .log_cdf.<key>(y, ...)  .log_survival.<key>(y, ...) .quantile.<key>(p, 1 - p, ...)
//   .mean.<key>(...)        .variance.<key>(...)        .lower.<key>(...)  .upper.<key>(...)
//
// where ... are its arguments in order; and .stable_log(a) and .log_between(4 arguments) of
// dist/logs.h.
#ifndef THETAHAT_DIST_CALLS_H_
#define THETAHAT_DIST_CALLS_H_

#include <string_view>
#include <vector>

#include "expr/graph.h"

namespace thetahat {

// Expr{} if there is no such function of that many arguments.
Expr call_distribution(std::string_view name, const std::vector<Expr>& arguments);

}  // namespace thetahat

#endif  // THETAHAT_DIST_CALLS_H_
