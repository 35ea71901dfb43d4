// A generalised linear model with absorbed factors, by Fisher scoring (Nelder and Wedderburn 1972).
// Each step is a regression of linear/within_regression.h.
#ifndef THETAHAT_LIKELIHOOD_WITHIN_SCORING_H_
#define THETAHAT_LIKELIHOOD_WITHIN_SCORING_H_

#include <vector>

#include "base/flags.h"
#include "linear/within_regression.h"
#include "objective/model.h"

namespace thetahat {

// The arrays run over the positions of the model's rows.
struct ScoringRequest {
  const double* start = nullptr;   // The linear predictor at which the first weights are taken.
  const double* offset = nullptr;  // Added to the linear predictor. May be null.

  // -1 or 1 where a row's likelihood is highest with the predictor at that infinity, 0 where it is
  // highest at a finite one, and 2 for a row that holds no observation.
  const int* sides = nullptr;

  bool has_dispersion = false;
  double tolerance = 1e-10;  // The distance left, in standard errors.
  int max_iterations = 100;
};

struct ScoringFit : WithinFit {
  Vector predictor;
  Vector weights;           // Those of `root`. They are 0 in rows that are separated.
  std::vector<int> limits;  // For each level: -1 or 1 if all its rows are separated that way.
  double log_likelihood = -kInfinity;  // With a dispersion of 1.
  double distance = kInfinity;         // The length of the last step, in standard errors.
  int iterations = 0;
  bool converged = false;
};

// The first slot of `model` is the linear predictor, for which `design` and the system's factors
// stand. Any other is a dispersion. Its one part has the "log_likelihood", "working_weight" and
// "working_residual" of a row.
ScoringFit fit_within_scoring(const Model& model, const Design& design, FactorSystem& system,
                              const ScoringRequest& request, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_WITHIN_SCORING_H_
