#include "likelihood/aliasing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/dense.h"
#include "objective/row_pass.h"

namespace thetahat {
namespace {

// The least share of a centred column's sum of squares that earlier columns must leave unexplained.
constexpr double kMinShare = 1e-12;

// Below this share, what is left may be rounding error from larger columns.
constexpr double kClearShare = 1e-7;

// The cross products of the run of parameters at `offset`, which slots may share. Empty if no part
// uses it.
SymmetricMatrix sum_gram(const LikelihoodPlan& plan, const std::vector<Rows>& rows, int offset,
                         const SharedLayout& whole_layout, ThreadPool& thread_pool) {
  SymmetricMatrix gram;
  const Vector zeros(plan.model.dimension);
  for (const LikelihoodPlan::WideSlot& wide : plan.wide_slots) {
    const Slot& slot = plan.model.slots[wide.slot];
    if (slot.offset != offset || wide.parts.empty() || slot.size == 0) continue;
    std::vector<int> own(slot.size);
    std::iota(own.begin(), own.end(), offset);
    if (gram.size() == 0) gram.reset(slot.size, select_layout(whole_layout, own));
    for (const int part : wide.parts) {
      RowPass pass({{wide.value, rows[part]}}, thread_pool);
      std::vector<SymmetricMatrix> sums(pass.partition_count(1, gram.storage().size()));
      for (SymmetricMatrix& sum : sums) sum.reset(gram.size(), gram.layout());
      pass.run(zeros.data(), 1, count_of(sums), [&](int partition, int, const RowEvaluator& block) {
        add_gram(block.design(wide.slot), nullptr, 0, sums[partition]);
      });
      for (const SymmetricMatrix& sum : sums) gram.storage() += sum.storage();
    }
  }
  gram.mirror_upper();
  return gram;
}

std::set<int> list_offsets(const LikelihoodPlan& plan) {
  std::set<int> offsets;
  for (const LikelihoodPlan::WideSlot& wide : plan.wide_slots) {
    offsets.insert(plan.model.slots[wide.slot].offset);
  }
  return offsets;
}

// Whether the columns that are not all zeros are clearly independent.
bool are_independent(const SymmetricMatrix& gram) {
  std::vector<int> kept;
  Vector scales;
  for (int j = 0; j < gram.size(); ++j) {
    if (gram(j, j) == 0) continue;
    kept.push_back(j);
    scales.push_back(1 / std::sqrt(gram(j, j)));
  }
  bool is_clear = true;
  invert_by_blocks(gram.select(kept, scales), [&](const Matrix& block, const auto&) {
    Subspaces found = {invert_cholesky_factor(block, kClearShare), {}};
    is_clear &= count_of(found.range_space) == block.rows();
    return found;
  });
  return is_clear;
}

// The combination of column j and the earlier ones that is least, from their Cholesky factor.
void find_null(const Matrix& factor, int j, double* null) {
  null[j] = 1;
  for (int k = j; k >= 0; --k) {
    if (k < j) null[k] = factor(k, k) > 0 ? null[k] / factor(k, k) : 0;
    for (int i = 0; i < k; ++i) null[i] -= factor(i, k) * null[k];
  }
}

// The rounding error in that combination's sum of squares.
double rounding_in(const Matrix& factor, int j, const Vector& sizes) {
  Vector null(j + 1);
  find_null(factor, j, null.data());
  double size = 0;
  for (int i = 0; i <= j; ++i) size += std::abs(null[i]) * sizes[i];
  return 10 * kEpsilon * size * size;
}

// Cholesky's method in place and in the columns' own order, passing over those that add nothing.
void flag_dependent(Matrix& gram, const Range* bounds, Flags::iterator flags) {
  const auto size = static_cast<int>(gram.rows());
  Vector sizes(size);
  for (int j = 0; j < size; ++j) {
    double* column = gram.column(j);
    sizes[j] = std::sqrt(column[j]);
    double rest = column[j];
    for (int i = 0; i < j; ++i) {
      double entry = column[i];
      if (gram(i, i) > 0) {
        for (int k = 0; k < i; ++k) entry -= gram(k, i) * column[k];
      }
      column[i] = gram(i, i) > 0 ? entry / gram(i, i) : 0;
      rest -= column[i] * column[i];
    }
    const bool is_clear = rest > kClearShare * column[j] ||
                          (rest > kMinShare * column[j] && rest > rounding_in(gram, j, sizes));
    flags[j] = !bounds[j].is_point() && !is_clear;
    column[j] = flags[j] || bounds[j].is_point() ? 0 : std::sqrt(rest);
  }
}

}  // namespace

Matrix compute_slot_gram(const LikelihoodPlan& plan, const std::vector<Rows>& rows, int offset,
                         ThreadPool& thread_pool) {
  return std::move(sum_gram(plan, rows, offset, nullptr, thread_pool).storage());
}

SlotGrams slot_grams(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                     ThreadPool& thread_pool) {
  SlotGrams grams;
  for (const int offset : list_offsets(plan)) {
    Matrix gram = compute_slot_gram(plan, rows, offset, thread_pool);
    if (gram.size() > 0) grams[offset] = std::move(gram);
  }
  return grams;
}

// A run in blocks is summed densely only if its columns depend on each other.
Aliasing find_aliased(const LikelihoodPlan& plan, const std::vector<Rows>& rows,
                      const LinearEqualityConstraints& ties, ThreadPool& thread_pool) {
  SlotGrams grams;
  std::vector<int> empty;
  for (const int offset : list_offsets(plan)) {
    SymmetricMatrix gram = sum_gram(plan, rows, offset, plan.layout, thread_pool);
    if (!gram.layout()) {
      if (gram.size() > 0) grams[offset] = std::move(gram.storage());
      continue;
    }
    std::vector<int> own;
    for (int j = offset; j < offset + gram.size(); ++j) {
      if (gram(j - offset, j - offset) == 0 && !plan.request.bounds[j].is_point()) own.push_back(j);
    }
    const auto is_mixed = [&](int j) { return plan.centring.mixes(j); };
    if (are_independent(gram) && std::none_of(own.begin(), own.end(), is_mixed)) {
      empty.insert(empty.end(), own.begin(), own.end());
    } else {
      grams[offset] = compute_slot_gram(plan, rows, offset, thread_pool);
    }
  }
  Aliasing aliased = find_aliased(plan, std::move(grams), ties);
  for (const int j : empty) aliased.flags[j] = true;
  return aliased;
}

Aliasing find_aliased(const LikelihoodPlan& plan, SlotGrams grams,
                      const LinearEqualityConstraints& ties) {
  Aliasing aliased{Flags(plan.model.dimension, false), {}};
  Ranges bounds = plan.request.bounds;
  for (const LinearEqualityConstraints::Tie& tie : ties.all()) bounds[tie.pivot] = {0, 0};
  for (auto& entry : grams) {
    const int offset = entry.first;
    Matrix& gram = entry.second;
    ties.reduce(gram, offset);
    if (has_pivots_above(gram, kClearShare)) continue;
    flag_dependent(gram, bounds.data() + offset, aliased.flags.begin() + offset);
    for (int j = offset; j < offset + gram.rows(); ++j) {
      if (!aliased.flags[j] || !plan.centring.mixes(j)) continue;
      Vector null(plan.dimension);
      find_null(gram, j - offset, null.data() + offset);
      ties.complete(null, 0);
      aliased.nulls[j] = plan.centring.to_user(null);
    }
  }
  return aliased;
}

}  // namespace thetahat
