#include "linear/solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linear/basis.h"
#include "linear/indicator_block.h"
#include "linear/kernels.h"

namespace thetahat {
namespace {

// A column's residual on earlier ones, beside the size of the combination that made it. Below the
// first, with sizes as in the data, it is rounding error. Below the second, with centred sizes, it
// may be the rounding of data that were written with few digits.
constexpr double kAliased = 1e-14;
constexpr double kNearlyAliased = 1e-6;

// Products in double lose about this factor of their precision at most.
constexpr double kMaxInflation = 1e5;

double squared(double x) { return x * x; }

}  // namespace

// The Cholesky factor of a design's products, and the solution for a response.
class DesignFactor {
 public:
  DesignFactor(const Design& design, const Origin& origin, const CrossProducts& sums, bool quick,
               ThreadPool& thread_pool)
      : design_(design),
        origin_(&origin),
        sums_(&sums),
        quick_(quick),
        p_(design.width()),
        factor_(p_ + 1, p_ + 1),
        inverse_(p_, p_),
        work_(p_ + 1, 2),
        reciprocals_(p_),
        sizes_(p_ + 1),
        levels_(sums.gram, p_) {
    for (int j = 0; j < p_; ++j) sizes_[j] = std::sqrt(sums.gram.high(j, j));
    for (int j = 0; j < p_; ++j) {
      to_user_.push_back(in_user_columns(design, origin.basis, j));
      data_sizes_.push_back(data_size(j));
    }
    for (int j = 0; j < p_; ++j) {
      add_column(j);
      if (j > 100) thread_pool.check();
    }
    find_roots();
    find_user_factor();
  }

  // `sums` differ from the first in their response alone. Nothing more can be solved after the
  // one that `is_last`.
  LinearSolution solve(const Origin& origin, const CrossProducts& sums, bool is_last) {
    origin_ = &origin;
    sums_ = &sums;
    sizes_[p_] = std::sqrt(sums.gram.high(p_, p_));
    find_coefficients();
    const bool needs_precise = needs_precise_products();
    LinearSolution solution = is_last ? std::move(out_) : LinearSolution(out_);
    solution.needs_precise_products = needs_precise;
    return solution;
  }

 private:
  bool kept(int j) const { return reciprocals_[j].high != 0; }

  // The size that sets how much rounding in the data moves column j.
  double data_size(int j) const {
    double size = sizes_[j];
    if (!origin_->basis.shifts.empty()) size += std::abs(origin_->basis.shifts[j]) * sizes_[0];
    if (origin_->basis.centres.empty() || !design_.centrable(j)) return size;
    for (const auto [source, exponent] : design_.column(j).powers) {
      size +=
          exponent * std::abs(origin_->basis.centres[source]) * sizes_[design_.lowered(j, source)];
    }
    return size;
  }

  // For column j. A quick solver keeps double-double for the response alone.
  DoubleDouble dot(DoubleDoubleInput x, DoubleDoubleInput z, int count, int j) const {
    if (!quick_ || j == p_) return kernels_.dot(x, z, count);
    double sum = 0;
    plain_dot_(&x.high, z.high, count, &sum);
    return {sum};
  }

  // Fills column j of the factor above its diagonal, and leaves in the first work column the
  // regression of column j on those before it. Returns the residual sum of squares.
  DoubleDouble regress(int j) {
    const DoubleDoubleOutput column = factor_.column(j);
    const int dense = levels_.holds(j) ? levels_.first() : j;
    for (int i = 0; i < dense; ++i) {
      if (!kept(i)) continue;
      column.set(i, (sums_->gram(i, j) - dot(factor_.column(i), column, i, j)) * reciprocals_[i]);
    }
    if (dense < j) levels_.extend_factor(j, column);
    for (int i = 0; i < dense; ++i) {
      const DoubleDoubleInput row = std::as_const(inverse_).column(i);
      work_.set(i, 0, dot(row + i, DoubleDoubleInput(column) + i, j - i, j));
    }
    if (dense < j) levels_.extend_regression(j, work_.column(0));
    return sums_->gram(j, j) - kernels_.dot(column, column, j);
  }

  // The size of column j together with that of its regression.
  double combined(const Vector& sizes, int j) const {
    double size = sizes[j];
    for (int i = 0; i < j; ++i) size += std::abs(work_.high(i, 0)) * sizes[i];
    return size;
  }

  void add_column(int j) {
    const DoubleDouble square = regress(j);
    const double residual = std::sqrt(std::max(0.0, square.high));
    const bool aliased =
        !(residual > kAliased * combined(data_sizes_, j)) || out_.rank >= sums_->observations;
    if (aliased || residual < kNearlyAliased * combined(sizes_, j))
      note_dependency(j, aliased, residual);
    if (aliased) {
      has_lost_a_column_ |= sizes_[j] > 0;
      return;
    }
    ++out_.rank;
    factor_.set(j, j, square_root(square));
    reciprocals_[j] = DoubleDouble{1} / factor_(j, j);
    if (levels_.holds(j)) levels_.add(sums_->gram, j, factor_.column(j));
    for (int i = 0; i < j; ++i) inverse_.set(j, i, -work_(i, 0) * reciprocals_[j]);
    inverse_.set(j, j, reciprocals_[j]);
  }

  // Takes a vector on the basis to the user's columns, with nothing on those that are aliased.
  std::vector<DoubleDouble> to_user(const std::vector<DoubleDouble>& on_basis) const {
    std::vector<DoubleDouble> result(p_);
    for (int j = 0; j < count_of(on_basis); ++j) {
      for (const Share& share : to_user_[j]) {
        result[share.position] = result[share.position] + share.factor * on_basis[j];
      }
    }
    for (const auto& [column, null] : nulls_) {
      const DoubleDouble amount = result[column];
      if (amount.high == 0) continue;
      for (int i = 0; i <= column; ++i) result[i] = result[i] - amount * null[i];
    }
    return result;
  }

  void note_dependency(int j, bool aliased, double residual) {
    std::vector<DoubleDouble> on_basis(j + 1, DoubleDouble{1});
    for (int i = 0; i < j; ++i) on_basis[i] = -work_(i, 0);
    std::vector<DoubleDouble> null = to_user(on_basis);
    const double size = combined(sizes_, j);
    const double noise = 100 * kAliased * combined(data_sizes_, j);
    const double least = std::max({1e-7 * size, noise, std::min(1e3 * residual, 1e-3 * size)});
    Dependency dependency{j, aliased, {}};
    for (int i = 0; i < j; ++i) {
      if (std::abs(null[i].high) * sizes_[i] > least) dependency.on.push_back(i);
    }
    if (aliased) {
      // The tolerance for a typical row; a column of zeros has none.
      const double tolerance = std::max(1e-7 * size, noise) / std::sqrt(sums_->observations);
      Vector& scaled = basis_nulls_.emplace_back(p_);
      for (int i = 0; i <= j; ++i) scaled[i] = on_basis[i].high / std::max(tolerance, 1e-100);
      nulls_.emplace_back(j, std::move(null));
    } else if (count_sources(dependency) < 2) {
      return;  // Powers and indicators are exact, so one variable cannot be rounded against itself.
    }
    out_.dependencies.push_back(std::move(dependency));
  }

  int count_sources(const Dependency& dependency) const {
    std::vector<char> seen(design_.sources().size());
    for (const Power& power : design_.column(dependency.column).powers) seen[power.source] = 1;
    for (const int i : dependency.on) {
      for (const Power& power : design_.column(i).powers) seen[power.source] = 1;
    }
    return static_cast<int>(std::count(seen.begin(), seen.end(), 1));
  }

  void find_coefficients() {
    const double square = regress(p_).high;
    const bool saturated = out_.rank >= sums_->observations;
    out_.residual_sum_of_squares = saturated ? 0 : std::max(0.0, square);
    response_size_ = combined(sizes_, p_);
    out_.needs_residual_pass = !saturated && square < 1e-17 * response_size_ * response_size_;
    out_.basis_coefficients.resize(p_);
    for (int j = 0; j < p_; ++j) out_.basis_coefficients[j] = work_(j, 0);
    std::vector<DoubleDouble> user = to_user(out_.basis_coefficients);
    if (design_.has_intercept()) {
      const DoubleDouble shift{origin_->response_shift};
      user[0] = user[0] + shift;
      factor_.add(0, p_, shift * factor_(0, 0));
    }
    out_.coefficients.resize(p_);
    out_.effects.resize(p_);
    for (int j = 0; j < p_; ++j) {
      out_.coefficients[j] = kept(j) ? user[j].high : kNaN;
      out_.effects[j] = out_.factor(j, p_) = factor_.high(j, p_);
    }
    out_.factor(p_, p_) = std::sqrt(out_.residual_sum_of_squares);
  }

  void find_roots() {
    out_.root.reset(p_, p_);
    out_.basis_root.reset(p_, p_);
    std::vector<DoubleDouble> column;
    for (int j = 0; j < p_; ++j) {
      if (!kept(j)) continue;
      column.resize(j + 1);
      for (int i = 0; i <= j; ++i) {
        column[i] = inverse_(j, i);
        out_.basis_root(i, j) = column[i].high;
        out_.inflation += squared(column[i].high * sizes_[i]);
      }
      const std::vector<DoubleDouble> user = to_user(column);
      for (int i = 0; i <= j; ++i) out_.root(i, j) = kept(i) ? user[i].high : 0;
    }
    out_.null_space.reset(p_, count_of(basis_nulls_));
    for (int k = 0; k < count_of(basis_nulls_); ++k) {
      std::copy(basis_nulls_[k].begin(), basis_nulls_[k].end(), out_.null_space.column(k));
    }
  }

  void find_user_factor() {
    out_.factor.reset(p_ + 1, p_ + 1);
    const DoubleDoubleOutput sum = work_.column(1);
    for (int j = 0; j < p_; ++j) {
      for (int i = 0; i <= j; ++i) sum.set(i, {});
      for (const Share& share : in_basis_columns(design_, origin_->basis, j)) {
        kernels_.add_multiple(factor_.column(share.position), share.factor, share.position + 1,
                              sum);
      }
      std::copy_n(sum.high, j + 1, out_.factor.column(j));
    }
  }

  // A well-conditioned basis can still lose a coefficient's digits on the way back to the user's
  // columns, where those are ill-conditioned and the coefficient is small beside its neighbours.
  bool loses_a_coefficient() const {
    const int first = design_.has_intercept() ? 1 : 0;
    Vector variances(p_);
    for (int j = 0; j < p_; ++j) {
      for (int i = 0; i <= j; ++i) variances[i] += out_.root(i, j) * out_.root(i, j);
    }
    double inflation = 0;
    bool small = false;
    for (int j = 0; j < p_; ++j) {
      for (int i = first; i <= j; ++i) inflation += variances[j] * squared(out_.factor(i, j));
      const double error = kEpsilon * std::sqrt(variances[j] * out_.inflation) * response_size_;
      small = small || error > 1e-10 * std::abs(out_.coefficients[j]);
    }
    return small && inflation > 1e4 && inflation > 10 * out_.inflation;
  }

  bool needs_precise_products() const {
    const double cancelled = response_size_ * response_size_ / kMaxInflation;
    return !sums_->precise && (has_lost_a_column_ || !(out_.inflation < kMaxInflation) ||
                               out_.residual_sum_of_squares < cancelled || loses_a_coefficient());
  }

  const Design& design_;
  const Origin* origin_;
  const CrossProducts* sums_;
  bool quick_;
  bool has_lost_a_column_ = false;
  const DoubleDoubleKernels& kernels_ = precise_kernels();
  LinearKernels::Dots plain_dot_ = linear_kernels().dots[0];
  int p_;
  DoubleDoubleMatrix factor_;
  DoubleDoubleMatrix inverse_;  // Of the factor, transposed so that its rows are contiguous.
  DoubleDoubleMatrix work_;
  std::vector<DoubleDouble> reciprocals_;  // Of the factor's diagonal; zero for an aliased column.
  Vector sizes_;
  IndicatorBlock levels_;
  Vector data_sizes_;
  double response_size_ = 0;
  std::vector<Combination> to_user_;
  std::vector<std::pair<int, std::vector<DoubleDouble>>> nulls_;  // On the user's columns.
  std::vector<Vector> basis_nulls_;
  LinearSolution out_;
};

LinearSolution solve(const Design& design, const Origin& origin, const CrossProducts& sums,
                     ThreadPool& thread_pool, KeptFactors* kept) {
  const auto attempt = [&](bool quick) {
    std::shared_ptr<DesignFactor> own;
    std::shared_ptr<DesignFactor>& factor = kept == nullptr ? own
                                            : quick         ? kept->quick
                                            : sums.precise  ? kept->precise
                                                            : kept->plain;
    if (!factor) factor = std::make_shared<DesignFactor>(design, origin, sums, quick, thread_pool);
    return factor->solve(origin, sums, kept == nullptr);
  };
  // Products in double that are safe are just as safely factored in double.
  if (!sums.precise && design.width() > 64) {
    LinearSolution solution = attempt(true);
    if (!solution.needs_precise_products) return solution;
  }
  return attempt(false);
}

}  // namespace thetahat
