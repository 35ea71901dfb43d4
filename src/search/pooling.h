// The search works with one number for each of the model's own names. A pooled model gives all the
// levels of an indexed parameter one value, and makes each submodel a constant.
#ifndef THETAHAT_SEARCH_POOLING_H_
#define THETAHAT_SEARCH_POOLING_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"
#include "objective/model.h"
#include "objective/range.h"

namespace thetahat {

class Pooling {
 public:
  // Adds to the graph of `full`.
  Pooling(const Model& full, ThreadPool& thread_pool);

  // Its rows are those of the full model: pass them through rows() first.
  const Model& model() const { return model_; }
  bool changes_nothing() const { return changes_nothing_; }

  // For each pooled parameter, its run of the full parameters.
  const std::vector<Slot>& runs() const { return runs_; }

  // The result borrows this object.
  Rows rows(const Rows& full) const;

  Vector expand(const Vector& pooled) const;

  // The mean over each run, leaving out NaN.
  Vector pool(const Vector& full) const;

  // The least range that holds those of each run.
  Ranges pool(const Ranges& full) const;

 private:
  void find_constant(const Model& full, int slot, ThreadPool& thread_pool);

  Model model_;
  std::vector<Slot> runs_;
  Vector unit_;  // The full parameters that give every slot the value 1, or come closest.
  bool changes_nothing_ = true;
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_POOLING_H_
