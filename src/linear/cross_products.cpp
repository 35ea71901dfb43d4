#include "linear/cross_products.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "linear/basis.h"
#include "linear/design_loader.h"
#include "linear/kernels.h"

namespace thetahat {
namespace {

constexpr double kDoubleDoubleCost = 6;  // Beside a pass in double.

// Loads blocks of [Z y], with the response as the last dense column, and their weights.
class ProblemLoader {
 public:
  ProblemLoader(const LinearProblem& problem, const Origin& origin, bool precise)
      : problem_(problem),
        origin_(origin),
        precise_(precise),
        design_(*problem.design, origin.basis, precise),
        buffers_(kBuffers) {}

  const DesignBlock& load(const RowView& rows) {
    DesignBlock& block = design_.load(rows);
    block.dense.push_back({load_response(rows), problem_.design->width()});
    response_index_ = count_of(block.dense) - 1;
    weights = read(problem_.weights, rows, kWeights);
    counts = read(problem_.counts, rows, kCounts);
    total_weights = weights != nullptr ? weights : counts;
    if (weights != nullptr && counts != nullptr) {
      linear_kernels().product(weights, counts, block.rows, buffers_[kTotal]);
      total_weights = buffers_[kTotal];
    }
    return block;
  }

  DoubleDoubleInput dense(const DesignBlock& block, int index) const {
    const bool response = index == response_index_;
    return {block.dense[index].values, response ? buffers_[kLow] : design_.dense_low(index)};
  }

  DoubleDoubleInput coded(const DesignBlock& block, int index) const {
    const double* values = block.coded[index].values;
    return {values != nullptr ? values : BlockBuffers::ones(), design_.coded_low(index)};
  }

  void track_ranges(Matrix* ranges) { design_.track_ranges(ranges); }

  // Of the current block, or null.
  const double* weights = nullptr;
  const double* counts = nullptr;
  const double* total_weights = nullptr;

 private:
  enum Buffer { kHigh, kLow, kOffset, kWeights, kCounts, kTotal, kBuffers };

  const double* read(const double* column, const RowView& rows, Buffer buffer) const {
    return column != nullptr ? NumericColumn{column}.read(rows, buffers_[buffer]) : nullptr;
  }

  const double* load_response(const RowView& rows) const {
    const auto size = static_cast<int>(rows.size);
    const DoubleDoubleOutput out{buffers_[kHigh], buffers_[kLow]};
    const double* response = problem_.response.read(rows, out.high);
    const double* offset = read(problem_.offset, rows, kOffset);
    if (precise_) {
      const DoubleDoubleKernels& kernels = precise_kernels();
      kernels.subtract({response, BlockBuffers::zeros()}, origin_.response_shift, size, out);
      if (offset != nullptr) kernels.add_multiple({offset, BlockBuffers::zeros()}, {-1}, size, out);
      return out.high;
    }
    if (offset != nullptr) {
      linear_kernels().difference(response, offset, size, out.high);
      response = out.high;
    }
    linear_kernels().subtract(response, origin_.response_shift, size, out.high);
    return out.high;
  }

  const LinearProblem& problem_;
  const Origin& origin_;
  bool precise_;
  DesignLoader design_;
  BlockBuffers buffers_;
  int response_index_ = 0;
};

// The last column of add_gram(), which is the response's.
void add_response_products(const DesignBlock& block, const double* weights, double* out) {
  alignas(32) double weighted[kBlockRows];
  const double* response = block.dense.back().values;
  if (weights != nullptr) linear_kernels().product(response, weights, block.rows, weighted);
  add_transposed_product(block, weights != nullptr ? weighted : response, out);
}

// add_gram() in double-double: all of it, or only the last column.
void add_precise_gram(const ProblemLoader& loader, const DesignBlock& block, bool all,
                      DoubleDoubleMatrix& gram) {
  const DoubleDoubleKernels& kernels = precise_kernels();
  const int rows = block.rows;
  alignas(32) double buffers[4][kBlockRows];
  const DoubleDoubleOutput weighted{buffers[0], buffers[1]};
  const DoubleDoubleOutput terms{buffers[2], buffers[3]};
  const auto weigh = [&](DoubleDoubleInput x) -> DoubleDoubleInput {
    if (loader.total_weights == nullptr) return x;
    kernels.product(x, {loader.total_weights, BlockBuffers::zeros()}, rows, weighted);
    return weighted;
  };
  // Adds each row's x times the run's value at (position(row), the run's column).
  const auto scatter = [&](DoubleDoubleInput x, int index, const auto& position) {
    const CodedColumns& run = block.coded[index];
    if (run.values != nullptr) {
      kernels.product(x, loader.coded(block, index), rows, terms);
      x = terms;
    }
    for (int i = 0; i < rows; ++i) {
      if (run.codes[i] < 0 || position(i) < 0) continue;
      const int own = run.position + run.codes[i];
      gram.add(std::min(own, position(i)), std::max(own, position(i)), x[i]);
    }
  };
  for (int a = all ? 0 : count_of(block.dense) - 1; a < count_of(block.dense); ++a) {
    const DoubleDoubleInput left = weigh(loader.dense(block, a));
    const int position = block.dense[a].position;
    for (int b = all ? a : 0; b < count_of(block.dense); ++b) {
      const auto [row, column] = std::minmax(position, block.dense[b].position);
      gram.add(row, column, kernels.dot(left, loader.dense(block, b), rows));
    }
    for (int b = 0; b < count_of(block.coded); ++b) scatter(left, b, [=](int) { return position; });
  }
  for (int a = 0; all && a < count_of(block.coded); ++a) {
    const DoubleDoubleInput left = weigh(loader.coded(block, a));
    const CodedColumns& run = block.coded[a];
    const auto position = [&](int i) {
      return run.codes[i] < 0 ? -1 : run.position + run.codes[i];
    };
    for (int b = a; b < count_of(block.coded); ++b) scatter(left, b, position);
  }
}

// Multiplies runs of weights together first, to spare most of the logarithms.
double sum_of_logs(const double* weights, const double* counts, int rows) {
  constexpr int kRun = 16;
  double sum = 0;
  for (int from = 0; from < rows; from += kRun) {
    const int to = std::min(rows, from + kRun);
    double product = 1;
    bool moderate = counts == nullptr;
    for (int i = from; i < to; ++i) {
      product *= weights[i];
      moderate &= weights[i] > 1e-18 && weights[i] < 1e18;
    }
    if (moderate) {
      sum += std::log(product);
      continue;
    }
    for (int i = from; i < to; ++i)
      sum += (counts != nullptr ? counts[i] : 1) * std::log(weights[i]);
  }
  return sum;
}

void add_totals(const ProblemLoader& loader, int rows, CrossProducts& sums) {
  const double* counts = loader.counts;
  sums.observations += counts != nullptr ? std::accumulate(counts, counts + rows, 0.0) : rows;
  if (loader.weights != nullptr) sums.log_weights += sum_of_logs(loader.weights, counts, rows);
}

void add_upper(DoubleDoubleMatrix& sum, const Matrix& high, const Matrix* low) {
  const Vector zeros(low == nullptr ? high.rows() : 0);
  for (int j = 0; j < high.columns(); ++j) {
    const DoubleDoubleInput column{high.column(j), low != nullptr ? low->column(j) : zeros.data()};
    precise_kernels().add_multiple(column, {1}, j + 1, sum.column(j));
  }
}

bool finite_diagonal(const Matrix& a) {
  for (Index j = 0; j < a.columns(); ++j) {
    if (!std::isfinite(a(j, j))) return false;
  }
  return true;
}

CrossProducts sum_partition(const LinearProblem& problem, const Origin& origin, const RowView& rows,
                            bool precise, bool all, std::atomic<bool>& spoilt,
                            ThreadPool& thread_pool) {
  const Index size = problem.design->width() + 1;
  CrossProducts sums{{size, size}, precise, 0, 0, {2, count_of(problem.design->sources())}};
  for (int s = 0; s < sums.ranges.columns(); ++s) {
    sums.ranges(0, s) = kInfinity;
    sums.ranges(1, s) = -kInfinity;
  }
  ProblemLoader loader(problem, origin, precise);
  if (all) loader.track_ranges(&sums.ranges);
  // Sums in double are moved to the double-double total before their rounding errors pile up.
  const Index flush_blocks = std::max<Index>(32, size * size / kBlockRows);
  const bool flushing = !precise && rows.size > flush_blocks * kBlockRows;
  Matrix pending(flushing ? size : 0, flushing ? size : 0);
  Matrix& recent = flushing ? pending : sums.gram.high;
  const auto check_blocks = static_cast<Index>(1 + 4000 / problem.design->row_cost());
  for (Index from = 0, done = 1; from < rows.size; from += kBlockRows, ++done) {
    const DesignBlock& block = loader.load(rows.slice(from, kBlockRows));
    if (all) add_totals(loader, block.rows, sums);
    if (precise) {
      add_precise_gram(loader, block, all, sums.gram);
    } else if (all) {
      add_gram(block, loader.total_weights, recent.from(0, 0));
    } else {
      add_response_products(block, loader.total_weights, recent.column(size - 1));
    }
    if (done % 16 == 2 && !finite_diagonal(recent)) spoilt = true;
    if (spoilt.load(std::memory_order_relaxed)) break;
    if (flushing && done % flush_blocks == 0) {
      add_upper(sums.gram, pending, nullptr);
      pending.reset(size, size);
    }
    if (done % check_blocks == 0) thread_pool.check();
  }
  if (flushing) add_upper(sums.gram, pending, nullptr);
  return sums;
}

}  // namespace

Origin choose_origin(const LinearProblem& problem, const RowView& rows) {
  Origin origin{choose_basis(*problem.design, rows), 0};
  if (problem.design->has_intercept()) {
    origin.response_shift = typical_value(problem.response, rows);
    if (problem.offset != nullptr) origin.response_shift -= typical_value({problem.offset}, rows);
  }
  return origin;
}

bool CrossProducts::finite() const { return finite_diagonal(gram.high); }

void CrossProducts::merge(const CrossProducts& other) {
  add_upper(gram, other.gram.high, &other.gram.low);
  precise = precise && other.precise;
  observations += other.observations;
  log_weights += other.log_weights;
  for (int s = 0; s < ranges.columns(); ++s) {
    ranges(0, s) = std::min(ranges(0, s), other.ranges(0, s));
    ranges(1, s) = std::max(ranges(1, s), other.ranges(1, s));
  }
}

CrossProducts cross_products(const LinearProblem& problem, const Origin& origin,
                             const RowView& rows, bool precise, ThreadPool& thread_pool,
                             const CrossProducts* other) {
  const bool all = other == nullptr || (precise && !other->precise);
  // Each partition has sums of its own, so a wide design gets few partitions.
  const double size = problem.design->width() + 1;
  const double cost = problem.design->row_cost() * (precise ? kDoubleDoubleCost : 1);
  const double worthwhile = std::min(rows.size * cost / (350 * size * size), 3e7 / (size * size));
  const int most = 2 * static_cast<int>(std::clamp(worthwhile / 2, 1.0, 16.0));
  const RowPartition partitions(rows.size, cost, size > 4000 ? 1 : most);
  std::vector<CrossProducts> sums(partitions.count());
  std::atomic<bool> spoilt{false};
  thread_pool.run(partitions.count(), [&](Index partition, int) {
    const Index from = partitions.begin(partition);
    const RowView part = rows.slice(from, partitions.end(partition) - from);
    sums[partition] = sum_partition(problem, origin, part, precise, all, spoilt, thread_pool);
  });
  for (int partition = 1; partition < partitions.count(); ++partition)
    sums[0].merge(sums[partition]);
  if (all) return std::move(sums[0]);
  CrossProducts result = *other;
  result.precise = precise;
  const int last = problem.design->width();
  for (int i = 0; i <= last; ++i) result.gram.set(i, last, sums[0].gram(i, last));
  return result;
}

double residual_sum_of_squares(const LinearProblem& problem, const Origin& origin,
                               const RowView& rows, const std::vector<DoubleDouble>& coefficients,
                               ThreadPool& thread_pool) {
  const RowPartition partitions(rows.size, problem.design->row_cost());
  Vector sums(partitions.count());
  thread_pool.run(partitions.count(), [&](Index partition, int) {
    ProblemLoader loader(problem, origin, true);
    double high[kBlockRows];
    double low[kBlockRows];
    const DoubleDoubleOutput residuals{high, low};
    for (Index from = partitions.begin(partition); from < partitions.end(partition);
         from += kBlockRows) {
      const DesignBlock& block = loader.load(rows.slice(from, kBlockRows));
      const int last = count_of(block.dense) - 1;
      precise_kernels().subtract(loader.dense(block, last), 0, block.rows, residuals);
      for (int a = 0; a < last; ++a) {
        const DoubleDouble factor = -coefficients[block.dense[a].position];
        precise_kernels().add_multiple(loader.dense(block, a), factor, block.rows, residuals);
      }
      double sum = 0;
      for (int i = 0; i < block.rows; ++i) {
        DoubleDouble residual = residuals[i];
        for (int r = 0; r < count_of(block.coded); ++r) {
          const CodedColumns& run = block.coded[r];
          if (run.codes[i] < 0) continue;
          residual =
              residual - coefficients[run.position + run.codes[i]] * loader.coded(block, r)[i];
        }
        const double weight = loader.total_weights != nullptr ? loader.total_weights[i] : 1;
        sum += weight * residual.high * residual.high;
      }
      sums[partition] += sum;
      thread_pool.check();
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace thetahat
