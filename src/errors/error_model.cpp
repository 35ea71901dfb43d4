#include "errors/error_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace thetahat {
namespace {

double get_or_one(const Vector& values, Index i) { return values.empty() ? 1 : values[i]; }

// The reciprocal of the root mean square, or the robust scale, of the `residuals` at the positions
// from `begin` to `end`. An exact response cannot be given infinite weight.
double compute_scale(const Observations& rows, const Vector& precisions, const Vector& residuals,
                     Index begin, Index end, bool is_robust) {
  Vector sizes;
  double count = 0;
  double squares = 0;
  double total = 0;
  for (Index i = begin; i < end; ++i) {
    const double weight = get_or_one(rows.counts, i) * get_or_one(rows.weights, i) * precisions[i];
    count += get_or_one(rows.counts, i);
    squares += weight * residuals[i] * residuals[i];
    total += weight * rows.response[i] * rows.response[i];
    if (is_robust) {
      sizes.push_back(std::abs(residuals[i]) *
                      std::sqrt(get_or_one(rows.weights, i) * precisions[i]));
    }
  }
  if (!sizes.empty()) {
    const double* counts = rows.counts.empty() ? nullptr : rows.counts.data() + begin;
    squares = count * std::pow(compute_robust_scale(sizes, counts), 2);
  }
  squares = std::max(squares, 1e-20 * total);
  return squares > 0 ? std::sqrt(count / squares) : 1;
}

// Sets the scales and the factors, from the precisions.
void update_scales(const ErrorModel& model, const Observations& rows, const Vector& residuals,
                   ErrorFit& fit) {
  Index begin = 0;
  for (int k = 0; k < count_of(rows.views); ++k) {
    const Index end = begin + rows.views[k].size;
    if (model.responses[k].has_own_sigma) {
      fit.scales[k] =
          compute_scale(rows, fit.precisions, residuals, begin, end, model.robust.has_value());
    }
    for (; begin < end; ++begin) {
      fit.factors[begin] = fit.precisions[begin] * fit.scales[k] * fit.scales[k];
    }
  }
}

// Near the fixed point, a mixture of the last two targets is nearer than the last (Anderson 1965).
class SecantAcceleration {
 public:
  // `target` is what the iteration makes of `current`. Overwrites that with the next value.
  void advance(Vector& current, const Vector& target) {
    Vector changes(target.size());
    for (int i = 0; i < count_of(target); ++i) changes[i] = target[i] / current[i] - 1;
    double overlap = 0;
    double length = 0;
    for (int i = 0; i < count_of(changes_); ++i) {
      overlap += changes[i] * (changes[i] - changes_[i]);
      length += (changes[i] - changes_[i]) * (changes[i] - changes_[i]);
    }
    current = target;
    bool is_near = length > 0;
    for (int i = 0; is_near && i < count_of(target); ++i) {
      const double step = overlap / length * (targets_[i] / target[i] - 1);
      is_near = std::max(std::abs(step), std::abs(changes[i])) < 0.05;
      current[i] *= 1 + step;
    }
    if (!is_near) current = target;
    changes_ = std::move(changes);
    targets_ = target;
  }

 private:
  Vector changes_;
  Vector targets_;
};

class ErrorIteration {
 public:
  ErrorIteration(const ErrorModel& model, WeightedProblem& problem, ErrorFit start,
                 ThreadPool& thread_pool)
      : model_(model),
        problem_(problem),
        rows_(problem.observations()),
        thread_pool_(thread_pool),
        fit_(std::move(start)) {}

  ErrorFit run() {
    const bool is_solved = !model_.robust && !model_.is_correlated();
    SecantAcceleration acceleration;
    double last_change = kInfinity;
    fit_.converged = false;
    for (fit_.iterations = 1;; ++fit_.iterations) {
      fit_.change = 0;
      fit_.is_finite = (is_solved && fit_.iterations == 1) || solve();
      Vector factors = model_.reweights() ? fit_.factors : Vector();
      if (fit_.is_finite && model_.reweights()) fit_.is_finite = update_weights();
      for (int i = 0; i < count_of(factors); ++i) {
        fit_.change = std::max(fit_.change, std::abs(fit_.factors[i] / factors[i] - 1));
      }
      fit_.converged = fit_.change <= model_.tolerance ||
                       (fit_.change < model_.noise_floor && fit_.change > 0.9 * last_change);
      if (!fit_.is_finite || fit_.converged || fit_.iterations >= model_.max_iterations) break;
      last_change = fit_.change;
      if (factors.empty()) continue;
      acceleration.advance(factors, fit_.factors);
      fit_.factors = std::move(factors);
    }
    return std::move(fit_);
  }

 private:
  // The whole weight of each row, or nothing if all are 1.
  Vector compute_weights() const {
    if (!model_.reweights()) return rows_.weights;
    Vector weights = fit_.factors;
    for (int i = 0; i < count_of(rows_.weights); ++i) weights[i] *= rows_.weights[i];
    return weights;
  }

  bool solve() {
    if (model_.robust) return solve_robust();
    if (model_.ar1) return solve_ar1();
    const Whitener whitener = {{}, model_.correlation_factor};
    return problem_.solve(fit_.factors, model_.is_correlated() ? &whitener : nullptr);
  }

  bool solve_robust() {
    const Vector weights = compute_weights();
    RobustRows rows = {count_of(rows_.response), rows_.response.data(),
                       weights.empty() ? nullptr : weights.data(),
                       rows_.counts.empty() ? nullptr : rows_.counts.data()};
    for (Index k = 0, end = 0; rows_.views.size() > 1 && k < count_of(rows_.views); ++k) {
      rows.ends.push_back(end += rows_.views[k].size);
    }
    Vector factors(fit_.factors.size());
    fit_.robust = m_estimate(rows, problem_.residuals(), problem_.rank(), *model_.robust,
                             [&](const Vector& own) -> const Vector& {
                               for (int i = 0; i < count_of(own); ++i)
                                 factors[i] = own[i] * fit_.factors[i];
                               problem_.solve(factors, nullptr);
                               return problem_.residuals();
                             });
    if (!rows.ends.empty()) update_scales(model_, rows_, problem_.residuals(), fit_);
    return true;
  }

  // The correlation is estimated on the tangent, where the coefficients are solved for each trial.
  bool solve_ar1() {
    const Ar1Errors& ar1 = *model_.ar1;
    const Vector& residuals = problem_.residuals();
    const Index size = count_of(residuals);
    const double before = fit_.rho;
    fit_.rho = ar1.rho;
    if (std::isnan(ar1.rho)) {
      const Vector weights = compute_weights();
      const Series series = {size, ar1.gaps, weights.empty() ? nullptr : weights.data()};
      const bool is_exact = std::count(residuals.begin(), residuals.end(), 0.0) == size;
      fit_.rho = is_exact ? 0
                          : estimate_ar1(*problem_.compute_jacobian(), residuals.data(), series,
                                         ar1.criterion, before, thread_pool_);
      // Its line search gives about nine digits.
      const double change = std::isnan(before) ? 1 : std::abs(fit_.rho - before);
      if (!problem_.is_linear() && change > 1e-8) fit_.change = change;
    }
    const Innovations innovations({size, ar1.gaps, nullptr}, fit_.rho);
    fit_.log_determinant = innovations.log_determinant;
    const Whitener whitener = {innovations.filter()};
    return problem_.solve(fit_.factors, &whitener);
  }

  bool update_weights() {
    const Vector& residuals = problem_.residuals();
    const Vector& fitted = problem_.fitted();
    Index begin = 0;
    for (int k = 0; k < count_of(rows_.views); begin += rows_.views[k++].size) {
      const PrecisionFunction& compute = model_.responses[k].compute_precisions;
      if (compute &&
          !compute(rows_.views[k], fitted.data() + begin, fit_.precisions.data() + begin)) {
        return false;
      }
    }
    update_scales(model_, rows_, residuals, fit_);
    return true;
  }

  const ErrorModel& model_;
  WeightedProblem& problem_;
  const Observations& rows_;
  ThreadPool& thread_pool_;
  ErrorFit fit_;
};

}  // namespace

bool ErrorModel::reweights() const {
  return std::any_of(responses.begin(), responses.end(), [](const ResponseErrors& response) {
    return response.has_own_sigma || response.compute_precisions;
  });
}

void Observations::append(const RowView& view, const Vector& own_response,
                          const Vector& own_weights, const Vector& own_counts) {
  const auto extend = [&](Vector& all, const Vector& own) {
    if (all.empty() && own.empty()) return;
    all.resize(response.size(), 1.0);
    all.insert(all.end(), own.begin(), own.end());
    all.resize(response.size() + view.size, 1.0);
  };
  extend(weights, own_weights);
  extend(counts, own_counts);
  views.push_back(view);
  response.insert(response.end(), own_response.begin(), own_response.end());
}

Vector gather_column(const double* column, const RowView& rows) {
  Vector values(column != nullptr ? rows.size : 0);
  if (column != nullptr) gather(column, rows, values.data());
  return values;
}

ErrorFit start_errors(const ErrorModel& model, const Observations& observations) {
  ErrorFit fit;
  fit.factors = fit.precisions = Vector(observations.response.size(), 1.0);
  fit.scales.assign(observations.views.size(), 1.0);
  if (!model.reweights()) return fit;
  Vector deviations = observations.response;
  auto begin = deviations.begin();
  for (const RowView& view : observations.views) {
    const double mean =
        std::accumulate(begin, begin + view.size, 0.0) / static_cast<double>(view.size);
    begin = std::transform(begin, begin + view.size, begin, [mean](double y) { return y - mean; });
  }
  update_scales(model, observations, deviations, fit);
  return fit;
}

ErrorFit fit_errors(const ErrorModel& model, WeightedProblem& problem, ErrorFit start,
                    ThreadPool& thread_pool) {
  return ErrorIteration(model, problem, std::move(start), thread_pool).run();
}

}  // namespace thetahat
