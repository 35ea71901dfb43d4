#include "likelihood/support_constraints.h"

#include <algorithm>
#include <cmath>

#include "expr/structure.h"
#include "likelihood/traits.h"
#include "objective/row_pass.h"

namespace thetahat {

SupportConstraints::SupportConstraints(const Model& model, bool domains)
    : general_(model.parts.size()), bounded_(model.dimension, false) {
  for (int part = 0; part < count_of(model.parts); ++part) {
    if (domains) general_[part] = domain_slacks(model, model.parts[part]["log_likelihood"]);
    for (const Expr slack : find_roughness(model.parts[part]["log_likelihood"]).slacks) {
      const Flags used = slots_used({slack}, count_of(model.slots));
      const auto slot = static_cast<int>(std::find(used.begin(), used.end(), true) - used.begin());
      const bool is_alone = std::count(used.begin(), used.end(), true) == 1;
      if (is_alone && model.slots[slot].held) continue;
      if (is_alone && model.slots[slot].kind != Slot::Kind::kLinear && is_affine(slack, used)) {
        simple_.push_back({part, slot, std::make_shared<const RowFunction>(slack, model.slots, 1)});
        std::fill_n(bounded_.begin() + model.slots[slot].offset, model.slots[slot].size, true);
      } else {
        general_[part].push_back(slack);
      }
    }
  }
}

SupportConstraints::Found SupportConstraints::find(const std::vector<Rows>& rows,
                                                   ThreadPool& thread_pool) const {
  Found found = {Ranges(bounded_.size()), Vector(bounded_.size())};
  if (simple_.empty()) return found;
  const Vector zeros(bounded_.size());
  Ranges extents(bounded_.size(), {kInfinity, -kInfinity});
  for (const Simple& edge : simple_) {
    if (edge.slack->slopes().empty()) continue;
    const Rows& own = rows[edge.part];
    const int offset = edge.slack->slots()[edge.slot].offset;
    const int* codes = own.slots[edge.slot].codes;
    RowPass({{edge.slack, own}}, thread_pool)
        .run(zeros.data(), 1, 1, [&](int, int, RowEvaluator& block) {
          for (int i = 0; i < block.size(); ++i) {
            const double slope = block.slope(0)[i];
            double end = -block.value()[i] / slope;
            if (!std::isfinite(end)) continue;
            // The division may have rounded to the wrong side.
            if (std::abs(slope) != 1) end += std::copysign(4 * kEpsilon * end, slope);
            const int j =
                offset + (codes != nullptr ? codes[own.view[block.position() + i]] - 1 : 0);
            found.bounds[j] =
                found.bounds[j].within(slope > 0 ? Range{end} : Range{-kInfinity, end});
            extents[j] = {std::min(extents[j].lower, end), std::max(extents[j].upper, end)};
          }
        });
  }
  for (int j = 0; j < count_of(extents); ++j) {
    if (extents[j].lower > extents[j].upper) continue;
    const double width = extents[j].upper - extents[j].lower;
    found.spreads[j] = width > 0 ? width : extents[j].upper != 0 ? std::abs(extents[j].upper) : 1;
  }
  return found;
}

}  // namespace thetahat
