// Many fits of one model, and expressions at many points. See R/study-batch.R.
#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "base/random.h"
#include "search/curve_errors.h"
#include "study/least_squares.h"
#include "study/likelihood.h"
#include "study/points.h"
#include "study/posterior.h"

#include "convert_bayes.h"
#include "convert_curve.h"
#include "convert_design.h"
#include "convert_errors.h"
#include "convert_likelihood.h"
#include "convert_linear.h"
#include "convert_model.h"
#include "convert_samples.h"

namespace thetahat {
namespace {

// Null where each fit sees the same rows.
const int* checked_ends(SEXP ends, Index count, Index indexed) {
  if (Rf_isNull(ends)) return nullptr;
  const int* first = TYPEOF(ends) == INTSXP && Rf_xlength(ends) == count ? INTEGER(ends) : nullptr;
  if (first == nullptr || !std::is_sorted(first, first + count) ||
      (count > 0 && (first[0] < 0 || first[count - 1] > indexed))) {
    Rcpp::stop("The samples do not match their rows.");
  }
  return first;
}

Rcpp::NumericMatrix missing_matrix(Index rows, Index columns) {
  Rcpp::NumericMatrix result(Rcpp::no_init(static_cast<int>(rows), static_cast<int>(columns)));
  std::fill(result.begin(), result.end(), NA_REAL);
  return result;
}

void copy_column(const double* values, Index size, Index column, double* out) {
  const double missing = NA_REAL;
  std::transform(values, values + size, out + column * size,
                 [=](double value) { return std::isnan(value) ? missing : value; });
}

}  // namespace

Rcpp::List fit_samples_from_r(const EstimatorMaker& make, int dimension, SEXP samples,
                              ThreadPool& thread_pool) {
  using Rcpp::Named;
  const Index count = Rcpp::as<int>(field(samples, "count"));
  const Index total = Rcpp::as<int>(field(samples, "total"));
  const bool needs_errors = Rcpp::as<bool>(field(samples, "errors"));
  const Rcpp::List described(field(samples, "parts"));
  std::deque<RowsFromR> views;
  std::vector<PartSamples> parts;
  for (SEXP from : described) {
    PartSamples& part = parts.emplace_back();
    part.rows = views.emplace_back(field(from, "rows"), total).view();
    const RowView picked = views.emplace_back(field(from, "index"), total).view();
    part.ends = checked_ends(field(from, "ends"), count, picked.index != nullptr ? picked.size : 0);
    if (part.ends != nullptr) part.index = picked.index != nullptr ? picked.index : part.ends;
    SEXP responses = field(from, "responses");
    if (Rf_isNull(responses)) continue;
    if (TYPEOF(responses) != REALSXP || Rf_xlength(responses) != count * part.rows.size) {
      Rcpp::stop("The responses do not match their rows.");
    }
    part.responses = REAL(responses);
  }

  const Index size = dimension;
  Rcpp::NumericMatrix points = missing_matrix(size, count);
  Rcpp::NumericMatrix covariances = missing_matrix(needs_errors ? size * size : 0, count);
  Rcpp::NumericMatrix limits = missing_matrix(needs_errors ? 2 * size : 0, count);
  Rcpp::NumericMatrix facts = missing_matrix(5, count);
  double* const outputs[] = {points.begin(), covariances.begin(), limits.begin(), facts.begin()};
  fit_samples(make, parts, count, total, thread_pool, [&](Index k, const Estimate& estimate) {
    const bool has_values = estimate.outcome < Outcome::kTooFewRows;
    const double own[] = {1.0 + static_cast<int>(estimate.outcome), estimate.observations,
                          has_values ? estimate.rank : kNaN, has_values ? estimate.deviance : kNaN,
                          has_values ? estimate.inflation : kNaN};
    copy_column(own, 5, k, outputs[3]);
    if (!has_values) return;
    copy_column(estimate.theta.data(), size, k, outputs[0]);
    if (!needs_errors) return;
    copy_column(estimate.covariance.data(), size * size, k, outputs[1]);
    if (estimate.lower.empty()) return;
    copy_column(estimate.lower.data(), size, 2 * k, outputs[2]);
    copy_column(estimate.upper.data(), size, 2 * k + 1, outputs[2]);
  });
  return Rcpp::List::create(Named("points") = points, Named("covariances") = covariances,
                            Named("limits") = limits, Named("facts") = facts);
}

}  // namespace thetahat

using namespace thetahat;

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_linear_samples(SEXP problem, SEXP errors, SEXP samples, int threads,
                                  SEXP progress) {
  const Design design = design_from_r(problem);
  const LinearProblem linear = linear_problem_from_r(problem, design);
  ThreadPool thread_pool(threads, poll_r(progress));
  const ErrorModelFromR described(errors, bound_rows(problem), 1);
  const std::optional<SampleErrors> own = described.get_sample_errors();
  return fit_samples_from_r([&] { return linear_estimator(linear, own, thread_pool); },
                            design.width(), samples, thread_pool);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_curve_samples(SEXP bound, SEXP request, SEXP errors, SEXP start, int searching,
                                 SEXP samples, int threads, SEXP progress) {
  ModelFromR from(bound);
  const ErrorModelFromR described(errors, from.total_rows(), count_of(from.model().parts));
  const std::optional<SampleErrors> own = described.get_sample_errors();
  const double* sort_keys = described.get_sort_keys();
  if (own) add_error_columns(from.model());
  const Vector theta = vector_from_r(start);
  ThreadPool thread_pool(threads, poll_r(progress));
  const CurvePlan plan(from.model(), curve_request_from_r(request, from.model().dimension),
                       thread_pool);
  if (count_of(theta) != plan.model.dimension || plan.calls_host) {
    Rcpp::stop("This model cannot be fitted in a batch.");
  }
  const auto make = [&] {
    return curve_estimator(plan, theta, static_cast<Searching>(searching), own, sort_keys,
                           thread_pool);
  };
  return fit_samples_from_r(make, plan.model.dimension, samples, thread_pool);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_likelihood_samples(SEXP bound, SEXP request, SEXP start, int searching,
                                      SEXP samples, int threads, SEXP progress) {
  ModelFromR from(bound);
  const LikelihoodRequest asked = likelihood_request_from_r(request, from);
  const Vector theta = vector_from_r(start);
  ThreadPool thread_pool(threads, poll_r(progress));
  const LikelihoodPlan plan(from.model(), asked, thread_pool);
  if (count_of(theta) != plan.dimension || plan.calls_host) {
    Rcpp::stop("This model cannot be fitted in a batch.");
  }
  const auto make = [&] {
    return likelihood_estimator(from.model(), plan, theta, static_cast<Searching>(searching),
                                thread_pool);
  };
  return fit_samples_from_r(make, plan.dimension, samples, thread_pool);
}

// `centre` numbers the values of Centre. `level` is NA where no intervals are requested.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_posterior_samples(SEXP problem, int centre, double level, double plateau,
                                     SEXP seed, SEXP samples, int threads, SEXP progress) {
  ThreadPool thread_pool(threads, poll_r(progress));
  const BayesFromR from(problem, thread_pool);
  if (!from.plan().model.graph->externals().empty())
    Rcpp::stop("This model cannot be fitted in a batch.");
  const PosteriorSummary requested = {static_cast<Centre>(centre), level, plateau,
                                      seed_from_r(seed)};
  return fit_samples_from_r(
      [&] { return posterior_estimator(from.plan(), requested, thread_pool); },
      from.plan().model.dimension, samples, thread_pool);
}

// `count` samples of the numbers 1 to `size`, with replacement. Sorted ones read memory in order.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector cpp_resample(int size, int count, bool sorted, SEXP seed) {
  Rcpp::IntegerVector drawn(Rcpp::no_init(Index{size} * count));
  std::vector<int> tally;
  for (Index k = 0; k < count; ++k) {
    RandomStream random(seed_from_r(seed), k);
    int* out = drawn.begin() + k * size;
    for (int i = 0; i < size; ++i) out[i] = 1 + static_cast<int>(random.below(size));
    if (!sorted) continue;
    tally.assign(size, 0);
    for (int i = 0; i < size; ++i) ++tally[out[i] - 1];
    for (int i = 0; i < size; ++i) out = std::fill_n(out, tally[i], i + 1);
  }
  return drawn;
}

// A list of `count` vectors of normal draws.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_add_noise(SEXP mean, SEXP sd, int count, SEXP seed) {
  const Vector means = vector_from_r(mean);
  const Vector sds = vector_from_r(sd);
  if (sds.size() != means.size()) Rcpp::stop("The means and errors do not match.");
  Rcpp::List draws(count);
  Vector values(means.size());
  for (int k = 0; k < count; ++k) {
    RandomStream random(seed_from_r(seed), k);
    for (int i = 0; i < count_of(means); ++i) values[i] = means[i] + sds[i] * random.normal();
    draws[k] = to_r(values);
  }
  return draws;
}

// The expression `name` of the first part at each column of `points`: see study/points.h.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_evaluate_points(SEXP bound, const std::string& name, Rcpp::NumericMatrix points,
                               SEXP covariances, SEXP ends, int threads) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  const Part& part = model.parts.at(0);
  const Index size = model.dimension;
  const Index count = points.ncol();
  const bool needs_variances = !Rf_isNull(covariances);
  if (points.nrow() != size ||
      (needs_variances &&
       (TYPEOF(covariances) != REALSXP || Rf_xlength(covariances) != size * size * count))) {
    Rcpp::stop("The points do not match the model.");
  }
  const RowView all = part.rows.view;
  const int* stops = checked_ends(ends, count, all.size);
  const Index total = stops != nullptr ? all.size : all.size * count;
  Rcpp::NumericVector values(total, NA_REAL);
  Rcpp::NumericVector variances(needs_variances ? total : 0, NA_REAL);
  const RowTerm term = make_term(part[name], model.slots, part.rows, needs_variances ? 1 : 0);
  ThreadPool thread_pool(model.graph->externals().empty() ? threads : 1, poll_r());
  const Points at = {size, count, points.begin(), needs_variances ? REAL(covariances) : nullptr,
                     stops};
  evaluate_points(term, at, values.begin(), variances.begin(), thread_pool);
  return Rcpp::List::create(Rcpp::Named("value") = values, Rcpp::Named("variance") = variances);
}
