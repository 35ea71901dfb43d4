#include "linear/within_regression.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "base/failure.h"
#include "linear/design_pass.h"
#include "linear/kernels.h"

namespace thetahat {
namespace {

constexpr Index kMaxLevelCells = Index{1} << 28;

// Shares of a column's sum of squares. It is absorbed if the factors leave less than the first, and
// aliased if earlier columns leave less than the second of that. Below the third, the cross
// products are formed again from nearly orthonormal columns (Yamamoto and others 2015).
constexpr double kAbsorbedShare = 1e-14;
constexpr double kAliasedShare = 1e-13;
constexpr double kRefinedShare = 1e-4;

// One thread's workspace for blocks of [X y] less `shifts`, with every column dense.
class ColumnReader {
 public:
  ColumnReader(const Design& design, const RowView& rows, const double* response, Vector shifts)
      : loader_(design),
        rows_(rows),
        response_(response),
        shifts_(std::move(shifts)),
        buffers_(count_of(shifts_)) {
    for (int j = 0; j < width(); ++j) block_.dense.push_back({buffers_[j], j});
  }

  int width() const { return count_of(shifts_); }

  const DesignBlock& load(Index from) {
    const DesignBlock& x = loader_.load(rows_.slice(from, kBlockRows));
    block_.rows = x.rows;
    for (int j = 0; !x.coded.empty() && j < width(); ++j)
      std::fill_n(buffers_[j], x.rows, -shifts_[j]);
    const auto copy_shifted = [&](const double* values, int j) {
      linear_kernels().subtract(values, shifts_[j], x.rows, buffers_[j]);
    };
    for (const DenseColumn& column : x.dense) copy_shifted(column.values, column.position);
    if (response_ != nullptr) copy_shifted(response_ + from, width() - 1);
    for (const CodedColumns& run : x.coded) {
      for (int i = 0; i < x.rows; ++i) {
        if (run.codes[i] < 0) continue;
        buffers_[run.position + run.codes[i]][i] += run.values != nullptr ? run.values[i] : 1;
      }
    }
    return block_;
  }

  // The block less its fit by the factors.
  const DesignBlock& load_demeaned(Index from, const Factors& factors, const Matrix& projections) {
    const int count = load(from).rows;
    interleaved_.reset(projections.rows(), count);
    factors.add_effects(from, count, projections, interleaved_.data());
    for (int j = 0; j < width(); ++j) {
      double* column = buffers_[j];
      for (int i = 0; i < count; ++i) column[i] -= interleaved_(j, i);
    }
    return block_;
  }

  const double* interleave(Index stride) {
    if (interleaved_.rows() != stride) interleaved_.reset(stride, kBlockRows);
    for (int j = 0; j < width(); ++j) {
      const double* column = buffers_[j];
      for (int i = 0; i < block_.rows; ++i) interleaved_(j, i) = column[i];
    }
    return interleaved_.data();
  }

 private:
  DesignLoader loader_;
  RowView rows_;
  const double* response_;
  Vector shifts_;
  BlockBuffers buffers_;
  DesignBlock block_;
  Matrix interleaved_;
};

class WithinRegression {
 public:
  WithinRegression(const Design& design, const RowView& rows, const double* response,
                   const double* weights, FactorSystem& system, ThreadPool& thread_pool)
      : design_(design),
        rows_(rows),
        response_(response),
        weights_(weights),
        system_(system),
        thread_pool_(thread_pool),
        size_(design.width()),
        shifts_(size_ + 1),
        squares_(size_ + 1) {}

  WithinFit run() {
    choose_shifts();
    project_columns();
    if (!fit_.is_finite) return std::move(fit_);
    Matrix factor = sum_cross_products(nullptr);
    fit_.within_squares = factor(size_, size_);
    fit_.aliased.resize(size_);
    for (int j = 0; j < size_; ++j) {
      fit_.aliased[j] = !(factor(j, j) > kAbsorbedShare * squares_[j]);
    }
    fit_.absorbed = fit_.aliased;
    const bool is_accurate = factor_in_place(factor) > kRefinedShare;
    Matrix map = inverse_of_upper(factor);
    if (!is_accurate) {
      factor = sum_cross_products(&map);
      factor_in_place(factor);
      map = product(map, inverse_of_upper(factor));
    }
    read_solution(map);
    return std::move(fit_);
  }

 private:
  // Calls make_visit(partition) once a partition, and its result on each of that partition's
  // blocks.
  template <typename MakeVisit>
  void visit_blocks(const RowPartition& partitions, const MakeVisit& make_visit) {
    thread_pool_.run(partitions.count(), [&](Index partition, int) {
      ColumnReader reader(design_, rows_, response_, shifts_);
      auto visit = make_visit(partition);
      for (Index from = partitions.begin(partition); from < partitions.end(partition);
           from += kBlockRows) {
        visit(reader, from, weights_ != nullptr ? weights_ + from : nullptr);
        if (from % (64L * kBlockRows) == 0) thread_pool_.check();
      }
    });
  }

  // The factors absorb any constant, so each column is measured from one of its own values.
  void choose_shifts() {
    const Index row =
        weights_ != nullptr ? std::max_element(weights_, weights_ + rows_.size) - weights_ : 0;
    ColumnReader reader(design_, rows_, response_, shifts_);
    for (const DenseColumn& column : reader.load(row).dense) {
      shifts_[column.position] = column.values[0];
    }
  }

  void project_columns() {
    const Factors& factors = system_.factors();
    const int stride = get_interleaved_stride(size_ + 1);
    if (Index{stride} * factors.level_count() > kMaxLevelCells) {
      throw LimitExceeded("The columns times the levels after `|` exceed 268 million.");
    }
    const Index max_partitions = std::clamp<Index>(rows_.size / (4L * factors.level_count()), 1, 8);
    const RowPartition partitions(rows_.size, 3.0 * stride, static_cast<int>(max_partitions));
    std::vector<Matrix> sums(partitions.count());
    Matrix squares(size_ + 1, partitions.count());
    visit_blocks(partitions, [&](Index partition) {
      sums[partition].reset(stride, factors.level_count());
      return [&, partition](ColumnReader& reader, Index from, const double* weights) {
        const DesignBlock& block = reader.load(from);
        for (const DenseColumn& column : block.dense) {
          double weighted[kBlockRows];
          if (weights != nullptr)
            linear_kernels().product(column.values, weights, block.rows, weighted);
          double sum = 0;
          linear_kernels().dots[0](&column.values, weights != nullptr ? weighted : column.values,
                                   block.rows, &sum);
          squares(column.position, partition) += sum;
        }
        factors.add_level_sums(from, block.rows, weights, reader.interleave(stride),
                               sums[partition]);
      };
    });
    for (int partition = 0; partition < partitions.count(); ++partition) {
      if (partition > 0) sums[0] += sums[partition];
      for (int j = 0; j <= size_; ++j) squares_[j] += squares(j, partition);
    }
    fit_.is_finite = std::all_of(squares_.begin(), squares_.end(), [](double sum) {
      return sum < 1e290 && (sum == 0 || sum > 1e-270);
    });
    fit_.projections = std::move(sums[0]);
    if (fit_.is_finite) system_.solve(fit_.projections, squares_);
  }

  // The upper triangle, for the demeaned columns times `map` if that is not null.
  Matrix sum_cross_products(const Matrix* map) {
    const int width = size_ + 1;
    const RowPartition partitions(rows_.size, (3 + 0.1 * width) * width, width > 500 ? 4 : 32);
    std::vector<Matrix> sums(partitions.count(), Matrix(width, width));
    visit_blocks(partitions, [&](Index partition) {
      return [&, partition, buffers = BlockBuffers(map != nullptr ? width : 0)](
                 ColumnReader& reader, Index from, const double* weights) {
        const DesignBlock& block = reader.load_demeaned(from, system_.factors(), fit_.projections);
        DesignBlock mapped{block.rows, {}, {}};
        for (int j = 0; map != nullptr && j < width; ++j) {
          multiply(block, map->column(j), buffers[j]);
          mapped.dense.push_back({buffers[j], j});
        }
        add_gram(map != nullptr ? mapped : block, weights, sums[partition].from(0, 0));
      };
    });
    for (int partition = 1; partition < partitions.count(); ++partition) sums[0] += sums[partition];
    return std::move(sums[0]);
  }

  // Cholesky's method, with the identity for aliased columns and 1 for the response's pivot, which
  // becomes the rss. Returns the least share of a column that the earlier ones leave.
  double factor_in_place(Matrix& gram) {
    double min_share = 1;
    for (int j = 0; j <= size_; ++j) {
      double* column = gram.column(j);
      double rest = column[j];
      for (int i = 0; i < j; ++i) {
        const double earlier = std::inner_product(column, column + i, gram.column(i), 0.0);
        column[i] = fit_.aliased[i] ? 0 : (column[i] - earlier) / gram(i, i);
        rest -= column[i] * column[i];
      }
      if (j < size_ && !(rest > kAliasedShare * column[j])) fit_.aliased[j] = true;
      const bool is_dropped = j < size_ && fit_.aliased[j];
      if (!is_dropped && column[j] > 0) min_share = std::min(min_share, rest / column[j]);
      if (is_dropped) std::fill_n(column, j, 0.0);
      if (j == size_) fit_.rss = std::max(rest, 0.0);
      column[j] = is_dropped || j == size_ ? 1 : std::sqrt(rest);
      std::fill(column + j + 1, column + size_ + 1, 0.0);
    }
    return min_share;
  }

  // The last column of `map` is (-coefficients, 1).
  void read_solution(const Matrix& map) {
    fit_.root.reset(size_, size_);
    fit_.coefficients.resize(size_);
    for (int j = 0; j < size_; ++j) {
      if (fit_.aliased[j]) continue;
      fit_.coefficients[j] = -map(j, size_);
      std::copy_n(map.column(j), j + 1, fit_.root.column(j));
    }
    const Factors& factors = system_.factors();
    const int first = factors.get_offset(system_.largest());
    for (int i = 0; i < factors.each[system_.largest()].level_count; ++i) {
      for (int j = 0; j <= size_; ++j) fit_.projections(j, first + i) += shifts_[j];
    }
    fit_.effects.resize(factors.level_count());
    for (int i = 0; i < factors.level_count(); ++i) {
      const double* own = fit_.projections.column(i);
      fit_.effects[i] =
          own[size_] - std::inner_product(own, own + size_, fit_.coefficients.data(), 0.0);
    }
  }

  const Design& design_;
  RowView rows_;
  const double* response_;
  const double* weights_;
  FactorSystem& system_;
  ThreadPool& thread_pool_;
  int size_;
  Vector shifts_;
  Vector squares_;  // Weighted, of the shifted columns.
  WithinFit fit_;
};

}  // namespace

WithinFit fit_within(const Design& design, const RowView& rows, const double* response,
                     const double* weights, FactorSystem& system, ThreadPool& thread_pool) {
  return WithinRegression(design, rows, response, weights, system, thread_pool).run();
}

void predict_within(const Design& design, const RowView& rows, const Factors& factors,
                    const Vector& coefficients, const Vector& effects, double* out,
                    ThreadPool& thread_pool) {
  for_each_block(design, rows, thread_pool, [&](const DesignBlock& block, Index from) {
    multiply(block, coefficients.data(), out + from);
    for (int k = 0; k < count_of(factors.each); ++k) {
      const double* own = effects.data() + factors.get_offset(k);
      const int* codes = factors.each[k].codes;
      for (Index i = from; i < from + block.rows; ++i) out[i] += own[codes[i] - 1];
    }
  });
}

void demean_design(const Design& design, const RowView& rows, const Factors& factors,
                   const Matrix& projections, MatrixRef out, ThreadPool& thread_pool) {
  const RowPartition partitions(rows.size, 5.0 * design.width());
  thread_pool.run(partitions.count(), [&](Index partition, int) {
    ColumnReader reader(design, rows, nullptr, Vector(design.width()));
    for (Index from = partitions.begin(partition); from < partitions.end(partition);
         from += kBlockRows) {
      const DesignBlock& block = reader.load_demeaned(from, factors, projections);
      for (const DenseColumn& column : block.dense) {
        std::copy_n(column.values, block.rows, &out(from, column.position));
      }
    }
  });
}

}  // namespace thetahat
