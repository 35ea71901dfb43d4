#include "likelihood/plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "expr/derivative.h"
#include "expr/functions.h"
#include "expr/structure.h"
#include "likelihood/traits.h"
#include "objective/host_tolerance.h"
#include "objective/level_blocks.h"

namespace thetahat {
namespace {

// (z, width): sqrt(z^2 + width^2), with a second derivative that does not cancel.
void run_rounded_abs(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = std::sqrt(x[0][i] * x[0][i] + x[1][i] * x[1][i]);
}

// (z, width, rounded): its first derivative.
void run_rounded_sign(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = x[0][i] / x[2][i];
}

Expr rounded_sign_partial(Expr self, int k) {
  const Expr rounded = self.argument(2);
  return k == 0 ? square(self.argument(1) / rounded) / rounded : self.graph->constant(0);
}

const Operation kRoundedSign = {"rounded_sign", 3, run_rounded_sign, rounded_sign_partial, 1};

Expr rounded_abs_partial(Expr self, int) {
  return self.graph->apply(kRoundedSign, {self.argument(0), self.argument(1), self});
}

const Operation kRoundedAbs = {"rounded_abs", 2, run_rounded_abs, rounded_abs_partial, 2};

// Of one row about its linear predictor, in a model that has no other slot.
Expr expected_information(const Model& model) {
  const Part& part = model.parts[0];
  const Expr slope = differentiate(part["expectation"], {true})[0];
  return part["multiplicity"] * times(slope, slope / part["variance"]);
}

}  // namespace

Expr rounded_abs(Expr z, Expr width) { return z.graph->apply(kRoundedAbs, {z, width}); }

LikelihoodPlan::LikelihoodPlan(const Model& user_model, const LikelihoodRequest& request,
                               ThreadPool& thread_pool)
    : dimension(user_model.dimension),
      model(user_model),
      request(request),
      domains(implied_ranges(model, log_likelihoods(model))),
      centring(model, request.bounds, thread_pool),
      edges(model),
      calls_host(!model.graph->externals().empty()) {
  Ranges& bounds = this->request.bounds;
  bounds.resize(dimension);
  for (int j = 0; j < dimension; ++j) {
    if ((bounds[j].lower > -kInfinity || bounds[j].upper < kInfinity) && centring.mixes(j)) {
      if (linear_inequalities.empty()) linear_inequalities = bounds;
      bounds[j] = {};
    }
    // A logarithm and back would round a parameter over its edge. And bounds that exclude all of
    // the range of a parameter that is only squared choose the other sign.
    if (edges.bounded()[j] && !bounds[j].is_point()) bounds[j] = bounds[j].within(domains[j]);
    if (edges.bounded()[j] || bounds[j].upper <= domains[j].lower) domains[j] = {};
  }
  if (const Part& first = user_model.parts.at(0); first.has("condition")) {
    violations = make_term(equal(first["condition"], 0), user_model.slots, first.rows, 0);
  }
  if (calls_host) {
    this->request.options.tolerance = std::max(request.options.tolerance, kHostTolerance);
  }
  compile();
  // Ties, a penalty, kinks and callbacks all join parameters that no row does.
  if (request.allows_blocks && linear_inequalities.empty() && !request.firth && !is_smoothed() &&
      !calls_host) {
    layout = find_level_blocks(model);
    if (layout && !centring.keeps_blocks(*layout)) layout = nullptr;
  }
  if (!layout) check_dense_size(dimension, dimension);
  starts = std::make_unique<const StartPlan>(*this, thread_pool);
  // Where a spread reaches 0 there is no maximum, but a probability or a weight may end there.
  const auto is_discrete = [](const Component& component) {
    return component.is_mixed || component.distribution->signature().values == Values::kWhole;
  };
  const auto has_ends = [this](Expr root) { return !domain_slacks(model, root).empty(); };
  const std::vector<Expr> roots = log_likelihoods(model);
  if (!request.firth && !is_smoothed() && dimension <= kMaxDenseSize &&
      std::any_of(request.components.begin(), request.components.end(), is_discrete) &&
      std::any_of(roots.begin(), roots.end(), has_ends)) {
    guarded = std::make_unique<const LikelihoodPlan>(*this, Guarded());
  }
}

LikelihoodPlan::LikelihoodPlan(const LikelihoodPlan& plain, Guarded)
    : dimension(plain.dimension),
      model(plain.model),
      request(plain.request),
      domains(plain.domains),
      centring(plain.centring),
      edges(model, true),
      calls_host(plain.calls_host) {
  compile();
}

void LikelihoodPlan::compile() {
  compile_objective();
  find_wide_slots();
  domains.resize(model.dimension);
  request.bounds.resize(model.dimension, {1, 1});
  for (const int j : request.rough) {
    const auto moves = [&](const auto& function) {
      const std::vector<int>& slopes = function->slopes();
      return std::any_of(slopes.begin(), slopes.end(),
                         [&](int slot) { return model.slots[slot].offset == j; });
    };
    if (!request.bounds[j].is_point() && std::none_of(objective.begin(), objective.end(), moves))
      jumping.push_back(j);
  }
}

int LikelihoodPlan::add_setting() {
  model.slots.push_back({Slot::Kind::kScalar, model.dimension, 1, true});
  for (Part& part : model.parts) part.rows.slots.emplace_back();
  return model.dimension++;
}

void LikelihoodPlan::compile_objective() {
  std::vector<Expr> all_kinks;
  std::vector<Expr> all_slacks;
  std::vector<Expr> roots = log_likelihoods(model);
  for (int part = 0; part < count_of(roots); ++part) {
    const std::vector<Expr> own = find_roughness(roots[part]).kinks;
    all_kinks.insert(all_kinks.end(), own.begin(), own.end());
    all_slacks.insert(all_slacks.end(), edges.general(part).begin(), edges.general(part).end());
  }
  kinked = parameters_used(model, all_kinks);
  barred = parameters_used(model, all_slacks);
  const auto function = [this](Expr root, int order) {
    return std::make_shared<const RowFunction>(root, model.slots, order);
  };
  if (!all_kinks.empty() || !all_slacks.empty()) {
    smoothing_parameter = add_setting();
    for (int part = 0; part < count_of(roots); ++part) {
      const Part& own = model.parts[part];
      const Expr weight = own.has("counts") ? sqrt(own["counts"]) : model.graph->constant(1);
      exact.push_back(function(roots[part], 1));
      if (!all_kinks.empty()) observed.push_back(function(roots[part] / weight, 1));
      roots[part] = soften(part);
    }
  }
  for (const Expr root : roots) objective.push_back(function(root, 2));
  if (!request.firth) return;
  information = function(expected_information(model), 2);
  if (information->slopes().empty()) {
    throw std::invalid_argument("Firth's penalty does not depend on the coefficients.");
  }
}

Expr LikelihoodPlan::soften(int part) {
  const auto setting = [this](int position) {
    return model.slot(count_of(model.slots) - (model.dimension - position));
  };
  const Expr root = model.parts[part]["log_likelihood"];
  std::map<int, Expr> rounded;
  for (const Expr kink : find_roughness(root).kinks) {
    const int width = add_setting();
    kinks.push_back({part, width, std::make_shared<const RowFunction>(kink, model.slots, 0)});
    rounded[kink.id] = rounded_abs(kink.argument(0), setting(width));
  }
  Expr soft = substitute(
      root, [&](Expr old) { return rounded.count(old.id) > 0 ? rounded[old.id] : Expr{}; });
  soft = soft * (1 / setting(smoothing_parameter));
  for (const Expr slack : edges.general(part)) {
    barriers.push_back({part, std::make_shared<const RowFunction>(slack, model.slots, 0)});
    soft = soft + log(slack);
  }
  return soft;
}

void LikelihoodPlan::find_wide_slots() {
  for (int slot = 0; slot < count_of(model.slots); ++slot) {
    if (model.slots[slot].kind == Slot::Kind::kScalar || model.slots[slot].held) continue;
    WideSlot wide = {
        slot, {}, std::make_shared<const RowFunction>(model.slot(slot), model.slots, 1)};
    for (int part = 0; part < count_of(model.parts); ++part) {
      const std::vector<int>& slopes = objective[part]->slopes();
      if (std::find(slopes.begin(), slopes.end(), slot) != slopes.end()) wide.parts.push_back(part);
    }
    wide_slots.push_back(std::move(wide));
  }
}

std::vector<Rows> LikelihoodPlan::rows() const {
  std::vector<Rows> all;
  all.reserve(model.parts.size());
  for (const Part& part : model.parts) all.push_back(part.rows);
  return all;
}

}  // namespace thetahat
