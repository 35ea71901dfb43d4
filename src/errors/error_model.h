// What least squares assumes of the errors besides known weights, and the one iteration that
// estimates it together with the coefficients of a line or a curve.
#ifndef THETAHAT_ERRORS_ERROR_MODEL_H_
#define THETAHAT_ERRORS_ERROR_MODEL_H_

#include <functional>
#include <optional>
#include <vector>

#include "base/rows.h"
#include "errors/ar1.h"
#include "errors/correlated_curve.h"
#include "errors/robust.h"

namespace thetahat {

// Writes the relative precision of each of `rows` from its fitted value, both by position. False
// unless all are positive and finite. It may keep workspace, so each thread needs its own copy.
using PrecisionFunction =
    std::function<bool(const RowView& rows, const double* fitted, double* out)>;

struct ResponseErrors {
  PrecisionFunction compute_precisions;  // Empty where the weights are known.
  bool has_own_sigma = false;
};

struct Ar1Errors {
  const double* gaps = nullptr;  // By position: the rows must be in the order of time.
  Ar1Criterion criterion{};
  double rho = kNaN;  // NaN to estimate it.
};

// At most one of `robust`, `ar1` and `correlation_factor` is set. The last two take one response.
// With `robust`, each of several responses has its own sigma.
struct ErrorModel {
  std::vector<ResponseErrors> responses;
  std::optional<RobustOptions> robust;
  std::optional<Ar1Errors> ar1;
  const Matrix* correlation_factor = nullptr;  // Upper triangular, borrowed.
  double tolerance = 1e-10;   // Of the relative change in a weight, and of the change in rho.
  double noise_floor = 1e-6;  // Below this, a change that stops shrinking is rounding error.
  int max_iterations = 200;

  bool reweights() const;
  bool is_correlated() const { return ar1 || correlation_factor != nullptr; }
};

// The rows of all responses, one response after another. Empty `weights` and `counts` are ones.
struct Observations {
  std::vector<RowView> views;
  Vector response;
  Vector weights;
  Vector counts;

  // `own_weights` and `own_counts` are by position, and may be empty.
  void append(const RowView& view, const Vector& own_response, const Vector& own_weights,
              const Vector& own_counts);
};

// The values of `column` on `rows`, by position. Empty if it is null.
Vector gather_column(const double* column, const RowView& rows);

// What the iteration needs of an estimator.
class WeightedProblem {
 public:
  virtual ~WeightedProblem() = default;
  virtual const Observations& observations() const = 0;

  // Fits from the current coefficients, with the weights times `factors`, and with the weighted
  // residuals whitened unless `whitener` is null. False where the model is not finite.
  virtual bool solve(const Vector& factors, const Whitener* whitener) = 0;

  // Of the current coefficients, with no weights.
  virtual const Vector& fitted() const = 0;
  virtual const Vector& residuals() const = 0;
  virtual JacobianPointer compute_jacobian() const = 0;
  virtual int rank() const = 0;
  virtual bool is_linear() const = 0;
};

struct ErrorFit {
  Vector factors;     // Of the weights: `precisions` times the square of the response's scale.
  Vector precisions;  // From the fitted values; 1 for a response without that function.
  Vector scales;      // For each response, the reciprocal of its own sigma, or 1.
  std::optional<MEstimate> robust;
  double rho = kNaN;
  double log_determinant = 0;  // Of the AR(1) correlation matrix.
  double change = 0;           // In the last iteration.
  int iterations = 0;
  bool converged = false;
  bool is_finite = true;
};

// Equal factors, except that a response with its own sigma is weighted by its own spread, so that
// its units do not matter.
ErrorFit start_errors(const ErrorModel& model, const Observations& observations);

// Alternates between the errors and the coefficients. Without `robust` or a correlation, the
// problem must have been solved with the factors of `start`; otherwise it needs only its residuals.
ErrorFit fit_errors(const ErrorModel& model, WeightedProblem& problem, ErrorFit start,
                    ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_ERROR_MODEL_H_
