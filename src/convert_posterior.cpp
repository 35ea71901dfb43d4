#include "convert_posterior.h"

#include <algorithm>
#include <array>
#include <string>

#include "convert_root.h"

namespace thetahat {
namespace {

using Rcpp::Named;

// Each panel is a column: its ends, then its values.
Rcpp::List curve_to_r(const Curve& curve) {
  const std::vector<Panel>& panels = curve.panels.panels;
  Matrix table(kPanelNodes + 2, count_of(panels));
  for (int i = 0; i < count_of(panels); ++i) {
    table(0, i) = panels[i].from;
    table(1, i) = panels[i].to;
    std::copy(panels[i].log_values.begin(), panels[i].log_values.end(), table.column(i) + 2);
  }
  const Axis& axis = curve.axis;
  const Vector numbers = {axis.range.lower, axis.range.upper, axis.centre, axis.scale,
                          curve.panels.log_integral};
  return Rcpp::List::create(Named("axis") = to_r(numbers), Named("panels") = to_r(table));
}

template <typename Curves>
Rcpp::List curves_to_r(const Curves& curves) {
  Rcpp::List out(curves.size());
  for (int i = 0; i < count_of(curves); ++i) out[i] = curve_to_r(curves[i]);
  return out;
}

template <typename Items, typename Read>
Rcpp::NumericVector each(const Items& items, const Read& read) {
  Rcpp::NumericVector out(items.size());
  std::transform(items.begin(), items.end(), out.begin(), read);
  return out;
}

Rcpp::List laws_to_r(const Exact& exact) {
  const std::array<const char*, 4> names = {"student", "beta", "gamma", "noise"};
  const std::vector<ClosedFormMarginal>& closed_forms = exact.closed_forms;
  std::vector<std::string> kinds;
  kinds.reserve(closed_forms.size());
  for (const ClosedFormMarginal& closed_form : closed_forms)
    kinds.emplace_back(names.at(static_cast<int>(closed_form.kind)));
  const Rcpp::RObject root(to_r(exact.root));
  return Rcpp::List::create(
      Named("kind") = kinds,
      Named("a") =
          each(closed_forms, [](const ClosedFormMarginal& closed_form) { return closed_form.a; }),
      Named("b") =
          each(closed_forms, [](const ClosedFormMarginal& closed_form) { return closed_form.b; }),
      Named("df") =
          each(closed_forms, [](const ClosedFormMarginal& closed_form) { return closed_form.df; }),
      Named("prior_weight") = to_r(exact.prior_weight), Named("root") = root,
      Named("log_evidence") = exact.log_evidence);
}

Rcpp::List quadrature_to_r(const Quadrature& quadrature) {
  return Rcpp::List::create(Named("curves") = curves_to_r(quadrature.marginals),
                            Named("log_evidence") = quadrature.log_evidence,
                            Named("error") = quadrature.error,
                            Named("slice_places") = to_r(quadrature.slice_places),
                            Named("slices") = curves_to_r(quadrature.slices));
}

Rcpp::List chains_to_r(const Chains& chains) {
  Rcpp::NumericMatrix sampler(count_of(chains.transitions), 6);
  for (int i = 0; i < sampler.nrow(); ++i) {
    const Transition& t = chains.transitions[i];
    const std::array<double, 6> row = {chains.log_density[i], t.acceptance,  t.energy,
                                       1.0 * t.depth,         1.0 * t.steps, t.divergent ? 1. : 0.};
    for (int k = 0; k < count_of(row); ++k) sampler(i, k) = row[k];
  }
  Rcpp::colnames(sampler) = Rcpp::CharacterVector::create("log_density", "acceptance", "energy",
                                                          "depth", "steps", "divergent");
  return Rcpp::List::create(Named("draws") = to_r(chains.draws), Named("sampler") = sampler,
                            Named("chains") = count_of(chains.step),
                            Named("thinning") = chains.thinning, Named("step") = to_r(chains.step),
                            Named("warmup") = chains.warmup);
}

}  // namespace

Rcpp::NumericMatrix to_r(const std::vector<DrawSummary>& summaries) {
  Rcpp::NumericMatrix out(count_of(summaries), 8);
  for (int i = 0; i < count_of(summaries); ++i) {
    const DrawSummary& s = summaries[i];
    const std::array<double, 8> row = {s.mean,    s.sd,   s.median,   s.mcse_mean,
                                       s.mcse_sd, s.rhat, s.ess_bulk, s.ess_tail};
    for (int k = 0; k < count_of(row); ++k) out(i, k) = row[k];
  }
  Rcpp::colnames(out) = Rcpp::CharacterVector::create("mean", "sd", "median", "mcse_mean",
                                                      "mcse_sd", "rhat", "ess_bulk", "ess_tail");
  return out;
}

Rcpp::List to_r(const BayesFit& fit) {
  Rcpp::List posterior;
  if (fit.status == BayesStatus::kFitted) {
    posterior = fit.method == BayesMethod::kNuts         ? chains_to_r(fit.chains)
                : fit.method == BayesMethod::kQuadrature ? quadrature_to_r(fit.quadrature)
                                                         : laws_to_r(fit.exact);
  }
  const Rcpp::RObject covariance(fit.method == BayesMethod::kMap
                                     ? covariance_to_r(fit.covariance_root)
                                     : SEXP(to_r(fit.covariance)));
  return Rcpp::List::create(
      Named("status") = static_cast<int>(fit.status) + 1,
      Named("method") = static_cast<int>(fit.method) + 1,
      Named("culprits") = each(fit.culprits, [](int position) { return position + 1; }),
      Named("mean") = to_r(fit.mean), Named("median") = to_r(fit.median),
      Named("mode") = to_r(fit.mode), Named("covariance") = covariance,
      Named("peaks") = to_r(fit.peaks), Named("shares") = to_r(fit.shares),
      Named("plateaus") = to_r(fit.plateaus), Named("summaries") = to_r(fit.summaries),
      Named("posterior") = posterior);
}

Curve curve_from_r(SEXP curve) {
  const Vector axis = vector_from_r(field(curve, "axis"));
  const Matrix table = matrix_from_r(field(curve, "panels"));
  check_consistent(table.rows() == kPanelNodes + 2 && table.columns() > 0, "The posterior");
  Curve out{{{axis.at(0), axis.at(1)}, axis.at(2), axis.at(3)}, {{}, axis.at(4)}};
  for (Index i = 0; i < table.columns(); ++i) {
    Panel& panel = out.panels.panels.emplace_back(Panel{table(0, i), table(1, i)});
    std::copy_n(table.column(i) + 2, kPanelNodes, panel.log_values.begin());
  }
  return out;
}

Quadrature quadrature_from_r(SEXP quadrature) {
  Quadrature out;
  for (SEXP curve : Rcpp::List(field(quadrature, "curves"))) {
    out.marginals.push_back({curve_from_r(curve)});
  }
  for (SEXP curve : Rcpp::List(field(quadrature, "slices")))
    out.slices.push_back(curve_from_r(curve));
  out.slice_places = vector_from_r(field(quadrature, "slice_places"));
  const int size = count_of(out.marginals);
  check_consistent(size == 1 || (size == 2 && !out.slices.empty() &&
                                 out.slices.size() == out.slice_places.size()),
                   "The posterior");
  return out;
}

Matrix draws_from_r(SEXP draws, int chains) {
  Matrix result = matrix_from_r(draws);
  check_consistent(chains >= 1 && result.rows() >= chains && result.rows() % chains == 0,
                   "The number of chains");
  return result;
}

}  // namespace thetahat
