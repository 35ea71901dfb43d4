// An upper triangular matrix that leaves out the zeros between the levels of a factor.
#ifndef THETAHAT_OPTIMIZE_BLOCK_UPPER_TRIANGULAR_H_
#define THETAHAT_OPTIMIZE_BLOCK_UPPER_TRIANGULAR_H_

#include <vector>

#include "base/types.h"
#include "linalg/block_root.h"

namespace thetahat {

double dot(const double* a, const double* b, int count);
inline double squared_norm(const Vector& x) { return dot(x.data(), x.data(), count_of(x)); }

// out += multiple * x.
void add_multiple(const double* x, double multiple, int count, double* out);

// Shaped like a BlockArrowLayout, but with blocks of any size. Column j has the rows firsts[j] to
// j, and the rest of its storage belongs to other columns.
struct BlockUpperTriangular {
  Matrix values;
  std::vector<int> slots;  // The column of `values` that holds each column.
  std::vector<int> firsts;
  int local = 0;  // The columns from this one on are whole.

  int size() const { return count_of(slots); }
  double* column(int j) { return values.column(slots[j]); }
  const double* column(int j) const { return values.column(slots[j]); }

  // The next column after `j` that can have an entry in one of its rows.
  int after(int j) const { return j + 1 < local && firsts[j + 1] != firsts[j] ? local : j + 1; }

  // The product of column `j` with `x`, and x += multiple * column.
  double times(int j, const double* x) const;
  void add_column(int j, double multiple, double* x) const;

  // Overwrite `b` with the solution of U x = b, where x is zero outside the rows `first` to `last`,
  // and of U' x = b.
  void solve(double* b, int last, int first = 0) const;
  void solve(Vector& b) const { solve(b.data(), size() - 1); }
  void solve_transposed(Vector& b) const;

  // The root of the inverse of U'U, with its rows at `places` among `side` rows of zeros.
  BlockRoot invert(const std::vector<int>& places, int side) const;
};

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_BLOCK_UPPER_TRIANGULAR_H_
