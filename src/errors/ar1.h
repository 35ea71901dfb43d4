// First-order autoregressive errors: two rows that lie `gap` steps apart have correlation rho^gap.
// Each row's innovation needs only the row before it, so everything takes linear time.
#ifndef THETAHAT_ERRORS_AR1_H_
#define THETAHAT_ERRORS_AR1_H_

#include "diagnose/jacobian.h"

namespace thetahat {

// Rows in the order of time. The first of each series has an infinite gap.
struct Series {
  Index rows;
  const double* gaps;
  const double* weights;  // Or null.
};

// The filter that makes the errors independent, with unit weights.
struct Innovations {
  Innovations(const Series& series, double rho);
  Filter filter() const { return {own.data(), previous.data()}; }

  Vector own;
  Vector previous;
  double log_determinant = 0;  // Of the correlation matrix.
};

struct Ar1Criterion {
  bool restricted;     // REML (Patterson and Thompson 1971), else maximum likelihood.
  bool known_scale;    // Sigma is 1.
  bool signed_rho;     // All gaps are whole, so rho may be negative.
  double typical_gap;  // The search is over the correlation at this gap.
};

// The best rho, with the coefficients of the Jacobian's columns solved for at each trial. `near` is
// NaN, or an earlier estimate from which the search starts.
double estimate_ar1(const JacobianRows& jacobian, const double* residuals, const Series& series,
                    const Ar1Criterion& criterion, double near, ThreadPool& thread_pool);

// The unit of time of some series. Times are often rounded, as twelfths of a year are.
struct TimeStep {
  double step = 1;
  bool is_whole = true;  // Whether all gaps are whole numbers of steps.
  double typical_gap = 1;
};

// Converts `gaps`, of which some must be finite and none 0, from times to steps. With `by_row`, the
// times count rows.
TimeStep convert_to_steps(Vector& gaps, bool by_row);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_AR1_H_
