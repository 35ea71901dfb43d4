// Posteriors to and from R. See R/model-bayes.R.
#ifndef THETAHAT_CONVERT_BAYES_H_
#define THETAHAT_CONVERT_BAYES_H_

#include <deque>
#include <memory>

#include "bayes/fitter.h"

#include "convert_model.h"

namespace thetahat {

// The plan of a result of bayes_problem(). It borrows from `problem` and from this object.
class BayesFromR {
 public:
  BayesFromR(SEXP problem, ThreadPool& thread_pool);
  const BayesPlan& plan() const { return *plan_; }
  const ModelFromR& likelihood() const { return models_.front(); }

 private:
  std::deque<ModelFromR> models_;
  std::unique_ptr<const BayesPlan> plan_;
};

// A function in the host language keeps the values of its last point, so a problem that has one
// gets one thread.
int bayes_threads(SEXP problem, int threads);

// A fit, with the `ranges` of its target and whether that `has_corners`.
Rcpp::List to_r(const BayesFit& fit, const BayesTarget& target);

PartDistributions distributions_from_r(SEXP bound);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_BAYES_H_
