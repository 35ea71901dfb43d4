#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "diagnose/calibration.h"

namespace thetahat {
namespace {

// In reaches from the centre. The first three fix the line and its band, and the rest test them.
constexpr std::array<double, 9> kProbes = {-1, 0, 1, -0.71, -0.23, 0.37, 0.83, -6.1, 5.3};

// In u, the mean is level + slope * u, and the band's squared reach h0 + h1 * u + h2 * u^2.
struct Line {
  double level, slope, h0, h1, h2;

  double mean(double u) const { return level + slope * u; }
  double square(double u) const { return h0 + u * (h1 + u * h2); }
};

// `probes` are the values of u as they came out after x was rounded.
bool read_line(const Matrix& band, Index first, const Vector& probes, Line& line) {
  const auto mean = [&](int k) { return band(first + k, 0); };
  const auto square = [&](int k) { return band(first + k, 1) * band(first + k, 1); };
  const double left = (square(0) - square(1)) / probes[0];
  const double right = (square(2) - square(1)) / probes[2];
  const double h2 = (right - left) / (probes[2] - probes[0]);
  line = {mean(1), (mean(2) - mean(0)) / (probes[2] - probes[0]), square(1), right - h2 * probes[2],
          h2};
  if (std::isnan(line.level)) return std::isnan(mean(0)) && std::isnan(mean(2));
  const double tolerance = 1e-10 * std::abs(line.slope) + 256 * kEpsilon * std::abs(line.level);
  for (int k = 0; k < count_of(probes); ++k) {
    const double reach = band(first + k, 1);
    if (!(std::abs(mean(k) - line.mean(probes[k])) <= tolerance)) return false;
    if (std::isnan(line.h0) && std::isnan(reach)) continue;
    if (!(std::abs(square(k) - line.square(probes[k])) <= 1e-9 * square(k)) ||
        !(std::abs(band(first + k, 2) - reach) <= 1e-9 * reach)) {
      return false;
    }
  }
  return true;
}

// The set is a t^2 + 2 b t + c <= 0, with t measured from the estimate so that nothing cancels.
void solve_line(const Line& line, int reading, double y, double centre, double reach,
                Calibration& out) {
  if (std::isnan(y - line.level)) return;
  const double estimate = line.slope != 0 ? (y - line.level) / line.slope : 0;
  const double miss = line.slope != 0 ? 0 : y - line.level;
  const auto at = [&](double t) { return centre + reach * (estimate + t); };
  if (line.slope != 0) {
    const double margin = reach * std::sqrt(std::max(line.square(estimate), 0.0)) / line.slope;
    out.roots.push_back({reading, at(0), std::abs(margin)});
  }
  const double a = line.slope * line.slope - line.h2;
  const double b = -0.5 * line.h1 - line.h2 * estimate;
  const double c = miss * miss - line.square(estimate);
  const double discriminant = b * b - a * c;
  if (std::isnan(discriminant)) return;
  if (a <= 0 && discriminant <= 0) {
    if (c <= 0) out.pieces.push_back({reading, -kInfinity, kInfinity});
    return;
  }
  const double q = -(b + std::copysign(std::sqrt(std::max(discriminant, 0.0)), b));
  const double one = at(q / a);
  const double other = at(q != 0 ? c / q : 0);
  const auto [lower, upper] = std::minmax(one, other);
  if (a >= 0) {
    out.pieces.push_back({reading, lower, upper});
  } else {
    out.pieces.push_back({reading, -kInfinity, lower});
    out.pieces.push_back({reading, upper, kInfinity});
  }
}

}  // namespace

bool calibrate_line(const Vector& y, const Band& band, bool shared, double centre, double reach,
                    Calibration& out) {
  constexpr int kBatch = 1 << 16;
  Vector points;
  Vector probes;
  for (const double u : kProbes) {
    points.push_back(centre + reach * u);
    probes.push_back((points.back() - centre) / reach);
  }
  Calibration result;
  result.roots.reserve(y.size());
  result.pieces.reserve(y.size());
  Line line{};
  Matrix values;
  for (int reading = 0; reading < count_of(y); ++reading) {
    if (shared ? reading == 0 : reading % kBatch == 0) {
      std::vector<int> readings;
      Vector x;
      for (int k = reading; k < std::min(count_of(y), reading + (shared ? 1 : kBatch)); ++k) {
        readings.insert(readings.end(), points.size(), k);
        x.insert(x.end(), points.begin(), points.end());
      }
      values = band(readings, x);
    }
    const Index first = Index{reading % kBatch} * count_of(probes);
    if ((!shared || reading == 0) && !read_line(values, first, probes, line)) return false;
    solve_line(line, reading, y[reading], centre, reach, result);
  }
  out = std::move(result);
  return true;
}

}  // namespace thetahat
