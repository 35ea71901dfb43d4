#include "objective/row_sum.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "objective/block_kernels.h"

namespace thetahat {
namespace {

bool is_scalar(const Slot& slot) { return slot.kind == Slot::Kind::kScalar; }

void add_gradient(const RowEvaluator& block, double* gradient) {
  const RowFunction& function = block.function();
  for (int k = 0; k < count_of(function.slopes()); ++k) {
    const int index = function.slopes()[k];
    const Slot& slot = function.slots()[index];
    if (is_scalar(slot)) {
      gradient[slot.offset] += block_kernels().sum(block.slope(k), block.size());
    } else {
      add_transposed_product(block.design(index), block.slope(k), gradient + slot.offset);
    }
  }
}

// Adds to the upper triangle.
void add_hessian(const RowEvaluator& block, SymmetricMatrix& hessian) {
  const RowFunction& function = block.function();
  const std::vector<Slot>& slots = function.slots();
  for (int k = 0; k < count_of(function.curvatures()); ++k) {
    int a = function.slopes()[function.curvatures()[k].first];
    int b = function.slopes()[function.curvatures()[k].second];
    if (slots[a].offset > slots[b].offset) std::swap(a, b);
    const double* curvature = block.curvature(k);
    const int row = slots[a].offset;
    const int column = slots[b].offset;
    if (is_scalar(slots[a]) && is_scalar(slots[b])) {
      hessian(row, column) += block_kernels().sum(curvature, block.size());
    } else if (a == b) {
      add_gram(block.design(a), curvature, row, hessian);
    } else {
      add_cross_product(block.design(a), curvature, block.design(b), row, column, hessian);
    }
    // Slots may overlap: that of a prior's own parameters spans all the others.
    if (a != b && column < row + slots[a].size) {
      add_cross_product(block.design(b), curvature, block.design(a), column, row, hessian);
    }
  }
}

bool all_finite(const double* values, Index count) {
  return std::all_of(values, values + count, [](double value) { return std::isfinite(value); });
}

}  // namespace

double RowSum::accumulate(const double* theta, int order) {
  const Index slopes = order >= 1 ? dimension_ : 0;
  const int side = order == 2 ? dimension_ : 0;
  const Index depth = layout_ ? layout_->width + count_of(layout_->globals) : dimension_;
  const int partitions = pass_.partition_count(order, slopes + depth * side);
  if (count_of(sums_) < partitions) sums_.resize(partitions);
  for (int partition = 0; partition < partitions; ++partition) {
    sums_[partition].value = 0;
    sums_[partition].gradient.assign(slopes, 0.0);
    sums_[partition].hessian.reset(side, order == 2 ? layout_ : nullptr);
  }

  pass_.run(theta, order, partitions, [&](int partition, int, const RowEvaluator& block) {
    Sums& sums = sums_[partition];
    sums.value += block_kernels().sum(block.value(), block.size());
    if (order >= 1) add_gradient(block, sums.gradient.data());
    if (order == 2) add_hessian(block, sums.hessian);
  });

  Sums& total = sums_[0];
  for (int partition = 1; partition < partitions; ++partition) {
    const Sums& sums = sums_[partition];
    total.value += sums.value;
    for (Index j = 0; j < slopes; ++j) total.gradient[j] += sums.gradient[j];
    total.hessian.storage() += sums.hessian.storage();
  }
  total.hessian.mirror_upper();
  const bool usable = !std::isnan(total.value) && all_finite(total.gradient.data(), slopes) &&
                      all_finite(total.hessian.storage().data(), depth * side);
  return usable ? total.value : -kInfinity;
}

double RowSum::value(const double* theta) { return accumulate(theta, 0); }

double RowSum::gradient(const double* theta, double* gradient) {
  const double value = accumulate(theta, 1);
  std::copy_n(sums_[0].gradient.data(), dimension_, gradient);
  return value;
}

double RowSum::hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) {
  const double value = accumulate(theta, 2);
  std::copy_n(sums_[0].gradient.data(), dimension_, gradient);
  std::swap(hessian, sums_[0].hessian);
  return value;
}

}  // namespace thetahat
