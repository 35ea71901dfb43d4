// Diagnostics. A `jacobian` is described in R/check-tangent.R.
#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "diagnose/clusters.h"
#include "diagnose/durbin_watson.h"
#include "diagnose/influence.h"
#include "diagnose/jacobian_sums.h"
#include "diagnose/summaries.h"
#include "diagnose/term_tests.h"

#include "convert_design.h"
#include "convert_jacobian.h"
#include "convert_linear.h"
#include "convert_root.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

Columns columns_from_r(const JacobianFromR& jacobian, const Rcpp::List& extra) {
  Columns columns;
  for (SEXP column : extra) columns.push_back(jacobian.column(column));
  return columns;
}

Clusters clusters_from_r(const Rcpp::IntegerVector& codes, Index rows) {
  const auto [least, most] = std::minmax_element(codes.begin(), codes.end());
  if (codes.size() != rows || rows == 0 || *least < 1) Rcpp::stop("The clusters do not match.");
  return {codes.begin(), *most};
}

Measure measure_named(std::string_view name) {
  static constexpr const char* kNames[] = {"fitted",      "residuals", "leverages", "standardized",
                                           "studentized", "cook",      "shift",     "scaled_shift"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) Rcpp::stop("There is no such measure.");
  return static_cast<Measure>(found - kNames);
}

}  // namespace

// inverse_root() of the rows and columns that are `free`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_inverse_root(SEXP gram, SEXP free) {
  Matrix square = matrix_from_r(gram);
  for (Index j = 0; j < std::min<Index>(square.rows(), Rf_xlength(free)); ++j) {
    if (LOGICAL_ELT(free, j) == FALSE) square(j, j) = 0;
  }
  ThreadPool thread_pool(1, poll_r());
  return to_r(inverse_root(std::move(square), thread_pool));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_leverages(SEXP jacobian, SEXP inverse, SEXP weights, int threads) {
  const JacobianFromR from(jacobian);
  Rcpp::NumericVector result(Rcpp::no_init(from.rows()));
  ThreadPool thread_pool(threads, poll_r());
  if (TYPEOF(inverse) == VECSXP) {
    const BlockRoot root = block_root_from_r(inverse);
    check_consistent(root.global.rows() == (*from).shape.width, "A covariance");
    leverages(*from, root, from.column(weights), result.begin(), thread_pool);
  } else {
    leverages(*from, from.coefficients(inverse), from.column(weights), result.begin(), thread_pool);
  }
  return result;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_jacobian_product(SEXP jacobian, SEXP matrix, SEXP factors, int threads) {
  const JacobianFromR from(jacobian);
  const Matrix a = from.coefficients(matrix);
  Rcpp::NumericMatrix result(
      Rcpp::no_init(static_cast<int>(from.rows()), static_cast<int>(a.columns())));
  ThreadPool thread_pool(threads, poll_r());
  row_products(*from, a, from.column(factors), result.begin(), thread_pool);
  return result;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_jacobian_gram(SEXP jacobian, SEXP weights, const Rcpp::List& extra, int threads) {
  const JacobianFromR from(jacobian);
  ThreadPool thread_pool(threads, poll_r());
  return to_r(gram(*from, from.column(weights), columns_from_r(from, extra), thread_pool));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_jacobian_regress(SEXP jacobian, SEXP weights, const Rcpp::List& extra, int threads) {
  const JacobianFromR from(jacobian);
  ThreadPool thread_pool(threads, poll_r());
  const Regression result =
      regress(*from, from.column(weights), columns_from_r(from, extra), thread_pool, from.layout());
  return Rcpp::List::create(Named("squares") = to_r(result.squares),
                            Named("pivots") = to_r(result.pivots));
}

// The `residuals` of `values` on the Jacobian, and its `rank`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_jacobian_residuals(SEXP jacobian, SEXP weights, SEXP values, int threads) {
  const JacobianFromR from(jacobian);
  Vector residuals = vector_from_r(values);
  check_consistent(count_of(residuals) == from.rows(), "The number of residuals");
  ThreadPool thread_pool(threads, poll_r());
  const int rank =
      subtract_fit(*from, from.column(weights), from.layout(), residuals.data(), thread_pool);
  return Rcpp::List::create(Named("residuals") = to_r(residuals), Named("rank") = rank);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_nested_press(SEXP jacobian, SEXP effects, SEXP residuals, SEXP weights, SEXP counts,
                      int threads) {
  const JacobianFromR from(jacobian);
  if (Rf_length(effects) != (*from).shape.width) Rcpp::stop("The effects do not match.");
  ThreadPool thread_pool(threads, poll_r());
  return to_r(nested_press(*from, vector_from_r(effects), from.column(residuals),
                           from.column(weights), from.column(counts), thread_pool));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_influence(const std::string& measure, SEXP residuals, SEXP weights, SEXP leverages,
                   double sigma, double df, int rank) {
  const Index rows = Rf_xlength(leverages);
  Rcpp::NumericVector result(Rcpp::no_init(rows));
  influence({rows, doubles_from_r(residuals, rows), doubles_from_r(weights, rows),
             doubles_from_r(leverages, rows), sigma, df, rank},
            measure_named(measure), result.begin());
  return result;
}

// A vector for each of `measures`, by name. `problem` has the basis of the linear `fit`, as has
// `inverse`, which may be NULL.
// [[Rcpp::export(rng = false)]]
SEXP cpp_linear_measures(SEXP measures, SEXP problem, SEXP fit, SEXP inverse, double df,
                         int threads) {
  const Design design = design_from_r(problem);
  const RowsFromR rows(field(field(fit, "rows"), "index"), bound_rows(problem));
  SEXP solution = field(fit, "solution");
  const LinearEstimates estimates{vector_from_r(field(solution, "basis_coefficients")),
                                  Rf_asReal(field(field(fit, "sums"), "response_shift")),
                                  Rf_isNull(inverse) ? Matrix() : matrix_from_r(inverse)};
  // The second column holds the low parts.
  if (count_of(estimates.coefficients) != 2 * design.width() ||
      (!Rf_isNull(inverse) && estimates.inverse.rows() != design.width())) {
    Rcpp::stop("The fit does not match the design.");
  }
  const Rcpp::Shield<SEXP> result(Rf_allocVector(VECSXP, Rf_xlength(measures)));
  Rf_setAttrib(result, R_NamesSymbol, measures);
  std::vector<MeasureOutput> outputs(Rf_xlength(measures));
  for (int k = 0; k < count_of(outputs); ++k) {
    outputs[k] = {measure_named(CHAR(STRING_ELT(measures, k))),
                  REAL(SET_VECTOR_ELT(result, k, Rf_allocVector(REALSXP, rows.view().size)))};
  }
  ThreadPool thread_pool(threads, poll_r());
  const Residuals scale{0,
                        nullptr,
                        nullptr,
                        nullptr,
                        Rf_asReal(field(fit, "sigma")),
                        df,
                        Rf_asInteger(field(solution, "rank"))};
  linear_measures(linear_problem_from_r(problem, design), rows.view(), estimates, scale, outputs,
                  thread_pool);
  return result;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_cluster_meat(SEXP jacobian, SEXP scores, const Rcpp::IntegerVector& codes, int threads) {
  const JacobianFromR from(jacobian);
  ThreadPool thread_pool(threads, poll_r());
  return to_r(
      cluster_meat(*from, from.column(scores), clusters_from_r(codes, from.rows()), thread_pool));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_adjusted_cluster_meat(const Rcpp::NumericMatrix& q, SEXP residuals,
                               const Rcpp::IntegerVector& codes, double power, int threads) {
  ThreadPool thread_pool(threads, poll_r());
  return to_r(adjusted_cluster_meat(q.begin(), q.nrow(), q.ncol(),
                                    doubles_from_r(residuals, q.nrow()),
                                    clusters_from_r(codes, q.nrow()), power, thread_pool));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_compute_cluster_df(const Rcpp::NumericMatrix& q, const Rcpp::IntegerVector& codes,
                            SEXP contrasts, int block_size, int threads) {
  const Matrix columns = matrix_from_r(contrasts);
  if (columns.rows() != q.ncol() || block_size < 1) Rcpp::stop("The contrasts do not match.");
  ThreadPool thread_pool(threads, poll_r());
  return to_r(compute_cluster_df(q.begin(), q.nrow(), clusters_from_r(codes, q.nrow()), columns,
                                 block_size, thread_pool));
}

// The statistic and its p-value.
// [[Rcpp::export(rng = false)]]
SEXP cpp_durbin_watson(SEXP jacobian, SEXP root, SEXP residuals, SEXP weights, int threads) {
  const JacobianFromR from(jacobian);
  const Matrix orthonormal = from.coefficients(root);
  if (from.rows() < orthonormal.columns() + 2) Rcpp::stop("There are too few rows to test.");
  ThreadPool thread_pool(threads, poll_r());
  const DurbinWatson test =
      durbin_watson(*from, orthonormal, from.column(residuals), from.column(weights), thread_pool);
  return to_r(Vector{test.statistic, test.p_value});
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_moments(const Rcpp::NumericVector& values, SEXP weights) {
  const auto result =
      moments(values.begin(), doubles_from_r(weights, values.size()), values.size());
  return to_r(Vector(result.begin(), result.end()));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_group_moments(SEXP values, SEXP weights, const Rcpp::IntegerVector& codes, int groups) {
  const Index rows = codes.size();
  return to_r(group_moments(doubles_from_r(values, rows), doubles_from_r(weights, rows),
                            codes.begin(), rows, groups));
}

// `limits` are those of x and then y.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_cells(const Rcpp::NumericVector& x, SEXP y, SEXP limits, int across, int up) {
  const Vector ends = vector_from_r(limits);
  Rcpp::IntegerVector cells(Rcpp::no_init(x.size()));
  find_cells(x.begin(), doubles_from_r(y, x.size()), x.size(), {ends.at(0), ends.at(1), across},
             {ends.at(2), ends.at(3), up}, cells.begin());
  return cells;
}

// A column for each of `candidates`: its degrees of freedom and its sum of squares.
// [[Rcpp::export(rng = false)]]
SEXP cpp_test_terms(SEXP factor, const Rcpp::IntegerVector& kept, const Rcpp::List& candidates) {
  const Matrix triangle = matrix_from_r(factor);
  const Index width = triangle.columns() - 1;
  std::vector<std::vector<int>> terms;
  for (SEXP columns : candidates) terms.push_back(positions_from_r(columns, width));
  ThreadPool thread_pool(1, poll_r());
  const std::vector<TermTest> tests =
      test_terms(triangle, positions_from_r(kept, width), terms, thread_pool);
  Matrix result(2, count_of(tests));
  for (int k = 0; k < count_of(tests); ++k) {
    result(0, k) = tests[k].df;
    result(1, k) = tests[k].squares;
  }
  return to_r(result);
}
