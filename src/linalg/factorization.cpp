#include "linalg/factorization.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCholesky>
#include <algorithm>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "linalg/symmetric_matrix.h"

namespace thetahat {
namespace {

using SparseMatrix = Eigen::SparseMatrix<double>;

constexpr double kMaxFactorEntries = 2e8;

// Nanoseconds for one multiplication and addition.
constexpr double kDenseCost = 0.2;
constexpr double kSparseCost = 1;

// The upper triangle with row and column j moved to positions[j].
SparseMatrix permute_upper(const SparseRows& upper, const std::vector<int>& positions) {
  std::vector<Eigen::Triplet<double>> entries;
  entries.reserve(upper.values.size());
  for (int i = 0; i < upper.row_count(); ++i) {
    for (int k = upper.starts[i]; k < upper.starts[i + 1]; ++k) {
      const auto [row, column] = std::minmax(positions[i], positions[upper.columns[k]]);
      entries.emplace_back(row, column, upper.values[k]);
    }
  }
  SparseMatrix result(upper.row_count(), upper.row_count());
  result.setFromTriplets(entries.begin(), entries.end());
  return result;
}

// The multiplications of a sparse Cholesky factorisation, from its elimination tree (Liu 1990).
// Infinite if the factor has too many entries.
double count_operations(const SparseMatrix& upper) {
  const auto size = static_cast<int>(upper.cols());
  std::vector<int> parents(size, -1);
  std::vector<int> visits(size, -1);
  Vector counts(size);
  double entry_count = 0;
  for (int j = 0; j < size; ++j) {
    visits[j] = j;
    for (SparseMatrix::InnerIterator entry(upper, j); entry; ++entry) {
      for (int i = entry.index(); visits[i] != j; i = parents[i]) {
        if (parents[i] < 0) parents[i] = j;
        visits[i] = j;
        ++counts[i];
        ++entry_count;
      }
    }
    if (entry_count > kMaxFactorEntries) return kInfinity;
  }
  return 0.5 * std::inner_product(counts.begin(), counts.end(), counts.begin(), 0.0);
}

class DenseFactorization : public Factorization {
 public:
  explicit DenseFactorization(Matrix upper) : upper_(std::move(upper)) {}

  void solve(double* b) const override { solve_cholesky(upper_, b); }
  double get_pivot(int j) const override { return upper_(j, j) * upper_(j, j); }
  void invert() override { inverse_ = inverse_from_cholesky(upper_); }
  double get_inverse_entry(int i, int j) const override { return inverse_(j, i); }

 private:
  Matrix upper_;
  Matrix inverse_;
};

class SparseFactorization : public Factorization {
 public:
  SparseFactorization(const SparseRows& upper, const std::vector<int>& positions)
      : positions_(positions), factor_(permute_upper(upper, positions)) {
    if (factor_.info() == Eigen::Success) pivots_ = factor_.vectorD();
  }

  bool is_definite() const { return pivots_.size() > 0 && (pivots_.array() > 0).all(); }

  void solve(double* b) const override {
    Eigen::VectorXd permuted(pivots_.size());
    for (int j = 0; j < count_of(positions_); ++j) permuted[positions_[j]] = b[j];
    const Eigen::VectorXd solution = factor_.solve(permuted);
    for (int j = 0; j < count_of(positions_); ++j) b[j] = solution[positions_[j]];
  }

  double get_pivot(int j) const override { return pivots_[positions_[j]]; }

  // The inverse on the pattern of the factor, last column first (Erisman and Tinney 1975).
  void invert() override {
    const SparseMatrix& lower = factor_.matrixL().nestedExpression();
    const int* starts = lower.outerIndexPtr();
    const int* rows = lower.innerIndexPtr();
    const double* values = lower.valuePtr();
    inverse_.assign(lower.nonZeros(), 0.0);
    diagonal_.resize(positions_.size());
    for (int j = count_of(positions_) - 1; j >= 0; --j) {
      diagonal_[j] = 1 / pivots_[j];
      for (int a = starts[j]; a < starts[j + 1]; ++a) {
        inverse_[a] -= diagonal_[rows[a]] * values[a];
        // The later rows of this column are all in column rows[a], in the same order.
        for (int b = a + 1, k = starts[rows[a]]; b < starts[j + 1]; ++b) {
          while (rows[k] != rows[b]) ++k;
          inverse_[a] -= inverse_[k] * values[b];
          inverse_[b] -= inverse_[k] * values[a];
        }
        diagonal_[j] -= inverse_[a] * values[a];
      }
    }
  }

  double get_inverse_entry(int i, int j) const override {
    const auto [column, row] = std::minmax(positions_[i], positions_[j]);
    if (row == column) return diagonal_[row];
    const SparseMatrix& lower = factor_.matrixL().nestedExpression();
    const int* rows = lower.innerIndexPtr();
    const int* end = rows + lower.outerIndexPtr()[column + 1];
    const int* found = std::lower_bound(rows + lower.outerIndexPtr()[column], end, row);
    return found != end && *found == row ? inverse_[found - rows] : kNaN;
  }

 private:
  std::vector<int> positions_;
  Eigen::SimplicialLDLT<SparseMatrix, Eigen::Upper, Eigen::NaturalOrdering<int>> factor_;
  Eigen::VectorXd pivots_;
  Vector inverse_;
  Vector diagonal_;
};

}  // namespace

FactorizationPlan plan_factorization(const SparseRows& upper) {
  const int size = upper.row_count();
  const double square = 1.0 * size * size;
  FactorizationPlan dense = {{}, size > kMaxDenseSize ? kInfinity : kDenseCost * square * size / 6};
  if (size <= 100 || count_of(upper.values) > 0.15 * square) return dense;
  FactorizationPlan sparse = {std::vector<int>(size), 0};
  std::iota(sparse.positions.begin(), sparse.positions.end(), 0);
  Eigen::AMDOrdering<int>::PermutationType order;
  Eigen::AMDOrdering<int>()(permute_upper(upper, sparse.positions), order);
  for (int k = 0; k < size; ++k) sparse.positions[order.indices()[k]] = k;
  sparse.cost = kSparseCost * count_operations(permute_upper(upper, sparse.positions));
  return sparse.cost < dense.cost ? sparse : dense;
}

std::unique_ptr<Factorization> factorize(const SparseRows& upper, const FactorizationPlan& plan) {
  if (!plan.positions.empty()) {
    auto sparse = std::make_unique<SparseFactorization>(upper, plan.positions);
    return sparse->is_definite() ? std::move(sparse) : nullptr;
  }
  Matrix dense(upper.row_count(), upper.row_count());
  for (int i = 0; i < upper.row_count(); ++i) {
    for (int k = upper.starts[i]; k < upper.starts[i + 1]; ++k) {
      dense(i, upper.columns[k]) = upper.values[k];
    }
  }
  return cholesky(dense) ? std::make_unique<DenseFactorization>(std::move(dense)) : nullptr;
}

}  // namespace thetahat
