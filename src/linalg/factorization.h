// Direct factorisation of a symmetric positive definite matrix that is given by its nonzeros: dense
// or sparse Cholesky, whichever its fill makes cheaper.
#ifndef THETAHAT_LINALG_FACTORIZATION_H_
#define THETAHAT_LINALG_FACTORIZATION_H_

#include <memory>
#include <vector>

#include "base/types.h"
#include "linalg/sparse_rows.h"

namespace thetahat {

class Factorization {
 public:
  virtual ~Factorization() = default;

  // Overwrites `b` with the solution of A x = b.
  virtual void solve(double* b) const = 0;

  // What is left of diagonal entry j when its row is eliminated.
  virtual double get_pivot(int j) const = 0;

  // After invert(), get_inverse_entry() has at least the entries where A has nonzeros, and gives
  // NaN for those that it lacks.
  virtual void invert() = 0;
  virtual double get_inverse_entry(int i, int j) const = 0;
};

// The result of the symbolic analysis, which serves every matrix with the same pattern.
struct FactorizationPlan {
  std::vector<int> positions;  // Of each row in the elimination order. Empty if dense.
  double cost = 0;             // In nanoseconds, roughly. Infinite if the factor would not fit.
};

// `upper` is the upper triangle with the whole diagonal; its rows need not be sorted.
FactorizationPlan plan_factorization(const SparseRows& upper);

// Null unless the matrix is positive definite. The plan's cost must be finite.
std::unique_ptr<Factorization> factorize(const SparseRows& upper, const FactorizationPlan& plan);

}  // namespace thetahat

#endif  // THETAHAT_LINALG_FACTORIZATION_H_
