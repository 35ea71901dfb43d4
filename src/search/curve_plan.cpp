#include "search/curve_plan.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "dist/checked.h"
#include "expr/arithmetic.h"
#include "expr/structure.h"
#include "objective/host_tolerance.h"

namespace thetahat {
namespace {

constexpr double kHostNoisyTolerance = 1e-2;
constexpr double kHostRankTolerance = 1e-7;

template <typename Flags>
std::vector<char> by_parameter(const Model& model, const Flags& of_slots, bool in_all) {
  std::vector<char> flags(model.dimension, static_cast<char>(in_all));
  for (int k = 0; k < count_of(model.slots); ++k) {
    if (of_slots[k] == in_all) continue;
    std::fill_n(flags.begin() + model.slots[k].offset, model.slots[k].size, !in_all);
  }
  return flags;
}

// The slots under a step function or, if `kinks` count, under abs, pmin or pmax.
Flags rough_slots(const std::vector<Expr>& roots, int slots, bool kinks) {
  Graph& graph = *roots.front().graph;
  const Flags needed = nodes_needed(roots);
  std::vector<Expr> found;
  for (int id = 0; id < count_of(needed); ++id) {
    const Expr node = graph.at(id);
    if (!needed[id] || node.node().operation == nullptr || !node.node().uses_parameters) continue;
    const bool is_kink =
        node.is(kSupported) || node.is(kAbs) || node.is(kMinimum) || node.is(kMaximum);
    if (node.node().operation->partial == nullptr || (kinks && is_kink)) {
      found.push_back(node.is(kSupported) ? node.argument(1) : node);
    }
  }
  return slots_used(found, slots);
}

std::vector<std::vector<int>> find_components(
    const std::vector<AnnotatedExpression>& annotated_expressions, const ParameterSpace& space) {
  const auto is_searched = [&](int j) { return space.linear[j] == 0 && !space.is_fixed(j); };
  std::vector<int> labels(space.size());
  std::iota(labels.begin(), labels.end(), 0);
  for (const AnnotatedExpression& annotated : annotated_expressions) {
    for (const Summand& term : annotated.terms) {
      int label = -1;
      for (const int j : annotated[term.node].parameters) {
        if (!is_searched(j)) continue;
        if (label < 0) label = labels[j];
        std::replace(labels.begin(), labels.end(), int{labels[j]}, label);
      }
    }
  }
  std::map<int, std::vector<int>> groups;
  for (int j = 0; j < space.size(); ++j) {
    if (is_searched(j)) groups[labels[j]].push_back(j);
  }
  std::vector<std::vector<int>> components;
  components.reserve(groups.size());
  for (auto& group : groups) components.push_back(std::move(group.second));
  return components;
}

std::vector<int> find_amplitudes(const std::vector<int>& component,
                                 const std::vector<AnnotatedExpression>& annotated_expressions,
                                 const ParameterSpace& space) {
  std::vector<char> inside(space.size(), 0);
  std::vector<char> outside(space.size(), 0);
  for (const AnnotatedExpression& annotated : annotated_expressions) {
    for (const Summand& term : annotated.terms) {
      const std::vector<int>& used = annotated[term.node].parameters;
      const bool is_own = std::find_first_of(used.begin(), used.end(), component.begin(),
                                             component.end()) != used.end();
      for (const int j : used) (is_own ? inside : outside)[j] = 1;
    }
  }
  std::vector<int> amplitudes;
  for (int j = 0; j < space.size(); ++j) {
    if (space.linear[j] != 0 && inside[j] != 0 && outside[j] == 0) amplitudes.push_back(j);
  }
  return amplitudes;
}

Ranges or_unbounded(Ranges ranges, int dimension) {
  ranges.resize(dimension);
  return ranges;
}

}  // namespace

CurveForm::CurveForm(const Model& model, const Ranges& bounds) : terms(residual_terms(model)) {
  std::vector<Expr> roots;
  for (const Part& part : model.parts) {
    roots.push_back(part.has("scale") ? (part["mean"] - part["response"]) * part["scale"]
                                      : part["mean"]);
    scales.push_back(part.has("scale") ? make_term(part["scale"], model.slots, {}, 0) : RowTerm{});
    if (!part.has("constraint")) continue;
    violations.push_back(make_term(equal(part["constraint"], 0), model.slots, part.rows, 0));
  }
  for (const Range& range : bounds) {
    space.lower.push_back(range.lower);
    space.upper.push_back(range.upper);
  }
  Flags unheld;
  unheld.reserve(model.slots.size());
  for (const Slot& slot : model.slots) unheld.push_back(!slot.held);
  space.linear = by_parameter(model, linear_slots(roots, unheld), true);
  rough = by_parameter(model, rough_slots(roots, count_of(model.slots), true), false);
  jumping = by_parameter(model, rough_slots(roots, count_of(model.slots), false), false);
  is_smooth = model.graph->externals().empty() && std::count(rough.begin(), rough.end(), 1) == 0;
}

CurvePlan::CurvePlan(const Model& model, const CurveRequest& request, ThreadPool& thread_pool)
    : model(model),
      request(request),
      pooling(model, thread_pool),
      full(model, or_unbounded(request.bounds, model.dimension)),
      pooled(pooling.changes_nothing()
                 ? full
                 : CurveForm(pooling.model(),
                             pooling.pool(or_unbounded(request.bounds, model.dimension)))),
      calls_host(!model.graph->externals().empty()),
      search_ranges(pooling.pool(or_unbounded(request.search_ranges, model.dimension))) {
  for (const Part& part : model.parts) {
    if (!part.has("factor")) continue;
    means.push_back(std::make_shared<const RowFunction>(part["mean"], model.slots, 1));
  }
  const Model& simple = pooling.model();
  for (int k = 0; k < count_of(simple.parts); ++k) {
    const Part& part = simple.parts[k];
    annotated_expressions.emplace_back(part["mean"], part["response"], simple.slots,
                                       simple.dimension);
    pooled.terms[k].rows = pooling.rows(part.rows);
    for (const AnnotatedNode& node : annotated_expressions.back().nodes) {
      has_waves |= node.is_wave() && !node.parameters.empty();
    }
  }
  components = find_components(annotated_expressions, pooled.space);
  for (const std::vector<int>& component : components) {
    amplitudes.push_back(find_amplitudes(component, annotated_expressions, pooled.space));
  }
  if (calls_host) loosen_for_differences(this->request.options);
}

void loosen_for_differences(DescentOptions& options) {
  options.tolerance = std::max(options.tolerance, kHostTolerance);
  options.noisy_tolerance = kHostNoisyTolerance;
  options.rank_tolerance = kHostRankTolerance;
}

std::vector<Rows> CurvePlan::rows() const {
  std::vector<Rows> all;
  all.reserve(model.parts.size());
  for (const Part& part : model.parts) all.push_back(part.rows);
  return all;
}

}  // namespace thetahat
