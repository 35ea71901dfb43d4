#include "sample/peaks.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/dense.h"

namespace thetahat {
namespace {

// A density in the coordinates of a frame, where one step size suits every difference.
class Framed : public Density {
 public:
  Framed(const Density& inner, Metric metric)
      : inner_(inner.clone()), metric_(std::move(metric)), theta_(metric_.centre), slope_(theta_) {}

  std::unique_ptr<Density> clone() const override {
    return std::make_unique<Framed>(*inner_, metric_);
  }
  int dimension() const override { return metric_.dimension(); }

  double value(const double* x) override {
    metric_.place(x, theta_.data());
    return inner_->value(theta_.data());
  }

  double gradient(const double* x, double* gradient) override {
    metric_.place(x, theta_.data());
    const double result = inner_->gradient(theta_.data(), slope_.data());
    metric_.pull_back(slope_.data(), gradient);
    return result;
  }

  double hessian(const double* x, double* slope, SymmetricMatrix& hessian) override {
    constexpr double kStep = 1e-3;
    const int size = dimension();
    const double result = gradient(x, slope);
    hessian.reset(size);
    Vector moved(x, x + size);
    Vector beside(size);
    for (int j = 0; j < size && std::isfinite(result); ++j) {
      for (const double step : {kStep, -kStep}) {
        moved[j] = x[j] + step;
        if (!std::isfinite(gradient(moved.data(), beside.data()))) continue;
        for (int i = 0; i < size; ++i) {
          const double quarter = (beside[i] - slope[i]) / (4 * step);
          hessian(i, j) += quarter;
          hessian(j, i) += quarter;
        }
      }
      moved[j] = x[j];
    }
    return result;
  }

 private:
  std::unique_ptr<Density> inner_;
  Metric metric_;
  Vector theta_;
  Vector slope_;
};

// How many times wider than its conditional spread the widest marginal is.
double inflation(const Metric& metric, const SymmetricMatrix& hessian) {
  double most = 0;
  for (int j = 0; j < metric.dimension(); ++j) {
    most = std::max(most, metric.spread(j) * std::sqrt(std::abs(hessian(j, j))));
  }
  return most;
}

// Returns whether the frame fitted the peak well enough for its differences to be trusted.
bool optimize_in_metric(Density& density, const AscentOptions& options, ThreadPool& thread_pool,
                        PosteriorMode& peak) {
  const int size = density.dimension();
  peak.metric = peak.metric.as_dense();
  Framed framed(density, peak.metric);
  const SolverSummary top = maximize(framed, Vector(size), {}, options, thread_pool);
  if (!std::isfinite(top.value)) return true;
  const Metric inner = metric_from_hessian(top.theta, top.hessian);
  Vector centre(size);
  peak.metric.place(top.theta.data(), centre.data());
  peak.metric = {centre, product(peak.metric.factor, inner.factor)};
  peak.log_density = top.value;
  peak.stop = top.stop;
  for (int j = 0; j < size; ++j) {
    if (std::abs(std::log(inner.spread(j))) > 2) return false;
  }
  return true;
}

double log_volume(const Metric& metric) {
  return BlockRoot{metric.factor, metric.local, metric.blocks}.compute_log_determinant() +
         0.5 * metric.dimension() * std::log(2 * kPi);
}

// Peaks are the same unless a valley lies between them. Along a curved ridge the straight line
// dips too, so they must also stand apart.
bool same_peak(Density& density, const PosteriorMode& a, const PosteriorMode& b) {
  const int size = density.dimension();
  bool apart = false;
  for (int j = 0; j < size; ++j) {
    const double distance = std::abs(a.metric.centre[j] - b.metric.centre[j]);
    apart = apart || distance > 0.5 * std::max(a.metric.spread(j), b.metric.spread(j)) ||
            distance > 5 * std::min(a.metric.spread(j), b.metric.spread(j));
  }
  if (!apart) return true;
  Vector between(size);
  for (const double share : {0.5, 0.25, 0.75, 0.1, 0.9}) {
    for (int j = 0; j < size; ++j) {
      between[j] = a.metric.centre[j] + share * (b.metric.centre[j] - a.metric.centre[j]);
    }
    if (density.value(between.data()) < std::min(a.log_density, b.log_density) - 0.01) return false;
  }
  return true;
}

}  // namespace

Metric diagonal_frame(Density& density, const Vector& centre, ThreadPool& thread_pool) {
  const int size = count_of(centre);
  Metric metric{centre, Matrix(size, 1)};
  Vector slope(size);
  Vector beside(size);
  Vector moved = centre;
  density.gradient(centre.data(), slope.data());
  for (int j = 0; j < size; ++j) {
    double& scale = metric.factor(j, 0) = std::max(1.0, 1e-6 * std::abs(centre[j]));
    for (int attempt = 0; attempt < 8; ++attempt) {
      const double step = 1e-3 * scale;
      moved[j] = centre[j] + step;
      const bool finite = std::isfinite(density.gradient(moved.data(), beside.data()));
      const double found = finite ? std::sqrt(step / std::abs(beside[j] - slope[j])) : step;
      if (!std::isnormal(found)) break;
      scale = std::max(found, step);
      if (found > 30 * step) break;
    }
    moved[j] = centre[j];
    thread_pool.check();
  }
  return metric;
}

PosteriorMode optimize_from(Density& density, const Vector& start, const AscentOptions& options,
                            ThreadPool& thread_pool) {
  constexpr double kMaxInflation = 1e4;
  const SolverSummary top = maximize(density, start, {}, options, thread_pool);
  if (!std::isfinite(top.value)) return {};
  PosteriorMode peak{metric_from_hessian(top.theta, top.hessian), top.value, -kInfinity, top.stop};
  bool done = inflation(peak.metric, top.hessian) < kMaxInflation;
  for (int round = 0; round < 4 && !done; ++round) {
    done = optimize_in_metric(density, options, thread_pool, peak);
  }
  peak.log_mass = peak.log_density + log_volume(peak.metric);
  return peak;
}

std::vector<PosteriorMode> find_peaks(Density& density, const Ranges& ranges,
                                      const std::vector<Vector>& starts, ThreadPool& thread_pool) {
  constexpr double kNegligible = 40;
  AscentOptions options;
  options.tolerance = 1e-3;
  options.iterations = 100;
  std::vector<PosteriorMode> found(starts.size());
  thread_pool.run(count_of(starts), [&](Index i, int) {
    found[i] = optimize_from(*density.clone(), starts[i], options, thread_pool);
  });
  found.erase(
      std::remove_if(found.begin(), found.end(),
                     [](const PosteriorMode& peak) { return !std::isfinite(peak.log_mass); }),
      found.end());
  const auto ran_off = [&](const PosteriorMode& peak) {
    for (int j = 0; j < count_of(ranges); ++j) {
      const bool is_logarithm = std::isfinite(ranges[j].lower) || std::isfinite(ranges[j].upper);
      if (is_logarithm && std::abs(peak.metric.centre[j]) > 200) return true;
    }
    return false;
  };
  if (!std::all_of(found.begin(), found.end(), ran_off)) {
    found.erase(std::remove_if(found.begin(), found.end(), ran_off), found.end());
  }
  std::stable_sort(found.begin(), found.end(), [](const PosteriorMode& a, const PosteriorMode& b) {
    return a.log_density > b.log_density;
  });

  // A local optimisation that stopped short says nothing of mass, and counts only if it is the
  // highest.
  std::vector<PosteriorMode> peaks;
  for (const PosteriorMode& peak : found) {
    if (!peaks.empty() && (peak.stop == AscentStop::kIterations ||
                           peak.log_density < peaks[0].log_density - kNegligible)) {
      continue;
    }
    const auto same = [&](const PosteriorMode& other) { return same_peak(density, peak, other); };
    if (std::none_of(peaks.begin(), peaks.end(), same)) peaks.push_back(peak);
  }
  std::stable_sort(peaks.begin(), peaks.end(), [](const PosteriorMode& a, const PosteriorMode& b) {
    return a.log_mass > b.log_mass;
  });
  return peaks;
}

}  // namespace thetahat
