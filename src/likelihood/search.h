// The search for the maxima of a likelihood on some rows. It is deterministic.
#ifndef THETAHAT_LIKELIHOOD_SEARCH_H_
#define THETAHAT_LIKELIHOOD_SEARCH_H_

#include <vector>

#include "likelihood/local_optimizer.h"
#include "likelihood/starts.h"

namespace thetahat {

// Keeps the list best first, and the earlier of two that are the same. Returns whether there was
// one.
bool insert_optimum(LocalOptimum found, std::vector<LocalOptimum>& optima);

class Search {
 public:
  // All are borrowed, and prepared. `sample` is null unless the rows are many.
  Search(const LikelihoodPlan& plan, Starts& starts, LocalOptimizer& full, LocalOptimizer* sample)
      : plan_(plan),
        starts_(starts),
        full_(full),
        subsample_search_(sample != nullptr ? *sample : full) {}

  // The optima on all rows, best first: at least one, though it may not be finite. Unless
  // `thorough`, only the likeliest way of filling in `start` is tried.
  std::vector<LocalOptimum> run(const Vector& start, bool thorough);

 private:
  bool is_sampled() const { return &subsample_search_ != &full_; }
  LocalOptimum optimize_on_subsample(const Vector& theta, bool is_regressed);
  void search_subsample(const Vector& start, std::vector<LocalOptimum>& found);
  std::vector<Vector> promising_candidates(const Vector& start);
  void slide_rough(std::vector<LocalOptimum>& optima);
  double best_place(int j, Vector theta);

  const LikelihoodPlan& plan_;
  Starts& starts_;
  LocalOptimizer& full_;
  LocalOptimizer& subsample_search_;
  std::vector<Vector> regressions_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_SEARCH_H_
