// What the expressions of a likelihood say about the priors that it needs and the posterior that it
// will have.
#ifndef THETAHAT_BAYES_FORM_H_
#define THETAHAT_BAYES_FORM_H_

#include <vector>

#include "base/flags.h"
#include "dist/distribution.h"
#include "objective/model.h"
#include "objective/range.h"
#include "sample/normal_sums.h"

namespace thetahat {

// One for each part of a model: null where the user wrote the log density.
using PartDistributions = std::vector<const Distribution*>;

// For each parameter, whether a flat prior is usually safe: it is a coefficient of a linear
// predictor, enters a mean linearly, or is a normal's standard deviation.
Flags safe_when_flat(const Model& model, const PartDistributions& distributions);

// The values that each parameter can take, before any prior or bound. Unlike a maximum, a posterior
// depends on both signs of a parameter that is only squared, unless that is a scale.
Ranges natural_ranges(const Model& model, const PartDistributions& distributions);

enum class Conjugacy {
  kNone,
  kNormal,  // The mean is linear, and the sd is known or known up to one factor.
  kBeta,    // See exact_counts(). The likelihood has one slot.
  kGamma
};

struct Form {
  Conjugacy conjugacy = Conjugacy::kNone;
  NormalLayout layout;  // For kNormal.
  int sigma_slot = -1;
  bool concave = false;  // A generalised linear model with its usual link.
};

Form read_form(const Model& model, const PartDistributions& distributions);

}  // namespace thetahat

#endif  // THETAHAT_BAYES_FORM_H_
