// Orthogonal-distance regression: a curve whose predictors are measured with error too.
#ifndef THETAHAT_ERRORS_ORTHOGONAL_CURVE_H_
#define THETAHAT_ERRORS_ORTHOGONAL_CURVE_H_

#include <memory>
#include <vector>

#include "objective/objective.h"
#include "objective/residuals.h"

namespace thetahat {

// Borrowed, and indexed by the row of the data.
struct PointErrors {
  Index rows;
  const double* y;
  const double* sd_y;
  std::vector<const double*> sd_x;
  const double* correlation;  // Of the errors in y and in the only x, or null.
  const double* counts;       // Or null.
};

// Each evaluation first slides every point along the curve to where it is nearest, in the metric of
// its errors. What is left is a weighted fit at those adjusted points, whose gradient is exact and
// whose covariance is that of York et al. (2004), and of Boggs, Byrd and Schnabel (1987).
class OrthogonalCurve : public LeastSquares {
 public:
  // The "mean" of the model's one part has the scalar slot shifts[k] added to predictor k. The
  // parameters of those slots must be held at zero.
  OrthogonalCurve(const Model& model, const std::vector<int>& shifts, const PointErrors& errors,
                  ThreadPool& thread_pool);
  OrthogonalCurve(const OrthogonalCurve&) = delete;
  OrthogonalCurve& operator=(const OrthogonalCurve&) = delete;

  std::unique_ptr<LeastSquares> clone() const override;
  int dimension() const override { return model_.dimension; }
  Index observations() const override { return rows_.view.size; }
  double response_sum_of_squares() override;
  double sum_of_squares(const double* theta) override;
  bool linearize(const double* theta, Linearization& out) override;

  // After sum_of_squares(), by the row of the data: how far each predictor moved, the residual from
  // the curve's tangent there, one over its standard deviation, and the curve's value plus that
  // residual.
  const Matrix& shifts() const { return shifts_; }
  const Vector& residuals() const { return residuals_; }
  const Vector& scales() const { return scales_; }
  const Vector& responses() const { return responses_; }

 private:
  // One row's descent, by Gauss-Newton steps whose length a secant adapts.
  struct Slide {
    double distance = kInfinity;
    double stretch = 1;
    bool done = false;
  };

  void adjust(const double* theta);
  bool advance(Index position, double value, const double* slopes);

  const Model& model_;
  std::vector<int> slots_;
  PointErrors errors_;
  ThreadPool& thread_pool_;
  Matrix shifts_;
  Vector residuals_, responses_, scales_, weighted_scales_;
  Rows rows_;
  std::unique_ptr<RowPass> slopes_;
  std::unique_ptr<CurveResiduals> weighted_;
  std::vector<Slide> slides_;
  // A column for each position in the view. A tangent is a residual, a response and a scale.
  Matrix accepted_, steps_, trials_, tangents_;
  Vector adjusted_for_;
};

// The slope of York's line that is best of all, from a scan over its angle. `x` is by data row.
double best_line_slope(const double* x, const PointErrors& errors, const RowView& rows,
                       bool intercept);

}  // namespace thetahat

#endif  // THETAHAT_ERRORS_ORTHOGONAL_CURVE_H_
