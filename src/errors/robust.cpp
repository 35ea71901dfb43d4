#include "errors/robust.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace thetahat {
namespace {

constexpr double kNormalQuartile = 0.6745;  // Rounded, as is the custom.
constexpr double kHuber = 1.345;
constexpr double kBisquare = 4.685;

double value_or_one(const double* values, Index i) { return values != nullptr ? values[i] : 1; }

double counted_median(const Vector& values, const double* counts) {
  std::vector<std::pair<double, double>> sizes(values.size());
  double left = 0;
  for (int i = 0; i < count_of(values); ++i) {
    sizes[i] = {values[i], counts[i]};
    left += counts[i] / 2;
  }
  std::sort(sizes.begin(), sizes.end());
  Index i = 0;
  while (left > sizes[i].second) left -= sizes[i++].second;
  return left < sizes[i].second ? sizes[i].first : (sizes[i].first + sizes[i + 1].first) / 2;
}

// Sets the scale, the weights and the slopes. No weight is less than `min_weight`. With several
// responses, `precisions` gets the squared reciprocal of each row's scale.
void weigh(const RobustRows& rows, const Vector& residuals, Psi psi, double rounding,
           double min_weight, Vector& precisions, MEstimate& out) {
  Vector& sizes = out.weights;
  for (Index i = 0; i < rows.rows; ++i) {
    sizes[i] = std::abs(residuals[i]) * (rows.weights != nullptr ? std::sqrt(rows.weights[i]) : 1);
    if (std::isnan(sizes[i])) sizes[i] = kInfinity;
  }
  const auto compute_scale = [&](Index begin, Index end) {
    out.slopes.assign(sizes.begin() + begin, sizes.begin() + end);
    const double* counts = rows.counts != nullptr ? rows.counts + begin : nullptr;
    return std::max({compute_robust_scale(out.slopes, counts), rounding, 1e-300});
  };
  out.scale = rows.ends.empty() ? compute_scale(0, rows.rows) : 1;
  Index begin = 0;
  for (const Index end : rows.ends) {
    const double scale = begin < end ? std::max(compute_scale(begin, end), 1e-10) : 1;
    for (; begin < end; ++begin) {
      sizes[begin] /= scale;
      precisions[begin] = 1 / (scale * scale);
    }
  }
  out.slopes.resize(rows.rows);
  const double reach = out.scale * (psi == Psi::kHuber ? kHuber : kBisquare);
  for (Index i = 0; i < rows.rows; ++i) {
    const double u = sizes[i] / reach;
    const double room = std::max(0.0, 1 - u * u);
    out.weights[i] = psi == Psi::kHuber ? 1 / std::max(u, 1.0) : room * room + min_weight;
    out.slopes[i] = psi == Psi::kHuber ? (u <= 1 ? 1 : 0) : (room > 0 ? room * (1 - 5 * u * u) : 0);
  }
}

// Huber's (1981, section 7.10) correction for the spread of the slopes, over their mean.
double stretch_of_errors(const RobustRows& rows, const Vector& slopes, int rank) {
  double n = 0;
  double sum = 0;
  double squares = 0;
  for (Index i = 0; i < rows.rows; ++i) {
    const double count = value_or_one(rows.counts, i);
    n += count;
    sum += count * slopes[i];
    squares += count * slopes[i] * slopes[i];
  }
  return (1 + rank * (n * squares / (sum * sum) - 1) / std::max(n - 1, 1.0)) * n / sum;
}

}  // namespace

double compute_median(Vector& values) {
  const auto middle = values.begin() + count_of(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  if (values.size() % 2 != 0) return *middle;
  return (*std::max_element(values.begin(), middle) + *middle) / 2;
}

double compute_robust_scale(Vector& sizes, const double* counts) {
  return (counts != nullptr ? counted_median(sizes, counts) : compute_median(sizes)) /
         kNormalQuartile;
}

MEstimate m_estimate(const RobustRows& rows, Vector residuals, int rank,
                     const RobustOptions& options,
                     const std::function<const Vector&(const Vector&)>& solve) {
  MEstimate out = {Vector(rows.rows), Vector(rows.rows), Vector(rows.rows)};
  const bool has_several = !rows.ends.empty();
  Vector precisions(has_several ? rows.rows : 0);
  double max_weight = 0;
  for (Index i = 0; i < rows.rows; ++i) {
    // Responses in different units are comparable only once they are weighted.
    const double weight = value_or_one(rows.weights, i);
    out.slopes[i] = std::abs(rows.response[i]) * (has_several ? std::sqrt(weight) : 1);
    max_weight = std::max(max_weight, has_several ? 1 : weight);
  }
  const double rounding = 4 * kEpsilon * compute_median(out.slopes) * std::sqrt(max_weight);
  const double noise = 4 * rounding * std::sqrt(static_cast<double>(rows.rows));

  // Bisquare weights start from a rough fit with Huber's.
  Vector& steps = out.errors;
  for (Psi psi = Psi::kHuber;; psi = options.psi) {
    const double tolerance = psi == options.psi ? options.tolerance : 1e-2;
    double last = 0;  // The squared length of the last step, if it is worth comparing with.
    for (int iteration = 1; iteration <= options.iterations; ++iteration) {
      // A level whose rows are all rejected must still be solved for.
      weigh(rows, residuals, psi, rounding, 1e-14, precisions, out);
      for (int i = 0; i < count_of(precisions); ++i) out.weights[i] *= precisions[i];
      const Vector& found = solve(out.weights);
      double change = 0;
      double length = 0;
      double overlap = 0;
      for (Index i = 0; i < rows.rows; ++i) {
        const double step = found[i] - std::exchange(residuals[i], found[i]);
        const double unit = has_several ? value_or_one(rows.weights, i) * precisions[i] : 1;
        change += (has_several ? unit : value_or_one(rows.weights, i)) * step * step;
        length += unit * step * step;
        overlap += unit * step * std::exchange(steps[i], step);
      }
      out.converged = std::sqrt(change) <= std::max(100 * tolerance * out.scale, noise);
      if (out.converged || !std::isfinite(change)) break;

      // Steps that shrink by a steady ratio are summed at once, as in Aitken's method.
      const double ratio = last > 0 ? overlap / last : 0;
      const bool is_steady = ratio > 0 && ratio < 0.98 && ratio * overlap > 0.98 * length;
      for (Index i = 0; is_steady && iteration < 100 && i < rows.rows; ++i) {
        residuals[i] += ratio / (1 - ratio) * steps[i];
      }
      last = is_steady ? 0 : length;
    }
    if (psi == options.psi) break;
  }
  weigh(rows, residuals, options.psi, rounding, 0, precisions, out);
  const double stretch = stretch_of_errors(rows, out.slopes, rank);
  for (Index i = 0; i < rows.rows; ++i) out.errors[i] = stretch * out.weights[i] * residuals[i];
  return out;
}

}  // namespace thetahat
