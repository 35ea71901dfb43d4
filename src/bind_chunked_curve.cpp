// A sum of squares that R adds up over chunks, and the share of each. See R/chunks-nls.R.
#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "convert_curve.h"

#include "base/dense.h"
#include "convert_model.h"
#include "objective/residuals.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

// The triangular factor of two others, one above the other. NaN if either has a NaN.
Matrix stacked_factor(const Matrix& first, const Matrix& second) {
  const Index size = first.columns();
  Matrix both(2 * size, size);
  for (Index j = 0; j < size; ++j) {
    std::copy_n(second.column(j), size, std::copy_n(first.column(j), size, both.column(j)));
  }
  return triangular_factor(both);
}

double sum_of(SEXP numbers) {
  const Vector values = vector_from_r(numbers);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// `linearize` is an R function of the parameters that gives the sum of what cpp_linearize_curve()
// gives. It remembers its last results, and reading the rows costs far more than their derivatives.
class ChunkedResiduals : public LeastSquares {
 public:
  ChunkedResiduals(SEXP linearize, const Vector& start)
      : linearize_(linearize), dimension_(count_of(start)) {
    const Rcpp::List total = at(start.data());
    observations_ = static_cast<Index>(sum_of(field(total, "observations")));
    response_ = sum_of(field(total, "response"));
  }

  std::unique_ptr<LeastSquares> clone() const override {
    return std::make_unique<ChunkedResiduals>(*this);
  }
  int dimension() const override { return dimension_; }
  Index observations() const override { return observations_; }
  double response_sum_of_squares() override { return response_; }

  double sum_of_squares(const double* theta) override {
    const double sum = sum_of(field(at(theta), "squares"));
    return std::isfinite(sum) ? sum : kInfinity;
  }

  bool linearize(const double* theta, Linearization& out) override {
    const Rcpp::List total = at(theta);
    const Matrix triangle = matrix_from_r(field(total, "triangle"));
    const int p = dimension_;
    out.factor.reset(p, p);
    for (int j = 0; j < p; ++j) std::copy_n(triangle.column(j), p, out.factor.column(j));
    out.projection.assign(triangle.column(p), triangle.column(p) + p);
    out.rest = triangle(p, p) * triangle(p, p);
    out.sum_of_squares = sum_of(field(total, "squares"));
    return std::isfinite(out.sum_of_squares + out.rest);
  }

 private:
  Rcpp::List at(const double* theta) const {
    return linearize_(Rcpp::NumericVector(theta, theta + dimension_));
  }

  Rcpp::Function linearize_;
  int dimension_;
  Index observations_;
  double response_;
};

}  // namespace

// The `triangle` of [J r] on a bound model's rows, each part's sum of `squares`, and the
// `response`'s. The triangle is NaN where the model or a derivative is not finite.
// [[Rcpp::export(rng = false)]]
SEXP cpp_linearize_curve(SEXP bound, SEXP parameters, int threads) {
  const ModelFromR from(bound);
  const Vector theta = vector_from_r(parameters);
  const int p = from.model().dimension;
  if (count_of(theta) != p) Rcpp::stop("The parameters do not match the model.");
  ThreadPool thread_pool(threads, poll_r());
  Matrix total(p + 1, p + 1);
  Vector squares;
  double response = 0;
  for (const ResidualTerm& term : residual_terms(from.model())) {
    squares.push_back(0);
    if (term.rows.view.size == 0) continue;
    CurveResiduals residuals({term}, p, thread_pool);
    response += residuals.response_sum_of_squares();
    Linearization local;
    if (!residuals.linearize(theta.data(), local)) {
      squares.back() = residuals.sum_of_squares(theta.data());
      total(p, p) = kNaN;
      continue;
    }
    Matrix triangle(p + 1, p + 1);
    for (int j = 0; j < p; ++j) std::copy_n(local.factor.column(j), j + 1, triangle.column(j));
    std::copy_n(local.projection.begin(), p, triangle.column(p));
    triangle(p, p) = std::sqrt(local.rest);
    total = stacked_factor(total, triangle);
    squares.back() = local.sum_of_squares;
  }
  return Rcpp::List::create(Named("triangle") = to_r(total), Named("squares") = to_r(squares),
                            Named("response") = response);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_merge_triangles(SEXP first, SEXP second) {
  return to_r(stacked_factor(matrix_from_r(first), matrix_from_r(second)));
}

// As cpp_fit_curve(), from a whole start and with no search. `is_noisy` says that derivatives are
// finite differences.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_descend_curve(SEXP linearize, SEXP request, SEXP start, bool is_noisy) {
  CurveRequest asked = curve_request_from_r(request, Rf_length(start));
  if (is_noisy) loosen_for_differences(asked.options);
  Optimum optimum;
  optimum.theta = vector_from_r(start);
  ParameterSpace space;
  for (const Range& range : asked.bounds) {
    space.lower.push_back(range.lower);
    space.upper.push_back(range.upper);
    space.linear.push_back(0);
  }
  if (space.size() != count_of(optimum.theta)) Rcpp::stop("The start does not match the model.");
  ThreadPool thread_pool(1, poll_r());
  ChunkedResiduals objective(linearize, optimum.theta);
  LevenbergMarquardt solver(thread_pool);
  optimum.descent = solver.minimize(objective, space, asked.options, optimum.theta);
  optimum.allowed = true;
  CurveFit fit;
  if (std::isfinite(optimum.sum())) {
    fit.identification =
        identify(solver.linearization(), space, optimum.theta, 10 * asked.options.rank_tolerance);
    fit.optima.push_back(optimum);
  }
  return to_r(fit);
}
