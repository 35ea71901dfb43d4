// The p-by-p algebra: Eigen behind plain types, so that few files pay for compiling it.
#ifndef THETAHAT_BASE_DENSE_H_
#define THETAHAT_BASE_DENSE_H_

#include "base/types.h"

namespace thetahat {

// Replaces a symmetric matrix, of which the upper triangle is read, by the upper triangular U with
// U'U = a. False, with `a` spoilt, unless it is finite and positive definite.
bool cholesky(Matrix& a);

// Whether each column of these cross products keeps more than `share` of its sum of squares after
// regression on those before it. The upper triangle is read.
bool has_pivots_above(const Matrix& gram, double share);

// Overwrite `b` with the solution of U x = b, U' x = b and U'U x = b, for upper triangular U.
void solve_upper(const Matrix& upper, double* b);
void solve_upper_transposed(const Matrix& upper, double* b);
void solve_cholesky(const Matrix& upper, double* b);

// The inverses of U and of U'U.
Matrix inverse_of_upper(const Matrix& upper);
Matrix inverse_from_cholesky(const Matrix& upper);

// The square upper triangular R of a = QR, by Householder reflections.
Matrix triangular_factor(Matrix a);

// a = vectors * diag(values) * vectors', values rising. The upper triangle is read.
struct SymmetricEigen {
  Vector values;
  Matrix vectors;
};
SymmetricEigen symmetric_eigen(const Matrix& a);

// a = u * diag(values) * v' for square `a`, values falling. Jacobi's method: accurate, but slow
// beyond a hundred columns.
struct SingularValues {
  Vector values;
  Matrix u;
  Matrix v;
};
SingularValues singular_values(const Matrix& a);

Matrix product(const Matrix& a, const Matrix& b);
Matrix transposed(const Matrix& a);

// Subtracts x x' from a symmetric matrix.
void subtract_square(const Matrix& x, Matrix& a);

// out = a x, and out = a' x. `out` must not overlap `x`.
void product(const Matrix& a, const double* x, double* out);
void transposed_product(const Matrix& a, const double* x, double* out);

// Copies the upper triangle to the lower.
void mirror_upper(MatrixRef a, Index size);
inline void mirror_upper(Matrix& a) { mirror_upper(a.from(0, 0), a.columns()); }

}  // namespace thetahat

#endif  // THETAHAT_BASE_DENSE_H_
