#include "sample/nuts.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace thetahat {
namespace {

constexpr double kDivergentEnergy = 1000;

// Only a chain that is still falling towards the posterior gains more; this keeps weights finite.
constexpr double kMaxLogWeight = 300;

}  // namespace

Nuts::Nuts(Density& density, const Metric& metric, RandomStream& random, ThreadPool& thread_pool)
    : density_(density),
      metric_(metric),
      random_(random),
      thread_pool_(thread_pool),
      theta_(metric.dimension()),
      gradient_(theta_),
      current_{theta_, theta_},
      proposal_(current_),
      forward_{current_, theta_},
      backward_(forward_),
      whole_{theta_, theta_, theta_},
      stretches_(kMaxTreeDepth, whole_) {}

void Nuts::evaluate(Position& position) {
  metric_.place(position.x.data(), theta_.data());
  position.log_density = density_.gradient(theta_.data(), gradient_.data());
  metric_.pull_back(gradient_.data(), position.gradient.data());
}

bool Nuts::move_to(const Vector& x) {
  current_.x = x;
  evaluate(current_);
  return std::isfinite(current_.log_density);
}

// One step, which becomes the proposal in proportion to its weight. False ends the trajectory.
bool Nuts::leapfrog(End& end, double step, Subtree& out) {
  Position& position = end.position;
  const int size = metric_.dimension();
  for (int j = 0; j < size; ++j) {
    end.momentum[j] += 0.5 * step * position.gradient[j];
    position.x[j] += step * end.momentum[j];
  }
  evaluate(position);
  if (++transition_.steps % 16 == 0) thread_pool_.check();
  if (!std::isfinite(position.log_density)) return false;

  double kinetic = 0;
  for (int j = 0; j < size; ++j) {
    const double momentum = end.momentum[j] += 0.5 * step * position.gradient[j];
    out.first[j] = out.last[j] = out.sum[j] = momentum;
    kinetic += 0.5 * momentum * momentum;
  }
  const double error = kinetic - position.log_density - transition_.energy;
  if (!(error < kDivergentEnergy)) {
    transition_.divergent = true;
    return false;
  }
  const double weight = std::exp(std::min(-error, kMaxLogWeight));
  transition_.acceptance += std::min(1.0, weight);
  new_weight_ += weight;
  if (random_.uniform() * new_weight_ <= weight) proposal_ = position;
  return true;
}

// Appends `later` to `earlier`. False on a U-turn over the whole, or over either part extended by
// one step into the other, which catches a trajectory that has gone exactly once round an orbit.
bool Nuts::join(Subtree& earlier, const Subtree& later) {
  double progress[6] = {};
  for (int j = 0; j < count_of(later.sum); ++j) {
    const double whole = earlier.sum[j] + later.sum[j];
    const double head = earlier.sum[j] + later.first[j];
    const double tail = earlier.last[j] + later.sum[j];
    progress[0] += whole * earlier.first[j];
    progress[1] += whole * later.last[j];
    progress[2] += head * earlier.first[j];
    progress[3] += head * later.first[j];
    progress[4] += tail * earlier.last[j];
    progress[5] += tail * later.last[j];
    earlier.sum[j] = whole;
    earlier.last[j] = later.last[j];
  }
  return *std::min_element(progress, progress + 6) > 0;
}

bool Nuts::build(int depth, End& end, double step, Subtree& out) {
  if (depth == 0) return leapfrog(end, step, out);
  Subtree& later = stretches_[depth - 1];
  return build(depth - 1, end, step, out) && build(depth - 1, end, step, later) && join(out, later);
}

Transition Nuts::advance(double step, int max_depth) {
  transition_ = {};
  transition_.energy = -current_.log_density;
  for (double& momentum : forward_.momentum) {
    momentum = random_.normal();
    transition_.energy += 0.5 * momentum * momentum;
  }
  forward_.position = current_;
  backward_ = forward_;
  whole_.first = whole_.last = whole_.sum = forward_.momentum;

  double weight = 1;
  bool heading_forward = true;
  while (transition_.depth < max_depth) {
    const bool forward = random_.uniform() < 0.5;
    if (forward != std::exchange(heading_forward, forward)) std::swap(whole_.first, whole_.last);
    Subtree& added = stretches_[transition_.depth];
    new_weight_ = 0;
    if (!build(transition_.depth, forward ? forward_ : backward_, forward ? step : -step, added)) {
      break;
    }
    ++transition_.depth;

    // Favouring the new half moves the chain further, and leaves the posterior invariant.
    if (random_.uniform() * weight < new_weight_) std::swap(current_, proposal_);
    weight += new_weight_;
    if (!join(whole_, added)) break;
  }
  transition_.acceptance /= transition_.steps;
  return transition_;
}

}  // namespace thetahat
