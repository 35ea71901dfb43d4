// The normalising constant of a density from its draws, by the optimal bridge (Meng and Wong 1996)
// to a normal fitted to other draws.
#ifndef THETAHAT_SAMPLE_BRIDGE_H_
#define THETAHAT_SAMPLE_BRIDGE_H_

#include <cstdint>

#include "base/thread_pool.h"
#include "objective/objective.h"

namespace thetahat {

// NaN when the draws are too few to fit the normal, or the two do not overlap.
struct Evidence {
  double log_value = kNaN;
  double error = kNaN;  // The standard error of `log_value`.
};

// The rows of `draws` run chain after chain. The first half of each chain fits the normal.
Evidence bridge_sample(const Density& density, const Matrix& draws, int chains, std::uint64_t seed,
                       ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_BRIDGE_H_
