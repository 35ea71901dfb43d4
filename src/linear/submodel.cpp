#include "linear/submodel.h"

#include <algorithm>
#include <map>

#include "linear/basis.h"

namespace thetahat {
namespace {

Origin narrow_origin(const Design& design, const Origin& origin, const Design& part,
                     const std::vector<int>& columns) {
  Origin result{{origin.basis.centres, Vector(columns.size()), {}, {}}, 0};
  if (!part.has_intercept()) return result;
  result.response_shift = origin.response_shift;
  for (const int j : part.dense()) {
    if (part.centrable(j)) continue;
    for (const Share& share : in_basis_columns(design, origin.basis, columns[j])) {
      if (share.position == 0) result.basis.shifts[j] += share.factor.high;
    }
  }
  return result;
}

// Column j of the submodel's basis, on the full model's.
Combination on_full_basis(const Design& design, const Origin& origin, const Submodel& part,
                          const std::vector<int>& columns, int j) {
  if (part.design.centrable(j) && design.centrable(columns[j])) return {{columns[j], {1}}};
  std::map<int, DoubleDouble> sums;
  for (const Share& user : in_user_columns(part.design, part.origin.basis, j)) {
    for (const Share& share : in_basis_columns(design, origin.basis, columns[user.position])) {
      sums[share.position] = sums[share.position] + user.factor * share.factor;
    }
  }
  Combination result;
  for (const auto& [position, factor] : sums) result.push_back({position, factor});
  return result;
}

}  // namespace

Submodel submodel(const Design& design, const Origin& origin, const CrossProducts& sums,
                  const std::vector<int>& columns) {
  const int p = count_of(columns);
  Submodel part{design.select(columns), {}, {}};
  part.origin = narrow_origin(design, origin, part.design, columns);
  part.sums = {{p + 1, p + 1}, sums.precise, sums.observations, sums.log_weights, sums.ranges};
  std::vector<Combination> made(p + 1);
  for (int j = 0; j < p; ++j) made[j] = on_full_basis(design, origin, part, columns, j);
  made[p].push_back({design.width(), {1}});
  if (part.origin.response_shift != origin.response_shift) {
    made[p].push_back({0, {origin.response_shift}});
  }
  for (int j = 0; j <= p; ++j) {
    for (int i = 0; i <= j; ++i) {
      for (const Share& left : made[i]) {
        for (const Share& right : made[j]) {
          const auto [row, column] = std::minmax(left.position, right.position);
          part.sums.gram.add(i, j, left.factor * right.factor * sums.gram(row, column));
        }
      }
    }
  }
  return part;
}

}  // namespace thetahat
