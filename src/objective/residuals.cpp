#include "objective/residuals.h"

#include <algorithm>
#include <cmath>

#include "base/instruction_set.h"
#include "expr/arithmetic.h"
#include "objective/block_kernels.h"
#include "objective/factors.h"

namespace thetahat {
namespace {

// Reflections treat every level as a dense column, which is affordable up to this many.
constexpr int kMaxDenseLevels = 12;

// Cross products square the condition number. Below this relative pivot they keep too few digits,
// and reflections take over unless they would need more than this many operations.
constexpr double kMinAccuratePivot = 1e-9;
constexpr double kMaxReflectionWork = 4e9;

// A BlockArrowLayout pays only with this many parameters in its blocks for each one outside them.
constexpr int kMinLocalShare = 4;

std::vector<RowTerm> misfits_of(const std::vector<ResidualTerm>& terms) {
  std::vector<RowTerm> misfits;
  misfits.reserve(terms.size());
  for (const ResidualTerm& term : terms) misfits.push_back({term.misfit, term.rows});
  return misfits;
}

double squares_of(const RowEvaluator& block) {
  return block_kernels().dot(block.value(), block.value(), block.size());
}

int padded(Index rows) { return static_cast<int>((rows + kMaxLanes - 1) / kMaxLanes * kMaxLanes); }

// Cholesky's method for a semidefinite matrix: a dependent column gets a row of zeros. The zeros at
// the top of each column, which levels bring, are skipped. Returns the least relative pivot.
double factor_semidefinite(Matrix& a, const BlockArrowLayout& arrow) {
  const auto dot = block_kernels().dot;
  const auto size = static_cast<int>(a.rows());
  std::vector<int> first(size);
  double least = 1;
  for (int j = 0; j < size; ++j) {
    double* column = a.column(arrow.slot(j));
    first[j] = arrow.first_row(j);
    while (first[j] < j && column[first[j]] == 0) ++first[j];
    for (int i = first[j]; i < j; ++i) {
      const double* other = a.column(arrow.slot(i));
      const int from = std::max(first[i], first[j]);
      const double rest = column[i] - dot(other + from, column + from, i - from);
      column[i] = other[i] == 0 ? 0 : rest / other[i];
    }
    const double norm = column[j];
    const double pivot = norm - dot(column + first[j], column + first[j], j - first[j]);
    if (norm > 0 && j + 1 < size) least = std::min(least, pivot / norm);
    const bool is_dependent = std::isfinite(norm) && pivot <= 64 * kEpsilon * norm;
    column[j] = is_dependent ? 0 : std::sqrt(pivot);
  }
  return least;
}

}  // namespace

ResidualTerm residual_term(Expr mean, Expr response, Expr scale, const std::vector<Slot>& slots,
                           const Rows& rows) {
  const Expr weighted = scale.node().uses_parameters ? mean.graph->constant(0) : response * scale;
  return {std::make_shared<const RowFunction>((mean - response) * scale, slots, 1),
          std::make_shared<const RowFunction>(weighted, slots, 0), rows};
}

std::vector<ResidualTerm> residual_terms(const Model& model) {
  std::vector<ResidualTerm> terms;
  terms.reserve(model.parts.size());
  for (const Part& part : model.parts) {
    const Expr scale = part.has("scale") ? part["scale"] : model.graph->constant(1);
    terms.push_back(residual_term(part["mean"], part["response"], scale, model.slots, part.rows));
  }
  return terms;
}

CurveResiduals::CurveResiduals(const std::vector<ResidualTerm>& terms, int dimension,
                               ThreadPool& thread_pool, bool by_level)
    : pass_(misfits_of(terms), thread_pool), dimension_(dimension), by_level_(by_level) {
  for (const ResidualTerm& term : terms) {
    responses_.push_back(term.response);
    int levels = 0;
    std::vector<int> offsets;
    for (const Slot& slot : term.misfit->slots()) {
      if (slot.kind != Slot::Kind::kScalar) levels += slot.size;
      has_shared_runs_ |= std::count(offsets.begin(), offsets.end(), slot.offset) > 0;
      offsets.push_back(slot.offset);
    }
    is_sparse_ |= levels > kMaxDenseLevels;
  }
}

void CurveResiduals::set_rows(int part, const Rows& rows) {
  pass_.set_rows(part, rows);
  response_sum_of_squares_ = kNaN;
  knows_arrow_ = false;
}

int CurveResiduals::reset_partitions(int order, bool is_serial) {
  const Index side = order == 0 ? 0 : dimension_ + 1;
  const Index width = order == 0 ? 0 : arrow_.slot(dimension_) + 1;
  check_dense_size(side, width);
  const int count = is_serial ? 1 : pass_.partition_count(order, side * width);
  if (count_of(partitions_) < count) partitions_.resize(count);
  for (int k = 0; k < count; ++k) {
    partitions_[k].sum_of_squares = 0;
    partitions_[k].triangle.reset(side, width);
  }
  return count;
}

double CurveResiduals::merge_partitions(int count) const {
  double total = 0;
  for (int k = 0; k < count; ++k) total += partitions_[k].sum_of_squares;
  return std::isnan(total) ? kInfinity : total;
}

double CurveResiduals::response_sum_of_squares() {
  if (std::isnan(response_sum_of_squares_)) {
    std::vector<RowTerm> terms;
    terms.reserve(responses_.size());
    for (int k = 0; k < pass_.term_count(); ++k)
      terms.push_back({responses_[k], pass_.term(k).rows});
    const int count = reset_partitions(0);
    RowPass(terms, pass_.thread_pool())
        .run(nullptr, 0, count, [&](int k, int, const RowEvaluator& block) {
          partitions_[k].sum_of_squares += squares_of(block);
        });
    response_sum_of_squares_ = merge_partitions(count);
  }
  return response_sum_of_squares_;
}

double CurveResiduals::sum_of_squares(const double* theta) {
  const int count = reset_partitions(0);
  pass_.run(theta, 0, count, [&](int k, int, const RowEvaluator& block) {
    partitions_[k].sum_of_squares += squares_of(block);
  });
  return merge_partitions(count);
}

// The factor with the most parameters makes the blocks.
void CurveResiduals::find_arrow() {
  knows_arrow_ = true;
  arrow_ = {};
  const std::vector<Slot>& slots = pass_.term(0).function->slots();
  std::vector<Rows> rows(pass_.term_count());
  for (int k = 0; k < pass_.term_count(); ++k) rows[k] = pass_.term(k).rows;
  for (const std::vector<int>& factor : slots_by_factor(slots, rows)) {
    const int block = count_of(factor);
    const int local = block * slots[factor.front()].size;
    if (local <= arrow_.local || local < kMinLocalShare * (dimension_ - local)) continue;
    arrow_ = {block, local};
    places_.assign(dimension_, -1);
    for (int k = 0; k < local; ++k) places_[slots[factor[k % block]].offset + k / block] = k;
    int next = local;
    for (int& place : places_) place = place < 0 ? next++ : place;
  }
}

// Returns the block of [J misfit] less the columns that go by level, which it puts in the
// partition. Each set is numbered from 0.
DesignBlock& CurveResiduals::shared_columns(RowEvaluator& block, PartitionState& partition) const {
  DesignBlock& shared = block.jacobian();
  if (arrow_.local > 0) {
    partition.runs.rows = partition.slopes.rows = shared.rows;
    partition.runs.coded.clear();
    partition.slopes.dense.clear();
    partition.tops.resize(kBlockRows);
    int kept = 0;
    for (const CodedColumns& run : shared.coded) {
      const int place = places_[run.position];
      if (place >= arrow_.local) {
        shared.coded[kept++] = {run.codes, run.values, place - arrow_.local};
        continue;
      }
      for (int i = 0; i < shared.rows; ++i) partition.tops[i] = run.codes[i] * arrow_.block;
      partition.runs.coded.push_back({partition.tops.data(), run.values, place});
      partition.slopes.dense.push_back({run.values, place});
    }
    shared.coded.resize(kept);
    for (DenseColumn& column : shared.dense) {
      column.position = places_[column.position] - arrow_.local;
    }
  }
  shared.dense.push_back({block.value(), dimension_ - arrow_.local});
  return shared;
}

// Each row is rotated into its level's block, and what is left of them all is reflected into the
// corner.
void CurveResiduals::reflect_block(DesignBlock& shared, PartitionState& partition) const {
  const Index rows = padded(shared.rows);
  const auto width = static_cast<int>(partition.triangle.columns());
  const bool is_full = count_of(shared.dense) == width && rows == shared.rows;
  partition.block.resize(rows * width);
  if (!is_full) std::fill(partition.block.begin(), partition.block.end(), 0.0);
  const MatrixRef cells = {partition.block.data(), rows};
  double* corner = &cells(0, arrow_.block);
  write_out(shared, {corner, rows});
  if (arrow_.local > 0 && !partition.slopes.dense.empty()) {
    write_out(partition.slopes, cells);
    for (int i = 0; i < shared.rows; ++i) {
      for (int k = 0; k < arrow_.block; ++k) {
        if (cells(i, k) == 0) continue;
        const MatrixRef level = partition.triangle.from(partition.tops[i], 0);
        const Rotation rotate(level(k, k), cells(i, k));
        for (int j = k; j < width; ++j) rotate(level(k, j), cells(i, j));
      }
    }
  }
  block_kernels().absorb(partition.triangle.from(arrow_.local, arrow_.block), corner,
                         static_cast<int>(rows), width - arrow_.block);
}

void CurveResiduals::cross_block(const DesignBlock& shared, PartitionState& partition) const {
  const MatrixRef corner = partition.triangle.from(arrow_.local, arrow_.block);
  if (has_shared_runs_) {
    add_cross_product(shared, nullptr, shared, corner);
  } else {
    add_gram(shared, nullptr, corner);
  }
  if (arrow_.local == 0) return;
  add_cross_product(partition.runs, nullptr, partition.slopes, partition.triangle.from(0, 0));
  add_cross_product(partition.runs, nullptr, shared, partition.triangle.from(0, arrow_.block));
}

double CurveResiduals::accumulate(const double* theta, bool by_reflections) {
  const int count = reset_partitions(1, by_reflections && arrow_.local > 0);
  pass_.run(theta, 1, count, [&](int k, int, RowEvaluator& block) {
    PartitionState& partition = partitions_[k];
    partition.sum_of_squares += squares_of(block);
    DesignBlock& shared = shared_columns(block, partition);
    if (by_reflections) {
      reflect_block(shared, partition);
    } else {
      cross_block(shared, partition);
    }
  });
  PartitionState& total = partitions_[0];
  const int side = dimension_ + 1;
  const Index rows = padded(side);
  for (int k = 1; k < count; ++k) {
    if (!by_reflections) {
      total.triangle += partitions_[k].triangle;
      continue;
    }
    total.block.assign(rows * side, 0.0);
    for (int j = 0; j < side; ++j) {
      std::copy_n(partitions_[k].triangle.column(j), j + 1, total.block.data() + j * rows);
    }
    block_kernels().absorb(total.triangle.from(0, 0), total.block.data(), padded(side), side);
  }
  return merge_partitions(count);
}

bool CurveResiduals::linearize(const double* theta, Linearization& out) {
  bool is_accurate = false;
  if (is_sparse_) {
    if (by_level_ && !knows_arrow_) find_arrow();
    out.sum_of_squares = accumulate(theta, false);
    const double width = arrow_.slot(dimension_);
    is_accurate = factor_semidefinite(partitions_[0].triangle, arrow_) >= kMinAccuratePivot ||
                  static_cast<double>(observations()) * width * width > kMaxReflectionWork;
    out.places = places_;
  }
  if (!is_accurate) out.sum_of_squares = accumulate(theta, true);
  return read_triangle(partitions_[0].triangle, out, arrow_);
}

bool read_triangle(const Matrix& triangle, Linearization& out, const BlockArrowLayout& arrow) {
  const auto dimension = static_cast<int>(triangle.rows()) - 1;
  const double* misfit = triangle.column(arrow.slot(dimension));
  out.arrow = arrow;
  out.factor.reset(dimension, arrow.slot(dimension));
  out.projection.resize(dimension);
  out.rest = misfit[dimension] * misfit[dimension];
  bool finite = std::isfinite(out.sum_of_squares) && std::isfinite(out.rest);
  for (int j = 0; j < dimension; ++j) {
    const int slot = arrow.slot(j);
    for (int i = arrow.first_row(j); i <= j; ++i) out.factor(i, slot) = triangle(i, slot);
    out.projection[j] = -misfit[j];
    finite = finite && std::isfinite(triangle(j, slot)) && std::isfinite(misfit[j]);
  }
  return finite;
}

}  // namespace thetahat
