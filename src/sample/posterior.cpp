#include "sample/posterior.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dense.h"
#include "sample/chains.h"
#include "sample/peaks.h"

namespace thetahat {
namespace {

class Joint : public Density {
 public:
  Joint(std::unique_ptr<Density> likelihood, std::unique_ptr<Density> prior)
      : likelihood_(std::move(likelihood)), prior_(std::move(prior)), slope_(prior_->dimension()) {}

  std::unique_ptr<Density> clone() const override {
    return std::make_unique<Joint>(likelihood_->clone(), prior_->clone());
  }
  int dimension() const override { return count_of(slope_); }

  double value(const double* theta) override {
    const double prior = prior_->value(theta);
    return prior > -kInfinity ? checked(prior + likelihood_->value(theta)) : prior;
  }

  double gradient(const double* theta, double* gradient) override {
    const double prior = prior_->gradient(theta, slope_.data());
    if (prior == -kInfinity) return prior;
    return add_slope(prior + likelihood_->gradient(theta, gradient), gradient);
  }

  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override {
    const double prior = prior_->hessian(theta, slope_.data(), curvature_);
    const double value =
        add_slope(prior + likelihood_->hessian(theta, gradient, hessian), gradient);
    if (value > -kInfinity) hessian.storage() += curvature_.storage();
    return value;
  }

 private:
  static double checked(double value) { return std::isnan(value) ? -kInfinity : value; }

  double add_slope(double value, double* gradient) const {
    for (int j = 0; j < dimension(); ++j) gradient[j] += slope_[j];
    return checked(value);
  }

  std::unique_ptr<Density> likelihood_;
  std::unique_ptr<Density> prior_;
  Vector slope_;
  SymmetricMatrix curvature_;
};

class Powered : public Density {
 public:
  Powered(std::unique_ptr<Density> inner, double power) : inner_(std::move(inner)), power_(power) {}

  std::unique_ptr<Density> clone() const override {
    return std::make_unique<Powered>(inner_->clone(), power_);
  }
  int dimension() const override { return inner_->dimension(); }
  double value(const double* theta) override { return power_ * inner_->value(theta); }

  double gradient(const double* theta, double* gradient) override {
    const double value = inner_->gradient(theta, gradient);
    scale(gradient, dimension());
    return power_ * value;
  }

  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override {
    const double value = inner_->hessian(theta, gradient, hessian);
    scale(gradient, dimension());
    scale(hessian.storage().data(), hessian.storage().size());
    return power_ * value;
  }

 private:
  void scale(double* values, Index count) const {
    for (Index i = 0; i < count; ++i) values[i] *= power_;
  }

  std::unique_ptr<Density> inner_;
  double power_;
};

double inside(const Range& range, double value) {
  if (range.is_point()) return range.lower;
  if (value > range.lower && value < range.upper) return value;
  const double end = range.clamp(value);
  const double width = range.upper - range.lower;
  const double margin = 0.01 * (std::isfinite(width) ? width : end != 0 ? std::abs(end) : 1);
  return end == range.lower ? end + margin : end - margin;
}

bool is_bounded(const Range& range) {
  return std::isfinite(range.lower) || std::isfinite(range.upper);
}

Ranges opened(Ranges ranges) {
  for (Range& range : ranges) range = range.is_point() ? range : Range{};
  return ranges;
}

// Whether a bounded parameter is known far better when the others are given than when they are not.
bool bends_thin_ridge(Density& joint, const Ranges& ranges, const Vector& theta) {
  Transformed density(joint, opened(ranges));
  const Vector centre = density.coordinates(theta.data());
  const std::vector<int>& free = density.free();
  if (std::none_of(free.begin(), free.end(), [&](int j) { return is_bounded(ranges[j]); }))
    return false;
  Vector gradient(free.size());
  SymmetricMatrix hessian;
  if (!std::isfinite(density.hessian(centre.data(), gradient.data(), hessian))) return false;
  const Metric metric = metric_from_hessian(centre, hessian);
  for (int i = 0; i < count_of(free); ++i) {
    if (is_bounded(ranges[free[i]]) && metric.spread(i) * std::sqrt(std::abs(hessian(i, i))) > 100)
      return true;
  }
  return false;
}

}  // namespace

Posterior::Posterior(std::unique_ptr<Density> likelihood, std::unique_ptr<Density> prior,
                     Ranges ranges, const std::vector<Level>& levels, ThreadPool& thread_pool)
    : joint_(prior ? std::make_unique<Joint>(std::move(likelihood), std::move(prior))
                   : std::move(likelihood)),
      ranges_(std::move(ranges)),
      outer_ranges_(ranges_),
      thread_pool_(thread_pool) {
  for (const Level& level : levels) {
    for (const int j : level.positions) outer_ranges_[j] = {};
  }
  if (!levels.empty()) standardised_ = std::make_unique<Standardised>(*joint_, levels, thread_pool);
  Density& inner = standardised_ ? *standardised_ : *joint_;
  unbounded_ = std::make_unique<Transformed>(inner, outer_ranges_, Jacobian::kAdd);
}

Ranges Posterior::free_ranges() const {
  Ranges ranges;
  for (const int j : free()) ranges.push_back(ranges_[j]);
  return ranges;
}

Vector Posterior::parameters(const double* u) {
  const Vector theta = unbounded_->parameters(u);
  return standardised_ ? standardised_->parameters(theta.data()) : shear_.apply(theta, 1);
}

Vector Posterior::moved_inside(Vector theta) const {
  for (int j = 0; j < count_of(theta); ++j) theta[j] = inside(ranges_[j], theta[j]);
  return theta;
}

Vector Posterior::coordinates(Vector theta) {
  theta = moved_inside(std::move(theta));
  if (standardised_) theta = standardised_->standardise(theta);
  return unbounded_->coordinates(shear_.apply(theta, -1).data());
}

bool Posterior::straighten(const Vector& theta) {
  if (!standardised_) shear_ = find_shear(*joint_, ranges_, moved_inside(theta));
  if (shear_.shares.empty()) return false;
  unbounded_ =
      std::make_unique<Transformed>(sheared(joint_->clone(), shear_), ranges_, Jacobian::kAdd);
  return true;
}

void Posterior::calibrate(const Vector& theta) {
  if (standardised_) standardised_->calibrate(moved_inside(theta));
}

std::vector<PosteriorMode> Posterior::explore(const std::vector<Vector>& starts, int max_dense,
                                              std::uint64_t seed) {
  if (standardised_ || density().dimension() > max_dense) {
    const PosteriorMode peak = run_pilots(starts, max_dense, seed);
    return std::vector<PosteriorMode>(std::isfinite(peak.log_density) ? 1 : 0, peak);
  }
  std::vector<Vector> points;
  points.reserve(starts.size());
  for (const Vector& start : starts) points.push_back(coordinates(start));
  return find_peaks(density(), free_ranges(), points, thread_pool_);
}

PosteriorMode Posterior::run_pilots(const std::vector<Vector>& starts, int max_dense,
                                    std::uint64_t seed) {
  PosteriorMode peak;
  Vector theta;
  for (const Vector& start : starts) {
    const Vector moved = moved_inside(start);
    const double value = joint_->value(moved.data());
    if (!(value > peak.log_density && value < kInfinity)) continue;
    peak.log_density = value;
    theta = moved;
  }
  if (theta.empty()) return peak;

  const int size = density().dimension();
  Vector typical = theta;  // A draw: with many parameters, the mean is nothing like one.
  const auto reset_metric = [&] {
    calibrate(theta);
    peak.metric = diagonal_frame(density(), coordinates(typical), thread_pool_);
    for (int i = 0; i < size; ++i) {
      if (is_bounded(outer_ranges_[free()[i]]))
        peak.metric.factor(i, 0) = std::min(peak.metric.factor(i, 0), 0.5);
    }
    if (size <= max_dense) peak.metric = peak.metric.as_dense();
  };
  ChainOptions pilot{1, 20, 60, seed, false};
  for (int round = 0; round < (standardised_ ? 2 : 1); ++round) {
    reset_metric();
    pilot.seed = ~seed - round;
    const Matrix draws = sample_chains(density(), peak.metric, pilot, thread_pool_).draws;
    thread_pool_.advance(-pilot.draws);  // Pilots are no progress.
    Vector mean(size);
    Vector last(size);
    for (int j = 0; j < size; ++j) {
      last[j] = draws(pilot.draws - 1, j);
      for (Index i = 0; i < draws.rows(); ++i) mean[j] += draws(i, j) / pilot.draws;
    }
    typical = parameters(last.data());
    theta = std::isfinite(density().value(mean.data())) ? parameters(mean.data()) : typical;
  }
  reset_metric();
  peak.log_mass = peak.log_density = density().value(peak.metric.centre.data());
  return peak;
}

// Whether a hierarchical density rises higher as a scale shrinks with its level drawn in, as it
// usually does without end.
bool Posterior::collapses(const Vector& theta, double log_density) {
  if (!standardised_) return false;
  Vector z = standardised_->standardise(theta);
  for (int j = 0; j < count_of(z); ++j) {
    if (z[j] != theta[j]) z[j] = 0;
  }
  for (const int j : free()) {
    if (outer_ranges_[j].lower != 0) continue;
    Vector shrunk = z;
    shrunk[j] *= 1e-100;
    if (joint_->value(standardised_->parameters(shrunk.data()).data()) > log_density) return true;
  }
  return false;
}

// The coordinate of a bound bends a ridge, such as that of an intercept and the slope of a
// timestamp, and a local optimisation stalls on a thin one. So that is optimised again without
// bounds, holding those that are then broken.
Mode Posterior::mode(const std::vector<Vector>& starts, const AscentOptions& options,
                     double power) {
  bool is_thin = false;
  Mode out = mode_within(ranges_, starts, options, power, is_thin);
  if (!is_thin) return out;
  Ranges open = opened(ranges_);
  std::vector<int> held;
  Mode other = mode_within(open, starts, options, power, is_thin);
  while (!other.theta.empty()) {
    const auto is_outside = [&](int j) {
      return ranges_[j].clamp(other.theta[j]) != other.theta[j];
    };
    const auto broken = std::find_if(free().begin(), free().end(), is_outside);
    if (broken == free().end()) break;
    const double end = ranges_[*broken].clamp(other.theta[*broken]);
    open[*broken] = {end, end};
    held.push_back(static_cast<int>(broken - free().begin()));
    // The others follow it along the ridge.
    Vector unit(free().size());
    unit[held.back()] = 1;
    const Vector shares = other.root.multiply_covariance(unit);
    const double distance = (end - other.theta[*broken]) / shares[held.back()];
    for (int i = 0; i < count_of(free()); ++i) other.theta[free()[i]] += distance * shares[i];
    other = mode_within(open, {other.theta}, options, power, is_thin);
  }
  if (other.theta.empty() || other.log_density < out.log_density - 1e-9) return out;
  other.on_bound = held;
  if (!held.empty()) other.log_evidence = kNaN;
  return other;
}

// A mode on a bound lies at infinity in the coordinates, where the curvature has died away.
Mode Posterior::mode_within(const Ranges& ranges, const std::vector<Vector>& starts,
                            const AscentOptions& options, double power, bool& is_thin) {
  constexpr double kSpreadAtBound = 300;
  Transformed plain(std::make_unique<Powered>(joint_->clone(), power), ranges, Jacobian::kOmit);
  PosteriorMode best;
  Vector from;
  for (Vector start : starts) {
    for (int j = 0; j < count_of(start); ++j) start[j] = inside(ranges[j], start[j]);
    PosteriorMode top =
        optimize_from(plain, plain.coordinates(start.data()), options, thread_pool_);
    if (!(top.log_density > best.log_density)) continue;
    best = std::move(top);
    from = std::move(start);
  }
  Mode out;
  if (!std::isfinite(best.log_density)) return out;
  Vector theta = plain.parameters(best.metric.centre.data());
  is_thin = !standardised_ && bends_thin_ridge(*joint_, ranges, theta);
  if (standardised_ && best.stop != AscentStop::kConverged) return out;
  if (collapses(theta, best.log_density / power)) return out;

  const Metric& metric = best.metric;
  const int size = count_of(free());
  out.root.global.reset(size, metric.blocks.empty() ? size : metric.factor.columns());
  if (!metric.blocks.empty()) {
    out.root.local.reset(size, metric.local.columns());
    out.root.blocks.assign(size, -1);
  }
  out.log_density = best.log_density;
  out.log_evidence = best.log_mass;
  for (int i = 0, own = -1; i < count_of(free()); ++i) {
    const Range& range = ranges[free()[i]];
    if (range.is_point()) continue;
    const double u = best.metric.centre[++own];
    const double end = !std::isfinite(range.upper) || (std::isfinite(range.lower) && u < 0)
                           ? range.lower
                           : range.upper;
    const Mapped at = from_coordinate(range, u);
    const bool lost = std::abs(at.value - end) <= 1e-14 * std::abs(end) + 1e-100;
    const bool on_bound = is_bounded(range) && (lost || best.metric.spread(own) > kSpreadAtBound);
    if (on_bound) {
      if (standardised_ && end == 0) return {};
      if (std::abs(at.value - end) > 2 * std::abs(from[free()[i]] - end)) return {};
      theta[free()[i]] = end;
      out.on_bound.push_back(i);
      out.log_evidence = kNaN;
    }
    out.log_evidence += at.log_slope;
    if (!metric.blocks.empty()) out.root.blocks[i] = metric.blocks[own];
    if (on_bound) continue;
    for (Index k = 0; k < metric.factor.columns(); ++k)
      out.root.global(i, k) = metric.factor(own, k) * at.slope;
    for (Index k = 0; k < metric.local.columns(); ++k)
      out.root.local(i, k) = metric.local(own, k) * at.slope;
  }
  if (best.stop == AscentStop::kIterations && out.on_bound.empty()) return {};
  out.theta = std::move(theta);
  return out;
}

Vector Posterior::plateaus(const Metric& metric, const std::vector<int>& suspects) {
  Vector heights(metric.dimension(), -kInfinity);
  for (const int i : suspects) {
    const Range& range = outer_ranges_[free()[i]];
    for (const double direction : {-1.0, 1.0}) {
      const auto log_density_at = [&](double distance) {
        Vector u = metric.centre;
        u[i] += direction * distance;
        return density().value(u.data());
      };
      // On a logarithmic scale the density must fall; on its own scale, faster than 1 / distance.
      const bool logarithmic = is_bounded(range);
      const double near =
          logarithmic ? 15 + 3 * std::min(metric.spread(i), 5.0) : 1e6 * metric.spread(i);
      const double inner = log_density_at(near);
      const double outer = log_density_at(logarithmic ? near + 10 : 1e4 * near);
      const double needed = logarithmic ? 0.01 : std::log(1e4) + 0.01;
      if (outer > inner - needed) heights[i] = std::max(heights[i], outer);
    }
  }
  return heights;
}

}  // namespace thetahat
