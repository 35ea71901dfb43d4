#include "linear/design_loader.h"

#include <algorithm>
#include <array>

#include "linear/kernels.h"

namespace thetahat {
namespace {

constexpr std::array<double, kBlockRows> filled(double value) {
  std::array<double, kBlockRows> values{};
  for (double& each : values) each = value;
  return values;
}

alignas(64) constexpr std::array<double, kBlockRows> kOnes = filled(1);
alignas(64) constexpr std::array<double, kBlockRows> kZeros = filled(0);

// Calls use(i, level) for each row of the block.
template <typename Use>
void for_each_level(const Coding& coding, const RowView& rows, Use use) {
  const auto first = static_cast<unsigned>(coding.first);
  const auto levels = static_cast<unsigned>(coding.levels);
  const auto level = [=](int code) {
    return std::min(static_cast<unsigned>(code) - first, levels);
  };
  if (rows.index == nullptr) {
    const int* codes = coding.codes + rows.first;
    for (Index i = 0; i < rows.size; ++i) use(i, level(codes[i]));
  } else {
    for (Index i = 0; i < rows.size; ++i) use(i, level(coding.codes[rows.index[i]]));
  }
}

void load_pick(const Coding& coding, int column, const RowView& rows, double* out) {
  if (coding.columns.empty()) {
    const double* table = coding.table.column(column);
    for_each_level(coding, rows, [=](Index i, unsigned level) { out[i] = table[level]; });
    return;
  }
  // A table in place of a branch, which the processor could not predict.
  static constexpr double kIndicator[] = {0, 1};
  const int* columns = coding.columns.data();
  for_each_level(coding, rows, [=](Index i, unsigned level) {
    out[i] = kIndicator[static_cast<int>(columns[level] == column)];
  });
}

}  // namespace

BlockBuffers::BlockBuffers(int count)
    : storage_(count > 0 ? new double[static_cast<std::size_t>(count) * kStride + 8] : nullptr) {
  void* start = storage_.get();
  std::size_t room = 128;
  first_ = count > 0 ? static_cast<double*>(std::align(64, 64, start, room)) : nullptr;
}

const double* BlockBuffers::ones() { return kOnes.data(); }
const double* BlockBuffers::zeros() { return kZeros.data(); }

DesignLoader::DesignLoader(const Design& design, const Basis& basis, bool precise)
    : design_(&design),
      basis_(&basis),
      precise_(precise),
      outputs_(count_of(design.dense()) + count_of(design.runs())),
      gathered_(count_of(design.sources())),
      highs_(outputs_ + 1),
      low_buffers_(precise ? outputs_ + 1 : 0),
      codes_(design.runs().size() * kBlockRows),
      sources_(design.sources().size()),
      lows_(outputs_) {}

DesignBlock& DesignLoader::load(const RowView& rows) {
  const Design& design = *design_;
  block_.rows = static_cast<int>(rows.size);
  block_.dense.resize(design.dense().size());
  block_.coded.resize(design.runs().size());
  rows_ = rows;
  std::fill(sources_.begin(), sources_.end(), nullptr);
  int output = 0;
  for (const int position : design.dense()) {
    const DoubleDoubleInput column = dense_column(position, buffer(output));
    block_.dense[output] = {column.high, position};
    lows_[output++] = column.low;
  }
  for (int r = 0; r < count_of(design.runs()); ++r) {
    const Design::Run& run = design.runs()[r];
    int* codes = codes_.data() + static_cast<Index>(r) * kBlockRows;
    load_codes(run, rows, codes);
    const DoubleDoubleInput values = powers(run.first, buffer(output));
    block_.coded[r] = {codes, values.high == kOnes.data() ? nullptr : values.high, run.first};
    lows_[output++] = values.low;
  }
  // From the last back, as each sweep is a combination of columns that are not yet swept.
  for (int k = count_of(basis_->swept) - 1; k >= 0; --k) sweep(k);
  return block_;
}

void DesignLoader::sweep(int number) {
  const std::vector<int>& dense = design_->dense();
  const auto output = static_cast<int>(
      std::lower_bound(dense.begin(), dense.end(), basis_->swept[number]) - dense.begin());
  multiply(block_, basis_->sweeps.column(number), highs_[outputs_]);
  std::copy_n(highs_[outputs_], block_.rows, highs_[output]);
  block_.dense[output].values = highs_[output];
}

// Read at its first use in a block, so that it is still in the nearest cache.
const double* DesignLoader::source(int index) {
  const double*& values = sources_[index];
  if (values != nullptr) return values;
  values = design_->sources()[index].read(rows_, gathered_[index]);
  if (ranges_ != nullptr) linear_kernels().widen_range(values, block_.rows, ranges_->column(index));
  return values;
}

double DesignLoader::centre(int position, int source) const {
  return !basis_->centres.empty() && design_->centrable(position) ? basis_->centres[source] : 0;
}

DoubleDoubleOutput DesignLoader::buffer(int index) const {
  return {highs_[index], precise_ ? low_buffers_[index] : nullptr};
}

// less() and times() return an input where there is nothing to do, and otherwise `out`.
DoubleDoubleInput DesignLoader::less(DoubleDoubleInput x, double shift,
                                     DoubleDoubleOutput out) const {
  if (shift == 0) return x;
  if (precise_) {
    precise_kernels().subtract(x, shift, block_.rows, out);
  } else {
    linear_kernels().subtract(x.high, shift, block_.rows, out.high);
  }
  return out;
}

DoubleDoubleInput DesignLoader::times(DoubleDoubleInput x, DoubleDoubleInput z,
                                      DoubleDoubleOutput out) const {
  if (x.high == kOnes.data()) return z;
  if (precise_) {
    precise_kernels().product(x, z, block_.rows, out);
  } else {
    linear_kernels().product(x.high, z.high, block_.rows, out.high);
  }
  return out;
}

DoubleDoubleInput DesignLoader::powers(int position, DoubleDoubleOutput out) {
  DoubleDoubleInput result{kOnes.data(), kZeros.data()};
  for (const Power& power : design_->column(position).powers) {
    const bool alone = result.high == kOnes.data() && power.exponent == 1;
    const DoubleDoubleInput base =
        less({source(power.source), kZeros.data()}, centre(position, power.source),
             alone ? out : buffer(outputs_));
    for (int k = 0; k < power.exponent; ++k) result = times(result, base, out);
  }
  return result;
}

DoubleDoubleInput DesignLoader::dense_column(int position, DoubleDoubleOutput out) {
  DoubleDoubleInput result = powers(position, out);
  for (const Pick& pick : design_->column(position).picks) {
    double* values = result.high == kOnes.data() ? out.high : highs_[outputs_];
    load_pick(design_->coding(pick.coding), pick.column, rows_, values);
    result = times(result, {values, kZeros.data()}, out);
  }
  return basis_->shifts.empty() ? result : less(result, basis_->shifts[position], out);
}

void DesignLoader::load_codes(const Design::Run& run, const RowView& rows, int* out) const {
  const int* offsets = run.offsets.data();
  std::fill_n(out, rows.size, 0);
  int stride = 1;
  for (const int index : run.codings) {
    const Coding& coding = design_->coding(index);
    const int* columns = coding.columns.data();
    for_each_level(coding, rows, [=](Index i, unsigned level) {
      out[i] = (out[i] + stride * columns[level]) | ((out[i] | columns[level]) < 0 ? -1 : 0);
    });
    stride *= coding.width;
  }
  for (Index i = 0; i < rows.size; ++i) out[i] = out[i] < 0 ? -1 : offsets[out[i]];
}

}  // namespace thetahat
