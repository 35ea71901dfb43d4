#include "base/dense.h"

#include <Eigen/Dense>
#include <algorithm>

namespace thetahat {
namespace {

// Triangular matrices are worked on in panels of columns, which leaves out the zeros below.
constexpr Index kPanelWidth = 128;

Eigen::Map<Eigen::MatrixXd> view(Matrix& a) { return {a.data(), a.rows(), a.columns()}; }
Eigen::Map<const Eigen::MatrixXd> view(const Matrix& a) {
  return {a.data(), a.rows(), a.columns()};
}
Eigen::Map<Eigen::VectorXd> view(double* x, Index size) { return {x, size}; }
Eigen::Map<const Eigen::VectorXd> view(const double* x, Index size) { return {x, size}; }

Matrix to_matrix(const Eigen::MatrixXd& a) {
  Matrix result(a.rows(), a.cols());
  view(result) = a;
  return result;
}

Vector to_vector(const Eigen::VectorXd& x) { return {x.data(), x.data() + x.size()}; }

}  // namespace

bool cholesky(Matrix& a) {
  Eigen::Map<Eigen::MatrixXd> mapped = view(a);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>, Eigen::Upper> factor(mapped);
  mapped.triangularView<Eigen::StrictlyLower>().setZero();
  return factor.info() == Eigen::Success && mapped.diagonal().allFinite();
}

bool has_pivots_above(const Matrix& gram, double share) {
  Matrix factor = gram;
  if (!cholesky(factor)) return false;
  for (Index j = 0; j < gram.rows(); ++j) {
    if (!(factor(j, j) * factor(j, j) > share * gram(j, j))) return false;
  }
  return true;
}

void solve_upper(const Matrix& upper, double* b) {
  view(upper).triangularView<Eigen::Upper>().solveInPlace(view(b, upper.rows()));
}

void solve_upper_transposed(const Matrix& upper, double* b) {
  view(upper).transpose().triangularView<Eigen::Lower>().solveInPlace(view(b, upper.rows()));
}

void solve_cholesky(const Matrix& upper, double* b) {
  solve_upper_transposed(upper, b);
  solve_upper(upper, b);
}

Matrix inverse_of_upper(const Matrix& upper) {
  Matrix inverse = Matrix::identity(upper.rows());
  for (Index first = 0; first < upper.rows(); first += kPanelWidth) {
    const Index end = std::min(upper.rows(), first + kPanelWidth);
    view(upper).topLeftCorner(end, end).triangularView<Eigen::Upper>().solveInPlace(
        view(inverse).block(0, first, end, end - first));
  }
  return inverse;
}

Matrix inverse_from_cholesky(const Matrix& upper) {
  const Matrix root = inverse_of_upper(upper);
  Matrix inverse(root.rows(), root.rows());
  for (Index first = 0; first < root.rows(); first += kPanelWidth) {
    const Index end = std::min(root.rows(), first + kPanelWidth);
    view(inverse).topLeftCorner(end, end).selfadjointView<Eigen::Upper>().rankUpdate(
        view(root).block(0, first, end, end - first));
  }
  mirror_upper(inverse);
  return inverse;
}

Matrix triangular_factor(Matrix a) {
  Eigen::Map<Eigen::MatrixXd> mapped = view(a);
  const Eigen::HouseholderQR<Eigen::Ref<Eigen::MatrixXd>> in_place(mapped);
  Matrix r(a.columns(), a.columns());
  for (Index j = 0; j < a.columns(); ++j) {
    std::copy_n(a.column(j), std::min(j + 1, a.rows()), r.column(j));
  }
  return r;
}

SymmetricEigen symmetric_eigen(const Matrix& a) {
  if (a.size() == 0) return {};
  const Eigen::MatrixXd lower = view(a).transpose();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(lower);
  return {to_vector(solver.eigenvalues()), to_matrix(solver.eigenvectors())};
}

SingularValues singular_values(const Matrix& a) {
  if (a.size() == 0) return {};
  const Eigen::JacobiSVD<Eigen::MatrixXd, Eigen::NoQRPreconditioner> solver(
      view(a), Eigen::ComputeFullU | Eigen::ComputeFullV);
  return {to_vector(solver.singularValues()), to_matrix(solver.matrixU()),
          to_matrix(solver.matrixV())};
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows(), b.columns());
  view(result).noalias() = view(a) * view(b);
  return result;
}

Matrix transposed(const Matrix& a) {
  Matrix result(a.columns(), a.rows());
  view(result) = view(a).transpose();
  return result;
}

void subtract_square(const Matrix& x, Matrix& a) {
  if (x.size() == 0) return;
  view(a).selfadjointView<Eigen::Upper>().rankUpdate(view(x), -1);
  mirror_upper(a);
}

void product(const Matrix& a, const double* x, double* out) {
  view(out, a.rows()).noalias() = view(a) * view(x, a.columns());
}

void transposed_product(const Matrix& a, const double* x, double* out) {
  view(out, a.columns()).noalias() = view(a).transpose() * view(x, a.rows());
}

void mirror_upper(MatrixRef a, Index size) {
  constexpr Index kBand = 16;  // Of rows, so that a large matrix is written a few pages at a time.
  for (Index top = 0; top < size; top += kBand) {
    for (Index j = top; j < size; ++j) {
      for (Index i = top; i < std::min(j, top + kBand); ++i) a(j, i) = a(i, j);
    }
  }
}

}  // namespace thetahat
