#include "expr/program.h"

#include <algorithm>
#include <memory>

#include "base/instruction_set.h"
#include "base/rows.h"
#include "expr/arithmetic.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

constexpr int kCacheLine = 64;

// One cache line more than a block, so that registers do not fall on the same cache sets.
constexpr Index kRegisterStride = kBlockRows + kCacheLine / sizeof(double);

}  // namespace

Program::Program(const std::vector<Expr>& outputs, const std::vector<int>& given) {
  const Flags needed = nodes_needed(outputs, given);
  std::vector<int> value_of(needed.size(), -1);
  for (int id = 0; id < count_of(needed); ++id) {
    if (!needed[id]) continue;
    const Node& node = outputs.front().graph->node(id);
    const int value = value_of[id] = add_value(node.varies_by_row, node.constant);
    const auto position = std::find(given.begin(), given.end(), id);
    if (position != given.end()) {
      inputs_.push_back({node.kind, static_cast<int>(position - given.begin()), true, value});
    } else if (node.kind == NodeKind::kOperation) {
      Instruction step = {node.operation, {}, value};
      for (int k = 0; k < node.arity(); ++k) step.arguments[k] = value_of[node.arguments[k]];
      (node.varies_by_row ? row_steps_ : shared_steps_).push_back(step);
    } else if (node.kind != NodeKind::kConstant) {
      inputs_.push_back({node.kind, node.index, node.varies_by_row, value});
    }
  }
  for (const Expr output : outputs) {
    int& value = value_of[output.id];
    if (!values_[value].varies_by_row) {
      row_steps_.push_back({&kSpread, {value}, add_value(true)});
      value = row_steps_.back().result;
    }
    outputs_.push_back(value);
  }
  allocate_row_registers();
  for (const Instruction& step : row_steps_) row_cost_ += step.operation->cost;
}

int Program::add_value(bool varies_by_row, double constant) {
  values_.push_back({varies_by_row, varies_by_row ? -1 : shared_registers_++, constant});
  return count_of(values_) - 1;
}

// A register is reused once its value is dead, which keeps a block in the first-level cache.
void Program::allocate_row_registers() {
  constexpr int kNever = -1;
  std::vector<int> last_use(values_.size(), kNever);
  for (int i = 0; i < count_of(row_steps_); ++i) {
    const Instruction& step = row_steps_[i];
    for (int k = 0; k < step.operation->arity; ++k) last_use[step.arguments[k]] = i;
  }
  for (const int output : outputs_) last_use[output] = kNever;
  for (const Input& input : inputs_) {
    if (!input.varies_by_row) continue;
    values_[input.value].place = row_registers_++;
    last_use[input.value] = kNever;
  }
  std::vector<int> vacant;
  for (int i = 0; i < count_of(row_steps_); ++i) {
    const Instruction& step = row_steps_[i];
    if (vacant.empty()) vacant.push_back(row_registers_++);
    values_[step.result].place = vacant.back();
    vacant.pop_back();
    for (int k = 0; k < step.operation->arity; ++k) {
      const int argument = step.arguments[k];
      if (last_use[argument] != i || !values_[argument].varies_by_row) continue;
      vacant.push_back(values_[argument].place);
      last_use[argument] = kNever;
    }
  }
}

Registers::Registers(const Program& program) : program_(program) {
  const Index row_space = program.row_registers_ * kRegisterStride;
  const Index used = row_space + program.shared_registers_ * kMaxLanes;
  storage_.resize(used + kCacheLine / sizeof(double));
  void* start = storage_.data();
  std::size_t space = storage_.size() * sizeof(double);
  auto* base = static_cast<double*>(std::align(kCacheLine, used * sizeof(double), start, space));
  homes_.reserve(program.values_.size());
  operands_.reserve(program.values_.size());
  for (const Program::Value& value : program.values_) {
    double* home = base + (value.varies_by_row ? value.place * kRegisterStride
                                               : row_space + value.place * kMaxLanes);
    if (!value.varies_by_row) std::fill_n(home, kMaxLanes, value.constant);
    homes_.push_back(home);
    operands_.push_back({home, value.varies_by_row ? ~0 : 0});
  }
}

void Registers::set_shared(const Program::Input& input, double value) {
  std::fill_n(homes_[input.value], kMaxLanes, value);
}

double* Registers::buffer(const Program::Input& input) {
  point(input, homes_[input.value]);
  return homes_[input.value];
}

inline void Registers::run(const Program::Instruction& step, int count) {
  Operand arguments[kMaxArguments];
  for (int k = 0; k < kMaxArguments; ++k) arguments[k] = operands_[step.arguments[k]];
  step.operation->evaluate(arguments, homes_[step.result], count);
}

void Registers::run_shared() {
  for (const Program::Instruction& step : program_.shared_steps_) {
    run(step, 1);
    double* result = homes_[step.result];
    const double value = result[0];
    std::fill_n(result, kMaxLanes, value);
  }
}

void Registers::run_rows(int count) {
  for (const Program::Instruction& step : program_.row_steps_) run(step, count);
}

}  // namespace thetahat
