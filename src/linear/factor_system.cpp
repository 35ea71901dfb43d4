#include "linear/factor_system.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/failure.h"
#include "base/random.h"
#include "base/rows.h"
#include "linear/design_loader.h"

namespace thetahat {
namespace {

// One block of the rows of Z, for one factor.
class IndicatorRows {
 public:
  IndicatorRows(const int* codes, int offset, int count, const double* weights) {
    static const auto starts = [] {
      std::array<int, kBlockRows + 1> result{};
      std::iota(result.begin(), result.end(), 0);
      return result;
    }();
    for (int i = 0; i < count; ++i) columns_[i] = offset + codes[i] - 1;
    view = {count, starts.data(), columns_, weights != nullptr ? weights : BlockBuffers::ones()};
  }

  SparseView view;

 private:
  int columns_[kBlockRows];
};

// The rows in order of level, and where each level's begin. Codes may be 0.
std::pair<std::vector<int>, std::vector<int>> sort_by_level(const Factor& factor, Index row_count) {
  std::vector<int> starts(factor.level_count + 3);
  for (Index i = 0; i < row_count; ++i) ++starts[factor.codes[i] + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> rows(row_count);
  for (Index i = 0; i < row_count; ++i) rows[starts[factor.codes[i] + 1]++] = static_cast<int>(i);
  return {std::move(rows), std::move(starts)};
}

}  // namespace

int Factors::get_offset(int factor) const {
  int offset = 0;
  for (int k = 0; k < factor; ++k) offset += each[k].level_count;
  return offset;
}

void Factors::add_level_sums(Index from, int count, const double* weights, const double* block,
                             Matrix& sums) const {
  for (int k = 0; k < count_of(each); ++k) {
    const IndicatorRows rows(each[k].codes + from, get_offset(k), count, weights);
    sparse_kernels().add_transposed_product(rows.view, block, static_cast<int>(sums.rows()),
                                            sums.data());
  }
}

void Factors::add_effects(Index from, int count, const Matrix& effects, double* block) const {
  for (int k = 0; k < count_of(each); ++k) {
    const IndicatorRows rows(each[k].codes + from, get_offset(k), count, nullptr);
    sparse_kernels().add_product(rows.view, effects.data(), static_cast<int>(effects.rows()),
                                 block);
  }
}

FactorSystem::FactorSystem(Factors factors, ThreadPool& thread_pool)
    : thread_pool_(thread_pool),
      factors_(std::move(factors)),
      order_(factors_.each.size()),
      solver_(system_, thread_pool) {
  if (factors_.row_count * count_of(order_) * count_of(order_) / 2 > INT_MAX) {
    throw LimitExceeded("The rows times the pairs of factors after `|` exceed 2 billion.");
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::stable_sort(order_.begin(), order_.end(), [this](int a, int b) {
    return factors_.each[a].level_count > factors_.each[b].level_count;
  });
  for (int position = count_of(order_) - 1; position > 0; --position) {
    if (is_redundant(position)) order_.erase(order_.begin() + position);
  }
  second_offsets_.assign(2, 0);
  for (int position = 1; position < count_of(order_); ++position) {
    second_offsets_.push_back(second_offsets_.back() + factors_.each[order_[position]].level_count);
  }
  for (int position = 0; position < count_of(order_); ++position) {
    add_cross_table(position, position == 0 ? system_.coupling : system_.second_upper);
  }
}

// Whether the level of a larger factor determines that of this one.
bool FactorSystem::is_redundant(int position) const {
  const int* codes = factors_.each[order_[position]].codes;
  return std::any_of(order_.begin(), order_.begin() + position, [&](int larger) {
    const Factor& inner = factors_.each[larger];
    std::vector<int> outer(inner.level_count + 1);
    for (Index i = 0; i < factors_.row_count; ++i) {
      const int before = std::exchange(outer[inner.codes[i]], codes[i]);
      if (before != 0 && before != codes[i]) return false;
    }
    return true;
  });
}

// Appends a row for each level of a factor, with an entry for each later level that it meets.
void FactorSystem::add_cross_table(int position, SparseRows& table) {
  const Factor& factor = factors_.each[order_[position]];
  const int later_count = count_of(order_) - position - 1;
  if (later_count == 0) {
    table.starts.insert(table.starts.end(), factor.level_count, count_of(table.columns));
    return;
  }
  const auto [rows, starts] = sort_by_level(factor, factors_.row_count);
  const int first_pair = count_of(cells_);
  for (int k = 0; k < later_count; ++k) cells_.emplace_back(factors_.row_count);
  std::vector<int> entries(second_offsets_.back(), -1);
  table.columns.reserve(table.columns.size() + factors_.row_count * later_count);
  for (int level = 1; level <= factor.level_count; ++level) {
    for (int k = 0; k < later_count; ++k) {
      for (int i = starts[level]; i < starts[level + 1]; ++i) {
        const int column = get_second(position + 1 + k, rows[i]);
        if (entries[column] < table.starts.back()) {
          entries[column] = count_of(table.columns);
          table.columns.push_back(column);
        }
        cells_[first_pair + k][rows[i]] = entries[column];
      }
    }
    table.starts.push_back(count_of(table.columns));
  }
}

void FactorSystem::fill_values(const double* weights) {
  const auto add_weights = [&](const int* targets, int offset, Vector& sums) {
    for (Index i = 0; i < factors_.row_count; ++i) {
      sums[targets[i] + offset] += weights != nullptr ? weights[i] : 1;
    }
  };
  system_.first_diagonal.assign(factors_.each[largest()].level_count, 0.0);
  system_.second_diagonal.assign(second_offsets_.back(), 0.0);
  for (SparseRows* table : {&system_.coupling, &system_.second_upper}) {
    table->values.assign(table->columns.size(), 0.0);
  }
  // No two tasks write to one sum.
  const auto run_task = [&](Index task, int) {
    if (const Index pair = task - count_of(order_); pair >= 0) {
      SparseRows& table = pair + 1 < count_of(order_) ? system_.coupling : system_.second_upper;
      return add_weights(cells_[pair].data(), 0, table.values);
    }
    add_weights(factors_.each[order_[task]].codes, second_offsets_[task] - 1,
                task == 0 ? system_.first_diagonal : system_.second_diagonal);
  };
  const int task_count = count_of(order_) + count_of(cells_);
  if (factors_.row_count > 100000) return thread_pool_.run(task_count, run_task);
  for (int task = 0; task < task_count; ++task) run_task(task, 0);
}

void FactorSystem::set_weights(const double* weights) {
  Flags inactive;
  const double* end = weights != nullptr ? weights + factors_.row_count : nullptr;
  if (std::find(weights, end, 0.0) != end) {
    for (Index i = 0; i < factors_.row_count; ++i) inactive.emplace_back(weights[i] == 0);
  }
  if (rank_ < 0 || inactive != inactive_) {
    inactive_ = std::move(inactive);
    find_rank();
  }
  fill_values(weights);
  solver_.update(pinned_);
}

// Union and find (Tarjan 1975). Each level gets the least level of its set, or -1 without weight.
std::vector<int> FactorSystem::connect_levels(const std::vector<int>& factors) const {
  std::vector<int> parents(factors_.level_count(), -1);
  const auto find_root = [&](int level) {
    if (parents[level] < 0) parents[level] = level;
    while (parents[level] != level) level = parents[level] = parents[parents[level]];
    return level;
  };
  const int* first_codes = factors_.each[factors[0]].codes;
  const int first_offset = factors_.get_offset(factors[0]) - 1;
  for (int k = std::min(1, count_of(factors) - 1); k < count_of(factors); ++k) {
    const int* codes = factors_.each[factors[k]].codes;
    const int offset = factors_.get_offset(factors[k]) - 1;
    for (Index i = 0; i < factors_.row_count; ++i) {
      if (!is_active(i)) continue;
      const int a = find_root(first_offset + first_codes[i]);
      const int b = find_root(offset + codes[i]);
      parents[std::max(a, b)] = std::min(a, b);
    }
  }
  for (int level = 0; level < count_of(parents); ++level) {
    if (parents[level] >= 0) parents[level] = find_root(level);
  }
  return parents;
}

std::vector<int> FactorSystem::find_components() const {
  std::vector<int> all(factors_.each.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<int> components = connect_levels(all);
  int count = 0;
  for (int level = 0; level < count_of(components); ++level) {
    const int root = components[level];
    if (root >= 0) components[level] = root == level ? count++ : components[root];
  }
  return components;
}

// Each connected set of the levels of the largest factor and one other loses one degree of freedom.
// For two factors that is all. With more, a random probe tells whether to look for others.
void FactorSystem::find_rank() {
  std::vector<int> pins(second_offsets_.back());
  pinned_.assign(pins.size(), false);
  std::vector<int> roots = count_of(order_) == 1 ? connect_levels(order_) : std::vector<int>();
  for (int position = 1; position < count_of(order_); ++position) {
    roots = connect_levels({largest(), order_[position]});
    std::vector<int> first_levels(roots.size(), -1);
    const int offset = factors_.get_offset(order_[position]) - second_offsets_[position];
    for (int j = second_offsets_[position]; j < second_offsets_[position + 1]; ++j) {
      const int root = roots[offset + j];
      if (root >= 0 && first_levels[root] < 0) first_levels[root] = j;
      pins[j] = root >= 0 ? first_levels[root] : j;
      pinned_[j] = pins[j] == j;
    }
  }
  if (count_of(order_) > 2 && has_other_dependencies(pins)) {
    for (const int j : solver_.find_dependent()) pinned_[j] = true;
  }
  const auto first = roots.begin() + factors_.get_offset(largest());
  rank_ = static_cast<int>(std::count_if(first, first + factors_.each[largest()].level_count,
                                         [](int root) { return root >= 0; }) +
                           std::count(pinned_.begin(), pinned_.end(), false));
}

// `pins` has the pinned level of each level's connected set. The rank does not depend on the
// weights, so these are ones.
bool FactorSystem::has_other_dependencies(const std::vector<int>& pins) {
  Vector weights(inactive_.size());
  for (int i = 0; i < count_of(weights); ++i) weights[i] = inactive_[i] ? 0 : 1;
  fill_values(weights.empty() ? nullptr : weights.data());
  solver_.update(pinned_);
  const std::optional<Vector> null = solver_.probe_null_space();
  for (int j = 0; null && j < count_of(pins); ++j) {
    if (std::abs((*null)[j] - (*null)[pins[j]]) > 1e-6) return true;
  }
  return !null;
}

void FactorSystem::solve(Matrix& sums, const Vector& squares) {
  const Index stride = sums.rows();
  double* first = sums.column(factors_.get_offset(largest()));
  Vector tolerances = squares;
  for (int i = 0; i < count_of(system_.first_diagonal); ++i) {
    const double reciprocal = system_.first_diagonal[i] > 0 ? 1 / system_.first_diagonal[i] : 0;
    for (int k = 0; k < count_of(squares); ++k) {
      tolerances[k] -= first[i * stride + k] * first[i * stride + k] * reciprocal;
    }
  }
  // Ten digits of what the largest factor leaves, or the rounding error of taking it out.
  for (int k = 0; k < count_of(squares); ++k) {
    tolerances[k] = 1e-20 * std::max(tolerances[k], 0.0) + 1e-28 * squares[k];
  }
  Matrix second(stride, second_offsets_.back());
  for (int position = 1; position < count_of(order_); ++position) {
    std::copy_n(sums.column(factors_.get_offset(order_[position])),
                stride * factors_.each[order_[position]].level_count,
                second.column(second_offsets_[position]));
  }
  solver_.solve(first, second, tolerances);
  for (int factor = 0; factor < count_of(factors_.each); ++factor) {
    if (factor == largest()) continue;
    const Index position = std::find(order_.begin(), order_.end(), factor) - order_.begin();
    const Index size = stride * factors_.each[factor].level_count;
    double* own = sums.column(factors_.get_offset(factor));
    if (position == count_of(order_)) {
      std::fill_n(own, size, 0.0);
    } else {
      std::copy_n(second.column(second_offsets_[position]), size, own);
    }
  }
}

Vector FactorSystem::draw_null_vector(const double* weights) {
  RandomStream random(1, 0);
  Matrix drawn(get_interleaved_stride(1), factors_.level_count());
  for (Index j = 0; j < drawn.columns(); ++j) drawn(0, j) = random.normal();
  Matrix sums(drawn.rows(), drawn.columns());
  Matrix block;
  Vector squares(1);
  for (Index from = 0; from < factors_.row_count; from += kBlockRows) {
    const auto count = static_cast<int>(std::min<Index>(kBlockRows, factors_.row_count - from));
    const double* own = weights != nullptr ? weights + from : BlockBuffers::ones();
    block.reset(drawn.rows(), count);
    factors_.add_effects(from, count, drawn, block.data());
    for (int i = 0; i < count; ++i) squares[0] += own[i] * block(0, i) * block(0, i);
    factors_.add_level_sums(from, count, own, block.data(), sums);
  }
  solve(sums, squares);
  Vector null(drawn.columns());
  for (Index j = 0; j < drawn.columns(); ++j) null[j] = drawn(0, j) - sums(0, j);
  return null;
}

Vector FactorSystem::compute_variances(const Factors& queries) {
  const std::vector<int> rows = sort_by_level(queries.each[largest()], queries.row_count).first;
  const Vector sorted =
      solver_.compute_variances(queries.row_count, [&](Index k, SchurQuery& query) {
        query.first = queries.each[largest()].codes[rows[k]] - 1;
        query.seconds.clear();
        for (int position = 1; position < count_of(order_); ++position) {
          const int code = queries.each[order_[position]].codes[rows[k]];
          if (code > 0) query.seconds.push_back(second_offsets_[position] + code - 1);
        }
      });
  Vector variances(sorted.size());
  for (Index k = 0; k < queries.row_count; ++k) variances[rows[k]] = sorted[k];
  return variances;
}

}  // namespace thetahat
