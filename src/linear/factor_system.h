// The normal equations Z'WZ a = b of several factors, where Z has a column for each level of each.
// Levels are numbered through all the factors, in the order given.
#ifndef THETAHAT_LINEAR_FACTOR_SYSTEM_H_
#define THETAHAT_LINEAR_FACTOR_SYSTEM_H_

#include <vector>

#include "base/flags.h"
#include "base/thread_pool.h"
#include "linalg/schur_solver.h"

namespace thetahat {

// Borrowed. `codes` has the level of each row, from 1.
struct Factor {
  const int* codes;
  int level_count;
};

struct Factors {
  std::vector<Factor> each;
  Index row_count = 0;

  int get_offset(int factor) const;
  int level_count() const { return get_offset(count_of(each)); }

  // For `count` <= kBlockRows rows from `from` on, and interleaved vectors (see SparseKernels):
  // sums += Z'W block, where null `weights` are ones; and block += Z effects.
  void add_level_sums(Index from, int count, const double* weights, const double* block,
                      Matrix& sums) const;
  void add_effects(Index from, int count, const Matrix& effects, double* block) const;
};

class FactorSystem {
 public:
  // The thread pool must outlive it.
  FactorSystem(Factors factors, ThreadPool& thread_pool);
  FactorSystem(const FactorSystem&) = delete;
  FactorSystem& operator=(const FactorSystem&) = delete;

  // Null means ones. The rank is found again whenever other rows have a weight of 0.
  void set_weights(const double* weights);

  const Factors& factors() const { return factors_; }
  int rank() const { return rank_; }

  // The factor that is eliminated exactly: that with the most levels.
  int largest() const { return order_[0]; }

  // Overwrites interleaved right-hand sides with solutions. `squares` has the weighted sum of
  // squares of each vector whose level sums they are, which sets the tolerance.
  void solve(Matrix& sums, const Vector& squares);

  // A random vector over the levels with Z'WZ v = 0. A function of the effects is estimable if and
  // only if it gives 0 for this. `weights` are those of set_weights().
  Vector draw_null_vector(const double* weights);

  // z'(Z'WZ)^- z for each row z of `queries`, in which a code of 0 picks no level. Each must be
  // estimable, unless prefer_direct() was called: one generalised inverse then serves all, and
  // solve() too.
  void prefer_direct() { solver_.prefer_direct(); }
  Vector compute_variances(const Factors& queries);

  // The number, from 0, of the connected set of levels that each belongs to; -1 without weight.
  std::vector<int> find_components() const;

 private:
  void add_cross_table(int position, SparseRows& table);
  void fill_values(const double* weights);
  void find_rank();
  bool is_redundant(int position) const;
  std::vector<int> connect_levels(const std::vector<int>& factors) const;
  bool has_other_dependencies(const std::vector<int>& pins);
  bool is_active(Index row) const { return inactive_.empty() || !inactive_[row]; }

  // The unknown, in the second block of the Schur system, of a row's level.
  int get_second(int position, Index row) const {
    return second_offsets_[position] + factors_.each[order_[position]].codes[row] - 1;
  }

  ThreadPool& thread_pool_;
  Factors factors_;
  std::vector<int> order_;  // Largest first, without those whose levels are unions of another's.
  std::vector<int> second_offsets_;
  std::vector<std::vector<int>> cells_;  // For each pair in `order_`, the entry of each row.
  SchurSystem system_;
  SchurSolver solver_;
  Flags inactive_;
  Flags pinned_;
  int rank_ = -1;
};

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_FACTOR_SYSTEM_H_
