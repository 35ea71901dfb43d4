// Passes over R's columns that would be slow, or would copy them, in R.
#include <algorithm>
#include <cmath>
#include <vector>

#include "convert_cells.h"
#include "convert_rows.h"
#include "linear/kernels.h"

using namespace thetahat;

namespace {

std::vector<int> nonfinite_rows(const Cells& cells, Index rows) {
  std::vector<int> found;
  const auto note = [&](Index cell) { found.push_back(static_cast<int>(cell % rows) + 1); };
  if (cells.real != nullptr) {
    constexpr Index kRun = 64;
    const auto all_finite = linear_kernels().all_finite;
    for (Index from = 0; from < cells.size; from += kRun) {
      const Index to = std::min(cells.size, from + kRun);
      if (all_finite(cells.real + from, static_cast<int>(to - from))) continue;
      for (Index i = from; i < to; ++i) {
        if (!std::isfinite(cells.real[i])) note(i);
      }
    }
  } else if (cells.whole != nullptr) {
    const int missing = NA_INTEGER;
    for (Index i = 0; i < cells.size; ++i) {
      if (cells.whole[i] == missing) note(i);
    }
  } else {
    for (Index i = 0; i < cells.size; ++i) {
      if (cells.text[i] == NA_STRING) note(i);
    }
  }
  if (cells.size > rows) {
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
  }
  return found;
}

std::vector<bool> marks(SEXP rows) {
  const Rcpp::IntegerVector numbers(rows);
  std::vector<bool> marked;
  if (numbers.size() > 0)
    marked.resize(std::max(0, *std::max_element(numbers.begin(), numbers.end())) + 1L);
  for (const int row : numbers) {
    if (row > 0) marked[row] = true;
  }
  return marked;
}

bool is_marked(const std::vector<bool>& marked, int row) {
  return static_cast<std::size_t>(row) < marked.size() && marked[row];
}

}  // namespace

// For each vector or matrix, the rows that hold NA, NaN or an infinity. NULL if there are none.
// [[Rcpp::export(rng = false)]]
SEXP cpp_nonfinite_rows(SEXP columns, int rows, int threads) {
  if (rows <= 0) return R_NilValue;
  const std::vector<Cells> cells = cells_of(columns);
  std::vector<std::vector<int>> found(cells.size());
  ThreadPool thread_pool(useful_threads(cells, threads), poll_r());
  thread_pool.run(count_of(cells),
                  [&](Index j, int) { found[j] = nonfinite_rows(cells[j], rows); });
  const bool clean = std::all_of(found.begin(), found.end(), [](auto& x) { return x.empty(); });
  return clean ? R_NilValue : Rcpp::wrap(found);
}

// The least and greatest value of each numeric vector, missing values apart.
// [[Rcpp::export(rng = false)]]
SEXP cpp_column_ranges(SEXP columns, SEXP index, int threads) {
  const std::vector<Cells> cells = cells_of(columns);
  Matrix ranges(2, count_of(cells));
  if (cells.empty()) return to_r(ranges);
  Index total = cells[0].size;
  for (const Cells& column : cells) total = std::min(total, column.size);
  const RowsFromR rows(index, total);
  ThreadPool thread_pool(useful_threads(cells, threads), poll_r());
  thread_pool.run(count_of(cells), [&](Index j, int) {
    double* range = ranges.column(j);
    range[0] = kInfinity;
    range[1] = -kInfinity;
    const NumericColumn column{cells[j].real, cells[j].whole};
    if (cells[j].text != nullptr) return;
    double buffer[kBlockRows];
    for (Index from = 0; from < rows.view().size; from += kBlockRows) {
      const RowView block = rows.view().slice(from, kBlockRows);
      linear_kernels().widen_range(column.read(block, buffer), static_cast<int>(block.size), range);
    }
  });
  return to_r(ranges);
}

// `index`, or all `total` rows where it is NULL, without the rows in `dropped`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_drop_rows(SEXP index, int total, SEXP dropped) {
  const std::vector<bool> marked = marks(dropped);
  check_consistent(total >= 0 && (Rf_isNull(index) || TYPEOF(index) == INTSXP), "A row index");
  const int* rows = Rf_isNull(index) ? nullptr : INTEGER_RO(index);
  const Index size = rows == nullptr ? total : Rf_xlength(index);
  std::vector<int> kept;
  kept.reserve(size);
  for (int i = 0; i < size; ++i) {
    const int row = rows == nullptr ? i + 1 : rows[i];
    if (!is_marked(marked, row)) kept.push_back(row);
  }
  return Rcpp::wrap(kept);
}

// `rows %in% index`, for row numbers.
// [[Rcpp::export(rng = false)]]
SEXP cpp_are_among(const Rcpp::IntegerVector& rows, SEXP index) {
  const std::vector<bool> marked = marks(index);
  Rcpp::LogicalVector result(rows.size());
  for (Index i = 0; i < rows.size(); ++i) result[i] = is_marked(marked, rows[i]);
  return result;
}

// The first row whose code is neither NA nor that of one of `level_count` levels, or 0.
// [[Rcpp::export(rng = false)]]
double cpp_find_invalid_code(const Rcpp::IntegerVector& codes, int level_count) {
  const auto found = std::find_if(codes.begin(), codes.end(), [&](int code) {
    return (code < 1 || code > level_count) && code != NA_INTEGER;
  });
  return found == codes.end() ? 0 : static_cast<double>(found - codes.begin()) + 1;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_deep_copy(SEXP value) { return Rf_duplicate(value); }
