// All that is known of a likelihood before its rows are seen. Immutable once made, so that the fits
// of many groups or replicates share one across threads.
#ifndef THETAHAT_LIKELIHOOD_PLAN_H_
#define THETAHAT_LIKELIHOOD_PLAN_H_

#include <memory>
#include <optional>
#include <vector>

#include "base/flags.h"
#include "likelihood/centring.h"
#include "likelihood/start_plan.h"
#include "likelihood/support_constraints.h"
#include "optimize/maximize.h"

namespace thetahat {

// What the user asks. Each of the ranges has a value for each parameter, or is empty.
struct LikelihoodRequest {
  Ranges bounds;         // A point fixes a parameter.
  Ranges search_ranges;  // Where to draw starts; a range that is not finite leaves that open.
  Vector magnitudes;     // See StartGenerator::set_magnitudes().
  std::vector<Component> components;
  std::vector<int> rough;  // Scalar parameters that place a kink or a jump among the rows.
  AscentOptions options;

  // For a model of one linear slot and one part, which then has the "expectation" and "variance" of
  // its response, and the "multiplicity" of its rows.
  bool firth = false;

  bool allows_blocks = true;  // Whether the Hessian may be block-arrow.
};

// sqrt(z^2 + width^2), where the width is held.
Expr rounded_abs(Expr z, Expr width);

using RowFunctions = std::vector<std::shared_ptr<const RowFunction>>;

// Each part of the model has a "log_likelihood". The first may have a "condition", which must hold
// on all its rows at an acceptable maximum. The plan's own `model` is centred, and has further
// scalar parameters after the user's `dimension`: its settings, which are always held.
struct LikelihoodPlan {
  LikelihoodPlan(const Model& user_model, const LikelihoodRequest& request,
                 ThreadPool& thread_pool);

  // The same plan with no starts, in which the ends of the arguments' domains are edges too.
  struct Guarded {};
  LikelihoodPlan(const LikelihoodPlan& plain, Guarded);
  LikelihoodPlan(const LikelihoodPlan&) = delete;
  LikelihoodPlan& operator=(const LikelihoodPlan&) = delete;

  std::vector<Rows> rows() const;

  // Whether the objective is a smooth stand-in for the log likelihood: a barrier keeps it from the
  // edges that are no bounds, and its kinks are rounded. It is divided by the setting
  // `smoothing_parameter`, and tends to the log likelihood as that falls.
  bool is_smoothed() const { return smoothing_parameter >= 0; }

  // An absolute value |z| becomes sqrt(z^2 + width^2).
  struct Kink {
    int part;
    int width;  // A setting.
    std::shared_ptr<const RowFunction> size;
  };

  struct Barrier {
    int part;
    std::shared_ptr<const RowFunction> slack;
  };

  // A slot with many parameters, as a function whose gradient is its design.
  struct WideSlot {
    int slot;
    std::vector<int> parts;
    std::shared_ptr<const RowFunction> value;
  };

  int dimension;
  Model model;
  LikelihoodRequest request;
  Ranges domains;  // Each parameter is fitted in the coordinate of this range.
  Centring centring;
  Ranges linear_inequalities;  // The user's bounds, if centring took some out of the request.
  SupportConstraints edges;
  RowFunctions objective;  // For each part.
  RowFunctions exact;      // The log likelihoods, to order 1, if the objective is softened.
  RowFunctions observed;   // If there are kinks: those over the root of the rows' counts.
  SharedLayout layout;     // Of the objective's Hessian.
  int smoothing_parameter = -1;
  std::vector<Kink> kinks;
  std::vector<Barrier> barriers;
  Flags kinked;  // The parameters that move a kink.
  Flags barred;  // Those that move an edge that is no bound.
  std::vector<WideSlot> wide_slots;
  std::shared_ptr<const RowFunction> information;
  std::optional<RowTerm> violations;  // In the user's parameters: 0 where the "condition" holds.
  std::unique_ptr<const StartPlan> starts;
  std::unique_ptr<const LikelihoodPlan> guarded;  // If a maximum could lie on such an edge.
  std::vector<int> jumping;  // Those of the rough parameters that have no slope.
  bool calls_host = false;

 private:
  void compile();
  int add_setting();
  void compile_objective();
  Expr soften(int part);
  void find_wide_slots();
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_PLAN_H_
