#include "optimize/block_upper_triangular.h"

#include <algorithm>
#include <utility>

#include "linear/kernels.h"
#include "objective/block_kernels.h"

namespace thetahat {

constexpr int kMinForVectors = 24;

double dot(const double* a, const double* b, int count) {
  if (count >= kMinForVectors) return block_kernels().dot(a, b, count);
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void add_multiple(const double* x, double multiple, int count, double* out) {
  if (multiple == 0) return;
  if (count >= kMinForVectors) {
    linear_kernels().combine[0](&x, &multiple, count, true, out);
  } else {
    for (int i = 0; i < count; ++i) out[i] += multiple * x[i];
  }
}

double BlockUpperTriangular::times(int j, const double* x) const {
  return dot(column(j) + firsts[j], x + firsts[j], j + 1 - firsts[j]);
}

void BlockUpperTriangular::add_column(int j, double multiple, double* x) const {
  add_multiple(column(j) + firsts[j], multiple, j + 1 - firsts[j], x + firsts[j]);
}

void BlockUpperTriangular::solve(double* b, int last, int first) const {
  for (int j = last; j >= first; --j) {
    if (b[j] == 0) continue;
    const double solution = b[j] / column(j)[j];
    add_column(j, -solution, b);
    b[j] = solution;
  }
}

void BlockUpperTriangular::solve_transposed(Vector& b) const {
  for (int j = 0; j < size(); ++j) {
    const int first = firsts[j];
    b[j] = (b[j] - dot(column(j) + first, b.data() + first, j - first)) / column(j)[j];
  }
}

// The inverse of U has the shape of U.
BlockRoot BlockUpperTriangular::invert(const std::vector<int>& places, int side) const {
  BlockRoot root;
  root.global.reset(side, size() - local);
  Vector inverse(size());
  for (int j = local; j < size(); ++j) {
    inverse[j] = 1;
    solve(inverse.data(), j);
    for (int i = 0; i <= j; ++i) root.global(places[i], j - local) = std::exchange(inverse[i], 0);
  }
  if (local == 0) return root;
  int width = 0;
  for (int j = 0; j < local; ++j) width = std::max(width, j + 1 - firsts[j]);
  root.local.reset(side, width);
  root.blocks.assign(side, -1);
  for (int j = 0, block = -1; j < local; ++j) {
    if (firsts[j] == j) ++block;
    root.blocks[places[j]] = block;
    inverse[j] = 1;
    solve(inverse.data(), j, firsts[j]);
    for (int i = firsts[j]; i <= j; ++i) {
      root.local(places[i], j - firsts[j]) = std::exchange(inverse[i], 0);
    }
  }
  return root;
}

}  // namespace thetahat
