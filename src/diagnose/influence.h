// What leaving out one observation would do, from its residual and its leverage (Belsley, Kuh and
// Welsch 1980, chapter 2).
#ifndef THETAHAT_DIAGNOSE_INFLUENCE_H_
#define THETAHAT_DIAGNOSE_INFLUENCE_H_

#include <vector>

#include "base/thread_pool.h"
#include "base/types.h"
#include "linear/cross_products.h"

namespace thetahat {

// A leverage this close to 1 is 1: the fit must pass through the row.
inline constexpr double kMinRoom = 1e-11;
inline double round_leverage(double leverage) { return 1 - leverage < kMinRoom ? 1 : leverage; }

// Keep in step with measure_named() in the bindings.
enum class Measure {
  kFitted,  // Only linear_measures() gives these three.
  kResidual,
  kLeverage,
  kStandardized,
  kStudentized,
  kCook,
  kShift,        // Times (J'WJ)^-1 j, the change in the coefficients.
  kScaledShift,  // The same, over the sigma of the other rows.
};

struct Residuals {
  Index rows;
  const double* values;
  const double* weights;  // Or null.
  const double* leverages;
  double sigma;
  double df;  // Of sigma; infinite if leaving out a row would not change it.
  int rank;
};

void influence(const Residuals& residuals, Measure measure, double* out);

// A linear fit on the basis of its problem's design. `inverse` is that of Z'WZ.
struct LinearEstimates {
  Vector coefficients;
  double response_shift;
  Matrix inverse;
};

struct MeasureOutput {
  Measure measure;
  double* values;
};

// Several measures in one pass over the data, with nothing stored. Only the scale of `residuals` is
// read. Fitted values and residuals need no `inverse`.
void linear_measures(const LinearProblem& problem, const RowView& rows,
                     const LinearEstimates& estimates, const Residuals& residuals,
                     const std::vector<MeasureOutput>& outputs, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_INFLUENCE_H_
