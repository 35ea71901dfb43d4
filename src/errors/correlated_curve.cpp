#include "errors/correlated_curve.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dense.h"
#include "base/instruction_set.h"
#include "diagnose/jacobian_sums.h"
#include "objective/block_kernels.h"
#include "objective/row_values.h"

namespace thetahat {
namespace {

double squares_of(const Vector& values) {
  const double sum = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return std::isnan(sum) ? kInfinity : sum;
}

// The triangular factor of [J last].
Matrix triangle_of(const JacobianRows& jacobian, const double* last, ThreadPool& thread_pool) {
  const int side = jacobian.shape.width + 1;
  Matrix triangle(side, side);
  Matrix cells;
  jacobian.run(1, thread_pool, [&](int, Index from, DesignBlock& block) {
    block.dense.push_back({last + from, side - 1});
    const int rows = (block.rows + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
    cells.reset(rows, side);
    write_out(block, cells.from(0, 0));
    block_kernels().absorb(triangle.from(0, 0), cells.data(), rows, side);
  });
  return triangle;
}

}  // namespace

void Whitener::apply(double* values, Index rows) const {
  if (factor != nullptr) {
    solve_upper_transposed(*factor, values);
  } else {
    std::copy_n(filtered(values, rows, filter).begin(), rows, values);
  }
}

CorrelatedCurve::CorrelatedCurve(const ResidualTerm& term, int dimension, const Whitener& whitener,
                                 ThreadPool& thread_pool)
    : term_(term),
      dimension_(dimension),
      whitener_(whitener),
      thread_pool_(thread_pool),
      misfits_(term.rows.view.size) {}

// Rounding errors are independent, so the whitener magnifies them by as much as it does any row.
double CorrelatedCurve::response_sum_of_squares() {
  Vector response(misfits_.size());
  evaluate_rows({term_.response, term_.rows}, nullptr, {response.data()}, thread_pool_);
  for (Index i = 0; i < observations(); ++i) {
    response[i] *=
        whitener_.factor != nullptr ? 1 / (*whitener_.factor)(i, i) : whitener_.filter.own[i];
  }
  return squares_of(response);
}

double CorrelatedCurve::sum_of_squares(const double* theta) {
  evaluate_rows({term_.misfit, term_.rows}, theta, {misfits_.data()}, thread_pool_);
  whitener_.apply(misfits_.data(), observations());
  return squares_of(misfits_);
}

bool CorrelatedCurve::linearize(const double* theta, Linearization& out) {
  const double sum = sum_of_squares(theta);
  const JacobianPointer plain =
      model_jacobian({{term_.misfit, term_.rows}}, Vector(theta, theta + dimension_));
  Matrix cells;
  if (whitener_.factor != nullptr) {
    cells.reset(observations(), dimension_);
    row_products(*plain, Matrix::identity(dimension_), nullptr, cells.data(), thread_pool_);
    for (int j = 0; j < dimension_; ++j) whitener_.apply(cells.column(j), observations());
  }
  const JacobianPointer whitened = whitener_.factor != nullptr
                                       ? stored_jacobian(cells.data(), observations(), dimension_)
                                       : filtered_jacobian(*plain, whitener_.filter);
  out.sum_of_squares = sum;
  return read_triangle(triangle_of(*whitened, misfits_.data(), thread_pool_), out);
}

}  // namespace thetahat
