#include "linear/square.h"

#include <algorithm>

#include "base/dense.h"
#include "linear/design_block.h"
#include "linear/design_loader.h"

namespace thetahat {

// The root is taken a panel of columns at a time. Transposed, that is a block of rows whose cross
// products are requested, and they are formed in tiles that stay in the cache.
void add_square_of_root(const double* root, int size, double* out, ThreadPool& thread_pool) {
  constexpr int kTile = 96;
  const MatrixRef square{out, size};
  const BlockBuffers panel(size);
  for (int from = 0; from < size; from += kBlockRows) {
    const int end = std::min(size, from + kBlockRows);
    std::vector<DesignBlock> tiles((end + kTile - 1) / kTile, {end - from, {}, {}});
    for (int i = 0; i < end; ++i) {
      for (int k = from; k < end; ++k) panel[i][k - from] = root[i + Index{size} * k];
      tiles[i / kTile].dense.push_back({panel[i], i});
    }
    thread_pool.run(count_of(tiles), [&](Index task, int) {
      const Index own = count_of(tiles) - 1 - task;  // The longest first.
      for (Index other = 0; other < own; ++other)
        add_cross_product(tiles[other], nullptr, tiles[own], square);
      add_gram(tiles[own], nullptr, square);
      thread_pool.check();
    });
  }
  mirror_upper(square, size);
}

}  // namespace thetahat
