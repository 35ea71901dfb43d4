#include "search/curve_solver.h"

#include <algorithm>
#include <cmath>

#include "objective/row_values.h"

namespace thetahat {
namespace {

// In standard deviations of the serial correlation of noise.
constexpr double kMaxSerialCorrelation = 2.5;
constexpr Index kMaxOrderedRows = 2048;

std::vector<ResidualTerm> without_rows(std::vector<ResidualTerm> terms) {
  for (ResidualTerm& term : terms) term.rows.view = {};
  return terms;
}

}  // namespace

CurveSolver::CurveSolver(const CurveForm& form, ThreadPool& thread_pool)
    : objective(without_rows(form.terms), form.space.size(), thread_pool, true),
      solver(thread_pool),
      form_(form),
      indices_(form.terms.size()),
      residuals_(form.terms.size()) {
  if (!form.violations.empty())
    violations_.emplace(form.violations, form.space.size(), thread_pool);
}

void CurveSolver::set_rows(const std::vector<Rows>& all, Index most) {
  for (int part = 0; part < count_of(all); ++part) {
    if (all[part].view.size <= most) {
      objective.set_rows(part, all[part]);
    } else {
      objective.set_rows(part, sample_rows(all[part], most, indices_[part]));
    }
  }
  if (violations_) violations_->pass().set_rows(0, rows(0));
}

Optimum CurveSolver::descend(Vector theta, const ParameterSpace& space,
                             const DescentOptions& options) {
  Descent descent = solver.minimize(objective, space, options, theta);
  const std::vector<char>& jumping = form_.jumping;
  if (descent.status == DescentStatus::kStalled &&
      std::count(jumping.begin(), jumping.end(), 1) > 0) {
    // The slope points over a jump. That is a minimum if the other parameters have one there.
    ParameterSpace held = space;
    for (int j = 0; j < space.size(); ++j) {
      if (jumping[j] != 0) held.fix(j, theta[j]);
    }
    const int before = descent.iterations;
    descent = solver.minimize(objective, held, options, theta);
    descent.iterations += before;
    if (descent.converged()) descent.status = DescentStatus::kKink;
  }
  // Slopes that disagree on a smooth curve are only rounding error.
  if (descent.status == DescentStatus::kKink && form_.is_smooth)
    descent.status = DescentStatus::kStalled;
  const bool allowed = allows(theta);
  return {std::move(theta), descent, allowed, {}};
}

void CurveSolver::run_pattern_search(Optimum& optimum, const ParameterSpace& space,
                                     const DescentOptions& options, const Vector& reach) {
  DescentOptions quick = options;
  quick.tolerance = 1e-2;
  quick.iterations = 12;
  quick.path = nullptr;
  const double finest = 0.05 / static_cast<double>(objective.observations());
  const auto try_from = [&](Vector theta) {
    const double sum = solver.minimize(objective, space, quick, theta).sum_of_squares;
    if (!(sum < optimum.sum() - 1e-3 * resolution(sum))) return;
    Optimum moved = descend(theta, space, options);
    if (moved.allowed || !optimum.allowed) optimum = std::move(moved);
  };
  std::vector<int> moving;
  for (int j = 0; j < space.size(); ++j) {
    if (form_.rough[j] != 0 && !space.is_fixed(j) && std::isnormal(reach[j])) moving.push_back(j);
  }
  double fraction = 3;
  while ((fraction /= 3) > finest) {
    for (int k = 0; k < count_of(moving); ++k) {
      const int j = moving[k];
      const int next = moving[(k + 1) % moving.size()];
      const Vector centre = optimum.theta;
      for (const double thirds : {-1.0, 1.0, -2.0, 2.0, -3.0, 3.0}) {
        const double step = thirds / 3 * fraction * reach[j];
        Vector theta = centre;
        theta[j] += step;
        try_from(theta);
        if (next == j || form_.jumping[j] == 0 || form_.jumping[next] == 0) continue;
        // One edge of a window moves only if its centre and its width move together.
        for (const double side : {-1.0, 1.0}) {
          theta[next] = centre[next] + side * step;
          try_from(theta);
        }
      }
    }
  }
}

bool CurveSolver::allows(const Vector& theta) {
  return !violations_ || violations_->value(theta.data()) == 0;
}

bool CurveSolver::is_sound(const Optimum& optimum) const {
  const std::vector<char>& jumping = form_.jumping;
  return optimum.allowed && optimum.descent.converged() &&
         optimum.descent.dependent <= std::count(jumping.begin(), jumping.end(), 1);
}

bool CurveSolver::is_better(const Optimum& a, const Optimum& b) {
  if (a.allowed != b.allowed) return a.allowed;
  if (std::abs(a.sum() - b.sum()) > resolution(std::min(a.sum(), b.sum())))
    return a.sum() < b.sum();
  if (is_sound(a) != is_sound(b)) return is_sound(a);
  return a.descent.converged() && !b.descent.converged();
}

double CurveSolver::resolution(double sum) {
  return 1e-3 * sum / static_cast<double>(objective.observations()) +
         1e-26 * objective.response_sum_of_squares();
}

const std::vector<Vector>& CurveSolver::residuals(const Vector& theta) {
  for (int part = 0; part < count_of(residuals_); ++part)
    residuals_[part].resize(rows(part).view.size);
  objective.pass().run(theta.data(), 0, 1, [&](int, int part, const RowEvaluator& block) {
    double* out = residuals_[part].data() + block.position();
    for (int i = 0; i < block.size(); ++i) out[i] = -block.value()[i];
  });
  return residuals_;
}

bool CurveSolver::leaves_noise(const Optimum& optimum,
                               const std::vector<AnnotatedExpression>& annotated_expressions) {
  if (optimum.descent.status == DescentStatus::kExact) return true;
  residuals(optimum.theta);
  double unexplained = 0;
  double spread = 0;
  for (int part = 0; part < count_of(residuals_); ++part) {
    const Rows& data = rows(part);
    const AnnotatedExpression& annotated = annotated_expressions[part];
    const Index stride = data.view.size / kMaxOrderedRows + 1;
    ordered_.clear();
    for (Index i = 0; i < data.view.size; i += stride) {
      const double place =
          annotated.abscissa < 0 ? 0 : data.columns[annotated.abscissa][data.view[i]];
      ordered_.emplace_back(std::isnan(place) ? 0 : place, residuals_[part][i]);
    }
    const auto by_place = [](const auto& a, const auto& b) { return a.first < b.first; };
    if (!std::is_sorted(ordered_.begin(), ordered_.end(), by_place)) {
      std::stable_sort(ordered_.begin(), ordered_.end(), by_place);
    }
    double squares = 0;
    double neighbours = 0;
    for (int i = 0; i < count_of(ordered_); ++i) {
      squares += ordered_[i].second * ordered_[i].second;
      if (i > 0) neighbours += ordered_[i].second * ordered_[i - 1].second;
    }
    if (neighbours * std::sqrt(count_of(ordered_)) > kMaxSerialCorrelation * squares) return false;
    unexplained += squared_norm(residuals_[part]);
    spread += response_spread(part, annotated[annotated.target].column, optimum.theta);
  }
  return 2 * unexplained <= spread;
}

// The weighted sum of squares about the mean.
double CurveSolver::response_spread(int part, int column, const Vector& theta) {
  if (column < 0) return kInfinity;
  const Rows& data = rows(part);
  scales_.assign(data.view.size, 1.0);
  if (form_.scales[part].function) {
    evaluate_rows({form_.scales[part].function, data}, theta.data(), {scales_.data()},
                  objective.pass().thread_pool());
  }
  const auto response = [&](Index i) { return data.columns[column][data.view[i]]; };
  double mean = 0;
  for (Index i = 0; i < data.view.size; ++i) mean += scales_[i] * scales_[i] * response(i);
  mean /= squared_norm(scales_);
  for (Index i = 0; i < data.view.size; ++i) scales_[i] *= response(i) - mean;
  return squared_norm(scales_);
}

}  // namespace thetahat
