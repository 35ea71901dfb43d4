#include "search/curve_errors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "expr/arithmetic.h"

namespace thetahat {
namespace {

constexpr int kMaxStarts = 3;

bool is_whole(const Vector& theta) {
  return std::none_of(theta.begin(), theta.end(), [](double x) { return std::isnan(x); });
}

// The column called `name` by position, or nothing if the part has none.
Vector gather_named(const Part& part, const char* name, const Rows& rows) {
  return gather_column(part.has(name) ? rows.columns[part[name].node().index] : nullptr, rows.view);
}

// Running medians of five, and Tukey's rule at the ends. There must be at least five values.
Vector smooth_by_medians(const Vector& y) {
  const int size = count_of(y);
  Vector smooth(size);
  Vector window;
  for (int i = 1; i + 1 < size; ++i) {
    const int reach = std::min({2, i, size - 1 - i});
    window.assign(y.begin() + i - reach, y.begin() + i + reach + 1);
    smooth[i] = compute_median(window);
  }
  for (const auto& [end, inward] : {std::pair{0, 1}, std::pair{size - 1, -1}}) {
    const double next = smooth[end + inward];
    window = {y[end], next, 3 * next - 2 * smooth[end + 2 * inward]};
    smooth[end] = compute_median(window);
  }
  return smooth;
}

}  // namespace

void add_error_columns(Model& model) {
  // Parts share their expressions, and so the numbers of their columns.
  const int first = count_of(model.parts[0].rows.columns);
  for (Part& part : model.parts) {
    std::vector<const double*>& columns = part.rows.columns;
    columns.push_back(columns.at(part["response"].node().index));
    columns.push_back(nullptr);
    part.expressions["response"] = model.graph->column(first);
    const Expr factor = part.expressions["factor"] = model.graph->column(first + 1);
    part.expressions["scale"] = part.has("scale") ? part["scale"] * factor : factor;
  }
}

void CurveErrorFitter::set_rows(const std::vector<Rows>& rows) {
  rows_ = rows;
  observations_ = {};
  factor_columns_.resize(rows.size());
  means_.reserve(rows.size());
  for (int k = 0; k < count_of(rows); ++k) {
    const Part& part = plan_.model.parts[k];
    const RowView& view = rows[k].view;
    Vector weights = gather_named(part, part.has("sd") ? "sd" : "weights", rows[k]);
    for (double& weight : weights) weight = part.has("sd") ? 1 / (weight * weight) : weight;
    observations_.append(view, gather_named(part, "response", rows[k]), weights,
                         gather_named(part, "counts", rows[k]));
    for (Index i = 0; i < view.size; ++i) {
      if (view[i] >= count_of(factor_columns_[k])) factor_columns_[k].resize(view[i] + 1);
    }
    rows_[k].columns[part["factor"].node().index] = factor_columns_[k].data();
    if (k < count_of(means_)) {
      means_[k].set_rows(0, rows_[k]);
    } else {
      means_.emplace_back(std::vector<RowTerm>{{plan_.means[k], rows_[k]}}, thread_pool_);
    }
  }
  fitted_.resize(observations_.response.size());
  residuals_.resize(fitted_.size());
}

void CurveErrorFitter::set_factors(const Vector& factors) {
  const double* factor = factors.data();
  for (int k = 0; k < count_of(rows_); ++k) {
    const RowView& view = rows_[k].view;
    for (Index i = 0; i < view.size; ++i) factor_columns_[k][view[i]] = std::sqrt(*factor++);
  }
}

// False unless the residuals are finite there.
bool CurveErrorFitter::move_to(const Vector& theta) {
  optimum_.theta = theta;
  double* out = fitted_.data();
  for (RowPass& pass : means_) {
    pass.run(theta.data(), 0, pass.partition_count(0), [out](int, int, const RowEvaluator& block) {
      std::copy_n(block.value(), block.size(), out + block.position());
    });
    out += pass.rows();
  }
  for (int i = 0; i < count_of(fitted_); ++i)
    residuals_[i] = observations_.response[i] - fitted_[i];
  return std::all_of(residuals_.begin(), residuals_.end(),
                     [](double x) { return std::isfinite(x); });
}

bool CurveErrorFitter::solve(const Vector& factors, const Whitener* whitener) {
  set_factors(factors);
  CurveSolver& solver = fitter_.solver();
  DescentOptions options = plan_.request.options;
  options.path = nullptr;
  Optimum found = optimum_;
  if (whitener != nullptr) {
    ResidualTerm term = plan_.full.terms[0];
    term.rows = rows_[0];
    CorrelatedCurve objective(term, plan_.model.dimension, *whitener, thread_pool_);
    found.descent = solver.solver.minimize(objective, plan_.full.space, options, found.theta);
  } else if (const Searching searching = std::exchange(next_search_, Searching::kNever);
             searching != Searching::kNever) {
    CurveFit fit = fitter_.fit(rows_, found.theta, searching, true);
    if (fit.optima.empty()) return false;
    found = std::move(fit.optima.front());
  } else {
    // The weights will change again, and finish() solves to the full tolerance.
    options.forcing_term = 0.01;
    solver.set_rows(rows_, count_of(fitted_));
    found = solver.descend(found.theta, plan_.full.space, options);
  }
  if (!std::isfinite(found.sum())) return false;
  optimum_ = found;
  return move_to(found.theta);
}

// Of the parameters that are strictly inside their bounds.
JacobianPointer CurveErrorFitter::compute_jacobian() const {
  const ParameterSpace& space = plan_.full.space;
  const Vector& theta = optimum_.theta;
  JacobianPointer whole = model_jacobian({{plan_.means[0], rows_[0]}}, theta);
  std::vector<int> inside;
  for (int j = 0; j < space.size(); ++j) {
    if (theta[j] > space.lower[j] && theta[j] < space.upper[j]) inside.push_back(j);
  }
  Matrix map(space.size(), count_of(inside));
  for (int k = 0; k < count_of(inside); ++k) map(inside[k], k) = 1;
  return count_of(inside) == space.size() ? std::move(whole)
                                          : mapped_jacobian(std::move(whole), std::move(map));
}

int CurveErrorFitter::rank() const {
  int count = 0;
  for (int j = 0; j < plan_.model.dimension; ++j) count += plan_.full.space.is_fixed(j) ? 0 : 1;
  return count;
}

// Lowers the `factors` of one response's rows that are far from a running median, to almost zero.
void CurveErrorFitter::drop_isolated_rows(const RowView& view, const double* response,
                                          double* factors) const {
  if (sort_keys_ == nullptr || view.size < 7) return;
  std::vector<int> order(view.size);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return sort_keys_[view[a]] < sort_keys_[view[b]]; });
  Vector y(view.size);
  for (Index i = 0; i < view.size; ++i) y[i] = response[order[i]];
  Vector distances = smooth_by_medians(y);
  for (Index i = 0; i < view.size; ++i) distances[i] = std::abs(y[i] - distances[i]);
  const auto quartile = (y = distances).begin() + 3 * (view.size - 1) / 4;
  std::nth_element(y.begin(), quartile, y.end());
  for (Index i = 0; i < view.size; ++i) {
    if (distances[i] > 5 * *quartile) factors[order[i]] *= 1e-14;
  }
}

// The given start, and the minima of ordinary least squares. One outlier can lead those to
// another local minimum, so a robust fit also searches without the isolated rows.
std::vector<Vector> CurveErrorFitter::find_starts(const ErrorModel& model, const Vector& start,
                                                  Searching searching) {
  if (is_whole(start) && searching == Searching::kNever) return {start};
  std::vector<Vector> starts;
  const Vector factors = start_errors(model, observations_).factors;
  Vector trimmed_factors = factors;
  for (Index k = 0, begin = 0; model.robust && k < count_of(rows_); begin += rows_[k++].view.size) {
    drop_isolated_rows(rows_[k].view, observations_.response.data() + begin,
                       trimmed_factors.data() + begin);
  }
  const bool has_isolated_rows = trimmed_factors != factors;
  if (has_isolated_rows) {
    set_factors(trimmed_factors);
    const CurveFit trimmed = fitter_.fit(rows_, start, searching, true);
    if (!trimmed.optima.empty()) starts.push_back(trimmed.optima.front().theta);
  }
  set_factors(factors);
  const CurveFit plain = fitter_.fit(rows_, start, searching, true);
  for (int k = 0; k < std::min(kMaxStarts, count_of(plain.optima)); ++k) {
    starts.push_back(plain.optima[k].theta);
  }
  const bool is_distinct = has_isolated_rows || plain.left_start || plain.optima.empty();
  if (is_whole(start) && is_distinct) starts.insert(starts.begin(), start);
  return starts;
}

// Fits from each start with the known weights alone, and stays at the best: by the constraint, then
// the criterion, and of those that are as good as each other the first that converged.
bool CurveErrorFitter::choose_start(const ErrorModel& model, const std::vector<Vector>& starts,
                                    ErrorFit& errors) {
  ErrorModel known = model;
  for (ResponseErrors& response : known.responses) response.compute_precisions = nullptr;
  std::vector<std::tuple<double, Optimum, ErrorFit>> found;
  for (const Vector& theta : starts) {
    optimum_ = {};
    if (!move_to(theta)) continue;
    ErrorFit own = fit_errors(known, *this, errors, thread_pool_);
    if (!own.is_finite || !std::isfinite(optimum_.sum())) continue;
    fitter_.solver().set_rows(rows_, count_of(fitted_));
    optimum_.allowed = fitter_.solver().allows(optimum_.theta);
    double score = own.robust ? own.robust->scale : optimum_.sum();
    for (int k = 0; k < count_of(rows_); ++k) {
      score /= std::pow(own.scales[k], static_cast<double>(rows_[k].view.size) / count_of(fitted_));
    }
    if (model.ar1 && std::isnan(model.ar1->rho)) {
      if (!model.ar1->criterion.known_scale) score = count_of(fitted_) * std::log(score);
      score += own.log_determinant;
    }
    found.emplace_back(score, optimum_, std::move(own));
  }
  if (found.empty()) return false;
  const auto get_rank = [](const auto& one, double limit) {
    const auto& [score, optimum, unused] = one;
    return std::tuple(!optimum.allowed, score > limit ? score : -kInfinity,
                      !optimum.descent.converged());
  };
  const auto find_best = [&](double limit) {
    return std::min_element(found.begin(), found.end(), [&](const auto& a, const auto& b) {
      return get_rank(a, limit) < get_rank(b, limit);
    });
  };
  const double min_score = std::get<0>(*find_best(-kInfinity));
  std::tie(std::ignore, optimum_, errors) = *find_best(min_score + 1e-7 * std::abs(min_score));
  return move_to(Vector(optimum_.theta));
}

void CurveErrorFitter::finish(const ErrorModel& model, CurveErrorFit& result) {
  const ErrorFit& errors = result.errors;
  if (plan_.request.options.path != nullptr) plan_.request.options.path->clear();
  if (model.is_correlated()) {
    const Innovations innovations(
        {model.ar1 ? count_of(fitted_) : 0, model.ar1 ? model.ar1->gaps : nullptr, nullptr},
        errors.rho);
    const Whitener whitener = {innovations.filter(), model.correlation_factor};
    if (!solve(errors.factors, &whitener)) return;
    CurveSolver& solver = fitter_.solver();
    optimum_.allowed = solver.allows(optimum_.theta);
    result.optima = {optimum_};
    result.identification = identify(solver.solver.linearization(), plan_.full.space,
                                     optimum_.theta, 10 * plan_.request.options.rank_tolerance);
    return;
  }
  set_factors(errors.factors);
  response_columns_.resize(rows_.size());
  for (int k = 0, position = 0; errors.robust && k < count_of(rows_); ++k) {
    const RowView& view = rows_[k].view;
    Vector& column = response_columns_[k];
    column.resize(factor_columns_[k].size());
    for (Index i = 0; i < view.size; ++i, ++position) {
      column[view[i]] = fitted_[position] + errors.robust->errors[position];
      result.pseudo_observations.push_back(column[view[i]]);
    }
    rows_[k].columns[plan_.model.parts[k]["response"].node().index] = column.data();
  }
  static_cast<CurveFit&>(result) = fitter_.fit(rows_, optimum_.theta, Searching::kNever);
}

CurveErrorFit CurveErrorFitter::fit(const std::vector<Rows>& rows, const ErrorModel& model,
                                    Vector start, Searching searching) {
  const ParameterSpace& space = plan_.full.space;
  for (int j = 0; j < space.size(); ++j) {
    if (space.is_fixed(j)) start[j] = space.lower[j];
  }
  set_rows(rows);
  CurveErrorFit result;
  result.errors = start_errors(model, observations_);
  next_search_ = Searching::kNever;
  bool left_start = false;
  if (model.robust || model.is_correlated()) {
    if (!choose_start(model, find_starts(model, start, searching), result.errors)) return result;
  } else {
    set_factors(result.errors.factors);
    const CurveFit first = fitter_.fit(rows_, start, searching, true);
    if (first.optima.empty()) return result;
    optimum_ = first.optima.front();
    move_to(first.optima.front().theta);
    left_start = first.left_start;
    next_search_ = searching;  // The first weights may favour another minimum.
  }
  if (model.reweights()) result.errors = fit_errors(model, *this, result.errors, thread_pool_);
  if (result.errors.is_finite) finish(model, result);
  result.left_start = left_start;
  return result;
}

}  // namespace thetahat
