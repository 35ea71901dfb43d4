#include "optimize/column_factor.h"

#include <algorithm>
#include <cmath>

namespace thetahat {

double downhill_slope(const Linearization& local, const Vector& projection, int j) {
  const Linearization::Column column = local.column(j);
  return dot(column.values, projection.data() + column.first, column.count);
}

double column_length(const Linearization& local, int j) {
  const Linearization::Column column = local.column(j);
  return std::sqrt(dot(column.values, column.values, column.count));
}

void ColumnFactor::compute(const Linearization& full, const Vector& full_projection,
                           const std::vector<int>& columns, double tolerance) {
  const BlockArrowLayout& arrow = full.arrow;
  chosen_.assign(arrow.local, -1);
  for (const int j : columns) {
    if (full.place(j) >= arrow.local) {
      chosen_.push_back(j);
    } else {
      *std::find(chosen_.begin() + arrow.first_row(full.place(j)), chosen_.end(), -1) = j;
    }
  }
  const int rows = count_of(full_projection);
  const int count = count_of(chosen_);
  Matrix& work = upper.values;
  work.reset(rows, arrow.slot(count) + 1);
  for (int k = arrow.local; k < count; ++k) {
    const Linearization::Column column = full.column(chosen_[k]);
    std::copy_n(column.values, column.count, work.column(arrow.slot(k)));
  }
  double* residuals = work.column(arrow.slot(count));
  std::copy_n(full_projection.data(), rows, residuals);

  for (auto* list : {&kept, &dropped, &ranks_at_drops, &upper.slots, &upper.firsts}) list->clear();
  upper.local = 0;
  int top = 0;
  int last = 0;  // No column so far reaches below this row, so a triangle costs no reflections.
  for (int k = 0; k < count; ++k) {
    const int j = chosen_[k];
    const int first = rank();
    if (k >= arrow.local) {
      top = 0;
      last = std::max(last, full.place(j));
    } else if (k == arrow.first_row(k)) {
      open_level(full, k);
      top = first;
      last = top + arrow.block - 1;
    }
    if (j < 0) continue;
    const double* values = work.column(arrow.slot(k));
    const double outside = dot(values + first, values + first, last + 1 - first);
    const double inside = dot(values + top, values + top, first - top);
    if (!(outside > tolerance * tolerance * (outside + inside)) || !std::isnormal(outside)) {
      dropped.push_back(j);
      ranks_at_drops.push_back(first);
      continue;
    }
    if (last > first) reflect(arrow.slot(k), first, last, std::sqrt(outside));
    kept.push_back(j);
    upper.slots.push_back(arrow.slot(k));
    upper.firsts.push_back(top);
    if (k < arrow.local) ++upper.local;
  }
  projection.assign(residuals, residuals + rank());
  rest = dot(residuals + rank(), residuals + rank(), rows - rank());
}

// Brings up the block that starts at row `first`, past the rows that earlier blocks left over.
void ColumnFactor::open_level(const Linearization& full, int first) {
  Matrix& work = upper.values;
  const int block = full.arrow.block;
  const int top = rank();
  for (Index j = block; j < work.columns() && top < first; ++j) {
    for (int i = 0; i < block; ++i) std::swap(work(top + i, j), work(first + i, j));
  }
  for (int k = 0; k < block; ++k) {
    std::fill_n(work.column(k) + top, block, 0.0);
    if (chosen_[first + k] < 0) continue;
    const Linearization::Column column = full.column(chosen_[first + k]);
    std::copy_n(column.values, column.count, work.column(k) + top);
  }
}

// The Householder reflection that gathers rows first..last of a column into the first of them.
void ColumnFactor::reflect(int column, int first, int last, double length) {
  Matrix& work = upper.values;
  double* v = work.column(column) + first;
  const int size = last + 1 - first;
  const double diagonal = -std::copysign(length, v[0]);
  const double head = v[0] - diagonal;
  const double weight = -head / diagonal;
  v[0] = 1;
  for (int i = 1; i < size; ++i) v[i] /= head;
  for (Index j = column + 1; j < work.columns(); ++j) {
    double* target = work.column(j) + first;
    add_multiple(v, -weight * dot(v, target, size), size, target);
  }
  v[0] = diagonal;
}

void ColumnFactor::solve(Vector& step) const {
  step = projection;
  upper.solve(step);
}

}  // namespace thetahat
