// Models with factors after `|`. See R/fit-absorbed.R.
#include <algorithm>
#include <utility>
#include <vector>

#include "errors/within_errors.h"
#include "likelihood/within_scoring.h"

#include "convert_design.h"
#include "convert_errors.h"
#include "convert_model.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

// `codes` is a list of integer vectors, whose values run from `min_code` to `level_counts`.
Factors factors_from_r(SEXP codes, const std::vector<int>& level_counts, int min_code = 1) {
  check_consistent(TYPEOF(codes) == VECSXP && !level_counts.empty() &&
                       Rf_length(codes) == count_of(level_counts),
                   "The list of factors");
  Factors factors;
  factors.row_count = Rf_xlength(VECTOR_ELT(codes, 0));
  double total = 0;
  for (int k = 0; k < count_of(level_counts); ++k) {
    SEXP own = VECTOR_ELT(codes, k);
    check_consistent(TYPEOF(own) == INTSXP && Rf_xlength(own) == factors.row_count, "A factor");
    const int* values = INTEGER_RO(own);
    const int count = level_counts[k];
    total += count;
    check_consistent(count > 0 && total < 2e9 &&
                         std::all_of(values, values + factors.row_count,
                                     [=](int code) { return code >= min_code && code <= count; }),
                     "A level");
    factors.each.push_back({values, count});
  }
  return factors;
}

// A list of the bound `design`, the `columns` of it to use, the `index` of the rows, and their
// factors' `codes` and `level_counts`.
struct AbsorbedProblem {
  explicit AbsorbedProblem(SEXP problem)
      : rows(field(problem, "index"), bound_rows(field(problem, "design"))),
        factors(factors_from_r(field(problem, "codes"),
                               Rcpp::as<std::vector<int>>(field(problem, "level_counts")))) {
    const Design whole = design_from_r(field(problem, "design"));
    design = whole.select(positions_from_r(field(problem, "columns"), whole.width()));
    check_consistent(factors.row_count == rows.view().size, "The number of rows");
  }

  RowsFromR rows;
  Factors factors;
  Design design;
};

Rcpp::LogicalVector flags_to_r(const Flags& flags) {
  return Rcpp::LogicalVector(flags.begin(), flags.end());
}

SEXP within_fit_to_r(const WithinFit& fit, const FactorSystem& system) {
  if (!fit.is_finite) return R_NilValue;
  return Rcpp::List::create(
      Named("coefficients") = to_r(fit.coefficients), Named("effects") = to_r(fit.effects),
      Named("aliased") = flags_to_r(fit.aliased), Named("absorbed") = flags_to_r(fit.absorbed),
      Named("root") = to_r(fit.root), Named("projections") = to_r(fit.projections),
      Named("rss") = fit.rss, Named("within_squares") = fit.within_squares,
      Named("factor_rank") = system.rank());
}

}  // namespace

// A WithinFit, or NULL if a column cannot be squared. `response` and `weights` are for the rows
// used.
// [[Rcpp::export(rng = false)]]
SEXP cpp_fit_within(SEXP problem, SEXP response, SEXP weights, int threads) {
  const AbsorbedProblem from(problem);
  const Index size = from.factors.row_count;
  check_consistent(size > 0, "The number of rows");
  ThreadPool thread_pool(threads, poll_r());
  FactorSystem system(from.factors, thread_pool);
  const double* own = doubles_from_r(weights, size);
  system.set_weights(own);
  return within_fit_to_r(
      fit_within(from.design, from.rows.view(), required_doubles_from_r(response, size), own,
                 system, thread_pool),
      system);
}

// The ErrorFit of weights from the fitted values. `problem` also has the response `y`, the `offset`
// and the counts as `weights`, for the rows used.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_within_errors(SEXP problem, SEXP errors, int threads) {
  const AbsorbedProblem from(problem);
  const Index size = from.factors.row_count;
  ErrorModelFromR described(errors, bound_rows(field(problem, "design")), 1);
  const ErrorModel model = described.get_model(size);
  check_consistent(size > 0 && model.reweights() && !model.robust && !model.is_correlated(),
                   "The error model");
  const auto read_column = [&](const char* name) {
    const double* values = doubles_from_r(field(problem, name), size);
    return values != nullptr ? Vector(values, values + size) : Vector();
  };
  Observations observations;
  observations.append(from.rows.view(), read_column("y"), {}, read_column("weights"));
  check_consistent(count_of(observations.response) == size, "The response");
  ThreadPool thread_pool(threads, poll_r());
  FactorSystem system(from.factors, thread_pool);
  return to_r(fit_within_errors(from.design, observations,
                                doubles_from_r(field(problem, "offset"), size), system, model,
                                thread_pool));
}

// The fields of a ScoringFit, with those of its WithinFit as `within`. `request` is a
// ScoringRequest.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_within_scoring(SEXP problem, SEXP bound, SEXP request, int threads) {
  const AbsorbedProblem from(problem);
  const ModelFromR model(bound);
  const Index size = from.factors.row_count;
  const std::vector<Slot>& slots = model.model().slots;
  check_consistent(size > 0 && model.model().parts.at(0).rows.view.size == size && !slots.empty() &&
                       slots[0].kind == Slot::Kind::kLinear &&
                       model.model().graph->externals().empty(),
                   "A family");
  const auto sides = Rcpp::as<std::vector<int>>(field(request, "sides"));
  check_consistent(
      count_of(sides) == size &&
          std::all_of(sides.begin(), sides.end(), [](int side) { return side >= -1 && side <= 2; }),
      "A response");
  const ScoringRequest options = {required_doubles_from_r(field(request, "start"), size),
                                  doubles_from_r(field(request, "offset"), size),
                                  sides.data(),
                                  Rcpp::as<bool>(field(request, "has_dispersion")),
                                  Rcpp::as<double>(field(request, "tolerance")),
                                  std::max(1, Rcpp::as<int>(field(request, "max_iterations")))};
  ThreadPool thread_pool(threads, poll_r());
  FactorSystem system(from.factors, thread_pool);
  const ScoringFit fit =
      fit_within_scoring(model.model(), from.design, system, options, thread_pool);
  const Rcpp::RObject within(within_fit_to_r(fit, system));
  return Rcpp::List::create(Named("within") = within, Named("predictor") = to_r(fit.predictor),
                            Named("weights") = to_r(fit.weights), Named("limits") = fit.limits,
                            Named("log_likelihood") = fit.log_likelihood,
                            Named("distance") = fit.distance, Named("iterations") = fit.iterations,
                            Named("converged") = fit.converged);
}

// The columns of the design less their fit by the factors.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_demean_design(SEXP problem, SEXP projections, int threads) {
  const AbsorbedProblem from(problem);
  const Matrix effects = matrix_from_r(projections);
  check_consistent(effects.rows() == get_interleaved_stride(from.design.width() + 1) &&
                       effects.columns() == from.factors.level_count(),
                   "The matrix of effects");
  const Index size = from.factors.row_count;
  Rcpp::NumericMatrix cells = Rcpp::no_init(static_cast<int>(size), from.design.width());
  ThreadPool thread_pool(threads, poll_r());
  demean_design(from.design, from.rows.view(), from.factors, effects, {cells.begin(), size},
                thread_pool);
  return cells;
}

// The `rank` of the factors, their `components` and a `null_vector`: see FactorSystem.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_analyse_factors(SEXP codes, const std::vector<int>& level_counts, SEXP weights,
                               int threads) {
  ThreadPool thread_pool(threads, poll_r());
  FactorSystem system(factors_from_r(codes, level_counts), thread_pool);
  const double* own = doubles_from_r(weights, system.factors().row_count);
  system.set_weights(own);
  return Rcpp::List::create(Named("rank") = system.rank(),
                            Named("components") = system.find_components(),
                            Named("null_vector") = to_r(system.draw_null_vector(own)));
}

// The `variances` of the rows of `queries`, and the `solutions` for the columns of `sums`, which
// has a row for each level or is NULL. With `sums`, the queries need not be estimable.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_compute_level_variances(SEXP codes, const std::vector<int>& level_counts,
                                       SEXP weights, SEXP queries, SEXP sums, int threads) {
  ThreadPool thread_pool(threads, poll_r());
  FactorSystem system(factors_from_r(codes, level_counts), thread_pool);
  system.set_weights(doubles_from_r(weights, system.factors().row_count));
  Matrix solutions = matrix_from_r(sums);
  if (solutions.size() > 0) {
    check_consistent(solutions.rows() == system.factors().level_count(), "The number of levels");
    const auto count = static_cast<int>(solutions.columns());
    Matrix interleaved(get_interleaved_stride(count), solutions.rows());
    const auto for_each_entry = [&](const auto& visit) {
      for (int k = 0; k < count; ++k) {
        for (Index j = 0; j < solutions.rows(); ++j) visit(solutions(j, k), interleaved(k, j));
      }
    };
    for_each_entry([](double own, double& other) { other = own; });
    system.prefer_direct();
    system.solve(interleaved, Vector(count));
    for_each_entry([](double& own, double other) { own = other; });
  }
  const Vector variances = system.compute_variances(factors_from_r(queries, level_counts, 0));
  return Rcpp::List::create(Named("variances") = to_r(variances),
                            Named("solutions") = to_r(solutions));
}
