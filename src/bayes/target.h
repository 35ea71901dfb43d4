#ifndef THETAHAT_BAYES_TARGET_H_
#define THETAHAT_BAYES_TARGET_H_

#include <memory>
#include <optional>
#include <vector>

#include "bayes/plan.h"
#include "sample/posterior.h"

namespace thetahat {

// A plan joined to data. The plan and the thread pool must outlive it, and whatever it makes.
class BayesTarget {
 public:
  // `rows` has an element for each part.
  BayesTarget(const BayesPlan& plan, std::vector<Rows> rows, ThreadPool& thread_pool);

  // For rows that are held elsewhere, as chunks are: `rows` is only a sample to find starts on.
  void use_sums(NormalSums sums) { sums_ = std::move(sums); }
  void use_likelihood(std::unique_ptr<Density> likelihood) { given_ = std::move(likelihood); }

  // The same, where each evaluation reads the rows again. Only the mode next to the request's hint
  // is then sought. `edges` are those of the support, or empty.
  void use_costly_likelihood(std::unique_ptr<Density> likelihood, const Ranges& edges) {
    given_ = std::move(likelihood);
    is_costly_ = true;
    for (int j = 0; j < count_of(edges); ++j) {
      if (!ranges_[j].is_point()) ranges_[j] = ranges_[j].within(edges[j]);
    }
  }
  bool is_costly() const { return is_costly_; }

  const BayesPlan& plan() const { return plan_; }
  const std::vector<Rows>& rows() const { return rows_; }
  ThreadPool& thread_pool() const { return thread_pool_; }

  // The request's, within the edges that the data put on the support. One may be empty.
  const Ranges& ranges() const { return ranges_; }
  const Vector& edge_spreads() const { return spreads_; }

  // Of the Hessians of its densities.
  SharedLayout get_layout() const { return given_ || sums_ ? nullptr : plan_.layout; }

  // Null unless the model is sampled from sufficient statistics.
  const NormalSums* sums();

  // A positive `rounding` is the width over which corners are smoothed.
  std::unique_ptr<Density> likelihood(double rounding = 0);
  std::unique_ptr<Posterior> posterior(double rounding = 0);

 private:
  std::unique_ptr<Density> sum(const RoundedTerms& terms, double rounding,
                               const std::vector<Rows>* rows) const;

  const BayesPlan& plan_;
  std::vector<Rows> rows_;
  ThreadPool& thread_pool_;
  Ranges ranges_;
  Vector spreads_;
  std::optional<NormalSums> sums_;
  std::unique_ptr<Density> given_;
  bool is_costly_ = false;
};

}  // namespace thetahat

#endif  // THETAHAT_BAYES_TARGET_H_
