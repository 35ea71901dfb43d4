// From cross products to coefficients, by Cholesky's method in double-double.
#ifndef THETAHAT_LINEAR_SOLVE_H_
#define THETAHAT_LINEAR_SOLVE_H_

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "linear/cross_products.h"

namespace thetahat {

// A column that is a combination of earlier ones: to the data's last digit, and then it is aliased,
// or nearly so, and then it is fitted.
struct Dependency {
  int column;
  bool aliased;
  std::vector<int> on;
};

// Each vector has an entry, and each square matrix a row and a column, for every design column.
// Those of an aliased column are zero, except that its coefficient is NaN.
struct LinearSolution {
  Vector coefficients;
  Vector effects;  // Their squares are the sequential sums of squares.
  double residual_sum_of_squares = 0;
  int rank = 0;
  Matrix root;    // root root' is the inverse of X'WX.
  Matrix factor;  // Upper triangular, one larger, with factor' factor = [X y]' W [X y].
  std::vector<Dependency> dependencies;

  // The same fit on the origin's basis, where predictions suffer no cancellation.
  std::vector<DoubleDouble> basis_coefficients;
  Matrix basis_root;
  Matrix
      null_space;  // A row z can be predicted if z' null_space is zero. Scaled to rounding error.
  double inflation = 0;  // The sum of the basis's variance inflation factors.

  bool needs_precise_products = false;  // Double may have cost more than the eleventh digit.
  bool needs_residual_pass = false;  // The fit is so close that the sum of squares has cancelled.
};

class DesignFactor;

// The work that solve() need not repeat for another response on the same design, rows and weights.
struct KeptFactors {
  std::shared_ptr<DesignFactor> quick, plain, precise;
};

LinearSolution solve(const Design& design, const Origin& origin, const CrossProducts& sums,
                     ThreadPool& thread_pool, KeptFactors* kept = nullptr);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_SOLVE_H_
