// The part of LevenbergMarquardt that copes with a sum of squares that has a crease, as when a
// break point lies on a data point. There the slope differs between the sides, and a minimum is a
// point where some mixture of those slopes vanishes (Wolfe 1975, "A method of conjugate
// subgradients").
#include <algorithm>
#include <cmath>

#include "optimize/levenberg_marquardt.h"

namespace thetahat {
namespace {

// The shortest vector in the convex hull of `corners`, by moving weight between pairs of them.
Vector shortest_mixture(const std::vector<Vector>& corners) {
  Vector mixture = corners.front();
  Vector weights(corners.size(), 0.0);
  weights.front() = 1;
  const int size = count_of(mixture);
  Vector edge(size);
  for (int round = 0; round < 200; ++round) {
    int gain = 0;
    int lose = 0;
    double least = kInfinity;
    double most = -kInfinity;
    for (int c = 0; c < count_of(corners); ++c) {
      const double along = dot(corners[c].data(), mixture.data(), size);
      if (along < least) {
        least = along;
        gain = c;
      }
      if (weights[c] > 0 && along > most) {
        most = along;
        lose = c;
      }
    }
    if (!(most - least > 1e-12 * squared_norm(mixture))) break;
    for (int i = 0; i < size; ++i) edge[i] = corners[gain][i] - corners[lose][i];
    const double moved = std::min(weights[lose], (most - least) / squared_norm(edge));
    weights[gain] += moved;
    weights[lose] -= moved;
    for (int i = 0; i < size; ++i) mixture[i] += moved * edge[i];
  }
  return mixture;
}

}  // namespace

// True after a step downhill. Otherwise `gap_` is the length of the shortest mixture of slopes.
bool LevenbergMarquardt::slide_along_kink() {
  const double sum = here_.local.sum_of_squares;
  const double noise = rounding_ * std::sqrt(sum);
  const double shortest = std::max(1e-7 * sigma_, 16 * rounding_);
  std::vector<Vector> slopes = {free_.projection};

  for (int round = 0; round < 8 && free_.rank() > 0; ++round) {
    step_ = shortest_mixture(slopes);
    const double length = std::sqrt(squared_norm(step_));
    if (round > 0 && length > 0.999 * gap_) return false;
    gap_ = std::min(gap_, length);
    if (length <= 0.01 * options_.noisy_tolerance * sigma_) return false;
    free_.upper.solve(step_);

    double fraction = 1;
    do {
      thread_pool_->check();
      place_trial(fraction);
      const double needed = sum - 0.2 * fraction * length * length - noise;
      if (objective_->sum_of_squares(trial_.theta.data()) < needed &&
          objective_->linearize(trial_.theta.data(), trial_.local)) {
        std::swap(here_, trial_);
        radius_ = std::max(radius_, fraction * length);
        return true;
      }
      fraction /= 4;
    } while (fraction * length > shortest && fraction * length * length > noise);

    // Even the shortest step failed, so it ended on another side of the crease.
    if (!objective_->linearize(trial_.theta.data(), trial_.local)) return false;
    Vector& slope = slopes.emplace_back();
    for (const int j : free_.kept) {
      slope.push_back(downhill_slope(trial_.local, trial_.local.projection, j));
    }
    free_.upper.solve_transposed(slope);
  }
  return false;
}

}  // namespace thetahat
