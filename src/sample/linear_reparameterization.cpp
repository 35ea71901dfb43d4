#include "sample/linear_reparameterization.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "sample/metric.h"

namespace thetahat {
namespace {

class Sheared : public Density {
 public:
  Sheared(std::unique_ptr<Density> inner, LinearReparameterization shear)
      : inner_(std::move(inner)), shear_(std::move(shear)) {}

  std::unique_ptr<Density> clone() const override { return sheared(inner_->clone(), shear_); }
  int dimension() const override { return inner_->dimension(); }
  double value(const double* theta) override { return inner_->value(moved(theta).data()); }

  double gradient(const double* theta, double* gradient) override {
    const double value = inner_->gradient(moved(theta).data(), gradient);
    pull_back(gradient);
    return value;
  }

  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override {
    const double value = inner_->hessian(moved(theta).data(), gradient, hessian);
    pull_back(gradient);
    for (int side = 0; side < 2 && value > -kInfinity; ++side) {
      for (int j = 0; j < dimension(); ++j) pull_back(hessian.storage().column(j));
      hessian.storage() = transposed(hessian.storage());
    }
    return value;
  }

 private:
  Vector moved(const double* theta) const { return shear_.apply({theta, theta + dimension()}, 1); }
  void pull_back(double* slopes) const {
    slopes[shear_.leader] +=
        std::inner_product(shear_.shares.begin(), shear_.shares.end(), slopes, 0.0);
  }

  std::unique_ptr<Density> inner_;
  LinearReparameterization shear_;
};

}  // namespace

Vector LinearReparameterization::apply(Vector theta, double sign) const {
  for (int j = 0; j < count_of(shares); ++j) theta[j] += sign * shares[j] * theta[leader];
  return theta;
}

LinearReparameterization find_shear(Density& density, const Ranges& ranges, const Vector& theta) {
  std::vector<int> open;
  std::vector<int> bounded;
  for (int j = 0; j < count_of(ranges); ++j) {
    const bool is_open = std::isinf(ranges[j].lower) && std::isinf(ranges[j].upper);
    if (!ranges[j].is_point()) (is_open ? open : bounded).push_back(j);
  }
  LinearReparameterization shear;
  Vector gradient(theta.size());
  SymmetricMatrix hessian;
  if (open.empty() || bounded.empty() ||
      !std::isfinite(density.hessian(theta.data(), gradient.data(), hessian))) {
    return shear;
  }
  const int size = count_of(open);
  Matrix own(size, size);
  for (int b = 0; b < size; ++b) {
    for (int a = 0; a < size; ++a) own(a, b) = hessian(open[a], open[b]);
  }
  const Metric metric = metric_from_hessian(Vector(size), SymmetricMatrix(own));
  double most = 0.99;  // The share of a parameter's curvature that the open ones can take over.
  for (const int j : bounded) {
    Vector cross(size);
    Vector scaled(size);
    for (int a = 0; a < size; ++a) cross[a] = hessian(open[a], j);
    metric.pull_back(cross.data(), scaled.data());
    const double share =
        std::inner_product(scaled.begin(), scaled.end(), scaled.begin(), 0.0) / -hessian(j, j);
    if (!(share > most && share < 2)) continue;
    most = share;
    metric.place(scaled.data(), cross.data());
    shear = {j, Vector(theta.size())};
    for (int a = 0; a < size; ++a) shear.shares[open[a]] = cross[a];
  }
  return shear;
}

std::unique_ptr<Density> sheared(std::unique_ptr<Density> density,
                                 const LinearReparameterization& shear) {
  return std::make_unique<Sheared>(std::move(density), shear);
}

}  // namespace thetahat
