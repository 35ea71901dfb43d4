// The whole of a Bayesian fit, on any rows and any thread.
#ifndef THETAHAT_BAYES_FITTER_H_
#define THETAHAT_BAYES_FITTER_H_

#include <cstdint>
#include <vector>

#include "bayes/target.h"
#include "sample/bridge.h"
#include "sample/diagnostics.h"
#include "sample/quadrature.h"

namespace thetahat {

// Keep in step with `bayes_statuses` in R.
enum class BayesStatus {
  kFitted,
  kNoSupport,  // No point was found where both the prior and the likelihood are positive.
  kImproper,   // See `culprits`.
  kNoMode,
  kRoughQuadrature
};

// Everything runs over the `free` parameters, and is on their own scale.
struct BayesFit {
  BayesStatus status = BayesStatus::kNoSupport;
  BayesMethod method = BayesMethod::kNuts;  // The one that ran.
  std::vector<int> free;
  std::vector<int> culprits;

  // For kMap, those of the normal approximation. NaN or infinite where they do not exist.
  Vector mean;
  Vector median;
  Vector mode;
  Matrix covariance;
  BlockRoot covariance_root;  // In place of `covariance`, for kMap.
  double quantile(int j, double probability) const;

  // The peaks that were found, one in each column, and their shares of the mass.
  Matrix peaks;
  Vector shares;

  // See Posterior::plateaus(). Relative to the highest peak.
  Vector plateaus;

  Exact exact;  // For kMap too.
  Quadrature quadrature;
  Chains chains;
  std::vector<DrawSummary> summaries;
};

// Only chains use the seed: give each replicate its own.
BayesFit fit_posterior(BayesTarget& target, std::uint64_t seed);

// From `draws` of all the parameters.
Evidence bridge_evidence(BayesTarget& target, const Matrix& draws, int chains, std::uint64_t seed);

// The greatest log likelihood with parameter j at each of `values`, which are in order.
Vector profile_likelihood(BayesTarget& target, const Vector& start, int j, const Vector& values);

}  // namespace thetahat

#endif  // THETAHAT_BAYES_FITTER_H_
