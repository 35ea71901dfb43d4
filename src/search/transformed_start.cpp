#include "search/transformed_start.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/dense.h"
#include "base/flags.h"
#include "expr/arithmetic.h"
#include "optimize/column_factor.h"

namespace thetahat {
namespace {

// The transformed misfit of one row. It is not finite on rows that cannot be transformed.
using Misfit = std::function<double(LazyEvaluator& probe, int row)>;

class AffineFit {
 public:
  AffineFit(const AnnotatedExpression& annotated, const Rows& rows, const ParameterSpace& space,
            const Vector& near)
      : near_(near), theta_(near), probe_(annotated, theta_) {
    probe_.set_rows(rows);
    for (const int j : annotated[annotated.root].parameters) {
      if (!space.is_fixed(j)) free_.push_back(j);
    }
  }

  // Appends the least-squares solution, if `misfit` is affine in each parameter or its logarithm.
  void solve(const Misfit& misfit, std::vector<Vector>& starts) {
    const int count = count_of(free_);
    const Vector base = at(misfit, free_.front(), 1);
    Matrix design(probe_.size(), count + 1);
    Flags logged(count);
    for (int k = 0; k < count; ++k) {
      const Vector halved = at(misfit, free_[k], 0.5);
      const Vector doubled = at(misfit, free_[k], 2);
      double size = 0;
      double bend = 0;
      double log_bend = 0;
      for (int i = 0; i < probe_.size(); ++i) {
        const double up = doubled[i] - base[i];
        const double down = base[i] - halved[i];
        if (!std::isfinite(up + down)) continue;
        design(i, k) = up;
        design(i, count) = -base[i];
        size += std::abs(up);
        bend += std::abs(up - 2 * down);
        log_bend += std::abs(up - down);
      }
      if (!(std::min(bend, log_bend) < 1e-6 * size)) return;
      logged[k] = log_bend < bend;
    }

    Linearization local;
    local.factor = triangular_factor(std::move(design));
    const double* misfits = local.factor.column(count);
    std::vector<int> columns(count);
    std::iota(columns.begin(), columns.end(), 0);
    ColumnFactor problem;
    problem.compute(local, Vector(misfits, misfits + count), columns, 1e-10);
    Vector steps;
    problem.solve(steps);
    Vector& start = starts.emplace_back(near_);
    for (int k = 0; k < problem.rank(); ++k) {
      const int kept = problem.kept[k];
      start[free_[kept]] *= logged[kept] ? std::exp2(steps[k]) : 1 + steps[k];
    }
  }

  bool has_work() const { return !free_.empty() && probe_.size() > 0; }

 private:
  Vector at(const Misfit& misfit, int parameter, double factor) {
    theta_[parameter] *= factor;
    probe_.forget(parameter);
    Vector values(probe_.size());
    for (int i = 0; i < probe_.size(); ++i) values[i] = misfit(probe_, i);
    theta_[parameter] = near_[parameter];
    probe_.forget(parameter);
    return values;
  }

  const Vector& near_;
  Vector theta_;
  LazyEvaluator probe_;
  std::vector<int> free_;
};

}  // namespace

std::vector<Vector> transformed_starts(const AnnotatedExpression& annotated, const Rows& rows,
                                       const ParameterSpace& space, const Vector& near) {
  std::vector<Vector> starts;
  if (annotated.terms.size() > 1) return starts;
  AffineFit fit(annotated, rows, space, near);
  if (!fit.has_work()) return starts;

  // Weighting by the response undoes what the logarithm does to the errors.
  fit.solve(
      [&](LazyEvaluator& probe, int row) {
        const double response = probe[annotated.target][row];
        return response * std::log(probe[annotated.root][row] / response);
      },
      starts);
  const AnnotatedNode& root = annotated[annotated.root];
  if (root.is(kDivide) && starts.empty()) {
    fit.solve(
        [&](LazyEvaluator& probe, int row) {
          return probe[root.arguments[0]][row] -
                 probe[annotated.target][row] * probe[root.arguments[1]][row];
        },
        starts);
  }
  return starts;
}

}  // namespace thetahat
