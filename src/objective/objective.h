// What solvers and samplers see of a model. A bad trial point is a value to reject, never an
// exception. An objective keeps workspace, so each thread needs its own: see clone().
#ifndef THETAHAT_OBJECTIVE_OBJECTIVE_H_
#define THETAHAT_OBJECTIVE_OBJECTIVE_H_

#include <memory>
#include <vector>

#include "base/types.h"
#include "linalg/symmetric_matrix.h"

namespace thetahat {

// A log likelihood or log posterior, to be maximised or sampled. Each method returns its value, or
// minus infinity (with the outputs unspecified) where that is NaN or a derivative is not finite.
class Density {
 public:
  virtual ~Density() = default;
  virtual std::unique_ptr<Density> clone() const = 0;
  virtual int dimension() const = 0;
  virtual double value(const double* theta) = 0;
  virtual double gradient(const double* theta, double* gradient) = 0;

  // `hessian` is resized and both its triangles are filled. It is dense unless the density was
  // given a layout.
  virtual double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) = 0;
};

// The shape of a triangle in which each level of a factor has a `block` of columns. Those blocks
// make up the first `local` rows and columns, and meet only the columns after them. All the blocks
// are stored in the same few columns. With no levels, this is a plain triangle.
struct BlockArrowLayout {
  int block = 0;
  int local = 0;

  int first_row(int column) const { return column < local ? column - column % block : 0; }
  int slot(int column) const { return column < local ? column % block : block + column - local; }
};

// A sum of squares near a point. With weighted residuals r = y - f and J the derivative of f,
// [J r] = Q [factor projection; 0 rest], so the Gauss-Newton step solves factor * step =
// projection.
struct Linearization {
  Matrix factor;  // Upper triangular, not pivoted, and perhaps singular.
  Vector projection;
  double rest = 0;  // The sum of squares that no step can remove, free of cancellation.
  double sum_of_squares = 0;

  // Set only by an objective that was asked to work by level. `places` holds each parameter's
  // column of the triangle.
  BlockArrowLayout arrow;
  std::vector<int> places;

  int place(int j) const { return arrow.local > 0 ? places[j] : j; }

  // The rows that a parameter's column reaches, and its values in them.
  struct Column {
    int first;
    int count;
    const double* values;
  };
  Column column(int j) const {
    const int first = arrow.first_row(place(j));
    return {first, place(j) + 1 - first, factor.column(arrow.slot(place(j))) + first};
  }
};

class LeastSquares {
 public:
  virtual ~LeastSquares() = default;
  virtual std::unique_ptr<LeastSquares> clone() const = 0;
  virtual int dimension() const = 0;
  virtual Index observations() const = 0;

  // The weighted sum of squares of the response, which sets the level of rounding error.
  virtual double response_sum_of_squares() = 0;

  // Infinity where the model is not finite.
  virtual double sum_of_squares(const double* theta) = 0;

  // False where the model or one of its derivatives is not finite.
  virtual bool linearize(const double* theta, Linearization& out) = 0;
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_OBJECTIVE_H_
