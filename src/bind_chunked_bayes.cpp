// A posterior whose likelihood R has added up over chunks. See R/chunks-bayes.R.
#include <algorithm>
#include <memory>
#include <utility>

#include "bayes/count_likelihood.h"

#include "convert_bayes.h"
#include "convert_chunks.h"
#include "convert_linear.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

NormalReducer reducer_of(const BayesPlan& plan) {
  Vector held;
  for (const Range& range : plan.request.ranges) held.push_back(range.is_point() ? range.lower : 0);
  return {plan.model, plan.form, std::move(held)};
}

// From the total of what cpp_normal_share() gives.
NormalSums normal_sums_from_r(SEXP total, const BayesPlan& plan, ThreadPool& thread_pool) {
  if (SEXP sums = field(total, "sums"); !Rf_isNull(sums)) {
    const std::vector<Rows> rows = plan.rows();
    Vector storage[4];
    const Design& design = *reducer_of(plan).linear_problem(rows[0], storage, thread_pool).design;
    const CrossProducts products = sums_from_r(sums);
    if (!products.finite()) return {};
    LinearSolution solution = solve(design, origin_from_r(sums), products, thread_pool);
    std::replace_if(
        solution.coefficients.begin(), solution.coefficients.end(),
        [](double x) { return std::isnan(x); }, 0.0);
    NormalSums result = normal_sums(products, solution);
    result.full_rank = solution.rank == design.width();
    return result;
  }
  const Matrix triangle = matrix_from_r(field(total, "triangle"));
  const Index p = triangle.rows() - 1;
  NormalSums result;
  result.centre = vector_from_r(field(total, "centre"));
  result.factor.reset(p, p);
  for (Index j = 0; j < p; ++j) std::copy_n(triangle.column(j), p, result.factor.column(j));
  result.projection.assign(triangle.column(p), triangle.column(p) + p);
  result.rest = triangle(p, p) * triangle(p, p);
  result.observations = Rf_asReal(field(total, "observations"));
  result.log_weights = Rf_asReal(field(total, "log_weights"));
  return result;
}

// `total` holds sufficient statistics, or is a function for ChunkedLikelihood.
void use_total(SEXP total, BayesTarget& target) {
  const BayesPlan& plan = target.plan();
  if (Rf_isFunction(total) == TRUE) {
    auto likelihood = std::make_unique<ChunkedLikelihood>(total, plan.model.dimension);
    const auto& bounded = plan.edges.bounded();
    const bool has_edges = std::find(bounded.begin(), bounded.end(), true) != bounded.end();
    const Ranges edges = has_edges ? likelihood->edges() : Ranges();
    target.use_costly_likelihood(std::move(likelihood), edges);
  } else if (plan.form.conjugacy == Conjugacy::kNormal) {
    target.use_sums(normal_sums_from_r(total, plan, target.thread_pool()));
  } else {
    target.use_likelihood(std::make_unique<CountLikelihood>(
        plan.form.conjugacy == Conjugacy::kBeta, vector_from_r(field(total, "s")),
        vector_from_r(field(total, "f")), Rf_asReal(field(total, "constant"))));
  }
}

}  // namespace

// The sufficient statistics of a normal linear model. With a design they are `sums`, about the
// origin of `about` or, if that is NULL, their own. Otherwise they are the `triangle` of [X r] at
// `centre`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_normal_share(SEXP problem, SEXP about, int threads) {
  ThreadPool thread_pool(bayes_threads(problem, threads), poll_r());
  const BayesFromR from(problem, thread_pool);
  const std::vector<Rows> rows = from.plan().rows();
  const NormalReducer reducer = reducer_of(from.plan());
  if (reducer.has_design()) {
    Vector storage[4];
    const LinearProblem linear = reducer.linear_problem(rows[0], storage, thread_pool);
    const RowView& view = rows[0].view;
    const Origin origin = Rf_isNull(about) ? choose_origin(linear, view) : origin_from_r(about);
    const Rcpp::List sums(to_r(origin, cross_products(linear, origin, view, true, thread_pool)));
    return Rcpp::List::create(Named("sums") = sums);
  }
  const NormalSums sums = reducer.reduce(rows, thread_pool);
  const auto p = static_cast<Index>(from.plan().form.layout.coefficients.size());
  Matrix triangle(p + 1, p + 1);
  triangle(p, p) = std::sqrt(sums.rest);
  if (std::isfinite(sums.rest)) {
    for (Index j = 0; j < p; ++j) std::copy_n(sums.factor.column(j), j + 1, triangle.column(j));
    std::copy_n(sums.projection.begin(), p, triangle.column(p));
  }
  return Rcpp::List::create(
      Named("triangle") = to_r(triangle),
      Named("centre") = to_r(std::isfinite(sums.rest) ? sums.centre : Vector(p)),
      Named("observations") = sums.observations, Named("log_weights") = sums.log_weights);
}

// As cpp_fit_bayes(), where the rows of `problem` are only a sample. NULL if the likelihood has
// corners, which only its rows could round.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_chunked_bayes(SEXP problem, SEXP total, SEXP seed, SEXP progress, int threads) {
  ThreadPool thread_pool(Rf_isFunction(total) == TRUE ? 1 : bayes_threads(problem, threads),
                         poll_r(progress));
  const BayesFromR from(problem, thread_pool);
  if (from.plan().likelihood.has_corners) return R_NilValue;
  BayesTarget target(from.plan(), from.plan().rows(), thread_pool);
  use_total(total, target);
  return to_r(fit_posterior(target, seed_from_r(seed)), target);
}

// [[Rcpp::export(rng = false)]]
double cpp_chunked_log_likelihood(SEXP problem, SEXP total, SEXP theta) {
  ThreadPool thread_pool(1, poll_r());
  const BayesFromR from(problem, thread_pool);
  BayesTarget target(from.plan(), from.plan().rows(), thread_pool);
  use_total(total, target);
  const Vector point = vector_from_r(theta);
  if (count_of(point) != from.plan().model.dimension)
    Rcpp::stop("The parameters do not match the model.");
  return target.likelihood()->value(point.data());
}
