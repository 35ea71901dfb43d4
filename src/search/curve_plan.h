// All that is known of a least-squares curve before its rows are seen. Immutable once made, so that
// the fits of many groups or replicates share one across threads.
#ifndef THETAHAT_SEARCH_CURVE_PLAN_H_
#define THETAHAT_SEARCH_CURVE_PLAN_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"
#include "objective/model.h"
#include "objective/range.h"
#include "objective/residuals.h"
#include "optimize/levenberg_marquardt.h"
#include "search/annotated_expression.h"
#include "search/pooling.h"

namespace thetahat {

// What the user asks. Each vector has a value for each parameter, or is empty.
struct CurveRequest {
  Ranges bounds;
  Ranges search_ranges;  // Where to draw starts; a range that is not finite leaves that open.
  Vector magnitudes;     // See StartGenerator::set_magnitudes(). Of any length.
  DescentOptions options;
  bool bare = false;  // The minima alone are requested, with no Identification.
};

// A model with its objective and its parameters.
struct CurveForm {
  CurveForm(const Model& model, const Ranges& bounds);

  std::vector<ResidualTerm> terms;
  std::vector<RowTerm> violations;  // Sums to 0 where the constraint holds. Empty if there is none.
  std::vector<RowTerm> scales;      // The function is null for a part without one.
  ParameterSpace space;
  std::vector<char> rough;    // The parameter moves a kink or a jump.
  std::vector<char> jumping;  // It moves a jump.
  bool is_smooth = true;
};

// Tolerances for derivatives that are finite differences.
void loosen_for_differences(DescentOptions& options);

// Each part of `model` has a "mean" and a "response", and perhaps a "scale" (see residual_terms)
// and a "constraint", which must hold on all its rows at an acceptable minimum.
struct CurvePlan {
  CurvePlan(const Model& model, const CurveRequest& request, ThreadPool& thread_pool);
  CurvePlan(const CurvePlan&) = delete;
  CurvePlan& operator=(const CurvePlan&) = delete;

  std::vector<Rows> rows() const;

  Model model;
  CurveRequest request;
  Pooling pooling;
  CurveForm full;
  CurveForm pooled;
  bool calls_host = false;

  // Each part's mean, to order 1, if it has the columns of search/curve_errors.h.
  std::vector<std::shared_ptr<const RowFunction>> means;

  // The rest is about the pooled model.
  std::vector<AnnotatedExpression> annotated_expressions;
  Ranges search_ranges;
  std::vector<std::vector<int>>
      components;  // Nonlinear parameters, grouped by the terms they share.
  std::vector<std::vector<int>> amplitudes;  // The linear parameters in each one's terms alone.
  bool has_waves = false;
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_CURVE_PLAN_H_
