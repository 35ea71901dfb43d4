#include "objective/level_blocks.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "linear/design.h"

namespace thetahat {
namespace {

constexpr int kMinLocalCount = 48;

// The level of each parameter that one factor owns, and -1 for the others. The factor is known by
// the `index` of its slots, or by the `codes` that a design reads.
struct Candidate {
  int index;
  const int* codes;
  std::vector<int> blocks;
  int local_count = 0;
};

}  // namespace

SharedLayout find_level_blocks(const Model& model) {
  if (model.dimension < kMinLocalCount) return nullptr;
  std::vector<Candidate> candidates;
  const auto add_parameter = [&](int index, const int* codes, int j, int level) {
    auto found = std::find_if(candidates.begin(), candidates.end(), [&](const Candidate& other) {
      return other.index == index && other.codes == codes;
    });
    if (found == candidates.end()) {
      found = candidates.insert(found, {index, codes, std::vector<int>(model.dimension, -1)});
    }
    found->blocks[j] = level;
    ++found->local_count;
  };
  for (int k = 0; k < count_of(model.slots); ++k) {
    const Slot& slot = model.slots[k];
    // Slots that share a run, as in skill[home] - skill[away], join its levels.
    const auto shares_run = [&](const Slot& other) { return other.offset == slot.offset; };
    if (std::count_if(model.slots.begin(), model.slots.end(), shares_run) > 1) return nullptr;
    for (int j = 0; slot.kind == Slot::Kind::kIndexed && j < slot.size; ++j) {
      add_parameter(slot.index, nullptr, slot.offset + j, j);
    }
    const Design* design = model.parts[0].rows.slots[k].design.get();
    if (slot.kind != Slot::Kind::kLinear || design == nullptr) continue;
    for (const Design::Run& run : design->runs()) {
      if (run.codings.size() != 1) continue;
      const Coding& coding = design->coding(run.codings[0]);
      for (int level = 0; level < coding.levels; ++level) {
        const int column = coding.columns[level];
        if (column < 0 || run.offsets[column] < 0) continue;
        add_parameter(-1, coding.codes, slot.offset + run.first + run.offsets[column], level);
      }
    }
  }
  const auto best = std::max_element(
      candidates.begin(), candidates.end(),
      [](const Candidate& a, const Candidate& b) { return a.local_count < b.local_count; });
  if (best == candidates.end() ||
      best->local_count < std::max(kMinLocalCount, model.dimension / 2)) {
    return nullptr;
  }
  return std::make_shared<const BlockLayout>(std::move(best->blocks));
}

bool keeps_blocks(const Model& model, const BlockLayout& layout) {
  for (const Part& part : model.parts) {
    for (Index i = 0; i < part.rows.view.size; ++i) {
      int shared = -1;
      for (int k = 0; k < count_of(model.slots); ++k) {
        const Slot& slot = model.slots[k];
        const bool is_indexed = slot.kind == Slot::Kind::kIndexed;
        const int level = is_indexed ? part.rows.slots[k].codes[part.rows.view[i]] - 1 : 0;
        const int block = layout.blocks[slot.offset + level];
        if (block >= 0 && shared >= 0 && block != shared) return false;
        shared = std::max(shared, block);
      }
    }
  }
  return true;
}

}  // namespace thetahat
