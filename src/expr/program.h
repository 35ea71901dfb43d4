// Expressions compiled to a list of vector operations on blocks of rows.
#ifndef THETAHAT_EXPR_PROGRAM_H_
#define THETAHAT_EXPR_PROGRAM_H_

#include <array>
#include <vector>

#include "base/types.h"
#include "expr/graph.h"

namespace thetahat {

// Immutable, and independent of the graph once made.
class Program {
 public:
  // A value that the caller supplies. For a `given` node, kind is kOperation and index is its
  // position among them.
  struct Input {
    NodeKind kind;
    int index;
    bool varies_by_row;
    int value;
  };

  Program() = default;
  Program(const std::vector<Expr>& outputs, const std::vector<int>& given);

  const std::vector<Input>& inputs() const { return inputs_; }

  // A rough time per row in nanoseconds.
  double row_cost() const { return row_cost_; }

 private:
  friend class Registers;

  struct Value {
    bool varies_by_row;
    int place;  // Which of the shared or of the row registers holds it.
    double constant;
  };
  struct Instruction {
    const Operation* operation;
    std::array<int, kMaxArguments> arguments;
    int result;
  };

  int add_value(bool varies_by_row, double constant = 0);
  void allocate_row_registers();

  std::vector<Value> values_;
  std::vector<Input> inputs_;
  std::vector<Instruction> shared_steps_;
  std::vector<Instruction> row_steps_;
  std::vector<int> outputs_;
  int shared_registers_ = 0;
  int row_registers_ = 0;
  double row_cost_ = 0;
};

// One thread's workspace for a program, which must outlive it.
class Registers {
 public:
  explicit Registers(const Program& program);
  Registers(const Registers&) = delete;
  Registers& operator=(const Registers&) = delete;

  // Set the shared inputs, then compute all that follows from them alone.
  void set_shared(const Program::Input& input, double value);
  void run_shared();

  // For each block, either fill an input's buffer or point it at values that can be read in whole
  // vectors; then run.
  double* buffer(const Program::Input& input);
  void point(const Program::Input& input, const double* values) {
    operands_[input.value].values = values;
  }
  void run_rows(int count);

  // One value for each row of the block.
  const double* output(int position) const { return operands_[program_.outputs_[position]].values; }

 private:
  void run(const Program::Instruction& step, int count);

  const Program& program_;
  Vector storage_;
  std::vector<double*> homes_;
  std::vector<Operand> operands_;
};

}  // namespace thetahat

#endif  // THETAHAT_EXPR_PROGRAM_H_
