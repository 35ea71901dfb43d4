// Chains of NUTS: their starts, their warm-up and their draws.
#ifndef THETAHAT_SAMPLE_CHAINS_H_
#define THETAHAT_SAMPLE_CHAINS_H_

#include <cstdint>
#include <vector>

#include "base/thread_pool.h"
#include "objective/objective.h"
#include "sample/metric.h"
#include "sample/nuts.h"

namespace thetahat {

struct ChainOptions {
  int chains = 4;
  int draws = 1000;  // Of each chain.
  int warmup = -1;   // Negative: until the metric converges.
  std::uint64_t seed = 0;
  bool restarts = true;  // Whether a divergence makes a chain begin again.
  int thinning = 1;      // The iterations behind each draw.
};

// One row or element for each draw, chain after chain. A transition counts the steps and the
// divergences of all the iterations behind its draw.
struct Chains {
  int thinning = 1;
  Matrix draws;
  Vector log_density;
  std::vector<Transition> transitions;
  Vector step;              // Of each chain.
  std::vector<int> warmup;  // The iterations that each chain discarded.
};

// Chains start scattered about the centre of `start`, where the density must be positive. A chain
// that diverges discards its draws and begins again with shorter steps, twice at most. Reports one
// unit of progress for each draw kept.
Chains sample_chains(const Density& density, const Metric& start, const ChainOptions& options,
                     ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_CHAINS_H_
