// The sufficient statistics of a normal linear model, after which its rows are not needed.
#ifndef THETAHAT_SAMPLE_NORMAL_SUMS_H_
#define THETAHAT_SAMPLE_NORMAL_SUMS_H_

#include <memory>
#include <vector>

#include "linear/cross_products.h"
#include "linear/solve.h"
#include "objective/objective.h"

namespace thetahat {

// The weighted sum of squares at b is rest + |projection - factor (b - centre)|^2. The centre is
// near the minimum, so a large offset in the response costs no digits.
struct NormalSums {
  Vector centre;
  Matrix factor;  // Upper triangular.
  Vector projection;
  double rest = kNaN;
  double observations = 0;
  double log_weights = 0;
  bool full_rank = false;  // If false, it may still be.
};

// From a linear fit of full rank.
NormalSums normal_sums(const CrossProducts& products, const LinearSolution& solution);

// From residuals that are affine in the parameters at `positions`, the others being at `theta`. The
// caller sets the last three members. `rest` is NaN where the residuals are not finite.
NormalSums normal_sums(LeastSquares& residuals, Vector theta, const std::vector<int>& positions);

// Whether a column of an upper triangular factor is, to rounding, a combination of earlier ones.
bool is_dependent(const Matrix& factor, int column);

// Where the model's parameters stand among all `dimension` of them.
struct NormalLayout {
  int dimension = 0;
  std::vector<int> coefficients;
  int sigma = -1;  // Negative where the weights are the inverse variances.
};

class NormalLikelihood : public Density {
 public:
  NormalLikelihood(NormalSums sums, NormalLayout layout);

  std::unique_ptr<Density> clone() const override {
    return std::make_unique<NormalLikelihood>(*this);
  }
  int dimension() const override { return layout_.dimension; }
  double value(const double* theta) override;
  double gradient(const double* theta, double* gradient) override;
  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override;

 private:
  std::shared_ptr<const NormalSums> sums_;
  NormalLayout layout_;

  // At the last point. The misfit and the sum of squares are in units of sigma.
  Vector misfit_;
  double squares_ = 0;
  double sigma_ = 1;
};

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_NORMAL_SUMS_H_
