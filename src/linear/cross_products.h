// The one pass over the rows that a linear fit needs.
#ifndef THETAHAT_LINEAR_CROSS_PRODUCTS_H_
#define THETAHAT_LINEAR_CROSS_PRODUCTS_H_

#include <vector>

#include "base/rows.h"
#include "base/thread_pool.h"
#include "linear/design.h"
#include "linear/double_double.h"

namespace thetahat {

// Everything is borrowed and is indexed by the row of the data, so a replicate need only point
// `response` elsewhere. The last three may be null. Weights must be positive in the rows used.
struct LinearProblem {
  const Design* design = nullptr;
  NumericColumn response;
  const double* offset = nullptr;
  const double* weights = nullptr;
  const double* counts = nullptr;
};

// The basis Z of the design, and what is taken from the response.
struct Origin {
  Basis basis;
  double response_shift = 0;
};

Origin choose_origin(const LinearProblem& problem, const RowView& rows);

// Sums over rows. Those with one origin can merge, across threads, chunks or machines.
struct CrossProducts {
  DoubleDoubleMatrix gram;  // The upper triangle of [Z y]' W [Z y].
  bool precise = true;      // Whether every product was formed in double-double.
  double observations = 0;
  double log_weights = 0;  // Summed over the observations.
  Matrix ranges;           // Two rows: the least and greatest value of each source.

  // False after a missing or infinite value, or an overflow. The pass then ends early.
  bool finite() const;
  void merge(const CrossProducts& other);
};

// `other` is null, or the sums of another response on the same basis, rows and weights. Only the
// products with the response are then formed, if the rest are precise enough.
CrossProducts cross_products(const LinearProblem& problem, const Origin& origin,
                             const RowView& rows, bool precise, ThreadPool& thread_pool,
                             const CrossProducts* other = nullptr);

// The weighted sum of squared residuals, in double-double, of `coefficients` on the origin's basis.
double residual_sum_of_squares(const LinearProblem& problem, const Origin& origin,
                               const RowView& rows, const std::vector<DoubleDouble>& coefficients,
                               ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_CROSS_PRODUCTS_H_
