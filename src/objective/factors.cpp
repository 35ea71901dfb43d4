#include "objective/factors.h"

namespace thetahat {
namespace {

bool have_same_codes(const Rows& part, int first, int second) {
  const int* a = part.slots[first].codes;
  const int* b = part.slots[second].codes;
  if (a == b || a == nullptr || b == nullptr) return a == b;
  for (Index i = 0; i < part.view.size; ++i) {
    if (a[part.view[i]] != b[part.view[i]]) return false;
  }
  return true;
}

}  // namespace

std::vector<std::vector<int>> slots_by_factor(const std::vector<Slot>& slots,
                                              const std::vector<Rows>& rows) {
  std::vector<std::vector<int>> found;
  for (int k = 0; k < count_of(slots); ++k) {
    int sharing = 0;
    for (const Slot& other : slots) sharing += static_cast<int>(other.offset == slots[k].offset);
    if (slots[k].kind != Slot::Kind::kIndexed || sharing > 1) continue;
    auto factor = found.begin();
    for (; factor != found.end(); ++factor) {
      bool is_same = slots[factor->front()].size == slots[k].size;
      for (const Rows& part : rows) is_same = is_same && have_same_codes(part, factor->front(), k);
      if (is_same) break;
    }
    (factor == found.end() ? found.emplace_back() : *factor).push_back(k);
  }
  return found;
}

}  // namespace thetahat
