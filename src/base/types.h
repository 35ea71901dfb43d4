// The plain types that pass between the layers of the core.
#ifndef THETAHAT_BASE_TYPES_H_
#define THETAHAT_BASE_TYPES_H_

#include <cstddef>
#include <limits>
#include <vector>

namespace thetahat {

using Index = std::ptrdiff_t;
using Vector = std::vector<double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kPi = 3.141592653589793238462643383279502884;

template <typename Container>
int count_of(const Container& items) {
  return static_cast<int>(items.size());
}

// A window on column-major storage.
struct MatrixRef {
  double* data;
  Index stride;

  double& operator()(Index row, Index column) const { return data[row + column * stride]; }
};

// A dense column-major matrix, zero when made.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index columns) { reset(rows, columns); }

  static Matrix identity(Index size) {
    Matrix result(size, size);
    for (Index i = 0; i < size; ++i) result(i, i) = 1;
    return result;
  }

  // Resizes and zeroes, reusing the storage.
  void reset(Index rows, Index columns) {
    rows_ = rows;
    columns_ = columns;
    values_.clear();
    values_.resize(rows * columns);  // Unlike assign(), this compiles to memset().
  }

  Matrix& operator+=(const Matrix& other) {
    for (Index i = 0; i < size(); ++i) values_[i] += other.values_[i];
    return *this;
  }

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  Index size() const { return rows_ * columns_; }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double* column(Index j) { return data() + j * rows_; }
  const double* column(Index j) const { return data() + j * rows_; }
  double& operator()(Index i, Index j) { return values_[i + j * rows_]; }
  double operator()(Index i, Index j) const { return values_[i + j * rows_]; }
  MatrixRef from(Index row, Index column) { return {data() + row + column * rows_, rows_}; }

 private:
  Index rows_ = 0;
  Index columns_ = 0;
  Vector values_;
};

}  // namespace thetahat

#endif  // THETAHAT_BASE_TYPES_H_
