// Near its estimates every fit is a linear one, whose design is the derivative of its fitted
// values. Diagnostics are written once, over that matrix, which streams in blocks and is never
// stored.
#ifndef THETAHAT_DIAGNOSE_JACOBIAN_H_
#define THETAHAT_DIAGNOSE_JACOBIAN_H_

#include <functional>
#include <memory>
#include <vector>

#include "base/rows.h"
#include "base/thread_pool.h"
#include "linear/design.h"
#include "linear/design_block.h"
#include "objective/row_function.h"

namespace thetahat {

class JacobianRows {
 public:
  // `from` is the block's first row. The visitor may append columns to the block.
  using Visit = std::function<void(int partition, Index from, DesignBlock& block)>;

  struct Shape {
    Index rows = 0;
    int width = 0;
    double row_cost = 1;   // Roughly, in nanoseconds.
    bool repeats = false;  // Whether two columns of a block can have the same position.
  };

  explicit JacobianRows(const Shape& shape) : shape(shape) {}
  virtual ~JacobianRows() = default;

  // How many partitions a pass should have, when each needs `accumulator` doubles of its own.
  int partitions(Index accumulator = 1) const;

  // The blocks of one partition come in order, on one thread.
  virtual void run(int partitions, ThreadPool& thread_pool, const Visit& visit) const = 0;

  const Shape shape;
};

using JacobianPointer = std::unique_ptr<const JacobianRows>;

// Pointers and views are borrowed.
JacobianPointer design_jacobian(Design design, const RowView& rows);
JacobianPointer stored_jacobian(const double* cells, Index rows, int width);

// The gradients of terms of order 1, whose rows follow each other.
JacobianPointer model_jacobian(std::vector<RowTerm> terms, Vector theta);

// inner * map. With orthonormal columns, sums of products lose no digits to collinearity.
JacobianPointer mapped_jacobian(JacobianPointer inner, Matrix map);

// Row i becomes own[i] * (row i) - previous[i] * (row i - 1). previous[0] must be zero.
struct Filter {
  const double* own;
  const double* previous;
};

// `inner` is borrowed, and all its blocks must have the same columns.
JacobianPointer filtered_jacobian(const JacobianRows& inner, const Filter& filter);

Vector filtered(const double* values, Index rows, const Filter& filter);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_JACOBIAN_H_
