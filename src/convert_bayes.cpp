#include "convert_bayes.h"

#include <string>
#include <utility>

#include "convert_likelihood.h"

namespace thetahat {
namespace {

void read_constant_priors(SEXP table, BayesRequest& request) {
  const auto keys = Rcpp::as<std::vector<std::string>>(field(table, "key"));
  const Matrix arguments = matrix_from_r(field(table, "arguments"));
  check_consistent(arguments.rows() == count_of(keys), "A prior");
  for (int j = 0; j < count_of(keys); ++j) {
    ConstantPrior& prior = request.constant_priors.emplace_back();
    prior.distribution = find_distribution(keys[j]);
    for (Index k = 0; k < arguments.columns(); ++k) prior.arguments.push_back(arguments(j, k));
  }
}

void read_conjugate_priors(SEXP conjugate, BayesRequest& request) {
  if (Rf_isNull(conjugate)) return;
  const auto kind = Rcpp::as<std::string>(field(conjugate, "kind"));
  const Vector a = vector_from_r(field(conjugate, "a"));
  const Vector b = vector_from_r(field(conjugate, "b"));
  if (kind == "normal") {
    request.normal_priors = {a, b, Rf_asReal(field(conjugate, "sigma")),
                             Rf_asReal(field(conjugate, "power"))};
    return;
  }
  for (int j = 0; j < count_of(a); ++j) {
    request.count_priors.push_back(
        {kind == "beta" ? ClosedFormMarginal::Kind::kBeta : ClosedFormMarginal::Kind::kGamma, a[j],
         b.at(j)});
  }
}

void check_request(const BayesRequest& request, int dimension) {
  const auto fits = [dimension](const auto& values) { return count_of(values) == dimension; };
  const auto fits_or_is_empty = [&](const auto& values) { return values.empty() || fits(values); };
  check_consistent(fits(request.constant_priors) && fits(request.improper) && fits(request.start) &&
                       fits_or_is_empty(request.hint),
                   "A prior");
  for (const ConstantPrior& prior : request.constant_priors) {
    check_consistent(
        prior.distribution == nullptr || count_of(prior.arguments) >= prior.distribution->arity(),
        "A prior");
  }
  for (const auto& prior : request.priors) {
    check_consistent(prior.model.dimension == dimension && !prior.model.slots.empty(), "A prior");
  }
  check_consistent(request.chains.chains >= 1 && request.chains.draws >= 1, "The number of draws");
}

}  // namespace

PartDistributions distributions_from_r(SEXP bound) {
  PartDistributions distributions;
  for (SEXP part : Rcpp::List(field(bound, "parts"))) {
    SEXP key = field(part, "distribution");
    distributions.push_back(Rf_isNull(key) ? nullptr
                                           : find_distribution(Rcpp::as<std::string>(key)));
  }
  return distributions;
}

int bayes_threads(SEXP problem, int threads) {
  bool calls_host = Rf_length(field(field(problem, "bound"), "externals")) > 0;
  for (SEXP prior : Rcpp::List(field(field(problem, "request"), "priors")))
    calls_host = calls_host || Rf_length(field(prior, "externals")) > 0;
  return calls_host ? 1 : threads;
}

BayesFromR::BayesFromR(SEXP problem, ThreadPool& thread_pool) {
  SEXP from = field(problem, "request");
  ModelFromR& likelihood = models_.emplace_back(field(problem, "bound"));
  BayesRequest request;
  constexpr int kMethodCount = 4;
  request.method =
      static_cast<BayesMethod>(positions_from_r(field(from, "method"), kMethodCount).at(0));
  request.may_sample = Rf_asLogical(field(from, "may_sample")) == TRUE;
  request.distributions = distributions_from_r(field(problem, "bound"));
  request.search = likelihood_request_from_r(field(from, "search"), likelihood);
  request.ranges = request.search.bounds;
  for (SEXP bound : Rcpp::List(field(from, "priors"))) {
    request.priors.push_back(
        {models_.emplace_back(bound).model(), Rf_asLogical(field(bound, "logarithmic")) == TRUE});
  }
  read_constant_priors(field(from, "table"), request);
  read_conjugate_priors(field(from, "conjugate"), request);
  const Vector improper = vector_from_r(field(from, "improper"));
  request.improper.assign(improper.begin(), improper.end());
  request.start = vector_from_r(field(from, "start"));
  request.hint = vector_from_r(field(from, "hint"));
  request.chains.chains = Rf_asInteger(field(from, "chains"));
  request.chains.draws = Rf_asInteger(field(from, "draws"));
  request.chains.warmup = Rf_asInteger(field(from, "warmup"));
  check_request(request, likelihood.model().dimension);
  plan_ = std::make_unique<const BayesPlan>(likelihood.model(), std::move(request), thread_pool);
}

}  // namespace thetahat
