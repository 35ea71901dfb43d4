#ifndef THETAHAT_LINEAR_DESIGN_LOADER_H_
#define THETAHAT_LINEAR_DESIGN_LOADER_H_

#include <memory>
#include <vector>

#include "base/rows.h"
#include "linear/design.h"
#include "linear/design_block.h"
#include "linear/double_double.h"

namespace thetahat {

// Arrays of kBlockRows values, aligned, and spaced so as not to compete for sets of the cache.
class BlockBuffers {
 public:
  explicit BlockBuffers(int count = 0);
  double* operator[](int index) const { return first_ + static_cast<Index>(index) * kStride; }

  static const double* ones();
  static const double* zeros();

 private:
  static constexpr int kStride = kBlockRows + 8;
  std::unique_ptr<double[]> storage_;
  double* first_;
};

// One thread's workspace for reading a design a block at a time. The design, and a basis if one is
// given in place of the design's own, must outlive it. Only the design's own may have sweeps. A
// block is valid until the next load.
class DesignLoader {
 public:
  explicit DesignLoader(const Design& design) : DesignLoader(design, design.basis()) {}
  DesignLoader(const Design& design, const Basis& basis, bool precise = false);

  // `rows` is at most kBlockRows long. Plain columns of doubles are pointed to in place.
  DesignBlock& load(const RowView& rows);

  // From now on, widens column s of `ranges`, which has two rows, to take in source s.
  void track_ranges(Matrix* ranges) { ranges_ = ranges; }

  // In a precise loader, what the block's values lack of being exact.
  const double* dense_low(int index) const { return lows_[index]; }
  const double* coded_low(int index) const { return lows_[count_of(design_->dense()) + index]; }

 private:
  const double* source(int index);
  double centre(int position, int source) const;
  DoubleDoubleOutput buffer(int index) const;
  DoubleDoubleInput less(DoubleDoubleInput x, double shift, DoubleDoubleOutput out) const;
  DoubleDoubleInput times(DoubleDoubleInput x, DoubleDoubleInput z, DoubleDoubleOutput out) const;
  DoubleDoubleInput powers(int position, DoubleDoubleOutput out);
  DoubleDoubleInput dense_column(int position, DoubleDoubleOutput out);
  void load_codes(const Design::Run& run, const RowView& rows, int* out) const;
  void sweep(int number);

  const Design* design_;
  const Basis* basis_;
  bool precise_;
  int outputs_;
  BlockBuffers gathered_;
  BlockBuffers highs_;
  BlockBuffers low_buffers_;
  std::vector<int> codes_;
  std::vector<const double*> sources_;
  std::vector<const double*> lows_;
  Matrix* ranges_ = nullptr;
  RowView rows_;
  DesignBlock block_;
};

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_DESIGN_LOADER_H_
