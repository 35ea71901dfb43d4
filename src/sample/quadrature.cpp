#include "sample/quadrature.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "objective/transformed.h"

namespace thetahat {
namespace {

// An integrand that still has this share of its integral per unit of t, at the limit of the axis,
// is taken not to converge.
constexpr double kOpenTail = 5e-3;

constexpr double kRoughTolerance = 1e-2;

// Stops where the parameter is `reach` e-folds further out than its peak is wide, or cannot be told
// from an end of its range.
void set_limits(const Axis& axis, double reach, PanelProblem& problem) {
  const auto [lower, upper] = axis.range;
  const auto beside = [&](double end, double direction) {
    return to_coordinate(axis.range, end + direction * std::max(1e-290, 1e-15 * std::abs(end)));
  };
  const double width = std::max(reach, 6 * axis.scale);
  problem.least = -reach;
  problem.most = reach;
  if (std::isfinite(lower) || std::isfinite(upper)) {
    problem.least = axis.at_coordinate(
        std::isfinite(lower) ? beside(lower, 1) : std::max(-300.0, axis.centre - width));
    problem.most = axis.at_coordinate(std::isfinite(upper) ? beside(upper, -1)
                                                           : std::min(300.0, axis.centre + width));
  }
}

// The integral of g(t) under the distribution of `panels`.
template <typename Function>
double expectation(const Panels& panels, const Function& g) {
  double sum = 0;
  for (const Panel& panel : panels.panels) {
    for (int k = 0; k < kPanelNodes; ++k) {
      const double mass = panel.weight(k) * std::exp(panel.log_values[k] - panels.log_integral);
      if (mass > 0) sum += mass * g(panel.node(k));
    }
  }
  return sum;
}

// Returns the mass that may lie beyond the limits.
double add_moments(Marginal& marginal) {
  const Panels& panels = marginal.panels;
  const double origin = marginal.axis.parameter(0);
  const auto offset = [&](double t) { return marginal.axis.parameter(t) - origin; };
  const double shift = expectation(panels, offset);
  const double size = expectation(panels, [&](double t) { return std::abs(offset(t)); });
  const double variance =
      expectation(panels, [&](double t) { return std::pow(offset(t) - shift, 2); });
  marginal.mean = origin + shift;
  marginal.sd = std::sqrt(variance);

  double beyond = 0;
  const Panel& first = panels.panels.front();
  const Panel& last = panels.panels.back();
  for (const auto& [t, log_value] :
       {std::pair(first.from, first.log_values.front()), {last.to, last.log_values.back()}}) {
    const double height = std::exp(log_value - panels.log_integral);
    beyond += height;
    if (height * std::pow(offset(t), 2) > kOpenTail * variance) marginal.sd = kInfinity;
    if (height * std::abs(offset(t)) > kOpenTail * size) marginal.mean += offset(t) * kInfinity;
  }
  marginal.proper = beyond < kOpenTail;
  return beyond;
}

class Integrator {
 public:
  Integrator(const Density& density, const Ranges& ranges, const std::vector<PosteriorMode>& peaks,
             ThreadPool& thread_pool)
      : ranges_(ranges), peaks_(peaks), thread_pool_(thread_pool), copies_(thread_pool.size()) {
    for (auto& copy : copies_) copy = density.clone();

    // Nothing is gained below the rounding error of the density and of the parameters.
    const Metric& metric = peaks[0].metric;
    tolerance_ = std::max(pair() ? 1e-6 : 1e-10, 50 * kEpsilon * std::abs(peaks[0].log_mass));
    for (int j = 0; j < metric.dimension(); ++j) {
      const Mapped at = from_coordinate(ranges[j], metric.centre[j]);
      const double width =
          at.slope * (pair() ? conditional_spread(metric, 1 - j) : metric.spread(j));
      tolerance_ = std::max(tolerance_, 10 * kEpsilon * std::abs(at.value) / width);
    }
    tolerance_ = std::min(tolerance_, kRoughTolerance);
  }

  // With two parameters, also fills `slices` with the other one's distribution at each t.
  Marginal marginal(int j, std::map<double, Curve>& slices) {
    Marginal out;
    const Metric& metric = peaks_[0].metric;
    const Axis& axis = out.axis = {ranges_[j], metric.centre[j], 2 * metric.spread(j)};
    const Mapped origin = from_coordinate(axis.range, axis.centre);
    const double unit = origin.slope * std::min(metric.spread(j), 1e100);
    PanelProblem problem;
    problem.emphasis = [&](double t) {
      return 1 + std::min(1e300, std::pow((axis.parameter(t) - origin.value) / unit, 2));
    };
    problem.evaluate = [&](const Vector& t, Vector& values) {
      std::vector<Curve> found(pair() ? t.size() : 0);
      const auto evaluate = [&](Index i, int thread_index) {
        const double u = axis.coordinate(t[i]);
        values[i] = std::log(axis.scale * std::cosh(t[i]));
        if (!pair()) {
          values[i] += copies_[thread_index]->value(&u);
          return;
        }
        found[i] =
            slice(*copies_[thread_index], j, u, values[i] + std::log(problem.emphasis(t[i])));
        values[i] += found[i].panels.log_integral;
      };
      thread_pool_.run(count_of(t), evaluate);
      for (int i = 0; i < count_of(found); ++i) slices[t[i]] = std::move(found[i]);
    };
    problem.tolerance = [&](double) { return tolerance_; };
    for (const PosteriorMode& peak : peaks_)
      problem.peaks.push_back(axis.at_coordinate(peak.metric.centre[j]));
    set_limits(axis, 21, problem);
    problem.max_panels = pair() ? 24 : 400;
    out.panels = fit_panels(problem);
    return out;
  }

 private:
  bool pair() const { return ranges_.size() == 2; }

  static double conditional_spread(const Metric& metric, int given) {
    const Matrix& f = metric.factor;
    return std::abs(f(0, 0) * f(1, 1) - f(0, 1) * f(1, 0)) / metric.spread(given);
  }

  // The other coordinate's distribution when coordinate j is `u`. A slice that counts for little,
  // once multiplied by exp(log_weight), is integrated roughly.
  Curve slice(Density& density, int j, double u, double log_weight) const {
    Curve out;
    Vector centres;
    double best = -kInfinity;
    for (const PosteriorMode& peak : peaks_) {
      const Matrix& f = peak.metric.factor;
      const double spread = peak.metric.spread(j);
      const double z = (u - peak.metric.centre[j]) / spread;
      const double shear = (f(0, 0) * f(1, 0) + f(0, 1) * f(1, 1)) / spread;
      centres.push_back(peak.metric.centre[1 - j] + shear * z);
      const double height = peak.log_mass - std::log(spread) - 0.5 * z * z;
      if (height > best || centres.size() == 1) {
        best = height;
        out.axis = {ranges_[1 - j], centres.back(), 2 * conditional_spread(peak.metric, j)};
      }
    }
    // Far out, the line through a peak can leave all that a bounded parameter's coordinate can say.
    Axis& axis = out.axis;
    if (std::isfinite(axis.range.lower) || std::isfinite(axis.range.upper)) {
      const double home = peaks_[0].metric.centre[1 - j];
      axis.centre = std::clamp(axis.centre, home - 10 - 5 * axis.scale, home + 10 + 5 * axis.scale);
    }
    PanelProblem problem;
    problem.evaluate = [&](const Vector& t, Vector& values) {
      double point[2] = {u, u};
      for (int i = 0; i < count_of(t); ++i) {
        point[1 - j] = axis.coordinate(t[i]);
        values[i] = density.value(point) + std::log(axis.scale * std::cosh(t[i]));
      }
      thread_pool_.check();
    };
    problem.tolerance = [&](double log_integral) {
      const double smallness = std::exp(peaks_[0].log_mass - log_weight - log_integral);
      return std::clamp(tolerance_ * smallness, tolerance_, kRoughTolerance);
    };
    for (const double centre : centres) problem.peaks.push_back(axis.at_coordinate(centre));
    set_limits(axis, 45, problem);
    problem.max_panels = 24;
    out.panels = fit_panels(problem);
    return out;
  }

  const Ranges& ranges_;
  const std::vector<PosteriorMode>& peaks_;
  ThreadPool& thread_pool_;
  std::vector<std::unique_ptr<Density>> copies_;
  double tolerance_;
};

void add_slices(std::map<double, Curve>& slices, Quadrature& out) {
  const Marginal& first = out.marginals[0];
  out.covariance = expectation(first.panels, [&](double t) {
    const Curve& slice = slices.at(t);
    const auto offset = [&](double s) { return slice.axis.parameter(s) - out.marginals[1].mean; };
    return (first.axis.parameter(t) - first.mean) * expectation(slice.panels, offset);
  });
  if (!std::isfinite(first.sd + out.marginals[1].sd)) out.covariance = kNaN;
  for (auto& [t, slice] : slices) {
    if (slice.panels.log_integral == -kInfinity) continue;
    out.slice_places.push_back(t);
    out.slices.push_back(std::move(slice));
  }
  if (out.slices.size() < 2) out.error = kInfinity;
}

}  // namespace

// Each of two parameters takes a turn as the outer one. That gives both marginals in full, and two
// values of the evidence whose difference shows whether any mass was missed.
Quadrature integrate_posterior(const Density& density, const Ranges& ranges,
                               const std::vector<PosteriorMode>& peaks, ThreadPool& thread_pool) {
  Integrator integrator(density, ranges, peaks, thread_pool);
  Quadrature out;
  std::vector<std::map<double, Curve>> slices(ranges.size());
  double error = kEpsilon;
  for (int j = 0; j < count_of(ranges); ++j) {
    Marginal& marginal = out.marginals.emplace_back(integrator.marginal(j, slices[j]));
    if (!std::isfinite(marginal.panels.log_integral)) return out;
    error = std::max(error, marginal.panels.error + add_moments(marginal));
  }
  out.log_evidence = out.marginals[0].panels.log_integral;
  out.error = error + std::abs(out.marginals.back().panels.log_integral - out.log_evidence);
  if (ranges.size() == 2) add_slices(slices[0], out);
  return out;
}

}  // namespace thetahat
