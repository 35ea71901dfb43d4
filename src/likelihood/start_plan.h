// How the parameters of a likelihood get starting values. Each is covered by the first that
// applies:
//
//   - A regression: the centre of the response's distribution is fitted to it by least squares.
//   - An aim: a distribution guesses its arguments from a summary of the data, and an argument that
//   is
//     linear in some parameters, perhaps under a link, is solved for that guess.
//   - Otherwise the candidates of search/start_generator.h are tried.
#ifndef THETAHAT_LIKELIHOOD_START_PLAN_H_
#define THETAHAT_LIKELIHOOD_START_PLAN_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/flags.h"
#include "dist/distribution.h"
#include "objective/row_function.h"
#include "search/annotated_expression.h"
#include "search/curve_plan.h"
#include "search/pooling.h"

namespace thetahat {

struct LikelihoodPlan;

// A distribution that a part's log likelihood is made from, by the names of the part's expressions.
struct Component {
  const Distribution* distribution = nullptr;
  int part = 0;
  std::string at;
  std::vector<std::string> arguments;
  bool is_mixed = false;  // It is one of several whose densities are added.
};

// Immutable. Apart from the regression, it works on the pooled model, which has one more parameter
// for each argument that an aim may have as its target.
struct StartPlan {
  StartPlan(const LikelihoodPlan& plan, ThreadPool& thread_pool);

  struct Aim {
    std::vector<int> parameters;
    int bare_argument = -1;                     // The one parameter is this argument itself.
    std::shared_ptr<const RowFunction> misfit;  // Or else they maximise the sum of this.
  };

  struct Guessed {
    Component component;
    std::shared_ptr<const RowFunction> at;
    std::vector<std::shared_ptr<const RowFunction>> known;  // For each argument free of parameters.
    std::optional<Aim> shift;  // Makes `at` itself equal the first target, where it has parameters.
    std::vector<Aim> aims;
    std::optional<Aim> through;  // Takes the location of a mixed component through some rows.
    int rank = 0;                // Its place among the `mixed` components of its part.
    int mixed = 1;
  };

  Model model;  // The plan's, with the targets.
  Pooling pooling;
  int first_target;  // Among the pooled parameters.
  std::vector<Guessed> guessed;
  std::unique_ptr<const CurvePlan> regression;
  std::vector<int> regression_parts;
  Flags regressed;  // For each of the plan's parameters.
  Flags aimed;      // For each pooled parameter.
  std::vector<AnnotatedExpression> annotated_expressions;
  std::vector<int> annotate_parts;
  bool is_mixture = false;
  bool may_be_multimodal = false;  // There may be several maxima.

 private:
  void plan_regression(const LikelihoodPlan& plan, ThreadPool& thread_pool);
  Guessed plan_aims(const Component& component, Flags& open);
  std::optional<Aim> plan_aim(const std::vector<std::pair<Expr, int>>& arguments, Flags& open);
  void add_expression(int part, Expr expression, Expr target);
  void annotate_expressions(const LikelihoodPlan& plan, const Flags& open, ThreadPool& thread_pool);
  Vector first_guess(const Component& component, ThreadPool& thread_pool) const;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_START_PLAN_H_
