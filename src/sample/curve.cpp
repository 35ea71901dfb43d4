// Questions asked of a posterior that has been integrated.
#include <algorithm>

#include "objective/transformed.h"
#include "sample/quadrature.h"

namespace thetahat {

double Axis::parameter(double t) const { return from_coordinate(range, coordinate(t)).value; }

Vector Curve::density(const Vector& values) const {
  const PanelDistribution distribution(panels);
  Vector out;
  for (const double value : values) {
    const double u = to_coordinate(axis.range, value);
    const double t = axis.at_coordinate(u);
    const double height = distribution.density(t);
    const double slope = from_coordinate(axis.range, u).slope * axis.scale * std::cosh(t);
    out.push_back(height > 0 ? height / slope : 0);
  }
  return out;
}

Vector Curve::cdf(const Vector& values) const {
  const PanelDistribution distribution(panels);
  Vector out;
  for (const double value : values) {
    out.push_back(distribution.cdf(axis.at_coordinate(to_coordinate(axis.range, value))));
  }
  return out;
}

Vector Curve::quantile(const Vector& probabilities) const {
  const PanelDistribution distribution(panels);
  Vector out;
  for (const double probability : probabilities) {
    if (probability <= 0 || probability >= 1) {
      out.push_back(probability <= 0 ? axis.range.lower : axis.range.upper);
    } else {
      out.push_back(axis.parameter(distribution.quantile(probability)));
    }
  }
  return out;
}

// Rosenblatt's transformation. Between slices, conditional quantiles are interpolated.
Matrix Quadrature::from_uniform(const Matrix& uniform) const {
  const Axis& axis = marginals.at(0).axis;
  const PanelDistribution first(marginals[0].panels);
  std::vector<PanelDistribution> given;
  given.reserve(slices.size());
  for (const Curve& slice : slices) given.emplace_back(slice.panels);

  Matrix out(uniform.rows(), count_of(marginals));
  for (Index i = 0; i < uniform.rows(); ++i) {
    const double t = first.quantile(uniform(i, 0));
    out(i, 0) = axis.parameter(t);
    if (slices.empty()) continue;
    const auto above = std::upper_bound(slice_places.begin() + 1, slice_places.end() - 1, t) -
                       slice_places.begin();
    const double from = std::sinh(slice_places[above - 1]);
    const double part = (std::sinh(t) - from) / (std::sinh(slice_places[above]) - from);
    const double low = slices[above - 1].axis.coordinate(given[above - 1].quantile(uniform(i, 1)));
    const double high = slices[above].axis.coordinate(given[above].quantile(uniform(i, 1)));
    const double u = low + std::clamp(part, 0.0, 1.0) * (high - low);
    out(i, 1) = from_coordinate(marginals[1].axis.range, u).value;
  }
  return out;
}

}  // namespace thetahat
