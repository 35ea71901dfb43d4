// Per-row products of a bound design. `index` is NULL for all rows.
#include <algorithm>

#include "convert_design.h"
#include "convert_rows.h"
#include "linear/basis.h"
#include "linear/design_pass.h"
#include "linear/kernels.h"
#include "linear/orthogonalize.h"

using namespace thetahat;

namespace {

// A matrix of `width` columns, which fill(block, out, from, stride) writes a block at a time.
template <typename Fill>
Rcpp::NumericVector per_row(const Design& design, SEXP bound, SEXP index, int width, int threads,
                            const Fill& fill) {
  const RowsFromR rows(index, bound_rows(bound));
  const Index size = rows.view().size;
  Rcpp::NumericVector result(Rcpp::no_init(size * width));
  double* out = result.begin();
  ThreadPool thread_pool(threads, poll_r());
  for_each_block(design, rows.view(), thread_pool, [&](const DesignBlock& block, Index from) {
    fill(block, out + from, from, size);
  });
  return result;
}

void check_rows(const Design& design, Index rows) {
  if (rows != design.width()) Rcpp::stop("The coefficients do not match the design.");
}

}  // namespace

// The cells of the design matrix by column, each row times one of `factors` unless that is NULL.
// [[Rcpp::export(rng = false)]]
SEXP cpp_design_cells(SEXP bound, SEXP index, SEXP factors, int threads) {
  const Design design = design_from_r(bound);
  const double* all_factors =
      doubles_from_r(factors, Rf_isNull(index) ? bound_rows(bound) : Rf_xlength(index));
  const auto fill = [&](const DesignBlock& block, double* out, Index from, Index stride) {
    const double* times = all_factors != nullptr ? all_factors + from : BlockBuffers::ones();
    if (!block.coded.empty()) {
      for (int j = 0; j < design.width(); ++j) std::fill_n(out + j * stride, block.rows, 0.0);
    }
    for (const DenseColumn& column : block.dense) {
      linear_kernels().product(column.values, times, block.rows, out + column.position * stride);
    }
    for (const CodedColumns& run : block.coded) {
      for (int i = 0; i < block.rows; ++i) {
        if (run.codes[i] < 0) continue;
        out[i + (run.position + run.codes[i]) * stride] =
            (run.values != nullptr ? run.values[i] : 1) * times[i];
      }
    }
  };
  return per_row(design, bound, index, design.width(), threads, fill);
}

// X b.
// [[Rcpp::export(rng = false)]]
SEXP cpp_design_multiply(SEXP bound, SEXP index, SEXP coefficients, int threads) {
  const Design design = design_from_r(bound);
  const Vector b = vector_from_r(coefficients);
  check_rows(design, count_of(b));
  return per_row(
      design, bound, index, 1, threads,
      [&](const DesignBlock& block, double* out, Index, Index) { multiply(block, b.data(), out); });
}

// x' A x for each row x. With `is_root`, the squared length of A' x instead, which is slower but
// free of cancellation.
// [[Rcpp::export(rng = false)]]
SEXP cpp_design_forms(SEXP bound, SEXP index, SEXP matrix, bool is_root, int threads) {
  const Design design = design_from_r(bound);
  const Matrix a = matrix_from_r(matrix);
  check_rows(design, a.rows());
  if (!is_root) check_rows(design, a.columns());
  return per_row(design, bound, index, 1, threads,
                 [&](const DesignBlock& block, double* out, Index, Index) {
                   if (!is_root) {
                     quadratic_forms(block, a, out);
                     return;
                   }
                   std::fill_n(out, block.rows, 0.0);
                   double part[kBlockRows];
                   for (Index j = 0; j < a.columns(); ++j) {
                     multiply(block, a.column(j), part);
                     for (int i = 0; i < block.rows; ++i) out[i] += part[i] * part[i];
                   }
                 });
}

// A well-conditioned basis for these rows, in which no column draws on those that are `unused`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_choose_basis(SEXP bound, SEXP index, SEXP unused, int threads) {
  const RowsFromR rows(index, bound_rows(bound));
  const Design design = design_from_r(bound);
  const std::vector<int> positions = positions_from_r(unused, design.width());
  Basis basis = positions.empty() ? choose_basis(design, rows.view()) : Basis();
  ThreadPool thread_pool(threads, poll_r());
  orthogonalize_columns(basis, design, rows.view(), positions, thread_pool);
  return to_r(basis);
}

// The matrix that takes coefficients in the bound design's basis to the user's.
// [[Rcpp::export(rng = false)]]
SEXP cpp_basis_map(SEXP bound) {
  const Design design = design_from_r(bound);
  Matrix map(design.width(), design.width());
  for (int j = 0; j < design.width(); ++j) {
    for (const Share& share : in_user_columns(design, design.basis(), j)) {
      map(share.position, j) += share.factor.high;
    }
  }
  return to_r(map);
}

// Whether each of a factor's `levels` occurs in the rows.
// [[Rcpp::export(rng = false)]]
SEXP cpp_levels_present(SEXP factor, int levels, SEXP index) {
  check_consistent(levels >= 0 && (TYPEOF(factor) == INTSXP || TYPEOF(factor) == LGLSXP),
                   "A factor");
  const RowsFromR rows(index, Rf_xlength(factor));
  const RowView view = rows.view();
  const int* codes = INTEGER_RO(factor);
  Rcpp::LogicalVector result(levels);
  int* present = result.begin();
  int absent = levels;
  for (Index i = 0; i < view.size && absent > 0; ++i) {
    const int code = codes[view[i]];
    if (code < 1 || code > levels || present[code - 1] != 0) continue;
    present[code - 1] = 1;
    --absent;
  }
  return result;
}
