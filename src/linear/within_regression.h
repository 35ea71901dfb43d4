// Weighted least squares on a design X and the indicators Z of some factors. Each column is first
// regressed on Z, and the coefficients come from those residuals (Frisch and Waugh 1933; Lovell
// 1963). An error in the first step enters their cross products only as its square.
#ifndef THETAHAT_LINEAR_WITHIN_REGRESSION_H_
#define THETAHAT_LINEAR_WITHIN_REGRESSION_H_

#include "base/flags.h"
#include "base/rows.h"
#include "linear/design.h"
#include "linear/factor_system.h"

namespace thetahat {

struct WithinFit {
  Vector coefficients;  // 0 where aliased.
  Vector effects;       // Of each level.
  Flags aliased;        // Columns that follow from Z and the earlier ones.
  Flags absorbed;       // Those that follow from Z alone.
  Matrix root;          // root root' is the inverse of the cross products, with 0 where aliased.
  Matrix projections;   // Interleaved: the effects that fit each column of X, and then y.
  double rss = 0;
  double within_squares = 0;  // Of the response about its fit by Z alone.
  bool is_finite = true;
};

// `response`, `weights` (null for ones) and the codes of the factors run over the positions of
// `rows`. The system must have these weights. The design has no basis.
WithinFit fit_within(const Design& design, const RowView& rows, const double* response,
                     const double* weights, FactorSystem& system, ThreadPool& thread_pool);

// out = X coefficients + Z effects, by position.
void predict_within(const Design& design, const RowView& rows, const Factors& factors,
                    const Vector& coefficients, const Vector& effects, double* out,
                    ThreadPool& thread_pool);

// out = X - Z projections, with a row for each position.
void demean_design(const Design& design, const RowView& rows, const Factors& factors,
                   const Matrix& projections, MatrixRef out, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_WITHIN_REGRESSION_H_
