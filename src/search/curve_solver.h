// A curve on some rows, and the local moves that both the search and the final fit make on it.
#ifndef THETAHAT_SEARCH_CURVE_SOLVER_H_
#define THETAHAT_SEARCH_CURVE_SOLVER_H_

#include <optional>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "objective/residuals.h"
#include "objective/row_sum.h"
#include "optimize/levenberg_marquardt.h"
#include "search/curve_plan.h"

namespace thetahat {

struct Optimum {
  Vector theta;
  Descent descent;
  bool allowed = true;  // By the constraint.
  Vector errors;        // Rough standard errors, by which the search tells minima apart.

  double sum() const { return descent.sum_of_squares; }
};

// One for each thread. The form and the thread pool must outlive it.
class CurveSolver {
 public:
  CurveSolver(const CurveForm& form, ThreadPool& thread_pool);

  // Takes at most `most` of each part's rows.
  void set_rows(const std::vector<Rows>& rows, Index most);
  const Rows& rows(int part) { return objective.pass().term(part).rows; }

  Optimum descend(Vector theta, const ParameterSpace& space, const DescentOptions& options);

  // A kink or a jump has a minimum between each two rows, and no slope leads from one to the next.
  // This tries steps of `reach` in each rough parameter, then ever smaller ones.
  void run_pattern_search(Optimum& optimum, const ParameterSpace& space,
                          const DescentOptions& options, const Vector& reach);

  bool allows(const Vector& theta);

  // Converged, with every parameter determined but for those that only move a jump.
  bool is_sound(const Optimum& optimum) const;

  // By the constraint, then the sum of squares, then soundness.
  bool is_better(const Optimum& a, const Optimum& b);

  // The least difference between sums of squares near `sum` that means anything.
  double resolution(double sum);

  // Weighted, for each part. They last until the next call.
  const std::vector<Vector>& residuals(const Vector& theta);

  // Whether the residuals show no runs along each part's abscissa, and the curve explains at least
  // half the response's variance.
  bool leaves_noise(const Optimum& optimum,
                    const std::vector<AnnotatedExpression>& annotated_expressions);

  CurveResiduals objective;
  LevenbergMarquardt solver;

 private:
  double response_spread(int part, int column, const Vector& theta);

  const CurveForm& form_;
  std::optional<RowSum> violations_;
  std::vector<std::vector<int>> indices_;
  std::vector<Vector> residuals_;
  Vector scales_;
  std::vector<std::pair<double, double>> ordered_;
};

}  // namespace thetahat

#endif  // THETAHAT_SEARCH_CURVE_SOLVER_H_
