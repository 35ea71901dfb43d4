#include "sample/panels.h"

#include <algorithm>
#include <boost/math/tools/roots.hpp>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

namespace thetahat {
namespace {

constexpr int kDegree = kPanelNodes - 1;

struct Rule {
  PanelValues nodes{};
  PanelValues weights{};
  std::array<PanelValues, kPanelNodes> analysis{};  // Values to Chebyshev coefficients.

  Rule() {
    const auto halved = [](int k) { return k == 0 || k == kDegree ? 0.5 : 1.0; };
    for (int k = 0; k <= kDegree; ++k) {
      const double angle = kPi * (kDegree - k) / kDegree;
      nodes[k] = std::cos(angle);
      for (int m = 0; m <= kDegree; ++m) {
        analysis[m][k] = 2 * halved(k) * halved(m) * std::cos(m * angle) / kDegree;
        if (m % 2 == 0) weights[k] += analysis[m][k] * 2 / (1 - m * m);
      }
    }
  }

  double coefficient(int order, const PanelValues& values) const {
    return std::inner_product(values.begin(), values.end(), analysis[order].begin(), 0.0);
  }
};

const Rule& rule() {
  static const Rule instance;
  return instance;
}

// Clenshaw's recurrence.
template <typename Coefficients>
double chebyshev(const Coefficients& c, double x) {
  double next = 0;
  double after = 0;
  for (int m = count_of(c) - 1; m > 0; --m)
    after = std::exchange(next, c[m] + 2 * x * next - after);
  return c[0] + x * next - after;
}

// The logarithms of one panel's integral, its error and the values at its ends.
struct Measure {
  double integral = -kInfinity;
  double error = -kInfinity;
  double first = -kInfinity;
  double last = -kInfinity;

  Measure() = default;
  Measure(PanelValues values, double width) : first(values.front()), last(values.back()) {
    const double peak = *std::max_element(values.begin(), values.end());
    if (peak == -kInfinity) return;
    for (double& value : values) value = std::exp(value - peak);
    const double sum =
        std::inner_product(values.begin(), values.end(), rule().weights.begin(), 0.0);
    const double tail = std::abs(rule().coefficient(kDegree, values)) +
                        std::abs(rule().coefficient(kDegree - 1, values));
    integral = peak + std::log(0.5 * width * sum);
    error = peak + std::log(0.5 * width * tail);
  }
};

class PanelFitter {
 public:
  explicit PanelFitter(const PanelProblem& problem) : problem_(problem) {}

  Panels fit() {
    Vector edges = {-2, -1, 0, 1, 2};
    for (const double peak : problem_.peaks) {
      if (std::abs(peak) > 0.1) edges.push_back(peak);
    }
    for (double& edge : edges) edge = std::clamp(edge, problem_.least, problem_.most);
    std::sort(edges.begin(), edges.end());
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    Panels out;
    if (edges.size() < 2) return out;
    insert(0, edges);
    while (add_up()) {
      const double tolerance = problem_.tolerance(totals_[0]);
      if (extend(1e-3 * tolerance)) continue;
      if (!split_worst(tolerance, out.error)) break;
    }
    out.panels = std::move(panels_);
    out.log_integral = totals_[0];
    return out;
  }

 private:
  // Puts the panels between `edges` before panel `place`.
  void insert(int place, const Vector& edges) {
    const int count = count_of(edges) - 1;
    std::vector<Panel> added(count);
    Vector t(count * kDegree + 1);
    for (int i = 0; i < count; ++i) {
      added[i].from = edges[i];
      added[i].to = edges[i + 1];
      for (int k = 0; k <= kDegree; ++k) t[i * kDegree + k] = added[i].node(k);
    }
    Vector values(t.size());
    problem_.evaluate(t, values);
    for (int i = 0; i < count; ++i) {
      PanelValues logs;
      std::copy_n(values.begin() + i * kDegree, kPanelNodes, logs.begin());
      added[i].log_values = logs;
      const Measure plain(logs, edges[i + 1] - edges[i]);
      Measure stressed = plain;
      if (problem_.emphasis) {
        for (int k = 0; k <= kDegree; ++k) logs[k] += std::log(problem_.emphasis(added[i].node(k)));
        stressed = Measure(logs, edges[i + 1] - edges[i]);
      }
      measures_.insert(measures_.begin() + place + i, {plain, stressed});
    }
    panels_.insert(panels_.begin() + place, added.begin(), added.end());
  }

  // False when the function is zero at every node.
  bool add_up() {
    for (int kind = 0; kind < 2; ++kind) {
      double peak = -kInfinity;
      for (const auto& measure : measures_) peak = std::max(peak, measure[kind].integral);
      if (!std::isfinite(peak)) return false;
      double sum = 0;
      for (const auto& measure : measures_) sum += std::exp(measure[kind].integral - peak);
      totals_[kind] = peak + std::log(sum);
    }
    return true;
  }

  double share(int panel, double Measure::*part) const {
    return std::max(std::exp(measures_[panel][0].*part - totals_[0]),
                    std::exp(measures_[panel][1].*part - totals_[1]));
  }

  bool extend(double negligible) {
    const double from = panels_.front().from;
    const double to = panels_.back().to;
    const auto stride = [](double edge) { return std::max(1.0, 0.4 * std::abs(edge)); };
    if (from > problem_.least && share(0, &Measure::first) > negligible) {
      insert(0, {std::max(problem_.least, from - stride(from)), from});
    } else if (to < problem_.most && share(count_of(panels_) - 1, &Measure::last) > negligible) {
      insert(count_of(panels_), {to, std::min(problem_.most, to + stride(to))});
    } else {
      return false;
    }
    return true;
  }

  bool split_worst(double tolerance, double& error) {
    int worst = 0;
    double largest = 0;
    error = 0;
    for (int i = 0; i < count_of(panels_); ++i) {
      const double part = share(i, &Measure::error);
      error += part;
      if (part > largest) worst = i;
      largest = std::max(largest, part);
    }
    if (error <= tolerance || count_of(panels_) >= problem_.max_panels) return false;
    const Vector edges = {panels_[worst].from, panels_[worst].node(kDegree / 2), panels_[worst].to};
    if (edges[1] <= edges[0] || edges[1] >= edges[2]) return false;
    panels_.erase(panels_.begin() + worst);
    measures_.erase(measures_.begin() + worst);
    insert(worst, edges);
    return true;
  }

  const PanelProblem& problem_;
  std::vector<Panel> panels_;
  std::vector<std::array<Measure, 2>> measures_;  // Without the emphasis, and with it.
  std::array<double, 2> totals_ = {-kInfinity, -kInfinity};
};

}  // namespace

double Panel::node(int k) const {
  if (k == 0 || k == kDegree) return k == 0 ? from : to;
  return 0.5 * (from + to) + 0.5 * (to - from) * rule().nodes[k];
}

double Panel::weight(int k) const { return 0.5 * (to - from) * rule().weights[k]; }

Panels fit_panels(const PanelProblem& problem) { return PanelFitter(problem).fit(); }

PanelDistribution::PanelDistribution(const Panels& panels)
    : edges_{panels.panels.at(0).from}, below_{0} {
  for (const Panel& panel : panels.panels) {
    Piece piece{0.5 * (panel.from + panel.to), 0.5 * (panel.to - panel.from), {}, {}};
    PanelValues values = panel.log_values;
    for (double& value : values) value = std::exp(value - panels.log_integral);
    for (int m = 0; m <= kDegree; ++m) piece.density[m] = rule().coefficient(m, values);
    for (int m = 1; m <= kDegree + 1; ++m) {
      const double before = piece.density[m - 1] * (m == 1 ? 2 : 1);
      const double after = m < kDegree ? piece.density[m + 1] : 0;
      piece.mass[m] = piece.half_width * (before - after) / (2 * m);
    }
    piece.mass[0] = -chebyshev(piece.mass, -1);
    edges_.push_back(panel.to);
    below_.push_back(below_.back() + std::max(0.0, chebyshev(piece.mass, 1)));
    pieces_.push_back(piece);
  }
}

int PanelDistribution::piece_at(double t) const {
  return static_cast<int>(std::upper_bound(edges_.begin() + 1, edges_.end() - 1, t) -
                          edges_.begin() - 1);
}

double PanelDistribution::density(double t) const {
  if (!(t >= edges_.front() && t <= edges_.back())) return 0;
  const Piece& piece = pieces_[piece_at(t)];
  return std::max(0.0, chebyshev(piece.density, (t - piece.middle) / piece.half_width));
}

double PanelDistribution::cdf(double t) const {
  if (t <= edges_.front() || t >= edges_.back()) return t <= edges_.front() ? 0 : 1;
  const int i = piece_at(t);
  const Piece& piece = pieces_[i];
  const double part = chebyshev(piece.mass, (t - piece.middle) / piece.half_width);
  return std::clamp(below_[i] + part, 0.0, 1.0);
}

double PanelDistribution::quantile(double probability) const {
  const auto i =
      std::lower_bound(below_.begin() + 1, below_.end() - 1, probability) - below_.begin() - 1;
  const Piece& piece = pieces_[i];
  const double requested = probability - below_[i];
  const double whole = below_[i + 1] - below_[i];
  if (requested <= 0 || requested >= whole) return edges_[requested <= 0 ? i : i + 1];
  const auto excess = [&](double x) { return chebyshev(piece.mass, x) - requested; };
  const auto close = [](double a, double b) { return b - a < 1e-12; };
  std::uintmax_t iterations = 100;
  const auto [low, high] = boost::math::tools::toms748_solve(excess, -1.0, 1.0, -requested,
                                                             whole - requested, close, iterations);
  return piece.middle + piece.half_width * 0.5 * (low + high);
}

}  // namespace thetahat
