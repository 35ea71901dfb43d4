#include "linalg/symmetric_matrix.h"

#include <algorithm>

#include "base/dense.h"
#include "base/failure.h"

namespace thetahat {

void check_dense_size(Index rows, Index columns) {
  constexpr Index kMaxSide = kMaxDenseSize + 100;  // With room for a solver's own parameters.
  if (rows * columns <= kMaxSide * kMaxSide) return;
  throw LimitExceeded(
      "This needs a dense matrix of more than 10,000 coefficients. A model may have more only if "
      "nearly all are parameters indexed by one factor, which the data determine.");
}

BlockLayout::BlockLayout(std::vector<int> own) : blocks(std::move(own)), slots(blocks.size()) {
  std::vector<int> sizes;
  for (int j = 0; j < count_of(blocks); ++j) {
    if (blocks[j] >= count_of(sizes)) sizes.resize(blocks[j] + 1);
    slots[j] = blocks[j] >= 0 ? sizes[blocks[j]]++ : count_of(globals);
    if (blocks[j] < 0) globals.push_back(j);
  }
  width = sizes.empty() ? 0 : *std::max_element(sizes.begin(), sizes.end());
  members.assign(sizes.size() * width, -1);
  for (int j = 0; j < count_of(blocks); ++j) {
    if (blocks[j] >= 0) members[blocks[j] * width + slots[j]] = j;
  }
  for (const int j : globals) slots[j] += width;
}

SharedLayout select_layout(const SharedLayout& layout, const std::vector<int>& kept) {
  if (!layout || kept.size() == layout->blocks.size()) return layout;
  std::vector<int> blocks;
  blocks.reserve(kept.size());
  for (const int j : kept) blocks.push_back(layout->blocks[j]);
  auto selected = std::make_shared<const BlockLayout>(std::move(blocks));
  return selected->width > 0 ? selected : nullptr;
}

void SymmetricMatrix::reset(int size, SharedLayout layout) {
  layout_ = std::move(layout);
  const int rows = layout_ ? layout_->width + count_of(layout_->globals) : size;
  check_dense_size(rows, size);
  values_.reset(rows, size);
}

void SymmetricMatrix::mirror_upper() {
  if (!layout_) return thetahat::mirror_upper(values_);
  for_each_entry([this](int i, int j, double& entry) {
    if (i > j) entry = (*this)(j, i);
  });
}

void SymmetricMatrix::scale(double factor) {
  std::for_each(values_.data(), values_.data() + values_.size(), [=](double& x) { x *= factor; });
}

double SymmetricMatrix::compute_quadratic_form(const double* x) const {
  double sum = 0;
  visit_entries(*this, [&](int i, int j, double entry) {
    const bool is_stored_once = layout_ && layout_->blocks[i] != layout_->blocks[j];
    if (x[i] != 0 && x[j] != 0) sum += (is_stored_once ? 2 : 1) * entry * x[i] * x[j];
  });
  return sum;
}

SymmetricMatrix SymmetricMatrix::select(const std::vector<int>& kept, const Vector& factors) const {
  SymmetricMatrix result;
  result.reset(count_of(kept), select_layout(layout_, kept));
  result.for_each_entry([&](int i, int j, double& entry) {
    entry = (*this)(kept[i], kept[j]) * factors[std::min(i, j)] * factors[std::max(i, j)];
  });
  return result;
}

}  // namespace thetahat
