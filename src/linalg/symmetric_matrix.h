// A symmetric matrix that is dense, or block-arrow: each local index meets only the others of its
// small block and the global ones. The parameters of one level of a factor make such a block.
#ifndef THETAHAT_LINALG_SYMMETRIC_MATRIX_H_
#define THETAHAT_LINALG_SYMMETRIC_MATRIX_H_

#include <memory>
#include <utility>
#include <vector>

#include "base/types.h"

namespace thetahat {

// The most rows of a matrix that is stored densely.
inline constexpr int kMaxDenseSize = 10000;

// Throws LimitExceeded if a dense matrix of this shape has more cells than the largest square one.
void check_dense_size(Index rows, Index columns);

// Immutable.
struct BlockLayout {
  // `blocks` has the block of each index, from 0, or -1 for a global one.
  explicit BlockLayout(std::vector<int> blocks);

  std::vector<int> blocks;
  std::vector<int> slots;    // A local index's rank in its block; width + rank for a global one.
  std::vector<int> globals;  // In order.
  std::vector<int> members;  // `width` for each block: its indices in order, and then -1.
  int width = 0;

  int block_count() const { return width > 0 ? count_of(members) / width : 0; }
};

// Null stands for a dense matrix.
using SharedLayout = std::shared_ptr<const BlockLayout>;

// The layout of the rows and columns `kept`, which must rise.
SharedLayout select_layout(const SharedLayout& layout, const std::vector<int>& kept);

// Column j of the storage holds the entries of index j with its block, and then with the globals.
class SymmetricMatrix {
 public:
  SymmetricMatrix() = default;
  explicit SymmetricMatrix(Matrix dense) : values_(std::move(dense)) {}

  // Resizes and zeroes.
  void reset(int size, SharedLayout layout = nullptr);

  int size() const { return static_cast<int>(values_.columns()); }
  const SharedLayout& layout() const { return layout_; }

  // Without a layout, this is the matrix itself.
  Matrix& storage() { return values_; }
  const Matrix& storage() const { return values_; }

  // The entry must be one that is stored. One between a local and a global index is its own mirror.
  double& operator()(int i, int j) { return values_.data()[locate(i, j)]; }
  double operator()(int i, int j) const { return values_.data()[locate(i, j)]; }

  // Calls visit(i, j, entry) on each entry that is stored.
  template <typename Visit>
  void for_each_entry(const Visit& visit) {
    visit_entries(*this, visit);
  }

  // Copies the upper triangle to the lower.
  void mirror_upper();

  void scale(double factor);
  double compute_quadratic_form(const double* x) const;

  // The rows and columns `kept`, which must rise, each times its entry of `factors`.
  SymmetricMatrix select(const std::vector<int>& kept, const Vector& factors) const;

 private:
  template <typename Self, typename Visit>
  static void visit_entries(Self& self, const Visit& visit) {
    const BlockLayout* layout = self.layout_.get();
    for (int j = 0; j < self.size(); ++j) {
      auto* column = self.values_.column(j);
      if (layout == nullptr) {
        for (int i = 0; i < self.size(); ++i) visit(i, j, column[i]);
        continue;
      }
      const int block = layout->blocks[j];
      for (int k = 0; block >= 0 && k < layout->width; ++k) {
        const int i = layout->members[block * layout->width + k];
        if (i >= 0) visit(i, j, column[k]);
      }
      for (const int i : layout->globals) visit(i, j, column[layout->slots[i]]);
    }
  }

  Index locate(int i, int j) const {
    if (!layout_) return i + j * values_.rows();
    if (layout_->blocks[i] >= 0 && layout_->blocks[j] < 0) std::swap(i, j);
    return layout_->slots[i] + j * values_.rows();
  }

  SharedLayout layout_;
  Matrix values_;
};

}  // namespace thetahat

#endif  // THETAHAT_LINALG_SYMMETRIC_MATRIX_H_
