#include "convert_errors.h"

#include <algorithm>
#include <cmath>

#include "objective/row_values.h"

#include "convert_design.h"

namespace thetahat {

using Rcpp::as;
using Rcpp::Named;

ErrorModelFromR::ErrorModelFromR(SEXP description, Index total_rows, int response_count)
    : description_(description), total_rows_(total_rows) {
  if (Rf_isNull(description)) return;
  for (SEXP response : Rcpp::List(field(description, "responses"))) {
    model_.responses.push_back(
        {read_precisions(field(response, "noise")), as<bool>(field(response, "has_own_sigma"))});
  }
  model_.tolerance = as<double>(field(description, "tolerance"));
  model_.noise_floor = as<double>(field(description, "noise_floor"));
  model_.max_iterations = as<int>(field(description, "max_iterations"));
  if (SEXP robust = field(description, "robust"); !Rf_isNull(robust)) {
    model_.robust = {as<bool>(field(robust, "huber")) ? Psi::kHuber : Psi::kBisquare,
                     as<double>(field(robust, "tolerance")), as<int>(field(robust, "iterations"))};
  }
  if (SEXP ar1 = field(description, "ar1"); !Rf_isNull(ar1)) {
    model_.ar1 = {
        nullptr,
        {as<bool>(field(ar1, "restricted")), as<bool>(field(ar1, "known_scale")), true, 1},
        as<double>(field(ar1, "rho"))};
  }
  factor_ = matrix_from_r(field(description, "factor"));
  if (factor_.size() > 0) model_.correlation_factor = &factor_;
  const bool needs_one_response = model_.is_correlated();
  check_consistent(
      count_of(model_.responses) == response_count && (!needs_one_response || response_count == 1),
      "The error model");
}

// `noise` is NULL; an R function of the fitted values; or a bound model whose one indexed parameter
// is the fitted value, and whose "precision" is NaN where the weight or error bar is not positive.
PrecisionFunction ErrorModelFromR::read_precisions(SEXP noise) {
  if (Rf_isNull(noise)) return {};
  const auto are_valid = [](const double* values, Index count) {
    return std::all_of(values, values + count, [](double x) { return x > 0 && x < kInfinity; });
  };
  if (Rf_isFunction(noise)) {
    calls_host_ = true;
    return [=](const RowView& rows, const double* fitted, double* out) {
      const Rcpp::NumericVector found =
          Rcpp::Function(noise)(Rcpp::NumericVector(fitted, fitted + rows.size));
      check_consistent(found.size() == rows.size, "The number of weights");
      std::copy(found.begin(), found.end(), out);
      return are_valid(out, rows.size);
    };
  }
  const ModelFromR& from = noise_models_.emplace_back(noise);
  const Model& model = from.model();
  check_consistent(from.total_rows() == total_rows_ && model.dimension == total_rows_, "A weight");
  calls_host_ |= !model.graph->externals().empty();
  const Part& part = model.parts.at(0);
  return [are_valid, size = model.dimension,
          term = make_term(part["precision"], model.slots, part.rows, 0),
          theta = Vector()](const RowView& rows, const double* fitted, double* out) mutable {
    theta.resize(size);
    for (Index i = 0; i < rows.size; ++i) theta[rows[i]] = fitted[i];
    term.rows.view = rows;
    ThreadPool serial;
    evaluate_rows(term, theta.data(), {out}, serial);
    return are_valid(out, rows.size);
  };
}

ErrorModel ErrorModelFromR::get_model(Index row_count) {
  check_consistent(
      factor_.size() == 0 || (factor_.rows() == row_count && factor_.columns() == row_count),
      "`cov`");
  if (model_.ar1) {
    SEXP ar1 = field(description_, "ar1");
    model_.ar1->gaps = required_doubles_from_r(field(ar1, "gaps"), row_count);
    model_.ar1->criterion.signed_rho = as<bool>(field(ar1, "whole"));
    model_.ar1->criterion.typical_gap = as<double>(field(ar1, "typical"));
  }
  return model_;
}

std::optional<SampleErrors> ErrorModelFromR::get_sample_errors() const {
  if (Rf_isNull(description_)) return std::nullopt;
  if (calls_host_ || factor_.size() > 0)
    Rcpp::stop("This error model cannot be fitted in a batch.");
  if (!model_.ar1) return SampleErrors(model_, nullptr, nullptr, false);
  SEXP ar1 = field(description_, "ar1");
  return SampleErrors(model_, required_doubles_from_r(field(ar1, "series"), total_rows_),
                      required_doubles_from_r(field(ar1, "times"), total_rows_),
                      as<bool>(field(ar1, "counts_rows")));
}

const double* ErrorModelFromR::get_sort_keys() const {
  return doubles_from_r(field(description_, "sort_keys"), total_rows_);
}

Rcpp::List to_r(const ErrorFit& fit) {
  Rcpp::RObject robust;
  if (fit.robust) {
    robust = Rcpp::List::create(
        Named("weights") = to_r(fit.robust->weights), Named("slopes") = to_r(fit.robust->slopes),
        Named("scale") = fit.robust->scale, Named("converged") = fit.robust->converged);
  }
  return Rcpp::List::create(Named("precisions") = to_r(fit.precisions),
                            Named("scales") = to_r(fit.scales), Named("robust") = robust,
                            Named("rho") = fit.rho, Named("log_determinant") = fit.log_determinant,
                            Named("change") = fit.change, Named("iterations") = fit.iterations,
                            Named("converged") = fit.converged, Named("is_finite") = fit.is_finite);
}

}  // namespace thetahat
