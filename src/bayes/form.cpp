#include "bayes/form.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "expr/structure.h"
#include "likelihood/traits.h"

namespace thetahat {
namespace {

using Flags = Flags;

bool is_any(const Distribution* distribution, std::initializer_list<std::string_view> keys) {
  return distribution != nullptr &&
         std::find(keys.begin(), keys.end(), distribution->signature().key) != keys.end();
}

Expr argument(const Part& part, int position) {
  return part["argument" + std::to_string(position + 1)];
}

// The slots that `roots` use and that are not held.
Flags free_slots(const Model& model, const std::vector<Expr>& roots) {
  Flags used = slots_used(roots, count_of(model.slots));
  for (int k = 0; k < count_of(used); ++k) used[k] = used[k] && !model.slots[k].held;
  return used;
}

bool is_known(const Model& model, Expr root) {
  const Flags used = free_slots(model, {root});
  return std::find(used.begin(), used.end(), true) == used.end();
}

// The slot of which `root` is a known multiple, or -1.
int multiple_of(const Model& model, Expr root) {
  if (root.node().kind == NodeKind::kSlot) return is_known(model, root) ? -1 : root.node().index;
  if (!root.is(kMultiply) && !root.is(kDivide)) return -1;
  if (is_known(model, root.argument(1))) return multiple_of(model, root.argument(0));
  const bool scaled = root.is(kMultiply) && is_known(model, root.argument(0));
  return scaled ? multiple_of(model, root.argument(1)) : -1;
}

// The linear predictor under the usual inverse links of a positive mean or a probability.
Expr under_link(Expr centre) {
  return centre.is(kExp) || centre.is(kLogistic) || centre.is(kNormalCdf) ? centre.argument(0)
                                                                          : centre;
}

// sqrt(known + s^2) counts as linear in s.
Expr under_root(Expr sd) {
  if (!sd.is(kSqrt)) return sd;
  return substitute(sd.argument(0), [](Expr node) {
    const bool squared = node.is(kMultiply) && node.argument(0).id == node.argument(1).id &&
                         node.argument(0).node().kind == NodeKind::kSlot;
    return squared ? node.argument(0) : Expr{};
  });
}

bool is_complete(const Part& part) {
  return !part.has("exact") && !part.has("truncate_lower") && !part.has("truncate_upper") &&
         !part.has("dependent");
}

// Flags the slots that are factors of a product.
void find_factors(Expr product, Flags& slots) {
  if (slot_of(product) >= 0) slots[slot_of(product)] = true;
  if (!product.is(kMultiply) && !product.is(kDivide) && !product.is(kSqrt)) return;
  if (product.is(kMultiply) && product.argument(0).id == product.argument(1).id) return;
  for (int k = 0; k < product.node().arity(); ++k) find_factors(product.argument(k), slots);
}

bool read_normal(const Model& model, const PartDistributions& distributions, Form& form) {
  std::vector<Expr> means;
  for (int k = 0; k < count_of(model.parts); ++k) {
    const Part& part = model.parts[k];
    if (!is_any(distributions[k], {"norm"}) || !is_complete(part)) return false;
    const int slot = multiple_of(model, argument(part, 1));
    if (slot < 0 && !is_known(model, argument(part, 1))) return false;
    if (k > 0 && slot != form.sigma_slot) return false;
    form.sigma_slot = slot;
    means.push_back(argument(part, 0));
  }
  const Flags used = free_slots(model, means);
  if (form.sigma_slot >= 0) {
    const Slot& sigma = model.slots[form.sigma_slot];
    if (sigma.kind != Slot::Kind::kScalar || used[form.sigma_slot]) return false;
    form.layout.sigma = sigma.offset;
  }
  if (!std::all_of(means.begin(), means.end(), [&](Expr mean) { return is_affine(mean, used); })) {
    return false;
  }
  const Flags coefficients = parameters_of(model, used);
  form.layout.dimension = model.dimension;
  for (int j = 0; j < model.dimension; ++j) {
    if (coefficients[j]) form.layout.coefficients.push_back(j);
  }
  return true;
}

Conjugacy read_counts(const Model& model, const PartDistributions& distributions) {
  const Part& part = model.parts[0];
  const Distribution* distribution = distributions[0];
  const bool beta = is_any(distribution, {"bern", "binom", "geom", "nbinom"});
  if (model.parts.size() > 1 || !(beta || is_any(distribution, {"pois", "exp", "gamma"}))) {
    return Conjugacy::kNone;
  }
  const bool right_censored =
      is_any(distribution, {"exp"}) && !part.has("censor_upper") && !part.has("truncate_upper");
  const Expr last = argument(part, distribution->arity() - 1);
  const int slot = multiple_of(model, last);
  const bool suits = slot >= 0 && model.slots[slot].kind != Slot::Kind::kLinear &&
                     (!beta || last.node().kind == NodeKind::kSlot) &&
                     (distribution->arity() == 1 || is_known(model, argument(part, 0))) &&
                     (is_complete(part) || right_censored);
  return !suits ? Conjugacy::kNone : beta ? Conjugacy::kBeta : Conjugacy::kGamma;
}

bool is_concave(const Model& model, const Part& part, const Distribution* distribution) {
  if (!is_any(distribution, {"bern", "binom", "pois"}) || !is_complete(part)) return false;
  const Expr predictor = under_link(argument(part, distribution->arity() - 1));
  return is_affine(predictor, free_slots(model, {predictor}));
}

}  // namespace

Flags safe_when_flat(const Model& model, const PartDistributions& distributions) {
  std::vector<Expr> linear;
  std::vector<Expr> others;
  for (int k = 0; k < count_of(model.parts); ++k) {
    const Part& part = model.parts[k];
    const Distribution* distribution = distributions[k];
    if (distribution == nullptr) others.push_back(part["log_likelihood"]);
    for (int i = 0; distribution != nullptr && i < distribution->arity(); ++i) {
      const Argument& about = distribution->signature().arguments[i];
      const std::string_view name = about.name;
      const Expr value = argument(part, i);
      if (i == distribution->signature().centre && about.domain == Domain::kReal &&
          !is_any(distribution, {"unif"})) {
        linear.push_back(value);
      } else if (name == "prob" || name == "lambda" || name == "mu") {
        linear.push_back(under_link(value));
      } else if (name == "sd" || name == "sdlog") {
        linear.push_back(under_root(value));
      } else {
        others.push_back(value);
      }
    }
  }
  Flags slots = free_slots(model, linear);
  const Flags elsewhere = slots_used(others, count_of(slots));
  for (int k = 0; k < count_of(slots); ++k) slots[k] = slots[k] && !elsewhere[k];
  if (!linear.empty()) slots = linear_slots(linear, slots);

  // A submodel of a parameter that enters nonlinearly, as a rate does, is no safer than the rate.
  for (int k = 0; k < count_of(slots); ++k) {
    if (model.slots[k].kind != Slot::Kind::kLinear) continue;
    for (const Part& part : model.parts) {
      for (const auto& [name, value] : part.expressions) {
        Flags own(slots.size());
        own[k] = true;
        const Expr predictor = under_link(value);
        const bool is_argument = name == "link" || name.rfind("argument", 0) == 0;
        if (is_argument && free_slots(model, {predictor}) == own && is_affine(predictor, own)) {
          slots[k] = true;
        }
      }
    }
  }
  return parameters_of(model, slots);
}

Ranges natural_ranges(const Model& model, const PartDistributions& distributions) {
  std::vector<Expr> roots = log_likelihoods(model);
  std::vector<Expr> centres;
  std::vector<Expr> locations;
  Flags factors(model.slots.size());
  for (int k = 0; k < count_of(model.parts); ++k) {
    if (distributions[k] == nullptr) {
      const auto without_roots = [](Expr node) {
        return node.is(kSqrt) ? node.graph->constant(2) : Expr{};
      };
      centres.push_back(substitute(roots[k], without_roots));
      continue;
    }
    const Signature& signature = distributions[k]->signature();
    for (int i = 0; i < distributions[k]->arity(); ++i) {
      const Expr value = argument(model.parts[k], i);
      const Domain domain = signature.arguments[i].domain;
      if (domain == Domain::kPositive) find_factors(value, factors);
      if (domain == Domain::kReal) locations.push_back(value);
      if (domain == Domain::kReal || i == signature.centre) centres.push_back(value);
    }
  }
  const Flags signed_slots = slots_used(centres, count_of(factors));
  const Flags located = slots_used(locations, count_of(factors));
  for (int k = 0; k < count_of(factors); ++k) {
    if (signed_slots[k]) roots.push_back(-model.slot(k));
    if (factors[k] && !located[k]) roots.push_back(sqrt(model.slot(k)));
  }
  return implied_ranges(model, roots);
}

Form read_form(const Model& model, const PartDistributions& distributions) {
  Form form;
  if (read_normal(model, distributions, form)) {
    form.conjugacy = Conjugacy::kNormal;
    form.concave = form.sigma_slot < 0;
    return form;
  }
  form = {};
  form.conjugacy = read_counts(model, distributions);
  form.concave = model.parts.size() == 1 && is_concave(model, model.parts[0], distributions[0]);
  return form;
}

}  // namespace thetahat
