#include "sample/chains.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>

namespace thetahat {
namespace {

// The mean acceptance aimed at: at first, and after each divergence.
constexpr std::array<double, 3> kAcceptance = {0.8, 0.95, 0.99};

constexpr int kFirstWindow = 25;
constexpr int kLastWindow = 400;
constexpr int kMinTuning = 50;
constexpr double kConvergedChange = 0.2;  // In the logarithm of a scale.

// Robbins-Monro search for the step size. The gain falls only when the error changes sign (Kesten
// 1958), so a step that is far off is corrected geometrically.
class StepTuner {
 public:
  StepTuner(double step, double target) : log_step_(std::log(step)), target_(target) {}

  double step() const { return std::exp(log_step_); }

  // Later iterations weigh more, so the approach is forgotten.
  double get_final_step() const { return count_ > 0 ? std::exp(average_) : step(); }

  void learn(double acceptance) {
    const double error = acceptance - target_;
    if (error * last_error_ < 0) ++reversals_;
    last_error_ = error;
    const double gain = 0.2 / std::sqrt((1 - target_) * 0.2) / std::pow(1 + reversals_, 0.6);
    log_step_ = std::clamp(log_step_ + std::max(gain * error, -1.0), -100.0, 100.0);
    average_ += (log_step_ - average_) * 3 / (++count_ + 2);
  }

 private:
  double log_step_;
  double target_;
  double last_error_ = 0;
  double average_ = 0;
  int reversals_ = 0;
  int count_ = 0;
};

class Chain {
 public:
  Chain(const Density& density, const Metric& start, RandomStream random, ThreadPool& thread_pool)
      : density_(density.clone()),
        metric_(start),
        random_(random),
        thread_pool_(thread_pool),
        nuts_(*density_, metric_, random_, thread_pool),
        learner_(metric_),
        origin_(start.dimension()),
        step_(unit_step()) {}

  void run(const ChainOptions& options, int chain, Chains& out) {
    scatter();
    if (options.warmup < 0) {
      warm_until_converged();
    } else {
      warm(options.warmup);
    }
    const int attempts = options.restarts ? count_of(kAcceptance) : 1;
    for (int attempt = 1; !draw(options, chain, attempt < attempts, out); ++attempt) {
      tune(2 * kMinTuning, kAcceptance[attempt], kMaxTreeDepth, false);
    }
    out.step[chain] = step_;
    out.warmup[chain] = discarded_;
  }

 private:
  // Suits a standard normal.
  double unit_step() const { return 1.4 * std::pow(metric_.dimension(), -0.25); }

  // Twice as wide as the normal approximation, so that R-hat can tell chains apart; narrower where
  // that approximation is poor.
  void scatter() {
    nuts_.move_to(origin_);
    const double least = nuts_.position().log_density - 20 - 4.0 * metric_.dimension();
    Vector x = origin_;
    for (int halvings = 0; halvings < 60; ++halvings) {
      for (double& value : x) value = std::ldexp(random_.normal(), 1 - halvings);
      if (nuts_.move_to(x) && nuts_.position().log_density > least) return;
    }
    nuts_.move_to(origin_);
  }

  void tune(int iterations, double target, int max_depth, bool learn) {
    StepTuner tuner(step_, target);
    for (int i = 0; i < iterations; ++i) {
      tuner.learn(nuts_.advance(tuner.step(), max_depth).acceptance);
      if (learn) learner_.add(nuts_.position().x.data(), nuts_.position().gradient.data());
      thread_pool_.check();
    }
    step_ = tuner.get_final_step();
    discarded_ += iterations;
  }

  // Returns how much the metric changed. Early trajectories are cut short: under a poor metric
  // they are long, and the gradients show what is wrong without them.
  double learn_window(int iterations) {
    tune(iterations, kAcceptance[0], iterations < 4 * kFirstWindow ? 6 : kMaxTreeDepth, true);
    const double change = learner_.update(nuts_.position().x.data(), metric_);
    nuts_.move_to(origin_);
    if (change > 1) step_ = std::max(step_, 0.5 * unit_step());
    return change;
  }

  void warm_until_converged() {
    tune(10, kAcceptance[0], 6, false);
    for (int window = kFirstWindow; window <= kLastWindow; window *= 2) {
      if (learn_window(window) < kConvergedChange && window > kFirstWindow) break;
    }
    tune(std::max(kMinTuning, discarded_ / 5), kAcceptance[0], kMaxTreeDepth, false);
  }

  void warm(int iterations) {
    const int tuning = std::min((iterations + 2) / 3, std::max(kMinTuning, iterations / 5));
    tune(std::min(10, iterations - tuning), kAcceptance[0], 6, false);
    for (Index window = kFirstWindow; iterations - tuning - discarded_ >= window; window *= 2) {
      const int left = iterations - tuning - discarded_;
      learn_window(left < 3 * window ? left : static_cast<int>(window));
    }
    tune(iterations - discarded_, kAcceptance[0], kMaxTreeDepth, false);
  }

  Transition advance(int iterations) {
    Transition all;
    for (int i = 0; i < iterations; ++i) {
      const Transition before = std::exchange(all, nuts_.advance(step_));
      all.steps += before.steps;
      all.divergent = all.divergent || before.divergent;
    }
    return all;
  }

  // False when it gave up at a divergence.
  bool draw(const ChainOptions& options, int chain, bool may_give_up, Chains& out) {
    const int draws = options.draws;
    Vector theta = origin_;
    for (int i = 0; i < draws; ++i) {
      const Index row = static_cast<Index>(chain) * draws + i;
      out.transitions[row] = advance(options.thinning);
      if (may_give_up && out.transitions[row].divergent) {
        discarded_ += (i + 1) * options.thinning;
        thread_pool_.advance(-i);
        return false;
      }
      metric_.place(nuts_.position().x.data(), theta.data());
      for (int j = 0; j < metric_.dimension(); ++j) out.draws(row, j) = theta[j];
      out.log_density[row] = nuts_.position().log_density;
      thread_pool_.advance();
      thread_pool_.check();
    }
    return true;
  }

  std::unique_ptr<Density> density_;
  Metric metric_;
  RandomStream random_;
  ThreadPool& thread_pool_;
  Nuts nuts_;
  MetricAdaptation learner_;
  Vector origin_;
  double step_;
  int discarded_ = 0;
};

}  // namespace

Chains sample_chains(const Density& density, const Metric& start, const ChainOptions& options,
                     ThreadPool& thread_pool) {
  const Index total = static_cast<Index>(options.chains) * options.draws;
  Chains out{options.thinning,       Matrix(total, start.dimension()),
             Vector(total),          std::vector<Transition>(total),
             Vector(options.chains), std::vector<int>(options.chains)};
  thread_pool.run(options.chains, [&](Index chain, int) {
    Chain(density, start, RandomStream(options.seed, chain), thread_pool)
        .run(options, static_cast<int>(chain), out);
  });
  return out;
}

}  // namespace thetahat
