// A symmetric positive semidefinite system whose first block is diagonal:
//
//   [ D  C ] [u]   [f]
//   [ C' E ] [v] = [g]
//
// D is eliminated exactly. The Schur complement S = E - C' D^-1 C is factored if that is cheap, and
// is otherwise solved by conjugate gradients without being formed.
#ifndef THETAHAT_LINALG_SCHUR_SOLVER_H_
#define THETAHAT_LINALG_SCHUR_SOLVER_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/flags.h"
#include "base/thread_pool.h"
#include "linalg/factorization.h"
#include "linalg/sparse_rows.h"

namespace thetahat {

struct SchurSystem {
  Vector first_diagonal;    // D. A zero has an empty row of C, and its unknown is 0.
  SparseRows coupling;      // C
  Vector second_diagonal;   // Of E.
  SparseRows second_upper;  // E above its diagonal.
};

// A linear function of the unknowns: u[first] (none if negative) plus the sum of v[seconds].
struct SchurQuery {
  int first = -1;
  std::vector<int> seconds;
};

class SchurSolver {
 public:
  // Both must outlive the solver. The pattern of `system` must not change.
  SchurSolver(const SchurSystem& system, ThreadPool& thread_pool)
      : system_(system), thread_pool_(thread_pool) {}

  // Call this whenever the values of the system have changed. Holding the unknowns of v that are
  // `pinned` at 0 must leave a definite system, except for a call of find_dependent().
  void update(const Flags& pinned);

  // Overwrites [f; g] with a solution, for interleaved right-hand sides: see SparseKernels.
  // `tolerances` bound the squared residuals of an iteration, one for each right-hand side.
  void solve(double* first, Matrix& second, const Vector& tolerances);

  // The unknowns of v that must be pinned as well, by a factorisation.
  std::vector<int> find_dependent();

  // q' A^- q for each of `count` queries; get_query(k, query) fills in number k. Those with the
  // same `first` should be adjacent.
  Vector compute_variances(Index count, const std::function<void(Index, SchurQuery&)>& get_query);

  // A random vector in the null space of S, or none where a factorisation is the cheaper way.
  std::optional<Vector> probe_null_space();

  void prefer_direct() { is_direct_ = true; }

 private:
  // Calls visit(rows, from, sums, workspace) on runs of the coupling's rows, on several threads,
  // and adds each thread's `sums` to `out`.
  template <typename Visit>
  void visit_coupling(Matrix& out, const Visit& visit) const;

  void multiply(const Matrix& x, Matrix& out) const;
  bool solve_iteratively(Matrix& second, const Vector& tolerances);
  void solve_second(Matrix& second, const Vector& tolerances);
  SparseRows form_complement(double shift) const;
  double get_direct_cost();
  Factorization& get_factorization();
  Vector compute_inverse_diagonal() const;
  double solve_variance(const SchurQuery& query);
  int second_count() const { return count_of(system_.second_diagonal); }

  const SchurSystem& system_;
  ThreadPool& thread_pool_;
  Flags pinned_;
  Vector reciprocals_;       // Of D.
  double forming_cost_ = 0;  // Of S, in nanoseconds.
  bool is_direct_ = false;
  std::optional<FactorizationPlan> plan_;
  std::optional<SparseRows> complement_;
  std::unique_ptr<Factorization> factorization_;
};

}  // namespace thetahat

#endif  // THETAHAT_LINALG_SCHUR_SOLVER_H_
