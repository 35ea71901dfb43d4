#include "linear/orthogonalize.h"

#include <algorithm>
#include <cmath>

#include "base/dense.h"

namespace thetahat {
namespace {

// A column is swept if earlier ones leave less than this share of its sum of squares unexplained.
constexpr double kSweptShare = 1e-8;

// The most by which the terms of a sweep may exceed their sum. glm() has the same limit.
constexpr double kMaxCancellation = 1e11;

// A column of zeros needs none, but a sample cannot show that a column is one.
bool needs_no_sweep(const LinearProblem& problem, const Origin& origin, const RowView& rows,
                    bool is_sample, ThreadPool& thread_pool) {
  const CrossProducts sums = cross_products(problem, origin, rows, false, thread_pool);
  const int width = problem.design->width();
  Matrix gram(width, width);
  for (int j = 0; j < width; ++j) {
    std::copy_n(sums.gram.high.column(j), j + 1, gram.column(j));
    if (!is_sample && gram(j, j) == 0) gram(j, j) = 1;
  }
  return !sums.finite() || has_pivots_above(gram, kSweptShare);
}

std::vector<int> columns_to_sweep(const Matrix& gram, const Matrix& root) {
  std::vector<int> columns;
  for (int j = 0; j < root.columns(); ++j) {
    if (kSweptShare * gram(j, j) * root(j, j) * root(j, j) > 1) columns.push_back(j);
  }
  return columns;
}

std::vector<int> find_cancelling_columns(const Matrix& gram, const Matrix& root) {
  std::vector<int> cancelling;
  for (const int j : columns_to_sweep(gram, root)) {
    double size = 0;
    for (int i = 0; i <= j; ++i) size += std::abs(root(i, j)) * std::sqrt(gram(i, i));
    if (size > kMaxCancellation) cancelling.push_back(j);
  }
  return cancelling;
}

}  // namespace

std::vector<Dependency> orthogonalize_columns(Basis& basis, const Design& design,
                                              const RowView& rows, const std::vector<int>& unused,
                                              ThreadPool& thread_pool) {
  if (design.sources().empty()) return {};
  const LinearProblem problem{&design, design.sources()[0]};  // Any response will do.
  const Origin origin{basis, 0};
  std::vector<int> index;
  const RowView sample = sample_view(rows, Index{100} * (design.width() + 10), index);
  if (sample.size < rows.size && needs_no_sweep(problem, origin, sample, true, thread_pool))
    return {};
  if (needs_no_sweep(problem, origin, rows, false, thread_pool)) return {};

  CrossProducts sums = cross_products(problem, origin, rows, true, thread_pool);
  const auto solve_without = [&](const std::vector<int>& columns) {
    for (const int j : columns) {
      for (int i = 0; i <= design.width(); ++i) sums.gram.set(std::min(i, j), std::max(i, j), {});
    }
    return solve(design, origin, sums, thread_pool);
  };
  LinearSolution solution = solve_without(unused);
  const std::vector<int> cancelling = find_cancelling_columns(sums.gram.high, solution.basis_root);
  if (!cancelling.empty()) solution = solve_without(cancelling);

  // Column j of the root makes the residual of column j, scaled to unit length.
  const Matrix& root = solution.basis_root;
  basis.swept = columns_to_sweep(sums.gram.high, root);
  basis.sweeps.reset(design.width(), count_of(basis.swept));
  for (int k = 0; k < count_of(basis.swept); ++k) {
    const int j = basis.swept[k];
    for (int i = 0; i <= j; ++i) basis.sweeps(i, k) = root(i, j) / root(j, j);
  }
  std::vector<Dependency> fitted;
  for (const Dependency& dependency : solution.dependencies) {
    if (!dependency.aliased) fitted.push_back(dependency);
  }
  return fitted;
}

}  // namespace thetahat
