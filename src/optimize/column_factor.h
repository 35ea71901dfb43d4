// The least-squares problem in some of the columns of a Linearization. This one step serves fixed
// parameters, active bounds, variable projection and rank detection.
#ifndef THETAHAT_OPTIMIZE_COLUMN_FACTOR_H_
#define THETAHAT_OPTIMIZE_COLUMN_FACTOR_H_

#include <vector>

#include "base/types.h"
#include "objective/objective.h"
#include "optimize/block_upper_triangular.h"

namespace thetahat {

// The derivative in parameter `j` of minus half the sum of squares, given the residuals'
// projection.
double downhill_slope(const Linearization& local, const Vector& projection, int j);

// The length of the derivative of the fitted values in parameter `j`.
double column_length(const Linearization& local, int j);

// Keeps its storage between calls.
class ColumnFactor {
 public:
  // Triangularises `columns` of the factor of `full` in the order given, except that a
  // BlockArrowLayout's blocks come first. A column is dropped when less than `tolerance` of its
  // length lies outside the span of those before it.
  void compute(const Linearization& full, const Vector& full_projection,
               const std::vector<int>& columns, double tolerance);

  // The coefficients of the kept columns that fit the projection best.
  void solve(Vector& step) const;

  int rank() const { return count_of(kept); }

  std::vector<int> kept;
  std::vector<int> dropped;
  std::vector<int> ranks_at_drops;  // How many columns were kept before each of `dropped`.
  BlockUpperTriangular upper;       // Regular, with a column for each of `kept`.
  Vector projection;                // Of the residuals on the kept columns.
  double rest = 0;                  // What they leave of the full projection's sum of squares.

 private:
  void open_level(const Linearization& full, int first);
  void reflect(int column, int first, int last, double length);

  std::vector<int> chosen_;  // In order, with -1 for the gaps in blocks.
};

}  // namespace thetahat

#endif  // THETAHAT_OPTIMIZE_COLUMN_FACTOR_H_
