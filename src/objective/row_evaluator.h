#ifndef THETAHAT_OBJECTIVE_ROW_EVALUATOR_H_
#define THETAHAT_OBJECTIVE_ROW_EVALUATOR_H_

#include <memory>
#include <vector>

#include "expr/program.h"
#include "linear/design_block.h"
#include "objective/row_function.h"

namespace thetahat {

// A term with the values that are computed ahead of its blocks.
struct PreparedTerm : RowTerm {
  std::vector<Vector> kept;       // By position in the view, padded to whole vectors.
  std::vector<Vector> externals;  // By row of the data.
};

// One thread's workspace for one program of a function, which must outlive it. After run(), each
// accessor gives one value for each of size() rows, valid until the next run().
class RowEvaluator {
 public:
  RowEvaluator(const RowFunction& function, const Program& program);
  ~RowEvaluator();
  RowEvaluator(const RowEvaluator&) = delete;
  RowEvaluator& operator=(const RowEvaluator&) = delete;

  // `theta` must last while blocks are run.
  void set_parameters(const double* theta);

  // Evaluates the block at `position` of the term's view, a multiple of kBlockRows.
  void run(const PreparedTerm& term, Index position);

  const RowFunction& function() const { return function_; }
  Index position() const { return position_; }
  int size() const { return size_; }
  const double* output(int k) const { return registers_.output(k); }
  const double* value() const { return output(0); }
  const double* slope(int k) const { return output(1 + k); }
  const double* curvature(int k) const { return output(1 + count_of(function_.slopes()) + k); }

  // The derivative of a slot in its own run of the parameters.
  const DesignBlock& design(int slot) const;

  // The derivative of the value in all the parameters. Callers may append columns.
  DesignBlock& jacobian();

 private:
  struct SlotSpace;
  void load_slot(int index, const SlotData& data, const RowView& block, double* values);

  const RowFunction& function_;
  const Program& program_;
  Registers registers_;
  std::vector<std::unique_ptr<SlotSpace>> spaces_;
  DesignBlock ones_;
  DesignBlock jacobian_;
  Vector products_;
  const double* theta_ = nullptr;
  Index position_ = 0;
  int size_ = 0;
};

// Writes a block of a Jacobian into a matrix that is zero where its dense columns do not reach.
void write_out(const DesignBlock& jacobian, MatrixRef out);

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_ROW_EVALUATOR_H_
