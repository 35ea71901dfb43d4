// Evaluating a bound model's expressions. See R/model-bind.R.
#include <string>
#include <vector>

#include "expr/function_table.h"
#include "objective/residuals.h"
#include "objective/row_sum.h"
#include "objective/row_values.h"

#include "convert_model.h"
#include "convert_root.h"

using namespace thetahat;

namespace {

// Stops early, so that a huge expression costs no more than one at the limit.
const char* passed_limit(SEXP expression, int& size_left, int depth_left) {
  if (--size_left < 0) return "size";
  if (TYPEOF(expression) != LANGSXP && TYPEOF(expression) != LISTSXP) return "";
  if (depth_left == 0) return "depth";
  for (SEXP rest = expression; rest != R_NilValue; rest = CDR(rest)) {
    const char* passed = passed_limit(CAR(rest), size_left, depth_left - 1);
    if (*passed != '\0') return passed;
  }
  return "";
}

// See cpp_rename_code().
SEXP rename_code(SEXP expression, SEXP code) {
  if (TYPEOF(expression) == SYMSXP) return field(code, CHAR(PRINTNAME(expression)));
  if (TYPEOF(expression) == REALSXP) {
    return Rf_xlength(expression) == 1 && !Rf_isObject(expression) ? expression : R_NilValue;
  }
  if (TYPEOF(expression) != LANGSXP || TYPEOF(CAR(expression)) != SYMSXP ||
      find_function(CHAR(PRINTNAME(CAR(expression))), Rf_length(expression) - 1) == nullptr) {
    return R_NilValue;
  }
  const Rcpp::Shield<SEXP> renamed(Rf_shallow_duplicate(expression));
  for (SEXP rest = CDR(renamed); rest != R_NilValue; rest = CDR(rest)) {
    if (!Rf_isNull(TAG(rest))) return R_NilValue;
    if (Rf_isNull(SETCAR(rest, rename_code(CAR(rest), code)))) return R_NilValue;
  }
  return renamed;
}

Vector parameters_from_r(SEXP theta, const Model& model) {
  Vector values = vector_from_r(theta);
  if (count_of(values) != model.dimension) Rcpp::stop("The parameters do not match the model.");
  return values;
}

}  // namespace

// "size", "depth" or "".
// [[Rcpp::export(rng = false)]]
std::string cpp_passed_limit(SEXP expression, int size, int depth) {
  return passed_limit(expression, size, depth);
}

// `expression` with each name replaced by its element of `code`. NULL unless every name has one and
// every call is to one of the engine's functions, with positional arguments.
// [[Rcpp::export(rng = false)]]
SEXP cpp_rename_code(SEXP expression, SEXP code) { return rename_code(expression, code); }

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_function_table() {
  std::vector<std::string> names;
  std::vector<int> arities;
  for (const NamedFunction& function : function_table()) {
    names.emplace_back(function.name);
    arities.push_back(function.arity);
  }
  return Rcpp::List::create(Rcpp::Named("name") = names, Rcpp::Named("arity") = arities);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_evaluate_rows(SEXP bound, int part, const std::string& name, SEXP theta,
                             bool gradient, SEXP covariance, int threads) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  const Part& chosen = model.parts.at(part - 1);
  const Vector parameters = parameters_from_r(theta, model);
  const auto rows = static_cast<int>(chosen.rows.view.size);
  const bool variance = !Rf_isNull(covariance);
  const bool has_blocks = TYPEOF(covariance) == VECSXP;
  const BlockRoot root = has_blocks ? block_root_from_r(covariance) : BlockRoot();
  const Matrix spread = has_blocks ? Matrix() : matrix_from_r(covariance);
  check_consistent(!variance || (has_blocks ? root.global.rows() == model.dimension
                                            : spread.rows() == model.dimension &&
                                                  spread.columns() == model.dimension),
                   "The covariance");
  if (gradient && model.dimension > kMaxDenseSize) check_dense_size(rows, model.dimension);

  Rcpp::NumericVector values(Rcpp::no_init(rows));
  Rcpp::NumericVector variances(Rcpp::no_init(variance ? rows : 0));
  Rcpp::NumericMatrix gradients(gradient ? rows : 0, model.dimension);
  const RowOutputs out = {values.begin(), gradient ? gradients.begin() : nullptr,
                          variance ? variances.begin() : nullptr, &spread,
                          has_blocks ? &root : nullptr};
  ThreadPool thread_pool(threads, poll_r());
  const RowTerm term = make_term(chosen[name], model.slots, chosen.rows, gradient || variance);
  evaluate_rows(term, parameters.data(), out, thread_pool);
  return Rcpp::List::create(Rcpp::Named("value") = values,
                            Rcpp::Named("gradient") = gradient ? SEXP(gradients) : R_NilValue,
                            Rcpp::Named("variance") = variance ? SEXP(variances) : R_NilValue);
}

// A root in blocks as a plain matrix or, if `squared`, its covariance.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_expand_root(SEXP root, bool squared) {
  BlockRoot own = block_root_from_r(root);
  if (squared) return to_r(own.form_covariance());
  own.make_dense();
  return to_r(own.global);
}

// The values of each expression of the first part, by name.
// [[Rcpp::export(rng = false)]]
SEXP cpp_evaluate_all(SEXP bound, SEXP theta, int threads) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  const Part& part = model.parts.at(0);
  const Vector parameters = parameters_from_r(theta, model);
  const Rcpp::Shield<SEXP> result(
      Rf_shallow_duplicate(field(VECTOR_ELT(field(bound, "parts"), 0), "expressions")));
  SEXP names = Rf_getAttrib(result, R_NamesSymbol);
  ThreadPool thread_pool(threads, poll_r());
  for (R_xlen_t k = 0; k < Rf_xlength(names); ++k) {
    SEXP values = SET_VECTOR_ELT(result, k, Rf_allocVector(REALSXP, part.rows.view.size));
    const RowTerm term = make_term(part[CHAR(STRING_ELT(names, k))], model.slots, part.rows, 0);
    evaluate_rows(term, parameters.data(), {REAL(values)}, thread_pool);
  }
  return result;
}

// The sum of the expression `name` over all parts and rows, with derivatives up to `order`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_sum_rows(SEXP bound, const std::string& name, SEXP theta, int order, int threads) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  const Vector parameters = parameters_from_r(theta, model);
  std::vector<RowTerm> terms;
  terms.reserve(model.parts.size());
  for (const Part& part : model.parts) {
    terms.push_back(make_term(part[name], model.slots, part.rows, order));
  }
  ThreadPool thread_pool(threads, poll_r());
  RowSum sum(terms, model.dimension, thread_pool);
  Vector gradient(order >= 1 ? model.dimension : 0);
  SymmetricMatrix hessian;
  const double value = order == 0   ? sum.value(parameters.data())
                       : order == 1 ? sum.gradient(parameters.data(), gradient.data())
                                    : sum.hessian(parameters.data(), gradient.data(), hessian);
  return Rcpp::List::create(Rcpp::Named("value") = value, Rcpp::Named("gradient") = to_r(gradient),
                            Rcpp::Named("hessian") = to_r(hessian.storage()));
}

// A curve's Linearization at `theta`, or NULL where it is not finite.
// [[Rcpp::export(rng = false)]]
SEXP cpp_linearize(SEXP bound, SEXP theta, int threads) {
  const ModelFromR from(bound);
  const Model& model = from.model();
  ThreadPool thread_pool(threads, poll_r());
  CurveResiduals residuals(residual_terms(model), model.dimension, thread_pool);
  Linearization result;
  if (!residuals.linearize(parameters_from_r(theta, model).data(), result)) return R_NilValue;
  return Rcpp::List::create(Rcpp::Named("factor") = to_r(result.factor),
                            Rcpp::Named("projection") = to_r(result.projection),
                            Rcpp::Named("rest") = result.rest,
                            Rcpp::Named("sum_of_squares") = result.sum_of_squares);
}
