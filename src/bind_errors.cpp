// Errors that are correlated, that have heavy tails, or that are in the predictors too.
#include <string>
#include <vector>

#include "errors/ar1.h"
#include "errors/linear_errors.h"
#include "errors/orthogonal_curve.h"
#include "search/curve_errors.h"

#include "convert_curve.h"
#include "convert_design.h"
#include "convert_errors.h"
#include "convert_linear.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

Series series_from_r(SEXP gaps, SEXP weights) {
  const Index rows = Rf_xlength(gaps);
  return {rows, required_doubles_from_r(gaps, rows), doubles_from_r(weights, rows)};
}

Filter filter_from_r(SEXP filter, Index rows) {
  return {required_doubles_from_r(field(filter, "own"), rows),
          required_doubles_from_r(field(filter, "previous"), rows)};
}

PointErrors point_errors(SEXP errors) {
  const Index rows = Rf_xlength(field(errors, "y"));
  const auto column = [&](const char* name) { return doubles_from_r(field(errors, name), rows); };
  PointErrors result{rows,
                     required_doubles_from_r(field(errors, "y"), rows),
                     required_doubles_from_r(field(errors, "sd"), rows),
                     {},
                     column("cor"),
                     column("counts")};
  for (SEXP sd : Rcpp::List(field(errors, "sd_x"))) {
    result.sd_x.push_back(required_doubles_from_r(sd, rows));
  }
  check_consistent(!result.sd_x.empty(), "`sd_x`");
  return result;
}

// As cpp_fit_curve() gives it, from a whole start and with no search.
Rcpp::List descend(LeastSquares& objective, const ParameterSpace& space,
                   const DescentOptions& options, SEXP start, ThreadPool& thread_pool) {
  Optimum optimum{vector_from_r(start), {}, true, {}};
  if (count_of(optimum.theta) != space.size()) Rcpp::stop("The start does not match the model.");
  LevenbergMarquardt solver(thread_pool);
  optimum.descent = solver.minimize(objective, space, options, optimum.theta);
  CurveFit fit;
  if (std::isfinite(optimum.sum())) {
    fit.optima = {optimum};
    fit.identification =
        identify(solver.linearization(), space, optimum.theta, 10 * options.rank_tolerance);
  }
  return to_r(fit);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_ar1_filter(SEXP gaps, SEXP weights, double rho) {
  const Innovations innovations(series_from_r(gaps, weights), rho);
  return Rcpp::List::create(Named("own") = to_r(innovations.own),
                            Named("previous") = to_r(innovations.previous),
                            Named("log_determinant") = innovations.log_determinant);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_filter(const Rcpp::NumericVector& values, SEXP filter) {
  return to_r(filtered(values.begin(), values.size(), filter_from_r(filter, values.size())));
}

// The values whose innovations these are.
// [[Rcpp::export(rng = false)]]
SEXP cpp_unfilter(SEXP innovations, SEXP filter) {
  Vector values = vector_from_r(innovations);
  const Filter mix = filter_from_r(filter, count_of(values));
  double before = 0;
  for (int i = 0; i < count_of(values); ++i) {
    before = values[i] = (values[i] + mix.previous[i] * before) / mix.own[i];
  }
  return to_r(values);
}

// The `gaps` between times in units of their `step`: see convert_to_steps().
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_convert_to_steps(SEXP gaps, bool by_row) {
  Vector steps = vector_from_r(gaps);
  check_consistent(
      std::any_of(steps.begin(), steps.end(), [](double gap) { return gap < kInfinity; }),
      "A series");
  const TimeStep unit = convert_to_steps(steps, by_row);
  return Rcpp::List::create(Named("gaps") = to_r(steps), Named("step") = unit.step,
                            Named("whole") = unit.is_whole, Named("typical") = unit.typical_gap);
}

// As cpp_fit_curve(), with the `errors` of an ErrorFit, and a robust fit's `pseudo` observations.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_curve_errors(SEXP bound, SEXP request, SEXP errors, SEXP start, int searching,
                                bool trace, int threads) {
  ModelFromR from(bound);
  Model& model = from.model();
  const Vector theta = vector_from_r(start);
  check_consistent(count_of(theta) == model.dimension && !Rf_isNull(errors), "The start");
  CurveRequest asked = curve_request_from_r(request, model.dimension);
  std::vector<Vector> path;
  if (trace) asked.options.path = &path;
  ErrorModelFromR described(errors, from.total_rows(), count_of(model.parts));
  ThreadPool thread_pool(threads, poll_r());
  add_error_columns(model);
  const CurvePlan plan(model, asked, thread_pool);
  const CurveErrorFit fit =
      CurveErrorFitter(plan, described.get_sort_keys(), thread_pool)
          .fit(plan.rows(), described.get_model(model.parts[0].rows.view.size), theta,
               static_cast<Searching>(searching));
  Rcpp::List result = to_r(static_cast<const CurveFit&>(fit));
  if (result.size() == 0) return result;
  result["errors"] = to_r(fit.errors);
  result["pseudo"] = to_r(fit.pseudo_observations);
  if (trace) result["path"] = Rcpp::wrap(path);
  return result;
}

// `shifts` numbers the slots that are added to the predictors.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_orthogonal_curve(SEXP bound, SEXP request, SEXP start, SEXP shifts, SEXP errors,
                                    int threads) {
  const ModelFromR from(bound);
  const CurveRequest asked = curve_request_from_r(request, from.model().dimension);
  ParameterSpace space = CurveForm(from.model(), asked.bounds).space;
  space.linear.assign(space.size(), 0);
  const std::vector<int> slots = positions_from_r(shifts, count_of(from.model().slots));
  const PointErrors points = point_errors(errors);
  if (points.rows != from.total_rows() || points.sd_x.size() != slots.size()) {
    Rcpp::stop("The errors do not match the model.");
  }
  ThreadPool thread_pool(threads, poll_r());
  OrthogonalCurve objective(from.model(), slots, points, thread_pool);
  Rcpp::List result = descend(objective, space, asked.options, start, thread_pool);
  if (result.size() == 0) return result;
  objective.sum_of_squares(REAL_RO(result["points"]));
  result["adjusted"] = Rcpp::List::create(
      Named("shifts") = to_r(objective.shifts()), Named("residuals") = to_r(objective.residuals()),
      Named("scales") = to_r(objective.scales()), Named("responses") = to_r(objective.responses()));
  return result;
}

// [[Rcpp::export(rng = false)]]
double cpp_best_line_slope(SEXP x, SEXP errors, SEXP index, bool intercept) {
  const PointErrors points = point_errors(errors);
  const RowsFromR rows(index, points.rows);
  return best_line_slope(required_doubles_from_r(x, points.rows), points, rows.view(), intercept);
}

// The `sums` and `solution` under an error model, and its ErrorFit as `errors`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_linear_errors(SEXP problem, SEXP index, SEXP errors, int threads) {
  const Design design = design_from_r(problem);
  const LinearProblem linear = linear_problem_from_r(problem, design);
  const RowsFromR rows(index, bound_rows(problem));
  ErrorModelFromR described(errors, bound_rows(problem), 1);
  ThreadPool thread_pool(threads, poll_r());
  LinearFit fit = fit_linear(linear, rows.view(), thread_pool);
  check_consistent(rows.view().size > 0 && fit.sums.finite() && !Rf_isNull(errors), "A row");
  LinearWorkspace workspace;
  const ErrorFit found = fit_linear_errors(
      fit, linear, rows.view(), described.get_model(rows.view().size), workspace, thread_pool);
  const Rcpp::List sums(to_r(fit.origin, fit.sums));
  const Rcpp::List solution(to_r(fit.solution, false));
  return Rcpp::List::create(Named("sums") = sums, Named("solution") = solution,
                            Named("errors") = to_r(found));
}
