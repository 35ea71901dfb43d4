#ifndef THETAHAT_LINEAR_DESIGN_PASS_H_
#define THETAHAT_LINEAR_DESIGN_PASS_H_

#include <algorithm>

#include "base/rows.h"
#include "base/thread_pool.h"
#include "linear/design_loader.h"

namespace thetahat {

// Calls use(block, from) on each block of `rows`, on any thread. `from` is its place in the view.
template <typename Use>
void for_each_block(const Design& design, const RowView& rows, ThreadPool& thread_pool,
                    const Use& use) {
  const RowPartition partitions(rows.size, design.row_cost());
  thread_pool.run(partitions.count(), [&](Index partition, int) {
    DesignLoader loader(design);
    for (Index from = partitions.begin(partition); from < partitions.end(partition);
         from += kBlockRows) {
      use(loader.load(rows.slice(from, kBlockRows)), from);
      if (from % (64L * kBlockRows) == 0) thread_pool.check();
    }
  });
}

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_DESIGN_PASS_H_
