#include "likelihood/start_plan.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "expr/structure.h"
#include "likelihood/plan.h"
#include "likelihood/summary.h"
#include "likelihood/traits.h"
#include "likelihood/unlink.h"
#include "linear/design.h"

namespace thetahat {
namespace {

constexpr int kTargets = 3;

// Pooling passes over the rows to find a constant in each design. An intercept shows on a few.
Model with_targets(Model model) {
  for (int k = 0; k < kTargets; ++k) {
    model.slots.push_back({Slot::Kind::kScalar, model.dimension++, 1, true});
  }
  for (Part& part : model.parts) {
    std::vector<SlotData>& slots = part.rows.slots;
    slots.resize(model.slots.size());
    const auto lacks_intercept = [](const SlotData& slot) {
      return slot.design && !slot.design->has_intercept();
    };
    if (std::none_of(slots.begin(), slots.end(), lacks_intercept))
      part.rows.view = part.rows.view.slice(0, 8);
  }
  return model;
}

Flags unheld_slots(const Model& model) {
  Flags flags;
  flags.reserve(model.slots.size());
  for (const Slot& slot : model.slots) flags.push_back(!slot.held);
  return flags;
}

bool any_of(const Flags& flags) {
  return std::find(flags.begin(), flags.end(), true) != flags.end();
}

Flags open_slots_in(Expr a, const Flags& open) {
  Flags used = slots_used({a}, count_of(open));
  for (int k = 0; k < count_of(open); ++k) used[k] = used[k] && open[k];
  return used;
}

bool has_location(const Signature& signature) {
  return signature.arguments[signature.centre].domain == Domain::kReal &&
         signature.upper.argument < 0;
}

bool has_heavy_tails(const Signature& signature) {
  const std::string_view key = signature.key;
  return key == "cauchy" || key == "student";
}

// What least squares compares, for a component whose other arguments are near `guess`.
Equation working_equation(const Part& part, const Component& component, const Vector& guess) {
  const Signature& signature = component.distribution->signature();
  const Expr y = part[component.at];
  const bool by_logs = signature.values == Values::kOpen && signature.upper.value == kInfinity;
  std::vector<Expr> arguments;
  for (int k = 0; k < count_of(guess); ++k) {
    const Expr own = part[component.arguments[k]];
    const bool stays = k == signature.centre || !own.node().uses_parameters;
    arguments.push_back(stays ? own : y.graph->constant(guess[k]));
  }
  const Expr centre = arguments[signature.centre];
  if (has_location(signature)) return {centre, by_logs ? log(y) : y};
  const Expr mean = component.distribution->mean(arguments.data());
  if (!by_logs) return {mean, y};
  return {log(std::string_view(signature.name) == "gamma" ? mean : centre),
          log(maximum(y, 1e-300))};
}

}  // namespace

StartPlan::StartPlan(const LikelihoodPlan& plan, ThreadPool& thread_pool)
    : model(with_targets(plan.model)),
      pooling(model, thread_pool),
      first_target(pooling.model().dimension - kTargets),
      regressed(plan.model.dimension, false),
      aimed(pooling.model().dimension, false) {
  for (int part = 0; part < count_of(model.parts); ++part) {
    model.parts[part].rows.view = plan.model.parts[part].rows.view;
  }
  Flags open = unheld_slots(model);
  for (int slot = 0; slot < count_of(plan.model.slots); ++slot) {
    const int first = model.slots[slot].offset;
    if (first < plan.dimension && model.slots[slot].size > 0 && plan.edges.bounded()[first])
      open[slot] = false;
  }
  for (const Component& component : plan.request.components) {
    is_mixture |= component.is_mixed;
    guessed.push_back(plan_aims(component, open));
    const Signature& signature = component.distribution->signature();
    may_be_multimodal |=
        component.is_mixed || has_heavy_tails(signature) || component.at != "response";
  }
  for (Guessed& one : guessed) {
    const auto is_peer = [&](const Guessed& other) {
      return other.component.is_mixed && other.component.part == one.component.part;
    };
    if (!one.component.is_mixed) continue;
    one.rank = static_cast<int>(std::count_if(guessed.data(), &one, is_peer));
    one.mixed = static_cast<int>(std::count_if(guessed.begin(), guessed.end(), is_peer));
  }
  plan_regression(plan, thread_pool);
  annotate_expressions(plan, open, thread_pool);
}

// Takes the slots that it covers out of `open`.
StartPlan::Guessed StartPlan::plan_aims(const Component& component, Flags& open) {
  const Model& pooled = pooling.model();
  const Part& part = pooled.parts[component.part];
  const Signature& signature = component.distribution->signature();
  Guessed result;
  result.component = component;
  result.at = std::make_shared<const RowFunction>(part[component.at], pooled.slots, 0);
  std::vector<std::pair<Expr, int>> arguments;
  for (int k = 0; k < component.distribution->arity(); ++k) {
    const Expr argument = part[component.arguments[k]];
    const bool is_known = !any_of(open_slots_in(argument, unheld_slots(pooled)));
    result.known.push_back(is_known ? std::make_shared<const RowFunction>(argument, pooled.slots, 0)
                                    : nullptr);
    if (!is_known)
      arguments.insert(k == signature.centre ? arguments.begin() : arguments.end(), {argument, k});
  }
  if (part[component.at].node().uses_parameters) {
    Flags still_open = open;
    result.shift = plan_aim({{part[component.at], 0}}, still_open);
    if (result.shift) {
      for (const int j : result.shift->parameters) aimed[j] = false;
    }
  }
  const Expr centre = part[component.arguments[signature.centre]];
  if (component.is_mixed && has_location(signature) && centre.node().varies_by_row) {
    const Expr y = signature.values == Values::kOpen ? log(part[component.at]) : part[component.at];
    Flags still_open = open;
    if (!y.node().uses_parameters) result.through = plan_aim({{centre - y, 0}}, still_open);
  }
  // The two ends of a support may share their parameters.
  std::vector<std::vector<std::pair<Expr, int>>> groups;
  for (const auto& argument : arguments) {
    if (groups.empty() || signature.lower.argument < 0) groups.emplace_back();
    groups.back().push_back(argument);
  }
  for (const auto& group : groups) {
    if (std::optional<Aim> aim = plan_aim(group, open)) result.aims.push_back(std::move(*aim));
  }
  return result;
}

std::optional<StartPlan::Aim> StartPlan::plan_aim(
    const std::vector<std::pair<Expr, int>>& arguments, Flags& open) {
  const Model& pooled = pooling.model();
  Flags unknown(open.size(), false);
  Expr misfit = pooled.graph->constant(0);
  Aim aim;
  for (const auto& [argument, k] : arguments) {
    const Flags own = open_slots_in(argument, open);
    const Expr target = pooled.slot(count_of(pooled.slots) - kTargets + k);
    const std::optional<Equation> equation = unlink({argument, target}, own);
    if (!equation) return {};
    if (!any_of(own)) continue;
    for (int slot = 0; slot < count_of(own); ++slot) unknown[slot] = unknown[slot] || own[slot];
    const Expr gap = equation->left - equation->right;
    // A row that cannot meet its target, such as one with no exposure, is left out.
    misfit = misfit - select(less(abs(equation->right), kInfinity), square(gap), 0);
    if (arguments.size() == 1 && slot_of(argument) >= 0) aim.bare_argument = k;
  }
  if (!any_of(unknown)) return {};
  std::vector<Slot> slots = pooled.slots;
  for (int slot = 0; slot < count_of(slots); ++slot) {
    slots[slot].held = !unknown[slot];
    if (!unknown[slot]) continue;
    open[slot] = false;
    aimed[slots[slot].offset] = true;
    aim.parameters.push_back(slots[slot].offset);
  }
  if (aim.bare_argument < 0) aim.misfit = std::make_shared<const RowFunction>(misfit, slots, 2);
  return aim;
}

// On the plan's own rows, for a component whose data are free of parameters.
Vector StartPlan::first_guess(const Component& component, ThreadPool& thread_pool) const {
  const Part& part = model.parts[component.part];
  const int arity = component.distribution->arity();
  if (part[component.at].node().uses_parameters) return Vector(arity, 1.0);
  const auto at = std::make_shared<const RowFunction>(part[component.at], model.slots, 0);
  const SampleSummary summary = summarize(sorted_sample(at, part.rows, nullptr, thread_pool));
  return component.distribution->guess(summary, Vector(arity, kNaN));
}

// Under a link, a constant is start enough. Least squares serves a location, and any curve.
void StartPlan::plan_regression(const LikelihoodPlan& plan, ThreadPool& thread_pool) {
  Model curve = plan.model;
  curve.parts.clear();
  std::vector<Expr> means;
  for (const Component& component : plan.request.components) {
    const Part& part = model.parts[component.part];
    const Signature& signature = component.distribution->signature();
    const Expr centre = part[component.arguments[signature.centre]];
    const Flags own = open_slots_in(centre, unheld_slots(model));
    if (component.is_mixed || part[component.at].node().uses_parameters || !any_of(own) ||
        signature.upper.argument == signature.centre) {
      continue;
    }
    const bool is_curve = !unlink({centre, part[component.at]}, own);
    const bool is_line =
        has_location(signature) && is_affine(centre, own) && centre.node().varies_by_row;
    if (!is_curve && !is_line) continue;
    may_be_multimodal |= is_curve;
    const Equation equation =
        working_equation(part, component, first_guess(component, thread_pool));
    Part& added = curve.parts.emplace_back();
    added.rows = plan.model.parts[component.part].rows;
    added.expressions = {{"mean", equation.left}, {"response", equation.right}};
    if (part.has("counts")) added.expressions["scale"] = sqrt(part["counts"]);
    const Expr spread = part[component.arguments.back()];
    if (has_location(signature) && !spread.node().uses_parameters) {
      added.expressions["scale"] =
          (added.has("scale") ? added["scale"] : curve.graph->constant(1)) / spread;
    }
    means.push_back(equation.left);
    regression_parts.push_back(component.part);
  }
  if (means.empty()) return;
  regressed = parameters_used(curve, means);
  CurveRequest request = {
      plan.request.bounds, plan.request.search_ranges, plan.request.magnitudes, {}};
  request.options.tolerance = 1e-4;
  for (int j = 0; j < curve.dimension; ++j) {
    Range& bound = request.bounds[j];
    if (!bound.is_point()) bound = regressed[j] ? bound.within(plan.domains[j]) : Range{1, 1};
  }
  for (Slot& slot : curve.slots) slot.held = slot.held || slot.size == 0 || !regressed[slot.offset];
  regression = std::make_unique<const CurvePlan>(curve, request, thread_pool);
}

void StartPlan::add_expression(int part, Expr expression, Expr target) {
  annotated_expressions.emplace_back(expression, target, pooling.model().slots,
                                     pooling.model().dimension);
  annotate_parts.push_back(part);
}

void StartPlan::annotate_expressions(const LikelihoodPlan& plan, const Flags& open,
                                     ThreadPool& thread_pool) {
  if (!any_of(open)) return;
  may_be_multimodal = true;
  const Model& pooled = pooling.model();
  Flags unannotated = open;
  for (const Component& component : plan.request.components) {
    const Part& part = pooled.parts[component.part];
    const Vector guess = first_guess(component, thread_pool);
    for (int k = 0; k < count_of(guess); ++k) {
      const Expr argument = part[component.arguments[k]];
      const Flags own = open_slots_in(argument, unannotated);
      if (!any_of(own)) continue;
      const bool follows_data = k == component.distribution->signature().centre &&
                                !part[component.at].node().uses_parameters;
      const Equation equation = follows_data ? working_equation(part, component, guess)
                                             : Equation{argument, pooled.graph->constant(guess[k])};
      add_expression(component.part, equation.left, equation.right);
      for (int slot = 0; slot < count_of(own); ++slot)
        unannotated[slot] = unannotated[slot] && !own[slot];
    }
  }
  for (int part = 0; part < count_of(pooled.parts); ++part) {
    const Expr root = pooled.parts[part]["log_likelihood"];
    if (any_of(open_slots_in(root, unannotated)))
      add_expression(part, root, pooled.graph->constant(-1));
  }
}

}  // namespace thetahat
