#include "objective/row_evaluator.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/instruction_set.h"
#include "linear/design_loader.h"
#include "objective/block_kernels.h"

namespace thetahat {

struct RowEvaluator::SlotSpace {
  const DesignBlock* block = nullptr;
  DesignBlock levels;
  std::array<int, kBlockRows> codes;
  std::shared_ptr<const Design> design;
  std::optional<DesignLoader> loader;
};

RowEvaluator::RowEvaluator(const RowFunction& function, const Program& program)
    : function_(function),
      program_(program),
      registers_(program),
      spaces_(function.slots().size()) {
  ones_.dense.push_back({BlockBuffers::ones(), 0});
}

RowEvaluator::~RowEvaluator() = default;

void RowEvaluator::set_parameters(const double* theta) {
  theta_ = theta;
  for (const Program::Input& input : program_.inputs()) {
    if (!input.varies_by_row) {
      registers_.set_shared(input, theta[function_.slots()[input.index].offset]);
    }
  }
  registers_.run_shared();
}

// `values` is null for a slot that only an external uses.
void RowEvaluator::load_slot(int index, const SlotData& data, const RowView& block,
                             double* values) {
  const Slot& slot = function_.slots()[index];
  if (!spaces_[index]) spaces_[index] = std::make_unique<SlotSpace>();
  SlotSpace& space = *spaces_[index];
  if (slot.kind == Slot::Kind::kLinear) {
    if (space.design != data.design) {
      space.loader.emplace(*data.design);
      space.design = data.design;
    }
    space.block = &space.loader->load(block);
  } else {
    for (int i = 0; i < size_; ++i) space.codes[i] = data.codes[block[i]] - 1;
    space.levels.rows = size_;
    space.levels.coded.assign(1, {space.codes.data(), nullptr, 0});
    space.block = &space.levels;
  }
  if (values != nullptr) multiply(*space.block, theta_ + slot.offset, values);
}

void RowEvaluator::run(const PreparedTerm& term, Index position) {
  const RowView block = term.rows.view.slice(position, kBlockRows);
  position_ = position;
  ones_.rows = size_ = static_cast<int>(block.size);
  const auto read = [&](const Program::Input& input, const double* column) {
    if (block.index == nullptr && size_ % kMaxLanes == 0) {
      registers_.point(input, column + block.first);
    } else {
      gather(column, block, registers_.buffer(input));
    }
  };
  for (const Program::Input& input : program_.inputs()) {
    if (!input.varies_by_row) continue;
    if (input.kind == NodeKind::kColumn) {
      read(input, term.rows.columns[input.index]);
    } else if (input.kind == NodeKind::kSlot) {
      load_slot(input.index, term.rows.slots[input.index], block, registers_.buffer(input));
    } else if (input.kind == NodeKind::kExternal) {
      read(input, term.externals[input.index].data());
      for (const int slot : function_.externals()[input.index].derivative) {
        if (function_.slots()[slot].kind == Slot::Kind::kScalar) continue;
        load_slot(slot, term.rows.slots[slot], block, nullptr);
      }
    } else {
      registers_.point(input, term.kept[input.index].data() + position);
    }
  }
  registers_.run_rows(size_);
}

const DesignBlock& RowEvaluator::design(int slot) const {
  return function_.slots()[slot].kind == Slot::Kind::kScalar ? ones_ : *spaces_[slot]->block;
}

DesignBlock& RowEvaluator::jacobian() {
  const std::vector<int>& slopes = function_.slopes();
  Index products = 0;
  for (const int slot : slopes) {
    if (function_.slots()[slot].kind != Slot::Kind::kLinear) continue;
    products += count_of(design(slot).dense) + count_of(design(slot).coded);
  }
  products_.resize(products * kBlockRows);
  double* next = products_.data();

  jacobian_.rows = size_;
  jacobian_.dense.clear();
  jacobian_.coded.clear();
  for (int k = 0; k < count_of(slopes); ++k) {
    const auto times_slope = [&](const double* values) -> const double* {
      if (values == nullptr || values == BlockBuffers::ones()) return slope(k);
      block_kernels().multiply(values, slope(k), next, size_);
      next += kBlockRows;
      return next - kBlockRows;
    };
    const int offset = function_.slots()[slopes[k]].offset;
    const DesignBlock& x = design(slopes[k]);
    for (const DenseColumn& column : x.dense) {
      jacobian_.dense.push_back({times_slope(column.values), offset + column.position});
    }
    for (const CodedColumns& run : x.coded) {
      jacobian_.coded.push_back({run.codes, times_slope(run.values), offset + run.position});
    }
  }
  return jacobian_;
}

void write_out(const DesignBlock& jacobian, MatrixRef out) {
  for (const DenseColumn& column : jacobian.dense) {
    std::copy_n(column.values, jacobian.rows, &out(0, column.position));
  }
  for (const CodedColumns& run : jacobian.coded) {
    for (int i = 0; i < jacobian.rows; ++i) {
      if (run.codes[i] >= 0) out(i, run.position + run.codes[i]) += run.values[i];
    }
  }
}

}  // namespace thetahat
