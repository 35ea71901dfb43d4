#include "convert_linear.h"

namespace thetahat {

using Rcpp::Named;

LinearProblem linear_problem_from_r(SEXP problem, const Design& design) {
  const Index rows = bound_rows(problem);
  const auto doubles = [&](const char* name) { return doubles_from_r(field(problem, name), rows); };
  const NumericColumn response = column_from_r(field(problem, "response"), rows);
  if (!response.present()) Rcpp::stop("A linear problem needs a response.");
  return {&design, response, doubles("offset"), doubles("weights"), doubles("counts")};
}

Origin origin_from_r(SEXP sums) {
  return {basis_from_r(field(sums, "basis")), Rcpp::as<double>(field(sums, "response_shift"))};
}

CrossProducts sums_from_r(SEXP sums) {
  CrossProducts result;
  result.gram.high = matrix_from_r(field(sums, "high"));
  result.gram.low = matrix_from_r(field(sums, "low"));
  result.precise = Rcpp::as<bool>(field(sums, "precise"));
  result.observations = Rcpp::as<double>(field(sums, "observations"));
  result.log_weights = Rcpp::as<double>(field(sums, "log_weights"));
  result.ranges = matrix_from_r(field(sums, "ranges"));
  const Matrix& high = result.gram.high;
  const Matrix& low = result.gram.low;
  check_consistent(high.rows() == high.columns() && low.rows() == high.rows() &&
                       low.columns() == high.columns() &&
                       (result.ranges.size() == 0 || result.ranges.rows() == 2),
                   "The matrix of cross products");
  return result;
}

SEXP to_r(const Origin& origin, const CrossProducts& sums) {
  const Rcpp::List basis(to_r(origin.basis));
  return Rcpp::List::create(
      Named("basis") = basis, Named("response_shift") = origin.response_shift,
      Named("high") = to_r(sums.gram.high), Named("low") = to_r(sums.gram.low),
      Named("precise") = sums.precise, Named("finite") = sums.finite(),
      Named("observations") = sums.observations, Named("log_weights") = sums.log_weights,
      Named("ranges") = to_r(sums.ranges));
}

Rcpp::List to_r(const std::vector<Dependency>& found) {
  Rcpp::List dependencies(found.size());
  for (int k = 0; k < dependencies.size(); ++k) {
    const Dependency& dependency = found[k];
    Rcpp::IntegerVector on(dependency.on.begin(), dependency.on.end());
    for (int& position : on) ++position;
    dependencies[k] = Rcpp::List::create(Named("column") = dependency.column + 1,
                                         Named("aliased") = dependency.aliased, Named("on") = on);
  }
  return dependencies;
}

SEXP to_r(const LinearSolution& solution, bool with_factor) {
  Matrix on_basis(count_of(solution.basis_coefficients), 2);
  for (int j = 0; j < on_basis.rows(); ++j) {
    on_basis(j, 0) = solution.basis_coefficients[j].high;
    on_basis(j, 1) = solution.basis_coefficients[j].low;
  }
  Rcpp::NumericVector coefficients = to_r(solution.coefficients);
  for (double& coefficient : coefficients) {
    if (std::isnan(coefficient)) coefficient = NA_REAL;
  }
  const Matrix none;
  return Rcpp::List::create(
      Named("coefficients") = coefficients, Named("effects") = to_r(solution.effects),
      Named("rss") = solution.residual_sum_of_squares, Named("rank") = solution.rank,
      Named("root") = to_r(solution.root),
      Named("factor") = to_r(with_factor ? solution.factor : none),
      Named("dependencies") = to_r(solution.dependencies),
      Named("basis_coefficients") = to_r(on_basis), Named("basis_root") = to_r(solution.basis_root),
      Named("null_space") = to_r(solution.null_space), Named("inflation") = solution.inflation,
      Named("needs_precise_products") = solution.needs_precise_products,
      Named("needs_residual_pass") = solution.needs_residual_pass);
}

}  // namespace thetahat
