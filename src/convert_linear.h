#ifndef THETAHAT_CONVERT_LINEAR_H_
#define THETAHAT_CONVERT_LINEAR_H_

#include "convert_design.h"
#include "linear/least_squares.h"

namespace thetahat {

// The problem that `linear_problem()` in R describes: a bound design with `response`, and perhaps
// `offset`, `weights` and `counts`. `design` is design_from_r() of the same list.
LinearProblem linear_problem_from_r(SEXP problem, const Design& design);

// In R, one list holds an origin together with the sums that were taken about it.
Origin origin_from_r(SEXP sums);
CrossProducts sums_from_r(SEXP sums);
SEXP to_r(const Origin& origin, const CrossProducts& sums);

Rcpp::List to_r(const std::vector<Dependency>& found);

// The user-basis `factor` is left out unless asked for.
SEXP to_r(const LinearSolution& solution, bool with_factor);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_LINEAR_H_
