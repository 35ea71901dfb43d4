// Trust-region Newton (Nocedal and Wright 2006, algorithm 4.1), with steps projected on the bounds.
// Each parameter is measured in units of its own curvature.
#include <algorithm>
#include <cmath>
#include <utility>

#include "optimize/ascent_methods.h"
#include "optimize/trust_region.h"

namespace thetahat {
namespace {

class Newton {
 public:
  Newton(Density& density, const Ranges& bounds, const AscentOptions& options,
         ThreadPool& thread_pool, SolverSummary& ascent)
      : density_(density),
        bounds_(bounds),
        options_(options),
        thread_pool_(thread_pool),
        at_(ascent),
        size_(count_of(bounds)),
        scale_(size_),
        trial_gradient_(size_) {}

  AscentStop run() {
    const int most = options_.iterations > 0 ? options_.iterations : 500;
    build_model();
    radius_ = std::isfinite(model_.newton_length()) ? model_.newton_length()
                                                    : std::max(gradient_length(), 1.0);
    while (!has_converged()) {
      if (at_.iterations >= most) return AscentStop::kIterations;
      if (!advance()) {
        // Parameters that no longer matter can leave the model indefinite, with nothing to gain.
        const bool is_level = is_within_noise() || gradient_length() < 1e-6;
        return is_level ? AscentStop::kConverged : AscentStop::kStalled;
      }
      count_iteration(options_, at_);
      build_model();
    }
    return AscentStop::kConverged;
  }

 private:
  // A scale falls slowly, so that a passing flat spot does not release a parameter.
  void update_scales() {
    for (int j = 0; j < size_; ++j) {
      scale_[j] = std::max(std::sqrt(std::abs(at_.hessian(j, j))), 0.5 * scale_[j]);
      if (scale_[j] < 1e-154) scale_[j] = at_.theta[j] != 0 ? 1 / std::abs(at_.theta[j]) : 1;
    }
  }

  void build_model() {
    update_scales();
    free_.clear();
    for (int j = 0; j < size_; ++j) {
      if (!is_blocked(bounds_[j], at_.theta[j], at_.gradient[j])) free_.push_back(j);
    }
    model_ = model_of(free_);
  }

  TrustRegionModel model_of(const std::vector<int>& free) const {
    Vector g(free.size());
    Vector factors(free.size());
    for (int j = 0; j < count_of(free); ++j) {
      g[j] = at_.gradient[free[j]] / scale_[free[j]];
      factors[j] = 1 / scale_[free[j]];
    }
    SymmetricMatrix a = at_.hessian.select(free, factors);
    a.scale(-1);
    return {std::move(a), std::move(g)};
  }

  double gradient_length() const {
    double length = 0;
    for (const int j : free_) length = std::hypot(length, at_.gradient[j] / scale_[j]);
    return length;
  }

  bool is_within_noise() const {
    return 0.5 * model_.decrement() * model_.decrement() < value_noise(at_.value);
  }

  bool has_converged() {
    const double left = model_.decrement();
    if (left <= options_.tolerance) return true;
    if (!(last_decrement_ > 0) || !is_within_noise()) return false;
    // Convergence is quadratic, so the next step shrinks the distance by this factor, which is also
    // about the relative change in the Hessian. If that is negligible, the step needs no
    // evaluation.
    const double factor = (left / last_decrement_) * (left / last_decrement_);
    if (factor < options_.stale_hessian && left * factor <= options_.tolerance && left < 1e-4) {
      propose(model_, free_, model_.newton_length());
      at_.theta = trial_;
      return true;
    }
    // A whole Newton step that neither nears the top nor rises has met rounding error.
    idle_steps_ = left > 0.9 * last_decrement_ && !rose_ ? idle_steps_ + 1 : 0;
    return idle_steps_ > 0 && (left < 1e-6 || idle_steps_ > 1);
  }

  // Sets `trial_`, and returns whether it is the top of the model.
  bool propose(TrustRegionModel& model, const std::vector<int>& free, double radius) {
    const Vector step = model.step(radius);
    std::vector<int> unblocked;
    bool clipped = false;
    trial_ = at_.theta;
    for (int i = 0; i < count_of(free); ++i) {
      const int j = free[i];
      if (!is_blocked(bounds_[j], at_.theta[j], step[i])) unblocked.push_back(j);
      const double requested = at_.theta[j] + step[i] / scale_[j];
      trial_[j] = bounds_[j].clamp(requested);
      clipped = clipped || trial_[j] != requested;
    }
    if (unblocked.size() < free.size() && !unblocked.empty()) {
      TrustRegionModel smaller = model_of(unblocked);
      propose(smaller, unblocked, radius);
      return false;
    }
    if (clipped && !(promised_gain() > 0)) stop_at_first_bound(step, free);
    return !clipped && model.newton_length() <= radius;
  }

  void stop_at_first_bound(const Vector& step, const std::vector<int>& free) {
    Vector reached(free.size(), 1.0);
    for (int i = 0; i < count_of(free); ++i) {
      const int j = free[i];
      const double end = step[i] > 0 ? bounds_[j].upper : bounds_[j].lower;
      if (step[i] != 0) reached[i] = std::min(1.0, (end - at_.theta[j]) * scale_[j] / step[i]);
    }
    const double share = *std::min_element(reached.begin(), reached.end());
    for (int i = 0; i < count_of(free); ++i) {
      const int j = free[i];
      if (reached[i] > share) trial_[j] = at_.theta[j] + share * step[i] / scale_[j];
    }
  }

  double promised_gain() const {
    Vector step(size_);
    double gain = 0;
    for (const int j : free_) {
      step[j] = trial_[j] - at_.theta[j];
      gain += at_.gradient[j] * step[j];
    }
    return gain + 0.5 * at_.hessian.compute_quadratic_form(step.data());
  }

  double trial_length() const {
    double length = 0;
    for (const int j : free_) length = std::hypot(length, (trial_[j] - at_.theta[j]) * scale_[j]);
    return length;
  }

  // Shrinks the region until a step is accepted. False if none is.
  bool advance() {
    const double noise = value_noise(at_.value);
    if (is_within_noise()) radius_ = std::max(radius_, model_.newton_length());
    for (int attempt = 0; attempt < 60; ++attempt) {
      thread_pool_.check();
      const bool to_top = propose(model_, free_, radius_);
      const double length = trial_length();
      if (!(length > 0)) return false;
      const double promised = promised_gain();
      const bool blind = to_top && promised < noise;
      const double needed = blind ? -noise : std::max(0.02 * promised, 0.0);
      if (!blind && std::abs(promised) < kEpsilon * std::abs(at_.value)) return false;
      // The first attempt usually succeeds, so it goes straight to the derivatives.
      if (attempt == 0 || density_.value(trial_.data()) - at_.value > needed) {
        const double value =
            density_.hessian(trial_.data(), trial_gradient_.data(), trial_hessian_);
        const double gain = value - at_.value;
        if (gain > needed && value < kInfinity) {
          if (gain > 0.75 * promised) radius_ = std::max(radius_, 3 * length);
          if (gain < 0.25 * promised && !blind) radius_ = 0.5 * length;
          rose_ = gain > 0.25 * promised && gain < 4 * promised;
          last_decrement_ = to_top ? model_.decrement() : 0;
          accept(value);
          return true;
        }
      }
      radius_ = 0.25 * std::min(length, radius_);
    }
    return false;
  }

  void accept(double value) {
    at_.value = value;
    std::swap(at_.theta, trial_);
    std::swap(at_.gradient, trial_gradient_);
    std::swap(at_.hessian, trial_hessian_);
  }

  Density& density_;
  const Ranges& bounds_;
  const AscentOptions& options_;
  ThreadPool& thread_pool_;
  SolverSummary& at_;
  int size_;
  Vector scale_;
  std::vector<int> free_;
  TrustRegionModel model_;
  double radius_ = 1;
  double last_decrement_ = 0;  // Before the last step, if that went to the top of its model.
  bool rose_ = false;          // Whether the last step gained about what it promised.
  int idle_steps_ = 0;
  Vector trial_;
  Vector trial_gradient_;
  SymmetricMatrix trial_hessian_;
};

}  // namespace

void ascend_newton(Density& density, const Ranges& bounds, const AscentOptions& options,
                   ThreadPool& thread_pool, SolverSummary& ascent) {
  ascent.stop = Newton(density, bounds, options, thread_pool, ascent).run();
}

}  // namespace thetahat
