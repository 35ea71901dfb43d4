#ifndef THETAHAT_LIKELIHOOD_ALIASING_H_
#define THETAHAT_LIKELIHOOD_ALIASING_H_

#include <map>
#include <vector>

#include "base/flags.h"
#include "likelihood/plan.h"

namespace thetahat {

// The cross products of each run of parameters that has a design or levels, by its offset.
using SlotGrams = std::map<int, Matrix>;
SlotGrams slot_grams(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                     ThreadPool& thread_pool);
Matrix compute_slot_gram(const LikelihoodPlan& plan, const std::vector<Rows>& rows, int offset,
                         ThreadPool& thread_pool);

// The parameters that some rows cannot estimate whatever the response: a column of a design that
// follows from the earlier free ones, or a level that no row has.
struct Aliasing {
  Flags flags;

  // For each that centring mixes with others, a direction along which it moves and no row does.
  std::map<int, Vector> nulls;
};
Aliasing find_aliased(const LikelihoodPlan& plan, SlotGrams grams,
                      const LinearEqualityConstraints& ties);
Aliasing find_aliased(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                      const LinearEqualityConstraints& ties, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_ALIASING_H_
