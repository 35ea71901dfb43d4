#include "optimize/damped_step.h"

#include <cmath>
#include <numeric>

#include "base/dense.h"
#include "objective/block_kernels.h"

namespace thetahat {
namespace {

// Beyond this many columns a blocked Cholesky factor is much quicker than rotations.
constexpr int kMaxRotatedColumns = 64;

double scaled_length(const Vector& scale, const Vector& step) {
  double sum = 0;
  for (int j = 0; j < count_of(step); ++j) sum += (scale[j] * step[j]) * (scale[j] * step[j]);
  return std::sqrt(sum);
}

}  // namespace

double DampedStep::compute(const ColumnFactor& problem, const Vector& scale, double radius,
                           Vector& step) {
  const int size = problem.rank();
  problem.solve(step);
  double length = scaled_length(scale, step);
  const BlockUpperTriangular* factor = &problem.upper;
  double damping = 0;
  gram_.reset(0, 0);

  // Newton's method on 1 / length, which is concave in the damping, approaches from below.
  for (int round = 0; round < 30 && length > 1.1 * radius; ++round) {
    work_.resize(size);
    for (int j = 0; j < size; ++j) work_[j] = scale[j] * (scale[j] * step[j] / length);
    factor->solve_transposed(work_);
    const double increase = (length / radius - 1) / squared_norm(work_);
    damping += std::isnormal(increase) ? increase : 1.0 + damping;
    if (size <= kMaxRotatedColumns || problem.upper.local > 0 ||
        !damp_by_cholesky(problem, scale, damping, step)) {
      damp_by_rotations(problem, scale, damping, step);
    }
    factor = &damped_;
    length = scaled_length(scale, step);
  }
  return length;
}

// Rotates each row of sqrt(damping) * diag(scale) into the triangle.
void DampedStep::damp_by_rotations(const ColumnFactor& problem, const Vector& scale, double damping,
                                   Vector& step) {
  const int size = problem.rank();
  const double root = std::sqrt(damping);
  damped_ = problem.upper;
  step = problem.projection;
  work_.assign(size, 0.0);
  for (int row = 0; row < size; ++row) {
    if (scale[row] == 0) continue;
    work_[row] = root * scale[row];
    double spill = 0;
    for (int i = row; i < size; i = damped_.after(i)) {
      if (work_[i] == 0) continue;
      const Rotation rotate(damped_.column(i)[i], work_[i]);
      for (int j = i; j < size; j = damped_.after(j)) rotate(damped_.column(j)[i], work_[j]);
      rotate(step[i], spill);
      work_[i] = 0;
    }
  }
  damped_.solve(step);
}

bool DampedStep::damp_by_cholesky(const ColumnFactor& problem, const Vector& scale, double damping,
                                  Vector& step) {
  const int size = problem.rank();
  const BlockUpperTriangular& upper = problem.upper;
  if (gram_.size() == 0) {
    gram_.reset(size, size);
    for (int j = 0; j < size; ++j) {
      for (int i = 0; i <= j; ++i) gram_(i, j) = upper.times(i, upper.column(j));
    }
  }
  damped_ = {gram_, upper.slots, upper.firsts};
  std::iota(damped_.slots.begin(), damped_.slots.end(), 0);
  for (int j = 0; j < size; ++j) {
    damped_.values(j, j) += damping * scale[j] * scale[j] + size * kEpsilon * gram_(j, j);
  }
  if (!cholesky(damped_.values)) return false;
  for (int j = 0; j < size; ++j) step[j] = upper.times(j, problem.projection.data());
  damped_.solve_transposed(step);
  damped_.solve(step);
  return true;
}

}  // namespace thetahat
