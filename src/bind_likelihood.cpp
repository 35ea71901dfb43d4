// Maximum likelihood, and simulation from a likelihood. See R/fit-ml.R.
#include <string>
#include <vector>

#include "likelihood/simulate.h"
#include "likelihood/traits.h"

#include "convert_curve.h"
#include "convert_likelihood.h"
#include "convert_linear.h"
#include "convert_root.h"

namespace thetahat {
namespace {

const Distribution& distribution_from_r(SEXP key) {
  const Distribution* distribution = find_distribution(Rcpp::as<std::string>(key));
  if (distribution == nullptr) Rcpp::stop("The engine has no such distribution.");
  return *distribution;
}

Component component_from_r(SEXP described, int number, ModelFromR& from) {
  Component component;
  component.distribution = &distribution_from_r(field(described, "key"));
  component.part = positions_from_r(field(described, "part"), count_of(from.model().parts)).at(0);
  component.is_mixed = Rf_asLogical(field(described, "mixed")) == TRUE;
  SEXP codes = field(described, "codes");
  check_consistent(Rf_isNull(codes) || (TYPEOF(codes) == VECSXP &&
                                        Rf_length(codes) > component.distribution->arity()),
                   "A density");
  for (int k = 0; k <= component.distribution->arity(); ++k) {
    std::string name = k == 0 ? "response" : "argument" + std::to_string(k);
    if (!Rf_isNull(codes)) {
      name += " of " + std::to_string(number);
      from.model().parts.at(component.part).expressions[name] = from.read(VECTOR_ELT(codes, k));
    }
    (k == 0 ? component.at : component.arguments.emplace_back()) = name;
  }
  return component;
}

// A column for each point: its parameters, and then its value.
Rcpp::NumericMatrix points_to_r(const std::vector<AscentPoint>& points, int dimension) {
  Matrix result(dimension + 1, count_of(points));
  for (int k = 0; k < count_of(points); ++k) {
    std::copy_n(points[k].theta.begin(), dimension, result.column(k));
    result(dimension, k) = points[k].value;
  }
  return to_r(result);
}

}  // namespace

LikelihoodRequest likelihood_request_from_r(SEXP request, ModelFromR& from) {
  const CurveRequest shared = curve_request_from_r(request, from.model().dimension);
  LikelihoodRequest result;
  result.bounds = shared.bounds;
  result.search_ranges = shared.search_ranges;
  result.magnitudes = shared.magnitudes;
  for (SEXP described : Rcpp::List(field(request, "components"))) {
    result.components.push_back(component_from_r(described, count_of(result.components), from));
  }
  result.rough = Rcpp::as<std::vector<int>>(field(request, "rough"));
  for (const int position : result.rough) {
    check_consistent(position >= 0 && position < from.model().dimension, "A change point");
  }
  const auto method = Rcpp::as<std::string>(field(request, "method"));
  if (method == "lbfgs") result.options.method = AscentMethod::kLbfgs;
  if (method == "gradient") result.options.method = AscentMethod::kGradient;
  result.options.tolerance = Rf_asReal(field(request, "tolerance"));
  result.options.iterations = Rf_asInteger(field(request, "iterations"));
  result.options.trace = Rf_asLogical(field(request, "trace")) == TRUE;
  result.firth = Rf_asLogical(field(request, "firth")) == TRUE;
  return result;
}

Rcpp::List to_r(const LikelihoodFit& fit, const LikelihoodPlan& plan) {
  using Rcpp::Named;
  std::vector<int> states;
  states.reserve(fit.states.size());
  for (const EstimateState state : fit.states) states.push_back(static_cast<int>(state) + 1);
  return Rcpp::List::create(
      Named("status") = static_cast<int>(fit.status) + 1, Named("values") = to_r(fit.values),
      Named("theta") = to_r(fit.theta), Named("states") = states,
      Named("log_likelihood") = fit.log_likelihood, Named("objective") = fit.objective,
      Named("iterations") = fit.iterations, Named("rank") = fit.rank,
      Named("root") = Rcpp::RObject(to_r(fit.root)), Named("null_space") = to_r(fit.null_space),
      Named("trace") = points_to_r(fit.trace, count_of(fit.theta)),
      Named("rivals") = points_to_r(fit.alternative_optima, count_of(fit.theta)),
      Named("allowed") = fit.is_allowed, Named("left_start") = fit.left_start,
      Named("start_collapsed") = fit.start_collapsed,
      Named("dependencies") = to_r(plan.centring.dependencies()));
}

}  // namespace thetahat

using namespace thetahat;

// `searching` is "never", "if_needed" or "always".
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_likelihood(SEXP bound, SEXP request, SEXP start, const std::string& searching,
                              int threads) {
  ModelFromR from(bound);
  LikelihoodRequest asked = likelihood_request_from_r(request, from);
  if (from.total_rows() < 200000) asked.options.stale_hessian = kFreshHessian;
  const Vector theta = vector_from_r(start);
  if (count_of(theta) != from.model().dimension) Rcpp::stop("The start does not match the model.");
  ThreadPool thread_pool(threads, poll_r());
  const LikelihoodPlan plan(from.model(), asked, thread_pool);
  const Searching when = searching == "never"    ? Searching::kNever
                         : searching == "always" ? Searching::kAlways
                                                 : Searching::kIfNeeded;
  return to_r(LikelihoodFitter(plan, thread_pool).fit(plan.rows(), theta, when), plan);
}

// The ends of the range that the likelihood leaves each parameter, in two columns.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_likelihood_ranges(SEXP bound) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  ThreadPool thread_pool;
  std::vector<Rows> rows;
  rows.reserve(model.parts.size());
  for (const Part& part : model.parts) rows.push_back(part.rows);
  const Ranges implied = implied_ranges(model, log_likelihoods(model));
  const Ranges edges = SupportConstraints(model).find(rows, thread_pool).bounds;
  Matrix ends(model.dimension, 2);
  for (int j = 0; j < model.dimension; ++j) {
    ends(j, 0) = implied[j].within(edges[j]).lower;
    ends(j, 1) = implied[j].within(edges[j]).upper;
  }
  return to_r(ends);
}

// A vector of responses for the rows of a part, for each of `count` simulations. `theta` holds
// one set of parameters for all, or one for each.
// [[Rcpp::export(rng = false)]]
SEXP cpp_simulate_likelihood(SEXP bound, int part, SEXP key, SEXP theta, int count, SEXP seed,
                             int threads) {
  const ModelFromR from(bound);
  const Vector parameters = vector_from_r(theta);
  const Index size = from.model().dimension;
  const bool varies = count_of(parameters) != size;
  if (varies && count_of(parameters) != size * count)
    Rcpp::stop("The parameters do not match the model.");
  const Rows& rows = from.model().parts.at(part - 1).rows;
  const ResponseSimulator simulator(from.model(), part - 1, distribution_from_r(key));
  const bool is_brief = rows.view.size * count < 5000;  // Quicker than starting a thread.
  ThreadPool thread_pool(rows.externals || is_brief ? 1 : threads, poll_r());
  const std::vector<Vector> arguments = simulator.arguments(rows, parameters.data(), thread_pool);
  const Rcpp::Shield<SEXP> result(Rf_allocVector(VECSXP, count));
  std::vector<double*> cells(count);
  for (int k = 0; k < count; ++k) {
    cells[k] = REAL(SET_VECTOR_ELT(result, k, Rf_allocVector(REALSXP, rows.view.size)));
  }
  const std::uint64_t base = seed_from_r(seed);
  std::vector<Vector> buffers(thread_pool.size(), Vector(from.total_rows()));
  thread_pool.run(count, [&](Index number, int thread_index) {
    RandomStream stream(base, number);
    const double* own = parameters.data() + (varies ? number * size : 0);
    const std::vector<Vector> moved =
        varies ? simulator.arguments(rows, own, thread_pool) : std::vector<Vector>();
    simulator.draw(rows, own, varies ? moved : arguments, stream, buffers[thread_index].data(),
                   thread_pool);
    gather(buffers[thread_index].data(), rows.view, cells[number]);
  });
  return result;
}
