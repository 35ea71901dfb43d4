// L-BFGS (Nocedal and Wright 2006, algorithm 7.4) and plain gradient ascent, which is the same with
// no memory. Both backtrack along a path projected on the bounds, and measure each parameter in
// units of its curvature at the start.
#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "optimize/ascent_methods.h"

namespace thetahat {
namespace {

class FirstOrder {
 public:
  FirstOrder(Density& density, const Ranges& bounds, const AscentOptions& options,
             ThreadPool& thread_pool, SolverSummary& ascent)
      : density_(density),
        bounds_(bounds),
        options_(options),
        thread_pool_(thread_pool),
        at_(ascent) {
    for (int j = 0; j < count_of(bounds); ++j) {
      const double curvature = std::abs(at_.hessian(j, j));
      variance_.push_back(curvature > 0 ? 1 / curvature : 1);
    }
  }

  AscentStop run() {
    const bool remembers = options_.method == AscentMethod::kLbfgs;
    const int most = options_.iterations > 0 ? options_.iterations : remembers ? 5000 : 100000;
    double nearest = kInfinity;
    int idle = 0;
    while (true) {
      find_free();
      const Vector direction = find_direction();
      const double left = std::sqrt(std::max(0.0, inner(direction, at_.gradient)));
      const bool within_noise = left * left < value_noise(at_.value);
      idle = left < nearest || !within_noise ? 0 : idle + 1;
      nearest = std::min(nearest, left);
      if (left <= options_.tolerance || idle > 200) return AscentStop::kConverged;
      if (at_.iterations >= most) return AscentStop::kIterations;
      if (advance(direction, remembers)) {
        count_iteration(options_, at_);
      } else if (pairs_.empty()) {
        return within_noise ? AscentStop::kConverged : AscentStop::kStalled;
      } else {
        pairs_.clear();
      }
    }
  }

 private:
  static constexpr int kMemory = 20;

  // A step, and the fall in the gradient over it.
  struct Pair {
    Vector step;
    Vector fall;
  };

  double inner(const Vector& a, const Vector& b) const {
    double sum = 0;
    for (const int j : free_) sum += a[j] * b[j];
    return sum;
  }

  void add(double factor, const Vector& from, Vector& to) const {
    for (const int j : free_) to[j] += factor * from[j];
  }

  void find_free() {
    std::vector<int> free;
    for (int j = 0; j < count_of(bounds_); ++j) {
      if (!is_blocked(bounds_[j], at_.theta[j], at_.gradient[j])) free.push_back(j);
    }
    if (free != free_) pairs_.clear();
    free_ = std::move(free);
  }

  Vector find_direction() const {
    Vector direction(bounds_.size());
    add(1, at_.gradient, direction);
    Vector shares(pairs_.size());
    for (int k = count_of(pairs_) - 1; k >= 0; --k) {
      shares[k] = inner(pairs_[k].step, direction) / inner(pairs_[k].step, pairs_[k].fall);
      add(-shares[k], pairs_[k].fall, direction);
    }
    for (const int j : free_) direction[j] *= rate_ * variance_[j];
    for (int k = 0; k < count_of(pairs_); ++k) {
      const double back = inner(pairs_[k].fall, direction) / inner(pairs_[k].step, pairs_[k].fall);
      add(shares[k] - back, pairs_[k].step, direction);
    }
    return direction;
  }

  // Armijo's condition or, where values differ by rounding alone, the same condition on the slopes
  // (Hager and Zhang 2005).
  bool advance(const Vector& direction, bool remembers) {
    Vector trial = at_.theta;
    Vector gradient(trial.size());
    Vector step(trial.size());
    for (int halvings = 0; halvings < 60; ++halvings) {
      thread_pool_.check();
      const double share = std::ldexp(1.0, -halvings);
      for (const int j : free_) {
        trial[j] = bounds_[j].clamp(at_.theta[j] + share * direction[j]);
        step[j] = trial[j] - at_.theta[j];
      }
      const double slope = inner(step, at_.gradient);
      if (!(slope > 0)) continue;
      const double value = density_.gradient(trial.data(), gradient.data());
      if (!std::isfinite(value)) continue;
      const double noise = value_noise(value);
      const double gain = slope < noise && value > at_.value - noise
                              ? 0.5 * (slope + inner(step, gradient))
                              : value - at_.value;
      if (gain < 0.05 * slope) continue;
      rate_ *= halvings == 0 ? 1.5 : share;
      if (remembers) remember(std::move(step), gradient);
      at_.theta = std::move(trial);
      at_.gradient = std::move(gradient);
      at_.value = value;
      return true;
    }
    return false;
  }

  void remember(Vector step, const Vector& gradient) {
    Vector fall = at_.gradient;
    add(-1, gradient, fall);
    const double curvature = inner(step, fall);
    if (!(curvature > 1e-10 * inner(step, at_.gradient))) {
      pairs_.clear();
      return;
    }
    double size = 0;
    for (const int j : free_) size += fall[j] * fall[j] * variance_[j];
    rate_ = curvature / size;
    if (count_of(pairs_) == kMemory) pairs_.pop_front();
    pairs_.push_back({std::move(step), std::move(fall)});
  }

  Density& density_;
  const Ranges& bounds_;
  const AscentOptions& options_;
  ThreadPool& thread_pool_;
  SolverSummary& at_;
  Vector variance_;
  std::vector<int> free_;
  std::deque<Pair> pairs_;
  double rate_ = 1;
};

}  // namespace

void ascend_first_order(Density& density, const Ranges& bounds, const AscentOptions& options,
                        ThreadPool& thread_pool, SolverSummary& ascent) {
  ascent.stop = FirstOrder(density, bounds, options, thread_pool, ascent).run();
  const double value = density.hessian(ascent.theta.data(), ascent.gradient.data(), ascent.hessian);
  if (!std::isfinite(value)) ascent.stop = AscentStop::kStalled;
}

}  // namespace thetahat
