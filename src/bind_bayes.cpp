// Bayesian fits. See R/fit-bayes.R.
#include <algorithm>
#include <array>
#include <string>

#include "bayes/row_summaries.h"
#include "dist/checked.h"
#include "expr/structure.h"

#include "convert_bayes.h"
#include "convert_posterior.h"

using namespace thetahat;
using Rcpp::Named;

Rcpp::List thetahat::to_r(const BayesFit& fit, const BayesTarget& target) {
  Rcpp::List result = to_r(fit);
  Matrix ranges(count_of(target.ranges()), 2);
  for (Index j = 0; j < ranges.rows(); ++j) {
    ranges(j, 0) = target.ranges()[j].lower;
    ranges(j, 1) = target.ranges()[j].upper;
  }
  result["ranges"] = to_r(ranges);
  result["has_corners"] = target.plan().has_corners();
  return result;
}

// What a bound likelihood says before it has priors: see bayes/form.h.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_bayes_form(SEXP bound) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  const PartDistributions distributions = distributions_from_r(bound);
  const Form form = read_form(model, distributions);
  const std::array<const char*, 4> kinds = {"none", "normal", "beta", "gamma"};
  Vector lower;
  Vector upper;
  for (const Range& range : natural_ranges(model, distributions)) {
    lower.push_back(range.lower);
    upper.push_back(range.upper);
  }
  std::vector<int> coefficients = form.layout.coefficients;
  for (int& position : coefficients) ++position;
  const Flags safe = safe_when_flat(model, distributions);
  return Rcpp::List::create(Named("lower") = to_r(lower), Named("upper") = to_r(upper),
                            Named("safe") = Rcpp::LogicalVector(safe.begin(), safe.end()),
                            Named("conjugacy") = kinds.at(static_cast<int>(form.conjugacy)),
                            Named("coefficients") = coefficients,
                            Named("sigma") = form.layout.sigma + 1);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_bayes(SEXP problem, SEXP seed, SEXP progress, int threads) {
  ThreadPool thread_pool(bayes_threads(problem, threads), poll_r(progress));
  const BayesFromR from(problem, thread_pool);
  BayesTarget target(from.plan(), from.plan().rows(), thread_pool);
  return to_r(fit_posterior(target, seed_from_r(seed)), target);
}

// The log evidence and its error.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_bridge(SEXP problem, SEXP draws, int chains, SEXP seed, int threads) {
  ThreadPool thread_pool(bayes_threads(problem, threads), poll_r());
  const BayesFromR from(problem, thread_pool);
  BayesTarget target(from.plan(), from.plan().rows(), thread_pool);
  const Matrix points = draws_from_r(draws, chains);
  check_consistent(points.columns() == count_of(target.ranges()), "The matrix of draws");
  const Evidence found = bridge_evidence(target, points, chains, seed_from_r(seed));
  return to_r(Vector{found.log_value, found.error});
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_profile_likelihood(SEXP problem, SEXP start, int position, SEXP values,
                                           int threads) {
  ThreadPool thread_pool(bayes_threads(problem, threads), poll_r());
  const BayesFromR from(problem, thread_pool);
  BayesTarget target(from.plan(), from.plan().rows(), thread_pool);
  const Index size = count_of(target.ranges());
  check_indices(&position, 1, size, "coefficient");
  check_consistent(Rf_xlength(start) == size, "The start");
  return to_r(
      profile_likelihood(target, vector_from_r(start), position - 1, vector_from_r(values)));
}

// See bayes/row_summaries.h. The terms are the expressions of the model's first part, and `key` is
// NULL or names a distribution.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_summarise_rows(SEXP bound, SEXP points, SEXP key, SEXP probabilities,
                                       int chains, int threads) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  const Part& part = model.parts.at(0);
  const Matrix thetas = matrix_from_r(points);
  if (thetas.rows() != model.dimension || thetas.columns() == 0)
    Rcpp::stop("The points do not match the model.");
  check_consistent(chains >= 0 && (chains == 0 || thetas.columns() % chains == 0),
                   "The number of chains");
  RowQuestion question = {{}, nullptr, vector_from_r(probabilities), chains};
  if (!Rf_isNull(key)) question.distribution = find_distribution(Rcpp::as<std::string>(key));
  const int arity = question.distribution != nullptr ? question.distribution->arity() : 0;
  for (int k = std::min(arity, 1); k <= arity; ++k) {
    const Expr root = part[k == 0 ? "value" : "argument" + std::to_string(k)];
    question.terms.push_back(make_term(root, model.slots, part.rows, 0));
  }
  ThreadPool thread_pool(part.rows.externals ? 1 : threads, poll_r());
  return to_r(summarise_rows(question, thetas, thread_pool));
}

// Whether an expression of a bound model's first part is affine in the slots that are not held.
// [[Rcpp::export(rng = false)]]
bool cpp_is_affine(SEXP bound, const std::string& name) {
  const ModelFromR from(bound);
  Flags free;
  for (const Slot& slot : from.model().slots) free.push_back(!slot.held);
  Expr root = from.model().parts.at(0)[name];
  if (root.is(kWithin)) root = root.argument(0);
  return is_affine(root, free);
}
