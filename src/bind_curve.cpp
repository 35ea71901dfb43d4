// Fitting one least-squares curve. See R/fit-nls.R.
#include <string>
#include <vector>

#include "convert_curve.h"
#include "convert_model.h"
#include "convert_root.h"

namespace thetahat {
namespace {

Ranges ranges_from_r(SEXP lower, SEXP upper) {
  Ranges ranges;
  if (Rf_isNull(lower)) return ranges;
  const Vector from = vector_from_r(lower);
  const Vector to = vector_from_r(upper);
  for (int j = 0; j < count_of(from); ++j) {
    ranges.push_back(std::isnan(from[j]) ? Range{} : Range{from[j], to.at(j)});
  }
  return ranges;
}

}  // namespace

CurveRequest curve_request_from_r(SEXP request, int dimension) {
  CurveRequest result;
  result.bounds = ranges_from_r(field(request, "lower"), field(request, "upper"));
  result.search_ranges = ranges_from_r(field(request, "from"), field(request, "to"));
  check_consistent(
      count_of(result.bounds) == dimension &&
          (result.search_ranges.empty() || count_of(result.search_ranges) == dimension),
      "A bound");
  result.magnitudes = vector_from_r(field(request, "magnitudes"));
  result.options.tolerance = Rcpp::as<double>(field(request, "tolerance"));
  result.options.iterations = Rcpp::as<int>(field(request, "iterations"));
  result.bare = Rf_asLogical(field(request, "bare")) == TRUE;
  return result;
}

Rcpp::List to_r(const CurveFit& fit) {
  using Rcpp::Named;
  const int count = count_of(fit.optima);
  if (count == 0) return {};
  const Descent& best = fit.optima.front().descent;
  Rcpp::NumericMatrix points(count_of(fit.optima.front().theta), count);
  Rcpp::NumericVector sums(count);
  Rcpp::LogicalVector allowed(count);
  for (int k = 0; k < count; ++k) {
    const Optimum& optimum = fit.optima[k];
    std::copy(optimum.theta.begin(), optimum.theta.end(), points.column(k).begin());
    sums[k] = optimum.sum();
    allowed[k] = static_cast<int>(optimum.allowed);
  }
  const Identification& known = fit.identification;
  Rcpp::IntegerVector states(known.states.size());
  for (int j = 0; j < states.size(); ++j) states[j] = 1 + static_cast<int>(known.states[j]);
  return Rcpp::List::create(
      Named("points") = points, Named("sums") = sums, Named("allowed") = allowed,
      Named("status") = 1 + static_cast<int>(best.status), Named("iterations") = best.iterations,
      Named("distance") = best.distance, Named("states") = states, Named("rank") = known.rank,
      Named("unscaled") = Rcpp::RObject(covariance_to_r(known.root)),
      Named("null_space") = to_r(known.null_space), Named("searched") = fit.searched,
      Named("left_start") = fit.left_start);
}

}  // namespace thetahat

using namespace thetahat;

// An empty list where the model is nowhere finite. `searching` numbers the values of Searching.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_curve(SEXP bound, SEXP request, SEXP start, int searching, bool trace,
                         int threads) {
  const ModelFromR from(bound);
  const Vector theta = vector_from_r(start);
  if (count_of(theta) != from.model().dimension) Rcpp::stop("The start does not match the model.");
  ThreadPool thread_pool(threads, poll_r());
  CurveRequest asked = curve_request_from_r(request, from.model().dimension);
  std::vector<Vector> path;
  if (trace) asked.options.path = &path;
  const CurvePlan plan(from.model(), asked, thread_pool);
  Rcpp::List result = to_r(
      CurveFitter(plan, thread_pool).fit(plan.rows(), theta, static_cast<Searching>(searching)));
  if (trace && result.size() > 0) result["path"] = Rcpp::wrap(path);
  return result;
}
