// Posteriors in closed form. None of these functions sees the rows.
#ifndef THETAHAT_SAMPLE_EXACT_H_
#define THETAHAT_SAMPLE_EXACT_H_

#include <vector>

#include "linalg/block_root.h"
#include "objective/objective.h"
#include "sample/normal_sums.h"

namespace thetahat {

// The posterior of one parameter.
struct ClosedFormMarginal {
  enum class Kind {
    kStudent,  // a + b t, with t on `df` degrees of freedom: normal if they are infinite.
    kBeta,     // Shapes a and b.
    kGamma,    // Shape a and rate b.
    kNoise     // b / sqrt(chi-square / df).
  };

  Kind kind = Kind::kStudent;
  double a = 0;
  double b = 0;
  double df = kInfinity;

  // NaN or infinite where they do not exist.
  double mean() const;
  double sd() const;
  double quantile(double probability) const;
};

struct Exact {
  std::vector<ClosedFormMarginal>
      closed_forms;  // Those of the coefficients, then that of sigma if it is unknown.
  Vector mode;
  Vector prior_weight;  // The prior's share of the posterior's precision or pseudo-counts.
  BlockRoot root;       // Of the scale matrix of the coefficients; empty if that is diagonal.
  double log_evidence = kNaN;  // Meaningful when every prior is proper.

  // The laws that have no finite mass, so that nothing else here holds.
  std::vector<int> improper;
};

// An infinite sd is a flat prior, and an sd of zero fixes the coefficient.
struct NormalPriors {
  Vector mean;
  Vector sd;
  double sigma = 1;  // NaN if unknown; then each sd must be infinite or zero.
  double power = 0;  // The prior on an unknown sigma is 1 / sigma^power.
};

// Fixed coefficients are left out of the result.
Exact exact_normal(const NormalSums& sums, const NormalPriors& priors);

// For a likelihood that is a product, over its parameters x, of x^s (1 - x)^f with beta `priors`,
// or of x^s exp(-f x) with gamma ones. Two or three gradients give every s and f.
Exact exact_counts(Density& likelihood, const std::vector<ClosedFormMarginal>& priors);

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_EXACT_H_
