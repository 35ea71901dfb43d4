#include "errors/ar1.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "diagnose/jacobian_sums.h"
#include "errors/line_search.h"
#include "errors/robust.h"

namespace thetahat {
namespace {

// In Fisher's z. Its tanh is 1 - 2e-7.
constexpr double kFarthest = 8;

// Many rows leave one minimum, near the correlation of successive residuals.
constexpr Index kManyRows = 2000;

double serial_z(const double* residuals, const Series& series) {
  const auto scaled = [&](Index i) {
    return residuals[i] * (series.weights != nullptr ? std::sqrt(series.weights[i]) : 1);
  };
  double products = 0;
  double squares = 0;
  for (Index i = 1; i < series.rows; ++i) {
    if (std::isinf(series.gaps[i])) continue;
    products += 2 * scaled(i) * scaled(i - 1);
    squares += scaled(i) * scaled(i) + scaled(i - 1) * scaled(i - 1);
  }
  return squares > 0 ? std::atanh(products / squares) : 0;
}

}  // namespace

Innovations::Innovations(const Series& series, double rho)
    : own(series.rows), previous(series.rows) {
  double gap = kNaN;
  double correlation = 0;
  double scale = 1;
  double log_share = 0;
  double root_before = 0;
  for (Index i = 0; i < series.rows; ++i) {
    if (series.gaps[i] != gap) {
      gap = series.gaps[i];
      correlation = std::isinf(gap) ? 0 : std::pow(rho, gap);
      const double share = (1 - correlation) * (1 + correlation);
      scale = 1 / std::sqrt(share);
      log_share = std::log(share);
    }
    const double root = series.weights != nullptr ? std::sqrt(series.weights[i]) : 1;
    own[i] = scale * root;
    previous[i] = scale * correlation * root_before;
    log_determinant += log_share;
    root_before = root;
  }
}

double estimate_ar1(const JacobianRows& jacobian, const double* residuals, const Series& series,
                    const Ar1Criterion& criterion, double near, ThreadPool& thread_pool) {
  const auto rho_at = [&](double z) {
    return std::copysign(std::pow(std::tanh(std::abs(z)), 1 / criterion.typical_gap), z);
  };
  const auto misfit = [&](double z) {
    const Innovations innovations(series, rho_at(z));
    const Vector response = filtered(residuals, series.rows, innovations.filter());
    const Regression fit = regress(*filtered_jacobian(jacobian, innovations.filter()), nullptr,
                                   {response.data()}, thread_pool);
    double value = innovations.log_determinant;
    auto df = static_cast<double>(series.rows);
    for (int j = 0; criterion.restricted && j < jacobian.shape.width; ++j) {
      if (fit.pivots[j] == 0) continue;
      value += std::log(fit.pivots[j]);
      --df;
    }
    const double squares = fit.squares.back();
    return value + (criterion.known_scale ? squares : df * std::log(squares));
  };
  const double lower = criterion.signed_rho ? -kFarthest : 0;
  Vector trials = {-3, -1.5, -0.7, -0.25, 0, 0.25, 0.7, 1.2, 2, 3, 5};
  if (series.rows > kManyRows || !std::isnan(near)) {
    const double z =
        std::isnan(near)
            ? serial_z(residuals, series)
            : std::copysign(std::atanh(std::pow(std::abs(near), criterion.typical_gap)), near);
    trials = {z - 0.05, z, z + 0.05};
  }
  return rho_at(minimize_on_line(misfit, lower, kFarthest, trials));
}

TimeStep convert_to_steps(Vector& gaps, bool by_row) {
  Vector finite;
  std::copy_if(gaps.begin(), gaps.end(), std::back_inserter(finite),
               [](double gap) { return gap < kInfinity; });
  const double middle = compute_median(finite);
  TimeStep unit;
  if (!by_row) {
    const double least = *std::min_element(finite.begin(), finite.end());
    const auto end =
        std::partition(finite.begin(), finite.end(), [=](double gap) { return gap < 1.5 * least; });
    unit.step =
        std::accumulate(finite.begin(), end, 0.0) / static_cast<double>(end - finite.begin());
    unit.is_whole =
        middle < 20 * unit.step && std::all_of(finite.begin(), finite.end(), [&](double gap) {
          return std::abs(gap / unit.step / std::round(gap / unit.step) - 1) < 1e-3;
        });
    if (!unit.is_whole) unit.step = middle;
  }
  const auto to_steps = [&](double gap) {
    return unit.is_whole ? std::round(gap / unit.step) : gap / unit.step;
  };
  std::transform(gaps.begin(), gaps.end(), gaps.begin(), to_steps);
  std::transform(finite.begin(), finite.end(), finite.begin(), to_steps);
  unit.typical_gap = compute_median(finite);
  return unit;
}

}  // namespace thetahat
