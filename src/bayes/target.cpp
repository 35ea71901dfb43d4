#include "bayes/target.h"

#include <utility>

#include "objective/row_sum.h"

namespace thetahat {

BayesTarget::BayesTarget(const BayesPlan& plan, std::vector<Rows> rows, ThreadPool& thread_pool)
    : plan_(plan), rows_(std::move(rows)), thread_pool_(thread_pool), ranges_(plan.request.ranges) {
  const SupportConstraints::Found edges = plan.edges.find(rows_, thread_pool);
  spreads_ = edges.spreads;
  for (int j = 0; j < count_of(ranges_); ++j) {
    if (!ranges_[j].is_point()) ranges_[j] = ranges_[j].within(edges.bounds[j]);
  }
}

const NormalSums* BayesTarget::sums() {
  if (!sums_ && !given_ && plan_.reducer) sums_ = plan_.reducer->reduce(rows_, thread_pool_);
  return sums_ ? &*sums_ : nullptr;
}

std::unique_ptr<Density> BayesTarget::sum(const RoundedTerms& terms, double rounding,
                                          const std::vector<Rows>* rows) const {
  const int dimension = plan_.model.dimension;
  const bool rounds = terms.has_corners && rounding > 0;
  std::vector<RowTerm> chosen = rounds ? terms.rounded : terms.exact;
  for (int k = 0; rows != nullptr && k < count_of(chosen); ++k) chosen[k].rows = (*rows)[k];
  if (!rounds) return std::make_unique<RowSum>(chosen, dimension, thread_pool_, get_layout());
  Ranges ranges(dimension);
  ranges.push_back({rounding, rounding});
  return std::make_unique<Transformed>(
      std::make_unique<RowSum>(chosen, dimension + 1, thread_pool_), ranges);
}

std::unique_ptr<Density> BayesTarget::likelihood(double rounding) {
  if (given_) return given_->clone();
  if (sums() != nullptr) return std::make_unique<NormalLikelihood>(*sums_, plan_.form.layout);
  return sum(plan_.likelihood, rounding, &rows_);
}

std::unique_ptr<Posterior> BayesTarget::posterior(double rounding) {
  auto prior = plan_.prior.exact.empty() ? nullptr : sum(plan_.prior, rounding, nullptr);
  return std::make_unique<Posterior>(likelihood(rounding), std::move(prior), ranges_, plan_.levels,
                                     thread_pool_);
}

}  // namespace thetahat
