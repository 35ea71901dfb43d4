#include "bayes/plan.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "bayes/total.h"
#include "expr/structure.h"
#include "likelihood/traits.h"
#include "objective/level_blocks.h"

namespace thetahat {
namespace {

Level level_of(const PriorModel& prior, const RowTerm& density) {
  const Part& part = prior.model.parts[0];
  Level level{{},
              prior.logarithmic,
              make_term(part["location"], prior.model.slots, part.rows, 1),
              make_term(part["scale"], prior.model.slots, part.rows, 1),
              density};
  for (Index i = 0; i < part.rows.view.size; ++i) {
    level.positions.push_back(part.rows.slots[0].codes[part.rows.view[i]] - 1);
  }
  return level;
}

// Sufficient statistics are dense, so many levels with few rows each are better left as rows.
bool sums_are_smaller(const Model& model, const Form& form) {
  double rows = 0;
  for (const Part& part : model.parts) rows += static_cast<double>(part.rows.view.size);
  const double size = count_of(form.layout.coefficients);
  return size <= 30 || size * size < 5 * rows;
}

}  // namespace

void RoundedTerms::add(const Model& model, const Part& part, Expr root) {
  exact.push_back(make_term(for_total_only(root), model.slots, part.rows, 2));
  rounded.push_back(exact.back());
  const std::vector<Expr> kinks = find_roughness(root).kinks;
  if (kinks.empty()) return;
  has_corners = true;
  std::vector<Slot> slots = model.slots;
  slots.push_back({Slot::Kind::kScalar, model.dimension, 1, true});
  const Expr width = model.graph->slot(count_of(model.slots), false);
  const auto is_kink = [&](Expr node) {
    return std::any_of(kinks.begin(), kinks.end(), [&](Expr kink) { return kink.id == node.id; });
  };

  // A kink is rounded together with its factor, which makes the width free of units.
  const Expr smooth = substitute(root, [&](Expr node) {
    for (int k = 0; k < (node.is(kMultiply) ? 2 : node.is(kDivide) ? 1 : 0); ++k) {
      if (!is_kink(node.argument(k))) continue;
      const Expr factor = node.is(kDivide) ? 1 / node.argument(1) : node.argument(1 - k);
      return sign(factor) * rounded_abs(node.argument(k).argument(0) * factor, width);
    }
    return is_kink(node) ? rounded_abs(node.argument(0), width) : Expr{};
  });
  rounded.back() = make_term(smooth, slots, part.rows, 2);
}

BayesPlan::BayesPlan(const Model& user_model, BayesRequest user_request, ThreadPool& thread_pool)
    : model(user_model),
      request(std::move(user_request)),
      form(read_form(model, request.distributions)),
      edges(model) {
  const bool exact = request.method == BayesMethod::kExact;
  if (form.conjugacy == Conjugacy::kNormal && (exact || sums_are_smaller(model, form))) {
    Vector held;
    for (const Range& range : request.ranges) held.push_back(range.is_point() ? range.lower : 0);
    reducer.emplace(model, form, std::move(held));
  } else {
    for (const Part& part : model.parts) likelihood.add(model, part, part["log_likelihood"]);
  }
  if (exact) return;

  for (const PriorModel& each : request.priors) {
    for (const Part& part : each.model.parts) prior.add(each.model, part, part["log_prior"]);
    const bool is_level = each.model.parts.size() == 1 && each.model.parts[0].has("location");
    if (is_level && request.method != BayesMethod::kQuadrature) {
      levels.push_back(level_of(each, prior.exact.back()));
    }
    plain_priors = plain_priors && each.model.slots.size() == 1;
  }
  for (const ConstantPrior& each : request.constant_priors) {
    if (each.distribution == nullptr) continue;
    plain_priors = plain_priors && std::string_view(each.distribution->signature().key) == "norm";
  }
  if (request.method == BayesMethod::kMap && !reducer && !has_corners()) {
    layout = find_level_blocks(model);
    for (const PriorModel& each : request.priors) {
      if (layout && !keeps_blocks(each.model, *layout)) layout = nullptr;
    }
  }
  if (reducer || form.concave) return;

  // The likelihood's search leaves alone the parameters that only priors use.
  const Flags used = parameters_of(model, Flags(model.slots.size(), true));
  request.search.bounds = request.ranges;
  for (int j = 0; j < model.dimension; ++j) {
    if (!used[j]) request.search.bounds[j] = {1, 1};
  }
  LikelihoodRequest rough = request.search;
  rough.options = {AscentMethod::kNewton, 1e-3, 0};
  search = std::make_unique<const LikelihoodPlan>(model, rough, thread_pool);
}

std::vector<Rows> BayesPlan::rows() const {
  std::vector<Rows> all;
  all.reserve(model.parts.size());
  for (const Part& part : model.parts) all.push_back(part.rows);
  return all;
}

}  // namespace thetahat
