// Linear least squares: a whole fit, and its steps for rows that come in pieces.
#include <vector>

#include "convert_linear.h"
#include "convert_rows.h"
#include "linear/square.h"
#include "linear/submodel.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

void check_origin(const Design& design, const Origin& origin) {
  if (origin.basis.centres.size() != design.sources().size() ||
      count_of(origin.basis.shifts) != design.width()) {
    Rcpp::stop("The sums do not belong to this design.");
  }
}

SEXP result(const Origin& origin, const CrossProducts& sums, const LinearSolution& solution,
            bool with_factor) {
  const Rcpp::List summed(to_r(origin, sums));
  const Rcpp::List solved(to_r(solution, with_factor));
  return Rcpp::List::create(Named("sums") = summed, Named("solution") = solved);
}

}  // namespace

// The `sums` and the `solution`; or, if the problem has a matrix of `responses`, a list of those
// for each column.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_linear(SEXP problem, SEXP index, int threads) {
  const Design design = design_from_r(problem);
  const Index total = bound_rows(problem);
  const RowsFromR rows(index, total);
  ThreadPool thread_pool(threads, poll_r());
  LinearProblem linear = linear_problem_from_r(problem, design);
  SEXP responses = field(problem, "responses");
  const int count = Rf_isNull(responses) ? 1 : Rf_ncols(responses);
  if (count > 1) linear.response = {doubles_from_r(responses, total * count)};
  const std::vector<LinearFit> fits =
      fit_linear_columns(linear, count, total, rows.view(), thread_pool);
  Rcpp::List results(count);
  for (int k = 0; k < count; ++k) {
    results[k] = result(fits[k].origin, fits[k].sums, fits[k].solution, false);
  }
  return count > 1 ? static_cast<SEXP>(results) : VECTOR_ELT(results, 0);
}

// The sums of some rows about the origin of `about`, or about one of their own if that is NULL.
// They are in double-double if `precise`, or if that is cheap.
// [[Rcpp::export(rng = false)]]
SEXP cpp_linear_sums(SEXP problem, SEXP index, SEXP about, bool precise, int threads) {
  const Design design = design_from_r(problem);
  const LinearProblem linear = linear_problem_from_r(problem, design);
  const RowsFromR rows(index, bound_rows(problem));
  const Origin origin =
      Rf_isNull(about) ? choose_origin(linear, rows.view()) : origin_from_r(about);
  check_origin(design, origin);
  ThreadPool thread_pool(threads, poll_r());
  precise = precise || precision_is_cheap(design, rows.view().size);
  return to_r(origin, cross_products(linear, origin, rows.view(), precise, thread_pool));
}

// Both must be about one origin.
// [[Rcpp::export(rng = false)]]
SEXP cpp_merge_linear_sums(SEXP first, SEXP second) {
  CrossProducts sums = sums_from_r(first);
  const CrossProducts more = sums_from_r(second);
  if (more.gram.high.size() != sums.gram.high.size() || more.ranges.size() != sums.ranges.size()) {
    Rcpp::stop("The sums do not belong to one design.");
  }
  sums.merge(more);
  return to_r(origin_from_r(first), sums);
}

// The fit of `columns` of a design (NULL for all) from its sums alone.
// [[Rcpp::export(rng = false)]]
SEXP cpp_solve_linear(SEXP layout, SEXP sums, SEXP columns, bool with_factor) {
  const Design design = design_from_r(Rcpp::List::create(Named("layout") = layout));
  const Origin origin = origin_from_r(sums);
  check_origin(design, origin);
  const CrossProducts all = sums_from_r(sums);
  check_consistent(all.gram.high.rows() == design.width() + 1 &&
                       all.ranges.columns() == count_of(design.sources()),
                   "The matrix of cross products");
  ThreadPool thread_pool(1, poll_r());
  if (Rf_isNull(columns))
    return result(origin, all, solve(design, origin, all, thread_pool), with_factor);
  const Submodel part = submodel(design, origin, all, positions_from_r(columns, design.width()));
  return result(part.origin, part.sums, solve(part.design, part.origin, part.sums, thread_pool),
                with_factor);
}

// `coefficients` is a solution's `basis_coefficients`.
// [[Rcpp::export(rng = false)]]
double cpp_linear_rss(SEXP problem, SEXP index, SEXP about, SEXP coefficients, int threads) {
  const Design design = design_from_r(problem);
  const Origin origin = origin_from_r(about);
  check_origin(design, origin);
  const Matrix halves = matrix_from_r(coefficients);
  check_consistent(halves.rows() == design.width() && halves.columns() == 2, "A solution");
  std::vector<DoubleDouble> precise(design.width());
  for (int j = 0; j < design.width(); ++j) precise[j] = {halves(j, 0), halves(j, 1)};
  const RowsFromR rows(index, bound_rows(problem));
  ThreadPool thread_pool(threads, poll_r());
  return residual_sum_of_squares(linear_problem_from_r(problem, design), origin, rows.view(),
                                 precise, thread_pool);
}

// root root' for an upper triangular root. R's BLAS would do, but leaves threads spinning on the
// cores that the next pass over the rows needs.
// [[Rcpp::export(rng = false)]]
SEXP cpp_square_of_root(SEXP root, int threads) {
  check_consistent(Rf_isMatrix(root) != FALSE, "The root of a covariance");
  const int size = Rf_nrows(root);
  const double* cells = doubles_from_r(root, Index{size} * size);
  Rcpp::NumericMatrix square(size, size);
  ThreadPool thread_pool(size > 300 ? threads : 1, poll_r());
  add_square_of_root(cells, size, square.begin(), thread_pool);
  return square;
}
