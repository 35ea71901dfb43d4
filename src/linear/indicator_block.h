// A factor's indicator columns are orthogonal to each other. After k other columns, their block of
// the Cholesky factor therefore has rank k above the diagonal, and each of its columns takes k
// passes rather than one for every level.
#ifndef THETAHAT_LINEAR_INDICATOR_BLOCK_H_
#define THETAHAT_LINEAR_INDICATOR_BLOCK_H_

#include "linear/double_double.h"

namespace thetahat {

class IndicatorBlock {
 public:
  // Finds the first long run of orthogonal columns among the first `size`, if there is one.
  IndicatorBlock(const DoubleDoubleMatrix& gram, int size);

  int first() const { return first_; }
  bool holds(int j) const { return j >= first_ && j < end_; }

  // Given their entries before first(), these fill in, down to j - 1, column j of the factor and
  // the regression of column j on those before it.
  void extend_factor(int j, DoubleDoubleOutput column) const { extend(factors_, j, column); }
  void extend_regression(int j, DoubleDoubleOutput slopes) const {
    extend(regressions_, j, slopes);
  }

  // Takes in the finished column j of the factor. An aliased column is passed over.
  void add(const DoubleDoubleMatrix& gram, int j, DoubleDoubleInput column);

 private:
  void extend(const DoubleDoubleMatrix& weights, int j, DoubleDoubleOutput values) const;

  int first_ = 0;
  int end_ = 0;
  // A row for each column of the run, and a column for each one before it.
  DoubleDoubleMatrix factors_;
  DoubleDoubleMatrix regressions_;
};

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_INDICATOR_BLOCK_H_
