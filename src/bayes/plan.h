// All that is known of a posterior before its rows are seen. Immutable once made, so that the fits
// of many groups or replicates share one across threads.
#ifndef THETAHAT_BAYES_PLAN_H_
#define THETAHAT_BAYES_PLAN_H_

#include <memory>
#include <optional>
#include <vector>

#include "base/flags.h"
#include "bayes/form.h"
#include "bayes/normal_reducer.h"
#include "likelihood/plan.h"
#include "sample/chains.h"
#include "sample/exact.h"
#include "sample/hierarchy.h"

namespace thetahat {

// Keep in step with `bayes_methods` in R.
enum class BayesMethod { kExact, kQuadrature, kNuts, kMap };

// Some priors, as a model whose rows are parameters: its first slot gives each row its own. Each
// part has a "log_prior". One that is a Level has a "location" and a "scale" too.
struct PriorModel {
  Model model;
  bool logarithmic = false;
};

// A prior with constant arguments. The distribution is null for any other.
struct ConstantPrior {
  const Distribution* distribution = nullptr;
  Vector arguments;
};

// Each vector but `priors` has an element for each parameter.
struct BayesRequest {
  BayesMethod method = BayesMethod::kNuts;
  bool may_sample = false;  // Whether NUTS takes over where quadrature fails.
  PartDistributions distributions;
  Ranges ranges;                   // A point fixes a parameter.
  std::vector<PriorModel> priors;  // Each after those of the parameters that it uses.
  std::vector<ConstantPrior> constant_priors;
  Flags improper;
  Vector start;  // NaN where it says nothing.
  Vector hint;   // One more start, or empty.
  LikelihoodRequest search;
  ChainOptions chains;

  // For kExact, one or the other. These two follow the conjugate form's own parameters.
  NormalPriors normal_priors;
  std::vector<ClosedFormMarginal> count_priors;
};

// A sum of terms, and the same with its corners rounded if it has any. The width of the rounding is
// one more parameter, after the others.
struct RoundedTerms {
  std::vector<RowTerm> exact;
  std::vector<RowTerm> rounded;
  bool has_corners = false;

  void add(const Model& model, const Part& part, Expr root);
};

// Each part of the model has a "log_likelihood".
struct BayesPlan {
  BayesPlan(const Model& model, BayesRequest request, ThreadPool& thread_pool);

  std::vector<Rows> rows() const;
  bool has_corners() const { return likelihood.has_corners || prior.has_corners; }

  Model model;
  BayesRequest request;
  Form form;
  SupportConstraints edges;
  RoundedTerms likelihood;
  RoundedTerms prior;
  std::vector<Level> levels;  // Empty for quadrature.
  std::optional<NormalReducer> reducer;
  std::unique_ptr<const LikelihoodPlan> search;  // Null where starts need no search.
  SharedLayout layout;       // Of the Hessians, where only the mode is requested.
  bool plain_priors = true;  // All are flat, or normal with constant arguments.
};

}  // namespace thetahat

#endif  // THETAHAT_BAYES_PLAN_H_
